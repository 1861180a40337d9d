"""Coordinates such as -1,-1 and 0,0, which many programs write for a point that was never placed."""

import logging
from dataclasses import replace

import numpy as np

from fewmark.arrays import Array
from fewmark.data.matching import listed
from fewmark.data.specimen import Specimen
from fewmark.wording import counted

_CODES = (0, -1, -2, -9, -99, -999, -9999, 999, 9999, 99999)  # -2 is -1 in a file that counts from 1
_LEAST_PIXELS = 20
"""Shapes that span less are not taken to be in pixels."""
_IN_PLACE = 0.1
"""A point whose distances to the others are as usual, to within this share of the shape's radius, is a real one."""
_OUT_OF_PLACE = 4
"""A point that strays this many times as far as the same landmark does in other specimens is not."""
_STEADY = 0.15
"""A landmark that usually strays further than this has no place to be out of."""
_LEAST_COMPARED, _MOST_COMPARED = 8, 200


def without_placeholders(specimens: list[Specimen]) -> list[Specimen]:
    """The specimens, which share one scheme, with their placeholders missing.

    Such coordinates can also be real: aligned shapes have negative ones, and a baseline starts at 0,0. So they count
    as missing only where they lie out of place in the shape, or outside the range of every other point.
    """
    shapes = np.concatenate([one.points for one in specimens]).reshape(len(specimens), *specimens[0].points.shape)
    coded = shapes[..., 0] == shapes[..., 1]
    coded[coded] = np.isin(shapes[coded][:, 0], _CODES) & (shapes[coded][:, 0] == shapes[coded][:, -1])
    if not coded.any() or np.isnan(real := np.where(coded[..., None], np.nan, shapes)).all():
        return specimens
    in_picture, largest = _is_in_picture(real, specimens[0]), np.nanmax(abs(real))
    unplaced = np.zeros_like(coded)
    for landmark in np.flatnonzero(coded.any(axis=0)).tolist():
        rows = np.flatnonzero(coded[:, landmark])
        codes = shapes[rows, landmark, 0]
        is_origin = (codes == 0) & (len(rows) == len(shapes)) & (specimens[0].image is None)
        outside = (in_picture & (codes <= 0) & ~is_origin) | (abs(codes) > max(3 * largest, 99))
        strays, usual = _straying(real, landmark, rows, shapes[rows, landmark])
        unplaced[rows, landmark] = ~(strays < _IN_PLACE) & (outside | (strays > _OUT_OF_PLACE * usual))
    if not (changed := np.flatnonzero(unplaced.any(axis=1)).tolist()):
        return specimens
    written = " or ".join(",".join(f"{value:g}" for value in point) for point in np.unique(shapes[unplaced], axis=0))
    logging.getLogger(__name__).warning(
        f"{specimens[changed[0]].origin}: took {written} as a placeholder, which makes "
        f"{counted(int(unplaced.sum()), 'missing point')}, in {listed((specimens[row].name for row in changed), 4)}."
    )
    shapes[unplaced] = np.nan
    return [replace(one, points=shapes[row]) if unplaced[row].any() else one for row, one in enumerate(specimens)]


def _is_in_picture(real: Array, example: Specimen) -> bool:
    """Whether the coordinates are positive, but for a few that lie off the picture's edge, and span some pixels."""
    placed = real[~np.isnan(real)]
    span = np.fmax.reduce(np.fmax.reduce(real, axis=1) - np.fmin.reduce(real, axis=1), axis=None)
    return bool(np.mean(placed <= 0) < 0.02 and (span >= _LEAST_PIXELS or example.frame == "fraction"))


def _straying(real: Array, landmark: int, rows: Array, candidates: Array) -> tuple[Array, float]:
    """How far (k, d) `candidates` in `rows` stray from where other specimens have the landmark, and how far those do.

    The measure is the change in the landmark's distances to the others, as a share of the shape's radius, so it is
    blind to pose. It is NaN where there is too little to compare.
    """
    others = np.flatnonzero(~np.isnan(real[:, landmark, 0]))[:_MOST_COMPARED]
    near = np.linspace(0, real.shape[1] - 1, min(real.shape[1], _MOST_COMPARED), dtype=int)
    near = near[near != landmark]
    if not len(others) or len(near) < 2:
        return np.full(len(rows), np.nan), np.nan
    shapes = np.ma.masked_invalid(real[np.ix_([*others, *rows], near)])
    points = np.concatenate([real[others, landmark], candidates])
    radii = np.ma.sqrt(shapes.var(axis=1).sum(axis=1))
    distances = np.ma.sqrt(((shapes - points[:, None]) ** 2).sum(axis=2)) / radii[:, None]
    changes = distances - np.ma.median(distances[: len(others)], axis=0)
    strays = np.ma.sqrt((changes**2).mean(axis=1))
    is_enough = (len(others) - 1) * len(near) >= _LEAST_COMPARED
    usual = float(np.ma.filled(strays[: len(others)].mean(), np.nan)) if is_enough else np.nan
    return strays[len(others) :].filled(np.nan), usual if usual < _STEADY else np.nan
