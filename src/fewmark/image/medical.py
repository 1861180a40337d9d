"""DICOM, NIfTI, NRRD and MetaImage through SimpleITK, whose coordinates are LPS millimetres like ours."""

import gzip
import math
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.image import dicom, headers
from fewmark.image.extra import ITK_LOCK, medical_library
from fewmark.image.grid import FileGrid, Image, Spacing

VOLUME_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
MEDICAL_ENDINGS = VOLUME_ENDINGS + dicom.DICOM_ENDINGS
MAX_VOXELS = 2**31

_READERS = {
    ".nii.gz": "NiftiImageIO",
    ".nii": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}


def read_stored(path: Path) -> Image:
    """A file or a series with its values as stored: of any type, and perhaps with a last axis of channels."""
    if path.is_dir():
        return _read_series(path)
    if dicom.is_dicom(path):
        return _read_dicom(path)
    with _opened(path) as reader:
        units = _unit_lengths(reader, path)
        return from_itk(reader.Execute(), path, units)


def read_spacing(path: Path) -> Spacing | None:
    """The `spacing` that `read_stored` would give, from the header."""
    if path.is_dir():
        return None
    if dicom.is_dicom(path):
        header = dicom.read_header(path)
        return header.spacing if header.frames == 1 else None
    with _opened(path) as reader:
        units = _unit_lengths(reader, path)
        return None if units is None else _flat_spacing(_file_grid(reader, units))


def from_itk(image: Any, name: object, units: Array | float | None = 1.0) -> Image:
    """A SimpleITK image with its values as stored. A single slice is a 2-D picture, with coordinates in pixels.

    units: millimetres in the unit of each axis, or of all; None where the spacing is only ITK's default.
    """
    size = image.GetSize()
    axes = [axis for axis, length in enumerate(size) if length > 1]
    if len(axes) < 2 or axes[-1] > 2:
        raise FewmarkError(
            f"{name}: has size {' x '.join(map(str, size))}. Give one picture or one volume, at one time point."
        )
    channels = image.GetNumberOfComponentsPerPixel()
    shape = [size[axis] for axis in reversed(axes)] + [channels] * (channels > 1)
    pixels = medical_library("SimpleITK", name).GetArrayFromImage(image).reshape(shape)
    grid = _file_grid(image, 1.0 if units is None else units)
    if len(axes) == 2:
        return Image(pixels, np.eye(3), None if units is None else _flat_spacing(grid), grid)
    return Image(pixels, grid.affine)


