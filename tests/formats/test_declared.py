"""Whatever a file says about its points is honoured."""

import numpy as np
import PIL.Image
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from fewmark import FewmarkError, read, write
from fewmark.image.read import read_image

NAN = [np.nan, np.nan]


def stating(width, height):
    """Files with one point at (10, 6), on a picture of the size given."""
    image = {"id": 1, "file_name": "a.png", "width": width, "height": height}
    dot = {"label": "p", "shape_type": "point", "points": [[10, 6]]}
    size = f"width='{width}' height='{height}'"
    return {
        "coco.json": {"images": [image], "annotations": [{"image_id": 1, "keypoints": [10, 6, 2]}]},
        "labelme.json": {"shapes": [dot], "imagePath": "a.png", "imageWidth": width, "imageHeight": height},
        "cvat.xml": f"<annotations><image name='a.png' {size}><points label='p' points='10,6'/></image></annotations>",
        "dlib.xml": f"<dataset><images><image file='a.png' {size}><box><part name='p' x='10' y='6'/></box></image>"
        "</images></dataset>",
        "a.pts": f"version: 2\nn_points: 1\nimage_size_x: {width}\nimage_size_y: {height}\n{{\n11 7\n}}\n",
        "a.csv": f"image,landmark,x,y,image_width,image_height\na.png,p,10,6,{width},{height}\n",
    }


@pytest.mark.parametrize("name", stating(0, 0))
def test_a_stated_size_rescales_the_points_or_is_refused(put, tmp_path, caplog, name):
    photos = put("photos/a.png", (40, 30)).parent
    assert_array_equal(read(put(name, stating(40, 30)[name]), photos), [[[10, 6]]])
    assert not caplog.text
    path = put(name, stating(20, 15)[name])
    assert_array_equal(read(path, photos), [[[20, 12]]])
    assert "labelled at 20 x 15" in caplog.text
    write(read(path), tmp_path / "later.csv")
    assert_array_equal(read(tmp_path / "later.csv", photos), [[[20, 12]]])
    with pytest.raises(FewmarkError, match=r"labelled at 30 x 30 pixels, but .* has 40 x 30"):
        read(put(name, stating(30, 30)[name]), photos)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_dlib_s_points_are_on_the_stored_pixels(put, tmp_path, orientation):
    picture, exif = PIL.Image.new("L", (40, 30)), PIL.Image.Exif()
    picture.putpixel((10, 6), 255)
    exif[274] = orientation
    picture.save(tmp_path / "a.jpg", exif=exif, quality=100)
    upright = read_image(tmp_path / "a.jpg").grey
    dot = np.unravel_index(upright.argmax(), upright.shape)[::-1]
    specimens = read(put("a.xml", stating(0, 0)["dlib.xml"].replace("a.png", "a.jpg")))
    assert_array_equal(specimens, [[dot]])
    write(specimens, tmp_path / "out.xml")
    assert 'x="10" y="6"' in (tmp_path / "out.xml").read_text("utf-8")
    if orientation > 4:  # any file that states the stored size was made without the turn
        assert_array_equal(read(put("b.csv", stating(40, 30)["a.csv"].replace("a.png", "a.jpg"))), [[dot]])


def test_dlib_s_untrue_encoding_and_ignored_boxes(put, caplog):
    boxes = "<box><part name='p' x='1' y='2'/></box><box ignore='1'><part name='p' x='5' y='5'/></box>"
    head = "<?xml version='1.0' encoding='ISO-8859-1'?><dataset><images>"
    path = put("a.xml", f"{head}<image file='élytre.png'>{boxes}</image></images></dataset>")
    assert [(one.name, one.image) for one in read(path)] == [("élytre.png", None)]
    assert "1 specimen marked `ignore`" in caplog.text


def test_y_may_count_from_the_bottom(cli, put, tmp_path):
    path, photos = put("a.csv", "id,X0,Y0,X1,Y1\na.png,10,24,3,0\n"), put("photos/a.png").parent
    assert cli("convert", path, "--y-up", "--images", photos, "-o", tmp_path / "o.csv").code == 0
    assert_array_equal(read(tmp_path / "o.csv"), [[[10, 6], [3, 30]]])
    assert read(path, y_up=True)[0].frame == "y-up"


