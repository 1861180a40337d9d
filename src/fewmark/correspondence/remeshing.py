"""A boundary redrawn with a given number of vertices, evenly spaced within each label."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary, Part
from fewmark.correspondence.meshes import unique_rows
from fewmark.geometry.boundary import (
    along,
    directed_edges,
    face_normals,
    ring,
    signed_volume,
    sum_at_vertices,
    unique_edges,
)
from fewmark.geometry.relaxing import graph
from fewmark.geometry.spreading import far_apart

USUAL_VERTICES = 1200
_FEWEST_ON_A_CURVE, _FEWEST_ON_A_PIECE, _FEWEST_ON_A_LABEL = 8, 12, 200
_DEEP = 0.7
"""A label's vertices are at most this far apart, in units of its depth."""
_MOST_GRADING = 2.2
"""Between the widest spacing and the closest. Triangles fold where fine meets coarse."""
_CELL_AREA = 0.866
"""Round each vertex, in square spacings."""
_MOST_CANDIDATES = 20_000


def remesh(boundary: Boundary, count: int) -> Boundary:
    """About `count` vertices. Rims, and the lines where parts meet, keep vertices of their own."""
    return _redraw_curves(boundary, count) if boundary.dimensions == 2 else _redraw_surfaces(boundary, count)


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


def needed_vertices(boundary: Boundary) -> int:
    """How many give each label of a surface the spacing that it needs."""
    return round(_vertex_count(boundary, _spacings(boundary)))


def _spacings(boundary: Boundary) -> Array:
    """Between the vertices of each part. Among several labels, a small or thin one needs them closer."""
    usual = (_areas(boundary.points, _each_once(boundary.faces)).sum() / USUAL_VERTICES / _CELL_AREA) ** 0.5
    spacings = np.full(len(boundary.parts), usual)
    for index, part in enumerate(boundary.parts if len(boundary.labels) > 1 else ()):
        area = _areas(boundary.points, part.faces).sum()
        depth = 3 * abs(signed_volume(boundary.points, part.faces)) / area  # a ball's radius
        spacings[index] = np.clip(min(_DEEP * depth, (area / _FEWEST_ON_A_LABEL / _CELL_AREA) ** 0.5), usual / 8, usual)
    return np.minimum(spacings, _MOST_GRADING * spacings.min())


def _at_vertices(boundary: Boundary, spacings: Array) -> Array:
    """(n,) the least spacing of the parts that meet at each vertex."""
    least = np.full(len(boundary.points), spacings.max())
    for part, spacing in zip(boundary.parts, spacings):
        least[part.vertices] = np.minimum(least[part.vertices], spacing)
    return least


def _vertex_count(boundary: Boundary, spacings: Array) -> float:
    sheets = _each_once(boundary.faces)
    local = _at_vertices(boundary, spacings)[sheets].max(axis=1)
    return float(np.sum(_areas(boundary.points, sheets) / local**2) / _CELL_AREA)


def _areas(points: Array, faces: Array) -> Array:
    return np.linalg.norm(face_normals(points, faces), axis=1)


def _redraw_surfaces(boundary: Boundary, count: int) -> Boundary:
    """The dual of a centroidal Voronoi diagram drawn on the surface itself, so thin parts keep both their sides."""
    spacings = _spacings(boundary)
    spacings *= (_vertex_count(boundary, spacings) / count) ** 0.5
    fine = _subdivided(boundary, spacings / 2.5)
    cells = _voronoi(fine, count, spacings)
    duals = _unpinched([_dual(cells[part.faces]) for part in fine.parts])
    used = np.unique(np.concatenate(duals))
    parts = (Part(part.label, np.searchsorted(used, dual)) for part, dual in zip(fine.parts, duals) if len(dual))
    return Boundary(fine.points[used], tuple(parts))


def _voronoi(fine: Boundary, count: int, spacings: Array) -> Array:
    """The seed of each vertex's cell, after Lloyd's relaxation. A crease is divided among its own seeds alone."""
    points, sheets, local = fine.points, _each_once(fine.faces), _at_vertices(fine, spacings)
    edges, which = unique_edges(sheets)
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1) / local[edges].max(axis=1) + 1e-9
    # A rim has one sheet. Where labels meet there are three or more, and some of them belong to two parts.
    around, with_copies = np.bincount(which), np.bincount(unique_edges(fine.faces)[1])
    creased = (around == 1) | ((around > 2) & (with_copies > around))
    surface, creases = graph(edges, lengths, len(points)), graph(edges[creased], lengths[creased], len(points))
    areas = sum_at_vertices(_areas(points, sheets)[:, None], sheets, len(points))[:, 0] / local**2
    parts = [fine.parts[index].vertices for index in np.argsort(spacings, kind="stable")]
    fixed = _crease_seeds(points, creases, parts, min(round(lengths[creased].sum()), count // 2))
    pieces = connected_components(surface)[1]
    seeds = fixed
    for vertices in parts + [np.flatnonzero(pieces == piece) for piece in np.unique(pieces)]:
        seeds = _seeded(points, seeds, vertices, _FEWEST_ON_A_PIECE)
    for vertices in parts:
        seeds = _seeded(points, seeds, vertices, count * areas[vertices].sum() / areas.sum())
    for _ in range(8):
        cells = _cells(surface, seeds)
        seeds = np.union1d(fixed, _centres(points, areas, np.where(np.isin(cells, fixed), -1, cells)))
    cells = _cells(surface, seeds)
    if not len(fixed):
        return cells
    on_creases = _cells(creases, fixed)
    return np.where(on_creases >= 0, on_creases, cells)


def _crease_seeds(points: Array, creases: sparse.csr_array, parts: list[Array], count: int) -> Array:
    """Even along the creases, with one wherever several meet."""
    degrees, lengths = np.diff(creases.indptr), creases.sum(axis=1)
    seeds = corners = np.flatnonzero(degrees > 2)[: count // 2]
    for vertices in parts if count else ():
        seeds = _seeded(points, seeds, vertices[degrees[vertices] > 0], count * lengths[vertices].sum() / lengths.sum())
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


def _seeded(points: Array, seeds: Array, vertices: Array, wanted: float) -> Array:
    """The seeds, with more spread over these vertices until `wanted` lie among them."""
    own = np.intersect1d(seeds, vertices)
    candidates = vertices[:: 1 + len(vertices) // max(_MOST_CANDIDATES, 8 * round(wanted))]
    return np.union1d(seeds, candidates[far_apart(points[candidates], round(wanted) - len(own), taken=points[own])])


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
    return faces[unique_rows(np.sort(faces, axis=1))[0]]


def _subdivided(boundary: Boundary, longest: Array) -> Boundary:
    """Edges halved until none is longer than its parts' `longest`, the longest of each triangle first."""
    points, faces = boundary.points, boundary.faces
    owner = np.repeat(np.arange(len(boundary.parts)), [len(part.faces) for part in boundary.parts])
    while True:
        edges, which = unique_edges(faces)
        limits = np.full(len(edges), np.inf)
        np.minimum.at(limits, which, longest[owner].repeat(3))
        lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1) / limits
        if lengths.max() <= 1:
            return Boundary(points, tuple(Part(p.label, faces[owner == k]) for k, p in enumerate(boundary.parts)))
        long = lengths > max(1, lengths.max() / 2)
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
