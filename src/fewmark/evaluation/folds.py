"""Who is left out together, and how many labels each point of the learning curve has."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError

_HALVINGS = 3


def assign_folds(specimens: Sequence[Specimen], count: int, rng: np.random.Generator) -> Array:
    """(m,) fold numbers from 0, as even as they can be while all that share a subject or an image stay together."""
    if count < 2:
        raise FewmarkError(f"Cross-validation needs 2 folds or more, not {count}.")
    groups = _groups(specimens)
    if len(groups) < 2:
        kind = "subject" if any(specimen.subject for specimen in specimens) else "image"
        raise FewmarkError(f"All the labels are of one {kind}, so nothing can be left out. Label a second {kind}.")
    folds, sizes = np.empty(len(specimens), int), np.zeros(min(count, len(groups)), int)
    for group in sorted((groups[index] for index in rng.permutation(len(groups))), key=len, reverse=True):
        folds[group] = sizes.argmin()
        sizes[sizes.argmin()] += len(group)
    return folds


def training_sets(shapes: Array, folds: Array, rng: np.random.Generator, curve: bool) -> list[list[Array]]:
    """Per fold, indices of all the other folds' specimens, then for the `curve` of a half, a quarter and an eighth.

    shapes: (m, n, d). The halving ends at one specimen, or before a set in which some landmark is never labelled.
    """
    sets = [[rng.permutation(np.flatnonzero(folds != fold))] for fold in range(folds.max() + 1)]
    placed = np.isfinite(shapes.sum(axis=2))
    for _ in range(_HALVINGS * curve):
        halves = [nested[-1][: (len(nested[-1]) + 1) // 2] for nested in sets]
        if min(len(nested[-1]) for nested in sets) < 2 or not all(placed[half].any(axis=0).all() for half in halves):
            break
        sets = [[*nested, half] for nested, half in zip(sets, halves)]
    return sets


def _groups(specimens: Sequence[Specimen]) -> list[list[int]]:
    joined = DisjointSet(range(len(specimens)))
    first: dict[object, int] = {}
    for index, specimen in enumerate(specimens):
        for key in filter(None, (specimen.subject, specimen.image and specimen.image.resolve())):
            joined.merge(index, first.setdefault(key, index))
    return sorted(sorted(group) for group in joined.subsets())
