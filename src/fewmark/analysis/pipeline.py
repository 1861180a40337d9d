"""From specimens to an analysis: check, impute, slide, align, and reduce."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fewmark.analysis import sliding
from fewmark.analysis.classes import classify
from fewmark.analysis.imputation import LEAST_POINTS, impute, missing_points
from fewmark.analysis.projection import Tangent, principal_components, procrustes_coordinates
from fewmark.analysis.result import Analysis, turned_over
from fewmark.analysis.sizes import centroid_sizes
from fewmark.arrays import Array
from fewmark.data import checks
from fewmark.data.matching import listed
from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.shape.suspects import find_suspects

MOST_COORDINATES = 50_000_000


def analyse(
    specimens: Sequence[Specimen] | Array,
    *,
    groups: Sequence[object] | None = None,
    slide: sliding.Criterion | None = None,
    curves: Sequence[Curve] | None = None,
    tangent: Tangent = "partial",
    reflect: bool = False,
    classes: int | None = None,
) -> Analysis:
    """Analyse specimens, or an (m, n, d) array with NaN for missing points.

    groups: a label or None for each specimen. slide: the criterion by which semilandmarks slide, along `curves`
    or else the scheme's. reflect: turn mirrored specimens over. classes: how many; by default chosen.
    """
    given = _as_specimens(specimens)
    kept, left_out = _usable(given)
    scheme = kept[0].scheme if curves is None else replace(kept[0].scheme, curves=tuple(curves))
    placed = _stacked(kept)
    suspects = find_suspects(placed)
    reflected = np.zeros(len(kept), dtype=bool)
    reflected[[suspect.index for suspect in suspects if reflect and suspect.kind == "mirrored"]] = True
    completed = impute(turned_over(placed, reflected))
    slid = sliding.slide(completed, scheme.curves, slide) if slide else None
    shapes = slid.shapes if slid else completed
    aligned = procrustes_coordinates(shapes, tangent)
    components = principal_components(aligned.shapes)
    return Analysis(
        specimens=kept,
        scheme=scheme,
        groups=None if groups is None else _groups_of(kept, given, groups),
        points=turned_over(shapes, reflected),
        imputed=missing_points(placed),
        reflected=reflected,
        slid=slid,
        tangent=tangent,
        coordinates=aligned.shapes,
        mean=aligned.pole,
        sizes=centroid_sizes(kept, completed),
        components=components,
        classes=classify(components.scores, classes),
        suspects=tuple(suspects),
        left_out=tuple(left_out),
    )


def _as_specimens(given: Sequence[Specimen] | Array) -> list[Specimen]:
    """Bare arrays are numbered from 1, and taken to have y upwards."""
    if all(isinstance(each, Specimen) for each in given):
        return list(given)
    shapes = [np.asarray(shape, dtype=float) for shape in given]
    if any(shape.ndim != 2 or shape.shape[1] not in (2, 3) for shape in shapes):
        raise FewmarkError("Shapes must be an array of (specimens, landmarks, 2 or 3 coordinates).")
    numbered = cache(Scheme.numbered)
    return [Specimen(str(row), shape, numbered(len(shape)), frame="y-up") for row, shape in enumerate(shapes, 1)]


def _usable(specimens: list[Specimen]) -> tuple[tuple[Specimen, ...], list[str]]:
    if specimens and len(specimens[0].points) < LEAST_POINTS:
        raise FewmarkError(
            f"{checks.describe(specimens[0])} has no shape to analyse: that takes {LEAST_POINTS} landmarks."
        )
    found, notes = checks.not_failed(specimens)
    enough = [np.isfinite(each.points).all(axis=1).sum() >= LEAST_POINTS for each in found]
    if not all(enough):
        names = [each.name for each, is_enough in zip(found, enough) if not is_enough]
        notes.append(f"Left out, with fewer than {LEAST_POINTS} landmarks placed: {listed(names)}.")
    kept = tuple(each for each, is_enough in zip(found, enough) if is_enough)
    if len(kept) < 2:
        raise FewmarkError(" ".join([f"An analysis needs at least 2 specimens, not {len(kept)}.", *notes]))
    return kept, notes


def _stacked(specimens: tuple[Specimen, ...]) -> Array:
    if len(specimens) * specimens[0].points.size > MOST_COORDINATES:
        raise FewmarkError(f"An analysis takes up to {MOST_COORDINATES:,} coordinates. Use fewer specimens or points.")
    shapes = checks.stack(specimens)
    unplaced = [name for name, gone in zip(specimens[0].scheme.names, missing_points(shapes).T) if gone.all()]
    if unplaced:
        raise FewmarkError(
            f"No specimen has landmark {listed(unplaced)}, so it cannot be imputed. Place it, or remove it."
        )
    return shapes


def _groups_of(kept: Sequence[Specimen], given: list[Specimen], groups: Sequence[object]) -> tuple[str | None, ...]:
    if len(groups) != len(given):
        raise FewmarkError(f"There are {len(groups)} group labels for {len(given)} specimens. Give one for each.")
    labels = dict(zip(given, groups))
    return tuple(None if labels[each] is None else str(labels[each]) for each in kept)
