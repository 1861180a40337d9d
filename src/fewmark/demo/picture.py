"""One picture of the demo's results."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fewmark.data.specimen import Specimen
from fewmark.files import replacing
from fewmark.image.read import read_colour

_TILE, _GAP, _HEADING, _ACROSS = 400, 8, 64, 5
_PLACED, _FOUND, _DOUBTFUL = "#ffe14d", "#27e0ff", "#ff7a1a"


def write_picture(rows: Mapping[str, Sequence[Specimen]], path: Path) -> None:
    """Under each heading, a row of five square images with their landmarks."""
    pitch = _HEADING + _TILE + _GAP
    sheet = Image.new("RGB", (_ACROSS * (_TILE + _GAP) + _GAP, len(rows) * pitch), "white")
    for row, (heading, specimens) in enumerate(rows.items()):
        ImageDraw.Draw(sheet).text((_GAP, row * pitch + 14), heading, "#1c2428", ImageFont.load_default(34))
        for column, specimen in enumerate(specimens[:_ACROSS]):
            sheet.paste(_tile(specimen), (_GAP + column * (_TILE + _GAP), row * pitch + _HEADING))
    with replacing(path) as scratch:
        sheet.reduce(2).save(scratch, quality=85, subsampling=0)  # drawn twice too large, for smooth dots


def _tile(specimen: Specimen) -> Image.Image:
    photograph = read_colour(specimen.image or "")
    tile = photograph.resize((_TILE, _TILE))
    pen = ImageDraw.Draw(tile)
    for index, point in enumerate((specimen.points + 0.5) * _TILE / photograph.width):
        if np.isfinite(point).all():
            ink = _PLACED if specimen.statuses is None else _FOUND if specimen.statuses[index] == "ok" else _DOUBTFUL
            pen.circle(tuple(point), 5, ink, "black")
    return tile
