"""Short lines through the landmarks: reading the image along them, and turning their scores into an observation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.data.regions import normals
from fewmark.data.scheme import Scheme
from fewmark.features.scene import Scene
from fewmark.finders.protocol import Observation
from fewmark.geometry.boundary import unit
from fewmark.geometry.pose import Pose
from fewmark.geometry.spreading import far_apart
from fewmark.image.sampling import sample

REACH = 6
"""The places that are tried lie up to this many samples to either side."""
_PLACES = np.arange(-REACH, REACH + 1.0)
_MOST_LANDMARKS = 600
_STAR = {
    2: [(1, 0), (1, 1), (0, 1), (-1, 1)],
    3: [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (-1, 1, 1), (1, -1, 1), (1, 1, -1)],
}
_FOCUS = 3.0
"""The width, in samples, of the window round the estimate."""
_LEAST_VARIANCE = 0.3
_TRUST = 0.4
"""Neighbouring lines make the same mistakes, so each counts for less than it claims."""
_SIDEWAYS = 0.003
"""A line says nothing across itself; this much precision there only keeps points from sliding freely."""


@dataclass(frozen=True, eq=False)
class Lines:
    scheme: Scheme
    landmarks: Array
    """(k,) that each line passes through."""
    headings: Array
    """(k, d) unit vectors: in the model's frame, or for a line that follows a boundary, normal and then tangent."""
    following: Array
    """(k,) of bool."""
    step: float
    width: float
    """Each sample is averaged with those this many steps to its sides."""

    @classmethod
    def across(cls, scheme: Scheme, mean: Array, step: float, width: float) -> "Lines":
        """Along the normals of curves and surfaces. There may be none."""
        bounding = np.flatnonzero(~np.isnan(normals(scheme, mean)[:, 0]))
        landmarks = bounding[far_apart(mean[bounding], _MOST_LANDMARKS)] if len(bounding) else bounding
        headings = np.tile(np.eye(mean.shape[1])[0], (len(landmarks), 1))
        return cls(scheme, landmarks, headings, np.ones(len(landmarks), bool), step, width)

    @classmethod
    def through(cls, scheme: Scheme, mean: Array, step: float, width: float) -> "Lines":
        """The normals, a curve's tangents too, which fix its corners and ends, and a star through any other point."""
        dimensions, following = mean.shape[1], ~np.isnan(normals(scheme, mean)[:, 0])
        star, own = unit(np.array(_STAR[dimensions], float)), np.eye(dimensions)[: 2 if dimensions == 2 else 1]
        chosen = far_apart(mean, _MOST_LANDMARKS)
        fans = [own if following[landmark] else star for landmark in chosen]
        landmarks = np.repeat(chosen, [len(fan) for fan in fans])
        return cls(scheme, landmarks, np.concatenate(fans), following[landmarks], step, width)

    def frames(self, points: Array, pose: Pose) -> Array:
        """(k, d, d) in the image. The first column is a step along the line, and the others are across it."""
        frames = frames_along(self.headings)
        if self.following.any():
            # Normals are found in the model's frame, so that a mirror image has them on the same side.
            outwards = np.nan_to_num(normals(self.scheme, pose.inverse()(points)))[self.landmarks]
            frames = np.where(self.following[:, None, None], frames_along(outwards) @ frames, frames)
        return self.step * pose.matrix @ frames

    def slopes(self, scene: Scene, centres: Array, frames: Array, pose: Pose, half: int) -> Array:
        """(k, 2 half + 1) grey-level derivatives along the lines through (k, d) centres."""
        axes = np.eye(centres.shape[1])
        sides = self.width * np.vstack([0 * axes[0], axes[1:], -axes[1:]])
        grid = sides[:, None] + np.outer(np.arange(-half - 1, half + 2), axes[0])
        offsets = np.ascontiguousarray(grid.reshape(-1, len(axes)).T, np.float32)
        grey = sample(scene.pyramid().level(self.step * pose.scale), centres, frames, offsets)
        grey = grey.reshape(len(centres), len(sides), -1).mean(axis=1)
        return (grey[:, 2:] - grey[:, :-2]) / 2


class Scores(NamedTuple):
    """What lines showed. A clear best place counts for much and a vague one for little, and only along its line."""

    landmarks: Array
    centres: Array
    strides: Array
    """(k, d)"""
    log_odds: Array
    """(k, places)"""
    likeness: Array
    """(k, places), which add up over a landmark's lines to its match."""
    rounds: int = 1

    def observe(self, points: Array, round_: int) -> Observation:
        now, identity = self._along(points), np.eye(points.shape[1])
        logs = self.log_odds - (_PLACES - now[:, None]) ** 2 / (2 * _FOCUS**2)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        middle, area = weights @ _PLACES, np.vecdot(self.strides, self.strides).max() + 1e-100
        sureness = _TRUST / (weights @ _PLACES**2 - middle**2 + _LEAST_VARIANCE)
        along = self.strides[:, :, None] * self.strides[:, None] * (sureness / area)[:, None, None]
        pulls, precisions = np.zeros_like(points), np.tile(_SIDEWAYS * identity, (len(points), 1, 1))
        np.add.at(precisions, self.landmarks, along)
        np.add.at(pulls, self.landmarks, (sureness * (middle - now))[:, None] * self.strides)
        found, unseen = points + np.linalg.solve(precisions, pulls[..., None])[..., 0], self._unseen(points)
        found[unseen], precisions[unseen] = np.nan, 0
        return Observation(found, precisions / area)

    def matches(self, points: Array) -> Array:
        shares = np.maximum(1 - np.abs(_PLACES - self._along(points)[:, None]), 0)
        sums = np.bincount(self.landmarks, np.vecdot(shares, self.likeness), len(points))
        return np.where(self._unseen(points), np.nan, sums)

    def _along(self, points: Array) -> Array:
        """(k,) each landmark's place on its line, in samples."""
        offsets = points[self.landmarks] - self.centres
        return np.vecdot(offsets, self.strides) / (np.vecdot(self.strides, self.strides) + 1e-100)

    def _unseen(self, points: Array) -> Array:
        return np.bincount(self.landmarks, minlength=len(points)) == 0


def frames_along(firsts: Array) -> Array:
    """(k, d, d) orthonormal frames with these first columns: a quarter turn in 2-D, a Householder mirror in 3-D."""
    if firsts.shape[1] == 2:
        return np.stack([firsts, firsts[:, ::-1] * [-1, 1]], axis=2)
    mirrors = unit(firsts + np.copysign([1, 0, 0], firsts[:, :1]))
    frames = np.eye(3) - 2 * mirrors[:, :, None] * mirrors[:, None]
    frames[:, :, 0] = firsts
    return frames
