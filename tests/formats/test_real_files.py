import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewmark import FewmarkError, read, write
from fewmark.formats.boxes import read_boxes
from fewmark.formats.groups import Covariates

FOLDERS = "asf coco deeplabcut dlib_xml fcsv imagej labelme ljson morphoj morphologika mrk_json nts particles pts tps"


def in_our_frame(name, facts):
    point = np.array(facts["first_point"], float)
    if facts.get("coordinate_system") in ("RAS", "0"):
        return point * (-1, -1, 1)
    if name.endswith(".ljson") or (name.endswith(".pts") and facts["dims"] == 2):
        return facts["first_point_in_menpo"][::-1]
    return point


@pytest.mark.parametrize("folder", FOLDERS.split())
def test_each_file_gives_its_counts_or_is_refused(shared, folder):
    expected = json.loads((shared / "formats/expected.json").read_bytes())
    files = {name: facts for name, facts in expected.items() if name.startswith(f"{folder}/")}
    assert files
    for name, facts in files.items():
        path = shared / "formats" / name
        points = facts["points"] + sum(facts.get("first_curve_lengths", []))
        if not points or any(quirk.startswith(("MALFORMED", "TRUNCATED")) for quirk in facts["quirks"]):
            with pytest.raises(FewmarkError, match=path.name):
                read(path)
            continue
        specimens = read(path)
        shapes = np.array(specimens)
        assert shapes.shape == (facts["specimens"], points, facts["dims"]), name
        assert len({(one.name, one.object) for one in specimens}) == len(specimens)
        assert_allclose(shapes[0, 0], in_our_frame(name, facts), err_msg=name)
        missing = facts.get("missing_points", facts.get("visibility_counts", {}).get("0", 0))
        assert np.isnan(shapes[..., 0]).sum() == missing, name


def test_ras_and_lps_files_hold_the_same_gorilla(shared):
    names = ("fcsv/gorilla_template.fcsv", "mrk_json/gorilla_template.json", "mrk_json/gorilla_USNM174715.mrk.json")
    ras, other = read([shared / "formats" / name for name in names])
    (lps,) = read(shared / "formats" / names[1])
    assert_array_equal(ras.points, lps.points)
    assert other.scheme is ras.scheme


def test_tps_wings_land_on_the_table_s_points(shared):
    wings = shared / "data/flywing"
    table = {one.name: one.points for one in read(wings / "landmarks.csv")}
    for specimen in read(wings / "wings.tps", wings / "images"):
        assert_array_equal(specimen.points, table[specimen.name])


@pytest.mark.parametrize("name", ["apes", "mice_outlines", "plethodon", "macaques", "brains", "ape_skulls_3d"])
def test_dimensions_are_inferred_rightly_or_not_at_all(shared, put, name):
    shapes = np.array(read(shared / f"data/landmarks/{name}.csv"))
    shapes = shapes[:, : shapes.shape[1] // 6 * 6]
    for rows in (shapes, shapes - shapes.mean(axis=1, keepdims=True)):
        path = put("bare.txt", "".join("s\t" + "\t".join(map(str, shape.flat)) + "\n" for shape in rows))
        try:
            assert np.array(read(path)).shape == shapes.shape
        except FewmarkError as error:
            assert "--dimensions" in str(error) and rows is shapes


def test_curves_boxes_and_groups(shared, tmp_path):
    lungs = read(shared / "data/jsrt/landmarks.csv", curves=shared / "data/jsrt/curves.json")
    assert lungs[0].scheme.curves[0].indices == tuple(range(44))
    assert_allclose(read_boxes(shared / "data/flywing/boxes.csv")["63058.jpg"], [[12.578, 139.805, 642.705, 390.114]])
    apes = read(shared / "data/landmarks/apes.csv")
    assert Covariates(apes, shared / "data/landmarks/apes-groups.csv").column("group")[0] == "gorf"
    write(apes, tmp_path / "apes.tps")
    assert_array_equal(read(tmp_path / "apes.tps"), apes)
