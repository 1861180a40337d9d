"""What fewmark writes, opened by each format's own reader or by the steps that its tool takes."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewmark import Scheme, Specimen, read, write
from fewmark.data.scheme import Curve


@pytest.fixture
def specimens(wings, put):
    """Three on images of 500 x 300, the second with a missing point."""
    wings[1, 2] = np.nan
    images = [put(f"data/labeled-data/v/{name}.png", (500, 300)) for name in ("ID07", "SCALE 2", "c")]
    return [Specimen(image.name, shape, Scheme.numbered(6), image) for image, shape in zip(images, wings)]


def test_ktch_finds_missing_points_missing(specimens, tmp_path):
    write(specimens, tmp_path / "o.tps", missing="NaN")
    found = pytest.importorskip("ktch.io").read_tps(tmp_path / "o.tps")
    assert_array_equal(np.reshape(found, (3, 6, 2)), np.array(specimens) * (1, -1) + (0, 300))


def test_tps_as_geomorph_reads_it(specimens, tmp_path):
    """It takes each key from the first line that holds its letters, and multiplies by the scale whatever the unit."""
    scales = [(0.01, "mm"), (10, "µm"), (0.01, "mm")]
    write([replace(one, scale=scale, unit=unit) for one, (scale, unit) in zip(specimens, scales)], tmp_path / "o.tps")
    records = [text.splitlines() for text in (tmp_path / "o.tps").read_text("utf-8").split("LM=")[1:]]
    for record, specimen in zip(records, specimens, strict=True):
        told = [next(line for line in record if key in line) for key in ("ID", "IMAGE", "SCALE")]
        assert told == [f"ID={specimen.name[:-4]}", f"IMAGE={specimen.name}", "SCALE=0.01"]
    assert records[1][3] == "NA NA"
    assert [(one.scale, one.unit) for one in read(tmp_path / "o.tps")] == [(0.01, "mm")] * 3


def test_tpsdig_s_missing_points(cli, put, tmp_path):
    assert cli("convert", put("a.tps", "LM=2\n1 2\nNA NA\n"), "--missing", "-1", "-o", tmp_path / "o.tps").code == 0
    assert (tmp_path / "o.tps").read_text("utf-8").startswith("LM=2\n1 2\n-1 -1\n")


def test_procrustes_coordinates_need_no_images_to_be_tps(cli, put_wide, wings, tmp_path):
    aligned = (wings - wings.mean(axis=1, keepdims=True)) / 200
    assert cli("convert", put_wide(aligned), "-o", tmp_path / "o.tps").code == 0
    assert_allclose(np.reshape(pytest.importorskip("ktch.io").read_tps(tmp_path / "o.tps"), aligned.shape), aligned)


@pytest.mark.parametrize("closed", [False, True])
def test_tps_curves_between_landmarks(wings, tmp_path, closed):
    scheme = Scheme(Scheme.numbered(6).names, (Curve((1, 2, 3, 0)), Curve((0, 4, 5) + (1,) * (not closed), closed)))
    write([Specimen("a", wings[0], scheme)], tmp_path / "o.tps")
    assert "LM=2\n" in (text := (tmp_path / "o.tps").read_text("utf-8")) and text.count("POINTS=2\n") == 2
    (again,) = read(tmp_path / "o.tps")
    assert (again.scheme, again.points.tolist(), again.attributes) == (scheme, wings[0].tolist(), {})


@pytest.mark.parametrize("ending", [".tps", ".txt", ".mrk.json"])
def test_oblong_pixels_reach_other_tools_undistorted(specimens, tmp_path, ending):
    specimen, path = specimens[0].with_spacing((0.5, 0.2)), tmp_path / f"o{ending}"
    write([specimen], path)
    if ending == ".mrk.json":
        stored = [point["position"][:2] for point in json.loads(path.read_bytes())["markups"][0]["controlPoints"]]
    else:
        stored = 0.5 * np.loadtxt(
            path, skiprows=1, **({"max_rows": 6} if ending == ".tps" else {"usecols": range(1, 13)})
        )
    assert_allclose(np.ptp(np.reshape(stored, (6, 2)), axis=0), np.ptp(specimen.physical_points(), axis=0))
    if ending != ".txt":
        assert_allclose(read(path, tmp_path / "data")[0].physical_points(), specimen.physical_points())


@pytest.mark.parametrize("ending", [".tps", ".csv"])
def test_morphoj_s_handedness_does_not_depend_on_the_images(specimens, tmp_path, ending):
    write(specimens, tmp_path / f"in{ending}")
    for name, images in (("with.txt", tmp_path / "data"), ("without.txt", None)):
        write(read(tmp_path / f"in{ending}", images), tmp_path / name)
    assert_array_equal(*(pd.read_csv(tmp_path / name, sep="\t", index_col=0) for name in ("with.txt", "without.txt")))


def test_slicer_s_fields(specimens, tmp_path):
    """SlicerMorph loads the file with pandas. The fields and their values are those of Slicer's schema 1.0.3."""
    write(specimens[1:2], tmp_path / "o.mrk.json")
    (markup,) = pd.read_json(tmp_path / "o.mrk.json")["markups"]
    table = pd.DataFrame(markup["controlPoints"])
    assert (markup["type"], markup["coordinateSystem"]) == ("Fiducial", "LPS") and "coordinateUnits" not in markup
    assert " ".join(table) == (
        "id label description associatedNodeID position orientation selected locked visibility positionStatus"
    )
    assert table["positionStatus"].tolist() == ["defined"] * 2 + ["undefined"] + ["defined"] * 3
    assert np.shape(table["orientation"].tolist()) == (6, 9)
    assert_array_equal(table["position"].tolist(), np.nan_to_num(np.pad(specimens[1].points, ((0, 0), (0, 1)))))


