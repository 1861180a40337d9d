"""An image at several resolutions, built only where and as finely as it will be read."""

import math
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from fewmark.arrays import Array
from fewmark.image.grid import Image
from fewmark.image.shrinking import block_means, halved, regridded, spread

_CONTRAST = 50.0
"""Grey values are read as if this were their standard deviation, so that their scale does not matter."""
_SHARPNESS = 1.15
"""A level's pixels are at most this many samples wide."""
_NOISY = 0.45
"""Where neighbouring pixels differ by more than this share of the deviation, coarser levels average the noise away."""


class Level(NamedTuple):
    pixels: Array
    """(z, y, x) float32, with one z for a picture. Pixels are read in pairs, so a single column is doubled."""
    to_index: Array
    """(d, d + 1) from coordinates to an index in x, y[, z] order."""
    gain: float
    pitches: tuple[float, ...]
    """The pixel's size along x, y[, z]."""


class Pyramid:
    """Levels of doubling pixel size. The coarser ones are made when they are first asked for."""

    def __init__(self, levels: list[Level], widest: float) -> None:
        self._levels, self._widest = levels, widest

    @classmethod
    def of(cls, image: Image, finest: float, bounds: Array | None = None, hasty: bool = False) -> "Pyramid":
        """For sample steps of `finest` and more, between the (2, d) lowest and highest coordinates if given.

        A hasty pyramid reads only one row of each block, or one in eight.
        """
        pitches, sizes = image.pitches, image.sizes
        factors = [min(_power_below(finest * _SHARPNESS / pitch), size) for pitch, size in zip(pitches, sizes)]
        start, counts = _blocks(image.to_index, bounds, sizes, factors)
        solid = image.grey.reshape(-1, *image.grey.shape[-2:])
        skip = math.gcd(factors[1], 8) if hasty else 1
        pixels = block_means(solid, (*start, 0)[:3], (*factors, 1)[:3], (*counts, 1)[:3], skip)
        origin = [start[0], start[1] + 0.5 * (skip > 1), *start[2:]]  # the rows that are read lie just past the middle
        deviation, roughness = spread(pixels.reshape(-1))
        deviation = deviation or float(pixels.std(dtype=float))  # a speck can escape the samples
        widest = _SHARPNESS + 2 * min(max(roughness / deviation - _NOISY, 0), 0.4) if deviation else _SHARPNESS
        gain = min(_CONTRAST / deviation, 1e37) if deviation else 0.0
        return cls([_regridded(image, pixels, gain, origin, factors)], widest)

    def level(self, step: float) -> Level:
        """The level that suits samples `step` apart."""
        widest = step * self._widest / 2
        for level in self._levels:
            if min(level.pitches) > widest:
                return level
        while min(level.pitches) <= widest and level.pixels.size > 2:
            level = _coarser(level)
            self._levels.append(level)
        return level

    def around(self, bounds: Array, margin: int, coarsest: float) -> "Pyramid":
        """A copy that holds only `margin` pixels of each level beyond `bounds`, up to a step of `coarsest`."""
        self.level(coarsest)
        kept = []
        for level in self._levels:
            ones = [1] * len(level.pitches)
            start, counts = _blocks(level.to_index, bounds, level.pixels.shape[::-1], ones, margin)
            window = [slice(first, first + count) for first, count in zip(start, counts)] + [slice(None)]
            kept.append(_regridded(level, level.pixels[tuple(window[2::-1])].copy(), level.gain, start, ones))
        return Pyramid(kept, self._widest)


def _power_below(ratio: float) -> int:
    return 2 ** max(math.floor(math.log2(ratio)), 0)


def _blocks(
    to_index: Array, bounds: Array | None, sizes: Sequence[int], factors: list[int], margin: int = 0
) -> tuple[list[int], list[int]]:
    """The first pixel and the number of blocks along each axis that cover `bounds`; at least one block."""
    if bounds is None:
        return [0] * len(factors), [size // factor for size, factor in zip(sizes, factors)]
    low, high = bounds.tolist()
    start, counts = [], []
    for (*row, offset), size, factor in zip(to_index.tolist(), sizes, factors):
        least = most = offset
        for weight, a, b in zip(row, low, high):
            least, most = least + weight * (a if weight > 0 else b), most + weight * (b if weight > 0 else a)
        first = min(max(math.floor((least - margin) / factor), 0), size // factor - 1)
        start.append(first * factor)
        counts.append(min(max(math.ceil((most + margin + 1) / factor), first + 1), size // factor) - first)
    return start, counts


def _regridded(
    level: Level | Image, pixels: Array, gain: float, start: Sequence[float], factors: Sequence[int]
) -> Level:
    """The level whose `pixels` are another's blocks of `factors` from `start`."""
    to_index = regridded(level.to_index, tuple(map(float, start)), tuple(factors))
    pixels = pixels if pixels.shape[2] > 1 else pixels.repeat(2, axis=2)
    return Level(pixels, to_index, gain, tuple(map(mul, level.pitches, factors)))


def _coarser(level: Level) -> Level:
    """Axes whose pixels are already long wait for the others."""
    longest = 1.5 * min(level.pitches)
    factors = [2 if pitch < longest else 1 for pitch in level.pitches]
    pixels = halved(level.pixels, (*factors, 1)[:3])
    return _regridded(level, pixels, level.gain, [0] * len(factors), factors)
