"""Choosing among rival fits: the best one in an image, its hand, and any further specimens."""

import math
from collections.abc import Iterator
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.finders.protocol import Candidate
from fewmark.geometry.pose import Pose
from fewmark.geometry.spreading import bounds
from fewmark.search.candidates import Attempt, Registrar, attempts, context, distinct, pose_costs, starts
from fewmark.search.cascade import refine_at_once
from fewmark.search.pose_prior import PosePrior
from fewmark.search.refine import State, refine, score
from fewmark.search.search import Problem
from fewmark.search.settings import EXPECTED

_SAME_SIZE, _TURNED = 0.05, math.cos(math.radians(45))
"""In log size; and the cosine from which two fits are turned differently."""
_MOST_COST = 0.1
"""Of a typical score: the most that an unusual pose adds to what a specimen must score."""


class Result(NamedTuple):
    problem: Problem
    state: State
    score: float
    either_side: bool = False
    """Whether its mirror image matches about as well."""

    @property
    def rank(self) -> float:
        """The score, with what the pose and the surroundings say for or against it."""
        return float(_ranks([self])[0])

    @property
    def found(self) -> bool:
        """Whether it is better than chance."""
        problem, thresholds = self.problem, self.problem.thresholds
        return self.beats(
            thresholds.least_pointed_at if problem.placed or problem.box is not None else thresholds.least
        )

    def beats(self, least: float) -> bool:
        """Among the many unusual poses chance does better, so they must score more."""
        problem, pose, search = self.problem, self.state.pose, self.problem.search
        if self.score >= problem.thresholds.convincing:
            return True
        cost = min(search.pose_prior.costs([pose])[0], _MOST_COST)
        if problem.box is None and not problem.placed:
            gap = np.abs(np.log(search.poses.scales / pose.scale)).min()
            cost += search.settings.scores.odd_size * np.clip(gap - _SAME_SIZE, 0, math.log(2))
        return bool(self.score >= least + problem.thresholds.typical * cost)


class Pace(NamedTuple):
    """A search is given up if it falls below this share of what another fit had scored by the same level."""

    leader: Result
    share: float


def from_shape(problem: Problem, points: Array, pose: Pose) -> Result:
    problem = problem._replace(placed=True).focused(pose.scale, bounds(points))
    return beam_search(problem, [State(points, pose)])


def best_fit(problem: Problem) -> Result:
    """The usual poses first, and others only while nothing convincing has been found."""
    for best, attempt in _widening(problem):
        if _is_convincing(best, attempt.range):
            break
    return best


def all_fits(problem: Problem, count: int | None = None) -> tuple[list[Result], bool]:
    """The best fit, found or not, and further specimens; and whether no others can have been missed.

    count: how many there are, if that is known. A weaker match is then enough.
    """
    if count == 1:
        return [best_fit(problem)], True
    settings, prior = problem.search.settings, problem.search.pose_prior
    for best, (latest, candidates, _, range_) in _widening(problem):
        if range_ == EXPECTED or (settings.exhaustive and range_ == settings.ranges[-1][0]):
            continue
        # A tray's specimens may lie in any pose, so one in the usual pose does not end the search.
        alone = count is None and not prior.has_room(latest.scene.grid, best.state.pose.scale)
        if alone and _is_convincing(best, range_) and not any(_further(latest, candidates, best, False)):
            return [best], True
    if not (settings.exhaustive and best.found):
        return [best], False
    further = islice(_further(latest, candidates, best, count is not None), 2 * count if count else None)
    return [best, *sorted(further, key=lambda result: -result.rank)][:count], True


