"""What a person and a model may each do to one specimen's points.

Here a specimen always has its `sources`. A predicted point without coordinates is still to be placed;
a person's point without coordinates is missing.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Source, Specimen, Status
from fewmark.errors import FewmarkError

Sheet = tuple[Specimen, ...]
"""The specimens in one image."""

Kind = Literal["placed", "accepted", "missing", "unplaced", "doubtful", "predicted"]


def blank(name: str, scheme: Scheme, number: int = 1) -> Specimen:
    """A specimen whose points are all still to be placed."""
    origins: tuple[Source, ...] = tuple("predicted" for _ in scheme.names)
    return Specimen(name, np.full((len(origins), 2), np.nan), scheme, object=number, sources=origins)


def sources(specimen: Specimen) -> tuple[Source, ...]:
    if specimen.sources is not None:
        return specimen.sources
    return ("placed" if specimen.statuses is None else "predicted",) * len(specimen.points)


def unreviewed(specimen: Specimen) -> Array:
    """(n,) bool: the points that no person has placed or accepted."""
    return np.array([source == "predicted" for source in sources(specimen)], dtype=bool)


def present(specimen: Specimen) -> Array:
    """(n,) bool: the points that have coordinates."""
    return np.isfinite(specimen.points[:, 0])


def unplaced(specimen: Specimen) -> Array:
    return unreviewed(specimen) & ~present(specimen)


def doubtful(specimen: Specimen) -> Array:
    statuses = specimen.statuses or ("ok",) * len(specimen.points)
    return unreviewed(specimen) & np.array([status != "ok" for status in statuses], dtype=bool)


def kinds(specimen: Specimen) -> list[Kind]:
    return [
        _kind(source, there, doubt)
        for source, there, doubt in zip(sources(specimen), present(specimen), doubtful(specimen))
    ]


def _kind(source: Source, there: bool, doubt: bool) -> Kind:
    if not there:
        return "unplaced" if source == "predicted" else "missing"
    return "doubtful" if doubt else source


def pins(specimen: Specimen) -> dict[str, Array]:
    """A person's points, by name."""
    held = np.flatnonzero(~unreviewed(specimen) & present(specimen))
    return {specimen.scheme.names[index]: specimen.points[index] for index in held}


def placed(specimen: Specimen, index: int, point: Array) -> Specimen:
    """With one point set by a person; NaN marks it missing."""
    points, origins = specimen.points.copy(), list(sources(specimen))
    points[index], origins[index] = point, "placed"
    return replace(specimen, points=points, sources=tuple(origins))


def predicted(specimen: Specimen, points: Array, radius: Array | None, doubts: Array) -> Specimen:
    """With a model's points wherever no person has spoken."""
    free = unreviewed(specimen)
    statuses: tuple[Status, ...] = tuple("check" if doubt else "ok" for doubt in doubts & free)
    return replace(
        specimen,
        points=np.where(free[:, None], points, specimen.points),
        sources=sources(specimen),
        radius=None if radius is None else np.where(free, radius, 0.0),
        statuses=statuses,
    )


def accepted(specimen: Specimen) -> Specimen:
    """With a person vouching for every point."""
    if (waiting := np.flatnonzero(unplaced(specimen))).size:
        raise FewmarkError(
            f"Landmark {specimen.scheme.names[waiting[0]]} of specimen {specimen.object} has no position yet. "
            "Place it, or mark it missing."
        )
    if not present(specimen).any():
        raise FewmarkError(f"Specimen {specimen.object} has no points. Remove it, or skip the image.")
    origins = tuple("accepted" if source == "predicted" else source for source in sources(specimen))
    return replace(specimen, sources=origins, radius=None, statuses=None)


def conformed(specimen: Specimen, scheme: Scheme) -> Specimen:
    """With the landmarks of `scheme`, matched by name. Those that it lacked are still to be placed."""
    if specimen.scheme == scheme and specimen.sources is not None:
        return specimen
    if specimen.scheme.names == scheme.names:
        return replace(specimen, scheme=scheme, sources=sources(specimen))
    rows = {name: row for row, name in enumerate(specimen.scheme.names)}
    order = [rows.get(name, -1) for name in scheme.names]
    origins: tuple[Source, ...] = (*sources(specimen), "predicted")
    statuses: tuple[Status, ...] = (*(specimen.statuses or ()), "ok")
    return replace(
        specimen,
        scheme=scheme,
        points=np.vstack([specimen.points, [np.nan, np.nan]])[order],
        sources=tuple(origins[row] for row in order),
        radius=None if specimen.radius is None else np.append(specimen.radius, np.nan)[order],
        statuses=None if specimen.statuses is None else tuple(statuses[row] for row in order),
    )


def editable(specimen: Specimen) -> Specimen:
    """A failed fit, as one whose points are still to be placed: the mark of failure would hide a person's work."""
    return replace(specimen, sources=sources(specimen), radius=None, statuses=None) if specimen.failed else specimen
