"""The bookkeeping, with a locator whose answers are known."""

import csv
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fewmark import FewmarkError, Scheme, Specimen
from fewmark.data.scheme import Curve
from fewmark.evaluation import crossing, evaluate
from fewmark.evaluation.learning import Stage, advice
from fewmark.evaluation.overlap import WHOLE, overlaps
from fewmark.evaluation.summary import summarise
from fewmark.evaluation.trials import Trial
from fewmark.image.grid import Image
from fewmark.image.masks import write_mask

BOX = np.array([(9.5, 9.5), (39.5, 9.5), (39.5, 49.5), (9.5, 49.5)])  # its diagonal is 50
SCHEME = Scheme.numbered(4)


def fit_at(points, scheme=SCHEME):
    found = Specimen("", points, scheme, radius=np.array([6.0, 6, 6, 4]), statuses=("ok",) * 4)
    return SimpleNamespace(status="ok", to_specimen=lambda *_: found)


@pytest.fixture
def scripted(monkeypatch):
    """Make every model answer with `shapes(image's stem)`. Gives the (training set, image) of each search."""

    def install(shapes):
        searches = []

        def train(specimens, **_):
            def locate_all(path, **_):
                searches.append((specimens, path))
                return [fit_at(points, specimens[0].scheme) for points in shapes(path.stem)]

            model = SimpleNamespace(locate_all=locate_all, scheme=specimens[0].scheme, dimensions=2, notes=())
            model.pretrained, model.with_tolerance = False, lambda *_: model
            return model

        monkeypatch.setattr(crossing, "train", train)
        return searches

    return install


def boxes(folder, count, scheme=SCHEME, **fields):
    return [Specimen(f"{i}.png", BOX, scheme, folder / f"{i}.png", **fields) for i in range(count)]


def test_no_model_sees_the_subject_or_image_that_it_is_tested_on(scripted, tmp_path):
    searches = scripted(lambda _: [BOX])
    specimens = [replace(each, subject=f"s{i % 7}" if i < 20 else None) for i, each in enumerate(boxes(tmp_path, 24))]
    specimens.append(replace(specimens[-1], object=2, subject="s3"))
    result = evaluate(specimens)
    for seen, path in searches:
        subjects = {each.subject for each in specimens if each.image == path} - {None}
        assert not any(each.image == path or each.subject in subjects for each in seen)
    assert len(searches) == 24 * 4 and [trial.truth.name for trial in result.trials] == [s.name for s in specimens]
    assert [stage.labels for stage in result.curve] == pytest.approx([2.5, 5, 10, 20], abs=0.6)


def test_errors_in_each_unit_with_failures_as_misses(scripted, tmp_path):
    scripted(lambda stem: [] if stem == "0" else [np.add(BOX, (3, 4))])
    specimens = boxes(tmp_path, 5, scale=0.1, unit="mm")
    specimens[1] = replace(specimens[1], points=np.where([[0], [1], [0], [0]], np.nan, BOX))
    specimens[2] = replace(specimens[2], scale=None, unit=None, name="=1+1\x1b[2J")
    result = evaluate(specimens)
    assert result.mean_error == 5 and list(result.statuses) == ["failed", "ok", "ok", "ok", "ok"]
    assert (result.within(5), result.within(4.9), result.within(10, "%")) == (15 / 19, 0, 15 / 19)
    assert result.within(0.51, "mm") == 11 / 15 and result.coverage == 11 / 15 and result.gross.sum() == 4
    assert result.curve[-1].image_errors == pytest.approx([20, 10, 10, 10, 10])
    text = summarise(result, [(0.51, "mm")])
    assert "Found 4, failed 1." in text and "0.51 mm: 73.3%" in text and "\x1b" not in text
    result.write(tmp_path / "errors.csv")
    rows = list(csv.DictReader((tmp_path / "errors.csv").read_text().splitlines()))
    assert len(rows) == 19 and (rows[0]["status"], rows[0]["error_px"]) == ("failed", "")
    assert [rows[-1][f"error_{unit}"] for unit in ("px", "mm", "percent")] == ["5", "0.5", "10"]
    assert not any(row["image"].startswith("=") for row in rows)


def test_oblong_pixels():
    trial = Trial(Specimen("", BOX, SCHEME), Specimen("", BOX + 1, SCHEME), spacing=(0.3, 0.4))
    assert trial.unit == "mm" and trial.physical_errors == pytest.approx([0.5] * 4)


