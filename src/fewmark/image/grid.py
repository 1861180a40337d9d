"""An image is an array plus an affine."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.image.grey import contiguous, luma, to_bytes

Spacing = tuple[float, float]
"""Millimetres per pixel along x and y."""


class FileGrid(NamedTuple):
    """A grid as a medical file states it, in which a single slice may still have three axes."""

    sizes: tuple[int, ...]
    affine: Array


@dataclass(frozen=True, eq=False)
class Image:
    """Grey values or colours on a grid, in 2-D or 3-D."""

    pixels: Array
    """(y, x), (y, x, 3) or (z, y, x), and finite: uint8, or else on any scale."""
    affine: Array
    """(d + 1, d + 1), from an index in x, y[, z] order to coordinates: pixels in 2-D, LPS millimetres in 3-D."""
    spacing: Spacing | None = None
    """Where a 2-D file states it."""
    file_grid: FileGrid | None = None
    """Where a 2-D medical image lies in the patient, so that a mask of it can lie there too."""

    @property
    def dimensions(self) -> int:
        return len(self.affine) - 1

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of pixels along x, y[, z]."""
        return self.pixels.shape[self.dimensions - 1 :: -1]

    @cached_property
    def grey(self) -> Array:
        """(y, x) or (z, y, x), C-contiguous uint8 or float32."""
        return contiguous(luma(self.pixels) if self.pixels.ndim > self.dimensions else self.pixels)

    @cached_property
    def rgb(self) -> Array:
        """(y, x, 3) uint8, of a 2-D image. Deeper values are stretched to fill the range."""
        values = to_bytes(self.pixels)
        return values if values.ndim == 3 else np.dstack([values] * 3)

    @property
    def to_index(self) -> Array:
        """(d, d + 1), the inverse of the affine."""
        return self._geometry[0]

    @property
    def pitches(self) -> tuple[float, ...]:
        """The size of a pixel along each axis of the grid, in coordinates."""
        return self._geometry[1]

    @property
    def corners(self) -> Array:
        """(2 ** d, d) coordinates of the centres of the corner pixels."""
        unit = np.indices((2,) * self.dimensions).reshape(self.dimensions, -1).T
        return self.to_coordinates(unit * (np.array(self.sizes) - 1))

    def to_coordinates(self, indices: Array) -> Array:
        """(..., d) indices in x, y[, z] order to coordinates."""
        return indices @ self.affine[:-1, :-1].T + self.affine[:-1, -1]

    def to_indices(self, points: Array) -> Array:
        """(..., d) coordinates to fractional indices in x, y[, z] order."""
        return (points - self.affine[:-1, -1]) @ self.to_index[:, :-1].T

    @property
    def _geometry(self) -> tuple[Array, tuple[float, ...]]:
        return _geometry(np.asarray(self.affine, float).tobytes(), len(self.affine))


@lru_cache(maxsize=16)
def _geometry(stored: bytes, size: int) -> tuple[Array, tuple[float, ...]]:
    """Nearly all pictures have the same affine, and inverting it would be felt in a fast search."""
    affine = np.frombuffer(stored).reshape(size, size)
    return np.linalg.inv(affine)[:-1], tuple(math.hypot(*column) for column in affine.T[:-1].tolist())
