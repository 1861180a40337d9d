"""Tables as spreadsheets and people save them, and as a spreadsheet can safely open them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.arrays import AnyPath, Array
from fewmark.data.units import PIXELS, millimetres, unit_symbol
from fewmark.errors import FewmarkError
from fewmark.files import replacing
from fewmark.formats.text import LabelFile, ambiguous, may_be_thousands, numbers, opened
from fewmark.formats.workbooks import is_workbook, worksheets

NAME_COLUMNS = (
    *("image", "specimen", "filename", "file", "imagename", "specimenid", "id"),
    *("imagepath", "photo", "sample", "sampleid", "name", "individual", "label"),
)

_SEPARATORS = "\t;,| "
_LINES_TO_FIND_HEADER = 50
_CELLS_IN_BLOCK = 4096
_DECORATION = re.compile(r"\([^()]*\)|\[[^][]*\]|[\W_]")
_AXIS_WITH_UNIT = re.compile(r"^([xyz])(px|pixels?|[cmnu\u03bc]m|microns?|micromet(?:re|er)s?|coord|coordinate)$")
_BRACKETS = re.compile(r"\s*[(\[]([^][()]*)[)\]]")
_NEEDS_QUOTES = re.compile(r'[,";\t\r\n]')
_FORMULA = re.compile(r"'*[=+\-@\s]")
_PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?(e[-+]?\d+)?")
_TOTALS = re.compile(r"((grand |sub-?)?totals?|sum):?", re.IGNORECASE)

Block = tuple[Sequence[int], list[tuple[str, ...]]]
"""Some rows' line numbers, and their cells column by column."""


@lru_cache(maxsize=4096)
def key(title: str) -> str:
    """A column's title without case, spacing, punctuation or a unit in brackets: "X (px)" gives "x"."""
    return _AXIS_WITH_UNIT.sub(r"\1", _DECORATION.sub("", title).casefold())


def in_brackets(title: str) -> str:
    """ "px/mm" for "scale (px/mm)"; empty where there are no brackets."""
    return match[1] if (match := _BRACKETS.search(title)) else ""


def title_unit(title: str) -> str | None:
    """The unit in a title such as "x (mm)" or "x_um", if it is a known one."""
    match = _BRACKETS.search(title) or _AXIS_WITH_UNIT.match(_DECORATION.sub("", title).casefold())
    unit = unit_symbol(match.groups()[-1]) if match else None
    return unit if unit == PIXELS or millimetres(unit) > 0 else None


