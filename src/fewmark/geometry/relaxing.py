"""Moving a mesh's vertices towards their neighbours, to take out folds."""

from collections.abc import Callable

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.geometry.boundary import face_normals, unique_edges, unit


def graph(edges: Array, weights: Array, count: int) -> "scipy.sparse.csr_array":
    """A symmetric (count, count) matrix with the weights of (e, 2) edges."""
    one_way = scipy.sparse.csr_array((weights, tuple(edges.T.astype(np.int32))), shape=(count, count))
    return one_way + one_way.T


def neighbour_means(faces: Array, count: int) -> "scipy.sparse.csr_array":
    """The (count, count) matrix that takes the mean of each vertex's neighbours."""
    edges = unique_edges(faces)[0]
    links = graph(edges, np.ones(len(edges)), count)
    return (scipy.sparse.diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links).tocsr()


def turned_from(rest: Array, faces: Array, cosine: float) -> Callable[[Array], Array]:
    """A test of which triangles have turned further than `cosine` from how they lie at `rest`."""
    facing = unit(face_normals(rest, faces))
    return lambda points: np.vecdot(unit(face_normals(points, faces)), facing) < cosine


def unfolded(
    points: Array, rest: Array | float, faces: Array, folded: Callable[[Array], Array], rounds: int, rings: int = 0
) -> Array:
    """Round the triangles that are `folded`, and so many `rings` further, the departure from `rest` is evened out."""
    points, means = points.copy(), None
    for _ in range(rounds):
        loose = np.isin(np.arange(len(points)), faces[folded(points)])
        if not loose.any():
            break
        means = neighbour_means(faces, len(points)) if means is None else means
        for _ in range(rings):
            loose |= means @ loose > 0
        points[loose] += 0.5 * (rest + means @ (points - rest) - points)[loose]
    return points
