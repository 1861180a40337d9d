"""Which poses are likely, given how the object lay in the examples: which to try first, and what each costs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from fewmark.arrays import Array
from fewmark.features.scene import Grid
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import Pose, diagonal, fit_pose, procrustes_rotation, rotation
from fewmark.geometry.spreading import bounds, far_apart, mirror_normals, square_distances
from fewmark.search.settings import RARE, UNUSUAL, USUAL, PoseSettings


@dataclass(frozen=True, eq=False)
class ExamplePoses:
    turns: Array
    """(m, d, d) each example's rotation or reflection from the model's frame."""
    scales: Array
    """(m,) each example's pose scale."""
    places: Array
    """(m, d) each example's centre, in fractions of its image's sides."""
    extents: Array
    """(m,) the diagonal of each example's image."""
    mirror: bool
    """Whether mirror images are searched for. They never are if the object is its own."""
    rigid: bool
    fixed: bool
    """Whether the object had about one place and size in images of one size, as from a fixed camera."""
    asymmetry: float = 0.0
    """In typical scores: what left-out examples lost when fitted as their mirror images; 0 if unknown."""
    several: bool = False
    """Whether the examples' images held more specimens than were labelled."""

    @classmethod
    def of(cls, examples: Sequence[Example], mirror: bool, rigid: bool, settings: PoseSettings) -> "ExamplePoses":
        rows = [
            (pose.matrix / pose.scale, pose.scale, grid.fractions(pose.shift), grid.extent)
            for pose, grid in ((example.pose, example.scene.grid) for example in examples)
        ]
        turns, scales, places, extents = map(np.array, zip(*rows))
        wander = np.sqrt(places.var(axis=0).mean()) * extents[0] / diagonal(examples[0].points)
        fixed = max(wander, np.log(scales).std(), np.ptp(np.log(extents))) < settings.fixed
        return cls(turns, scales, places, extents, mirror, rigid, bool(fixed))


