"""Sliding the whole object's template over an image, in many poses, for places to start."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel
from fewmark.finders.template import Template
from fewmark.geometry.pose import Pose
from fewmark.image.features import CELL, lattice
from fewmark.image.pyramid import Pyramid
from fewmark.search.habits import Grid

_WIDEST_TILE = {2: 48, 3: 14}
"""Cells from a tile's centre to its edge, which bounds the memory and keeps it in the cache."""
_WORTH_KEEPING = 0.4
"""Of the highest response."""


class Peak(NamedTuple):
    response: float
    pose: Pose


def scan(template: Template, pyramid: Pyramid, grid: Grid, matrices: Iterable[Array], corners: Array) -> list[Peak]:
    """The best local maxima under each pose's (d, d) matrix, with the centre among the (k, d) corners; best first."""
    found = [(matrix, *_scan_one(template, pyramid, grid, matrix, corners)) for matrix in matrices]
    highest = max((values[0] for _, values, _ in found if len(values)), default=0.0)
    least = highest - (1 - _WORTH_KEEPING) * abs(highest)
    peaks = [
        Peak(value, Pose(matrix, place))
        for matrix, values, places in found
        for value, place in zip(values[values >= least].tolist(), places)
    ]
    return sorted(peaks, key=lambda peak: -peak.response)


def _scan_one(template: Template, pyramid: Pyramid, grid: Grid, matrix: Array, corners: Array) -> tuple[Array, Array]:
    """The highest responses, in order, and their places."""
    dimensions, frame = len(matrix), matrix * template.step
    area = float(np.vdot(frame, frame)) / dimensions
    in_cells = corners @ frame / (area * CELL)
    low, high = in_cells.min(axis=0), in_cells.max(axis=0)
    halves = ((high - low) / 2).tolist()
    beside = [math.ceil(half / _WIDEST_TILE[dimensions]) // 2 for half in halves]
    # Few sizes of tile, because each has its own tables.
    reach = tuple(2 * max(math.ceil(half / (2 * count + 1) / 2), 1) for half, count in zip(halves, beside))
    centres = (low + high)[None] / 2 + (lattice(beside) * (2 * np.array(reach) + 1) if any(beside) else 0)
    centres, frames = CELL * centres @ frame.T, np.repeat(frame[None], len(centres), axis=0)
    window = template.descriptor.window(reach, CELL)
    responses = template.descriptor.respond(pyramid.level(math.sqrt(area)), centres, frames, window, template.filter)
    values, places = _maxima(responses, window.offsets, centres, frame, grid.to_index, grid.sizes)
    most = 3 + 2 * responses.size // len(template.descriptor.cells)
    best = np.argsort(-values)[:most]
    return values[best], places[best]


@kernel
def _maxima(
    responses: Array, offsets: Array, centres: Array, frame: Array, to_index: Array, sizes: Array
) -> tuple[Array, Array]:
    """The responses (p,) that top their neighbours along every axis, and their places (p, d), where in the image."""
    dimensions, spots = offsets.shape
    values, places, count = np.empty(responses.size // 2 + 1), np.empty((responses.size // 2 + 1, dimensions)), 0
    for tile in range(len(responses)):
        for spot in range(spots):
            value, stride, highest = responses[tile, spot], 1, True
            for axis in range(dimensions):
                edge = offsets[axis, -1]
                if (offsets[axis, spot] > -edge and responses[tile, spot - stride] >= value) or (
                    offsets[axis, spot] < edge and responses[tile, spot + stride] > value
                ):
                    highest = False
                    break
                stride *= 2 * int(edge) // CELL + 1
            if highest and count < len(values):
                for row in range(dimensions):
                    places[count, row] = centres[tile, row]
                    for column in range(dimensions):
                        places[count, row] += frame[row, column] * offsets[column, spot]
                for row in range(dimensions):
                    index = to_index[row, -1]
                    for column in range(dimensions):
                        index += to_index[row, column] * places[count, column]
                    highest &= -1 <= index <= sizes[row]
                values[count] = value
                count += highest
    return values[:count], places[:count]
