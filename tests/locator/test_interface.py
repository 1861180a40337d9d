import warnings
from dataclasses import replace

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


def test_samples_agree_with_the_radii_and_move_together(locator, unseen):
    fit = locator.locate(unseen[0][0])
    offsets = fit.samples(3000) - fit.points
    assert (np.linalg.norm(offsets, axis=2) <= fit.radius).mean() == pytest.approx(0.9, abs=0.025)
    np.testing.assert_allclose(np.cov(offsets[:, 3].T), fit.covariance[3], atol=0.15 * fit.covariance[3].trace())
    tight = replace(locator, patches=locator.patches._replace(search=replace(locator.patches.search, looseness=1.0)))
    assert np.corrcoef(tight.locate(unseen[0][0]).samples(30_000)[:, :, 0].T)[np.triu_indices(17, 1)].mean() > 0.002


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
