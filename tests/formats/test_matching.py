from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fewmark import FewmarkError, Scheme, Specimen, read
from fewmark.data.checks import labelled, not_failed, stack
from fewmark.data.matching import Matcher, find_images
from fewmark.data.scheme import Curve, Surface
from fewmark.formats.boxes import read_boxes
from fewmark.formats.curves import read_curves, write_curves
from fewmark.formats.groups import Covariates
from fewmark.formats.tables import read_table, write_table

TRIANGLE = Specimen("a.jpg", np.array([[0.0, 0], [1, 0], [0, 2]]), Scheme(("p", "q", "r")), origin="f.csv, line 2")
KNOWN = Matcher(["siteA/1.jpg", "siteB/1.jpg", "siteA/2.jpg", "ü.v2.nii.gz"])


def test_folders_are_searched_in_natural_order(put, tmp_path):
    for name in ("b/10.png", "b/2.PNG", "a/2.PNG", ".hidden/1.png", "a/._2.png"):
        put(name)
    put("a/notes.txt", "")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert [name for name, _ in find_images([tmp_path, tmp_path / "b/10.png"])] == ["a/2.PNG", "b/2.PNG", "b/10.png"]
    assert [name for name, _ in find_images([tmp_path / "b/10.png"])] == ["10.png"]
    assert [name for name, _ in find_images([tmp_path / "a/2.PNG", tmp_path / "b/2.PNG"])] == ["a/2.PNG", "b/2.PNG"]


def test_a_dicom_series_is_one_image(tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    (tmp_path / "head").mkdir()
    for index in range(3):
        picture = sitk.Image(4, 4, sitk.sitkInt16)
        tags = {"0008|0060": "CT", "0020|000e": "1.2.3", "0020|0032": f"0\\0\\{index}", "0020|0037": "1\\0\\0\\0\\1\\0"}
        for tag, value in tags.items():
            picture.SetMetaData(tag, value)
        writer = sitk.ImageFileWriter()
        writer.KeepOriginalImageUIDOn()
        writer.SetImageIO("GDCMImageIO")
        writer.SetFileName(str(tmp_path / f"head/IM{index}"))
        writer.Execute(picture)
    assert find_images(tmp_path) == find_images(tmp_path / "head") == [("head", tmp_path / "head")]
    assert [name for name, _ in find_images(tmp_path, series=False)] == ["head/IM0", "head/IM1", "head/IM2"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2.JPG", "siteA/2.jpg"),
        ("2", "siteA/2.jpg"),
        ("D:\\old\\siteB\\1.jpg", "siteB/1.jpg"),
        ("u\u0308.v2", "ü.v2.nii.gz"),
        ("siteB/2.jpg", None),
        ("2.png", None),
    ],
)
def test_paths_from_elsewhere_match_by_name(written, meant):
    assert KNOWN.match(written) == meant


def test_an_ambiguous_name_lists_the_candidates():
    with pytest.raises(FewmarkError, match=r"siteA/1\.jpg, siteB/1\.jpg"):
        KNOWN.match("C:\\1.jpg")


def test_absent_images_and_two_paths_for_one_image_are_refused(put):
    images = put("photos/1.png").parent
    with pytest.raises(FewmarkError, match=r"line 3: the image '2\.png' is not in"):
        read(put("a.csv", "image,landmark,x,y\n1.png,1,1,1\n2.png,1,1,1\n"), images)
    with pytest.raises(FewmarkError, match="for both"):
        read(put("a.csv", "image,landmark,x,y\nA/1.png,1,1,1\nB/1.png,1,1,1\n"), images)


def test_failed_and_predicted_rows_are_left_out_and_told():
    failed = replace(TRIANGLE, name="bad.jpg", statuses=("failed",) * 3)
    empty = replace(TRIANGLE, name="none.jpg", points=TRIANGLE.points * np.nan)
    predicted = replace(TRIANGLE, sources=("predicted",) * 3)
    partly = replace(TRIANGLE, sources=("placed", "predicted", "accepted"))
    kept, notes = not_failed([failed, empty, predicted])
    assert kept == [predicted] and "bad.jpg" in notes[0] and "none.jpg" in notes[1]
    kept, notes = labelled([failed, predicted, partly])
    assert_array_equal(kept, [[[0, 0], [np.nan, np.nan], [0, 2]]])
    assert "4 predicted rows" in notes[1]


