"""Named distances, angles, ratios, curve lengths and areas, on 2-D or 3-D points."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.shape.naming import landmark_rows

_DEFINITION = re.compile(r"\s*-*(\w+)\s+([^=]*[^=\s])\s*=(.*)")


def _length(points: Array) -> Array:
    return np.linalg.norm(np.diff(points, axis=-2), axis=-1).sum(axis=-1)


def _angle(points: Array) -> Array:
    """In degrees, by Kahan's half-angle form, which stays accurate near 0 and 180."""
    tails, heads = ([1, 1], [0, 2]) if points.shape[-2] == 3 else ([0, 2], [1, 3])
    arms = points[..., heads, :] - points[..., tails, :]
    first, second = np.moveaxis(arms / np.linalg.norm(arms, axis=-1, keepdims=True), -2, 0)
    return np.degrees(2 * np.arctan2(np.linalg.norm(first - second, axis=-1), np.linalg.norm(first + second, axis=-1)))


def _area(points: Array) -> Array:
    """The length of the polygon's vector area. In 3-D that is the largest area of its shadow."""
    offsets = points - points[..., :1, :]
    moments = offsets[..., :-1, :].mT @ offsets[..., 1:, :]
    return np.linalg.norm(moments - moments.mT, axis=(-2, -1)) / np.sqrt(8)


class _Kind(NamedTuple):
    compute: Callable[[Array], Array]
    power: int
    fewest: int
    most: float
    example: str


_KINDS = {
    "distance": _Kind(_length, 1, 2, 2, "two landmarks, as in length=1,7"),
    "angle": _Kind(_angle, 0, 3, 4, "three landmarks, the vertex in the middle, as in jaw=3,4,5, or two lines' four"),
    "curve": _Kind(_length, 1, 2, np.inf, "two or more landmarks in order, as in margin=1,4,5 or margin=4..12"),
    "area": _Kind(_area, 2, 3, np.inf, "three or more landmarks round the outline, as in cell=1,2,6,5"),
}
KINDS = (*_KINDS, "ratio")


@dataclass(frozen=True)
class Measure:
    """One quantity to take from each specimen. `parse_measures` makes them."""

    name: str
    kind: str
    """One of `KINDS`."""
    landmarks: tuple[str, ...] = ()
    """As they were typed."""
    parts: tuple["Measure", ...] = ()
    """A ratio's numerator and denominator."""

    @property
    def power(self) -> int:
        """Of length in its unit: 0 for an angle, 1 for a distance, 2 for an area."""
        return self.parts[0].power - self.parts[1].power if self.parts else _KINDS[self.kind].power

    def unit(self, length: str) -> str:
        """Its unit, where the points are in `length`."""
        return "degrees" if self.kind == "angle" else {0: "ratio", 1: length}.get(self.power, f"{length}^{self.power}")

    def rows(self, scheme: Scheme) -> list[int]:
        """Those of the landmarks that it uses, in order. Refuses unknown ones, and the wrong number."""
        if self.parts:
            return [row for part in self.parts for row in part.rows(scheme)]
        where, kind = f"The {self.kind} {self.name!r}", _KINDS[self.kind]
        rows = landmark_rows(self.landmarks, scheme, where)
        if not kind.fewest <= len(rows) <= kind.most or len(set(rows)) < kind.fewest:
            raise FewmarkError(f"{where} needs {kind.example}, not {', '.join(self.landmarks)}.")
        return rows

    def values(self, points: Array, scheme: Scheme) -> Array:
        """(...) for (..., n, d) points in the order of `scheme`; NaN where one is missing or the value is undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):
            if not self.parts:
                return _KINDS[self.kind].compute(points[..., self.rows(scheme), :])
            above, below = (part.values(points, scheme) for part in self.parts)
            return above / np.where(below > 0, below, np.nan)


def parse_measures(definitions: Iterable[str | Measure]) -> list[Measure]:
    """From texts of the form "kind name=landmarks". A ratio is of two other measures, or of two distances' landmarks.

    >>> [one.power for one in parse_measures(["distance length=1,7", "area cell=2..5", "ratio width=cell/length"])]
    [1, 2, 1]
    """
    measures: dict[str, Measure] = {}
    for one in (parse_measure(text) if isinstance(text, str) else text for text in definitions):
        if measures.setdefault(one.name.casefold(), one) != one:
            raise FewmarkError(f"Two measures are called {one.name!r}. Rename one.")
    return [_ratio(one, measures) if one.kind == "ratio" and not one.parts else one for one in measures.values()]


def parse_measure(text: str, where: str = "") -> Measure:
    """One definition. A ratio still lacks its parts."""
    match = _DEFINITION.fullmatch(text.strip())
    if not match or match[1].lower() not in KINDS:
        raise FewmarkError(
            f"{where}{text.strip()!r} defines no measure. Write its kind ({', '.join(KINDS)}), its name and its "
            "landmarks, as in: distance length=1,7"
        )
    kind = match[1].lower()
    words = re.split("[,;/]" if kind == "ratio" else "[,;]", match[3])
    return Measure(match[2], kind, tuple(filter(None, map(str.strip, words))))


def _ratio(ratio: Measure, others: dict[str, Measure]) -> Measure:
    words = ratio.landmarks
    if len(words) == 4:
        parts = [Measure(ratio.name, "distance", ends) for ends in (words[:2], words[2:])]
    else:
        parts = [others[word.casefold()] for word in words if word.casefold() in others]
        if not len(words) == len(parts) == 2 or any(part.kind == "ratio" for part in parts):
            raise FewmarkError(
                f"The ratio {ratio.name!r} needs two other measures, as in width/length, or the landmarks of two "
                f"distances, as in 1,2/3,4, not {', '.join(map(repr, words))}."
            )
    return Measure(ratio.name, "ratio", words, tuple(parts))
