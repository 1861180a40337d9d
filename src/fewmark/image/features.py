"""Descriptors of patches: feature channels read at cells two samples apart, scaled to unit length."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.image import correlating
from fewmark.image.channels import BORDER
from fewmark.image.pyramid import Level

CELL = 2
"""Samples from one cell to the next."""


class Window(NamedTuple):
    """Where everything lies in the flat arrays of one sampled patch."""

    grid: Array
    """(d, s) offsets of the samples from the centre."""
    strides: Array
    kept: Array
    """The samples whose channels are kept, where the search skips some; otherwise empty."""
    cells: Array
    """The flat offset of each cell, among the kept samples."""
    spots: Array
    """The flat offset of each place at which a descriptor can be read, with x running fastest."""
    offsets: Array
    """(d, spots) those places, in samples from the centre."""


@dataclass(frozen=True, eq=False)
class Descriptor:
    """Which cells and channels describe a patch."""

    cells: Array
    """(c, d) whole numbers of cells from the centre."""
    directions: Array
    """(k, d) float32 unit vectors, each with a channel for the slope along it."""
    brightness: float = 0.0
    """The weight of a channel for the grey value itself, less its mean over the cells; 0 for none."""

    @property
    def channels(self) -> int:
        return len(self.directions) + 2 + bool(self.brightness)

    @property
    def length(self) -> int:
        return self.channels * len(self.cells)

    def window(self, reach: int | tuple[int, ...], stride: int = 1) -> Window:
        """For reading descriptors up to `reach` strides from the centre along each axis. The stride is 1 or CELL."""
        if (reach, stride) not in self._windows:
            if len(self._windows) > 160:  # a scan asks for a new size with each size of image
                self._windows.clear()
            made = self._windows[reach, stride] = _window(self.cells, reach, stride)
            return made
        return self._windows.get((reach, stride)) or _window(self.cells, reach, stride)

    def describe(self, level: Level, centres: Array, frames: Array, window: Window, spots: Array) -> Array:
        """(k, q, length) for k patches, each read at q of the window's `spots`, given as (k, q) flat offsets.

        centres: (k, d). frames: (k, d, d), whose columns are the steps between samples.
        """
        return correlating.describe(*level[:3], centres, frames, *window[:4], self.directions, self.brightness, spots)

    def respond(self, level: Level, centres: Array, frames: Array, window: Window, filters: Array) -> Array:
        """(k, spots) each patch's filter applied at every spot. filters: (k or 1, length + 1), the bias last."""
        return correlating.respond(
            *level[:3], centres, frames, *window[:4], self.directions, self.brightness, window.spots, filters
        )

    @cached_property
    def _windows(self) -> dict[tuple[int | tuple[int, ...], int], Window]:
        return {}


def ball(radius: float, dimensions: int) -> Array:
    """(c, d) the cells within `radius` cells of the centre."""
    cells = lattice([int(radius)] * dimensions)
    return cells[np.linalg.norm(cells, axis=1) <= radius]


def lattice(reaches: list[int] | Array) -> Array:
    """(count, d) whole offsets of up to `reaches` either way, with x running fastest."""
    reach = np.asarray(reaches)
    return np.indices(2 * reach[::-1] + 1).reshape(len(reach), -1)[::-1].T - reach


def _window(cells: Array, reach: int | tuple[int, ...], stride: int) -> Window:
    reaches, extents = np.broadcast_to(reach, cells.shape[1]), np.abs(cells).max(axis=0)
    halves = CELL * extents + stride * reaches
    strides = _strides(halves + BORDER)
    kept, kept_strides = np.empty(0, int), strides
    if stride > 1:
        kept, kept_strides = (stride * lattice(halves // stride) + halves) @ strides, _strides(halves // stride)
    places = lattice(reaches)
    flat = strides, kept, (cells + extents) * (CELL // stride) @ kept_strides, (places + reaches) @ kept_strides
    grid = np.ascontiguousarray(lattice(halves + BORDER).T, np.float32)
    offsets = np.ascontiguousarray(stride * places.T, np.float32)
    return Window._make([grid, *(part.astype(np.uint64) for part in flat), offsets])


def _strides(halves: Array) -> Array:
    return np.cumprod([1, *(2 * halves[:-1] + 1)])
