"""Formats whose files need more than the one dot of test_readers."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from roifile import ROI_TYPE, ImagejRoi

from fewmark import FewmarkError, read

POINTS = [[10.5, 6], [30, 8], [25, 20], [12, 22.25]]
NAN = [np.nan, np.nan]


def lines(pattern, points=POINTS):
    return "".join(pattern.format(*point, row=row, name="pqrs"[row - 1]) + "\n" for row, point in enumerate(points, 1))


@pytest.mark.parametrize(
    "text",
    [
        lines("{} {}"),
        lines("{},{}"),
        lines('"{}","{}"'),
        lines("{};{}").replace(".", ","),
        lines("{row}\t{}\t{}"),
        lines("{name} {} {}"),
        "4\n" + lines("  {}   {}"),
        "Left wing\n\n# by Ann\n" + lines("{}\t{}"),
        "V1 V2\n" + lines("{} {}"),
    ],
)
def test_plain_coordinates(put, text):
    (specimen,) = read(put("wing.txt", text))
    assert (specimen.name, specimen.points.tolist()) == ("wing", POINTS)


def test_plain_coordinates_in_3d_and_in_blocks(put, tmp_path, caplog):
    assert read(put("a.xyz", lines("{} {} 7")))[0].points[3].tolist() == [12, 22.25, 7]
    assert [one.name for one in read(put("b.txt", lines("{} {}") + "\n" + lines("{1} {0}")))] == ["b-1", "b-2"]
    assert [one.name for one in read(put("c.txt", lines("ann {} {}") + lines("bo {1} {0}")))] == ["ann", "bo"]
    put("d.tps", "LM=1\n1 2\n")
    assert len(read(tmp_path)) == 1 and "a.xyz" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#DIV/0! 3\n" + lines("{} {}"), "line 1: .* is neither a title nor a point"),
        (lines("{} {}") + "4 5 6\n", "line 5: '4 5 6' is not a point"),
        ("5\n" + lines("{} {}"), "declares 5 points, but 4"),
        ("mass,length\n" + lines("{},{}"), "no format that fewmark knows"),
    ],
)
def test_plain_text_that_is_unclear(put, text, message):
    with pytest.raises(FewmarkError, match=message):
        read(put("a.txt", text))


def stereomorph(title, rows, more=""):
    settings = f"type=matrix rownames=TRUE colnames=FALSE nrow={len(rows)} ncol={rows[0].count(chr(9))} as.numeric=TRUE"
    return (
        f"<shapes type=list>\n{more}\t<{title} {settings} >\n\t\t"
        + "\n\t\t".join(rows)
        + f"\n\t</{title}>\n</shapes>\n"
    )


def test_stereomorph(put, caplog):
    more = "<scaling type=vector length=1 >0.05</scaling>\n<scaling.units type=vector >cm</scaling.units>\n"
    curves = "<curves.pixel type=list>\n</curves.pixel>\n"
    first = put("a.txt", stereomorph("landmarks.pixel", ["left eye\t10\t6", "tip\t3\t4"], more + curves))
    a, b = read([first, put("b.txt", stereomorph("landmarks.pixel", ["tip\t5\t7"]))])
    assert (a.scheme.names, a.scale, a.unit, b.scale) == (("left eye", "tip"), 0.05, "cm", None)
    assert_array_equal([a, b], [[[10, 6], [3, 4]], [NAN, [5, 7]]])
    assert "left out its curves" in caplog.text
    assert_array_equal(read(put("c.txt", stereomorph("landmarks", ["p\t1\t2\t3"]))), [[[1, 2, 3]]])
    early = stereomorph("landmarks.scaled", ["p\t1\t-2"]).replace("nrow=1 ncol=2", "")
    assert_array_equal(read(put("d.txt", early)), [[[1, 2]]])


def test_cvat(put, caplog):
    def export(*shapes):
        images = "".join(f"<image name='{name}.png'>{inside}</image>" for name, inside in zip("ab", shapes))
        return put("a.xml", f"<annotations><version>1.1</version>{images}</annotations>")

    def dot(label, place, more=""):
        return f"<points label='{label}' points='{place}' {more}/>"

    skeleton = f"<skeleton>{dot('p', '10,6')}{dot('q', '1,1', 'outside=' + repr('1'))}"
    (specimen,) = read(export(f"<box/>{skeleton}<attribute name='sex'>f</attribute></skeleton>"))
    assert_array_equal(specimen.points, [[10, 6], NAN])
    assert specimen.attributes == {"sex": "f"} and "kinds of shape: box" in caplog.text
    assert_array_equal(
        read(export(dot("q", "3,4") + dot("p", "1,2"), dot("q", "5,6"))), [[[1, 2], [3, 4]], [NAN, [5, 6]]]
    )
    with pytest.raises(FewmarkError, match=r"has 2 landmarks where .* has 3"):
        read(export(dot("w", "1,2;3,4;5,6"), dot("w", "1,2;5,6")))


@pytest.mark.parametrize(
    ("keypoints", "second", "source"),
    [
        ("0.25 0.2 2 0 0 0", NAN, None),
        ("0.25 0.2 0.5 0.4", [20, 12], None),
        ("0.25 0.2 0.5 0.4 0.3 0.3", [20, 12], None),
        ("0.25 0.2 0.99 0.5 0.4 0.01", NAN, "predicted"),
        ("0.25 0.2 0.99 0.5 0.4 0.95 0.9", [20, 12], "predicted"),
    ],
)
def test_yolo_pose(put, keypoints, second, source):
    put("labels/classes.txt", "wing\n")
    labels = put("labels/train/a.txt", f"0 0.4 0.3 0.4 0.3 {keypoints}\n").parents[1]
    (specimen,) = read(labels, put("images/train/a.png").parents[1])
    assert_allclose(specimen.points[:2], [[10, 6], second])
    assert (specimen.name, specimen.sources and specimen.sources[0]) == ("train/a.png", source)


def test_yolo_s_layout_may_need_its_settings(put):
    path = put("labels/a.txt", "0 0.5 0.5 1 1 0.25 0.2 0.9 0.5 0.4 0.8\n")
    with pytest.raises(FewmarkError, match="2 values or 3"):
        read(path)
    put("data.yaml", "kpt_shape: [2, 3]\n")
    assert_array_equal(read(path), [[[0.25, 0.2], [0.5, 0.4]]])


def test_sleap_keeps_frames_and_tracks(put):
    head = "track,frame_idx,instance.score,a.score,a.x,a.y,b.score,b.x,b.y\n"
    specimens = read(put("v.csv", head + "fly2,5,0.9,0.8,1,2,0.1,3,4\nfly1,9,,,5,6,,7,8\nfly2,9,0.9,0.8,9,2,0.7,3,4\n"))
    assert [(one.name, one.object, bool(one.sources)) for one in specimens] == [
        ("5", 2, True),
        ("9", 1, False),
        ("9", 2, True),
    ]
    assert_array_equal(specimens[:2], [[[1, 2], NAN], [[5, 6], [7, 8]]])


def test_napari_s_last_axis_is_x(put):
    (flat,) = read(put("a.csv", "index,axis-0,axis-1,label\n" + lines("{row},{1},{0},{name}")))
    assert (flat.points.tolist(), flat.scheme.names) == (POINTS, tuple("pqrs"))
    stack = read(put("b.csv", "index,axis-0,axis-1,axis-2\n" + lines("{row},0,{1},{0}") + lines("{row},1,{1},{0}")))
    assert [(one.name, one.points.tolist()) for one in stack] == [("b-0", POINTS), ("b-1", POINTS)]


def test_napari_s_voxels_become_millimetres(put, tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    path = put("a.csv", "index,axis-0,axis-1,axis-2\n0,1,2,3\n1,0,1,1\n")
    assert read(path)[0].frame == "voxel"
    volume = sitk.Image(4, 4, 4, sitk.sitkUInt8)
    volume.SetSpacing((1, 2, 5))
    volume.SetOrigin((10, 20, 30))
    sitk.WriteImage(volume, tmp_path / "a.nrrd")
    assert_allclose(read(path)[0].points[0], volume.TransformIndexToPhysicalPoint((3, 2, 1)))


def test_meshlab_s_points_pair_with_their_mesh(put):
    dots = "<point x='1' y='2' z='3' active='1' name='tip'/><point x='0' y='0' z='0' active='0' name='base'/>"
    mesh = put("skull.ply", "")
    (specimen,) = read(put("skull_picked_points.pp", f"<!DOCTYPE PickedPoints><PickedPoints>{dots}</PickedPoints>"))
    assert (specimen.image, specimen.scheme.names) == (mesh, ("tip", "base"))
    assert_array_equal(specimen.points, [[1, 2, 3], [np.nan] * 3])


def test_points_inside_imagej_s_tiffs(put, tmp_path, caplog):
    roi = ImagejRoi.frompoints(np.array(POINTS))
    roi.roitype = ROI_TYPE.POINT
    for name, told in {"a": {"ROI": roi.tobytes(), "unit": "mm"}, "b": {"Overlays": [roi.tobytes()]}, "c": {}}.items():
        tifffile.imwrite(
            tmp_path / f"{name}.tif", np.zeros((30, 40), np.uint8), imagej=True, metadata=told, resolution=(4, 4)
        )
    a, b = read(tmp_path)
    assert_array_equal([a, b], [POINTS] * 2)
    assert (a.image, a.scale, a.unit, b.scale) == (tmp_path / "a.tif", 0.25, "mm", None) and "c.tif" in caplog.text
    put("labels.csv", "image,landmark,x,y\nc.tif,1,1,2\n")
    assert [one.name for one in read(tmp_path)] == ["c.tif"]


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        (" ,Label,X,Y\n" + lines("{row},w.png:0020-001{row},{},{}"), ["w.png"], "1"),
        ("Label,X,Y\n" + lines("w.png:0020-001{row},{},{}"), ["w.png"], "1"),
        (" ,Label,X,Y\n" + lines("{row},w.png:{name},{},{}"), ["w.png"], "p"),
        (" ,Label,X,Y\n" + lines("{row},w.png:left,{},{}") + lines("{row},w.png:right,{1},{0}"), ["w.png"] * 2, "1"),
        (" ,Label,X,Y,Slice\n" + lines("{row},s.tif:u,{},{},1") + lines("{row},s.tif:v,{1},{0},2"), ["u", "v"], "1"),
        (" ,Label,X,Y,Slice\n" + lines("{row},Stack:u,{},{},1") + lines("{row},Stack:v,{1},{0},2"), ["u", "v"], "1"),
        (" ,Label,X,Y,Slice\n" + lines("{row},s.tif,{},{},1") + lines("{row},s.tif,{1},{0},2"), ["s-1", "s-2"], "1"),
    ],
)
def test_labels_in_imagej_s_results(put, text, names, first):
    specimens = read(put("Results.csv", text))
    assert [one.name for one in specimens] == names
    assert (specimens[0].points.tolist(), specimens[0].scheme.names[0]) == (POINTS, first)


def test_morpho_s_table_and_a_scale_that_was_never_set(put):
    assert_array_equal(read(put("a.txt", "id.string\tX1\tX2\tX4\tX3\np\t1\t2\t4\t3\n")), [[[1, 2], [3, 4]]])
    assert [one.scale for one in read(put("a.tps", "LM=1\n1 2\nSCALE=0.1\nLM=1\n3 4\nSCALE=0\n"))] == [0.1, None]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.png", (4, 3)), ("a.h5", "\x89HDF\0\0\0\0"), ("a.xml", "<svg/>"), ("a.json", "[]"), ("a.md", "Some words.")],
)
def test_a_file_that_is_not_read_is_told_which_are(put, name, content):
    with pytest.raises(FewmarkError, match=f"{name}: .* fewmark reads TPS, .*CVAT") as refusal:
        read(put(name, content))
    assert "Excel" not in str(refusal.value)
