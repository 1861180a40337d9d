"""Who is left out together in cross-validation."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.files import digest


def assign_folds(
    specimens: Sequence[Specimen],
    count: int,
    *,
    images: Sequence[Any] | None = None,
    rng: np.random.Generator | None = None,
) -> Array:
    """(m,) fold numbers from 0: at most `count` folds, as even as they can be, and all 0 if none can be left out.

    Specimens that share a subject or an image stay together. Where that would join them all, only those of one image
    do. Copies of a file or an array are one image.
    images: each specimen's path or array; by default its `image`. rng: shuffles what is otherwise dealt in order.
    """
    contents = _contents([specimen.image for specimen in specimens] if images is None else images)
    groups = _groups(contents, [specimen.subject or None for specimen in specimens])
    if len(groups) == 1:
        groups = _groups(contents)
    if rng is not None:
        groups = [groups[index] for index in rng.permutation(len(groups))]
    folds, sizes = np.empty(len(specimens), int), np.zeros(min(count, len(groups)), int)
    for group in sorted(groups, key=len, reverse=True):
        folds[group] = sizes.argmin()
        sizes[sizes.argmin()] += len(group)
    return folds


def _groups(*columns: Sequence[Hashable]) -> list[list[int]]:
    """The rows that are linked by an equal value in any column. None links nothing."""
    joined = scipy.cluster.hierarchy.DisjointSet(range(len(columns[0])))
    for column in columns:
        first: dict[Hashable, int] = {}
        for row, value in enumerate(column):
            if value is not None:
                joined.merge(row, first.setdefault(value, row))
    return sorted(sorted(group) for group in joined.subsets())


def _contents(images: Sequence[Any]) -> list[Hashable]:
    """Values that are equal for copies of one image. A file is read only if another has its size."""
    images = [Path(image).resolve() if isinstance(image, str | PathLike) else image for image in images]
    sizes = {image: image.stat().st_size for image in images if isinstance(image, Path) and image.is_file()}
    files_of_size, file_digest = Counter(sizes.values()), cache(digest)

    def content(image: Any) -> Hashable:
        if isinstance(image, np.ndarray):
            return image.shape, hashlib.sha256(np.ascontiguousarray(image).data).digest()
        if isinstance(image, Path):
            return file_digest(image) if image in sizes and files_of_size[sizes[image]] > 1 else image
        return None if image is None else id(image)

    return [content(image) for image in images]
