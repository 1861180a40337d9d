"""Saving masks and meshes, never in the place of an input or of anyone's own work."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from fewmark.batch.job import COMMAND, Job, Result, Task, mesh_files
from fewmark.batch.plan import Plan
from fewmark.data.regions import boundaries
from fewmark.errors import FewmarkError
from fewmark.files import check_output, record_output, replacing


def has_regions(job: Job) -> bool:
    return bool(boundaries(job.locator.scheme, job.locator.dimensions))


def check_region_files(job: Job, plan: Plan, force: bool) -> None:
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
    for name, path in planned_region_files(job, plan):
        check_output(path, COMMAND, [plan.images[name]], force)


def planned_region_files(job: Job, plan: Plan) -> Iterator[tuple[str, Path]]:
    """Each image's name with its mask, and with the meshes of its first specimen."""
    for name in plan.images if plan.masks or plan.meshes else ():
        mask, mesh = plan.mask(name), plan.mesh(name)
        meshes = mesh_files(job.locator.scheme, mesh, 1).values() if mesh else ()
        yield from ((name, path) for path in (mask, *meshes) if path)


def save_region_files(task: Task, result: Result, force: bool) -> None:
    """Save an image's mask and meshes, and remove an earlier run's meshes of specimens that were not found now."""
    for path, content in result.files.items():
        check_output(path, COMMAND, force=force)
        with replacing(path) as scratch:
            scratch.write_bytes(content)
            record_output(scratch, COMMAND)  # first, or a kill in between would leave a mask that seems someone else's
    if not task.mesh or result.error:
        return
    for number in count(1):
        there = set(filter(Path.exists, mesh_files(result.specimens[0].scheme, task.mesh, number).values()))
        if not there and number > len(result.specimens):
            return
        for path in there - result.files.keys():
            check_output(path, COMMAND, force=force)
            path.unlink()
