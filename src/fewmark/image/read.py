"""Images as users have them: a file, a DICOM series, an array or another library's image."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from fewmark.arrays import AnyPath
from fewmark.errors import FewmarkError
from fewmark.image import medical, pictures, tiff
from fewmark.image.dicom import is_dicom, is_series
from fewmark.image.grey import standardised
from fewmark.image.grid import Image, Spacing

__all__ = [
    "IMAGE_ENDINGS",
    "as_image",
    "image_size",
    "is_dicom",
    "is_series",
    "read_colour",
    "read_image",
    "stated_spacing",
]

IMAGE_ENDINGS = pictures.PICTURE_ENDINGS + medical.MEDICAL_ENDINGS
"""In lower case, for `name.lower().endswith`: ".nii.gz" is one of them."""


def read_image(path: AnyPath, reduce: float = 1, colour: bool = True) -> Image:
    """A picture, a volume, or a folder that holds a DICOM series. Without `colour` it comes in grey, which is quicker.

    `reduce` is the largest shrink that the caller accepts. Coordinates stay those of the full picture.
    """
    path = Path(path)
    image = _decode(path, reduce, colour)
    if image.pixels.ndim == 3 and pictures.is_jpeg(path):
        # A JPEG stores its grey, and mixing it again from rounded colours would make fits depend on `colour`.
        vars(image)["grey"] = _decode(path, reduce, colour=False).pixels
    return image


def as_image(source: Any, dimensions: int = 2, reduce: float = 1, colour: bool = True) -> Image:
    """An Image from a path, an array, a Pillow or SimpleITK image, or an Image. Grey uint8 arrays are not copied.

    An array is (y, x[, channel]) or (z, y, x), and its coordinates are its indices.
    """
    name: object = "The image"
    if isinstance(source, Image):
        image = source
    elif isinstance(source, str | PathLike):
        image, name = read_image(source, reduce, colour), source
    elif isinstance(source, PIL.Image.Image):
        image = _standardised(pictures.from_pillow(source, colour), name, colour)
    elif hasattr(source, "GetDirection"):
        image = _standardised(medical.from_itk(source, name), name, colour)
    else:
        return Image(standardised(np.asarray(source), dimensions, name, colour), np.eye(dimensions + 1))
    return _with_dimensions(image, dimensions, name)


def _with_dimensions(image: Image, dimensions: int, name: object) -> Image:
    if image.dimensions != dimensions:
        raise FewmarkError(
            f"{name}: is {image.dimensions}-D, but the landmarks are {dimensions}-D. Give a {dimensions}-D image."
        )
    return image


def image_size(path: AnyPath) -> tuple[int, int]:
    """(width, height) as a viewer shows it."""
    path = Path(path)
    if is_picture(path):
        return pictures.read_size(path)
    width, height = as_image(path).sizes
    return width, height


def stated_spacing(path: AnyPath) -> Spacing | None:
    """The `spacing` that `read_image` would give, from the header alone."""
    path = Path(path)
    if not is_picture(path):
        return medical.read_spacing(path)
    if not tiff.is_tiff(path):
        return None
    with tiff.opened(path) as file:
        return file.spacing


def read_colour(path: AnyPath) -> PIL.Image.Image:
    """A 2-D image's `rgb`, for display."""
    return PIL.Image.fromarray(_with_dimensions(_decode(Path(path)), 2, path).rgb)


def is_picture(path: Path) -> bool:
    """Whether it is an ordinary picture, as against a file for SimpleITK."""
    name = path.name.lower()
    if name.endswith(pictures.PICTURE_ENDINGS):
        return True
    return not (name.endswith(medical.MEDICAL_ENDINGS) or path.is_dir() or is_dicom(path))


def _decode(path: Path, reduce: float = 1, colour: bool = True) -> Image:
    if is_picture(path):
        return _standardised(pictures.read_stored(path, reduce, colour), path, colour)
    stored = medical.read_stored(path)
    if not _is_grey_or_colour(stored):
        raise FewmarkError(f"{path}: has {stored.pixels.shape[-1]} values at each voxel. Export the one that you want.")
    return _standardised(stored, path, colour)


def _is_grey_or_colour(stored: Image) -> bool:
    """A medical file's channels may as well be echoes, time points or the parts of a vector."""
    channels = stored.pixels.shape[stored.dimensions :]
    return not channels or (channels in ((3,), (4,)) and (stored.dimensions == 2 or stored.pixels.dtype == np.uint8))


def _standardised(stored: Image, name: object, colour: bool) -> Image:
    return replace(stored, pixels=standardised(stored.pixels, stored.dimensions, name, colour))
