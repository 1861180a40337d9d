"""What a scheme's curves and surfaces bound: normals, label images, areas, volumes and meshes."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewmark.arrays import AnyPath, Array
from fewmark.data.scheme import Curve, Scheme, Surface
from fewmark.errors import FewmarkError
from fewmark.geometry.boundary import curve_normals, rim, ring, signed_volume, surface_normals
from fewmark.geometry.fill import fill
from fewmark.geometry.mesh import Mesh
from fewmark.image.grid import Image
from fewmark.image.mesh_files import save_mesh


def normals(scheme: Scheme, points: Array) -> Array:
    """(n, d) unit normals at (n, d) points; NaN for landmarks on no curve or surface."""
    result = np.full(points.shape, np.nan)
    if points.shape[1] == 2:
        for curve in scheme.curves:
            result[list(curve.indices)] = curve_normals(points, curve.indices, curve.closed)
    else:
        for surface in scheme.surfaces:
            result[surface.faces] = surface_normals(points, _outwards(points, surface.faces))[surface.faces]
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
    regions = _regions(scheme, points)
    labels = np.zeros(like.sizes[::-1], np.min_scalar_type(max((region.label for region in regions), default=1)))
    indices = like.to_indices(points)
    for region in regions:
        if np.isfinite(region.size):
            window, inside = fill(indices, region.faces, labels.shape)
            labels[window][inside] = region.label
    return labels


def measure(scheme: Scheme, points: Array) -> dict[int, float]:
    """The area or volume that each label's boundaries enclose, in the points' units; NaN where one is missing."""
    totals: dict[int, float] = defaultdict(float)
    for region in _regions(scheme, points):
        totals[region.label] += abs(region.size)
    return dict(sorted(totals.items()))


def write_mesh(scheme: Scheme, points: Array, path: AnyPath, label: int | None = None) -> None:
    """Write one label's surface over (n, 3) points; or all the surfaces, with the landmarks in order as vertices."""
    faces = [_outwards(points, surface.faces) for surface in scheme.surfaces if label in (None, surface.label)]
    if faces and label is not None:
        used, renumbered = np.unique(np.concatenate(faces), return_inverse=True)
        points, faces = points[used], [renumbered.reshape(-1, 3)]
    if not faces or not np.isfinite(points).all():
        raise FewmarkError(f"{path}: a mesh needs faces and every point. Use landmarks made from masks or meshes.")
    save_mesh(Mesh(points, np.concatenate(faces)), path)


def mesh_paths(scheme: Scheme, path: Path) -> dict[int | None, Path]:
    """Where `write_mesh` puts each label: a.ply becomes a.1.ply and a.2-femur.ply. A lone label keeps the path."""
    names = region_names(scheme)
    labels = sorted({surface.label for surface in scheme.surfaces})
    if len(labels) < 2:
        return {None: path}
    tags = {label: "-".join([str(label), *re.findall(r"\w+", names.get(label, ""))])[:60] for label in labels}
    return {label: path.with_suffix(f".{tag}{path.suffix}") for label, tag in tags.items()}


def region_names(scheme: Scheme) -> dict[int, str]:
    """The name of each label that has one."""
    parts: list[Curve | Surface] = [*scheme.curves, *scheme.surfaces]
    return {part.label: part.name for part in parts if part.label and part.name}


class _Region(NamedTuple):
    label: int
    faces: Array
    size: float
    """Signed by the way that its faces turn."""


def _regions(scheme: Scheme, points: Array) -> list[_Region]:
    """Largest first. A boundary inside one of its own label that runs the other way is a hole, and joins it."""
    parts = [_Region(*part, signed_volume(points, part[1])) for part in boundaries(scheme, points.shape[1])]
    regions: list[_Region] = []
    for part in sorted(parts, key=lambda part: -np.nan_to_num(abs(part.size))):
        around = next((index for index, outer in enumerate(regions) if _is_hole(part, outer, points)), None)
        if around is None:
            regions.append(part)
        else:
            outer = regions[around]
            regions[around] = _Region(part.label, np.concatenate([outer.faces, part.faces]), outer.size + part.size)
    return regions


def _is_hole(inner: _Region, outer: _Region, points: Array) -> bool:
    if inner.label != outer.label or not inner.size * outer.size < 0:
        return False
    return bool(fill(points - points[inner.faces[0, 0]], outer.faces, (1,) * points.shape[1])[1].any())


def _outwards(points: Array, faces: Array) -> Array:
    """A mirror image of a closed surface has its faces inside out."""
    return faces[:, ::-1] if signed_volume(points, faces) < 0 and not len(rim(faces)) else faces
