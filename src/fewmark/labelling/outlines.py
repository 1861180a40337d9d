"""Outlines: curves whose points stay evenly spaced, however they are drawn or bent."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from fewmark.arrays import Array
from fewmark.data.scheme import Curve
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.geometry.boundary import arc_lengths, at_lengths, signed_area, unit
from fewmark.geometry.pose import diagonal
from fewmark.image.grid import Image
from fewmark.labelling import marks
from fewmark.labelling.edges import snapped

_FINE = 8
"""Places on a smooth line between two of the points that it passes through."""
_CORNER = np.cos(np.radians(45))
_EVEN = 0.1
"""Points count as evenly spaced if their gaps typically differ from the mean gap by less than this share."""
_FEWEST_EVEN = 8
_STATIONS = 240
"""Places along a stroke at which the edge is looked for."""
_ROUGHNESS = 0.03
"""How far from the edge a stroke or a click may be, in diagonals of the stroke."""
_BULGE = 0.4
"""How much farther the edge may lie between two clicks, as a share of the distance to the nearer one."""
_PASSES = (1, 0.3)
"""How much of that room each pass has."""
_NEAR = 0.1
"""In diagonals. A stroke that comes this near to a proposed end agrees with it, and is too rough to improve on it."""
_BEND = 4.0
"""A drag bends this many times its own length of outline on each side."""
_LEEWAY = 0.3
"""How steeply the edge may lead away from a bend, beside the dragged point and the bend's ends."""


def traced(
    specimen: Specimen, curve: Curve, stroke: Array, others: Sequence[Specimen], image: Image | None
) -> Specimen:
    """With `curve` along a rough (k, 2) stroke, or a line through a few clicks, and drawn to the edge in `image`.

    An end that a person has put somewhere stays there. A closed curve runs the same way round as on the `others`.
    """
    rows, closed = list(curve.indices), curve.closed
    ends = [curve.path[0], curve.path[-1]]
    known, held = specimen.points[ends], (marks.present(specimen) & ~marks.unreviewed(specimen))[ends]
    near = _NEAR * diagonal(stroke)
    if closed:
        areas = (signed_area(one.points[rows]) for one in (specimen, *others))
        if signed_area(stroke) * next(filter(np.isfinite, areas), 0) < 0:
            stroke = np.roll(stroke[::-1], 1, axis=0)
        gaps = np.linalg.norm(stroke - known[0], axis=1)
        if held[0] or gaps.min() < near:
            stroke = np.roll(stroke, -gaps.argmin(), axis=0)
    else:
        if np.nansum((stroke[[-1, 0]] - known) ** 2) < np.nansum((stroke[[0, -1]] - known) ** 2):
            stroke = stroke[::-1]
        held |= np.linalg.norm(stroke[[0, -1]] - known, axis=1) < near
    given = path(stroke, closed).copy()
    given[[0, -1]] = np.where(held[:, None], known, given[[0, -1]])
    line = smooth(given, closed)
    if image is not None:
        line = _along_edge(image, line, given, closed, held)
    free = [place for place, row in enumerate(rows) if row not in np.compress(held, ends)]
    return marks.placed(specimen, np.take(rows, free), spaced(line, len(rows), closed)[free].round(3), "accepted")


def redrawn(specimen: Specimen, curve: Curve, stroke: Array, image: Image | None) -> Specimen:
    """With a stroke in place of the part of a complete `curve` that lies between the stroke's ends."""
    rows, closed = list(curve.indices), curve.closed
    line, count, drawn = specimen.points[rows], len(rows), smooth(stroke, False)
    if image is not None:
        drawn = _along_edge(image, drawn, stroke, False, np.zeros(2, bool))
    gap = max(arc_lengths(line)[-1] / (count - 1), 1e-3 * arc_lengths(drawn)[-1])
    piece = spaced(drawn, round(arc_lengths(drawn)[-1] / gap) + 2, False)
    # The stroke may run either way. Its heading also tells apart the two sides of a narrow gap.
    places = KDTree(headed(smooth(path(line, closed), closed), gap))
    piece = min(piece, piece[::-1], key=lambda way: places.query(headed(way, gap)[[0, -1]])[0].sum())
    start, stop = places.query(headed(piece, gap)[[0, -1]])[1] / _FINE
    if not closed and stop < start:
        raise FewmarkError("Start and stop the stroke along the outline, where that is right.")
    before, after = floor(start - 0.5), ceil(stop + 0.5)
    if closed:
        kept = np.arange(after, before + 1 + count * (start <= stop)) % count
        spliced = np.vstack([line[kept], piece])
        share = (0 if start < 1 else count - start) / ((stop - start) % count or 1)
        first = np.argmax(kept == 0) if 0 in kept else len(kept) + round(np.clip(share, 0, 1) * (len(piece) - 1))
        spliced = np.roll(spliced, -first, axis=0)
        if marks.sources(specimen)[rows[0]] == "placed":
            spliced[0] = line[0]
    else:
        spliced = np.vstack([line[: max(before, 0) + 1], piece, line[min(after, count - 1) :]])
    points = specimen.points.copy()
    points[rows] = _respaced(path(spliced, closed), closed, count + closed)[:count].round(3)
    new = [row for row in curve.inner if np.linalg.norm(piece - points[row], axis=1).min() < gap]
    return marks.placed(replace(specimen, points=points), np.array(new, int), points[new], "accepted")


