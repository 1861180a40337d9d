import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal

from fewmark import read

TPS = "LM=3\n10 24\n5 5\n9 1\nIMAGE=a.png\nSCALE=0.5\nLM=3\n1 1\n2 5\n9 3\nIMAGE=b.png\n"
ASF = "1\n0 4 0.25 0.2 0 0 0\na.png\n"


@pytest.fixture
def photos(put):
    put("photos/b.png")
    return put("photos/a.png").parent


@pytest.mark.parametrize(
    ("name", "text", "out"), [("a.tps", TPS, "o.csv"), ("a.tps", TPS, "o.txt"), ("a.asf", ASF, "o.csv")]
)
def test_a_frame_stays_on_record_until_the_images_come(cli, put, photos, tmp_path, name, text, out):
    assert cli("convert", put(name, text), "-o", tmp_path / out).code == 0
    assert_array_equal(read(tmp_path / out)[0].points, read(tmp_path / name)[0].points)
    assert_array_equal(read(tmp_path / out, photos)[0].points[0], [10, 6])


@pytest.mark.parametrize(
    ("name", "text", "out", "message"),
    [
        *(("a.tps", TPS, f"o{ending}", "mirrored") for ending in (".pts", ".xml", ".json", ".mrk.json", ".dlc.csv")),
        ("a.csv", "image,landmark,x,y\na.png,1,1,2\n", "o.tps", "mirrored"),
        ("a.asf", ASF, "o.txt", "stretched"),
        ("a.particles", "1 2 3\n", "o.xml", "cannot hold 3-D"),
        ("a.tps", TPS, "o.xlsx", "Use one of .csv"),
    ],
)
def test_what_would_come_out_wrong_is_refused(cli, put, tmp_path, name, text, out, message):
    result = cli("convert", put(name, text), "-o", tmp_path / out)
    assert result.code == 1 and message in result.err
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_only_its_own_unedited_output_is_overwritten(cli, put, tmp_path):
    source, out = put("a.tps", TPS), tmp_path / "o.csv"
    assert "also an input" in cli("convert", source, "-o", source).err
    assert [cli("convert", source, "-o", out).code for _ in range(2)] == [0, 0]
    out.write_text("mine")
    assert cli("convert", source, "-o", out).code == 1 and out.read_text("utf-8") == "mine"


def test_a_folder_of_outputs_obeys_the_same_rules(cli, put, photos, tmp_path):
    out = tmp_path / "o.pts"
    assert cli("convert", put("a.tps", TPS), "--images", photos, "-o", out).code == 0
    assert "also an input" in cli("convert", out, "-o", out).err
    shorter = put("b.tps", TPS.split("SCALE")[0])
    assert cli("convert", shorter, "--images", photos, "-o", out).code == 0
    assert [one.name for one in read(out)] == ["a.png"]
    put("o.pts/a.png.pts", "mine")
    assert cli("convert", shorter, "--images", photos, "-o", out).code == 1
    assert (out / "a.png.pts").read_text("utf-8") == "mine"


def test_curves_travel_beside_the_table(cli, put, tmp_path):
    source = put("a.tps", "LM=1\n1 2\nOUTLINES=1\nPOINTS=3\n1 1\n2 2\n3 1\n")
    assert [cli("convert", source, "-o", tmp_path / "a.csv").code for _ in range(2)] == [0, 0]
    assert read(tmp_path / "a.csv")[0].scheme.curves[0].indices == (1, 2, 3)


def test_convert_loads_no_heavy_library(put, tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "fewmark",
        "convert",
        put("a.tps", TPS),
        "-o",
        tmp_path / "o.csv",
    ]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "numpy" in imported and not any(name in imported for name in ("numba", "matplotlib", "scipy"))


@pytest.mark.parametrize("ending", [".tps", ".pts"])
def test_a_tables_curves_do_not_stop_a_format_that_drops_names(cli, put, photos, tmp_path, ending):
    labels = put("in.csv", "image,landmark,x,y\na.png,tip,1,2\na.png,base,5,9\na.png,side,8,3\n")
    put("in.curves.json", [{"landmarks": ["tip", "side"]}])
    for name in ("x.csv", f"x{ending}"):
        assert cli("convert", labels, "--images", photos, "-o", tmp_path / name).code == 0
    assert read(tmp_path / "x.csv")[0].scheme.curves[0].indices == (0, 2)
    (other,) = read(tmp_path / f"x{ending}")
    assert other.points[:, 0].tolist() == [1, 5, 8] and not other.scheme.curves


@pytest.mark.parametrize(("name", "text"), [("x.tps", TPS), ("x.csv", "image,landmark,x,y\na,1,1,2\na,2,3,4\n")])
def test_a_slip_in_a_files_own_curves_is_named(cli, put, tmp_path, name, text):
    put("x.curves.json", [{"landmarks": ["1", "22"]}])
    result = cli("convert", put(name, text), "-o", tmp_path / "out.csv")
    assert result.code == 1 and "x.curves.json, entry 1: there is no landmark '22'" in result.err


def test_a_new_table_does_not_inherit_the_curves_of_the_one_that_it_replaces(cli, put, tmp_path):
    put("a.curves.json", [{"landmarks": ["1", "2"]}])
    for name in ("a.csv", "b.csv"):
        assert cli("convert", put(name, "id,x1,y1,x2,y2\nw,1,2,3,5\n"), "-o", tmp_path / "out.csv").code == 0
        assert (tmp_path / "out.curves.json").exists() == (name == "a.csv")
