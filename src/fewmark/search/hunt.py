"""The search of one image: the usual poses first, and all the others only if those are not convincing."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.geometry.pose import Pose, fit_pose
from fewmark.image.features import lattice
from fewmark.image.grid import Image
from fewmark.image.pyramid import Pyramid
from fewmark.search.habits import Grid
from fewmark.search.plan import Searcher
from fewmark.search.refine import Prior, State, refine, rms_distance, visible_mean
from fewmark.search.scan import Peak, scan

# What counts for or against a fit besides its score, in units of a typical score.
_CONTEXT = 0.08
_PLACE = 0.04
_OFF_BOX = 0.015
_UNUSUAL_TURN = 0.1

_MODE_STARTS = 0
_MODE_REACH = 2.0
_BOX_SLACK = 0.1
"""Of a box's diagonal: how far off its centre, and its size, commonly are."""
_WIDE_STARTS = 4
_SAME = 0.75
"""Estimates less than this many samples apart have found the same thing."""
_MOST_SPECIMENS = 500


class Bars(NamedTuple):
    """Scores."""

    typical: float
    convincing: float
    """Above this, there is no need to look further."""
    least: float
    """Below this, there is nothing there."""


class Found(NamedTuple):
    state: State
    score: float
    """The mean match over the landmarks and levels."""
    rank: Callable[[], float]
    """The score, with what the pose and the surroundings say for or against it. Only a contest needs it."""


