"""The page that `locate --report` writes: every fit, most doubtful first."""

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewmark.arrays import AnyPath
from fewmark.data.specimen import Specimen, Status
from fewmark.errors import FewmarkError
from fewmark.report.fits_views import View, flat_view
from fewmark.report.next_steps import Run
from fewmark.report.page import write_page
from fewmark.workers import Progress, in_threads

PICTURES = {2: 2000, 3: 300}
"""How many fits get a picture, by dimensions. The others are listed by name, at about 60 bytes each."""
LARGE_PICTURES = 150
_SIDES = {2: (720, 280), 3: (360, 220)}
"""The side of a large and of a small picture, or of one slice."""
_PLACES: dict[Status, int] = {"check": 1, "failed": 3, "ok": 3}
"""While pictures are scarce, three fits to check get one for each failed fit and each good one."""


@dataclass(frozen=True)
class _Row:
    name: str
    object: int
    status: Status
    doubtful: int
    spread: float
    """The mean radius, in % of the object's diagonal."""
    mirrored: bool

    @property
    def doubt(self) -> tuple[bool, int, float]:
        return self.status == "failed", self.doubtful, self.spread


@dataclass
class _Survey:
    """A row for every specimen, and the points of only those that may get a picture."""

    rows: list[_Row] = field(default_factory=list)
    doubts: Counter[str] = field(default_factory=Counter)
    heaps: dict[Status, list[tuple[Any, int, Specimen]]] = field(default_factory=lambda: {key: [] for key in _PLACES})
    dimensions: int = 2
    names: tuple[str, ...] = ()

    def add(self, specimen: Specimen) -> None:
        self.dimensions, self.names = specimen.points.shape[1], specimen.scheme.names
        row = _row(specimen)
        if row.status == "check" and not specimen.scheme.surfaces:
            self.doubts.update(name for name, status in zip(self.names, specimen.statuses or ()) if status != "ok")
        push = heapq.heappush if len(self.heaps[row.status]) < PICTURES[self.dimensions] else heapq.heappushpop
        push(self.heaps[row.status], (row.doubt, -len(self.rows), specimen))
        self.rows.append(row)

    def pictured(self) -> dict[int, tuple[Specimen, int]]:
        """By row number, the specimens that get a picture, and its side."""
        queue = sorted(
            (rank * _PLACES[status], -negated, specimen)
            for status, heap in self.heaps.items()
            for rank, (_, negated, specimen) in enumerate(sorted(heap, reverse=True))
        )[: PICTURES[self.dimensions]]
        large, small = _SIDES[self.dimensions]
        return {
            number: (specimen, large if place < LARGE_PICTURES else small)
            for place, (_, number, specimen) in enumerate(queue)
        }


def write_report(
    specimens: Iterable[Specimen],
    path: AnyPath,
    *,
    run: Run | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Write one HTML file that needs no other. `specimens` is read once, and each one's `.image` only if pictured."""
    survey = _Survey()
    for specimen in specimens:
        survey.add(specimen)
    rows, pictured = survey.rows, survey.pictured()
    order = sorted(range(len(rows)), key=lambda number: rows[number].doubt, reverse=True)

    def views() -> Iterable[tuple[int, View]]:
        for done, entry in enumerate(in_threads(lambda key: (key, _view(*pictured[key])), pictured, jobs), 1):
            if progress:
                progress("Drawing the report", done, len(pictured))
            yield entry

    write_page(
        "fits.html",
        path,
        rows=[(number, *vars(rows[number]).values()) for number in order],
        views=views(),
        counts=Counter(row.status for row in rows),
        images=len({row.name for row in rows}),
        pictured=len(pictured),
        doubts=survey.doubts.most_common(5),
        names=survey.names,
        dimensions=survey.dimensions,
    )


def _row(specimen: Specimen) -> _Row:
    doubtful = len(specimen.statuses) - specimen.statuses.count("ok") if specimen.statuses else 0
    known = np.isfinite(specimen.points).all(axis=1)
    if specimen.failed or not known.any():
        return _Row(specimen.name, specimen.object, "failed", 0, 0.0, False)
    diagonal = np.linalg.norm(np.ptp(specimen.points[known], axis=0))
    spread = 0.0 if specimen.radius is None or not diagonal else 100 * specimen.radius[known].mean() / diagonal
    status: Status = "check" if doubtful else "ok"
    return _Row(specimen.name, specimen.object, status, doubtful, round(float(spread), 2), bool(specimen.mirrored))


def _view(specimen: Specimen, side: int) -> View:
    if specimen.image is None:
        return {"problem": "No image file is known."}
    try:
        if specimen.points.shape[1] == 2:
            return flat_view(specimen, specimen.image, side)
        from fewmark.report.fits_slices import sliced_view

        return sliced_view(specimen, specimen.image, side)
    except FewmarkError as error:
        # The page gets passed on, and the folders above the images are nobody else's business.
        return {"problem": "Unreadable. " + str(error).replace(str(specimen.image), specimen.name)}