def test_slicer_s_own_points_come_back_in_their_rows(put, tmp_path):
    rows = "".join(f"{n},{n},2,3,0,0,0,1,1,1,0,F-{n},,\n" for n in (1, 3, 2))
    header = "# CoordinateSystem = RAS\n# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    source = pytest.importorskip("slicerio.markups").fcsv_to_markups_json(put("a.fcsv", header + rows))
    source.write_text(source.read_text("utf-8").replace("Fiducial", "Curve"), "utf-8")
    write(read(source), tmp_path / "o.mrk.json")
    (markup,) = json.loads((tmp_path / "o.mrk.json").read_bytes())["markups"]
    assert (markup["type"], markup["coordinateUnits"]) == ("Curve", "mm")
    assert [point["position"] for point in markup["controlPoints"]] == [[-1, -2, 3], [-3, -2, 3], [-2, -2, 3]]
    assert read(tmp_path / "o.mrk.json")[0].scheme.curves == (Curve((0, 1, 2)),)


def test_dlib_trains_from_our_xml(specimens, tmp_path):
    path = tmp_path / "out/o.xml"
    write([specimens[0], specimens[2]], path)
    assert 'file="../data/labeled-data/v/c.png"' in path.read_text("utf-8")
    dlib = pytest.importorskip("dlib")
    box = dlib.image_dataset_metadata.load_image_dataset_metadata(str(path)).images[0].boxes[0]
    assert [[box.parts[name].x, box.parts[name].y] for name in sorted(box.parts)] == specimens[0].points.tolist()
    options = dlib.shape_predictor_training_options()
    options.cascade_depth = options.num_trees_per_cascade_level = options.oversampling_amount = 1
    dlib.train_shape_predictor(str(path), str(tmp_path / "model.dat"), options)
    assert dlib.test_shape_predictor(str(path), str(tmp_path / "model.dat")) < 10


def test_pycocotools_scores_our_keypoints_as_their_own_truth(specimens, tmp_path):
    write(specimens, tmp_path / "o.json")
    truth = pytest.importorskip("pycocotools.coco").COCO(tmp_path / "o.json")
    assert truth.loadImgs(1) == [{"id": 1, "file_name": "ID07.png", "width": 500, "height": 300}]
    guesses = [
        {
            "image_id": row,
            "category_id": 1,
            "score": 1,
            "keypoints": np.pad(np.nan_to_num(one), ((0, 0), (0, 1))).ravel().tolist(),
        }
        for row, one in enumerate(specimens, 1)
    ]
    scores = pytest.importorskip("pycocotools.cocoeval").COCOeval(truth, truth.loadRes(guesses), "keypoints")
    scores.params.kpt_oks_sigmas = np.full(6, 0.001)
    scores.evaluate()
    assert_allclose([scores.ious[row, 1] for row in (1, 2, 3)], 1)


def test_deeplabcut_s_paths_and_scorer(specimens, tmp_path):
    """DeepLabCut loads the table with pandas, and takes the folder, the video and the file from its index."""
    first, second = specimens[0].image.parent / "CollectedData_ann.csv", tmp_path / "CollectedData_bo.csv"
    write(specimens, first)
    write([replace(one, image=None) for one in read(first)], second)
    for path, scorer in ((first, "ann"), (second, "bo")):
        table = pd.read_csv(path, index_col=[0, 1, 2], header=[0, 1, 2])
        assert table.index.tolist() == [("labeled-data", "v", one.name) for one in specimens]
        assert table.columns.names == ["scorer", "bodyparts", "coords"]
        assert_array_equal(table[scorer], np.reshape(specimens, (3, -1)))


def test_deeplabcut_s_individuals_keep_their_columns(specimens, tmp_path):
    named = [replace(one, object=i, attributes={"individual": f"m{i}"}) for one, i in zip(specimens, (2, 1, 2))]
    write(named, tmp_path / "o.dlc.csv")
    assert [(one.object, one.attributes["individual"]) for one in read(tmp_path / "o.dlc.csv")] == [
        (2, "m2"),
        (1, "m1"),
        (2, "m2"),
    ]
