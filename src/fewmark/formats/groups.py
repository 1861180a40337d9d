"""A table that puts specimens into groups: species, sex, site."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fewmark.arrays import AnyPath
from fewmark.data.matching import Matcher, listed
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.tables import NAME_COLUMNS, Sheet, Table, key, read_table, whole_table


def read_groups(path: AnyPath, specimens: Sequence[Specimen], column: str | None = None) -> list[str | None]:
    """Each specimen's group, or None where the table gives none.

    The group is in `column`, or else in the column called "group", or else in the first beside the names.
    """
    sheet = Sheet.find(Path(path), _is_header)
    table = whole_table(sheet) if sheet and sheet.separator != " " else read_table(path)
    names, objects = table.column(*NAME_COLUMNS) or 0, table.column("object")
    groups = _group_column(table, column, (names, objects))
    matcher = Matcher(specimen.name for specimen in specimens)
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for index, row in enumerate(table.rows):
        name = matcher.match(row[names], table.at(index))
        group = unicodedata.normalize("NFKC", row[groups])
        if name is None or group in ("", "NA"):
            continue
        if (earlier := found[name].setdefault("" if objects is None else row[objects], group)) != group:
            raise FewmarkError(f"{table.at(index)}: {name!r} is already in group {earlier!r}. Keep one of the rows.")
    if specimens and not found:
        examples = listed((specimen.name for specimen in specimens), 3)
        raise FewmarkError(f"{path}: gives a group to none of the specimens. Use their names, such as {examples}.")
    return [found[one.name].get(str(one.object)) or found[one.name].get("") for one in specimens]


def _is_header(cells: list[str]) -> bool:
    titles = [key(cell) for cell in cells if cell.strip()]
    return len(titles) > 1 and not set(titles).isdisjoint(NAME_COLUMNS)


def _group_column(table: Table, title: str | None, taken: tuple[int | None, ...]) -> int:
    found = table.column(title or "group")
    if found is None and title is None:
        found = next((index for index, text in enumerate(table.header) if text and index not in taken), None)
    if found is None:
        raise FewmarkError(f"{table.sheet.path}: has no column {title or 'group'!r}, only {listed(table.header)}.")
    return found
