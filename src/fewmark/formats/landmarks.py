"""Giving specimens one scheme: landmarks are matched by name, never by row."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import describe, points_like
from fewmark.data.matching import natural_order
from fewmark.data.scheme import Scheme, landmark_key
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.text import MAX_LANDMARKS, MAX_POINTS

# Names that differ from one specimen to the next would fill memory with missing points.
_MAX_SPARSENESS = 100


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    """Names as they come, unless all are whole numbers: those are sorted as numbers."""
    every = tuple(names)
    return tuple(sorted(every, key=natural_order)) if all(name.isdecimal() for name in every) else every


def named_or_numbered(labels: Sequence[str]) -> Scheme:
    """The labels, if each landmark has one of its own."""
    return Scheme(tuple(labels)) if all(labels) and len(set(labels)) == len(labels) else Scheme.numbered(len(labels))


def usual_spellings(specimens: Iterable[Sequence[str]]) -> dict[str, str]:
    """Each name in the specimens' lists, with its first spelling: "Tip 01" for "tip1".

    Spellings that stand side by side in one specimen, such as "A" and "a", are different landmarks.
    """
    keys: dict[str, str] = {}
    distinct = set()
    for names in specimens:
        keys |= {name: landmark_key(name) for name in names if name not in keys}
        distinct |= {key for key, count in Counter(keys[name] for name in set(names)).items() if count > 1}
    firsts: dict[str, str] = {}
    return {name: name if key in distinct else firsts.setdefault(key, name) for name, key in keys.items()}


def check_totals(where: str, specimens: int, landmarks: int) -> None:
    if landmarks > MAX_LANDMARKS or specimens * landmarks > MAX_POINTS:
        raise FewmarkError(
            f"{where}: {specimens:,} specimens of {landmarks:,} landmarks pass the limit of {MAX_LANDMARKS:,} "
            f"landmarks or {MAX_POINTS:,} points in all. Read fewer at once."
        )


def share_scheme(
    specimens: Sequence[Specimen], absent_is_missing: bool = False, unordered: bool = False
) -> list[Specimen]:
    """The specimens with one Scheme. Unequal sets are refused, unless their format leaves unplaced points out.

    `unordered` sorts the names, for formats in which their order in the file means nothing.
    """
    specimens = _respelt(specimens)
    schemes = {id(specimen.scheme): specimen for specimen in specimens}.values()
    first = next((specimen for specimen in schemes if specimen.scheme.curves), specimens[0])
    for specimen in schemes:
        _check_distinct(specimen)
        if not absent_is_missing or specimen.points.shape[1] != first.points.shape[1]:
            points_like(specimen, first)
    names = in_order(dict.fromkeys(name for specimen in (first, *schemes) for name in specimen.scheme.names))
    if unordered:
        names = tuple(sorted(names, key=natural_order))
    check_totals(first.origin, len(specimens), len(names))
    if len(schemes) == 1 and names == first.scheme.names:
        return specimens
    if len(specimens) * len(names) > 10**6 + _MAX_SPARSENESS * sum(len(specimen.points) for specimen in specimens):
        raise FewmarkError(f"{first.origin}: hardly any landmark name occurs twice. Use the same names throughout.")
    scheme = reordered(first.scheme, names)
    return [_with_scheme(specimen, scheme) for specimen in specimens]


def _respelt(specimens: Sequence[Specimen]) -> list[Specimen]:
    schemes = {id(specimen.scheme): specimen.scheme for specimen in specimens}
    if len(lists := dict.fromkeys(scheme.names for scheme in schemes.values())) == 1:
        return list(specimens)
    usual = usual_spellings(lists)
    renamed = {key: replace(one, names=tuple(usual[name] for name in one.names)) for key, one in schemes.items()}
    return [replace(specimen, scheme=renamed[id(specimen.scheme)]) for specimen in specimens]


def reordered(scheme: Scheme, names: tuple[str, ...]) -> Scheme:
    """The same curves through `names`, which hold the scheme's own."""
    if names == scheme.names:
        return scheme
    rows = {name: row for row, name in enumerate(names)}
    curves = (replace(curve, indices=tuple(rows[scheme.names[i]] for i in curve.indices)) for curve in scheme.curves)
    return Scheme(names, tuple(curves))


def _check_distinct(specimen: Specimen) -> None:
    seen = set()
    for name in specimen.scheme.names:
        if name in seen:
            raise FewmarkError(f"{describe(specimen)} has two landmarks called {name!r}. Rename or remove one.")
        seen.add(name)


def _with_scheme(specimen: Specimen, scheme: Scheme) -> Specimen:
    if specimen.scheme is scheme:
        return specimen
    if specimen.scheme.names == scheme.names:
        return replace(specimen, scheme=scheme)
    own = {name: row for row, name in enumerate(specimen.scheme.names)}
    # A landmark that it lacks takes a row of NaN, with the source and status of its last.
    padded = np.vstack([specimen.points, np.full(specimen.points.shape[1], np.nan)])
    return replace(specimen, points=padded).with_rows([own.get(name, -1) for name in scheme.names], scheme)


def by_image(specimens: Iterable[Specimen]) -> dict[str, tuple[Specimen, ...]]:
    """The specimens of each image, in the order of their object numbers."""
    images: dict[str, list[Specimen]] = {}
    for specimen in specimens:
        images.setdefault(specimen.name, []).append(specimen)
    return {name: tuple(sorted(found, key=lambda specimen: specimen.object)) for name, found in images.items()}


def bounding_box(specimen: Specimen) -> tuple[Array, Array]:
    """The low and high corners of the placed points; zeros if there are none."""
    points = specimen.points
    return np.nan_to_num(np.fmin.reduce(points)), np.nan_to_num(np.fmax.reduce(points))