def beam_search(problem: Problem, states: list[State], breadth: int = 1, pace: Pace | None = None) -> Result:
    """Refine the starts side by side, dropping the worse ones from level to level."""
    if len(states) == 1 and not pace and (state := refine_at_once(problem, states[0])):
        return Result(problem, state, score(problem, state))
    settings, either_side = problem.search.settings, False
    survivors = iter(settings.starts[1:])
    for level, finder in enumerate(problem.search.finders, 1):
        states, most = [refine(problem, state) for state in states], next(survivors, 0) * breadth or 1
        if len(states) > 1:
            states = list(distinct(states, settings.same_fit * finder.step))
        if len(states) > (1 if settings.beam < np.inf else most):
            results = [Result(problem, one, score(problem, one)) for one in states]
            ranks = _ranks(results)
            behind = (ranks.max() - ranks) / problem.thresholds.typical
            results = [results[index] for index in behind.argsort(kind="stable") if behind[index] <= settings.beam]
            states = [result.state for result in results[:most]]
            either_side = not settings.reflect and any(_is_close_call(results[0], other) for other in results[1:])
        if pace and max(score(problem, one) for one in states) < pace.share * score(*pace.leader[:2], level):
            return Result(problem, states[0], -np.inf)
    detector = problem.search.detector
    state = detector.finish(problem, states[0]) if isinstance(detector, Registrar) else states[0]
    return Result(problem, state, score(problem, state), either_side)


def afresh(result: Result, mirrored: bool = False, pace: Pace | None = None) -> Result:
    """Another fit to the same object, from the mean shape in the pose that was found or in its mirror image."""
    search, pose = result.problem.search, result.state.pose
    pose = Pose(pose.matrix @ search.pose_prior.reflection, pose.shift) if mirrored else pose
    return beam_search(result.problem, [State(pose(search.model.mean), pose)], pace=pace)


def resolve_handedness(result: Result) -> Result:
    """A nearly symmetric object can match convincingly as its own mirror image, so that is tried too."""
    search, thresholds = result.problem.search, result.problem.thresholds
    in_doubt = thresholds.least_pointed_at <= result.score < thresholds.sure_of_side
    if not (in_doubt and search.settings.reflect and search.poses.mirror):
        return result
    share = search.settings.reflection_pace
    other = afresh(result, True, Pace(result, share) if share else None)
    if other.score == -np.inf:
        return result
    winner = _better(result, other) if search.settings.swap_hands else result
    return winner._replace(either_side=_is_close_call(winner, other if winner is result else result))


def _ranks(results: list[Result]) -> Array:
    problem, states = results[0].problem, [result.state for result in results]
    support = [result.score + context(problem, result.state) for result in results]
    return support - problem.thresholds.typical * pose_costs(problem, states)


def _is_close_call(winner: Result, loser: Result) -> bool:
    """Whether a fit of the other hand to the same object came near winning, or lost only by the prior."""
    problem, poses = winner.problem, (winner.state.pose, loser.state.pose)
    if poses[0].mirrored == poses[1].mirrored or not _covers(problem.search.pose_prior, poses[0], poses[1].shift[None]):
        return False
    margin = problem.search.settings.close_call * problem.thresholds.typical
    return winner.rank - loser.rank < margin or loser.score - winner.score > margin


def _better(result: Result, rival: Result, lead: float = 0.0) -> Result:
    """A rival from among many poses has had many chances, so it must beat chance too.

    It needs a `lead` besides to turn round an object that is found already.
    """
    thresholds = rival.problem.thresholds
    if not rival.beats(thresholds.least):
        return result
    margin = lead * thresholds.typical if lead and _turns_round(result, rival.state.pose) else 0.0
    return rival if rival.rank > result.rank + margin else result


def _turns_round(result: Result, other: Pose) -> bool:
    """Whether the other pose is of the object that was found, but turned differently."""
    pose = result.state.pose
    turned = np.vdot(pose.matrix, other.matrix) < _TURNED * len(pose.shift) * pose.scale * other.scale
    return bool(turned and result.found and _covers(result.problem.search.pose_prior, pose, other.shift[None])[0])


def _is_convincing(result: Result, range_: int) -> bool:
    settings, thresholds = result.problem.search.settings, result.problem.thresholds
    share = settings.at_once if range_ == EXPECTED else 0.0
    # A start that the coarsest level could not mend may still please the finer ones. Regressors score before they move.
    weakest = min(result.score, score(*result[:2], 1)) if range_ == EXPECTED and not settings.retry else result.score
    return weakest >= max(thresholds.convincing, share * thresholds.typical)


