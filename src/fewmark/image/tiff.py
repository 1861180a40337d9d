"""TIFF through tifffile: which page is the picture, what its samples mean, and how large its pixels are."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import PIL.Image

from fewmark.arrays import Array
from fewmark.data.units import millimetres, unit_symbol
from fewmark.errors import FewmarkError
from fewmark.image.failures import MAX_PIXELS, too_large, unreadable
from fewmark.image.grid import Spacing
from fewmark.image.orientation import Turn

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_COLOUR_SAMPLES = {"MINISWHITE": 1, "MINISBLACK": 1, "PALETTE": 1, "CIELAB": 1, "RGB": 3, "YCBCR": 3, "SEPARATED": 4}
"""How many samples of a pixel are read, for each photometric interpretation. Of Lab, that is the lightness."""
_PREMULTIPLIED, _ALPHA = 1, 2  # values of ExtraSamples
_MOST_CHANNELS = 8
_USUAL_DPI = (72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 314, 350, 400, 600, 1200)

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it logs the faults that we raise


class Tiff:
    """The one picture in a file, as a viewer shows it. Thumbnails and smaller copies of it are passed over."""

    def __init__(self, file: Any, path: Path) -> None:
        self._path = path
        self._imagej = file.imagej_metadata or {}
        self._ome = _ome_pixels(file.ome_metadata)
        self._pages = _full_pages(file)
        self._page = page = self._pages[0]
        self.turn = Turn.of(page.tags.valueof("Orientation", 1))
        self.stored_size = page.imagewidth, page.imagelength
        count = max(len(self._pages), self._imagej.get("images", 1), page.imagedepth)
        channels = int(self._imagej.get("channels", self._ome.get("SizeC", 1)))
        if count > 1 and not count == channels == len(self._pages) <= _MOST_CHANNELS:
            raise FewmarkError(
                f"{path}: holds {count:,} pages. Save each picture as a file of its own, or a volume as NIfTI or NRRD."
            )
        if page.size > MAX_PIXELS * min(page.samplesperpixel, 4):
            raise too_large(path)

    @property
    def spacing(self) -> Spacing | None:
        """The calibration that OME or ImageJ states. A resolution by itself is for printing, and says nothing."""
        x, y = map(self._ome_pitch if self._ome else self._imagej_pitch, "XY")
        if not (0 < x < math.inf and 0 < y < math.inf):
            return None
        return (y, x) if self.turn.swap else (x, y)

    @property
    def palette(self) -> Array | None:
        """(k, 3) uint8 colours, if the values are indices."""
        if self._page.photometric.name != "PALETTE" or len(self._pages) > 1:
            return None
        colours = self._page.colormap.T
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)

    def values(self) -> Array:
        """(y, x[, channel]): indices, or grey or RGB with any alpha. Three channels on a page each count as RGB."""
        planes = [self._values(page) for page in self._pages]
        if len(planes) == 1:
            return self.turn(planes[0])
        return self.turn(np.dstack(planes) if len(planes) == 3 else np.array(planes, np.float32).mean(axis=0))

    def _values(self, page: Any) -> Array:
        kind = getattr(page.photometric, "name", page.photometric)
        if kind not in _COLOUR_SAMPLES:
            raise FewmarkError(f"{self._path}: its colours are stored as {kind}. Export it as RGB or grey.")
        if max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size:
            raise EOFError("its pixels run past its end")
        samples = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (separate, y, x, interleaved), one of them single
        samples = np.moveaxis(samples, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        values = _grey_or_rgb(samples[..., : _COLOUR_SAMPLES[kind]], kind, page)
        extras = samples[..., samples.shape[-1] - len(page.extrasamples) :]
        for index, meaning in enumerate(page.extrasamples if kind != "PALETTE" else ()):
            alpha = extras[..., index, None]
            if meaning == _PREMULTIPLIED:
                whole = values / np.where(alpha > 0, alpha / np.float32(alpha.max() or 1), 1)
                values = (whole + 0.5).clip(0, 255).astype(np.uint8) if values.dtype == np.uint8 else whole
            if meaning in (_PREMULTIPLIED, _ALPHA):
                return np.dstack([values, alpha])
        return values[..., 0] if values.shape[-1] == 1 else values

    def _ome_pitch(self, axis: str) -> float:
        unit = self._ome.get(f"PhysicalSize{axis}Unit", "um")
        return float(self._ome.get(f"PhysicalSize{axis}", "nan")) * millimetres(unit)

    def _imagej_pitch(self, axis: str) -> float:
        unit = self._imagej.get(f"{axis.lower()}unit", self._imagej.get("unit", ""))
        unit = unit_symbol(str(unit).lower().replace("\\u00b5", "u"))  # how ImageJ writes a micro sign
        pixels, length = self._page.tags.valueof(f"{axis}Resolution", (0, 1))
        pitch = millimetres(unit) * length / pixels if pixels and length else math.nan
        # ImageJ takes the DPI of a file that it opens for a calibration, and saves it as one.
        is_dpi = unit in ("in", "cm") and any(math.isclose(25.4 / pitch, dpi, rel_tol=2e-4) for dpi in _USUAL_DPI)
        return math.nan if is_dpi else pitch


def is_tiff(path: Path) -> bool:
    """By its content, whatever its ending."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(4) in _SIGNATURES
    except OSError as error:
        raise unreadable(path, error) from error


@contextmanager
def opened(path: Path) -> Iterator[Tiff]:
    """The picture with only its header read. Any failure to decode it inside the block names the file."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            yield Tiff(file, path)
    except (FewmarkError, MemoryError):
        raise
    except Exception as error:  # each codec has errors of its own
        raise unreadable(path, error) from error


def _full_pages(file: Any) -> list[Any]:
    """The largest page, and then all others that are not smaller copies of it."""
    pages = [page.aspage() for top in file.pages for page in (top, *(top.aspage().pages or ()))]
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
    if not pages:
        raise EOFError("it has no page")
    largest = max(pages, key=lambda page: page.imagewidth * page.imagelength)

    def is_thumbnail(page: Any) -> bool:
        shrink = page.imagewidth / largest.imagewidth
        return shrink < 0.6 and abs(page.imagelength - shrink * largest.imagelength) <= 2

    return [largest, *(page for page in pages if page is not largest and not is_thumbnail(page))]


def _ome_pixels(description: str | None) -> dict[str, str]:
    pixels = ElementTree.fromstring(description).find(".//{*}Pixels") if description else None
    return {} if pixels is None else pixels.attrib


def _grey_or_rgb(samples: Array, kind: str, page: Any) -> Array:
    if kind == "PALETTE":
        return samples.astype(np.uint8) if samples.dtype == bool else samples
    if samples.dtype == np.uint8 and np.max(page.bitspersample) < 8:
        samples = samples * (255 // (2 ** np.array(page.bitspersample) - 1)).astype(np.uint8)
    if kind == "MINISWHITE":
        return ~samples if samples.dtype in (bool, np.uint8) else np.nanmax(samples) - samples
    if kind == "SEPARATED":
        full = np.float32(1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max)
        return ((full - samples[..., :3]) * (1 - samples[..., 3:] / full)).astype(samples.dtype)
    if kind == "YCBCR" and "JPEG" not in page.compression.name:  # the JPEG codec gives RGB
        size = page.imagewidth, page.imagelength
        return np.asarray(PIL.Image.frombytes("YCbCr", size, samples.tobytes()).convert("RGB"))
    return samples
