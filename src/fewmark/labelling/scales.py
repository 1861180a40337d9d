"""The size of an image's pixels."""

from dataclasses import replace
from math import isclose
from typing import NamedTuple

from fewmark.data.specimen import Specimen
from fewmark.data.units import unit_symbol


class Scale(NamedTuple):
    x: float
    """Units per pixel."""
    unit: str | None
    y: float | None = None
    """Only where pixels are oblong."""

    @classmethod
    def of(cls, specimen: Specimen) -> "Scale | None":
        return cls(specimen.scale, specimen.unit, specimen.scale_y) if specimen.scale else None

    @classmethod
    def of_spacing(cls, spacing: tuple[float, float]) -> "Scale":
        x, y = map(float, spacing)
        return cls(x, "mm", None if isclose(x, y, rel_tol=1e-6) else y)

    def matches(self, other: "Scale | None") -> bool:
        """Whether they are one scale, allowing for the digits that a spreadsheet drops."""
        if other is None or unit_symbol(self.unit) != unit_symbol(other.unit):
            return False
        return isclose(self.x, other.x, rel_tol=1e-6) and isclose(self.y or 0, other.y or 0, rel_tol=1e-6)


def with_scale(specimen: Specimen, scale: Scale | None) -> Specimen:
    x, unit, y = scale or (None, None, None)
    return specimen if Scale.of(specimen) == scale else replace(specimen, scale=x, unit=unit, scale_y=y)