@pytest.mark.parametrize(
    "text",
    [
        "image,landmark,x (µm),y (µm)\na,1,1000,2000\na,2,3000,5000\n",
        "image,landmark,x_um,y_um\na,1,1000,2000\na,2,3000,5000\n",
        "image,landmark,x,y\n,,microns,microns\na,1,1000,2000\na,2,3000,5000\n",
        "id,x1 [um],y1 [um],x2 [um],y2 [um]\na,1000,2000,3000,5000\n",
        "id,scale,unit,x1,y1,x2,y2\na,10,um,100,200,300,500\n",
        "image,landmark,x,y,scale (um/px)\na,1,100,200,10\na,2,300,500,10\n",
    ],
)
def test_units_in_a_table(put, text):
    (specimen,) = read(put("a.csv", text))
    assert (specimen.unit, specimen.physical_points().tolist()) == ("um", [[1000, 2000], [3000, 5000]])


def test_lengths_reach_pixels_only_where_the_image_states_their_size(put, tmp_path):
    path = put("a.csv", "image,landmark,x (mm),y (mm)\na,1,1,3\n")
    with pytest.raises(FewmarkError, match="is in mm, and its image doesn't state"):
        read(path, put("plain/a.png").parent)
    (tmp_path / "tif").mkdir()
    options = {"imagej": True, "resolution": (0.01, 0.005), "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "tif/a.tif", np.zeros((30, 40), np.uint8), **options)
    (specimen,) = read(path, tmp_path / "tif")
    assert_allclose([specimen.points, specimen.physical_points()], [[[10, 15]], [[1, 3]]])


def test_a_table_in_ras_micrometres_meets_a_volume_in_lps_millimetres(put):
    path = put("a.csv", "specimen,landmark,x,y,z,unit,coordinate_system\na,1,1000,2000,3000,um,RAS\n")
    assert_allclose(read(path, put("volumes/a.nrrd", "").parent), [[[-1, -2, 3]]])
    assert_allclose(read(path, put("meshes/a.ply", "").parent), [[[-1000, -2000, 3000]]])
    put("meshes/a.nrrd", "")
    assert read(path, path.parent / "meshes")[0].name == "a.nrrd"


TRACKED = {
    "dlc.csv": "scorer,m,m,m,m,m,m,m,m,m\nbodyparts,a,a,a,b,b,b,c,c,c\ncoords,x,y,likelihood,x,y,likelihood,x,y,"
    "likelihood\n7,10,6,0.98,3,4,0.01,-1,-1,-1\n",
    "wide.csv": "id,a_x,a_y,a_conf,b_x,b_y,b_conf,c_x,c_y,c_conf\n7,10,6,0.98,3,4,0.01,0,0,0\n",
    "long.csv": "id,landmark,x,y,likelihood\n7,a,10,6,0.98\n7,b,3,4,0.01\n7,c,5,5,0.3\n",
    "coco.json": {
        "images": [{"id": 1, "file_name": "7"}],
        "annotations": [{"image_id": 1, "keypoints": [10, 6, 0.98, 3, 4, 0.01, 0, 0, 0]}],
    },
}


@pytest.mark.parametrize("name", TRACKED)
def test_a_tracker_s_points_are_predicted_and_its_unlikely_ones_missing(put, caplog, name):
    (specimen,) = read(put(name, TRACKED[name]))
    assert_array_equal(specimen.points, [[10, 6], NAN, NAN])
    assert specimen.sources == ("predicted",) * 3 and "took 2 points with a" in caplog.text


def test_a_person_s_flags_leave_points_placed(put):
    (specimen,) = read(put("a.csv", "image,landmark,x,y,visible,score\na,1,10,6,TRUE,5\na,2,3,4,FALSE,5\n"))
    assert_array_equal(specimen.points, [[10, 6], NAN])
    assert (specimen.sources, specimen.attributes) == (None, {"score": "5"})


def test_frames_of_several_videos_stay_apart(put):
    paths = [
        put(f"{video}.csv", TRACKED["dlc.csv"].replace("10,6", place)) for video, place in (("u", "1,2"), ("v", "8,9"))
    ]
    assert [(one.name, one.object) for one in read(paths)] == [("u/7", 1), ("v/7", 1)]
