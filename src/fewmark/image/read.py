"""Images as users have them: a file, a DICOM series, an array or another library's image."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from fewmark.arrays import AnyPath
from fewmark.errors import FewmarkError
from fewmark.image import medical, pictures
from fewmark.image.dicom import is_dicom, is_series
from fewmark.image.grey import on_white, to_bytes, to_grey
from fewmark.image.grid import Image

__all__ = ["IMAGE_ENDINGS", "as_image", "image_size", "is_dicom", "is_series", "read_colour", "read_image"]

IMAGE_ENDINGS = pictures.PICTURE_ENDINGS + medical.MEDICAL_ENDINGS
"""In lower case, for `name.lower().endswith`: ".nii.gz" is one of them."""


def read_image(path: AnyPath, reduce: float = 1) -> Image:
    """The grey values of a picture, a volume, or a folder that holds a DICOM series.

    `reduce` is the largest shrink that the caller accepts. Coordinates stay those of the full picture.
    """
    path = Path(path)
    if is_picture(path):
        return pictures.read_picture(path, reduce)
    return _grey(medical.read_stored(path), path)


def as_image(source: Any, dimensions: int = 2, reduce: float = 1) -> Image:
    """An Image from a path, an array, a Pillow or SimpleITK image, or an Image. Grey uint8 arrays are not copied.

    An array is (y, x[, channel]) or (z, y, x), and its coordinates are its indices.
    """
    name: object = "The image"
    if isinstance(source, Image):
        image = source
    elif isinstance(source, str | PathLike):
        image, name = read_image(source, reduce), source
    elif isinstance(source, PIL.Image.Image):
        image = pictures.from_pillow(source, name)
    elif hasattr(source, "GetDirection"):
        image = _grey(medical.from_itk(source, name), name)
    else:
        return Image(to_grey(np.asarray(source), dimensions, name), np.eye(dimensions + 1))
    if image.dimensions != dimensions:
        raise FewmarkError(
            f"{name}: is {image.dimensions}-D, but the landmarks are {dimensions}-D. Give a {dimensions}-D image."
        )
    return image


def image_size(path: AnyPath) -> tuple[int, int]:
    """(width, height) as a viewer shows it."""
    path = Path(path)
    if not _is_for_pillow(path):
        height, width = as_image(path).pixels.shape
        return width, height
    with pictures.opened(path) as picture:
        return pictures.upright_size(picture)


def read_colour(path: AnyPath) -> PIL.Image.Image:
    """The pixels of `read_image` in 8-bit RGB, for display. Deeper images come in grey, stretched to fill the range."""
    path = Path(path)
    if _is_for_pillow(path):
        with pictures.opened(path) as picture:
            if not pictures.is_deep(picture):
                return PIL.Image.fromarray(pictures.upright(np.asarray(on_white(picture).convert("RGB")), picture))
    return PIL.Image.fromarray(to_bytes(as_image(path).pixels)).convert("RGB")


def is_picture(path: Path) -> bool:
    """Whether it is an ordinary picture, as against a file for SimpleITK."""
    name = path.name.lower()
    if name.endswith(pictures.PICTURE_ENDINGS):
        return True
    return not (name.endswith(medical.MEDICAL_ENDINGS) or path.is_dir() or is_dicom(path))


def _is_for_pillow(path: Path) -> bool:
    return is_picture(path) and pictures.deep_tiff(path) is None


def _grey(stored: Image, name: object) -> Image:
    return Image(to_grey(stored.pixels, len(stored.affine) - 1, name), stored.affine, stored.spacing)
