"""Tables with one specimen a row: MorphoJ's text, and CSV with columns such as x1, y1 or nose_x, nose_y."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Frame, Specimen
from fewmark.formats.dimensions import as_shapes
from fewmark.formats.frames import in_image_frame
from fewmark.formats.tables import NAME_COLUMNS, Sheet, cleaned, refuse_totals, write_table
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
_EXPORT_TITLES = [re.compile(rf"{kind}\d+", re.IGNORECASE) for kind in ("RawCoord", "ProcCoord", "Coord", "V")]


def find(path: Path) -> Sheet | None:
    """The table under a header of coordinates, or else one of bare rows: a label and then numbers."""
    if sheet := Sheet.find(path, lambda cells: bool(_axis_columns(cells) or _export_columns(cells))):
        return sheet
    first = Sheet.find(path, _is_bare_row)
    if first is None or first.separator == " ":
        return None
    width = len(_trimmed(first.header))
    header = Sheet.find(path, lambda cells: len(_trimmed(cells)) == width)
    if header and header.line < first.line:  # measurements of some other kind
        return None
    return Sheet(path, first.separator, first.line - 1, [""] * width)


def read(file: LabelFile, sheet: Sheet) -> list[Specimen]:
    named = _axis_columns(sheet.header)
    if lopsided := [name for name, axes in named.items() if len(axes) != max(map(len, named.values()))]:
        raise file.error(sheet.line, f"landmark {lopsided[0]!r} lacks a column, or has one twice. Correct the header.")
    columns = [column for axes in named.values() for column in axes]
    columns = columns or _export_columns(sheet.header) or list(range(1, len(sheet.header)))
    lines, labels, rows = _rows(file, sheet, columns)
    stated = len(columns) // len(named) if named else None
    shapes = as_shapes(rows if named else np.where(rows == _MISSING, np.nan, rows), file, lines[0], stated)
    shapes = whole_points(shapes)
    shapes[(shapes == _MISSING).all(axis=2)] = np.nan
    scheme = Scheme(tuple(named)) if named else Scheme.numbered(shapes.shape[1])
    frame: Frame = "y-up" if sheet.header[0] == _Y_UP else "image"
    specimens = [
        Specimen(name or f"{file.name}-{index}", shape, scheme, frame=frame, origin=file.at(line))
        for index, (line, name, shape) in enumerate(zip(lines, labels, shapes), 1)
    ]
    scaled = _with_scales(specimens, file, sheet)
    refuse_totals(file.at(lines[-1]), labels[-1])
    return [specimen for specimen, label in zip(scaled, labels) if label or not np.isnan(specimen.points).all()]


def _rows(file: LabelFile, sheet: Sheet, wanted: list[int]) -> tuple[list[int], list[str], Array]:
    """Each row's line, its label, and (m, k) its numbers in the `wanted` columns."""
    label = sheet.column(*NAME_COLUMNS) or 0
    every_line: list[int] = []
    labels, blocks = [], []
    for lines, columns in sheet.blocks(needed=1 + max(wanted)):
        every_line += lines
        labels += [""] * len(lines) if label in wanted else [cleaned(cell) for cell in columns[label]]
        cells = [cell for column in wanted for cell in columns[column]]
        blocks.append(sheet.numbers(cells, list(lines) * len(wanted)).reshape(len(wanted), -1).T)
    if not blocks:
        raise file.no_landmarks("no rows follow the header. Export it again.", sheet.line)
    return every_line, labels, np.concatenate(blocks)


def _with_scales(specimens: list[Specimen], file: LabelFile, sheet: Sheet) -> list[Specimen]:
    if (column := sheet.column("scale")) is None:
        return specimens
    scales = _rows(file, sheet, [column])[2].ravel().tolist()
    return [replace(specimen, scale=scale if scale > 0 else None) for specimen, scale in zip(specimens, scales)]


def _axis_columns(titles: Sequence[str]) -> dict[str, list[int]]:
    """Each landmark's x, y[, z] columns, by the way of naming them that explains the most."""
    best: dict[str, list[int]] = {}
    for pattern in _AXIS_TITLES:
        found: dict[str, list[tuple[str, int]]] = {}
        for column, title in enumerate(titles):
            if match := pattern.fullmatch(cleaned(title)):
                found.setdefault(match["name"], []).append((match["axis"].lower(), column))
        paired = {name for name, axes in found.items() if {"x", "y"} <= dict(axes).keys()}
        if len(paired) > max(len(best), 1):
            best = {
                name: [column for _, column in sorted(axes)]
                for name, axes in found.items()
                if name in paired or name.isdecimal()
            }
    return best


def _export_columns(titles: Sequence[str]) -> list[int]:
    """MorphoJ's own columns: the raw coordinates if it exported them, or else the aligned ones. R's are V1..."""
    choices = ([i for i, title in enumerate(titles) if pattern.fullmatch(title.strip())] for pattern in _EXPORT_TITLES)
    return next((columns for columns in choices if len(columns) > 3), [])


def _is_bare_row(cells: list[str]) -> bool:
    has_label = not (is_number(cells[0]) and "." in cells[0].replace(",", "."))
    return has_label and len(_trimmed(cells)) > 6 and all(map(is_number, cells[1:]))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)]


def write_morphoj(specimens: Sequence[Specimen], path: Path) -> None:
    """Shapes with y up can be analysed as they are, so they stay so, with a note in the header."""
    y_up = all(specimen.frame == "y-up" for specimen in specimens)
    axes = "xyz"[: specimens[0].points.shape[1]]
    numbered = all(name.isdecimal() for name in specimens[0].scheme.names)
    titles = [f"{axis}{name}" if numbered else f"{name}_{axis}" for name in specimens[0].scheme.names for axis in axes]
    rows = (
        [specimen.name, *np.nan_to_num((specimen if y_up else in_image_frame(specimen)).points, nan=_MISSING).flat]
        for specimen in specimens
    )
    write_table(path, [_Y_UP if y_up else "Id", *titles], rows, separator="\t")
