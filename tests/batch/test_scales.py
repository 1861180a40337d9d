from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

import fewmark
from fewmark.batch import locate_each, locate_to_file
from fewmark.batch.scales import match_scales

IMAGES = {"a.jpg": "/photos/a.jpg", "b.jpg": "/photos/b.jpg", "c.jpg": "/photos/c.jpg"}


@pytest.mark.parametrize("given", ["0.02mm", "0,02 mm", "20µm", "2e-3 CM/pixel", "50px/mm", "500 pixels per cm", 0.02])
def test_one_scale_however_it_is_written(given):
    assert match_scales(given, IMAGES, 2) == pytest.approx(dict.fromkeys(IMAGES, 0.02))


@pytest.mark.parametrize("given", ["0.02", "0mm", "-1mm", "0px/mm", "3px", "2 furlongs", "1mm/cm", "mm", float("nan")])
def test_a_scale_needs_a_size_and_a_unit(given):
    with pytest.raises(fewmark.FewmarkError, match="with its unit"):
        match_scales(given, IMAGES, 2)


@pytest.mark.parametrize(
    "table",
    [
        "image,scale,unit\na.jpg,0.02,mm\nb.jpg,40,um\nother.jpg,1,mm\n",
        "Scales\n\nFile;Scale (mm/px)\nD:\\photos\\A.JPG;0,02\nD:\\photos\\b.jpg;0,04\nc.jpg;NA\n",
        "specimen\tscale\na\t0.02mm\nb\t25 px/mm\nb\t0.04 mm\nc\t\n",
        "px_per_mm,image\n50,a.jpg\n25,b.jpg\n",
    ],
)
def test_a_table_of_scales_as_people_save_it(tmp_path, table):
    (tmp_path / "scales.csv").write_text(table)
    assert match_scales(str(tmp_path / "scales.csv"), IMAGES, 2) == pytest.approx({"a.jpg": 0.02, "b.jpg": 0.04})


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image,scale\na.jpg,0.02\n", "line 2.*with its unit"),
        ("image,scale\na.jpg,1mm\na.jpg,2mm\n", "line 3.*another scale"),
        ("image,scale,px/mm\na.jpg,1mm,2\n", "Keep one of the columns"),
        ("image,scale\nz.jpg,1mm\n", "names none"),
        ("image,size\na.jpg,1mm\n", "not a table of scales"),
    ],
)
def test_an_unclear_table_of_scales_is_refused(tmp_path, table, cause):
    (tmp_path / "scales.csv").write_text(table)
    with pytest.raises(fewmark.FewmarkError, match=cause):
        match_scales(tmp_path / "scales.csv", IMAGES, 2)


def test_a_given_scale_comes_before_a_stated_one_and_moves_no_point(cli, leaves, photos):
    pixels = np.asarray(PIL.Image.open(photos / "0.png"))
    for name in ("a.tif", "b.tif"):
        tifffile.imwrite(name, pixels, imagej=True, resolution=(10, 10), metadata={"unit": "mm"})
    PIL.Image.fromarray(pixels).save("c.jpg", dpi=(300, 300))
    Path("scales.csv").write_text("image,scale\na.tif,20um\n")
    done = cli("locate", leaves.model, "a.tif", "b.tif", "c.jpg", "--fast", "--scale", "scales.csv", "-o", "found.csv")
    a, b, c = fewmark.read("found.csv")
    assert [(one.scale, one.unit) for one in (a, b, c)] == [(0.02, "mm"), (0.1, "mm"), (None, None)]
    assert np.array_equal(a.points, b.points) and "no scale for b.tif, c.jpg" in done.err
    (result,) = locate_each(leaves.locator, "c.jpg", scale="0.5mm", fast=True)
    assert result.specimens[0].scale == 0.5 and np.allclose(result.specimens[0].points, c.points, atol=1e-3)
    with pytest.raises(fewmark.FewmarkError, match="also an input"):
        locate_to_file(leaves.model, "a.tif", "scales.csv", scale="scales.csv", force=True)


@pytest.mark.parametrize("row", ['"1,250",px/mm', '"1,250 px/mm",'])
def test_a_comma_that_may_mark_thousands_is_not_taken_for_decimals(tmp_path, row):
    (tmp_path / "scales.csv").write_text(f"image,scale,unit\na.jpg,980,px/mm\nb.jpg,{row}\n")
    with pytest.raises(fewmark.FewmarkError, match=r"line 3.*decimals or thousands"):
        match_scales(tmp_path / "scales.csv", IMAGES, 2)
    with pytest.raises(fewmark.FewmarkError, match="decimals or thousands"):
        match_scales("1,250px/mm", IMAGES, 2)
    (tmp_path / "scales.csv").write_text("image;scale\na.jpg;1,250 mm\n")
    assert match_scales(tmp_path / "scales.csv", IMAGES, 2) == {"a.jpg": 1.25}
