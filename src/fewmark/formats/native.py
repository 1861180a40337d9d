"""Reading the native table: one landmark a row, as `image,landmark,x,y[,z]` with optional columns."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, get_args

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import unequal_landmarks
from fewmark.data.matching import listed
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Frame, Source, Specimen, Status
from fewmark.errors import FewmarkError
from fewmark.formats.landmarks import check_totals, in_order
from fewmark.formats.tables import NAME_COLUMNS, Sheet, cleaned, has_columns, key
from fewmark.formats.text import LabelFile, is_number, number

_LANDMARK_COLUMNS = ("landmark", "landmarkid", "lm", "point", "keypoint", "bodypart", "part")
_WHOLE_WITH_POINT = re.compile(r"^(\d+)[.,]0$")
_TRUTH = dict.fromkeys(("true", "yes", "1", "t", "y"), True) | dict.fromkeys(("false", "no", "0", "f", "n"), False)


def _one_of(choices: Sequence[str], default: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text and text.lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}, or rename the column")
        return text.lower() or default

    return parse


def _name(text: str) -> str:
    if not text:
        raise ValueError("a name on every row")
    return text


def _object(text: str) -> int | str:
    return int(number(text)) if is_number(text) and number(text).is_integer() else text or 1


def _scale(text: str) -> float | None:
    if not is_number(text) or number(text) <= 0:
        raise ValueError("a positive number, or nothing")
    return None if math.isnan(number(text)) else number(text)


def _mirrored(text: str) -> bool | None:
    if text.lower() not in (*_TRUTH, "", "na"):
        raise ValueError("true or false")
    return _TRUTH.get(text.lower())


PER_SPECIMEN: dict[str, Callable[[str], Any]] = {
    "scale": _scale,
    "scale_y": _scale,
    "unit": lambda text: text or None,
    "subject": lambda text: text or None,
    "mirrored": _mirrored,
    "frame": _one_of(get_args(Frame), "image"),
}
_PARSERS: dict[str, Callable[[str], Any]] = PER_SPECIMEN | {
    "image": _name,
    "landmark": lambda text: _WHOLE_WITH_POINT.sub(r"\1", _name(text)),
    "object": _object,
    "slice": str,
    "source": _one_of(get_args(Source), "placed"),
    "status": _one_of(get_args(Status), "ok"),
    "reason": str,
}
_OTHER = "other:"
"""Marks the title of a column that means nothing to fewmark."""


@dataclass(frozen=True)
class _Factor:
    """A column of few distinct values: row i holds values[codes[i]]."""

    values: list[Any]
    codes: Array

    def take(self, rows: Array) -> list[Any]:
        return np.array(self.values, dtype=object)[self.codes[rows]].tolist()


def is_header(cells: list[str]) -> bool:
    return has_columns(cells, "x", "y")


def read(file: LabelFile, sheet: Sheet) -> list[Specimen]:
    lines, values, factors = _columns(file, sheet)
    points = np.column_stack([values.pop(axis) for axis in "xyz" if axis in values])
    if points.shape[1] == 3 and np.isnan(points[:, 2]).all() and not np.isnan(points).all():
        points = points[:, :2]
    missing = np.isnan(points)
    for row in np.flatnonzero(missing.any(axis=1) != missing.all(axis=1)):
        raise file.error(lines[row], "the point lacks a coordinate. Give them all, or leave them all empty.")
    _name_specimens(file, sheet, factors, len(lines))
    scheme, rows = _arrange(file, lines, factors)
    fields = {name: _per_specimen(file, lines, name, factors[name], rows) for name in PER_SPECIMEN if name in factors}
    if "object" in factors:
        fields["object"] = _object_numbers(factors["object"]).take(rows[:, 0])
    if "radius" in values:
        fields["radius"] = [None if np.isnan(radii).all() else radii for radii in values["radius"][rows]]
    for title, field in (("source", "sources"), ("status", "statuses"), ("reason", "reasons")):
        if title in factors:
            fields[field] = list(map(tuple, factors[title].take(rows)))
    if others := _other_columns(file, factors, rows):
        fields["attributes"] = [dict(zip(others, cells)) for cells in zip(*others.values())]
    fields["origin"] = [file.at(line) for line in lines[rows.min(axis=1)].tolist()]
    return [
        Specimen(name, shape, scheme, **dict(zip(fields, rest)))
        for name, shape, *rest in zip(factors["image"].take(rows[:, 0]), points[rows], *fields.values())
    ]


def _other_columns(file: LabelFile, factors: dict[str, _Factor], rows: Array) -> dict[str, list[str]]:
    """Each specimen's cell in the columns that describe specimens. Those that describe single points are left out."""
    kept, varying = {}, []
    for title in (title for title in factors if title.startswith(_OTHER)):
        try:
            kept[title.removeprefix(_OTHER)] = [
                cell or "" for cell in _per_specimen(file, rows.ravel(), title, factors[title], rows)
            ]
        except FewmarkError:
            varying.append(title.removeprefix(_OTHER))
    if varying:
        logging.getLogger(__name__).warning(
            f"{file.at()}: left out the columns that differ from landmark to landmark: {listed(varying)}."
        )
    return kept


def _name_specimens(file: LabelFile, sheet: Sheet, factors: dict[str, _Factor], rows: int) -> None:
    """A table that names no specimen is one itself, or one for each slice if it is ImageJ's."""
    only_ids = factors.keys() & _PARSERS.keys() == {"image"} and sheet.column(*NAME_COLUMNS) == sheet.column("id")
    if only_ids and len(factors["image"].values) == rows:
        factors["landmark"] = factors.pop("image")
    if "image" not in factors and (slices := factors.get("slice")):
        factors["image"] = _Factor([f"{file.name}-{value}" for value in slices.values], slices.codes)
    factors.setdefault("image", _Factor([file.name], np.zeros(rows, np.int32)))


