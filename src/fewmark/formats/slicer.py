"""3D Slicer's markups: .mrk.json, .fcsv and its table export. All come out in LPS millimetres."""

import csv
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.tables import Sheet, has_columns, whole_table
from fewmark.formats.text import LabelFile, json_points, numbers, opened, whole_points

_SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
_TO_LPS = {"LPS": (1, 1, 1), "1": (1, 1, 1), "RAS": (-1, -1, 1), "0": (-1, -1, 1)}
_MILLIMETRES = {"mm": 1, "um": 1e-3, "nm": 1e-6, "cm": 10, "m": 1000}
_AUTOMATIC_LABEL = re.compile(r"(.*[-_])(\d{1,9})")
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"


def read_json(file: LabelFile) -> list[Specimen]:
    markups = [
        one for one in file.json["markups"] if one.get("type") not in ("ROI", "Plane") and one.get("controlPoints")
    ]
    if not markups:
        raise file.no_landmarks("it has no control points. Place some and save it again.")
    labels = [[str(point.get("label", "")).strip() for point in one["controlPoints"]] for one in markups]
    blocks = [_positions(file, markup) for markup in markups]
    if own := file.json.get("fewmark"):
        points = np.concatenate(blocks)[:, : 2 if own["dimensions"] == 2 else 3]
        scheme = Scheme(tuple(label for some in labels for label in some))
        return [Specimen(str(own["image"]), points, scheme, object=int(own["object"]), origin=file.at())]
    if all(one.get("type", "Fiducial") == "Fiducial" and some == labels[0] for one, some in zip(markups, labels)):
        return [_specimen(file, labels[0], points) for points in blocks]
    ends = np.cumsum([0, *map(len, blocks)]).tolist()
    curves = tuple(
        Curve(tuple(range(start, end)), markup["type"] == "ClosedCurve")
        for markup, start, end in zip(markups, ends, ends[1:])
        if markup.get("type") in ("Curve", "ClosedCurve") and end - start > 1
    )
    names = _names([label for some in labels for label in some], joined=True)
    return [Specimen(file.name, np.concatenate(blocks), Scheme(names, curves), origin=file.at())]


def _positions(file: LabelFile, markup: dict[str, Any]) -> Array:
    unit = markup.get("coordinateUnits", "mm")
    unit = unit[0] if isinstance(unit, list) else unit
    if unit not in _MILLIMETRES:
        raise file.error(None, f"its unit {unit!r} is not known. Save it in millimetres.")
    positions = [
        point.get("position") or [None] * 3 if point.get("positionStatus", "defined") == "defined" else [None] * 3
        for point in markup["controlPoints"]
    ]
    return json_points(positions, 3) * _to_lps(file, None, markup.get("coordinateSystem", "LPS")) * _MILLIMETRES[unit]


def read_fcsv(file: LabelFile) -> list[Specimen]:
    with opened(file.path) as stream:
        text = stream.read()
    # Real files have a carriage return inside each row, so it ends a line only where nothing else does.
    texts = text.replace("\r", "").split("\n") if "\n" in text else text.split("\r")
    lines = [(line, text.strip()) for line, text in enumerate(texts, 1) if text.strip(" \t,")]
    pairs = (text.strip('#", ').partition("=") for _, text in lines if text.startswith(("#", '"#')))
    settings = {name.strip().lower(): value.strip() for name, _, value in pairs}
    columns = [title.strip().lower() for title in settings.get("columns", _FCSV_COLUMNS).split(",")]
    rows = [(line, next(csv.reader([text]))) for line, text in lines if not text.startswith(("#", '"#'))]
    if not rows or not {"x", "y", "z"} <= set(columns):
        raise file.no_landmarks("it has no control points. Place some and save it again.", 1)
    axes, label = [columns.index(axis) for axis in "xyz"], columns.index("label") if "label" in columns else 0
    for line, row in rows:
        if len(row) <= max(label, *axes):
            raise file.error(line, f"has {len(row)} of {len(columns)} fields. It may be cut short: save it again.")
    words = [row[axis] if _is_defined(row) else "" for _, row in rows for axis in axes]
    points = whole_points(numbers(words, [line for line, _ in rows for _ in axes], file.path).reshape(-1, 3))
    signs = _to_lps(file, 2, settings.get("coordinatesystem", "RAS"))
    return [_specimen(file, [row[label].strip() for _, row in rows], points * signs)]


def _is_defined(row: list[str]) -> bool:
    """Slicer 5 adds two fields that the header does not list. The first is the point's status, 2 once it is placed."""
    return len(row) != _FCSV_COLUMNS.count(",") + 3 or row[-2] not in ("0", "1", "3")


def is_table_header(cells: list[str]) -> bool:
    return has_columns(cells, "label", *"lps") or has_columns(cells, "label", *"ras")


def read_table(file: LabelFile, sheet: Sheet) -> list[Specimen]:
    table = whole_table(sheet)
    if not table.rows:
        raise file.no_landmarks("it has no control points. Place some and export it again.", sheet.line)
    system = "LPS" if has_columns(table.header, *"lps") else "RAS"
    cells = {
        title: [row[column] for row in table.rows]
        for title in ("label", "defined", *system)
        if (column := table.column(title)) is not None
    }
    points = whole_points(np.column_stack([sheet.numbers(cells[axis], table.lines) for axis in system]))
    points[np.array(cells.get("defined", [""] * len(points))) == "0"] = np.nan
    return [_specimen(file, cells["label"], points * _TO_LPS[system])]


def _to_lps(file: LabelFile, line: int | None, system: str) -> tuple[int, int, int]:
    if system.upper() not in _TO_LPS:
        raise file.error(line, f"its coordinate system {system!r} is neither RAS nor LPS. Save it in one of those.")
    return _TO_LPS[system.upper()]


def _specimen(file: LabelFile, labels: Sequence[str], points: Array) -> Specimen:
    return Specimen(file.name, points, Scheme(_names(labels)), origin=file.at())


def _names(labels: Sequence[str], joined: bool = False) -> tuple[str, ...]:
    """Slicer's automatic labels, such as skull7-3, differ from file to file, so only their numbers are kept."""
    in_rows = Scheme.numbered(len(labels)).names
    matches = [match for label in labels if (match := _AUTOMATIC_LABEL.fullmatch(label))]
    if len(matches) == len(labels):
        counted = [int(match[2]) for match in matches]
        first = min(counted)
        if sorted(counted) == list(range(first, first + len(labels))):
            return tuple(str(count - first + 1) for count in counted)
        if joined or len({match[1] for match in matches}) == 1:  # a point placed again has a new number
            return in_rows
    return tuple(labels) if all(labels) and len(set(labels)) == len(labels) else in_rows


def json_text(specimen: Specimen) -> str:
    """A 2-D specimen lies in the plane z = 0."""
    points = [
        {"id": str(row), "label": name}
        | (
            {"positionStatus": "missing"}
            if np.isnan(point).any()
            else {"position": [*point, 0.0][:3], "positionStatus": "defined"}
        )
        for row, (name, point) in enumerate(zip(specimen.scheme.names, specimen.points.tolist()), 1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    own = {"image": specimen.name, "object": int(specimen.object), "dimensions": specimen.points.shape[1]}
    return json.dumps({"@schema": _SCHEMA, "markups": [markup], "fewmark": own}) + "\n"
