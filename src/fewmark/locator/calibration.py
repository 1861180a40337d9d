"""How far to trust a fit, learnt from searches of images that the finders had not seen.

A radius is the landmark's usual error, times powers of how the whole fit's score, the landmark's own match and the
spread of its posterior compare with their usual values. It is scaled so that the left-out errors fall within it.
Where the network leads, its heat maps give the spread, and that alone sets the radius. Lengths are in diagonals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.search.search import ScoreThresholds
from fewmark.search.settings import ScoreLaw

_POOLING = 4
"""The mean over all landmarks counts as this many images in what is usual for each."""
_COVERAGE = 0.915
"""A little over 90%, because new images differ from the examples more than those do from each other."""
_LONE_COUNT, _BEST_SCORE = 68, 0.65
"""The law of one example is for this many landmarks. For others, scores from chance to the best are stretched."""
_MATCH_FLOOR = 0.15
"""Added to a match before it is compared with the usual one, since near 0 it is all noise."""
_LEAST_DROP, _LEAST_STRAIN = 0.46, 0.02
"""The least fall in a match, in typical scores, and the least strain, that suggest that a landmark is covered."""
_MOST_STRAIN = 0.98
"""Strain alone is no reason for doubt until it is well past what is seldom reached: the specimen may be unusual."""
_SELDOM_DROP, _SELDOM_STRAIN = 2.1, 1.5
"""Times what four in five left-out fits stay below."""
_OFTEN_MISSING, _MISSING_DROP = 0.2, 0.4
"""A landmark that this share of the examples lack must show itself: its match may fall by only this share."""
_LAW_WEIGHT = 6
"""Where spreads mean the same on any dataset, their law counts as this many left-out examples in a radius."""
_USUAL_DEFORMATION = 0.04
"""A fit's mean distance from the mean shape. Objects that vary more are found less closely than their maps suggest."""
_VERY_LIKELY = 1.5
"""Deviations. The most doubtful `ok` fit is then within the tolerance 14 times in 15, and the others more often."""
_LEAST_RADIUS = 5e-4
_ACROSS = 0.5
"""The usual share of a boundary point's error that lies across the boundary."""
_SLIDING = (0.55, 0.85)
"""Of a typical score. Above the second, an error along a boundary is mere sliding; below the first, it all counts."""