def bent(before: Specimen, after: Specimen, curve: Curve, index: int, image: Image | None) -> Specimen:
    """`after`, with `curve` bent from where it was `before` to pass through the point `index`, which has moved.

    The bend fades along the curve, and stops at its ends and at points that a person placed. Given an image, the part
    that moves is drawn to the edge that runs through that point.
    """
    rows = list(curve.indices)
    line, count, grabbed = before.points[rows], len(rows), rows.index(index)
    if not np.isfinite(line).all():
        return evened(after, [curve])
    move, steps = after.points[index] - line[grabbed], np.arange(count) - grabbed
    if curve.closed:
        steps = (steps + count // 2) % count - count // 2
    pinned = (np.array(marks.sources(before))[rows] == "placed") & (np.abs(steps) > 1)
    pinned[[0, 0 if curve.closed else -1]] = True
    gap, distance = max(arc_lengths(line)[-1] / (count - 1), 1e-6), float(np.linalg.norm(move))
    extent = round(min(max(_BEND * distance / gap, 3), count / 3 + 1))
    back, forth = (min([extent, *side[side > 0]]) for side in (-steps[pinned], steps[pinned]))
    phase = np.minimum(np.abs(steps) / np.where(steps < 0, back, forth), 1)
    line = line + np.cos(np.pi / 2 * phase)[:, None] ** 2 * move
    part = [place for place in np.argsort(steps) if -back <= steps[place] <= forth]
    if image is not None and len(part) > 2 and distance:
        stations = np.arange(4 * len(part) - 3) / 4
        finer = np.column_stack([np.interp(stations, range(len(part)), axis) for axis in line[part].T])
        room = np.minimum(np.abs(stations - part.index(grabbed)), np.minimum(stations, stations[::-1]))
        line[part] = snapped(image, finer, np.minimum(_LEEWAY * gap * room, distance / 2))[::4]
    points = after.points.copy()
    points[curve.inner] = line[1 : 1 + len(curve.inner)]
    return evened(replace(after, points=points), [curve])


def evened(specimen: Specimen, curves: Sequence[Curve], moved: Array | None = None) -> Specimen:
    """With the inner points of each complete curve slid along it until they are evenly spaced.

    moved: (n,) of bool; a curve with none of these points is left as it is.
    """
    points = specimen.points.copy()
    for curve in curves:
        rows = list(curve.indices)
        if np.isfinite(points[rows]).all() and (moved is None or moved[rows].any()):
            line = path(points[rows], curve.closed)
            points[curve.inner] = _respaced(line, curve.closed, len(line))[1:-1].round(3)
    return replace(specimen, points=points)


def is_even(specimens: Sequence[Specimen], curve: Curve) -> bool:
    lines = (path(one.points[list(curve.indices)], curve.closed) for one in specimens)
    gaps = [np.diff(arc_lengths(line)) for line in lines if np.isfinite(line).all()]
    return len(curve.indices) >= _FEWEST_EVEN and bool(gaps) and all(gap.std() < _EVEN * gap.mean() for gap in gaps)


def path(points: Array, closed: bool) -> Array:
    """Points as a line, which ends on its start if it is closed."""
    return np.vstack([points, points[:1]]) if closed else points


def headed(line: Array, length: float) -> Array:
    """(n, 4): each point of a line, and its direction as a vector of this length."""
    return np.hstack([line, length * unit(np.gradient(line, axis=0))])


def smooth(line: Array, closed: bool) -> Array:
    """`_FINE` places for each step of a line, on a spline whose centripetal knots keep it from looping."""
    knots = np.append(0, np.sqrt(np.diff(arc_lengths(line)) + 1e-6).cumsum())
    spline = CubicSpline(knots, line, bc_type="periodic" if closed else "natural")
    return spline(np.interp(np.arange(_FINE * (len(line) - 1) + 1) / _FINE, np.arange(len(line)), knots))


def spaced(line: Array, count: int, closed: bool) -> Array:
    """`count` points from the start of a line, at equal distances along it."""
    return at_lengths(line, np.linspace(0, arc_lengths(line)[-1], count, endpoint=not closed))


def _respaced(line: Array, closed: bool, count: int) -> Array:
    """`count` even points from end to end of a line whose own are nearly even."""
    fine, steps = smooth(line, closed), unit(np.diff(line, axis=0))
    arcs = np.diff(arc_lengths(fine)[::_FINE])
    # A short step at a corner has cut it off. Taking it at its word would wear the corner down with every drag.
    corners = np.einsum("nd,nd->n", steps, np.roll(steps, 1, axis=0)) < _CORNER
    corners[0] &= closed
    arcs = np.where(corners | np.roll(corners, -1), np.maximum(arcs, np.median(arcs)), arcs)
    knots = np.interp(np.linspace(0, arcs.sum(), count), np.append(0, arcs.cumsum()), arc_lengths(fine)[::_FINE])
    return at_lengths(fine, knots)


def _along_edge(image: Image, line: Array, given: Array, closed: bool, held: Array) -> Array:
    """`line` may stray a little from the `given` points, farther between them, and not at all at its `held` ends."""
    for share in _PASSES:
        line = spaced(line, _STATIONS, closed)
        room = share * (_ROUGHNESS * diagonal(given) + _BULGE * KDTree(given).query(line)[0])
        for end in given[[0, -1]][held]:
            room = np.minimum(room, np.linalg.norm(line - end, axis=1))
        line = path(snapped(image, line, room, closed), closed)
    return line
