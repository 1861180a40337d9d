"""The compiled loops behind `Gradients`: sample, fill the channels, then read them out or run a filter over them.

Results are stored a vector at a time, in rising order, so what a short run writes past its end is overwritten.
"""

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel, leaf
from fewmark.compiled.lanes import LANES, full, larger, load, pick, root, store, total
from fewmark.features.channels import fill_channels, scratch
from fewmark.image.sampling import sample_patch

SOFTENING = np.float32(0.3)
"""Added to a descriptor's length before dividing by it, so that a blank patch stays blank."""
BLOCK = 6
"""Vectors of responses that are summed at once."""
_f = np.float32


@kernel
def describe(
    pixels: Array,
    to_index: Array,
    gain: float,
    centres: Array,
    frames: Array,
    grid: Array,
    strides: Array,
    skip: int,
    runs: Array,
    directions: Array,
    brightness: float,
    cell_runs: Array,
    cells: int,
    spots: Array,
) -> Array:
    work, channels = scratch(grid.shape[1], runs, len(directions) + 2 + (brightness != 0), 0)
    shape = len(centres), spots.shape[1], len(channels) * cells
    found, first = np.empty(shape[0] * shape[1] * shape[2] + LANES, np.float32), 0
    for patch in range(len(centres)):
        _sample(pixels, to_index, gain, centres, frames, patch, grid, brightness, work)
        fill_channels(work, grid.shape[1], strides, skip, runs, directions, brightness, channels)
        for spot in range(shape[1]):
            _read(channels, spots[patch % len(spots), spot], skip, cell_runs, cells, found, first)
            _normalise(found, first, first + shape[2], cells if brightness else 0)
            first += shape[2]
    return found[:first].reshape(shape)


@kernel
def respond(
    pixels: Array,
    to_index: Array,
    gain: float,
    centres: Array,
    frames: Array,
    grid: Array,
    strides: Array,
    skip: int,
    runs: Array,
    directions: Array,
    brightness: float,
    columns: Array,
    down: int,
    blocks: Array,
    spot_runs: Array,
    spots: int,
    filters: Array,
) -> Array:
    work, channels = scratch(grid.shape[1], runs, len(directions) + 2 + (brightness != 0), BLOCK * down)
    (count, size), cells = channels.shape, len(columns)
    found, ones = np.empty(len(centres) * spots + LANES, np.float32), np.ones(cells, np.float32)
    squares, sums, energies, greys = work[0], work[1], work[2], work[3]
    for patch in range(len(centres)):
        _sample(pixels, to_index, gain, centres, frames, patch, grid, brightness, work)
        fill_channels(work, grid.shape[1], strides, skip, runs, directions, brightness, channels)
        weights = filters[patch % len(filters)]
        for at in range(0, runs[-1, 1] + LANES, LANES):
            square = full(_f(0))
            for channel in range(count):
                square += load(channels, channel * size + at) * load(channels, channel * size + at)
            store(squares, at, square)
        _correlate(channels, weights, columns, down, blocks, sums)
        _correlate(work[:1], ones, columns, down, blocks, energies)
        if brightness:
            _correlate(channels[-1:], ones, columns, down, blocks, greys)
        grey_weight = weights[-1 - cells : -1].sum() if brightness else _f(0)
        for run in range(len(spot_runs)):
            at = spot_runs[run, 0]
            value, energy = load(sums, at), load(energies, at)
            if brightness:
                mean = load(greys, at) / cells
                value, energy = value - mean * grey_weight, larger(energy - mean * mean * cells, 0)
            store(found, patch * spots + spot_runs[run, 1], value / (root(energy) + SOFTENING) + weights[-1])
    return found[:-LANES].reshape(len(centres), spots)


@kernel
def maps(
    pixels: Array,
    to_index: Array,
    gain: float,
    centres: Array,
    frames: Array,
    grid: Array,
    strides: Array,
    skip: int,
    runs: Array,
    directions: Array,
    brightness: float,
) -> Array:
    work, channels = scratch(grid.shape[1], runs, len(directions) + 2 + (brightness != 0), 0)
    _sample(pixels, to_index, gain, centres, frames, 0, grid, brightness, work)
    fill_channels(work, grid.shape[1], strides, skip, runs, directions, brightness, channels)
    return channels


@kernel
def _sample(
    pixels: Array,
    to_index: Array,
    gain: float,
    centres: Array,
    frames: Array,
    patch: int,
    grid: Array,
    brightness: float,
    work: Array,
) -> None:
    sample_patch(pixels, to_index, gain, centres, frames, patch, grid, work)
    if brightness:
        middle = work[0, grid.shape[1] - 1]  # a large offset would drown the variance in rounding
        for at in range(0, grid.shape[1], LANES):
            store(work, at, load(work, at) - middle)


@leaf
def _read(channels: Array, spot: int, skip: int, cell_runs: Array, cells: int, out: Array, first: int) -> None:
    for channel in range(len(channels)):
        for run in range(len(cell_runs)):
            at = channel * channels.shape[1] + spot + cell_runs[run, 0]
            values = load(channels, at) if skip == 2 else pick(load(channels, at), load(channels, at + LANES), 0, 2)
            store(out, first + channel * cells + cell_runs[run, 1], values)


@leaf
def _normalise(out: Array, first: int, last: int, greys: int) -> None:
    """Scale a descriptor to about unit length, after centring the grey values with which it ends."""
    mean = _f(0)
    for at in range(last - greys, last):
        mean += out[at] / _f(greys)
    for at in range(last - greys, last):
        out[at] -= mean
    energy = full(_f(0))
    store(out, last, energy)
    for at in range(first, last, LANES):
        energy += load(out, at) * load(out, at)
    scale = 1 / (np.sqrt(total(energy)) + SOFTENING)
    for at in range(first, last, LANES):
        store(out, at, load(out, at) * scale)


@kernel
def _correlate(rows: Array, weights: Array, columns: Array, down: int, blocks: Array, sums: Array) -> None:
    """sums[i] = the sum over rows r and cells c of weights[r, c] rows[r, i + offset of c].

    columns: (cells, 2) each cell's offset and number, column by column. A block is BLOCK vectors, each `down` a cell
    from the last, so that the next cell of a column finds all but one of its vectors read already.
    """
    for start in blocks:
        a = b = c = d = e = f = u = v = w = x = y = full(_f(0))
        for row in range(len(rows)):
            below = -1
            for cell in range(len(columns)):
                at = row * rows.shape[1] + start + columns[cell, 0]
                if at != below:
                    u, v, w = load(rows, at), load(rows, at + down), load(rows, at + 2 * down)
                    x, y = load(rows, at + 3 * down), load(rows, at + 4 * down)
                z, weight = load(rows, at + 5 * down), weights[np.uint64(row * len(columns) + columns[cell, 1])]
                a, b, c, d, e, f = (
                    a + u * weight,
                    b + v * weight,
                    c + w * weight,
                    d + x * weight,
                    e + y * weight,
                    f + z * weight,
                )
                u, v, w, x, y, below = v, w, x, y, z, at + down
        for number, lanes in enumerate((a, b, c, d, e, f)):
            store(sums, start + number * down, lanes)
