"""Reading the native table: one landmark a row, as `image,landmark,x,y[,z]` with optional columns."""

import re
from collections.abc import Iterable
from itertools import repeat
from typing import Any, get_args

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import unequal_landmarks
from fewmark.data.matching import is_image_name, listed
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Source, Specimen, Status
from fewmark.formats import imagej
from fewmark.formats.columns import PER_SPECIMEN, TRUTH, Factor, Parser, as_specimens, one_of, optional, read_columns
from fewmark.formats.confidence import CUTOFFS, judged
from fewmark.formats.landmarks import check_totals, in_order, usual_spellings
from fewmark.formats.tables import NAME_COLUMNS, Sheet, has_columns, key
from fewmark.formats.text import LabelFile, is_number, number

_LANDMARK_COLUMNS = ("landmark", "landmarkid", "lm", "point", "keypoint", "bodypart", "part", "node")
_WHOLE_WITH_POINT = re.compile(r"^(\d+)[.,]0$")
_MOST_WORDS = 16
"""A longer line with "x" and "y" between spaces is a sentence, not a header."""
_PER_LANDMARK = {"source": "sources", "status": "statuses", "reason": "reasons"}

Factors = dict[str, Factor]


def _name(text: str) -> str:
    if not text:
        raise ValueError("a name on every row")
    return text


_PARSERS: dict[str, Parser] = PER_SPECIMEN | {
    "image": _name,
    "landmark": lambda text: _WHOLE_WITH_POINT.sub(r"\1", _name(text)),
    "source": one_of(get_args(Source), "placed"),
    "status": one_of(get_args(Status), "ok"),
    "reason": str,
}


def is_header(cells: list[str]) -> bool:
    return has_columns(cells, "x", "y")


def find(file: LabelFile) -> Sheet | None:
    sheet = Sheet.find(file, is_header)
    return None if sheet and sheet.separator == " " and len(sheet.header) > _MOST_WORDS else sheet


def read(file: LabelFile, sheet: Sheet) -> list[Specimen]:
    axes = [column for axis in "xyz" if (column := sheet.column(axis)) is not None]
    radius, known = sheet.column("radius"), _known_columns(sheet)
    numeric = axes if radius is None else [*axes, radius]
    rest = {title: i for i, title in enumerate(sheet.header) if title and i not in (*numeric, *known.values())}
    lines, values, texts = read_columns(sheet, numeric, [*known.values(), *rest.values()])
    factors = {title: texts[column].parsed(_PARSERS[title], file, lines, title) for title, column in known.items()}
    others = {title: texts[column].parsed(optional, file, lines, title) for title, column in rest.items()}
    points = _points(file, lines, [values[column] for column in axes])
    _name_specimens(file, sheet, factors, others, len(lines))
    scheme, rows = _arrange(file, lines, factors)

    shapes, prefix = points.take(rows, axis=0), f"{file.at()}, line "
    cells: dict[str, Any] = {"name": factors["image"].take(rows[:, 0]), "scheme": repeat(scheme)}
    cells["origin"] = [prefix + str(line) for line in lines[rows.min(axis=1)].tolist()]
    cells |= {title: _one_each(file, lines, title, factors[title], rows) for title in PER_SPECIMEN if title in factors}
    if radius is not None:
        radii = values[radius][rows]
        absent: Any = np.isnan(radii).all(axis=1).tolist()
        cells["radius"] = [None if none else one for one, none in zip(radii, absent)]
    if title := _confidence_column(others, rows):
        shapes, cells["sources"] = judged(file, shapes, _as_numbers(others.pop(title))[rows], key(title))
    cells |= {field: factors[title].tuples(rows) for title, field in _PER_LANDMARK.items() if title in factors}
    if others := _of_specimens(file, others, rows):
        columns = [_one_each(file, lines, title, factor, rows) for title, factor in others.items()]
        cells["attributes"] = [{title: cell or "" for title, cell in zip(others, row)} for row in zip(*columns)]
    return as_specimens(sheet, axes, shapes, cells)


