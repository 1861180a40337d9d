"""A fit in a 2-D image: a crop round it, and the whole image."""

from pathlib import Path

import numpy as np
import PIL.Image

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.image import pictures
from fewmark.image.read import read_colour
from fewmark.report.fits_panels import View, line, marks, panel, ranked, scale_bar


def picture_view(specimen: Specimen, path: Path, side: int) -> View:
    """The object with a margin round it. Where nothing was found, the one panel is the whole image."""
    window = _window(specimen.points)
    picture, shrink = _decoded(path, window, side)
    box = whole = np.array([(0, 0), picture.size], float)
    if window is not None:
        inside = np.clip(window / shrink, 0, picture.size)
        box = np.array([np.floor(inside[0]), np.ceil(inside[1])]) if np.ptp(inside, axis=0).min() >= 1 else whole
    crop = _shrunk(picture, box, side)
    zoom = crop.size / np.ptp(box, axis=0) / shrink
    points = (specimen.points + 0.5 - box[0] * shrink) * zoom
    lines = [line(points[curve.path][None], curve.label) for curve in specimen.scheme.curves]
    bar = scale_bar(crop.width, zoom[0] / specimen.scale, specimen.unit) if specimen.scale and specimen.unit else None
    panels = [panel(crop, marks=marks(specimen, ranked(specimen), points, zoom.mean()), lines=lines, bar=bar)]
    if np.array_equal(box, whole):
        return {"panels": panels}
    small = _shrunk(picture, whole, side // 2)
    return {"panels": panels, "whole": panel(small, box=(box * small.size / whole[1]).round(1))}


def _shrunk(picture: PIL.Image.Image, box: Array, side: int) -> PIL.Image.Image:
    extent = box[1] - box[0]
    width, height = np.maximum(1, np.rint(extent * min(1, side / extent.max())))
    return picture.resize((int(width), int(height)), PIL.Image.Resampling.HAMMING, tuple(box.ravel()), reducing_gap=1)


def _window(points: Array) -> Array | None:
    """(2, 2) corners of the landmarks' box, widened all round by a fifth of its longer side."""
    known = points[np.isfinite(points).all(axis=1)] + 0.5
    if not len(known):
        return None
    margin = max(16, 0.2 * np.ptp(known, axis=0).max())
    return np.array([known.min(axis=0) - margin, known.max(axis=0) + margin])


def _decoded(path: Path, window: Array | None, side: int) -> tuple[PIL.Image.Image, int]:
    """The picture and how many times it is shrunk: a JPEG is decoded no larger than `window` needs to fill `side`."""
    if pictures.is_jpeg(path):
        with pictures.opened(path) as picture:
            if picture.format in ("JPEG", "MPO") and picture.mode in ("L", "RGB"):
                width, height = picture.size
                wanted = max(1, int((max(width, height) if window is None else np.ptp(window, axis=0).max()) / side))
                drafted = picture.draft(None, (max(1, width // wanted), max(1, height // wanted)))
                shrink = round(width / drafted[1][2]) if drafted else 1
                return PIL.Image.fromarray(pictures.upright(np.asarray(picture), picture)), shrink
    return read_colour(path), 1
