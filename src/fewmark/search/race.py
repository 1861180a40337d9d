"""Refining rival starts side by side, and judging the fits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from fewmark.arrays import Array
from fewmark.geometry.pose import Pose
from fewmark.geometry.spreading import bounds
from fewmark.image.pyramid import Pyramid
from fewmark.search import starts
from fewmark.search.habits import Grid
from fewmark.search.plan import Searcher
from fewmark.search.refine import Prior, State, refine, rms_distance, visible_mean
from fewmark.search.scan import Peak

RIVAL = 0.6
"""A peak lower than this share of the highest is not worth a start."""
_SAME_START, _SAME_FIT = 2.5, 0.75
"""Samples: estimates closer than this are one."""
_CONTEXT = 0.5
_MOST_LOOK_ALIKES = 100
_CLOSE_CALL = 0.04
"""Of a typical score, between a fit and that of the other side."""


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
    either_side: bool = False
    """Whether its mirror image matches about as well."""


class Referee:
    """Runs the races of one image."""

    def __init__(self, searcher: Searcher, fast: bool, bars: Bars, grid: Grid, pins: Array | None = None) -> None:
        self.searcher, self.plan, self.bars, self.grid = searcher, searcher.plan(fast), bars, grid
        self.prior = Prior(searcher.model, self.plan.classes, pins)

    def start(self, pose: Pose) -> State:
        return State(pose(self.searcher.model.mean), pose)

    def race(self, pyramid: Pyramid, states: list[State], cost: starts.Cost, breadth: int = 1) -> Found:
        """Refine the starts together, dropping the worse ones from level to level."""
        if len(self.plan.classes) > 1 and not self.plan.fast:  # Cootes & Taylor 1999, section 4.1
            states = states + [State(states[0].pose(one.mean), states[0].pose) for one in self.plan.classes]
        survivors = iter(self.plan.survivors[1:])
        for finder in self.plan.finders:
            states = [refine(state, finder, pyramid, self.prior) for state in states]
            most = next(survivors, 0) * breadth or 1
            if len(states) > 1:
                states = list(_distinct(states, _SAME_FIT * finder.step))
            if len(states) > most:
                states = sorted(states, key=lambda state: -self._judged(pyramid, state, cost).rank())[:most]
        return self._judged(pyramid, states[0], cost)

    def race_peaks(
        self, pyramid: Pyramid, peaks: list[Peak], cost: starts.Cost, breadth: int = 1, first: Sequence[Pose] = ()
    ) -> Found:
        """Race the poses `first` and the most promising of the peaks, which are in order."""
        most = self.plan.survivors[0] * breadth
        if self.searcher.context:
            peaks = [self._in_context(pyramid, peak) for peak in peaks[:_MOST_LOOK_ALIKES]]
        else:
            peaks = peaks[:1] + [peak for peak in peaks[1 : 8 * most] if peak.response > RIVAL * peaks[0].response]
        rivals = [(self.start(peak.pose), peak.response) for peak in peaks]
        rivals.sort(key=lambda rival: cost(rival[0]) - rival[1])
        states = chain(map(self.start, first), (state for state, _ in rivals))
        chosen = islice(_distinct(states, _SAME_START * self.plan.finders[0].step), most)
        return self.race(pyramid, list(chosen), cost, breadth)

    def arrived(self, pyramid: Pyramid, found: Found, cost: starts.Cost) -> Found:
        """A fast search that is not convincing may just not have arrived; going on often spares the thorough one."""
        if not self.plan.fast or found.score >= self.bars.convincing:
            return found
        return better(found, self.race(pyramid, [State(found.state.points, found.state.pose)], cost))

    def other_side(self, pyramid: Pyramid, state: State, cost: starts.Cost) -> Found | None:
        """The best fit of the other handedness to the same object; None if it has only one."""
        habits = self.searcher.habits
        if habits.symmetric:
            return None
        if self.plan.fast:
            flipped = Pose(state.pose.matrix @ self.searcher.reflection, state.pose.shift)
            return self.race(pyramid, [self.start(flipped)], cost)
        turns, box = habits.turns_of_side(not state.pose.mirrored), bounds(state.points)
        peaks = starts.box_peaks(self.searcher, pyramid, self.grid, box, turns, (1.0,))
        return self.race_peaks(pyramid, peaks, cost) if peaks else None

    def sided(self, pyramid: Pyramid, found: Found, cost: starts.Cost) -> Found:
        """A nearly symmetric object can match convincingly as its own mirror image, so that is tried too."""
        in_doubt = self.bars.least_pointed_at <= found.score < self.bars.sure_of_side
        other = self.other_side(pyramid, found.state, cost) if in_doubt else None
        if other is None:
            return found
        if self.plan.fast:  # too rough to change sides: a score of nothing hands over to the thorough search
            return found._replace(score=0.0) if other.score > 1.15 * found.score else found
        winner = self.challenged(found, other)
        loser = other if winner is found else found
        return winner._replace(either_side=loser.score > winner.score - _CLOSE_CALL * self.bars.typical)

    def challenged(self, found: Found, rival: Found, margin: float = 0.0) -> Found:
        """A rival from among many poses has had many chances, so it must beat chance, and win by `margin`."""
        wins = self.is_there(rival) and rival.rank() > found.rank() + margin * self.bars.typical
        return rival if wins else found

    def is_there(self, found: Found, pointed_at: bool = False) -> bool:
        """Whether a fit is better than chance. Among the many unusual poses, chance does better."""
        if found.score >= self.bars.convincing:
            return True
        bar = self.bars.least_pointed_at if pointed_at else self.bars.least
        return found.score >= bar + self.bars.typical * min(self.searcher.habits.oddness(found.state.pose), 0.1)

    def _judged(self, pyramid: Pyramid, state: State, cost: starts.Cost) -> Found:
        seen = [visible_mean(level, state.points, self.grid.to_index, self.grid.sizes) for level in state.matches]
        score = sum(seen) / len(seen)

        def rank() -> float:
            against = self.bars.typical * (cost(state) + self.searcher.habits.oddness(state.pose))
            return score - against + self._surroundings(pyramid, state.pose)

        return Found(state, score, rank)

    def _in_context(self, pyramid: Pyramid, peak: Peak) -> Peak:
        return Peak(peak.response + 2 * self._surroundings(pyramid, peak.pose), peak.pose)

    def _surroundings(self, pyramid: Pyramid, pose: Pose) -> float:
        return _CONTEXT * self.searcher.context.at(pyramid, pose) if self.searcher.context else 0.0


def better(first: Found, second: Found) -> Found:
    return second if second.rank() > first.rank() else first


def _distinct(states: Iterable[State], gap: float) -> Iterator[State]:
    """Without those that lie within `gap`, in the model's frame, of an earlier one."""
    kept: list[State] = []
    for state in states:
        apart = gap * state.pose.scale
        if all(rms_distance(state.points, other.points) > apart for other in kept):
            kept.append(state)
            yield state
