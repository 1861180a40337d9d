"""One left-out specimen set against what was found in its image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen, Status
from fewmark.evaluation.overlap import Overlap
from fewmark.geometry.pose import diagonal
from fewmark.image.mesh_files import is_mesh
from fewmark.image.read import stated_spacing


@dataclass(frozen=True, eq=False)
class Trial:
    """An error is NaN where the landmark has no label, and infinite where nothing was found."""

    truth: Specimen
    found: Specimen | None
    fold: int = 0
    spacing: tuple[float, float] | None = None
    """Millimetres per pixel along x and y, where a 2-D image's file states them."""
    overlaps: dict[int, Overlap] = field(default_factory=dict)
    mask_sizes: dict[int, float] = field(default_factory=dict)
    """The area or volume of each label in the true mask, if there is one."""

    @property
    def status(self) -> Status:
        return "failed" if self.found is None else self.found.status

    @cached_property
    def errors(self) -> Array:
        """(n,) in `coordinate_unit`."""
        return self._distances(1.0)

    @cached_property
    def relative_errors(self) -> Array:
        """(n,) in % of the diagonal of the labels' bounding box, which in 3-D lies along their principal axes."""
        points = self.truth.points[~np.isnan(self.errors)]
        if points.shape[1] == 3:
            points = points @ np.linalg.eigh(np.cov(points.T))[1]
        return 100 * self.errors / diagonal(points)

    @property
    def coordinate_unit(self) -> str:
        return _coordinate_unit(self.truth)

    @property
    def unit(self) -> str | None:
        """The physical unit of a 2-D specimen."""
        return _physical_unit(self.truth, self.spacing)

    @property
    def pixel_size(self) -> Array:
        """(d,) in `unit`; NaN where there is none."""
        ones = np.ones(self.truth.points.shape[1])
        if not self.unit:
            return ones * np.nan
        return replace(self.truth, points=ones).physical_points() if self.truth.scale else np.array(self.spacing)

    @property
    def physical_errors(self) -> Array:
        """(n,) in `unit`; NaN where there is none."""
        return self._distances(self.pixel_size)

    @property
    def radius(self) -> Array:
        """(n,) as stated by the fit."""
        if self.found is None or self.found.radius is None:
            return np.full(len(self.errors), np.nan)
        return self.found.radius

    def _distances(self, scale: Array | float) -> Array:
        if self.found is None:
            return np.where(np.isfinite(self.truth.points * scale).all(axis=1), np.inf, np.nan)
        return np.linalg.norm((self.found.points - self.truth.points) * scale, axis=1)


def units_of(specimen: Specimen) -> list[str]:
    """The units in which its errors will be known."""
    if specimen.points.shape[1] == 3:
        return [_coordinate_unit(specimen), "%"]
    stated = specimen.image and stated_spacing(specimen.image)
    return list(filter(None, ["px", _physical_unit(specimen, stated or None), "%"]))


def _coordinate_unit(specimen: Specimen) -> str:
    if specimen.points.shape[1] == 2:
        return "px"
    if not is_mesh(specimen.image):
        return "mm"
    return specimen.unit if specimen.unit and specimen.scale in (None, 1) else "units"


def _physical_unit(specimen: Specimen, spacing: tuple[float, float] | None) -> str | None:
    """The scale beside the labels overrules the image's."""
    if specimen.points.shape[1] != 2:
        return None
    if specimen.scale:
        return specimen.unit or "units"
    return "mm" if spacing else None


def pair_up(truths: Sequence[Specimen], found: Sequence[Specimen]) -> list[Specimen | None]:
    """For each specimen labelled in one image its own fit, chosen so that the total distance is least."""
    gaps = [[np.nanmean(np.linalg.norm(fit.points - truth.points, axis=1)) for fit in found] for truth in truths]
    chosen = dict(zip(*linear_sum_assignment(np.reshape(gaps, (len(truths), len(found))))))
    return [found[chosen[index]] if index in chosen else None for index in range(len(truths))]
