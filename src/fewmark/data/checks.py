"""Which specimens are fit to learn from or to analyse."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fewmark.arrays import Array
from fewmark.data.matching import listed
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.wording import counted


def not_failed(specimens: Iterable[Specimen]) -> tuple[list[Specimen], list[str]]:
    """The specimens that have points, and notes that name the others."""
    kept, failed, empty = [], [], []
    for specimen in specimens:
        if specimen.failed:
            failed.append(specimen.name)
        elif np.isnan(specimen.points).all():
            empty.append(specimen.name)
        else:
            kept.append(specimen)
    notes = [f"Left out {counted(len(failed), 'failed image')}: {listed(failed)}."] if failed else []
    if empty:
        notes.append(
            f"Left out {counted(len(empty), 'specimen')} with no points (failed or unlabelled): {listed(empty)}."
        )
    return kept, notes


def labelled(specimens: Iterable[Specimen]) -> tuple[list[Specimen], list[str]]:
    """What a person placed or accepted, and notes on the rest. A predicted point becomes a missing one."""
    found, notes = not_failed(specimens)
    kept, rows = [], 0
    for specimen in found:
        if specimen.sources is not None and "predicted" in specimen.sources:
            predicted = np.array(specimen.sources) == "predicted"
            rows += int(predicted.sum())
            specimen = replace(specimen, points=np.where(predicted[:, None], np.nan, specimen.points))
        if not np.isnan(specimen.points).all():
            kept.append(specimen)
    if rows:
        whole = f", which make up {counted(len(found) - len(kept), 'whole specimen')}" * (len(kept) < len(found))
        notes.append(f"Left out {counted(rows, 'predicted row')}{whole}. Accept them in `fewmark label` to use them.")
    return kept, notes


def stack(specimens: Sequence[Specimen]) -> Array:
    """(m, n, d) points in the first specimen's order of landmarks. Refuses shapes that cannot be compared."""
    if not len(specimens):
        raise FewmarkError("There are no specimens with usable landmarks. Label at least one.")
    _check_frames(specimens)
    shapes = np.array([points_like(specimen, specimens[0]) for specimen in specimens], dtype=float)
    for index in np.flatnonzero(np.isinf(shapes).any(axis=(1, 2))).tolist():
        raise FewmarkError(f"{describe(specimens[index])} has an infinite coordinate. Correct it or leave it empty.")
    extents = (np.fmax.reduce(shapes, axis=1) - np.fmin.reduce(shapes, axis=1)).max(axis=1)
    for index in np.flatnonzero(~(extents > 0)).tolist():
        raise FewmarkError(
            f"{describe(specimens[index])} has no shape: its landmarks are all zero, all in one place or missing. "
            "Label it again or remove it."
        )
    return shapes


def points_like(specimen: Specimen, first: Specimen) -> Array:
    """(n, d) points of `specimen` in the order of `first`, which must have the same landmarks."""
    if specimen.points.shape[1] != first.points.shape[1]:
        raise FewmarkError(
            f"{describe(specimen)} is {specimen.points.shape[1]}-D, but {describe(first)} is "
            f"{first.points.shape[1]}-D. Use them separately."
        )
    if specimen.scheme is first.scheme or specimen.scheme.names == first.scheme.names:
        return specimen.points
    rows = {name: row for row, name in enumerate(specimen.scheme.names)}
    if rows.keys() != set(first.scheme.names):
        raise unequal_landmarks(describe(specimen), specimen.scheme.names, describe(first), first.scheme.names)
    return specimen.points[[rows[name] for name in first.scheme.names]]


def unequal_landmarks(who: str, names: Sequence[str], other: str, expected: Sequence[str]) -> FewmarkError:
    """The error for a specimen whose landmarks are not those of another."""
    has, wants = set(names), set(expected)
    differences = {
        "lacks": [name for name in expected if name not in has],
        "adds": [name for name in names if name not in wants],
    }
    told = " and ".join(f"{verb} {listed(map(repr, which))}" for verb, which in differences.items() if which)
    return FewmarkError(
        f"{who} has {counted(len(names), 'landmark')} where {other} has {len(expected):,}: it {told}. "
        "Give every specimen the same landmarks, with an unplaced one marked as missing (empty coordinates in a table)."
    )


def describe(specimen: Specimen) -> str:
    """Its file, line and name, to begin a message."""
    return f"{specimen.origin}: {specimen.name!r}" if specimen.origin else repr(specimen.name)


def _check_frames(specimens: Sequence[Specimen]) -> None:
    for specimen in specimens:
        if specimen.frame == "fraction":
            raise FewmarkError(
                f"{describe(specimen)} is in fractions of its image's size, so its shape would be stretched. "
                "Give the images' folder with --images."
            )
        if specimen.frame != specimens[0].frame:
            raise FewmarkError(
                f"{describe(specimen)} and {describe(specimens[0])} have y running opposite ways, so one would be "
                "mirrored. Give the images' folder with --images."
            )
