"""Tables with one specimen a row: MorphoJ's text, and CSV with columns such as x1, y1 or nose_x, nose_y."""

import re
from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, get_args

import numpy as np

from fewmark.arrays import Array
from fewmark.data.matching import is_image_name, natural_order
from fewmark.data.scheme import Scheme, landmark_key
from fewmark.data.specimen import Frame, Specimen
from fewmark.formats.columns import PER_SPECIMEN, Factor, as_specimens, read_columns
from fewmark.formats.confidence import CUTOFFS, judged
from fewmark.formats.dimensions import as_shapes
from fewmark.formats.frames import in_image_frame, y_up
from fewmark.formats.tables import NAME_COLUMNS, Sheet, cleaned, key, refuse_totals, without_unit, write_table
from fewmark.formats.text import LabelFile, is_number, whole_points

_MISSING = 9999
_Y_UP = "Id (y up)"
_AXIS_TITLES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<axis>[xyz])(?P<name>\d+)",
        r"(?P<name>.+)[_.\- ](?P<axis>[xyz])",
        r"(?P<axis>[xyz])[_.\- ](?P<name>.+)",
        r"(?P<name>.*\d)(?P<axis>[xyz])",
        r"(?P<name>.+)(?P<axis>[xyz])",
    )
]
_EXPORT_TITLES = [re.compile(rf"{kind}\d+", re.IGNORECASE) for kind in ("RawCoord", "ProcCoord", "Coord", "V", "X")]


def find(file: LabelFile) -> Sheet | None:
    """The table under a header of coordinates, or else one of bare rows: a label and then numbers."""
    if sheet := Sheet.find(file, lambda cells: bool(_axis_columns(cells) or _export_columns(cells))):
        return sheet
    first = Sheet.find(file, _is_bare_row)
    if first is None or first.separator == " ":
        return None
    width = len(_trimmed(first.header))
    header = Sheet.find(file, lambda cells: len(_trimmed(cells)) == width)
    if header and header.line < first.line:  # measurements of some other kind
        return None
    return Sheet(file, first.separator, first.line - 1, [""] * width)


def read(file: LabelFile, sheet: Sheet, names: int | None = None) -> list[Specimen]:
    """`names` is the column that names the specimens, if the format settles that."""
    named = _axis_columns(sheet.header)
    if lopsided := [name for name, axes in named.items() if len(axes) != max(map(len, named.values()))]:
        raise file.error(sheet.line, f"landmark {lopsided[0]!r} lacks a column, or has one twice. Correct the header.")
    axes = [column for own in named.values() for column in own]
    axes = axes or _export_columns(sheet.header) or list(range(1, len(sheet.header)))
    kind, confidences = _confidence_columns(sheet.header, list(named))
    taken = {*axes, *confidences}
    rest = [i for i, title in enumerate(sheet.header) if i not in taken and (title or not i) and not _is_export(title)]
    lines, values, texts = read_columns(sheet, [*axes, *confidences], rest)
    rows = np.column_stack([values[column] for column in axes])
    stated = len(axes) // len(named) if named else None
    shapes = whole_points(
        as_shapes(rows if named else np.where(rows == _MISSING, np.nan, rows), file, lines[0], stated)
    )
    shapes[(shapes == _MISSING).all(axis=2)] = np.nan

    columns = {column: list(map(cleaned, factor.take())) for column, factor in texts.items()}
    labels = columns.pop(_naming_column(sheet, columns) if names is None else names, [""] * len(lines))
    refuse_totals(file.at(lines[-1]), labels[-1])
    cells = _specimen_cells(sheet, lines, columns)
    cells["name"] = [label or f"{file.name}-{row}" for row, label in enumerate(labels, 1)]
    cells["scheme"] = repeat(Scheme(tuple(named)) if named else Scheme.numbered(shapes.shape[1]))
    cells["origin"] = map(file.at, lines.tolist())
    if sheet.header[0] == _Y_UP:
        cells["frame"] = repeat("y-up")
    if confidences:
        shapes, cells["sources"] = judged(file, shapes, np.column_stack([values[i] for i in confidences]), kind)
    specimens = as_specimens(sheet, axes, shapes, cells)
    return [specimen for specimen, label in zip(specimens, labels) if label or not np.isnan(specimen.points).all()]


