"""The compiled loops behind `Gradients`: sample, fill the channels, then read them out or run a filter over them."""

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel, leaf
from fewmark.features.channels import LANES, WORK_ROWS, fill_channels, whole
from fewmark.image.sampling import sample_patch

SOFTENING = np.float32(0.3)
"""Added to a descriptor's length before dividing by it, so that a blank patch stays blank."""
_f, _u = np.float32, np.uint64


@kernel
def describe(
    pixels: Array,
    to_index: Array,
    gain: float,
    centres: Array,
    frames: Array,
    grid: Array,
    strides: Array,
    kept: Array,
    cells: Array,
    directions: Array,
    brightness: float,
    spots: Array,
) -> Array:
    corners, grey, work, channels = _scratch(grid, directions, brightness)
    found = np.empty((len(centres), spots.shape[1], len(channels) * len(cells)), np.float32)
    for patch in range(len(centres)):
        sample_patch(pixels, to_index, gain, centres[patch], frames[patch], grid, corners, work, grey)
        _channels(grey, grid.shape[1], strides, kept, directions, brightness, work, channels)
        for spot in range(spots.shape[1]):
            _read(channels, cells, spots[patch, spot], brightness, found[patch, spot])
    return found


@kernel
def respond(
    pixels: Array,
    to_index: Array,
    gain: float,
    centres: Array,
    frames: Array,
    grid: Array,
    strides: Array,
    kept: Array,
    cells: Array,
    directions: Array,
    brightness: float,
    spots: Array,
    filters: Array,
) -> Array:
    corners, grey, work, channels = _scratch(grid, directions, brightness)
    found = np.empty((len(centres), len(spots)), np.float32)
    flat, taps = channels.reshape(-1), np.empty(len(channels) * len(cells), np.uint64)
    for tap in range(len(taps)):
        taps[tap] = _u(tap // len(cells) * channels.shape[1]) + cells[tap % len(cells)]
    span = whole(spots[-1] + _u(1))
    ones, squares, sums, energies, means = np.ones(len(cells), np.float32), work[0], work[1], work[2], work[3]
    for patch in range(len(centres)):
        sample_patch(pixels, to_index, gain, centres[patch], frames[patch], grid, corners, work, grey)
        used = _channels(grey, grid.shape[1], strides, kept, directions, brightness, work, channels)
        weights = filters[patch % len(filters)]
        _correlate(flat, taps, weights, span, sums)
        squares[:] = 0
        for channel in range(len(channels)):
            for at in range(whole(_u(used))):
                squares[at] += channels[channel, at] * channels[channel, at]
        _correlate(squares, cells, ones, span, energies)
        if brightness:
            _correlate(channels[-1], cells, ones, span, means)
            total = weights[len(taps) - len(cells) : len(taps)].sum()
            for at in range(span):
                sums[at] -= total * means[at] / _f(len(cells))
                energies[at] = max(energies[at] - means[at] * means[at] / _f(len(cells)), _f(0))
        for spot in range(len(spots)):
            found[patch, spot] = sums[spots[spot]] / (np.sqrt(energies[spots[spot]]) + SOFTENING) + weights[-1]
    return found


@kernel
def maps(
    pixels: Array,
    to_index: Array,
    gain: float,
    centres: Array,
    frames: Array,
    grid: Array,
    strides: Array,
    kept: Array,
    cells: Array,
    directions: Array,
    brightness: float,
) -> Array:
    corners, grey, work, channels = _scratch(grid, directions, brightness)
    sample_patch(pixels, to_index, gain, centres[0], frames[0], grid, corners, work, grey)
    return channels[:, : _channels(grey, grid.shape[1], strides, kept, directions, brightness, work, channels)].copy()


@kernel
def _scratch(grid: Array, directions: Array, brightness: float) -> tuple[Array, Array, Array, Array]:
    count, rows = grid.shape[1], len(directions) + 2 + (brightness != 0)
    padded = (count // LANES + 2) * LANES  # loops run on to a whole number of vectors
    work, channels = np.zeros((WORK_ROWS, padded), np.float32), np.zeros((rows, padded), np.float32)
    return np.empty(count, np.int32), np.zeros(padded, np.float32), work, channels


@leaf
def _channels(
    grey: Array,
    count: int,
    strides: Array,
    kept: Array,
    directions: Array,
    brightness: float,
    work: Array,
    channels: Array,
) -> int:
    """Fill the channels and move the kept samples to their front. Gives the number of samples in use."""
    if brightness:
        middle = grey[count // 2]  # a large offset would drown the variance in rounding
        for at in range(count):
            grey[at] -= middle
    fill_channels(grey, count, strides, directions, brightness, work, channels)
    for channel in range(len(channels)):
        for at in range(len(kept)):
            channels[channel, at] = channels[channel, kept[at]]
    return len(kept) or count


@kernel
def _read(channels: Array, cells: Array, spot: np.uint64, brightness: float, out: Array) -> None:
    for channel in range(len(channels)):
        first = _u(channel * len(cells))
        for cell in range(len(cells)):
            out[first + _u(cell)] = channels[channel, spot + cells[cell]]
    if brightness:
        mean = out[-len(cells) :].sum() / _f(len(cells))
        for at in range(len(out) - len(cells), len(out)):
            out[at] -= mean
    energy = _f(0)
    for at in range(len(out)):
        energy += out[at] * out[at]
    scale = _f(1) / (np.sqrt(energy) + SOFTENING)
    for at in range(len(out)):
        out[at] *= scale


@leaf
def _correlate(values: Array, taps: Array, weights: Array, span: np.uint64, sums: Array) -> None:
    """sums[i] = sum over t of weights[t] values[i + taps[t]], five taps to each load and store of the sums."""
    for at in range(span):
        sums[at] = 0
    whole = len(taps) // 5 * 5
    for tap in range(0, whole, 5):
        a, b, c, d, e = taps[tap], taps[tap + 1], taps[tap + 2], taps[tap + 3], taps[tap + 4]
        wa, wb, wc, wd, we = weights[tap], weights[tap + 1], weights[tap + 2], weights[tap + 3], weights[tap + 4]
        for at in range(span):
            near = wa * values[at + a] + wb * values[at + b] + wc * values[at + c]
            sums[at] += near + wd * values[at + d] + we * values[at + e]
    for tap in range(whole, len(taps)):
        a, wa = taps[tap], weights[tap]
        for at in range(span):
            sums[at] += wa * values[at + a]
