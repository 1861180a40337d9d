"""Measures of specimens, each with its unit, its status and, for located points, an interval."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from fewmark import formats
from fewmark.analysis.selection import Ruler, in_one_order
from fewmark.analysis.sizes import UNSCALED, pixel_sizes, to_common_unit
from fewmark.arrays import AnyPath, Array
from fewmark.data import checks
from fewmark.data.matching import listed
from fewmark.data.specimen import Specimen
from fewmark.data.units import PIXELS
from fewmark.errors import FewmarkError
from fewmark.formats.tables import key, write_table
from fewmark.formats.text import at, opened
from fewmark.shape.draws import DRAWS, Draws
from fewmark.shape.measures import Measure, parse_measure, parse_measures
from fewmark.wording import counted

COVERAGE = 0.9
_BLOCK_VALUES = 1_000_000
_COLUMNS = ("image", "measure", "value", "unit", "lower", "upper", "status", "reason")


@dataclass(frozen=True, eq=False, repr=False)
class Measurements:
    """Arrays have a row for each of `specimens` and a column for each of `measures`."""

    specimens: tuple[Specimen, ...]
    measures: tuple[Measure, ...]
    units: tuple[str, ...]
    """One for each measure."""
    values: Array
    """NaN where a landmark is missing."""
    lower: Array
    upper: Array
    """The 90% interval; NaN for points that a person placed."""
    statuses: Array
    """"ok", "check" or "failed" as the worst of the measure's landmarks is, or "missing"."""
    reasons: Array
    """Why `locate` doubted those landmarks, where it said."""
    undrawn: Array
    """(m,) of bool: which specimens have located points without draws, and so lack an interval."""

    def write(self, path: AnyPath) -> None:
        """As a tidy table, with the specimens' other columns."""
        extras = {title: None for specimen in self.specimens for title in specimen.attributes}
        titles = [title for title in extras if key(title) not in _COLUMNS]
        objects = any(specimen.object != 1 for specimen in self.specimens)
        subjects = any(specimen.subject for specimen in self.specimens)

        def rows() -> Iterator[list[Any]]:
            columns = (self.values, self.lower, self.upper, self.statuses, self.reasons)
            for specimen, *cells in zip(self.specimens, *(column.tolist() for column in columns)):
                rest = [specimen.object] * objects + [specimen.subject] * subjects
                rest += [specimen.attributes.get(title) for title in titles]
                for one, unit, value, lower, upper, *verdict in zip(self.measures, self.units, *cells):
                    yield [specimen.name, one.name, _short(value), unit, _short(lower), _short(upper), *verdict, *rest]

        write_table(path, [*_COLUMNS, *["object"] * objects, *["subject"] * subjects, *titles], rows())

    def summary(self) -> list[str]:
        """A line for each measure."""
        lines = []
        for one, unit, values in zip(self.measures, self.units, self.values.T):
            known = values[~np.isnan(values)]
            spread = f", SD {known.std(ddof=1):.3g}" if len(known) > 1 else ""
            mean = f"mean {known.mean():.5g}{spread} ({unit})" if len(known) else "no value"
            lines.append(f"{one.name}: {mean}, in {counted(len(known), 'specimen')}")
        return lines

    def warnings(self) -> list[str]:
        """What to check before trusting the numbers."""
        kinds = {
            "With a landmark that `locate` marked to be checked": (self.statuses == "check").any(axis=1),
            "With a value missing": np.isnan(self.values).any(axis=1),
            "Without intervals, as the `.draws` file that `locate` wrote is absent or for other points": self.undrawn,
        }
        names = {what: [self.specimens[row].name for row in np.flatnonzero(rows)] for what, rows in kinds.items()}
        return [f"{what}: {counted(len(some), 'specimen')} ({listed(some)})." for what, some in names.items() if some]

    def __repr__(self) -> str:
        return f"<Measurements: {counted(len(self.measures), 'measure')} of {counted(len(self.specimens), 'specimen')}>"


