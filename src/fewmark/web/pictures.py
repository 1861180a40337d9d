"""Images for the browser, decoded as the fitter decodes them and sent without loss or any EXIF tag."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
import PIL.Image

from fewmark.errors import FewmarkError
from fewmark.image.grey import to_bytes
from fewmark.image.read import read_colour
from fewmark.labelling.folder import Folder

_WIDEST_CROP = 2000


def is_deep(folder: Folder, name: str) -> bool:
    return folder.image(name).pixels.dtype != np.uint8


def whole(folder: Folder, name: str, low: float = 0.0, high: float = 1.0) -> PIL.Image.Image:
    """For a deep image, the 8 bits span only the part of its grey scale from `low` to `high`."""
    if not is_deep(folder, name):
        return read_colour(folder.path(name))
    if not 0 <= low < high <= 1:
        raise FewmarkError("The black level must lie below the white, and both from 0 to 1.")
    pixels = folder.image(name).grey
    if (low, high) == (0, 1):
        return PIL.Image.fromarray(to_bytes(pixels))
    darkest, lightest = _shown_range(pixels)
    black, white = darkest + (lightest - darkest) * np.array([low, high], np.float32)
    return PIL.Image.fromarray(np.clip((pixels - black) * (255 / (white - black or 1)) + 0.5, 0, 255).astype(np.uint8))


def crop(folder: Folder, name: str, box: Sequence[float], width: int) -> PIL.Image.Image:
    """The part within x0, y0, x1, y1, `width` pixels wide; black beyond the image."""
    x0, y0, x1, y1 = box
    height = round(width * (y1 - y0) / (x1 - x0)) if x1 > x0 else 0
    if not (0 < width <= _WIDEST_CROP and 0 < height <= _WIDEST_CROP):
        raise FewmarkError(f"A crop is 1 to {_WIDEST_CROP} pixels a side.")
    picture = read_colour(folder.path(name))
    shrink = int(np.clip((x1 - x0) / width, 1, min(picture.size)))
    extent = [(edge + 0.5) / shrink for edge in box]
    return picture.reduce(shrink).transform(
        (width, height), PIL.Image.Transform.EXTENT, extent, PIL.Image.Resampling.BILINEAR
    )


def encoded(picture: PIL.Image.Image) -> memoryview:
    """As BMP: over loopback, compressing 20 megapixels takes far longer than sending them."""
    buffer = BytesIO()
    picture.save(buffer, "BMP")
    return buffer.getbuffer()


def _shown_range(pixels: np.ndarray) -> tuple[float, float]:
    """The values that `to_bytes` shows as black and as white."""
    sample = pixels.ravel()[:: pixels.size // 1_000_000 * 2 + 1]
    shown = to_bytes(sample)
    return float(sample[shown == shown.min()].max()), float(sample[shown == shown.max()].min())
