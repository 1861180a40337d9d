"""tpsDig's TPS: records of points with y up, then KEY=value lines."""

import logging
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import describe
from fewmark.data.matching import without_ending
from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.landmarks import check_totals
from fewmark.formats.text import LabelFile, Line, is_number, number
from fewmark.geometry.boundary import along

# What fewmark records in COMMENT=, as TPS has no other place for it.
NOT_FLIPPED = "y runs down, as there was no image to flip it in"
STRETCHED = "y is stretched {} times, as the pixels are oblong"
UNIT = "the scale is in {}"
JOINED = "curve {} runs from landmark {} to {}"

_REMARKS = {
    NOT_FLIPPED: re.compile(NOT_FLIPPED),
    STRETCHED: re.compile(STRETCHED.format(r"(0\.\d*[1-9]\d*|[1-9]\d{0,5}\.?\d*)")),
    UNIT: re.compile(UNIT.format(r"(\w+)")),
    JOINED: re.compile(JOINED.format(*[r"([1-9]\d{0,6})"] * 3)),
}
_KEY = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")


Joins = tuple[tuple[str, ...], ...]
"""Each as a curve's number, and those of the fixed landmarks that it runs between."""


@dataclass(frozen=True)
class _Traced(Scheme):
    """A record's scheme, in which each curve is still only its own block of points."""

    joins: Joins = ()


@dataclass
class _Entry:
    """A KEY=value line and the lines of numbers below it."""

    line: int
    key: str
    value: str
    rows: list[Line] = field(default_factory=list)


@dataclass
class _Record:
    line: int
    landmarks: Array
    keys: dict[str, _Entry]
    curves: list[Array] = field(default_factory=list)
    closed: list[bool] = field(default_factory=list)

    def text(self, key: str) -> str:
        return self.keys[key].value if key in self.keys else ""


def recognise(file: LabelFile) -> bool:
    return any(text.replace(" ", "").startswith(("lm=", "lm3=")) for text in file.head)


def read(file: LabelFile) -> list[Specimen]:
    """Each record's curves keep their own numbers of points, until `with_even_curves`."""
    records = [_record(file, entries) for entries in _entries(file)]
    fullest = max(records, key=lambda record: (len(record.curves), len(record.landmarks) > 0), default=None)
    if fullest is None or not (len(fullest.landmarks) or fullest.curves):
        raise file.no_landmarks("it has no LM= record with points. Digitise at least one specimen.", 1)
    fixed = next((record for record in records if len(record.landmarks)), fullest)
    dimensions = (fullest.curves or [fixed.landmarks])[0].shape[1]
    usual = [fixed.landmarks, *fullest.curves]
    check_totals(file.at(), len(records), sum(map(len, usual)))
    specimens = []
    for index, record in enumerate(records, 1):
        _check_alike(file, record, fixed, fullest)
        blocks = [
            own if len(own) else np.full((len(like), dimensions), np.nan)
            for own, like in zip([record.landmarks, *(record.curves or [np.empty(0)] * len(usual))], usual)
        ]
        if any(block.shape[1] != dimensions for block in blocks):
            raise file.error(record.line, f"mixes 2-D and 3-D points with line {fullest.line}. Use one kind.")
        unnamed = file.name if len(records) == 1 else f"{file.name}-{index}"
        specimens.append(_specimen(file, record, blocks, tuple(fullest.closed), unnamed))
    return specimens


def _specimen(
    file: LabelFile, record: _Record, blocks: list[Array], closed: tuple[bool, ...], unnamed: str
) -> Specimen:
    name = record.text("IMAGE").replace("\\", "/") or record.text("ID") or record.text("LM") or unnamed
    comment, remarks = _remarks(record.text("COMMENT"))
    known = {"ID": record.text("ID"), "VARIABLES": record.text("VARIABLES"), "COMMENT": comment}
    if known["ID"] in (name, without_ending(name)):
        del known["ID"]
    points, scale = np.concatenate(blocks), _scale(file, record.keys.get("SCALE"))
    stretch = next((float(factor) for (factor,) in remarks[STRETCHED] if scale and points.shape[1] == 2), None)
    return Specimen(
        name,
        points / (1, stretch) if stretch else points,
        _scheme(tuple(map(len, blocks)), closed, remarks[JOINED]),
        frame="y-up" if points.shape[1] == 2 and not remarks[NOT_FLIPPED] else "image",
        scale=scale,
        scale_y=scale and stretch and scale * stretch,
        unit=next((unit for (unit,) in remarks[UNIT] if scale), None),
        origin=file.at(record.line),
        attributes={title: text for title, text in known.items() if text},
    )