def measure(
    specimens: Sequence[Specimen] | AnyPath,
    measures: Iterable[str | Measure],
    *,
    ruler: str | None = None,
    tables: Iterable[AnyPath] = (),
) -> Measurements:
    """Take measures, such as "distance length=1,7", from specimens or from a label file.

    ruler: two landmarks and their distance, such as "13,14=10mm", which give each specimen its scale.
    tables: those that `locate` wrote and the specimens were read from. The draws beside them give the intervals.
    """
    if not isinstance(specimens, Sequence) or isinstance(specimens, str):
        return measure(formats.read(specimens), measures, ruler=ruler, tables=[specimens])
    chosen, ordered = parse_measures(measures), in_one_order(specimens)
    if not chosen or not ordered:
        raise FewmarkError("Give at least one specimen and one measure, such as --distance length=1,7.")
    if found := checks.not_failed(ordered)[0]:
        checks.stack(found)  # refuses fractions of an image, and infinite coordinates
    scheme = ordered[0].scheme
    bar = Ruler.parse(ruler, scheme) if ruler else None
    uses = np.zeros((len(scheme.names), len(chosen)), dtype=bool)
    for column, one in enumerate(chosen):
        uses[[*one.rows(scheme), *(bar.rows if bar and one.power else ())], column] = True
    factors, unit = (np.ones(len(ordered)), bar.unit) if bar else _common_unit(ordered, chosen)

    def taken(points: Array, block: slice) -> Array:
        """(..., b, k) of (..., b, n, d) points."""
        points = points * pixel_sizes(ordered[block])
        scales = bar.factors(points) if bar else factors[block]
        return np.stack([one.values(points, scheme) * scales**one.power for one in chosen], axis=-1)

    points = np.array(ordered)
    values, spreads = taken(points, slice(None)), np.full((len(ordered), len(chosen)), np.nan)
    located = np.array([[source == "predicted" for source in _each(one, one.sources)] for one in ordered])
    size = max(1, _BLOCK_VALUES // (DRAWS * points[0].size))
    with closing(Draws(tables)) as draws:
        for block in (slice(first, first + size) for first in range(0, len(ordered) * located.any(), size)):
            offsets = np.stack([draws.offsets(one) for one in ordered[block]], axis=1)
            offsets[:, ~located[block]] = 0  # a person has placed or accepted it
            spreads[block] = np.sqrt(np.mean((taken(points[block] + offsets, block) - values[block]) ** 2, axis=0))
    wanted = located @ uses & ~np.isnan(values)
    # Student's t allows for the few draws behind each spread.
    reach = np.where(wanted, spreads, np.nan) * scipy.special.stdtrit(DRAWS, (1 + COVERAGE) / 2)
    ceilings = [180 if one.kind == "angle" else np.inf for one in chosen]
    return Measurements(
        tuple(ordered),
        tuple(chosen),
        tuple(one.unit(unit) for one in chosen),
        values,
        np.maximum(values - reach, 0),
        np.minimum(values + reach, ceilings),
        *_verdicts(ordered, uses, values),
        undrawn=(wanted & np.isnan(spreads)).any(axis=1),
    )


def read_measures(path: AnyPath) -> list[Measure]:
    """The definitions in a text file, one a line. Empty lines and those that start with # are passed over."""
    with opened(Path(path)) as file:
        lines = [(number, line.strip()) for number, line in enumerate(file, 1)]
    return [parse_measure(text, f"{at(Path(path), line)}: ") for line, text in lines if text[:1] not in ("", "#")]


def _common_unit(specimens: Sequence[Specimen], measures: Sequence[Measure]) -> tuple[Array, str]:
    factors, unit = to_common_unit(specimens)
    unscaled = [one.name for one, factor in zip(specimens, factors) if np.isnan(factor) and np.isfinite(one).any()]
    if unscaled and any(one.power for one in measures):
        raise FewmarkError(
            f"The units are mixed: {listed(unscaled)} cannot be brought to {unit}, which the others are in. "
            "Give every specimen a scale and a unit, or measure them separately."
        )
    return factors, PIXELS if unit == UNSCALED and specimens[0].points.shape[1] == 2 else unit


def _verdicts(specimens: Sequence[Specimen], uses: Array, values: Array) -> tuple[Array, Array]:
    """The (m, k) statuses and reasons, where `uses` (n, k) says which landmarks each measure rests on."""
    marks = np.array([_each(one, one.statuses) for one in specimens])
    kinds = [(marks == "failed") @ uses, np.isnan(values), (marks == "check") @ uses]
    statuses, reasons = np.select(kinds, ["failed", "missing", "check"], "ok"), np.full(values.shape, "", dtype=object)
    for row, column in zip(*np.nonzero(statuses != "ok")):
        given = compress(specimens[row].reasons or (), uses[:, column])
        reasons[row, column] = "; ".join(dict.fromkeys(filter(None, given)))
    return statuses, reasons


def _each(specimen: Specimen, cells: Sequence[str] | None) -> Sequence[str]:
    return cells or [""] * len(specimen.points)


def _short(value: float) -> float:
    return float(f"{value:.8g}")
