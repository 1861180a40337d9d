"""Which landmarks and specimens go into an analysis, and the scale that a ruler among the landmarks gives."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fewmark.analysis.imputation import LEAST_POINTS, missing_points
from fewmark.arrays import Array
from fewmark.data import checks
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.data.units import PIXELS, millimetres, unit_symbol
from fewmark.errors import FewmarkError
from fewmark.formats.text import typed_number
from fewmark.shape.naming import landmark_rows

_RULER = re.compile(r"([^=]+)[,;]([^=]+)=\s*(\d*[.,]?\d+)\s*(\D+)")


@dataclass(frozen=True)
class Ruler:
    """Two landmarks a known distance apart."""

    rows: tuple[int, int]
    length: float
    unit: str

    @classmethod
    def parse(cls, text: str, scheme: Scheme) -> "Ruler":
        """From the form "13,14=10mm"."""
        match = _RULER.fullmatch(text.strip())
        rows = landmark_rows(match.group(1, 2), scheme, "The ruler") if match else []
        length = typed_number(match[3], "The ruler") if match else 0
        if not (match and len(rows) == len(set(rows)) == 2 and length * millimetres(match[4]) > 0):
            raise FewmarkError(f"The ruler needs two landmarks, a length and its unit, as in 13,14=10mm, not {text!r}.")
        return cls((rows[0], rows[1]), length, unit_symbol(match[4]) or "")

    def factors(self, points: Array) -> Array:
        """(...) what brings (..., n, d) points to `unit`; NaN where an end is missing, or both are in one place."""
        spans = np.linalg.norm(points[..., self.rows[0], :] - points[..., self.rows[1], :], axis=-1)
        return self.length / np.where(spans > 0, spans, np.nan)

    def scaled(self, specimen: Specimen) -> Specimen:
        """With the ruler's scale in place of its own, or with none. Oblong pixels keep their proportions."""
        factor = float(self.factors(specimen.physical_points()))
        if np.isnan(factor):
            return replace(specimen, unit=PIXELS)
        scale_y = specimen.scale_y and specimen.scale_y * factor
        return replace(specimen, scale=(specimen.scale or 1.0) * factor, scale_y=scale_y, unit=self.unit)


def in_one_order(specimens: Sequence[Specimen]) -> list[Specimen]:
    """With their landmarks in the first one's order. Refuses those that have other landmarks."""
    ordered = []
    for specimen in specimens:
        if checks.points_like(specimen, specimens[0]) is not specimen.points:
            rows = {name: row for row, name in enumerate(specimen.scheme.names)}
            specimen = specimen.with_rows([rows[name] for name in specimens[0].scheme.names], specimens[0].scheme)
        ordered.append(specimen)
    return ordered


@dataclass(frozen=True, eq=False)
class Choice:
    """The landmarks that stay in a shape analysis."""

    whole: Scheme
    rows: list[int]
    """Ascending indices into `whole`."""
    ruler: Ruler | None

    @classmethod
    def of(cls, whole: Scheme, omit: str | Iterable[object], ruler: str | None) -> "Choice":
        """All but the ruler's landmarks and those that `omit` names."""
        bar = Ruler.parse(ruler, whole) if ruler else None
        words = [word for word in omit.split(",") if word.strip()] if isinstance(omit, str) else omit
        gone = {*landmark_rows(words, whole, "The landmarks to omit"), *(bar.rows if bar else ())}
        return cls(whole, [row for row in range(len(whole.names)) if row not in gone], bar)

    @cached_property
    def scheme(self) -> Scheme:
        """A curve runs on past a point that is left out; a triangle goes with it."""
        if not self.omitted:
            return self.whole
        curves = [replace(one, indices=tuple(self.links(one.indices, 1).ravel().tolist())) for one in self.whole.curves]
        surfaces = [replace(one, faces=self.links(one.faces, 3)) for one in self.whole.surfaces]
        return Scheme(
            tuple(self.whole.names[row] for row in self.rows),
            tuple(curve for curve in curves if len(curve.indices) > 1),
            tuple(surface for surface in surfaces if len(surface.faces)),
        )

    @cached_property
    def omitted(self) -> list[str]:
        return np.delete(self.whole.names, self.rows).tolist()

    def applied(self, specimen: Specimen) -> Specimen:
        """With only the chosen landmarks, and the ruler's scale."""
        specimen = self.ruler.scaled(specimen) if self.ruler else specimen
        return specimen.with_rows(self.rows, self.scheme) if self.omitted else specimen

    def is_sparse(self, specimen: Specimen) -> bool:
        return bool(np.count_nonzero(~missing_points(specimen.points)[self.rows]) < LEAST_POINTS)

    def is_doubtful(self, specimen: Specimen) -> bool:
        """Whether `locate` marked a chosen landmark, or the ruler, to be checked."""
        statuses, ends = specimen.statuses or (), self.ruler.rows if self.ruler else ()
        return "check" in statuses and any(statuses[row] == "check" for row in (*self.rows, *ends))

    def links(self, indices: ArrayLike, width: int = 2) -> Array:
        """Those rows of (k, width) indices into `whole` that have no omitted landmark, as indices into `scheme`."""
        rows = np.array(indices, dtype=int).reshape(-1, width)
        for index in rows[(rows < 0) | (rows >= len(self.whole.names))]:
            raise FewmarkError(f"Landmarks have indices from 0 to {len(self.whole.names) - 1}, not {index}.")
        return np.searchsorted(self.rows, rows[np.isin(rows, self.rows).all(axis=1)])

    def pairs(self, indices: ArrayLike) -> Array:
        """As `links`. A landmark has one partner, and is omitted with it."""
        pairs, given = self.links(indices), np.array(indices, dtype=int).reshape(-1, 2)
        kept = np.isin(given, self.rows)
        for row in np.flatnonzero(np.bincount(given.ravel()) > 1):
            raise FewmarkError(f"Landmark {self.whole.names[row]} is paired twice. Leave the midline's unpaired.")
        for row in given[kept & ~kept[:, ::-1]]:
            raise FewmarkError(f"Landmark {self.whole.names[row]} is paired with one that is omitted. Omit both.")
        return pairs
