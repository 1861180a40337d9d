"""A boundary redrawn with a given number of evenly spaced vertices."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary, Part
from fewmark.correspondence.meshes import graph
from fewmark.geometry.boundary import directed_edges, face_normals, ring, sum_at_vertices, unique_edges

_FEWEST_ON_A_CURVE = 8
_MOST_CANDIDATES = 20_000


def remesh(boundary: Boundary, count: int) -> Boundary:
    """About `count` vertices. Rims, and the lines where parts meet, keep vertices of their own."""
    return _redraw_curves(boundary, count) if boundary.dimensions == 2 else _redraw_surfaces(boundary, count)


def along(line: Array, closed: bool, fractions: Array) -> Array:
    """The points at these fractions of the length of an (n, 2) line."""
    line = np.concatenate([line, line[:1]]) if closed else line
    distance = np.append(0, np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1)))
    wanted = (fractions % 1 if closed else fractions) * distance[-1]
    return np.column_stack([np.interp(wanted, distance, coordinate) for coordinate in line.T])


def farthest_points(points: Array, count: int, taken: Array | None = None) -> Array:
    """The indices of up to `count` of (n, d) points, each as far as can be from those before and from `taken`."""
    columns = np.ascontiguousarray(points.T, np.float32)
    gaps = np.full(len(points), np.inf) if taken is None or not len(taken) else KDTree(taken).query(points)[0] ** 2
    chosen: list[np.intp] = []
    while len(chosen) < count and gaps[index := gaps.argmax()] > 0:
        chosen.append(index)
        np.minimum(gaps, ((columns - columns[:, index, None]) ** 2).sum(axis=0), out=gaps)
    return np.array(chosen, int)


def _redraw_curves(boundary: Boundary, count: int) -> Boundary:
    lengths = np.array([Boundary(boundary.points, (part,)).extent for part in boundary.parts])
    shares = np.diff(np.rint(np.append(0, np.cumsum(lengths)) / lengths.sum() * count)).astype(int)
    lines, parts, start = [], [], 0
    for part, share in zip(boundary.parts, np.maximum(shares, _FEWEST_ON_A_CURVE)):
        fractions = np.linspace(0, 1, share, endpoint=not part.closed)
        lines.append(along(boundary.points[part.vertices], part.closed, fractions))
        parts.append(Part(part.label, ring(start + np.arange(share), part.closed)))
        start += share
    return Boundary(np.concatenate(lines), tuple(parts))


def _redraw_surfaces(boundary: Boundary, count: int) -> Boundary:
    """The dual of a centroidal Voronoi diagram drawn on the surface itself, so thin parts keep both their sides."""
    area = np.linalg.norm(face_normals(boundary.points, _each_once(boundary.faces)), axis=1).sum()
    spacing = (area / count / 0.866) ** 0.5
    fine = _subdivided(boundary, spacing / 2.5)
    cells = _voronoi(fine, count, spacing)
    duals = _unpinched([_dual(cells[part.faces]) for part in fine.parts])
    used = np.unique(np.concatenate(duals))
    parts = (Part(part.label, np.searchsorted(used, dual)) for part, dual in zip(fine.parts, duals) if len(dual))
    return Boundary(fine.points[used], tuple(parts))


def _voronoi(fine: Boundary, count: int, spacing: float) -> Array:
    """The seed of each vertex's cell, after Lloyd's relaxation. A crease is divided among its own seeds alone."""
    points, sheets = fine.points, _each_once(fine.faces)
    edges, which = unique_edges(sheets)
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1) + 1e-9 * spacing
    # A rim has one sheet. Where labels meet there are three or more, and some of them belong to two parts.
    around, with_copies = np.bincount(which), np.bincount(unique_edges(fine.faces)[1])
    creased = (around == 1) | ((around > 2) & (with_copies > around))
    surface, creases = graph(edges, lengths, len(points)), graph(edges[creased], lengths[creased], len(points))
    areas = sum_at_vertices(np.linalg.norm(face_normals(points, sheets), axis=1)[:, None], sheets, len(points))[:, 0]
    fixed = _crease_seeds(points, creases, min(round(lengths[creased].sum() / spacing), count // 2))
    seeds = _first_seeds(fine, fixed, count, connected_components(surface)[1])
    for _ in range(8):
        cells = _cells(surface, seeds)
        seeds = np.union1d(fixed, _centres(points, areas, np.where(np.isin(cells, fixed), -1, cells)))
    cells = _cells(surface, seeds)
    if not len(fixed):
        return cells
    on_creases = _cells(creases, fixed)
    return np.where(on_creases >= 0, on_creases, cells)


def _crease_seeds(points: Array, creases: sparse.csr_array, count: int) -> Array:
    """Even along the creases, with one wherever several meet."""
    degrees = np.diff(creases.indptr)
    corners, others = np.flatnonzero(degrees > 2)[: count // 2], np.flatnonzero(degrees)
    seeds = np.union1d(corners, others[farthest_points(points[others], count - len(corners), points[corners])])
    for _ in range(4 if len(seeds) else 0):
        cells = _cells(creases, seeds)
        seeds = np.union1d(
            corners, _centres(points, np.ones(len(points)), np.where(np.isin(cells, corners), -1, cells))
        )
    return seeds


def _unpinched(parts: list[Array]) -> list[Array]:
    """Collapse each edge that has more than two of a part's triangles: a tunnel or a fin too fine for the mesh."""
    for _ in range(10):
        pinched = np.concatenate([edges[np.bincount(which) > 2] for edges, which in map(unique_edges, parts)])
        if not len(pinched):
            break
        merged = np.arange(np.concatenate(parts).max() + 1)
        merged[pinched[:, 1]] = pinched[:, 0]
        parts = [_dual(merged[faces]) for faces in parts]
    return parts


