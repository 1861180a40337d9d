"""Centroid sizes, all in one unit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.data.units import PIXELS, millimetres, unit_symbol

UNSCALED = "coordinate units"


@dataclass(frozen=True, eq=False)
class Sizes:
    """The root of the summed squared distances from each specimen's landmarks to their centroid."""

    values: Array
    """(m,) in `unit`. Where only some specimens have a scale that leads to it, the others are NaN."""
    unit: str
    unscaled: Array
    """(m,) in each specimen's own coordinates, such as pixels."""

    @property
    def mean(self) -> float:
        """Of those that have a size; 1 if none has."""
        known = self.values[~np.isnan(self.values)]
        return float(known.mean()) if len(known) else 1.0


def centroid_sizes(specimens: Sequence[Specimen], shapes: Array | None = None) -> Sizes:
    """The sizes of `specimens`, in their commonest unit. `shapes` (m, n, d) stand in for their points, if given."""
    shapes = np.asarray(specimens if shapes is None else shapes, dtype=float)
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    factors, unit = to_common_unit(specimens)
    physical = np.linalg.norm(centred * pixel_sizes(specimens), axis=(1, 2))
    return Sizes(physical * factors, unit, np.linalg.norm(centred, axis=(1, 2)))


def pixel_sizes(specimens: Sequence[Specimen]) -> Array:
    """(m, 1, d) what takes each one's points to its `physical_points`."""
    sizes = np.array([(one.scale or 1.0, one.scale_y or one.scale or 1.0) for one in specimens])
    return sizes[:, None, [0, 1, 0][: specimens[0].points.shape[1]]]


def to_common_unit(specimens: Sequence[Specimen]) -> tuple[Array, str]:
    """(m,) factors that take `physical_points` to the commonest unit, NaN where none does, and that unit."""
    units = [_unit(specimen) for specimen in specimens]
    if not any(units):
        return np.ones(len(units)), UNSCALED
    unit = Counter(filter(None, units)).most_common(1)[0][0]
    factors = {own: 1.0 if own == unit else millimetres(own) / millimetres(unit) for own in set(units)}
    return np.array([factors[own] for own in units]), unit


def _unit(specimen: Specimen) -> str | None:
    """A TPS file gives a scale and no unit; a Slicer file gives a unit and needs no scale."""
    unit = unit_symbol(specimen.unit)
    return None if unit == PIXELS else unit or ("scale units" if specimen.scale else None)
