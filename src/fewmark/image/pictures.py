"""Photographs and scans, turned as a viewer shows them. Pillow opens all but TIFF."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageFile

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.image import tiff
from fewmark.image.extra import extra_library
from fewmark.image.failures import too_large, unreadable
from fewmark.image.grid import Image
from fewmark.image.orientation import Turn

_FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "JPEG2000": (".jp2", ".j2k", ".j2c", ".jpf", ".jpx"),
}
"""Content is recognised whatever the ending, but only by these decoders: EPS, for one, would run Ghostscript."""
PICTURE_ENDINGS = (
    *(one for endings in _FORMATS.values() for one in endings),
    ".tif",
    ".tiff",
    ".heic",
    ".heif",
    ".hif",
)

# Pillow refuses above 178 megapixels, which is our stated limit too; its warning at half of that is noise here.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


def read_stored(path: Path, reduce: float = 1, colour: bool = True) -> Image:
    """A picture, upright, with its values as stored: of any type, and perhaps with a last axis of channels.

    A JPEG is decoded at 1/2, 1/4 or 1/8 of its size where `reduce` allows. Without `colour`, it may be left out.
    """
    if tiff.is_tiff(path):
        with tiff.opened(path) as file:
            values, palette = file.values(), file.palette
            return Image(values if palette is None else palette[values], np.eye(3), file.spacing)
    with opened(path) as picture:
        if picture.format in ("JPEG", "MPO"):
            return _read_jpeg(picture, reduce, colour)
        if _may_have_deep_colour(picture):
            from imagecodecs import jpeg2k_decode, png_decode

            decode = png_decode if picture.format == "PNG" else jpeg2k_decode
            return Image(upright(decode(path.read_bytes()), picture), np.eye(3))
        return from_pillow(picture, colour)


def read_size(path: Path) -> tuple[int, int]:
    """(width, height) as a viewer shows it, from the header."""
    size, turn = _stored_layout(path)
    return size[::-1] if turn.swap else size


def read_turn(path: Path) -> Turn:
    """How a picture's EXIF orientation turns its stored pixels, from the header."""
    return _stored_layout(path)[1]


def is_jpeg(path: Path) -> bool:
    return path.name.lower().endswith(_FORMATS["JPEG"])


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Any picture but a TIFF, with only its header read. A failure to decode it inside the block names the file."""
    try:
        with path.open("rb") as file:
            start = file.peek(32)[:32]
            is_heic = start[4:8] == b"ftyp" and b"hei" in start[8:]
            with PIL.Image.open(file, formats=[_heic_format(path)] if is_heic else list(_FORMATS)) as picture:
                # Further images in a camera's file are previews, depth maps and the like.
                if picture.format not in ("MPO", "HEIF") and getattr(picture, "is_animated", False):
                    raise FewmarkError(f"{path}: is an animation. Save each frame as a file of its own.")
                yield picture
    except FewmarkError:
        raise
    except PIL.Image.DecompressionBombError as error:
        raise too_large(path) from error
    except PIL.UnidentifiedImageError as error:
        raise FewmarkError(
            f"{path}: is not a picture that fewmark can read. "
            "Save it as JPEG, PNG, TIFF, BMP, GIF, PPM, WebP, AVIF, HEIC or JPEG 2000."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, RuntimeError, struct.error) as error:
        raise unreadable(path, error) from error


def from_pillow(picture: PIL.Image.Image, colour: bool = True) -> Image:
    """A Pillow image, upright, as grey or RGB values with any alpha."""
    return Image(upright(np.asarray(_in_plain_mode(picture, colour)), picture), np.eye(3))


def upright(pixels: Array, picture: PIL.Image.Image) -> Array:
    """A view of `picture`'s loaded (y, x[, channel]) pixels after its EXIF orientation."""
    return _turn(picture)(pixels)


def _stored_layout(path: Path) -> tuple[tuple[int, int], Turn]:
    if tiff.is_tiff(path):
        with tiff.opened(path) as file:
            return file.stored_size, file.turn
    with opened(path) as picture:
        return picture.size, _turn(picture)


def _turn(picture: PIL.Image.Image) -> Turn:
    return Turn.of(picture.getexif().get(ExifTags.Base.Orientation, 1))


def _heic_format(path: Path) -> str:
    plugin = extra_library("pillow_heif", path, "heic")
    if "HEIF" not in PIL.Image.OPEN:
        plugin.register_heif_opener()
    return "HEIF"


def _in_plain_mode(picture: PIL.Image.Image, colour: bool) -> PIL.Image.Image:
    if picture.mode[0] in "IF":  # more than 8 bits, which Pillow's conversions would clip
        return picture
    if picture.mode == "LAB":
        return picture.getchannel("L")
    is_grey = PIL.Image.getmodebase(picture.mode) == "L"
    mode = "L" if is_grey or not (colour or picture.has_transparency_data) else "RGB"
    mode += "A" * picture.has_transparency_data
    return picture if picture.mode == mode else picture.convert(mode)


def _read_jpeg(picture: ImageFile.ImageFile, reduce: float, colour: bool) -> Image:
    (width, height), turn = picture.size, _turn(picture)
    shrink = max(factor for factor in (1, 2, 4, 8) if factor == 1 or factor <= min(reduce, width, height))
    drafted = picture.draft(None if colour else "L", (width // shrink, height // shrink))
    shrink = round(width / drafted[1][2]) if drafted else 1
    image = from_pillow(picture, colour)
    # The last stored block may be partial, and a flip brings it to the front.
    full = (height, width) if turn.swap else (width, height)
    overhang = (np.array(image.sizes) * shrink - full) * (np.array([turn.step_x, turn.step_y]) < 0)
    affine = np.diag([shrink, shrink, 1.0])
    affine[:2, 2] = (shrink - 1) / 2 - overhang
    return Image(image.pixels, affine)


def _may_have_deep_colour(picture: ImageFile.ImageFile) -> bool:
    """Of 16-bit colour Pillow keeps the high byte: 16 levels, from a 12-bit camera."""
    if picture.mode not in ("RGB", "RGBA"):
        return False
    return picture.format == "JPEG2000" or (picture.format == "PNG" and str(picture.tile[0].args).endswith(";16B"))