class Hunt:
    """A box is (2, d): its lowest and highest coordinates."""

    def __init__(self, searcher: Searcher, fast: bool, bars: Bars, grid: Grid, pins: Array | None = None) -> None:
        self.searcher, self.plan, self.bars, self.grid = searcher, searcher.plan(fast), bars, grid
        self.habits, self.mean = searcher.habits, searcher.model.mean
        self.prior = Prior(searcher.model, self.plan.classes, pins)

    def from_shape(self, image: Image, points: Array, pose: Pose) -> Found:
        pyramid = self._pyramid(image, pose.scale, np.array([points.min(axis=0), points.max(axis=0)]))
        return self.race(pyramid, [State(points, pose)], lambda _: 0.0)

    def in_box(self, image: Image, box: Array) -> Found:
        pyramid = self._pyramid(image, self._boxed(self.habits.turn, box).scale, box)
        found = self.usual_in_box(pyramid, box)
        if found.score >= self.bars.convincing:
            return found
        starts = self._scan_box(pyramid, box, self.habits.all_turns, (1.0, 0.8))
        return _better(found, self.race(pyramid, starts, self._box_cost(box), _WIDE_STARTS))

    def usual_in_box(self, pyramid: Pyramid, box: Array) -> Found:
        starts = [self._start(self._boxed(self.habits.turn, box))]
        if not (self.plan.fast and self.habits.is_steady):
            starts += self._scan_box(pyramid, box, self.habits.usual_turns, (1.0, 0.9, 1.1))
        return self.race(pyramid, starts, self._box_cost(box))

    def anywhere(self, image: Image) -> Found:
        pyramid, peaks = self._scan_image(image, wide=False)
        found = self.race(pyramid, self._pinned_starts() + self._starts(peaks), self._place_cost)
        if found.score >= self.bars.convincing:
            return found
        pyramid, peaks = self._scan_image(image, wide=True)
        return _better(found, self.race(pyramid, self._starts(peaks), self._place_cost, _WIDE_STARTS))

    def everywhere(self, image: Image) -> list[Found]:
        """Every specimen, best first."""
        pyramid, peaks = self._scan_image(image, wide=False)
        best = self.race(pyramid, self._starts(peaks), self._place_cost)
        others = self._others(pyramid, peaks, [best]) if best.score >= self.bars.convincing else None
        if others is None or others or self.habits.has_room(self.grid, best.state.pose.scale):
            pyramid, peaks = self._scan_image(image, wide=True)
            best = _better(best, self.race(pyramid, self._starts(peaks), self._place_cost, _WIDE_STARTS))
            others = self._others(pyramid, peaks, [best])
        return [best, *sorted(others, key=lambda one: -one.rank())] if best.score >= self.bars.least else []

    def race(self, pyramid: Pyramid, starts: list[State], cost: Callable[[Pose], float], breadth: int = 1) -> Found:
        """Refine the starts side by side, dropping the worse ones from level to level."""
        survivors = [count * breadth if count > 1 else (breadth + 1) // 2 for count in self.plan.survivors]
        states = starts[: survivors[0]] + self._class_starts(starts[0])
        for finder, count in zip(self.plan.finders, survivors[1:] + [1] * len(self.plan.finders)):
            states = [refine(state, finder, pyramid, self.prior) for state in states]
            if len(states) > 1:
                states = _distinct(states, _SAME * finder.step)
            if len(states) > 1:
                states = sorted(states, key=lambda state: -self._judged(pyramid, state, cost).rank())[:count]
        return self._judged(pyramid, states[0], cost)

    def _judged(self, pyramid: Pyramid, state: State, cost: Callable[[Pose], float]) -> Found:
        seen = [visible_mean(level, state.points, self.grid.to_index, self.grid.sizes) for level in state.matches]
        score, context = sum(seen) / len(seen), self.searcher.context

        def rank() -> float:
            against = cost(state.pose) + _UNUSUAL_TURN * (not self.habits.is_usual(state.pose))
            return score - self.bars.typical * against + (_CONTEXT * context.at(pyramid, state.pose) if context else 0)

        return Found(state, score, rank)

    def _others(self, pyramid: Pyramid, peaks: list[Peak], taken: list[Found]) -> list[Found]:
        """Further specimens, clear of those `taken`, until a few places in a row have held none."""
        found, misses = list(taken), 0
        bar = (self.bars.least + self.bars.convincing) / 2
        peaks = [peak for peak in peaks if peak.response > 0.5 * peaks[0].response]
        peaks = [peak for peak in peaks if not any(self._overlap(peak.pose, one.state.pose) for one in taken)]
        while peaks and misses < 3 and len(found) < _MOST_SPECIMENS:
            here = [peak for peak in peaks if self._overlap(peak.pose, peaks[0].pose, 0.5)]
            next_ = self.race(pyramid, self._starts(here), lambda _: 0.0)
            clear = not any(self._overlap(next_.state.pose, one.state.pose) for one in found)
            if clear and next_.score >= bar:
                found, misses = [*found, next_], 0
                peaks = [peak for peak in peaks if not self._overlap(peak.pose, next_.state.pose)]
            else:
                misses += 1
            tried = set(map(id, here))
            peaks = [peak for peak in peaks if id(peak) not in tried]
        return found[len(taken) :]

    def _overlap(self, pose: Pose, other: Pose, share: float = 1.0) -> bool:
        """Whether the centres are so close that the objects, taken as ellipses, must lie largely on each other."""
        gap = (pose.shift - other.shift).tolist()
        if math.hypot(*gap) > self.searcher.size * max(pose.scale, other.scale):
            return False
        widths = [np.ptp(self.mean @ (np.array(gap) @ one.matrix)) for one in (pose, other)]
        return bool(np.dot(gap, gap) <= 0.33 * share * sum(widths))

    def _scan_image(self, image: Image, wide: bool) -> tuple[Pyramid, list[Peak]]:
        turns = self.habits.all_turns if wide else self.habits.usual_turns
        scales = self.habits.all_scales(self.grid) if wide else self.habits.usual_scales()
        pyramid = self._pyramid(image, scales[0])
        fitting = scales[scales * self.searcher.size < 1.5 * self.grid.extent]
        matrices = [scale * turn for scale in fitting for turn in turns]
        peaks = scan(self.searcher.scanner, pyramid, self.grid, matrices, image.corners)
        return pyramid, peaks or [Peak(0.0, Pose(self.habits.turn * scales[0], image.corners.mean(axis=0)))]

    def _scan_box(self, pyramid: Pyramid, box: Array, turns: Array, factors: Sequence[float]) -> list[State]:
        matrices = [
            self._boxed(turn, box).matrix * factor
            for turn in turns
            for factor in factors[: 1 if self.habits.rigid else None]
        ]
        corners = box.mean(axis=0) + _BOX_SLACK * math.dist(*box) * lattice([1] * box.shape[1])
        return self._starts(scan(self.searcher.scanner, pyramid, self.grid, matrices, corners))

    def _starts(self, peaks: list[Peak]) -> list[State]:
        most = self.plan.survivors[0] * _WIDE_STARTS
        return _distinct([self._start(peak.pose) for peak in peaks[: 4 * most]], 3 * self.plan.finders[0].step, most)

    def _start(self, pose: Pose) -> State:
        return State(pose(self.mean), pose)

    def _class_starts(self, start: State) -> list[State]:
        """A start from each component's mean (Cootes & Taylor 1999, section 4.1)."""
        classes = self.plan.classes
        shapes = [one.mean for one in classes] if len(classes) > 1 else []
        model = self.searcher.model
        for mode, variance in zip(model.modes[: _MODE_STARTS * (not self.plan.fast)], model.variances):
            shapes += [model.mean + sign * _MODE_REACH * math.sqrt(variance) * mode for sign in (1, -1)]
        return [State(start.pose(shape), start.pose) for shape in shapes]

    def _pinned_starts(self) -> list[State]:
        pins = self.prior.pins
        if pins is None or np.isfinite(pins[:, 0]).sum() < pins.shape[1]:
            return []
        hands = (False,) if self.habits.symmetric else (False, True)
        return [self._start(fit_pose(self.mean, pins, None, not self.habits.rigid, mirrored)) for mirrored in hands]

    def _boxed(self, turn: Array, box: Array) -> Pose:
        """The pose with this turn in which the mean shape fills the box."""
        turned = self.mean @ turn.T
        low, high = turned.min(axis=0), turned.max(axis=0)
        scale = 1.0 if self.habits.rigid else math.dist(*box) / math.dist(low, high)
        return Pose(scale * turn, (box[0] + box[1] - scale * (low + high)) / 2)

    def _box_cost(self, box: Array) -> Callable[[Pose], float]:
        def cost(pose: Pose) -> float:
            points = pose(self.mean)
            misses = np.array([points.min(axis=0), points.max(axis=0)]) - box
            return _OFF_BOX * float(np.sum(misses**2)) / (_BOX_SLACK * math.dist(*box)) ** 2

        return cost

    def _place_cost(self, pose: Pose) -> float:
        return _PLACE * self.habits.strangeness(pose, self.grid)

    def _pyramid(self, image: Image, scale: float, box: Array | None = None) -> Pyramid:
        if box is not None:
            margin = (0.35 if self.plan.fast else 1.0) * scale * self.searcher.size
            box = box + np.array([[-margin], [margin]])
        return Pyramid.of(image, scale * self.plan.finders[-1].step, box)


def _better(usual: Found, wide: Found) -> Found:
    return wide if wide.rank() > usual.rank() else usual


def _distinct(states: list[State], gap: float, most: int | None = None) -> list[State]:
    """Without those that lie within `gap`, in the model's frame, of an earlier one."""
    kept: list[State] = []
    for state in states:
        apart = gap * state.pose.scale
        if all(rms_distance(state.points, other.points) > apart for other in kept):
            kept.append(state)
            if len(kept) == most:
                break
    return kept
