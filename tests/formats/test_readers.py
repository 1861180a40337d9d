import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from fewmark import FewmarkError, read
from fewmark.data.scheme import Curve

NAN = [np.nan, np.nan]


def dlib(*boxes):
    parts = ("".join(f"<part name='{name}' x='{x}' y='{y}'/>\n" for name, x, y in box) for box in boxes)
    return (
        "<dataset><images><image file='dot.png'>\n"
        + "".join(f"<box>\n{some}</box>" for some in parts)
        + "</image></images></dataset>"
    )


def labelme(*dots, others=(), image="dot.png"):
    shapes = [
        {"label": name, "points": [[x, y]], "shape_type": "point", "group_id": group} for name, x, y, group in dots
    ]
    return {"shapes": [*shapes, *others], "imagePath": image}


def coco(*keypoints):
    annotations = [{"id": 7, "image_id": 3, "category_id": 1, "keypoints": one} for one in keypoints]
    categories = [{"id": 1, "keypoints": ["a", "b"]}]
    return {"images": [{"id": 3, "file_name": "dot.png"}], "annotations": annotations, "categories": categories}


def markup(labels, positions, **settings):
    points = [{"label": label, "position": position} for label, position in zip(labels, positions)]
    return {"type": "Fiducial", "controlPoints": points, **settings}


# The first point is the pixel in column 10 and row 6 of a 40 x 30 image; the second is not placed.
DOTS = {
    "long.csv": "image,landmark,x,y\ndot.png,1,10,6\ndot.png,2,,\n",
    "wide.csv": "id,x1,y1,x2,y2\ndot.png,10,6,NA,NA\n",
    "named.csv": "file,sex,tip.y,tip.x,base.y,base.x\ndot.png,f,6,10,,\n",
    "morphoj.txt": "dot\t10\t6\t9999\t9999\t1\t1\t2\t2\n",
    "a.tps": "LM=2\n10 24\n-1 -1\nIMAGE=C:\\My photos\\DOT.PNG\n",
    "tps.txt": "lm = 2\n10,0 24,0\nnan nan\nimage = dot.png\n",
    "a.nts": '"comment\n1 1L 4 1 -999 DIM=2\ndot\n10 6\n-999-999\n',
    "morphologika.txt": "[Individuals]\n1\n[landmarks]\n2\n[dimensions]\n2\n"
    "[names]\ndot\n[rawpoints]\n'dot\n10 6\n9999 9999\n",
    "dot.pts": "version: 1\nn_points: 2\n{\n11 7\nnan nan\n}\n",
    "a.asf": "# head\n2\n0 4 0.25 0.2 0 0 1\n0 4 nan nan 1 0 1\ndot.png\n",
    "dot.ljson": {"version": 2, "landmarks": {"points": [[6, 10], [None, None]]}},
    "dot.png.ljson": {"version": 1, "groups": [{"landmarks": [{"point": [6, 10]}, {"point": [None, None]}]}]},
    "a.xml": dlib([(0, 10, 6)], [(0, 1, 1), (1, 2, 2)]),
    "coco.json": coco([10, 6, 1, 0, 0, 0]),
    "labelme.json": labelme(("a", 10, 6, 1), ("b", 1, 1, 2), ("a", 2, 2, 2)),
    "dlc.csv": "scorer,,,me,me,me,me\nbodyparts,,,a,a,b,b\ncoords,,,x,y,x,y\nlabeled-data,v,dot.png,10,6,,\n",
}


@pytest.mark.parametrize("name", DOTS)
@pytest.mark.parametrize("beside", [False, True])
def test_a_dot_lands_on_the_same_pixel_and_an_unplaced_one_is_missing(put, name, beside):
    image = put("dot.png" if beside else "photos/dot.png")
    specimen = read(put(name, DOTS[name]), None if beside else image.parent)[0]
    assert_allclose(specimen.points[:2], [[10, 6], NAN])
    assert (specimen.name, specimen.image, specimen.frame) == ("dot.png", image, "image")


def test_pts_may_count_from_zero(put):
    assert_array_equal(read(put("dot.pts", DOTS["dot.pts"]), pts_origin=0)[0].points[0], [11, 7])


def selection(points, name, kind=ROI_TYPE.POINT):
    roi = ImagejRoi.frompoints(np.array(points), name=name)
    roi.roitype = kind
    return roi


