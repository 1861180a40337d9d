"""How a shape's points are spread."""

import numpy as np
import scipy

from fewmark.arrays import Array


def far_apart(points: Array, most: int, gap: float = 0.0, taken: Array | None = None) -> Array:
    """Indices into (n, d) points, each the farthest from those before it, until all the rest lie within `gap`.

    The first is point 0, or else the farthest from the (t, d) points that are `taken` already.
    """
    columns, chosen = np.ascontiguousarray(points.T), list[int]()
    squares = np.full(len(points), np.inf)
    if taken is not None and len(taken):
        squares = scipy.spatial.KDTree(taken).query(points)[0] ** 2
    while len(chosen) < min(most, len(points)) and squares[index := int(squares.argmax())] >= gap**2:
        chosen.append(index)
        offsets = columns - columns[:, index, None]
        np.minimum(squares, np.einsum("dn,dn->n", offsets, offsets), out=squares)
        squares[index] = -1
    return np.array(chosen, int)


def bounds(points: Array) -> Array:
    """(2, d) the lowest and highest corner of (n, d) points."""
    return np.array([points.min(axis=0), points.max(axis=0)])


def square_distances(points: Array, others: Array) -> Array:
    """(a, b) between two sets of points."""
    return np.vecdot(points, points)[:, None] + np.vecdot(others, others) - 2 * points @ others.T


def mirror_normals(shape: Array) -> Array:
    """(k, d) normals of the mirrors in which a centred shape might be symmetric: any line, or a principal plane."""
    angles = np.arange(36) * np.pi / 36
    return (
        np.stack([np.cos(angles), np.sin(angles)], 1) if shape.shape[1] == 2 else np.linalg.eigh(shape.T @ shape)[1].T
    )
