"""What `ok` means, and the reasons for which a fit is not."""

import math
import re
from dataclasses import dataclass

from fewmark.data.units import PIXELS, millimetres, unit_symbol
from fewmark.errors import FewmarkError

NOT_FOUND, IMPRECISE, SIDE = "not found", "imprecise", "side unclear"
OUTSIDE, HIDDEN, UNCERTAIN = "outside image", "hidden", "uncertain"
UNREADABLE, BROKEN = "unreadable", "broken off"

REASONS = {
    UNREADABLE: "The file could not be read or searched; `locate` printed why.",
    NOT_FOUND: "Nothing in the image matches the examples better than chance.",
    SIDE: "The specimen's mirror image matches about as well, so left and right may be swapped.",
    IMPRECISE: "The landmarks may, on average, be further off than the tolerance.",
    OUTSIDE: "This landmark lies outside the image, and was placed by the shape model.",
    BROKEN: "The mesh lacks the part that this landmark is on, so the shape model placed it; or it is at the break.",
    HIDDEN: "This landmark looks unlike the examples', or lies far out of line: it may be covered or out of sight.",
    UNCERTAIN: "This landmark's radius is several times the tolerance.",
}
"""Each reason that a row which is not `ok` can have, with its meaning. The first four are about a whole fit."""

DEFAULT_TOLERANCE = "5%"


@dataclass(frozen=True)
class Tolerance:
    """The mean distance from the true landmarks that an `ok` fit is very likely within."""

    value: float
    unit: str
    """"%" of the object's diagonal, "px" or "mm"."""

    @classmethod
    def parse(cls, text: str) -> "Tolerance":
        match = re.fullmatch(r"\s*(\d+[.,]?\d*|[.,]\d+)\s*(\D+)", str(text))
        value, unit = (float(match[1].replace(",", ".")), unit_symbol(match[2])) if match else (0.0, None)
        if not value or (unit not in ("%", PIXELS) and math.isnan(millimetres(unit))):
            raise FewmarkError(f"A tolerance is a positive number and its unit, as 5%, 12px or 0.5mm, not {text!r}.")
        return cls(value, unit) if unit in ("%", PIXELS) else cls(value * millimetres(unit), "mm")

    def in_diagonals(self, diagonal: float, scale: float | None) -> float:
        """For an object of this diagonal, in an image with `scale` millimetres to each unit of its coordinates."""
        if self.unit == "%":
            return self.value / 100
        if self.unit == PIXELS:
            return self.value / diagonal
        if scale is None:
            raise FewmarkError(
                f"The tolerance is {self}, but the image's scale is unknown. Give --scale, or use % or px."
            )
        return self.value / scale / diagonal

    def __str__(self) -> str:
        return f"{self.value:g}{self.unit}"
