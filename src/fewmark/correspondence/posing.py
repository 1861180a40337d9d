"""Which way round each specimen lies: turned any way, and perhaps a mirror image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary, Samples
from fewmark.correspondence.warping import Basis, Pliable, fit_warp
from fewmark.geometry.pose import Pose, rotation

_REACH, _CELLS = 2.5, 24
_SHORTLIST = 3
_TRIAL = [(12, 0.03, 0.2)] * 2 + [(20, 0.015, 0.2)] * 3
_CLEARLY, _NOTICEABLY = 1.4, 0.002
"""A turn or a reflection must cut the cost by this factor and this amount before we believe that a group has any."""
_ALONE = 4.0
"""The factor for a turn where the rest lie alike. Among varied shapes, a few fit somewhat better upside down."""
_UNMISTAKABLY = 0.005
_SLIGHTLY = 1.05
"""Once a group has turns or reflections, each specimen needs only this factor."""


@dataclass(frozen=True, eq=False)
class Candidate:
    pose: Pose
    """From the specimen to the template."""
    cost: float
    turned: bool
    """By more than 45 degrees, after any reflection from left to right."""


class PoseSearch:
    """Rigid closest-point fits from starts all round, of which the best few are judged after a stiff warp.

    The template is centred, with an RMS radius of 1.
    """

    def __init__(self, template: Boundary, basis: Basis) -> None:
        self._pliable = Pliable.of(template.sample(300), basis)
        dense = template.sample(1500, with_rim=False)
        self._axes = _principal_axes(dense.points)
        self._labels = np.unique(dense.groups)
        d = template.dimensions
        grid = (np.indices((_CELLS,) * d).reshape(d, -1).T + 0.5) * (2 * _REACH / _CELLS) - _REACH
        # A table of the nearest sample to each cell makes hundreds of starts affordable.
        self._dense = dense
        members = [np.flatnonzero(dense.groups == label) for label in self._labels]
        self._nearest = np.array([own[KDTree(dense.points[own]).query(grid, eps=0.05)[1]] for own in members])

    def __call__(self, specimen: Boundary, mirror: bool) -> list[Candidate]:
        standard = specimen.standardising()
        few, many = (specimen.sample(count, with_rim=count > 100).moved(standard) for count in (100, 300))
        starts = self._starts(_principal_axes(specimen.sample(1500, with_rim=False).moved(standard).points), mirror)
        matrices, shifts, costs = self._fit_rigidly(few, starts)
        candidates = []
        for index in _shortlist(matrices, costs):
            pose = Pose(matrices[index], shifts[index])
            warp = fit_warp(self._pliable, many.moved(pose), _TRIAL)
            pose = chain(standard, pose, warp.pose.inverse())
            candidates.append(Candidate(pose, warp.cost, bool(_turned(pose.matrix / pose.scale))))
        return candidates

    def _starts(self, axes: Array, mirror: bool) -> Array:
        """(s, d, d): as it lies, and then every turn between its principal axes and the template's."""
        d = len(axes)
        flip = np.diag([-1.0] + [1.0] * (d - 1))
        sides = [np.eye(d), flip] if mirror else [np.eye(d)]
        return np.concatenate([sides, *(self._axes @ _turns(d) @ side @ axes.T for side in sides)])

    def _fit_rigidly(self, samples: Samples, matrices: Array) -> tuple[Array, Array, Array]:
        points, d = samples.points, samples.points.shape[1]
        centred, table = points - points.mean(axis=0), np.searchsorted(self._labels, samples.groups)
        shifts, hands = np.zeros((len(matrices), d)), np.linalg.det(matrices)
        for _ in range(8):
            moved = points @ matrices.mT + shifts[:, None]
            cells = np.clip((moved + _REACH) * (_CELLS / 2 / _REACH), 0, _CELLS - 1).astype(int)
            nearest = self._dense[self._nearest[table, cells @ _CELLS ** np.arange(d)[::-1]]]
            left, _, right = np.linalg.svd(nearest.points.mT @ centred)
            left[:, :, -1] *= (np.linalg.det(left @ right) * hands)[:, None]
            matrices = left @ right
            shifts = nearest.points.mean(axis=1) - matrices @ points.mean(axis=0)
        gaps = ((points @ matrices.mT + shifts[:, None] - nearest.points) ** 2).sum(axis=2)
        facing = ((samples.normals @ matrices.mT - nearest.normals) ** 2).sum(axis=2) * samples.sided
        return matrices, shifts, (gaps + 0.04 * facing).mean(axis=1)


