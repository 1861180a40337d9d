"""The search of one image: the usual poses first, and others only while nothing convincing has been found."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.geometry.pose import Pose
from fewmark.image.grid import Image
from fewmark.image.pyramid import Pyramid
from fewmark.search import starts
from fewmark.search.habits import Grid
from fewmark.search.plan import Searcher
from fewmark.search.refine import Prior, State, refine, rms_distance, visible_mean
from fewmark.search.scan import Peak, scan

_CONTEXT = 0.5
_ARRIVED = 0.35
"""Below this score, a fast search has probably not arrived yet, and goes round again."""
_OUTWARDS = np.array([[-1.0], [1.0]])
_WIDE_BREADTH = 3
"""A wide scan's starts, in those of a usual one."""
_SAME_START, _SAME_FIT = 2.5, 0.75
"""Samples: estimates closer than this are one."""
_RIVAL = 0.6
"""A peak lower than this share of the highest is not worth a start."""
_MOST_MISSES = 3
MOST_SPECIMENS = 1000


class Bars(NamedTuple):
    """Scores."""

    typical: float
    convincing: float
    """Above this, there is no need to look further."""
    sure_of_side: float
    """Below this, the specimen's mirror image might match better."""
    least: float
    """Below this, there is nothing there."""
    least_pointed_at: float
    """The same, where a box or a start says that there is something."""


class Found(NamedTuple):
    state: State
    score: float
    """The mean match over the landmarks and levels."""
    rank: Callable[[], float]
    """The score, with what the pose and the surroundings say for or against it. Only a contest needs it."""


