"""The tables that a batch ends with: landmarks, their curves, and the sizes of regions."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fewmark import formats
from fewmark.arrays import AnyPath
from fewmark.batch.job import Job, Result
from fewmark.batch.region_files import COMMAND, has_regions
from fewmark.batch.summary import status_of
from fewmark.errors import FewmarkError
from fewmark.files import check_output, record_output
from fewmark.formats.curves import lacks_curves, sidecar, write_curves
from fewmark.formats.tables import write_table
from fewmark.formats.writers import NATIVE

_SCRATCH = re.compile(r"\.[0-9a-f]{8}\.(.+)")
"""How `files.replacing` names a file that is being written."""


class Tables:
    """The output, and beside it the model's curves and the measures of its regions, if it has any."""

    def __init__(self, output: Path, job: Job) -> None:
        self._dimensions, self._scheme = job.locator.dimensions, job.locator.scheme
        self._is_native = formats.output_format(output, self._dimensions) is NATIVE
        self.landmarks = output
        self.curves = sidecar(output) if self._is_native and (self._scheme.curves or self._scheme.surfaces) else None
        self.measures = output.with_suffix(".measures.csv") if has_regions(job) else None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.landmarks, self.curves, self.measures) if path]

    def check(self, inputs: Iterable[AnyPath] = ()) -> None:
        formats.check_output(self.landmarks, COMMAND, inputs, self._dimensions)
        if self.curves and lacks_curves(self.landmarks, self._scheme):
            check_output(self.curves, COMMAND)
        if self.measures:
            check_output(self.measures, COMMAND)

    def write(self, results: Callable[[], Iterable[Result]]) -> None:
        """`results` is called for each table."""
        self.check()  # again, as hours may have passed
        formats.write((specimen for result in results() for specimen in result.specimens), self.landmarks)
        formats.record_output(self.landmarks, COMMAND)
        if self._is_native:
            self._renew_curves()
        if self.measures:
            header = ["image", "object", "label", "area" if self._dimensions == 2 else "volume", "unit", "status"]
            rows = (row for result in results() for row in _measure_rows(result, self._dimensions))
            write_table(self.measures, header, rows)
            record_output(self.measures, COMMAND)

    def _renew_curves(self) -> None:
        path = sidecar(self.landmarks)
        if lacks_curves(self.landmarks, self._scheme):
            write_curves(self._scheme, path)
            record_output(path, COMMAND)
        elif not self.curves:
            with suppress(FewmarkError):  # an earlier model's curves go, and anyone else's stay
                check_output(path, COMMAND)
                path.unlink(missing_ok=True)


def _measure_rows(result: Result, dimensions: int) -> Iterator[list[object]]:
    unit = f"{'mm' if result.spacing or dimensions == 3 else 'px'}^{dimensions}"
    for specimen, sizes in zip(result.specimens, result.measures):
        for label, size in sizes.items():
            yield [specimen.name, specimen.object, label, float(f"{size:.7g}"), unit, status_of(specimen)]


def remove_scratch(hidden: Iterable[Path], targets: Iterable[Path]) -> None:
    """Of some hidden files, remove those that are one of `targets` left half written by a killed run."""
    leftovers = {path.with_name(match[1]): path for path in hidden if (match := _SCRATCH.fullmatch(path.name))}
    for leftover in filter(None, map(leftovers.get, targets if leftovers else ())):
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()
