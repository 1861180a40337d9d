"""The work on one image. It writes nothing that lasts, so it can be run anywhere, and run twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fewmark.arrays import Array
from fewmark.data.regions import measure, rasterise, write_mesh
from fewmark.data.specimen import Source, Specimen, Status
from fewmark.errors import FewmarkError
from fewmark.image.grid import Image
from fewmark.image.masks import write_mask
from fewmark.image.read import as_image
from fewmark.locator import Locator

PREDICTED: tuple[Source, ...] = ("predicted",)
_FAILED: tuple[Status, ...] = ("failed",)


@dataclass(frozen=True, eq=False)
class Task:
    """One image, and what is wanted of it."""

    name: str
    path: Path
    boxes: Sequence[Array] = ()
    mask: Path | None = None
    mesh: Path | None = None
    """For the first specimen; the others have their number added."""
    stamp: str = ""
    """Differs whenever the result might; taken before the image is read."""


@dataclass(frozen=True, eq=False)
class Result:
    """What was found in one image."""

    specimens: tuple[Specimen, ...]
    """One for each box, in their order; with no box, every one found, best first, or else a single failed one."""
    measures: tuple[dict[int, float], ...]
    """For each specimen, the area or volume of each label: in pixels if 2-D with no spacing, else in millimetres."""
    spacing: tuple[float, float] | None = None
    """Millimetres per pixel along x and y, where a 2-D file states them."""
    error: str | None = None
    """Why the image could not be searched."""
    files: dict[Path, bytes] = field(default_factory=dict)
    """Masks and meshes, yet to be saved."""


@dataclass(frozen=True, eq=False)
class Job:
    """What all the images of a batch share."""

    locator: Locator
    fast: bool = False

    def __call__(self, tasks: Sequence[Task]) -> list[Result]:
        return [self._attempt(task) for task in tasks]

    def give_up(self, task: Task, error: str) -> Result:
        """The result of an image that cannot be searched."""
        specimens = self._failures(task)
        return Result(specimens, _measures(specimens, None), error=error)

    def _attempt(self, task: Task) -> Result:
        try:
            return self._search(task)
        except FewmarkError as error:
            return self.give_up(task, str(error) if str(task.path) in str(error) else f"{task.path}: {error}")
        except Exception as error:  # one image in a million must not cost the others
            return self.give_up(task, f"{task.path}: could not be searched ({error!r}). Check that it opens.")

    def _search(self, task: Task) -> Result:
        # Given the file itself, the locator decodes a JPEG only as finely as it needs.
        leave_undecoded = task.path.suffix.lower() in (".jpg", ".jpeg") and len(task.boxes) < 2
        source = task.path if leave_undecoded else as_image(task.path, self.locator.dimensions)
        spacing = source.spacing if isinstance(source, Image) else None
        specimens = tuple(self._scaled(specimen, spacing) for specimen in self._find(source, task))
        return Result(specimens, _measures(specimens, spacing), spacing, files=self._files(task, source, specimens))

    def _find(self, source: Path | Image, task: Task) -> Sequence[Specimen]:
        if task.boxes:
            fits = [self.locator.locate(source, box=box, fast=self.fast) for box in task.boxes]
        else:
            fits = self.locator.locate_all(source, fast=self.fast)
        found = [fit.to_specimen(task.name, task.path, number) for number, fit in enumerate(fits, 1)]
        return found or self._failures(task)

    def _failures(self, task: Task) -> tuple[Specimen, ...]:
        count = len(self.locator.scheme.names)
        failure = Specimen(
            task.name,
            np.full((count, self.locator.dimensions), np.nan),
            self.locator.scheme,
            task.path,
            sources=PREDICTED * count,
            radius=np.full(count, np.nan),
            statuses=_FAILED * count,
        )
        return tuple(replace(failure, object=number) for number in range(1, max(len(task.boxes), 1) + 1))

    def _scaled(self, specimen: Specimen, spacing: tuple[float, float] | None) -> Specimen:
        if self.locator.dimensions == 3:
            return replace(specimen, scale=1.0, unit="mm")
        if spacing and np.isclose(*spacing, rtol=1e-3, atol=0):  # no one scale is right for oblong pixels
            return replace(specimen, scale=spacing[0], unit="mm")
        return specimen

    def _files(self, task: Task, source: Path | Image, specimens: Sequence[Specimen]) -> dict[Path, bytes]:
        writers: dict[Path, Callable[[Path], None]] = {}
        if task.mask:
            image = as_image(source, self.locator.dimensions, colour=False)
            writers[task.mask] = partial(write_mask, _labels(specimens, image), image)
        for specimen in specimens:
            if task.mesh and not specimen.failed:
                writers[numbered(task.mesh, specimen.object)] = partial(write_mesh, specimen.scheme, specimen.points)
        return {path: _content(write, path) for path, write in writers.items()}


def numbered(mesh: Path, number: int) -> Path:
    """The mesh file of one of an image's specimens."""
    return mesh if number == 1 else mesh.with_suffix(f".object{number}{mesh.suffix}")


def _measures(specimens: Sequence[Specimen], spacing: tuple[float, float] | None) -> tuple[dict[int, float], ...]:
    return tuple(measure(specimen.scheme, specimen.points * (spacing or 1)) for specimen in specimens)


def _labels(specimens: Sequence[Specimen], image: Image) -> Array:
    """All the specimens in one label image, the earlier on top."""
    layers = (rasterise(specimen.scheme, specimen.points, image) for specimen in specimens)
    labels = next(layers)
    for layer in layers:
        np.copyto(labels, layer, where=labels == 0)
    return labels


def _content(write: Callable[[Path], None], path: Path) -> bytes:
    with TemporaryDirectory() as folder:
        write(Path(folder, path.name))
        return Path(folder, path.name).read_bytes()
