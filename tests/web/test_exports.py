"""What is exported is what the page shows, whatever came before."""

from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
from labelling.leaves import leaf_folder, opened
from PIL import Image

from fewmark import formats
from fewmark.errors import FewmarkError
from fewmark.labelling import Session
from fewmark.web import downloads
from fewmark.web.api import Api

ROWS = [0, 2, 10, 13, 14]
TEACH = Session.teach


class Desk:
    """A session with five landmarks on one accepted leaf. To save time it trains only before it locates."""

    def __init__(self, folder):
        self.leaves = leaf_folder(folder, 5)
        self.truth = {name: points[ROWS] for name, points in self.leaves.truth.items()}
        self.session = opened(self.leaves)
        for landmark, point in enumerate(self.truth["1.png"], 1):
            self.session.add_landmark("1.png", str(landmark), point)
        self.session.accept("1.png")

    def __getattr__(self, name):
        return getattr(self.session, name)

    def learn(self):
        TEACH(self.session)
        self.session.wait()

    def locate_rest(self):
        self.learn()
        self.session.locate_rest()

    def restart(self, *start):
        self.session.close()
        self.session = opened(self.leaves, None, *start)

    def swap(self, first, second):
        for old, new in [(first, "spare"), (second, first), ("spare", second)]:
            self.rename_landmark("1.png", old, new)

    def exported(self, ending=".csv", predictions=True):
        name, content = downloads.export(self.session, ending, predictions)
        path = self.leaves.folder.with_name(f"landmarks{ending}")
        path.write_bytes(ZipFile(BytesIO(content)).read(path.name) if name.endswith(".zip") else content)
        return {one.name: one for one in formats.read(path, self.leaves.folder)}

    def summary(self, ending=".tps", predictions=True):
        return downloads.summary(self.session, ending, predictions)

    def page(self):
        return {name: Api(self.session).open({"name": name})["sheet"] for name in self.truth}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr(Session, "teach", lambda session: None)
    desk = Desk(tmp_path / "leaves")
    yield desk
    desk.close()


def by_name(specimen):
    return dict(zip(specimen.scheme.names, specimen.points.tolist()))


def test_a_scale_corrected_after_locating_and_a_restart_reaches_every_record(desk):
    desk.set_scale("1.png", (0, 0), (400, 0), 2, "mm", everywhere=True)
    desk.locate_rest()
    desk.restart()
    desk.set_scale("3.png", (0, 0), (400, 0), 1, "mm", everywhere=True)
    assert [one.scale for one in desk.exported(".tps").values()] == [0.0025] * 5
    assert [one.scale for one in formats.read([desk.file.path, desk.file.found])] == [0.0025] * 5


def test_a_scale_measured_on_a_proposal_is_exported_with_a_warning_about_the_others(desk):
    desk.learn()
    desk.open("2.png")
    desk.set_scale("2.png", (0, 0), (100, 0), 1, "mm")
    desk.locate_rest()
    assert [one.scale for one in desk.exported(".tps").values()] == [None, 0.01, None, None, None]
    assert "no scale for 4 images (1.png, 3.png" in desk.summary()["warnings"][0]
    desk.set_scale("1.png", (0, 0), (100, 0), 5, "mm", everywhere=True)
    assert [one.scale for one in desk.exported(".tps").values()] == [0.05, 0.01, 0.05, 0.05, 0.05]
    assert desk.summary()["warnings"] == []


def test_predictions_follow_their_landmarks_through_new_names(desk):
    desk.locate_rest()
    before = by_name(desk.exported()["4.png"])
    desk.swap("1", "2")
    desk.rename_landmark("1.png", "3", "tooth")
    expected = {"1": before["2"], "2": before["1"], "tooth": before["3"], "4": before["4"], "5": before["5"]}
    assert by_name(desk.exported()["4.png"]) == expected
    assert by_name(formats.read(desk.file.found)[2]) == expected


def test_a_new_landmark_does_not_inherit_a_deleted_namesakes_predictions(desk):
    desk.locate_rest()
    desk.remove_landmark("1.png", "5")
    desk.add_landmark("1.png", "5", desk.leaves.truth["1.png"][15])
    prediction = desk.exported()["4.png"]
    assert np.isnan(prediction.points[4]).all()
    assert prediction.statuses[4] == "check"
    assert "Landmark 5 will be missing in 4 images" in desk.summary()["warnings"][0]
    assert np.isnan(desk.open("4.png")[0].points[4]).all()
    desk.locate_rest()
    assert np.linalg.norm(desk.exported()["4.png"].points[4] - desk.leaves.truth["4.png"][15]) < 12


def test_files_that_were_started_from_keep_their_meaning_when_names_are_swapped(desk, tmp_path):
    desk.locate_rest()
    desk.locator().save(model := tmp_path / "leaf.fewmark")
    found = desk.file.found.rename(tmp_path / "found.csv")
    before = by_name(desk.exported()["4.png"])
    desk.restart(found, model)
    desk.swap("1", "2")
    desk.session.close()
    desk.file.found.unlink()
    desk.restart(found, model)
    assert by_name(desk.exported()["4.png"])["1"] == before["2"]
    desk.propose_again("4.png")
    assert by_name(desk.exported()["4.png"])["1"] == pytest.approx(before["2"], abs=2)
    with pytest.raises(FewmarkError, match="as they are now"):
        desk.locator()


