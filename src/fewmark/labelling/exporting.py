"""What an export holds, and what it leaves out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fewmark.data.matching import listed, without_ending
from fewmark.data.regions import rasterise
from fewmark.data.specimen import Specimen
from fewmark.data.units import unit_symbol
from fewmark.formats.landmarks import by_image
from fewmark.image.masks import write_mask
from fewmark.labelling import marks
from fewmark.labelling.loop import Loop
from fewmark.wording import counted

_GROUPS = {
    "done": "accepted",
    "review": "accepted, with points that you have not reviewed",
    "draft": "unfinished",
    "found": "predicted",
    "check": "predicted and marked for checking",
    "failed": "in which nothing was found",
    "new": "neither labelled nor located",
    "skipped": "skipped or excluded",
    "unreadable": "that could not be read",
    "absent": "accepted, but no longer in the folder",
}


@dataclass
class Export:
    specimens: list[Specimen] = field(default_factory=list)
    written: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The images in it, by their state."""
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def of(cls, loop: Loop, predictions: bool) -> "Export":
        """The accepted images in the folder's order, and with `predictions` every other that has points."""
        document, folder, export = loop.document, loop.folder, cls()
        for name, path in folder.paths.items():
            state = loop.state(name)
            sheet = document.sheet(name) if predictions and state != "skipped" else document.labels.get(name, ())
            sheet = tuple(one for one in sheet if one.failed or marks.has_shape(one))
            export.specimens += [replace(one, image=path) for one in document.scaled(sheet, folder.scale)]
            (export.written if sheet else export.left_out)[state].append(name)
        export.left_out["absent"] = [name for name in document.labels if name not in folder.paths]
        return export

    def summary(self) -> tuple[list[str], list[str]]:
        """A line for each group of images that is written, and for each that is left out."""
        written, left_out = (
            [f"{counted(len(groups[state]), 'image')} {words}" for state, words in _GROUPS.items() if groups.get(state)]
            for groups in (self.written, self.left_out)
        )
        return written, left_out

    def warnings(self, keeps_scale: bool) -> list[str]:
        """What a reader of the file might not expect. `keeps_scale`: whether its format holds scales."""
        warnings, found = [], [one for one in self.specimens if not one.failed]
        if lacking := [one for one in found if marks.unplaced(one).any()]:
            rows = np.flatnonzero(np.any([marks.unplaced(one) for one in lacking], axis=0))
            landmarks = listed((lacking[0].scheme.names[row] for row in rows), 3)
            warnings.append(
                f"Landmark {landmarks} will be missing in {_images(lacking)}. "
                "To fill it in, review them, or locate the rest and include the predictions."
            )
        units = {unit_symbol(one.unit) for one in found if one.scale}
        if units and not keeps_scale:
            warnings.append("This format holds no scale: its points are in pixels.")
        elif units and (unscaled := [one for one in found if not one.scale]):
            warnings.append(f"There is no scale for {_images(unscaled)}. Set one with the ruler.")
        if keeps_scale and len(named := sorted(filter(None, units))) > 1:
            warnings.append(f"The scales are in different units ({listed(named)}), and TPS does not name them.")
        return warnings

    def write_masks(self, loop: Loop, folder: Path) -> None:
        """A label image for each image, of what its closed curves enclose."""
        sheets = by_image(one for one in self.specimens if not one.failed)
        stems = Counter(map(without_ending, sheets))
        for name, sheet in sheets.items():
            image, stem = loop.folder.image(name), without_ending(name)
            labels = np.maximum.reduce([rasterise(one.scheme, one.points, image) for one in sheet])
            write_mask(labels, image, folder / f"{stem if stems[stem] == 1 else name}.png")


def _images(specimens: list[Specimen]) -> str:
    names = list(dict.fromkeys(one.name for one in specimens))
    return f"{counted(len(names), 'image')} ({listed(names, 3)})"