def _first_seeds(fine: Boundary, fixed: Array, count: int, pieces: Array) -> Array:
    """Spread over the whole, with enough on each part and on each piece to give it a surface."""
    seeds = fixed
    for vertices in [part.vertices for part in fine.parts] + [np.flatnonzero(pieces == k) for k in np.unique(pieces)]:
        own = np.intersect1d(seeds, vertices)
        seeds = np.union1d(seeds, vertices[farthest_points(fine.points[vertices], 12 - len(own), fine.points[own])])
    candidates = np.arange(0, len(fine.points), 1 + len(fine.points) // max(_MOST_CANDIDATES, 8 * count))
    more = farthest_points(fine.points[candidates], count - len(seeds), fine.points[seeds])
    return np.union1d(seeds, candidates[more])


def _cells(links: Array, seeds: Array) -> Array:
    """Each vertex's nearest seed along the links; negative where it reaches none."""
    return dijkstra(links, indices=seeds, min_only=True, return_predecessors=True)[2]


def _centres(points: Array, areas: Array, cells: Array) -> Array:
    """The vertex of each cell that lies nearest to its centroid."""
    members = np.flatnonzero(cells >= 0)
    cell, weights = np.unique(cells[members], return_inverse=True)[1], areas[members] + 1e-12 * areas.max()
    sums = np.column_stack([np.bincount(cell, weights * coordinate) for coordinate in points[members].T])
    gaps = ((points[members] - (sums / np.bincount(cell, weights)[:, None])[cell]) ** 2).sum(axis=1)
    order = np.lexsort([gaps, cell])
    return members[order[np.diff(cell[order], prepend=-1) > 0]]


def _dual(corners: Array) -> Array:
    """The triangles that span three cells, less any pair that lies back to back."""
    corners = corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
    rising = (corners < np.roll(corners, -1, axis=1)).sum(axis=1) == 2
    triangles, which = np.unique(np.sort(corners, axis=1), axis=0, return_inverse=True)
    net = np.bincount(which.ravel(), np.where(rising, 1, -1))
    return np.concatenate([triangles[net > 0], triangles[net < 0, ::-1]]).astype(int)


def _each_once(faces: Array) -> Array:
    """Without the second copy of the triangles that two parts share."""
    ordered = np.sort(faces, axis=1)
    order = np.lexsort(ordered.T)
    return faces[order[np.append(True, np.diff(ordered[order], axis=0).any(axis=1))]]


def _subdivided(boundary: Boundary, longest: float) -> Boundary:
    """Edges halved until none is longer than `longest`, the longest of each triangle first."""
    points, faces = boundary.points, boundary.faces
    owner = np.repeat(np.arange(len(boundary.parts)), [len(part.faces) for part in boundary.parts])
    while True:
        edges, which = unique_edges(faces)
        lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
        if lengths.max() <= longest:
            return Boundary(points, tuple(Part(p.label, faces[owner == k]) for k, p in enumerate(boundary.parts)))
        long = lengths > max(longest, lengths.max() / 2)
        middles = np.where(long, len(points) + np.cumsum(long) - 1, -1)[which].reshape(-1, 3)
        points = np.concatenate([points, points[edges[long]].mean(axis=1)])
        for _ in range(3):
            faces, middles, owner = _split(points, faces, middles, owner)


def _split(points: Array, faces: Array, middles: Array, owner: Array) -> tuple[Array, Array, Array]:
    """Cut each triangle at the longest of its edges that has a middle vertex; (f, 3) `middles` is -1 for the rest."""
    cut = (middles >= 0).any(axis=1)
    lengths = np.linalg.norm(np.diff(points[directed_edges(faces[cut])], axis=1)[:, 0], axis=1).reshape(-1, 3)
    turn = (np.where(middles[cut] >= 0, lengths, -1).argmax(axis=1)[:, None] + np.arange(3)) % 3
    (a, b, c), (ab, bc, ca) = (np.take_along_axis(rows[cut], turn, axis=1).T for rows in (faces, middles))
    none = np.full(len(a), -1)
    return (
        np.concatenate([faces[~cut], np.column_stack([a, ab, c]), np.column_stack([ab, b, c])]),
        np.concatenate([middles[~cut], np.column_stack([none, none, ca]), np.column_stack([none, bc, none])]),
        np.concatenate([owner[~cut], owner[cut], owner[cut]]),
    )
