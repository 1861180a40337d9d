"""napari's points layers: indices into the image's array, so that the last axis is x."""

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Frame, Specimen
from fewmark.formats.columns import read_columns
from fewmark.formats.tables import Sheet, cleaned, has_columns
from fewmark.formats.text import LabelFile, whole_points


def find(file: LabelFile) -> Sheet | None:
    return Sheet.find(file, lambda cells: has_columns(cells, "axis-0", "axis-1"))


def read(file: LabelFile, sheet: Sheet) -> list[Specimen]:
    if has_columns(sheet.header, "shape-type") or has_columns(sheet.header, "axis-3"):
        raise file.no_landmarks("it is not a points layer with 2 or 3 axes. Save one that is.", sheet.line)
    axes = [column for axis in (2, 1, 0) if (column := sheet.column(f"axis-{axis}")) is not None]
    labels = sheet.column("label", "name", "landmark")
    lines, values, texts = read_columns(sheet, axes, [] if labels is None else [labels])
    points = whole_points(np.column_stack([values[column] for column in axes]))
    names = np.array([""] * len(lines) if labels is None else list(map(cleaned, texts[labels].take())), dtype=object)
    slices, counts = np.unique(points[:, -1], return_counts=True)
    # A stack of pictures has the same landmarks on each slice, which points in a volume hardly ever do.
    is_stack = len(axes) == 3 and file.dimensions != 3 and (file.dimensions == 2 or counts.min() == counts.max() > 2)
    frame: Frame = "voxel" if len(axes) == 3 and not is_stack else "image"
    parts = {file.name: np.arange(len(points))}
    if is_stack:
        parts = {f"{file.name}-{one:g}": np.flatnonzero(points[:, -1] == one) for one in slices[~np.isnan(slices)]}
    return [
        Specimen(
            name if len(parts) > 1 else file.name,
            points[rows, : 3 if frame == "voxel" else 2],
            Scheme(tuple(names[rows])) if len(set(names)) > 1 else Scheme.numbered(len(rows)),
            frame=frame,
            origin=file.at(lines[rows[0]]),
        )
        for name, rows in parts.items()
    ]
