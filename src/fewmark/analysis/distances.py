"""Procrustes distances between shapes (Dryden & Mardia 2016, chapter 4). None of them allows a reflection."""

from typing import Literal

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import procrustes_rotation

Kind = Literal["riemannian", "partial", "full"]


def procrustes_distances(shapes: Array, others: Array | None = None, kind: Kind = "riemannian") -> Array:
    """(m, k) from each of `shapes` (m, n, d) to each of `others` (k, n, d), by default to each other.

    With rho the Riemannian distance, the partial one is 2 sin(rho / 2) and the full one sin(rho).
    """
    if kind not in ("riemannian", "partial", "full"):
        raise FewmarkError(f"A Procrustes distance is 'riemannian', 'partial' or 'full', not {kind!r}.")
    first = _preshapes(shapes)
    second = first if others is None else _preshapes(others)
    size = max(1, 200_000 // len(second))
    cosines = np.concatenate([_cosines(first[start : start + size], second) for start in range(0, len(first), size)])
    angles = np.arccos(np.minimum(cosines, 1))
    if others is None:
        np.fill_diagonal(angles, 0)
    return from_riemannian(angles, kind)


def from_riemannian(angles: Array, kind: Kind) -> Array:
    return angles if kind == "riemannian" else np.sin(angles) if kind == "full" else 2 * np.sin(angles / 2)


def _preshapes(shapes: Array) -> Array:
    shapes = np.asarray(shapes, dtype=float)
    if shapes.ndim != 3 or not np.isfinite(shapes).all():
        raise FewmarkError("Distances need complete shapes, in an (m, n, d) array. Impute missing landmarks first.")
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=(1, 2), keepdims=True)


def _cosines(first: Array, second: Array) -> Array:
    """(m, k): the largest inner product over all rotations."""
    cross = np.tensordot(first, second, (1, 1)).transpose(0, 2, 1, 3)
    return np.einsum("mkij,mkij->mk", cross, procrustes_rotation(cross))
