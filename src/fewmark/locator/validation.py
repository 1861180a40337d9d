"""Searching each example as `locate` would, with a search that has not seen it, and what training learns from that."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.data.regions import normals
from fewmark.data.scheme import Scheme
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import diagonal
from fewmark.geometry.spreading import bounds
from fewmark.locator.calibration import Calibration, Trial
from fewmark.locator.examples import TrainingSet
from fewmark.locator.fit import Evidence
from fewmark.locator.locator import Stage
from fewmark.search import select
from fewmark.search.refine import conclude
from fewmark.search.search import Problem, ScoreThresholds, Search
from fewmark.search.select import Result
from fewmark.search.settings import RARE, UNUSUAL, USUAL

WORST = 0.2
"""Diagonals: an error counts as this at most. A fit that is further off is on something else."""
HANDFUL = 4
"""With no more examples than this, leaving one out makes a much poorer model."""
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

_BOXED = 3
"""Examples that are first searched from a box, to learn what scores to expect."""
_FACTORS = 3.0 ** np.arange(-3, 4)
"""On the weights of the patches, beside the network."""
_MOST_CHANGE = (0.8, 1.2)
"""Of one example's error under a looser prior, so that no single one decides."""
_POOLING, _TEMPERATURE = 4.0, 0.15


class Outcome(NamedTuple):
    """Of one left-out example."""

    example: Example
    result: Result
    """The search with no box: what `locate` would have reported."""
    on_target: Result
    """The same, or else a search from a box if that was on something else."""

    @property
    def error(self) -> float:
        result = self.result
        return _error(self.example, conclude(result.problem.search, result.state)[1].points) if result.found else WORST


@dataclass(frozen=True)
class Validator:
    data: TrainingSet
    each: Mapper

    def validated(self, searches: list[Search]) -> tuple[Stage, list[Outcome]]:
        """The first search, tuned and calibrated by the others, which each lack a fold."""
        shipped, law, on_boundary = searches[0], searches[0].settings.scores, self.data.on_boundary
        lone = Calibration.lone(on_boundary, law)
        if not (left_out := self._left_out(searches)):
            return Stage(replace(shipped, looseness=shipped.settings.loosenings[0]), lone), []
        thresholds, mirrored = lone.thresholds, 0.0
        if shipped.settings.reflect:
            boxed, mirrored = self._from_boxes(left_out[:_BOXED], lone.thresholds)
            thresholds = Calibration.of(boxed, on_boundary, law, mirrored).thresholds
        outcomes = self.each(lambda pair: _outcome(pair[0], pair[1], thresholds), left_out)
        learnt: dict[str, Any] = {"weights": _weights(outcomes)} if shipped.guides else {}
        outcomes = _changed(outcomes, **learnt)
        if shipped.model.mixture is None:  # a looser mixture would let fits end between its classes
            outcomes = _loosest(outcomes)
        learnt["looseness"] = outcomes[0].on_target.problem.search.looseness
        trials = [
            trial(self.data.scheme, one.example, one.result if one.result.found else one.on_target) for one in outcomes
        ]
        calibration = Calibration.of(trials, on_boundary, law, mirrored)
        if mirrored:
            learnt["poses"] = replace(shipped.poses, asymmetry=max(1 - mirrored / calibration.thresholds.typical, 0))
        return Stage(replace(shipped, **learnt), calibration), _changed(outcomes, calibration.thresholds)

    def fast_calibration(self, searches: list[Search]) -> Calibration:
        """From boxes: the fast search hands over where it is lost."""
        law = (searches[0].fast or searches[0]).settings.scores
        lone, on_boundary = Calibration.lone(self.data.on_boundary, law), self.data.on_boundary
        left_out = [(search.fast, example) for search, example in self._left_out(searches) if search.fast]
        trials, mirrored = self._from_boxes(left_out, lone.thresholds)
        return Calibration.of(trials, on_boundary, law, mirrored)

    def _left_out(self, searches: list[Search]) -> list[tuple[Search, Example]]:
        return [(searches[1 + example.fold], example) for example in self.data.as_seen(-1)]

    def _from_boxes(self, left_out: list[tuple[Search, Example]], lone: ScoreThresholds) -> tuple[list[Trial], float]:
        """Also how convincing the wrong hand can look."""
        results = [_from_box(*pair, lone) for pair in left_out]
        trials = [trial(self.data.scheme, example, result) for (_, example), result in zip(left_out, results)]
        mirrored = [
            select.afresh(result, True).score for result in results[:_BOXED] if result.problem.search.poses.mirror
        ]
        return trials, float(np.median(mirrored or [0]))


def holds_several(stage: Stage, examples: Sequence[Example]) -> bool:
    """Whether the first examples' images each hold more specimens than were labelled in them."""
    # Sizes so far apart leave only the usual one, which keeps this quick.
    poses = replace(stage.search.settings.poses, size_step=5.0)
    settings = replace(stage.search.settings, poses=poses, ranges=((USUAL, UNUSUAL, RARE),))
    search = replace(stage.search, settings=settings, poses=replace(stage.search.poses, several=True))

    def has_more(example: Example) -> bool:
        scene = example.scene
        if np.ptp(scene.grid.corners, axis=0).prod() < 2 * np.ptp(example.points, axis=0).prod():
            return False
        results = select.all_fits(Problem(search, stage.calibration.thresholds, scene.focused(0)))[0]
        scene.release()
        return len(results) > 1

    return all(map(has_more, examples[:2]))


