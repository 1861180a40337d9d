"""A fit in a volume, on as few slices as show all of it, hung as a radiologist would hang them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from scipy.linalg import block_diag
from scipy.ndimage import map_coordinates

from fewmark.arrays import Array
from fewmark.data.scheme import Surface
from fewmark.data.specimen import Specimen
from fewmark.geometry.boundary import directed_edges
from fewmark.image.grey import to_bytes
from fewmark.image.grid import Image
from fewmark.image.read import as_image
from fewmark.report.fits_panels import Panel, View, doubts, line, marks, panel, radii, ranked, scale_bar


class _Plane(NamedTuple):
    name: str
    axes: Array
    """In LPS: the directions to the right of the page, down it, and out of the slice."""
    sides: str
    """What lies to the left, to the right, above and below."""


_PLANES = (
    _Plane("axial", np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1)]), "RLAP"),
    _Plane("coronal", np.array([(1, 0, 0), (0, 0, -1), (0, 1, 0)]), "RLSI"),
    _Plane("sagittal", np.array([(0, 1, 0), (0, 0, -1), (1, 0, 0)]), "APSI"),
)
_REACH = 1 / 40
"""A slice shows a landmark within this share of the panel's width."""
_CORE = 0.2
"""A slice shows a surface if it cuts it with half of the triangles on each side, give or take this share."""


def volume_view(specimen: Specimen, path: Path, side: int) -> View:
    """Every surface is cut in all three planes, and every other landmark lies on some slice."""
    image = as_image(path, dimensions=3)
    known = specimen.points[np.isfinite(specimen.points).all(axis=1)]
    middle, span = _frame(known, 1.2) if len(known) else _frame(image.corners, 1.05)
    on_surface = np.zeros(len(specimen.points), bool)
    for surface in specimen.scheme.surfaces:
        on_surface[surface.faces] = True
    landmarks, zoom, reach = ranked(specimen, ~on_surface), side / span, _REACH * span
    cuts = _choose_slices(specimen, landmarks, reach) if len(known) else [(plane, middle) for plane in _PLANES]
    centres = [middle + plane.axes[2] * (plane.axes[2] @ (through - middle)) for plane, through in cuts]
    values = [_slice(image, centre, plane.axes[:2] / zoom, side) for (plane, _), centre in zip(cuts, centres)]
    panels: list[Panel] = []
    for (plane, _), centre, picture in zip(cuts, centres, _pictures(values)):
        local = (specimen.points - centre) @ plane.axes.T
        flat, away = local[:, :2] * zoom + side / 2, np.abs(local[:, 2]) > reach
        dots = marks(specimen, landmarks, flat, zoom, away)
        panels.append(
            panel(
                picture,
                # The first slice of each plane also has, faintly, the landmarks that lie off it.
                marks=[dot for dot in dots if len(panels) < len(_PLANES) or not away[dot[0]]],
                lines=_contours(specimen, flat, local[:, 2], zoom),
                caption=plane.name,
                sides=plane.sides,
                bar=scale_bar(side, zoom, "mm"),
            )
        )
    if (np.abs(image.corners - middle) <= span / 2).all():
        return {"panels": panels}
    return {"panels": panels, "whole": _whole(image, middle, span, side)}


def _frame(points: Array, margin: float) -> tuple[Array, float]:
    """The middle and the side of a cube round the points."""
    return (points.min(axis=0) + points.max(axis=0)) / 2, float(np.ptp(points, axis=0).max() * margin) or 1.0


