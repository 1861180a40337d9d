"""Learning from unlabelled images: the surest fits become examples (Cootes & Taylor 1994, with no one watching)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewmark.errors import FewmarkError
from fewmark.features.scene import Mix, Pixels
from fewmark.locator import status
from fewmark.locator.calibration import Calibration
from fewmark.locator.examples import TrainingSet
from fewmark.locator.fit import Fit
from fewmark.locator.locator import Locator, Stage
from fewmark.locator.reading import kept_scene
from fewmark.locator.validation import Mapper, Outcome
from fewmark.search.settings import PICTURES

_LEAST_IMAGES, _MOST_IMAGES = 6, 24
_SHARE = 0.45
"""Of the images that are searched, how many are adopted."""
_MEAN_IN_RADII = 0.55
"""A fit's usual mean error, as a share of its mean radius."""
_LABEL_RADIUS = 0.03
"""Diagonals. The adopted fits' errors partly cancel: what stays is the geometric mean of their radius and this."""
_GAIN, _POWERS = 0.85, (0.0, 0.0, 0.6)
"""The share of the network's usual radii that stays, and their `Calibration.powers` from then on."""
_ELASTIC = 0.5
"""Fits vary less than real shapes do, so the model keeps this share of the elasticity that the labels alone gave."""
Trainer = Callable[[TrainingSet], tuple[Locator, list[Outcome]]]


def bootstrapped(
    locator: Locator, data: TrainingSet, unlabelled: Sequence[Any], mix: Mix, each: Mapper, train: Trainer
) -> Locator:
    """The better of `locator` and one that has also learnt from its surest fits.

    Where the first fits are wrong, the wrong thing is learnt. So a model of the adopted fits alone must find the real
    labels, and more closely than `locator` expects to find the landmarks of a usual image.
    """
    if len(unlabelled) < _LEAST_IMAGES:
        return locator
    chosen = [unlabelled[at] for at in np.unique(np.linspace(0, len(unlabelled) - 1, _MOST_IMAGES).astype(int))]
    fits = [(fit, image) for fit, image in zip(each(lambda one: _best(locator, one), chosen), chosen) if fit]
    fits.sort(key=lambda pair: _radius(pair[0]))
    adopted = [pair for pair in fits if not pair[0].evidence.either_side][: round(_SHARE * len(fits))]
    if len(adopted) < _SHARE * _LEAST_IMAGES:
        return locator
    wiser, outcomes = train(_with_adopted(data, adopted, mix))
    check = np.mean([outcome.error for outcome in outcomes[: len(data.examples)]])
    expected = _MEAN_IN_RADII * np.median([_radius(fit) for fit, _ in fits])
    if check > expected:
        return replace(locator, notes=(*locator.notes, "Learning from the unlabelled images did not help."))
    label_error = float(np.sqrt(_LABEL_RADIUS * np.mean([_radius(fit) for fit, _ in adopted])))
    patches, network = _tempered(wiser.patches.calibration, locator.patches.calibration, label_error), wiser.network
    if network and locator.network:
        # Maps that have learnt from their own fits are sharp even where those were wrong, so the radii stay.
        radii = _GAIN * np.median([fit.radius / fit.size for fit, _ in fits], axis=0)
        kept = replace(network.calibration, radii=radii, mean_error=locator.network.calibration.mean_error)
        network = Stage(network.search, replace(kept, powers=_POWERS))
    return replace(
        locator,
        patches=Stage(wiser.patches.search, patches),
        fast_calibration=_tempered(wiser.fast_calibration, locator.fast_calibration, label_error),
        network=network,
        notes=(*locator.notes, f"Also learnt from its own surest fits, in {len(adopted)} of the unlabelled images."),
    )


def _best(locator: Locator, image: Any) -> Fit | None:
    try:
        return next(iter(locator.locate_all(image, specimens=1)), None)
    except FewmarkError:  # nobody asked for this image, and `locate` will name it
        return None


def _radius(fit: Fit) -> float:
    return float(fit.radius.mean() / fit.size)


def _with_adopted(data: TrainingSet, adopted: list[tuple[Fit, Any]], mix: Mix) -> TrainingSet:
    """The real labels make one fold, and each adopted fit another."""
    rows = [
        (one.scene, np.where(one.known[:, None], one.points, np.nan), one.pose.mirrored, 0) for one in data.examples
    ]
    for fold, (fit, image) in enumerate(adopted, 1):
        unseen = np.isin(fit.reasons, [status.HIDDEN, status.OUTSIDE])
        shape = np.where(unseen[:, None] & (unseen.mean() < 0.5), np.nan, fit.posterior.points)
        rows.append((kept_scene(Pixels(image, 2), shape, PICTURES, mix), shape, fit.mirrored, fold))
    scenes, shapes, mirrored, folds = zip(*rows)
    options = data.options | {"elastic": _ELASTIC * data.model.elastic, "elastic_one": None, "jackknife": False}
    if not (options.get("components") or options.get("mixture_error")):
        options["components"] = 1
    more = TrainingSet.of(data.scheme, scenes, np.array(shapes), np.array(mirrored), np.array(folds), PICTURES, options)
    return replace(more, labelled=len(data.examples))


def _tempered(new: Calibration, old: Calibration, label_error: float) -> Calibration:
    """The adopted fits hide their own errors. They were the easiest too, so a hard image may score far less."""
    least = min(new.thresholds.least, 1.2 * old.thresholds.least)
    pointed_at = new.thresholds.least_pointed_at * least / new.thresholds.least
    thresholds = new.thresholds._replace(least=least, least_pointed_at=pointed_at)
    return replace(new, thresholds=thresholds, radii=np.hypot(new.radii, label_error), mean_error=old.mean_error)
