"""What the report draws: small JPEGs, with marks and lines in each picture's own coordinates."""

import io
import math
from typing import Any

import numpy as np
import PIL.Image

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.locator import status
from fewmark.report.page import data_url

Panel = dict[str, Any]
"""A `picture`, its `size`, and what is drawn on it. (0, 0) is the picture's top left corner."""
View = dict[str, Any]
"""One fit: its `panels` and, if they show only a part, the `whole` image with a `box`. Or else a `problem`."""

WHOLE_FIT = {status.UNREADABLE, status.NOT_FOUND, status.IMPRECISE, status.SIDE}
MOST_MARKS = 256
"""Of more landmarks than this, only the most doubtful are drawn."""
WORST = 3
"""How many of the doubtful landmarks are ringed and named."""


def panel(picture: PIL.Image.Image, **drawn: Any) -> Panel:
    buffer = io.BytesIO()
    picture.info.clear()  # a JPEG's comment would be copied
    picture.save(buffer, "JPEG", quality=65, optimize=True)
    return {"picture": data_url(buffer.getvalue(), "image/jpeg"), "size": picture.size, **drawn}


def ranked(specimen: Specimen, among: Array | bool = True) -> Array:
    """The indices of the landmarks to draw, most doubtful first."""
    order = np.lexsort((-radii(specimen), ~doubts(specimen)))
    return order[np.asarray(np.isfinite(specimen.points).all(axis=1) & among)[order]][:MOST_MARKS]


def marks(specimen: Specimen, chosen: Array, points: Array, zoom: float, away: Array | bool = False) -> list[list[Any]]:
    """[index, x, y, radius, doubt, away] for the `ranked` landmarks, at their (n, 2) `points` in the picture.

    The doubt is 0, 1, or 2 for the worst. away: (n,) which lie off the slice or inside the mesh.
    """
    doubt = doubts(specimen)[chosen] * (1 + (np.arange(len(chosen)) < WORST))
    places = np.column_stack([points, radii(specimen) * zoom])[chosen].round(1).tolist()
    rows = zip(chosen.tolist(), places, doubt.tolist(), np.broadcast_to(away, len(points))[chosen].tolist())
    return [[index, *place, level, int(off)] for index, place, level, off in rows]


def line(strokes: Array, label: int, *, doubtful: bool = False, radius: float = 0) -> dict[str, Any]:
    """(s, k, 2) strokes of k points each, as one SVG path. `radius` is the half width of a band along it."""
    known = (stroke[np.isfinite(stroke).all(axis=1)].round(1).ravel().tolist() for stroke in strokes)
    path = "".join("M" + " ".join(map(str, numbers)) for numbers in known if numbers)
    return {"path": path, "label": label, "doubtful": doubtful, "radius": round(radius, 1)}


def scale_bar(width: float, zoom: float, unit: str) -> tuple[float, str]:
    """A round length of at most a quarter of the picture's `width`: in the picture, and in words."""
    longest = width / zoom / 4
    decade = 10.0 ** math.floor(math.log10(longest))
    length = decade * max(step for step in (1, 2, 5) if step == 1 or step * decade <= longest)
    return round(length * zoom, 1), f"{length:g} {unit}"


def radii(specimen: Specimen) -> Array:
    if specimen.radius is None:
        return np.zeros(len(specimen.points))
    return np.nan_to_num(np.asarray(specimen.radius, float), posinf=0)


def doubts(specimen: Specimen) -> Array:
    """(n,) which landmarks are doubtful in themselves. A doubt about the whole fit is said once, in its caption."""
    flagged = np.array(specimen.statuses or ["ok"] * len(specimen.points)) != "ok"
    return flagged & [reason not in WHOLE_FIT for reason in specimen.reasons] if specimen.reasons else flagged
