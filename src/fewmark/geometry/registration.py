"""Carrying a template's surface onto a specimen that may be only a part of it."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.geometry.deformation import Basis, Pliable, Warp, fit_warp
from fewmark.geometry.pose import Pose
from fewmark.geometry.pose_search import Fits, PoseSearch, mismatch
from fewmark.geometry.samples import Samples

# Lengths are in the template's RMS radii.
_SAMPLES = 600
_STAGES = [(12, 0.03, 0.3)] * 2 + [(24, 0.015, 0.3)] * 2 + [(40, 0.008, 0.3)] * 2
_STARTS = 5
"""Of each hand, whole and as a fragment."""
_OVERHANG, _EDGE = 0.2, 0.08
"""A part is missing if it overhangs the specimen by the first; it reaches back to where it does so by the second."""
_LEAST_LOST, _LITTLE_LOST, _MOST_LOST = 0.005, 0.09, 0.95
"""Shares of the template."""
_AMPLE = 0.7
"""A fragment with less than this share of the template's surface, or of its size, pays for being small."""
_SPACING, _FACING, _BENDING = 0.06, 0.012, 0.016
"""In a registration's cost: the distance between samples, the weight of normals, and the gap that one unit of the
warp's prior is worth."""
_CLEARLY = 1.35
"""Leaving a part out must cut the cost by this factor, or a small part by less. Unlike whole teeth come close."""


class Registration(NamedTuple):
    pose: Pose
    """From the specimen to the template."""
    warp: Warp
    """From the template to the posed specimen."""
    present: Array
    """Which of the template's samples the specimen has."""
    cost: float
    """The mismatch and the bending, and the price of leaving a part out."""


class Atlas:
    """A surface that is ready to be registered to specimens. All are centred, with an RMS radius of about 1."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    @cached_property
    def search(self) -> PoseSearch:
        return PoseSearch(self.samples)

    @cached_property
    def basis(self) -> Basis:
        return Basis.over(self.samples.points)

    @cached_property
    def spacing(self) -> float:
        """About the side of the square that each sample stands for."""
        return float(np.median(scipy.spatial.KDTree(self.samples.points).query(self.samples.points, [3])[0]))

    def poses(self, specimen: Samples, mirror: bool) -> Fits:
        """The likely poses of a specimen, whole or not."""
        rough = [fit(specimen, mirror) for fit in (self.search.whole, self.search.fragment)]
        starts = Fits(*map(np.concatenate, zip(*(fits.take(fits.distinct(_STARTS)) for fits in rough))))
        fits = self.search.refined(specimen, starts)
        costs = fits.costs * _price_of_smallness(np.linalg.norm(fits.matrices[:, 0], axis=1))
        return fits._replace(costs=costs).take(np.argsort(costs, kind="stable"))

    def register(self, specimen: Samples, pose: Pose, clearly: float = _CLEARLY) -> Registration:
        """Warp the whole template onto the posed specimen; or only a part, where that fits `clearly` times better."""
        target = specimen.moved(pose)
        few = target.thinned(_SAMPLES)
        whole = self._judged(target, pose, fit_warp(self._pliable, few, _STAGES), np.ones(len(self.samples), bool))
        present = covered(self.samples.points, target.points)
        for _ in range(2):
            if not _LEAST_LOST < 1 - present.mean() < _MOST_LOST:
                return whole
            warp = fit_warp(Pliable.of(self.samples[present].thinned(_SAMPLES), self.basis), few, _STAGES)
            present = covered(warp(self.samples.points, self._modes), target.points)
        if not present.any():
            return whole
        part = self._judged(target, pose, warp, present)
        share = present.mean()
        cost = part.cost * clearly ** min((1 - share) / _LITTLE_LOST, 1) * _price_of_smallness(share)
        return part._replace(cost=float(cost)) if cost < whole.cost else whole

    def warped(self, warp: Warp) -> Samples:
        """All the samples after a warp, which is taken to turn their normals only as a whole."""
        return replace(self.samples.moved(warp.pose), points=warp(self.samples.points, self._modes))

    def _judged(self, target: Samples, pose: Pose, warp: Warp, present: Array) -> Registration:
        ours, cost = self.warped(warp)[present], _BENDING**2 * np.sum(warp.coefficients**2)
        for few, others in ((ours.thinned(_SAMPLES), target), (target.thinned(_SAMPLES), ours)):
            nearest = others[scipy.spatial.KDTree(others.points, balanced_tree=False).query(few.points)[1]]
            cost += mismatch(few, nearest, _SPACING, pose.scale, _FACING) / 2
        return Registration(pose, warp, present, float(cost))

    @cached_property
    def _pliable(self) -> Pliable:
        return Pliable.of(self.samples.thinned(_SAMPLES), self.basis)

    @cached_property
    def _modes(self) -> Array:
        return self.basis(self.samples.points)


def _price_of_smallness(share: Array) -> Array:
    """A factor on a fragment's cost: a small enough piece fits somewhere on anything."""
    return np.maximum(_AMPLE / share, 1)


def covered(template: Array, specimen: Array) -> Array:
    """Which of a template's (n, 3) points have a counterpart among the specimen's.

    Going to the nearest point of the specimen and back leads nearly home where the two surfaces run side by side,
    however far apart. From a part that is broken off, it leads to the break.
    """
    own = scipy.spatial.KDTree(template, balanced_tree=False)
    gaps, there = scipy.spatial.KDTree(specimen, balanced_tree=False).query(template)
    overhangs = np.minimum(np.linalg.norm(template[own.query(specimen)[1][there]] - template, axis=1), gaps)
    lost = overhangs > _OVERHANG
    if lost.any():
        near = scipy.spatial.KDTree(template[lost]).query(template, distance_upper_bound=_OVERHANG)[0] < _OVERHANG
        lost |= near & (overhangs > _EDGE)
    return ~lost
