"""Centroid sizes, all in one unit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen

_MILLIMETRES = {"nm": 1e-6, "um": 1e-3, "μm": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3, "in": 25.4, "inch": 25.4}


@dataclass(frozen=True, eq=False)
class Sizes:
    """The root of the summed squared distances from each specimen's landmarks to their centroid."""

    values: Array
    """(m,) in `unit`. Where only some specimens have a scale that leads to it, the others are NaN."""
    unit: str
    unscaled: Array
    """(m,) in each specimen's own coordinates, such as pixels."""


def centroid_sizes(specimens: Sequence[Specimen], shapes: Array | None = None) -> Sizes:
    """The sizes of `specimens`, in their commonest unit. `shapes` (m, n, d) stand in for their points, if given."""
    shapes = np.asarray(specimens if shapes is None else shapes, dtype=float)
    unscaled = np.linalg.norm(shapes - shapes.mean(axis=1, keepdims=True), axis=(1, 2))
    units = [_unit(specimen) for specimen in specimens]
    if not any(units):
        return Sizes(unscaled, "coordinate units", unscaled)
    unit = Counter(filter(None, units)).most_common(1)[0][0]
    factors = [(specimen.scale or 1.0) * _conversion(own, unit) for specimen, own in zip(specimens, units)]
    return Sizes(unscaled * factors, unit, unscaled)


def _unit(specimen: Specimen) -> str | None:
    """A TPS file gives a scale and no unit; a Slicer file gives a unit and needs no scale."""
    unit = (specimen.unit or "").strip().casefold()
    if not specimen.scale and unit in ("", "px", "pixel", "pixels"):
        return None
    return unit or "scale units"


def _conversion(unit: str | None, wanted: str) -> float:
    return 1.0 if unit == wanted else _MILLIMETRES.get(unit or "", np.nan) / _MILLIMETRES.get(wanted, np.nan)
