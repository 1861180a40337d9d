"""A fit in a volume, shown on three slices as a radiologist would hang them."""

from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from scipy.ndimage import map_coordinates

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.image.grey import to_bytes
from fewmark.image.grid import Image
from fewmark.image.read import as_image
from fewmark.report.fits_views import View, doubts, line, marks, radii, view

# In LPS: the directions to the right of the page, down it, and out of the slice.
_PLANES = {
    "axial": np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1)]),
    "coronal": np.array([(1, 0, 0), (0, 0, -1), (0, 1, 0)]),
    "sagittal": np.array([(0, 1, 0), (0, 0, -1), (1, 0, 0)]),
}


def sliced_view(specimen: Specimen, path: Path, side: int) -> View:
    """Three slices side by side, with the contours of the surfaces and the landmarks that lie near each."""
    image = as_image(path, dimensions=3)
    known = specimen.points[np.isfinite(specimen.points).all(axis=1)]
    framed = known if len(known) else image.corners
    middle = (framed.min(axis=0) + framed.max(axis=0)) / 2
    span = max(1.0, np.ptp(framed, axis=0).max() * (1.3 if len(known) else 1.05))
    focus = _focus(specimen) if len(known) else middle
    zoom = side / span
    on_surface = np.zeros(len(specimen.points), bool)
    for surface in specimen.scheme.surfaces:
        on_surface[surface.faces] = True
    reach = np.maximum(radii(specimen), span / 40)
    slices, dots, lines = [], [], []
    for place, axes in enumerate(_PLANES.values()):
        centre = middle + axes[2] * (axes[2] @ (focus - middle))
        slices.append(_slice(image, centre, axes[:2] / zoom, side))
        local = (specimen.points - centre) @ axes.T
        flat = local[:, :2] * zoom + side / 2
        near = ~on_surface & (np.abs(local[:, 2]) <= reach)
        flat[:, 0] += place * side
        dots += marks(specimen, flat, zoom, near)
        lines += _contours(specimen, flat, local[:, 2], zoom)
    strip = np.hstack(slices)
    strip[np.isnan(strip)] = np.nan_to_num(np.fmin.reduce(strip, axis=None))
    return view(PIL.Image.fromarray(to_bytes(strip)), dots, lines, captions=list(_PLANES))


def cut(faces: Array, points: Array, heights: Array) -> tuple[Array, Array]:
    """Where the plane of height 0 cuts (f, 3) triangles: (s, 2, k) segments of (n, k) `points`, and (s, 2, 2) edges."""
    edges = np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1)
    above = heights[edges] > 0
    crossing = edges[above[..., 0] != above[..., 1]].reshape(-1, 2, 2)  # a triangle has two such edges, or none
    start, end = crossing[..., 0], crossing[..., 1]
    share = heights[start] / (heights[start] - heights[end])
    return points[start] + share[..., None] * (points[end] - points[start]), crossing


def _focus(specimen: Specimen) -> Array:
    """The point that the slices pass through: the middle of the largest surface, or the most doubtful landmark."""
    if specimen.scheme.surfaces:
        # The middle of a pair of kidneys is in neither of them.
        largest = max(specimen.scheme.surfaces, key=lambda surface: len(surface.faces))
        return np.nanmean(specimen.points[np.unique(largest.faces)], axis=0)
    known = np.isfinite(specimen.points).all(axis=1)
    return specimen.points[np.lexsort((radii(specimen), doubts(specimen), known))[-1]]


def _slice(image: Image, centre: Array, steps: Array, side: int) -> Array:
    """(side, side) values round `centre`, at (2, 3) `steps` to the right and down; NaN outside the volume."""
    offsets = np.arange(side) + 0.5 - side / 2
    points = centre + offsets[None, :, None] * steps[0] + offsets[:, None, None] * steps[1]
    indices = image.to_indices(points)[..., ::-1]
    values = map_coordinates(image.pixels, np.moveaxis(indices, -1, 0), np.float32, order=1, mode="nearest")
    outside = ((indices < -0.5) | (indices > np.array(image.pixels.shape) - 0.5)).any(axis=-1)
    return np.where(outside, np.float32(np.nan), values)


def _contours(specimen: Specimen, flat: Array, heights: Array, zoom: float) -> list[dict[str, Any]]:
    radius, doubtful = radii(specimen), doubts(specimen)
    lines = []
    for surface in specimen.scheme.surfaces:
        segments, edges = cut(surface.faces, flat, heights)
        for flagged in (False, True):
            part = doubtful[edges].any(axis=(1, 2)) == flagged
            if part.any():
                band = float(np.median(radius[edges[part]])) * zoom
                lines.append(line(segments[part], surface.label, doubtful=flagged, radius=band))
    return lines
