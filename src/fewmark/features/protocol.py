"""What a finder asks of a feature extractor."""

from typing import NamedTuple, Protocol

import numpy as np

from fewmark.arrays import Array
from fewmark.features.scene import Scene


class Patches(NamedTuple):
    """Small grids of samples, each in its own pose: the sample at whole offset u lies at centre + frame @ u."""

    centres: Array
    """(k, d)"""
    frames: Array
    """(k, d, d)"""
    step: float
    """The usual distance between samples, in the image."""


class Extractor(Protocol):
    """Turns the surroundings of a point into a vector, of about unit length. A subclass needs only `describe`."""

    def describe(self, scene: Scene, patches: Patches, offsets: Array) -> Array:
        """(k, q, length) float32 descriptors, in each patch's frame, at (k or 1, q, d) whole offsets."""

    def describe_centres(self, scene: Scene, patches: Patches) -> Array:
        """(k, 1, length)"""
        return self.describe(scene, patches, np.zeros((1, 1, patches.centres.shape[1]), int))

    def respond(self, scene: Scene, patches: Patches, reach: int, filters: Array) -> Array:
        """(k, spots) each patch's filter at every offset of `lattice`. filters: (k, length + 1), the bias last."""
        descriptors = self.describe(scene, patches, lattice([reach] * patches.centres.shape[1])[None])
        return np.vecdot(descriptors, filters[:, None, :-1]) + filters[:, -1:]

    def filter_precision(self, length: int) -> Array:
        """(length, length) the prior on a filter's weights, up to scale."""
        return np.eye(length)


def lattice(reaches: list[int] | tuple[int, ...] | Array) -> Array:
    """(count, d) whole offsets of up to `reaches` either way, with x running fastest."""
    reach = np.asarray(reaches)
    return np.indices(2 * reach[::-1] + 1).reshape(len(reach), -1)[::-1].T - reach
