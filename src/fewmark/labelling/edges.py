"""Drawing a rough line to the edge near it, by dynamic programming across the line (Amini, Weymouth & Jain 1990)."""

import numpy as np
import PIL.Image
from scipy import ndimage

from fewmark.arrays import Array
from fewmark.geometry.boundary import curve_normals
from fewmark.image.grid import Image

_STEPS = 24
"""Places that are tried on each side of the line."""
_STIFFNESS = 0.7
"""The cost of running at 45 degrees to the rough line, against a gain of 1 for lying on a typical edge."""
_PULL = 1.0
"""The cost of straying as far as is allowed."""
_FAINTEST = 1.0
"""In grey levels per step. Anything weaker is not taken for an edge, however blank the rest is."""


def snapped(image: Image, line: Array, reach: Array, closed: bool = False) -> Array:
    """(k, 2) evenly spaced points, each moved across the line by its `reach` (k,) at most.

    The whole line follows one kind of edge: a step towards or away from a colour, or a thin line such as a vein.
    """
    count, gap = len(line), np.linalg.norm(np.diff(line, axis=0), axis=1).mean()
    normals = curve_normals(ndimage.gaussian_filter1d(line, 2, 0, mode=_mode(closed)), range(count), closed)
    step = max(reach.max() / _STEPS, 0.35)
    offsets = step * np.arange(-_STEPS, _STEPS + 1)
    band = _sampled(image, line[:, None] + offsets[:, None] * normals[:, None], step)
    band = ndimage.gaussian_filter1d(band, 0.8, 0, mode=_mode(closed))
    straying = (offsets / np.maximum(reach, step / 2)[:, None]) ** 2
    strengths = _strengths(band, max(1.0, 0.8 / step)) * (straying <= 1)
    typical = max(np.median(strengths.max(axis=2), axis=1).max(), _FAINTEST)
    costs = np.where(straying <= 1, _PULL * straying - np.clip(strengths / typical, -0.5, 1.5), np.inf)
    # A closed line is followed some way past its start, so that both ends agree.
    lead = count // 4 if closed else 0
    stations = np.arange(-lead, count + lead) % count
    path = _cheapest_path(costs[:, stations], _STIFFNESS * (np.subtract.outer(offsets, offsets) / gap) ** 2)
    moves = ndimage.gaussian_filter1d(offsets[path[lead : lead + count]], 0.8, mode=_mode(closed))
    return line + np.clip(moves, -reach, reach)[:, None] * normals


def _mode(closed: bool) -> str:
    return "wrap" if closed else "nearest"


def _sampled(image: Image, places: Array, step: float) -> Array:
    """(k, s, 3) colours at (k, s, 2) places, from a copy of that part of the image with pixels of about `step`."""
    last = np.array(image.sizes) - 1
    low = np.clip(places.min(axis=(0, 1)) - step, 0, last).astype(int)
    high = np.clip(places.max(axis=(0, 1)) + step + 1, 0, last).astype(int) + 1
    shrink = max(1, int(step))
    part = np.asarray(PIL.Image.fromarray(image.rgb[low[1] : high[1], low[0] : high[0]]).reduce(shrink))
    x, y = ((places - low + 0.5) / shrink - 0.5).transpose(2, 0, 1)
    planes = part.transpose(2, 0, 1)
    return np.dstack([ndimage.map_coordinates(plane, [y, x], float, order=1, mode="nearest") for plane in planes])


def _strengths(band: Array, width: float) -> Array:
    """(4, k, s): how much each place is like a rising edge, a falling one, a dark line and a light one."""
    changes = np.diff(band, axis=1).reshape(-1, 3)
    contrast = band @ np.linalg.eigh(changes.T @ changes)[1][:, -1]
    slope = width * ndimage.gaussian_filter1d(contrast, width, order=1, mode="nearest")
    wide = 1.5 * width
    trough = wide**2 * ndimage.gaussian_filter1d(contrast - contrast.mean(), wide, order=2, mode="nearest", truncate=6)
    return np.array([slope, -slope, trough, -trough])


def _cheapest_path(costs: Array, turns: Array) -> Array:
    """(k,) a place at each station, for the best of the kinds of edge. costs: (kinds, k, s). turns: (s, s)."""
    totals = costs.copy()
    for station in range(1, costs.shape[1]):
        totals[:, station] += (totals[:, station - 1, None] + turns).min(axis=2)
    best = totals[totals[:, -1].min(axis=1).argmin()]
    path = [best[-1].argmin()]
    for earlier in best[-2::-1]:
        path.append((earlier + turns[path[-1]]).argmin())
    return np.array(path[::-1])
