"""What all readers share: a label file's text, its numbers and the limits on its size."""

import io
import json
import logging
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError

MAX_LANDMARKS = 1_000_000
MAX_POINTS = 200_000_000
MAX_BYTES = 2**30
MAX_TABLE_BYTES = 2**34

_HEAD_LINES = 20
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "?", ".", "-"}
_THOUSANDS = re.compile(r"\s*-?[1-9]\d?[,.]\d{3}\s*")

Line = tuple[int, str]
"""A line's number and its text."""


class NoLandmarks(FewmarkError):
    """A sound file that holds something else. In a folder of label files it is passed over."""


def at(path: Path | str, line: int | None) -> str:
    return f"{path}, line {line}" if line else str(path)


def check_size(path: Path, limit: int = MAX_BYTES) -> None:
    if path.stat().st_size > limit:
        raise FewmarkError(f"{path}: is larger than the limit of {limit // 2**30} GiB. Split it into several files.")


def utf8(path: Path, limit: int = MAX_BYTES) -> bytes:
    """The text of a file in UTF-8, Windows-1252 or marked UTF-16, as UTF-8."""
    try:
        check_size(path, limit)
        content = path.read_bytes()
    except OSError as error:
        raise FewmarkError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if content.isascii():
        return content
    from bs4 import UnicodeDammit

    return (UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()


def opened(source: Path | bytes) -> TextIO:
    """A file, or the UTF-8 of one, as text with its line ends as they are."""
    return io.TextIOWrapper(io.BytesIO(utf8(source) if isinstance(source, Path) else source), "utf-8", newline="")


def read_json(path: Path) -> Any:
    text = utf8(path).decode()
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise FewmarkError(
            f"{at(path, error.lineno)}: is cut short or is not JSON ({error.msg}). Correct it or export it again."
        ) from None
    except (RecursionError, ValueError):
        raise FewmarkError(
            f"{path}: is JSON that is nested too deeply or has a huge number. Export it again."
        ) from None


def number(word: str) -> float:
    """A finite number with a decimal point or comma; NaN for the usual ways to write "missing". Else ValueError."""
    try:
        value = float(word.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if word.strip().lower() in _MISSING:
            return math.nan
        raise
    if math.isinf(value):
        raise ValueError(word)
    return value


def is_number(word: str) -> bool:
    try:
        number(word)
    except ValueError:
        return False
    return True


def may_be_thousands(word: str) -> bool:
    """Whether it is like 1,234 or 1.234, where the mark means one thing in English and another in German."""
    return bool(_THOUSANDS.fullmatch(word))


def ambiguous(where: str, word: str) -> FewmarkError:
    return FewmarkError(
        f"{where}: the {'comma' if ',' in word else 'point'} in {word!r} could mark decimals or thousands. "
        "Write numbers with decimal points and no thousands separator."
    )


def typed_number(word: str, where: str) -> float:
    """A number that stands alone, as in an option, so that nothing else can show what a comma in it means."""
    if "," in word and may_be_thousands(word):
        raise ambiguous(where, word)
    return number(word)


def numbers(words: Sequence[str], lines: Sequence[int], path: Path | str) -> Array:
    """(k,) values of `words`, each of which stands on the line of the same index."""
    try:
        values = np.fromiter(map(float, words), float, len(words))
        if not np.isinf(values).any():
            return values
    except ValueError:
        pass
    try:
        return np.fromiter(map(number, words), float, len(words))
    except ValueError:
        line, word = next((line, word) for line, word in zip(lines, words) if not is_number(word))
        raise FewmarkError(
            f"{at(path, line)}: {word[:40]!r} is not a number. Write it plainly, as in 1234.5, with no unit "
            "and no thousands separator."
        ) from None


def whole_points(points: Array) -> Array:
    """(..., d) points, where one that lacks any coordinate lacks all."""
    return np.where(np.isnan(points).any(axis=-1, keepdims=True), np.nan, points)


def json_points(rows: Any, dimensions: int) -> Array:
    """(n, d) from lists of numbers, with null for missing. Anything else is a ValueError."""
    points = np.array(rows, dtype=float)
    if points.shape != (len(rows), dimensions) or np.isinf(points).any():
        raise ValueError(f"a point needs {dimensions} finite coordinates")
    return whole_points(points)


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """An image's size as a file gives it. Programs that don't know it write 0, -1 or nothing."""
    size = [number(word) if is_number(word) else 0 for word in (str(width), str(height))]
    return (size[0], size[1]) if all(side > 1 for side in size) else None


def decimal(value: float) -> str:
    """A number without an exponent, which some programs cannot read."""
    text = f"{value:.15g}"
    return np.format_float_positional(float(text), trim="-") if "e" in text else text


@dataclass(frozen=True, eq=False)
class LabelFile:
    """A file to read, with what the user has said about it."""

    path: Path
    name: str
    """For a specimen that the file does not name: its path below the folder given, without the ending."""
    dimensions: int | None = None
    pts_origin: int = 1
    worksheet: tuple[str, bytes] | None = None
    """For one sheet of a spreadsheet: its name if there are others, and its cells as text."""

    @property
    def sheet_name(self) -> str:
        return self.worksheet[0] if self.worksheet else ""

    def at(self, line: int | None = None) -> str:
        return at(f"{self.path}, sheet {self.sheet_name}" if self.sheet_name else self.path, line)

    def note(self, message: str) -> None:
        logging.getLogger(__name__).warning(f"{self.at()}: {message}")

    def error(self, line: int | None, message: str) -> FewmarkError:
        return FewmarkError(f"{self.at(line)}: {message}")

    def no_landmarks(self, reason: str, line: int | None = None) -> NoLandmarks:
        return NoLandmarks(f"{self.at(line)}: holds no landmark coordinates: {reason}")

    @cached_property
    def folder(self) -> str:
        """Its own, below the folder given."""
        return self.name.rpartition("/")[0]

    @cached_property
    def content(self) -> bytes:
        """Its text, as UTF-8."""
        is_table = self.path.suffix.lower() in (".csv", ".tsv", ".txt")
        return self.worksheet[1] if self.worksheet else utf8(self.path, MAX_TABLE_BYTES if is_table else MAX_BYTES)

    @property
    def is_text(self) -> bool:
        with suppress(OSError), self.path.open("rb") as file:
            if self.worksheet is None and b"\0\0\0" in file.read(1024):  # spares decoding a whole video
                return False
        return b"\0" not in self.content[:1024]

    @cached_property
    def head(self) -> list[str]:
        """Its first lines that hold something, stripped and in lower case."""
        return list(islice(filter(None, (text.strip().lower() for text in opened(self.content))), _HEAD_LINES))

    @cached_property
    def json(self) -> Any:
        return read_json(self.path)

    def lines(self, comments: tuple[str, ...] = ()) -> list[Line]:
        """The lines that hold something, stripped."""
        stripped = enumerate((text.strip(" \t\r\n\x1a\xa0") for text in opened(self.content)), 1)
        return [(line, text) for line, text in stripped if text and not text.startswith(comments)]

    def count(self, word: str, line: int, what: str = "points", limit: int = MAX_LANDMARKS) -> int:
        """A count that a header claims, refused before anything is built on it."""
        word = word.strip()
        if not word.isdecimal():
            raise self.error(line, f"{word[:40]!r} is not a number of {what}. Write a whole number.")
        if len(word) > 18 or int(word) > limit:
            raise self.error(line, f"claims {word[:40]} {what}, and the limit is {limit:,}. Correct the count.")
        return int(word)

    def check_count(self, line: int, claimed: int, found: int, what: str = "points") -> None:
        if claimed != found:
            raise self.error(
                line,
                f"declares {claimed:,} {what}, but {found:,} follow. "
                + (
                    "The file may be cut short: restore it, or correct the count."
                    if found < claimed
                    else "Correct the count."
                ),
            )

    def points(self, lines: Sequence[Line], dimensions: int | None = None) -> Array:
        """(n, d) from one point a line."""
        rows = [coordinate_words(text) for _, text in lines]
        width = dimensions or (3 if rows and len(rows[0]) == 3 else 2)
        for (line, text), row in zip(lines, rows):
            if len(row) != width:
                raise self.error(line, f"{text[:60]!r} is not a point with {width} coordinates. Correct the line.")
        where = [line for line, _ in lines for _ in range(width)]
        return whole_points(numbers([word for row in rows for word in row], where, self.at()).reshape(-1, width))


def coordinate_words(text: str) -> list[str]:
    words = text.split()
    if "," not in text and ";" not in text:
        return words
    words = text.replace(";", " ").replace(", ", " ").split()
    return words if len(words) > 1 else text.split(",")
