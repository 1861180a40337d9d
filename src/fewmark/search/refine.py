"""Local search: observe, condition, repeat, at ever finer resolution (Cootes & Taylor 1999, section 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import leaf
from fewmark.finders.protocol import Finder, Observation, fused
from fewmark.geometry.pose import Pose
from fewmark.image.pyramid import Pyramid
from fewmark.shape.condition import PINNED, Gaussian, Posterior, condition, update
from fewmark.shape.model import ShapeModel

_CONVERGED = 0.25
"""A level is done when a pass moves the points by less than this many samples, as a root mean square."""


class State(NamedTuple):
    """An estimate, with what each level so far made of the image."""

    points: Array
    pose: Pose
    observations: tuple[Observation, ...] = ()
    matches: tuple[Array, ...] = ()
    posterior: Posterior | None = None


@dataclass(frozen=True, eq=False)
class Prior:
    """What is believed before looking: the shape model, and any pinned points."""

    model: ShapeModel
    classes: tuple[Gaussian, ...]
    pins: Array | None = None
    """(n, d), NaN where a landmark is free."""

    def step(self, pose: Pose, seen: Observation) -> Posterior:
        """One linearised update, under the class that explains the observation best."""
        seen = self._with_pins(seen, pose)
        return self._limited(self._likeliest([update(one, pose, *seen) for one in self.classes]))

    def settle(self, pose: Pose, seen: Observation) -> Posterior:
        """Updates until the pose stays where it is."""
        seen = self._with_pins(seen, pose)
        return self._limited(self._likeliest([condition(one, *seen, pose) for one in self.classes]))

    def _likeliest(self, posteriors: list[Posterior]) -> Posterior:
        if len(posteriors) == 1:
            return posteriors[0]
        return posteriors[int(np.argmax(np.log(self.model.weights) + [one.log_evidence for one in posteriors]))]

    def _with_pins(self, seen: Observation, pose: Pose) -> Observation:
        if self.pins is None:
            return seen
        held, precisions = ~np.isnan(self.pins), seen.precisions.copy()
        precisions[held[:, 0]] = np.eye(held.shape[1]) * PINNED / np.sum((self.model.mean * pose.scale) ** 2)
        return Observation(np.where(held, self.pins, seen.points), precisions)

    def _limited(self, posterior: Posterior) -> Posterior:
        if self.model.limit is not None:
            flip = np.where(np.arange(posterior.points.shape[1]) == 0, -1 if posterior.pose.mirrored else 1, 1)
            posterior.points = self.model.constrain(posterior.points * flip) * flip
        if self.pins is not None:
            posterior.points = np.where(np.isnan(self.pins), posterior.points, self.pins)
        return posterior


def refine(state: State, finder: Finder, pyramid: Pyramid, prior: Prior) -> State:
    """Search at one resolution until the points stop moving."""
    points, pose = state.points, state.pose
    for remaining in reversed(range(finder.passes)):
        before, sight = points, finder.look(pyramid, points, pose)
        for round_ in range(sight.rounds):
            seen = sight.observe(points, round_)
            posterior = prior.step(pose, seen)
            points, pose = posterior.points, posterior.pose
        if remaining and rms_distance(points, before) < _CONVERGED * finder.step * pose.scale:
            break
    return State(points, pose, (*state.observations, seen), (*state.matches, sight.matches(points)), posterior)


def evidence(state: State, weights: Sequence[float]) -> Observation:
    """What all the levels saw, together. Each errs in its own way, so their product is better than the finest."""
    used = [(seen, weight) for seen, weight in zip(state.observations, weights) if weight]
    if len(used) == 1:
        return used[0][0]
    return fused([Observation(seen.points, seen.precisions * weight) for seen, weight in used], state.points)


@leaf
def rms_distance(points: Array, others: Array) -> float:
    total = 0.0
    for point in range(len(points)):
        for axis in range(points.shape[1]):
            total += (points[point, axis] - others[point, axis]) ** 2
    return np.sqrt(total / len(points))


@leaf
def visible_mean(values: Array, points: Array, to_index: Array, sizes: Array) -> float:
    """The mean of the (n,) values that are not NaN and whose points lie in the image; 0 if under half of them do."""
    total, seen, count = 0.0, 0, 0
    for point in range(len(points)):
        if not np.isnan(values[point]):
            inside = True
            for axis in range(len(sizes)):
                index = to_index[axis, -1]
                for other in range(len(sizes)):
                    index += to_index[axis, other] * points[point, other]
                inside &= -1 <= index <= sizes[axis]
            total, seen, count = total + inside * values[point], seen + inside, count + 1
    # Fewer points match better by chance, so the unseen ones count a little against the fit.
    return total / (0.7 * seen + 0.3 * count) if 2 * seen >= count > 0 else 0.0
