"""Smooth warps of space that carry the template onto a specimen, from stiff to loose.

All lengths are in units of the template's RMS radius.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.geometry.boundary import unit
from fewmark.geometry.pose import Pose, fit_pose
from fewmark.geometry.samples import Samples
from fewmark.geometry.spreading import far_apart

_KERNELS = ((1.8, 0.35), (0.8, 0.08), (0.35, 0.02))
"""The width and the standard deviation of each Gaussian part of the displacement's prior."""
_STRETCH = 0.12
"""The standard deviation of its linear part."""
_CENTRES = 240
_MODES = 64
_APART = 100.0
_GRIP = 0.035
"""How much a match holds a point along the surface, against 1 across it."""

Stage = tuple[int, float, float]
"""How many modes are free, the RMS misfit that costs as much as one unit of the prior, and the weight of normals."""


@dataclass(frozen=True, eq=False)
class Basis:
    """The leading modes of the displacement's prior, which extend to any point (Nystrom's method)."""

    centres: Array
    mixing: Array

    @classmethod
    def over(cls, points: Array) -> "Basis":
        centres = points[far_apart(points, _CENTRES, 1e-6)]
        values, vectors = scipy.linalg.eigh(_covariance(centres, centres))
        values, vectors = values[::-1][:_MODES], vectors[:, ::-1][:, :_MODES]
        return cls(centres, vectors / np.sqrt(np.maximum(values, 1e-9)))

    def __call__(self, points: Array) -> Array:
        """(n, modes), scaled so that each coefficient has unit variance."""
        return _covariance(points, self.centres) @ self.mixing


@dataclass(frozen=True, eq=False)
class Warp:
    pose: Pose
    coefficients: Array
    """(modes, d)"""
    cost: float
    """The mean squared mismatch that remains, plus the price of the bending."""

    def __call__(self, points: Array, modes: Array) -> Array:
        return self.pose(points) + modes[:, : len(self.coefficients)] @ self.coefficients


class Matcher:
    """Finds the nearest sample of the same group, counting a difference between normals as distance."""

    def __init__(self, samples: Samples, normal_weight: float) -> None:
        self._normal_weight = normal_weight * samples.sided
        self._tree = scipy.spatial.KDTree(self._features(samples), balanced_tree=False)

    def __call__(self, samples: Samples) -> tuple[Array, Array, Array]:
        """Which of `samples` have a match, the index of each one's match, and its distance."""
        distances, nearest = self._tree.query(self._features(samples), distance_upper_bound=_APART / 2)
        found = np.flatnonzero(np.isfinite(distances))
        return found, nearest[found], distances[found]

    def _features(self, samples: Samples) -> Array:
        return np.column_stack([samples.points, self._normal_weight * samples.normals, _APART * samples.groups])


@dataclass(frozen=True, eq=False)
class Pliable:
    """Samples of the template with the modes there, so that a warp moves their normals too."""

    samples: Samples
    modes: Array
    """(n, modes)"""
    slopes: Array
    """(n, d, modes) the modes' derivatives along each axis."""

    @classmethod
    def of(cls, samples: Samples, basis: Basis) -> "Pliable":
        modes, steps = basis(samples.points), 1e-3 * np.eye(samples.points.shape[1])
        return cls(samples, modes, np.stack([(basis(samples.points + step) - modes) / 1e-3 for step in steps], axis=1))

    def warped(self, warp: Warp) -> Samples:
        gradients = warp.pose.matrix.T + self.slopes[..., : len(warp.coefficients)] @ warp.coefficients
        normals = unit(np.linalg.solve(gradients, self.samples.normals[..., None])[..., 0])
        return replace(self.samples, points=warp(self.samples.points, self.modes), normals=normals)


def fit_warp(source: Pliable, target: Samples, stages: Sequence[Stage]) -> Warp:
    """Match both ways, so that no part of either is left out, then minimise the distances between the two.

    A distance is taken along the mean of the two normals, which makes it zero for any two points of one circle
    (Rusinkiewicz 2019): sparse samples then slide freely, and curvature adds no bias.
    """
    points, d = source.samples.points, target.points.shape[1]
    warp = Warp(Pose(np.eye(d), np.zeros(d)), np.zeros((0, d)), np.inf)
    matchers = {weight: Matcher(target, weight) for weight in {stage[2] for stage in stages}}
    for count, tolerance, weight in stages:
        current = source.warped(warp)
        pose = fit_pose(points, current.points)
        forward, backward = matchers[weight](current), Matcher(current, weight)(target)
        ours, theirs = np.append(forward[0], backward[1]), np.append(forward[1], backward[0])
        first, second = current.normals[ours], target.normals[theirs]
        normals = unit(second + first * np.sign(np.einsum("nd,nd->n", first, second))[:, None])
        offsets = target.points[theirs] - pose(points)[ours]
        coefficients = solve(source.modes[ours, :count], offsets, normals, tolerance)
        mismatch = np.mean(np.append(forward[2], backward[2]) ** 2)
        warp = Warp(pose, coefficients, float(mismatch + tolerance**2 * np.sum(coefficients**2)))
    return warp


def solve(modes: Array, offsets: Array, normals: Array, tolerance: float, grip: float = _GRIP) -> Array:
    """The (t, d) C that minimises mean((r . normal)^2 + grip |r|^2) + tolerance^2 |C|^2, r = modes C - offsets."""
    (count, rank), d = modes.shape, offsets.shape[1]
    rows = (modes[:, :, None] * normals[:, None, :]).reshape(count, -1)
    system = rows.T @ rows + np.kron(grip * modes.T @ modes + count * tolerance**2 * np.eye(rank), np.eye(d))
    pull = rows.T @ np.einsum("nd,nd->n", offsets, normals) + grip * (modes.T @ offsets).ravel()
    factor = scipy.linalg.cho_factor(system, check_finite=False)
    return scipy.linalg.cho_solve(factor, pull, check_finite=False).reshape(rank, d)


def _covariance(first: Array, second: Array) -> Array:
    squares = scipy.spatial.distance.cdist(first, second, "sqeuclidean")
    bumps = sum(deviation**2 * np.exp(-squares / (2 * width**2)) for width, deviation in _KERNELS)
    return bumps + _STRETCH**2 * (1 + first @ second.T)
