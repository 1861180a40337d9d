"""Checking what callers give to `Locator.locate`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError

_FARTHEST = 1e9


def box(given: ArrayLike, dimensions: int) -> Array:
    """(2, d): the lowest corner, then the highest."""
    corners = numbers(given, "The box")
    if corners.size != 2 * dimensions or not all(abs(value) < _FARTHEST for value in corners.flat):
        raise FewmarkError(
            f"A box is {2 * dimensions} numbers, for one corner and then the opposite one, not {given!r}."
        )
    corners = np.sort(corners.reshape(2, dimensions), axis=0)
    if not diagonal(corners):
        raise FewmarkError(f"The box {given!r} has no size. Give two opposite corners.")
    return corners


def diagonal(corners: Array) -> float:
    return math.dist(*corners.tolist())


def start(given: ArrayLike, shape: tuple[int, ...]) -> Array:
    points = numbers(given, "The start")
    if points.shape != shape:
        raise FewmarkError(f"The start must have the shape {shape}, a row for each landmark, not {points.shape}.")
    known = points[~np.isnan(points).any(axis=1)]
    if not len(known) or not np.ptp(known, axis=0).any() or np.abs(known).max() >= _FARTHEST:
        raise FewmarkError("The start needs at least two points apart, and no infinite coordinate.")
    return points


def pins(given: Mapping[Any, ArrayLike] | None, scheme: Scheme, dimensions: int) -> Array | None:
    """(n, d), NaN where a landmark is free; None if all are."""
    if not given:
        return None
    points = np.full((len(scheme.names), dimensions), np.nan)
    rows = {name: row for row, name in enumerate(scheme.names)}
    for name, place in given.items():
        if str(name) not in rows:
            raise FewmarkError(f"There is no landmark {name!r} to pin. The names begin {', '.join(scheme.names[:5])}.")
        point = numbers(place, f"The pin {name!r}")
        if point.shape != (dimensions,) or not (np.abs(point) < _FARTHEST).all():
            raise FewmarkError(f"The pin {name!r} must be {dimensions} finite coordinates, not {place!r}.")
        points[rows[str(name)]] = point
    return points


def numbers(given: ArrayLike, what: str) -> Array:
    try:
        return np.array(given, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise FewmarkError(f"{what} must be an array of numbers, with rows of equal length.") from error