class Hunt:
    """A fast hunt keeps to the usual poses. A box is (2, d): its lowest and highest corner."""

    def __init__(self, searcher: Searcher, fast: bool, bars: Bars, grid: Grid, pins: Array | None = None) -> None:
        self.searcher, self.plan, self.bars, self.grid = searcher, searcher.plan(fast), bars, grid
        self.habits, self.mean = searcher.habits, searcher.model.mean
        self.prior = Prior(searcher.model, self.plan.classes, pins)

    def from_shape(self, image: Image, points: Array, pose: Pose) -> Found:
        return self._race(
            self._pyramid(image, pose.scale, starts.bounds(points)), [State(points, pose)], starts.no_cost
        )

    def in_box(self, image: Image, box: Array) -> Found:
        filling = starts.boxed(self.searcher, self.habits.turn, box)
        pyramid = self._pyramid(image, filling.scale, box)
        found = self.usual_in_box(pyramid, box, filling)
        if self.plan.fast or found.score >= self.bars.convincing:
            return self._sided(pyramid, found, starts.box_cost(box))
        peaks = starts.box_peaks(self.searcher, pyramid, self.grid, box, self.habits.all_turns, (1.0, 0.8))
        cost = starts.box_cost(box)
        return _better(found, self._race_peaks(pyramid, peaks, cost, _WIDE_BREADTH)) if peaks else found

    def usual_in_box(self, pyramid: Pyramid, box: Array, filling: Pose) -> Found:
        cost = starts.box_cost(box)
        if self.plan.fast and self.habits.is_steady:
            return self._settled(pyramid, self._race(pyramid, [self._start(filling)], cost), cost)
        peaks = starts.box_peaks(self.searcher, pyramid, self.grid, box, self.habits.usual_turns, (1.0, 0.9, 1.1))
        return self._settled(pyramid, self._race_peaks(pyramid, peaks, cost, first=[filling]), cost)

    def other_side(self, pyramid: Pyramid, state: State, cost: starts.Cost) -> Found | None:
        """The best fit of the other handedness to the same object."""
        if self.plan.fast and not self.habits.symmetric:
            flipped = Pose(state.pose.matrix @ self.searcher.reflection, state.pose.shift)
            return self._race(pyramid, [self._start(flipped)], cost)
        turns, box = self.habits.all_turns, starts.bounds(state.points)
        turns = turns[(np.linalg.det(turns) < 0) != state.pose.mirrored]
        peaks = starts.box_peaks(self.searcher, pyramid, self.grid, box, turns, (1.0,))
        return self._race_peaks(pyramid, peaks, cost) if peaks else None

    def _settled(self, pyramid: Pyramid, found: Found, cost: starts.Cost) -> Found:
        if not self.plan.fast or found.score >= max(_ARRIVED, self.bars.convincing):
            return found
        return self._race(pyramid, [State(found.state.points, found.state.pose)], cost)

    def _sided(self, pyramid: Pyramid, found: Found, cost: starts.Cost) -> Found:
        if not self.bars.least_pointed_at <= found.score < self.bars.sure_of_side:
            return found
        other = self.other_side(pyramid, found.state, cost) or found
        if self.plan.fast:  # too rough to settle a close call, which a score of nothing hands to the thorough search
            return found._replace(score=0.0) if other.score > 1.15 * found.score else found
        return _better(found, other)

    def anywhere(self, image: Image) -> Found:
        for best, _, _ in self._widening(image):
            if self.plan.fast or best.score >= self.bars.convincing:
                break
        return best

    def everywhere(self, image: Image) -> list[Found] | None:
        """Every specimen, best first; None if a fast hunt cannot be sure that it has them all."""
        for tier, (best, pyramid, peaks) in enumerate(self._widening(image)):
            # A tray's specimens may lie in any pose, so one in the usual pose does not end the search.
            alone = best.score >= self.bars.convincing and not self.habits.has_room(self.grid, best.state.pose.scale)
            if alone and (tier or not any(self._others(pyramid, peaks, best))):
                return [best]
            if self.plan.fast:
                return None
        if not self.is_there(best):
            return []
        return [best, *sorted(self._others(pyramid, peaks, best), key=lambda found: -found.rank())]

    def is_there(self, found: Found, pointed_at: bool = False) -> bool:
        """Whether a fit is better than chance. Among the many unusual poses, chance does better."""
        if found.score >= self.bars.convincing:
            return True
        bar = self.bars.least_pointed_at if pointed_at else self.bars.least
        return found.score >= bar + self.bars.typical * min(self.habits.oddness(found.state.pose), 0.1)

    def _widening(self, image: Image) -> Iterator[tuple[Found, Pyramid, list[Peak]]]:
        """The best fit so far and all the peaks so far, after each wider range of poses."""
        cost, ranges = starts.place_cost(self.searcher, self.grid), starts.ranges(self.searcher, self.grid)
        pyramid, corners = self._pyramid(image, self.habits.scale / 1.2), image.corners
        peaks = scan(self.searcher.scanner, pyramid, self.grid, next(ranges), corners)
        middle = [] if peaks else [Pose(self.habits.turn * self.habits.scale, corners.mean(axis=0))]
        best = self._race_peaks(pyramid, peaks, cost, first=starts.pinned(self.searcher, self.prior.pins) + middle)
        best = self._sided(pyramid, self._settled(pyramid, best, cost), cost)
        yield best, pyramid, peaks
        pyramid = self._pyramid(image, self.habits.all_scales(self.grid)[0])
        for matrices in ranges:
            if more := scan(self.searcher.scanner, pyramid, self.grid, matrices, corners):
                if not peaks or more[0].response > _RIVAL * peaks[0].response:
                    best = _better(
                        best, self._sided(pyramid, self._race_peaks(pyramid, more, cost, _WIDE_BREADTH), cost)
                    )
                peaks = sorted(peaks + more, key=lambda peak: -peak.response)
            yield best, pyramid, peaks

    def _race_peaks(
        self, pyramid: Pyramid, peaks: list[Peak], cost: starts.Cost, breadth: int = 1, first: Sequence[Pose] = ()
    ) -> Found:
        most = self.plan.survivors[0] * breadth
        rivals = [peak for peak in peaks[: 8 * most] if peak is peaks[0] or peak.response > _RIVAL * peaks[0].response]
        if self.searcher.context:
            rivals = [
                Peak(peak.response + 2 * self._surroundings(pyramid, peak.pose), peak.pose) for peak in peaks[:100]
            ]
        ranked = sorted(
            ((self._start(peak.pose), peak.response) for peak in rivals), key=lambda pair: cost(pair[0]) - pair[1]
        )
        states = chain(map(self._start, first), (state for state, _ in ranked))
        chosen = list(islice(_distinct(states, _SAME_START * self.plan.finders[0].step), most))
        return self._race(pyramid, chosen, cost, breadth)

    def _start(self, pose: Pose) -> State:
        return State(pose(self.mean), pose)

    def _race(self, pyramid: Pyramid, states: list[State], cost: starts.Cost, breadth: int = 1) -> Found:
        """Refine the starts side by side, dropping the worse ones from level to level."""
        if len(self.plan.classes) > 1 and not self.plan.fast:  # Cootes & Taylor 1999, section 4.1
            states = states + [State(states[0].pose(one.mean), states[0].pose) for one in self.plan.classes]
        survivors = iter(self.plan.survivors[1:])
        for finder in self.plan.finders:
            states, most = [refine(state, finder, pyramid, self.prior) for state in states], next(survivors, 0)
            if len(states) > 1:
                states = list(_distinct(iter(states), _SAME_FIT * finder.step))
            if len(states) > (most := most * breadth or 1):
                states = sorted(states, key=lambda state: -self._judged(pyramid, state, cost).rank())[:most]
        return self._judged(pyramid, states[0], cost)

    def _judged(self, pyramid: Pyramid, state: State, cost: starts.Cost) -> Found:
        seen = [visible_mean(level, state.points, self.grid.to_index, self.grid.sizes) for level in state.matches]
        score = sum(seen) / len(seen)

        def rank() -> float:
            against = self.bars.typical * (cost(state) + self.habits.oddness(state.pose))
            return score - against + self._surroundings(pyramid, state.pose)

        return Found(state, score, rank)

    def _surroundings(self, pyramid: Pyramid, pose: Pose) -> float:
        return _CONTEXT * self.searcher.context.at(pyramid, pose) if self.searcher.context else 0.0

    def _others(self, pyramid: Pyramid, peaks: list[Peak], best: Found) -> Iterator[Found]:
        """Further convincing specimens, clear of each other, until a few places in a row have held none."""
        taken, misses = [best.state.pose], 0
        left = [peak for peak in peaks if peak.response > _RIVAL * peaks[0].response]
        left = [peak for peak in left if not self._overlap(peak.pose, taken[0])]
        while left and misses < _MOST_MISSES and len(taken) < MOST_SPECIMENS:
            near = [self._overlap(peak.pose, left[0].pose, 0.5) for peak in left]
            found = self._race_peaks(pyramid, [peak for peak, is_near in zip(left, near) if is_near], starts.no_cost)
            left, misses = [peak for peak, is_near in zip(left, near) if not is_near], misses + 1
            found = self._sided(pyramid, found, starts.no_cost)
            pose = found.state.pose
            bar = max((self.bars.least + self.bars.convincing) / 2, 0.7 * best.score)
            if found.score >= bar and self.is_there(found) and not any(self._overlap(pose, other) for other in taken):
                taken, misses = [*taken, pose], 0
                left = [peak for peak in left if not self._overlap(peak.pose, pose)]
                yield found

    def _overlap(self, pose: Pose, other: Pose, share: float = 1.0) -> bool:
        """Whether the centres are closer than two thirds of the objects' mean width along the line between them."""
        gap = pose.shift - other.shift
        if math.hypot(*gap.tolist()) > self.searcher.size * max(pose.scale, other.scale):
            return False
        return bool(gap @ gap <= share / 3 * sum(np.ptp(self.mean @ (gap @ one.matrix)) for one in (pose, other)))

    def _pyramid(self, image: Image, scale: float, box: Array | None = None) -> Pyramid:
        if box is not None:
            margin = (2.0 if self.searcher.context else 0.2 if self.plan.fast else 0.7) * scale * self.searcher.size
            box = box + _OUTWARDS * margin
        return Pyramid.of(image, scale * self.plan.finders[-1].step, box, hasty=self.plan.fast)


def _better(usual: Found, wide: Found) -> Found:
    return wide if wide.rank() > usual.rank() else usual


def _distinct(states: Iterator[State], gap: float) -> Iterator[State]:
    """Without those that lie within `gap`, in the model's frame, of an earlier one."""
    kept: list[State] = []
    for state in states:
        apart = gap * state.pose.scale
        if all(rms_distance(state.points, other.points) > apart for other in kept):
            kept.append(state)
            yield state
