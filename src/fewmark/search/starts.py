"""Where a search begins: poses from a box, from pinned points or from the scan, and what is known against each."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fewmark.arrays import Array
from fewmark.finders.protocol import Example
from fewmark.finders.template import Template
from fewmark.geometry.pose import Pose, diagonal, fit_pose
from fewmark.geometry.spreading import bounds
from fewmark.image.features import lattice
from fewmark.image.pyramid import Pyramid
from fewmark.search.habits import Grid
from fewmark.search.plan import Searcher
from fewmark.search.refine import State
from fewmark.search.scan import Peak, scan

Cost = Callable[[State], float]
"""What counts against an estimate, in typical scores."""

_ALIKE = 0.5
_PLACE = 0.12
_OFF_BOX = 0.005
_BOX_SLACK = 0.1
"""Of a box's diagonal: how far off its centre, and its size, commonly are."""


def boxed(searcher: Searcher, turn: Array, box: Array) -> Pose:
    """The pose with this turn in which the mean shape fills the box, which is its (2, d) lowest and highest corner."""
    low, high = searcher.bounds if turn is searcher.habits.turn else bounds(searcher.model.mean @ turn.T)
    scale = 1.0 if searcher.habits.rigid else math.dist(*box.tolist()) / math.dist(low.tolist(), high.tolist())
    return Pose(scale * turn, (box[0] + box[1] - scale * (low + high)) / 2)


def box_peaks(
    searcher: Searcher, pyramid: Pyramid, grid: Grid, box: Array, turns: Array, factors: Sequence[float]
) -> list[Peak]:
    """The scan's best places near the box, at sizes of `factors` times the one that fills it."""
    factors = (1.0,) if searcher.habits.rigid else factors
    matrices = [
        filling * factor for turn in turns for filling in [boxed(searcher, turn, box).matrix] for factor in factors
    ]
    corners = box.mean(axis=0) + _BOX_SLACK * math.dist(*box) * lattice([1] * box.shape[1])
    return scan(searcher.scanner, pyramid, grid, matrices, corners)


def ranges(searcher: Searcher, grid: Grid) -> Iterator[list[Array]]:
    """Pose matrices to scan: the usual ones, then those unusual in turn or in size, then those unusual in both."""
    habits = searcher.habits

    def matrices(turns: Array, scales: Array) -> list[Array]:
        return [scale * turn for scale in scales if scale * searcher.size < 1.5 * grid.extent for turn in turns]

    yield matrices(habits.usual_turns, habits.usual_scales)
    other_scales = np.setdiff1d(habits.all_scales(grid), habits.usual_scales)
    yield matrices(habits.other_turns, habits.usual_scales) + matrices(habits.usual_turns, other_scales)
    yield matrices(habits.other_turns, other_scales)


def pinned(searcher: Searcher, pins: Array | None) -> list[Pose]:
    if pins is None or np.isfinite(pins[:, 0]).sum() < pins.shape[1]:
        return []
    hands = (False,) if searcher.habits.symmetric else (False, True)
    return [fit_pose(searcher.model.mean, pins, None, not searcher.habits.rigid, mirrored) for mirrored in hands]


def box_cost(box: Array) -> Cost:
    def cost(state: State) -> float:
        low, high = (bounds(state.points) - box) / (_BOX_SLACK * math.dist(*box))
        # People draw boxes loose, but not beside the object: being off centre soon costs more than any match earns.
        return _OFF_BOX * float(low @ low + high @ high + ((low + high) @ (low + high) / 3) ** 2)

    return cost


def place_cost(searcher: Searcher, grid: Grid) -> Cost:
    return lambda state: _PLACE * searcher.habits.strangeness(state.pose, grid)


def no_cost(state: State) -> float:
    return 0.0


def look_alikes(scanner: Template, example: Example, grid: Grid) -> Array:
    """(k, d) shifts in the model's frame under which the object looks like itself, as four teeth in a row do."""
    pose, descriptor = example.pose, scanner.descriptor
    level, frames = example.pyramid.level(scanner.step * pose.scale), scanner.step * pose.matrix[None]
    own = descriptor.describe(level, pose.shift[None], frames, descriptor.window(0), np.zeros((1, 1), np.uint64))
    own = own.reshape(descriptor.channels, -1)
    likeness = np.append(own - own.mean(axis=1, keepdims=True), np.float32(0))[None]
    corners = pose.shift + 0.6 * diagonal(example.points) * lattice([1] * len(pose.shift))
    peaks = scan(Template(descriptor, scanner.step, likeness), example.pyramid, grid, [pose.matrix], corners)
    places = [peak.pose.shift for peak in peaks[1:] if peak.response > _ALIKE * peaks[0].response]
    return pose.inverse()(np.reshape(places, (-1, len(pose.shift))))
