import csv
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fewmark import FewmarkError, Scheme, Specimen, read, write
from fewmark.data.scheme import Curve

ENDINGS = [".csv", ".tps", ".mrk.json", ".pts", ".xml", ".json", ".dlc.csv", ".txt"]
STEMS = ["a&b ü", "=1+1", "-x", "@y", "'=z", 'say "so", then; go', "<b>", "siteA/1", "siteB/1", "nan", "#3", "魚"]
SQUARE = np.array([[1.0, 2], [11, 2], [11, 9], [1, 9]])
quick = settings(
    max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)


@st.composite
def collections(draw, dimensions):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.integers(3, 13))
    words = tuple(["=tip", "a b", "x", "ü_y", *(f"p{index:02}" for index in range(9))][:count])
    scheme = draw(st.sampled_from([Scheme.numbered(count), Scheme(words)]))
    specimens = []
    for stem in draw(st.lists(st.sampled_from(STEMS), min_size=2, max_size=4, unique=True)):
        for number in range(1, draw(st.integers(1, 2)) + 1):
            points = rng.normal(size=(count, dimensions)) * 10.0 ** draw(st.integers(-6, 4))
            points[draw(st.integers(0, count - 1))] = draw(st.sampled_from([-1, 0, np.nan if specimens else 1]))
            specimens.append(Specimen(f"{stem}.png", points, scheme, object=number))
    return specimens


@pytest.mark.parametrize("ending", ENDINGS)
@quick
@given(data=st.data())
def test_what_is_written_is_read_again(ending, data):
    dimensions = 2 if ending in (".xml", ".json") else data.draw(st.sampled_from([2, 3]))
    specimens = data.draw(collections(dimensions))
    with tempfile.TemporaryDirectory() as scratch:
        images, path = Path(scratch, "images"), Path(scratch, f"out{ending}")
        specimens = [replace(one, image=images / one.name) for one in specimens]
        for specimen in specimens:
            specimen.image.parent.mkdir(parents=True, exist_ok=True)
            PIL.Image.new("L", (4, 3)).save(specimen.image)
        write(iter(specimens), path)
        found = {(one.name, one.object): one for one in read(path, images)}
    assert len(found) == len(specimens)
    for specimen in specimens:
        again, names = found[specimen.name, specimen.object], specimen.scheme.names
        rows = range(len(names)) if ending in (".tps", ".pts") else [again.scheme.names.index(name) for name in names]
        assert_allclose(again.points[rows], specimen.points, rtol=1e-12, atol=0.5 if ending == ".xml" else 1e-11)


def failed_and_found(image=None):
    scheme = Scheme.numbered(4)
    located = {"scheme": scheme, "sources": ("predicted",) * 4, "image": image}
    return [
        Specimen("bad.png", SQUARE * np.nan, statuses=("failed",) * 4, radius=np.full(4, np.nan), **located),
        Specimen("good.png", SQUARE, statuses=("ok", "check", "ok", "ok"), radius=np.arange(4.0), **located),
    ]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failed_image_has_missing_points(ending, put, tmp_path):
    bad, good = failed_and_found(put("good.png"))
    write([replace(bad, image=put("bad.png", "unreadable")), good], tmp_path / f"found{ending}")
    bad, good = read(tmp_path / f"found{ending}", tmp_path)
    assert (bad.name, good.name) == ("bad.png", "good.png")
    assert np.isnan(bad.points).all() and bad.failed == (ending == ".csv")
    assert_array_equal(good.points, SQUARE)


