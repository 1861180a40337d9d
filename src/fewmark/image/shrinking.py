"""The compiled loops behind a pyramid."""

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel, leaf


@kernel
def block_means(pixels: Array, start: Array, factors: Array, counts: Array, skip: int) -> Array:
    """float32 means of `counts` blocks of `factors` pixels from `start`, all in (z, y, x) order, as `pixels` is.

    Only the middle row of every `skip` is read.
    """
    means = np.empty((counts[0], counts[1], counts[2]), np.float32)
    _fill_means(pixels, start, factors, skip, np.empty(counts[2] * factors[2], np.float32), means)
    return means


@leaf
def _fill_means(pixels: Array, start: Array, factors: Array, skip: int, sums: Array, means: Array) -> None:
    left, weight = np.uint64(start[2]), np.float32(skip / (factors[0] * factors[1] * factors[2]))
    for z in range(means.shape[0]):
        for y in range(means.shape[1]):
            sums[:] = 0
            for slab in range(start[0] + z * factors[0], start[0] + (z + 1) * factors[0]):
                for row in range(start[1] + y * factors[1] + skip // 2, start[1] + (y + 1) * factors[1], skip):
                    for x in range(len(sums)):
                        sums[x] += np.float32(pixels[slab, row, left + np.uint64(x)])
            _add_runs(sums, factors[2], weight, means[z, y])


@leaf
def _add_runs(values: Array, length: int, weight: np.float32, sums: Array) -> None:
    # The short runs are spelt out, because only a known stride is vectorised.
    if length == 1:
        for x in range(len(sums)):
            sums[x] = weight * values[x]
    elif length == 2:
        for x in range(len(sums)):
            sums[x] = weight * (values[2 * x] + values[2 * x + 1])
    elif length == 4:
        for x in range(len(sums)):
            sums[x] = weight * (values[4 * x] + values[4 * x + 1] + values[4 * x + 2] + values[4 * x + 3])
    elif length == 8:
        for x in range(len(sums)):
            first = values[8 * x] + values[8 * x + 1] + values[8 * x + 2] + values[8 * x + 3]
            sums[x] = weight * (first + values[8 * x + 4] + values[8 * x + 5] + values[8 * x + 6] + values[8 * x + 7])
    else:
        for x in range(len(sums)):
            total = np.float32(0)
            for index in range(np.uint64(x * length), np.uint64((x + 1) * length)):
                total += values[index]
            sums[x] = weight * total


@kernel
def halved(pixels: Array, along_x: bool, along_y: bool, along_z: bool) -> Array:
    """(z, y, x) smoothed by 1 3 3 1 along the chosen axes, and half as long there, rounded up."""
    if along_z:
        depth, height, width = pixels.shape
        slabs = _halved_planes(pixels.reshape(1, depth, height * width), False, True)
        pixels = slabs.reshape(slabs.shape[1], height, width)
    return _halved_planes(pixels, along_x, along_y)


@kernel
def _halved_planes(pixels: Array, along_x: bool, along_y: bool) -> Array:
    depth, height, width = pixels.shape
    half = np.empty((depth, (height + along_y) // (1 + along_y), (width + along_x) // (1 + along_x)), np.float32)
    _halve_planes(pixels, along_x, along_y, np.empty(width + 3, np.float32), half)
    return half


@leaf
def _halve_planes(pixels: Array, along_x: bool, along_y: bool, row: Array, half: Array) -> None:
    near, far, (depth, height, width) = np.float32(3 / 8), np.float32(1 / 8), pixels.shape
    for z in range(depth):
        for y in range(half.shape[1]):
            a, b, c, d = y, y, y, y
            if along_y:
                a, b, c, d = max(2 * y - 1, 0), 2 * y, min(2 * y + 1, height - 1), min(2 * y + 2, height - 1)
            for x in range(width):
                row[x + 1] = near * (pixels[z, b, x] + pixels[z, c, x]) + far * (pixels[z, a, x] + pixels[z, d, x])
            row[0], row[width + 1], row[width + 2] = row[1], row[width], row[width]
            if along_x:
                for x in range(half.shape[2]):
                    half[z, y, x] = near * (row[2 * x + 1] + row[2 * x + 2]) + far * (row[2 * x] + row[2 * x + 3])
            else:
                for x in range(width):
                    half[z, y, x] = row[x + 1]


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
