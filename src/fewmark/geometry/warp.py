"""Thin-plate splines in 2-D and 3-D (Bookstein 1989)."""

import numpy as np

from fewmark.arrays import Array


def warp(points: Array, source: Array, target: Array) -> Array:
    """Move `points` by the map of least bending that takes `source` to `target`.

    points: (p, d). source: (n, d). target: (n, d), or (k, n, d) for k maps at once. Returns (p, d) or (k, p, d).
    Coincident source points go to the mean of their targets.
    """
    centre = source.mean(axis=0)
    size = np.linalg.norm(source - centre)
    points, source, target = (points - centre) / size, (source - centre) / size, (target - centre) / size
    weights = bending_matrix(source) @ (target - source)
    # Fitting the displacement leaves space unmoved across a flat source, where the landmarks say nothing.
    affine = np.linalg.pinv(_affine_terms(source), rtol=1e-10) @ (target - source - _kernel(source, source) @ weights)
    return (points + _kernel(points, source) @ weights + _affine_terms(points) @ affine) * size + centre


def bending_matrix(source: Array) -> Array:
    """(n, n) B such that trace(Y' B Y) is the bending energy of the spline from `source` (n, d) to Y."""
    left, strengths, _ = np.linalg.svd(_affine_terms(source - source.mean(axis=0)))
    non_affine = left[:, np.count_nonzero(strengths > 1e-10 * strengths[0]) :]
    compliance = non_affine.T @ _kernel(source, source) @ non_affine
    return non_affine @ np.linalg.pinv(compliance, rtol=1e-12, hermitian=True) @ non_affine.T


def bending_energy(source: Array, target: Array) -> Array:
    """The energy of the spline from `source` (n, d) to `target`, which is (n, d) or (k, n, d)."""
    return np.sum(target * (bending_matrix(source) @ target), axis=(-2, -1))


def _kernel(points: Array, source: Array) -> Array:
    """(p, n): r^2 log r in the plane, -r in space."""
    squared = sum(np.subtract.outer(mine, theirs) ** 2 for mine, theirs in zip(points.T, source.T))
    if source.shape[1] == 3:
        return -np.sqrt(squared)
    return 0.5 * squared * np.log(np.maximum(squared, 1e-300))


def _affine_terms(points: Array) -> Array:
    return np.column_stack([np.ones(len(points)), points])
