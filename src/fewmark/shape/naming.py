"""Landmarks as people type them: by name, by number, or as a range."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from fewmark.arrays import AnyPath, Array
from fewmark.data.matching import listed
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError

_RANGE = ".."


def landmark_rows(words: Iterable[object], scheme: Scheme, where: str) -> list[int]:
    """The rows of the landmarks that `words` name. `where` begins the message about one that there is not.

    A number is a position, counted from 1, unless some landmarks have numbers for names. "3..7" is 3 to 7.
    """
    rows: list[int] = []
    for word in map(str, words):
        ends = [word] if is_landmark(word, scheme) else word.split(_RANGE, 1)
        first, last = _row(ends[0], scheme, where), _row(ends[-1], scheme, where)
        rows += range(first, last + 1) if first <= last else range(first, last - 1, -1)
    return rows


def is_landmark(word: str, scheme: Scheme) -> bool:
    return _folded(word) in _rows_by_name(scheme.names)


def table_rows(cells: Mapping[str, Sequence[str]], scheme: Scheme, path: AnyPath) -> Array:
    """(k, j) rows of the landmarks in a table such as geomorph's, whose lines `cells` holds by their file and line."""
    words = {_folded(word) for line in cells.values() for word in line}
    if words and is_landmark("0", scheme) and "0" not in words and all(map(str.isdecimal, words)):
        raise FewmarkError(
            f"{path}: the landmarks' names start at 0, so its numbers could be names or positions counted from 1. "
            "Rename the landmarks, or give curves by name in a curves.json."
        )
    return np.array([[_row(word, scheme, where) for word in line] for where, line in cells.items()])


def _row(word: str, scheme: Scheme, where: str) -> int:
    known = _rows_by_name(scheme.names)
    if not is_landmark(word, scheme):
        raise FewmarkError(f"{where}: there is no landmark {word.strip()!r}, only {listed(scheme.names)}.")
    return known[word if word in known else _folded(word)]


@lru_cache(maxsize=8)
def _rows_by_name(names: tuple[str, ...]) -> dict[str, int]:
    rows = {_folded(name): row for row, name in enumerate(names)}
    positions = {} if any(map(str.isdecimal, rows)) else {str(row + 1): row for row in range(len(names))}
    return positions | rows | {name: row for row, name in enumerate(names)}


def _folded(name: str) -> str:
    """Without case or padding, and a number in its shortest form: 07 and 7.0 are 7."""
    text = name.strip().casefold()
    try:
        return f"{float(text.replace(',', '.')):.15g}"
    except ValueError:
        return text
