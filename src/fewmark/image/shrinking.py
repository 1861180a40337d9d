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
    left, width = np.uint64(start[2]), counts[2] * factors[2]
    sums, weight = np.empty(width, np.float32), np.float32(skip / (factors[0] * factors[1] * factors[2]))
    for z in range(counts[0]):
        for y in range(counts[1]):
            sums[:] = 0
            for slab in range(start[0] + z * factors[0], start[0] + (z + 1) * factors[0]):
                for row in range(start[1] + y * factors[1] + skip // 2, start[1] + (y + 1) * factors[1], skip):
                    for x in range(width):
                        sums[x] += np.float32(pixels[slab, row, left + np.uint64(x)])
            _add_runs(sums, factors[2], weight, means[z, y])
    return means


@leaf
def _add_runs(values: Array, length: int, weight: float, sums: Array) -> None:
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
def halved(pixels: Array) -> Array:
    """(outer, length, inner) smoothed by 1 3 3 1 along its middle axis, at half the length, rounded up."""
    outer, length, inner = pixels.shape
    half = np.empty((outer, (length + 1) // 2, inner), np.float32)
    near, far = np.float32(3 / 8), np.float32(1 / 8)
    rows, short = pixels.reshape(outer, length * inner), half.reshape(outer, half.shape[1] * inner)
    middle = max(length // 2 - 2, 0) if inner == 1 else 0
    for a in range(outer):
        for b in range(middle):
            short[a, b + 1] = near * (rows[a, 2 * b + 2] + rows[a, 2 * b + 3]) + far * (
                rows[a, 2 * b + 1] + rows[a, 2 * b + 4]
            )
        for rest in range(half.shape[1] - middle):
            b = rest + middle if rest else 0
            before, own, next_, after = max(2 * b - 1, 0), 2 * b, min(2 * b + 1, length - 1), min(2 * b + 2, length - 1)
            for c in range(inner):
                half[a, b, c] = near * (pixels[a, own, c] + pixels[a, next_, c]) + far * (
                    pixels[a, before, c] + pixels[a, after, c]
                )
    return half


@leaf
def spread(values: Array) -> float:
    """The standard deviation of a flat array, from about a thousand of its values."""
    count, total, squares = min(len(values), 1024), 0.0, 0.0
    for sample in range(count):
        # Steps of the golden ratio never fall in with the image's width, as a fixed stride can.
        place = sample * 0.6180339887498949
        index = sample if count == len(values) else int((place - np.floor(place)) * len(values))
        offset = np.float64(values[index]) - values[0]
        total, squares = total + offset, squares + offset * offset
    return np.sqrt(max(squares / count - (total / count) ** 2, 0.0))
