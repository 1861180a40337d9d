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
    centre, span = _focus(specimen, image)
    zoom = side / span
    on_surface = np.zeros(len(specimen.points), bool)
    for surface in specimen.scheme.surfaces:
        on_surface[surface.faces] = True
    reach = np.maximum(radii(specimen), span / 40)
    slices, dots, lines = [], [], []
    for place, axes in enumerate(_PLANES.values()):
        slices.append(_slice(image, centre, axes[:2] / zoom, side))
        local = (specimen.points - centre) @ axes.T
        flat = local[:, :2] * zoom + side / 2
        near = ~on_surface & (np.abs(local[:, 2]) <= reach) & ((flat >= 0) & (flat <= side)).all(axis=1)
        flat[:, 0] += place * side
        dots += marks(specimen, flat, zoom, near)
        lines += _contours(specimen, flat, local[:, 2], zoom)
    return view(PIL.Image.fromarray(to_bytes(np.hstack(slices))), dots, lines, captions=list(_PLANES))


def cut(faces: Array, points: Array, heights: Array) -> tuple[Array, Array]:
    """Where the plane of height 0 cuts (f, 3) triangles: (s, 2, k) segments of (n, k) `points`, and (s, 2, 2) edges."""
    edges = np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1)
    above = heights[edges] > 0
    crossing = edges[above[..., 0] != above[..., 1]].reshape(-1, 2, 2)  # a triangle has two such edges, or none
    start, end = crossing[..., 0], crossing[..., 1]
    share = heights[start] / (heights[start] - heights[end])
    return points[start] + share[..., None] * (points[end] - points[start]), crossing


def _focus(specimen: Specimen, image: Image) -> tuple[Array, float]:
    """The point that the slices pass through, and their width."""
    known = np.isfinite(specimen.points).all(axis=1)
    if not known.any():
        return image.corners.mean(axis=0), float(np.ptp(image.corners, axis=0).max())
    points = specimen.points[known]
    if specimen.scheme.surfaces:
        # The middle of a pair of kidneys is in neither of them.
        largest = max(specimen.scheme.surfaces, key=lambda surface: len(surface.faces))
        centre = np.nanmean(specimen.points[np.unique(largest.faces)], axis=0)
    else:
        centre = points[np.lexsort((radii(specimen)[known], doubts(specimen)[known]))[-1]]
    return centre, max(2.5 * float(np.abs(points - centre).max()), 1e-6)


def _slice(image: Image, centre: Array, steps: Array, side: int) -> Array:
    offsets = np.arange(side) + 0.5 - side / 2
    points = centre + offsets[None, :, None] * steps[0] + offsets[:, None, None] * steps[1]
    indices = image.to_indices(points)[..., ::-1]
    values = map_coordinates(image.pixels, np.moveaxis(indices, -1, 0), np.float32, order=1, mode="nearest")
    outside = ((indices < -0.5) | (indices > np.array(image.pixels.shape) - 0.5)).any(axis=-1)
    return np.where(outside, values.min(), values)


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
