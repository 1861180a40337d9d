"""Which way round a specimen lies on a template: turned any way, perhaps mirrored, perhaps a fragment.

Closest-point fits (Besl & McKay 1992) start from turns all round, between the principal axes of the two. For a
fragment they also start from the template with an end cut off. All the starts are fitted at once, through a table of
the nearest sample to each cell of a grid.
"""

from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.geometry.pose import Pose, procrustes_rotation, rotation
from fewmark.geometry.samples import Samples

# Lengths are in RMS radii.
_CELL, _MARGIN = 0.06, 0.3
_FAR = 0.3
"""A gap counts as this at most: it is a part that the template lacks."""
_FACING = 0.04
"""The weight of the squared difference of normals against the squared gap."""
_KEPT = (0.75, 0.55, 0.35)
"""The shares of the template's length that the starts for fragments keep."""
_OFF_CENTRE = 0.3
"""How far along each axis the further starts lie."""
_FEW, _MORE = 100, 400
"""Samples of the specimen in the rigid fits, and in the refined ones."""
_RIGID_STEPS, _FINE_STEPS = 8, 10
_ALIKE, _ELSEWHERE = np.radians(30), 0.4


class Fits(NamedTuple):
    """Poses from a specimen to the template, the best first."""

    matrices: Array
    """(s, d, d)"""
    shifts: Array
    costs: Array
    """(s,) the mean squared mismatch, in the specimen's own RMS radii, so that shrinking it gains nothing."""

    @classmethod
    def of(cls, pose: Pose) -> "Fits":
        return cls(pose.matrix[None], pose.shift[None], np.zeros(1))

    def pose(self, index: int) -> Pose:
        return Pose(self.matrices[index], self.shifts[index])

    def take(self, which: Array | list[int]) -> "Fits":
        return Fits(self.matrices[which], self.shifts[which], self.costs[which])

    @property
    def mirrored(self) -> Array:
        return np.linalg.det(self.matrices) < 0

    @property
    def turns(self) -> Array:
        return self.matrices / np.linalg.norm(self.matrices[:, :1], axis=2, keepdims=True)

    def distinct(self, count: int) -> list[int]:
        """For each hand, the best `count` that are turned or placed differently from each other."""
        chosen, turns, mirrored = [], self.turns, self.mirrored
        for hand in np.unique(mirrored):
            rest = np.flatnonzero(mirrored == hand)
            for _ in range(count):
                chosen += rest[:1].tolist()
                apart = np.linalg.norm(self.shifts[rest] - self.shifts[rest[:1]], axis=1) > _ELSEWHERE
                rest = rest[apart | ~are_near(turns[rest], turns[rest[:1]], _ALIKE)]
        return sorted(chosen)


