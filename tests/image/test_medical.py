import json
import locale

import numpy as np
import PIL.Image
import pytest
import SimpleITK
from scipy import ndimage
from scipy.spatial.transform import Rotation

from fewmark.errors import FewmarkError
from fewmark.image.grid import Image
from fewmark.image.masks import check_same_grid, read_mask, write_mask
from fewmark.image.read import as_image, is_series, read_image

VOXELS = np.random.default_rng(0).integers(1, 900, (7, 18, 19)).astype(np.int16)
DISC = np.hypot(*(np.indices((60, 70)) - 30)) < 17


def oblique():
    image = SimpleITK.GetImageFromArray(VOXELS)
    image.SetSpacing((0.5, 0.8, 2.5))
    image.SetOrigin((-11, 20, 3))
    image.SetDirection(Rotation.from_rotvec([0.3, 1.1, -0.4]).as_matrix().ravel().tolist())
    return image


def write_series(folder, image, series="1.2.3", tilt=0.0, ending=".dcm"):
    folder.mkdir(exist_ok=True)
    axes = np.reshape(image.GetDirection(), (3, 3))
    writer, before = SimpleITK.ImageFileWriter(), locale.setlocale(locale.LC_ALL)
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    for z in range(image.GetDepth()):
        plane = image[:, :, z]
        position = image.TransformIndexToPhysicalPoint((0, 0, z)) + tilt * z * axes[:, 1]
        tags = {
            "0008|0060": "CT",
            "0020|000e": series,
            "0020|0032": "\\".join(f"{value:.6f}" for value in position),
            "0020|0037": "\\".join(f"{value:.8f}" for value in axes.T[:2].ravel()),
        }
        for tag, value in tags.items():
            plane.SetMetaData(tag, value)
        writer.SetFileName(str(folder / f"{series}.{z * 3 % 7}{ending}"))
        writer.Execute(plane)
    locale.setlocale(locale.LC_ALL, before)  # the DICOM writer leaves the whole process in ASCII
    return folder


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", "series", "bare series"])
def test_oblique_anisotropic_volumes(tmp_path, ending):
    path = tmp_path / f"a{ending}"
    if "series" in ending:
        assert is_series(write_series(path, oblique(), ending="" if "bare" in ending else ".dcm"))
    else:
        SimpleITK.WriteImage(oblique(), str(path))
    image = read_image(path)
    assert np.array_equal(image.pixels, VOXELS)
    assert np.allclose(
        image.to_coordinates(np.array([3, 4, 5])), oblique().TransformIndexToPhysicalPoint((3, 4, 5)), atol=1e-4
    )
    with pytest.raises(FewmarkError, match="is 3-D"):
        as_image(path)


def test_a_tilted_gantry_shears_the_grid(tmp_path):
    image = read_image(write_series(tmp_path / "a", oblique(), tilt=0.4))
    plain = as_image(oblique(), 3)
    assert np.linalg.norm(image.affine[:3, 2] - plain.affine[:3, 2]) == pytest.approx(0.4, abs=1e-4)


def test_a_series_with_a_gap_or_a_second_series_is_refused(tmp_path):
    (write_series(tmp_path / "gap", oblique()) / "1.2.3.2.dcm").unlink()
    with pytest.raises(FewmarkError, match="unevenly spaced"):
        read_image(tmp_path / "gap")
    for series in ("1.2.3", "1.2.4"):
        write_series(tmp_path / "two", oblique(), series)
    with pytest.raises(FewmarkError, match="2 DICOM series"):
        read_image(tmp_path / "two")


def test_real_radiographs_and_slices(shared):
    assert not is_series(shared / "formats/dicom")
    expected = json.loads((shared / "formats/expected.json").read_bytes())
    expected = expected.get("files", expected)
    ct = read_image(shared / "formats/dicom/ct_anisotropic.dcm")
    assert ct.spacing == pytest.approx(expected["dicom/ct_anisotropic.dcm"]["PixelSpacing"][::-1])
    radiograph = read_image(shared / "formats/dicom/cr_monochrome1.dcm")
    assert radiograph.pixels[0, 0] == radiograph.pixels.max()  # the lowest stored value is the brightest
    assert radiograph.spacing == (0.1, 0.1)


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_volumes_cut_short_are_named(tmp_path, ending):
    path = tmp_path / f"cut{ending}"
    SimpleITK.WriteImage(oblique(), str(path))
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(FewmarkError, match=path.name):
        read_image(path)