def _text_columns(sheet: Sheet) -> dict[str, int]:
    found = {title: sheet.column(title) for title in _PARSERS}
    found["landmark"] = sheet.column(*_LANDMARK_COLUMNS)
    found["image"] = sheet.column(*NAME_COLUMNS)
    labels = sheet.column("label", "name")
    if found["landmark"] is None and labels is not None and sheet.header[0]:  # ImageJ's labels are images
        found["landmark"] = labels
        found["image"] = None if found["image"] == labels else found["image"]
    elif found["image"] is None and found["landmark"] and key(sheet.header[0]) not in ("", *_PARSERS, *"xyz"):
        found["image"] = 0
    return {title: column for title, column in found.items() if column is not None}


def _columns(file: LabelFile, sheet: Sheet) -> tuple[Array, dict[str, Array], dict[str, _Factor]]:
    """Each row's line, the columns of numbers and the columns of text, the last parsed once per distinct cell."""
    numeric = {title: column for title in (*"xyz", "radius") if (column := sheet.column(title)) is not None}
    texts = _text_columns(sheet)
    taken = {*numeric.values(), *texts.values()}
    texts |= {_OTHER + title: column for column, title in enumerate(sheet.header) if title and column not in taken}
    seen: dict[str, dict[str, int]] = {title: defaultdict(count().__next__) for title in texts}
    parts: dict[str, list[Array]] = defaultdict(list)
    for lines, columns in sheet.blocks(needed=1 + max(numeric.values())):
        parts["line"].append(np.fromiter(lines, np.int32, len(lines)))
        for title, column in numeric.items():
            parts[title].append(sheet.numbers(columns[column], lines))
        for title, column in texts.items():
            parts[title].append(np.fromiter(map(seen[title].__getitem__, columns[column]), np.int32, len(lines)))
    if not parts:
        raise file.no_landmarks("no rows follow the header. Label at least one image.", sheet.line)
    whole = {title: np.concatenate(parts.pop(title)) for title in list(parts)}
    factors = {title: _parsed(file, whole["line"], title, list(seen[title]), whole.pop(title)) for title in texts}
    return whole.pop("line"), whole, factors


def _parsed(file: LabelFile, lines: Array, title: str, cells: list[str], codes: Array) -> _Factor:
    distinct: dict[Any, int] = {}
    merged = []
    for code, cell in enumerate(cells):
        try:
            merged.append(distinct.setdefault(_PARSERS.get(title, _PARSERS["unit"])(cleaned(cell)), len(distinct)))
        except ValueError as wanted:
            line = lines[np.argmax(codes == code)]
            raise file.error(line, f"the {title} column holds {cell[:40]!r}. Write {wanted}.") from None
    return _Factor(list(distinct), np.array(merged, np.int32)[codes])


def _object_numbers(objects: _Factor) -> _Factor:
    named = any(isinstance(value, str) for value in objects.values)
    return _Factor(list(range(1, len(objects.values) + 1)), objects.codes) if named else objects


def _arrange(file: LabelFile, lines: Array, factors: dict[str, _Factor]) -> tuple[Scheme, Array]:
    """The scheme, and (m, n) the row that holds each landmark of each specimen."""
    images, owners = factors["image"], factors["image"].codes.astype(np.int64)
    if "object" in factors:
        pairs = owners * len(factors["object"].values) + factors["object"].codes
        _, firsts, owners = np.unique(pairs, return_index=True, return_inverse=True)
        owners = np.argsort(np.argsort(firsts))[owners]
    counts = np.bincount(owners)
    landmarks = factors.get("landmark") or _numbered(owners, counts)
    names = in_order(landmarks.values)
    places = {name: place for place, name in enumerate(names)}
    slots = owners * len(names) + np.array([places[name] for name in landmarks.values])[landmarks.codes]
    order = np.argsort(slots, kind="stable")

    def who(row: Any) -> str:
        return f"{file.at(lines[row])}: {images.values[images.codes[row]]!r}"

    for repeat in np.flatnonzero(np.diff(slots[order]) == 0):
        first, again = order[repeat : repeat + 2]
        raise file.error(
            lines[again],
            f"landmark {landmarks.take(order[[repeat]])[0]!r} of {images.take(order[[repeat]])[0]!r} is already on "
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


def _numbered(owners: Array, counts: Array) -> _Factor:
    """Landmarks numbered in the order of each specimen's rows, for a table that does not name them."""
    codes = np.empty(len(owners), np.int64)
    codes[np.argsort(owners, kind="stable")] = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
    return _Factor(list(Scheme.numbered(counts.max()).names), codes)


def _per_specimen(file: LabelFile, lines: Array, title: str, factor: _Factor, rows: Array) -> list[Any]:
    """One value for each specimen. It is enough that one of its rows gives it."""
    codes = factor.codes[rows]
    given = np.array([value is not None for value in factor.values])[codes]
    chosen = rows[np.arange(len(rows)), given.argmax(axis=1)]
    for specimen, landmark in np.argwhere(given & (codes != factor.codes[chosen][:, None])):
        raise file.error(
            lines[rows[specimen, landmark]],
            f"the {title} differs from that on line {lines[chosen[specimen]]}, of the same specimen. Make them equal.",
        )
    return factor.take(chosen)
