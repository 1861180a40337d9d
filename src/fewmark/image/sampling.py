"""Reading a pyramid level on small grids that lie in any pose. Beyond the edge, the edge repeats."""

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel, leaf
from fewmark.image.pyramid import Level

_f, _u = np.float32, np.uint64


def sample(level: Level, centres: Array, frames: Array, grid: Array) -> Array:
    """(k, s) grey values at centre + frame @ offset. centres: (k, d). frames: (k, d, d). grid: (d, s) float32."""
    return _sample_all(level.pixels, level.to_index, level.gain, centres, frames, grid)


@kernel
def _sample_all(pixels: Array, to_index: Array, gain: float, centres: Array, frames: Array, grid: Array) -> Array:
    values = np.empty((len(centres), grid.shape[1]), np.float32)
    corners, work = np.empty(grid.shape[1], np.int32), np.empty((3, grid.shape[1]), np.float32)
    for patch in range(len(centres)):
        sample_patch(pixels, to_index, gain, centres[patch], frames[patch], grid, corners, work, values[patch])
    return values


@leaf
def sample_patch(
    pixels: Array,
    to_index: Array,
    gain: float,
    centre: Array,
    frame: Array,
    grid: Array,
    corners: Array,
    fractions: Array,
    values: Array,
) -> None:
    """Linear interpolation into `values`. `corners` (s,) and `fractions` (d, s) are working space."""
    dimensions, count = grid.shape
    corners[:] = 0
    stride = 1
    for axis in range(dimensions):
        origin, along_x, along_y, along_z = to_index[axis, dimensions], 0.0, 0.0, 0.0
        for other in range(dimensions):
            origin += to_index[axis, other] * centre[other]
            along_x += to_index[axis, other] * frame[other, 0]
            along_y += to_index[axis, other] * frame[other, 1]
            along_z += to_index[axis, other] * frame[other, -1] * (dimensions - 2)
        size = pixels.shape[2 - axis]
        last, last_corner = _f(size - 1), np.int32(max(size - 2, 0))
        for at in range(count):
            place = _f(origin) + _f(along_x) * grid[0, at] + _f(along_y) * grid[1, at] + _f(along_z) * grid[-1, at]
            place = min(place if place > 0 else _f(0), last)  # written so that NaN cannot leave the image
            corner = min(np.int32(place), last_corner)
            fractions[axis, at] = place - _f(corner)
            corners[at] += corner * np.int32(stride)
        stride *= size
    depth, height, width = pixels.shape
    flat = pixels.reshape(pixels.size)
    right, down, behind = _u(width > 1), _u(width * (height > 1)), _u(width * height * (depth > 1))
    for at in range(count):
        values[at] = _f(gain) * _bilinear(flat, _u(corners[at]), right, down, fractions[0, at], fractions[1, at])
    if dimensions == 3:
        for at in range(count):
            far = _f(gain) * _bilinear(flat, _u(corners[at]) + behind, right, down, fractions[0, at], fractions[1, at])
            values[at] += fractions[2, at] * (far - values[at])


@leaf
def _bilinear(flat: Array, corner: np.uint64, right: np.uint64, down: np.uint64, x: float, y: float) -> float:
    top = flat[corner] + x * (flat[corner + right] - flat[corner])
    bottom = flat[corner + down] + x * (flat[corner + down + right] - flat[corner + down])
    return top + y * (bottom - top)
