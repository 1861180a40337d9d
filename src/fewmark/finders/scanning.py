"""Sliding a template of the whole object over an image, in many poses.

A small job describes the image afresh in each pose, which is exact. A large one describes it once for each size, turns
the template instead, and correlates by FFT.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.compiled import kernel
from fewmark.features.correlating import SOFTENING
from fewmark.features.gradients import CELL, Gradients
from fewmark.features.protocol import Patches, lattice
from fewmark.features.scene import Scene
from fewmark.finders.protocol import Candidate
from fewmark.geometry.pose import Pose

_LARGE = 3.0
"""A job is large if its places, times its turns, would fill this many tiles."""
_TILE = 2.6
"""A tile's side, in widths of the template."""
_WORTH_KEEPING = 0.4
"""Of the highest response."""
_CANDIDATES, _MOST_CANDIDATES = 30, 20_000
"""For each template that would fit in the image, and in all."""
_BATCH = 2**19
"""Bytes of spectra that are transformed at once. More would leave the cache, and take twice as long."""
_TILES = 4
"""Taken together, so that the template's spectra are fetched from memory once for all of them."""


class _Scanned(NamedTuple):
    """The template's responses on one window of the image, in one or more turns."""

    values: Array
    """(turns, spots)"""
    offsets: Array
    """(d, spots)"""
    centre: Array
    frame: Array
    first_turn: int
    most: int
    """So many of the maxima are kept."""


