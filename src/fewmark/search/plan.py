"""What a search is made of, and how much of it the thorough and the fast search use."""

from dataclasses import dataclass
from functools import cached_property

from fewmark.finders.patch import PatchFinder, Regressor
from fewmark.finders.protocol import Finder
from fewmark.finders.template import Template
from fewmark.geometry.pose import diagonal
from fewmark.search.habits import Habits
from fewmark.shape.condition import Gaussian
from fewmark.shape.model import ShapeModel

_FAST_LOOKS = ((0, 16, 3), (1, 24, 2), (2, 64, 1), (-1, 64, 1))
"""The level, the most landmarks and the most passes of each step."""
_FAST_MODES = 24
_FUSE = (0.5, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0)
_STARTS = (6, 3, 1)
_FAST_STARTS = (2, 1)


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
    habits: Habits

    @cached_property
    def size(self) -> float:
        """The diagonal of the mean shape; times a pose's scale, that of the object."""
        return diagonal(self.model.mean)

    def plan(self, fast: bool) -> Plan:
        return self._fast if fast else self._thorough

    @cached_property
    def _thorough(self) -> Plan:
        # The papers' finders commit to one place, and a coarse level's choice is simply superseded.
        soft = isinstance(self.finders[0], PatchFinder)
        weights = _FUSE if soft else (0.0,) * (len(self.finders) - 1) + (1.0,)
        return Plan(self.finders, self.model.gaussians, _STARTS, weights, False)

    @cached_property
    def _fast(self) -> Plan:
        patches = [finder for finder in self.finders if isinstance(finder, PatchFinder)]
        if not patches:
            return self._thorough
        finders = tuple(Regressor(patches[level], count, passes) for level, count, passes in _FAST_LOOKS)
        classes = tuple(gaussian.leading(_FAST_MODES) for gaussian in self.model.gaussians)
        return Plan(finders, classes, _FAST_STARTS, (0.0,) * (len(finders) - 1) + (1.0,), True)