class PoseSearch:
    """The template, and each specimen, is centred and has an RMS radius of about 1."""

    def __init__(self, template: Samples) -> None:
        self._template, self._groups = template, np.unique(template.groups)
        self._cell = _CELL * len(self._groups) ** (1 / 3)
        self._low = template.points.min(axis=0) - _MARGIN
        self._shape = np.ceil((template.points.max(axis=0) + _MARGIN - self._low) / self._cell).astype(int)
        self._table = np.array([self._nearest_of(group) for group in self._groups])

    def whole(self, specimen: Samples, mirror: bool, off_centre: bool = False) -> Fits:
        """Rigid fits, from how it lies and from 16 turns of each hand in 2-D or 84 in 3-D.

        off_centre: whether clutter may have moved the centres, so that each turn starts from several places.
        """
        d = specimen.points.shape[1]
        axes = principal_axes(self._template.points)
        starts = np.concatenate([_hands(d, mirror), _handed(axes @ _turns(d, fine=True), specimen, mirror)])
        places = np.concatenate([np.zeros((1, d)), *(_OFF_CENTRE * way * axes.T for way in (-1, 1) if off_centre)])
        return self._rigid(specimen.thinned(_FEW), np.tile(starts, (len(places), 1, 1)), places.repeat(len(starts), 0))

    def fragment(self, specimen: Samples, mirror: bool) -> Fits:
        """Rigid fits to each end of the template, at the size of that end."""
        turns = _turns(specimen.points.shape[1], fine=False)
        starts = [_handed(axes @ turns, specimen, mirror) for axes, _ in self._ends]
        centres = np.repeat([centre for _, centre in self._ends], len(starts[0]), axis=0)
        return self._rigid(specimen.thinned(_FEW), np.concatenate(starts), centres)

    def refined(self, specimen: Samples, fits: Fits) -> Fits:
        """In 3-D, the fits after Gauss-Newton steps on the distances from point to plane, with the size set free."""
        specimen, (matrices, shifts, _) = specimen.thinned(_MORE), fits
        for _ in range(_FINE_STEPS):
            arms = specimen.points @ matrices.mT
            nearest = self._nearest(arms + shifts[:, None], specimen.groups)
            normals, gaps = nearest.normals, nearest.points - arms - shifts[:, None]
            across, squares = np.vecdot(gaps, normals), np.vecdot(gaps, gaps)
            weights = 1 / (1 + squares / (3 * np.median(squares, axis=1, keepdims=True) + 1e-12)) ** 2
            # Dividing the distance by the scale puts `across` into the last column.
            rows = np.concatenate([np.cross(arms, normals), normals, (np.vecdot(arms, normals) + across)[..., None]], 2)
            weighted = (rows * weights[..., None]).mT
            system = weighted @ rows + 2e-3 * len(specimen) * np.eye(7)
            step = np.linalg.solve(system, weighted @ across[..., None])[..., 0]
            turns = scipy.spatial.transform.Rotation.from_rotvec(step[:, :3]).as_matrix()
            matrices = np.exp(step[:, 6, None, None]) * turns @ matrices
            shifts = shifts + step[:, 3:6]
        return self._judged(specimen, matrices, shifts)

    @cached_property
    def _ends(self) -> list[tuple[Array, Array]]:
        """The principal axes, times the RMS radius, and the centre of what each cut leaves."""
        points, ends = self._template.points, []
        axes = principal_axes(points).T
        for axis, shares in [(axis, _KEPT[:2]) for axis in axes[:-1]] + [(axes[-1], _KEPT)]:
            for along in (points @ axis, -points @ axis):
                pieces = [points[along <= along.min() + share * np.ptp(along)] for share in shares]
                pieces = [piece for piece in pieces if len(piece) > _FEW]
                ends += [(principal_axes(one) * one.var(axis=0).sum() ** 0.5, one.mean(axis=0)) for one in pieces]
        return ends

    def _nearest_of(self, group: int) -> Array:
        members, table = np.flatnonzero(self._template.groups == group), np.full(self._shape, -1)
        table.flat[self._cells(self._template.points[members])] = members
        nearest = scipy.ndimage.distance_transform_edt(table < 0, return_distances=False, return_indices=True)
        return table[tuple(nearest)].ravel()

    def _cells(self, points: Array) -> Array:
        indices = ((points - self._low) / self._cell).astype(int)
        return np.ravel_multi_index(tuple(np.moveaxis(indices, -1, 0)), self._shape, mode="clip")

    def _nearest(self, points: Array, groups: Array) -> Samples:
        return self._template[self._table[np.searchsorted(self._groups, groups), self._cells(points)]]

    def _rigid(self, specimen: Samples, matrices: Array, shifts: Array) -> Fits:
        centre, mirrored = specimen.points.mean(axis=0), np.linalg.det(matrices) < 0
        scales = np.linalg.norm(matrices[:, :1], axis=2, keepdims=True)
        for _ in range(_RIGID_STEPS):
            goals = self._nearest(specimen.points @ matrices.mT + shifts[:, None], specimen.groups).points
            matrices = scales * procrustes_rotation((specimen.points - centre).T @ goals, mirrored).mT
            shifts = goals.mean(axis=1) - matrices @ centre
        return self._judged(specimen, matrices, shifts)

    def _judged(self, specimen: Samples, matrices: Array, shifts: Array) -> Fits:
        scales = np.linalg.norm(matrices[:, :1], axis=2, keepdims=True)
        points, normals = specimen.points @ matrices.mT + shifts[:, None], specimen.normals @ (matrices / scales).mT
        moved, nearest = replace(specimen, points=points, normals=normals), self._nearest(points, specimen.groups)
        costs = mismatch(moved, nearest, self._cell, scales[..., 0], _FACING)
        return Fits(matrices, shifts, costs).take(np.argsort(costs, kind="stable"))


def mismatch(samples: Samples, nearest: Samples, spacing: float, unit: Array | float, facing: float) -> Array:
    """(...) the mean squared gap, in `unit`, from (..., n) samples to their nearest; normals weigh `facing`."""
    gaps, cosines = samples.points - nearest.points, np.vecdot(samples.normals, nearest.normals)
    # Between the samples of a surface, only the distance across it is real.
    squares = np.maximum(np.vecdot(gaps, gaps) - spacing**2, np.vecdot(gaps, nearest.normals) ** 2) / unit**2
    turned = 2 - 2 * (cosines if samples.sided else np.abs(cosines))
    return (np.minimum(squares, _FAR**2) + facing * turned).mean(axis=-1)


def chain(*poses: Pose) -> Pose:
    """The poses one after another."""
    matrix, shift = poses[0].matrix, poses[0].shift
    for pose in poses[1:]:
        matrix, shift = pose.matrix @ matrix, pose(shift)
    return Pose(matrix, shift)


def are_near(turns: Array, others: Array, angle: float) -> Array:
    """Which of (..., d, d) rotations or reflections lie within `angle` of the others."""
    return ((turns - others) ** 2).sum(axis=(-2, -1)) < 4 * (1 - np.cos(angle))


def _hands(dimensions: int, mirror: bool) -> Array:
    return np.array([np.diag([sign] + [1.0] * (dimensions - 1)) for sign in (1.0, -1.0)[: 1 + mirror]])


def _handed(frames: Array, specimen: Samples, mirror: bool) -> Array:
    """The maps from the specimen's principal axes to each of (s, d, d) frames, of one hand or both."""
    axes = principal_axes(specimen.points)
    return np.concatenate([frames @ hand @ axes.T for hand in _hands(len(axes), mirror)])


def principal_axes(points: Array) -> Array:
    """A rotation whose columns are the axes, the longest last."""
    axes = np.linalg.eigh(np.cov(points.T))[1]
    axes[:, 0] *= np.linalg.det(axes)
    return axes


@cache
def _turns(dimensions: int, fine: bool) -> Array:
    if dimensions == 2:
        return np.array([rotation(angle) for angle in np.arange(16) * np.pi / 8])
    groups = map(scipy.spatial.transform.Rotation.create_group, "OI" if fine else "O")  # octahedron, icosahedron
    return np.concatenate([group.as_matrix() for group in groups])
