"""The group's mean boundary, and carrying it onto each specimen."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from fewmark.arrays import Array
from fewmark.correspondence import outlines, surfaces
from fewmark.correspondence.boundary import Boundary
from fewmark.correspondence.fragments import Whole
from fewmark.correspondence.meshes import smoothed
from fewmark.correspondence.posing import Candidate, Poser, choose, has_two_hands
from fewmark.correspondence.remeshing import remesh
from fewmark.geometry.deformation import Basis, Pliable, fit_warp
from fewmark.geometry.pose import Pose, fit_pose
from fewmark.geometry.pose_search import chain
from fewmark.workers import Progress, in_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_STIFF = [(12, 0.03, 0.25)] * 4
_LOOSENING = [(24, 0.015, 0.6)] * 4 + [(40, 0.008, 0.3)] * 4 + [(64, 0.005, 0.15)] * 4
_SCHEDULES = {2: [_STIFF], 3: [[(12, 0.03, 0.6)] * 2 + _LOOSENING, [(24, 0.02, 2.0)] * 6 + _LOOSENING]}
"""The second in 3-D goes by normals at first, so that a bump finds its like even where that has moved far."""
_WARP_SAMPLES = 1200
_MOST_FOR_THE_MEAN = 24


@dataclass(frozen=True, eq=False)
class Placement:
    """The template's vertices on one specimen."""

    points: Array
    """(n, d) in the specimen's coordinates; NaN for a part that it lacks."""
    mirrored: bool


class Template:
    """A boundary that is ready to be carried onto specimens."""

    def __init__(self, boundary: Boundary) -> None:
        self.boundary = boundary.moved(boundary.standardising())
        self._basis = Basis.over(self.boundary.sample(2000).points)
        self._modes = self._basis(self.boundary.points)
        self._search = Poser(self.boundary, self._basis)
        self._pliable = Pliable.of(self.boundary.sample(_WARP_SAMPLES), self._basis)

    def poses(self, specimen: Boundary, mirror: bool) -> list[Candidate]:
        if specimen.labels == self.boundary.labels:
            return self._search(specimen, mirror)
        shared = self.boundary.only(specimen.labels)
        back = shared.standardising().inverse()
        return [replace(one, pose=chain(one.pose, back)) for one in Template(shared).poses(specimen, mirror)]

    def place(self, specimen: Boundary, pose: Pose) -> Placement:
        target, shared = specimen.moved(pose), self.boundary.only(specimen.labels)
        samples = target.sample(_WARP_SAMPLES)
        warps = [fit_warp(self._pliable, samples, stages) for stages in _SCHEDULES[shared.dimensions]]
        warp = min(warps, key=lambda one: one.cost)
        warped = replace(shared, points=warp(shared.points, self._modes))
        if shared.dimensions == 2:
            points = outlines.settle(
                replace(shared, points=warp.pose(shared.points)), warped.points, self._modes, target
            )
        else:
            points = surfaces.settle(warped, target)
            points[~np.isin(np.arange(len(points)), shared.faces)] = np.nan
        return Placement(pose.inverse()(points), pose.mirrored)

    def place_fragment(self, specimen: Boundary, mirror: bool) -> Placement:
        whole = Whole(self.boundary)
        if (fragment := whole.fragment(specimen, mirror)) is None:
            return self.place(specimen, min(self.poses(specimen, mirror), key=lambda one: one.cost).pose)
        warped, lost = whole.part(fragment)
        points = fragment.pose.inverse()(surfaces.settle(warped, specimen.moved(fragment.pose)))
        return Placement(np.where(lost[:, None], np.nan, points), fragment.pose.mirrored)

    def mean(self, placements: Sequence[Placement]) -> Boundary:
        """The mean of the placements, each brought to the template's pose."""
        pole = self.boundary.points
        shapes = [fit_pose(one.points, pole, mirrored=one.mirrored)(one.points) for one in placements]
        return replace(self.boundary, points=np.nanmean(shapes, axis=0))


