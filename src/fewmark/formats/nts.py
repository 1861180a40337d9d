"""NTSYS matrices (.nts), and IDAV Landmark Editor's .dta."""

import re
from dataclasses import dataclass

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.dimensions import as_shapes
from fewmark.formats.text import MAX_LANDMARKS, MAX_POINTS, LabelFile, Line, is_number, number, numbers, whole_points

HEADER = re.compile(r"(\d)[\s,]+(\d+)([LBE]?)[\s,]+(\d+)(L?)[\s,]+([01])\b(.*)", re.IGNORECASE)
_TOUCHING = re.compile(r"(?<=[\d.])(?=-[\d.])")


@dataclass(frozen=True)
class _Header:
    line: int
    rows: int
    row_labels: str
    """L: in a list before the matrix. B, E: at the beginning or end of each row. Empty: none."""
    columns: int
    column_labels: bool
    missing: float | None
    dimensions: int | None


def recognise(file: LabelFile) -> bool:
    return any(HEADER.fullmatch(text) and text.startswith("1 ") for text in file.head)


def read(file: LabelFile) -> list[Specimen]:
    lines = file.lines(comments=('"', "'", "#"))
    start = next((index for index, (_, text) in enumerate(lines[:50]) if HEADER.fullmatch(text)), None)
    if start is None:
        raise file.no_landmarks("it has no NTS header such as `1 10L 24 0 DIM=2`. Add one.", 1)
    header = _header(file, *lines[start])
    labels, words = _labels_and_values(header, lines[start + 1 :])
    if len(words) != header.rows * header.columns:
        file.check_count(header.line, header.rows * header.columns, len(words), f"values up to line {lines[-1][0]}")
    matrix = numbers([word for _, word in words], [line for line, _ in words], file.path).reshape(-1, header.columns)
    matrix[matrix == header.missing] = np.nan
    if header.columns <= 3:
        names = tuple(labels) if len(set(labels)) == header.rows else Scheme.numbered(header.rows).names
        return [Specimen(file.name, whole_points(matrix), Scheme(names), origin=file.at(header.line))]
    shapes = whole_points(as_shapes(matrix, file, header.line, header.dimensions))
    labels = labels or [f"{file.name}-{row}" for row in range(1, header.rows + 1)]
    scheme = Scheme.numbered(shapes.shape[1])
    return [
        Specimen(label, shape, scheme, origin=file.at(line))
        for label, shape, (line, _) in zip(labels, shapes, words[:: header.columns])
    ]


def _header(file: LabelFile, line: int, text: str) -> _Header:
    kind, rows, row_labels, columns, column_labels, has_missing, rest = re.findall(HEADER, text.upper())[0]
    stated = re.search(r"DIM\s*=\s*([23])\b", rest)
    code = next(filter(is_number, re.sub(r"DIM\s*=\s*\d+", "", rest).split()), None)
    header = _Header(
        line,
        file.count(rows, line, "rows", MAX_POINTS),
        row_labels,
        file.count(columns, line, "columns", 3 * MAX_LANDMARKS),
        bool(column_labels),
        number(code) if has_missing == "1" and code else None,
        int(stated[1]) if stated else None,
    )
    if kind != "1" or header.columns < 2 or not header.rows:
        raise file.no_landmarks(f"it is a {rows} x {columns} matrix of something else. Give the raw coordinates.", line)
    return header


def _labels_and_values(header: _Header, lines: list[Line]) -> tuple[list[str], list[Line]]:
    listed = header.rows * (header.row_labels == "L")
    titles = header.columns * header.column_labels
    if listed and len(values := _values(_words(lines[listed:])[titles:])) == header.rows * header.columns:
        return [text for _, text in lines[:listed]], values  # a label a line, so it may hold spaces
    words = _words(lines)
    labels, words = [word for _, word in words[:listed]], words[listed + titles :]
    if header.row_labels not in ("B", "E"):
        return labels, _values(words)
    values = []
    for word in words:
        if len(values) == (len(labels) + (header.row_labels == "E")) * header.columns:
            labels.append(word[1])
        else:
            values += _values([word])
    return labels[: header.rows], values if len(labels) >= header.rows else values[:-1]


def _words(lines: list[Line]) -> list[Line]:
    return [(line, word.rstrip(",")) for line, text in lines for word in text.split()]


def _values(words: list[Line]) -> list[Line]:
    """Fixed-width negative numbers may touch, as in 0.5-0.25."""
    return [(line, part) for line, word in words for part in (_TOUCHING.split(word) if "-" in word[1:] else (word,))]
