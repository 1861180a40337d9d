"""Outlines: curves whose points stay evenly spaced, however they are drawn or bent."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline

from fewmark.arrays import Array
from fewmark.data.scheme import Curve
from fewmark.data.specimen import Specimen
from fewmark.geometry.boundary import signed_area, unit
from fewmark.geometry.pose import diagonal
from fewmark.image.grid import Image
from fewmark.labelling.edges import snapped

_FINE = 8
"""Places on a smooth line between two of the points that it passes through."""
_EVEN = 0.1
"""Points count as evenly spaced if their gaps typically differ from the mean gap by less than this share."""
_FEWEST_EVEN = 8
_CORNER = np.cos(np.radians(45))
_ROUGHNESS = 0.03
"""How far from the edge a stroke or a click may be, in diagonals of the stroke."""
_BULGE = 0.4
"""How much farther the edge may lie between two clicks, as a share of the distance to the nearer one."""
_PASSES = (1, 0.3)
"""How much of that room each pass has."""
_STATIONS = 240
_BEND = 4.0
"""A drag bends this many times its length of outline on each side."""
_LEEWAY = 0.3
"""How steeply the edge may lead away from a bend, beside the dragged point and the bend's ends."""


def lengths(line: Array) -> Array:
    """(n,) the distance to each point along an (n, 2) line."""
    return np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())


def at(line: Array, distances: Array) -> Array:
    """The points at these distances along a line."""
    return np.column_stack([np.interp(distances, lengths(line), axis) for axis in line.T])


def path(points: Array, closed: bool) -> Array:
    """Points as a line, which ends on its start if it is closed."""
    return np.vstack([points, points[:1]]) if closed else points


def smooth(line: Array, closed: bool) -> Array:
    """`_FINE` places for each step of a line, on a spline whose centripetal knots keep it from looping."""
    knots = np.append(0, np.sqrt(np.diff(lengths(line)) + 1e-6).cumsum())
    spline = CubicSpline(knots, line, bc_type="periodic" if closed else "natural")
    return spline(np.interp(np.arange(_FINE * (len(line) - 1) + 1) / _FINE, np.arange(len(line)), knots))


def spaced(line: Array, count: int, closed: bool) -> Array:
    """`count` points from the start of a line, at equal distances along it."""
    return at(line, np.linspace(0, lengths(line)[-1], count, endpoint=not closed))


def evened(specimen: Specimen, curves: Sequence[Curve]) -> Specimen:
    """With the inner points of each complete curve moved along it until they are evenly spaced."""
    points = specimen.points.copy()
    for curve in curves:
        rows = list(curve.indices)
        if np.isfinite(line := path(points[rows], curve.closed)).all():
            points[rows[1 : len(line) - 1]] = _respaced(line, curve.closed)[1:-1].round(3)
    return replace(specimen, points=points)


def _respaced(line: Array, closed: bool) -> Array:
    fine, steps = smooth(line, closed), unit(np.diff(line, axis=0))
    arcs = np.diff(lengths(fine)[::_FINE])
    # A short step at a corner has cut it off. Taking it at its word would wear the corner down with every drag.
    corners = np.einsum("nd,nd->n", steps, np.roll(steps, 1, axis=0)) < _CORNER
    corners[0] &= closed
    arcs = np.where(corners | np.roll(corners, -1), np.maximum(arcs, np.median(arcs)), arcs)
    knots = np.interp(np.linspace(0, arcs.sum(), len(line)), np.append(0, arcs.cumsum()), lengths(fine)[::_FINE])
    return at(fine, knots)


def is_even(specimens: Sequence[Specimen], curve: Curve) -> bool:
    lines = (path(one.points[list(curve.indices)], curve.closed) for one in specimens)
    gaps = [np.diff(lengths(line)) for line in lines if np.isfinite(line).all()]
    return len(curve.indices) >= _FEWEST_EVEN and bool(gaps) and all(gap.std() < _EVEN * gap.mean() for gap in gaps)


def traced(image: Image | None, stroke: Array, count: int, closed: bool, held: tuple[bool, bool]) -> Array:
    """`count` even points along a rough stroke, or along a line through a few clicks, drawn to the edge in `image`.

    held: whether its first and its last point are landmarks, which stay.
    """
    given = path(stroke, closed)
    line, slack = smooth(given, closed), _ROUGHNESS * diagonal(stroke)
    for narrowing in _PASSES:
        if image is None:
            break
        line = spaced(line, _STATIONS, closed)
        distances = np.linalg.norm(line[:, None] - stroke, axis=2)
        reach = narrowing * (slack + _BULGE * distances.min(axis=1))
        reach = np.minimum(reach, distances[:, [0, -1]].min(axis=1, where=held, initial=np.inf))
        line = path(snapped(image, line, reach, closed), closed)
    line[[0, -1]] = np.where(np.array([held[0], held[not closed]])[:, None], given[[0, -1]], line[[0, -1]])
    return spaced(line, count, closed).round(3)


def bent(image: Image | None, points: Array, closed: bool, index: int, target: Array, pinned: Array) -> Array:
    """An outline's (n, 2) points, bent so that the one at `index` comes to `target`. They are no longer even.

    The bend fades along the outline and stops at its ends and at the `pinned` (n, bool) points. Given an image, the
    part that moves is drawn to the edge that runs through the target.
    """
    count, move = len(points), target - points[index]
    gap, distance = lengths(points)[-1] / (count - 1), float(np.linalg.norm(move))
    along = (np.arange(count) - index + count // 2) % count - count // 2 if closed else np.arange(count) - index
    stops = along[pinned & (np.abs(along) > 1) | np.isin(range(count), [0] if closed else [0, count - 1])]
    extent = min(max(_BEND * distance / max(gap, 1e-6), 3), count // 3 + 1)
    sides = np.array([min([extent, *(sign * stops[sign * stops > 0])]) for sign in (-1, 1)])
    phase = np.minimum(np.abs(along) / sides[(along > 0).astype(int)], 1)
    moved = points + np.cos(np.pi / 2 * phase)[:, None] ** 2 * move
    rows = np.argsort(along)[np.sort(along).clip(-np.ceil(sides[0]), np.ceil(sides[1])) == np.sort(along)]
    if image is None or len(rows) < 3 or not distance:
        return moved
    stations = np.arange(4 * len(rows) - 3) / 4
    line = np.column_stack([np.interp(stations, np.arange(len(rows)), axis) for axis in moved[rows].T])
    room = np.minimum(np.abs(stations - np.argmax(rows == index)), np.minimum(stations, stations[::-1]))
    moved[rows] = snapped(image, line, np.minimum(_LEEWAY * gap * room, distance / 2))[::4]
    return moved


def like(points: Array, closed: bool, model: Array) -> Array:
    """A stroke that runs the same way as the `model` outline, whose ends or whole may be NaN."""
    if closed:
        return np.roll(points[::-1], 1, axis=0) if signed_area(points) * signed_area(model) < 0 else points
    straight, crossed = (
        np.nansum(np.linalg.norm(points[[0, -1]] - model[ends], axis=1)) for ends in ([0, -1], [-1, 0])
    )
    return points[::-1] if crossed < straight else points
