"""Oriented points that stand for a curve or a surface."""

from dataclasses import dataclass, replace

import numpy as np

from fewmark.arrays import Array
from fewmark.geometry.pose import Pose

_CELLS = 100
_PLASTIC = np.array([0.7548776662466927, 0.5698402909980532])  # steps that spread points evenly over a square


@dataclass(frozen=True, eq=False)
class Samples:
    """(n, d) points, their unit normals and their (n,) groups. Only those of one group may match each other."""

    points: Array
    normals: Array
    groups: Array
    sided: bool = True
    """False where a normal may point either way, as on an open curve or a scan."""

    @classmethod
    def of(cls, points: Array, normals: Array, sided: bool) -> "Samples":
        """All in one group."""
        return cls(points, normals, np.zeros(len(points), int), sided)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, which: Array | slice) -> "Samples":
        return Samples(self.points[which], self.normals[which], self.groups[which], self.sided)

    def moved(self, pose: Pose) -> "Samples":
        return replace(self, points=pose(self.points), normals=self.normals @ pose.matrix.T / pose.scale)

    def standardising(self) -> Pose:
        """The shift and scale that put their centre at the origin, with an RMS radius of 1."""
        radius = self.points.var(axis=0).sum() ** 0.5
        return Pose(np.eye(self.points.shape[1]) / radius, -self.points.mean(axis=0) / radius)

    def thinned(self, count: int) -> "Samples":
        return self[thinned(self.points, count)]


def thinned(points: Array, count: int) -> Array:
    """About `count` indices into (n, d) points, one to each cell of a grid, and so even on their surface."""
    if len(points) <= count:
        return np.arange(len(points))
    points, power = points - points.min(axis=0), 1 / (points.shape[1] - 1)
    cell = 4 * points.var(axis=0).sum() ** 0.5 / count**power
    for _ in range(3):
        cells = (points / cell).astype(np.int64)
        kept = np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1), return_index=True)[1]
        cell *= (len(kept) / count) ** power
    return kept


def in_main_pieces(points: Array) -> Array:
    """Which of (n, 3) points are not strays or scraps: those in clusters of at least a tenth of the largest."""
    offsets = points - np.median(points, axis=0)
    cell = np.median(np.linalg.norm(offsets, axis=1)) / min(len(points) ** 0.5 / 15, 8) or 1.0
    cells = tuple((offsets / cell + _CELLS / 2).clip(0, _CELLS - 1).astype(int).T)
    filled = np.zeros((_CELLS,) * 3, bool)
    filled[cells] = True
    from scipy import ndimage  # slow to import, and only a search needs it

    pieces = ndimage.label(filled, np.ones((3, 3, 3)))[0][cells]
    sizes = np.bincount(pieces)
    return sizes[pieces] >= sizes.max() / 10


def spread_over(points: Array, cells: Array, sizes: Array, count: int) -> tuple[Array, Array]:
    """`count` places on segments or triangles, in proportion to their sizes and with no randomness; and their cells."""
    ends = np.cumsum(sizes)
    along = (np.arange(count) + 0.5) * ends[-1] / count
    chosen = np.searchsorted(ends, along)
    if cells.shape[1] == 2:
        shares = ((ends[chosen] - along) / sizes[chosen])[:, None]
    else:
        shares = (0.5 + np.arange(count)[:, None] * _PLASTIC) % 1
        shares = np.where(shares.sum(axis=1, keepdims=True) > 1, 1 - shares, shares)
    weights = np.column_stack([shares, 1 - shares.sum(axis=1)])
    return np.einsum("sc,scd->sd", weights, points[cells[chosen]]), chosen
