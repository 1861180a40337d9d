"""The compiled loops behind a pyramid."""

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel, leaf
from fewmark.compiled.lanes import LANES, floats, full, load, pick, prefetch, store

Triple = tuple[int, ...]
"""Along x, y and z."""
_NEAR, _FAR = np.float32(3 / 8), np.float32(1 / 8)


@kernel
def block_means(pixels: Array, start: Triple, factors: Triple, counts: Triple, skip: int) -> Array:
    """(z, y, x) float32 means of `counts` blocks of `factors` pixels from `start`.

    Only the middle row of every `skip` is read.
    """
    _, height, width = pixels.shape
    means, sums = _spacious(counts[2], counts[1], counts[0]), np.zeros(counts[0] * factors[0] + 2 * LANES, np.float32)
    slabs, rows = np.arange(factors[2]).reshape(-1, 1), np.arange(skip // 2, factors[1], skip)
    lines = ((slabs * height + rows) * width).reshape(-1)
    for z in range(counts[2]):
        for y in range(counts[1]):
            first = ((start[2] + z * factors[2]) * height + start[1] + y * factors[1]) * width + start[0]
            _add_lines(pixels, first, lines, counts[0] * factors[0], 2 * factors[1] * width, sums)
            _add_runs(sums, counts[0], factors[0])
            for at in range(0, counts[0], LANES):
                store(means, (z * counts[1] + y) * counts[0] + at, load(sums, at) * (1 / (len(lines) * factors[0])))
    return means


@kernel
def _spacious(depth: int, height: int, width: int) -> Array:
    """An empty array with a vector to spare, so that each row can be stored in whole vectors, in rising order."""
    return np.empty(depth * height * width + LANES, np.float32)[:-LANES].reshape(depth, height, width)


@leaf
def _add_lines(pixels: Array, first: int, lines: Array, length: int, ahead: int, sums: Array) -> None:
    """The processor does not foresee rows that lie far apart, so it is told of those that are `ahead`."""
    whole = length // LANES * LANES
    for at in range(0, whole, LANES):
        values = full(np.float32(0))
        for line in lines:
            values += floats(load(pixels, first + line + at))
            prefetch(pixels, first + line + at + ahead)
        store(sums, at, values)
    for at in range(whole, length):  # the caller's array has nothing to spare
        sums[at] = 0
        for line in lines:
            sums[at] += pixels.flat[first + line + at]


@leaf
def _add_runs(values: Array, count: int, length: int) -> None:
    """Move the sums of `count` runs of `length` values to the front."""
    while length % 2 == 0:
        length //= 2
        for at in range(0, count * length, LANES):
            low, high = load(values, 2 * at), load(values, 2 * at + LANES)
            store(values, at, pick(low, high, 0, 2) + pick(low, high, 1, 2))
    for run in range(count if length > 1 else 0):
        values[run] = values[run * length : (run + 1) * length].sum()


@kernel
def halved(pixels: Array, factors: Triple) -> Array:
    """(z, y, x) smoothed by 1 3 3 1 along the axes whose factor is 2, and half as long there, rounded up."""
    if factors[2] == 2:
        depth, height, width = pixels.shape
        slabs = _halved_planes(pixels.reshape(1, depth, height * width), False, True)
        pixels = slabs.reshape(slabs.shape[1], height, width)
    return _halved_planes(pixels, factors[0] == 2, factors[1] == 2)


@kernel
def _halved_planes(pixels: Array, along_x: bool, along_y: bool) -> Array:
    depth, height, width = pixels.shape
    half = _spacious(depth, (height + along_y) // (1 + along_y), (width + along_x) // (1 + along_x))
    row, whole = np.zeros(width + 3 * LANES, np.float32), width // LANES * LANES
    for z in range(depth):
        for y in range(half.shape[1]):
            a, b, c, d = y, y, y, y
            if along_y:
                a, b, c, d = max(2 * y - 1, 0), 2 * y, min(2 * y + 1, height - 1), min(2 * y + 2, height - 1)
            for x in range(0, whole, LANES):
                at = z * height * width + x
                near = load(pixels, at + b * width) + load(pixels, at + c * width)
                store(row, x + 1, near * _NEAR + (load(pixels, at + a * width) + load(pixels, at + d * width)) * _FAR)
            for x in range(whole, width):
                row[x + 1] = _NEAR * (pixels[z, b, x] + pixels[z, c, x]) + _FAR * (pixels[z, a, x] + pixels[z, d, x])
            row[0], row[width + 1], row[width + 2] = row[1], row[width], row[width]
            _halve_row(row, along_x, half, (z * half.shape[1] + y) * half.shape[2])
    return half


@leaf
def _halve_row(row: Array, along_x: bool, half: Array, first: int) -> None:
    """row: with its edges repeated, once before and twice after."""
    for x in range(0, half.shape[2], LANES):
        if along_x:
            a, b = load(row, 2 * x), load(row, 2 * x + LANES)
            c, d = load(row, 2 * x + 2), load(row, 2 * x + 2 + LANES)
            values = (pick(a, b, 1, 2) + pick(c, d, 0, 2)) * _NEAR + (pick(a, b, 0, 2) + pick(c, d, 1, 2)) * _FAR
        else:
            values = load(row, x + 1)
        store(half, first + x, values)


@kernel
def regridded(to_index: Array, start: tuple[float, ...], factors: tuple[int, ...]) -> Array:
    """The (d, d + 1) map to the indices of blocks of `factors` pixels that begin at `start`."""
    blocks = np.empty(to_index.shape)
    for axis in range(len(blocks)):
        for other in range(len(blocks)):
            blocks[axis, other] = to_index[axis, other] / factors[axis]
        blocks[axis, -1] = (to_index[axis, -1] - start[axis] + 0.5) / factors[axis] - 0.5
    return blocks


@leaf
def spread(values: Array) -> tuple[float, float]:
    """The standard deviation of a flat array and the mean step between neighbours, from about a thousand values."""
    count, total, squares, steps = min(len(values), 1024), 0.0, 0.0, 0.0
    for sample in range(count):
        # Steps of the golden ratio never fall in with the image's width, as a fixed stride can.
        place = sample * 0.6180339887498949
        index = sample if count == len(values) else int((place - np.floor(place)) * len(values))
        offset = np.float64(values[index]) - values[0]
        total, squares = total + offset, squares + offset * offset
        steps += abs(np.float64(values[index]) - values[max(index - 1, 0)])
    return np.sqrt(max(squares / count - (total / count) ** 2, 0.0)), steps / count
