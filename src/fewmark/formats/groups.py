"""What is known about specimens besides their shape: species, sex, site, body mass."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fewmark.arrays import AnyPath
from fewmark.data.matching import Matcher, is_image_name, listed, stem
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.tables import NAME_COLUMNS, Sheet, Table, key, table_file, whole_table
from fewmark.formats.text import is_number

_ABSENT = ("", "na", "n/a", "#n/a", "nan")
_ROW_NUMBER_TITLES = ("", "x", "x1", "unnamed0", "index", "row", "rownames", "rowid")

Rows = list[list[int]]
"""For each specimen, the rows of a table that speak of it."""


class Covariates:
    """The columns of a table of groups, if there is one, and those that the specimens carry themselves."""

    def __init__(self, specimens: Sequence[Specimen], path: AnyPath | None = None) -> None:
        self._specimens, self._where = specimens, str(path or "The label files")
        self._own = {key(title): title for specimen in specimens for title in specimen.attributes}
        self._columns: dict[str, int] = {}
        if path is not None:
            self._table = _read(path, specimens)
            names, self._rows = _match(self._table, specimens)
            taken = (names, self._table.column("object"))
            self._columns = {title: i for i, title in enumerate(self._table.header) if key(title) and i not in taken}

    @property
    def titles(self) -> list[str]:
        """The table's first. The column that names the specimens is not among them."""
        in_table = set(map(key, self._columns))
        return [*self._columns, *(title for short, title in self._own.items() if short not in in_table)]

    def column(self, title: str) -> list[str | None]:
        """Each specimen's value as text, or None where it has none. Letter case and spacing of `title` don't matter."""
        values = self._values(title)
        spellings = defaultdict(list)
        for value in filter(None, dict.fromkeys(values)):
            spellings[value.casefold().rstrip(".").replace(" ", "")].append(value)
        # Not merged, since AA, Aa and aa are three genotypes.
        for alike in (alike for alike in spellings.values() if len(alike) > 1):
            logging.getLogger(__name__).warning(
                f"{self._where}: {' and '.join(map(repr, alike))} in {title!r} count as different groups. "
                "If they are one, spell them alike."
            )
        return values

    def _values(self, title: str) -> list[str | None]:
        if key(title) in map(key, self._columns):
            index = self._columns[title] if title in self._columns else self._table.column(title) or 0
            return [self._cell(one, rows, index) for one, rows in zip(self._specimens, self._rows)]
        if key(title) in self._own:
            return [_value(_attribute(one, title)) for one in self._specimens]
        others = f", only {listed(self.titles)}" if self.titles else ""
        raise FewmarkError(f"{self._where}: no column is called {title!r}{others}.")

    def _cell(self, specimen: Specimen, rows: list[int], column: int) -> str | None:
        given = [(row, value) for row in rows if (value := _value(self._table.rows[row][column]))]
        for row, value in given:
            if value != given[0][1]:
                raise FewmarkError(
                    f"{self._table.at(row)}: {specimen.name!r} is already in group {given[0][1]!r}, "
                    f"on line {self._table.lines[given[0][0]]}. Keep one of the rows."
                )
        return given[0][1] if given else None


def _value(cell: str) -> str | None:
    return None if cell.lower() in _ABSENT else unicodedata.normalize("NFKC", cell)


def _attribute(specimen: Specimen, title: str) -> str:
    return next((value for own, value in specimen.attributes.items() if key(own) == key(title)), "")


def _read(path: AnyPath, specimens: Sequence[Specimen]) -> Table:
    """A row that names a specimen is no header: without one, the columns are called "column 1" and so on."""
    known = {stem(name) for one in specimens for name in (one.name, _attribute(one, "id")) if name}

    def is_header(cells: list[str]) -> bool:
        titles = [key(cell) for cell in cells if cell.strip()]
        return len(titles) > 1 and not set(titles).isdisjoint(NAME_COLUMNS) and known.isdisjoint(map(stem, cells))

    file = table_file(path)
    sheet = Sheet.find(file, is_header)
    if sheet is None or sheet.separator == " ":
        sheet = Sheet.guess(file) or sheet or Sheet.find(file, lambda cells: len(cells) > 1)
    if sheet is None:
        raise file.error(None, "is not a table. Give it a header such as specimen,group, and a row for each specimen.")
    if any(stem(title) in known for title in sheet.header if is_image_name(title) or not title.isdecimal()):
        sheet = Sheet(file, sheet.separator, sheet.line - 1, [f"column {i + 1}" for i in range(len(sheet.header))])
    return whole_table(sheet)


@dataclass(frozen=True)
class _Reading:
    """One column taken to hold the specimens' names, or their IDs."""

    column: int
    rows: Rows
    is_numeric: bool
    merit: tuple[int, bool, bool]
    """How many specimens it names, whether its title says that it does, and whether it is by name."""


def _match(table: Table, specimens: Sequence[Specimen]) -> tuple[int, Rows]:
    """The column that names the most specimens, and the rows that it gives them.

    Mere numbers may fit by chance, so they count only where no column of words names half as many.
    """
    readings, doubts = [], []
    for by_name in (True, False):
        names = [one.name if by_name else _attribute(one, "id") for one in specimens]
        matcher = Matcher(filter(None, names))
        for column, title in enumerate(table.header):
            if not matcher or key(title) == "object" or _numbers_rows(table, column):
                continue
            try:
                rows = _rows(table, column, matcher, names, specimens)
            except FewmarkError as doubt:
                doubts.append((key(title) not in NAME_COLUMNS, doubt))
                continue
            is_numeric = all(is_number(row[column]) for row in table.rows)
            merit = sum(map(bool, rows)), key(title) in NAME_COLUMNS, by_name
            readings += [_Reading(column, rows, is_numeric, merit)] * (merit[0] > 0)
    for _, ambiguity in (one for one in doubts if not (one[0] and readings)):
        raise ambiguity
    if not readings:
        raise FewmarkError(
            f"{table.sheet.path}: gives a group to none of the specimens. Add a column headed `specimen` "
            f"with their names, such as {listed((one.name for one in specimens), 3)}."
        )
    most = max(one.merit[0] for one in readings)
    readings = [one for one in readings if not one.is_numeric and 2 * one.merit[0] >= most] or readings
    best = max(readings, key=lambda one: one.merit)
    for rival in (one for one in readings if one.merit == best.merit and one.rows != best.rows):
        raise FewmarkError(
            f"{table.sheet.path}: both {table.header[best.column]!r} and {table.header[rival.column]!r} could hold "
            "the specimens' names, and they disagree. Call the right column `specimen`, and the other something else."
        )
    return best.column, best.rows


def _numbers_rows(table: Table, column: int) -> bool:
    """R and pandas number the rows that they write, and keep the numbers when rows are sorted or dropped."""
    return key(table.header[column]) in _ROW_NUMBER_TITLES and all(row[column].isdecimal() for row in table.rows)


def _rows(table: Table, column: int, matcher: Matcher, names: list[str], specimens: Sequence[Specimen]) -> Rows:
    objects = table.column("object")
    rows: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for index, row in enumerate(table.rows):
        name = matcher.match(row[column], table.at(index)) if row[column] else None
        rows[name, "" if objects is None else row[objects]].append(index)
    return [rows[name, str(one.object)] or rows[name, ""] for name, one in zip(names, specimens)]
