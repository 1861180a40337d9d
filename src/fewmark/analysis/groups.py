"""What goes with shape: the means of groups, and change with size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewmark.arrays import Array
from fewmark.data.matching import natural_order


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """The groups in their natural order. Specimens without one are in none."""

    labels: tuple[str, ...]
    members: Array
    """(m,) indices into `labels`; -1 for no group."""
    counts: Array
    """(g,)"""
    shapes: Array
    """(g, n, d) the mean Procrustes coordinates."""

    @classmethod
    def of(cls, coordinates: Array, groups: Sequence[str | None]) -> "GroupMeans":
        labels = sorted({group for group in groups if group is not None}, key=natural_order)
        places: dict[str | None, int] = {label: place for place, label in enumerate(labels)}
        members = np.array([places.get(group, -1) for group in groups])
        counts = np.bincount(members[members >= 0], minlength=len(labels))
        return cls(tuple(labels), members, counts, _means(coordinates, members)[1:])

    @property
    def distances(self) -> Array:
        """(g, g) between the means, in the tangent space."""
        return np.array([np.linalg.norm(self.shapes - shape, axis=(1, 2)) for shape in self.shapes])


@dataclass(frozen=True, eq=False)
class Allometry:
    """The regression of shape on log centroid size, with one slope within all the groups."""

    slope: Array
    """(n, d) the change of shape for each unit of log size."""
    scores: Array
    """(m,) each shape along that direction: the regression score of Drake & Klingenberg (2008)."""
    log_sizes: Array
    """(m,), NaN for a specimen without a size."""
    share: float
    """Of the variation within groups, what size explains."""

    @classmethod
    def of(cls, coordinates: Array, sizes: Array, members: Array | None = None) -> "Allometry | None":
        """None where size does not vary, or too few specimens have one. `members` (m,) are as in `GroupMeans`."""
        logs, sized = np.log(sizes), ~np.isnan(sizes)
        members = np.zeros(sized.sum(), dtype=int) if members is None else members[sized]
        x, y = (values[sized] - _means(values[sized], members)[members + 1] for values in (logs, coordinates))
        if len(x) < len(set(members)) + 2 or x.std() < 1e-6 or not y.any():
            return None
        slope = np.tensordot(x, y, 1) / (x @ x)
        scores = np.tensordot(coordinates - coordinates.mean(axis=0), slope / np.linalg.norm(slope), 2)
        return cls(slope, scores, logs, float(x @ x * np.sum(slope**2) / np.sum(y**2)))


def _means(values: Array, members: Array) -> Array:
    """Of the rows of no group, and then of each group."""
    sums = np.zeros((members.max(initial=-1) + 2, *values.shape[1:]))
    np.add.at(sums, members + 1, values)
    return (sums.T / np.maximum(np.bincount(members + 1, minlength=len(sums)), 1)).T
