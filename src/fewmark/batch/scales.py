"""The size of a pixel, as a user gives it: one for all the images, or a table with one for each."""

import math
import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from fewmark.arrays import AnyPath
from fewmark.batch.inputs import match_names
from fewmark.data.matching import listed
from fewmark.data.units import PER, inverse_unit, millimetres
from fewmark.errors import FewmarkError
from fewmark.formats.tables import NAME_COLUMNS, Sheet, in_brackets, key, whole_table
from fewmark.formats.text import is_number, typed_number
from fewmark.image.pictures import PICTURE_ENDINGS

Scale = AnyPath | float | Mapping[str, str | float]
"""A pixel's width such as "0.02mm", or in millimetres; each image's name with one; or a table of those."""

_QUANTITY = re.compile(r"\s*([-+]?[\d.,]+(?:[eE][-+]?\d+)?)\s*(.*?)\s*")
_TITLES = ("scale", "pixelsize", "pixelwidth", "spacing")


def match_scales(scale: Scale | None, images: Mapping[str, str], dimensions: int) -> dict[str, float]:
    """Millimetres per pixel, for each image that is given any."""
    if scale is None:
        return {}
    if dimensions != 2:
        raise FewmarkError("A scale is for pictures: a volume or a mesh has coordinates of its own. Leave it out.")
    if isinstance(scale, Mapping):
        origin, written = "scale", {name: _pixel_width(one, f"The scale of {name}") for name, one in scale.items()}
    elif isinstance(scale, PathLike) or (isinstance(scale, str) and Path(scale).suffix[1:].isalpha()):
        origin, written = str(scale), read_scales(Path(scale))
    else:
        return dict.fromkeys(images, _pixel_width(scale, "The scale"))
    return {name: written[entry] for entry, name in match_names(written.keys(), images, origin).items()}


def require_scales(unscaled: Iterable[str]) -> None:
    """Refuse at once those of some images whose kind of file states no scale. Of pictures, only TIFFs can."""
    endings = tuple(set(PICTURE_ENDINGS) - {".tif", ".tiff"})
    if names := [name for name in unscaled if name.lower().endswith(endings)]:
        raise FewmarkError(
            f"The tolerance is a length, but there is no scale for {listed(names, 3)}. "
            "Give --scale, or a tolerance in % or px."
        )


def read_scales(path: Path) -> dict[str, float]:
    """Millimetres per pixel by image. The unit may stand in the cell, in a column `unit`, or in the title."""
    sheet = Sheet.find(
        path, lambda cells: any(map(_is_scale, cells)) and not set(NAME_COLUMNS).isdisjoint(map(key, cells))
    )
    if sheet is None:
        raise FewmarkError(f"{path}: is not a table of scales. Give it the header image,scale,unit.")
    table = whole_table(sheet)
    title, *rivals = filter(_is_scale, table.header)
    if rivals:
        raise FewmarkError(f"{path}: both {title!r} and {rivals[0]!r} could be the scale. Keep one of the columns.")
    names, values, units = table.column(*NAME_COLUMNS) or 0, table.header.index(title), table.column("unit", "units")
    title_unit = in_brackets(title) or ("" if key(title) in _TITLES else title)
    scales: dict[str, float] = {}
    for index, row in enumerate(table.rows):
        text, name = row[values], row[names].replace("\\", "/")
        word, unit = parts.groups() if (parts := _QUANTITY.fullmatch(text)) else (text, "")
        if is_number(word):
            value = sheet.numbers([word], [table.lines[index]])[0]
            if math.isnan(value):
                continue
            text = f"{value} {unit or (units is not None and row[units]) or title_unit}".strip()
        width = _pixel_width(text, f"{table.at(index)}: the scale")
        if not math.isclose(scales.setdefault(name, width), width):
            raise FewmarkError(f"{table.at(index)}: {name!r} already has another scale. Keep one of the rows.")
    sheet.check_commas()
    return scales


def _is_scale(title: str) -> bool:
    return key(title) in _TITLES or (
        bool(re.search(PER, title, re.IGNORECASE)) and math.isfinite(_in_millimetres(1, title))
    )


def _pixel_width(given: str | float, what: str) -> float:
    if not isinstance(given, str):
        width = float(given)
    elif (parts := _QUANTITY.fullmatch(given)) and is_number(parts[1]):
        width = _in_millimetres(typed_number(parts[1], what), parts[2])
    else:
        width = math.nan
    if not 0 < width < math.inf:
        raise FewmarkError(f"{what} is {given!r}. Give the width of a pixel with its unit, such as 0.02mm or 50px/mm.")
    return width


def _in_millimetres(value: float, unit: str) -> float:
    """A pixel's width from a value in mm, mm/px or px/mm, or likewise in another unit; else NaN."""
    length = inverse_unit(unit)
    return millimetres(length) / value if length and value else value * millimetres(unit)
