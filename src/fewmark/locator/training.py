"""From labelled images to a locator."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.features.protocol import Extractor
from fewmark.features.weights import WeightsError
from fewmark.image.mesh_files import is_mesh
from fewmark.locator import reading
from fewmark.locator.bootstrap import bootstrapped
from fewmark.locator.building import FINDERS, Choices, build_searches, with_network
from fewmark.locator.examples import TrainingSet
from fewmark.locator.labels import Labels
from fewmark.locator.locator import FEW, Locator, Stage
from fewmark.locator.misreadings import check_fit
from fewmark.locator.shades import Shades
from fewmark.locator.status import DEFAULT_TOLERANCE, Tolerance
from fewmark.locator.validation import HANDFUL, WORST, Outcome, Validator, holds_several
from fewmark.search.settings import MESHES, PICTURES, VOLUMES, Settings
from fewmark.shape.options import ShapeOptions
from fewmark.shape.suspects import find_suspects
from fewmark.workers import Progress, in_threads

_PRECISE, _VERY_PRECISE = 0.0235, 0.006
"""Diagonals: left-out errors of the patches that leave the network little to gain."""
_WIDE = 0.1
"""Diagonals: a landmark with such a radius is a part that moves on its own."""
_BOTH_HANDS = 0.2
"""If this share of the examples are mirrored, that is no slip: the specimens come in both hands."""
_CLEAR = 0.14
"""Of score."""
_CLEARLY_WORSE = 1.3
"""The network is the more robust on new images, so it is dropped only if its left-out error is this many times more."""
Result = TypeVar("Result")


def train(
    examples: Sequence[Any],
    points: Any = None,
    *,
    scheme: Scheme | None = None,
    finder: str = "patch",
    pretrained: bool | None = None,
    mirror: bool = True,
    unlabelled: Sequence[Any] = (),
    tolerance: str = DEFAULT_TOLERANCE,
    extractor: Extractor | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **shape_options: Any,
) -> Locator:
    """Learn to find landmarks, from specimens that `read` gave, or from images and their (m, n, d) `points`.

    One example is enough, and NaN marks a missing point. Other keywords go to `ShapeModel.fit`.

    pretrained: whether to use the pretrained network; by default left-out searches decide. mirror: whether specimens
    may be mirror images of the examples. unlabelled: more images, from which to learn if labels are very few.
    tolerance: what `ok` means; see `Locator.with_tolerance`. extractor: your own features for the patches.
    """
    from threadpoolctl import threadpool_limits

    if finder not in FINDERS:
        raise FewmarkError(f"There is no finder called {finder!r}. Choose from {', '.join(FINDERS)}.")
    ShapeOptions(**shape_options)
    Tolerance.parse(tolerance)
    labels = Labels.of(examples, points, scheme)
    settings = PICTURES if labels.shapes.shape[2] == 2 else MESHES if is_mesh(labels.images[0]) else VOLUMES
    if settings is not PICTURES or finder != "patch":
        if pretrained:
            raise FewmarkError("The pretrained network is for pictures and the patch finder. Leave out --pretrained.")
        pretrained = False
    with threadpool_limits(1):  # the result must not depend on the number of cores
        choices = Choices(finder, mirror, extractor, *reading.colours(labels))
        training = _Training(settings, choices, jobs, progress)
        return training.run(labels, unlabelled, pretrained, shape_options).with_tolerance(tolerance)


@dataclass(frozen=True)
class _Training:
    settings: Settings
    choices: Choices
    jobs: int | None
    progress: Progress | None

    def run(
        self, labels: Labels, unlabelled: Sequence[Any], pretrained: bool | None, options: dict[str, Any]
    ) -> Locator:
        cautions = check_fit(labels, self.choices.mix)
        read = partial(reading.scene_and_shape, labels, self.settings, self.choices.mix)
        scenes, stretched = zip(*self._each("Reading images", read, range(len(labels.shapes))))
        shapes, names = np.array(stretched), [specimen.name for specimen in labels.specimens]
        suspects = find_suspects(shapes)
        mirrored = np.isin(range(len(shapes)), [one.index for one in suspects if one.kind == "mirrored"])
        data = TrainingSet.of(labels.scheme, scenes, shapes, mirrored, labels.folds(), self.settings, options)
        locator = self._trained(data, pretrained)[0]
        if len(shapes) <= FEW and self.settings is PICTURES and self.choices.finder == "patch":
            each = partial(self._each, "Trying unlabelled images")
            again = partial(self._trained, pretrained=locator.pretrained)
            locator = bootstrapped(locator, data, unlabelled, self.choices.mix, each, again)
        if mirrored.sum() >= max(2, _BOTH_HANDS * len(shapes)):
            suspects = [one for one in suspects if one.kind != "mirrored"]
            cautions.append(f"{mirrored.sum()} of the {len(shapes)} examples are mirror images of the others.")
        doubts = [one.describe(names[one.index], labels.scheme.names) for one in suspects]
        named = tuple(dict.fromkeys(names[one.index] for one in suspects))
        notes = *labels.notes, *reading.notes(scenes), *cautions, *doubts, *locator.notes
        return replace(locator, suspects=named, notes=notes, shades=Shades.of(data.as_seen(None), self.choices.mix))

    def _trained(self, data: TrainingSet, pretrained: bool | None) -> tuple[Locator, list[Outcome]]:
        """With what `locate` would have reported for each left-out example."""
        validator = Validator(data, partial(self._each, "Checking on left-out images"))
        searches = build_searches(data, self.settings, self.choices, partial(self._each, "Training", _call))
        patches, outcomes = validator.validated(searches)
        locator = Locator(data.scheme, patches, validator.fast_calibration(searches), None, len(data.examples))
        measured = pretrained is None and len(outcomes) > FEW
        if pretrained is not False and not (measured and _are_enough(patches, outcomes)):
            try:
                led = with_network(searches, data, self.choices, partial(self._each, "Training on the network", _call))
            except WeightsError as error:
                locator = replace(locator, notes=(f"{error} This model uses patches alone, and may be poorer.",))
            else:
                stage, others = validator.validated(led)
                if not measured or min(_mean_error(others) / _CLEARLY_WORSE, _PRECISE) < _mean_error(outcomes):
                    locator = replace(locator, network=stage)
                    outcomes = [one if locator.settles(one.result) else other for one, other in zip(outcomes, others)]
        if holds_several(locator.patches, data.examples):
            network = locator.network and _with_room(locator.network)
            locator = replace(locator, patches=_with_room(locator.patches), network=network)
        if outcomes:
            passed = np.mean([locator.fit_of(one.result).status == "ok" for one in outcomes])
            locator = replace(locator, expected_error=100 * _mean_error(outcomes), expected_ok=float(passed))
        return locator, outcomes

    def _each(self, step: str, work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        items, results = list(items), []
        for result in in_threads(work, items, self.jobs):
            results.append(result)
            if self.progress:
                self.progress(step, len(results), len(items))
        return results


def _call(task: Callable[[], Result]) -> Result:
    return task()


def _mean_error(outcomes: list[Outcome]) -> float:
    return float(np.mean([outcome.error for outcome in outcomes]))


def _are_enough(patches: Stage, outcomes: list[Outcome]) -> bool:
    """Whether they are precise, lost nothing, and score well clear of clutter, which a few left-out images may miss.

    Of a handful of examples, one may be lost only because no other is like it.
    """
    errors, law = np.sort([outcome.error for outcome in outcomes]), patches.search.settings.scores
    clutter = law.chance[0] + law.chance[1] / len(patches.search.model.mean) ** 0.5
    clear = patches.calibration.thresholds.typical > clutter + _CLEAR
    others = errors[: -1 if len(errors) <= HANDFUL else None].mean()
    precise = others < _PRECISE / 2 or (np.median(errors) < _PRECISE and errors[-1] < WORST)
    steady = (patches.calibration.radii * patches.calibration.across).max() < _WIDE
    return bool(others < _VERY_PRECISE or (clear and precise and steady))


def _with_room(stage: Stage) -> Stage:
    return Stage(replace(stage.search, poses=replace(stage.search.poses, several=True)), stage.calibration)
