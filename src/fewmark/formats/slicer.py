"""3D Slicer's markups: .mrk.json, .fcsv and its table export. All come out in LPS millimetres."""

import csv
import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Specimen
from fewmark.data.units import millimetres
from fewmark.formats.columns import read_columns
from fewmark.formats.curves import part_entries, with_parts
from fewmark.formats.landmarks import named_or_numbered
from fewmark.formats.tables import Sheet, cleaned, has_columns
from fewmark.formats.text import LabelFile, json_points, numbers, whole_points

_SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
_TO_LPS = {"LPS": (1, 1, 1), "1": (1, 1, 1), "RAS": (-1, -1, 1), "0": (-1, -1, 1)}
_AUTOMATIC_LABEL = re.compile(r"(.*[-_])(\d{1,9})")
_UNTURNED = [-1.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 1.0]
"""A point's orientation, in LPS."""
_OWN_FIELDS: dict[str, Any] = {"scale": float, "scale_y": float, "unit": str, "subject": str}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"


def read_json(file: LabelFile) -> list[Specimen]:
    markups = [
        one for one in file.json["markups"] if one.get("type") not in ("ROI", "Plane") and one.get("controlPoints")
    ]
    if not markups:
        raise file.no_landmarks("it has no control points. Place some and save it again.")
    labels = [[str(point.get("label", "")).strip() for point in one["controlPoints"]] for one in markups]
    blocks = [_positions(file, markup) for markup in markups]
    if own := markups[0].get("fewmark") or file.json.get("fewmark"):
        return [_as_written(file, own, labels, blocks)]
    if all(one.get("type", "Fiducial") == "Fiducial" and some == labels[0] for one, some in zip(markups, labels)):
        return [_specimen(file, labels[0], points) for points in blocks]
    ends = np.cumsum([0, *map(len, blocks)]).tolist()
    curves = tuple(
        Curve(tuple(range(start, end)), markup["type"] == "ClosedCurve")
        for markup, start, end in zip(markups, ends, ends[1:])
        if markup.get("type") in ("Curve", "ClosedCurve") and end - start > 1
    )
    specimen = _specimen(file, [label for some in labels for label in some], np.concatenate(blocks), joined=True)
    return [replace(specimen, scheme=Scheme(specimen.scheme.names, curves))]


def _as_written(file: LabelFile, own: dict[str, Any], labels: list[list[str]], blocks: list[Array]) -> Specimen:
    """A specimen that fewmark wrote, with what Slicer has no place for."""
    names = tuple(label for some in labels for label in some)
    specimen = Specimen(
        str(own["image"]),
        np.concatenate(blocks)[:, : 2 if own["dimensions"] == 2 else 3],
        with_parts(Scheme(names), own.get("curves", []), file.at()),
        object=int(own["object"]),
        origin=file.at(),
        attributes={title: str(value) for title, value in own.get("attributes", {}).items()},
        **{field: kind(own[field]) for field, kind in _OWN_FIELDS.items() if own.get(field)},
    )
    return replace(specimen, points=specimen.points / (_millimetres(specimen) or 1.0))


def _positions(file: LabelFile, markup: dict[str, Any]) -> Array:
    unit = markup.get("coordinateUnits", "mm")
    unit = unit[0] if isinstance(unit, list) else unit
    if math.isnan(millimetres(unit)):
        raise file.error(None, f"its unit {unit!r} is not known. Save it in millimetres.")
    positions = [
        point.get("position") or [None] * 3 if point.get("positionStatus", "defined") == "defined" else [None] * 3
        for point in markup["controlPoints"]
    ]
    return json_points(positions, 3) * _to_lps(file, None, markup.get("coordinateSystem", "LPS")) * millimetres(unit)


def is_fcsv(file: LabelFile) -> bool:
    return any(text.lstrip('"').startswith("# markups fiducial file") for text in file.head)


def read_fcsv(file: LabelFile) -> list[Specimen]:
    text = file.content.decode()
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


def find_table(file: LabelFile) -> Sheet | None:
    return Sheet.find(file, lambda cells: has_columns(cells, "label", *"lps") or has_columns(cells, "label", *"ras"))