def _points(file: LabelFile, lines: Array, axes: list[Array]) -> Array:
    if len(axes) == 3 and np.isnan(axes[2]).all() and not np.isnan(axes[0]).all():
        axes = axes[:2]
    for axis in axes[1:]:
        for row in np.flatnonzero(np.isnan(axis) != np.isnan(axes[0])):
            raise file.error(lines[row], "the point lacks a coordinate. Give them all, or leave them all empty.")
    return np.column_stack(axes)


def _known_columns(sheet: Sheet) -> dict[str, int]:
    found = {title: sheet.column(title) for title in _PARSERS}
    found["landmark"] = sheet.column(*_LANDMARK_COLUMNS)
    found["image"] = sheet.column(*NAME_COLUMNS)
    labels = sheet.column("label", "name")
    if found["landmark"] is None and labels is not None and sheet.header[0]:  # ImageJ's labels are images
        found["landmark"] = labels
        found["image"] = None if found["image"] == labels else found["image"]
    return {title: column for title, column in found.items() if column is not None}


def _name_specimens(file: LabelFile, sheet: Sheet, factors: Factors, others: Factors, rows: int) -> None:
    """See that there is an image column, where the header doesn't say which it is or there is none."""
    only_ids = factors.keys() == {"image"} and sheet.column(*NAME_COLUMNS) == sheet.column("id")
    if only_ids and len(factors["image"].values) == rows:
        factors["landmark"] = factors.pop("image")
    if "image" not in factors and "landmark" in factors and _are_images(factors["landmark"].values):
        factors["image"] = factors.pop("landmark")
    slices = next((title for title in others if key(title) == "slice"), None)
    if "image" not in factors and (title := _naming_column(sheet, others, "landmark" in factors, rows)):
        factors["image"] = others.pop(title).parsed(_name, file, range(sheet.line + 1, sheet.line + 1 + rows), title)
    images = factors.setdefault("image", Factor([file.name], np.zeros(rows, np.int32)))
    if "landmark" not in factors:
        names, landmarks = imagej.split_labels(images.take(), others.pop(slices).take() if slices in others else None)
        factors["image"] = Factor.of(names)
        if landmarks:
            factors["landmark"] = Factor.of(landmarks)
        elif _are_images(images.values) and len(factors["image"].values) < len(images.values) <= rows / 3:
            factors.setdefault("object", images)  # several multi-point selections in one image


def _are_images(values: Iterable[str | None]) -> bool:
    return all(value and is_image_name(imagej.image_in(value)) for value in values)


def _naming_column(sheet: Sheet, others: Factors, names_landmarks: bool, rows: int) -> str | None:
    """One of images' names, or else the one that splits the rows into the most equal parts, or else the first."""
    filled = {title: factor for title, factor in others.items() if all(factor.values)}
    even = [
        title
        for title, factor in filled.items()
        if 1 < len(factor.values) <= rows / 2
        and np.ptp(np.bincount(factor.codes)) == 0
        and (names_landmarks or not all(map(is_number, factor.values)))
    ]
    choices = [title for title, factor in filled.items() if _are_images(factor.values)]
    choices += sorted(even, key=lambda title: -len(filled[title].values))
    choices += [title for title in filled if names_landmarks and title == sheet.header[0]]
    return next(iter(choices), None)


