"""DICOM, NIfTI, NRRD and MetaImage through SimpleITK, whose coordinates are LPS millimetres like ours."""

import gzip
import math
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.image.dicom import DICOM_ENDINGS, is_dicom, stack_series
from fewmark.image.extra import ITK_LOCK, medical_library
from fewmark.image.grid import Image

VOLUME_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
MEDICAL_ENDINGS = VOLUME_ENDINGS + DICOM_ENDINGS
MAX_VOXELS = 2**31

_READERS = {
    ".nii.gz": "NiftiImageIO",
    ".nii": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}
_DICOM_SPACINGS = ("0028|0030", "0018|1164")  # PixelSpacing, ImagerPixelSpacing: both are row, then column


def read_stored(path: Path) -> Image:
    """A file or a series with its values as stored: of any type, and perhaps with a last axis of channels."""
    if path.is_dir():
        return _read_series(path)
    return from_itk(_read_file(path), path)


def from_itk(image: Any, name: object) -> Image:
    """A SimpleITK image with its values as stored. A single slice is a 2-D picture, with coordinates in pixels."""
    size = image.GetSize()
    axes = [axis for axis, length in enumerate(size) if length > 1]
    if len(axes) < 2 or axes[-1] > 2:
        raise FewmarkError(f"{name}: has size {' x '.join(map(str, size))}. Give one picture or one volume.")
    channels = image.GetNumberOfComponentsPerPixel()
    shape = [size[axis] for axis in reversed(axes)] + [channels] * (channels > 1)
    pixels = medical_library("SimpleITK", name).GetArrayFromImage(image).reshape(shape)
    if len(axes) == 2:
        return Image(pixels, np.eye(3), _pixel_spacing(image, axes))
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (len(size), -1)) * image.GetSpacing())[:3, :3]
    affine[:3, 3] = image.GetOrigin()[:3]
    return Image(pixels, affine)


def write_volume(values: Array, like: Image, path: Path) -> None:
    """Write (z, y, x) or (y, x) values on the grid of `like`, in the format of the path's ending."""
    itk = medical_library("SimpleITK", path)
    image = itk.GetImageFromArray(values, isVector=False)
    if values.ndim == 3:
        spacing = np.linalg.norm(like.affine[:3, :3], axis=0)
        image.SetSpacing(spacing.tolist())
        image.SetDirection((like.affine[:3, :3] / spacing).ravel().tolist())
        image.SetOrigin(like.affine[:3, 3].tolist())
    elif like.spacing:
        image.SetSpacing(like.spacing)
    # ITK picks the format by the ending, in lower case only.
    lower = path.with_name(path.name.lower())
    try:
        with ITK_LOCK:
            itk.WriteImage(image, str(lower), useCompression=True)
        lower.replace(path)
    except RuntimeError as error:
        lower.unlink(missing_ok=True)
        raise OSError(0, _reason(error)) from error


def _read_file(path: Path) -> Any:
    if not path.is_file():
        raise FewmarkError(f"{path}: does not exist. Check the path.")
    itk = medical_library("SimpleITK", path)
    ending = next((ending for ending in _READERS if path.name.lower().endswith(ending)), "")
    try:
        with _apart_from_twin(path) as alone, ITK_LOCK:
            reader = itk.ImageFileReader()
            reader.SetImageIO("GDCMImageIO" if is_dicom(path) else _READERS.get(ending, ""))
            reader.SetFileName(str(alone))
            reader.ReadImageInformation()
            _check_size(math.prod(reader.GetSize()) * reader.GetNumberOfComponents(), path)
            if ending.startswith(".nii"):
                _check_nifti_length(reader, path)
            return reader.Execute()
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


def _read_series(folder: Path) -> Image:
    slices, affine = stack_series(folder)
    _check_size(len(slices) * math.prod(slices[0].size), folder)
    planes = (from_itk(_read_file(one.path), one.path).pixels for one in slices)
    first = next(planes)
    # Each slice has its own rescaling, so their types can differ.
    pixels = np.empty((len(slices), *first.shape), np.float32)
    pixels[0] = first
    for index, plane in enumerate(planes, 1):
        pixels[index] = plane
    return Image(pixels, affine)


def _check_size(voxels: int, path: Path) -> None:
    if voxels > MAX_VOXELS:
        raise FewmarkError(f"{path}: has {voxels:,} voxels, and the limit is {MAX_VOXELS:,}. Crop or resample it.")


def _pixel_spacing(image: Any, axes: list[int]) -> tuple[float, float] | None:
    spacing = image.GetSpacing()
    if not image.HasMetaDataKey("0008|0016"):
        return spacing[axes[0]], spacing[axes[1]]
    # For DICOM, ITK answers 1 mm where the file says nothing, and picks one tag by the kind of image.
    for tag in filter(image.HasMetaDataKey, _DICOM_SPACINGS):
        try:
            row, column = map(float, image.GetMetaData(tag).split("\\"))
        except ValueError:
            continue
        if row > 0 and column > 0:
            return column, row
    return None


def _reason(error: Exception) -> str:
    last = str(error).strip().splitlines()[-1].rpartition("): ")[2].removeprefix("sitk::ERROR: ").rstrip(".")
    return "its data is absent or cut short" if last.startswith("Reason:") else last
