"""Coordinates with no header: `x y` or `x y z` on each line, perhaps behind a name or a number."""

import re
from itertools import groupby

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.landmarks import named_or_numbered
from fewmark.formats.text import LabelFile, Line, coordinate_words, is_number

_R_TITLES = re.compile(r'"?[vx]?\d?"?')
_COMMENT = re.compile(r"#(?!n/a|[a-z/0]+[!?])", re.IGNORECASE)


def recognise(file: LabelFile) -> bool:
    """Most of its first lines are points, with no header of other measurements above them."""
    texts = [text for text in file.head if _says_something(text)]
    points = [index for index, text in enumerate(texts) if _is_point(_words(text))]
    if len(points) < max(2, len(texts) - len(points)):
        return False
    first, above = texts[points[0]], texts[: points[0]][-1:]
    separator = next((mark for mark in "\t; ," if mark in first), " ")
    titles = [title for text in above for title in text.split(separator) if title.strip()]
    is_header = len(titles) == len(_words(first)) and not any(map(is_number, titles))
    return not is_header or all(map(_R_TITLES.fullmatch, titles))


def read(file: LabelFile) -> list[Specimen]:
    lines = [(line, text) for line, text in file.lines() if _says_something(text)]
    start = next(index for index, (_, text) in enumerate(lines) if _is_point(_words(text)))
    for line, text in lines[:start]:
        if text.isdecimal():
            file.check_count(line, file.count(text, line), len(lines) - start)
        elif is_number(_words(text)[-1]) and len(_words(text)) <= len(_words(lines[start][1])) and "=" not in text:
            raise file.error(line, f"{text[:60]!r} is neither a title nor a point. Correct the line.")
    lines = lines[start:]
    rows = [_words(text) for _, text in lines]
    labels = [row[0] for row in rows] if _has_labels(rows) else []
    points = file.points([(line, " ".join(row[bool(labels) :])) for (line, _), row in zip(lines, rows)])
    runs = [(label, len(list(run))) for label, run in groupby(labels)]
    if runs and min(count for _, count in runs) > 1:  # the labels name specimens
        names, counts = [label for label, _ in runs], [count for _, count in runs]
        labels = []
    else:
        counts = _blocks(lines)
        names = [f"{file.name}-{index}" for index in range(1, len(counts) + 1)] if len(counts) > 1 else [file.name]
    starts = np.cumsum([0, *counts]).tolist()
    return [
        Specimen(name, points[start:end], _scheme(labels[start:end], end - start), origin=file.at(lines[start][0]))
        for name, start, end in zip(names, starts, starts[1:])
    ]


def _says_something(text: str) -> bool:
    """Not a comment, nor an empty row. A spreadsheet's #N/A and #DIV/0! are values."""
    return bool(text.strip(',;"\t ')) and not _COMMENT.match(text)


def _words(text: str) -> list[str]:
    return coordinate_words(text.replace('","', ";").replace('"', ""))


def _is_point(words: list[str]) -> bool:
    is_label = len(words) in (3, 4) and (words[0].isdecimal() or not is_number(words[0]))
    labelled = is_label and all(map(is_number, words[1:]))
    return labelled or (len(words) in (2, 3) and all(map(is_number, words)))


def _has_labels(rows: list[list[str]]) -> bool:
    """A first column of words, or one that counts the rows, is not x."""
    if len(rows[0]) != 3:
        return len(rows[0]) > 3
    firsts = [row[0] for row in rows]
    counts = [str(row) for row in range(len(rows) + 1)]
    return 2 * sum(map(is_number, firsts)) < len(rows) or (len(rows) > 3 and firsts in (counts[1:], counts[:-1]))


def _blocks(lines: list[Line]) -> list[int]:
    """The points in each specimen. There are several if empty lines part the file into equal blocks."""
    counts = [len(list(run)) for _, run in groupby(line - index for index, (line, _) in enumerate(lines))]
    return counts if len(set(counts)) == 1 and counts[0] > 2 else [len(lines)]


def _scheme(labels: list[str], count: int) -> Scheme:
    return named_or_numbered(labels) if labels else Scheme.numbered(count)