def test_skipped_excluded_and_unfinished_images_reach_neither_training_nor_shapes(desk, cli, tmp_path):
    desk.locate_rest()
    for name in ("2.png", "3.png"):
        desk.place(name, "1", desk.truth[name][0])
    desk.skip("2.png")
    for name in ("4.png", "5.png"):
        desk.accept(name)
    desk.skip("5.png")
    assert [one.name for one in formats.read(desk.file.path)] == ["1.png", "4.png"]
    assert cli("train", desk.file.path, "--no-pretrained", "-o", tmp_path / "leaf.fewmark").code == 0
    assert list(desk.exported()) == ["1.png", "3.png", "4.png"]
    assert desk.summary()["left_out"] == ["2 images skipped or excluded"]
    desk.restart()
    assert [one.name for one in formats.read(desk.file.found)] == ["3.png"]
    desk.accept("5.png")
    assert list(desk.exported(predictions=False)) == ["1.png", "4.png", "5.png"]


def test_images_accepted_before_a_landmark_was_added_are_exported_and_counted(desk):
    desk.learn()
    for name in ("2.png", "3.png", "4.png"):
        desk.accept(name)
    desk.add_landmark("1.png", "6", desk.leaves.truth["1.png"][15])
    desk.place("2.png", "6", desk.leaves.truth["2.png"][15])
    assert [np.isnan(one.points).sum() for one in desk.exported(".tps", False).values()] == [0, 0, 2, 2]
    summary = desk.summary(predictions=False)
    assert summary["written"] == ["2 images accepted", "2 images accepted, with points that you have not reviewed"]
    assert summary["left_out"] == ["1 image neither labelled nor located"]
    assert "Landmark 6 will be missing in 2 images (3.png, 4.png)" in summary["warnings"][0]


def test_dicom_spacing_reaches_labels_and_predictions(desk):
    itk = pytest.importorskip("SimpleITK")
    for number, spacing in [(2, (0.25, 0.25)), (3, (0.5, 0.5))]:
        image = itk.GetImageFromArray(np.asarray(Image.open(desk.leaves.folder / f"{number}.png")))
        image.SetSpacing(spacing)
        itk.WriteImage(image, desk.leaves.folder / f"{number}.dcm")
    desk.rescan()
    desk.set_scale("1.png", (0, 0), (100, 0), 1, "mm", everywhere=True)
    desk.locate_rest()
    desk.accept("2.dcm")
    desk.restart()
    scales = {name: one.scale for name, one in desk.exported(".tps").items()}
    assert (scales["2.dcm"], scales["3.dcm"], scales["3.png"]) == (0.25, 0.5, 0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_export_equals_the_page_after_any_edits(desk, seed):
    rng, scales, shared = np.random.default_rng(seed), {}, None

    def stored():
        return {name: by_name(one) for name, one in desk.exported().items()}

    desk.locate_rest()
    for step in range(40):
        name, names = rng.choice(list(desk.truth)[1:]).item(), desk.document.scheme.names
        first, second = rng.choice(names, 2, replace=False).tolist()
        action = rng.choice(
            ["place", "accept", "skip", "missing", "swap", "replace", "scale", "restart", "locate", "undo"]
        )
        before = stored()
        try:
            if action == "place":
                desk.place(name, first, rng.uniform(60, 200, 2))
            elif action in ("accept", "skip"):
                getattr(desk, action)(name)
            elif action == "missing":
                desk.mark_missing(name, first)
            elif action == "swap":
                desk.swap(first, second)
                before = {image: {**row, first: row[second], second: row[first]} for image, row in before.items()}
            elif action == "replace":
                desk.remove_landmark(name, first)
                desk.add_landmark("1.png", rng.choice([first, f"new{step}"]).item(), rng.uniform(60, 200, 2))
            elif action == "scale":
                desk.set_scale(name, (0, 0), (100, 0), step + 1, "mm", everywhere := bool(rng.integers(2)))
                scales[name] = None if everywhere else (step + 1) / 100
                shared = (step + 1) / 100 if everywhere else shared
            elif action == "restart":
                desk.restart()
            elif action == "locate":
                desk.locate_rest()
            else:
                desk.rename_landmark(name, first, "slip")
                desk.undo()
        except FewmarkError as refusal:
            assert action in ("accept", "locate"), refusal
        if action in ("swap", "scale", "restart", "undo"):
            np.testing.assert_equal(stored(), before)

        page = desk.page()
        for ending, predictions in [(".csv", True), (".tps", False)]:
            exported = desk.exported(ending, predictions)
            assert sum(int(line.split()[0]) for line in desk.summary(ending, predictions)["written"]) == len(exported)
            assert {image for image, sheet in page.items() if sheet["state"] in ("done", "review")} <= exported.keys()
            for image, specimen in exported.items():
                sheet, there = page[image], np.isfinite(specimen.points[:, 0])
                assert (
                    sheet["state"]
                    in (("done", "review", "draft", "found", "check", "failed")[: 6 if predictions else 2])
                )
                assert specimen.scale == (sheet["scale"] and sheet["scale"]["x"]) == (scales.get(image) or shared)
                assert ending == ".tps" or specimen.scheme.names == sheet["names"]
                shown = np.array([mark["point"] or [np.nan] * 2 for mark in sheet["specimens"][0]])
                assert np.allclose(specimen.points[there], shown[there], atol=1e-3)
                own = [mark["kind"] in ("placed", "accepted") for mark in sheet["specimens"][0]]
                assert (there >= own).all() if predictions else there.tolist() == own
                if (np.isfinite(shown[:, 0]) > there).any() and not specimen.failed and predictions:
                    assert "will be missing" in desk.summary(ending)["warnings"][0]
