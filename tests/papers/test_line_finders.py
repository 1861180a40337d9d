from dataclasses import replace

import numpy as np
import pytest
from papers.bodies import Body, bodies, body, scheme, trained

import fewmark
from fewmark.data.regions import normals
from fewmark.data.scheme import Curve, Scheme
from fewmark.errors import FewmarkError
from fewmark.features.scene import Pixels, Scene
from fewmark.finders import profile
from fewmark.finders.lines import REACH, Lines, Scores
from fewmark.geometry.pose import Pose, diagonal, rotation

BOTH = pytest.mark.parametrize("d", [2, 3])
KINDS = pytest.mark.parametrize(("finder", "curves"), [("profile", True), ("profile", False), ("edge", True)])


@BOTH
@KINDS
@pytest.mark.parametrize("count", [1, 6])
def test_unseen_bodies_are_found(d, finder, curves, count):
    locator = trained(bodies(d, count), curves, finder=finder)
    for one in bodies(d, 2, first=100):
        wheres = [{"start": one.points + 2}] + [{"box": one.box}, {}] * (count > 1)  # one outline is easily turned
        for fit in (locator.locate(one.pixels, **where) for where in wheres):
            assert fit.status != "failed"
            assert one.error(fit) < (3.5 if finder == "edge" and count == 1 else 2)


@KINDS
def test_an_image_without_the_object_fails(finder, curves):
    locator, one = trained(bodies(2, 6), curves, finder=finder), body(2, 100)
    for pixels in np.zeros_like(one.pixels), np.random.default_rng(0).normal(size=one.pixels.shape):
        fit = locator.locate(pixels, box=one.box)
        assert fit.status == "failed"
        assert np.isfinite(fit.guess).all()


@KINDS
def test_a_mirror_image_in_other_grey_levels_gives_the_mirrored_fit(finder, curves):
    locator, one = trained(bodies(2, 6), curves, finder=finder), body(2, 100)

    def flipped(points):
        return points * [-1, 1] + [one.pixels.shape[1] - 1, 0]

    fit = locator.locate(one.pixels, start=one.points + 3)
    other = locator.locate(0.01 * one.pixels[:, ::-1] + 5, start=flipped(one.points + 3))
    assert other.guess == pytest.approx(flipped(fit.guess), abs=0.2)


def test_only_the_profile_tells_a_weak_true_edge_from_a_strong_false_one():
    def ringed(seed):
        one, inner = body(2, seed), body(2, seed, size=0.85)
        return Body(one.pixels * 0.4 + inner.pixels, one.points)

    examples, one = [ringed(seed) for seed in range(6)], ringed(100)
    start = 0.92 * (one.points - one.points.mean(axis=0)) + one.points.mean(axis=0)
    assert one.error(trained(examples, finder="profile").locate(one.pixels, start=start)) < 1
    assert one.error(trained(examples, finder="edge").locate(one.pixels, start=start)) > 3


@BOTH
def test_an_edge_is_measured_along_the_normal_to_a_fraction_of_a_pixel(d):
    one = body(d, 0)
    outwards, centre = normals(scheme(d), one.points), one.points.mean(axis=0)
    finder = profile.train_edge_finder(scheme(d), one.points - centre, diagonal(one.points), 0)[0]
    points = one.points + outwards
    seen = finder.look(Scene(Pixels(one.pixels, d)), points, Pose(np.eye(d), centre)).observe(points, 0)
    assert np.abs(np.vecdot(seen.points - one.points, outwards)).mean() < 0.2
    strengths, axes = np.linalg.eigh(seen.precisions)
    assert (strengths[:, -2] < 0.02 * strengths[:, -1]).all()
    assert np.abs(np.vecdot(axes[:, :, -1], outwards)).min() > 0.98


@BOTH
def test_slopes_are_the_derivatives_of_a_ramp(d):
    one, gradient = body(d, 0), np.array([3.0, -1, 2][:d])
    scene = Scene(Pixels(np.tensordot(gradient, np.indices(one.pixels.shape)[::-1], 1), d))
    centres = one.points / 4 + one.pixels.shape[0] * 3 / 8
    pose = Pose(2 * rotation(0.4, d, (0, 1)), centres.mean(axis=0))
    for joined in scheme(d), Scheme(scheme(d).names):
        lines = Lines.through(joined, pose.inverse()(centres), 0.5, 2.0)
        frames = lines.frames(centres, pose)
        assert frames.mT @ frames == pytest.approx(np.broadcast_to(np.eye(d), frames.shape))
        slopes = lines.slopes(scene, centres[lines.landmarks], frames, pose, 2) / scene.pyramid().level(1).gain
        assert slopes == pytest.approx(np.outer(frames[:, :, 0] @ gradient, np.ones(5)), abs=1e-3)


def test_a_clear_answer_outweighs_a_vague_one_and_unseen_points_have_none():
    odds = np.array([-20.0 * (np.arange(-REACH, REACH + 1) - 2) ** 2, np.zeros(2 * REACH + 1)])
    scores = Scores(np.array([0, 1]), np.zeros((2, 2)), np.array([[3.0, 0], [3, 0]]), odds, np.ones_like(odds))
    seen = scores.observe(np.zeros((3, 2)), 0)
    assert seen.points[:2] == pytest.approx(np.array([[6, 0], [0, 0]]), abs=0.05)
    assert seen.precisions[0, 0, 0] > 10 * seen.precisions[1, 0, 0]
    assert np.isnan(seen.points[2]).all() and not seen.precisions[2].any()
    assert scores.matches(np.zeros((3, 2))) == pytest.approx([1, 1, np.nan], nan_ok=True)


@pytest.mark.parametrize("finder", ["profile", "edge"])
def test_an_open_curve_missing_labels_and_points_off_the_curve(finder):
    pixels, points = map(np.array, zip(*bodies(2, 6)))
    points[np.arange(6), np.arange(6) * 4] = np.nan
    partly = replace(scheme(2), curves=(Curve(tuple(range(22))),))
    locator, one = fewmark.train(pixels, points, scheme=partly, finder=finder), body(2, 100)
    assert one.error(locator.locate(one.pixels, box=one.box)) < 1.5


@BOTH
def test_the_edge_finder_asks_for_curves(d):
    with pytest.raises(FewmarkError, match="--curves"):
        trained(bodies(d, 1), curves=False, finder="edge")
