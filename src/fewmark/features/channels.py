"""From sampled grey values to pooled feature channels, in any dimension.

A patch is one flat array, and a neighbour along an axis is a fixed stride away, so every step is a single loop that
vectorises. Values that wrap round a row are computed too, and never read. Each 3-wide step anchors its result at the
neighbourhood's first corner, so the channels lie two samples short of the grey values along every axis.
Rows are passed by number, because numba counts references to each view, which costs as much as a short loop.
"""

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import leaf

BORDER = 2
LANES = 64
WORK_ROWS = 6
_FLOOR = np.float32(0.5)
"""Slopes below this, in grey levels a sample, are mostly noise."""
_KNEE = np.float32(0.2)
CUT = np.float32(0.707)
"""In a picture, a slope counts only for the directions within 45 degrees of it."""
_f, _u = np.float32, np.uint64


@leaf
def fill_channels(
    grey: Array, samples: int, strides: Array, directions: Array, brightness: float, work: Array, out: Array
) -> None:
    """Fill the rows of `out`: a slope for each of the (k, d) directions, ridge, valley, and brightness if weighted.

    Every array is at least LANES longer than the number of `samples`.
    """
    length, reach = _u(samples), _u(0)
    for stride in strides:
        reach += stride
    count = length - reach - reach
    _slopes(grey, strides, reach, count, work)
    for channel in range(len(directions)):
        x, y = directions[channel, 0], directions[channel, 1]
        z = directions[channel, 2] if len(strides) == 3 else _f(0)
        for at in range(whole(count)):
            work[4, at] = max(x * work[0, at] + y * work[1, at] + z * work[2, at] - work[3, at], _f(0))
        _pool(work, strides, count, True, out, channel)
    # What smoothing takes away is a ridge or a spot.
    for at in range(whole(length)):
        work[4, at] = grey[at]
    _pool(work, strides, length, False, work, 0)
    for at in range(whole(count)):
        work[0, at] = grey[at + reach] - work[0, at]
        work[0, at] /= np.sqrt(abs(work[0, at]) + _FLOOR)
    for side in range(2):
        for at in range(whole(count)):
            work[4, at] = max(_f(1 - 2 * side) * work[0, at], _f(0))
        _pool(work, strides, count, True, out, len(directions) + side)
    if brightness:
        for at in range(whole(count)):
            work[4, at] = _f(brightness) * grey[at + reach]
        _pool(work, strides, count, False, out, len(out) - 1)


@leaf
def _slopes(grey: Array, strides: Array, reach: np.uint64, count: np.uint64, work: Array) -> None:
    """Rows 0 to 2: the gradient, at the square root of its length. Row 3: what a projection must exceed."""
    for axis in range(len(strides)):
        ahead, behind = reach + strides[axis], reach - strides[axis]
        for at in range(whole(count)):
            work[axis, at] = _f(0.5) * (grey[at + ahead] - grey[at + behind])
    if len(strides) == 2:
        for at in range(whole(count)):
            work[2, at] = 0
    cut = CUT if len(strides) == 2 else _f(0)
    for at in range(whole(count)):
        x, y, z = work[0, at], work[1, at], work[2, at]
        slope = np.sqrt(x * x + y * y + z * z)
        weight = _f(1) / np.sqrt(slope + _FLOOR)
        work[0, at], work[1, at], work[2, at], work[3, at] = x * weight, y * weight, z * weight, cut * slope * weight


@leaf
def _pool(work: Array, strides: Array, count: np.uint64, compress: bool, out: Array, row: int) -> None:
    """Smooth row 4 by 1 2 1 along every axis. Compressing lets faint structure count beside strong."""
    one, step = _u(1), strides[1]
    count -= step + step
    if len(strides) == 3:
        deep = strides[2]
        count -= deep + deep
        for at in range(whole(count + step + step)):
            work[5, at] = _f(0.25) * (work[4, at] + _f(2) * work[4, at + deep] + work[4, at + deep + deep])
        for at in range(whole(count + step + step)):
            work[4, at] = work[5, at]
    for at in range(whole(count)):
        work[5, at] = _f(1 / 16) * (work[4, at] + _f(2) * work[4, at + step] + work[4, at + step + step])
    if compress:
        for at in range(whole(count)):
            pooled = work[5, at] + _f(2) * work[5, at + one] + work[5, at + one + one]
            out[row, at] = np.sqrt(pooled + _KNEE) - np.sqrt(_KNEE)
    else:
        for at in range(whole(count)):
            out[row, at] = work[5, at] + _f(2) * work[5, at + one] + work[5, at + one + one]


@leaf
def whole(count: np.uint64) -> np.uint64:
    """Rounded up to whole vectors: a loop's remainder would run one value at a time."""
    return (_u(count) + _u(LANES - 1)) // _u(LANES) * _u(LANES)