@dataclass(frozen=True)
class Runner:
    """Does one step for every specimen, on several cores, and reports its progress."""

    jobs: int | None = None
    progress: Progress | None = None

    def __call__(self, step: str, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        results = []
        for result in in_threads(work, items, self.jobs):
            results.append(result)
            if self.progress:
                self.progress(step, len(results), len(items))
        return results


def register(specimens: Sequence[Boundary], count: int, mirror: bool, each: Runner) -> tuple[Boundary, list[Placement]]:
    """The group's mean with about `count` vertices, and where they lie on each specimen.

    The most typical specimen is carried onto the others; their mean is meshed afresh and carried onto them all.
    Fragments have no say in the mean.
    """
    broken = _fragments(specimens, mirror, each)
    template, placed = _register_whole([one for one in specimens if one not in broken], count, mirror, each)
    mean, whole = template.mean(placed), iter(placed)
    pieces = iter(each("Fitting fragments", partial(template.place_fragment, mirror=mirror), broken))
    placements = [next(pieces if one in broken else whole) for one in specimens]
    if 2 * sum(one.mirrored for one in placements) <= len(placements):
        return mean, placements
    flip = Pose(np.diag([-1.0] + [1.0] * (mean.dimensions - 1)), np.zeros(mean.dimensions))
    return mean.moved(flip), [replace(one, mirrored=not one.mirrored) for one in placements]


def _fragments(specimens: Sequence[Boundary], mirror: bool, each: Runner) -> list[Boundary]:
    """Those that are a part of the most typical specimen; or of the largest, if the most typical is itself."""
    if specimens[0].dimensions == 2 or len(specimens) == 1:
        return []
    typical, largest = _by_typicality(specimens)[0], max(specimens, key=lambda one: one.extent)
    whole = Whole(largest.moved(largest.standardising()))
    if typical is not largest and whole.fragment(typical, mirror) is None:
        whole = Whole(typical.moved(typical.standardising()))
    found = each("Looking for fragments", partial(whole.fragment, mirror=mirror), specimens)
    return [specimen for specimen, fragment in zip(specimens, found) if fragment is not None]


def _register_whole(
    specimens: Sequence[Boundary], count: int, mirror: bool, each: Runner
) -> tuple[Template, list[Placement]]:
    template, folded = _first_mean(_by_typicality(specimens), count, mirror, each)
    candidates = each("Aligning", partial(template.poses, mirror=mirror), specimens)
    poses = choose(candidates)
    if (folded or any(pose.mirrored for pose in poses)) and not has_two_hands(candidates):
        return _register_whole(specimens, count, False, each)
    return template, each("Fitting", lambda pair: template.place(*pair), list(zip(specimens, poses)))


def _first_mean(ranked: list[Boundary], count: int, mirror: bool, each: Runner) -> tuple[Template, bool]:
    """The mean of a spread of the specimens, and whether any was reflected for it."""
    template = Template(remesh(ranked[0], count))
    if len(ranked) == 1:
        # A mean is smoother than any specimen, and so meshes better. Smoothing stands in for the averaging.
        rounds = 6 if template.boundary.dimensions == 3 and not any(len(p.rim_faces) for p in ranked[0].parts) else 0
        return Template(remesh(smoothed(template.boundary, rounds), count)), False
    some = [ranked[index] for index in np.unique(np.linspace(0, len(ranked) - 1, _MOST_FOR_THE_MEAN).astype(int))]
    poses = choose(each("Aligning for the mean", partial(template.poses, mirror=mirror), some))
    first = each("Finding the mean", lambda pair: template.place(*pair), list(zip(some, poses)))
    return Template(remesh(template.mean(first), count)), any(pose.mirrored for pose in poses)


def _by_typicality(specimens: Sequence[Boundary]) -> list[Boundary]:
    """Those with every label first, then the commonest topology, then proportions nearest to the median."""
    topologies = [specimen.topology for specimen in specimens]
    votes = Counter(topologies)
    proportions = np.array([specimen.proportions for specimen in specimens])
    departures = np.linalg.norm(proportions - np.median(proportions, axis=0), axis=1)
    handles = [sum(abs(2 - euler) for _, euler, _ in topology) for topology in topologies]
    keys = [(-len(one.labels), -votes[topologies[k]], handles[k], departures[k]) for k, one in enumerate(specimens)]
    return [specimens[k] for k in sorted(range(len(specimens)), key=keys.__getitem__)]
