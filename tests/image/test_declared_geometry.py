"""What DICOM, NRRD and NIfTI files declare, in files that SimpleITK did not write."""

import struct

import numpy as np
import pytest
import SimpleITK
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from fewmark.errors import FewmarkError
from fewmark.image.masks import write_mask
from fewmark.image.read import is_series, read_image, stated_spacing

VOXELS = np.random.default_rng(0).integers(1, 900, (12, 8, 10)).astype(np.uint16)
AXIAL = [1, 0, 0, 0, 1, 0]


def item(**attributes):
    data = Dataset()
    data.update(attributes)
    return data


def dicom(path, pixels, kind=uid.CTImageStorage, **attributes):
    data = item(SOPClassUID=kind, SOPInstanceUID=uid.generate_uid(), SeriesInstanceUID="1.2.3", **attributes)
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.set_pixel_data(pixels, "MONOCHROME2", 16)
    data.save_as(path, enforce_file_format=True)
    return path


def series(folder, heights, changes=None):
    for index, z in enumerate(heights):
        place = {"ImagePositionPatient": [0, 0, z], "ImageOrientationPatient": AXIAL, "PixelSpacing": [0.5, 0.7]}
        dicom(folder / f"{index}.dcm", VOXELS[index], **place | (changes or {}).get(index, {}))
    return folder


def enhanced(folder, positions, slopes=None):
    frames = [item(PlanePositionSequence=[item(ImagePositionPatient=list(place))]) for place in positions]
    for frame, slope in zip(frames, slopes or ()):
        frame.PixelValueTransformationSequence = [item(RescaleSlope=slope, RescaleIntercept=-10 * slope)]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=AXIAL)],
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.7])],
    )
    pixels = VOXELS[: len(frames)].squeeze()
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    return dicom(folder / "a.dcm", pixels, uid.EnhancedCTImageStorage, **groups)


@pytest.mark.parametrize(
    ("heights", "cause"),
    [
        ([0, 1, 2, 3, 4, 5, 6.125, 7.25, 8.375, 9.5, 10.625], "unevenly spaced"),
        ([0, 2, 4, 10, 16], "unevenly spaced"),
        ([0, 2, 4, 0, 2, 4], "time series"),
    ],
)
def test_slices_off_an_even_grid_are_refused(tmp_path, heights, cause):
    with pytest.raises(FewmarkError, match=cause):
        read_image(series(tmp_path, heights))
    with pytest.raises(FewmarkError, match=cause):
        read_image(enhanced(tmp_path, [(0, 0, z) for z in heights]))


def test_rounding_loses_no_slice_and_a_scout_is_none(tmp_path):
    jitter = {"ImageOrientationPatient": [1, 0.0011, 0, -0.0011, 1, 0], "PixelSpacing": [0.5006, 0.7]}
    scout = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}
    image = read_image(series(tmp_path, [0, 0.63, 1.25, 1.88, 2.5, 40], {3: jitter, 4: jitter, 5: scout}))
    assert np.array_equal(image.pixels, VOXELS[:5]) and image.pitches == pytest.approx((0.7, 0.5, 0.625))


def test_an_odd_or_damaged_last_slice_is_not_dropped(tmp_path):
    with pytest.raises(FewmarkError, match=r"0\.dcm and 4\.dcm differ"):
        read_image(series(tmp_path, range(5), {4: {"PixelSpacing": [1, 1]}}))
    last = series(tmp_path, range(5)) / "4.dcm"
    last.write_bytes(last.read_bytes()[:400])
    assert is_series(tmp_path)
    with pytest.raises(FewmarkError, match=r"4\.dcm: is damaged"):
        read_image(tmp_path)


def test_frames_are_ordered_placed_and_rescaled_each_by_its_own_header(tmp_path):
    order, slopes = np.array([2, 0, 3, 1]), np.array([2, 1, 0.5, 3])
    image = read_image(enhanced(tmp_path, [(5, 0.5 * k, 2 * k) for k in order.tolist()], slopes.tolist()))
    assert np.allclose(image.pixels[order], (VOXELS[:4] - 10.0) * slopes[:, None, None])
    assert np.allclose(image.to_coordinates(np.array([1, 2, 3])), [5.7, 2.5, 6])


def test_a_film_is_no_volume(tmp_path):
    path = dicom(tmp_path / "a.dcm", VOXELS, uid.XRayAngiographicImageStorage, FrameTime=40)
    with pytest.raises(FewmarkError, match=r"12 frames.*time series"):
        read_image(path)


def test_wherever_a_dicom_picture_states_its_spacing(tmp_path):
    def spacing(path):
        assert stated_spacing(path) == read_image(path).spacing
        return stated_spacing(path)

    region = item(PhysicalUnitsXDirection=3, PhysicalUnitsYDirection=3, PhysicalDeltaX=0.07, PhysicalDeltaY=0.05)
    assert spacing(enhanced(tmp_path, [(0, 0, 0)])) == (0.7, 0.5)
    assert spacing(dicom(tmp_path / "a.dcm", VOXELS[0], uid.SecondaryCaptureImageStorage)) is None
    default = {"NominalScannedPixelSpacing": [1, 1]}
    assert spacing(dicom(tmp_path / "a.dcm", VOXELS[0], uid.SecondaryCaptureImageStorage, **default)) is None
    for kind, attributes in [
        (uid.ComputedRadiographyImageStorage, {"PixelSpacing": "", "ImagerPixelSpacing": [0.5, 0.7]}),
        (uid.SecondaryCaptureImageStorage, {"NominalScannedPixelSpacing": [0.5, 0.7]}),
        (uid.UltrasoundImageStorage, {"SequenceOfUltrasoundRegions": [region]}),
    ]:
        assert spacing(dicom(tmp_path / "a.dcm", VOXELS[0], kind, **attributes)) == pytest.approx((0.7, 0.5))