def _choose_slices(specimen: Specimen, landmarks: Array, reach: float) -> list[tuple[_Plane, Array]]:
    """Planes, each with a point on it: one of each kind, then whichever shows the most that is still unseen."""
    points = specimen.points
    surfaces = [surface for surface in specimen.scheme.surfaces if np.isfinite(points[surface.faces]).all()]
    medians = [np.quantile(points[surface.faces].mean(axis=1), 0.5, axis=0, method="lower") for surface in surfaces]
    sweep = np.linspace(np.nanmin(points, axis=0), np.nanmax(points, axis=0), 41)
    through = np.vstack([points[landmarks], *medians, sweep])
    heights = [(through @ plane.axes[2], points @ plane.axes[2]) for plane in _PLANES]
    # How well each slice (a row) shows each landmark, and each surface in the slice's own plane.
    near = [_closeness(levels[:, None] - own[landmarks], reach) for levels, own in heights]
    shows = np.hstack([np.vstack(near), block_diag(*(_central(surfaces, *pair) for pair in heights))])
    unseen, plane_of = shows.any(axis=0), np.arange(len(shows)) // len(through)
    chosen: list[int] = []
    while len(chosen) < len(_PLANES) or unseen.any():
        gains = shows @ (unseen + 1e-6)  # with nothing unseen, a slice through the most
        if len(chosen) < len(_PLANES):
            gains[plane_of != len(chosen)] = -1
        chosen.append(int(gains.argmax()))
        unseen &= shows[chosen[-1]] == 0
    chosen[len(_PLANES) :] = sorted(chosen[len(_PLANES) :])
    return [(_PLANES[plane_of[row]], through[row % len(through)]) for row in chosen]


def _central(surfaces: list[Surface], levels: Array, heights: Array) -> Array:
    """(levels, surfaces) how near to its middle each level cuts each surface."""
    central = np.zeros((len(levels), len(surfaces)))
    for column, surface in enumerate(surfaces):
        lows, _, highs = np.sort(heights[surface.faces], axis=1).T
        begun, ended = (np.sort(ends).searchsorted(levels, "right") / len(ends) for ends in (lows, highs))
        central[:, column] = (begun > ended) * _closeness((begun + ended) / 2 - 0.5, _CORE)
    return central


def _closeness(offsets: Array, limit: float) -> Array:
    """1 at no offset, a half at the limit, and 0 beyond it."""
    return np.where(np.abs(offsets) <= limit, 1 - np.abs(offsets) / limit / 2, 0)


def _whole(image: Image, middle: Array, span: float, side: int) -> Panel:
    """The volume's widest slice through the fit, with a box round what the panels show."""
    centre, width = _frame(image.corners, 1.05)
    plane = _PLANES[2 - np.ptp(image.corners, axis=0).argmin()]
    offset, zoom = plane.axes @ (middle - centre), side / width
    (picture,) = _pictures([_slice(image, centre + offset[2] * plane.axes[2], plane.axes[:2] / zoom, side)])
    box = (offset[:2] + np.array([[-0.5], [0.5]]) * span) * zoom + side / 2
    return panel(picture, box=box.clip(0, side).round(1))


def _pictures(slices: list[Array]) -> list[PIL.Image.Image]:
    """With one contrast for all, and black beyond the volume."""
    stack = np.array(slices)
    stack[np.isnan(stack)] = np.nan_to_num(np.fmin.reduce(stack, axis=None))
    return [PIL.Image.fromarray(values) for values in to_bytes(stack)]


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
        segments, edges = _cut(surface.faces, flat, heights)
        for flagged in (False, True):
            part = doubtful[edges].any(axis=(1, 2)) == flagged
            if part.any():
                band = float(np.median(radius[edges[part]])) * zoom
                lines.append(line(segments[part], surface.label, doubtful=flagged, radius=band))
    return lines


def _cut(faces: Array, points: Array, heights: Array) -> tuple[Array, Array]:
    """Where height 0 cuts (f, 3) triangles: (s, 2, k) segments of (n, k) `points`, and (s, 2, 2) edges."""
    edges = directed_edges(faces)
    above = heights[edges] > 0
    crossing = edges[above[:, 0] != above[:, 1]].reshape(-1, 2, 2)  # a triangle has two such edges, or none
    start, end = crossing[..., 0], crossing[..., 1]
    share = heights[start] / (heights[start] - heights[end])
    return points[start] + share[..., None] * (points[end] - points[start]), crossing
