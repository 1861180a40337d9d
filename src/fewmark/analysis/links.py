"""geomorph's tables of two landmarks a row: the links of a wireframe, or the pairs of a symmetric object."""

from pathlib import Path

from fewmark.arrays import AnyPath, Array
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.formats.tables import Sheet, whole_table
from fewmark.formats.text import at
from fewmark.shape.naming import is_landmark, table_rows


def read_links(path: AnyPath, scheme: Scheme) -> Array:
    """(k, 2) landmark indices, from the table's last two columns. It may have a header, and R's row numbers."""
    sheet = Sheet.guess(Path(path)) or Sheet.find(Path(path), lambda cells: len(cells) == 2)
    columns = [column for column, title in enumerate(sheet.header if sheet else ()) if title]
    if sheet is None or len(columns) not in (2, 3):
        raise FewmarkError(f"{path}: needs two columns of landmarks, such as from,to.")
    table, cells = whole_table(sheet), {}
    if any(is_landmark(sheet.header[column], scheme) for column in columns[-2:]):
        cells[at(Path(path), sheet.line)] = sheet.header
    cells |= {table.at(index): row for index, row in enumerate(table.rows)}
    return table_rows({where: [row[column] for column in columns[-2:]] for where, row in cells.items()}, scheme, path)
