"""Conditioning a Gaussian shape model on observed points, each with its own d x d precision.

A missing point has no precision, a pinned point a huge one, an edge one of rank one. The shape is
pose(mean + modes b + noise); the pose is found along with b, by linearising about its last value.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from fewmark.arrays import Array
from fewmark.compiled import axes_of
from fewmark.compiled.lanes import LANES
from fewmark.geometry.pose import Pose, fit_pose, pose_directions
from fewmark.shape.solver import solve

PINNED = 1e14
"""The precision of an exactly known point, for a shape of unit size."""

# Weak precisions that hold the pose where the points leave it open. One point alone shifts the shape.
_SHIFT_PRECISION, _TURN_PRECISION = 1e-4, 1.0
_MOST_LINEARISATIONS = 30


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A normal distribution of shapes, with covariance sum variance mode mode' + noise I."""

    mean: Array
    """(n, d), centred."""
    modes: Array
    """(t, n, d), orthonormal."""
    variances: Array
    """(t,), largest first."""
    noise: float
    """The variance of each coordinate beyond the modes."""
    scaling: bool = True
    """Whether the pose may change the size."""

    @cached_property
    def linearised(self) -> tuple[Array, Array, Array, float]:
        """As the solver takes it: mean, basis (n, d, k + t and padding) with the pose first, its precisions, noise."""
        dimensions, size = self.mean.shape[1], float(np.sum(self.mean**2))
        pose = pose_directions(self.mean, self.scaling)
        held = np.where(np.arange(len(pose)) < dimensions, _SHIFT_PRECISION, _TURN_PRECISION) / size
        basis = np.concatenate([pose, self.modes]).transpose(1, 2, 0)
        basis = np.pad(basis, ((0, 0), (0, 0), (0, LANES - basis.shape[2] % LANES)))
        precisions = np.concatenate([held, 1 / np.maximum(self.variances, 1e-14 * size)])
        mean = np.array(self.mean, dtype=float, order="C")
        return mean, np.ascontiguousarray(basis), precisions, max(float(self.noise), 1e-11 * size)

    def leading(self, count: int) -> "Gaussian":
        """The same spread with only `count` modes, which is cheaper to condition."""
        noise = self.noise + self.variances[count:].sum() / self.mean.size
        return Gaussian(self.mean, self.modes[:count], self.variances[:count], float(noise), self.scaling)

    def widened(self, factor: float) -> "Gaussian":
        """With `factor` times the variance in every direction."""
        return Gaussian(self.mean, self.modes, factor * self.variances, factor * self.noise, self.scaling)


@dataclass(eq=False, slots=True)
class Posterior:
    """What is known of a shape after conditioning."""

    points: Array
    """(n, d), the most probable shape."""
    pose: Pose
    """Carries the prior's mean onto `points`."""
    log_evidence: float
    """The log probability of the observations, up to a term that is the same for every prior."""
    _prior: Gaussian
    _factor: Array
    _softened: Array

    @property
    def covariances(self) -> Array:
        """(n, d, d) of each point."""
        spread, own = self._parts()
        return self.pose.matrix @ (spread @ spread.mT + own) @ self.pose.matrix.T

    def deviations(self, count: int, rng: np.random.Generator) -> Array:
        """(count, n, d) draws from the joint posterior, less `points`."""
        spread, own = self._parts()
        values, axes = np.linalg.eigh(own)
        alone = axes * np.sqrt(values.clip(0))[:, None] @ rng.standard_normal((*self.points.shape, count))
        return (self.pose.matrix @ (spread @ rng.standard_normal((spread.shape[2], count)) + alone)).transpose(2, 0, 1)

    def _parts(self) -> tuple[Array, Array]:
        """In the model's frame: the (n, d, k) factor of the covariance that points share, and their own (n, d, d)."""
        _, basis, held, noise = self._prior.linearised
        modes, (count, dimensions) = len(held), self.points.shape
        factor, columns = self._factor[:modes, :modes], basis[..., :modes].reshape(-1, modes).T
        spread = solve_triangular(factor, columns, trans="T", check_finite=False)
        kept = np.eye(dimensions) - noise * self._softened
        return kept @ spread.T.reshape(count, dimensions, modes), noise * kept


def update(prior: Gaussian, pose: Pose, points: Array, precisions: Array) -> Posterior:
    """Condition once, with the pose linearised about `pose`. Arguments are float64, as for `condition`."""
    mean, basis, held, noise = prior.linearised
    found, matrix, shift, evidence, factor, softened = solve(
        mean, basis, held, noise, prior.scaling, pose.matrix, pose.shift, points, precisions, axes_of(points)
    )
    return Posterior(found, Pose(matrix, shift), evidence, prior, factor, softened)


def condition(prior: Gaussian, points: Array, precisions: Array | None = None, pose: Pose | None = None) -> Posterior:
    """The shape and pose most probable given `points`, in their own frame.

    points: (n, d), NaN where unobserved. precisions: (n, d, d); by default the points are exact.
    pose: where to start, which also fixes the handedness; by default fitted to the points.
    """
    points = np.array(points, dtype=float, order="C")
    count, dimensions = points.shape
    if pose is None:
        weights = None if precisions is None else np.sqrt(np.trace(precisions, axis1=1, axis2=2))
        pose = fit_pose(prior.mean, points, weights, prior.scaling)
    size = pose.scale * np.linalg.norm(prior.mean)
    if precisions is None:
        precisions = np.eye(dimensions) * PINNED / size**2
    precisions = np.array(np.broadcast_to(precisions, (count, dimensions, dimensions)), dtype=float, order="C")
    posterior = update(prior, pose, points, precisions)
    for _ in range(_MOST_LINEARISATIONS):
        last, posterior = posterior, update(prior, posterior.pose, points, precisions)
        if np.abs(posterior.points - last.points).max() < 1e-8 * size:
            break
    return posterior