def _naming_column(sheet: Sheet, columns: dict[int, list[str]]) -> int:
    """The one titled so, or else one of images' names, one of words that all differ, or the first; -1 for none."""
    if (titled := sheet.column(*NAME_COLUMNS)) is not None:
        return titled
    free = {i: cells for i, cells in columns.items() if key(sheet.header[i]) not in map(key, PER_SPECIMEN)}
    choices = [i for i, cells in free.items() if all(map(is_image_name, cells))]
    choices += [i for i, cells in free.items() if len(set(cells)) == len(cells) and not all(map(is_number, cells))]
    return next(iter(choices), -1 if key(sheet.header[0]) == "scale" else 0)


def _specimen_cells(sheet: Sheet, lines: Array, columns: dict[int, list[str]]) -> dict[str, Any]:
    """The native table's columns for a specimen, and its others as attributes."""
    cells = {}
    for title, parse in PER_SPECIMEN.items():
        column = sheet.column(title)
        if column is None or column not in columns:
            continue
        if title != "frame" or set(columns[column]) <= {"", *get_args(Frame)}:  # else a video's frame
            cells[title] = Factor.of(columns.pop(column)).parsed(parse, sheet.file, lines, title).take()
    if others := {sheet.header[column]: own for column, own in columns.items() if sheet.header[column]}:
        cells["attributes"] = [dict(zip(others, row)) for row in zip(*others.values())]
    return cells


def _axis_columns(titles: Sequence[str]) -> dict[str, list[int]]:
    """Each landmark's x, y[, z] columns, by the way of naming them that explains the most."""
    best: dict[str, list[int]] = {}
    plain = [without_unit(cleaned(title)) if title[-1:] in ")]" else cleaned(title) for title in titles]
    for pattern in _AXIS_TITLES:
        found: dict[str, list[tuple[str, int]]] = {}
        latest: dict[str, str] = {}
        for column, title in enumerate(plain):
            if match := pattern.fullmatch(title):
                name, axis = match["name"], match["axis"].lower()
                alike = latest.setdefault(landmark_key(name), name)
                name = name if name in found or axis in dict(found.get(alike, ())) else alike  # Tip_x and tip_y
                found.setdefault(name, []).append((axis, column))
        paired = {name for name, axes in found.items() if {"x", "y"} <= dict(axes).keys()}
        if len(paired) > max(len(best), 1):
            best = {
                name: [column for _, column in sorted(axes)]
                for name, axes in found.items()
                if name in paired or name.isdecimal()
            }
    return best


def _confidence_columns(titles: Sequence[str], landmarks: list[str]) -> tuple[str, list[int]]:
    """The kind of value, and its column for each landmark, where all have one such as nose_likelihood or v1."""
    places = {key(title): column for column, title in enumerate(titles)}
    for kind in CUTOFFS:
        columns = [places.get(key(name + kind), places.get(key(kind + name), -1)) for name in landmarks]
        if columns and min(columns) >= 0:
            return kind, columns
    return "", []


def _is_export(title: str) -> bool:
    return any(pattern.fullmatch(title) for pattern in _EXPORT_TITLES[:2])


def _export_columns(titles: Sequence[str]) -> list[int]:
    """MorphoJ's own columns: the raw coordinates if it exported them, or else the aligned ones. R's are V1..."""
    choices = ([i for i, title in enumerate(titles) if pattern.fullmatch(title.strip())] for pattern in _EXPORT_TITLES)
    found = next((columns for columns in choices if len(columns) > 3), [])
    return sorted(found, key=lambda column: natural_order(titles[column].strip()))


def _is_bare_row(cells: list[str]) -> bool:
    has_label = not (is_number(cells[0]) and "." in cells[0].replace(",", "."))
    return has_label and len(_trimmed(cells)) > 6 and all(map(is_number, cells[1:]))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)]


def write_morphoj(specimens: Sequence[Specimen], path: Path) -> None:
    """y runs as it did in the file that they came from, so that images make no difference. The header records it."""
    upwards = all(one.frame == "y-up" or one.had_y_up for one in specimens)
    axes = "xyz"[: specimens[0].points.shape[1]]
    numbered = all(name.isdecimal() for name in specimens[0].scheme.names)
    titles = [f"{axis}{name}" if numbered else f"{name}_{axis}" for name in specimens[0].scheme.names for axis in axes]
    shapes = ((y_up(one) if upwards else in_image_frame(one).points) * one.stretch for one in specimens)
    rows = ([one.name, *np.nan_to_num(shape, nan=_MISSING).flat] for one, shape in zip(specimens, shapes))
    write_table(path, [_Y_UP if upwards else "Id", *titles], rows, separator="\t")
