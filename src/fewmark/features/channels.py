"""From sampled grey values to pooled feature channels, in any dimension.

A patch is one flat array, and a neighbour along an axis is a fixed stride away, so every step is a single loop over
vectors. Values that wrap round a row are computed too, and never read. Each 3-wide step anchors its result at the
neighbourhood's first corner, so the channels lie two samples short of the grey values along every axis.
"""

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel, leaf
from fewmark.compiled.lanes import LANES, Lanes, full, larger, load, pick, root, store

BORDER = 2
CUT = 0.707
"""In a picture, a slope counts only for the directions within 45 degrees of it."""
_FLOOR = 0.5
"""Slopes below this, in grey levels a sample, are mostly noise."""
_KNEE = np.float32(0.2)
_GREY, _SLOPES, _RIDGE, _POOLED = 0, 1, 4, 5
"""The rows of the working space. The slopes take three."""


@kernel
def scratch(samples: int, runs: Array, channels: int, spare: int) -> tuple[Array, Array]:
    """The working space, whose first row takes the grey values, and the rows that `fill_channels` fills."""
    return _rows(_POOLED + 1, samples + spare), _rows(channels, runs[-1, 1] + spare)


@kernel
def _rows(count: int, length: int) -> Array:
    """Zeros, with vectors to spare in each row. A vector that straddles two cache lines takes twice as long to read."""
    length = (length // LANES + 4) * LANES
    flat = np.zeros(count * length + LANES, np.float32)
    first = -np.int64(flat.ctypes.data // flat.itemsize) % LANES
    return flat[first : first + count * length].reshape(count, length)


@kernel
def fill_channels(
    work: Array, samples: int, strides: Array, skip: int, runs: Array, directions: Array, brightness: float, out: Array
) -> None:
    """Fill the rows of `out`: a slope for each of the (k, d) directions, ridge, valley, and brightness if weighted.

    skip: 1, or 2 to keep every other sample. runs: (r, 2) where each kept vector starts, and where it goes in a row.
    """
    size, reach, solid = work.shape[1], 0, len(strides) == 3
    for stride in strides:
        reach += stride
    count, grey = samples - 2 * reach, _GREY * size
    down, behind = strides[1], strides[2] if solid else 0
    _slopes(work, reach, count, down, behind)
    # What smoothing takes away is a ridge or a spot.
    _pool_rows(work, grey, 0, 1.0, 0.0, 0.0, -np.inf, samples, 1)
    for at in range(0, count, LANES):
        detail = load(work, grey + reach + at) - _pooled(work, at, down, behind)
        store(work, _RIDGE * size + at, detail / root(larger(detail, detail * -1) + _FLOOR))
    for channel in range(len(out)):
        side = channel - len(directions)
        if side < 0:
            x, y, z = directions[channel, 0], directions[channel, 1], directions[channel, 2] if solid else -1.0
            _pool_rows(work, _SLOPES * size, size, x, y, z, 0.0, count, skip)
        elif side < 2:
            _pool_rows(work, _RIDGE * size, 0, 1.0 - 2 * side, 0.0, 0.0, 0.0, count, skip)
        else:
            _pool_rows(work, grey + reach, 0, brightness, 0.0, 0.0, -np.inf, count, skip)
        for run in range(len(runs)):
            pooled = _pooled(work, runs[run, 0] >> skip - 1, down >> skip - 1, behind >> skip - 1)
            if side < 2:  # compressing lets faint structure count beside strong
                pooled = root(pooled + _KNEE) - np.sqrt(_KNEE)
            store(out, channel * out.shape[1] + runs[run, 1], pooled)


@leaf
def _slopes(work: Array, reach: int, count: int, down: int, behind: int) -> None:
    """The gradient, at the square root of its length. In a picture, the third row is what a projection must exceed."""
    size = work.shape[1]
    for at in range(0, count, LANES):
        middle = _GREY * size + reach + at
        x, y, z = _slope(work, middle, 1), _slope(work, middle, down), _slope(work, middle, behind)
        length = root(x * x + y * y + z * z)
        weight = full(np.float32(1)) / root(length + _FLOOR)
        store(work, _SLOPES * size + at, x * weight)
        store(work, (_SLOPES + 1) * size + at, y * weight)
        store(work, (_SLOPES + 2) * size + at, (z if behind else length * CUT) * weight)


@leaf
def _slope(work: Array, at: int, stride: int) -> Lanes:
    return (load(work, at + stride) - load(work, at - stride)) * 0.5


@leaf
def _pool_rows(
    work: Array, first: int, apart: int, x: float, y: float, z: float, least: float, count: int, skip: int
) -> None:
    """Mix three rows by x, y and z, raise that to `least`, and sum it by 1 2 1 along x, at every `skip`th sample."""

    def mixed(at: int) -> Lanes:
        at += first
        return larger(load(work, at) * x + load(work, at + apart) * y + load(work, at + 2 * apart) * z, least)

    values, pooled = mixed(0), _POOLED * work.shape[1]
    if skip == 1:
        for at in range(0, count, LANES):
            after = mixed(at + LANES)
            store(work, pooled + at, values + pick(values, after, 1, 1) * 2 + pick(values, after, 2, 1))
            values = after
    else:
        for at in range(0, (count + 1) // 2, LANES):
            middle, after = mixed(2 * at + LANES), mixed(2 * at + 2 * LANES)
            even = pick(values, middle, 0, 2)
            store(work, pooled + at, even + pick(values, middle, 1, 2) * 2 + pick(even, after, 1, 1))
            values = after


@leaf
def _pooled(work: Array, at: int, down: int, behind: int) -> Lanes:
    """The mean by 1 2 1 along the other axes of what `_pool_rows` left."""

    def column(at: int) -> Lanes:
        return load(work, at) + load(work, at + down) * 2 + load(work, at + 2 * down)

    at += _POOLED * work.shape[1]
    if behind:
        return (column(at) + column(at + behind) * 2 + column(at + 2 * behind)) * (1 / 64)
    return column(at) * (1 / 16)
