"""All the steps of a fast refinement in one compiled call. Called one by one, its kernels take half as long again."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import Axes, axes_of, kernel
from fewmark.features.correlating import describe
from fewmark.features.gradients import Gradients
from fewmark.finders.patch import Regressor
from fewmark.finders.peaks import observe_regressions
from fewmark.finders.placing import place
from fewmark.finders.protocol import Observation
from fewmark.geometry.pose import Pose
from fewmark.search.refine import State, rms_distance
from fewmark.search.search import Problem, Search
from fewmark.shape.condition import Posterior
from fewmark.shape.solver import solve

_LEVELS = 4
"""Resolutions that the kernel is always given, so that it is compiled only once."""


class _Cascade:
    """A search's regressors, with each step as a row of every array."""

    def __init__(self, regressors: list[Regressor], gradients: Gradients, search: Search) -> None:
        spacings = sorted({one.step for one in regressors})
        self.spacings, self.mix, self.prior = spacings, gradients.mix, search.classes[0]
        steps = [
            (spacings.index(one.step), one.passes, len(one.weights), len(one.placement.indices)) for one in regressors
        ]
        tables = [(one.placement.indices, *one.placement.bending, one.weights, one.noise) for one in regressors]
        self.arguments: tuple[Any, ...] = (
            np.array(steps),
            search.settings.converged * np.array(spacings),
            *map(_stacked, zip(*tables)),
            gradients.at_centres,
            (*self.prior.linearised, self.prior.scaling),
            axes_of(self.prior.mean),
        )


_cascades: WeakKeyDictionary[Search, _Cascade | None] = WeakKeyDictionary()


def refine_at_once(problem: Problem, state: State) -> State | None:
    """As `refine` at each step, but the pyramid's levels are chosen once, and the last observation stands for all.

    None unless the finders are regressors on gradients, under one Gaussian with no pins or limit.
    """
    search = problem.search
    if search not in _cascades:
        _cascades[search] = _cascade(search)
    if problem.pins is not None or not (cascade := _cascades[search]):
        return None
    pyramid, scale = problem.scene.pyramid(cascade.mix), state.pose.scale
    levels = [pyramid.level(spacing * scale) for spacing in cascade.spacings]
    pixels, to_index, gains, _ = zip(*levels, *levels[:1] * (_LEVELS - len(levels)))
    found, precisions, matches, solution = _run(
        pixels, to_index, gains[0], state.points, *state.pose, *cascade.arguments
    )
    points, pose = solution[0], Pose(*solution[1:3])
    posterior = Posterior(points, pose, solution[3], cascade.prior, *solution[4:])
    return State(points, pose, (Observation(found, precisions),) * len(matches), tuple(matches), posterior)


def _cascade(search: Search) -> _Cascade | None:
    regressors = [one for one in search.finders if isinstance(one, Regressor)]
    plain = regressors and len(search.classes) == 1 and search.model.limit is None
    if not plain or type(gradients := regressors[0].extractor) is not Gradients:
        return None
    return _Cascade(regressors, gradients, search)


def _stacked(arrays: tuple[Array, ...]) -> Array:
    """Filled up with zeros to one shape."""
    stack = np.zeros((len(arrays), *np.max([one.shape for one in arrays], axis=0)), arrays[0].dtype)
    for row, one in zip(stack, arrays):
        row[tuple(map(slice, one.shape))] = one
    return stack


@kernel
def _run(
    pixels: tuple[Array, ...],
    to_index: tuple[Array, ...],
    gain: float,
    points: Array,
    matrix: Array,
    shift: Array,
    steps: Array,
    converged: Array,
    indices: Array,
    from_points: Array,
    from_pose: Array,
    weights: Array,
    noise: Array,
    window: Any,
    prior: Any,
    axes: Axes,
) -> tuple[Array, Array, Array, Any]:
    """The last observation, each step's matches, and what `solve` last gave.

    steps: (s, 4) each one's level, passes, patches and landmarks. converged: at each level, in the model's frame.
    """
    matches, (mean, basis, held, variance, scaling) = np.empty((len(steps), len(points))), prior
    for step in range(len(steps)):
        level, passes, count, landmarks = steps[step]
        own = indices[step, :landmarks]
        for _ in range(passes):
            centres, frames = place(points, matrix, own, from_points[step], from_pose[step], count)
            features = describe(pixels[level], to_index[level], gain, centres, frames, *window)
            found, precisions, seen = observe_regressions(
                features, weights[step], noise[step], centres, frames, own, len(points), axes
            )
            solution = solve(mean, basis, held, variance, scaling, matrix, shift, found, precisions, axes)
            before, (points, matrix, shift) = points, solution[:3]
            if rms_distance(points, before) < converged[level] * np.sqrt(np.sum(matrix[0] ** 2)):
                break
        for point in range(len(points)):
            matches[step, point] = seen[point]
    return found, precisions, matches, solution