def without_unit(title: str) -> str:
    return _BRACKETS.sub("", title) if title_unit(title) else title


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula. `cleaned` undoes it."""
    return quoted(f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text)


def quoted(text: str) -> str:
    """In quotes if any usual separator is in it, since a spreadsheet splits by the one of its own locale."""
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def cleaned(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


class Sheet:
    """A table's header, with the rows below it read in blocks so that millions take little memory."""

    def __init__(self, file: LabelFile, separator: str, line: int, header: Sequence[str]) -> None:
        self.file, self.path, self.separator, self.line = file, file.path, separator, line
        self.header = [cleaned(title) for title in header]
        self._keys = [key(title) for title in self.header]
        self._decimal_comma = separator == ";"
        self._has_comma = False
        self._doubt: FewmarkError | None = None

    @classmethod
    def find(cls, source: LabelFile | Path, is_header: Callable[[list[str]], bool]) -> "Sheet | None":
        """The table under the first row that `is_header` accepts, whatever the separator and whatever stands above."""
        file = table_file(source)
        found = (cls(file, *row)._with_units() for row in _first_rows(file) if is_header(row[2]))
        first = next(found, None)
        if first and first.separator == " ":  # the words of a title can pass for a header
            return next((sheet for sheet in found if sheet.separator != " "), first)
        return first

    @classmethod
    def guess(cls, source: LabelFile | Path) -> "Sheet | None":
        """The table under the first full row, by the separator that gives the most rows of one width."""
        file = table_file(source)
        rows = [row for row in _first_rows(file) if row[0] != " " and _is_full(row[2])]
        if not rows:
            return None
        shapes = Counter((separator, len(cells)) for separator, _, cells in rows)
        best = max(shapes, key=lambda shape: (shapes[shape], -_SEPARATORS.index(shape[0])))
        separator, line, cells = next(row for row in rows if (row[0], len(row[2])) == best)
        if line == 2 and rows[0][:2] == (separator, 1) and len(rows[0][2]) == len(cells) - 1:
            return cls(file, separator, 1, ["", *rows[0][2]])  # R's write.table leaves that title out altogether
        return cls(file, separator, line, cells)

    def _with_units(self) -> "Sheet":
        """A row of units or dashes right below the header is part of it."""
        below = next(islice(opened(self.file.content), self.line, None), "")
        cells = [cell.strip(' "()[]\r\n') for cell in below.split(self.separator)]
        units = [title_unit(f"({cell})") for cell in cells[: len(self.header)] if cell.strip("-")]
        if not (any(cells) and all(units)):
            return self
        titles = zip(self.header, chain(cells, repeat("")))
        header = [f"{title} ({cell})" if title and cell.strip("-") else title for title, cell in titles]
        return Sheet(self.file, self.separator, self.line + 1, header)

    def refuse_totals(self) -> None:
        """If the last row is a spreadsheet's sums."""
        content = self.file.content
        *before, last = content[-(2**16) :].decode(errors="ignore").rstrip(f"\r\n {self.separator}").splitlines()
        title, *others = (text.split(self.separator)[0].strip(' "') for text in (last, *before[-1:]))
        if _TOTALS.fullmatch(title) and title not in others:
            refuse_totals(self.file.at(len(content.rstrip().splitlines())), title)

    def column(self, *titles: str) -> int | None:
        """The index of the first of `titles` that the header has."""
        for wanted in map(key, titles):
            if self._keys.count(wanted) > 1:
                raise FewmarkError(f"{self.file.at(self.line)}: has two columns called {wanted!r}. Remove one.")
            if wanted in self._keys:
                return self._keys.index(wanted)
        return None

    def blocks(self, needed: int = 0) -> Iterator[Block]:
        """The rows that hold something. One that ends before `needed` cells is refused; other short ones are filled."""
        width = len(self.header)
        with opened(self.file.content) as file:
            reader = csv.reader(islice(file, self.line, None), delimiter=self.separator, skipinitialspace=True)
            while True:
                first = self.line + reader.line_num + 1
                try:
                    rows = list(islice(reader, 1 + _CELLS_IN_BLOCK // width))
                except csv.Error as error:
                    raise FewmarkError(f"{self.file.at(first)} or later: {error}. Check the quotes.") from None
                if not rows:
                    break
                lines: Sequence[int] = range(first, self.line + reader.line_num + 1)
                columns = list(zip(*rows))
                if len(lines) != len(rows) or set(map(len, rows)) != {width} or self._has_odd_row(columns[0]):
                    lines, columns = self._tidied(rows, first, needed)
                if lines:
                    yield lines, columns
        self.check_commas()

    def numbers(self, cells: Sequence[str], lines: Sequence[int]) -> Array:
        """(k,) values, NaN where missing. What "1,234" means may show only later, so `check_commas` must follow."""
        values = numbers(cells, lines, self.file.at())
        if "," in (joined := "".join(cells)):
            self._note_commas(cells, lines)
        if self._has_comma and "." in joined:
            for line, cell in zip(lines, cells):
                if "." in cell and may_be_thousands(cell):
                    raise ambiguous(self.file.at(line), cell)
        return values

    def check_commas(self) -> None:
        """Refuse the table if none of its numbers has shown that commas mark decimals. `blocks` ends with this."""
        if self._doubt and not self._decimal_comma:
            raise self._doubt

    def _note_commas(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        self._has_comma = True
        if not self._decimal_comma:
            commas = [(line, cell) for line, cell in zip(lines, cells) if "," in cell]
            self._decimal_comma = not all(may_be_thousands(cell) for _, cell in commas)
            self._doubt = self._doubt or ambiguous(self.file.at(commas[0][0]), commas[0][1])

    def _has_odd_row(self, first_cells: tuple[str, ...]) -> bool:
        return any(cell.strip() in ("", self.header[0]) or cell.startswith("#") for cell in set(first_cells))

    def _tidied(self, rows: list[list[str]], line: int, needed: int) -> Block:
        width, lines, kept = len(self.header), [], []
        for row in rows:
            is_comment = len(row) < needed and "".join(row[:1]).startswith("#")
            is_header = self.line and [cell.strip() for cell in row] == self.header
            if "".join(row).strip() and not is_comment and not is_header:
                if len(row) < needed or "".join(row[width:]).strip():
                    raise FewmarkError(
                        f"{self.file.at(line)}: has {len(row)} cells where the table has {width} columns. "
                        + (
                            "Complete the row: the file may be cut short."
                            if len(row) < width
                            else "Put quotes round a cell that holds the separator."
                        )
                    )
                lines.append(line)
                kept.append(row[:width] + [""] * (width - len(row)))
            line += 1 + "".join(row).count("\n")
        return lines, list(zip(*kept))


def _is_full(cells: list[str]) -> bool:
    """R leaves the title of its row names empty."""
    return sum(map(bool, cells)) > 1 or (len(cells) == 2 and bool(cells[1]))


def table_file(source: LabelFile | AnyPath) -> LabelFile:
    """The file, or the first sheet of a spreadsheet."""
    file = source if isinstance(source, LabelFile) else LabelFile(Path(source), Path(source).stem)
    if not (is_workbook(file) and (sheets := worksheets(file))):
        return file
    if len(sheets) > 1:
        file.note(f"read only its first sheet, {sheets[0].sheet_name}.")
    return sheets[0]


def _first_rows(file: LabelFile) -> Iterator[tuple[str, int, list[str]]]:
    """(separator, line, cells) for each way to split each of the first lines."""
    texts = islice(opened(file.content), _LINES_TO_FIND_HEADER)
    for line, text in enumerate(texts, 1):
        for separator in filter(text.__contains__, _SEPARATORS):
            try:
                yield separator, line, next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue


@dataclass(frozen=True)
class Table:
    """A whole table as text."""

    sheet: Sheet
    rows: list[list[str]]
    """Stripped, and each as long as the header."""
    lines: list[int]

    @property
    def header(self) -> list[str]:
        return self.sheet.header

    def column(self, *titles: str) -> int | None:
        """The index of the first of `titles` that the header has, in any letter case."""
        return self.sheet.column(*titles)

    def at(self, row: int) -> str:
        """The file and line of a row, for a message."""
        return self.sheet.file.at(self.lines[row])


def refuse_totals(where: str, name: str) -> None:
    """A spreadsheet's row of sums would pass for one more specimen."""
    if _TOTALS.fullmatch(name):
        raise FewmarkError(f"{where}: the {name!r} row is a total of the others, not a specimen. Remove it.")


def has_columns(cells: Sequence[str], *titles: str) -> bool:
    return {key(title) for title in titles} <= {key(cell) for cell in cells}


def read_table(source: LabelFile | AnyPath, columns: Sequence[str] = ()) -> Table:
    """Read a table with any usual separator, passing over a title and empty rows. It must have `columns`."""
    file = table_file(source)
    sheet = Sheet.find(file, lambda cells: has_columns(cells, *columns)) if columns else Sheet.guess(file)
    if sheet is None:
        raise file.error(None, f"has no header row. Add one that names {', '.join(columns) or 'the columns'}.")
    return whole_table(sheet)


def whole_table(sheet: Sheet) -> Table:
    table = Table(sheet, [], [])
    for lines, columns in sheet.blocks():
        table.lines.extend(lines)
        table.rows.extend([cleaned(cell) for cell in row] for row in zip(*columns))
    return table


def write_table(path: AnyPath, header: Sequence[str], rows: Iterable[Iterable[Any]], separator: str = ",") -> None:
    """Write a table atomically. None and NaN are empty cells, and no text can act as a formula."""
    with writing(path) as file:
        file.writelines(separator.join(map(_cell, row)) + "\n" for row in chain([header], rows))


@contextmanager
def writing(path: AnyPath) -> Iterator[Any]:
    """A text file that takes the place of `path` once it is complete."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield file


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.15g}" if isinstance(value, float) else str(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return "" if value is None else as_cell(str(value))
