"""How the object lay in the training images, and so which poses to try first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from fewmark.arrays import Array
from fewmark.geometry.pose import Pose, fit_pose, rotation
from fewmark.image.grid import Image

_TURN = math.radians(18)
_SIZE = 1.16
"""The steps between the angles and between the sizes that are scanned."""
_WIDEST = {2: 2.0, 3: 1.25}
_PLACE_SPREAD = 0.1
"""Of the image's sides: the least that the object is taken to wander, however alike the examples."""


@dataclass(frozen=True, eq=False)
class Habits:
    turns: Array
    """(m, d, d) each example's rotation or reflection from the model's frame."""
    scales: Array
    """(m,) each example's pose scale."""
    places: Array
    """(m, d) each example's centre, in fractions of its image's sides."""
    extents: Array
    """(m,) the diagonal of each example's image."""
    symmetric: bool
    """Whether the object is its own mirror image, and so is never searched for as one."""
    rigid: bool

    @classmethod
    def of(cls, poses: Sequence[Pose], grids: Sequence["Grid"], symmetric: bool, rigid: bool) -> "Habits":
        turns, scales = [pose.matrix / pose.scale for pose in poses], [pose.scale for pose in poses]
        places = [grid.fractions(pose.shift) for pose, grid in zip(poses, grids)]
        extents = [grid.extent for grid in grids]
        return cls(np.array(turns), np.array(scales), np.array(places), np.array(extents), symmetric, rigid)

    @cached_property
    def turn(self) -> Array:
        """(d, d) the typical rotation of the unmirrored examples."""
        unmirrored = self.turns[np.linalg.det(self.turns) > 0]
        axes = np.vstack([np.eye(self.turns.shape[1]), -np.eye(self.turns.shape[1])])
        return fit_pose(axes, axes @ unmirrored.mean(axis=0).T, scaling=False).matrix

    @cached_property
    def scale(self) -> float:
        return float(np.median(self.scales))

    @cached_property
    def is_steady(self) -> bool:
        """Whether every example was turned much like the typical one."""
        return bool(_angles(self.turns, self.turn[None]).max() < 2 * _TURN)

    @cached_property
    def usual_turns(self) -> Array:
        """(k, d, d) the steps that an example came near, with a step to spare; the typical one first."""
        usual = list(self._steps[_angles(self._steps, self.turns).min(axis=1) < 1.2 * _TURN])
        for turn in self.turns:
            if not usual or _angles(turn[None], np.array(usual)).min() > _TURN:
                usual.append(turn)
        return np.array(usual)

    @cached_property
    def other_turns(self) -> Array:
        return self._steps[_angles(self._steps, self.usual_turns).min(axis=1) > 0.1 * _TURN]

    @cached_property
    def all_turns(self) -> Array:
        return np.concatenate([self.usual_turns, self.other_turns])

    def turns_of_side(self, mirrored: bool) -> Array:
        return self.all_turns[(np.linalg.det(self.all_turns) < 0) == mirrored]

    @cached_property
    def usual_scales(self) -> Array:
        spare = 1.05 + 0.15 / math.sqrt(len(self.scales))
        return self._ladder(self.scales.min() / spare, self.scales.max() * spare)

    def all_scales(self, grid: "Grid") -> Array:
        """Half to twice the examples' size, and their size in proportion to an image of another resolution."""
        widest, shares = _WIDEST[self.turns.shape[1]], self.scales / self.extents
        ladders = [self._ladder(self.scales.min() / widest, self.scales.max() * widest)]
        if self.turns.shape[1] == 2:
            ladders.append(self._ladder(shares.min() * grid.extent / 1.5, shares.max() * grid.extent * 1.1))
        return np.unique(np.concatenate(ladders))

    def has_room(self, grid: "Grid", scale: float) -> bool:
        """Whether an object of this scale leaves much more of its image free than any example did."""
        return bool(grid.extent / scale > 1.35 * (self.extents / self.scales).max())

    def oddness(self, pose: Pose) -> float:
        """What counts against a pose, in typical scores. The fewer the examples, the more a mirror image must prove."""
        nearest = _angles((pose.matrix / pose.scale)[None], self.usual_turns).min()
        unseen_side = pose.mirrored and not (np.linalg.det(self.turns) < 0).any()
        unusual_size = not self.usual_scales[0] / _SIZE <= pose.scale <= self.usual_scales[-1] * _SIZE
        return 0.06 * (nearest > 1.5 * _TURN) + 0.04 * unusual_size + 0.18 / math.sqrt(len(self.turns)) * unseen_side

    def strangeness(self, pose: Pose, grid: "Grid") -> float:
        """How unlike the examples' the object's place and size in its image are: 0 at their mean, and slow to grow."""
        middle, spread = self._place
        place = np.append(grid.fractions(pose.shift), math.log(pose.scale / grid.extent) / 2)
        return math.log1p(float(np.sum(((place - middle) / spread) ** 2)))

    @cached_property
    def _place(self) -> tuple[Array, Array]:
        places = np.column_stack([self.places, np.log(self.scales / self.extents) / 2])
        return places.mean(axis=0), np.hypot(places.std(axis=0), _PLACE_SPREAD)

    @cached_property
    def _steps(self) -> Array:
        """Every angle in a picture. A volume comes in the patient's frame, so it is only tilted, or mirrored."""
        dimensions = self.turns.shape[1]
        counts = sorted(range(-9, 11) if dimensions == 2 else range(-2, 3), key=abs)[1:]
        planes = list(combinations(range(dimensions), 2))
        turns = [np.eye(dimensions), *(rotation(k * _TURN, dimensions, plane) for k in counts for plane in planes)]
        flips = [np.diag(1.0 - 2 * axis) for axis in np.eye(dimensions)]
        mirrored = [turn @ flips[0] for turn in turns] if dimensions == 2 else flips
        return np.array(turns + mirrored * (not self.symmetric)) @ self.turn

    def _ladder(self, least: float, most: float) -> Array:
        if self.rigid:
            return np.ones(1)
        first, last = (round(math.log(scale / self.scale, _SIZE)) for scale in (least, most))
        return self.scale * _SIZE ** np.arange(first, last + 1.0)


@dataclass(frozen=True, eq=False)
class Grid:
    """An image's geometry, without its pixels."""

    to_index: Array
    sizes: Array
    """(d,) pixels along x, y[, z]."""
    extent: float
    """The length of its diagonal."""

    @classmethod
    def of(cls, image: Image) -> "Grid":
        sizes = image.sizes
        extent = math.hypot(*(size * pitch for size, pitch in zip(sizes, image.pitches)))
        return cls(image.to_index, np.array(sizes), extent)

    def fractions(self, points: Array) -> Array:
        """(..., d) from 0 at the image's first edge to 1 at its last."""
        return (points @ self.to_index[:, :-1].T + (self.to_index[:, -1] + 0.5)) / self.sizes


def _angles(turns: Array, others: Array) -> Array:
    """(a, b) angles between two sets of rotations; half a turn between one and a reflection."""
    cosines = (np.einsum("aij,bij->ab", turns, others) - turns.shape[1] + 2) / 2
    alike = np.outer(np.linalg.det(turns), np.linalg.det(others)) > 0
    return np.arccos(np.where(alike, cosines, -1).clip(-1, 1))
