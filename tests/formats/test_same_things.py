"""Placeholders, and landmarks or specimens that are spelt or listed more than once."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from fewmark import FewmarkError, read, write


@pytest.mark.parametrize("code", [-1, 0, -999, 9999])
def test_placeholders_are_missing(put_wide, wings, caplog, code):
    expected = wings.copy()
    for shapes, value in ((wings, code), (expected, np.nan)):
        shapes[1, 2] = shapes[4, [0, 5]] = shapes[6] = value
    assert_array_equal(read(put_wide(wings)), expected)
    assert code == 9999 or f"took {code},{code} as a placeholder, which makes 9 missing points" in caplog.text


def test_a_placeholder_among_negative_coordinates_is_told_by_its_place(put_wide, wings):
    rng = np.random.default_rng(0)
    solid = np.dstack([wings, wings[..., :1] * 0 + [[0], [30], [10], [60], [5], [90]]]) - 150
    shapes = np.array([Rotation.random(random_state=rng).apply(shape) for shape in solid])
    shapes[2] -= shapes[2, 4]  # a real point at the origin
    expected = shapes.copy()
    shapes[5, 1], expected[5, 1] = 0, np.nan
    assert_array_equal(read(put_wide(shapes)), expected)


def test_a_baseline_from_the_origin_is_real(put_wide, wings, caplog):
    for shapes in (wings - wings[:, :1], wings - wings[:, :1] + [[0, 0], *[[0, 50]] * 5]):
        assert_array_equal(read(put_wide(shapes)), shapes)
    assert not caplog.text


def test_spellings_of_a_name_are_one_landmark_unless_they_stand_side_by_side(put):
    rows = ["a,LM 01,1,2", "a,Po,3,4", "a,PO,5,6", "b,PO,15,16", "b,lm1,11,12", "b,Po,13,14"]
    head = "image,landmark,x,y\n"
    together = read(put("all.csv", head + "\n".join(rows)))
    apart = read([put("a.csv", head + "\n".join(rows[:3])), put("b.csv", head + "\n".join(rows[3:]))])
    for specimens in (together, apart):
        assert specimens[1].scheme.names == ("LM 01", "Po", "PO")
        assert specimens[1].points[:, 0].tolist() == [11, 13, 15]
    assert read(put("w.csv", "id,Tip_x,tip_y,a_x,a_y,A_x,A_y\ns,1,2,3,4,5,6\n"))[0].scheme.names == ("Tip", "a", "A")


def test_padded_parts_in_a_format_that_may_leave_some_out(put):
    boxes = "".join(
        f"<image file='{image}'><box><part name='{first}' x='1' y='2'/><part name='10' x='3' y='{y}'/></box></image>"
        for image, first, y in (("a.png", "02", 4), ("b.png", "2", 5))
    )
    specimens = read(put("a.xml", f"<dataset><images>{boxes}</images></dataset>"))
    assert_array_equal(specimens, [[[1, 2], [3, 4]], [[1, 2], [3, 5]]])


@pytest.mark.parametrize("spelling", ["w0.png", "./w0.png", "W0.PNG", "C:\\photos\\w0.png", "../photos/w0.png", "w0"])
@pytest.mark.parametrize("with_images", [False, True])
def test_a_specimen_listed_twice_is_one_or_is_refused(put, put_wide, wings, caplog, spelling, with_images):
    photos = put("photos/w0.png").parent if with_images else None
    put("photos/w1.png")
    names, shapes = ["w0.png", "w1.png", spelling], wings[[0, 1, 0]]
    assert [one.name for one in read(put_wide(shapes, names), photos)] == names[:2]
    assert "Left out 1 repeated specimen" in caplog.text and "line 4, as in" in caplog.text
    shapes[2, 3] += 2
    with pytest.raises(FewmarkError, match=r"line 4: .* is listed twice, with slightly different points: see .*line 2"):
        read(put_wide(shapes, names), photos)


def test_a_person_s_labels_overrule_a_prediction(put_wide, wings, tmp_path):
    labels = put_wide(wings[:1])
    found = read(put_wide(wings[:2] + 1, name="found.csv"))
    write([replace(one, sources=("predicted",) * 6) for one in found], tmp_path / "found.csv")
    assert_array_equal(read([tmp_path / "found.csv", labels]), [wings[1] + 1, wings[0]])


def test_namesakes_that_are_not_repeats(put, put_wide, wings):
    far = read(put_wide(wings[[0, 7]], ["a.png", "a.png"]))
    folders = read(put_wide(wings[[0, 0]], ["siteA/1.png", "siteB/1.png"]))
    replicates = read(put_wide(wings[[0, 1, 0, 1]] + np.arange(4)[:, None, None], ["p", "q", "p", "q"]))
    assert [[one.object for one in some] for some in (far, folders, replicates)] == [[1, 2], [1, 1], [1, 1, 2, 2]]


def tps(shapes, first=0):
    points = ("".join(f"{x} {y}\n" for x, y in shape) for shape in shapes)
    return "".join(f"LM=6\n{rows}ID={index}\n" for index, rows in enumerate(points, first))


def test_a_joined_file_beside_its_parts(put, wings, tmp_path):
    put("all.tps", tps(wings))
    put("left.tps", tps(wings[:3]))
    put("right.tps", tps(wings[3:], first=3))
    assert_array_equal(read(tmp_path), wings)
    put("more.tps", tps(wings[:2] + 1))  # its numbers start again, and mean other specimens
    assert [one.name for one in read(tmp_path)][-3:] == ["all/7", "more/0", "more/1"]


def particles(put, pattern, parts, subjects=("s1", "s2", "s3")):
    rng = np.random.default_rng(0)
    for part, shape in parts.items():
        for subject in subjects:
            rows = shape + rng.normal(0, 0.01, shape.shape)
            text = "\n".join(" ".join(map(str, row)) for row in rows)
            put(pattern.format(subject=subject, part=part) + "_local.particles", text)


@pytest.mark.parametrize(
    "pattern", ["{subject}_{part}", "{part}_{subject}", "{part}/{subject}", "{subject}_{part}_groomed"]
)
def test_a_subject_s_domains_are_one_specimen(put, tmp_path, pattern):
    femur, pelvis = np.random.default_rng(1).normal(size=(2, 12, 3))
    particles(put, pattern, {"femur": femur, "pelvis": pelvis})
    specimens = read(tmp_path)
    assert [one.name for one in specimens] == ["s1", "s2", "s3"]
    assert_allclose(specimens, [np.vstack([femur, pelvis])] * 3, atol=0.05)
    next(path for path in tmp_path.rglob("*.particles") if "s2" in path.name and "pelvis" in str(path)[-40:]).unlink()
    with pytest.raises(FewmarkError, match="has no file for its pelvis"):
        read(tmp_path)


def test_visits_are_not_domains_but_numbered_parts_are(put, tmp_path):
    shape = np.random.default_rng(1).normal(size=(12, 3))
    particles(put, "visits/{subject}_{part}", {"pre": shape, "post": shape * (1, 1.2, 1)})
    particles(put, "joint/{subject}_{part}", {"d1": shape, "d2": shape + 5})
    assert [np.shape(read(tmp_path / name)) for name in ("visits", "joint")] == [(6, 12, 3), (3, 24, 3)]


def test_tps_curves_are_spaced_across_files_as_within_one(put):
    rng = np.random.default_rng(0)
    curves = ["".join(f"{x} {y}\n" for x, y in rng.uniform(1, 9, (count, 2))) for count in (4, 9, 7, 5, 12)]
    records = [f"LM=1\n1 2\nCURVES=1\nPOINTS={rows.count(chr(10))}\n{rows}ID=s{i}\n" for i, rows in enumerate(curves)]
    apart = read([put("a.tps", "".join(records[:2])), put("b.tps", "".join(records[2:]))])
    assert_array_equal(apart, read(put("all.tps", "".join(records))))
    assert apart[0].scheme.curves[0].indices == tuple(range(1, 8))
