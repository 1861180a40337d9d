"""LabelMe's JSON: a `point` shape for each landmark, named by its label."""

from collections import defaultdict
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.text import LabelFile, json_points, stated_size

Shape = dict[str, Any]

_KINDS = ("point", "points", "line", "linestrip", "rectangle", "oriented_rectangle", "circle", "polygon", "mask")


def read(file: LabelFile) -> list[Specimen]:
    shapes = file.json["shapes"]
    _check_kinds(file, shapes)
    dots = [shape for shape in shapes if _kind(shape) == "point"]
    if not dots:
        raise file.no_landmarks("it has no shape of type `point`. Mark each landmark with Create Point.")
    name = str(file.json.get("imagePath") or file.name).replace("\\", "/")
    size = stated_size(file.json.get("imageWidth"), file.json.get("imageHeight"))
    flags = {title: str(value).lower() for title, value in (file.json.get("flags") or {}).items()}
    return [
        Specimen(name, _positions(group), Scheme(_labels(group)), origin=file.at(), attributes=flags, image_size=size)
        for group in _objects(file, dots, shapes)
    ]


def _positions(dots: list[Shape]) -> Array:
    return json_points([dot["points"][0] for dot in dots], 2)


def _kind(shape: Shape) -> str:
    return str(shape.get("shape_type") or "").strip().lower()


def _check_kinds(file: LabelFile, shapes: list[Shape]) -> None:
    """A lone point of an unknown type is a landmark that would be lost; other tools add types of their own."""
    for shape in shapes:
        if _kind(shape) in _KINDS:
            continue
        problem = f"the shape {shape.get('label')!r} has the unknown shape_type {shape.get('shape_type')!r}"
        if len(shape["points"]) == 1:
            raise file.error(None, f"{problem}. Make it 'point', or remove the shape.")
        if _kind(shape):  # early versions wrote polygons with no type
            file.note(f"{problem}, and is left out.")


def _objects(file: LabelFile, dots: list[Shape], shapes: list[Shape]) -> list[list[Shape]]:
    """The points of each object: by group_id, or where labels still repeat, by the rectangle or polygon round them."""
    groups = _grouped(dots, [dot.get("group_id") for dot in dots])
    if len(groups) > 1 and _distinct(dots) and any(dot.get("group_id") is None for dot in dots):
        return [dots]
    if all(map(_distinct, groups)):
        return groups
    for kind in ("rectangle", "polygon"):
        outlines = [json_points(shape["points"], 2) for shape in shapes if _kind(shape) == kind]
        boxes = np.array([(outline.min(axis=0), outline.max(axis=0)) for outline in outlines])
        owners = [_box_round(dot, boxes) if len(boxes) else None for dot in dots]
        if None not in owners and all(map(_distinct, groups := _grouped(dots, owners))):
            return groups
    raise file.error(None, "its labels repeat, and nothing tells which object each is on. Give each object a group ID.")


def _box_round(dot: Shape, boxes: Array) -> int | None:
    """The nearest of (k, 2, 2) boxes, or None if several hold the point."""
    point = json_points(dot["points"][:1], 2)[0]
    gaps = np.linalg.norm(np.clip(point, boxes[:, 0], boxes[:, 1]) - point, axis=1)
    return int(gaps.argmin()) if np.count_nonzero(gaps == 0) < 2 else None


def _grouped(dots: list[Shape], owners: list[Any]) -> list[list[Shape]]:
    groups = defaultdict(list)
    for dot, owner in zip(dots, owners):
        groups[owner].append(dot)
    return list(groups.values())


def _labels(dots: list[Shape]) -> tuple[str, ...]:
    return tuple(str(dot["label"]).strip() for dot in dots)


def _distinct(dots: list[Shape]) -> bool:
    return len(set(_labels(dots))) == len(dots)
