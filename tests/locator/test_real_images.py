import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from scenes import error, moved

import fewmark
from fewmark.formats.boxes import read_boxes
from fewmark.image.read import read_image


def split(shared, name):
    folder = shared / "data" / name
    names = json.loads((folder / "split.json").read_text(encoding="utf-8"))
    specimens = {one.name: one for one in fewmark.read(folder / "landmarks.csv", folder / "images")}
    return [specimens[name] for name in names["pool"]], [specimens[name] for name in names["test"]]


def test_wings_from_a_tps_file_through_the_commands(shared, cli, tmp_path):
    wings, model, found = shared / "data/flywing", tmp_path / "wings.fewmark", tmp_path / "found.csv"
    assert cli("train", wings / "wings.tps", "--images", wings / "images", "-o", model).code == 0
    assert cli("locate", model, wings / "images", "--jobs", 1, "-o", found).code == 0
    truth = {one.name: one.points for one in fewmark.read(wings / "landmarks.csv")}
    errors = [error(one.points, truth[one.name]) for one in fewmark.read(found)]
    assert len(errors) == len(truth) and max(errors) < 1


@pytest.mark.parametrize("name", ["flywing", "imm-hands", "imm-frontal", "ceph", "jsrt", "lfpw"])
def test_three_labels_beat_every_peer_with_honest_radii(shared, name, tmp_path):
    pool, test = split(shared, name)
    locator, boxes = fewmark.train(pool[:3]), read_boxes(shared / "data" / name / "boxes.csv")
    fits = [locator.locate(one.image, box=boxes[one.name][0]) for one in test]
    rows = csv.DictReader((shared / "data/baselines.csv").read_text(encoding="utf-8").splitlines())
    peers = [
        float(r["mean_error"]) for r in rows if (r["dataset"], r["labels"]) == (name, "3") and r["method"] != "recipe"
    ]
    assert np.mean([error(fit.guess, one.points) for fit, one in zip(fits, test)]) < min(peers)
    assert np.mean([np.linalg.norm(f.guess - one.points, axis=1) <= f.radius for f, one in zip(fits, test)]) > 0.8
    assert locator.patches.search.poses.mirror != (name in ("imm-frontal", "lfpw"))
    locator.save(tmp_path / "whole.fewmark")
    assert (tmp_path / "whole.fewmark").stat().st_size < 8_000_000  # the network's heads, never its weights
    replace(locator, network=None).save(tmp_path / "model.fewmark")
    assert (tmp_path / "model.fewmark").stat().st_size < 45_000 * max(len(locator.scheme.names), 20)


def test_turned_and_mirrored_hands_are_found_and_wings_are_not(shared):
    pool, test = split(shared, "imm-hands")
    locator = fewmark.train(pool[:10])
    for number, specimen in enumerate(test[:4]):
        pixels, pose = moved(read_image(specimen.image).grey, 50 + 83 * number, mirrored=number % 2)
        (fit,) = locator.locate_all(pixels)
        assert error(fit.points, pose(specimen.points)) < 1.5 and fit.mirrored == number % 2
    assert locator.locate_all(split(shared, "flywing")[1][0].image) == []


def errors_of(locator, specimens):
    fits = [locator.locate(one.image) for one in specimens]
    return np.array([error(fit.guess, one.points) for fit, one in zip(fits, specimens)]), fits


def test_unlabelled_hands_improve_a_model_of_one(shared):
    pool, test = split(shared, "imm-hands")
    plain, wiser = (
        fewmark.train(pool[:1], pretrained=False, unlabelled=more) for more in ([], [one.image for one in pool[1:]])
    )
    assert errors_of(wiser, test)[0].mean() < 0.9 * errors_of(plain, test)[0].mean()


def test_wild_fish_need_the_network_and_are_found_with_it(shared, weights):
    pool, test = split(shared, "cichlids")
    locator = fewmark.train(pool[:3])
    errors, fits = errors_of(locator, test)
    assert locator.pretrained and errors.max() < 5 and errors.mean() < 2.65
    assert 1 / 1.5 < locator.expected_error / errors.mean() < 1.5
    assert 3 < sum(fit.mirrored for fit in fits) < 10
    assert [len(locator.locate_all(one.image)) for one in (*test[:3], split(shared, "trilobites")[0][0])] == [
        1,
        1,
        1,
        0,
    ]


def test_shoulders_are_not_taken_for_the_mirror_image_of_hips(shared):
    assert fewmark.train(split(shared, "salamanders")[0], pretrained=False).patches.search.poses.mirror


@pytest.mark.parametrize("half", [20, 40])
def test_a_wing_landmark_that_a_black_box_draws_away_is_not_ok(shared, half):
    pool, test = split(shared, "flywing")
    locator = fewmark.train(pool[:10])
    for landmark, specimen in enumerate(test[:12]):
        pixels, (x, y) = read_image(specimen.image).grey.copy(), specimen.points[landmark].astype(int)
        pixels[max(y - half, 0) : y + half, max(x - half, 0) : x + half] = 0
        fit = locator.locate(pixels)
        assert fit.doubtful[landmark] and error(fit.points, specimen.points) < 1
