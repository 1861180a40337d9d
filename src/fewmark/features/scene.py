"""One input of a search. It is decoded only as finely, and with only as much colour, as its readers ask."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from itertools import product
from operator import mul
from os import PathLike
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from fewmark.arrays import Array
from fewmark.image.grid import Image
from fewmark.image.pyramid import Pyramid
from fewmark.image.read import as_image, stated_spacing

Mix = tuple[float, ...] | None
"""The weights of red, green and blue in a grey value; None for the image's own grey."""
Made = TypeVar("Made")

_PIXEL = 1.15
"""How many of the finest steps a decoded pixel may be wide."""
_HASTE = 2.0
"""How many times wider in a hasty scene. Regressors lose about 1% in accuracy by it."""
_SQUARE = 1.005


class Grid(NamedTuple):
    """An image's geometry, without its pixels."""

    affine: Array
    to_index: Array
    sizes: Array
    """(d,) pixels along x, y[, z]."""
    extent: float
    """The length of its diagonal."""

    @classmethod
    def of(cls, image: Image) -> "Grid":
        sizes = image.sizes
        return cls(image.affine, image.to_index, np.array(sizes), math.hypot(*map(mul, sizes, image.pitches)))

    @property
    def corners(self) -> Array:
        """(2 ** d, d) the centres of the corner pixels."""
        indices = np.array(list(product(*((0, size - 1) for size in self.sizes.tolist()))))
        return indices @ self.affine[:-1, :-1].T + self.affine[:-1, -1]

    def points(self, fractions: Array) -> Array:
        return (fractions * self.sizes - 0.5) @ self.affine[:-1, :-1].T + self.affine[:-1, -1]

    def fractions(self, points: Array) -> Array:
        """(..., d) from 0 at the image's first edge to 1 at its last."""
        return (points @ self.to_index[:, :-1].T + (self.to_index[:, -1] + 0.5)) / self.sizes


class Source(Protocol):
    """Whatever can be shown as an image."""

    def read(self, pixel: float, bounds: Array | None, colour: bool) -> Image:
        """With pixels up to `pixel` wide, or its own if they are wider, and at least between the (2, d) `bounds`."""

    def release(self) -> None:
        """Free what can be read again."""


class Pixels:
    """A picture or a volume, as a file or in memory. With `square`, coordinates are stretched to undo oblong pixels."""

    def __init__(self, source: Any, dimensions: int, square: bool = True) -> None:
        self._source, self._dimensions = source, dimensions
        self._held: tuple[Image, bool, float] | None = None
        """The last image that was decoded, whether with its colour, and the finest pixel that it serves for."""
        self.stretch: Array | None = None
        """(2,) factors, the lesser being 1; None if the pixels are square."""
        if square and dimensions == 2 and not isinstance(source, np.ndarray):
            named = isinstance(source, str | PathLike)
            spacing = stated_spacing(source) if named else as_image(source, 2, colour=False).spacing
            if spacing and max(spacing) > _SQUARE * min(spacing):
                self.stretch = np.array(spacing) / min(spacing)

    def read(self, pixel: float, bounds: Array | None, colour: bool) -> Image:
        held = self._held
        if held is None or colour > held[1] or max(pixel, 1) < held[2]:
            image = as_image(self._source, self._dimensions, pixel, colour)
            finest = min(image.pitches[0], pixel) if self._dimensions == 2 else 0
            if self.stretch is not None:
                image = replace(image, affine=np.diag([*self.stretch, 1]) @ image.affine)
            held = self._held = image, colour, finest
        return held[0]

    def release(self) -> None:
        self._held = None


class Scene:
    """A source, with what extractors have made of it. They read only within `bounds`, at steps of `finest` or more.

    A hasty scene trades a little sharpness for speed.
    """

    def __init__(self, source: Source, finest: float = 0.0, bounds: Array | None = None, hasty: bool = False) -> None:
        self.source, self.finest, self.bounds, self.hasty = source, finest * _HASTE**hasty, bounds, hasty
        self._pyramids: dict[Mix, Pyramid] = {}
        self._made: dict[Hashable, Any] = {}

    def focused(self, finest: float, bounds: Array | None = None, hasty: bool = False) -> "Scene":
        """Another view of the same source."""
        return Scene(self.source, finest, bounds, hasty)

    def image(self, colour: bool = True) -> Image:
        return self.source.read(self.finest * _PIXEL, self.bounds, colour)

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.image(colour=False))

    def pyramid(self, mix: Mix = None) -> Pyramid:
        if mix not in self._pyramids:
            image = self.image(colour=mix is not None)
            if mix is not None and image.pixels.ndim > image.dimensions:
                image = replace(image, pixels=image.pixels @ np.array(mix, np.float32))
            self._pyramids[mix] = Pyramid.of(image, self.finest or min(image.pitches), self.bounds, self.hasty)
        return self._pyramids[mix]

    def cached(self, key: Hashable, make: Callable[[], Made]) -> Made:
        made = self._made
        if key not in made:
            made[key] = make()
        return made[key]

    def shrink(self, bounds: Array, margin: int, coarsest: float) -> None:
        """Keep only the pyramids, `margin` pixels beyond `bounds`, so that training holds little of each image."""
        self._pyramids = {mix: pyramid.around(bounds, margin, coarsest) for mix, pyramid in self._pyramids.items()}
        self.grid  # noqa: B018 (computed while the image is at hand)
        self.release()

    def forget(self) -> None:
        """Keep only the grid."""
        self._pyramids = {}
        self.release()

    def release(self) -> None:
        self._made = {}
        self.source.release()
