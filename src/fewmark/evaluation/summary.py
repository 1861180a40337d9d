"""An evaluation as plain text."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fewmark.arrays import Array
from fewmark.evaluation.agreement import Agreement
from fewmark.evaluation.figures import figure, mean_found
from fewmark.evaluation.learning import WORST_ERROR
from fewmark.evaluation.overlap import WHOLE
from fewmark.evaluation.results import GROSS_ERROR, Evaluation, share_covered
from fewmark.evaluation.trials import Trial

Distance = tuple[float, str]

_MOST_ROWS, _WORST_ROWS = 25, 10


def summarise(result: Evaluation, within: Sequence[Distance] = (), full: bool = False, learning: bool = True) -> str:
    """Details first and the answers last, where a terminal leaves them in view. `full` shortens no table."""
    found = np.isfinite(result.errors).any()
    sections = [
        _landmarks(result, full) if found else (),
        _images(result, full),
        _overall(result),
        _within(result, within or _round_distances(result)),
        _regions(result),
        _trust(result),
        _learning(result) if learning else (),
        _agreement(result.agreement, "that were found"),
        _agreement(result.ok_agreement, "that are ok") if "check" in result.statuses else (),
        ["For the methods of a paper:", *textwrap.wrap(_printable(result.methods), 100, break_on_hyphens=False)],
    ]
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in sections)))


def _landmarks(result: Evaluation, full: bool) -> Iterator[str]:
    rows = [
        [
            name,
            *(figure(mean_found(errors[:, column])) for errors in result.errors_by_unit.values()),
            _share(share_covered(result.errors[:, column], result.radii[:, column])),
        ]
        for column, name in enumerate(result.names)
    ]
    means = np.array([mean_found(errors) for errors in result.relative_errors.T])
    return _worst_first("landmark", [*result.errors_by_unit, "within radius"], rows, means, full)


def _images(result: Evaluation, full: bool) -> Iterator[str]:
    regions = any(trial.overlaps for trial in result.trials)
    rows = [
        [
            trial.truth.name + f" (object {trial.truth.object})" * (trial.truth.object != 1),
            *(figure(mean_found(errors[row])) for errors in result.errors_by_unit.values()),
            *[f"{trial.overlaps[WHOLE].dice:.3f}" if trial.overlaps else "-"] * regions,
            trial.status,
        ]
        for row, trial in enumerate(result.trials)
    ]
    header = [*result.errors_by_unit, *["Dice"] * regions, "status"]
    return _worst_first("image", header, rows, np.nanmean(result.relative_errors, axis=1), full)


def _worst_first(noun: str, header: list[str], rows: list[list[str]], badness: Array, full: bool) -> Iterator[str]:
    order = np.argsort(-badness, kind="stable")[: None if full or len(rows) <= _MOST_ROWS else _WORST_ROWS]
    part = "worst first" if len(order) == len(rows) else f"the worst {len(order)} of {len(rows):,} (--full shows all)"
    yield f"Mean error per {noun}, {part}"
    yield from _table([noun, *header], [rows[index] for index in order])


def _overall(result: Evaluation) -> Iterator[str]:
    trials, last = result.trials, result.curve[-1]
    split = f"{result.folds} folds by {result.grouping}"
    yield f"{len(trials):,} specimens in {split}; each model learnt from about {last.labels:.0f}."
    yield f"Found {len(trials) - last.failed:,}, failed {last.failed:,}. Errors of those found (% is of the diagonal):"
    rows = []
    for unit, errors in result.errors_by_unit.items():
        if (found := errors[np.isfinite(errors)]).size:
            numbers = map(figure, (found.mean(), *np.percentile(found, (50, 90, 100))))
            rows.append([unit, *numbers, f"{np.isfinite(errors).any(axis=1).sum():,}"])
    yield from _table(["unit", "mean", "median", "90th centile", "worst", "specimens"], rows)


def _within(result: Evaluation, distances: Sequence[Distance]) -> Iterator[str]:
    yield "Share of the landmarks within a distance; failures count as misses"
    for unit in dict.fromkeys(unit for _, unit in distances):
        limits = [limit for limit, its_unit in distances if its_unit == unit]
        yield "  " + "    ".join(f"{_with_unit(limit, unit)}: {result.within(limit, unit):.1%}" for limit in limits)


def _round_distances(result: Evaluation) -> list[Distance]:
    """In each unit, the first four of 1, 2, 5, 10... from about the median error up."""
    distances = []
    for unit, errors in result.errors_by_unit.items():
        if unit != "%" and (found := errors[np.isfinite(errors) & (errors > 0)]).size:
            start = np.median(found) / 1.5
            series = np.outer(10.0 ** (math.floor(math.log10(start)) + np.arange(3)), (1, 2, 5)).ravel()
            distances += [(float(limit), unit) for limit in series[series >= start][:4]]
    return [*distances, (1, "%"), (2, "%"), (GROSS_ERROR, "%")]


def _regions(result: Evaluation) -> Iterator[str]:
    labels = sorted({label for trial in result.trials for label in trial.overlaps})
    if labels:
        yield "Regions; a failure has a Dice of 0 and no distances"
        header = ["label", "Dice", "worst", f"surface distance ({result.unit})", f"95% Hausdorff ({result.unit})"]
        yield from _table(header, [_region(result.trials, label) for label in labels[len(labels) == 2 :]])


def _region(trials: Sequence[Trial], label: int) -> list[str]:
    overlaps = [trial.overlaps[label] for trial in trials if label in trial.overlaps]
    dice, *distances = np.array([(each.dice, each.surface_distance, each.hausdorff95) for each in overlaps]).T
    name = "all" if label == WHOLE else str(label)
    return [name, f"{dice.mean():.3f}", f"{dice.min():.3f}", *(figure(mean_found(each)) for each in distances)]


def _trust(result: Evaluation) -> Iterator[str]:
    if np.isnan(result.coverage):
        return
    yield f"Calibration: {result.coverage:.0%} of the found landmarks lie within their radius; the aim is 90%."
    rows = [
        [
            status,
            f"{chosen.sum():,}",
            figure(mean_found(result.errors[chosen])),
            _share(share_covered(result.errors[chosen], result.radii[chosen])),
            f"{result.gross[chosen].sum():,}",
        ]
        for status in ("ok", "check")
        if (chosen := result.statuses == status).any()
    ]
    header = ["status", "specimens", f"mean error ({result.unit})", "within radius", f"off by over {GROSS_ERROR:g}%"]
    yield from _table(header, rows)


def _learning(result: Evaluation) -> Iterator[str]:
    if len(result.curve) > 1:
        regions = not np.isnan(result.curve[-1].dice)
        yield f"Learning curve; a failure counts as {WORST_ERROR:g}%, and no image counts as more"
        rows = [
            [
                f"{stage.labels:.0f}",
                *map(figure, (stage.image_errors.mean(), np.median(stage.image_errors))),
                *[f"{stage.dice:.3f}"] * regions,
                f"{stage.failed:,}",
            ]
            for stage in result.curve
        ]
        yield from _table(["labels", "mean error (%)", "median (%)", *["Dice"] * regions, "failed"], rows)
        yield ""
    yield f"Would more labels help? {result.advice}"


def _agreement(agreement: Agreement | None, which: str) -> Iterator[str]:
    if agreement is None:
        return
    yield f"Agreement with the labels, in the {agreement.shape.specimens:,} specimens {which}"
    values = {"centroid size": agreement.size, **agreement.measures}
    rows = [
        [name, "-" if np.isnan(one.kept) else f"{one.repeatability:.3f}", _share(one.error_share, 1), _share(one.kept)]
        for name, one in [("shape", agreement.shape), *values.items()]
    ]
    rows[0] += [""] * 4
    for row, one in zip(rows[1:], values.values()):
        row += [one.unit, figure(one.mean), figure(one.bias), " to ".join(map(figure, one.limits))]
    header = ["", "repeatability", "error / variation", "kept", "unit", "mean", "bias", "95% limits"]
    yield from map(str.rstrip, _table(header, rows))


def _table(header: list[str], rows: list[list[str]]) -> Iterable[str]:
    rows = [[_printable(cell) for cell in row] for row in ([header, *rows] if rows else [])]
    first, *widths = [max(map(len, column)) for column in zip(*rows)] or [0]
    return ["   ".join(["  " + name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def _printable(text: str) -> str:
    """A name with a line break or a terminal's escape code stays text."""
    return text if text.isprintable() else repr(text)


def _with_unit(value: float, unit: str) -> str:
    return f"{value:g}%" if unit == "%" else f"{value:g} {_printable(unit)}"


def _share(value: float, decimals: int = 0) -> str:
    return "-" if np.isnan(value) else f"{value:.{decimals}%}"
