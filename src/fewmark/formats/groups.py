"""What is known about specimens besides their shape: species, sex, site, body mass."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fewmark.arrays import AnyPath
from fewmark.data.matching import Matcher, listed
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.tables import NAME_COLUMNS, Sheet, Table, key, read_table, table_file, whole_table

_ABSENT = ("", "na", "n/a", "#n/a", "nan")
_ROW_NUMBER_TITLES = ("", "x", "x1", "1", "unnamed0", "index", "row", "rownames", "rowid")

Rows = list[list[int]]
"""For each specimen, the rows of a table that speak of it."""


class Covariates:
    """The columns of a table of groups, if there is one, and those that the specimens carry themselves."""

    def __init__(self, specimens: Sequence[Specimen], path: AnyPath | None = None) -> None:
        self._specimens, self._where = specimens, str(path or "The label files")
        self._own = {key(title): title for specimen in specimens for title in specimen.attributes}
        self._columns: dict[str, int] = {}
        if path is not None:
            self._table = _read(Path(path))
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


def read_groups(path: AnyPath | None, specimens: Sequence[Specimen], column: str | None = None) -> list[str | None]:
    """Each specimen's group, or None where it has none.

    The group is in `column`, or else in the column called "group", or else in the first beside the names.
    Without a table, it is a column of the label files.
    """
    known = Covariates(specimens, path)
    usual = "group" if "group" in map(key, known.titles) else next(iter(known.titles), "group")
    return known.column(column or usual)


def _value(cell: str) -> str | None:
    return None if cell.lower() in _ABSENT else unicodedata.normalize("NFKC", cell)


def _attribute(specimen: Specimen, title: str) -> str:
    return next((value for own, value in specimen.attributes.items() if key(own) == key(title)), "")


def _read(path: Path) -> Table:
    file = table_file(path)
    sheet = Sheet.find(file, _is_header)
    return whole_table(sheet) if sheet and sheet.separator != " " else read_table(file)


def _is_header(cells: list[str]) -> bool:
    titles = [key(cell) for cell in cells if cell.strip()]
    return len(titles) > 1 and not set(titles).isdisjoint(NAME_COLUMNS)


def _match(table: Table, specimens: Sequence[Specimen]) -> tuple[int, Rows]:
    """The column that names the most specimens, by their names or their IDs, and the rows that it gives them."""
    ids = [_attribute(one, "id") for one in specimens]
    ways = [[one.name for one in specimens], *[ids] * any(ids)]
    objects = table.column("object")
    titled = {key(title) for title in NAME_COLUMNS}
    found: list[tuple[tuple[int, bool, int], int, Rows]] = []
    for way, names in enumerate(ways):
        matcher = Matcher(filter(None, names))
        for column, title in enumerate(table.header):
            if column != objects and not _numbers_rows(table, column):
                rows = _rows(table, column, objects, matcher, names, specimens)
                found.append(((sum(map(bool, rows)), key(title) in titled, -way), column, rows))
    best, column, rows = max(found, key=lambda one: one[0], default=((0, False, 0), 0, []))
    if specimens and not best[0]:
        raise FewmarkError(
            f"{table.sheet.path}: gives a group to none of the specimens. Add a column headed `specimen` "
            f"with their names, such as {listed(ways[0], 3)}."
        )
    for _, rival, _ in (one for one in found if one[0] == best and one[2] != rows):
        raise FewmarkError(
            f"{table.sheet.path}: both {table.header[column]!r} and {table.header[rival]!r} could hold the specimens' "
            "names, and they disagree. Call the right column `specimen`, and the other something else."
        )
    return column, rows


def _numbers_rows(table: Table, column: int) -> bool:
    """R and pandas number the rows that they write, and keep the numbers when rows are sorted or dropped."""
    return key(table.header[column]) in _ROW_NUMBER_TITLES and all(row[column].isdecimal() for row in table.rows)


def _rows(
    table: Table, column: int, objects: int | None, matcher: Matcher, names: list[str], specimens: Sequence[Specimen]
) -> Rows:
    rows: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for index, row in enumerate(table.rows):
        rows[matcher.match(row[column], table.at(index)), "" if objects is None else row[objects]].append(index)
    return [rows[name, str(one.object)] or rows[name, ""] for name, one in zip(names, specimens)]
