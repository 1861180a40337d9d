import pickle

import numpy as np
import pytest
from scenes import error, leaves, moved, rough_box

import fewmark


@pytest.mark.parametrize(("degrees", "scale"), [(90, 1), (37, 1), (0, 1.7), (-140, 0.8), (200, 2.6)])
def test_the_fit_moves_with_the_image_and_its_start(locator, unseen, degrees, scale):
    pixels, truth = unseen[0]
    start = truth + np.random.default_rng(0).normal(0, 2, truth.shape) + [4, -3]
    turned, pose = moved(pixels, degrees, scale)
    expected = pose(locator.locate(pixels, start=start).points)
    assert error(locator.locate(turned, start=pose(start)).points, expected) < 0.15


def test_the_fit_shifts_with_the_image_and_its_box(locator, unseen):
    pixels, truth = unseen[1]
    box, shift = rough_box(truth, np.random.default_rng(0)), np.array([37, 11])
    shifted = locator.locate(np.pad(pixels, ((11, 0), (37, 0)), "edge"), box=box + np.tile(shift, 2))
    assert error(shifted.points, locator.locate(pixels, box=box).points + shift) < 0.1


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize(
    "change", [lambda p: p / 255, lambda p: p * np.uint16(257), lambda p: p * 1e-9, lambda p: p - 3e3]
)
def test_the_scale_of_intensities_does_not_matter(locator, unseen, change, fast):
    pixels = unseen[2][0]
    expected = locator.locate(pixels, fast=fast).points
    np.testing.assert_allclose(locator.locate(change(pixels), fast=fast).points, expected, atol=0.02)


def test_equal_inputs_give_equal_models_on_any_number_of_cores(tmp_path):
    images, points = zip(*leaves(3, seed=2))
    for jobs in (1, 2):
        fewmark.train(images, points, jobs=jobs).save(tmp_path / f"{jobs}.fewmark")
    assert (tmp_path / "1.fewmark").read_bytes() == (tmp_path / "2.fewmark").read_bytes()


@pytest.mark.parametrize("fast", [False, True])
def test_a_saved_model_fits_exactly_as_before(locator, unseen, tmp_path, fast):
    locator.save(tmp_path / "leaves.fewmark")
    before = locator.locate(unseen[3][0], fast=fast)
    for copy in (locator, fewmark.load(tmp_path / "leaves.fewmark"), pickle.loads(pickle.dumps(locator))):
        after = copy.locate(unseen[3][0], fast=fast)
        np.testing.assert_array_equal(after.points, before.points)
        np.testing.assert_array_equal(after.radius, before.radius)
        assert copy.scheme == locator.scheme
