"""What a scheme's curves and surfaces bound: normals, label images, areas, volumes and meshes."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from fewmark.arrays import AnyPath, Array
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.files import replacing
from fewmark.geometry.boundary import curve_normals, rim, ring, signed_volume, surface_normals
from fewmark.geometry.fill import fill
from fewmark.image.extra import medical_library
from fewmark.image.grid import Image

MESH_ENDINGS = (".ply", ".stl", ".obj", ".off")


def normals(scheme: Scheme, points: Array) -> Array:
    """(n, d) unit normals at (n, d) points; NaN for landmarks on no curve or surface."""
    result = np.full(points.shape, np.nan)
    if points.shape[1] == 2:
        for curve in scheme.curves:
            result[list(curve.indices)] = curve_normals(points, curve.indices, curve.closed)
    else:
        for surface in scheme.surfaces:
            result[surface.faces] = surface_normals(points, surface.faces)[surface.faces]
    result[~result.any(axis=1)] = np.nan
    return result


def boundaries(scheme: Scheme, dimensions: int) -> list[tuple[int, Array]]:
    """Each region's label with its (f, d) segments or triangles.

    Where the scheme labels nothing, its closed curves or closed surfaces are numbered from 1.
    """
    if dimensions == 2:
        parts = [(curve.label, ring(curve.indices)) for curve in scheme.curves if curve.closed]
    else:
        parts = [(part.label, part.faces) for part in scheme.surfaces if part.label or not len(rim(part.faces))]
    labelled = [(label, faces) for label, faces in parts if label]
    return labelled or [(number, faces) for number, (_, faces) in enumerate(parts, 1)]


def rasterise(scheme: Scheme, points: Array, like: Image) -> Array:
    """A label image on the grid of `like`. A region with a missing point stays empty; a smaller one lies on top."""
    parts = boundaries(scheme, like.dimensions)
    labels = np.zeros(like.pixels.shape, np.min_scalar_type(max((label for label, _ in parts), default=1)))
    indices = like.to_indices(points)
    whole = [(label, faces) for label, faces in parts if np.isfinite(indices[faces]).all()]
    for label, faces in sorted(whole, key=lambda part: -abs(signed_volume(indices, part[1]))):
        window, inside = fill(indices, faces, labels.shape)
        labels[window][inside] = label
    return labels


def measure(scheme: Scheme, points: Array) -> dict[int, float]:
    """The area or volume that each label's boundaries enclose, in the points' units; NaN where one is missing."""
    totals: dict[int, float] = defaultdict(float)
    for label, faces in boundaries(scheme, points.shape[1]):
        totals[label] += abs(signed_volume(points, faces))
    return dict(totals)


def write_mesh(scheme: Scheme, points: Array, path: AnyPath) -> None:
    """Write all the surfaces over (n, 3) points as one mesh, whose vertices are the landmarks in order."""
    if Path(path).suffix.lower() not in MESH_ENDINGS:
        raise FewmarkError(f"{path}: is not a mesh's name. End it in one of {', '.join(MESH_ENDINGS)}.")
    if not scheme.surfaces or not np.isfinite(points).all():
        raise FewmarkError(f"{path}: a mesh needs faces and every point. Use landmarks made from masks or meshes.")
    faces = np.concatenate([surface.faces for surface in scheme.surfaces])
    mesh = medical_library("trimesh", path).Trimesh(points, faces, process=False)
    with replacing(path) as scratch:
        mesh.export(scratch, Path(path).suffix.lower()[1:])
