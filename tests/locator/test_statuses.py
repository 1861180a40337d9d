"""`ok` must mean right."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image
from scenes import error, leaves, mask_face, moved
from scipy.ndimage import gaussian_filter, map_coordinates

import fewmark
from fewmark import FewmarkError
from fewmark.demo.leaves import draw_tray
from fewmark.features.scene import Pixels, Scene
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import Pose, diagonal
from fewmark.image.grid import Image as Picture
from fewmark.locator import symmetry
from fewmark.search.settings import PICTURES


def test_the_tolerance_is_absolute_in_any_unit(locator, unseen):
    pixels = unseen[0][0]
    fit = locator.locate(pixels)
    assert (fit.status, fit.reason, set(fit.reasons)) == ("ok", "", {""})
    for share, status in (2, "ok"), (0.2, "check"):
        pixels_off = share * fit.radius.mean()
        for tolerance, scale in (
            (f"{100 * pixels_off / fit.size}%", None),
            (f"{pixels_off} px", None),
            (f"{pixels_off / 50}mm", 0.02),
        ):
            assert locator.with_tolerance(tolerance, scale).locate(pixels).status == status
        stated = locator.with_tolerance(f"{20 * pixels_off}µm").locate(Picture(pixels, np.eye(3), (0.02, 0.02)))
        assert stated.status == status
    assert stated.reason == "imprecise" and set(stated.to_specimen("a").reasons) == {"imprecise"}


@pytest.mark.parametrize(("tolerance", "message"), [("5", "its unit"), ("0%", "positive"), ("1mm", "scale is unknown")])
def test_a_tolerance_that_cannot_be_applied_is_named(locator, unseen, tolerance, message):
    with pytest.raises(FewmarkError, match=message):
        locator.with_tolerance(tolerance).locate(unseen[0][0])


def test_a_model_that_is_always_far_off_passes_nothing_and_says_so(cli, tmp_path, unseen):
    rng, rows = np.random.default_rng(0), ["image,landmark,x,y"]
    for number, (pixels, points) in enumerate(leaves(9, seed=13)):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
        rows += [f"{number}.png,p{k},{x},{y}" for k, (x, y) in enumerate(points + rng.normal(0, 13, points.shape))]
    (tmp_path / "labels.csv").write_text("\n".join(rows), encoding="utf-8")
    run = cli("train", tmp_path / "labels.csv", "--no-pretrained", "-o", tmp_path / "model.fewmark")
    assert "not fit for use" in run.out and "Label more images" in run.out
    locator = fewmark.load(tmp_path / "model.fewmark")
    assert locator.expected_error > 5 and all(locator.locate(pixels).status != "ok" for pixels, _ in unseen)


def gravel(seed):
    return 128 + 600 * gaussian_filter(np.random.default_rng(seed).normal(size=(420, 420)), 4)


def test_a_weak_model_finds_no_phantoms_in_clutter():
    rng, scenes = np.random.default_rng(0), []
    for seed, (pixels, points) in enumerate(leaves(6, seed=14)):
        scene, (x, y) = gravel(seed), rng.integers(0, 290, 2)
        scene[y : y + 128, x : x + 128] += np.asarray(Image.fromarray(pixels).reduce(2)) - pixels.mean()
        scenes.append((scene, points[::4] / 2 + [x, y]))
    locator = fewmark.train(*zip(*scenes[:3]), pretrained=False)
    assert all(len(locator.locate_all(scene)) <= 1 for scene, _ in scenes[3:])
    assert not any(fit.status == "ok" for fit in locator.locate_all(gravel(9)))


def test_the_number_of_specimens_can_be_given(locator):
    pixels, truths = draw_tray(np.random.default_rng(3), 3)
    for count, expected in (1, 1), (2, 2), (3, 3):
        fits = locator.locate_all(pixels, specimens=count)
        assert len(fits) == expected and all(min(error(fit.points, one) for one in truths) < 1 for fit in fits)


def tray(seed):
    rng = np.random.default_rng(seed)
    drawn = [leaves(1, 10 * seed + at, size=160, angle=rng.uniform(0, 360), mirrored=at == 4)[0] for at in range(6)]
    pixels = np.block([[drawn[3 * row + column][0] for column in range(3)] for row in range(2)])
    return pixels, [points + 160 * np.array([at % 3, at // 3]) for at, (_, points) in enumerate(drawn)]


def test_trays_with_one_specimen_labelled_give_them_all():
    locator = fewmark.train(*zip(*((pixels, truths[1]) for pixels, truths in map(tray, range(4)))))
    assert not locator.pretrained and locator.expected_error < 2
    for pixels, truths in map(tray, range(4, 8)):
        fits = locator.locate_all(pixels)
        assert len(fits) == 6 and all(min(error(fit.points, truth) for fit in fits) < 1.5 for truth in truths)


def test_a_right_one_is_found_beside_the_labelled_left_one():
    def pair(seed):
        (left, points), (right, others) = leaves(1, seed)[0], leaves(1, seed + 50, mirrored=True)[0]
        return np.hstack([left, right]), points, others + np.array([256, 0])

    locator, (pixels, *truths) = fewmark.train(*zip(*(pair(seed)[:2] for seed in range(3)))), pair(9)
    fits = locator.locate_all(pixels)
    assert [fit.mirrored for fit in fits] == [False, True]
    assert all(error(fit.points, truth) < 1 for fit, truth in zip(fits, truths))


@pytest.mark.parametrize(("mirrored", "suspects"), [(1, 1), (3, 0)])
def test_one_mirrored_example_is_a_slip_and_several_are_not(mirrored, suspects):
    locator = fewmark.train(*zip(*leaves(7 - mirrored, seed=0), *leaves(mirrored, seed=1, mirrored=True)))
    assert len(locator.suspects) == suspects and "mirror image" in locator.notes[0]


def test_mirror_images_can_be_ruled_out():
    locator = fewmark.train(*zip(*leaves(3, seed=2)), mirror=False)
    fit = locator.locate(leaves(1, seed=6, mirrored=True)[0][0])
    assert not fit.pose.mirrored


def one_sided(rng):
    """A symmetric face that lacks one landmark, so that its symmetry is not seen from the others."""
    pixels, points = mask_face(rng)
    return pixels, np.delete(points, 9, axis=0)


@pytest.mark.parametrize("count", [1, 4])
def test_a_nearly_symmetric_object_keeps_the_examples_hand(count):
    rng = np.random.default_rng(0)
    locator = fewmark.train(*zip(*(one_sided(rng) for _ in range(count))), pretrained=False)
    assert locator.patches.search.poses.mirror
    for pixels, truth in (one_sided(rng) for _ in range(10)):
        fit = locator.locate(pixels)
        assert not fit.mirrored and error(fit.points, truth) < 2


def example(pixels, points):
    centre = points.mean(axis=0)
    return [
        Example(Scene(Pixels(pixels, 2)), points, np.ones(len(points), bool), Pose(np.eye(2), centre), 0)
    ], points - centre


def test_a_landmark_on_one_side_only_gets_no_partner(unseen):
    rng = np.random.default_rng(2)
    faces = [mask_face(rng) for _ in range(5)]
    between = [(0, 1), (5, 6), (3, 10), (8, 10), (0, 3), (5, 8), (2, 10), (7, 10), (4, 9)]
    faces = [
        (pixels, np.vstack([points, 0.7 * points[11] + 0.3 * points[7], points[np.array(between)].mean(axis=1)]))
        for pixels, points in faces
    ]
    order = symmetry.partners(*example(*faces[0]), PICTURES.gradients)
    assert order[:13].tolist() == [5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 10, 11, -1]
    locator = fewmark.train(*zip(*faces[:4]))
    assert np.linalg.norm(locator.locate(faces[4][0]).points - faces[4][1], axis=1)[[11, 12]].max() < 3


def test_symmetry_is_seen_in_a_dense_outline():
    pixels, points = mask_face(np.random.default_rng(0))
    corners = np.array([points[3], points[10], points[8], points[3] + points[8] - points[10], points[3]])
    outline = np.concatenate([np.linspace(*ends, 150, endpoint=False) for ends in pairwise(corners)])
    order = symmetry.partners(*example(pixels, outline), PICTURES.gradients)
    assert abs(order[40] - 260) < 8


def test_a_landmark_under_a_black_box_is_not_ok(locator, unseen):
    for landmark, (pixels, truth) in enumerate(unseen):
        covered, (x, y) = pixels.copy(), truth[2 * landmark].astype(int)
        covered[max(y - 20, 0) : y + 20, max(x - 20, 0) : x + 20] = 0
        fit = locator.locate(covered)
        assert fit.status != "ok" or np.linalg.norm(fit.points - truth, axis=1).max() < 0.05 * diagonal(truth)


def test_a_part_that_is_out_of_sight_is_not_ok():
    def face(rng, tongue):
        pixels, points = mask_face(rng)
        tip, (y, x) = points[11] + [0, 18], np.indices(pixels.shape)
        pixels[(np.hypot(x - tip[0], y - tip[1]) < 6) & tongue] = 255
        return pixels, np.vstack([points, tip if tongue else [np.nan] * 2])

    rng = np.random.default_rng(0)
    locator = fewmark.train(*zip(*(face(rng, number % 2 == 0) for number in range(8))))
    for tongue in (True, False) * 3:
        fit = locator.locate(face(rng, tongue)[0])
        assert fit.reasons == ("",) * 12 + ("" if tongue else "hidden",)


def test_a_known_change_of_shape_is_not_drawn_back_to_the_mean(locator, unseen):
    def recovered(one):
        shares = []
        for pixels, truth in unseen[:4]:
            (y, x), centre = np.indices(pixels.shape), truth[6]
            bump = 7 * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * 22**2))
            warped = map_coordinates(pixels, [y, x - bump], order=1, mode="nearest")
            moved_by = (one.locate(warped).points - one.locate(pixels).points)[6]
            shares.append(moved_by[0] / map_coordinates(bump, (centre + moved_by)[::-1, None], order=1)[0])
        return np.mean(shares)

    tight = replace(locator, patches=locator.patches._replace(search=replace(locator.patches.search, looseness=1.0)))
    assert recovered(tight) < recovered(locator) and recovered(locator) > 0.93


def test_a_turned_face_keeps_its_sides():
    rng = np.random.default_rng(0)
    locator = fewmark.train(*zip(*(mask_face(rng) for _ in range(3))))
    pixels, truth = mask_face(rng)
    pixels, pose = moved(pixels, 200, mirrored=True)
    assert error(locator.locate(pixels).points, pose(truth)[[5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 10, 11]]) < 1.5
