import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import fewmark
from fewmark.demo.leaves import SCHEME, draw_leaf


@pytest.fixture
def labels(tmp_path):
    """Five leaves, and a blank picture labelled as if it were a sixth."""
    rng, specimens = np.random.default_rng(1), []
    for number in range(5):
        pixels, points = draw_leaf(rng, size=160)
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
        specimens.append(fewmark.Specimen(f"{number}.png", points, fewmark.Scheme(SCHEME.names), scale=0.5, unit="mm"))
    Image.new("L", (160, 160), 200).save(tmp_path / "blank.png")
    fewmark.write([*specimens, replace(specimens[0], name="blank.png")], tmp_path / "labels.csv")
    return tmp_path / "labels.csv"


def test_leaves_are_found_and_the_blank_is_a_failure(cli, labels, tmp_path):
    (tmp_path / "errors.csv").write_text("in the way")
    more = ["--distance", "length=base,tip", "-o", tmp_path / "errors.csv", "--force", "--no-pretrained"]
    run = cli("evaluate", labels, "--folds", 2, "--no-learning-curve", "--within", "3mm", *more)
    assert re.search(r"length +(0\.9|1\.0)\d+ .* mm ", run.out) and "for length (" in " ".join(run.out.split())
    assert run.code == 0 and "Found 5, failed 1." in run.out
    assert 70 < float(re.search(r"3 mm: ([\d.]+)%", run.out)[1]) <= 100 * 5 / 6
    assert len((tmp_path / "errors.csv").read_text().splitlines()) == 1 + 6 * 17


@pytest.mark.parametrize(("distance", "message"), [("2", "its unit"), ("1,5mm", "its unit"), ("2cm", "px or mm or %")])
def test_unclear_distances_are_refused(cli, labels, distance, message):
    run = cli("evaluate", labels, "--within", distance)
    assert run.code == 1 and message in run.err


def test_the_labels_are_never_overwritten(cli, labels):
    before = labels.read_bytes()
    assert "also an input" in cli("evaluate", labels, "-o", labels).err and labels.read_bytes() == before


def test_the_errors_are_not_written_under_another_formats_name(cli, labels, tmp_path):
    assert "End its name in .csv" in cli("evaluate", labels, "-o", tmp_path / "errors.xlsx").err


@pytest.mark.parametrize(("tolerance", "status"), [("0.05mm", "check"), ("20mm", "ok")])
def test_a_tolerance_in_millimetres_uses_the_labels_scale(cli, labels, tolerance, status):
    options = ["--folds", 2, "--no-learning-curve", "--no-pretrained", "--no-mirror", "--tolerance", tolerance]
    assert re.search(rf"^  {status} +5 ", cli("evaluate", labels, *options).out, re.M)


def test_an_unknown_landmark_is_named(cli, labels):
    run = cli("evaluate", labels, "--distance", "length=base,apex")
    assert run.code == 1 and "'apex'" in run.err


def test_no_input(cli):
    assert "Give label files" in cli("evaluate").err


def test_masks_pair_with_images_as_they_do_in_training(cli, tmp_path):
    y, x = np.mgrid[:100, :100]
    for number, radius in enumerate((28, 32)):
        mask = (np.hypot(x - 50, 1.5 * (y - 50)) < radius).astype(np.uint8) * 255
        for name, pixels in ((f"masks/CELL{number}.png", mask), (f"photos/day1/cell{number}.png", mask // 2 + 40)):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / name)
    run = cli("evaluate", "--masks", tmp_path / "masks", "--images", tmp_path / "photos", "--no-pretrained")
    assert run.code == 0 and "Dice" in run.out


def test_with_two_labels_it_learns_from_the_unlabelled_images_as_training_does(cli, labels, tmp_path, monkeypatch):
    fewmark.write(fewmark.read(labels)[:2], labels)
    offered = []

    def train(examples, unlabelled=(), **options):
        offered.append([path.name for path in unlabelled])
        return fewmark.train(examples, **options)

    monkeypatch.setattr("fewmark.evaluation.crossing.train", train)
    assert cli("evaluate", labels, "--images", tmp_path, "--no-pretrained").code == 0
    assert offered == [["2.png", "3.png", "4.png", "blank.png"]] * 2