class Signs(NamedTuple):
    """What a fit shows of its own quality."""

    spreads: Array
    """(n,) the posterior's standard deviations, or `guided_spreads`."""
    matches: Array
    """(n,), NaN where no finder looked."""
    score: float
    strains: Array
    """(n,) how far each landmark lies from where the shape model, given them all, would put it."""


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
    powers: tuple[float, ...]
    """Radii grow as the score and the match to the minus the first two, and as the spread to the third."""
    offset: float
    reference: float
    """A score counts as (score + offset) / reference."""
    most: float
    """The highest such ratio that is believed."""
    spreads: Array | None
    matches: Array
    """(n,) each, of a typical fit. With one example, spreads are only compared with each other."""
    match_drop: Array
    """(n,) how far each landmark's match may fall below its usual, in typical scores."""
    mean_error: float
    """Of a fit's mean radius: its mean error is very likely less."""
    strain: float = 1e9
    """The strain that is seldom reached."""

    @classmethod
    def lone(cls, on_boundary: Array, law: ScoreLaw) -> "Calibration":
        """With one example nothing can be left out, so the law that holds across datasets is all there is."""
        count, typical = len(on_boundary), law.lone_typical
        stretch = (_BEST_SCORE - chance(law, _LONE_COUNT)) / (_BEST_SCORE - chance(law, count))
        offset, ones = _BEST_SCORE / stretch - _BEST_SCORE, np.ones(count)
        radii = law.lone_radius * ones
        common = (
            law.lone_powers,
            offset,
            typical / stretch,
            law.lone_most,
            ones * law.spread if law.spread else None,
            typical * ones,
            law.lone_drop * (count / 17) ** 0.12 * ones,
            _mean_error(np.zeros(0), *law.error_share),
        )
        return cls(thresholds(law, count, 0, typical, 0.0), radii, np.where(on_boundary, _ACROSS, 1.0), *common)

    @classmethod
    def of(cls, trials: Sequence[Trial], on_boundary: Array, law: ScoreLaw, mirrored: float = 0.0) -> "Calibration":
        """on_boundary: (n,) of bool. mirrored: the score of a specimen that is taken for its mirror image."""
        lone, count = cls.lone(on_boundary, law), len(on_boundary)
        if not trials:
            return lone
        distances, across = (np.array(part) for part in list(zip(*trials))[:2])
        spreads, matches, scores, strains = (np.array(part) for part in zip(*(trial.signs for trial in trials)))
        typical, known, ones = max(float(np.median(scores)), 0.05), ~np.isnan(distances), np.ones(count)
        limits, spreads = thresholds(law, count, len(trials), typical, mirrored), np.median(spreads, axis=0)
        often_missing = known.mean(axis=0) <= 1 - _OFTEN_MISSING
        usual = np.maximum(_usual(np.where(known, matches, np.nan)), 0.8 * typical * often_missing)
        unit = cls(limits, ones, ones, law.powers, 0.0, typical, 1.5, spreads, usual, ones, 1.0)

        # A few trials can all go wrong, or all right, by chance, so they are drawn towards the law.
        errors, (usual_share, *share_law) = distances / [unit.radius(trial.signs) for trial in trials], law.error_share
        if law.spread:
            lawful = law.spread_radius * spreads
            radii = lawful * _covering(errors / lawful) ** (len(trials) / (len(trials) + _LAW_WEIGHT))
            usual_share *= lawful.mean() / radii.mean()
        else:
            radii, lawful = _covering(errors), lone.radius(Signs(ones, typical * ones, typical, 0 * ones))
            ratio, few = lawful.mean() / max(radii.mean(), _LEAST_RADIUS), min(3 / (len(trials) + 1), 1)
            radii *= ratio ** (few**3 if ratio < 1 else few**2 * law.caution)

        drops = np.where(known, [unit.drops(trial.signs) for trial in trials], np.nan)
        seldom = _seldom(drops, _SELDOM_DROP, _LEAST_DROP)
        drop = np.where(often_missing, np.minimum(seldom, _MISSING_DROP * usual / typical), seldom)
        share = np.nansum(across[:, on_boundary]) / max(np.nansum(distances[:, on_boundary]), 1e-12)
        own = replace(unit, radii=radii.clip(_LEAST_RADIUS), across=np.where(on_boundary, share, 1.0), match_drop=drop)

        counted = known * [own.radius(trial.signs) * own.counted(trial.signs.score) for trial in trials]
        mean_error = _mean_error(np.nansum(across, axis=1) / (counted.sum(axis=1) + 1e-12), usual_share, *share_law)
        return replace(own, mean_error=mean_error, strain=_seldom(strains, _SELDOM_STRAIN, _LEAST_STRAIN))

    def radius(self, signs: Signs) -> Array:
        """(n,) the distance within which nine in ten true positions lie."""
        score = min(max((signs.score + self.offset) / self.reference, 0.4), self.most)
        match = (np.maximum(signs.matches, 0) + _MATCH_FLOOR) / (np.maximum(self.matches, 0) + _MATCH_FLOOR)
        match = np.where(np.isnan(match), score, np.minimum(match, self.most))
        spread = signs.spreads / (signs.spreads.mean() if self.spreads is None else self.spreads)
        of_score, of_match, of_spread = self.powers
        return self.radii * score**-of_score * match**-of_match * spread**of_spread

    def counted(self, score: float) -> Array:
        """(n,) the share of each radius that counts towards the tolerance, in a fit with this score."""
        return 1 - (1 - self.across) * np.interp(score / self.thresholds.typical, _SLIDING, (0, 1))

    def score_for(self, radius: float) -> float:
        """The score at which a usual fit has this mean radius; infinite if it never has."""
        ratio = (self.radii.mean() / radius) ** (1 / sum(self.powers[:2]))
        return ratio * self.reference - self.offset if ratio <= self.most else np.inf

    def match_drops(self, matches: Array, score: float) -> Array:
        """(n,) above 1 where a landmark matches much worse than the others lead one to expect."""
        typical = self.thresholds.typical
        return np.fmax(self.matches * score / typical - matches, 0) / (max(typical, score) * self.match_drop)

    def drops(self, signs: Signs) -> Array:
        """(n,) above 1 where a landmark may be covered.

        The corner of a cover can draw it away and match nearly as well, so its strain counts too.
        """
        strains = signs.strains / self.strain
        strains = np.maximum(np.minimum(strains, _MOST_STRAIN), strains / _SELDOM_STRAIN)
        return np.hypot(self.match_drops(signs.matches, signs.score), strains)