@dataclass(frozen=True, eq=False)
class Template:
    """About 1 where the object is centred in the pose given, and about 0 elsewhere."""

    extractor: Gradients
    step: float
    filter: Array
    """(1, length + 1)"""

    def patch(self, pose: Pose) -> Patches:
        return Patches(pose.shift[None], self.step * pose.matrix[None], self.step * pose.scale)

    def at(self, scene: Scene, pose: Pose) -> float:
        return float(self.extractor.respond(scene, self.patch(pose), 0, self.filter)[0, 0])

    def scan(self, scene: Scene, matrices: Sequence[Array], corners: Array) -> list[Candidate]:
        """The best local maxima under the (d, d) matrices, with the centre among the (k, d) corners; best first."""
        grid, sizes, found, highest, most = scene.grid, defaultdict(list), [], -np.inf, 0
        for number, matrix in enumerate(matrices):
            sizes[np.float32(math.hypot(*matrix[0].tolist()))].append(number)
        sides = np.ptp(corners, axis=0).tolist()
        for scale, numbers in sizes.items():
            places = math.prod(side / (CELL * self.step * float(scale)) + 1 for side in sides)
            most = max(most, min(_CANDIDATES * (8 + int(places) // len(self.extractor.cells)), _MOST_CANDIDATES))
            large = places * len(numbers) > _LARGE * self._side ** corners.shape[1]
            own = np.array([matrices[number] for number in numbers])
            for scanned in (self._by_fft if large else self._directly)(scene, own, corners):
                values, centres, turns = _maxima(*scanned[:4], grid.to_index, grid.sizes, _least(highest))
                if len(values):
                    best = np.argsort(-values)[: scanned.most]
                    highest = max(highest, float(values[best[0]]))
                    found.append((values[best], centres[best], np.array(numbers)[scanned.first_turn + turns[best]]))
        if not found:
            return []
        values, centres, poses = (np.concatenate(part) for part in zip(*found))
        best = np.argsort(-values, kind="stable")[: min(np.count_nonzero(values >= _least(highest)), most)]
        strongest = zip(values[best].tolist(), poses[best].tolist(), centres[best])
        return [Candidate(value, Pose(matrices[pose], centre)) for value, pose, centre in strongest]

    def _directly(self, scene: Scene, matrices: Array, corners: Array) -> Iterator[_Scanned]:
        frames, step = matrices * self.step, self.step * math.hypot(*matrices[0, 0].tolist())
        in_cells = corners @ frames / (step**2 * CELL)
        low, high = in_cells.min(axis=1), in_cells.max(axis=1)
        centres = CELL / 2 * (low + high)[:, None] @ frames.mT
        # Few sizes of window, because each has its own tables.
        reaches = 2 * np.ceil((high - low) / 4).astype(int).clip(1)
        for turn, reach in enumerate(map(tuple, reaches.tolist())):
            patch = Patches(centres[turn], frames[turn : turn + 1], step)
            values = self.extractor.respond(scene, patch, reach, self.filter, CELL)
            offsets, most = self.extractor.window(reach, CELL).offsets, 3 + 2 * values.size // len(self.extractor.cells)
            yield _Scanned(values, offsets, centres[turn, 0], frames[turn], turn, most)

    def _by_fft(self, scene: Scene, matrices: Array, corners: Array) -> Iterator[_Scanned]:
        """Tile by tile, upright. A circular correlation is right only `_radius` from a tile's edges."""
        dimensions, scale = corners.shape[1], math.hypot(*matrices[0, 0].tolist())
        frame, places = scale * self.step * np.eye(dimensions), np.ptp(corners, axis=0) / (CELL * scale * self.step) + 1
        side = self._side * (2 if dimensions == 2 and places.min() > 4 * self._side else 1)  # less of it is margin
        spectra, reach = [self._spectra(matrix / scale, side) for matrix in matrices], (side - 1) // 2
        valid = 2 * (reach - self._radius) + 1
        counts = np.ceil(places / valid).astype(int)
        tiles = np.indices(counts).reshape(dimensions, -1).T - (counts - 1) / 2
        offsets = np.ascontiguousarray(CELL * lattice([reach - self._radius] * dimensions).T, np.float32)
        centres = (corners.min(axis=0) + corners.max(axis=0)) / 2 + valid * CELL * tiles @ frame
        described, batch = self._tiles(scene, centres, frame, side), 1 + _BATCH // (2 * spectra[0][0].nbytes)
        while group := list(islice(described, _TILES)):
            for first, (centre, tile) in product(range(0, len(spectra), batch), group):
                values = self._correlate(tile, spectra[first : first + batch], valid)
                yield _Scanned(values, offsets, centre, frame, first, 3 + values.size // len(self.extractor.cells) // 4)

    def _tiles(self, scene: Scene, centres: Array, frame: Array, side: int) -> Iterator[tuple[Array, Array]]:
        """The centre of each tile that is not blank, and the spectra of its channels and of their energy."""
        for centre in centres:
            channels = self.extractor.maps(scene, Patches(centre[None], frame[None], frame[0, 0]), (side - 1) // 2)
            if channels.any():
                energy = np.einsum("c...,c...->...", channels, channels)
                yield centre, scipy.fft.rfftn(np.concatenate([channels, energy[None]]), (side,) * len(centre))

    def _correlate(self, tile: Array, spectra: list[Array], valid: int) -> Array:
        """From the spectra of a tile and of some turns to the (turns, spots) responses at the tile's `valid` places."""
        products = np.empty((len(spectra), 2 + bool(self.extractor.brightness), *tile.shape[1:]), np.complex64)
        for own, out in zip(spectra, products):
            _multiply(*(part.reshape(len(part), -1).view(np.float32) for part in (tile, own, out)))
        for axis in range(2, tile.ndim):  # an axis at a time, so that the places that wrap round are left out early
            products = scipy.fft.ifft(products, axis=axis, overwrite_x=True)[(slice(None),) * axis + (slice(valid),)]
        sums = scipy.fft.irfft(products, tile.shape[1])
        rows = sums.reshape(*sums.shape[:2], -1, tile.shape[1])
        return _normalised(rows, valid, len(self.extractor.cells), self.filter[0, -1]).reshape(len(spectra), -1)

    def _spectra(self, turn: Array, side: int) -> Array:
        """(channels + 1, ...) of the filter, and of its cells, as they lie on an upright grid under this turn."""
        key = (turn.round(4) + 0.0).tobytes(), side
        if key not in self._turned:
            cells, dimensions = self.extractor.cells, len(turn)
            weights = self.extractor.turned(self.filter[0, :-1].reshape(-1, len(cells)), turn)
            places, shape = cells @ turn.T, [2 * self._radius + 1] * dimensions
            at = np.floor(places).astype(int)[:, None] + np.indices((4,) * dimensions).reshape(dimensions, -1).T - 1
            gaps = np.abs(places[:, None] - at)
            where = np.ravel_multi_index((at + self._radius).T[::-1], shape).T.ravel()
            # Cubic interpolation keeps the filter sharp. That of the energy must have no negative weight.
            cubic = np.where(gaps < 1, (1.5 * gaps - 2.5) * gaps**2 + 1, -0.5 * (gaps - 1) * (gaps - 2) ** 2)
            shares = [*(weights[..., None] * cubic.prod(axis=2)), (1 - gaps).clip(0).prod(axis=2)]
            spread = np.array([np.bincount(where, own.ravel(), math.prod(shape)) for own in shares], np.float32)
            spectra = scipy.fft.rfftn(spread.reshape(-1, *shape), (side,) * dimensions)
            self._turned[key] = np.ascontiguousarray(spectra.conj())
        return self._turned[key]

    @cached_property
    def _turned(self) -> dict[tuple[bytes, int], Array]:
        return {}

    @cached_property
    def _radius(self) -> int:
        return math.floor(np.linalg.norm(self.extractor.cells, axis=1).max() + 1e-6) + 2

    @cached_property
    def _side(self) -> int:
        """A multiple of 16 makes for quick transforms."""
        return 16 * math.ceil(_TILE * 2 * self._radius / 16)


def _least(highest: float) -> float:
    return highest - (1 - _WORTH_KEEPING) * abs(highest)


@kernel
def _multiply(tile: Array, template: Array, products: Array) -> None:
    """Of spectra, as pairs of floats: the channels with their filters, then the energy and any grey with the cells."""
    channels = len(tile) - 1
    products[:] = 0
    for row in range(channels + len(products) - 1):
        left = tile[row if row <= channels else channels - 1]
        right, out = template[min(row, channels)], products[max(row - channels + 1, 0)]
        for at in range(len(out) // 2):
            a, b, c, d = left[2 * at], left[2 * at + 1], right[2 * at], right[2 * at + 1]
            out[2 * at] += a * c - b * d
            out[2 * at + 1] += a * d + b * c


@kernel
def _normalised(sums: Array, valid: int, cells: int, bias: np.float32) -> Array:
    """As a descriptor is scaled. sums: (turns, 2 or 3, rows, side) of the filter, the energy and any grey."""
    out = np.empty((len(sums), sums.shape[2], valid), np.float32)
    for turn in range(len(out)):
        for row in range(out.shape[1]):
            for at in range(out.shape[2]):
                energy = sums[turn, 1, row, at]
                if sums.shape[1] == 3:
                    energy -= sums[turn, 2, row, at] ** 2 / np.float32(cells)
                out[turn, row, at] = sums[turn, 0, row, at] / (np.sqrt(max(energy, np.float32(0))) + SOFTENING) + bias
    return out


@kernel
def _maxima(
    responses: Array, offsets: Array, centre: Array, frame: Array, to_index: Array, sizes: Array, least: float
) -> tuple[Array, Array, Array]:
    """The responses (p,) that top their neighbours along every axis, in the image; their places (p, d) and rows."""
    dimensions, spots = offsets.shape
    values, places, count = np.empty(responses.size // 2 + 1), np.empty((responses.size // 2 + 1, dimensions)), 0
    rows = np.empty(len(values), np.int64)
    for turn in range(len(responses)):
        for spot in range(spots):
            value, stride, highest = responses[turn, spot], 1, True
            if value < least:
                continue
            for axis in range(dimensions):
                edge = offsets[axis, -1]
                if (offsets[axis, spot] > -edge and responses[turn, spot - stride] >= value) or (
                    offsets[axis, spot] < edge and responses[turn, spot + stride] > value
                ):
                    highest = False
                    break
                stride *= 2 * int(edge) // CELL + 1
            if highest and count < len(values):
                for row in range(dimensions):
                    places[count, row] = centre[row]
                    for column in range(dimensions):
                        places[count, row] += frame[row, column] * offsets[column, spot]
                for row in range(dimensions):
                    index = to_index[row, -1]
                    for column in range(dimensions):
                        index += to_index[row, column] * places[count, column]
                    highest &= -1 <= index <= sizes[row]
                values[count], rows[count] = value, turn
                count += highest
    return values[:count], places[:count], rows[:count]