def test_stack_matches_by_name():
    turned = Specimen("b", TRIANGLE.points[::-1], Scheme(("r", "q", "p")))
    assert_array_equal(stack([TRIANGLE, turned]), [TRIANGLE.points] * 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"points": np.zeros((3, 2))}, "all zero"),
        ({"points": np.eye(3)}, "3-D"),
        ({"scheme": Scheme(("p", "q", "s"))}, "lacks 'r' and adds 's'"),
        ({"frame": "y-up"}, "mirrored"),
        ({"frame": "fraction"}, "stretched"),
    ],
)
def test_stack_refuses_by_file_and_line(change, message):
    with pytest.raises(FewmarkError, match=f"g.csv, line 9.*{message}"):
        stack([TRIANGLE, replace(TRIANGLE, origin="g.csv, line 9", **change)])


def test_curves_and_surfaces_are_found_beside_the_labels(put, tmp_path):
    scheme = Scheme(("p", "q", "r"), (Curve((2, 0, 1), True, 4),), (Surface(np.array([[0, 2, 1]]), 2),))
    write_curves(scheme, tmp_path / "a.curves.json")
    found = read(put("a.csv", "image,landmark,x,y\na,p,1,1\na,q,2,2\na,r,3,1\n"))[0].scheme
    assert found.curves == scheme.curves
    assert (found.surfaces[0].faces.tolist(), found.surfaces[0].label) == ([[0, 2, 1]], 2)
    with pytest.raises(FewmarkError, match="entry 1: there is no landmark 'r'"):
        read_curves(tmp_path / "a.curves.json", Scheme(("p", "q")))


def test_boxes(put):
    boxes = read_boxes(put("b.csv", "Boxes\nImage;X1;Y1;X0;Y0\na;1,5;2;9;8\na;0;0;1;1\n"))
    assert_array_equal(boxes["a"], [[1.5, 2, 9, 8], [0, 0, 1, 1]])
    with pytest.raises(FewmarkError, match="line 2: the box has no"):
        read_boxes(put("b.csv", "image,x0,y0,x1,y1\na,1,1,1,5\n"))
    for title in ("Total", "SUM", "Grand total:"):
        with pytest.raises(FewmarkError, match=f"line 3: the '{title}' row is a total"):
            read_boxes(put("b.csv", f"image,x0,y0,x1,y1\ntotal.jpg,1,1,5,5\n{title},1,1,5,5\n"))


def test_groups(put):
    specimens = [TRIANGLE, replace(TRIANGLE, name="s/b.jpg"), replace(TRIANGLE, name="c.jpg")]
    path = put("g.csv", "Voles, 2020,\nSpecimen,sex,site\nB,m,x\na.jpg,f,y\nother,f,z\n")
    assert Covariates(specimens, path).titles == ["sex", "site"]
    assert Covariates(specimens, path).column("sex") == ["f", "m", None]
    assert Covariates(specimens, path).column("site") == ["y", "x", None]
    with pytest.raises(FewmarkError, match=r"line 3: 'a\.jpg' is already in group"):
        Covariates(specimens, put("g.csv", "id,group\na,f\na,m\n")).column("group")


def test_tables_keep_text_as_text(tmp_path):
    write_table(tmp_path / "t.csv", ["name", "value"], [["=1+1", -2.5], ["'=x", np.nan], ["a\rb", np.float32(0.1)]])
    assert (tmp_path / "t.csv").read_text("utf-8").startswith("name,value\n'=1+1,-2.5\n''=x,\n")
    assert read_table(tmp_path / "t.csv").rows == [["=1+1", "-2.5"], ["'=x", ""], ["a\rb", "0.1"]]


def test_absent_images_may_be_listed_and_a_label_file_may_add_to_its_image_s_name(put):
    images, absent = put("photos/1.png").parent, []
    paths = [put(f"{stem}_landmarks_left.txt", "1 2\n3 4\n") for stem in (2, 1)]
    assert [one.name for one in read(paths, images, absent=absent)] == ["1.png"]
    assert absent == ["2_landmarks_left"] and read(paths[0], images, absent=[]) == []
