"""The gradient extractor: slopes, ridges and valleys, pooled at cells two samples apart and scaled to unit length."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled.lanes import LANES
from fewmark.features import correlating
from fewmark.features.channels import BORDER, CUT
from fewmark.features.protocol import Extractor, Patches, lattice
from fewmark.features.scene import Mix, Scene
from fewmark.image.sampling import padded_grid

VERSION = 1
"""A model's filters mean nothing once the channels are computed in another way; then this must change."""
CELL = 2
"""Samples from one cell to the next."""
Reach = int | tuple[int, ...]


class Window(NamedTuple):
    """Where everything lies in the flat arrays of one sampled patch."""

    grid: Array
    """(d, s) offsets of the samples from the centre."""
    strides: Array
    skip: int
    """The channels are kept at every sample, or at every CELLth."""
    runs: Array
    """Of the kept samples; see `_runs`."""
    cell_runs: Array
    """Of the cells, among the kept samples."""
    kept_strides: Array
    sliding: tuple[Array, int, Array, Array, int]
    """For `correlating.respond`: the cells in columns, the step down one, the blocks, the spots' runs and count."""
    offsets: Array
    """(d, spots) the places at which a descriptor can be read, in samples from the centre, with x running fastest."""


@dataclass(frozen=True, eq=False)
class Gradients(Extractor):
    cells: Array
    """(c, d) whole numbers of cells from the centre."""
    directions: Array
    """(k, d) float32 unit vectors, each with a channel for the slope along it."""
    brightness: float = 0.0
    """The weight of a channel for the grey value itself, less its mean over the cells; 0 for none."""
    polarity: float = 0.0
    """The prior correlation between an edge's weight and that of its negative."""
    taper: float = 1.2
    """How fast the prior on a filter falls away from its centre."""
    mix: Mix = None

    @property
    def channels(self) -> int:
        return len(self.directions) + 2 + bool(self.brightness)

    @property
    def length(self) -> int:
        return self.channels * len(self.cells)

    def describe(self, scene: Scene, patches: Patches, offsets: Array) -> Array:
        reach = int(np.abs(offsets).max())
        window = self.window(reach)
        spots = ((offsets + reach) @ window.kept_strides).astype(int)
        return correlating.describe(
            *self._arguments(scene, patches, *self._layout(window), window.cell_runs, len(self.cells), spots)
        )

    def describe_centres(self, scene: Scene, patches: Patches) -> Array:
        return correlating.describe(*self._arguments(scene, patches, *self.at_centres))

    def respond(self, scene: Scene, patches: Patches, reach: Reach, filters: Array, stride: int = 1) -> Array:
        """The channels are computed once for all the offsets. One filter may serve all patches."""
        window = self.window(reach, stride)
        return correlating.respond(*self._arguments(scene, patches, *self._layout(window), *window.sliding, filters))

    def maps(self, scene: Scene, patch: Patches, reach: int) -> Array:
        """(channels, [z,] y, x) at the cells up to `reach` from the centre of one patch, before any scaling."""
        values = correlating.maps(*self._arguments(scene, patch, *self._layout(self._pointwise.window(reach, CELL))))
        shape = [2 * reach + 1] * self.cells.shape[1]
        return values[:, : math.prod(shape)].reshape(-1, *shape)

    def turned(self, weights: Array, turn: Array) -> Array:
        """The (channels, cells) weights on upright maps that stand for `weights` on descriptors under a (d, d) turn."""
        slopes, turned = len(self.directions), weights.copy()
        shares = np.maximum(self.directions @ turn @ self.directions.T - CUT * (len(turn) == 2), 0)
        turned[:slopes] = shares / shares.sum(axis=0) @ weights[:slopes]
        if self.brightness:
            turned[-1] -= weights[-1].mean()
        return turned

    def filter_precision(self, length: int) -> Array:
        """Near cells count most, and an edge is much the same edge with its contrast reversed."""
        channels, slopes = np.eye(self.channels), len(self.directions)
        channels[:slopes, :slopes] += self.polarity * (self.directions @ self.directions.T < -0.99)
        return np.kron(np.linalg.inv(channels), np.diag(np.exp(self.taper * (np.sum(self.cells**2, axis=1) - 4) / 8)))

    def window(self, reach: Reach, stride: int = 1) -> Window:
        """For reading descriptors up to `reach` strides from the centre along each axis. The stride is 1 or CELL."""
        if (window := self._windows.get((reach, stride))) is None:
            if len(self._windows) > 160:  # a scan asks for a new size with each size of image
                self._windows.clear()
            window = self._windows[reach, stride] = _window(self.cells, reach, stride)
        return window

    @cached_property
    def at_centres(self) -> tuple[Any, ...]:
        """What `correlating.describe` takes after the level and the patches, to describe their centres."""
        window, extents = self.window(0, CELL), np.abs(self.cells).max(axis=0)
        only_cells = window._replace(runs=_runs(CELL * (self.cells + extents) @ window.strides, CELL))
        return *self._layout(only_cells), _runs(np.arange(len(self.cells)), 1), len(self.cells), np.zeros((1, 1), int)

    def _layout(self, window: Window) -> tuple[Any, ...]:
        return *window[:4], self.directions, self.brightness

    def _arguments(self, scene: Scene, patches: Patches, *more: Any) -> tuple[Any, ...]:
        return *scene.pyramid(self.mix).level(patches.step)[:3], *patches[:2], *more

    @cached_property
    def _pointwise(self) -> "Gradients":
        return replace(self, cells=0 * self.cells[:1])

    @cached_property
    def _windows(self) -> dict[tuple[Reach, int], Window]:
        return {}


