"""Repairing and smoothing triangle meshes."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary, Part
from fewmark.errors import FewmarkError
from fewmark.geometry.boundary import directed_edges, face_normals, signed_volume, unique_edges
from fewmark.geometry.mesh import Mesh
from fewmark.geometry.relaxing import graph, neighbour_means

_STRAY = 0.1
"""A loose piece is a slip if it has less than this share of the largest one's area."""
_SMALL_HOLE = 0.8
"""A hole is a slip if its rim is shorter than this, in units of the square root of the mesh's area."""


def repair(mesh: Mesh, name: object) -> tuple[Boundary, list[str]]:
    """One outward-facing surface with no repeated vertices, loose scraps or small holes, and notes on the repairs."""
    vertices, faces = _welded(mesh.vertices, mesh.faces, name)
    faces, pieces = _wound_alike(faces)
    areas = np.bincount(pieces, np.linalg.norm(face_normals(vertices, faces), axis=1))
    if not areas.max() > 0:
        raise FewmarkError(f"{name}: the mesh has no area. Export it again.")
    kept = np.flatnonzero(areas >= _STRAY * areas.max())
    if areas[kept].sum() < areas.sum() / 2 or len(kept) > 64:
        raise FewmarkError(f"{name}: the mesh is in {len(areas):,} loose pieces. Merge its vertices and export it.")
    faces = np.concatenate([_outwards(vertices, faces[pieces == piece]) for piece in kept])
    vertices, faces, holes = _patched(vertices, faces, _SMALL_HOLE * areas[kept].sum() ** 0.5)
    used, faces = np.unique(faces, return_inverse=True)
    repairs = {"loose pieces removed": len(areas) - len(kept), "holes filled": holes}
    notes = list(mesh.notes) + [f"{name}: {what}: {count}" for what, count in repairs.items() if count]
    return Boundary(vertices[used], (Part(1, faces.reshape(-1, 3)),)), notes


def smoothed(boundary: Boundary, rounds: int) -> Boundary:
    """Taubin's filter, which does not shrink what it smooths."""
    means, points = neighbour_means(boundary.faces, len(boundary.points)), boundary.points
    for _ in range(rounds):
        points = points + 0.5 * (means @ points - points)
        points = points - 0.53 * (means @ points - points)
    return Boundary(points, boundary.parts)


def _welded(vertices: Array, faces: Array, name: object) -> tuple[Array, Array]:
    """STL stores each triangle's corners apart, and OBJ does so along texture seams."""
    if not len(faces):
        raise FewmarkError(f"{name}: holds no triangles. Export a surface mesh, not a point cloud.")
    firsts, index = unique_rows(vertices)
    vertices, faces = vertices[firsts], index[faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    if not len(faces):
        raise FewmarkError(f"{name}: the mesh has no area. Export it again.")
    return vertices, faces[unique_rows(np.sort(faces, axis=1))[0]]


def unique_rows(rows: Array) -> tuple[Array, Array]:
    """The first of each distinct row, and which of those each row is. Several times faster than np.unique."""
    order = np.lexsort(rows.T)
    new = np.append(True, (np.diff(rows[order], axis=0) != 0).any(axis=1))
    index = np.empty(len(rows), int)
    index[order] = np.cumsum(new) - 1
    return order[new], index


def _wound_alike(faces: Array) -> tuple[Array, Array]:
    """Triangles turned to agree with their neighbours, and the connected piece that each is in.

    Each triangle is two nodes, as it is and turned over; a piece then falls into two consistent copies.
    """
    count, which, ends = len(faces), unique_edges(faces)[1], directed_edges(faces)
    order = np.argsort(which, kind="stable")
    paired = np.diff(which[order]) == 0
    first, second = order[:-1][paired], order[1:][paired]
    clash = ends[first, 0] == ends[second, 0]
    links = np.concatenate(
        [np.column_stack([first // 3 + count * side, second // 3 + count * (clash ^ side)]) for side in (0, 1)]
    )
    plain, turned = connected_components(graph(links, np.ones(len(links)), 2 * count))[1].reshape(2, -1)
    pieces = np.unique(np.minimum(plain, turned), return_inverse=True)[1]
    odd = plain > turned
    odd ^= (np.bincount(pieces, odd) > np.bincount(pieces) / 2)[pieces]
    return np.where(odd[:, None], faces[:, ::-1], faces), pieces


def _outwards(vertices: Array, faces: Array) -> Array:
    """Turn a piece over if it faces inwards. A sheet too flat to have an inside stays as the file has it."""
    if Part(1, faces).closed:
        return faces if signed_volume(vertices, faces) > 0 else faces[:, ::-1]
    normals, centres = face_normals(vertices, faces), vertices[faces].mean(axis=1)
    areas = np.linalg.norm(normals, axis=1)
    offsets = centres - np.average(centres, axis=0, weights=areas)
    inwards = np.sum(offsets * normals) < -0.1 * areas @ np.linalg.norm(offsets, axis=1)
    return faces[:, ::-1] if inwards else faces


def _patched(vertices: Array, faces: Array, longest: float) -> tuple[Array, Array, int]:
    """Each small hole closed by a fan round its centre, and how many there were."""
    edges = Part(1, faces).rim_faces[:, :2]
    if not len(edges):
        return vertices, faces, 0
    loops = connected_components(graph(edges, np.ones(len(edges)), len(vertices)))[1][edges[:, 0]]
    lengths = np.bincount(loops, np.linalg.norm(vertices[edges[:, 0]] - vertices[edges[:, 1]], axis=1))
    small = lengths[loops] < longest
    holes, hole = np.unique(loops[small], return_inverse=True)
    centres = np.zeros((len(holes), 3))
    np.add.at(centres, hole, vertices[edges[small, 0]] / np.bincount(hole)[hole, None])
    fans = np.column_stack([edges[small, ::-1], len(vertices) + hole])
    return np.concatenate([vertices, centres]), np.concatenate([faces, fans]), len(holes)
