"""An evaluation as sentences for the methods of a paper."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np

from fewmark.evaluation.agreement import Agreement
from fewmark.evaluation.figures import amount, figure, mean_found
from fewmark.evaluation.overlap import WHOLE

if TYPE_CHECKING:
    from fewmark.evaluation.results import Evaluation


def methods(result: "Evaluation") -> str:
    sentences = list(_accuracy(result))
    if result.agreement:
        sentences += _agreement(result.agreement)
    return " ".join(sentences)


def _accuracy(result: "Evaluation") -> Iterator[str]:
    last, start = result.curve[-1], ", starting from a box round it" * result.boxed
    yield f"We located {len(result.names):,} landmarks with fewmark {version('fewmark')}."
    yield (
        f"To assess it, we split {len(last.trials):,} manually labelled specimens into {result.folds} folds by "
        f"{result.grouping}, and located each with a model trained on the other folds{start}."
    )
    found = len(last.trials) - last.failed
    if not found:
        yield "None was found."
        return
    # A physical unit, if it is known for all.
    unit = [unit for unit, errors in result.errors_by_unit.items() if not np.isnan(errors).all(axis=1).any()][-2]
    yield (
        f"It found {found:,} and marked {np.sum(result.statuses == 'check'):,} of those for checking; the figures that "
        "follow are for all that were found, uncorrected."
    )
    yield (
        f"The mean distance from the manual landmarks was {amount(mean_found(result.errors_by_unit[unit]), unit)}, or "
        f"{figure(mean_found(result.relative_errors))}% of the diagonal of their bounding box."
    )
    if dice := [trial.overlaps[WHOLE].dice for trial in last.trials if trial.found and trial.overlaps]:
        yield f"The mean Dice coefficient was {np.mean(dice):.3f}."


def _agreement(agreement: Agreement) -> Iterator[str]:
    shape, size = agreement.shape, agreement.size
    if np.isfinite(shape.repeatability + size.repeatability):
        yield (
            "With manual and automatic landmarks as replicates, repeatability (the intraclass correlation) was "
            f"{shape.repeatability:.3f} for Procrustes shape and {size.repeatability:.3f} for centroid size."
        )
        yield (
            f"The mean squared Procrustes distance between replicates was {shape.error_share:.1%} of the variance in "
            f"shape between specimens, and the automatic landmarks kept {shape.kept:.0%} of the differences between "
            "specimens (the slope of automatic on manual shape)."
        )
    biases = [
        f"{amount(one.bias, one.unit)} for {name} ({figure(one.limits[0])} to {figure(one.limits[1])})"
        for name, one in {"centroid size": size, **agreement.measures}.items()
        if np.isfinite(one.bias)
    ]
    yield f"The bias, automatic minus manual, with its 95% limits of agreement, was {', '.join(biases)}."
