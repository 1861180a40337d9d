"""JPEG, PNG, TIFF, BMP and WebP through Pillow, turned as a viewer shows them."""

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
from fewmark.image.grid import Image
from fewmark.image.tiff import read_deep_tiff, too_large

_JPEG_ENDINGS = (".jpg", ".jpeg", ".jpe", ".jfif")
PICTURE_ENDINGS = (*_JPEG_ENDINGS, ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".pgm", ".ppm")

# Pillow refuses above 178 megapixels, which is our stated limit too; its warning at half of that is noise here.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)

# Content is recognised whatever the ending, but only by these decoders: EPS, for one, would run Ghostscript.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")

# EXIF orientation: whether to swap the axes, and then the step along x and along y.
_TURNS = {
    2: (False, -1, 1),
    3: (False, -1, -1),
    4: (False, 1, -1),
    5: (True, 1, 1),
    6: (True, -1, 1),
    7: (True, -1, -1),
    8: (True, 1, -1),
}
_UPRIGHT = (False, 1, 1)


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The picture with only its header read. Any failure to decode it inside the block names the file."""
    try:
        with path.open("rb") as file, PIL.Image.open(file, formats=_FORMATS) as picture:
            yield picture
    except FewmarkError:
        raise
    except PIL.Image.DecompressionBombError as error:
        raise too_large(path) from error
    except PIL.UnidentifiedImageError as error:
        raise FewmarkError(f"{path}: is not a picture that fewmark can read. Save it as JPEG, PNG or TIFF.") from error
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error) as error:
        if getattr(error, "strerror", None):
            raise FewmarkError(f"{path}: cannot be read ({error}). Check the path and its permissions.") from error
        raise FewmarkError(f"{path}: is damaged or cut short ({error}). Copy or export it again.") from error


def read_stored(path: Path, reduce: float = 1, colour: bool = True) -> Image:
    """A picture, upright, with its values as stored: of any type, and perhaps with a last axis of channels.

    A JPEG is decoded at 1/2, 1/4 or 1/8 of its size where `reduce` allows. Without `colour`, it may be left out.
    """
    if (values := deep_tiff(path)) is not None:
        return Image(values, np.eye(3))
    with opened(path) as picture:
        if picture.format in ("JPEG", "MPO"):
            return _read_jpeg(picture, reduce, colour)
        if _has_deep_colour(picture):
            return Image(_deep_colour(picture, path), np.eye(3))
        return from_pillow(picture, colour)


def is_jpeg(path: Path) -> bool:
    return path.name.lower().endswith(_JPEG_ENDINGS)


def deep_tiff(path: Path) -> Array | None:
    """The upright values of a TIFF that Pillow cannot be trusted with; None for any other file."""
    deep = read_deep_tiff(path)
    return None if deep is None else _turned(deep[0], _TURNS.get(deep[1], _UPRIGHT))


def from_pillow(picture: PIL.Image.Image, colour: bool = True) -> Image:
    """A Pillow image, upright, as grey or RGB values with any alpha."""
    return Image(upright(np.asarray(_in_plain_mode(picture, colour)), picture), np.eye(3))


def _in_plain_mode(picture: PIL.Image.Image, colour: bool) -> PIL.Image.Image:
    if picture.mode[0] in "IF":  # more than 8 bits, which Pillow's conversions would clip
        return picture
    if picture.mode == "LAB":
        return picture.getchannel("L")
    is_grey = PIL.Image.getmodebase(picture.mode) == "L"
    mode = "L" if is_grey or not (colour or picture.has_transparency_data) else "RGB"
    mode += "A" * picture.has_transparency_data
    return picture if picture.mode == mode else picture.convert(mode)


def upright(pixels: Array, picture: PIL.Image.Image) -> Array:
    """A view of `picture`'s loaded (y, x[, channel]) pixels after its EXIF orientation."""
    return _turned(pixels, _turn(picture))


def _turned(pixels: Array, turn: tuple[bool, int, int]) -> Array:
    swap, step_x, step_y = turn
    return (pixels.swapaxes(0, 1) if swap else pixels)[::step_y, ::step_x]


def upright_size(picture: PIL.Image.Image) -> tuple[int, int]:
    # Pillow turns a TIFF itself, and its size allows for that from the start.
    return picture.size[::-1] if picture.format != "TIFF" and _turn(picture)[0] else picture.size


def _turn(picture: PIL.Image.Image) -> tuple[bool, int, int]:
    return _TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1), _UPRIGHT)


def _read_jpeg(picture: ImageFile.ImageFile, reduce: float, colour: bool) -> Image:
    (width, height), full = picture.size, np.array(upright_size(picture))
    shrink = max(factor for factor in (1, 2, 4, 8) if factor == 1 or factor <= min(reduce, width, height))
    drafted = picture.draft(None if colour else "L", (width // shrink, height // shrink))
    shrink = round(width / drafted[1][2]) if drafted else 1
    image = from_pillow(picture, colour)
    # The last stored block may be partial, and a flip brings it to the front.
    overhang = (np.array(image.sizes) * shrink - full) * (np.array(_turn(picture)[1:]) < 0)
    affine = np.diag([shrink, shrink, 1.0])
    affine[:2, 2] = (shrink - 1) / 2 - overhang
    return Image(image.pixels, affine)


def _has_deep_colour(picture: PIL.Image.Image) -> bool:
    tiles = getattr(picture, "tile", [])
    return bool(tiles) and picture.mode in ("RGB", "RGBA") and _raw_mode(tiles[0])[-4:] in (";16B", ";16L", ";16N")


def _raw_mode(tile: ImageFile._Tile) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def _deep_colour(picture: ImageFile.ImageFile, path: Path) -> Array:
    """16-bit colour, of which Pillow keeps the high byte: 16 levels, from a 12-bit camera.

    Decoding again with the opposite byte order yields the low byte.
    """
    mode = _raw_mode(picture.tile[0])
    swapped = mode[:-1] + ("L" if mode.endswith("B") else "B")
    with opened(path) as again:
        again.tile = [
            tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
            for tile in again.tile
        ]
        return upright(np.asarray(picture).astype(np.uint16) << 8 | np.asarray(again), picture)
