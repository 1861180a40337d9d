"""How far to trust a fit, learnt from searches of images that the finders had not seen.

A radius is the landmark's usual error, times a factor for how poorly this image matches, times one for how vague this
landmark's posterior is. The whole is scaled so that the left-out errors fall within it. Lengths are in diagonals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.search.race import Bars

_SCORE_POWER = 2.5
_POOLING = 4
"""The mean over all landmarks counts as this many images in each one's usual error."""
_COVERAGE = 0.915
"""A little over 90%, because new images differ from the examples more than those do from each other."""

# With one example nothing can be left out. Across datasets, the error then follows the score as a power law.
_LONE_SCORE, _LONE_RADIUS, _LONE_POWER = 0.45, 0.044, 3.0
_LONE_COUNT, _BEST_SCORE = 68, 0.65
"""The law holds for this many landmarks. For others, the scores between chance and the best are stretched to match."""

_WIDE = 0.09
"""A radius beyond this is doubtful, unless that landmark's always is."""
_WIDE_ON_AVERAGE = 0.05
_ENOUGH_TRIALS = 8
"""From this many on, what is usual for the object is not called doubtful."""
_LEAST_DENT = 0.5
"""Of a typical score: a landmark that matches this much worse than usual may be covered."""
_LEAST_RADIUS = 5e-4


class Signs(NamedTuple):
    """What a fit shows of its own quality."""

    spreads: Array
    """(n,) the posterior's standard deviations."""
    matches: Array
    """(n,), NaN where no finder looked."""
    score: float
    either_side: bool = False


class Trial(NamedTuple):
    """The search of one left-out example."""

    distances: Array
    """(n,) from the labels; NaN where there is none."""
    signs: Signs


@dataclass(frozen=True, eq=False)
class Calibration:
    trials: int
    typical: float
    """The median score."""
    mirrored: float
    """The score of a specimen that is taken for its mirror image."""
    radii: Array
    """(n,) of a typical fit."""
    spreads: Array
    matches: Array
    """(n,) each, of a typical fit."""
    dent: float
    """How far one landmark's match may fall below its usual, in typical scores."""
    fast: bool

    @classmethod
    def of(cls, trials: Sequence[Trial], count: int, fast: bool, mirrored: float = 0.0) -> "Calibration":
        if not trials:
            typical, ones = _LONE_SCORE * (0.7 if fast else 1), np.ones(count)
            return cls(0, typical, mirrored, _LONE_RADIUS * ones, ones, typical * ones, 1.8 * _LEAST_DENT, fast)
        spreads, matches, scores, _ = (np.array(part) for part in zip(*(trial.signs for trial in trials)))
        typical = max(float(np.median(scores)), 0.05)
        unit = cls(len(trials), typical, mirrored, np.ones(count), np.median(spreads, 0), matches.mean(0), 1.0, fast)
        radii = _covering(np.array([trial.distances / unit.radius(trial.signs) for trial in trials]))
        # A few trials can all go wrong by chance, so they may not stray far from what is known without them.
        expected = cls.of([], count, fast).radius(Signs(unit.spreads, unit.matches, typical)).mean()
        radii *= min(1.0, expected / max(radii.mean(), _LEAST_RADIUS)) ** min(3 / (len(trials) + 1), 1) ** 2
        dents = [unit._dents(trial.signs).max() for trial in trials]
        dent = max(_LEAST_DENT, float(np.quantile(dents, 0.8)) * 1.25) * (1 + 1.5 / len(trials))
        return replace(unit, radii=np.maximum(radii, _LEAST_RADIUS), dent=dent)

    @cached_property
    def bars(self) -> Bars:
        chance = _chance(len(self.radii))
        sure_of_side = min(1.3 * self.mirrored, max(self.typical, 1.15 * self.mirrored)) if self.trials else np.inf
        if self.fast:  # below these the thorough search takes over
            least = max(0.68 * self.typical, (0.75 if self.trials else 1) * chance)
            return Bars(self.typical, least, sure_of_side, least, 0.9 * least)
        if not self.trials:
            return Bars(self.typical, chance + 0.1, sure_of_side, chance, 0.7 * chance)
        chance += 0.06 * self.trials / (self.trials + 4)  # finders that have seen more are pleased by more
        least = min(max(0.17 + 0.32 * self.typical, chance), 0.8 * self.typical)
        return Bars(self.typical, max(0.75 * self.typical, least + 0.04), sure_of_side, least, 0.72 * least)

    def radius(self, signs: Signs) -> Array:
        """(n,) the distance within which nine in ten true positions lie."""
        if self.trials:
            return self.radii * self._poorness(signs.score) ** _SCORE_POWER * signs.spreads / self.spreads
        stretch = (_BEST_SCORE - _chance(_LONE_COUNT)) / (_BEST_SCORE - _chance(len(self.radii)))
        score = min(signs.score, self.typical) if self.fast else _BEST_SCORE - stretch * (_BEST_SCORE - signs.score)
        return self.radii * self._poorness(score) ** _LONE_POWER * signs.spreads / signs.spreads.mean()

    def doubts(self, radii: Array, signs: Signs) -> Array:
        """(n,), above 1 where a person should look."""
        usual = 1.1 * self.radii.mean() if self.trials >= _ENOUGH_TRIALS else 0.0
        wide = np.maximum(radii / np.maximum(_WIDE, 2 * self.radii), radii.mean() / max(_WIDE_ON_AVERAGE, usual))
        return np.maximum(wide, self._dents(signs) / self.dent).clip(min=1.5 * signs.either_side)

    def _poorness(self, score: float) -> float:
        return 1 / min(max(score / self.typical, 0.4), 1.5)

    def _dents(self, signs: Signs) -> Array:
        return np.nan_to_num(self.matches * signs.score / self.typical - signs.matches) / self.typical


def _chance(count: int) -> float:
    """The score that a wide search reaches in an unrelated image. Few landmarks are more easily all pleased."""
    return min(max(0.21 + 0.6 / count**0.5, 0.28), 0.4)


def _covering(errors: Array) -> Array:
    """(n,) radii that cover the (m, n) errors. Each error is judged by a usual error that it had no part in."""
    known = ~np.isnan(errors)
    tamed = np.where(known, np.minimum(errors, 6 * np.nanmedian(errors)), 0)  # one lost image is not the usual error
    sums, counts = tamed.sum(axis=0) + _POOLING * tamed.sum() / known.sum(), known.sum(axis=0) + _POOLING
    ratios = errors / np.maximum((sums - tamed) / (counts - known), 1e-12)
    usual = np.median(np.nanquantile(ratios, _COVERAGE, axis=1))
    return sums / counts * min(np.nanquantile(ratios, _COVERAGE), 1.6 * usual) * (1 + 1 / len(errors))
