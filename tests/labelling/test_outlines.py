"""Tracing and bending outlines, and masks."""

from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
from labelling.blobs import blob_folder, distances, roughly
from labelling.leaves import opened
from PIL import Image, ImageDraw

from fewmark import formats
from fewmark.labelling import marks
from fewmark.web import downloads


def unevenness(specimen):
    """Of the straight gaps, which are a little shorter than the even arcs where the edge curves."""
    (curve,) = specimen.scheme.curves
    gaps = np.linalg.norm(np.diff(specimen.points[[*curve.indices, *curve.indices[: curve.closed]]], axis=0), axis=1)
    return gaps.max() / gaps.min() - 1


@pytest.fixture
def blobs(tmp_path):
    return blob_folder(tmp_path / "blobs", 3)


@pytest.mark.parametrize("by_clicks", [False, True])
@pytest.mark.parametrize(
    "looks",
    [
        {},
        {"inside": (230,) * 3, "outside": (30,) * 3},
        {"inside": (190, 90, 90), "outside": (60, 156, 90)},
        {"thin": True},
    ],
    ids=["dark", "light", "hue alone", "a line"],
)
def test_a_rough_stroke_or_eight_clicks_become_even_points_on_the_edge(tmp_path, looks, by_clicks):
    blobs = blob_folder(tmp_path / "blobs", 1, **looks)
    with opened(blobs) as session:
        session.add_outline("1.png", roughly(blobs.truth["1.png"])[:: 25 if by_clicks else 1], 60, closed=True)
        (traced,) = session.open("1.png")
    assert len(traced.points) == 60
    assert distances(traced.points, blobs.truth["1.png"]).max() < 1
    assert unevenness(traced) < 0.02


def test_an_open_outline_stays_between_its_landmarks_and_slides_once_exported(blobs, cli, tmp_path):
    with opened(blobs) as session:
        edge = blobs.truth["1.png"]
        session.add_landmark("1.png", "left", edge[1000])
        session.add_outline("1.png", roughly(edge[:1001])[::-1], 20, ends=["left", None])
        session.add_landmark("1.png", "top", edge[1500])
        session.rename_landmark("1.png", "2", "right")
        session.accept("1.png")
        assert session.document.scheme.names[:4] == ("left", "right", "top", "c1p1")
        assert np.array_equal(session.open("1.png")[0].points[0], edge[1000])
        session.wait()
        for name in ("2.png", "3.png"):
            assert unevenness(session.open(name)[0]) < 0.02
            session.place(name, "right", blobs.truth[name][0])
            session.place(name, "left", blobs.truth[name][1000])
            session.trace(name, "c1p5", roughly(blobs.truth[name][:1001]))
            session.accept(name)
            (specimen,) = session.open(name)
            assert np.abs(specimen.points[:2] - blobs.truth[name][[1000, 0]]).max() < 1e-3
            assert distances(specimen.points[3:], blobs.truth[name][:1001]).max() < 1
            assert unevenness(specimen) < 0.02
        (tmp_path / "blobs.tps").write_bytes(downloads.export(session, ".tps", False)[1])
    assert (tmp_path / "blobs.tps").read_text().count("CURVES=1") == 3
    assert (
        cli("shapes", tmp_path / "blobs.tps", "--slide", "bending", "--no-figures", "-o", tmp_path / "shapes").code == 0
    )
    assert (tmp_path / "shapes/coordinates.csv").read_text().lower().count("true") == 3 * 18

    with opened(blobs, tmp_path / "again.csv", tmp_path / "blobs.tps") as session:
        assert len(session.document.outlines) == 1
        session.remove_landmark("1.png", "1")
        assert len(session.document.scheme.names) == 2


def test_a_drag_bends_its_own_part_to_the_edge_and_keeps_the_points_even_after_a_restart(blobs):
    edge = blobs.truth["1.png"]
    dent = 12 * np.exp(-(((np.arange(len(edge)) - 500) / 110) ** 2))
    with opened(blobs) as session:
        session.add_outline("1.png", (edge - dent[:, None] * (0, 1))[:-1:10], 60, closed=True, snap=False)
    with opened(blobs) as session:
        (before,) = session.open("1.png")
        worst = distances(before.points, edge).argmax()
        assert distances(before.points, edge)[worst] > 10
        session.place("1.png", before.scheme.names[worst], edge[500])
        (after,) = session.open("1.png")
        assert distances(after.points, edge).max() < 1
        assert np.array_equal(after.points[0], before.points[0])
        assert unevenness(after) < 0.02

        session.mark_missing("1.png", "c1p9")
        assert marks.kinds(session.open("1.png")[0])[1:] == ["missing"] * 59
        session.restore("1.png", "c1p9")
        session.trace("1.png", "c1p1", np.roll(roughly(edge), 70, axis=0))
        assert np.array_equal(session.open("1.png")[0].points[0], before.points[0])
        assert distances(session.open("1.png")[0].points, edge).max() < 1


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(("closed", "middle"), [(True, 500), (True, 0), (False, 500)])
def test_a_stroke_replaces_the_part_that_it_runs_beside(blobs, closed, middle, way):
    edge = blobs.truth["1.png"][:-1]
    along = (np.arange(len(edge)) - middle + 1000) % len(edge) - 1000
    dented = edge + 0.3 * (128 - edge) * np.exp(-((along / 130) ** 4))[:, None]
    with opened(blobs) as session:
        session.add_outline("1.png", dented[: None if closed else 1500 : 10], 60, closed, snap=False)
        (before,) = session.open("1.png")
        session.redraw("1.png", "c1p1", roughly(edge)[np.arange(middle // 10 - 24, middle // 10 + 25)][::way])
        (after,) = session.open("1.png")
    assert distances(before.points, edge).max() > 15
    assert distances(after.points, edge).max() < 1
    assert np.linalg.norm(after.points[0] - edge[0]) < np.linalg.norm(after.points[1] - after.points[0])
    assert np.median(np.linalg.norm(after.points - before.points, axis=1)) < 15
    assert unevenness(after) < 0.03


def test_a_segmentation_is_corrected_and_saved_as_one(blobs, tmp_path):
    def mask(edge):
        picture = Image.new("L", (256, 256))
        ImageDraw.Draw(picture).polygon(edge.round().ravel().tolist(), fill=2)
        return picture

    (tmp_path / "masks").mkdir()
    dent = 14 * np.exp(-(((np.arange(2000) - 500) / 110) ** 2))[:, None] * (0, 1)
    for name, edge in {**blobs.truth, "2.png": blobs.truth["2.png"] - dent, "9.png": blobs.truth["1.png"]}.items():
        mask(edge).save(tmp_path / "masks" / name)
    with opened(blobs, None, tmp_path / "masks") as session:
        assert "left out 1 image not in the folder: 9.png" in session.notes[0]
        (wrong,) = session.open("2.png")
        worst = distances(wrong.points, blobs.truth["2.png"]).argmax()
        session.place("2.png", wrong.scheme.names[worst], blobs.truth["2.png"][500])
        archive = ZipFile(BytesIO(downloads.export(session, ".png", False)[1]))
    for name, edge in blobs.truth.items():
        saved = np.asarray(Image.open(archive.open(f"masks/{name}")))
        differs = np.argwhere(saved != np.asarray(mask(edge)))[:, ::-1]
        assert distances(differs, edge).max() < 2
    assert len(formats.read(blobs.folder / "landmarks.csv")) == 3