def test_imagej_points_alone_and_in_the_manager_s_zip(tmp_path):
    roiwrite(tmp_path / "a.roi", selection([[10.25, 6.5], [3, 4]], "a"))
    assert_array_equal(read(tmp_path / "a.roi"), [[[10.25, 6.5], [3, 4]]])
    roiwrite(tmp_path / "b.zip", [selection([[10, 6]], "tip"), selection([[3, 4]], "base")])
    (specimen,) = read(tmp_path / "b.zip")
    assert specimen.scheme.names == ("tip", "base") and specimen.points.tolist() == [[10, 6], [3, 4]]
    for size in (10, 66):
        (tmp_path / "cut.roi").write_bytes((tmp_path / "a.roi").read_bytes()[:size])
        with pytest.raises(FewmarkError, match="cut short"):
            read(tmp_path / "cut.roi")


def test_ras_and_lps_are_the_same_points(put):
    unplaced = {"label": "b", "position": [0, 0, 0], "positionStatus": "undefined"}
    lps, ras = (
        markup("a", [[1, 2, 3]]),
        markup("a", [[-1e3, -2e3, 3e3]], coordinateSystem="RAS", coordinateUnits=["um", "UCUM", "micrometer"]),
    )
    rows = 'p,{},3,0,0,0,1,1,1,0,"a","one, two",,2,0\nq,0,0,0,0,0,0,1,1,1,0,b,,,0,0\n'
    paths = [
        *(
            put(f"{i}.mrk.json", {"markups": [one | {"controlPoints": [*one["controlPoints"], unplaced]}]})
            for i, one in enumerate((lps, ras))
        ),
        put("2.fcsv", "# CoordinateSystem = 0\n" + rows.format("-1,-2")),
        put("3.fcsv", "# CoordinateSystem = LPS\n" + rows.format("1,2")),
        put("4.csv", "label,r,a,s,defined\nb,0,0,0,0\na,-1,-2,3,1\n"),
    ]
    assert_allclose(read(paths), [[[1, 2, 3], [np.nan] * 3]] * 5)


def test_slicer_s_automatic_labels_and_curves(put):
    line = [[1, 0, 0], [2, 0, 0], [3, 0, 0]]
    files = {"a": ["F-1", "F-2", "F-3"], "b": ["skull_7-1", "skull_7-9", "skull_7-3"]}
    paths = [put(f"{name}.mrk.json", {"markups": [markup(labels, line)]}) for name, labels in files.items()]
    paths.append(put("c.mrk.json", {"markups": [markup(["G_3", "G_2", "G_1"], line)]}))
    assert_array_equal(read(paths), [line] * 3)
    both = {"markups": [markup(files["a"], line), markup(["CC-1", "CC-2", "CC-3"], line, type="ClosedCurve")]}
    assert read(put("d.mrk.json", both))[0].scheme.curves == (Curve((3, 4, 5), True),)


@pytest.mark.parametrize("kind", ["csv", "xml", "json"])
def test_parts_are_matched_by_name_sorted_as_numbers_and_objects_stay_apart(put, kind):
    rng = np.random.default_rng(0)
    objects = [[(name, name, owner) for name in rng.permutation(12).tolist()] for owner in (1, 2)]
    content = {
        "csv": "image,landmark,x,y,object\n"
        + "".join(f"a,{n},{x},{y},{y}\n" for pair in zip(*objects) for n, x, y in pair),
        "xml": dlib(*objects),
        "json": labelme(*((str(n), x, y, y) for one in objects for n, x, y in one)),
    }
    specimens = read(put(f"a.{kind}", content[kind]))
    assert specimens[0].scheme.names == tuple(map(str, range(12)))
    assert [one.object for one in specimens] == [1, 2]
    assert_array_equal(specimens, [[[name, owner] for name in range(12)] for owner in (1, 2)])


def test_labelme_objects_by_rectangle_or_not_at_all(put):
    dots = [("a", 1, 1, None), ("a", 21, 1, None), ("b", 25, 5, None), ("b", 10.5, 5, None)]
    boxes = [{"label": "r", "shape_type": "rectangle", "points": [[x + 10, 10], [x, 0]]} for x in (0, 20)]
    assert_array_equal(read(put("a.json", labelme(*dots, others=boxes))), [[[1, 1], [10.5, 5]], [[21, 1], [25, 5]]])
    with pytest.raises(FewmarkError, match="group ID"):
        read(put("a.json", labelme(*dots)))


