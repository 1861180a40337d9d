"""The patch finders: linear models of a descriptor round each landmark.

The detector scores every nearby place. The regressor looks once and names the offset, at a third of the cost.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.finders.peaks import observe_peaks, observe_regressions
from fewmark.finders.placing import Placement
from fewmark.finders.protocol import Answer, Observation
from fewmark.geometry.pose import Pose
from fewmark.image.channels import LANES
from fewmark.image.features import Descriptor
from fewmark.image.pyramid import Pyramid

_FOCUSES = (0.8, 0.6)
"""The width, in reaches, of the window round the estimate in each round."""
_MATCH_FOCUS = 0.7
_CROWDING = 0.7
"""Patches that overlap k-fold each count as k to the minus this."""
_OVERSHOOT = 1.4
"""Ridge regression falls short of the true offset, and more so on an image that it has not seen."""


@dataclass(frozen=True, eq=False)
class PatchFinder:
    """The detector at one resolution, with the regressor's weights."""

    descriptor: Descriptor
    placement: Placement
    reach: int
    """How many samples either way a look scores."""
    weights: Array
    """(k, 1 + d, length + 1) float32: for the match, then the offset; each ends in its bias."""
    noise: Array
    """(k, d, d) the covariance of the regressor's error, in samples."""
    sharpness: float
    """A place's likelihood is exp(sharpness x response)."""
    trust: float
    """The share of that likelihood's precision that is believed."""
    passes: int

    @property
    def step(self) -> float:
        return self.placement.step

    def look(self, pyramid: Pyramid, points: Array, pose: Pose) -> "Responses":
        centres, frames = self.placement(points, pose)
        window, (filters, trust) = self.descriptor.window(self.reach), self._detector
        values = self.descriptor.respond(pyramid.level(self.step * pose.scale), centres, frames, window, filters)
        return Responses(values, window.offsets, centres, frames, self.placement.indices, trust, self.sharpness)

    @cached_property
    def _detector(self) -> tuple[Array, Array]:
        errors = self.noise.trace(axis1=1, axis2=2)  # a patch that misleads the regressor misleads the detector too
        trust = self.trust * np.median(errors) / errors / self.placement.crowding() ** _CROWDING
        return np.ascontiguousarray(self.weights[:, 0]), trust


class Responses(NamedTuple):
    values: Array
    offsets: Array
    centres: Array
    frames: Array
    indices: Array
    trust: Array
    sharpness: float

    @property
    def rounds(self) -> int:
        return len(_FOCUSES)

    def observe(self, points: Array, round_: int) -> Observation:
        return Observation(
            *observe_peaks(*self[:-1], points, self.sharpness, _FOCUSES[round_] * float(self.offsets[0, -1]))[:2]
        )

    def matches(self, points: Array) -> Array:
        return observe_peaks(*self[:-1], points, 0.0, _MATCH_FOCUS)[2]


class Regressor:
    """The regressor of a `PatchFinder`, on at most `count` of its landmarks."""

    def __init__(self, finder: PatchFinder, count: int, passes: int) -> None:
        self.step, self.passes, self._finder = finder.step, passes, finder
        self._count = min(count, len(finder.weights))
        crowding = finder.placement.crowding(self._count) ** _CROWDING
        self._noise = finder.noise[: self._count] * crowding[:, None, None]
        self._weights = np.pad(finder.weights[: self._count], ((0, 0), (0, 0), (0, -finder.weights.shape[2] % LANES)))
        self._weights[:, 1:] *= _OVERSHOOT
        self._window, self._spots = finder.descriptor.window(0), np.zeros((self._count, 1), np.uint64)

    def look(self, pyramid: Pyramid, points: Array, pose: Pose) -> Answer:
        finder, level = self._finder, pyramid.level(self.step * pose.scale)
        centres, frames = finder.placement(points, pose, self._count)
        features = finder.descriptor.describe(level, centres, frames, self._window, self._spots)
        found, precisions, matches = observe_regressions(
            features, self._weights, self._noise, centres, frames, finder.placement.indices, len(points)
        )
        return Answer(Observation(found, precisions), matches)
