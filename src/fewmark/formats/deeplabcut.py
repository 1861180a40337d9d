"""DeepLabCut's CSV: a frame a row, under header rows of scorer, [individuals,] bodyparts and coords."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.landmarks import by_image, check_totals
from fewmark.formats.tables import Sheet, cleaned, key, write_table
from fewmark.formats.text import LabelFile, whole_points

_SCORER = "fewmark"
_NOBODY = "single"


def is_header(cells: list[str]) -> bool:
    return key(cells[0]) == "scorer" and any(cell and cell == following for cell, following in pairwise(cells))


def read(file: LabelFile, sheet: Sheet) -> list[Specimen]:
    width = max(column for column, title in enumerate(sheet.header, 1) if title)
    rows = ((line, row) for lines, cells in sheet.blocks(needed=width) for line, row in zip(lines, zip(*cells)))
    levels = _levels(file, sheet, rows)
    animals = _animals(file, sheet, levels)
    path_cells = next(column for column, axis in enumerate(levels["coords"]) if column and axis)
    schemes = [Scheme(tuple(parts)) for parts in animals]
    columns = [[column for axes in parts.values() for column in axes] for parts in animals]
    specimens = []
    for line, row in rows:
        name = "/".join(map(cleaned, row[:path_cells])).replace("\\", "/")
        for index, (scheme, wanted) in enumerate(zip(schemes, columns), 1):
            values = sheet.numbers([row[column] for column in wanted], [line] * len(wanted))
            points = whole_points(values.reshape(len(scheme.names), -1))
            is_padding = index > 1 and sheet.header[-1] == _SCORER and np.isnan(points).all()
            if not is_padding:
                specimens.append(Specimen(name, points, scheme, object=index, origin=file.at(line)))
    return specimens


def _levels(file: LabelFile, sheet: Sheet, rows: Iterator[tuple[int, tuple[str, ...]]]) -> dict[str, list[str]]:
    levels = {}
    for _, row in islice(rows, 3):
        levels[key(row[0])] = [cleaned(cell) for cell in row]
        if "bodyparts" in levels and {"x", "y"} <= {cell.lower() for cell in levels.get("coords", [])}:
            return levels
    raise file.error(sheet.line, "the `bodyparts` and `coords` rows do not follow. Export the file again.")


def _animals(file: LabelFile, sheet: Sheet, levels: dict[str, list[str]]) -> list[dict[str, list[int]]]:
    """For each individual, the x, y[, z] columns of each of its parts."""
    found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    owners = levels.get("individuals", [""] * len(sheet.header))
    coords = [axis.lower() for axis in levels["coords"]]
    axes = [axis for axis in "xyz" if axis in coords]
    for column in (column for axis in axes for column, title in enumerate(coords) if title == axis):
        found[owners[column]][levels["bodyparts"][column]].append(column)
    for part, columns in chain.from_iterable(parts.items() for parts in found.values()):
        if [coords[column] for column in columns] != axes:
            raise file.error(sheet.line, f"part {part!r} lacks a column, or has one twice. Correct the header.")
    if _NOBODY in found and len(found) > 1:
        parts = ", ".join(found.pop(_NOBODY))
        logging.getLogger(__name__).warning(f"{file.at()}: left out the parts that belong to no individual: {parts}.")
    return list(found.values())


def write(specimens: Sequence[Specimen], path: Path) -> None:
    frames = by_image(specimens)
    most = max(map(len, frames.values()))
    names, axes = specimens[0].scheme.names, "xyz"[: specimens[0].points.shape[1]]
    check_totals(str(path), most * len(frames), len(names))
    titles = [(f"individual{index + 1}", name, axis) for index in range(most) for name in names for axis in axes]
    levels = [[level, *cells] for level, cells in zip(("individuals", "bodyparts", "coords"), zip(*titles))]
    values = ([name, *(value for one in found for value in one.points.flat)] for name, found in frames.items())
    rows = (row + [None] * (1 + len(titles) - len(row)) for row in values)
    write_table(path, ["scorer", *[_SCORER] * len(titles)], chain(levels[most == 1 :], rows))
