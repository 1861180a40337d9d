import numpy as np
import pytest
from scenes import error, leaves, mask_face, moved, rough_box, teeth

import fewmark
from fewmark.demo.leaves import draw_tray


def test_one_example_is_enough(unseen):
    ((pixels, points),) = leaves(1, seed=3)
    locator = fewmark.train([pixels], [points])
    fits = [locator.locate(image) for image, _ in unseen]
    assert locator.expected_error is None
    assert np.mean([error(fit.points, truth) for fit, (_, truth) in zip(fits, unseen)]) < 1.2
    assert np.mean([np.linalg.norm(f.points - t, axis=1) <= f.radius for f, (_, t) in zip(fits, unseen)]) > 0.8


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize(
    ("degrees", "scale", "mirrored"), [(0, 0.55, False), (0, 2, False), (100, 1, False), (0, 1, True), (215, 1.8, True)]
)
def test_any_pose_is_found(locator, unseen, degrees, scale, mirrored, boxed, fast):
    pixels, truth = unseen[degrees % 7]
    pixels, pose = moved(pixels, degrees, scale, mirrored)
    box = rough_box(pose(truth), np.random.default_rng(0)) if boxed else None
    fit = locator.locate(pixels, box=box, fast=fast)
    assert error(fit.points, pose(truth)) < (2.5 if fast else 1)
    assert fit.mirrored == mirrored


def test_training_may_mix_both_sides():
    images, points = zip(*leaves(3, seed=4), *leaves(2, seed=5, mirrored=True))
    locator = fewmark.train(images, points)
    assert not locator.suspects and "2 of the 5" in locator.notes[0]
    for mirrored in (False, True):
        for pixels, truth in leaves(3, seed=6, mirrored=mirrored):
            fit = locator.locate(pixels)
            assert error(fit.points, truth) < 1
            assert fit.mirrored == mirrored


@pytest.mark.parametrize("count", [1, 4])
def test_a_symmetric_object_keeps_its_sides(count):
    rng = np.random.default_rng(0)
    locator = fewmark.train(*zip(*(mask_face(rng) for _ in range(count))))
    for degrees in (0, 70, 180, 300):
        pixels, truth = mask_face(rng)
        pixels, pose = moved(pixels, degrees)
        fit = locator.locate(pixels)
        assert error(fit.points, pose(truth)) < 1.5
        assert not fit.mirrored


def test_one_example_with_its_sides_misnamed_is_named_and_not_imitated():
    rng = np.random.default_rng(1)
    images, points = map(np.array, zip(*(mask_face(rng) for _ in range(5))))
    points[2] = points[2, [5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 10, 11]]
    locator = fewmark.train(images, points)
    assert locator.suspects == ("image 3",)
    for pixels, truth in (mask_face(rng) for _ in range(8)):
        assert error(locator.locate(pixels).points, truth) < 1.5


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("boxed", [False, True])
def test_a_row_of_teeth_does_not_slip(boxed, fast, count):
    rng = np.random.default_rng(0)
    locator = fewmark.train(*zip(*(teeth(rng) for _ in range(count))), pretrained=False)
    for pixels, truth in (teeth(rng) for _ in range(12)):
        fit = (
            locator.locate(pixels, box=rough_box(truth, rng), fast=fast)
            if boxed
            else locator.locate_all(pixels, fast=fast)[0]
        )
        assert error(fit.points, truth) < (5 if fast else 2)  # one period is 25


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("count", range(5))
def test_every_specimen_on_a_tray_is_reported_once(locator, count, fast):
    pixels, truths = draw_tray(np.random.default_rng(count), count)
    fits = locator.locate_all(pixels, fast=fast)
    assert len(fits) == count
    assert all(min(error(fit.points, truth) for fit in fits) < 1 for truth in truths)


def test_a_tray_may_hold_any_poses(locator):
    kinds = [{}, {"angle": 130}, {"angle": -70, "mirrored": True}, {"angle": 180, "scale": 0.65}]
    drawn = [leaves(1, seed, **kind)[0] for seed, kind in enumerate(kinds, 20)]
    fits = locator.locate_all(np.hstack([pixels for pixels, _ in drawn]))
    assert len(fits) == 4
    for place, (_, truth) in enumerate(drawn):
        assert min(error(fit.points, truth + np.array([256 * place, 0])) for fit in fits) < 1


def test_a_covered_landmark_is_bridged_and_doubted(locator, unseen):
    doubted = 0
    for landmark, (pixels, truth) in enumerate(unseen):
        covered, (x, y) = pixels.copy(), truth[landmark].astype(int)
        covered[max(y - 18, 0) : y + 18, max(x - 18, 0) : x + 18] = 128
        clear, fit = locator.locate(pixels), locator.locate(covered)
        assert error(fit.points, truth) < 1.5
        assert fit.radius[landmark] > 1.3 * clear.radius[landmark]
        doubted += fit.doubtful[landmark]
    assert doubted >= 6


def test_an_object_cut_by_the_edge_is_fitted_where_it_shows(locator, unseen):
    for pixels, truth in unseen:
        edge = int(np.quantile(truth[:, 1], 0.75))
        fit = locator.locate(pixels[:edge])
        assert np.linalg.norm(fit.points - truth, axis=1)[truth[:, 1] < edge - 8].mean() < 2
        assert fit.doubtful[truth[:, 1] > edge + 10].all()


@pytest.mark.parametrize("change", [lambda p: p**0.45, lambda p: p**2.2, lambda p: (1.3 * p + 0.1).clip(0, 1)])
def test_brightness_and_gamma_change_little(locator, unseen, change):
    for pixels, truth in unseen[:4]:
        assert error(locator.locate(change(pixels / 255)).points, truth) < 0.7


def test_training_labels_may_have_gaps(unseen):
    images, points = zip(*leaves(5, seed=7))
    points = np.array(points)
    points[np.random.default_rng(0).random(points.shape[:2]) < 0.2] = np.nan
    points[1:, 4], points[0, 4] = np.nan, leaves(1, seed=7)[0][1][4]
    locator = fewmark.train(images, points)
    fits = [locator.locate(pixels) for pixels, _ in unseen]
    assert np.mean([error(fit.points, truth) for fit, (_, truth) in zip(fits, unseen)]) < 0.7
    assert np.isfinite([fit.radius for fit in fits]).all()


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("box", [None, (40, 30, 200, 220)])
def test_nothing_is_found_where_there_is_nothing(locator, box, fast):
    rng = np.random.default_rng(0)
    for pixels in (np.zeros((256, 256)), rng.random((300, 200)), mask_face(rng)[0], teeth(rng)[0], np.ones((1, 1))):
        fit = locator.locate(pixels, box=box, fast=fast)
        assert fit.status == "failed"
        assert np.isnan(fit.points).all() and np.isnan(fit.radius).all() and fit.doubtful.all()
