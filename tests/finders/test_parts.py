from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from sklearn.linear_model import Ridge

from fewmark.features.gradients import ball
from fewmark.features.protocol import Extractor, Patches
from fewmark.features.scene import Pixels, Scene
from fewmark.finders.ridge import fit_dual_ridge, fit_ridge
from fewmark.geometry.pose import rotation
from fewmark.image.grid import Image
from fewmark.image.pyramid import Pyramid
from fewmark.image.sampling import sample
from fewmark.search.settings import PICTURES, VOLUMES


def test_ridge_and_its_left_out_folds_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(1, 1, (60, 12)).astype("f"), rng.normal(2, 1, (60, 3)).astype("f")
    folds = np.repeat([-1, 0, 2], 20)
    ridge = fit_ridge(features.copy(), targets, np.eye(12, dtype="f") / 10, folds, 3)
    for weights, fold in zip(ridge.weights, (None, 0, 1, 2)):
        peer = Ridge(alpha=6).fit(features[folds != fold], targets[folds != fold])
        np.testing.assert_allclose(weights, np.c_[peer.coef_, peer.intercept_], atol=1e-4)
    np.testing.assert_allclose(ridge.residuals[40:], targets[40:] - peer.predict(features[40:]), atol=1e-4)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_sampling_agrees_with_scipy_on_an_oblique_grid(dimensions):
    rng, affine = np.random.default_rng(0), np.eye(dimensions + 1)
    affine[:-1, :-1], affine[:-1, -1] = rotation(0.4, dimensions) * [1, 2, 3][:dimensions], 5
    image = Image(rng.random((9, 11, 13)[-dimensions:], "f"), affine)
    level, points = Pyramid.of(image, 0.1).level(0.1), rng.uniform(-5, 30, (50, dimensions))
    frames = np.zeros((50, dimensions, dimensions))
    values = sample(level, points, frames, np.zeros((dimensions, 1), "f"))[:, 0] / level.gain
    expected = map_coordinates(image.pixels, image.to_indices(points).T[::-1], order=1, mode="nearest")
    np.testing.assert_allclose(values, expected, atol=1e-4)


@pytest.mark.parametrize("hasty", [False, True])
@pytest.mark.parametrize("finest", [1, 2, 4, 8, 16])
def test_every_level_of_a_ramp_is_that_ramp(finest, hasty):
    y, x = np.indices((701, 650), "f")
    pyramid = Pyramid.of(Image(x + 3 * y, np.eye(3)), finest, np.array([[101.0, 93], [600, 640]]), hasty)
    for step in (finest, 2 * finest, 32):
        level = pyramid.level(step)
        value = sample(level, np.array([[333.3, 351.7]]), np.zeros((1, 2, 2)), np.zeros((2, 1), "f")) / level.gain
        assert level.pitches == (step, step)
        assert value[0, 0] == pytest.approx(333.3 + 3 * 351.7, abs=0.01)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_sliding_a_filter_equals_describing_each_place(dimensions, stride):
    rng = np.random.default_rng(0)
    gradients = replace((PICTURES if dimensions == 2 else VOLUMES).gradients, cells=ball(2, dimensions))
    scene, frame = Scene(Pixels(rng.random((40,) * dimensions, "f"), dimensions)), 0.9 * rotation(1.0, dimensions)
    weights, centre = rng.normal(size=(1, gradients.length + 1)).astype("f"), np.full((1, dimensions), 19.5)
    places = centre + gradients.window(2, stride).offsets.T @ frame.T
    features = gradients.describe_centres(scene, Patches(places, np.repeat(frame[None], len(places), 0), 1))
    responses = gradients.respond(scene, patch := Patches(centre, frame[None], 1), 2, weights, stride)
    np.testing.assert_allclose(responses[0], features[:, 0] @ weights[0, :-1] + weights[0, -1], atol=2e-3)
    if stride == 1:
        np.testing.assert_allclose(Extractor.respond(gradients, scene, patch, 2, weights), responses, atol=2e-3)


def test_dual_ridge_and_its_left_out_folds_agree_with_scikit_learn():
    rng, folds = np.random.default_rng(0), np.repeat([-1, 0, 1], 10)
    features, targets = rng.normal(1, 1, (30, 80)).astype("f"), rng.normal(2, 1, 30)
    centred = features - features.mean(axis=0)
    for weights, fold in zip(fit_dual_ridge(features.copy(), targets, 0.5, folds, 2), (None, 0, 1)):
        peer = Ridge(alpha=0.5 * np.sum(centred**2) / 30, fit_intercept=False)
        peer.fit(centred[folds != fold], (targets - targets.mean())[folds != fold])
        np.testing.assert_allclose(
            features @ weights[:-1] + weights[-1], peer.predict(centred) + targets.mean(), atol=1e-4
        )


def test_a_noisy_image_is_read_from_a_coarser_level():
    ramp, noise = np.indices((200, 200), "f")[1], np.random.default_rng(0).normal(0, 60, (200, 200)).astype("f")
    pitches = [Pyramid.of(Image(pixels, np.eye(3)), 1).level(3).pitches[0] for pixels in (ramp, ramp + noise)]
    assert pitches == [2, 4]
