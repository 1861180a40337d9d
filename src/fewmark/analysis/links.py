"""geomorph's tables of two landmarks a row: the links of a wireframe, or the pairs of a symmetric object."""

from pathlib import Path

from fewmark.arrays import AnyPath, Array
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.formats.tables import Sheet, whole_table
from fewmark.formats.text import at
from fewmark.shape.naming import is_landmark, table_rows


def read_links(path: AnyPath, scheme: Scheme) -> Array:
    """(k, 2) landmark indices. The table may have a header, R's row numbers, and columns of remarks."""
    path = Path(path)
    refusal = FewmarkError(f"{path}: needs two columns of landmarks, such as from,to.")
    sheet = Sheet.guess(path) or Sheet.find(path, lambda cells: len(cells) == 2)
    if sheet is None:
        raise refusal
    table = whole_table(sheet)
    lines = {table.at(index): row for index, row in enumerate(table.rows)}
    if any(is_landmark(cell, scheme) for cell in sheet.header):
        lines = {at(path, sheet.line): sheet.header} | lines
    columns = list(zip(*lines.values()))
    if len(columns) > 2:
        columns = [cells for cells in columns if any(is_landmark(cell, scheme) for cell in cells)]
    if len(columns) == 3 and columns[0] == Scheme.numbered(len(lines)).names:
        del columns[0]
    if len(columns) != 2:
        raise refusal
    return table_rows(dict(zip(lines, zip(*columns))), scheme, path)