@lru_cache(maxsize=16)
def _remarks(comment: str) -> tuple[str, dict[str, Joins]]:
    """The user's own part of a comment, and the values in each kind of remark that fewmark added."""
    parts = comment.split("; ")
    own = "; ".join(part for part in parts if not any(pattern.fullmatch(part) for pattern in _REMARKS.values()))
    return own, {
        kind: tuple(one.groups() for one in map(form.fullmatch, parts) if one) for kind, form in _REMARKS.items()
    }


@lru_cache(maxsize=16)
def _scheme(lengths: tuple[int, ...], closed: tuple[bool, ...], joins: Joins = ()) -> Scheme:
    """From the numbers of fixed landmarks and of each curve's points."""
    ends = np.cumsum(lengths).tolist()
    curves = (Curve(tuple(range(start, end)), shut) for start, end, shut in zip(ends, ends[1:], closed))
    return _Traced(Scheme.numbered(ends[-1]).names, tuple(curves), joins=joins) if closed else Scheme.numbered(ends[0])


def _joined(scheme: Scheme, joins: Joins) -> Scheme:
    curves = list(scheme.curves)
    fixed = len(scheme.names) - sum(len(curve.indices) for curve in curves)
    for row, first, last in (map(int, join) for join in joins):
        if row <= len(curves) and max(first, last) <= fixed:
            ends = [last - 1] * (first != last)
            curves[row - 1] = Curve((first - 1, *scheme.curves[row - 1].indices, *ends), first == last)
    return Scheme(scheme.names, tuple(curve for curve in curves if len(curve.indices) > 1))


