"""Sliding semilandmarks along their curves (Bookstein 1997; Gunz, Mitteroecker & Bookstein 2005).

The papers slide along tangents and project back. Here a point never leaves the spline through its specimen's
own points, and a step is taken only if it lowers the criterion.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from fewmark.analysis.projection import superimpose
from fewmark.analysis.tracks import Splines, Tracks
from fewmark.arrays import Array
from fewmark.data.scheme import Curve
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import pose_directions, procrustes_rotation
from fewmark.geometry.warp import bending_matrix

Criterion = Literal["bending", "procrustes"]

MOST_LANDMARKS = 3000
# Each new mean lets all the specimens' points drift together, so the mean is renewed only a few times.
_ROUNDS = 3
_MOST_STEPS, _MOST_HALVINGS = 12, 8
_CHUNK_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class Slid:
    """The outcome of sliding."""

    shapes: Array
    """(m, n, d), each in the frame that it was given in."""
    sliders: Array
    """(s,) the landmarks that were free to move."""
    criterion: Criterion
    before: float
    after: float
    """The mean bending energy, or squared Procrustes distance, from the mean shape, at unit size."""


def slide(shapes: Array, curves: Sequence[Curve], criterion: Criterion = "bending") -> Slid:
    """Slide the inner points of `curves` in complete `shapes` (m, n, d) to agree best with the mean shape."""
    shapes, tracks = np.asarray(shapes, dtype=float), Tracks.along(curves)
    _check(shapes, tracks, criterion)
    positions = np.tile(tracks.start.astype(float), (len(shapes), 1))
    aligned = superimpose(shapes)
    cost = _COSTS[criterion](aligned.pole)
    before = cost(aligned.shapes).mean()
    size = max(1, _CHUNK_VALUES // max(len(tracks.start) ** 2, 4 * shapes[0].size))
    chunks = [slice(first, first + size) for first in range(0, len(shapes), size)]
    slid = shapes.copy()
    for _ in range(_ROUNDS):
        for chunk in chunks:
            everyone = np.arange(len(shapes[chunk]))
            splines = tracks.through(_carry(shapes[chunk], slid[chunk], aligned.shapes[chunk]))
            positions[chunk] = _descend(cost, tracks, splines, positions[chunk])
            slid[chunk] = tracks.through(shapes[chunk]).at(positions[chunk], everyone)[0]
        aligned = superimpose(slid)
        cost = _COSTS[criterion](aligned.pole)
    return Slid(slid, tracks.sliders, criterion, float(before), float(cost(aligned.shapes).mean()))


class _Cost(Protocol):
    """A quadratic form in an aligned shape that is zero at the mean."""

    def __call__(self, shapes: Array) -> Array: ...

    def slope(self, shapes: Array) -> Array:
        """(m, n, d), half the gradient."""

    def curvature(self, sliders: Array, velocities: Array) -> Array:
        """(m, s, s), half the Hessian for moves along `velocities` (m, s, d)."""


class _Bending:
    def __init__(self, mean: Array) -> None:
        self.matrix = bending_matrix(mean)

    def __call__(self, shapes: Array) -> Array:
        return np.sum(shapes * self.slope(shapes), axis=(1, 2))

    def slope(self, shapes: Array) -> Array:
        return np.tensordot(shapes, self.matrix, (1, 0)).mT

    def curvature(self, sliders: Array, velocities: Array) -> Array:
        return self.matrix[np.ix_(sliders, sliders)] * (velocities @ velocities.mT)


class _Distance:
    """The squared length of what no pose of the mean explains."""

    def __init__(self, mean: Array) -> None:
        self.poses = pose_directions(mean)

    def __call__(self, shapes: Array) -> Array:
        return np.sum(self.slope(shapes) ** 2, axis=(1, 2))

    def slope(self, shapes: Array) -> Array:
        return shapes - np.tensordot(np.tensordot(shapes, self.poses, ((1, 2), (1, 2))), self.poses, 1)

    def curvature(self, sliders: Array, velocities: Array) -> Array:
        explained = np.einsum("msd,ksd->msk", velocities, self.poses[:, sliders])
        return np.eye(len(sliders)) * np.sum(velocities**2, axis=-1)[:, None] - explained @ explained.mT


_COSTS: dict[str, type[_Bending] | type[_Distance]] = {"bending": _Bending, "procrustes": _Distance}


def _descend(cost: _Cost, tracks: Tracks, splines: Splines, start: Array) -> Array:
    """Gauss-Newton on each specimen's positions (m, s), until its cost stops falling."""
    positions, moving = start.copy(), np.arange(len(start))
    for _ in range(_MOST_STEPS):
        shapes, velocities = splines.at(positions[moving], moving)
        steps, before = _newton_steps(cost, tracks.sliders, shapes, velocities), cost(shapes)
        after, trying = before.copy(), np.arange(len(moving))
        for halving in range(_MOST_HALVINGS):
            trial = tracks.in_order(positions[moving[trying]] + steps[trying] / 2**halving)
            reached = cost(splines.at(trial, moving[trying])[0])
            better = reached < before[trying]
            positions[moving[trying[better]]], after[trying[better]] = trial[better], reached[better]
            trying = trying[~better]
        moving = moving[after < 0.998 * before]
        if not len(moving):
            break
    return positions


def _newton_steps(cost: _Cost, sliders: Array, shapes: Array, velocities: Array) -> Array:
    curvature = cost.curvature(sliders, velocities)
    # Some moves cost nothing, such as those of coincident points; the ridge leaves them unmade.
    ridge = 1e-9 * np.trace(curvature, axis1=1, axis2=2) / len(sliders) + 1e-30
    np.einsum("mss->ms", curvature)[:] += ridge[:, None]
    pull = np.sum(cost.slope(shapes)[:, sliders] * velocities, axis=-1)
    return -np.linalg.solve(curvature, pull[..., None])[..., 0]


def _carry(shapes: Array, source: Array, target: Array) -> Array:
    """`shapes` under the poses that take `source` exactly onto the centred `target`; all are (m, n, d)."""
    centres = source.mean(axis=1, keepdims=True)
    turns = procrustes_rotation((source - centres).mT @ target)
    scales = np.linalg.norm(target, axis=(1, 2)) / np.linalg.norm(source - centres, axis=(1, 2))
    return (shapes - centres) @ turns * scales[:, None, None]


def _check(shapes: Array, tracks: Tracks, criterion: str) -> None:
    if criterion not in _COSTS:
        raise FewmarkError(f"Semilandmarks slide by 'bending' or 'procrustes', not by {criterion!r}.")
    if not len(tracks.start):
        raise FewmarkError("No landmark lies inside a curve, so none can slide. Give curves or a sliders table.")
    if not np.isfinite(shapes).all():
        raise FewmarkError("Shapes with missing landmarks cannot slide. Impute those first.")
    if shapes.shape[1] > MOST_LANDMARKS:
        raise FewmarkError(f"Sliding takes up to {MOST_LANDMARKS:,} landmarks, not {shapes.shape[1]:,}. Use fewer.")
