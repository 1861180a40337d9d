"""The work on one image. It writes nothing that lasts, so it can be run anywhere, and run twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fewmark.arrays import Array
from fewmark.batch.fingerprint import fingerprint
from fewmark.data.regions import measure, mesh_paths, rasterise, region_names, write_mesh
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Source, Specimen, Status
from fewmark.errors import FewmarkError
from fewmark.geometry.mesh import Mesh
from fewmark.image.grid import Image, Spacing
from fewmark.image.masks import write_mask
from fewmark.image.mesh_files import is_mesh, read_mesh
from fewmark.image.pictures import is_jpeg
from fewmark.image.read import as_image
from fewmark.locator import Fit, Locator
from fewmark.locator.status import NOT_FOUND, UNREADABLE
from fewmark.shape.draws import pack_draws

COMMAND = "locate"
PREDICTED: tuple[Source, ...] = ("predicted",)
_FAILED: tuple[Status, ...] = ("failed",)

Searchable = Path | Image | Mesh


@dataclass(frozen=True, eq=False)
class Task:
    """One image, and what is wanted of it."""

    name: str
    path: Path
    boxes: Sequence[Array] = ()
    mask: Path | None = None
    mesh: Path | None = None
    """For the first specimen; the others have their number added."""
    scale: float | None = None
    """Millimetres per pixel, in place of what the file states."""
    stamp: str = ""
    """Differs whenever the result for one and the same image might."""


@dataclass(frozen=True, eq=False)
class Result:
    """What was found in one image."""

    specimens: tuple[Specimen, ...]
    """One for each box, in their order; with no box, every one found, best first, or else a single failed one."""
    measures: tuple[dict[int, float], ...]
    """For each specimen, the area or volume of each label: in the specimen's unit, if it has one."""
    spacing: Spacing | None = None
    """Millimetres per pixel along x and y, where they are given or a 2-D file states them."""
    error: str | None = None
    """Why the image could not be searched."""
    files: dict[Path, bytes] = field(default_factory=dict)
    """Masks and meshes, yet to be saved."""
    notes: tuple[str, ...] = ()
    """What was mended in reading the file."""
    fingerprint: str = ""
    """Of the image's files, taken before they were read."""
    draws: tuple[bytes, ...] = ()
    """For each specimen that was found, `pack_draws`, if they were asked for."""


@dataclass(frozen=True, eq=False)
class Job:
    """What all the images of a batch share."""

    locator: Locator
    fast: bool = False
    specimens: int | None = None
    """How many each image without boxes holds, if that is known."""
    draws: bool = False

    def __call__(self, tasks: Sequence[Task]) -> list[Result]:
        return [self._attempt(task) for task in tasks]

    def give_up(self, task: Task, error: str) -> Result:
        """The result of an image that cannot be searched."""
        specimens = self._failures(task, UNREADABLE)
        return Result(specimens, _measures(specimens), error=error)

    def _attempt(self, task: Task) -> Result:
        try:
            return self._search(task)
        except FewmarkError as error:
            return self.give_up(task, str(error) if str(task.path) in str(error) else f"{task.path}: {error}")
        except Exception as error:  # one image in a million must not cost the others
            return self.give_up(task, f"{task.path}: could not be searched ({error!r}). Check that it opens.")

    def _search(self, task: Task) -> Result:
        before, source = fingerprint(task.path), self._source(task)
        spacing = _spacing(task.scale, source.spacing if isinstance(source, Image) else None)
        fits = self._find(source, task)
        found = [fit.to_specimen(task.name, task.path, number) for number, fit in enumerate(fits, 1)]
        specimens = tuple(_scaled(one, source, spacing) for one in found or self._failures(task, NOT_FOUND))
        return Result(
            specimens,
            _measures(specimens),
            spacing,
            files=self._files(task, source, specimens),
            notes=tuple(source.notes) if isinstance(source, Mesh) else (),
            fingerprint=before,
            draws=tuple(map(pack_draws, fits)) if self.draws else (),
        )

    def _source(self, task: Task) -> Searchable:
        if is_mesh(task.path):
            return read_mesh(task.path)
        if is_jpeg(task.path) and len(task.boxes) < 2:
            return task.path  # the locator decodes it only as finely as it needs
        return as_image(task.path, self.locator.dimensions)

    def _find(self, source: Searchable, task: Task) -> list[Fit]:
        locator = self.locator
        if task.scale and locator.tolerance.unit == "mm":
            locator = locator.with_tolerance(None, task.scale)
        if task.boxes:
            return [locator.locate(source, box=box, fast=self.fast) for box in task.boxes]
        return locator.locate_all(source, fast=self.fast, specimens=self.specimens)

    def _failures(self, task: Task, reason: str) -> tuple[Specimen, ...]:
        count = len(self.locator.scheme.names)
        failure = Specimen(
            task.name,
            np.full((count, self.locator.dimensions), np.nan),
            self.locator.scheme,
            task.path,
            sources=PREDICTED * count,
            radius=np.full(count, np.nan),
            statuses=_FAILED * count,
            reasons=(reason,) * count,
        )
        return tuple(replace(failure, object=number) for number in range(1, max(len(task.boxes), 1) + 1))

    def _files(self, task: Task, source: Searchable, specimens: Sequence[Specimen]) -> dict[Path, bytes]:
        writers: dict[Path, Callable[[Path], None]] = {}
        if task.mask:
            image = as_image(source, self.locator.dimensions, colour=False)
            names = region_names(self.locator.scheme)
            writers[task.mask] = partial(write_mask, _labels(specimens, image), image, names=names)
        for specimen in specimens:
            if task.mesh and not specimen.failed:
                for label, path in mesh_files(specimen.scheme, task.mesh, specimen.object).items():
                    writers[path] = partial(write_mesh, specimen.scheme, specimen.points, label=label)
        return {path: _content(write, path) for path, write in writers.items()}


def mesh_files(scheme: Scheme, mesh: Path, number: int) -> dict[int | None, Path]:
    """The mesh file of each label of one of an image's specimens."""
    return mesh_paths(scheme, mesh if number == 1 else mesh.with_suffix(f".object{number}{mesh.suffix}"))


def _spacing(scale: float | None, stated: Spacing | None) -> Spacing | None:
    """A given scale is a pixel's width. Oblong pixels keep their proportions."""
    if scale is None:
        return stated
    return scale, scale * (stated[1] / stated[0] if stated else 1)


def _scaled(specimen: Specimen, source: Searchable, spacing: Spacing | None) -> Specimen:
    if isinstance(source, Image) and source.dimensions == 3:
        return replace(specimen, scale=1.0, unit="mm")
    return specimen.with_spacing(spacing) if spacing else specimen


def _measures(specimens: Sequence[Specimen]) -> tuple[dict[int, float], ...]:
    return tuple(measure(specimen.scheme, specimen.physical_points()) for specimen in specimens)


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
