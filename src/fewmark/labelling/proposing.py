"""What the model makes of an image, and of a person's pins."""

from collections import deque
from dataclasses import replace

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.geometry.pose import diagonal
from fewmark.image.grid import Image
from fewmark.labelling import marks
from fewmark.labelling.marks import Sheet
from fewmark.locator import Fit, Locator
from fewmark.shape.model import ShapeModel

_REMEMBERED_FITS = 64
_LONG_DRAG = 0.05
"""In diagonals. After a shorter drag a new search costs more clicks than it saves: it moves points that were right."""
_SAME_SPECIMEN = 0.25
"""Two fits are of one specimen if their points lie this share of its diagonal apart, or less."""


class Proposer:
    """Fills in the unreviewed points of specimens, and remembers the evidence so that a drag can reuse it."""

    def __init__(self) -> None:
        self._fits: deque[tuple[Specimen, Locator, Fit]] = deque(maxlen=_REMEMBERED_FITS)

    def propose(self, locator: Locator, image: Image, specimen: Specimen) -> Specimen:
        """Search the whole image, under the specimen's pins."""
        return self._taking(specimen, locator, locator.locate(image, pinned=marks.pins(specimen) or None))

    def others(self, locator: Locator, image: Image, empty: Specimen, known: Sheet) -> Sheet:
        """The specimens in the image besides those `known`, numbered on from `empty`."""
        order = _order(locator.scheme, empty.scheme)
        fits = [
            fit for fit in locator.locate_all(image) if not any(_overlap(fit.guess[order], one.points) for one in known)
        ]
        return tuple(
            self._taking(replace(empty, object=number), locator, fit) for number, fit in enumerate(fits, empty.object)
        )

    def refit(self, before: Specimen, after: Specimen) -> Specimen:
        """Move the unreviewed points with the pins that make `before` into `after`, without looking at the image."""
        if evidence := self._evidence(before):
            locator, fit = evidence
            return _merged(after, locator, locator.refit(fit, marks.pins(after)))
        return _bent(before, after)

    def settle(self, locator: Locator | None, image: Image, before: Specimen, after: Specimen) -> Specimen:
        """Refit. After a long drag, which says that the search went astray, search again under the pins."""
        if not marks.unreviewed(after).any():
            return replace(after, radius=None, statuses=None)
        if locator and marks.unplaced(before).any():
            return self.propose(locator, image, after)
        if evidence := self._evidence(before):
            refitted = self._taking(after, evidence[0], evidence[0].refit(evidence[1], marks.pins(after)))
        else:
            refitted = _bent(before, after)
        dragged = np.nan_to_num(np.linalg.norm(after.points - before.points, axis=1)).max()
        if locator is None or marks.present(before).sum() < 2 or dragged <= _LONG_DRAG * diagonal(before.points):
            return refitted
        start, pins = refitted.points[_order(after.scheme, locator.scheme)], marks.pins(after)
        fits = locator.locate(image, start=start, pinned=pins), locator.locate(image, pinned=pins)
        return self._taking(after, locator, max(fits, key=lambda fit: fit.score))

    def _evidence(self, specimen: Specimen) -> tuple[Locator, Fit] | None:
        """The fit that its unreviewed points came from."""
        free = marks.unreviewed(specimen)
        for known, locator, fit in reversed(self._fits):
            alike = (known.name, known.scheme.names) == (specimen.name, specimen.scheme.names)
            if alike and free.any() and np.array_equal(known.points[free], specimen.points[free]):
                return locator, fit
        return None

    def _taking(self, specimen: Specimen, locator: Locator, fit: Fit) -> Specimen:
        merged = _merged(specimen, locator, fit)
        self._fits.append((merged, locator, fit))
        return merged


def _order(source: Scheme, target: Scheme) -> list[int]:
    """The rows of `source` in the order of `target`: a model that was given may list the landmarks differently."""
    rows = {name: row for row, name in enumerate(source.names)}
    return [rows[name] for name in target.names]


def _merged(specimen: Specimen, locator: Locator, fit: Fit) -> Specimen:
    order = _order(locator.scheme, specimen.scheme)
    doubts = fit.doubtful[order] | (fit.status == "failed")
    return marks.predicted(specimen, fit.guess[order].round(3), fit.radius[order].round(3), doubts)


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
    return marks.predicted(after, points.round(3), after.radius, marks.doubtful(after))


def _overlap(points: Array, known: Array) -> bool:
    there = np.isfinite(known).all(axis=1)
    if not there.any():
        return False
    return bool(np.linalg.norm(points - known, axis=1)[there].mean() < _SAME_SPECIMEN * diagonal(points))