def ball(radius: float, dimensions: int) -> Array:
    """(c, d) the cells within `radius` cells of the centre."""
    cells = lattice([int(radius)] * dimensions)
    return cells[np.linalg.norm(cells, axis=1) <= radius]


def _window(cells: Array, reach: Reach, stride: int) -> Window:
    reaches, extents = np.broadcast_to(reach, cells.shape[1]), np.abs(cells).max(axis=0)
    halves = CELL * extents + stride * reaches
    sides = 2 * (halves + BORDER) + 1
    sides[0] += -sides[0] % stride  # so that every other sample of the flat array is every other one of each row
    grid = np.indices(sides[::-1]).reshape(len(sides), -1)[::-1] - (halves + BORDER)[:, None]
    strides, kept_strides, places = _strides(sides), _strides(2 * (halves // stride) + 1), lattice(reaches)
    runs = _runs((stride * lattice(halves // stride) + halves) @ strides, stride)
    apart = CELL // stride
    flat, order = (cells + extents) * apart @ kept_strides, np.lexsort(np.roll(cells, -1, axis=1).T)
    spots, (x, y) = (places + reaches) @ kept_strides, (places + reaches).T[:2]
    blocks = spots[(x % LANES == 0) & (y // apart % correlating.BLOCK == 0)]
    sliding = np.column_stack([flat[order], order]), apart * int(kept_strides[1]), blocks, _runs(spots, 1), len(spots)
    offsets = np.ascontiguousarray(stride * places.T, np.float32)
    return Window(padded_grid(grid), strides, stride, runs, _runs(flat, apart), kept_strides, sliding, offsets)


def _runs(offsets: Array, step: int) -> Array:
    """(r, 2) the first value and the position of each run of offsets that are `step` apart, at most a vector long."""
    positions = np.arange(len(offsets))
    starts = np.maximum.accumulate(positions * (np.diff(offsets, prepend=0) != step))
    firsts = positions[(positions - starts) % LANES == 0]
    return np.column_stack([offsets[firsts], firsts])


def _strides(sides: Array) -> Array:
    return np.cumprod([1, *sides[:-1]])
