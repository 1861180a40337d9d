"""Landmarks as people type them: by name, by number, or as a range."""

from collections.abc import Iterable
from functools import lru_cache

from fewmark.data.matching import listed
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError

_RANGE = ".."


def landmark_rows(words: Iterable[object], scheme: Scheme, where: str) -> list[int]:
    """The rows of the landmarks that `words` name. `where` begins the message about one that there is not.

    A number is a position, counted from 1, unless some landmarks have numbers for names. "3..7" is 3 to 7.
    """
    rows: list[int] = []
    known = _rows_by_name(scheme.names)
    for word in map(str, words):
        ends = [word] if _folded(word) in known else word.split(_RANGE, 1)
        for unknown in (end for end in ends if _folded(end) not in known):
            raise FewmarkError(f"{where}: there is no landmark {unknown.strip()!r}, only {listed(scheme.names)}.")
        first, last = (known[end if end in known else _folded(end)] for end in (ends[0], ends[-1]))
        rows += range(first, last + 1) if first <= last else range(first, last - 1, -1)
    return rows


@lru_cache(maxsize=8)
def _rows_by_name(names: tuple[str, ...]) -> dict[str, int]:
    rows = {_folded(name): row for row, name in enumerate(names)}
    positions = {} if any(map(str.isdecimal, rows)) else {str(row + 1): row for row in range(len(names))}
    return positions | rows | {name: row for row, name in enumerate(names)}


def _folded(name: str) -> str:
    """Without case or padding, and without the ".0" that a spreadsheet may give a number."""
    text = name.strip().casefold()
    return text.removesuffix(".0").lstrip("0") or "0" if text.removesuffix(".0").isdecimal() else text
