"""From examples and settings to a search. The shipped one and every left-out one are built together, here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fewmark.features.gradients import Gradients
from fewmark.features.network import Dino, network
from fewmark.features.protocol import Extractor
from fewmark.features.scene import Mix
from fewmark.finders import heat_maps, profile
from fewmark.finders.patch import resolved_levels, train_patch_finder
from fewmark.finders.protocol import Detector, Finder
from fewmark.finders.registration import train_volume_detector
from fewmark.finders.surface import train_surface_finder
from fewmark.finders.template import train_template_detector
from fewmark.locator.examples import TrainingSet
from fewmark.search.meshes import train_mesh_detector
from fewmark.search.pose_prior import ExamplePoses
from fewmark.search.search import Search, last_only
from fewmark.search.settings import MESHES, NETWORK, Settings

FINDERS = ("patch", "profile", "edge")
Task = Callable[[], Sequence[Any]]
"""Gives a part of the search of all the examples, and then that part without each fold."""
Runner = Callable[[list[Task]], list[Sequence[Any]]]


@dataclass(frozen=True)
class Choices:
    """What the user, or the examples' colours, decide."""

    finder: str = "patch"
    mirror: bool = True
    extractor: Extractor | None = None
    """For the patches, in place of gradients."""
    mix: Mix = None
    colour: bool = False
    """Whether the examples are in colour."""


def build_searches(data: TrainingSet, settings: Settings, choices: Choices, run: Runner) -> list[Search]:
    """The search of all the examples, and then one without each fold."""
    mean, folds = data.model.mean, data.folds
    gradients = replace(settings.gradients, mix=choices.mix)
    detector = partial(_detectors, data, settings, gradients)
    levels = _level_tasks(data, settings, choices.finder, choices.extractor or gradients)
    detectors, *finest_first = run([detector, *reversed(levels)])  # the finest take longest
    weights = np.outer(settings.weights[: len(levels)], np.ones(len(mean)))
    weights = weights if choices.finder == "patch" else last_only(*weights.shape)
    mirror, rigid, searches = choices.mirror and not data.twins, not data.model.gaussian.scaling, []
    for fold, detector, finders in zip([None, *range(folds)], detectors, zip(*reversed(finest_first))):
        model = data.model if fold is None else data.model_without(fold)
        poses = ExamplePoses.of(data.as_seen(fold), mirror, rigid, settings.poses)
        searches.append(Search(settings, model, poses, detector, finders, weights))
    return searches


def with_network(searches: list[Search], data: TrainingSet, choices: Choices, run: Runner) -> list[Search]:
    """The same searches, led by the pretrained network. Some copies are grey, so that grey images are found too."""
    network()  # before any work, if it cannot be had
    shipped, colour = searches[0], choices.colour
    extractors = Dino(colour), Dino(colour, 0.75), Dino(colour, 1.3), Dino(colour), Dino(colour=False)
    trainer = heat_maps.Trainer(data.by_fold(), data.model.mean, extractors, NETWORK.heat_maps, data.folds)
    views = run([partial(trainer.close_ups, shipped.pose_prior.turn), partial(trainer.overviews, shipped.poses.mirror)])
    weights = np.outer(NETWORK.weights, np.ones(len(data.model.mean)))
    led = []
    for one, beside, overview in zip(searches, *views):
        close_up = beside(overview)
        guides = overview, close_up.read_as(NETWORK.heat_maps.first_look), close_up
        led.append(
            Search(NETWORK, one.model, one.poses, overview, (*guides, *one.finders), weights, guides=len(guides))
        )
    return led


def _detectors(data: TrainingSet, settings: Settings, gradients: Gradients) -> Sequence[Detector]:
    mean, seen = data.model.mean, data.as_seen(None)
    if settings is MESHES:
        return train_mesh_detector(seen, mean, data.folds)
    scans = train_template_detector(data.by_fold(), mean, gradients, settings.template, data.folds)
    return scans if mean.shape[1] == 2 else train_volume_detector(seen, mean, scans)


def _level_tasks(
    data: TrainingSet, settings: Settings, finder: str, extractor: Extractor
) -> list[Callable[[], Sequence[Finder]]]:
    """Coarse to fine. A surface is finished along its normals, from the last level that every model has."""
    examples, scheme, mean, folds = data.by_fold(), data.scheme, data.model.mean, data.folds
    if finder == "edge":
        return [
            partial(profile.train_edge_finder, scheme, mean, level, folds) for level in profile.LEVELS[mean.shape[1]]
        ]
    if finder == "profile":
        train = partial(profile.train_profile_finder, examples, scheme, mean)
        return [partial(train, level, folds) for level in profile.LEVELS[mean.shape[1]]]
    levels, least = resolved_levels(examples, mean, settings.patches), settings.patches.least_levels
    patches = [partial(train_patch_finder, examples, mean, extractor, settings.patches, one, folds) for one in levels]
    if not scheme.surfaces or mean.shape[1] == 2:
        return [*patches]
    return [*patches[:least], partial(train_surface_finder, examples, scheme, mean, levels[least - 1 :], folds)]
