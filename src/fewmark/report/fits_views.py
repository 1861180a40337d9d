"""What the report draws for one fit: a small JPEG, and marks and lines in that picture's own coordinates."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.image import pictures
from fewmark.image.read import is_picture, read_colour
from fewmark.report.page import data_url

View = dict[str, Any]
"""`picture`, `size`, `marks`, `lines` and `captions`, or else a `problem`. (0, 0) is the picture's top left corner."""

MOST_MARKS = 256
"""Of more landmarks than this, the doubtful ones and then those with the widest radii are marked."""


def flat_view(specimen: Specimen, path: Path, side: int) -> View:
    """The object with a margin round it, or the whole image where nothing was found."""
    window = _window(specimen.points)
    picture, shrink = _decoded(path, window, side)
    box = np.array([(0, 0), picture.size], float)
    if window is not None:
        inside = np.clip(window / shrink, 0, picture.size)
        box = inside if np.ptp(inside, axis=0).min() >= 1 else box
    box = np.array([np.floor(box[0]), np.ceil(box[1])])
    extent = box[1] - box[0]
    size = np.maximum(1, np.rint(extent * min(1, side / extent.max())))
    shown = picture.resize((int(size[0]), int(size[1])), box=tuple(box.ravel()), reducing_gap=2)
    zoom = size / extent / shrink
    points = (specimen.points + 0.5 - box[0] * shrink) * zoom
    lines = [
        line(points[[*curve.indices, *curve.indices[: curve.closed]]][None], curve.label)
        for curve in specimen.scheme.curves
    ]
    return view(shown, marks(specimen, points, zoom.mean()), lines)


def view(picture: PIL.Image.Image, marks: list[list[float]], lines: list[dict[str, Any]], **more: Any) -> View:
    buffer = io.BytesIO()
    picture.info.clear()  # a JPEG's comment would be copied
    picture.save(buffer, "JPEG", quality=65, optimize=True)
    address = data_url(buffer.getvalue(), "image/jpeg")
    return {"picture": address, "size": picture.size, "marks": marks, "lines": lines, "captions": [], **more}


def marks(specimen: Specimen, points: Array, zoom: float, shown: Array | bool = True) -> list[list[float]]:
    """[landmark's index, x, y, radius, doubtful] for the (n, 2) `points` that are known and `shown`."""
    radius, doubtful = radii(specimen), doubts(specimen)
    ranked = np.lexsort((radius, doubtful))
    chosen = ranked[(np.isfinite(points.sum(axis=1)) & shown)[ranked]][-MOST_MARKS:]
    places = np.column_stack([points, radius * zoom])[chosen].round(1).tolist()
    return [[int(index), *place, int(doubtful[index])] for index, place in zip(chosen, places)]


def line(strokes: Array, label: int, *, doubtful: bool = False, radius: float = 0) -> dict[str, Any]:
    """(s, k, 2) strokes of k points each, as one SVG path. `radius` is the half width of a band along it."""
    known = (stroke[np.isfinite(stroke).all(axis=1)].round(1).ravel().tolist() for stroke in strokes)
    path = "".join("M" + " ".join(map(str, numbers)) for numbers in known if numbers)
    return {"path": path, "label": label, "doubtful": doubtful, "radius": round(radius, 1)}


def radii(specimen: Specimen) -> Array:
    if specimen.radius is None:
        return np.zeros(len(specimen.points))
    return np.nan_to_num(np.asarray(specimen.radius, float), posinf=0)


def doubts(specimen: Specimen) -> Array:
    return np.array(specimen.statuses or ["ok"] * len(specimen.points)) != "ok"


def _window(points: Array) -> Array | None:
    """(2, 2) corners of the landmarks' box, widened all round by a fifth of its longer side."""
    known = points[np.isfinite(points).all(axis=1)] + 0.5
    if not len(known):
        return None
    margin = max(16, 0.2 * np.ptp(known, axis=0).max())
    return np.array([known.min(axis=0) - margin, known.max(axis=0) + margin])


def _decoded(path: Path, window: Array | None, side: int) -> tuple[PIL.Image.Image, int]:
    """The picture and how many times it is shrunk: a JPEG is decoded no larger than `window` needs to fill `side`."""
    if is_picture(path):
        with pictures.opened(path) as picture:
            if picture.format in ("JPEG", "MPO") and picture.mode in ("L", "RGB"):
                width, height = picture.size
                wanted = max(1, int((max(width, height) if window is None else np.ptp(window, axis=0).max()) / side))
                drafted = picture.draft(None, (max(1, width // wanted), max(1, height // wanted)))
                shrink = round(width / drafted[1][2]) if drafted else 1
                return PIL.Image.fromarray(pictures.upright(np.asarray(picture), picture)), shrink
    return read_colour(path), 1
