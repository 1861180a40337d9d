"""The tables that a batch ends with: landmarks, their curves, draws from the fits, and the sizes of regions."""

import re
import shutil
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from fewmark import formats
from fewmark.arrays import AnyPath
from fewmark.batch.job import COMMAND, Job, Result
from fewmark.batch.region_files import has_regions
from fewmark.data.regions import region_names
from fewmark.data.specimen import Specimen
from fewmark.data.units import PIXELS
from fewmark.files import check_output, record_output, remove_own_output
from fewmark.formats.curves import lacks_curves, sidecar, write_curves
from fewmark.formats.tables import write_table
from fewmark.formats.writers import NATIVE
from fewmark.shape.draws import draws_path, write_draws

_SCRATCH = re.compile(r"\.[0-9a-f]{8}\.(.+)")
"""How `files.replacing` names a file that is being written."""


class Tables:
    """The output, and beside it the fits' draws, and the model's curves and measures of its regions if it has any."""

    def __init__(self, output: Path, job: Job, model: str, force: bool) -> None:
        self._model = model
        self._dimensions, self._scheme, self._force = job.locator.dimensions, job.locator.scheme, force
        self._is_native = formats.output_format(output, self._dimensions) is NATIVE
        self.landmarks = output
        self.curves = sidecar(output) if self._is_native and (self._scheme.curves or self._scheme.surfaces) else None
        self.draws = draws_path(output) if self._is_native else None
        self.measures = _measures_path(output) if has_regions(job) else None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.landmarks, self.curves, self.draws, self.measures) if path]

    def check(self, inputs: Collection[AnyPath] = ()) -> None:
        formats.check_output(self.landmarks, COMMAND, inputs, self._dimensions, self._force)
        if self.curves and lacks_curves(self.landmarks, self._scheme):
            check_output(self.curves, COMMAND, force=self._force)
        for path in filter(None, (self.draws, self.measures)):
            check_output(path, COMMAND, inputs, self._force)

    def write(self, results: Callable[[], Iterable[Result]]) -> None:
        """`results` is called for each table."""
        self.check()  # again, as hours may have passed
        formats.write((specimen for result in results() for specimen in result.specimens), self.landmarks)
        formats.record_output(self.landmarks, COMMAND)
        if self.curves and lacks_curves(self.landmarks, self._scheme):
            write_curves(self._scheme, self.curves)
            record_output(self.curves, COMMAND)
        if self.draws:
            packed = (pair for result in results() for pair in zip(result.specimens, result.draws))
            write_draws(self.draws, self._scheme, packed, self._model)
            record_output(self.draws, COMMAND)
        if self.measures:
            self._write_measures(self.measures, results())
        for path in (sidecar(self.landmarks), _measures_path(self.landmarks)) if self._is_native else ():
            if path not in self.paths:
                remove_own_output(path, COMMAND)  # an earlier model's

    def _write_measures(self, path: Path, results: Iterable[Result]) -> None:
        names = region_names(self._scheme)
        header = ["image", "object", "label", "area" if self._dimensions == 2 else "volume", "unit", "status"]
        rows = (
            [one.name, one.object, label, float(f"{size:.7g}"), self._unit(one), one.status]
            + [names.get(label)] * bool(names)
            for result in results
            for one, sizes in zip(result.specimens, result.measures)
            for label, size in sizes.items()
        )
        write_table(path, header + ["name"] * bool(names), rows)
        record_output(path, COMMAND)

    def _unit(self, specimen: Specimen) -> str:
        """Empty for a mesh, which states none."""
        length = specimen.unit or (PIXELS if self._dimensions == 2 else "")
        return length and f"{length}^{self._dimensions}"


def _measures_path(output: Path) -> Path:
    return output.with_suffix(".measures.csv")


def remove_scratch(hidden: Iterable[Path], targets: Iterable[Path]) -> None:
    """Of some hidden files, remove those that are one of `targets` left half written by a killed run."""
    leftovers = {path.with_name(match[1]): path for path in hidden if (match := _SCRATCH.fullmatch(path.name))}
    for leftover in filter(None, map(leftovers.get, targets if leftovers else ())):
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()
