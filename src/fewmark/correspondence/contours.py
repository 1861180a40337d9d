"""Outlines given as points in order: any number of them, from any start, either way round."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary, Part
from fewmark.data.checks import describe
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.readers import read_file, without_label_ending
from fewmark.formats.text import LabelFile
from fewmark.geometry.boundary import ring, signed_area


def read_contours(files: Sequence[tuple[str, Path]]) -> list[Specimen]:
    """Every specimen in label files of any format. Unlike landmarks, they need not have the same points."""
    return [one for name, path in files for one in read_file(LabelFile(path, without_label_ending(name), None, 1))[1]]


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
