"""Which image to label next.

One rule serves throughout: take the image that brings the others closest to a labelled one, each counted by how
much the model doubts it. With no labels that is the most typical image; later it is a doubtful or an unusual one,
and an oddity that resembles nothing else gains little.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image

from fewmark.arrays import Array
from fewmark.image.grid import Image
from fewmark.labelling import marks
from fewmark.labelling.marks import Sheet

_THUMBNAIL = 24


@dataclass(frozen=True, eq=False)
class Impression:
    """What is known of an image without a person's help."""

    look: Array
    """A tiny copy, flattened, of zero mean and unit length."""
    points: Array | None = None
    """(n, 2): its labels, or else the model's guess."""
    doubt: float = 0.0


def look_of(image: Image) -> Array:
    small = PIL.Image.fromarray(image.grey).resize((_THUMBNAIL, _THUMBNAIL), PIL.Image.Resampling.BOX)
    return _unit(np.asarray(small, dtype=float).ravel())


def most_useful(candidates: Mapping[str, Impression], labelled: Sequence[Impression]) -> str:
    """Greedy facility location over the distances in look and in shape."""
    names = list(candidates)
    distances = _distances([*candidates.values(), *labelled])[: len(names)]
    among = distances[:, : len(names)]
    nearest = distances[:, len(names) :].min(axis=1) if labelled else np.full(len(names), among.max())
    doubts = np.array([impression.doubt for impression in candidates.values()])
    weights = (doubts[:, None] >= doubts).mean(axis=1)
    return names[int(np.argmax(np.maximum(nearest - among, 0) @ weights))]


def urgency(sheet: Sheet) -> float:
    """The share of a prediction's points that `locate` marked for checking."""
    return max(float(marks.doubtful(specimen).mean()) for specimen in sheet)


def _distances(impressions: list[Impression]) -> Array:
    looks = np.array([impression.look for impression in impressions])
    total = _typically_one(_between(looks))
    shapes = [impression.points for impression in impressions]
    sizes = {0 if shape is None else len(shape) for shape in shapes}
    if len(sizes) == 1 and 0 not in sizes:
        # As complex vectors of unit length, |<a, b>| gives the Procrustes distance.
        total += _typically_one(
            _between(np.array([_unit(np.dot(shape, [1, 1j])) for shape in shapes if shape is not None]))
        )
    return total


def _between(vectors: Array) -> Array:
    products = vectors @ vectors.conj().T
    return np.sqrt(np.maximum(1 - (np.abs(products) if np.iscomplexobj(products) else products), 0))


def _typically_one(distances: Array) -> Array:
    return distances / max(float(np.median(distances)), 1e-9)


def _unit(vector: Array) -> Array:
    there = np.isfinite(vector)
    centred = np.where(there, vector - vector[there].sum() / max(there.sum(), 1), 0)
    return centred / max(float(np.linalg.norm(centred)), 1e-12)
