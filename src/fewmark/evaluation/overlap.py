"""How well two label images agree."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_erosion, find_objects
from scipy.spatial import KDTree

from fewmark.arrays import Array
from fewmark.image.grid import Image

WHOLE = 0
"""Stands for all the labels taken together."""


@dataclass(frozen=True)
class Overlap:
    """Distances run both ways between the centres of the boundary pixels, and are infinite where a region is absent."""

    dice: float
    surface_distance: float
    hausdorff95: float


def overlaps(found: Array, truth: Image) -> dict[int, Overlap]:
    """By label, and for the `WHOLE`. `found` lies on the grid of `truth`; a label that neither has is left out."""
    windows = find_objects(((found > 0) | (truth.pixels > 0)).view(np.uint8))
    if not windows:
        return {}
    ours, theirs, axes = found[windows[0]], truth.pixels[windows[0]], truth.affine[:-1, :-1]
    whole = _overlap(ours > 0, theirs > 0, axes)
    labels = [int(label) for label in np.union1d(ours[ours > 0], theirs[theirs > 0])]
    if len(labels) == 1:
        return {WHOLE: whole, labels[0]: whole}
    return {WHOLE: whole} | {label: _overlap(ours == label, theirs == label, axes) for label in labels}


def _overlap(ours: Array, theirs: Array, axes: Array) -> Overlap:
    if not (ours.any() and theirs.any()):
        return Overlap(0.0, np.inf, np.inf)
    dice = 2 * np.count_nonzero(ours & theirs) / (np.count_nonzero(ours) + np.count_nonzero(theirs))
    first, second = (np.argwhere(region & ~binary_erosion(region))[:, ::-1] @ axes.T for region in (ours, theirs))
    distances = np.concatenate([KDTree(first).query(second)[0], KDTree(second).query(first)[0]])
    return Overlap(dice, float(distances.mean()), float(np.percentile(distances, 95)))
