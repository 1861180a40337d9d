"""How far to trust a fit, learnt from searches of images that the finders had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.search.hunt import Bars


class Trial(NamedTuple):
    """The search of one left-out example. Lengths are in diagonals of its object."""

    distances: Array
    """(n,) from the labels; NaN where there is none."""
    spreads: Array
    """(n,) the posterior's standard deviations."""
    matches: Array
    """(n,)"""
    score: float


@dataclass(frozen=True, eq=False)
class Calibration:
    typical: float
    radii: Array

    @classmethod
    def of(cls, trials: Sequence[Trial], count: int) -> "Calibration":
        if not trials:
            return cls(0.45, np.full(count, 0.04))
        distances = np.array([trial.distances for trial in trials])
        return cls(float(np.median([trial.score for trial in trials])), np.full(count, np.nanquantile(distances, 0.9)))

    @property
    def bars(self) -> Bars:
        return Bars(self.typical, 0.75 * self.typical, 0.5 * self.typical)

    def radius(self, spreads: Array, matches: Array, score: float) -> Array:
        return self.radii

    def doubts(self, radii: Array, matches: Array, score: float) -> Array:
        return radii / 0.05
