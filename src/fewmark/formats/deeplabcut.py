"""DeepLabCut's CSV: a frame a row, under header rows of scorer, [individuals,] bodyparts and coords."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.data.matching import is_image_name
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.confidence import Sources, judged
from fewmark.formats.landmarks import by_image, check_totals
from fewmark.formats.tables import Sheet, cleaned, key, write_table
from fewmark.formats.text import LabelFile, whole_points

_SCORER = "fewmark"
_NOBODY = "single"
_LABELS = "labeled-data"
_NO_VIDEO = "fewmark"
"""Stands for the video's folder where an image has no folder."""
_COLLECTED = re.compile(r"CollectedData_(.+?)(\.dlc)?\.csv", re.IGNORECASE)

Parts = dict[str, list[int]]
"""The columns of each body part: x, y[, z][, likelihood]."""


def find(file: LabelFile) -> Sheet | None:
    return Sheet.find(file, _is_header)


def _is_header(cells: list[str]) -> bool:
    return key(cells[0]) == "scorer" and any(cell and cell == following for cell, following in pairwise(cells))


def read(file: LabelFile, sheet: Sheet) -> list[Specimen]:
    width = max(column for column, title in enumerate(sheet.header, 1) if title)
    rows = ((line, row) for lines, cells in sheet.blocks(needed=width) for line, row in zip(lines, zip(*cells)))
    levels = _levels(file, sheet, rows)
    animals = _animals(file, sheet, levels)
    path_cells = next(column for column, axis in enumerate(levels["coords"]) if column and axis)
    columns = [column for parts in animals.values() for own in parts.values() for column in own]
    frames, values = [], []
    for line, row in rows:
        frames.append((file.at(line), *_image("/".join(map(cleaned, row[:path_cells])))))
        values.append(sheet.numbers([row[column] for column in columns], [line] * len(columns)))
    if not frames:
        raise file.no_landmarks("no rows follow the header. Label at least one frame.", sheet.line)
    points = np.reshape(values, (len(frames), sum(map(len, animals.values())), -1))
    sources: Sources = [None] * len(frames)
    if "likelihood" in map(str.lower, levels["coords"]):
        points, sources = judged(file, points[..., :-1], points[..., -1], "likelihood")
    each = np.split(whole_points(points), np.cumsum([len(parts) for parts in animals.values()])[:-1], axis=1)
    schemes = [Scheme(tuple(parts)) for parts in animals.values()]
    return [
        Specimen(
            name,
            shape,
            scheme,
            object=number,
            sources=own and own[: len(shape)],
            origin=origin,
            attributes=known | ({"individual": animal} if animal else {}),
        )
        for (origin, name, known), own, *shapes in zip(frames, sources, *each)
        for number, (animal, scheme, shape) in enumerate(zip(animals, schemes, shapes), 1)
        if not (len(animals) > 1 and sheet.header[-1] == _SCORER and _is_padding(number, shape, shapes))
    ]


def _is_padding(number: int, shape: Array, shapes: list[Array]) -> bool:
    """fewmark fills the row of an image that has fewer objects than others. A failed image keeps its first."""
    return bool(np.isnan(shape).all() and (number > 1 or not np.isnan(np.concatenate(shapes)).all()))


def _image(path: str) -> tuple[str, dict[str, str]]:
    """The image's name, and its video as an attribute, which outlasts any renaming after the file found."""
    parts = path.replace("\\", "/").removeprefix(f"{_LABELS}/{_NO_VIDEO}/").split("/")
    return "/".join(parts), {"video": parts[-2]} if parts[-3:-2] == [_LABELS] else {}


def _levels(file: LabelFile, sheet: Sheet, rows: Iterator[tuple[int, tuple[str, ...]]]) -> dict[str, list[str]]:
    levels = {}
    for _, row in islice(rows, 3):
        levels[key(row[0])] = [cleaned(cell) for cell in row]
        if "bodyparts" in levels and {"x", "y"} <= {cell.lower() for cell in levels.get("coords", [])}:
            return levels
    raise file.error(sheet.line, "the `bodyparts` and `coords` rows do not follow. Export the file again.")


def _animals(file: LabelFile, sheet: Sheet, levels: dict[str, list[str]]) -> dict[str, Parts]:
    found: dict[str, Parts] = defaultdict(lambda: defaultdict(list))
    owners = levels.get("individuals", [""] * len(sheet.header))
    coords = [axis.lower() for axis in levels["coords"]]
    axes = [axis for axis in (*"xyz", "likelihood") if axis in coords]
    for column in (column for axis in axes for column, title in enumerate(coords) if title == axis):
        found[owners[column]][levels["bodyparts"][column]].append(column)
    for part, columns in chain.from_iterable(parts.items() for parts in found.values()):
        if [coords[column] for column in columns] != axes:
            raise file.error(sheet.line, f"part {part!r} lacks a column, or has one twice. Correct the header.")
    if _NOBODY in found and len(found) > 1:
        parts = ", ".join(found.pop(_NOBODY))
        file.note(f"left out the parts that belong to no individual: {parts}.")
    return found


def write(specimens: Sequence[Specimen], path: Path) -> None:
    """DeepLabCut wants the scorer that the file's name gives: CollectedData_ann.csv is ann's."""
    frames = list(by_image(specimens).values())
    names, axes = specimens[0].scheme.names, "xyz"[: specimens[0].points.shape[1]]
    named = {one.object: one.attributes.get("individual") for one in specimens}
    objects = sorted(named)
    if not all(named.values()) or len(set(named.values())) < len(named):
        named = {number: f"individual{index}" for index, number in enumerate(objects, 1)}
    check_totals(str(path), len(objects) * len(frames), len(names))
    images = _paths([found[0] for found in frames])
    blanks = [""] * (len(images[0]) - 1)
    titles = [(named[number], name, axis) for number in objects for name in names for axis in axes]
    levels = [[level, *blanks, *cells] for level, cells in zip(("individuals", "bodyparts", "coords"), zip(*titles))]
    is_single = len(objects) == 1 and "individual" not in specimens[0].attributes
    absent = np.full_like(specimens[0].points, np.nan, dtype=float)
    shapes = ({one.object: one.points for one in found} for found in frames)
    rows = ([*image, *np.ravel([own.get(i, absent) for i in objects])] for image, own in zip(images, shapes))
    scorer = match[1] if (match := _COLLECTED.fullmatch(path.name)) else _SCORER
    write_table(path, ["scorer", *blanks, *[scorer] * len(titles)], chain(levels[is_single:], rows))


def _paths(specimens: list[Specimen]) -> list[list[str]]:
    """labeled-data, the video and the file, as DeepLabCut needs them. Frame numbers and IDs stay as they are."""
    if not all(is_image_name(one.name) for one in specimens):
        return [[one.name] for one in specimens]
    paths = [[_LABELS, _video(one), one.name.rpartition("/")[2]] for one in specimens]
    if len(set(map(tuple, paths))) == len(paths):
        return paths
    return [
        [_LABELS, *(part.replace("/", "_") or _NO_VIDEO for part in one.name.rpartition("/")[::2])] for one in specimens
    ]


def _video(specimen: Specimen) -> str:
    folders = specimen.image.absolute().parts[:-1] if specimen.image else specimen.name.split("/")[:-1]
    return specimen.attributes.get("video") or (folders[-1] if folders else _NO_VIDEO)
