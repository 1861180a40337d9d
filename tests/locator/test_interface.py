import io
import json
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import error, leaves

import fewmark
from fewmark import FewmarkError


def test_a_pin_is_kept_exactly_and_moves_its_neighbours(locator, unseen):
    pixels, truth = unseen[0]
    free, place = locator.locate(pixels), truth[3] + [9, 0]
    with warnings.catch_warnings(action="error"):
        pins = {locator.scheme.names[3]: place}
        for fit in (locator.locate(pixels, pinned=pins), locator.refit(free, pins)):
            np.testing.assert_array_equal(fit.points[3], place)
            assert fit.radius[3] == 0 and not fit.doubtful[3] and np.isfinite(fit.covariance).all()
            assert 0 < error(np.delete(fit.points, 3, 0), np.delete(free.points, 3, 0)) < 1


def test_pins_choose_among_several_specimens(locator, unseen):
    both = np.hstack([unseen[0][0], unseen[1][0]])
    for truth in (unseen[0][1], unseen[1][1] + [256, 0]):
        for rows in ([2], [0, 8]):
            fit = locator.locate(both, pinned={locator.scheme.names[row]: truth[row] for row in rows})
            assert error(fit.points, truth) < 1


def test_a_start_may_have_gaps(locator, unseen):
    pixels, truth = unseen[4]
    start = truth + 4
    start[3:-2] = np.nan
    assert error(locator.locate(pixels, start=start).points, truth) < 1


def test_covariances_agree_with_the_radii(locator, unseen):
    fit = locator.locate(unseen[0][0])
    draws = np.random.default_rng(0).normal(size=(4000, 2)) @ np.linalg.cholesky(fit.covariance).mT
    assert (np.linalg.norm(draws, axis=2) <= fit.radius[:, None]).mean() == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"box": (1, 2, 3)}, "4 numbers"),
        ({"box": (5, 5, 5, 5)}, "no size"),
        ({"box": (0, 0, np.nan, 9)}, "4 numbers"),
        ({"start": np.zeros((17, 2))}, "two points apart"),
        ({"start": np.ones((3, 2))}, "a row for each landmark"),
        ({"pinned": {"nose": (1, 2)}}, "no landmark 'nose'"),
        ({"box": (0, 0, 9, 9), "start": np.ones((17, 2))}, "not both"),
    ],
)
def test_bad_arguments_are_named(locator, unseen, arguments, message):
    with pytest.raises(FewmarkError, match=message):
        locator.locate(unseen[0][0], **arguments)


@pytest.mark.parametrize("box", [(900, 900, 1000, 1000), (0, 0, 1e8, 1e8), (10, 10, 10.01, 10)])
def test_a_box_that_holds_nothing_fails(locator, unseen, box):
    assert locator.locate(unseen[0][0], box=box).status == "failed"


@pytest.mark.parametrize("fast", [False, True])
def test_a_model_of_each_released_format_still_works(unseen, fast):
    """Trained on three points of four leaves. Never make it again; add another for a new format."""
    locator = fewmark.load(Path(__file__).with_name("format-1.fewmark"))
    assert (locator.scheme.names, locator.examples) == (("stalk", "tip", "tooth"), 4)
    for pixels, truth in unseen[:3]:
        assert error(locator.locate(pixels, fast=fast).points, truth[[0, 2, 12]]) < 1.5


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def with_index(**changes):
    return lambda members: members.update({"index.json": json.dumps(json.loads(members["index.json"]) | changes)})


def pickled_array(members):
    np.save(stream := io.BytesIO(), np.array([print], dtype=object))
    members["0.npy"] = stream.getvalue()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "not a whole fewmark model"),
        (lambda path: path.write_bytes(b""), "not a whole fewmark model"),
        (lambda path: path.unlink(), "cannot be read"),
        (lambda path: rewritten(path, dict.clear), "not a whole fewmark model"),
        (lambda path: rewritten(path, pickled_array), "not a whole fewmark model"),
        (lambda path: rewritten(path, with_index(content={"kind": "eval", "fields": {}})), "not a whole fewmark model"),
        (lambda path: rewritten(path, with_index(version=99)), "later fewmark"),
    ],
)
def test_a_damaged_model_is_named(locator, tmp_path, damage, message):
    locator.save(path := tmp_path / "model.fewmark")
    damage(path)
    with pytest.raises(FewmarkError, match=rf"model\.fewmark: .*{message}"):
        fewmark.load(path)


@pytest.fixture
def labelled(tmp_path):
    """Two folders that repeat their file names, and a table of the labels."""
    rows = ["image,landmark,x,y"]
    for number, (pixels, points) in enumerate(leaves(6, seed=8)):
        name = f"site{number % 2}/{number // 2}.png"
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name)
        points[[2, 9]] = points[[9, 2] if number == 3 else [2, 9]]
        rows += [f"{name},p{index},{x},{y}" for index, (x, y) in enumerate(points)]
    (tmp_path / "labels.csv").write_text("\n".join(rows), encoding="utf-8")
    return tmp_path / "labels.csv"


def test_train_reports_its_error_and_a_swapped_pair(cli, labelled):
    model = labelled.with_name("leaves.fewmark")
    for _ in range(2):  # it may replace its own model
        run = cli("train", labelled, "-o", model)
        assert run.code == 0
    assert "site1/1.png: landmarks p2 and p9 seem to be swapped" in run.err
    assert f"Cross-validated error: {fewmark.load(model).expected_error:.2f}%" in run.out


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "site1/1.png").write_bytes(b"no picture"), "1.png"),
        (lambda folder: (folder / "site1/1.png").unlink(), "site1/1.png"),
        (lambda folder: Image.new("L", (9, 9)).save(folder / "site0/2.png"), "outside its image"),
    ],
)
def test_a_failed_training_names_the_cause_and_keeps_the_old_model(cli, labelled, spoil, message):
    model = labelled.with_name("leaves.fewmark")
    cli("train", labelled, "-o", model)
    before = model.read_bytes()
    spoil(labelled.parent)
    run = cli("train", labelled, "--images", labelled.parent, "-o", model)
    assert run.code == 1 and message in run.err and len(run.err.splitlines()) == 1
    assert model.read_bytes() == before


@pytest.mark.parametrize("name", ["labels.csv", "site0/0.png"])
def test_train_never_overwrites_what_it_reads(cli, labelled, name):
    before = (labelled.parent / name).read_bytes()
    assert cli("train", labelled, "-o", labelled.parent / name).code == 1
    assert (labelled.parent / name).read_bytes() == before
