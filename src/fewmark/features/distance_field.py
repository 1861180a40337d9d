"""A mesh shown as a volume: the distance to its surface, cut off at a few voxels.

The distance has no sign, so it is the same for a mesh that is open, inside out or badly wound, and for a point cloud.
"""

import math
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel
from fewmark.errors import FewmarkError
from fewmark.geometry.mesh import Mesh
from fewmark.geometry.pose import diagonal
from fewmark.geometry.pose_search import principal_axes
from fewmark.geometry.samples import Samples
from fewmark.image.grid import Image
from fewmark.image.mesh_files import MESH_ENDINGS, as_mesh, is_mesh

_VOXEL = 0.95
"""Of the widest pixel that is asked for."""
# These are in voxels.
_REACH, _MARGIN, _WIDEST = 5.0, 13, 330
_SPACING = 0.8
"""Between the samples of a surface. Each stands for a disc whose radius is three quarters of their spacing."""


class Graft(NamedTuple):
    """An example's surface, standing in for a part that is broken off."""

    samples: Samples
    spacing: float


class MeshSource:
    """A mesh or a point cloud, as a file or in memory."""

    stretch = None

    def __init__(self, source: Any, graft: Graft | None = None) -> None:
        if not is_mesh(source):
            name = source if isinstance(source, str | PathLike) else "The input"
            raise FewmarkError(f"{name}: is no mesh, but the examples are. Give one of {', '.join(MESH_ENDINGS)}.")
        self._source, self.graft = source, graft
        self._held: tuple[float, Array | None, Image] | None = None
        self.notes: tuple[str, ...] = ()

    @cached_property
    def mesh(self) -> Mesh:
        mesh = as_mesh(self._source)
        self.notes = mesh.notes
        return mesh

    def with_graft(self, graft: Graft | None) -> "MeshSource":
        """It takes over the mesh that was read, so that releasing it frees all."""
        other = MeshSource(self._source, graft)
        other.mesh = self.mesh
        self.release()
        return other

    def read(self, pixel: float, bounds: Array | None, colour: bool) -> Image:
        if self._held is None or self._held[0] != pixel or self._held[1] is not bounds:
            self._held = pixel, bounds, self._field(_VOXEL * pixel or diagonal(self.mesh.vertices) / 100, bounds)
        return self._held[2]

    def release(self) -> None:
        self._held = None
        self.__dict__.pop("mesh", None)

    def _field(self, voxel: float, bounds: Array | None) -> Image:
        """On a grid along the surface's principal axes, which wastes the fewest voxels."""
        middle = self.mesh.vertices.mean(axis=0) if bounds is None else bounds.mean(axis=0)
        near = self.mesh.within(middle - _WIDEST * voxel / 2, middle + _WIDEST * voxel / 2)
        if near is None:
            return Image(np.full((2, 2, 2), _REACH, np.float32), np.diag([voxel, voxel, voxel, 1]))
        samples = near.sample(min(math.ceil(near.area / (_SPACING * voxel) ** 2) + 10, 10 * _WIDEST**2))
        pieces = [(samples, math.sqrt(near.area / len(samples)))] + ([self.graft] if self.graft else [])
        points = np.concatenate([one.points for one, _ in pieces])
        axes = principal_axes(points[:: 1 + len(points) // 5000])
        indices, centre = points @ axes / voxel, middle @ axes / voxel
        low = np.maximum(indices.min(axis=0), centre - _WIDEST / 2) - _MARGIN
        sizes = np.minimum(indices.max(axis=0), centre + _WIDEST / 2) + _MARGIN - low
        squares = np.full(sizes.clip(2).astype(int)[::-1], _REACH**2, np.float32)
        for one, spacing in pieces:
            _lower(squares, one.points @ axes / voxel - low, one.normals @ axes, 0.75 * spacing / voxel)
        affine = np.eye(4)
        affine[:3] = voxel * np.column_stack([axes, axes @ low])
        return Image(np.sqrt(squares, out=squares), affine)


@kernel
def _lower(squares: Array, points: Array, normals: Array, radius: float) -> None:
    """Bring (z, y, x) squared distances down to those from small discs."""
    reach = math.sqrt(_REACH**2 + min(radius, 4 * _REACH) ** 2)
    for index in range(len(points)):
        (x, y, z), (a, b, c) = points[index], normals[index]
        first, last = max(math.ceil(x - reach), 0), min(math.ceil(x + reach), squares.shape[2])
        for k in range(max(math.ceil(z - reach), 0), min(math.ceil(z + reach), squares.shape[0])):
            for j in range(max(math.ceil(y - reach), 0), min(math.ceil(y + reach), squares.shape[1])):
                aside, above = (j - y) ** 2 + (k - z) ** 2 - radius**2, (j - y) * b + (k - z) * c
                if aside < _REACH**2:
                    row = squares[k, j]
                    for i in range(first, last):
                        row[i] = min(row[i], max(((i - x) * a + above) ** 2, (i - x) ** 2 + aside))
