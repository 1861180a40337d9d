"""Local search: observe, condition, repeat, at ever finer resolution (Cootes & Taylor 1999, section 4)."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel, leaf
from fewmark.finders.protocol import Observation, Sight, fused
from fewmark.geometry.pose import Pose
from fewmark.search.search import Problem, Search
from fewmark.shape.classes import likeliest
from fewmark.shape.condition import PINNED, Gaussian, Posterior, condition, update


class Footing(NamedTuple):
    """How landmarks stand on a mesh."""

    feet: Array
    normals: Array
    """(n, 3) each: the plane on which a landmark is to lie. A zero normal leaves it free."""
    broken: Array
    """(n,) of bool: which lie on a part that is missing, or at the break."""
    drifts: Array
    """(n,) in diagonals: what a missing landmark's radius has beyond the others'. It is 0 for those."""


class State(NamedTuple):
    """An estimate, with what each level so far made of the image."""

    points: Array
    pose: Pose
    observations: tuple[Observation, ...] = ()
    matches: tuple[Array, ...] = ()
    posterior: Posterior | None = None
    footing: Footing | None = None
    guide: Sight | None = None
    """What the last of the search's guides saw."""


def refine(problem: Problem, state: State) -> State:
    """Search at the next resolution until the points stop moving."""
    search, level, points, pose = problem.search, len(state.observations), state.points, state.pose
    finder = search.finders[level]
    classes = search.level_classes[level]
    guides = _weighted(search, state.observations, range(search.guides)) if 0 < search.guides <= level else []
    for remaining in reversed(range(finder.passes)):
        before, sight = points, finder.look(problem.scene, points, pose)
        for round_ in range(sight.rounds):
            seen = sight.observe(points, round_)
            together = fused([*guides, seen.times(search.weights[level])], points) if guides else seen
            posterior = _conditioned(search, classes, update, pose, together, problem.pins)
            points, pose = posterior.points, posterior.pose
        if remaining and rms_distance(points, before) < search.settings.converged * finder.step * pose.scale:
            break
    guide = sight if level < search.guides else state.guide
    observations, matches = (*state.observations, seen), (*state.matches, sight.matches(points))
    return State(points, pose, observations, matches, posterior, guide=guide)


def conclude(search: Search, state: State, pins: Array | None = None) -> tuple[Observation, Posterior]:
    """What all the levels saw, and the answer. Each errs in its own way, so their product is better than the finest."""
    if len(search.used) == 1 and search.looseness == 1 and pins is None and state.posterior:
        return state.observations[search.used[0]], state.posterior
    seen = fused(_weighted(search, state.observations, search.used), state.points)
    posterior = answer(search, state.pose, seen, pins)
    if state.footing:
        feet, normals = state.footing[:2]
        posterior.points = posterior.points - normals * np.vecdot(posterior.points - feet, normals)[:, None]
    return seen, posterior


def answer(search: Search, pose: Pose, seen: Observation, pins: Array | None) -> Posterior:
    """A pin may move the shape far, so then the pose is updated until it stays where it is."""
    if pins is None:
        return _conditioned(search, search.loose_classes, update, pose, seen, None)
    return _conditioned(search, search.classes, _settled, pose, seen, pins)


def _settled(prior: Gaussian, pose: Pose, points: Array, precisions: Array) -> Posterior:
    return condition(prior, points, precisions, pose)


def _weighted(search: Search, observations: tuple[Observation, ...], levels: Iterable[int]) -> list[Observation]:
    return [observations[level].times(search.weights[level]) for level in levels]


def _conditioned(
    search: Search,
    classes: tuple[Gaussian, ...],
    solve: Callable[[Gaussian, Pose, Array, Array], Posterior],
    pose: Pose,
    seen: Observation,
    pins: Array | None,
) -> Posterior:
    """Under the class that explains the observation best, within any limit that the user chose."""
    model = search.model
    if pins is not None:
        held, precisions = ~np.isnan(pins), seen.precisions.copy()
        precisions[held[:, 0]] = np.eye(held.shape[1]) * PINNED / np.sum((model.mean * pose.scale) ** 2)
        seen = Observation(np.where(held, pins, seen.points), precisions)
    posteriors = [solve(one, pose, *seen) for one in classes]
    posterior = likeliest(model.weights, posteriors) if len(classes) > 1 else posteriors[0]
    if model.limit is not None:
        flip = np.where(np.arange(posterior.points.shape[1]) == 0, -1 if posterior.pose.mirrored else 1, 1)
        posterior.points = model.constrain(posterior.points * flip) * flip
    if pins is not None:
        posterior.points = np.where(np.isnan(pins), posterior.points, pins)
    return posterior


def score(problem: Problem, state: State, levels: int | None = None) -> float:
    """The mean match over the landmarks in the image, and over the first `levels` or all."""
    grid, matches = problem.scene.grid, state.matches[: problem.search.guides or None][:levels]
    return _visible_mean(np.array(matches), state.points, grid.to_index, grid.sizes)


@leaf
def rms_distance(points: Array, others: Array) -> float:
    total = 0.0
    for point in range(len(points)):
        for axis in range(points.shape[1]):
            total += (points[point, axis] - others[point, axis]) ** 2
    return np.sqrt(total / len(points))


@kernel
def _visible_mean(values: Array, points: Array, to_index: Array, sizes: Array) -> float:
    """Of (levels, n) values that are not NaN and whose points lie in the image. A level with under half so gives 0."""
    inside, mean = np.ones(len(points), np.bool_), 0.0
    for point in range(len(points)):
        for axis in range(len(sizes)):
            index = to_index[axis, -1]
            for other in range(len(sizes)):
                index += to_index[axis, other] * points[point, other]
            inside[point] &= -1 <= index <= sizes[axis]
    for level in values:
        total, seen, count = 0.0, 0, 0
        for point in range(len(points)):
            if not np.isnan(level[point]):
                total, seen, count = total + inside[point] * level[point], seen + inside[point], count + 1
        # Fewer points match better by chance, so the unseen ones count a little against the fit.
        mean += total / (0.7 * seen + 0.3 * count) / len(values) if 2 * seen >= count > 0 else 0.0
    return mean
