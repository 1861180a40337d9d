"""Similarity and rigid poses in any dimension."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.geometry.rotations import best_rotations


class Pose(NamedTuple):
    """The map x -> matrix x + shift. The matrix is a scaled rotation, or a scaled reflection for a mirror image."""

    matrix: Array
    shift: Array

    def __call__(self, points: Array) -> Array:
        return points @ self.matrix.T + self.shift

    @property
    def scale(self) -> float:
        return math.hypot(*self.matrix.tolist()[0])

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)

    def inverse(self) -> "Pose":
        matrix = self.matrix.T / self.scale**2
        return Pose(matrix, -matrix @ self.shift)


def procrustes_rotation(cross: Array, mirrored: Array | bool | None = False) -> Array:
    """The (..., d, d) orthogonal R that bring `source @ R` nearest to `target`, from cross = source.T @ target.

    mirrored: whether R is a reflection, for all or (...) for each; None takes whichever hand fits better.
    The agreement that R reaches is sum(cross * R); over |source|^2, that is the best scale.
    """
    if mirrored is False:
        return best_rotations(cross.reshape(-1, *cross.shape[-2:])).reshape(cross.shape)
    flips = np.ones((*cross.shape[:-1], 1))
    flips[..., 0, 0] = np.where(np.linalg.det(cross) < 0 if mirrored is None else mirrored, -1, 1)
    return flips * procrustes_rotation(flips * cross)


def fit_pose(
    source: Array, target: Array, weights: Array | None = None, scaling: bool = True, mirrored: bool = False
) -> Pose:
    """The pose that minimises sum w |pose(source) - target|^2, over the points that both have.

    source, target: (n, d), NaN where missing. weights: (n,). One shared point gives a pure shift.
    """
    known = np.isfinite(source + target).all(axis=1)
    weight = np.ones(known.sum()) if weights is None else weights[known]
    weight = weight / weight.sum()
    source_centre, target_centre = weight @ source[known], weight @ target[known]
    centred = source[known] - source_centre
    spread = weight @ (centred**2).sum(axis=1)
    cross = (centred * weight[:, None]).T @ (target[known] - target_centre)
    turn = procrustes_rotation(cross, mirrored)
    agreement = np.vdot(cross, turn)
    matrix = np.ascontiguousarray(turn.T) * (agreement / spread if scaling and agreement > 0 else 1.0)
    return Pose(matrix, target_centre - matrix @ source_centre)


def pose_directions(shape: Array, scaling: bool = True) -> Array:
    """(k, n, d) orthonormal displacements that only move, turn or scale `shape`; the d shifts come first."""
    count, dimensions = shape.shape
    centred = shape - shape.mean(axis=0)
    shifts = np.broadcast_to(np.eye(dimensions)[:, None, :], (dimensions, count, dimensions)) / np.sqrt(count)
    changes = [centred] if scaling else []
    for first, second in combinations(range(dimensions), 2):
        turn = np.zeros_like(centred)
        turn[:, first], turn[:, second] = -centred[:, second], centred[:, first]
        changes.append(turn)
    # A turn about the line of collinear points moves nothing, and is left out.
    _, values, directions = np.linalg.svd(np.reshape(changes, (len(changes), -1)), full_matrices=False)
    return np.concatenate([shifts, directions[values > 1e-9 * values[0]].reshape(-1, count, dimensions)])


def rotation(angle: float, dimensions: int = 2, plane: tuple[int, int] = (0, 1)) -> Array:
    """(d, d) turn by `angle` radians from the plane's first axis towards its second."""
    matrix = np.eye(dimensions)
    matrix[np.ix_(plane, plane)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    return matrix


def diagonal(points: Array) -> float:
    """The length of the diagonal of the bounding box of (n, d) points, missing ones aside."""
    return float(np.linalg.norm(np.nanmax(points, axis=0) - np.nanmin(points, axis=0)))
