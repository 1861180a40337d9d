"""The curves that semilandmarks slide along: a smooth line through each specimen's own points."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Curve
from fewmark.geometry.boundary import unit

_LEAST_GAP = 0.1
"""Neighbours stay in order, and this fraction of their first spacing apart."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """Runs of semilandmarks between fixed landmarks, laid end to end.

    A position counts knots along them, so 3.5 is halfway from `knots[3]` to `knots[4]`.
    """

    runs: tuple[list[int], ...]
    knots: Array
    """(k,) landmark indices."""
    start: Array
    """(s,) the position of each semilandmark before it slides."""
    lowest: Array
    highest: Array

    @classmethod
    def along(cls, curves: Sequence[Curve]) -> "Tracks":
        """The ends of a curve stay fixed, as do points that curves share and the first point of a closed one."""
        runs = tuple(run for run in _runs(curves) if len(run) > 2)
        start, lowest, highest = [], [], []
        for first, end in pairwise(np.cumsum([0, *map(len, runs)])):
            for position in range(first + 1, end - 1):
                start.append(position)
                lowest.append(first + _LEAST_GAP * (position - first))
                highest.append(end - 1 - _LEAST_GAP * (end - 1 - position))
        knots = np.array([index for run in runs for index in run], dtype=int)
        return cls(runs, knots, np.array(start, dtype=int), np.array(lowest), np.array(highest))

    @property
    def sliders(self) -> Array:
        """(s,) the landmarks that slide."""
        return self.knots[self.start]

    def in_order(self, positions: Array) -> Array:
        """`positions` (m, s), moved where needed so that no point passes a neighbour or an end."""
        gaps = _LEAST_GAP * np.arange(len(self.start))
        free = np.clip(positions, self.lowest, self.highest) - gaps
        return (np.maximum.accumulate(free, axis=1) + np.minimum.accumulate(free[:, ::-1], axis=1)[:, ::-1]) / 2 + gaps

    def through(self, shapes: Array) -> "Splines":
        headings = np.concatenate([_headings(shapes[:, run]) for run in self.runs], axis=1)
        knots = shapes[:, self.knots]
        chords = np.diff(knots, axis=1)
        lengths = np.linalg.norm(chords, axis=-1, keepdims=True)
        leaving, arriving = headings[:, :-1] * lengths, headings[:, 1:] * lengths
        terms = [knots[:, :-1], leaving, 3 * chords - 2 * leaving - arriving, leaving + arriving - 2 * chords]
        return Splines(shapes, self.sliders, np.stack(terms))


@dataclass(frozen=True, eq=False)
class Splines:
    """Cubic Hermite pieces through the knots of several shapes."""

    shapes: Array
    sliders: Array
    coefficients: Array
    """(4, m, k - 1, d), lowest power first."""

    def at(self, positions: Array, rows: Array) -> tuple[Array, Array]:
        """Shapes `rows` with their semilandmarks at `positions` (r, s), and those points' velocities (r, s, d)."""
        piece = positions.astype(int)
        along = (positions - piece)[..., None]
        constant, linear, square, cube = self.coefficients[:, rows[:, None], piece]
        shapes = self.shapes[rows]
        shapes[:, self.sliders] = constant + along * (linear + along * (square + along * cube))
        return shapes, linear + along * (2 * square + 3 * along * cube)


def _runs(curves: Sequence[Curve]) -> Iterator[list[int]]:
    uses = Counter(index for curve in curves for index in curve.indices)
    for curve in curves:
        path = curve.path
        stops = [place for place, index in enumerate(path) if uses[index] > 1 or place in (0, len(path) - 1)]
        yield from (path[first : last + 1] for first, last in pairwise(stops))


def _headings(points: Array) -> Array:
    """(m, k, d) unit tangents of the circle through each point and its neighbours."""
    chords = np.diff(points, axis=1)
    lengths = np.linalg.norm(chords, axis=-1, keepdims=True)
    directions = unit(chords)
    inner = unit(directions[:, :-1] * lengths[:, 1:] + directions[:, 1:] * lengths[:, :-1])
    # An arc meets its chord at the same angle at both ends.
    last_chords, beside = directions[:, [0, -1]], inner[:, [0, -1]]
    ends = 2 * np.sum(last_chords * beside, axis=-1, keepdims=True) * last_chords - beside
    return np.concatenate([ends[:, :1], inner, ends[:, 1:]], axis=1)
