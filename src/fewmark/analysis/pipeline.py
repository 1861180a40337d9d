"""From specimens to an analysis: choose, check, impute, slide, align, reduce and test."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal, get_args

import numpy as np

from fewmark.analysis import sliding
from fewmark.analysis.anova import PERMUTATIONS, procrustes_anova
from fewmark.analysis.classes import classify
from fewmark.analysis.covariates import grouping, kept_covariates
from fewmark.analysis.formula import SIZE, Covariates, Formula
from fewmark.analysis.imputation import LEAST_POINTS, impute, missing_points
from fewmark.analysis.projection import Tangent, principal_components, procrustes_coordinates
from fewmark.analysis.result import Analysis
from fewmark.analysis.selection import Choice, in_one_order
from fewmark.analysis.sizes import Sizes, centroid_sizes, pixel_sizes
from fewmark.analysis.symmetry import Part, Symmetry
from fewmark.arrays import Array
from fewmark.data import checks
from fewmark.data.matching import listed
from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.shape.suspects import Suspect, find_suspects
from fewmark.wording import counted

MOST_COORDINATES = 50_000_000
MOST_PERMUTATIONS = 99_999


def analyse(
    specimens: Sequence[Specimen] | Array,
    *,
    groups: Sequence[object] | None = None,
    covariates: Mapping[str, Sequence[object]] | None = None,
    group_by: str | Sequence[str] = (),
    test: str | None = None,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    omit: str | Iterable[object] = (),
    ruler: str | None = None,
    only: Literal["ok"] | None = None,
    slide: sliding.Criterion | None = None,
    curves: Sequence[Curve] | None = None,
    links: Sequence[Sequence[int]] | Array = (),
    pairs: Sequence[Sequence[int]] | Array | None = None,
    part: Part = "whole",
    tangent: Tangent = "partial",
    reflect: bool | None = None,
    classes: int | None = None,
) -> Analysis:
    """Analyse specimens, or an (m, n, d) array with NaN for missing points.

    groups: a label or None for each specimen. They become the column "group".
    covariates: columns with a value for each specimen, beside those that the specimens carry.
    group_by: the columns that make the groups; by default `groups`, or else those of the test.
    test: a model such as "size + species * site", tested by so many `permutations`.
    omit: landmarks to leave out, by name.
    ruler: two landmarks and their distance, such as "13,14=10mm". They give the scale, and are left out.
    only: "ok" leaves out fits that `locate` doubted.
    slide: the criterion by which semilandmarks slide, along `curves` or else the scheme's.
    links: indices of landmarks to join in drawings. Like `curves` and `pairs`, they count omitted landmarks too.
    pairs: indices of the landmarks that match across a midline. `part` then says which part to analyse.
    reflect: whether to turn mirrored specimens over; by default, those that are marked as mirrored.
    classes: how many; by default chosen.
    """
    _check_choices(only, part, pairs is not None, permutations)
    if groups is not None:
        covariates, group_by = {**(covariates or {}), "group": groups}, group_by or "group"
    given = _as_specimens(specimens)
    found, notes = checks.not_failed(given)
    _check_count(found, notes)
    whole = found[0].scheme if curves is None else replace(found[0].scheme, curves=tuple(curves))
    chosen = Choice.of(whole, omit, ruler)
    usable = dict(zip(found, in_one_order(found)))
    notes += _leave_out(usable, chosen, only)
    _check_count(usable, notes)
    places = [place for place, each in enumerate(given) if each in usable]
    specimens = tuple(chosen.applied(usable[given[place]]) for place in places)
    columns = kept_covariates(given, covariates or {}, places)

    placed, stretch = _stacked(specimens), pixel_sizes(specimens)
    stretch = stretch / stretch[..., :1]  # oblong pixels would distort the shape
    reflected, suspects = _handedness(specimens, placed * stretch, reflect)
    stretch[reflected, :, 0] *= -1
    completed = impute(placed * stretch)
    sizes = centroid_sizes(specimens, completed / stretch)
    formula = _formula(test, columns, sizes, specimens) if test else None
    slid = sliding.slide(completed, chosen.scheme.curves, slide) if slide else None
    shapes = slid.shapes if slid else completed

    symmetry = None if pairs is None else Symmetry.of(shapes, chosen.pairs(pairs), tangent, permutations, seed)
    if symmetry:
        symmetry.check(chosen.scheme)
        coordinates, mean = symmetry.coordinates(part), symmetry.mean
    else:
        aligned = procrustes_coordinates(shapes, tangent)
        coordinates, mean = aligned.shapes, aligned.pole
    components = principal_components(coordinates)
    title, labels = grouping(columns, group_by, formula, list(covariates or ()))
    return Analysis(
        specimens=specimens,
        scheme=chosen.scheme,
        links=chosen.links(links),
        covariates=columns,
        groups=labels,
        group_title=title,
        points=np.where(shapes == placed * stretch, placed, shapes / stretch),
        shapes=shapes,
        completed=completed,
        imputed=missing_points(placed),
        reflected=reflected,
        slid=slid,
        tangent=tangent,
        coordinates=coordinates,
        mean=mean,
        sizes=sizes,
        components=components,
        classes=classify(components.scores, classes),
        symmetry=symmetry,
        part=part,
        anova=procrustes_anova(components.scores, formula, permutations, seed) if formula else None,
        suspects=tuple(suspects),
        doubtful=np.array([chosen.is_doubtful(usable[given[place]]) for place in places]),
        choice=chosen,
        left_out=tuple(notes),
    )


def _check_choices(only: str | None, part: str, paired: bool, permutations: int) -> None:
    if only not in (None, "ok"):
        raise FewmarkError(f"`only` takes 'ok', not {only!r}.")
    if part not in get_args(Part):
        raise FewmarkError(f"There is no part called {part!r}. Choose from {', '.join(get_args(Part))}.")
    if part != "whole" and not paired:
        raise FewmarkError(f"The {part} part needs the landmarks that match across the midline. Give them as --pairs.")
    if not 1 <= permutations <= MOST_PERMUTATIONS:
        raise FewmarkError(f"A test takes from 1 to {MOST_PERMUTATIONS:,} permutations, not {permutations:,}.")


def _as_specimens(given: Sequence[Specimen] | Array) -> list[Specimen]:
    """Bare arrays are numbered from 1, and taken to have y upwards."""
    if all(isinstance(each, Specimen) for each in given):
        return list(given)
    shapes = [np.asarray(shape, dtype=float) for shape in given]
    if any(shape.ndim != 2 or shape.shape[1] not in (2, 3) for shape in shapes):
        raise FewmarkError("Shapes must be an array of (specimens, landmarks, 2 or 3 coordinates).")
    numbered = cache(Scheme.numbered)
    return [Specimen(str(row), shape, numbered(len(shape)), frame="y-up") for row, shape in enumerate(shapes, 1)]


def _check_count(specimens: Collection[Specimen], notes: list[str]) -> None:
    if len(specimens) < 2:
        raise FewmarkError(" ".join([f"An analysis needs at least 2 specimens, not {len(specimens)}.", *notes]))


def _leave_out(usable: dict[Specimen, Specimen], chosen: Choice, only: str | None) -> list[str]:
    """Take out of `usable`, which gives each specimen in one order of landmarks, those not to use, and name them."""
    if len(chosen.rows) < LEAST_POINTS:
        first = checks.describe(next(iter(usable)))
        raise FewmarkError(f"{first} has no shape to analyse: that takes {LEAST_POINTS} landmarks.")
    tests: dict[str, Callable[[Specimen], bool]] = {
        f"with fewer than {LEAST_POINTS} landmarks placed": chosen.is_sparse,
        "that `locate` marked to be checked": lambda each: only == "ok" and chosen.is_doubtful(each),
    }
    notes = []
    for why, fails in tests.items():
        if names := [usable.pop(given).name for given, ordered in list(usable.items()) if fails(ordered)]:
            notes.append(f"Left out {counted(len(names), 'specimen')} {why}: {listed(names)}.")
    return notes


def _stacked(specimens: tuple[Specimen, ...]) -> Array:
    if len(specimens) * specimens[0].points.size > MOST_COORDINATES:
        raise FewmarkError(f"An analysis takes up to {MOST_COORDINATES:,} coordinates. Use fewer specimens or points.")
    shapes = checks.stack(specimens)
    unplaced = [name for name, gone in zip(specimens[0].scheme.names, missing_points(shapes).T) if gone.all()]
    if unplaced:
        raise FewmarkError(
            f"No specimen has landmark {listed(unplaced)}, so it cannot be imputed. Place it, or use --omit."
        )
    return shapes


def _handedness(specimens: Sequence[Specimen], shapes: Array, reflect: bool | None) -> tuple[Array, list[Suspect]]:
    """Which specimens to turn over, as (m,) of bool, and the suspects once the marked ones are."""
    marked = np.array([bool(each.mirrored) and reflect is not False for each in specimens])
    shapes[marked, :, 0] *= -1
    suspects, turned = find_suspects(shapes), marked.copy()
    for row in (suspect.index for suspect in suspects if suspect.kind == "mirrored"):
        turned[row] = bool(reflect) and not marked[row]  # a mark that the points belie is out of date
    return turned, [one for one in suspects if not (one.kind == "mirrored" and marked[one.index])]


def _formula(text: str, columns: Covariates, sizes: Sizes, specimens: Sequence[Specimen]) -> Formula:
    formula = Formula.parse(text, columns, sizes.values)
    unsized = [each.name for each, size in zip(specimens, sizes.values) if np.isnan(size)]
    if unsized and SIZE in formula.variables:
        raise FewmarkError(
            f"The units are mixed, so size cannot be tested: no size in {sizes.unit} for {listed(unsized)}. "
            "Give every specimen a scale and a unit."
        )
    return formula
