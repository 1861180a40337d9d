"""Sliding a template of the whole object over an image, in many poses.

A small job describes the image afresh in each pose, which is exact. A large one describes it once for each size, turns
the template instead, and correlates by FFT.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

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
Peaks = tuple[Array, Array, Array]
"""(p,) responses, their (p, d) places, and (p,) the turn of each."""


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
        sizes, found, highest, most = defaultdict(list), [], -np.inf, 0
        for number, matrix in enumerate(matrices):
            sizes[np.float32(math.hypot(*matrix[0].tolist()))].append(number)
        for scale, numbers in sizes.items():
            places = math.prod((np.ptp(corners, axis=0) / (CELL * self.step * scale) + 1).tolist())
            most = max(most, min(_CANDIDATES * (8 + int(places) // len(self.extractor.cells)), _MOST_CANDIDATES))
            large = places * len(numbers) > _LARGE * self._side ** corners.shape[1]
            own = np.array([matrices[number] for number in numbers])
            for values, centres, turns in (self._by_fft if large else self._directly)(scene, own, corners):
                highest = max(highest, values.max(initial=-np.inf))
                kept = values >= _least(highest)
                found.append((values[kept], centres[kept], np.array(numbers)[turns[kept]]))
        if not found:
            return []
        values, centres, poses = (np.concatenate(part) for part in zip(*found))
        best = np.argsort(-values, kind="stable")[: min(np.count_nonzero(values >= _least(highest)), most)]
        return [Candidate(float(values[at]), Pose(matrices[poses[at]], centres[at])) for at in best.tolist()]

    def _directly(self, scene: Scene, matrices: Array, corners: Array) -> Iterator[Peaks]:
        grid, step = scene.grid, self.step * math.hypot(*matrices[0, 0].tolist())
        for turn, frame in enumerate(matrices * self.step):
            in_cells = corners @ frame / (step**2 * CELL)
            low, high = in_cells.min(axis=0), in_cells.max(axis=0)
            # Few sizes of window, because each has its own tables.
            reach = tuple(2 * max(math.ceil(width / 4), 1) for width in (high - low).tolist())
            patch = Patches(CELL * (low + high)[None] / 2 @ frame.T, frame[None], step)
            responses = self.extractor.respond(scene, patch, reach, self.filter, CELL)
            offsets = self.extractor.window(reach, CELL).offsets
            values, places, _ = _maxima(responses, offsets, patch.centres, frame, grid.to_index, grid.sizes, -np.inf)
            best = np.argsort(-values)[: 3 + 2 * responses.size // len(self.extractor.cells)]
            yield values[best], places[best], np.full(len(best), turn)

    def _by_fft(self, scene: Scene, matrices: Array, corners: Array) -> Iterator[Peaks]:
        """Tile by tile, upright. A circular correlation is right only `_radius` from a tile's edges."""
        grid, dimensions, scale = scene.grid, corners.shape[1], math.hypot(*matrices[0, 0].tolist())
        frame, places = scale * self.step * np.eye(dimensions), np.ptp(corners, axis=0) / (CELL * scale * self.step) + 1
        side = self._side * (2 if dimensions == 2 and places.min() > 4 * self._side else 1)  # less of it is margin
        spectra, reach = [self._spectra(matrix / scale, side) for matrix in matrices], (side - 1) // 2
        valid = 2 * (reach - self._radius) + 1
        counts = np.ceil(places / valid).astype(int)
        tiles = np.indices(counts).reshape(dimensions, -1).T - (counts - 1) / 2
        offsets = np.ascontiguousarray(CELL * lattice([reach - self._radius] * dimensions).T, np.float32)
        shape, inner, highest = (side,) * dimensions, (..., *[slice(valid)] * dimensions), -np.inf
        for centre in (corners.min(axis=0) + corners.max(axis=0)) / 2 + valid * CELL * tiles @ frame:
            channels = self.extractor.maps(scene, Patches(centre[None], frame[None], frame[0, 0]), reach)
            if not channels.any():
                continue
            tile = scipy.fft.rfftn(np.concatenate([channels, np.sum(channels**2, axis=0, keepdims=True)]), shape)
            products = np.empty((len(spectra), 2 + bool(self.extractor.brightness), *tile.shape[1:]), np.complex64)
            for own, product in zip(spectra, products):
                _multiply(*(part.reshape(len(part), -1).view(np.float32) for part in (tile, own, product)))
            sums, energies, *grey = scipy.fft.irfftn(products, shape)[inner].swapaxes(0, 1)
            if grey:
                energies = energies - grey[0] ** 2 / len(self.extractor.cells)
            responses = (sums / (np.sqrt(energies.clip(0)) + SOFTENING) + self.filter[0, -1]).reshape(len(spectra), -1)
            centres = np.tile(centre, (len(spectra), 1))
            peaks = _maxima(responses, offsets, centres, frame, grid.to_index, grid.sizes, _least(highest))
            best = np.argsort(-peaks[0])[: 3 + responses.size // len(self.extractor.cells) // 4]
            highest = peaks[0].max(initial=highest)
            yield peaks[0][best], peaks[1][best], peaks[2][best]

    def _spectra(self, turn: Array, side: int) -> Array:
        """(channels + 1, ...) of the filter, and of its cells, as they lie on an upright grid under this turn."""
        key = (turn.round(4) + 0.0).tobytes(), side
        if key not in self._turned:
            cells, dimensions = self.extractor.cells, len(turn)
            weights = self.extractor.turned(self.filter[0, :-1].reshape(-1, len(cells)), turn)
            places, spread = cells @ turn.T, np.zeros((len(weights) + 1, *[2 * self._radius + 1] * dimensions), "f")
            at = np.floor(places).astype(int)[:, None] + np.indices((4,) * dimensions).reshape(dimensions, -1).T - 1
            gaps, where = np.abs(places[:, None] - at), tuple((at + self._radius).transpose(2, 0, 1)[::-1])
            # Cubic interpolation keeps the filter sharp. That of the energy must have no negative weight.
            cubic = np.where(gaps < 1, (1.5 * gaps - 2.5) * gaps**2 + 1, -0.5 * (gaps - 1) * (gaps - 2) ** 2)
            shares = [*(weights[..., None] * cubic.prod(axis=2)), (1 - gaps).clip(0).prod(axis=2)]
            for plane, own in zip(spread, shares):
                np.add.at(plane, where, own)
            spectra = scipy.fft.rfftn(spread, (side,) * dimensions)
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
def _maxima(
    responses: Array, offsets: Array, centres: Array, frame: Array, to_index: Array, sizes: Array, least: float
) -> tuple[Array, Array, Array]:
    """The responses (p,) that top their neighbours along every axis, in the image; their places (p, d) and rows."""
    dimensions, spots = offsets.shape
    values, places, count = np.empty(responses.size // 2 + 1), np.empty((responses.size // 2 + 1, dimensions)), 0
    rows = np.empty(len(values), np.int64)
    for tile in range(len(responses)):
        for spot in range(spots):
            value, stride, highest = responses[tile, spot], 1, True
            if value < least:
                continue
            for axis in range(dimensions):
                edge = offsets[axis, -1]
                if (offsets[axis, spot] > -edge and responses[tile, spot - stride] >= value) or (
                    offsets[axis, spot] < edge and responses[tile, spot + stride] > value
                ):
                    highest = False
                    break
                stride *= 2 * int(edge) // CELL + 1
            if highest and count < len(values):
                for row in range(dimensions):
                    places[count, row] = centres[tile, row]
                    for column in range(dimensions):
                        places[count, row] += frame[row, column] * offsets[column, spot]
                for row in range(dimensions):
                    index = to_index[row, -1]
                    for column in range(dimensions):
                        index += to_index[row, column] * places[count, column]
                    highest &= -1 <= index <= sizes[row]
                values[count], rows[count] = value, tile
                count += highest
    return values[:count], places[:count], rows[:count]