def trial(scheme: Scheme, example: Example, result: Result) -> Trial:
    evidence, posterior = Evidence.of(result)
    size, found, truth = evidence.size * posterior.pose.scale, posterior.points, example.points
    distances = np.where(example.known, np.linalg.norm(found - truth, axis=1), np.nan)
    across, outwards = distances.copy(), normals(scheme, truth)
    if len(boundary := np.flatnonzero(~np.isnan(outwards[:, 0]))) > 1:
        tree = scipy.spatial.KDTree(truth[boundary])
        gaps, nearest = tree.query(found[boundary])
        normal = np.abs(np.vecdot(found[boundary] - truth[boundary[nearest]], outwards[boundary[nearest]]))
        spacing = tree.query(truth[boundary], [2])[0][nearest, 0]
        across[boundary] = np.minimum(np.maximum(normal, gaps - spacing), distances[boundary])
    return Trial(distances / size, across / size, evidence.signs(posterior, posterior.covariances))


def _from_box(search: Search, example: Example, thresholds: ScoreThresholds) -> Result:
    """As rough as a user's, and in about the example's own turn."""
    if search.pose_prior.costs([example.pose])[0]:
        turns = np.vstack([search.poses.turns, example.pose.matrix[None] / example.pose.scale])
        search = replace(search, poses=replace(search.poses, turns=turns))
    rng, (low, high) = np.random.default_rng(example.fold), bounds(example.points)
    centre = (low + high) / 2 + rng.uniform(-0.08, 0.08, len(low)) * (high - low)
    box = centre + np.outer([-0.5, 0.5], high - low) * rng.uniform(0.9, 1.1)
    easy = thresholds._replace(convincing=-np.inf, sure_of_side=0.0)
    result = select.best_fit(Problem(search, easy, example.scene.focused(0), box))
    example.scene.release()
    return result


def _outcome(search: Search, example: Example, thresholds: ScoreThresholds) -> Outcome:
    """An image may hold unlabelled specimens too, so any of those that are reported may be the labelled one."""
    problem = Problem(search, thresholds, example.scene.focused(0))
    result = on_target = select.best_fit(problem)
    if _error(example, result.state.points) >= WORST:
        crowded = problem._replace(search=replace(search, poses=replace(search.poses, several=True)))
        others = select.all_fits(crowded)[0] if result.found else []
        result = on_target = min([result, *others], key=lambda one: _error(example, one.state.points))
    if _error(example, result.state.points) >= WORST:
        on_target = _from_box(search, example, thresholds)
    for one in (result, on_target):
        one.problem.scene.forget()
    return Outcome(example, result, on_target)


def _changed(outcomes: list[Outcome], thresholds: ScoreThresholds | None = None, **changes: Any) -> list[Outcome]:
    """What each saw, concluded under other weights, another looseness or other thresholds."""

    def changed(result: Result) -> Result:
        problem = result.problem
        search = replace(problem.search, **changes) if changes else problem.search
        return result._replace(problem=problem._replace(search=search, thresholds=thresholds or problem.thresholds))

    return [Outcome(one.example, changed(one.result), changed(one.on_target)) for one in outcomes]


def _errors(outcomes: list[Outcome], **changes: Any) -> Array:
    """(m, n) of the fits that are on target; NaN where there is no label."""
    errors = []
    for example, _, result in outcomes:
        points = conclude(replace(result.problem.search, **changes), result.state)[1].points
        distances = np.linalg.norm(points - example.points, axis=1) / diagonal(example.points)
        errors.append(np.where(example.known, np.minimum(distances, WORST), np.nan))
    return np.array(errors)


def _loosest(outcomes: list[Outcome]) -> list[Outcome]:
    """Under the loosest prior that costs hardly any accuracy, so that differences between specimens survive."""
    settings, tight = outcomes[0].result.problem.search.settings, np.nanmean(_errors(outcomes), axis=1)
    # A poor left-out model gains more by a loose search than the whole one would.
    tried = settings.loosenings[:1] if len(outcomes) <= HANDFUL and settings.loosest else settings.loosenings
    for looseness in reversed(tried):
        loose = [_loosened(outcome, looseness) for outcome in outcomes]
        ratios = np.nanmean(_errors(loose), axis=1) / (tight + 1e-12)
        if np.clip(ratios, *_MOST_CHANGE).mean() <= settings.loose_allowance:
            return loose
    return outcomes


def _loosened(outcome: Outcome, looseness: float) -> Outcome:
    """Searched again, from the mean shape in the pose that was found."""
    example, first, result = outcome
    search = replace(result.problem.search, looseness=looseness)
    again = result._replace(problem=result.problem._replace(search=search))
    if search.settings.loosest:
        found = select.afresh(again._replace(problem=again.problem._replace(scene=example.scene)))
        again = again._replace(state=found.state, score=found.score)
    return Outcome(example, again if first.state is result.state else first, again)


def _weights(outcomes: list[Outcome]) -> Array:
    """How much the patches count at each landmark: a mean over factors, weighed by how well each did there and on the
    whole, and by nearness to the usual one."""
    search = outcomes[0].result.problem.search
    patches = (np.arange(len(search.weights)) >= search.guides)[:, None]
    errors = np.array([_errors(outcomes, weights=search.weights * factor**patches) for factor in _FACTORS])
    own = np.nansum(errors, axis=1) / (np.nanmean(errors) + 1e-12)
    costs = (own + _POOLING * own.mean(axis=1, keepdims=True)) / (1 + _POOLING)
    odds = np.exp((costs.min(axis=0) - costs) / _TEMPERATURE - np.log(_FACTORS)[:, None] ** 2 / (2 * 1.5**2))
    return search.weights * np.exp(np.log(_FACTORS) @ odds / odds.sum(axis=0)) ** patches


def _error(example: Example, points: Array) -> float:
    labelled = example.points[example.known]
    return min(float(np.linalg.norm(points[example.known] - labelled, axis=1).mean()) / diagonal(labelled), WORST)
