"""What a model makes of an image, and of a person's pins."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.geometry.pose import diagonal
from fewmark.image.grid import Image
from fewmark.labelling import marks, outlines
from fewmark.labelling.document import Document
from fewmark.labelling.learner import Model
from fewmark.labelling.marks import Sheet
from fewmark.locator import Fit
from fewmark.shape.model import ShapeModel

_REMEMBERED_FITS = 64
_LONG_DRAG = 0.05
"""In diagonals. After a shorter drag a new search costs more clicks than it saves: it moves points that were right."""
_SAME_SPECIMEN = 0.25
"""Two fits are of one specimen if their points lie this share of its diagonal apart, or less."""


@dataclass(frozen=True, eq=False)
class _Evidence:
    specimen: Specimen
    """As it was shown."""
    keys: tuple[str, ...]
    model: Model
    fit: Fit


@dataclass(frozen=True, eq=False)
class Proposer:
    """Fills in the unreviewed points of a document's specimens, and remembers the fits for drags to reuse."""

    document: Document
    memory: deque[_Evidence]

    @staticmethod
    def new_memory() -> deque[_Evidence]:
        return deque(maxlen=_REMEMBERED_FITS)

    def propose(self, model: Model, image: Image, specimen: Specimen) -> Specimen:
        """Search the whole image, under a person's points."""
        return self._taking(specimen, model, model.locator.locate(image, pinned=self._pins(model, specimen) or None))

    def complete(self, model: Model, image: Image, specimen: Specimen) -> Specimen:
        """Search for the points that are still to be placed. All the others stay."""
        fit = model.locator.locate(image, pinned=self._pins(model, specimen, marks.present(specimen)) or None)
        return self._taking(specimen, model, fit, marks.unplaced(specimen))

    def others(self, model: Model, image: Image, empty: Specimen, known: Sheet) -> Sheet:
        """The specimens in the image besides those `known`, numbered on from `empty`."""
        rows = self.document.rows_in(model.keys)
        fits = model.locator.locate_all(image)
        fits = [fit for fit in fits if not any(_overlap(fit.guess[rows], one.points) for one in known)]
        return tuple(self._taking(replace(empty, object=at), model, fit) for at, fit in enumerate(fits, empty.object))

    def refit(self, before: Specimen, after: Specimen, remember: bool = False) -> Specimen:
        """Move the unreviewed points with the pins that make `before` into `after`, without looking at the image."""
        if not marks.unreviewed(after).any():
            return after
        if (known := self._evidence(before)) is None:
            return outlines.evened(_bent(before, after), self.document.outlines, marks.unreviewed(after))
        fit = known.model.locator.refit(known.fit, self._pins(known.model, after))
        return self._taking(after, known.model, fit, remember=remember)

    def search_again(self, model: Model, image: Image, specimen: Specimen) -> Specimen:
        """The better of a search from where the specimen is and one of the whole image."""
        start = np.full((len(model.keys), 2), np.nan)
        start[self.document.rows_in(model.keys)] = specimen.points
        pins, locator = self._pins(model, specimen), model.locator
        fits = locator.locate(image, start=start, pinned=pins), locator.locate(image, pinned=pins)
        return self._taking(specimen, model, max(fits, key=lambda fit: fit.score))

    def _pins(self, model: Model, specimen: Specimen, held: Array | None = None) -> dict[str, Array]:
        """By the model's names, which may be older than the document's. By default a person's points are held."""
        held = marks.present(specimen) & ~marks.unreviewed(specimen) if held is None else held
        names, rows = model.locator.scheme.names, self.document.rows_in(model.keys)
        return {names[rows[index]]: specimen.points[index] for index in np.flatnonzero(held)}

    def _evidence(self, specimen: Specimen) -> _Evidence | None:
        """The fit that its unreviewed points came from."""
        free = marks.unreviewed(specimen)
        for known in reversed(self.memory.copy()):
            alike = (known.specimen.name, known.keys) == (specimen.name, self.document.keys)
            if alike and np.array_equal(known.specimen.points[free], specimen.points[free]):
                return known
        return None

    def _taking(
        self, specimen: Specimen, model: Model, fit: Fit, free: Array | None = None, remember: bool = True
    ) -> Specimen:
        rows, free = self.document.rows_in(model.keys), marks.unreviewed(specimen) if free is None else free
        reasons = [fit.reasons[row] for row in rows]
        merged = marks.predicted(specimen, free, fit.guess[rows], fit.radius[rows], reasons)
        merged = outlines.evened(merged, self.document.outlines, free)
        if remember:
            self.memory.append(_Evidence(merged, self.document.keys, model, fit))
        return merged


def is_long_drag(before: Specimen, after: Specimen) -> bool:
    """Whether it says that the search went astray."""
    dragged = np.nan_to_num(np.linalg.norm(after.points - before.points, axis=1)).max()
    return bool(marks.present(before).sum() > 1 and dragged > _LONG_DRAG * diagonal(before.points))


def _bent(before: Specimen, after: Specimen) -> Specimen:
    """For a prediction that came without its evidence: bend it elastically, each point held as its radius says."""
    there = marks.present(before)
    free = marks.unreviewed(after) & there
    if not free.any() or there.sum() < 3 or not (size := diagonal(before.points)):
        return after
    radius = np.full(len(there), 0.02 * size) if before.radius is None else np.nan_to_num(before.radius)
    spread = np.where(free, np.maximum(radius / 2, 0.005 * size), 1e-5 * size)
    precisions = np.eye(2) / spread[there, None, None] ** 2
    points = after.points.copy()
    points[there] = ShapeModel.fit(before.points[None, there]).condition(after.points[there], precisions).points
    return replace(after, points=np.where(free[:, None], points.round(3), after.points))


def _overlap(points: Array, known: Array) -> bool:
    there = np.isfinite(known).all(axis=1)
    if not there.any():
        return False
    return bool(np.linalg.norm(points - known, axis=1)[there].mean() < _SAME_SPECIMEN * diagonal(points))
