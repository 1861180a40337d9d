"""The end of the loop: locating the images that nobody labelled."""

from collections.abc import Sequence

from fewmark.batch.job import Job, Task
from fewmark.batch.local import run_here
from fewmark.errors import FewmarkError
from fewmark.labelling.folder import Folder
from fewmark.labelling.marks import Sheet
from fewmark.locator import Locator
from fewmark.workers import Progress


def locate_images(
    locator: Locator, folder: Folder, names: Sequence[str], progress: Progress | None
) -> dict[str, Sheet]:
    """What `fewmark locate` finds. An image that cannot be read is a failed one."""
    if not names:
        raise FewmarkError("Every image is labelled already.")
    sheets, tasks = {}, [Task(name, folder.paths[name]) for name in names]
    for task, result in run_here(Job(locator), tasks, len(tasks), None):
        sheets[task.name] = result.specimens
        if result.error:
            folder.unreadable.add(task.name)
        if progress:
            progress("Locating", len(sheets), len(names))
    return sheets
