"""Saving masks and meshes, never in the place of an input or of anyone's own work."""

from collections.abc import Iterator
from itertools import chain, count, takewhile
from pathlib import Path

from fewmark.batch.job import Job, Result, Task, numbered
from fewmark.batch.plan import Plan
from fewmark.data.regions import boundaries
from fewmark.errors import FewmarkError
from fewmark.files import check_output, record_output, replacing

COMMAND = "locate"


def has_regions(job: Job) -> bool:
    return bool(boundaries(job.locator.scheme, job.locator.dimensions))


def check_region_files(job: Job, plan: Plan) -> None:
    """Refuse masks and meshes that the model cannot make, or that would take the place of other files."""
    if plan.masks and not has_regions(job):
        raise FewmarkError(
            f"{plan.masks}: the model outlines no region to make masks of. Train it from masks, or with closed curves."
        )
    if plan.meshes and not (job.locator.scheme.surfaces and job.locator.dimensions == 3):
        raise FewmarkError(f"{plan.meshes}: the model has no surface to make meshes of. Train it from 3-D masks.")
    for folder in filter(None, (plan.masks, plan.meshes)):
        if folder.exists() and not folder.is_dir():
            raise FewmarkError(f"{folder}: is a file. Give a folder for masks and meshes.")
    for name, path in planned_region_files(plan):
        check_output(path, COMMAND, [plan.images[name]])


def planned_region_files(plan: Plan) -> Iterator[tuple[str, Path]]:
    return ((name, path) for name in plan.images for path in (plan.mask(name), plan.mesh(name)) if path)


def save_region_files(task: Task, result: Result) -> None:
    """Save an image's mask and meshes, and remove an earlier run's meshes of specimens that were not found now."""
    for path, content in result.files.items():
        check_output(path, COMMAND)
        with replacing(path) as scratch:
            scratch.write_bytes(content)
            record_output(scratch, COMMAND)  # first, or a kill in between would leave a mask that seems someone else's
    if task.mesh and not result.error:
        meshes = (numbered(task.mesh, number) for number in count(1))
        first = [next(meshes) for _ in result.specimens]
        for path in chain(first, takewhile(Path.exists, meshes)):
            if path not in result.files:
                check_output(path, COMMAND)
                path.unlink(missing_ok=True)
