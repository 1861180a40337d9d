"""Training on some of the labels and locating the others, in turn."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.arrays import AnyPath, Array
from fewmark.data.checks import describe, labelled, stack
from fewmark.data.folds import assign_folds
from fewmark.data.matching import Matcher, find_images, without_ending
from fewmark.data.regions import boundaries, rasterise, region_names
from fewmark.data.specimen import Specimen
from fewmark.data.units import millimetres
from fewmark.errors import FewmarkError
from fewmark.evaluation.learning import Stage, training_sets
from fewmark.evaluation.overlap import overlaps
from fewmark.evaluation.results import Evaluation
from fewmark.evaluation.trials import Trial, pair_up
from fewmark.image.grid import Image
from fewmark.image.masks import on_grid, read_mask
from fewmark.image.mesh_files import is_mesh
from fewmark.image.read import as_image, stated_spacing
from fewmark.locator import Locator, train
from fewmark.shape.measures import Measure, parse_measures
from fewmark.workers import Progress, in_threads


@dataclass(frozen=True, eq=False)
class _LabelledImage:
    """One image, with every specimen that is labelled in it."""

    path: Path
    truths: dict[int, Specimen]
    fold: int
    boxes: Sequence[Array] | Array
    mask: Path | None


def evaluate(
    specimens: Iterable[Specimen],
    *,
    folds: int = 5,
    curve: bool = True,
    measures: Iterable[str | Measure] = (),
    masks: AnyPath | None = None,
    boxes: Mapping[str, Sequence[Array] | Array] | None = None,
    fast: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress | None = None,
    **training: Any,
) -> Evaluation:
    """Locate each specimen, as `fewmark locate` would, with a model that saw neither its image nor its subject.

    curve: also train on a half, a quarter and an eighth of each fold's labels.
    measures: those whose agreement is wanted, as `measure` takes them, such as "distance length=1,7".
    masks: the folder of true masks. Without it, regions are compared with those that the labels bound.
    boxes: where to start, by specimen name.
    training: options of `train`, such as `mirror`, `pretrained`, `tolerance` and `unlabelled`.
    """
    usable, notes = labelled(specimens)
    shapes, rng = stack(usable), np.random.default_rng(seed)
    usable = [replace(specimen, points=shape, scheme=usable[0].scheme) for specimen, shape in zip(usable, shapes)]
    _require_images(usable)
    chosen = tuple(parse_measures(measures))
    for measure in chosen:
        measure.rows(usable[0].scheme)  # refuses an unknown landmark before the long work
    fold_of = _folds(usable, folds, rng)
    images, sets = _labelled_images(usable, fold_of, boxes or {}, masks), training_sets(shapes, fold_of, rng, curve)
    trials: list[dict[int, Trial]] = [{} for _ in sets[0]]
    steps, total, unlabelled = count(1), len(sets) * len(trials), 0
    for fold, nested in enumerate(sets):
        left_out = [image for image in images if image.fold == fold]
        options = training
        for stage, subset in enumerate(nested):
            locator = train([usable[index] for index in np.sort(subset)], jobs=jobs, **options)
            if stage == 0:
                # The curve is to show what labels do, so its smaller models use the network only if this one does.
                options = training | {"pretrained": locator.pretrained}
                notes += [note for note in locator.notes if not any(name in note for name in locator.suspects)]
            for results, spare in in_threads(partial(_try, locator, fast), left_out, jobs):
                trials[stage] |= results
                unlabelled += spare * (stage == 0)
            if progress:
                progress("Cross-validating", next(steps), total)
    stages = [
        Stage(float(np.mean([len(subset) for subset in subsets])), tuple(done[index] for index in sorted(done)))
        for done, subsets in zip(trials, zip(*sets))
    ]
    notes += _caveats(usable, unlabelled)
    return Evaluation(tuple(reversed(stages)), tuple(dict.fromkeys(notes)), chosen, bool(boxes))


def _require_images(specimens: Sequence[Specimen]) -> None:
    for specimen in specimens:
        if specimen.image is None:
            raise FewmarkError(f"{describe(specimen)} has no image. Give the images' folder with --images.")


def _folds(specimens: Sequence[Specimen], count: int, rng: np.random.Generator) -> Array:
    if count < 2:
        raise FewmarkError(f"Cross-validation needs 2 folds or more, not {count}.")
    folds = assign_folds(specimens, count, rng=rng)
    if not folds.any():
        raise FewmarkError("All the labels are of one image, so nothing can be left out. Label a second image.")
    # Folds by image, which `train` falls back on, would flatter the model.
    subjects = {(specimen.subject, fold) for specimen, fold in zip(specimens, folds) if specimen.subject}
    if len(subjects) > len(dict(subjects)):
        raise FewmarkError("All the labels are of one subject, so nothing can be left out. Label a second subject.")
    return folds


def _labelled_images(
    specimens: Sequence[Specimen], folds: Array, boxes: Mapping[str, Sequence[Array] | Array], masks: AnyPath | None
) -> list[_LabelledImage]:
    by_image: dict[Path, dict[int, Specimen]] = defaultdict(dict)
    for index, specimen in enumerate(specimens):
        by_image[Path(specimen.image or "")][index] = specimen
    mask_files = {} if masks is None else _masks_by_stem(masks, specimens)
    images = []
    for path, truths in by_image.items():
        index, first = next(iter(truths.items()))
        mask = mask_files.get(without_ending(first.name))
        if masks is not None and mask is None and not is_mesh(path):
            raise FewmarkError(f"{masks}: has no mask for {first.name!r}. Give it its image's name.")
        images.append(_LabelledImage(path, truths, int(folds[index]), boxes.get(first.name, ()), mask))
    return images


def _masks_by_stem(folder: AnyPath, specimens: Sequence[Specimen]) -> dict[str, Path]:
    """By their images' names without the ending. As in training, a mask's name may lack folders or differ in case."""
    images = Matcher(without_ending(specimen.name) for specimen in specimens)
    masks = {without_ending(name): path for name, path in find_images(folder)}
    return {images.match(stem, str(path)) or stem: path for stem, path in masks.items()} | masks


def _try(locator: Locator, fast: bool, image: _LabelledImage) -> tuple[dict[int, Trial], int]:
    """The trials by specimen number, and how many fits were left over."""
    truths = list(image.truths.values())
    if locator.dimensions == 2 and (scale := (truths[0].scale or np.nan) * millimetres(truths[0].unit)) > 0:
        locator = locator.with_tolerance(None, scale)
    if len(image.boxes):
        fits = [locator.locate(image.path, box=box, fast=fast) for box in image.boxes]
    else:
        fits = locator.locate_all(image.path, fast=fast)
    found = [fit.to_specimen(truths[0].name, image.path) for fit in fits if fit.status != "failed"]
    spacing = stated_spacing(image.path) if locator.dimensions == 2 else None
    # Letting the labels choose among all the fits would hide a wrong one that was ranked first.
    paired = pair_up(truths, found if len(image.boxes) else found[: len(truths)])
    trials = [Trial(truth, fit, image.fold, spacing) for truth, fit in zip(truths, paired)]
    if boundaries(locator.scheme, locator.dimensions) and not is_mesh(image.path):
        grid = as_image(image.path, locator.dimensions, colour=False)
        if image.mask:
            grid = on_grid(read_mask(image.mask, region_names(locator.scheme)), grid)
        trials = [_with_overlaps(trial, grid, is_mask=bool(image.mask) and len(trials) == 1) for trial in trials]
    return dict(zip(image.truths, trials)), max(0, len(found) - len(truths))


def _with_overlaps(trial: Trial, grid: Image, is_mask: bool) -> Trial:
    scheme, points = trial.truth.scheme, trial.truth.points
    if not is_mask:
        if not all(np.isfinite(points[faces]).all() for _, faces in boundaries(scheme, grid.dimensions)):
            return trial
        grid = replace(grid, pixels=rasterise(scheme, points, grid))
    found = rasterise(scheme, trial.found.points, grid) if trial.found else np.zeros_like(grid.pixels)
    labels, counts = np.unique(grid.pixels[grid.pixels > 0], return_counts=True)
    sizes = dict(zip(labels.tolist(), counts * abs(np.linalg.det(grid.affine)))) if is_mask else {}
    return replace(trial, overlaps=overlaps(found, grid), mask_sizes=sizes)


def _caveats(specimens: Sequence[Specimen], unlabelled: int) -> Iterable[str]:
    if accepted := sum((specimen.sources or ()).count("accepted") for specimen in specimens):
        yield f"Labels that are a model's proposals, accepted unmoved: {accepted:,}. They make the errors look smaller."
    if unlabelled:
        yield (
            f"Fits beyond the labelled specimens: {unlabelled:,}. Only each image's best are scored, so if the images "
            "hold other specimens too, label them all or give --boxes."
        )
