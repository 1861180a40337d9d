"""tpsDig's TPS: records of points with y up, then KEY=value lines."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import describe
from fewmark.data.matching import is_image_name, without_ending
from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Frame, Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.frames import y_up
from fewmark.formats.landmarks import check_totals
from fewmark.formats.tables import writing
from fewmark.formats.text import LabelFile, Line, decimal, is_number, number

_KEY = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")
_NOT_FLIPPED = "y runs down, as there was no image to flip it in"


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


def read(file: LabelFile) -> list[Specimen]:
    records = [_record(file, entries) for entries in _entries(file)]
    fullest = max(records, key=lambda record: (len(record.curves), len(record.landmarks) > 0), default=None)
    if fullest is None or not (len(fullest.landmarks) or fullest.curves):
        raise file.no_landmarks("it has no LM= record with points. Digitise at least one specimen.", 1)
    fixed = next((record for record in records if len(record.landmarks)), fullest)
    for record in records:
        _check_alike(file, record, fixed, fullest)
    lengths = [_common_length(file, records, index) for index in range(len(fullest.curves))]
    ends = np.cumsum([len(fixed.landmarks), *lengths]).tolist()
    check_totals(file.at(), len(records), ends[-1])
    curves = (Curve(tuple(range(start, end)), closed) for start, end, closed in zip(ends, ends[1:], fullest.closed))
    scheme = Scheme(Scheme.numbered(ends[-1]).names, tuple(curve for curve in curves if len(curve.indices) > 1))
    dimensions = (fullest.curves or [fixed.landmarks])[0].shape[1]
    specimens = []
    for index, record in enumerate(records, 1):
        points = np.full((ends[-1], dimensions), np.nan)
        for start, block in zip([0, *ends], [record.landmarks, *record.curves]):
            if len(block):
                points[start : start + len(block)] = block
        unnamed = file.name if len(records) == 1 else f"{file.name}-{index}"
        name = record.text("IMAGE").replace("\\", "/") or record.text("ID") or record.text("LM") or unnamed
        frame: Frame = "y-up" if dimensions == 2 and record.text("COMMENT") != _NOT_FLIPPED else "image"
        scale = _scale(file, record.keys.get("SCALE"))
        # An ID that only repeats the name says nothing more.
        known = {"ID": record.text("ID")} if record.text("ID") not in ("", name, without_ending(name)) else {}
        specimens.append(
            Specimen(name, points, scheme, frame=frame, scale=scale, origin=file.at(record.line), attributes=known)
        )
    return specimens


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
    if entry is None:
        return None
    if not (is_number(entry.value) and number(entry.value) > 0):
        told = f"is {entry.value[:40]!r}" if entry.value else "is empty"
        raise file.error(entry.line, f"SCALE= {told}. Give it a positive number, or remove the line.")
    return number(entry.value)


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


def _common_length(file: LabelFile, records: list[_Record], index: int) -> int:
    """The number of points on one curve. Where records differ, as traced outlines do, all are spaced anew."""
    traced = [record for record in records if record.curves and len(record.curves[index])]
    lengths = sorted(len(record.curves[index]) for record in traced) or [0]
    length = lengths[len(lengths) // 2]
    if lengths[0] != lengths[-1]:
        for record in traced:
            record.curves[index] = _evenly_spaced(record.curves[index], length, record.closed[index])
        logging.getLogger(__name__).warning(
            f"{file.at()}: curve {index + 1} has {lengths[0]} to {lengths[-1]} points; "
            f"each now has {length}, evenly spaced."
        )
    return length


def _evenly_spaced(points: Array, count: int, closed: bool) -> Array:
    path = np.vstack([points, points[:1]]) if closed else points
    along = np.concatenate([[0], np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()])
    if np.isnan(path).any():
        return np.full((count, path.shape[1]), np.nan)
    places = np.linspace(0, along[-1], count, endpoint=not closed)
    return np.column_stack([np.interp(places, along, axis) for axis in path.T])


def write(specimens: Sequence[Specimen], path: Path) -> None:
    curves = _trailing_curves(specimens[0].scheme)
    taken: set[str] = set()
    with writing(path) as file:
        for index, specimen in enumerate(specimens, 1):
            if re.search(r"[\r\n]", specimen.name):
                raise FewmarkError(
                    f"{describe(specimen)} has a line break in its name, which TPS cannot hold. Rename it."
                )
            has_image = specimen.image is not None or is_image_name(specimen.name)
            identity = specimen.attributes.get("ID") or without_ending(specimen.name)
            while has_image and identity in taken:  # R makes the IDs row names, which must differ
                identity += f"_{index}"
            taken.add(identity)
            flat = specimen.points.shape[1] == 2
            flip = flat and (has_image or specimen.frame != "image")
            lines = _point_lines(y_up(specimen) if flip else specimen.points, curves)
            lines += [f"IMAGE={specimen.name}"] * has_image + [f"ID={identity}"]
            lines += [f"SCALE={decimal(specimen.scale)}"] if specimen.scale else []
            lines += [f"COMMENT={_NOT_FLIPPED}"] * (flat and not flip)
            file.write("\n".join(lines) + "\n")


def _trailing_curves(scheme: Scheme) -> tuple[Curve, ...]:
    """The curves, if TPS can hold them: open, and one after the other behind the fixed landmarks."""
    indices = [index for curve in scheme.curves for index in curve.indices]
    fixed = len(scheme.names) - len(indices)
    fits = fixed > 0 and indices == list(range(fixed, len(scheme.names)))
    return scheme.curves if fits and not any(curve.closed for curve in scheme.curves) else ()


def _point_lines(points: Array, curves: tuple[Curve, ...]) -> list[str]:
    # A real point at -1 -1 moves by a hair, lest it be read as missing.
    points = np.where((abs(points + 1) < 1e-13).all(axis=1, keepdims=True), -1 - 1e-12, points)
    rows = [" ".join(map(decimal, point)) for point in np.nan_to_num(points, nan=-1).tolist()]
    fixed = curves[0].indices[0] if curves else len(rows)
    lines = [f"{'LM' if points.shape[1] == 2 else 'LM3'}={fixed}", *rows[:fixed]]
    lines += [f"CURVES={len(curves)}"] * bool(curves)
    for curve in curves:
        lines += [f"POINTS={len(curve.indices)}", *(rows[index] for index in curve.indices)]
    return lines
