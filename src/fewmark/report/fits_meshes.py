"""A fit on a mesh or a point cloud, seen from six sides."""

import math
from pathlib import Path

import numpy as np
import PIL.Image
from scipy.ndimage import gaussian_gradient_magnitude, minimum_filter

from fewmark.arrays import Array
from fewmark.compiled import kernel
from fewmark.data.specimen import Specimen
from fewmark.image.mesh_files import read_mesh
from fewmark.report.fits_panels import View, marks, panel, ranked, scale_bar

_X, _Y, _Z = np.eye(3)
_SCREENS = ((_X, _Y), (_X, -_Y), (_X, _Z), (-_X, _Z), (_Y, _Z), (-_Y, _Z))
_CAMERAS = [np.array([right, down, np.cross(right, down)]) for right, down in _SCREENS]
"""Along the principal axes: the directions to the right, down, and away from the eye."""
_FINE = 2
"""Surfaces are drawn this many times too large and then shrunk, for smooth edges."""
_SUNK = 0.02
"""A landmark is hidden if it lies this share of the picture's width behind the surface."""


def mesh_view(specimen: Specimen, path: Path, side: int) -> View:
    """The whole mesh, turned by its landmarks so that all specimens are seen alike."""
    mesh, chosen = read_mesh(path), ranked(specimen)
    known = specimen.points[np.isfinite(specimen.points).all(axis=1)]
    axes = _principal_axes(known if len(known) > 2 else mesh.vertices)
    vertices, points = mesh.vertices @ axes.T, specimen.points @ axes.T
    framed = np.vstack([vertices, known @ axes.T])
    middle, zoom = (framed.min(axis=0) + framed.max(axis=0)) / 2, side / np.ptp(framed, axis=0).max() / 1.08
    pictures, places, hidden = [], [], []
    for camera in _CAMERAS:
        corners, seen = ((each - middle) @ camera.T * zoom + side / 2 for each in (vertices, points))
        depths = _depth_map(corners * _FINE, mesh.faces, side * _FINE)
        columns, rows = np.nan_to_num(seen[:, :2] * _FINE).astype(int).T
        pictures.append(_shaded(depths).reduce(_FINE))
        places.append(seen[:, :2])
        hidden.append(seen[:, 2] > depths[rows, columns] / _FINE + _SUNK * side)
    inside, bar = np.all(hidden, axis=0), scale_bar(side, zoom, specimen.unit or "units")
    panels = []
    for picture, flat, behind in zip(pictures, places, hidden):
        # What no side shows is drawn faintly on all of them.
        dots = [dot for dot in marks(specimen, chosen, flat, zoom, inside) if inside[dot[0]] or not behind[dot[0]]]
        panels.append(panel(picture, marks=dots, lines=[], bar=bar))
    return {"panels": panels}


def _principal_axes(points: Array) -> Array:
    """(3, 3) rows of a rotation. The points' order settles which way the first two run."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1].T[:0:-1]
    axes = axes * np.where(axes @ (np.arange(len(points)) @ centred) < 0, -1, 1)[:, None]
    return np.vstack([axes, np.cross(*axes)])


def _depth_map(vertices: Array, faces: Array, side: int) -> Array:
    """(side, side) the depth of the nearest surface, or infinity. Vertices are in pixels, and all within view."""
    depths = np.full((side, side), np.inf)
    if len(faces):
        _draw_triangles(vertices, faces, depths)
        return depths
    np.minimum.at(depths, tuple(vertices[:, 1::-1].astype(int).T), vertices[:, 2])
    return minimum_filter(depths, math.ceil(2.2 * side / math.sqrt(len(vertices))))  # dots large enough to touch


@kernel
def _draw_triangles(vertices: Array, faces: Array, depths: Array) -> None:
    """A z-buffer: at each pixel's centre, the least depth of any triangle, by barycentric interpolation."""
    for face in faces:
        (ax, ay, az), (bx, by, bz), (cx, cy, cz) = vertices[face[0]], vertices[face[1]], vertices[face[2]]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        for row in range(math.ceil(min(ay, by, cy) - 0.5), math.floor(max(ay, by, cy) + 0.5)):
            for column in range(math.ceil(min(ax, bx, cx) - 0.5), math.floor(max(ax, bx, cx) + 0.5)):
                x, y = column + 0.5 - ax, row + 0.5 - ay
                b, c = (x * (cy - ay) - y * (cx - ax)) / area, (y * (bx - ax) - x * (by - ay)) / area
                if b >= 0 and c >= 0 and b + c <= 1:
                    depths[row, column] = min(depths[row, column], az + b * (bz - az) + c * (cz - az))


def _shaded(depths: Array) -> PIL.Image.Image:
    """Lit from the eye, and darker with distance."""
    covered = np.isfinite(depths)
    filled = np.where(covered, depths, len(depths)).astype(np.float32)
    facing = 1 / np.hypot(1, gaussian_gradient_magnitude(filled, 0.8))
    light = (0.2 + 0.8 * facing) * (1.15 - 0.6 * filled / len(depths))
    return PIL.Image.fromarray(np.where(covered, 210 * light, 22).astype(np.uint8))
