"""Which landmarks and specimens go into an analysis, and the scale that a ruler among the landmarks gives."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewmark.arrays import Array
from fewmark.data import checks
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.data.units import PIXELS, millimetres, unit_symbol
from fewmark.errors import FewmarkError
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
        length = float(match[3].replace(",", ".")) if match else 0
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
            specimen = with_rows(specimen, [rows[name] for name in specimens[0].scheme.names], specimens[0].scheme)
        ordered.append(specimen)
    return ordered


def with_rows(specimen: Specimen, rows: Sequence[int], scheme: Scheme) -> Specimen:
    """Only those landmarks, which `scheme` names."""
    each = {name: getattr(specimen, name) for name in ("sources", "statuses", "reasons")}
    kept: dict = {name: values and tuple(values[row] for row in rows) for name, values in each.items()}
    radius = None if specimen.radius is None else specimen.radius[rows]
    return replace(specimen, points=specimen.points[rows], scheme=scheme, radius=radius, **kept)


def reduced(scheme: Scheme, rows: Sequence[int]) -> Scheme:
    """Only those landmarks. A curve runs on past a point that is left out; a triangle goes with it."""
    places = {row: place for place, row in enumerate(rows)}
    curves = [replace(one, indices=tuple(places[i] for i in one.indices if i in places)) for one in scheme.curves]
    surfaces = [replace(one, faces=renumbered(one.faces, rows)) for one in scheme.surfaces]
    return replace(
        scheme,
        names=tuple(scheme.names[row] for row in rows),
        curves=tuple(curve for curve in curves if len(curve.indices) > 1),
        surfaces=tuple(surface for surface in surfaces if len(surface.faces)),
    )


def renumbered(tuples: Array, rows: Sequence[int]) -> Array:
    """Those of (k, j) landmark indices that lie wholly among the ascending `rows`, as indices into them."""
    return np.searchsorted(rows, tuples[np.isin(tuples, rows).all(axis=1)])


def is_doubtful(specimen: Specimen, rows: Iterable[int]) -> bool:
    """Whether `locate` marked any of those landmarks to be checked."""
    statuses = specimen.statuses or ()
    return "check" in statuses and any(statuses[row] == "check" for row in rows)