def _arrange(file: LabelFile, lines: Array, factors: Factors) -> tuple[Scheme, Array]:
    """The scheme, and (m, n) the row that holds each landmark of each specimen."""
    images, owners = factors["image"], factors["image"].codes.astype(np.int64)
    if "object" in factors:
        pairs = owners * len(factors["object"].values) + factors["object"].codes
        _, firsts, owners = np.unique(pairs, return_index=True, return_inverse=True)
        owners = np.argsort(np.argsort(firsts))[owners]
    counts = np.bincount(owners)
    landmarks = factors.get("landmark") or _numbered(owners, counts)
    if len(landmarks.values) > counts.max():
        landmarks = _respelt(landmarks, owners, counts)
    names = in_order(landmarks.values)
    places = {name: place for place, name in enumerate(names)}
    slots = owners * len(names) + np.array([places[name] for name in landmarks.values])[landmarks.codes]
    order = np.argsort(slots, kind="stable")

    def who(row: Any) -> str:
        return f"{file.at(lines[row])}: {images.values[images.codes[row]]!r}"

    for twice in np.flatnonzero(np.diff(slots[order]) == 0):
        first, again = order[twice : twice + 2]
        raise file.error(
            lines[again],
            f"landmark {landmarks.take(order[[twice]])[0]!r} of {images.take(order[[twice]])[0]!r} is already on "
            f"line {lines[first]}. Remove one, or tell specimens in one image apart with an `object` column.",
        )
    if len(order) != len(counts) * len(names):
        usual = np.flatnonzero(owners == np.argmax(counts == np.sort(counts)[len(counts) // 2]))
        differs = counts != len(usual)
        differs[owners[~np.isin(landmarks.codes, landmarks.codes[usual])]] = True
        odd = np.flatnonzero(owners == np.argmax(differs))
        raise unequal_landmarks(who(odd[0]), landmarks.take(odd), who(usual[0]), landmarks.take(usual))
    check_totals(file.at(), len(counts), len(names))
    return Scheme(names), order.reshape(len(counts), len(names))


def _numbered(owners: Array, counts: Array) -> Factor:
    """Landmarks numbered in the order of each specimen's rows, for a table that does not name them."""
    codes = np.empty(len(owners), np.int64)
    codes[np.argsort(owners, kind="stable")] = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
    return Factor(list(Scheme.numbered(counts.max()).names), codes)


def _respelt(landmarks: Factor, owners: Array, counts: Array) -> Factor:
    each = np.split(np.array(landmarks.take(np.argsort(owners, kind="stable")), dtype=object), np.cumsum(counts)[:-1])
    usual = usual_spellings(dict.fromkeys(map(tuple, each)))
    return landmarks.recoded(usual[name] for name in landmarks.values)


def _differing(factor: Factor, rows: Array) -> tuple[Array, Array]:
    """(m,) the first row of each specimen that gives a value, and (m, n) which of its rows give another."""
    codes = factor.codes[rows]
    given = np.array([value is not None for value in factor.values])[codes]
    chosen = rows[np.arange(len(rows)), given.argmax(axis=1)]
    return chosen, given & (codes != factor.codes[chosen][:, None])


def _one_each(file: LabelFile, lines: Array, title: str, factor: Factor, rows: Array) -> list[Any]:
    """One value for each specimen. It is enough that one of its rows gives it."""
    if len(factor.values) == 1:
        return factor.values * len(rows)
    chosen, differs = _differing(factor, rows)
    for specimen, landmark in np.argwhere(differs):
        raise file.error(
            lines[rows[specimen, landmark]],
            f"the {title} differs from that on line {lines[chosen[specimen]]}, of the same specimen. Make them equal.",
        )
    return factor.take(chosen)


def _of_specimens(file: LabelFile, others: Factors, rows: Array) -> Factors:
    varying = [title for title, factor in others.items() if _differing(factor, rows)[1].any()]
    if varying:
        file.note(f"left out the columns that differ from landmark to landmark: {listed(varying)}.")
    return {title: factor for title, factor in others.items() if title not in varying}


def _confidence_column(others: Factors, rows: Array) -> str | None:
    """A "score" that is one for each specimen, or is not on a scale of about 0 to 1, is something else."""
    for title, factor in others.items():
        if key(title) in CUTOFFS and (key(title) == "likelihood" or _differing(factor, rows)[1].any()):
            cells = [cell or "" for cell in factor.values]
            if all(cell.lower() in TRUTH or (is_number(cell) and not number(cell) > 2) for cell in cells):
                return title
    return None


def _as_numbers(factor: Factor) -> Array:
    cells = (cell or "" for cell in factor.values)
    return np.array([number(cell) if is_number(cell) else TRUTH[cell.lower()] for cell in cells], float)[factor.codes]
