"""The papers' finders, which look along a line through each landmark: the strongest edge, or the likeliest profile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewmark.arrays import Array
from fewmark.data.regions import normals
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.finders.protocol import Answer, Example, Observation
from fewmark.geometry.pose import Pose, diagonal
from fewmark.image.pyramid import Pyramid
from fewmark.image.sampling import sample

LEVELS = {2: (32.0, 64.0, 128.0, 256.0), 3: (24.0, 40.0, 64.0)}
_HALF, _REACH = 5, 4
"""Samples on each side of a profile's centre, and of the places that are tried."""
_SIDEWAYS = 0.05
"""A line says nothing across itself; this much precision there only keeps points from sliding freely."""
_FAINT = 2.0


@dataclass(frozen=True, eq=False)
class Lines:
    """One line along the normal of each landmark on a curve or surface; d along the model's axes for any other."""

    scheme: Scheme
    landmarks: Array
    """(k,)"""
    axes: Array
    """(k,) the model's axis, or -1 for the normal."""
    step: float

    def slopes(self, pyramid: Pyramid, points: Array, pose: Pose, half: int) -> tuple[Array, Array]:
        """(k, 2 half + 1) grey-level derivatives along the lines, and the (k, d) step along each."""
        scale, dimensions = pose.scale, points.shape[1]
        # Normals are found in the model's frame, so that a mirror image has them on the same side.
        own = np.nan_to_num(normals(self.scheme, pose.inverse()(points)))[self.landmarks]
        strides = np.where(self.axes[:, None] < 0, own, np.eye(dimensions)[self.axes]) @ pose.matrix.T * self.step
        frames, grid = np.zeros((len(strides), dimensions, dimensions)), np.zeros((dimensions, 2 * half + 3), "f")
        frames[:, :, 0], grid[0] = strides, np.arange(-half - 1, half + 2)
        grey = sample(pyramid.level(self.step * scale), points[self.landmarks], frames, grid)
        return (grey[:, 2:] - grey[:, :-2]) / 2, strides

    def sight(self, points: Array, pose: Pose, strides: Array, costs: Array, matches: Array) -> Answer:
        """From the (k, 2 reach + 1) cost of each place: the best, with a precision of rank one."""
        best = (costs + 1e-9 * np.arange(-_REACH, _REACH + 1) ** 2).argmin(axis=1)
        moves, precisions = np.zeros_like(points), np.zeros((*points.shape, points.shape[1]))
        area = (self.step * pose.scale) ** 2
        along = strides[:, :, None] * strides[:, None] / area + _SIDEWAYS * np.eye(points.shape[1])
        np.add.at(moves, self.landmarks, (best - _REACH + _between(costs, best))[:, None] * strides)
        np.add.at(precisions, self.landmarks, along / (2 * area))
        counts = np.bincount(self.landmarks, minlength=len(points)).astype(float)
        counts[counts == 0] = np.nan
        match = np.bincount(self.landmarks, matches[:, _REACH], len(points)) / counts
        return Answer(Observation(points + moves + 0 * counts[:, None], precisions), match)


@dataclass(frozen=True, eq=False)
class EdgeFinder:
    """The strongest edge along each normal. It learns nothing from the images."""

    lines: Lines
    passes: int = 10

    @property
    def step(self) -> float:
        return self.lines.step

    def look(self, pyramid: Pyramid, points: Array, pose: Pose) -> Answer:
        slopes, strides = self.lines.slopes(pyramid, points, pose, _REACH)
        strength = np.abs(slopes)
        return self.lines.sight(points, pose, strides, -strength, strength / (strength.max(1, keepdims=True) + _FAINT))


@dataclass(frozen=True, eq=False)
class ProfileFinder:
    """The place whose normalised derivative profile has the least Mahalanobis distance from the examples'."""

    lines: Lines
    means: Array
    """(k, 2 half + 1)"""
    precisions: Array
    passes: int = 10

    @property
    def step(self) -> float:
        return self.lines.step

    def look(self, pyramid: Pyramid, points: Array, pose: Pose) -> Answer:
        slopes, strides = self.lines.slopes(pyramid, points, pose, _HALF + _REACH)
        profiles = _normalised(np.lib.stride_tricks.sliding_window_view(slopes, 2 * _HALF + 1, axis=1))
        offsets = profiles - self.means[:, None]
        likeness = np.vecdot(profiles, self.means[:, None]) / (np.vecdot(self.means, self.means)[:, None] + 1e-9)
        return self.lines.sight(points, pose, strides, np.vecdot(offsets @ self.precisions, offsets), likeness)


def train_edge_finder(scheme: Scheme, mean: Array, level: float, folds: int) -> list[EdgeFinder]:
    lines = _lines(scheme, mean, level)
    on_curve = lines.axes < 0
    if not on_curve.any():
        raise FewmarkError("The edge finder looks across curves, and there are none. Give --curves, or another finder.")
    return [EdgeFinder(replace(lines, landmarks=lines.landmarks[on_curve], axes=lines.axes[on_curve]))] * (1 + folds)


def train_profile_finder(
    examples: Sequence[Example], scheme: Scheme, mean: Array, level: float, folds: int
) -> list[ProfileFinder]:
    """The finder of all the examples, and then one without each fold."""
    lines = _lines(scheme, mean, level)
    slopes = [lines.slopes(example.pyramid, example.points, example.pose, _HALF)[0] for example in examples]
    known = np.array([example.known[lines.landmarks] for example in examples])
    used = [np.array([example.fold != fold for example in examples])[:, None] for fold in (None, *range(folds))]
    return [_profile_finder(lines, _normalised(np.array(slopes)), (known & rows) + 1e-9) for rows in used]


def _profile_finder(lines: Lines, profiles: Array, weights: Array) -> ProfileFinder:
    counts = weights.sum(axis=0)
    means = np.einsum("mk,mks->ks", weights / counts, profiles)
    scatter = np.einsum("mk,mks,mkt->kst", weights, profiles - means, profiles - means)
    unseen = 0.02 * np.eye(means.shape[1])  # makes one example enough
    return ProfileFinder(lines, means, np.linalg.inv((scatter + unseen) / counts[:, None, None]))


def _lines(scheme: Scheme, mean: Array, level: float) -> Lines:
    free = np.isnan(normals(scheme, mean)).any(axis=1)
    pairs = [(point, axis) for point in range(len(mean)) for axis in (range(mean.shape[1]) if free[point] else [-1])]
    landmarks, axes = np.array(pairs).T
    return Lines(scheme, landmarks, axes, diagonal(mean) / level)


def _normalised(profiles: Array) -> Array:
    return profiles / (np.abs(profiles).sum(axis=-1, keepdims=True) + _FAINT)


def _between(costs: Array, best: Array) -> Array:
    """The fraction of a sample to the bottom of the parabola through each best cost and its neighbours."""
    inner = best.clip(1, costs.shape[1] - 2)
    before, own, after = (costs[np.arange(len(costs)), inner + shift] for shift in (-1, 0, 1))
    return (best == inner) * (0.5 * (before - after) / (before - 2 * own + after + 1e-9)).clip(-0.5, 0.5)
