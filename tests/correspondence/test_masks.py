"""Masks as people save them: dark on white, or as 3D Slicer's segmentations."""

import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
from scipy import ndimage

from fewmark.correspondence import correspond
from fewmark.data.regions import measure, region_names
from fewmark.errors import FewmarkError
from fewmark.image.grid import Image
from fewmark.image.masks import on_grid, read_mask, write_mask
from fewmark.image.segments import read_segments

DISC = np.hypot(*(np.indices((80, 100)) - np.array([40, 20])[:, None, None])) < 25  # cut by the left edge


@pytest.mark.parametrize("ending", ["png", "jpg", "tif", "gif"])
@pytest.mark.parametrize(("colour", "blur"), [((0, 0, 0), 0), ((0, 0, 0), 0.7), ((200, 0, 0), 0), ((0, 0, 200), 0.7)])
def test_a_dark_object_on_white_is_the_object(tmp_path, ending, colour, blur):
    cover = ndimage.gaussian_filter(1.0 * DISC, blur * (ending != "gif"))[..., None]
    PIL.Image.fromarray(np.rint(255 + cover * np.subtract(colour, 255)).astype(np.uint8)).save(tmp_path / f"a.{ending}")
    labels = read_mask(tmp_path / f"a.{ending}").pixels
    assert len(np.unique(labels)) == 2 and np.sum((labels > 0) != DISC) < 60


def test_greys_on_white_stay_apart(tmp_path):
    values = np.where(DISC, np.where(np.arange(100) < 20, 0, 90), 255).astype(np.uint8)
    PIL.Image.fromarray(values).save(tmp_path / "a.png")
    labels = read_mask(tmp_path / "a.png").pixels
    assert np.array_equal(labels > 0, DISC) and len(np.unique(labels)) == 3


def ball(x, radius):
    return radius > np.linalg.norm(np.indices((24, 24, 48)).T - [12, 12, x], axis=-1).T


BIG, SMALL = ball(14, 9), ball(34, 6)


def segmentation(path, layers, segments, crop=np.s_[0:, 0:, 0:]):
    """segments: (name, layer, value); the last two None as before Slicer 4.11."""
    values = np.stack(layers, axis=-1).astype(np.uint8)[crop]
    origin = ",".join(str(part.start) for part in crop[::-1])
    several = len(layers) > 1
    lines = ["NRRD0004", "type: unsigned char", f"dimension: {3 + several}", "space: left-posterior-superior"]
    lines += [f"sizes: {' '.join(map(str, values.shape[::-1][1 - several :]))}", "encoding: raw"]
    lines += [f"space directions: {'none ' * several}(1,0,0) (0,1,0) (0,0,1)", f"space origin: ({origin})"]
    lines += [f"kinds: {'list ' * several}domain domain domain"]
    for number, (name, layer, value) in enumerate(segments):
        lines += [f"Segment{number}_ID:=Segment_{number}", f"Segment{number}_Name:={name}"]
        lines += [f"Segment{number}_Layer:={layer}", f"Segment{number}_LabelValue:={value}"] * (layer is not None)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes("\n".join([*lines, "", ""]).encode() + values.tobytes())
    return path


def test_segments_are_matched_by_name_however_they_are_stored(tmp_path):
    seg, crop = tmp_path / "seg", np.s_[3:22, 2:23, 4:41]
    segmentation(seg / "a.seg.nrrd", [BIG + 2 * SMALL], [("big bône", 0, 1), ("small", 0, 2)])
    segmentation(seg / "b.seg.nrrd", [SMALL + 2 * BIG], [("Small", 0, 1), ("big_bône", 0, 2)], crop)
    segmentation(seg / "c.seg.nrrd", [SMALL, BIG], [("small", 0, 1), ("big bône", 1, 1)], crop)
    segmentation(seg / "d.seg.nrrd", [SMALL, BIG], [("small", None, None), ("big bône", None, None)])
    (tmp_path / "img").mkdir()
    for name in "abcd":
        sitk.WriteImage(sitk.GetImageFromArray(BIG * 1.0), tmp_path / f"img/{name}.nrrd")
    result = correspond(seg, tmp_path / "img", points=300)
    assert region_names(result.scheme) == {1: "big bône", 2: "small"}
    for name, specimen in zip("abcd", result.specimens):
        assert specimen.name == f"{name}.nrrd"
        assert measure(result.scheme, specimen.points) == pytest.approx({1: BIG.sum(), 2: SMALL.sum()}, rel=0.08)
        whole = on_grid(read_mask(seg / f"{name}.seg.nrrd", region_names(result.scheme)), Image(BIG, np.eye(4)))
        assert np.array_equal(whole.pixels, BIG + 2 * SMALL)


def test_a_smaller_segment_lies_on_top(tmp_path):
    path = segmentation(tmp_path / "a.seg.nrrd", [ball(14, 4), BIG], [("core", 0, 1), ("all", 1, 1)])
    assert np.array_equal(read_mask(path).pixels, 2 * BIG - ball(14, 4))


def test_a_segmentation_of_another_place_is_refused(tmp_path):
    segmentation(tmp_path / "seg/a.seg.nrrd", [BIG], [("big", 0, 1)])
    elsewhere = sitk.GetImageFromArray(BIG * 1.0)
    elsewhere.SetOrigin([200, 0, 0])
    sitk.WriteImage(elsewhere, tmp_path / "a.nrrd")
    with pytest.raises(FewmarkError, match=r"a\.seg\.nrrd: lies at"):
        correspond(tmp_path / "seg", tmp_path)


def test_a_saved_mask_keeps_the_names(tmp_path):
    write_mask(3 * BIG + 7 * SMALL, Image(BIG, np.eye(4)), tmp_path / "a.seg.nrrd", {3: "bône", 7: "two\nlines"})
    assert read_segments(tmp_path / "a.seg.nrrd") == [("bône", 0, 3), ("two lines", 0, 7)]
    assert np.array_equal(read_mask(tmp_path / "a.seg.nrrd").pixels, 3 * BIG + 7 * SMALL)