def test_labelme_loses_no_point_to_its_type_in_silence(put, caplog):
    def with_shape(kind, *points):
        return put("a.json", labelme(("a", 1, 2, None), others=[{"label": "b", "shape_type": kind, "points": points}]))

    assert_array_equal(read(with_shape("Point ", [3, 4])), [[[1, 2], [3, 4]]])
    for kind in ("piont", None):
        with pytest.raises(FewmarkError, match=f"'b' has the unknown shape_type {kind!r}"):
            read(with_shape(kind, [3, 4]))
    assert_array_equal(read(with_shape("cuboid", [3, 4], [5, 6])), [[[1, 2]]])
    assert "unknown shape_type 'cuboid'" in caplog.text


def test_tps_missing_points_scales_and_ids(put):
    text = (
        "LM=3\n-1 -1\n-1 -2\n-1.0 -1.0\nID=7\nSCALE=0,5\n" + "LM=3\n1 1\n2 2\n3 3\nID=7\n" + "LM=3\n1 1\n2 2\n3 4\n" * 2
    )
    specimens = read(put("a.tps", text + "LM=0\nIMAGE=later.jpg\n"))
    assert_array_equal(specimens[0].points, [NAN, [-1, -2], NAN])
    assert [(one.name, one.object) for one in specimens] == [
        ("7", 1),
        ("7", 2),
        ("a-3", 1),
        ("a-4", 1),
        ("later.jpg", 1),
    ]
    assert [one.scale for one in specimens] == [0.5, None, None, None, None]
    assert specimens[1].points[0, 0] == 1 and np.isnan(specimens[4].points).all()


def test_tps_curves_of_unequal_length_are_spaced_alike(put, caplog):
    text = "LM=0\nCURVES=1\nPOINTS=2\n0 0\n4 0\nLM=0\nCURVES=1\nPOINTS=3\n0 0\n1 0\n6 0\n"
    assert_array_equal(np.array(read(put("a.tps", text)))[..., 0], [[0, 2, 4], [0, 3, 6]])
    assert "evenly spaced" in caplog.text


def test_tps_is_flipped_for_all_records_or_none(put):
    put("a.png")
    specimens = read(put("a.tps", "LM=1\n1 2\nIMAGE=a.png\nLM=1\n1 2\nIMAGE=b.png\n"))
    assert [(one.frame, one.points[0, 1]) for one in specimens] == [("y-up", 2)] * 2


@pytest.mark.parametrize(
    "body",
    [
        "1 2L 4L 0\na b\nx1 y1 x2 y2\n1 2 3 4 5 6 7 8",
        "1 2B 4 0\na 1 2 3 4\nb 5 6\n7 8",
        "1 2e 4 0\n1 2 3 4 a\n5 6 7 8 b",
    ],
)
def test_nts_labels_in_each_place(put, body):
    specimens = read(put("a.nts", body))
    assert [one.name for one in specimens] == ["a", "b"]
    assert_array_equal(specimens, np.arange(1, 9).reshape(2, 2, 2))


def test_dimensions_that_the_numbers_do_not_show_must_be_given(put):
    path = put("a.txt", "a b;1;5;2;4;6;3;5;1;4;2;3;7\n")
    with pytest.raises(FewmarkError, match="6 points in 2-D or 4 in 3-D"):
        read(path)
    assert read(path, dimensions=3)[0].points.shape == (4, 3)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffImage;Landmark;X;Y\r\na;1;1,5;2\r\n;;;\r\na;2;3;4,25\r\n",
        "Wings, x and y of the left side\n\nspecimen\tlandmark\tx (px)\ty (px)\t\na\t2\t3\t4.25\t\na\t1\t1.5\t2\t\n",
        'y, x, "landmark", image, notes\n"2","1,5", 1, a \n"4,25",3,2,a,"two\nlines"\n',
        "image,landmark,x,y,z\ra,1,1.5,2,\rimage,landmark,x,y,z\r# a remark\ra,2,3,4.25,\r",
        '"","specimen","landmark","x","y"\n"1","a",1,1.5,2\n"2","a",2,3,4.25\n',
        "image,landmark,x,y\na,2.0,3,4.25\na,1.0,1.5,2\n",
        "id,x,y\n2,3,4.25\n1,1.5,2\n",
        '"","V1","V2","V3","V4"\n"a",1.5,2,3,4.25\n',
        "x y\n1.5 2\n3 4.25\n",
    ],
)
def test_tables_as_people_save_them(put, text):
    (specimen,) = read(put("a.csv", text))
    assert (specimen.name, specimen.scheme.names) == ("a", ("1", "2"))
    assert_array_equal(specimen.points, [[1.5, 2], [3, 4.25]])


