"""From labelled images to a locator."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import describe
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.finders import kinds, template
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import diagonal, fit_pose
from fewmark.image.pyramid import Pyramid
from fewmark.image.read import as_image
from fewmark.locator import symmetry
from fewmark.locator.checking import Check, calibration, check
from fewmark.locator.labels import Labels
from fewmark.locator.locator import Locator
from fewmark.search.habits import Grid, Habits
from fewmark.search.plan import Searcher
from fewmark.search.starts import look_alikes
from fewmark.shape.condition import condition
from fewmark.shape.model import ShapeModel
from fewmark.shape.suspects import find_suspects
from fewmark.workers import Progress, in_threads

_MARGIN = {2: 48, 3: 20}
"""Pixels of each pyramid level that are kept round the landmarks."""
Result = TypeVar("Result")


def train(
    examples: Sequence[Any],
    points: Any = None,
    *,
    scheme: Scheme | None = None,
    finder: str = "patch",
    jobs: int | None = None,
    progress: Progress | None = None,
    **shape_options: Any,
) -> Locator:
    """Learn to find landmarks, from specimens that `read` gave, or from images and their (m, n, d) `points`.

    One example is enough, and NaN marks a missing point. Other keywords go to `ShapeModel.fit`.
    """
    from threadpoolctl import threadpool_limits

    if finder not in kinds.FINDERS:
        raise FewmarkError(f"There is no finder called {finder!r}. Choose from {', '.join(kinds.FINDERS)}.")
    labels = Labels.of(examples, points, scheme)
    with threadpool_limits(1):  # the result must not depend on the number of cores
        return _Training(labels, finder, shape_options, jobs, progress).run()


class _Training:
    def __init__(
        self, labels: Labels, finder: str, options: dict[str, Any], jobs: int | None, progress: Progress | None
    ) -> None:
        self.labels, self.finder, self.options, self.jobs, self.progress = labels, finder, options, jobs, progress
        self.dimensions, self.folds = labels.shapes.shape[2], labels.folds()
        self.recipe = kinds.RECIPES[self.dimensions]
        self.suspects = find_suspects(labels.shapes)
        self.mirrored = np.isin(range(len(self.folds)), [one.index for one in self.suspects if one.kind == "mirrored"])
        self.shapes = labels.shapes.copy()
        self.shapes[self.mirrored, :, 0] *= -1
        self.partners: Array | None = None

    def run(self) -> Locator:
        model = ShapeModel.fit(self.shapes, **self.options)
        pyramids, grids = zip(*self._each("Reading images", self._read, range(len(self.shapes))))
        examples = self._examples(model, pyramids)
        partners = symmetry.partners(examples, model.mean)
        # Options that the user chose describe a model of the shapes as given.
        if partners is not None and set(self.options) <= {"components"}:
            self.partners = partners  # the classes stay as counted without twins, which would vouch for each other
            model = ShapeModel.fit(self._doubled(self.shapes), components=len(model.weights))
            examples = self._examples(model, pyramids)
        scaling, poses, twins = model.gaussian.scaling, [example.pose for example in examples], []
        if partners is not None:
            twins = [symmetry.mirror_image(example, partners, model.mean, scaling) for example in examples]
            # A symmetric example that seems mirrored has its sides misnamed, which the search must not take up.
            poses = [twin.pose if pose.mirrored else pose for pose, twin in zip(poses, twins)]
        habits = Habits.of(poses, grids, bool(twins), not scaling)
        searchers = self._searchers(sorted(examples + twins, key=lambda example: example.fold), model, habits)
        return self._calibrated(self._with_context(searchers, examples, grids), examples, grids)

    def _with_context(
        self, searchers: list[Searcher], examples: list[Example], grids: Sequence[Grid]
    ) -> list[Searcher]:
        shifts = sorted((look_alikes(searchers[0].scanner, *pair) for pair in zip(examples[:3], grids)), key=len)
        if not len(typical := shifts[len(shifts) // 2]):
            return searchers
        context = template.train_context(examples, searchers[0].model.mean, self.recipe, typical)
        return [replace(searcher, context=context) for searcher in searchers]

    def _read(self, index: int) -> tuple[Pyramid, Grid]:
        """Only what training reads of the image is kept."""
        image, shape = as_image(self.labels.images[index], self.dimensions, colour=False), self.labels.shapes[index]
        grid, size = Grid.of(image), diagonal(shape)
        if (np.abs(grid.fractions(shape) - 0.5) > 0.5).any(axis=1).sum() > np.isfinite(shape[:, 0]).sum() / 2:
            raise FewmarkError(
                f"{describe(self.labels.specimens[index])} lies mostly outside its image. "
                "Check that the labels are of this image, and in its pixels (LPS millimetres for a volume)."
            )
        bounds = np.array([np.nanmin(shape, axis=0), np.nanmax(shape, axis=0)])
        pyramid = Pyramid.of(image, 0.9 * size / self.recipe.levels[-1], bounds + np.array([[-2.0], [2.0]]) * size)
        whole = bounds + np.array([[-0.5], [0.5]]) * size * np.isnan(shape).any()
        return pyramid.around(whole, _MARGIN[self.dimensions], size / 4), grid

    def _examples(self, model: ShapeModel, pyramids: Sequence[Pyramid]) -> list[Example]:
        examples, prior = [], model.gaussian
        for shape, pyramid, mirrored, fold in zip(self.labels.shapes, pyramids, self.mirrored, self.folds):
            pose, known = fit_pose(model.mean, shape, None, prior.scaling, mirrored), ~np.isnan(shape).any(axis=1)
            if not known.all():
                posterior = condition(prior, shape, pose=pose)
                shape, pose = posterior.points, posterior.pose
            examples.append(Example(pyramid, shape, known, pose, int(fold)))
        return examples

    def _searchers(self, examples: list[Example], model: ShapeModel, habits: Habits) -> list[Searcher]:
        """The searcher of all the examples, and then one without each fold."""
        folds = int(self.folds.max()) + 1
        tasks: list[Callable[[], Any]] = [
            *reversed(kinds.trainers(self.finder, examples, self.labels.scheme, model.mean, folds)),
            partial(template.train_scanner, examples, model.mean, self.recipe),
        ]
        *levels, scanner = self._each("Training", lambda task: task(), tasks)
        finders = list(zip(*reversed(levels)))
        schedule = kinds.schedule(self.finder, self.dimensions)
        left_out = [
            Searcher(self._model_without(fold, model), finders[1 + fold], scanner, None, habits, schedule)
            for fold in range(folds)
        ]
        return [Searcher(model, finders[0], scanner, None, habits, schedule), *left_out]

    def _model_without(self, fold: int, model: ShapeModel) -> ShapeModel:
        shapes = self.shapes[self.folds != fold]
        if np.isnan(shapes).any(axis=2).all(axis=0).any():  # the fold holds a landmark's only label
            shapes = np.array([model.condition(shape).points for shape in shapes])
        kept = {name: value for name, value in self.options.items() if name in ("alignment", "elasticity")}
        alpha = model.elastic * len(self.shapes) / len(shapes)
        shapes = shapes if self.partners is None else self._doubled(shapes)
        return ShapeModel.fit(shapes, components=1, elastic=alpha or None, **kept).turned_like(model)

    def _doubled(self, shapes: Array) -> Array:
        return np.concatenate([shapes, shapes[:, self.partners] * [-1, 1, 1][: self.dimensions]])

    def _calibrated(self, searchers: list[Searcher], examples: list[Example], grids: Sequence[Grid]) -> Locator:
        scheme, names = self.labels.scheme, [specimen.name for specimen in self.labels.specimens]
        thorough, fast = (calibration([], len(scheme.names), fast) for fast in (False, True))
        locator = Locator(scheme, searchers[0], thorough, fast, len(examples))
        left_out = np.flatnonzero(self.folds >= 0).tolist()

        def checked(index: int) -> list[Check]:
            other, mirror = replace(locator, searcher=searchers[1 + self.folds[index]]), index in left_out[:3]
            return [check(other, examples[index], grids[index], fast, index, mirror) for fast in (False, True)]

        checks = self._each("Checking on left-out images", checked, left_out)
        return replace(
            locator,
            calibration=calibration([both[0] for both in checks], len(scheme.names), fast=False),
            fast_calibration=calibration([both[1] for both in checks], len(scheme.names), fast=True),
            expected_error=float(100 * np.nanmean([both[0].trial.distances for both in checks])) if checks else None,
            suspects=tuple(dict.fromkeys(names[one.index] for one in self.suspects)),
            notes=(*self.labels.notes, *(one.describe(names[one.index], scheme.names) for one in self.suspects)),
        )

    def _each(self, step: str, work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        items, results = list(items), []
        for result in in_threads(work, items, self.jobs):
            results.append(result)
            if self.progress:
                self.progress(step, len(results), len(items))
        return results
