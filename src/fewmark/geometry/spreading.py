"""How a shape's points are spread."""

import numpy as np

from fewmark.arrays import Array


def far_apart(points: Array, most: int, gap: float = 0.0) -> Array:
    """Indices into (n, d) points, each the farthest from those before it, until all the rest lie within `gap`."""
    chosen, squares = [0], np.full(len(points), np.inf)
    while len(chosen) < min(most, len(points)):
        offsets = points - points[chosen[-1]]
        squares = np.minimum(squares, np.einsum("nd,nd->n", offsets, offsets))
        squares[chosen[-1]] = -1
        if squares.max() < gap**2:
            break
        chosen.append(int(squares.argmax()))
    return np.array(chosen)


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
