"""How far to trust a fit, learnt from searches of images that the finders had not seen.

A radius is the landmark's usual error, times a factor for how poorly this image matches, times one for how vague this
landmark's posterior is. The whole is scaled so that the left-out errors fall within it. Lengths are in diagonals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.search.search import ScoreThresholds
from fewmark.search.settings import ScoreLaw

_POOLING = 4
"""The mean over all landmarks counts as this many images in each one's usual error."""
_COVERAGE = 0.915
"""A little over 90%, because new images differ from the examples more than those do from each other."""
_LONE_COUNT, _BEST_SCORE = 68, 0.65
"""The law of one example is for this many landmarks. For others, scores from chance to the best are stretched."""
_LEAST_DROP = 0.5
"""Of a typical score: a landmark that matches this much worse than usual may be covered."""
_LEAST_RADIUS = 5e-4
_ACROSS = 0.5
"""The usual share of a boundary point's error that lies across the boundary."""


class Signs(NamedTuple):
    """What a fit shows of its own quality."""

    spreads: Array
    """(n,) the posterior's standard deviations."""
    matches: Array
    """(n,), NaN where no finder looked."""
    score: float


class Trial(NamedTuple):
    """The search of one left-out example."""

    distances: Array
    """(n,) from the labels; NaN where there is none."""
    across: Array
    """(n,) the same, but from the labelled boundary for a point on a curve or surface."""
    signs: Signs


@dataclass(frozen=True, eq=False)
class Calibration:
    thresholds: ScoreThresholds
    radii: Array
    """(n,) of a typical fit."""
    across: Array
    """(n,) the share of each that counts towards the tolerance."""
    power: float
    """Radii grow as the score to the minus this."""
    offset: float
    """Added to a score, and to the typical one, before their ratio is taken."""
    most: float
    """The highest such ratio that is believed."""
    spreads: Array | None
    matches: Array
    """(n,) each, of a typical fit. With one example, spreads are only compared with each other."""
    match_drop: Array
    """(n,) how far each landmark's match may fall below its usual, in typical scores."""
    label_error: float = 0.0
    """The radius of the examples' own points, where they were found and not labelled."""

    @classmethod
    def lone(cls, on_boundary: Array, law: ScoreLaw) -> "Calibration":
        """With one example nothing can be left out. Across datasets, the error is then a power of the score."""
        count, typical = len(on_boundary), law.lone_typical
        stretch = (_BEST_SCORE - chance(law, _LONE_COUNT)) / (_BEST_SCORE - chance(law, count))
        offset, ones = _BEST_SCORE / stretch - _BEST_SCORE, np.ones(count)
        radii = law.lone_radius * (typical / stretch / (typical + offset)) ** law.lone_power * ones
        common = law.lone_power, offset, law.lone_most, None, typical * ones, 1.8 * _LEAST_DROP * ones
        return cls(thresholds(law, count, 0, typical, 0.0), radii, np.where(on_boundary, _ACROSS, 1.0), *common)

    @classmethod
    def of(cls, trials: Sequence[Trial], on_boundary: Array, law: ScoreLaw, mirrored: float = 0.0) -> "Calibration":
        """on_boundary: (n,) of bool. mirrored: the score of a specimen that is taken for its mirror image."""
        lone, count = cls.lone(on_boundary, law), len(on_boundary)
        if not trials:
            return lone
        distances, across = (np.array(part) for part in list(zip(*trials))[:2])
        spreads, matches, scores = (np.array(part) for part in zip(*(trial.signs for trial in trials)))
        typical = max(float(np.median(scores)), 0.05)
        limits, ones = thresholds(law, count, len(trials), typical, mirrored), np.ones(count)
        unit = cls(limits, ones, ones, law.power, 0.0, 1.5, np.median(spreads, 0), matches.mean(0), ones)
        radii = _covering(distances / [unit.radius(trial.signs) for trial in trials])
        # A few trials can all go wrong by chance, so they may not stray far from what is known without them.
        expected = lone.radius(Signs(ones, ones, typical)).mean()
        radii *= min(1.0, expected / max(radii.mean(), _LEAST_RADIUS)) ** min(3 / (len(trials) + 1), 1) ** 2
        drops = [unit.drops(trial.signs).max() for trial in trials]
        drop = max(_LEAST_DROP, float(np.quantile(drops, 0.8)) * 1.25) * (1 + 1.5 / len(trials))
        share = np.nansum(across[:, on_boundary]) / max(np.nansum(distances[:, on_boundary]), 1e-12)
        shares = np.where(on_boundary, share, 1.0)
        return replace(unit, radii=np.maximum(radii, _LEAST_RADIUS), across=shares, match_drop=drop * ones)

    def radius(self, signs: Signs) -> Array:
        """(n,) the distance within which nine in ten true positions lie."""
        ratio = min(max((signs.score + self.offset) / (self.thresholds.typical + self.offset), 0.4), self.most)
        usual = signs.spreads.mean() if self.spreads is None else self.spreads
        return np.hypot(self.radii * ratio**-self.power * signs.spreads / usual, self.label_error)

    def score_for(self, radius: float) -> float:
        """The score at which a usual fit has this mean radius; infinite if it never has."""
        ratio = ((self.radii * self.across).mean() / radius) ** (1 / self.power)
        return ratio * (self.thresholds.typical + self.offset) - self.offset if ratio <= self.most else np.inf

    def drops(self, signs: Signs) -> Array:
        """(n,) above 1 where a landmark matches much worse than the others lead one to expect."""
        typical = self.thresholds.typical
        return np.nan_to_num(self.matches * signs.score / typical - signs.matches) / (typical * self.match_drop)


def thresholds(law: ScoreLaw, count: int, trials: int, typical: float, mirrored: float) -> ScoreThresholds:
    """For `count` landmarks, from the median score of so many left-out examples, and that of their mirror images."""
    background = chance(law, count) + law.chance_growth * trials / (trials + 4)
    share, margin = law.convincing
    if trials:
        least = min(max(law.least[0] + law.least[1] * typical, background), 0.8 * typical)
        sure_of_side = min(1.3 * mirrored, max(typical, 1.15 * mirrored))
    else:
        least, sure_of_side, margin = background, 1e9, 2.5 * margin
    convincing = max(share * typical, least + margin)
    further = max((least + convincing) / 2, background + law.further)
    return ScoreThresholds(typical, convincing, sure_of_side, least, law.pointed_at * least, further)


def chance(law: ScoreLaw, count: int) -> float:
    """Few landmarks are more easily all pleased."""
    base, rise, least, most = law.chance
    return min(max(base + rise / count**0.5, least), most)


def _covering(errors: Array) -> Array:
    """(n,) radii that cover the (m, n) errors. Each error is judged by a usual error that it had no part in."""
    known = ~np.isnan(errors)
    tamed = np.where(known, np.minimum(errors, 6 * np.nanmedian(errors)), 0)  # one lost image is not the usual error
    sums, counts = tamed.sum(axis=0) + _POOLING * tamed.sum() / known.sum(), known.sum(axis=0) + _POOLING
    ratios = errors / np.maximum((sums - tamed) / (counts - known), 1e-12)
    usual = np.median(np.nanquantile(ratios, _COVERAGE, axis=1))
    return sums / counts * min(np.nanquantile(ratios, _COVERAGE), 1.6 * usual) * (1 + 1 / len(errors))
