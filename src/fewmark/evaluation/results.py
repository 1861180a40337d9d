"""What cross-validation found."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewmark.arrays import AnyPath, Array
from fewmark.errors import FewmarkError
from fewmark.evaluation.learning import Stage, advice
from fewmark.evaluation.overlap import WHOLE
from fewmark.evaluation.trials import Trial
from fewmark.formats.tables import write_table

GROSS_ERROR = 5.0
"""A specimen's mean error, in % of its diagonal, above which its fit is plainly wrong."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """In the (m, n) arrays of errors, NaN is a landmark with no label and infinity is a failed fit."""

    curve: tuple[Stage, ...]
    """From the fewest labels to the most. All the other results are those of the last stage."""
    notes: tuple[str, ...] = ()

    @property
    def trials(self) -> tuple[Trial, ...]:
        """One for each specimen, in the order given."""
        return self.curve[-1].trials

    @property
    def names(self) -> tuple[str, ...]:
        return self.trials[0].truth.scheme.names

    @cached_property
    def errors(self) -> Array:
        """(m, n) in pixels, or in millimetres in 3-D."""
        return np.array([trial.errors for trial in self.trials])

    @cached_property
    def relative_errors(self) -> Array:
        """(m, n) in % of each specimen's diagonal."""
        return np.array([trial.relative_errors for trial in self.trials])

    @cached_property
    def errors_by_unit(self) -> dict[str, Array]:
        """(m, n) errors in the coordinates' unit, in each physical one (NaN for specimens without it), and in "%"."""
        physical = {
            unit: np.array([np.where(trial.unit == unit, trial.physical_errors, np.nan) for trial in self.trials])
            for unit in Counter(trial.unit for trial in self.trials)
            if unit and unit != self.unit
        }
        return {self.unit: self.errors, **physical, "%": self.relative_errors}

    @property
    def unit(self) -> str:
        """Of the coordinates."""
        return "px" if self.trials[0].truth.points.shape[1] == 2 else "mm"

    @cached_property
    def statuses(self) -> Array:
        """(m,) of "ok", "check" and "failed"."""
        return np.array([trial.status for trial in self.trials])

    @cached_property
    def radii(self) -> Array:
        """(m, n) in the coordinates' unit; NaN for a failed fit."""
        return np.array([trial.radius for trial in self.trials])

    @property
    def gross(self) -> Array:
        """(m,) whether a specimen was found, but in the wrong place."""
        return (np.nanmean(self.relative_errors, axis=1) > GROSS_ERROR) & (self.statuses != "failed")

    @property
    def mean_error(self) -> float:
        """In the coordinates' unit, over the landmarks that were found."""
        return mean_found(self.errors)

    @property
    def coverage(self) -> float:
        """The share of the found landmarks that lie within their stated radius. It should be near 0.9."""
        return share_covered(self.errors, self.radii)

    @property
    def advice(self) -> str:
        """A plain answer to "would more labels help?"."""
        return advice(self.curve)

    def within(self, distance: float, unit: str | None = None) -> float:
        """The share of the labelled landmarks found within a distance. Those of a failed fit count as misses."""
        if unit is not None and unit not in self.errors_by_unit:
            raise FewmarkError(f"The errors are not known in {unit!r}. Use {' or '.join(self.errors_by_unit)}.")
        errors = self.errors_by_unit[unit or self.unit]
        return float(np.mean(errors[~np.isnan(errors)] <= distance))

    def write(self, path: AnyPath) -> None:
        """A tidy table with a row for each labelled landmark. The errors of a failed fit are empty."""
        header = ["image", "object", "subject", "fold", "landmark", "status", f"radius_{self.unit}"]
        header += [f"error_{'percent' if unit == '%' else unit}" for unit in self.errors_by_unit]
        regions = any(trial.overlaps for trial in self.trials)
        header += ["dice", f"surface_distance_{self.unit}", f"hausdorff95_{self.unit}"] * regions
        write_table(path, header, self._rows(regions))

    def _rows(self, regions: bool) -> Iterator[list[Any]]:
        for row, trial in enumerate(self.trials):
            truth = trial.truth
            overlap = astuple(trial.overlaps[WHOLE]) if trial.overlaps else (np.nan,) * 3 * regions
            for column in np.flatnonzero(~np.isnan(trial.errors)):
                status = trial.found.statuses[column] if trial.found and trial.found.statuses else trial.status
                numbers = [array[row, column] for array in (self.radii, *self.errors_by_unit.values())]
                cells = [float(f"{number:.5g}") if np.isfinite(number) else None for number in (*numbers, *overlap)]
                yield [truth.name, truth.object, truth.subject, trial.fold + 1, self.names[column], status, *cells]


def mean_found(values: Array) -> float:
    """The mean of the finite values; NaN if there are none."""
    found = values[np.isfinite(values)]
    return float(found.mean()) if found.size else np.nan


def share_covered(errors: Array, radii: Array) -> float:
    return mean_found(np.where(np.isfinite(errors), errors <= radii, np.nan))
