"""Which grid points lie inside closed curves or surfaces, by counting the crossings of a ray along x."""

from itertools import pairwise

import numpy as np

from fewmark.arrays import Array

# Rays are moved off the grid by these unrelated amounts, so that none passes exactly through a vertex or an edge.
_NUDGE = np.array([1.2345e-7, 2.7183e-7, 3.1416e-7])
_RAYS_AT_ONCE = 500_000


def fill(points: Array, faces: Array, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], Array]:
    """The window of an array of `shape` that a closed boundary spans, and which of its grid points are inside.

    points: (n, d) indices in x, y[, z] order. faces: (f, d) segments or triangles, all facing one way.
    Inside means a winding number other than zero, so a boundary that overlaps itself leaves no hole.
    """
    corners = points[faces] - _NUDGE[: len(shape)]
    low = np.clip(np.ceil(corners.min(axis=(0, 1))), 0, shape[::-1]).astype(int)
    high = np.clip(np.ceil(corners.max(axis=(0, 1))), 0, shape[::-1]).astype(int)
    size, corners = high - low, corners - low
    first = np.clip(np.ceil(corners[..., 1:].min(axis=1)), 0, size[1:]).astype(int)
    spans = np.clip(np.ceil(corners[..., 1:].max(axis=1)), 0, size[1:]).astype(int) - first
    steps = np.zeros((*size[:0:-1], size[0] + 1), np.int8)
    batches = np.flatnonzero(np.diff(np.cumsum(spans.prod(axis=1)) // _RAYS_AT_ONCE)) + 1
    for start, stop in pairwise([0, *batches, len(faces)]):
        face, rays = _rays(first[start:stop], spans[start:stop])
        hit, x, direction = _crossings(corners[start:stop][face], rays)
        np.add.at(steps, (*rays[hit].T[::-1], np.clip(np.ceil(x), 0, size[0]).astype(int)), direction)
    window = tuple(map(slice, low[::-1], high[::-1]))
    return window, np.cumsum(steps[..., :-1], axis=-1, dtype=np.int8) != 0


def _rays(first: Array, spans: Array) -> tuple[Array, Array]:
    """Every ray through each face's bounding box: the face, and the ray's y[, z]."""
    counts = spans.prod(axis=1)
    face = np.repeat(np.arange(len(counts)), counts)
    serial = np.arange(len(face)) - (np.cumsum(counts) - counts)[face]
    offsets = np.column_stack([serial % spans[face, 0], serial // spans[face, 0]])
    return face, first[face] + offsets[:, : first.shape[1]]


def _crossings(corners: Array, rays: Array) -> tuple[Array, Array, Array]:
    """Which rays meet their face, and for those, at what x and from which side."""
    across = corners[..., 1:] - rays[:, None]
    if rays.shape[1] == 1:
        weights = across[:, ::-1, 0] * [1, -1]
    else:
        after, before = np.roll(across, -1, axis=1), np.roll(across, 1, axis=1)
        weights = after[..., 0] * before[..., 1] - after[..., 1] * before[..., 0]
    hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
    total = weights[hit].sum(axis=1)
    return hit, (weights[hit] * corners[hit, :, 0]).sum(axis=1) / total, np.sign(total).astype(np.int8)