def with_even_curves(specimens: list[Specimen]) -> list[Specimen]:
    """The records of all files, with one number of points on each curve. Where they differ, all are spaced anew."""
    traced = [one for one in specimens if one.scheme.curves]
    if not traced:
        return specimens
    first, blocks = traced[0], [_blocks(one) for one in traced]
    for specimen, own in zip(traced, blocks):
        if (len(own), own[0].shape) != (len(blocks[0]), blocks[0][0].shape):
            raise FewmarkError(
                f"{describe(specimen)} has {len(own[0])} landmarks and {len(own) - 1} curves, where {describe(first)} "
                f"has {len(blocks[0][0])} and {len(blocks[0]) - 1}. Give every specimen the same."
            )
    for index, curve in enumerate(first.scheme.curves, 1):
        lengths = sorted(len(own[index]) for own in blocks if not np.isnan(own[index]).all()) or [len(blocks[0][index])]
        length, differ = lengths[len(lengths) // 2], lengths[0] != lengths[-1]
        check_totals(first.origin, len(blocks), length)
        for own in blocks:
            if differ or len(own[index]) != length:
                own[index] = _evenly_spaced(own[index], length, curve.closed)
        if differ:
            logging.getLogger(__name__).warning(
                f"TPS curve {index} has {lengths[0]} to {lengths[-1]} points; each now has {length}, evenly spaced."
            )
    scheme = _scheme(tuple(map(len, blocks[0])), tuple(curve.closed for curve in first.scheme.curves))
    scheme = _joined(scheme, first.scheme.joins if isinstance(first.scheme, _Traced) else ())
    even = {one: replace(one, points=np.concatenate(own), scheme=scheme) for one, own in zip(traced, blocks)}
    return [even.get(one, one) for one in specimens]


def _blocks(specimen: Specimen) -> list[Array]:
    """Its fixed landmarks, then each curve's points."""
    lengths = [len(curve.indices) for curve in specimen.scheme.curves]
    return np.split(specimen.points, len(specimen.points) - np.cumsum(lengths[::-1])[::-1])


def _entries(file: LabelFile) -> list[list[_Entry]]:
    """The entries of each record. Words above the first record are a title."""
    records: list[list[_Entry]] = []
    for line, text in file.lines(comments=("#", "'", '"')):
        if match := "=" in text and _KEY.match(text):
            entry = _Entry(line, match[1].upper(), match[2])
            if entry.key in ("LM", "LM3"):
                records.append([])
            if records:
                records[-1].append(entry)
            elif entry.key in ("IMAGE", "ID", "SCALE"):
                raise file.error(line, f"{entry.key}= stands before any LM= line. Put it below its record's points.")
        elif records:
            records[-1][-1].rows.append((line, text))
        elif all(map(is_number, text.split())):
            raise file.error(line, "coordinates stand before any LM= line. Add one that gives their number.")
    return records


def _record(file: LabelFile, entries: list[_Entry]) -> _Record:
    head = entries[0]
    head.value, label = [*head.value.split(maxsplit=1), "", ""][:2]
    landmarks = _block(file, head, 3 if head.key == "LM3" else None)
    record = _Record(head.line, landmarks, {"LM": _Entry(head.line, "LM", label)})
    closed = False
    for entry in entries[1:]:
        if entry.key == "POINTS":
            record.curves.append(_block(file, entry, landmarks.shape[1] if len(landmarks) else None))
            record.closed.append(closed)
        elif entry.key in ("IMAGE", "ID", "SCALE") and entry.key in record.keys:
            raise file.error(entry.line, f"is the record's second {entry.key}=. Remove it, or restore a lost LM= line.")
        elif entry.rows and entry.key in ("IMAGE", "ID", "SCALE", "CURVES", "OUTLINES"):
            line, text = entry.rows[0]
            raise file.error(
                line, f"{text[:40]!r} belongs to no LM= or POINTS= line. Restore that line or remove this."
            )
        else:
            closed = {"OUTLINES": True, "CURVES": False}.get(entry.key, closed)
            record.keys[entry.key] = entry
    if heads := [record.keys[key] for key in ("CURVES", "OUTLINES") if key in record.keys]:
        claimed = sum(file.count(entry.value, entry.line, "curves") for entry in heads)
        file.check_count(heads[0].line, claimed, len(record.curves), "curves")
    return record


def _block(file: LabelFile, entry: _Entry, dimensions: int | None) -> Array:
    claimed = file.count(entry.value, entry.line)
    points = file.points(entry.rows, dimensions)
    file.check_count(entry.line, claimed, len(points))
    points[(points == -1).all(axis=1)] = np.nan
    return points


def _scale(file: LabelFile, entry: _Entry | None) -> float | None:
    """A scale of 0 is one that was never set."""
    if entry is None:
        return None
    if not (is_number(entry.value) and number(entry.value) >= 0):
        told = f"is {entry.value[:40]!r}" if entry.value else "is empty"
        raise file.error(entry.line, f"SCALE= {told}. Give it a positive number, or remove the line.")
    return number(entry.value) or None


def _check_alike(file: LabelFile, record: _Record, fixed: _Record, fullest: _Record) -> None:
    """A record with no landmarks, or no curves, is not digitised yet. Any other difference is a mistake."""
    if len(record.landmarks) and record.landmarks.shape != fixed.landmarks.shape:
        (count, dimensions), (usual, usual_dimensions) = record.landmarks.shape, fixed.landmarks.shape
        raise file.error(
            record.line,
            f"has {count} landmarks in {dimensions}-D, but the record on line {fixed.line} has {usual} in "
            f"{usual_dimensions}-D. Give every specimen the same landmarks, and write a missing one as -1 -1.",
        )
    if record.curves and len(record.curves) != len(fullest.curves):
        raise file.error(
            record.line,
            f"has {len(record.curves)} curves, but the record on line {fullest.line} has {len(fullest.curves)}. "
            "Give every specimen the same curves.",
        )


def _evenly_spaced(points: Array, count: int, closed: bool) -> Array:
    if np.isnan(points).any() or not len(points):
        return np.full((count, points.shape[1]), np.nan)
    return along(points, closed, np.linspace(0, 1, count, endpoint=not closed))