def write_volume(values: Array, like: Image, path: Path, fields: dict[str, str] | None = None) -> None:
    """Write (z, y, x) or (y, x) values on the grid of `like`, in the format of the path's ending."""
    itk = medical_library("SimpleITK", path)
    sizes, affine = like.file_grid or (like.sizes, np.diag([*like.spacing, 1]) if like.spacing else like.affine)
    image = itk.GetImageFromArray(values.reshape(sizes[::-1]), isVector=False)
    spacing = np.linalg.norm(affine[:-1, :-1], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((affine[:-1, :-1] / spacing).ravel().tolist())
    image.SetOrigin(affine[:-1, -1].tolist())
    for key, value in (fields or {}).items():
        image.SetMetaData(key, value)
    # ITK picks the format by the ending, in lower case only.
    lower = path.with_name(path.name.lower())
    try:
        with ITK_LOCK:
            itk.WriteImage(image, str(lower), useCompression=True)
        lower.replace(path)
    except RuntimeError as error:
        lower.unlink(missing_ok=True)
        raise OSError(0, _reason(error)) from error


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """A reader that has read the header. Any failure to decode inside the block names the file."""
    if not path.is_file():
        raise FewmarkError(f"{path}: does not exist. Check the path.")
    itk = medical_library("SimpleITK", path)
    ending = next((ending for ending in _READERS if path.name.lower().endswith(ending)), "")
    try:
        with _apart_from_twin(path) as alone, ITK_LOCK:
            reader = itk.ImageFileReader()
            reader.SetImageIO("GDCMImageIO" if dicom.is_dicom(path) else _READERS.get(ending, ""))
            reader.SetFileName(str(alone))
            reader.ReadImageInformation()
            _check_size(math.prod(reader.GetSize()) * reader.GetNumberOfComponents(), path)
            if ending.startswith(".nii"):
                _check_nifti_length(reader, path)
            yield reader
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FewmarkError(f"{path}: cannot be read ({_reason(error)}). Copy or export it again.") from error


@contextmanager
def _apart_from_twin(path: Path) -> Iterator[Path]:
    """Asked for a.nii.gz, ITK takes the voxels from a.nii if that lies beside it."""
    if path.suffix.lower() != ".gz" or not path.with_suffix("").exists():
        yield path
        return
    with TemporaryDirectory() as folder:
        yield Path(shutil.copyfile(path, Path(folder) / path.name))


def _check_nifti_length(header: Any, path: Path) -> None:
    """ITK fills whatever is missing from a NIfTI file with zeros, and says nothing."""
    voxels = math.prod(
        int(header.GetMetaData(f"dim[{axis}]")) for axis in range(1, int(header.GetMetaData("dim[0]")) + 1)
    )
    needed = int(float(header.GetMetaData("vox_offset"))) + voxels * int(header.GetMetaData("bitpix")) // 8
    length = path.stat().st_size
    with path.open("rb") as file:
        if file.read(2) == b"\x1f\x8b":
            file.seek(-4, os.SEEK_END)
            length = int.from_bytes(file.read(), "little")  # a whole gzip stream ends with its length
            if length != needed:
                with gzip.open(path) as stream:
                    length = stream.seek(0, os.SEEK_END)
    if length < needed:
        raise EOFError(f"it is cut short at {length:,} of {needed:,} bytes")


def _unit_lengths(reader: Any, path: Path) -> Array | float | None:
    """The `units` of `from_itk`. Refuses a file whose further axis is not one of colours."""
    fields = headers.read_fields(path)
    if headers.is_sequence(fields):
        raise FewmarkError(f"{path}: is a sequence, such as a time series. Give one picture or one volume.")
    if fields:
        return headers.unit_lengths(fields)
    # ITK turns NIfTI's units into millimetres. Pixels of 1 in no unit are what a writer puts when it has no idea.
    has_unit = reader.HasMetaDataKey("xyzt_units") and int(reader.GetMetaData("xyzt_units")) & 7
    return 1.0 if has_unit or set(reader.GetSpacing()) != {1} else None


def _file_grid(image: Any, units: Array | float) -> FileGrid:
    """Of a SimpleITK image or reader."""
    count = min(image.GetDimension(), 3)
    axes = np.reshape(image.GetDirection(), (image.GetDimension(), -1)) * image.GetSpacing()
    affine = np.eye(count + 1)
    affine[:-1] = np.column_stack([axes[:count, :count], image.GetOrigin()[:count]]) * np.resize(units, (count, 1))
    return FileGrid(image.GetSize()[:count], affine)


def _flat_spacing(grid: FileGrid) -> Spacing | None:
    pitches = [math.hypot(*axis) for axis, size in zip(grid.affine.T, grid.sizes) if size > 1]
    return (pitches[0], pitches[1]) if len(pitches) == 2 else None


def _decode(path: Path) -> Image:
    with _opened(path) as reader:
        return from_itk(reader.Execute(), path)


def _read_dicom(path: Path) -> Image:
    """ITK decodes it. For geometry it guesses where a file says nothing, and looks at the first frames only."""
    header = dicom.read_header(path)
    if header.frames == 1:
        image = _decode(path)
        return replace(image, spacing=header.spacing, file_grid=_slice_grid(image, header))
    if header.is_tomogram:
        return _decode(path)
    if not header.slices:
        raise FewmarkError(
            f"{path}: its {header.frames:,} frames have no positions, as in a time series. Export the one you want."
        )
    slices, affine = dicom.stack(header.slices, path)
    pixels = _decode(path).pixels
    if np.ptp(header.rescalings, axis=0).any():  # ITK has rescaled every frame as the first
        slopes, intercepts = header.rescalings.T.astype(np.float32)[..., None, None]
        pixels = (pixels - intercepts[0]) * (slopes / slopes[0]) + intercepts
    return Image(pixels[[one.frame for one in slices]], affine)


def _slice_grid(image: Image, header: dicom.Header) -> FileGrid | None:
    if not header.slices:
        return None
    (only,) = header.slices
    affine = np.eye(4)
    affine[:3] = np.column_stack([*only.steps, only.normal, only.position])
    return FileGrid((*image.sizes, 1), affine)


def _read_series(folder: Path) -> Image:
    slices, affine = dicom.stack(dicom.series_in(folder), folder)
    _check_size(len(slices) * math.prod(slices[0].size), folder)
    planes = (_decode(one.path).pixels for one in slices)
    first = next(planes)
    # Each grey slice has its own rescaling, so their types can differ.
    pixels = np.empty((len(slices), *first.shape), np.float32 if first.ndim == 2 else first.dtype)
    pixels[0] = first
    for index, plane in enumerate(planes, 1):
        pixels[index] = plane
    return Image(pixels, affine)


def _check_size(voxels: int, path: Path) -> None:
    if voxels > MAX_VOXELS:
        raise FewmarkError(f"{path}: has {voxels:,} voxels, and the limit is {MAX_VOXELS:,}. Crop or resample it.")


def _reason(error: Exception) -> str:
    last = str(error).strip().splitlines()[-1].rpartition("): ")[2].removeprefix("sitk::ERROR: ").rstrip(".")
    return "its data is absent or cut short" if last.startswith("Reason:") else last
