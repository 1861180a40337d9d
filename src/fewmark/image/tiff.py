"""Scientific TIFFs. Pillow refuses or misreads several: float64, float colour, uint32, 16-bit colour planes."""

import struct
import zlib
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError

MAX_PIXELS = 178_956_970
"""Pillow's own limit, which holds for the other formats."""

_PLAIN = (1, 8, 32946)  # none and deflate; tifffile needs compiled codecs for the rest, which Pillow has
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2


def read_deep_tiff(path: Path) -> tuple[Array, int] | None:
    """The first page's (y, x[, channel]) values and EXIF orientation; None for a file that Pillow should read."""
    if path.suffix.lower() not in (".tif", ".tiff") or not path.is_file():
        return None
    import tifffile

    try:
        with path.open("rb") as stream:
            if stream.read(2) not in (b"II", b"MM"):
                return None
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            plain = page.compression in _PLAIN and page.predictor <= 2 and page.bitspersample in (16, 32, 64)
            if not plain or page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
                return None
            if page.size > MAX_PIXELS * min(page.samplesperpixel, 4):
                raise too_large(path)
            values = np.moveaxis(page.asarray(), 0, -1) if page.axes[0] == "S" else page.asarray()
            if page.photometric == _WHITE_IS_ZERO:
                values = np.nanmax(values) - values
            return values, int(page.tags.valueof("Orientation", 1))
    except FewmarkError:
        raise
    except (ValueError, LookupError, TypeError, OSError, zlib.error, struct.error) as error:
        raise FewmarkError(f"{path}: is damaged or cut short ({error}). Copy or export it again.") from error


def too_large(path: Path) -> FewmarkError:
    return FewmarkError(f"{path}: is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Crop or shrink it.")