def test_optional_columns_survive_even_if_first_needed_late(tmp_path):
    plain = Specimen("=a,\n.png", SQUARE, Scheme.numbered(4))
    rich = replace(failed_and_found()[1], object=3, scale=0.25, unit="mm", subject="=p1", mirrored=True, frame="y-up")
    write(iter([plain, rich]), tmp_path / "out.csv")
    first, second = read(tmp_path / "out.csv")
    assert (first.name, first.object, first.scale, first.frame, first.radius) == (plain.name, 1, None, "image", None)
    for field in ("object", "scale", "unit", "subject", "mirrored", "frame", "sources", "statuses", "radius"):
        assert_array_equal(getattr(second, field), getattr(rich, field))
    assert second.origin.endswith("line 10")
    write([plain], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").startswith("image,landmark,x,y\n")


@pytest.mark.parametrize("ending", [".csv", ".dlc.csv", ".txt"])
def test_no_cell_is_a_formula(ending, tmp_path):
    path = tmp_path / f"out{ending}"
    write([Specimen("=1+1.jpg", SQUARE, Scheme(("+a", "@b", "-c", "\t=d")), subject="=cmd")], path)
    cells = [
        cell
        for row in csv.reader(path.read_text("utf-8").splitlines(), delimiter="\t" if ending == ".txt" else ",")
        for cell in row
    ]
    assert "'=1+1.jpg" in cells
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@\t"))]


def test_dlib_gets_text_names_and_parts_that_sort_as_text(tmp_path):
    write([Specimen("a&b <ü>.jpg", np.arange(24.0).reshape(12, 2), Scheme.numbered(12))], tmp_path / "out.xml")
    image = ElementTree.parse(tmp_path / "out.xml").find("images/image")
    assert image.get("file") == "a&b <ü>.jpg"
    assert [int(part.get("x")) for part in sorted(image.iter("part"), key=lambda part: part.get("name"))] == list(
        range(0, 24, 2)
    )


def test_coco_has_sizes_boxes_and_a_skeleton(put, tmp_path):
    scheme = Scheme(tuple("abcd"), (Curve((0, 1, 2), closed=True),))
    write([Specimen("a.png", SQUARE, scheme, image=put("a.png"))], tmp_path / "out.json")
    content = json.loads((tmp_path / "out.json").read_text("utf-8"))
    assert content["images"] == [{"id": 1, "file_name": "a.png", "width": 40, "height": 30}]
    assert content["annotations"][0]["bbox"] == [1, 2, 10, 7]
    assert content["categories"][0]["skeleton"] == [[1, 2], [2, 3], [3, 1]]


@pytest.mark.parametrize("dimensions", [2, 3])
def test_ktch_reads_our_tps(put, tmp_path, dimensions):
    read_tps = pytest.importorskip("ktch.io").read_tps
    shapes = np.random.default_rng(0).normal(size=(2, 5, dimensions)) * [[[1e-6]], [[100]]]
    image = put("a&b ü.png")
    write(
        [Specimen(image.name, shape, Scheme.numbered(5), image, scale=2e-5) for shape in shapes], tmp_path / "out.tps"
    )
    stored = shapes * (1, -1) + (0, 30) if dimensions == 2 else shapes
    assert_allclose(np.reshape(read_tps(tmp_path / "out.tps"), shapes.shape), stored, rtol=1e-12)


def test_tps_keeps_its_curves(put, tmp_path):
    text = "LM=1\n1 2\nCURVES=1\nPOINTS=2\n3 4\nNA NA\nIMAGE=a.jpg\nID=a\nSCALE=0.5\n"
    write(read(put("in.tps", text)), tmp_path / "out.tps")
    assert (tmp_path / "out.tps").read_text("utf-8") == text


def test_file_names_never_lead_out_of_the_folder(tmp_path):
    write([Specimen(name, SQUARE, Scheme.numbered(4)) for name in ("../../a", "/etc/b", "C:\\c")], tmp_path / "x/o.pts")
    written = {path.relative_to(tmp_path / "x/o.pts").as_posix() for path in tmp_path.rglob("*.pts") if path.is_file()}
    assert written == {"a.pts", "etc/b.pts", "C_/c.pts"}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_output_survives_a_failed_writing(ending, put, tmp_path):
    def breaking():
        yield Specimen("a", SQUARE, Scheme.numbered(4))
        raise FewmarkError("stopped")

    path = put(f"out{ending}", "earlier")
    with pytest.raises(FewmarkError, match="stopped"):
        write(breaking(), path)
    assert path.read_text("utf-8") == "earlier" and list(tmp_path.iterdir()) == [path]


def test_reasons_oblong_pixels_and_other_columns_survive_the_table(tmp_path):
    plain = Specimen("a.dcm", np.array([[1.0, 2], [3, 4]]), Scheme.numbered(2), attributes={"mass, g": "3"})
    told = {"statuses": ("ok", "check"), "reasons": ("", "hidden"), "attributes": {"sex": "=f", "status": "adult"}}
    write([plain, replace(plain, name="b.dcm", **told).with_spacing((0.5, 0.25))], tmp_path / "t.csv")
    first, second = read(tmp_path / "t.csv")
    assert first.attributes == {"mass, g": "3", "sex": "", "specimen_status": ""}
    assert second.attributes == {"mass, g": "", "sex": "=f", "specimen_status": "adult"}
    assert second.reasons == ("", "hidden")
    assert (second.physical_points().tolist(), second.unit) == ([[0.5, 0.5], [1.5, 1]], "mm")
