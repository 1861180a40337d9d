"""The learning curve, and what it says about labelling more."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fewmark.arrays import Array
from fewmark.evaluation.overlap import WHOLE
from fewmark.evaluation.trials import Trial

WORST_ERROR = 20.0
"""In % of the diagonal: what a failure scores on the curve, and the most that any other image can."""
_WORTHWHILE = 0.05
_FEW = 10
_HALVINGS = 3


@dataclass(frozen=True, eq=False)
class Stage:
    """Every specimen, located by models that had about the same number of labels."""

    labels: float
    """The mean over the folds."""
    trials: tuple[Trial, ...]

    @property
    def image_errors(self) -> Array:
        """(m,) mean errors in % of the diagonal, up to `WORST_ERROR`."""
        return np.minimum([np.nanmean(trial.relative_errors) for trial in self.trials], WORST_ERROR)

    @property
    def failed(self) -> int:
        return sum(trial.found is None for trial in self.trials)

    @property
    def dice(self) -> float:
        """The mean for all regions taken together, with a failure as 0; NaN where there are no regions."""
        values = [trial.overlaps[WHOLE].dice for trial in self.trials if trial.overlaps]
        return float(np.mean(values)) if values else np.nan


def training_sets(shapes: Array, folds: Array, rng: np.random.Generator, curve: bool) -> list[list[Array]]:
    """Per fold, indices of all the other folds' specimens, then for the `curve` of a half, a quarter and an eighth.

    shapes: (m, n, d). The halving ends at one specimen, or before a set in which some landmark is never labelled.
    """
    sets = [[rng.permutation(np.flatnonzero(folds != fold))] for fold in range(folds.max() + 1)]
    placed = np.isfinite(shapes.sum(axis=2))
    for _ in range(_HALVINGS * curve):
        halves = [nested[-1][: (len(nested[-1]) + 1) // 2] for nested in sets]
        if min(len(nested[-1]) for nested in sets) < 2 or not all(placed[half].any(axis=0).all() for half in halves):
            break
        sets = [[*nested, half] for nested, half in zip(sets, halves)]
    return sets


def gain(before: Stage, after: Stage) -> tuple[float, float, float]:
    """The share by which the mean error fell, and the ends of its 80% interval.

    Images of one fold share their models, so the interval is a ratio estimate's over folds, not over images.
    """
    folds = [trial.fold for trial in after.trials]
    old, new = (np.bincount(folds, stage.image_errors + 1e-9) for stage in (before, after))
    ratio = new.sum() / old.sum()
    margin = stdtrit(len(old) - 1, 0.9) * np.std(new - ratio * old, ddof=1) / np.sqrt(len(old)) / old.mean()
    return 1 - ratio, 1 - ratio - margin, 1 - ratio + margin


def advice(curve: Sequence[Stage]) -> str:
    """Would more labels help? Judged by the last doubling; the next one usually brings somewhat less."""
    last = curve[-1]
    if last.failed == len(last.trials):
        return "Cannot tell: nothing was found. Check that the labels lie on their images, all in the same order."
    if len(curve) < 2:
        return "Cannot tell without a learning curve, which needs three fully labelled images or more."
    fall, low, high = gain(curve[-2], last)
    change = f"{'cut' if fall >= 0 else 'raised'} the error by {abs(fall):.0%}"
    change = change if abs(fall) > 0.005 else "left the error as it was"
    evidence = f"Going from {curve[-2].labels:.0f} to {last.labels:.0f} labels {change}"
    if fall >= _WORTHWHILE and low > 0:
        return f"Yes. {evidence}; doubling them again should cut it by somewhat less."
    if last.labels < _FEW:
        return f"Probably. {evidence}, which is no clear gain, but so few images can hide one. Label a dozen or more."
    if high < 2 * _WORTHWHILE:
        return f"Not much. {evidence}. Check the labels of the worst images before you add more."
    return f"Cannot tell. {evidence}, but the folds disagree. Look at the worst images, and label more like them."
