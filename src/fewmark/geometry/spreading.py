"""Choosing points that cover a shape."""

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
