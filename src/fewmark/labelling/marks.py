"""What a person and a model may each do to one specimen's points.

Here a specimen always has its `sources`. A predicted point without coordinates is still to be placed;
a person's point without coordinates is missing.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Source, Specimen
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import diagonal

Sheet = tuple[Specimen, ...]
"""The specimens in one image."""

Kind = Literal["placed", "accepted", "missing", "unplaced", "doubtful", "predicted"]

NOT_LOCATED = "not located"
"""The reason given for a landmark that was added after a prediction was made."""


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


def is_touched(sheet: Sheet) -> bool:
    return any(source != "predicted" for specimen in sheet for source in sources(specimen))


def is_reviewed(sheet: Sheet) -> bool:
    return not any("predicted" in sources(specimen) for specimen in sheet)


def has_shape(specimen: Specimen) -> bool:
    """Whether enough of its points are there for `train` and `shapes` to take it."""
    return bool(present(specimen).sum() >= min(2, len(specimen.points)))


def urgency(sheet: Sheet) -> tuple[float, float]:
    """For sorting predictions: the share of points marked for checking, then the widest radius for the size."""
    share = max(2.0 if one.failed else doubtful(one).mean() for one in sheet)
    return share, max(map(_widest, sheet))


def _widest(specimen: Specimen) -> float:
    if specimen.radius is None or not has_shape(specimen):
        return 0
    return float(np.nan_to_num(specimen.radius).max() / (diagonal(specimen.points) or 1))


def placed(
    specimen: Specimen, rows: int | Sequence[int] | Array, points: Array | float, by: Source = "placed"
) -> Specimen:
    """With some points set by a person; NaN marks them missing, or with `by="predicted"` still to be placed."""
    moved, origins = specimen.points.copy(), np.array(sources(specimen), dtype=object)
    moved[np.array(rows)], origins[np.array(rows)] = points, by
    return _judged(replace(specimen, points=moved, sources=tuple(origins)))


def predicted(specimen: Specimen, rows: Array, points: Array, radius: Array, reasons: Sequence[str]) -> Specimen:
    """With a model's view of the `rows` (n, bool). A point with a reason is one to check."""
    statuses = np.where(rows, ["check" if reason else "ok" for reason in reasons], specimen.statuses or "ok")
    return replace(
        specimen,
        points=np.where(rows[:, None], points.round(3), specimen.points),
        radius=np.where(rows, radius.round(3), 0.0 if specimen.radius is None else specimen.radius),
        statuses=tuple(statuses.tolist()),
        reasons=tuple(np.where(rows, reasons, specimen.reasons or "").tolist()),
    )


def accepted(specimen: Specimen) -> Specimen:
    """With a person vouching for every point."""
    if (waiting := np.flatnonzero(unplaced(specimen))).size:
        raise FewmarkError(
            f"Landmark {specimen.scheme.names[waiting[0]]} of specimen {specimen.object} has no position yet. "
            "Place it, or mark it missing."
        )
    if not has_shape(specimen):
        raise FewmarkError(f"Specimen {specimen.object} has too few points for a shape. Remove it, or skip the image.")
    origins = tuple("accepted" if source == "predicted" else source for source in sources(specimen))
    return _unjudged(replace(specimen, sources=origins))


def vouched(specimen: Specimen) -> Specimen:
    """With only a person's points. The others are still to be placed."""
    return _unjudged(replace(specimen, points=np.where(unreviewed(specimen)[:, None], np.nan, specimen.points)))


def conformed(specimen: Specimen, scheme: Scheme, rows: Sequence[int]) -> Specimen:
    """With the landmarks of `scheme`, each taken from one of its own `rows`. Those with -1 are still to be placed."""

    def picked(values: Sequence[Any] | None, new: str) -> tuple[Any, ...] | None:
        return None if values is None else tuple(new if row < 0 else values[row] for row in rows)

    return replace(
        specimen,
        scheme=scheme,
        points=np.vstack([specimen.points, [np.nan, np.nan]])[list(rows)],
        sources=picked(sources(specimen), "predicted"),
        radius=None if specimen.radius is None else np.append(specimen.radius, np.nan)[list(rows)],
        statuses=picked(specimen.statuses, "failed" if specimen.failed else "check"),
        reasons=picked(specimen.reasons, NOT_LOCATED),
    )


def editable(specimen: Specimen) -> Specimen:
    """A failed fit, as one whose points are still to be placed: the mark of failure would hide a person's work."""
    return _unjudged(specimen) if specimen.failed else specimen


def _unjudged(specimen: Specimen) -> Specimen:
    return replace(specimen, radius=None, statuses=None, reasons=None)


def _judged(specimen: Specimen) -> Specimen:
    """With a model's doubts only about the points that are still its own."""
    own = unreviewed(specimen)
    if specimen.statuses is None or not own.any():
        return _unjudged(specimen)
    return replace(
        specimen,
        radius=None if specimen.radius is None else np.where(own, specimen.radius, 0.0),
        statuses=tuple(np.where(own, specimen.statuses, "ok").tolist()),
        reasons=specimen.reasons and tuple(np.where(own, specimen.reasons, "").tolist()),
    )