def test_a_compressed_nifti_is_not_confused_with_its_neighbour(tmp_path):
    SimpleITK.WriteImage(oblique(), str(tmp_path / "a.nii.gz"))
    SimpleITK.WriteImage(oblique() * 0, str(tmp_path / "a.nii"))
    assert np.array_equal(read_image(tmp_path / "a.nii.gz").pixels, VOXELS)


@pytest.mark.parametrize("ending", [".nii.gz", ".NII", ".nrrd", ".mha"])
def test_a_written_mask_lies_on_its_image(tmp_path, ending):
    image = as_image(oblique(), 3)
    write_mask(VOXELS % 3, image, tmp_path / f"m{ending}")
    mask = read_mask(tmp_path / f"m{ending}")
    assert np.array_equal(mask.pixels, VOXELS % 3) and np.allclose(mask.affine, image.affine, atol=1e-5)
    assert [path.name for path in tmp_path.iterdir()] == [f"m{ending}"]


def test_grids_may_differ_in_axis_order_but_not_in_place():
    image = as_image(oblique(), 3)
    check_same_grid(as_image(SimpleITK.DICOMOrient(oblique(), "SAL"), 3), image, "mask", "image")
    with pytest.raises(FewmarkError, match="mask: its grid"):
        check_same_grid(Image(image.pixels, image.affine + np.eye(4, k=3)), image, "mask", "image")


def palette(indices, colours):
    picture = PIL.Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(colours)
    return picture


@pytest.mark.parametrize(
    ("ending", "picture"),
    [
        ("png", PIL.Image.fromarray(DISC)),
        ("png", PIL.Image.fromarray(DISC.astype(np.uint8))),
        ("png", PIL.Image.fromarray(DISC * np.uint8(255))),
        ("png", PIL.Image.fromarray(DISC * np.uint16(65535))),
        ("png", PIL.Image.fromarray(ndimage.uniform_filter(DISC * np.uint8(255), 3))),
        ("png", PIL.Image.fromarray(DISC[..., None] * np.uint8([200, 0, 0]))),
        ("png", PIL.Image.fromarray(DISC[..., None] * np.uint8([0, 0, 0, 255]))),
        ("png", palette(DISC, [0, 0, 0, 128, 0, 0])),
        ("png", palette(~DISC, [255, 255, 255, 0, 0, 0])),
        ("jpg", PIL.Image.fromarray(DISC * np.uint8(255))),
        ("tif", PIL.Image.fromarray(np.where(DISC, 1, np.nan).astype(np.float32))),
        ("tif", PIL.Image.fromarray(np.where(DISC, 0.9, 0.02).astype(np.float32))),
    ],
)
def test_every_way_to_store_one_region(tmp_path, ending, picture):
    picture.save(tmp_path / f"m.{ending}")
    labels = read_mask(tmp_path / f"m.{ending}").pixels
    assert labels.max() == 1 and (labels != DISC).sum() <= 8


@pytest.mark.parametrize("values", [(1, 2), (128, 255), (300, 7), (0xFF0000, 0x00FF00)])
def test_several_labels_survive(tmp_path, values):
    labels = DISC * np.where(np.arange(70) < 30, *values)
    write_mask(labels, Image(labels, np.eye(3)), tmp_path / "m.png")
    assert np.array_equal(read_mask(tmp_path / "m.png").pixels, labels)


@pytest.mark.parametrize("ending", ["png", "jpg"])
def test_a_photograph_is_no_mask(tmp_path, ending):
    PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 50), np.uint8)).save(tmp_path / f"a.{ending}")
    with pytest.raises(FewmarkError, match="not a mask"):
        read_mask(tmp_path / f"a.{ending}")
