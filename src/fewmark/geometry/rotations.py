"""The best rotation for each of many cross-covariance matrices at once."""

import numpy as np

from fewmark.arrays import Array

_FEW = 100


def best_rotations(cross: Array) -> Array:
    """The (m, d, d) proper rotations R that bring `source @ R` nearest to `target`, from source.T @ target."""
    if cross.shape[1] == 2:
        angles = np.arctan2(cross[:, 0, 1] - cross[:, 1, 0], cross[:, 0, 0] + cross[:, 1, 1])
        cos, sin = np.cos(angles), np.sin(angles)
        return np.stack([cos, sin, -sin, cos], axis=1).reshape(-1, 2, 2)
    return _by_newton(cross) if cross.shape[1] == 3 and len(cross) > _FEW else _by_svd(cross)


def _by_svd(cross: Array) -> Array:
    left, _, right = np.linalg.svd(cross)
    left[:, :, -1] *= np.sign(np.linalg.det(left @ right))[:, None]
    return left @ right


def _by_newton(cross: Array) -> Array:
    """Newton's iteration for the polar factor, ten times as fast as an SVD each. Flat or mirrored cases get the SVD."""
    turns = np.ascontiguousarray(cross.transpose(1, 2, 0))
    with np.errstate(all="ignore"):
        turns = turns / np.sqrt((turns**2).sum(axis=(0, 1)))
        # Adding the cofactors keeps the best rotation, and makes a flat or mirrored matrix a proper one.
        turns = turns + _cofactors(turns)
        sound = np.ones(len(cross), dtype=bool)
        for _ in range(12):
            cofactors = _cofactors(turns)
            determinants = (turns[0] * cofactors[0]).sum(axis=0)
            sound &= determinants > 1e-9
            scales = np.cbrt(determinants)
            previous, turns = turns, turns * (0.5 / scales) + cofactors * (0.5 * scales / determinants)
            moving = np.abs(turns - previous).max(axis=(0, 1)) > 1e-8
            if not (moving & sound).any():
                break
    rotations = np.ascontiguousarray(turns.transpose(2, 0, 1))
    rotations[moving | ~sound] = _by_svd(cross[moving | ~sound])
    return rotations


def _cofactors(matrices: Array) -> Array:
    """Of (3, 3, m) matrices."""
    cofactors = np.empty_like(matrices)
    for row, column in np.ndindex(3, 3):
        a, b, c, d = row - 2, row - 1, column - 2, column - 1
        cofactors[row, column] = matrices[a, c] * matrices[b, d] - matrices[a, d] * matrices[b, c]
    return cofactors
