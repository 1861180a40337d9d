"""3D Slicer's .seg.nrrd: named segments, in one layer or several, and often cropped to what they fill.

A segment's number depends on the order in which it was drawn, so segments are matched between files by name.
"""

from collections.abc import Iterable, Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.image.headers import read_fields

Names = Mapping[int, str]
"""The name of each label."""


class Segment(NamedTuple):
    name: str
    layer: int
    value: int


def read_segments(path: Path) -> list[Segment]:
    """Those that a file's header lists; none for any other kind of mask."""
    fields = read_fields(path) if path.is_file() else {}
    numbers = takewhile(lambda k: f"segment{k}_name" in fields or f"segment{k}_id" in fields, count())
    try:
        # Before Slicer 4.11 each segment had a layer to itself, and these two fields were not written.
        return [
            Segment(
                fields.get(f"segment{k}_name") or f"Segment_{k + 1}",
                int(fields.get(f"segment{k}_layer", 0 if f"segment{k}_labelvalue" in fields else k)),
                int(fields.get(f"segment{k}_labelvalue", 1)),
            )
            for k in numbers
        ]
    except ValueError:
        raise FewmarkError(f"{path}: a segment's layer or label is not a whole number. Save it again.") from None


def numbered(segments: Iterable[Segment], known: Names) -> dict[int, str]:
    """`known`, with a label for each new name: the segment's own value, if that is free."""
    names = dict(known)
    for segment in segments:
        if _key(segment.name) not in map(_key, names.values()):
            names[next(label for label in count(max(segment.value, 1)) if label not in names)] = segment.name
    return names


def flattened(layers: Array, segments: list[Segment], known: Names, path: Path) -> Array:
    """One label image from (..., layers) values. Where segments overlap, the smaller lies on top."""
    if not all(0 <= segment.layer < layers.shape[-1] for segment in segments):
        raise FewmarkError(f"{path}: lists a segment in a layer that it lacks. Save it again.")
    labels = {_key(name): label for label, name in numbered(segments, known).items()}
    flat = np.zeros(layers.shape[:-1], np.min_scalar_type(max(labels.values())))
    for one in sorted(segments, key=lambda one: -np.count_nonzero(layers[..., one.layer] == one.value)):
        is_lone = len(segments) == len(known) == 1  # one segment can only be the one that is known
        flat[layers[..., one.layer] == one.value] = min(known) if is_lone else labels[_key(one.name)]
    return flat


def header_fields(names: Names) -> dict[str, str]:
    """What makes Slicer read a label image in a NRRD file as these segments."""
    fields: dict[str, str] = {}
    for number, (label, name) in enumerate(sorted(names.items())):
        entries = {"ID": f"Segment_{label}", "Name": " ".join(name.split()), "LabelValue": str(label), "Layer": "0"}
        fields |= {f"Segment{number}_{key}": value for key, value in entries.items()}
    return fields


def _key(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())
