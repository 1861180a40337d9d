"""Whether located landmarks can stand in for manual ones, in the terms of morphometrics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewmark.arrays import Array
from fewmark.data import regions
from fewmark.data.units import millimetres
from fewmark.errors import FewmarkError
from fewmark.evaluation.trials import Trial
from fewmark.geometry.procrustes import align
from fewmark.shape.measures import Measure
from fewmark.shape.suspects import find_suspects

_FEWEST = 3
"""Specimens. The variation between fewer says nothing."""
_LIMIT = 1.96


@dataclass(frozen=True)
class Comparison:
    """Located values against manual ones. The shares are NaN where the manual values do not vary.

    For shape, each variance is summed over the Procrustes coordinates.
    """

    specimens: int
    repeatability: float
    """The intraclass correlation of a one-way ANOVA, with the two as replicates of each specimen: (B - W) / (B + W),
    where B and W are the mean squares between and within specimens."""
    error_share: float
    """The mean squared difference, over the variance of the manual values."""
    kept: float
    """The slope of the located values on the manual ones: 0.9 where differences come out a tenth too small."""


@dataclass(frozen=True)
class MeasureComparison(Comparison):
    """A comparison of one number for each specimen, with Bland and Altman's limits of agreement."""

    unit: str
    mean: float
    """Of the manual values."""
    bias: float
    """The mean of located minus manual."""
    limits: tuple[float, float]
    """The bias less and plus 1.96 standard deviations of the differences, of which they should hold 95%."""


@dataclass(frozen=True)
class Agreement:
    """Left-out fits against the manual labels."""

    shape: Comparison
    size: MeasureComparison
    """Centroid size."""
    measures: dict[str, MeasureComparison]
    """By name: those asked for, then the area or volume of each region."""


def agreement_of(trials: Sequence[Trial], measures: Sequence[Measure] = ()) -> Agreement | None:
    """Of trials that were all found. A landmark with no label is left out of that specimen's fit too."""
    if len(trials) < _FEWEST:
        return None
    scheme, (scales, unit) = trials[0].truth.scheme, _common_unit(trials)
    pairs = np.array([[trial.truth for trial in trials], [trial.found for trial in trials]], float) * scales[:, None]
    pairs[:, np.isnan(pairs).any(axis=(0, 3))] = np.nan
    shapes = pairs[:, :, ~np.isnan(pairs).all(axis=(0, 1, 3))]
    # Left and right specimens in one set would count as variation between shapes.
    shapes[:, [one.index for one in find_suspects(shapes[0]) if one.kind == "mirrored"], :, 0] *= -1
    try:
        aligned = align(np.concatenate(shapes), "unit")
    except FewmarkError:  # they share too few landmarks, which is no reason to lose the other results
        return None
    compared = {one.name: _compare_values(one.values(pairs, scheme), one.unit(unit)) for one in measures}
    return Agreement(
        _compare(aligned.shapes.reshape(2, len(trials), -1)),
        _compare_values(aligned.sizes.reshape(2, -1), unit),
        compared | _compare_regions(trials, scales, unit),
    )


def _common_unit(trials: Sequence[Trial]) -> tuple[Array, str]:
    """(m, d) scales to one physical unit, and that unit. Unless every specimen has one, the coordinates' own."""
    unit = trials[0].unit
    factors = [1 if trial.unit == unit else millimetres(trial.unit) / millimetres(unit) for trial in trials]
    scales = np.array([trial.pixel_size * factor for trial, factor in zip(trials, factors)])
    return (scales, unit) if unit and np.isfinite(scales).all() else (np.ones_like(scales), trials[0].coordinate_unit)


def _compare_regions(trials: Sequence[Trial], scales: Array, unit: str) -> dict[str, MeasureComparison]:
    """Against the masks themselves, where there are any: landmarks made from a mask round its corners off."""
    scheme, dimensions = trials[0].truth.scheme, scales.shape[1]
    manual = [trial.mask_sizes or regions.measure(scheme, trial.truth.points) for trial in trials]
    located = [regions.measure(scheme, np.asarray(trial.found)) for trial in trials]
    noun, names, compared = "area" if dimensions == 2 else "volume", regions.region_names(scheme), {}
    for label in located[0]:
        pairs = np.array([[sizes.get(label, np.nan) for sizes in side] for side in (manual, located)])
        name = f"{noun} of {names.get(label, f'label {label}')}"
        compared[name] = _compare_values(pairs * scales.prod(axis=1), f"{unit}^{dimensions}")
    return compared


def _compare(pairs: Array) -> Comparison:
    """pairs: (2, m, k) manual and located values, with NaN in the same places."""
    known = ~np.isnan(pairs[0])
    manual, located = pairs = pairs[:, :, known.sum(axis=0) >= _FEWEST]
    specimens = int(known.any(axis=1).sum())

    def variance(values: Array) -> float:
        return float(np.nanvar(values, axis=0, ddof=1).sum())

    if not manual.size or variance(manual) <= 1e-20 * np.nansum(manual**2):
        return Comparison(specimens, np.nan, np.nan, np.nan)
    squared_error = float(np.nanmean((located - manual) ** 2, axis=0).sum())
    between, within = 2 * variance(pairs.mean(axis=0)), squared_error / 2
    covariance = (variance(manual + located) - variance(manual - located)) / 4
    repeatability = (between - within) / (between + within)
    return Comparison(specimens, repeatability, squared_error / variance(manual), covariance / variance(manual))


def _compare_values(pairs: Array, unit: str) -> MeasureComparison:
    """pairs: (2, m) manual and located values."""
    manual, located = pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    mean = bias = reach = np.nan
    if len(manual) >= _FEWEST:
        mean, bias = float(manual.mean()), float(np.mean(located - manual))
        reach = _LIMIT * float(np.std(located - manual, ddof=1))
    shares = vars(_compare(pairs[..., None]))
    return MeasureComparison(**shares, unit=unit, mean=mean, bias=bias, limits=(bias - reach, bias + reach))
