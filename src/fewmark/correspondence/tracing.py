"""From a mask to its boundary, less any stray islands and small holes."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
from scipy import ndimage

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary, Part
from fewmark.correspondence.meshes import smoothed
from fewmark.errors import FewmarkError
from fewmark.geometry.boundary import ring, signed_area
from fewmark.image.grid import Image
from fewmark.wording import counted

MAX_LABELS = 64
_STRAY = 0.1
"""An island or a hole is a slip if it is smaller than this share of its label's largest piece."""
_MOST_NOTES = 4
_SMOOTHING = 12
_MOST_FACES = 60_000
"""A finer mask is thinned first: the landmarks could not follow its detail anyway."""


def trace(mask: Image, name: object) -> tuple[Boundary, list[str]]:
    """The boundary of every label, in the mask's coordinates, and notes on what was cleaned away."""
    if not mask.pixels.any():
        raise FewmarkError(f"{name}: the mask is empty. Segment it, or take it out of the folder.")
    if mask.pixels.all() and mask.pixels.min() == mask.pixels.max():
        raise FewmarkError(f"{name}: the mask has no background. Set the background to 0.")
    mask = _crop(_in_standard_order(mask))
    values = np.unique(mask.pixels)[1:].tolist()
    if len(values) > MAX_LABELS:
        raise FewmarkError(f"{name}: has {len(values)} values, and the limit is {MAX_LABELS} labels. Is it a mask?")
    notes = [f"{name}: label {value}: {note}" for value in values for note in _clean(mask.pixels, value)]
    if len(notes) > _MOST_NOTES:
        notes = [f"{name}: removed stray islands or filled holes, {len(notes)} times among its labels"]
    return (_outlines(mask, values) if mask.dimensions == 2 else _surface_net(_thin(mask, values), values)), notes


def _in_standard_order(mask: Image) -> Image:
    """Axes swapped and flipped to lie nearest to x, y, z, so that the order of storage changes nothing."""
    d = mask.dimensions
    cosines = np.abs(mask.affine[:d, :d]) / np.linalg.norm(mask.affine[:d, :d], axis=0)
    order = max(permutations(range(d)), key=lambda order: cosines[range(d), order].sum())
    pixels, affine = mask.pixels.T.transpose(order), mask.affine[:, [*order, d]]
    for axis in np.flatnonzero(np.diag(affine)[:d] < 0).tolist():
        affine[:, d] += affine[:, axis] * (pixels.shape[axis] - 1)
        affine[:, axis] *= -1
        pixels = np.flip(pixels, axis)
    return Image(pixels.T, affine)


def _crop(mask: Image) -> Image:
    """A copy of the labelled part, with one pixel of background all round."""
    axes = range(mask.dimensions)
    used = [np.flatnonzero(mask.pixels.any(axis=tuple(set(axes) - {axis}))) for axis in axes]
    affine = mask.affine.copy()
    affine[:-1, -1] = mask.to_coordinates(np.array([indices[0] - 1 for indices in used[::-1]]))
    return Image(np.pad(mask.pixels[tuple(slice(indices[0], indices[-1] + 1) for indices in used)], 1), affine)


def _thin(mask: Image, values: list[int]) -> Image:
    steps, spacing = np.ones(3, int), np.linalg.norm(mask.affine[:3, :3], axis=0)
    faces = np.array([np.count_nonzero(np.diff(mask.pixels, axis=axis)) for axis in (2, 1, 0)])
    while (faces * steps).sum() / steps.prod() > _MOST_FACES * len(values) ** 0.5:
        steps[np.argmin(spacing * steps)] += 1
    thinned = mask.pixels[:: steps[2], :: steps[1], :: steps[0]]
    if len(np.unique(thinned)) <= len(values):
        return mask
    return _crop(Image(thinned, mask.affine * [*steps, 1]))


def _clean(labels: Array, value: int) -> Iterator[str]:
    """Remove one label's islands and fill its holes, in place. An island inside another label joins that label."""
    unit = "pixel" if labels.ndim == 2 else "voxel"
    pieces, sizes = _pieces(labels == value, diagonal=labels.ndim == 2)
    least = _STRAY * sizes.max()
    if (stray := (sizes > 0) & (sizes < least)).any():
        islands = stray[pieces]
        around = labels[ndimage.binary_dilation(islands) & ~islands]
        labels[islands] = around[0] if (around == around[0]).all() else 0
        yield f"removed {counted(stray.sum(), 'stray island')} ({counted(sizes[stray].sum(), unit)})"
    pieces, sizes = _pieces(labels != value, diagonal=False)
    holes = (sizes > 0) & (sizes < least)
    holes[pieces.flat[0]] = False
    holes[pieces[labels > 0]] = False
    if holes.any():
        labels[holes[pieces]] = value
        yield f"filled {counted(holes.sum(), 'hole')} ({counted(sizes[holes].sum(), unit)})"


def _pieces(inside: Array, diagonal: bool) -> tuple[Array, Array]:
    pieces, count = ndimage.label(inside, np.ones((3,) * inside.ndim) if diagonal else None)
    return pieces, np.bincount(pieces[inside], minlength=count + 1)


def _outlines(mask: Image, values: list[int]) -> Boundary:
    from contourpy import contour_generator

    rings, parts, count = [], [], 0
    for value in values:
        # Just under a half, so that pixels which touch at a corner stay joined.
        lines = [np.asarray(line)[:-1] for line in contour_generator(z=mask.pixels == value).lines(0.499)]
        lines.sort(key=lambda line: -abs(signed_area(line)))
        direction = 1 if signed_area(lines[0]) > 0 else -1
        for line in lines:
            rings.append(line[::direction])
            parts.append(Part(value, ring(count + np.arange(len(line)))))
            count += len(line)
    return _smoothed(Boundary(np.concatenate(rings), tuple(parts)), mask)


def _surface_net(mask: Image, values: list[int]) -> Boundary:
    """A square between each two voxels that differ, which both of their labels share (Gibson's surface nets)."""
    labels = mask.pixels.T
    squares, below, above = [], [], []
    for axis, (step, first, second) in enumerate(np.roll(np.eye(3, dtype=int), -turn, axis=0) for turn in range(3)):
        lower = np.argwhere(np.diff(labels, axis=axis))
        squares.append(lower[:, None] - np.array([first + second, second, 0 * step, first]))
        below.append(labels[tuple(lower.T)])
        above.append(labels[tuple((lower + step).T)])
    cells, corners = np.unique(np.ravel_multi_index(np.concatenate(squares).T, labels.shape).T, return_inverse=True)
    triangles = corners.reshape(-1, 4)[:, [[0, 1, 2], [0, 2, 3]]]
    parts = []
    for value in values:
        sides = triangles[np.concatenate(below) == value], triangles[np.concatenate(above) == value][..., ::-1]
        parts.append(Part(value, np.concatenate(sides).reshape(-1, 3)))
    points = np.column_stack(np.unravel_index(cells, labels.shape)) + 0.5
    return _smoothed(Boundary(points, tuple(parts)), mask)


def _smoothed(steps: Boundary, mask: Image) -> Boundary:
    """Take the staircase out of a boundary in indices, and place it."""
    return Boundary(mask.to_coordinates(smoothed(steps, _SMOOTHING).points), steps.parts)
