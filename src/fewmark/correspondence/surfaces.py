"""The last step in 3-D: each vertex of the warped template settles onto the specimen's surface."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary
from fewmark.geometry.boundary import face_normals, sum_at_vertices, surface_normals, unit
from fewmark.geometry.deformation import Matcher
from fewmark.geometry.relaxing import neighbour_means, turned_from, unfolded

_STIFFNESSES = (8.0, 2.0, 0.6, 0.2)
_PASSES = 3


def settle(warped: Boundary, target: Boundary) -> Array:
    """(n, 3) vertices on `target`, by the displacement from `warped` that varies least from vertex to vertex."""
    count, means = len(warped.points), neighbour_means(warped.faces, len(warped.points))
    dense, sparser = (
        target.sample(times * count, least={part.label: times * len(part.vertices) // 2 for part in warped.parts})
        for times in (5, 2)
    )
    spacing = (target.extent / count) ** 0.5
    onto_target, points = Matcher(dense, spacing), warped.points
    identity, smooth_normals = sparse.eye_array(count), warped.at_vertices()[1].normals
    for stiffness in _STIFFNESSES:
        smooth = splu((identity + stiffness * (identity - means)).tocsc()).solve
        for _ in range(_PASSES):
            vertices, current = replace(warped, points=points).at_vertices()
            forward, backward = onto_target(current), Matcher(current, spacing)(sparser)
            ours = vertices[np.append(forward[0], backward[1])]
            goals = np.concatenate([dense.points[forward[1]], sparser.points[backward[0]]])
            normals = np.concatenate([dense.normals[forward[1]], sparser.normals[backward[0]]])
            # Leaning on the warp's smooth normals keeps the steps of a mask from pushing vertices sideways.
            directions = unit(normals + 2 * smooth_normals[np.append(forward[0], backward[1])])
            pulls = directions * np.einsum("nd,nd->n", goals - points[ours], normals)[:, None]
            sums = sum_at_vertices(np.column_stack([pulls, np.ones(len(ours))]), ours[:, None], count)
            points = warped.points + smooth(points + sums[:, :3] / np.maximum(sums[:, 3:], 1) - warped.points)
    return _without_folds(points, warped)


def flipped(surface: Boundary, margin: float = 0.0) -> Array:
    """Which of its triangles face against the surface around them, by a cosine below `margin`."""
    cosines = []
    for part in surface.parts:
        around = unit(surface_normals(surface.points, part.faces)[part.faces].sum(axis=1))
        cosines.append(np.einsum("fd,fd->f", unit(face_normals(surface.points, part.faces)), around))
    return np.concatenate(cosines) < margin


def _without_folds(points: Array, warped: Boundary) -> Array:
    """Folds are first relaxed towards the warp's own shape.

    Stubborn ones are then flattened, in a patch that widens, since a fold at a sharp edge needs room to open.
    """
    faces, turned = warped.faces, turned_from(warped.points, warped.faces, 0.1)

    def folded(points: Array, margin: float = 0.05) -> Array:
        return flipped(replace(warped, points=points), margin)

    points = unfolded(points, warped.points, faces, lambda now: folded(now, 0.2) | turned(now), 20)
    for rings, rounds in enumerate((20, 40, 20)):
        points = unfolded(points, 0.0, faces, folded, rounds, rings)
    return points