def thresholds(law: ScoreLaw, count: int, trials: int, typical: float, mirrored: float) -> ScoreThresholds:
    """For `count` landmarks, from the median score of so many left-out examples, and that of their mirror images."""
    background = chance(law, count) + law.chance_growth * trials / (trials + 4)
    share, margin = law.convincing
    if trials:
        least = min(max(law.least[0] + law.least[1] * typical, background), law.least[2] * typical)
        sure_of_side = min(1.3 * mirrored, max(typical, 1.15 * mirrored))
    else:
        least, sure_of_side, margin = background, 1e9, 2.5 * margin
    convincing = max(share * typical, least + margin)
    further = max((least + convincing) / 2, background + law.further_margin)
    return ScoreThresholds(typical, convincing, sure_of_side, least, law.pointed_at * least, further)


def chance(law: ScoreLaw, count: int) -> float:
    """Few landmarks are more easily all pleased."""
    base, rise, least, most = law.chance
    return min(max(base + rise / count**0.5, least), most)


def guided_spreads(vagueness: Array, deviations: Array, deformation: float) -> Array:
    """(n,) about the mean error of each landmark of a fit that the network led. The powers were fitted across datasets.

    vagueness: what its maps expect. deviations: the posterior's. deformation: the mean distance from the mean shape.
    """
    own = vagueness**0.65 * (deviations / deviations.mean()) ** 0.25
    return own * (vagueness.mean() * (deformation / _USUAL_DEFORMATION + 0.05)) ** 0.35


def _mean_error(shares: Array, usual: float, deviation: float, pooling: float) -> float:
    """A bound on (m,) mean errors over mean radii. They are log-normal, and drawn towards the usual ones."""
    logs, count = np.log(shares.clip(usual / 5, usual * 4)), len(shares)
    middle = (logs.sum() + pooling * np.log(usual)) / (count + pooling)
    variance = (np.sum((logs - middle) ** 2) + pooling * deviation**2) / (count + pooling)
    return float(np.exp(middle + _VERY_LIKELY * np.sqrt(variance * (1 + 1 / (count + 2)))))


def _usual(matches: Array) -> Array:
    """(n,) the mean of each landmark's (m, n) matches, drawn a little towards that of all. NaN stands for none."""
    known = ~np.isnan(matches)
    return (np.nansum(matches, axis=0) + np.nansum(matches) / max(known.sum(), 1) / 2) / (known.sum(axis=0) + 0.5)


def _seldom(values: Array, times: float, least: float) -> float:
    """A value that any landmark of a fit seldom reaches, from (m, n) left-out ones."""
    usual = float(np.quantile(np.nan_to_num(values).max(axis=1), 0.8))
    return max(times * usual, least) * (1 + (3 / len(values)) ** 2)


def _covering(errors: Array) -> Array:
    """(n,) radii that cover the (m, n) errors. Each error is judged by a usual error that it had no part in."""
    known = ~np.isnan(errors)
    tamed = np.where(known, np.minimum(errors, 6 * np.nanmedian(errors)), 0)  # one lost image is not the usual error
    sums, counts = tamed.sum(axis=0) + _POOLING * tamed.sum() / known.sum(), known.sum(axis=0) + _POOLING
    ratios = errors / np.maximum((sums - tamed) / (counts - known), 1e-12)
    usual = np.median(np.nanquantile(ratios, _COVERAGE, axis=1))
    return sums / counts * min(np.nanquantile(ratios, _COVERAGE), 1.6 * usual) * (1 + 1 / len(errors))
