"""Curves and triangle meshes: normals, lengths, areas and edges."""

from collections.abc import Sequence

import numpy as np

from fewmark.arrays import Array


def curve_normals(points: Array, indices: Sequence[int] | Array, closed: bool) -> Array:
    """(len(indices), 2) unit normals of the curve through (n, 2) points; zero where it has no direction.

    Those of a closed curve point outwards, whichever way round it runs.
    """
    curve = np.asarray(points, float)[np.asarray(indices)]
    padded = np.concatenate([curve[-1:], curve, curve[:1]] if closed else [curve[:1], curve, curve[-1:]])
    tangents = padded[2:] - padded[:-2]
    outwards = -1 if closed and signed_area(curve) < 0 else 1
    return unit(tangents[:, ::-1] * [outwards, -outwards])


def surface_normals(points: Array, faces: Array) -> Array:
    """(n, 3) unit normals at (n, 3) vertices, weighted by area; zero at a vertex of no face."""
    return unit(sum_at_vertices(face_normals(points, faces), faces, len(points)))


def face_normals(points: Array, faces: Array) -> Array:
    """(f, 3) normals, each as long as its triangle's area. For (f, 2) segments in 2-D, as long as the segment."""
    first = points[faces[:, 1]] - points[faces[:, 0]]
    if faces.shape[1] == 2:
        return first[:, ::-1] * [1, -1]
    return np.cross(first, points[faces[:, 2]] - points[faces[:, 0]]) / 2


def sum_at_vertices(values: Array, faces: Array, count: int) -> Array:
    """(count, k) sums of (f, k) values over the faces at each vertex."""
    corners = faces.ravel()
    return np.column_stack([np.bincount(corners, np.repeat(column, faces.shape[1]), count) for column in values.T])


def arc_lengths(line: Array) -> Array:
    """(n,) the distance to each point along an (n, d) line."""
    return np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())


def at_lengths(line: Array, distances: Array) -> Array:
    """The points at these distances along an (n, d) line."""
    own = arc_lengths(line)
    return np.column_stack([np.interp(distances, own, axis) for axis in line.T])


def along(line: Array, closed: bool, fractions: Array) -> Array:
    """The points at these fractions of the length of an (n, d) line. A closed one goes on from its end to its start."""
    line = np.concatenate([line, line[:1]]) if closed else line
    return at_lengths(line, (fractions % 1 if closed else fractions) * arc_lengths(line)[-1])


def signed_area(polygon: Array) -> float:
    """The area inside (n, 2) points: positive if they turn from x towards y."""
    x, y = (polygon - polygon[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def signed_volume(points: Array, faces: Array) -> float:
    """What closed triangles (or segments, in 2-D) enclose: positive if they face outwards."""
    centred = points[faces[:, 0]] - points[faces[0, 0]]
    return float(np.sum(centred * face_normals(points, faces))) / points.shape[1]


def ring(indices: Sequence[int] | Array, closed: bool = True) -> Array:
    """(f, 2) segments from each index to the next."""
    segments = np.column_stack([indices, np.roll(indices, -1)])
    return segments if closed else segments[:-1]


def directed_edges(faces: Array) -> Array:
    """(3 f, 2): edge 3 i + k runs from corner k of triangle i to the next corner."""
    return np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1).reshape(-1, 2)


def unique_edges(faces: Array) -> tuple[Array, Array]:
    """The (e, 2) undirected edges, and for each of `directed_edges` which of them it is."""
    ends = np.sort(directed_edges(faces), axis=1).astype(np.int64)
    _, first, which = np.unique(ends[:, 0] << 32 | ends[:, 1], return_index=True, return_inverse=True)
    return ends[first], which


def rim(faces: Array) -> Array:
    """The vertices where a surface or a curve ends; none if it is closed."""
    if faces.shape[1] == 2:
        return np.flatnonzero(np.bincount(faces.ravel()) == 1)
    edges, which = unique_edges(faces)
    return np.unique(edges[np.bincount(which) == 1])


def unit(vectors: Array) -> Array:
    """(..., d) vectors scaled to length one; zero vectors stay zero."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)
