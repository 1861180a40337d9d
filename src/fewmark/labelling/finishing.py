"""The end of the loop: locating the images that nobody labelled."""

from collections.abc import Sequence
from dataclasses import replace

from fewmark.errors import FewmarkError
from fewmark.labelling import marks
from fewmark.labelling.folder import Folder
from fewmark.labelling.marks import Sheet
from fewmark.locator import Locator
from fewmark.workers import Progress, in_threads


def locate_images(
    locator: Locator, folder: Folder, names: Sequence[str], several: bool, progress: Progress | None
) -> dict[str, Sheet]:
    """What `fewmark locate` would write. An image that cannot be read is a failed one."""

    def locate(name: str) -> Sheet:
        try:
            path = folder.path(name)
            fits = (several and locator.locate_all(path)) or [locator.locate(path)]
        except FewmarkError:
            folder.unreadable.add(name)
            return (replace(marks.blank(name, locator.scheme), statuses=("failed",) * len(locator.scheme.names)),)
        return tuple(fit.to_specimen(name, path, number) for number, fit in enumerate(fits, 1))

    sheets = {}
    for name, sheet in zip(names, in_threads(locate, names)):
        sheets[name] = sheet
        if progress:
            progress("Locating", len(sheets), len(names))
    return sheets
