import importlib
from pathlib import Path

import numpy as np
import pytest
from papers.bodies import body, tips, trained
from scenes import error, without

from fewmark import ShapeModel
from fewmark.density import Mixture


@pytest.fixture
def experiment(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module("two_classes")


def test_a_mixture_keeps_the_search_from_ending_between_the_classes(experiment):
    examples, tests = experiment.scenes(40, 150)
    locators = [*experiment.locators(examples, "patch").values()]
    locators.append(without(locators[1], class_starts=False))
    plain, mixed, from_the_mean = (experiment.search(one, tests, examples) for one in locators)
    assert mixed.right > from_the_mean.right
    assert plain.between >= 0.2
    assert mixed.between <= plain.between / 2
    assert mixed.right > plain.right + 0.1


def test_noise_does_not_turn_an_upright_outline_round(experiment):
    examples, tests = experiment.scenes(60, 200)
    locator = experiment.locators(examples, "patch")["one Gaussian"]
    turned = [
        sum(error(own.locate(one.pixels, box=one.box).guess, one.points) > 25 for one in tests)
        for own in (locator, without(locator, lead=0.0))
    ]
    assert turned[0] == 0 and turned[1] > 3


@pytest.mark.parametrize(("d", "finder"), [(2, "patch"), (2, "profile"), (3, "profile")])
def test_a_pinned_point_selects_the_class(d, finder):
    examples = [body(d, seed, kind=seed % 2, spread=0.015) for seed in range(16)]
    locator, (pinned, opposite) = trained(examples, finder=finder, components=2, smoothing="none"), tips(d)
    model, kinds = locator.shape_model, [body(d, 100, kind=kind, spread=0.015) for kind in (0, 1)]
    both = np.where(np.abs(kinds[0].pixels / 1 - kinds[1].pixels) > 10, 120, kinds[0].pixels)  # favours neither
    gap = np.linalg.norm(kinds[0].points[opposite] - kinds[1].points[opposite])
    for one in kinds:
        pins = {str(pinned + 1): one.points[pinned]}
        for fast in False, True:
            fit = locator.locate(both, box=kinds[0].box, pinned=pins, fast=fast)
            assert fit.points[pinned] == pytest.approx(one.points[pinned])
            assert model.class_probabilities(fit.points) @ model.class_probabilities(one.points) > 0.9
            assert np.linalg.norm(fit.points[opposite] - one.points[opposite]) < 0.3 * gap


@pytest.mark.parametrize("d", [2, 3])
def test_two_classes_are_found_without_being_asked_for(d):
    examples = [body(d, seed, kind=seed % 2, spread=0.015) for seed in range(24)]
    model = trained(examples, finder="edge").shape_model
    classes = [model.class_probabilities(one.points).argmax() for one in examples]
    assert len(model.weights) <= 3
    assert not set(classes[::2]) & set(classes[1::2])


@pytest.mark.parametrize("seed", range(3))
def test_repeats_of_a_few_individuals_are_no_classes(seed):
    rng = np.random.default_rng(seed)
    people = 10 * rng.normal(size=(20, 2)) + rng.normal(size=(8, 20, 2))
    shapes = np.repeat(people, 6, axis=0) + 0.2 * rng.normal(size=(48, 20, 2))
    model = ShapeModel.fit(shapes)
    assert len(model.weights) == 1
    assert len(Mixture.fit([model.scores(shape)[:2] for shape in shapes]).weights) > 1
