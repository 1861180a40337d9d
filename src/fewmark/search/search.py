"""What a search is made of, and the problem that it is given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.features.scene import Scene
from fewmark.finders.patch import PatchFinder, Regressor
from fewmark.finders.protocol import Detector, Finder
from fewmark.search.pose_prior import ExamplePoses, PosePrior
from fewmark.search.settings import Settings
from fewmark.shape.condition import Gaussian
from fewmark.shape.model import ShapeModel


@dataclass(frozen=True, eq=False)
class Search:
    """Everything that is learnt from the labels, apart from how far to trust it."""

    settings: Settings
    model: ShapeModel
    poses: ExamplePoses
    detector: Detector
    finders: tuple[Finder, ...]
    """Coarse to fine."""
    weights: Array
    """(levels, n) of each finder's observation of each landmark in the answer."""
    looseness: float = 1.0
    """The answer is conditioned under this many times the model's variance, so that it is less drawn to the mean."""
    guides: int = 0
    """If any, this many leading finders alone give the score, and what they saw stays in every later conditioning."""

    @cached_property
    def pose_prior(self) -> PosePrior:
        return PosePrior(self.poses, self.model.mean, self.settings.poses)

    @cached_property
    def classes(self) -> tuple[Gaussian, ...]:
        modes = self.settings.modes
        return tuple(one if modes is None else one.leading(modes) for one in self.model.gaussians)

    @cached_property
    def loose_classes(self) -> tuple[Gaussian, ...]:
        return tuple(one.widened(self.looseness) for one in self.classes)

    @cached_property
    def level_classes(self) -> tuple[tuple[Gaussian, ...], ...]:
        """Those under which each level is searched."""
        factors = [min(self.looseness, most) for most in self.settings.loosest]
        made = {self.looseness: self.loose_classes, 1.0: self.classes}  # each holds a large basis
        own = [made.get(factor) or tuple(one.widened(factor) for one in self.classes) for factor in factors]
        return (*own, *[self.classes] * (len(self.finders) - len(own)))

    @cached_property
    def used(self) -> list[int]:
        """The levels that count in the answer."""
        return np.flatnonzero(self.weights.any(axis=1)).tolist()

    @cached_property
    def fast(self) -> "Search | None":
        """The patches' regressors in place of their detectors, if there are any."""
        settings, patches = self.settings.fast, [one for one in self.finders if isinstance(one, PatchFinder)]
        if settings is None or not patches:
            return None
        steps = [(patches[level], count, passes) for level, count, passes in settings.regressions]
        spent = np.cumsum([min(count, len(finder.weights)) * passes for finder, count, passes in steps])
        finders = tuple(Regressor(*step) for step, total in zip(steps, spent) if total <= settings.most_patches)
        weights = last_only(len(finders), len(self.model.mean))
        return replace(self, settings=settings, finders=finders, weights=weights, looseness=1.0)


def last_only(levels: int, count: int) -> Array:
    """Weights for finders that commit to one place, so that a coarse level's choice is simply superseded."""
    return np.outer(np.arange(levels) == levels - 1, np.ones(count))


class ScoreThresholds(NamedTuple):
    typical: float
    """The median score of left-out examples."""
    convincing: float
    """Above this, there is no need to look further."""
    sure_of_side: float
    """Below this, the specimen's mirror image might match better."""
    least: float
    """Below this, there is nothing there."""
    least_pointed_at: float
    """The same, where a box or a start says that there is something."""
    further: float
    """The same, for any specimen but an image's best."""


class Problem(NamedTuple):
    """One search of one scene, with what the caller knows."""

    search: Search
    thresholds: ScoreThresholds
    scene: Scene
    box: Array | None = None
    """(2, d) its lowest and highest corner."""
    pins: Array | None = None
    """(n, d), NaN where a landmark is free."""
    placed: bool = False
    """Whether the place is settled, as by a start, so that an unusual one costs nothing."""

    def focused(self, scale: float, region: Array | None = None) -> "Problem":
        """Ready for an object of at least this scale, roughly within the (2, d) `region`."""
        search, settings = self.search, self.search.settings
        if region is not None:
            margin = max(settings.box_margin, search.detector.context_reach) * scale * search.pose_prior.size
            region = region + _OUTWARDS * margin
        return self._replace(scene=self.scene.focused(scale * search.finders[-1].step, region, settings.hasty))


_OUTWARDS = np.array([[-1.0], [1.0]])
