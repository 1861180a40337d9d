"""The papers' finders, which look along lines through each landmark: for a strong edge, or the likeliest profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.features.scene import Scene
from fewmark.finders.lines import REACH, Lines, Scores
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import Pose, diagonal

LEVELS = {2: (32.0, 64.0, 128.0, 256.0), 3: (24.0, 40.0, 64.0)}
"""Samples to the object's diagonal, coarse to fine."""
_HALF = {2: 7, 3: 5}
"""Samples on each side of a profile's centre."""
_WIDTH, _EDGE_WIDTH = 2.0, 1.0
_FAINT = 8.0
"""A slope that is not to be taken seriously, where the image's grey levels have a deviation of 50."""
_EDGE_POWER = 4.0
"""An edge's odds are this power of its strength."""
_CLEAR = 6.0
"""An edge is half believed at this many times its line's lower quartile."""
_FULL_MATCH = 0.55
"""What the patch finder scores on a good image. With one example, nothing else tells the calibration the scale."""
_TEMPERATURE = 1.5
_JITTER = 1.5
"""Each example is also read this many samples to the sides, where a search will be."""
_UNSEEN, _RIDGE = 0.02, 0.002
"""Variance added to each sample of a profile: the first shared among the examples, so that one is enough."""


@dataclass(frozen=True, eq=False)
class EdgeFinder:
    """The nearest strong edge along each normal (Cootes & Taylor 1999, section 4). It learns nothing from images."""

    lines: Lines
    passes: int = 8

    @property
    def step(self) -> float:
        return self.lines.step

    def look(self, scene: Scene, points: Array, pose: Pose) -> Scores:
        centres, frames = points[self.lines.landmarks], self.lines.frames(points, pose)
        strength = np.abs(self.lines.slopes(scene, centres, frames, pose, REACH))
        log_odds = _EDGE_POWER * np.log(strength + _FAINT / 8)
        background = _CLEAR * np.sort(strength, axis=1)[:, [REACH // 2]] + _FAINT
        likeness = _FULL_MATCH * strength**2 / (strength**2 + background**2)
        return Scores(self.lines.landmarks, centres, frames[:, :, 0], log_odds, likeness)


@dataclass(frozen=True, eq=False)
class ProfileFinder:
    """Scores each place by the Mahalanobis distance of its normalised derivative profile from the examples'."""

    lines: Lines
    means: Array
    """(k, s)"""
    precisions: Array
    """(k, s, s)"""
    passes: int = 8

    @property
    def step(self) -> float:
        return self.lines.step

    def look(self, scene: Scene, points: Array, pose: Pose) -> Scores:
        centres, frames, length = points[self.lines.landmarks], self.lines.frames(points, pose), self.means.shape[1]
        slopes = self.lines.slopes(scene, centres, frames, pose, length // 2 + REACH)
        profiles = _normalised(np.lib.stride_tricks.sliding_window_view(slopes, length, axis=1))
        offsets = profiles - self.means[:, None]
        log_odds = np.vecdot(offsets @ self.precisions, offsets) / (-2 * _TEMPERATURE)
        return Scores(self.lines.landmarks, centres, frames[:, :, 0], log_odds, np.vecdot(profiles, self._filters))

    @cached_property
    def _filters(self) -> Array:
        """(k, 1, s), whose answers to the mean profiles add up to a full match for each landmark."""
        energies = np.bincount(self.lines.landmarks, np.vecdot(self.means, self.means))[self.lines.landmarks]
        return (_FULL_MATCH * self.means / (energies[:, None] + _RIDGE))[:, None]


def train_edge_finder(scheme: Scheme, mean: Array, level: float, folds: int) -> list[EdgeFinder]:
    lines = Lines.across(scheme, mean, diagonal(mean) / level, _EDGE_WIDTH)
    if not len(lines.landmarks):
        raise FewmarkError(
            "The edge finder looks across curves or surfaces, and there are none. Give --curves, or another finder."
        )
    return [EdgeFinder(lines)] * (1 + folds)


def train_profile_finder(
    examples: Sequence[Example], scheme: Scheme, mean: Array, level: float, folds: int
) -> list[ProfileFinder]:
    """The finder of all the examples, and then one without each fold."""
    lines = Lines.through(scheme, mean, diagonal(mean) / level, _WIDTH)
    profiles = np.stack([_profiles(lines, example) for example in examples], axis=1)
    known = np.stack([example.known[lines.landmarks] for example in examples], axis=1)
    used = [np.array([example.fold != fold for example in examples]) for fold in (None, *range(folds))]
    return [_profile_finder(lines, profiles, (known & columns) + 1e-9) for columns in used]


def _profiles(lines: Lines, example: Example) -> Array:
    """(k, copies, s)"""
    centres, frames = example.points[lines.landmarks], lines.frames(example.points, example.pose)
    dimensions = centres.shape[1]
    shifts = [0, *(side * _JITTER * frames[:, :, axis] for axis in range(1, dimensions) for side in (-1, 1))]
    slopes = [lines.slopes(example.scene, centres + by, frames, example.pose, _HALF[dimensions]) for by in shifts]
    return _normalised(np.stack(slopes, axis=1))


def _profile_finder(lines: Lines, profiles: Array, weights: Array) -> ProfileFinder:
    """From (k, m, copies, s) profiles and the (k, m) weights of their examples."""
    count, _, copies, length = profiles.shape
    totals = weights.sum(axis=1)[:, None, None]
    rows, shares = profiles.reshape(count, -1, length), np.repeat(weights, copies, axis=1)[:, None] / (copies * totals)
    means = shares @ rows
    covariances = (rows - means).mT * shares @ (rows - means) + (_UNSEEN / totals + _RIDGE) * np.eye(length)
    return ProfileFinder(lines, means[:, 0], np.linalg.inv(covariances))


def _normalised(profiles: Array) -> Array:
    return profiles / (np.abs(profiles).sum(axis=-1, keepdims=True) + _FAINT)
