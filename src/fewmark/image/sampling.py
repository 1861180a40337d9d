"""Reading a pyramid level on small grids that lie in any pose. Beyond the edge, the edge repeats."""

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel, leaf
from fewmark.compiled.lanes import LANES, Lanes, larger, load, neighbours, smaller, split, store
from fewmark.image.pyramid import Level

Line = tuple[float, float, float, float]
"""A pixel index as a function of the grid's offset: its value at the centre, and its slopes along x, y and z."""


def sample(level: Level, centres: Array, frames: Array, grid: Array) -> Array:
    """(k, s) grey values at centre + frame @ offset. centres: (k, d). frames: (k, d, d). grid: (d, s)."""
    return _sample_all(*level[:3], centres, frames, padded_grid(grid))[:, : grid.shape[1]]


def padded_grid(grid: Array) -> Array:
    """(d, s) offsets as `sample_patch` takes them: float32, and filled up to whole vectors."""
    padded = np.zeros((len(grid), grid.shape[1] + -grid.shape[1] % LANES), np.float32)
    padded[:, : grid.shape[1]] = grid
    return padded


@kernel
def _sample_all(pixels: Array, to_index: Array, gain: float, centres: Array, frames: Array, grid: Array) -> Array:
    values = np.empty((len(centres), grid.shape[1]), np.float32)
    for patch in range(len(centres)):
        sample_patch(pixels, to_index, gain, centres, frames, patch, grid, values[patch])
    return values


@leaf
def sample_patch(
    pixels: Array, to_index: Array, gain: float, centres: Array, frames: Array, patch: int, grid: Array, values: Array
) -> None:
    """Linear interpolation on the grid of one of the patches, into the front of `values`."""
    (depth, height, width), solid = pixels.shape, len(grid) == 3
    down, behind = width * (height > 1), width * height * (depth > 1)
    along_x, along_y = _line(to_index, centres, frames, patch, 0), _line(to_index, centres, frames, patch, 1)
    along_z = _line(to_index, centres, frames, patch, 2) if solid else along_y
    for at in range(0, grid.shape[1], LANES):
        (column, x), (row, y) = _index(along_x, grid, at, width), _index(along_y, grid, at, height)
        corners = column + row * width
        if solid:
            slab, z = _index(along_z, grid, at, depth)
            corners += slab * behind
            near = _bilinear(pixels, corners, 0, down, x, y)
            grey = near + z * (_bilinear(pixels, corners, behind, down, x, y) - near)
        else:
            grey = _bilinear(pixels, corners, 0, down, x, y)
        store(values, at, grey * gain)


@leaf
def _line(to_index: Array, centres: Array, frames: Array, patch: int, axis: int) -> Line:
    dimensions = len(to_index)
    origin, x, y, z = to_index[axis, dimensions], 0.0, 0.0, 0.0
    for other in range(dimensions):
        origin += to_index[axis, other] * centres[patch, other]
        x += to_index[axis, other] * frames[patch, other, 0]
        y += to_index[axis, other] * frames[patch, other, 1]
        z += to_index[axis, other] * frames[patch, other, dimensions - 1]
    return origin, x, y, z


@leaf
def _index(line: Line, grid: Array, at: int, size: int) -> tuple[Lanes, Lanes]:
    """The first of the two pixels that each place lies between, and how far past it. NaN cannot leave the image."""
    count = grid.shape[1]
    place = load(grid, at) * line[1] + line[0] + load(grid, count + at) * line[2]
    if len(grid) == 3:
        place += load(grid, 2 * count + at) * line[3]
    return split(smaller(larger(place, 0), (size - 1) * (1 - 2e-7)))


@leaf
def _bilinear(pixels: Array, corners: Lanes, slab: int, down: int, x: Lanes, y: Lanes) -> Lanes:
    (first, second), (third, fourth) = neighbours(pixels, corners, slab), neighbours(pixels, corners, slab + down)
    top, bottom = first + x * (second - first), third + x * (fourth - third)
    return top + y * (bottom - top)
