"""Which way round each specimen lies: turned any way, and perhaps a mirror image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary
from fewmark.geometry.deformation import Basis, Pliable, fit_warp
from fewmark.geometry.pose import Pose
from fewmark.geometry.pose_search import Fits, PoseSearch, are_near, chain

_SHORTLIST = 3
_TRIAL = [(12, 0.03, 0.6)] * 2 + [(20, 0.015, 0.2)] * 3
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


class Poser:
    """The pose search, with its best few fits judged after a stiff warp. The template is standardised."""

    def __init__(self, template: Boundary, basis: Basis) -> None:
        self._pliable = Pliable.of(template.sample(300), basis)
        self._search = PoseSearch(template.sample(3000, with_rim=False))

    def __call__(self, specimen: Boundary, mirror: bool) -> list[Candidate]:
        standard = specimen.standardising()
        fits = self._search.whole(specimen.sample(1500, with_rim=False).moved(standard), mirror)
        samples, candidates = specimen.sample(300).moved(standard), []
        for pose in map(fits.pose, _shortlist(fits)):
            warp = fit_warp(self._pliable, samples.moved(pose), _TRIAL)
            pose = chain(standard, pose, warp.pose.inverse())
            candidates.append(Candidate(pose, warp.cost, bool(_turned(pose.matrix / pose.scale))))
        return candidates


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
    return len(first) > 0 and are_near(turns[first], turns[second], np.radians(30)).mean() < 0.5


def _shortlist(fits: Fits) -> list[int]:
    """For each hand, the best few fits that differ from each other, and the best that is not turned."""
    upright = np.flatnonzero(~_turned(fits.turns))
    return sorted({*fits.distinct(_SHORTLIST), *upright[fits.take(upright).distinct(1)].tolist()})


def _turned(matrices: Array) -> Array:
    upright = np.broadcast_to(np.eye(matrices.shape[-1]), matrices.shape).copy()
    upright[..., 0, 0] = np.sign(np.linalg.det(matrices))
    return ~are_near(matrices, upright, np.radians(45))
