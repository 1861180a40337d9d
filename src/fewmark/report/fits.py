"""The page that `locate --report` writes: every fit, most doubtful first."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.arrays import AnyPath
from fewmark.data.matching import listed
from fewmark.data.regions import region_names
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen, Status
from fewmark.errors import FewmarkError
from fewmark.image.mesh_files import is_mesh
from fewmark.locator import REASONS
from fewmark.report.fits_panels import WHOLE_FIT, View, doubts
from fewmark.report.fits_pictures import picture_view
from fewmark.report.next_steps import Run, next_steps
from fewmark.report.page import write_page
from fewmark.wording import counted
from fewmark.workers import Progress, in_threads

PICTURES = {2: 2000, 3: 300}
"""How many fits get a picture, by dimensions. The others are listed by name, at about 60 bytes each."""
LARGE_PICTURES = 150
MOST_PANELS = 2400
"""Pictures end after this many crops or slices, as a volume with dozens of labels takes many."""
_SIDES = {2: (800, 300), 3: (360, 220)}
"""The side of a large and of a small picture, or of one slice."""
_PLACES: dict[Status, int] = {"check": 1, "failed": 3, "ok": 3}
"""While pictures are scarce, three fits to check get one for each failed fit and each good one."""


@dataclass(frozen=True)
class _Row:
    name: str
    object: int
    status: Status
    doubtful: int
    """How many landmarks are not ok."""
    spread: float
    """The mean radius, in % of the object's diagonal."""
    mirrored: bool
    reasons: dict[str, str]
    """Each with the landmarks that it is about, in words; with none if it is about the whole fit."""

    @property
    def doubt(self) -> tuple[bool, int, float]:
        return self.status == "failed", self.doubtful, self.spread


@dataclass
class _Listing:
    """A row for every specimen, and the points of only those that may get a picture."""

    rows: list[_Row] = field(default_factory=list)
    doubts: Counter[str] = field(default_factory=Counter)
    heaps: dict[Status, list[tuple[Any, int, Specimen]]] = field(default_factory=lambda: {key: [] for key in _PLACES})
    dimensions: int = 2
    sliced: bool = False
    scheme: Scheme = field(default_factory=lambda: Scheme(()))

    def add(self, specimen: Specimen) -> None:
        self.dimensions, self.scheme = specimen.points.shape[1], specimen.scheme
        self.sliced = self.dimensions == 3 and not is_mesh(specimen.image)
        row = _row(specimen)
        if row.status == "check" and not self.scheme.surfaces:
            self.doubts.update(compress(self.scheme.names, doubts(specimen)))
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
    """Write one HTML file that needs no other. `specimens` is read once, and each one's `.image` only if pictured.

    run: the files of the search, for the page to name, and to say what to do next.
    """
    listing = _Listing()
    for specimen in specimens:
        listing.add(specimen)
    rows, counts = listing.rows, Counter(row.status for row in listing.rows)
    order = sorted(range(len(rows)), key=lambda number: rows[number].doubt, reverse=True)
    # The command's paths start from the page, which is opened elsewhere and passed on.
    advice, command = next_steps(run, listing.dimensions, Path(path).parent) if run else ("", "")
    write_page(
        "fits.html",
        path,
        rows=[(number, *vars(rows[number]).values()) for number in order],
        views=_views(listing.pictured(), jobs, progress),
        counts=counts,
        images=counted(len({row.name for row in rows}), "image" if listing.dimensions == 2 else "scan"),
        run=run,
        inputs=run and listed([given.absolute().name for given in run.inputs], 3),
        advice=counts["ok"] < len(rows) and advice,
        command=command,
        doubts=listing.doubts.most_common(5),
        names=listing.scheme.names,
        labels=_label_names(listing.scheme),
        reasons=REASONS,
        dimensions=listing.dimensions,
        sliced=listing.sliced,
    )


def _row(specimen: Specimen) -> _Row:
    doubtful = len(specimen.statuses) - specimen.statuses.count("ok") if specimen.statuses else 0
    known = np.isfinite(specimen.points).all(axis=1)
    reasons = _reasons(specimen) if doubtful else {}
    if specimen.failed or not known.any():
        return _Row(specimen.name, specimen.object, "failed", 0, 0.0, False, reasons)
    diagonal = np.linalg.norm(np.ptp(specimen.points[known], axis=0))
    spread = 0.0 if specimen.radius is None or not diagonal else 100 * specimen.radius[known].mean() / diagonal
    status: Status = "check" if doubtful else "ok"
    mirrored = bool(specimen.mirrored)
    return _Row(specimen.name, specimen.object, status, doubtful, round(float(spread), 2), mirrored, reasons)


def _reasons(specimen: Specimen) -> dict[str, str]:
    names = defaultdict(list)
    for name, reason in zip(specimen.scheme.names, specimen.reasons or ()):
        names[reason].append(name)
    about = {reason: listed(some, 3) for reason, some in names.items() if reason and reason not in WHOLE_FIT}
    return dict.fromkeys(sorted(WHOLE_FIT & names.keys()), "") | about


def _label_names(scheme: Scheme) -> dict[int, str]:
    labels = {curve.label for curve in scheme.curves} | {surface.label for surface in scheme.surfaces}
    return {int(label): f"label {label}" for label in labels} | region_names(scheme)


def _views(
    pictured: dict[int, tuple[Specimen, int]], jobs: int | None, progress: Progress | None
) -> Iterator[tuple[int, View]]:
    panels = 0
    for done, (number, view) in enumerate(in_threads(lambda key: (key, _view(*pictured[key])), pictured, jobs), 1):
        if progress:
            progress("Drawing the report", done, len(pictured))
        yield number, view
        if (panels := panels + len(view.get("panels", ()))) >= MOST_PANELS:
            return


def _view(specimen: Specimen, side: int) -> View:
    if specimen.image is None:
        return {"problem": "No image file is known."}
    try:
        if specimen.points.shape[1] == 2:
            return picture_view(specimen, specimen.image, side)
        from fewmark.report.fits_meshes import mesh_view
        from fewmark.report.fits_slices import volume_view

        return (mesh_view if is_mesh(specimen.image) else volume_view)(specimen, specimen.image, side)
    except FewmarkError as error:
        # The page gets passed on, and the folders above the images are nobody else's business.
        return {"problem": "Unreadable. " + str(error).replace(str(specimen.image), specimen.name)}
