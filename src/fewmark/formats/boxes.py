"""boxes.csv: roughly where each specimen lies, as `image,x0,y0,x1,y1`."""

from pathlib import Path

import numpy as np

from fewmark.arrays import AnyPath, Array
from fewmark.errors import FewmarkError
from fewmark.formats.tables import NAME_COLUMNS, Sheet, cleaned, has_columns, refuse_totals
from fewmark.formats.text import at

_CORNERS = (("x0", "y0", "z0", "x1", "y1", "z1"), ("xmin", "ymin", "zmin", "xmax", "ymax", "zmax"))


def read_boxes(path: AnyPath) -> dict[str, list[Array]]:
    """Each image's boxes in the file's order, as (2 d,) arrays: the low corner, then the high one."""
    sheet = Sheet.find(Path(path), lambda cells: bool(_corner_titles(cells)))
    if sheet is None or (names := sheet.column(*NAME_COLUMNS)) is None:
        raise FewmarkError(f"{path}: is not a table of boxes. Give it the header image,x0,y0,x1,y1.")
    corners = [sheet.column(title) or 0 for title in _corner_titles(sheet.header)]
    boxes: dict[str, list[Array]] = {}
    for lines, columns in sheet.blocks(needed=1 + max(names, *corners)):
        values = np.column_stack([sheet.numbers(columns[column], lines) for column in corners])
        ordered = np.sort(values.reshape(len(lines), 2, -1), axis=1)
        sound: Array = np.asarray((ordered[:, 1] > ordered[:, 0]).all(axis=1))
        for line, name, box, has_size in zip(lines, map(cleaned, columns[names]), ordered, sound):
            refuse_totals(at(sheet.path, line), name)
            if not (name and has_size):
                raise FewmarkError(
                    f"{at(sheet.path, line)}: the box has no image or no size. Give a name and two opposite corners."
                )
            boxes.setdefault(name.replace("\\", "/"), []).append(box.ravel())
    return boxes


def _corner_titles(cells: list[str]) -> tuple[str, ...]:
    choices = (*_CORNERS, *(titles[:2] + titles[3:5] for titles in _CORNERS))
    return next((titles for titles in choices if has_columns(cells, *titles)), ())
