"""What a search is made of, and how much of it the thorough and the fast search use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewmark.arrays import Array
from fewmark.finders.patch import PatchFinder, Regressor
from fewmark.finders.protocol import Finder
from fewmark.finders.recipe import Schedule
from fewmark.finders.template import Template
from fewmark.geometry.pose import diagonal
from fewmark.geometry.spreading import bounds, far_apart, mirror_normals, square_distances
from fewmark.search.habits import Habits
from fewmark.shape.condition import Gaussian
from fewmark.shape.model import ShapeModel


@dataclass(frozen=True, eq=False)
class Plan:
    finders: tuple[Finder, ...]
    classes: tuple[Gaussian, ...]
    survivors: tuple[int, ...]
    """How many starts go into each level; one goes into the rest."""
    weights: tuple[float, ...]
    """Of each level's observations in the answer."""
    fast: bool


@dataclass(frozen=True, eq=False)
class Searcher:
    """Everything that is learnt from the labels, apart from how far to trust it."""

    model: ShapeModel
    finders: tuple[Finder, ...]
    """Coarse to fine."""
    scanner: Template
    context: Template | None
    """Where the object has look-alikes beside it, its surroundings tell which one is meant."""
    habits: Habits
    schedule: Schedule

    @cached_property
    def size(self) -> float:
        """The diagonal of the mean shape; times a pose's scale, that of the object."""
        return diagonal(self.model.mean)

    @cached_property
    def bounds(self) -> Array:
        """(2, d) the lowest and highest corner of the mean shape, in its typical turn."""
        return bounds(self.model.mean @ self.habits.turn.T)

    @cached_property
    def outline(self) -> Array:
        """Enough of the mean shape to show its extent."""
        return self.model.mean[far_apart(self.model.mean, 60)]

    @cached_property
    def reflection(self) -> Array:
        """(d, d) the reflection under which the mean shape is most like itself."""
        outline = self.outline
        flips = [np.eye(len(normal)) - 2 * np.outer(normal, normal) for normal in mirror_normals(outline)]
        return min(flips, key=lambda flip: square_distances(outline @ flip, outline).min(axis=1).sum())

    def plan(self, fast: bool) -> Plan:
        return self._fast if fast else self._thorough

    @cached_property
    def _thorough(self) -> Plan:
        return Plan(self.finders, self.model.gaussians, self.schedule.starts, self.schedule.weights, False)

    @cached_property
    def _fast(self) -> Plan:
        patches = [finder for finder in self.finders if isinstance(finder, PatchFinder)]
        if not patches:
            return self._thorough
        looks = [(patches[level], count, passes) for level, count, passes in self.schedule.fast_looks]
        spent = np.cumsum([min(count, len(finder.weights)) * passes for finder, count, passes in looks])
        finders = tuple(Regressor(*look) for look, total in zip(looks, spent) if total <= self.schedule.fast_patches)
        classes = tuple(gaussian.leading(self.schedule.fast_modes) for gaussian in self.model.gaussians)
        return Plan(finders, classes, self.schedule.fast_starts, (0.0,) * (len(finders) - 1) + (1.0,), True)
