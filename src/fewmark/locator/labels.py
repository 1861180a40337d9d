"""What `train` is given, checked and brought into one form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.data import checks
from fewmark.data.folds import assign_folds
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.locator.arguments import numbers

MOST_LANDMARKS = 50_000
_MOST_FOLDS = 10
_MOST_LEFT_OUT = 40


@dataclass(frozen=True, eq=False)
class Labels:
    specimens: list[Specimen]
    images: list[Any]
    """For each specimen, a path or an array."""
    shapes: Array
    scheme: Scheme
    notes: list[str]

    @classmethod
    def of(cls, given: Sequence[Any], points: Any, scheme: Scheme | None) -> "Labels":
        if points is None:
            specimens, notes = _from_specimens([given] if isinstance(given, Specimen) else list(given))
            images: list[Any] = [specimen.image for specimen in specimens]
        else:
            images, specimens, notes = list(given), _from_arrays(len(given), numbers(points, "The points"), scheme), []
        shapes = checks.stack(specimens)
        own, scheme = specimens[0].scheme, scheme or specimens[0].scheme
        if set(own.names) == set(scheme.names):
            rows = {name: row for row, name in enumerate(own.names)}
            shapes = shapes[:, [rows[name] for name in scheme.names]]
        _check_landmarks(shapes, scheme, specimens[0])
        return cls(specimens, images, shapes, scheme, notes)

    def folds(self) -> Array:
        """(m,) each specimen's fold, or -1. A subject stays together, or else an image does."""
        parts = max(_MOST_FOLDS, _MOST_FOLDS * len(self.specimens) // _MOST_LEFT_OUT)
        folds = assign_folds(self.specimens, parts, images=self.images)
        return np.where((folds < _MOST_FOLDS) & folds.any(), folds, -1)


def _from_specimens(given: list[Any]) -> tuple[list[Specimen], list[str]]:
    from fewmark.formats.frames import in_image_frame

    if not all(isinstance(specimen, Specimen) for specimen in given):
        raise FewmarkError("Train on the specimens that `fewmark.read` gives, or on images and their points.")
    specimens, notes = checks.labelled(given)
    if not specimens and notes:
        raise FewmarkError(f"{given[0].origin or 'The labels'}: nothing is left to train on. {' '.join(notes)}")
    for specimen in specimens:
        if specimen.image is None:
            raise FewmarkError(f"{checks.describe(specimen)} has no image. Give the images' folder with --images.")
    return [in_image_frame(specimen) for specimen in specimens], notes


def _from_arrays(count: int, shapes: Array, scheme: Scheme | None) -> list[Specimen]:
    if shapes.ndim != 3 or len(shapes) != count or shapes.shape[2] not in (2, 3):
        raise FewmarkError(f"The points must have the shape ({count}, landmarks, 2 or 3), not {shapes.shape}.")
    scheme = scheme or Scheme.numbered(shapes.shape[1])
    return [Specimen(f"image {number}", shape, scheme) for number, shape in enumerate(shapes, 1)]


def _check_landmarks(shapes: Array, scheme: Scheme, first: Specimen) -> None:
    count = shapes.shape[1]
    if count != len(scheme.names):
        raise FewmarkError(f"The scheme names {len(scheme.names)} landmarks, but the shapes have {count}.")
    if count > MOST_LANDMARKS:
        raise FewmarkError(f"{checks.describe(first)} has {count:,} landmarks; the limit is {MOST_LANDMARKS:,}.")
    for index in np.flatnonzero(np.isnan(shapes).any(axis=2).all(axis=0)):
        raise FewmarkError(
            f"{first.origin or 'The labels'}: landmark {scheme.names[index]!r} is missing in every specimen. "
            "Place it in at least one, or remove it."
        )