def choose(group: Sequence[Sequence[Candidate]]) -> list[Pose]:
    """Each specimen's best pose. Near-symmetric shapes stay as they lie unless the group shows that some do not."""
    costs = _best_costs(group)
    mirroring, turning = _is_needed(costs.min(axis=2)), _is_needed(costs.min(axis=1))
    poses = [_cheapest(candidates, mirroring, turning) for candidates in group]
    if turning or not _are_scattered(poses):
        return poses
    return [_cheapest(candidates, mirroring, True) for candidates in group]


def has_two_hands(group: Sequence[Sequence[Candidate]]) -> bool:
    """Whether specimens are plainly left or right, as against leaning either way by any amount.

    Reflecting those that lean one way would fold a real mode of variation in half. The gain from the better hand
    tells the two apart: its quartiles are close for two clusters, and about 1 to 3 for one spread round zero.
    """
    costs = _best_costs(group).min(axis=2)
    lower, upper = np.percentile(np.abs(costs[:, 0] - costs[:, 1]), [25, 75])
    return bool(lower > min(0.5 * upper, _UNMISTAKABLY))


def chain(*poses: Pose) -> Pose:
    """The poses one after another."""
    matrix, shift = poses[0].matrix, poses[0].shift
    for pose in poses[1:]:
        matrix, shift = pose.matrix @ matrix, pose(shift)
    return Pose(matrix, shift)


def _best_costs(group: Sequence[Sequence[Candidate]]) -> Array:
    """(m, 2, 2): by specimen, whether mirrored and whether turned."""
    costs = np.full((len(group), 2, 2), np.inf)
    for row, candidates in zip(costs, group):
        for one in candidates:
            kind = int(one.pose.mirrored), int(one.turned)
            row[kind] = min(row[kind], one.cost)
    return costs


def _is_needed(costs: Array) -> bool:
    """Whether the group needs a freedom, from each specimen's (m, 2) best costs without it and with it."""
    return bool(np.mean(_CLEARLY * costs[:, 1] + _NOTICEABLY < costs[:, 0]) >= 0.15)


def _cheapest(candidates: Sequence[Candidate], mirroring: bool, turning: bool) -> Pose:
    def price(one: Candidate) -> float:
        cost = one.cost
        for used, needed, factor in ((one.pose.mirrored, mirroring, _CLEARLY), (one.turned, turning, _ALONE)):
            if used:
                cost = _SLIGHTLY * cost if needed else factor * cost + _NOTICEABLY
        return cost

    return min(candidates, key=price).pose


def _are_scattered(poses: Sequence[Pose]) -> bool:
    """Whether most pairs lie over 30 degrees apart even so, which means that how one lies says nothing."""
    turns = np.array([pose.matrix / pose.scale for pose in poses[:200]])
    turns[:, :, 0] *= np.linalg.det(turns)[:, None]
    first, second = np.triu_indices(len(turns), 1)
    return len(first) > 0 and _near(turns[first], turns[second], np.radians(30)).mean() < 0.5


def _shortlist(matrices: Array, costs: Array) -> list[int]:
    """For each hand, the best few fits that differ from each other, and the best that is not turned."""
    chosen: list[int] = []
    order, mirrored, turned = np.argsort(costs), np.linalg.det(matrices) < 0, _turned(matrices)
    for hand in np.unique(mirrored):
        rest = order[mirrored[order] == hand]
        picked: list[int] = []
        while len(rest) and len(picked) < _SHORTLIST:
            picked.append(rest[0])
            rest = rest[~_near(matrices[rest], matrices[rest[0]], np.radians(30))]
        chosen += picked + (list(rest[~turned[rest]][:1]) if turned[picked].all() else [])
    return chosen


def _turned(matrices: Array) -> Array:
    upright = np.broadcast_to(np.eye(matrices.shape[-1]), matrices.shape).copy()
    upright[..., 0, 0] = np.sign(np.linalg.det(matrices))
    return ~_near(matrices, upright, np.radians(45))


def _near(matrices: Array, other: Array, angle: float) -> Array:
    return ((matrices - other) ** 2).sum(axis=(-2, -1)) < 4 * (1 - np.cos(angle))


def _principal_axes(points: Array) -> Array:
    axes = np.linalg.eigh(np.cov(points.T))[1]
    axes[:, 0] *= np.linalg.det(axes)
    return axes


@cache
def _turns(dimensions: int) -> Array:
    if dimensions == 2:
        return np.array([rotation(angle) for angle in np.arange(16) * np.pi / 8])
    return np.concatenate([Rotation.create_group(symmetry).as_matrix() for symmetry in "OI"])