def test_each_specimen_in_a_tray_gets_its_own_fit(scripted, tmp_path):
    scripted(lambda stem: [BOX + 100] if stem == "0" else [BOX + 100, BOX, BOX + 300])
    first = boxes(tmp_path, 2)
    result = evaluate([*first, *(replace(each, points=BOX + 100, object=2) for each in first)], curve=False)
    assert list(result.errors[:, 0]) == [np.inf, 0, 0, 0]
    assert "beyond the labelled specimens: 1." in result.notes[0]


def test_a_wrong_first_fit_is_not_excused_by_a_right_second(scripted, tmp_path):
    scripted(lambda _: [np.add(BOX, (100, 0)), BOX])
    assert evaluate(boxes(tmp_path, 2)).mean_error == 100


def test_nothing_found_is_said_plainly(scripted, tmp_path):
    scripted(lambda _: [])
    text = summarise(evaluate(boxes(tmp_path, 4)))
    assert "Found 0, failed 4" in text and "5%: 0.0%" in text and "nothing was found" in text and "nan" not in text


def test_the_curve_stops_before_a_landmark_goes_unlabelled(scripted, tmp_path):
    searches = scripted(lambda _: [BOX])
    gappy = np.where([[1], [0], [0], [0]], np.nan, BOX)
    evaluate([replace(each, points=gappy) if i > 5 else each for i, each in enumerate(boxes(tmp_path, 10))])
    assert all(np.isfinite([each.points[0] for each in seen]).any() for seen, _ in searches)


@pytest.mark.parametrize(
    ("count", "fields", "message"),
    [(1, {}, "one image"), (3, {"subject": "a"}, "one subject"), (3, {"image": None}, "--images")],
)
def test_what_cannot_be_cross_validated(tmp_path, count, fields, message):
    with pytest.raises(FewmarkError, match=message):
        evaluate([replace(each, **fields) for each in boxes(tmp_path, count)])


def test_dice_is_against_the_masks_themselves(scripted, tmp_path):
    scripted(lambda stem: [] if stem == "0" else [BOX])
    mask = np.zeros((60, 60), np.uint8)
    mask[10:50, 10:25] = 1
    for i in range(3):
        write_mask(mask, Image(mask, np.eye(3)), tmp_path / "masks" / f"{i}.tif")
        write_mask(mask + i, Image(mask, np.eye(3)), tmp_path / f"{i}.png")
    specimens = boxes(tmp_path, 3, replace(SCHEME, curves=(Curve((0, 1, 2, 3), True, 1),)))
    result = evaluate(specimens, masks=tmp_path / "masks")
    assert [trial.overlaps[1].dice for trial in result.trials] == pytest.approx([0, 2 / 3, 2 / 3])
    assert "0.444" in summarise(result)
    scripted(lambda _: [BOX])
    assert evaluate(specimens, masks=tmp_path / "masks").agreement.measures["area of label 1"].bias == 1200 - 600


def test_overlap_agrees_with_itk_on_an_uneven_grid():
    sitk = pytest.importorskip("SimpleITK")
    spacing = (0.5, 0.5, 1.25)
    radius = np.linalg.norm((np.indices((30, 70, 70))[::-1].T - (35, 35, 15)) * spacing, axis=-1).T
    truth, found = (np.where(radius < size, 1 + (np.arange(70) > 30), 0).astype(np.uint8) for size in (15, 12))
    measured = overlaps(found, Image(truth, np.diag([*spacing, 1])))
    peer = sitk.LabelOverlapMeasuresImageFilter()
    peer.Execute(sitk.GetImageFromArray(found), sitk.GetImageFromArray(truth))
    assert [measured[k].dice for k in (1, 2)] == pytest.approx([peer.GetDiceCoefficient(k) for k in (1, 2)])
    assert measured[WHOLE].dice == pytest.approx(2 * 12**3 / (12**3 + 15**3), abs=0.01)
    assert (measured[WHOLE].surface_distance, measured[WHOLE].hausdorff95) == pytest.approx((3, 3), abs=0.5)


@pytest.mark.parametrize(
    ("labels", "after", "answer"),
    [
        (16, [0.8, 0.7, 0.8, 0.9, 0.8], "Yes. Going from 8 to 16 labels cut the error by 20%"),
        (16, [0.99, 1, 0.97, 1.01, 0.98], "Not much"),
        (16, [0.3, 1.5, 0.5, 1.4, 0.8], "Cannot tell"),
        (4, [1, 1, 1, 1, 1], "Probably"),
    ],
)
def test_advice(labels, after, answer):
    def stage(count, errors):
        truth = Specimen("", BOX, SCHEME)
        return Stage(count, tuple(Trial(truth, replace(truth, points=BOX + e), k) for k, e in enumerate(errors)))

    assert advice([stage(labels / 2, [1] * 5), stage(labels, after)]).startswith(answer)
