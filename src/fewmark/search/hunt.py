"""The search of one image: the usual poses first, and others only while nothing convincing has been found."""

from collections.abc import Iterator

import numpy as np

from fewmark.arrays import Array
from fewmark.geometry.pose import Pose
from fewmark.geometry.spreading import bounds
from fewmark.image.grid import Image
from fewmark.image.pyramid import Pyramid
from fewmark.search import starts
from fewmark.search.crowd import others
from fewmark.search.race import RIVAL, Found, Referee, better
from fewmark.search.refine import State
from fewmark.search.scan import Peak, scan

_WIDE_BREADTH = 3
"""A wide scan's starts, in those of a usual one."""
_WIDE_MARGIN = 0.1
_SURE_WHEN_WIDENED = 0.9
_OUTWARDS = np.array([[-1.0], [1.0]])


def from_shape(referee: Referee, image: Image, points: Array, pose: Pose) -> Found:
    pyramid = _pyramid(referee, image, pose.scale, bounds(points))
    return referee.race(pyramid, [State(points, pose)], starts.no_cost)


def in_box(referee: Referee, image: Image, box: Array) -> Found:
    """box: (2, d), its lowest and highest corner. The fast search keeps to the usual poses, here and below."""
    searcher, cost = referee.searcher, starts.box_cost(box)
    filling = starts.boxed(searcher, searcher.habits.turn, box)
    pyramid = _pyramid(referee, image, filling.scale, box)
    found = usual_in_box(referee, pyramid, box, filling)
    if not _is_enough(referee, found):
        peaks = starts.box_peaks(searcher, pyramid, referee.grid, box, searcher.habits.all_turns, (1.0, 0.8))
        if peaks:
            found = referee.challenged(found, referee.race_peaks(pyramid, peaks, cost, _WIDE_BREADTH), _WIDE_MARGIN)
    return referee.sided(pyramid, found, cost)


def usual_in_box(referee: Referee, pyramid: Pyramid, box: Array, filling: Pose) -> Found:
    searcher, cost = referee.searcher, starts.box_cost(box)
    if referee.plan.fast and searcher.habits.is_steady:
        found = referee.race(pyramid, [referee.start(filling)], cost)
    else:
        peaks = starts.box_peaks(searcher, pyramid, referee.grid, box, searcher.habits.usual_turns, (1.0, 0.9, 1.1))
        found = referee.race_peaks(pyramid, peaks, cost, first=[filling])
    return referee.arrived(pyramid, found, cost)


def anywhere(referee: Referee, image: Image) -> Found:
    for widened, (best, _, _) in enumerate(_widening(referee, image)):
        if _is_enough(referee, best, widened):
            break
    return best


def everywhere(referee: Referee, image: Image) -> list[Found] | None:
    """Every specimen, best first; None if the fast search cannot be sure that it has them all."""
    for widened, (best, pyramid, peaks) in enumerate(_widening(referee, image)):
        # A tray's specimens may lie in any pose, so one in the usual pose does not end the search.
        room = referee.searcher.habits.has_room(referee.grid, best.state.pose.scale)
        if _is_convincing(referee, best, widened) and not room and not any(others(referee, pyramid, peaks, best)):
            return [best]
        if referee.plan.fast:
            return None
    if not referee.is_there(best):
        return []
    return [best, *sorted(others(referee, pyramid, peaks, best), key=lambda found: -found.rank())]


def _is_enough(referee: Referee, found: Found, widened: int = 0) -> bool:
    return referee.plan.fast or _is_convincing(referee, found, widened)


def _is_convincing(referee: Referee, found: Found, widened: int) -> bool:
    """Once the usual poses have failed, a middling match is often the right object at the wrong size."""
    return found.score >= max(referee.bars.convincing, _SURE_WHEN_WIDENED * referee.bars.typical * bool(widened))


def _widening(referee: Referee, image: Image) -> Iterator[tuple[Found, Pyramid, list[Peak]]]:
    """The best fit so far and all the peaks so far, after each wider range of poses."""
    searcher, habits, grid, corners = referee.searcher, referee.searcher.habits, referee.grid, image.corners
    cost, ranges = starts.place_cost(searcher, grid), starts.ranges(searcher, grid)
    pyramid = _pyramid(referee, image, habits.scale / 1.2)
    peaks = scan(searcher.scanner, pyramid, grid, next(ranges), corners)
    middle = [] if peaks else [Pose(habits.turn * habits.scale, corners.mean(axis=0))]
    best = referee.race_peaks(pyramid, peaks, cost, first=starts.pinned(searcher, referee.prior.pins) + middle)
    best = referee.sided(pyramid, referee.arrived(pyramid, best, cost), cost)
    yield best, pyramid, peaks
    pyramid = _pyramid(referee, image, habits.all_scales(grid)[0])
    for matrices in ranges:
        more = scan(searcher.scanner, pyramid, grid, matrices, corners)
        if more and (not peaks or more[0].response > RIVAL * peaks[0].response):
            best = better(best, referee.sided(pyramid, referee.race_peaks(pyramid, more, cost, _WIDE_BREADTH), cost))
            peaks = sorted(peaks + more, key=lambda peak: -peak.response)
        yield best, pyramid, peaks


def _pyramid(referee: Referee, image: Image, scale: float, box: Array | None = None) -> Pyramid:
    if box is not None:
        margin = 2.0 if referee.searcher.context else 0.2 if referee.plan.fast else 0.7
        box = box + _OUTWARDS * (margin * scale * referee.searcher.size)
    return Pyramid.of(image, scale * referee.plan.finders[-1].step, box, hasty=referee.plan.fast)