def nrrd(folder, pixels, *fields):
    sizes = " ".join(map(str, pixels.shape[::-1]))
    lines = ["NRRD0005", "type: ushort", f"dimension: {pixels.ndim}", f"sizes: {sizes}", "endian: little"]
    (folder / "a.nrrd").write_bytes("\n".join([*lines, "encoding: raw", *fields, "", ""]).encode() + pixels.tobytes())
    return folder / "a.nrrd"


def nifti(folder, pixels, unit, steps, origin):
    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)
    struct.pack_into("<8h", header, 40, 3, *pixels.shape[::-1], 1, 1, 1, 1)
    struct.pack_into("<2h", header, 70, 512, 16)
    struct.pack_into("<9f", header, 76, 1, *steps, 1, 1, 1, 1, 352)
    struct.pack_into("<B", header, 123, unit)
    struct.pack_into("<h", header, 254, 1)
    struct.pack_into("<12f", header, 280, *np.column_stack([np.diag(steps), origin]).ravel())
    header[344:348] = b"n+1\0"
    (folder / "a.nii").write_bytes(header + pixels.tobytes())
    return folder / "a.nii"


@pytest.mark.parametrize(
    ("fields", "spacing"),
    [
        ([], None),
        (["spacings: nan nan"], None),
        (["spacings: 1 1"], (1, 1)),
        (["spacings: 2 3", 'units: "microns" "cm"'], (0.002, 30)),
        (["spacings: 1 1", 'units: "pixel" "pixel"'], None),
    ],
)
def test_a_flat_nrrd_has_the_spacing_that_it_states(tmp_path, fields, spacing):
    path = nrrd(tmp_path, VOXELS[0], *fields)
    assert read_image(path).spacing == stated_spacing(path) == (spacing and pytest.approx(spacing))


def test_other_flat_files_gain_no_spacing(tmp_path):
    header = b"NDims = 2\nDimSize = 10 8\nElementType = MET_USHORT\nElementDataFile = LOCAL\n"
    (tmp_path / "a.mha").write_bytes(header + VOXELS[0].tobytes())
    assert read_image(tmp_path / "a.mha").spacing is None
    assert read_image(nifti(tmp_path, VOXELS[:1], 0, (1, 1, 1), (0, 0, 0))).spacing is None
    assert read_image(nifti(tmp_path, VOXELS[:1], 2, (1, 1, 1), (0, 0, 0))).spacing == (1, 1)


def test_volumes_in_micrometres_come_in_millimetres(tmp_path):
    place = ["space: RAS", "space directions: (20,0,0) (0,30,0) (0,0,40)", "space origin: (1000,2000,3000)"]
    for path in (
        nrrd(tmp_path, VOXELS, *place, 'space units: "um" "um" "um"'),
        nifti(tmp_path, VOXELS, 3, (20, 30, 40), (1000, 2000, 3000)),
    ):
        assert np.allclose(read_image(path).to_coordinates(np.ones(3)), [-1.02, -2.03, 3.04]), path


@pytest.mark.parametrize(
    ("shape", "kinds"),
    [
        ((4, 8, 10, 3), "list domain domain domain"),
        ((4, 8, 10, 2), "vector domain domain domain"),
        ((12, 8, 10), "domain domain time"),
        ((3, 4, 8, 10), "domain domain domain domain"),
    ],
)
def test_a_further_axis_is_not_taken_for_colour_or_depth(tmp_path, shape, kinds):
    with pytest.raises(FewmarkError, match=r"time|values at each voxel"):
        read_image(nrrd(tmp_path, np.resize(VOXELS, shape), f"kinds: {kinds}"))


@pytest.mark.parametrize("kind", ["axial", "coronal", "dicom"])
def test_the_mask_of_a_single_slice_lies_on_it(tmp_path, kind):
    if kind == "dicom":
        path = enhanced(tmp_path, [(-100, -80, 35)])
    else:
        path = nifti(tmp_path, VOXELS[:1] if kind == "axial" else VOXELS[:, :1], 2, (0.7, 0.5, 2), (100, 80, 35))
    image = read_image(path)
    write_mask(image.pixels > 400, image, tmp_path / "mask.nii.gz")
    mask, original = (SimpleITK.ReadImage(str(one)) for one in (tmp_path / "mask.nii.gz", path))
    assert np.array_equal(SimpleITK.GetArrayFromImage(mask), SimpleITK.GetArrayFromImage(original) > 400)
    assert mask.GetOrigin() == (-100, -80, 35)
    assert np.allclose(*(one.TransformIndexToPhysicalPoint((3, 4, 0)) for one in (mask, original)))
