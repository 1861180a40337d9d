"""Outlines given as points in order: any number of them, from any start, either way round."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary, Part
from fewmark.data.checks import describe
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats import native
from fewmark.formats.curves import read_curves, sidecar
from fewmark.formats.readers import read_file, without_label_ending
from fewmark.formats.tables import NAME_COLUMNS, Sheet, whole_table
from fewmark.formats.text import LabelFile, at
from fewmark.geometry.boundary import ring, signed_area


def read_contours(files: Sequence[tuple[str, Path]]) -> list[Specimen]:
    """Every specimen in label files of any format. Unlike landmarks, they need not have the same points."""
    seen: Counter[str] = Counter()
    specimens = []
    for name, path in files:
        for specimen in _ragged_table(path) or _read(name, path):
            seen[specimen.name] += 1
            specimens.append(replace(specimen, object=max(specimen.object, seen[specimen.name])))
    return specimens


def outline(specimens: Sequence[Specimen], closed: bool | None) -> list[Boundary]:
    """Each specimen's curves, or else all its points as one. By default they are closed if most of their ends meet."""
    curves = [_curves(specimen) for specimen in specimens]
    for specimen, own in zip(specimens, curves):
        if len(own) != len(curves[0]) or specimen.frame != specimens[0].frame:
            raise FewmarkError(
                f"{describe(specimen)} and {describe(specimens[0])} differ in their number of curves or their frame. "
                "Trace every specimen in the same way."
            )
    votes = np.mean([[shut for _, _, shut in own] for own in curves], axis=0) >= 0.5
    return [_joined(own, votes if closed is None else [closed] * len(own)) for own in curves]


def _curves(specimen: Specimen) -> list[tuple[int, Array, bool]]:
    """Each curve's label and points, and whether it seems closed."""
    if specimen.points.shape[1] != 2:
        raise FewmarkError(f"{describe(specimen)} is 3-D points with no faces. Give meshes or masks for 3-D shapes.")
    if specimen.frame == "fraction":
        raise FewmarkError(f"{describe(specimen)} is in fractions of its image. Run `fewmark convert --images` first.")
    traced = [(curve.label, specimen.points[list(curve.indices)], curve.closed) for curve in specimen.scheme.curves]
    curves = []
    for number, (label, line, closed) in enumerate(traced or [(1, specimen.points, False)], 1):
        line = line[np.isfinite(line).all(axis=1)]
        line = line[np.diff(line, axis=0, prepend=np.nan).any(axis=1)]
        if len(line) < 3:
            raise FewmarkError(f"{describe(specimen)} has a contour of fewer than 3 points. Trace it again.")
        steps = np.linalg.norm(np.diff(line, axis=0), axis=1)
        meets = np.linalg.norm(line[-1] - line[0]) <= max(1.5 * steps.max(), 0.1 * steps.sum())
        curves.append((label or number, line, bool(closed or meets)))
    return curves


def _joined(curves: list[tuple[int, Array, bool]], closed: Sequence[bool] | Array) -> Boundary:
    lines, parts, start = [], [], 0
    for (label, line, _), shut in zip(curves, closed):
        lines.append(line if signed_area(line) > 0 else line[::-1])
        parts.append(Part(label, ring(start + np.arange(len(line)), bool(shut))))
        start += len(line)
    return Boundary(np.concatenate(lines), tuple(parts))


def _read(name: str, path: Path) -> list[Specimen]:
    specimens = read_file(LabelFile(path, without_label_ending(name)))[1]
    if not sidecar(path).is_file():
        return specimens
    return [replace(one, scheme=read_curves(sidecar(path), one.scheme)) for one in specimens]


def _ragged_table(path: Path) -> list[Specimen]:
    """The contours of a table in which they differ in length, as a table of landmarks may not; otherwise none."""
    sheet = Sheet.find(path, native.is_header) if path.suffix.lower() in (".csv", ".tsv", ".txt") else None
    if sheet is None or sheet.column("z") is not None or (names := sheet.column(*NAME_COLUMNS)) is None:
        return []
    table, objects, rows = whole_table(sheet), sheet.column("object"), defaultdict(list)
    for index, row in enumerate(table.rows):
        rows[row[names], "" if objects is None else row[objects]].append(index)
    if len(set(map(len, rows.values()))) < 2:
        return []
    columns = [sheet.column(axis) or 0 for axis in "xy"]
    points = np.column_stack([sheet.numbers([row[column] for row in table.rows], table.lines) for column in columns])
    sheet.check_commas()
    return [
        Specimen(name, points[own], Scheme(()), origin=at(path, table.lines[own[0]])) for (name, _), own in rows.items()
    ]
