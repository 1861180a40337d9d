from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import correlate1d, map_coordinates
from sklearn.linear_model import Ridge

from fewmark.features.gradients import ball
from fewmark.features.protocol import Extractor, Patches
from fewmark.features.scene import Pixels, Scene
from fewmark.finders.protocol import Observation, fused
from fewmark.finders.ridge import fit_dual_ridge, fit_ridge
from fewmark.geometry.pose import rotation
from fewmark.image.grid import Image
from fewmark.image.pyramid import Pyramid
from fewmark.image.sampling import sample
from fewmark.image.shrinking import block_means, halved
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


@pytest.mark.parametrize("shape", [(1, 1), (7, 1), (1, 7), (2, 2)])
def test_the_edge_repeats_beyond_the_thinnest_images(shape):
    pixels, points = np.random.default_rng(0).random(shape, "f"), np.array([[-3, -3], [0.3, 0.6], [9, 9], [np.nan, 0]])
    level = Pyramid.of(Image(pixels, np.eye(3)), 1).level(1)._replace(gain=1.0)
    values = sample(level, points, np.zeros((4, 2, 2)), np.zeros((2, 1), "f"))[:, 0]
    expected = map_coordinates(pixels, np.nan_to_num(points).T[::-1], order=1, mode="nearest")
    np.testing.assert_allclose(values, expected, atol=1e-5)


@pytest.mark.parametrize("kind", [np.uint8, np.float32])
@pytest.mark.parametrize("across", [1, 2, 3, 6, 8])
@pytest.mark.parametrize("count", [1, 16, 21])
def test_block_means_agree_with_numpy(kind, across, count):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 1 + across * count)).astype(kind)
    expected = pixels[1:, 1:, 1:].reshape(2, 2, 2, 3, count, across).mean(axis=(1, 3, 5))
    np.testing.assert_allclose(block_means(pixels, (1, 1, 1), (across, 3, 2), (count, 2, 2), 1), expected, rtol=1e-5)


@pytest.mark.parametrize("factors", [(2, 2, 2), (1, 2, 1), (2, 1, 2)])
@pytest.mark.parametrize("width", [1, 16, 33, 70])
def test_halving_agrees_with_scipy(factors, width):
    expected = pixels = np.random.default_rng(0).random((3, 4, width), "f")
    for axis in np.flatnonzero(np.array(factors[::-1]) == 2):
        smooth = correlate1d(expected, np.array([1, 3, 3, 1]) / 8, axis, mode="nearest", origin=-1)
        expected = smooth.take(range(0, smooth.shape[axis], 2), axis)
    np.testing.assert_allclose(halved(pixels, factors), expected, atol=1e-6)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_channels_are_those_that_stored_filters_were_trained_on(dimensions):
    gradients = replace((PICTURES if dimensions == 2 else VOLUMES).gradients, brightness=0.0)
    pixels = np.random.default_rng(0).random((25,) * dimensions, "f")
    scene = Scene(Pixels(pixels, dimensions))

    def pooled(values):
        for axis in range(dimensions):
            values = correlate1d(values, [0.25, 0.5, 0.25], axis)
        return values

    grey = pixels * scene.pyramid().level(1).gain
    slopes, ridges = np.stack(np.gradient(grey)[::-1], axis=-1), grey - pooled(grey)
    lengths = np.linalg.norm(slopes, axis=-1, keepdims=True)
    slopes = (slopes @ gradients.directions.T - 0.707 * lengths * (dimensions == 2)) / np.sqrt(lengths + 0.5)
    channels = [*np.moveaxis(slopes, -1, 0), *(sign * ridges / np.sqrt(abs(ridges) + 0.5) for sign in (1, -1))]
    expected = np.sqrt([pooled(one.clip(0)) + 0.2 for one in channels]) - np.sqrt(0.2)
    maps = gradients.maps(scene, Patches(np.full((1, dimensions), 12.0), np.eye(dimensions)[None], 1), 5)
    np.testing.assert_allclose(maps, expected[(..., *[slice(2, -2, 2)] * dimensions)], atol=1e-3)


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


@pytest.mark.parametrize("dimensions", [2, 3])
def test_fused_observations_are_their_weighted_mean_and_leave_unseen_directions_alone(dimensions):
    rng = np.random.default_rng(0)
    points, roots = rng.normal(size=(2, 3, dimensions)), rng.normal(size=(2, 3, dimensions, dimensions))
    precisions, near = roots @ roots.mT, rng.normal(size=(3, dimensions))
    points[1, 1], points[:, 2], precisions[:, 1:] = np.nan, np.nan, 0
    precisions[0, 1, 0, 0] = 5
    seen = fused(list(map(Observation, points, precisions)), near)
    mean = np.linalg.solve(precisions[:, 0].sum(axis=0), np.einsum("kde,ke->d", precisions[:, 0], points[:, 0]))
    np.testing.assert_allclose(seen.points, [mean, [points[0, 1, 0], *near[1, 1:]], near[2]], atol=1e-6)
    np.testing.assert_allclose(seen.precisions, precisions.sum(axis=0))
