"""YOLO-pose labels: an object a line, as class, box and keypoints, all in fractions of the image's size."""

import re
from contextlib import suppress

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.confidence import Sources, judged
from fewmark.formats.text import LabelFile, is_number, number, numbers, opened, whole_points

_BOX = 5  # class, centre x and y, width, height
_CONFIDENT = 0.8
"""Most of a model's confidences lie above this, and most coordinates below."""
_KEYPOINT_SHAPE = re.compile(r"^kpt_shape:[\s\[-]*(\d{1,7})[\s,-]+([23])\b", re.MULTILINE)


def recognise(file: LabelFile) -> bool:
    return any(_is_object(text.split()) for text in file.head[:3])


def _is_object(words: list[str]) -> bool:
    is_numeric = len(words) > _BOX + 1 and words[0].isdecimal() and all(map(is_number, words))
    return is_numeric and all(0 <= number(word) <= 1 for word in words[1:_BOX])


def read(file: LabelFile) -> list[Specimen]:
    lines = [(line, text.split()) for line, text in file.lines(comments=("#",))]
    width = len(lines[0][1])
    for line, words in lines:
        if len(words) != width:
            raise file.error(line, f"has {len(words)} values where line {lines[0][0]} has {width}. Export it again.")
    values = np.array([numbers(words, [line] * width, file.at()) for line, words in lines])
    keypoints = _keypoints(values, _declared_layout(file, width) or _evident_layout(file, values))
    shapes = whole_points(keypoints[..., :2])
    sources: Sources = [None] * len(lines)
    if keypoints.shape[2] == 3:
        shapes, sources = judged(file, shapes, keypoints[..., 2], "visibility")
    scheme = Scheme.numbered(shapes.shape[1])
    return [
        Specimen(
            file.name,
            shape,
            scheme,
            frame="fraction",
            sources=own,
            origin=file.at(line),
            attributes={"class": words[0]},
        )
        for (line, words), shape, own in zip(lines, shapes, sources)
    ]


def _keypoints(values: Array, each: int) -> Array:
    """(m, n, each). A prediction may end in one more value, the object's confidence."""
    count = (values.shape[1] - _BOX) // each
    return values[:, _BOX : _BOX + count * each].reshape(len(values), count, each)


def _declared_layout(file: LabelFile, width: int) -> int | None:
    """The values for each keypoint, as the data set's YAML file in a folder above says."""
    for settings in (one for folder in file.path.absolute().parents[:3] for one in sorted(folder.glob("*.yaml"))):
        with suppress(FewmarkError), opened(settings) as stream:
            match = _KEYPOINT_SHAPE.search(stream.read())
            if match and width - _BOX - int(match[1]) * int(match[2]) in (0, 1):
                return int(match[2])
    return None


def _evident_layout(file: LabelFile, values: Array) -> int:
    """3 if every third value is a flag. Otherwise, whichever of 2 and 3 alone puts the keypoints in their boxes."""
    count = values.shape[1] - _BOX
    if count % 3 == 0 and np.isin(values[:, _BOX + 2 :: 3], (0, 1, 2)).all():
        return 3
    fitting = [each for each in (2, 3) if count % each == 0 and _in_boxes(values, _keypoints(values, each))]
    fitting = fitting or [each for each in (3, 2) if count % each == 1 and _in_boxes(values, _keypoints(values, each))]
    if fitting == [2, 3] and np.median(values[:, _BOX + 2 :: 3]) < _CONFIDENT:
        return 2
    if len(fitting) != 1:
        raise file.error(
            None,
            "does not show whether a keypoint has 2 values or 3. Put the data set's .yaml, with its kpt_shape, "
            "in the folder above. Outlines for segmentation are not read.",
        )
    return fitting[0]


def _in_boxes(values: Array, keypoints: Array) -> bool:
    points = keypoints[..., :2]
    inside = (abs(points - values[:, None, 1:3]) <= 0.6 * values[:, None, 3:5]).all(axis=2)
    return bool(inside.size and (inside | ~points.any(axis=2)).mean() > 0.9)