def _widening(problem: Problem) -> Iterator[tuple[Result, Attempt]]:
    """After each wider range of poses: the best fit so far, and the attempt, with all the candidates so far."""
    settings, remaining = problem.search.settings, attempts(problem)

    def searched(attempt: Attempt, breadth: int = 1) -> Result:
        result = beam_search(attempt.problem, starts(*attempt[:3], breadth=breadth), breadth)
        if settings.retry and not _is_convincing(result, attempt.range):
            return max(result, beam_search(attempt.problem, [State(*result.state[:2])]), key=lambda one: one.score)
        return result

    best = searched(attempt := next(remaining))
    sure = attempt.range == EXPECTED and _is_convincing(best, EXPECTED)
    if sure:
        yield (best := resolve_handedness(best)), attempt
    if attempt.range == EXPECTED:
        attempt = next(remaining)
        best = best if sure else max(best, searched(attempt), key=lambda result: result.rank)
    best, candidates = best if sure else resolve_handedness(_in_any_pose(best)), attempt.candidates
    yield best, attempt
    for attempt in remaining:
        more = attempt.candidates
        if more and (not candidates or more[0].strength > settings.rival * candidates[0].strength):
            best = _better(best, resolve_handedness(searched(attempt, settings.breadth)), settings.lead)
            candidates = sorted(candidates + more, key=lambda one: -one.strength)
        yield best, attempt._replace(candidates=candidates)


def _in_any_pose(result: Result) -> Result:
    """A long bone matches fairly well end for end, so anything short of a usual score is challenged."""
    problem, search = result.problem, result.problem.search
    sure = max(problem.thresholds.sure_of_side, search.settings.sure_of_pose * problem.thresholds.typical)
    wanted = search.settings.exhaustive and result.score < sure
    if not (poses := search.detector.poses(problem.scene, search.poses.mirror) if wanted else []):
        return result
    states = [State(pose(search.model.mean), pose) for pose in poses]
    return _better(result, beam_search(problem, list(distinct(states, search.finders[0].step))))


def _further(problem: Problem, candidates: list[Candidate], best: Result, expected: bool) -> Iterator[Result]:
    """Non-maximum suppression: specimens clear of `best` and of each other, until a few places have held none."""
    settings, prior, thresholds = problem.search.settings, problem.search.pose_prior, problem.thresholds
    least = thresholds.least_pointed_at if expected else max(thresholds.further, settings.further * best.score)
    roomy = expected or prior.has_room(problem.scene.grid, best.state.pose.scale)
    share, taken = settings.faint if roomy else settings.rival, [best.state.pose.shift]
    candidates = [one for one in candidates if one.strength > share * candidates[0].strength]
    centres = np.reshape([one.pose.shift for one in candidates], (-1, len(taken[0])))
    problem, untried, misses = problem._replace(placed=True), ~_covers(prior, best.state.pose, centres), 0
    pace = None if expected else Pace(best, settings.pace)
    while untried.any() and misses < settings.misses + len(taken) // 4:
        near = untried & _covers(prior, candidates[untried.argmax()].pose, centres, 0.5)
        result = beam_search(problem, starts(problem, list(compress(candidates, near))), pace=pace)
        result = resolve_handedness(result)
        untried, misses, pose = untried & ~near, misses + 1, result.state.pose
        if result.score >= least and not _covers(prior, pose, np.array(taken)).any():
            untried, misses = untried & ~_covers(prior, pose, centres), 0
            taken.append(pose.shift)
            yield result


def _covers(prior: PosePrior, pose: Pose, centres: Array, share: float = 1.0) -> Array:
    """(k,) whether each centre is nearer than two thirds of the object's width along the line to it."""
    gaps = pose.inverse()(centres)
    squares = np.vecdot(gaps, gaps)
    close = squares < prior.size**2
    close[close] = squares[close] <= share * 2 / 3 * np.ptp(gaps[close] @ prior.outline.T, axis=1) + 1e-12
    return close