def read_table(file: LabelFile, sheet: Sheet) -> list[Specimen]:
    system = "LPS" if has_columns(sheet.header, *"lps") else "RAS"
    label, *axes = (sheet.column(title) or 0 for title in ("label", *system))
    defined = sheet.column("defined")
    _, values, texts = read_columns(sheet, axes, [label] if defined is None else [label, defined])
    points = whole_points(np.column_stack([values[axis] for axis in axes]))
    if defined is not None:
        points[[cleaned(cell) in ("0", "0.0") for cell in texts[defined].take()]] = np.nan
    return [_specimen(file, list(map(cleaned, texts[label].take())), points * _TO_LPS[system])]


def _to_lps(file: LabelFile, line: int | None, system: str) -> tuple[int, int, int]:
    if system.upper() not in _TO_LPS:
        raise file.error(line, f"its coordinate system {system!r} is neither RAS nor LPS. Save it in one of those.")
    return _TO_LPS[system.upper()]


def _specimen(file: LabelFile, labels: Sequence[str], points: Array, joined: bool = False) -> Specimen:
    """Slicer's automatic labels, such as skull7-3, say when a point was made. Which it is, is told by its row."""
    matches = [_AUTOMATIC_LABEL.fullmatch(label) for label in labels]
    stems = {match and match[1] for match in matches}
    counts = sorted(int(match[2]) for match in matches if match)
    is_automatic = None not in stems and (joined or len(stems) == 1 or np.all(np.diff(counts) == 1))
    scheme = Scheme.numbered(len(labels)) if is_automatic else named_or_numbered(labels)
    return Specimen(file.name, points, scheme, scale=1.0, unit="mm", origin=file.at())


def _millimetres(specimen: Specimen) -> tuple[float, ...] | None:
    """The length of a coordinate unit along each axis, if it is known."""
    if math.isnan(unit := millimetres(specimen.unit)):
        return None
    along_x = (specimen.scale or 1.0) * unit
    return (along_x, specimen.scale_y * unit) if specimen.scale_y else (along_x,) * specimen.points.shape[1]


def json_text(specimen: Specimen) -> str:
    """One markup, as SlicerMorph and Morpho read no more. A 2-D specimen lies in the plane z = 0.

    Slicer refuses any unit but its scene's, so points of a known size are written in mm, and others declare no unit.
    """
    scheme, lengths = specimen.scheme, _millimetres(specimen)
    sliding = {index for curve in scheme.curves for index in curve.inner}
    points = [
        {
            "id": str(row + 1),
            "label": name,
            "description": "Semi" if row in sliding else "",
            "associatedNodeID": "",
            "position": [0.0] * 3 if math.isnan(point[0]) else [*point, 0.0][:3],
            "orientation": _UNTURNED,
            "selected": True,
            "locked": False,
            "visibility": True,
            "positionStatus": "undefined" if math.isnan(point[0]) else "defined",
        }
        for row, (name, point) in enumerate(zip(scheme.names, (specimen.points * (lengths or 1.0)).tolist()))
    ]
    own = {"image": specimen.name, "object": int(specimen.object), "dimensions": specimen.points.shape[1]}
    extras = {"curves": part_entries(Scheme(scheme.names, scheme.curves)), "attributes": dict(specimen.attributes)}
    extras |= {field: getattr(specimen, field) for field in _OWN_FIELDS}
    whole = [curve for curve in scheme.curves if curve.indices == tuple(range(len(points)))]
    markup = {
        "type": "Fiducial" if not whole else "ClosedCurve" if whole[0].closed else "Curve",
        "coordinateSystem": "LPS",
        **({"coordinateUnits": "mm"} if lengths or specimen.points.shape[1] == 3 else {}),
        "locked": False,
        "fixedNumberOfControlPoints": False,
        "labelFormat": "%N-%d",
        "lastUsedControlPointNumber": len(points),
        "controlPoints": points,
        "measurements": [],
        "display": {"visibility": True},
        "fewmark": own | {title: value for title, value in extras.items() if value},
    }
    return json.dumps({"@schema": _SCHEMA, "markups": [markup]}) + "\n"
