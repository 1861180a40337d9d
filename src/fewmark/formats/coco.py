"""COCO keypoints: flat x, y, visibility triples, where visibility 0 means not labelled."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.confidence import judged
from fewmark.formats.landmarks import bounding_box, by_image
from fewmark.formats.tables import writing
from fewmark.formats.text import LabelFile, json_points, stated_size
from fewmark.image.read import image_size

_VISIBLE = 2


def read(file: LabelFile) -> list[Specimen]:
    annotations = [one for one in file.json["annotations"] if one.get("keypoints")]
    if not annotations:
        raise file.no_landmarks("no annotation has keypoints. Export it as COCO keypoints.")
    images: dict[str, dict[str, Any]] = {}
    for image in file.json["images"]:
        if images.setdefault(str(image["id"]), image)["file_name"] != image["file_name"]:
            raise file.error(None, f"two images have the id {image['id']}. Give each its own.")
    schemes = {
        str(category["id"]): Scheme(tuple(map(str, category["keypoints"])))
        for category in file.json.get("categories", [])
        if category.get("keypoints")
    }
    kinds = {str(one["id"]): str(one.get("name", one["id"])) for one in file.json.get("categories", [])}
    numbered = Scheme.numbered(len(annotations[0]["keypoints"]) // 3)
    specimens = []
    for index, annotation in enumerate(annotations, 1):
        origin = f"{file.at()}, annotation {annotation.get('id', index)}"
        category, values = str(annotation.get("category_id")), annotation["keypoints"]
        scheme = schemes.get(category, numbered)
        if len(values) != 3 * len(scheme.names):
            raise FewmarkError(
                f"{origin}: has {len(values)} numbers, but {len(scheme.names)} keypoints need {3 * len(scheme.names)}. "
                "Give x, y and visibility for each."
            )
        if str(annotation["image_id"]) not in images:
            raise FewmarkError(f"{origin}: image {annotation['image_id']} is not among the file's images. Add it.")
        image, triples = images[str(annotation["image_id"])], json_points(np.reshape(values, (-1, 3)), 3)
        known = {title: str(value) for title, value in dict(annotation.get("attributes") or {}).items()}
        specimens.append(
            Specimen(
                str(image["file_name"]).replace("\\", "/"),
                triples,
                scheme,
                origin=origin,
                attributes=known | ({"category": kinds[category]} if len(schemes) > 1 and category in kinds else {}),
                image_size=stated_size(image.get("width"), image.get("height")),
            )
        )
    return _without_unlabelled(file, specimens)


def _without_unlabelled(file: LabelFile, specimens: list[Specimen]) -> list[Specimen]:
    """From specimens whose points are still triples. Trackers write a confidence in place of the visibility."""
    triples = np.concatenate([one.points for one in specimens])[None]
    (points,), (sources,) = judged(file, triples[..., :2], triples[..., 2], "visibility")
    shapes = np.split(points, np.cumsum([len(one.points) for one in specimens])[:-1])
    return [replace(one, points=own, sources=sources and sources[: len(own)]) for one, own in zip(specimens, shapes)]


def write(specimens: Sequence[Specimen], path: Path) -> None:
    scheme = specimens[0].scheme
    images, annotations = [], []
    for image_id, found in enumerate(by_image(specimens).values(), 1):
        images.append({"id": image_id, "file_name": found[0].name} | _size(found[0]))
        annotations += [{"image_id": image_id} | _annotation(specimen) for specimen in found]
    skeleton = [[int(first) + 1, int(second) + 1] for curve in scheme.curves for first, second in pairwise(curve.path)]
    category = {
        "id": 1,
        "name": "specimen",
        "supercategory": "specimen",
        "keypoints": scheme.names,
        "skeleton": skeleton,
    }
    content = {
        "info": {"description": "Landmarks written by fewmark"},
        "licenses": [],
        "images": images,
        "annotations": [{"id": index} | annotation for index, annotation in enumerate(annotations, 1)],
        "categories": [category],
    }
    with writing(path) as file:
        file.write(json.dumps(content) + "\n")


def _size(specimen: Specimen) -> dict[str, int]:
    with suppress(FewmarkError):  # an unreadable image is still listed, as failed
        if specimen.image is not None:
            return dict(zip(("width", "height"), image_size(specimen.image)))
    return dict(zip(("width", "height"), map(round, specimen.image_size or ())))


def _annotation(specimen: Specimen) -> dict[str, Any]:
    placed = ~np.isnan(specimen.points[:, 0])
    triples = [[*point, _VISIBLE] if shown else [0, 0, 0] for point, shown in zip(specimen.points.tolist(), placed)]
    low, high = bounding_box(specimen)
    return {
        "category_id": 1,
        "keypoints": [value for triple in triples for value in triple],
        "num_keypoints": int(placed.sum()),
        "bbox": [*low.tolist(), *(high - low).tolist()],
        "area": float(np.prod(high - low)),
        "iscrowd": 0,
    } | ({"attributes": dict(specimen.attributes)} if specimen.attributes else {})