HEAD = "image,landmark,x,y\n"
BILLION = "1000000000"
REFUSALS = [
    ("a.tps", "LM=1\n1 2\nID=1\nSCALE=\n", "line 4: SCALE= is empty"),
    ("a.tps", "LM=1\n1 2\nSCALE=-2\n", "line 3: SCALE= is '-2'"),
    ("a.tps", "LM=1\n1 2\nLM=2\n1 2\n", "line 3: declares 2 points, but 1"),
    ("a.tps", "LM=1\n1 2\n3 4\n", "line 1: declares 1 points, but 2"),
    ("a.tps", "LM=1\n1 2\nLM=2\n1 2\n3 4\n", "line 3: has 2 landmarks"),
    ("a.tps", "LM=2\n1 2\n3", "line 3: '3' is not a point"),
    ("a.tps", "LM=1\n1 2\nID=1\n3 4\n", "line 4: '3 4' belongs to no"),
    ("a.tps", "LM=0\nCURVES=2\nPOINTS=1\n1 2\n", "line 2: declares 2 curves"),
    ("a.tps", "LM=0\nIMAGE=a.jpg\n", "line 1: holds no landmark"),
    ("a.tps", f"LM={BILLION}\n1 2\n", "line 1: claims 1000000000"),
    ("a.pts", f"version: 1\nn_points: {BILLION}\n{{\n", "line 2: claims"),
    ("a.pts", f"Version 1.0\n{BILLION}\nS0 1 2 3\n", "line 2: claims"),
    ("a.pts", "n_points: 2\n{\n1 2\n}\n", "line 1: declares 2"),
    ("a.pts", "n_points: 1\n{\n1 2", "line 3: the closing brace"),
    ("a.nts", f"1 {BILLION} 3 0\n1 2 3\n", "line 1: claims"),
    ("a.nts", f"1 1 {BILLION} 0\n1 2 3\n", "line 1: claims"),
    ("a.nts", "1 2 4 0\n1 2 3 4\n5 6\n", "line 1: declares 8 values"),
    ("a.asf", f"{BILLION}\n0 0 .1 .1 0 0 0\na.jpg\n", "line 1: claims"),
    ("a.asf", "2\n0 0 .1 .1 0 0 0\n0 0 .1", "line 3: has 3 fields"),
    ("a.txt", f"[individuals]\n1\n[landmarks]\n{BILLION}\n[dimensions]\n3\n[rawpoints]\n", "line 4: claims"),
    ("a.txt", "[individuals]\n2\n[landmarks]\n1\n[dimensions]\n2\n[rawpoints]\n1 2\n", "line 7: declares 2"),
    ("a.txt", "a,1,2,3,4,5,6,7,8\nb,1,2,3", "line 2: has 4 cells"),
    ("a.txt", "id,a,b,c,d,e,f,g,h\nb,1,2,3,4,5,6,7,8\n", "holds no landmark"),
    ("a.txt", "1.5,2,3,4,5,6,7,8,9\n", "has no header"),
    ("a.particles", "1 2 3\n4 5", "line 2: '4 5' is not a point"),
    ("a.fcsv", "# CoordinateSystem = LPS\n0,1,2", "line 2: has 3 of 14"),
    ("a.fcsv", "# CoordinateSystem = 2\n0,1,2,3,0,0,0,1,1,1,0,a,,", "neither RAS nor LPS"),
    ("a.xml", "<dataset>\n<images>\n<image file=", "line 3: is cut short"),
    ("a.xml", "<!DOCTYPE d [<!ENTITY a 'b'>]><dataset/>", "declares an entity"),
    ("a.xml", dlib([(1, 2, 3), (1, 4, 5)]), "line 4: the box already has"),
    ("a.json", '{"shapes":\n[{"label', "line 2: is cut short"),
    ("a.json", "[" * 5000, "nested too deeply"),
    ("a.json", {"shapes": [{"shape_type": "point"}]}, "is not laid out as labelme"),
    ("a.json", coco([1, 2, 2]), "annotation 7: has 3 numbers"),
    ("a.json", coco([0] * 6), "holds no landmark"),
    ("a.csv", "", "holds no landmark"),
    ("a.csv", HEAD, "line 1: holds no landmark"),
    ("a.csv", HEAD + "a,1,1,2\na,2,3", "line 3: has 3 cells"),
    ("a.csv", HEAD + "a,1,1,5,2,5\n", "line 2: has 6 cells"),
    ("a.csv", HEAD + "a,1,1,2\n\na,2,3,\n", "line 4: the point lacks a coordinate"),
    ("a.csv", HEAD + "a,1,1,2\na,2,3 px,4\n", "line 3: '3 px' is not a number"),
    ("a.csv", "image;landmark;x;y\na;1;987,5;2\na;2;1.234;2\n", "line 3: the point in '1.234' could mark"),
    ("a.csv", "id,x1,y1,x2,y2\na,1,2,3,4\nTotal,1,2,3,4\n", "line 3: the 'Total' row"),
    ("a.csv", HEAD + "a,1,inf,2\n", "line 2: 'inf' is not a number"),
    ("a.csv", HEAD + 'a,1,"1,234",987\n', "line 2: the comma in '1,234' could mark"),
    ("a.csv", HEAD + "a,1,1,2\na,1,3,4\n", "line 3: landmark '1' of 'a' is already on line 2"),
    ("a.csv", HEAD + "a,1,1,2\na,2,3,4\nb,1,1,2\n", "line 4: 'b' has 1 landmark where .* lacks '2'"),
    ("a.csv", HEAD + "a,1,1,2\nb,tip,1,2\n", "line 3: 'b' .* lacks '1' and adds 'tip'"),
    ("a.csv", HEAD + "a,1,1,2\n,2,3,4\n", "line 3: the image column"),
    ("a.csv", "image,landmark,x,y,scale\na,1,1,2,1\na,2,1,2,2\n", "line 3: the scale differs"),
    ("a.csv", "image,landmark,x,y,source\na,1,1,2,guessed\n", "line 2: the source column"),
    ("a.csv", "id,x1,y1,x2,y2,x3\na,1,2,3,4,5\n", "line 1: landmark '3' lacks a column"),
    ("a.csv", "scorer,m,m\nbodyparts,a,a\ncoords,x,y\na.png,1", "line 4: has 2 cells"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSALS, ids=[f"{row[0]} {row[2]}" for row in REFUSALS])
def test_bad_files_are_refused_by_line(put, name, content, message):
    with pytest.raises(FewmarkError, match=f"{name}.*{message}"):
        read(put(name, content))


@pytest.mark.parametrize("name", DOTS)
def test_a_file_cut_anywhere_or_missing_a_character_never_crashes(put, name):
    text = put(name, DOTS[name]).read_text("utf-8")
    refused = 0
    for damaged in (one for cut in range(len(text)) for one in (text[:cut], text[:cut] + text[cut + 1 :])):
        try:
            read(put(name, damaged))
        except FewmarkError as error:
            assert name in str(error)
            refused += 1
    assert refused


def test_files_past_the_limit_are_refused(put):
    path = put("a.tps", "")
    with path.open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(FewmarkError, match="limit of 1 GiB"):
        read(path)


def test_a_folder_of_files_pairs_with_nested_images(put, tmp_path, caplog):
    for index, site in enumerate(("siteA", "siteB")):
        put(f"photos/{site}/1.png")
        put(f"pts/{site}/1.pts", f"n_points: 1\n{{\n{index + 1} 1\n}}\n")
        put(f"json/{site}/1.json", labelme(("a", index, 0, None), image="1.png"))
    put("pts/groups.csv", "specimen,group\n1,a\n")
    for folder in ("pts", "json"):
        specimens = read(tmp_path / folder, tmp_path / "photos")
        assert [(one.name, one.points[0, 0]) for one in specimens] == [("siteA/1.png", 0), ("siteB/1.png", 1)]
    assert "groups.csv" in caplog.text
    assert [one.name for one in read(tmp_path / "json")] == ["siteA/1.png", "siteB/1.png"]
    put("pts/all.csv", HEAD + "a,1,1,2\n")
    with pytest.raises(FewmarkError, match="several formats"):
        read(tmp_path / "pts")


def test_of_shapeworks_pairs_the_local_one_is_read(put, tmp_path):
    put("a_local.particles", "1 2 3\n")
    put("a_world.particles", "4 5 6\n")
    assert [(one.name, one.points[0, 0]) for one in read(tmp_path)] == [("a", 1)]


def test_files_are_joined_by_name_with_their_statuses(put):
    first = put("a.csv", HEAD + "a,tip,1,1\na,base,2,2\n")
    second = read([first, put("b.csv", "image,landmark,x,y,source\na,base,9,2,predicted\na,tip,1,1,\n")])[1]
    assert (second.object, second.sources, second.points[0, 0]) == (2, ("placed", "predicted"), 1)
    with pytest.raises(FewmarkError, match=r"c\.csv, line 2.*lacks 'base'"):
        read([first, put("c.csv", HEAD + "c,tip,1,1\n")])
