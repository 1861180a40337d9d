"""CVAT for images 1.1: skeletons and points, by image."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from fewmark.arrays import Array
from fewmark.data.matching import listed
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.landmarks import share_scheme
from fewmark.formats.text import LabelFile, stated_size
from fewmark.formats.xml_tree import Element, has_root, read_xml, require


def recognise(file: LabelFile) -> bool:
    return has_root(file, "annotations")


def read(file: LabelFile) -> list[Specimen]:
    """A skeleton is a specimen, and so is a set of points. Single points are the named landmarks of their group."""
    root = read_xml(file)
    specimens, loose = [], []
    for image in root.below("image"):
        require(file, image, "name")
        groups = defaultdict(list)
        for shape in image.children:
            if shape.tag == "skeleton":
                specimens.append(_specimen(file, image, shape, list(shape.below("points"))))
            elif shape.tag == "points" and ";" in shape.values.get("points", ""):
                points = _points(file, shape)
                specimens.append(_described(file, image, shape, points, Scheme.numbered(len(points))))
            elif shape.tag == "points":
                groups[shape.values.get("group_id")].append(shape)
        loose += [_specimen(file, image, image, dots) for dots in groups.values()]
    if not (specimens or loose):
        raise file.no_landmarks("no image has a skeleton or points. Export it as `CVAT for images 1.1`.")
    shapes = [shape for image in root.below("image") for shape in image.children]
    unread = {shape.tag for shape in shapes} - {"skeleton", "points", "tag"} | (
        {"single points"} if specimens and loose else set()
    )
    if unread:
        file.note(f"left out these kinds of shape: {listed(sorted(unread))}.")
    return specimens or share_scheme(loose, absent_is_missing=True, unordered=True)


def _specimen(file: LabelFile, image: Element, owner: Element, dots: list[Element]) -> Specimen:
    for dot in dots:
        require(file, dot, "label")
    points = np.reshape([_points(file, dot)[0] for dot in dots], (-1, 2))
    specimen = _described(file, image, owner, points, Scheme(tuple(dot.values["label"].strip() for dot in dots)))
    return replace(specimen, points=points * np.nan) if owner.values.get("outside") == "1" else specimen


def _points(file: LabelFile, shape: Element) -> Array:
    require(file, shape, "points")
    points = file.points([(shape.line, pair) for pair in shape.values["points"].split(";")], 2)
    return points * np.nan if shape.values.get("outside") == "1" else points


def _described(file: LabelFile, image: Element, owner: Element, points: Array, scheme: Scheme) -> Specimen:
    return Specimen(
        image.values["name"].replace("\\", "/"),
        points,
        scheme,
        origin=file.at(owner.line),
        attributes={one.values.get("name", "attribute"): one.text for one in owner.below("attribute")},
        image_size=stated_size(image.values.get("width"), image.values.get("height")),
    )
