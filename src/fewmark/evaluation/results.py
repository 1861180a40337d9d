"""What cross-validation found."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewmark.arrays import AnyPath, Array
from fewmark.errors import FewmarkError
from fewmark.evaluation.agreement import Agreement, agreement_of
from fewmark.evaluation.figures import mean_found
from fewmark.evaluation.learning import Stage, advice
from fewmark.evaluation.methods import methods
from fewmark.evaluation.overlap import WHOLE
from fewmark.evaluation.trials import Trial
from fewmark.formats.tables import write_table
from fewmark.shape.measures import Measure

GROSS_ERROR = 5.0
"""A specimen's mean error, in % of its diagonal, above which its fit is plainly wrong."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` found, for m specimens of n landmarks.

    In the (m, n) arrays of errors, NaN is a landmark with no label and infinity is a failed fit.
    """

    curve: tuple[Stage, ...]
    """From the fewest labels to the most. All the other results are those of the last stage."""
    notes: tuple[str, ...] = ()
    measures: tuple[Measure, ...] = ()
    """Those whose agreement was asked for."""
    boxed: bool = False
    """Whether the searches started from boxes."""

    @property
    def trials(self) -> tuple[Trial, ...]:
        """One for each specimen, in the order given."""
        return self.curve[-1].trials

    @property
    def names(self) -> tuple[str, ...]:
        return self.trials[0].truth.scheme.names

    @property
    def folds(self) -> int:
        return len({trial.fold for trial in self.trials})

    @property
    def grouping(self) -> str:
        """What was left out together: "subject" or "image"."""
        return "subject" if any(trial.truth.subject for trial in self.trials) else "image"

    @cached_property
    def errors(self) -> Array:
        """(m, n) in `unit`."""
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
        """Of the coordinates: "px", "mm" for volumes, and "units" for meshes whose labels state none."""
        return self.trials[0].coordinate_unit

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

    @cached_property
    def agreement(self) -> Agreement | None:
        """How the fits compare with the labels in shape, size and each measure; None unless three can be aligned."""
        return self._agreement("ok", "check")

    @cached_property
    def ok_agreement(self) -> Agreement | None:
        """The same for the fits that are "ok"."""
        return self._agreement("ok")

    @property
    def methods(self) -> str:
        """A few sentences for a paper, with the numbers filled in."""
        return methods(self)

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
        write_table(path, [*header, "reason"], self._rows(regions))

    def _agreement(self, *statuses: str) -> Agreement | None:
        return agreement_of([trial for trial in self.trials if trial.status in statuses], self.measures)

    def _rows(self, regions: bool) -> Iterator[list[Any]]:
        for row, trial in enumerate(self.trials):
            specimen = [trial.truth.name, trial.truth.object, trial.truth.subject, trial.fold + 1]
            overlap = astuple(trial.overlaps[WHOLE]) if trial.overlaps else (np.nan,) * 3 * regions
            for column in np.flatnonzero(~np.isnan(trial.errors)):
                status = trial.found.statuses[column] if trial.found and trial.found.statuses else trial.status
                numbers = [array[row, column] for array in (self.radii, *self.errors_by_unit.values())]
                cells = [float(f"{number:.5g}") if np.isfinite(number) else None for number in (*numbers, *overlap)]
                reason = trial.found.reasons[column] if trial.found and trial.found.reasons else None
                yield [*specimen, self.names[column], status, *cells, reason]


def share_covered(errors: Array, radii: Array) -> float:
    return mean_found(np.where(np.isfinite(errors), errors <= radii, np.nan))
