"""Whole batches: as a stream of results, or into a file by way of a journal."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from fewmark.arrays import AnyPath
from fewmark.batch.inputs import Boxes, list_images, match_boxes, unread_files
from fewmark.batch.job import Job, Result, Task
from fewmark.batch.journal import Journal, open_journal
from fewmark.batch.local import run_here
from fewmark.batch.outputs import Tables, remove_scratch
from fewmark.batch.plan import Plan
from fewmark.batch.region_files import check_region_files, planned_region_files, save_region_files
from fewmark.batch.scales import Scale, match_scales, require_scales
from fewmark.batch.summary import Summary
from fewmark.data.matching import as_paths, listed
from fewmark.data.regions import region_names
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.files import digest
from fewmark.locator import Locator, load
from fewmark.workers import Progress

Stream = Generator[tuple[Task, Result], None, None]


def locate_each(
    model: Locator | AnyPath,
    images: AnyPath | Iterable[AnyPath],
    *,
    boxes: Boxes | None = None,
    scale: Scale | None = None,
    specimens: int | None = None,
    tolerance: str | None = None,
    fast: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """The result for each image file, and each image below a folder, in order and as soon as it is ready."""
    job = _job(model, fast, specimens, tolerance)
    plan = _plan(job, images, boxes, scale)
    return (result for _, result in _stream(job, plan, list(plan.images), jobs, scheduler))


def locate_to_file(
    model: Locator | AnyPath,
    images: AnyPath | Iterable[AnyPath],
    output: AnyPath,
    *,
    boxes: Boxes | None = None,
    scale: Scale | None = None,
    specimens: int | None = None,
    tolerance: str | None = None,
    masks: AnyPath | None = None,
    meshes: AnyPath | None = None,
    fast: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = lambda step, done, total: None,
    note: Callable[[str], None] = lambda message: None,
    afterwards: Callable[[Iterator[Specimen]], None] | None = None,
) -> Summary:
    """What `fewmark locate` does. Called again after an interruption, it continues.

    masks, meshes: folders to save them in. force: replace edited or foreign outputs, keeping a copy.
    note: hears of each unreadable image, and of other things worth telling.
    afterwards: is given the specimens once the output is written; if it fails, no image need be searched again.
    """
    job = _job(model, fast, specimens, tolerance)
    name = Path(model).name if isinstance(model, str | PathLike) else ""
    tables, images = Tables(Path(output), job, name, force), as_paths(images)
    job = replace(job, draws=tables.draws is not None)
    method = f"{version('fewmark')} {_identity(model)} {fast} {specimens} {job.locator.tolerance}"
    plan = _plan(job, images, boxes, scale, masks, meshes, method)
    with open_journal(tables.landmarks, job.locator.scheme, job.locator.dimensions) as journal:
        others = [path for path in (model, boxes, scale) if isinstance(path, str | PathLike)]
        tables.check([*others, *plan.images.values()])
        check_region_files(job, plan, force)
        _tidy(tables, job, plan)
        if unread := unread_files(images):
            note(unread)
        summary, remaining = _resume(plan, journal, note)
        with closing(_stream(job, plan, remaining, jobs, scheduler)) as stream:
            for task, result in stream:
                save_region_files(task, result, force)
                journal.add(task, result)
                summary.add(result)
                for message in filter(None, (result.error, *result.notes)):
                    note(message)
                progress("Locating", summary.images - summary.reused, len(remaining))
        journal.keep = 0 < len(summary.errors) < summary.images  # Make deletes the output of a command that fails
        if len(summary.errors) < summary.images or not tables.landmarks.exists():
            tables.write(lambda: _results(plan, journal, progress))
            summary.outputs = tables.paths
            if afterwards:
                afterwards(specimen for result in _results(plan, journal, progress) for specimen in result.specimens)
    if not summary.outputs:
        raise FewmarkError(f"{output}: is left as it was, since no image could be searched.")
    return summary


def _job(model: Locator | AnyPath, fast: bool, specimens: int | None, tolerance: str | None) -> Job:
    if specimens is not None and specimens < 1:
        raise FewmarkError(f"The number of specimens must be 1 or more, not {specimens}.")
    locator = load(model) if isinstance(model, str | PathLike) else model
    return Job(locator if tolerance is None else locator.with_tolerance(tolerance), fast, specimens)


def _plan(
    job: Job,
    images: AnyPath | Iterable[AnyPath],
    boxes: Boxes | None,
    scale: Scale | None,
    masks: AnyPath | None = None,
    meshes: AnyPath | None = None,
    method: str = "",
) -> Plan:
    dimensions = job.locator.dimensions
    mask_folder, mesh_folder = (None if folder is None else Path(folder).absolute() for folder in (masks, meshes))
    paths = list_images(images, dimensions, [folder for folder in (mask_folder, mesh_folder) if folder])
    scales = match_scales(scale, paths, dimensions)
    if dimensions == 2 and job.locator.tolerance.unit == "mm":
        require_scales(name for name in paths if name not in scales)
    named = dimensions == 3 and bool(region_names(job.locator.scheme))
    return Plan(paths, match_boxes(boxes, paths, dimensions), scales, mask_folder, mesh_folder, method, named)


def _identity(model: Locator | AnyPath) -> str:
    if isinstance(model, str | PathLike):
        return digest(model)
    with TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        return digest(Path(folder, "model"))


def _tidy(tables: Tables, job: Job, plan: Plan) -> None:
    remove_scratch(tables.landmarks.parent.glob(".*"), tables.paths)
    for folder in filter(None, (plan.masks, plan.meshes)):
        remove_scratch(folder.rglob(".*"), (path for _, path in planned_region_files(job, plan)))


def _resume(plan: Plan, journal: Journal, note: Callable[[str], None]) -> tuple[Summary, list[str]]:
    """What an earlier run has done, and the names of the images that remain."""
    summary, remaining = Summary(journal.dimensions), []
    for name, path in plan.images.items():
        if not journal.empty and journal.holds(plan.task(name)):
            summary.add(journal.result(name, Path(path)))
        else:
            remaining.append(name)
    summary.reused = summary.images
    if summary.reused:
        note(f"Continuing an earlier run: {summary.reused:,} of {len(plan.images):,} images are done.")
    if plan.boxes and (unboxed := [name for name in remaining if name not in plan.boxes]):
        note(f"With no box, searched whole: {listed(unboxed, 3)}.")
    if plan.scales and (unscaled := [name for name in plan.images if name not in plan.scales]):
        note(f"The table gives no scale for {listed(unscaled, 3)}.")
    return summary, remaining


def _stream(job: Job, plan: Plan, names: Sequence[str], jobs: int | None, scheduler: str | None) -> Stream:
    tasks = map(plan.task, names)
    if not names:
        return
    job.locator.prepare()  # once, and not by every worker; and without its network no image could be searched
    if scheduler is None:
        yield from run_here(job, tasks, len(names), jobs)
    else:
        from fewmark.batch.cluster import run_on_cluster

        yield from run_on_cluster(job, tasks, len(names), scheduler)


def _results(plan: Plan, journal: Journal, progress: Progress) -> Iterator[Result]:
    for done, (name, path) in enumerate(plan.images.items(), 1):
        yield journal.result(name, Path(path))
        progress("Writing", done, len(plan.images))