@dataclass(frozen=True, eq=False)
class PosePrior:
    examples: ExamplePoses
    mean: Array
    settings: PoseSettings

    @cached_property
    def size(self) -> float:
        """The diagonal of the mean shape; times a pose's scale, that of the object."""
        return diagonal(self.mean)

    @cached_property
    def scale(self) -> float:
        return float(np.median(self.examples.scales))

    @cached_property
    def turn(self) -> Array:
        """(d, d) the typical rotation of the unmirrored examples."""
        turns = self.examples.turns
        return procrustes_rotation(turns[np.linalg.det(turns) > 0].sum(axis=0))

    @cached_property
    def is_steady(self) -> bool:
        """Whether there are several examples, all turned much like the typical one."""
        turns = self.examples.turns
        return len(turns) > 2 and bool(_angles(turns, self.turn[None]).max() < 2 * self.settings.turn_step)

    @cached_property
    def outline(self) -> Array:
        """Enough of the mean shape to show its extent."""
        return self.mean[far_apart(self.mean, 60)]

    @cached_property
    def reflection(self) -> Array:
        """(d, d) the reflection under which the mean shape is most like itself."""
        flips = [np.eye(len(normal)) - 2 * np.outer(normal, normal) for normal in mirror_normals(self.outline)]
        return min(flips, key=lambda flip: square_distances(self.outline @ flip, self.outline).min(axis=1).sum())

    def filling(self, box: Array, turn: Array | None = None) -> Pose:
        """The pose in which the mean shape fills a box, given as its (2, d) lowest and highest corner."""
        (low, high), (middle, size) = box.tolist(), self._usual_extent if turn is None else _extent(self.mean @ turn.T)
        scale = 1.0 if self.examples.rigid else math.dist(low, high) / size
        shift = [(first + last) / 2 - scale * own for first, last, own in zip(low, high, middle)]
        return Pose(scale * (self.turn if turn is None else turn), np.array(shift))

    def through(self, points: Array) -> list[Pose]:
        """The poses, of each hand that is searched, that best meet (n, d) points; none if too few are known."""
        if np.isfinite(points[:, 0]).sum() < points.shape[1]:
            return []
        hands = (False, True) if self.examples.mirror else (False,)
        return [fit_pose(self.mean, points, None, not self.examples.rigid, mirrored) for mirrored in hands]

    def matrices(self, range_: int, grid: Grid, box: Array | None) -> list[Array]:
        """The (d, d) matrices of one range of poses: those that roughly fill the box, or else fit in the image."""
        usual, other = self._usual_turns, self._other_turns
        if box is not None:
            products: dict[int, list[tuple[Array, tuple[float, ...]]]]
            products = {USUAL: [(usual, (1.0, 0.9, 1.1))], UNUSUAL: [(usual, (0.8,)), (other, (1.0, 0.8))], RARE: []}
            return [
                self.filling(box, turn).matrix * factor
                for turns, factors in products[range_]
                for turn in turns
                for factor in ((1.0,) if self.examples.rigid else factors)
            ]
        scales = self._usual_scales
        others = np.setdiff1d(self._all_scales(grid), scales) if range_ != USUAL else scales
        pairs = {USUAL: [(usual, scales)], UNUSUAL: [(other, scales), (usual, others)], RARE: [(other, others)]}
        fitting = [(turns, own[own * self.size < 1.5 * grid.extent]) for turns, own in pairs[range_]]
        return [scale * turn for turns, own in fitting for scale in own for turn in turns]

    def expected(self, grid: Grid) -> list[Pose]:
        """The typical pose, if the examples all lay close to it in images of about this size."""
        if not self.examples.fixed or abs(math.log(grid.extent / self.examples.extents[0])) > self.settings.fixed:
            return []
        return [Pose(self.turn * self.scale, grid.points(self._place[0][:-1]))]

    def costs(
        self, poses: Sequence[Pose], shapes: Sequence[Array] = (), grid: Grid | None = None, box: Array | None = None
    ) -> Array:
        """Minus each one's log prior, in typical scores: of turn, hand, and place and size in a box or a grid."""
        settings = self.settings
        matrices, centres = map(np.array, zip(*poses))
        scales = np.linalg.norm(matrices[:, 0], axis=1)
        nearest = _angles(matrices / scales[:, None, None], self._usual_turns).min(axis=1)
        costs = settings.turn_cost * (nearest > 1.5 * settings.turn_step)
        mirror_cost = max(settings.mirror_cost - self.examples.asymmetry, 0)
        costs += mirror_cost * (self._one_handed & (np.linalg.det(matrices) < 0))
        if box is not None:
            points, slack = np.array(shapes), settings.box_slack * math.dist(*box)
            low, high = (points.min(axis=1) - box[0]) / slack, (points.max(axis=1) - box[1]) / slack
            # People draw boxes loose, but not beside the object: being off centre soon costs more than any match earns.
            costs += settings.box_cost * (np.sum(low**2 + high**2, axis=1) + np.sum((low + high) ** 2 / 3, axis=1) ** 2)
        elif grid is not None:
            middle, spread = self._place
            places = np.column_stack([grid.fractions(centres), np.log(scales / grid.extent) / 2])
            costs += settings.place_cost * np.log1p(np.sum(((places - middle) / spread) ** 2, axis=1))
        return costs

    def has_room(self, grid: Grid, scale: float) -> bool:
        """Whether an image may well hold more specimens than one of this scale."""
        widest = (self.examples.extents / self.examples.scales).max()
        return self.examples.several or bool(grid.extent / scale > self.settings.room * widest)

    @cached_property
    def _usual_extent(self) -> tuple[list[float], float]:
        return _extent(self.mean @ self.turn.T)

    @cached_property
    def _one_handed(self) -> bool:
        return bool((np.linalg.det(self._usual_turns) > 0).all())

    @cached_property
    def _place(self) -> tuple[Array, Array]:
        places = np.column_stack([self.examples.places, np.log(self.examples.scales / self.examples.extents) / 2])
        return places.mean(axis=0), np.hypot(places.std(axis=0), self.settings.place_spread)

    @cached_property
    def _turns(self) -> Array:
        """(k, d, d) every turn that is scanned, the typical one first."""
        dimensions, step, most = self.mean.shape[1], self.settings.turn_step, self.settings.turns
        counts = [count for count in sorted(range(-most, most + 1), key=abs)[1:] if count * step > 1e-9 - math.pi]
        planes = list(combinations(range(dimensions), 2))
        turns = [np.eye(dimensions), *(rotation(k * step, dimensions, plane) for k in counts for plane in planes)]
        flips = [np.diag(1.0 - 2 * axis) for axis in np.eye(dimensions)]
        mirrored = [turn @ flips[0] for turn in turns] if dimensions == 2 else flips
        return np.array(turns + mirrored * self.examples.mirror) @ self.turn

    @cached_property
    def _usual_turns(self) -> Array:
        """The turns that an example came near, with a step to spare."""
        own, step = self.examples.turns, self.settings.turn_step
        own = own if self.examples.mirror else own[np.linalg.det(own) > 0]
        usual = list(self._turns[_angles(self._turns, own).min(axis=1) < 1.2 * step])
        for turn in own:
            if not usual or _angles(turn[None], np.array(usual)).min() > step:
                usual.append(turn)
        return np.array(usual)

    @cached_property
    def _other_turns(self) -> Array:
        return self._turns[_angles(self._turns, self._usual_turns).min(axis=1) > 0.1 * self.settings.turn_step]

    @cached_property
    def _usual_scales(self) -> Array:
        scales = self.examples.scales
        spare = 1.05 + 0.15 / math.sqrt(len(scales))
        return self._ladder(scales.min() / spare, scales.max() * spare)

    def _all_scales(self, grid: Grid) -> Array:
        """Round the examples' own size, and round their size in proportion to a picture of another resolution."""
        scales, shares = self.examples.scales, self.examples.scales / self.examples.extents
        ladders = [self._ladder(scales.min() / self.settings.widest, scales.max() * self.settings.widest)]
        if self.mean.shape[1] == 2:
            ladders.append(self._ladder(shares.min() * grid.extent / 1.5, shares.max() * grid.extent * 1.1))
        return np.unique(np.concatenate(ladders))

    def _ladder(self, least: float, most: float) -> Array:
        if self.examples.rigid:
            return np.ones(1)
        first, last = (round(math.log(scale / self.scale, self.settings.size_step)) for scale in (least, most))
        return self.scale * self.settings.size_step ** np.arange(first, last + 1.0)


def _extent(points: Array) -> tuple[list[float], float]:
    """The middle and the diagonal of the box round (n, d) points."""
    box = bounds(points)
    return box.mean(axis=0).tolist(), math.dist(*box)


def _angles(turns: Array, others: Array) -> Array:
    """(a, b) angles between two sets of rotations; half a turn between one and a reflection."""
    cosines = (np.einsum("aij,bij->ab", turns, others) - turns.shape[1] + 2) / 2
    alike = np.outer(np.linalg.det(turns), np.linalg.det(others)) > 0
    return np.arccos(np.where(alike, cosines, -1).clip(-1, 1))
