"""Searching an example with finders that have not seen it, to learn how well they do."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewmark.calibration import Calibration, Trial
from fewmark.finders.protocol import Example
from fewmark.geometry.spreading import bounds
from fewmark.locator.locator import Locator
from fewmark.search import hunt, starts
from fewmark.search.habits import Grid
from fewmark.search.race import Referee
from fewmark.search.refine import State


class Check(NamedTuple):
    trial: Trial
    mirrored_score: float


def check(locator: Locator, example: Example, grid: Grid, fast: bool, seed: int, mirror: bool) -> Check:
    """From a box as rough as a user's. With `mirror`, also see how convincing the wrong side can look."""
    rng, (low, high) = np.random.default_rng(seed), bounds(example.points)
    centre = (low + high) / 2 + rng.uniform(-0.08, 0.08, len(low)) * (high - low)
    box = centre + np.outer([-0.5, 0.5], high - low) * rng.uniform(0.9, 1.1)
    filling = starts.boxed(locator.searcher, locator.searcher.habits.turn, box)
    referee = Referee(locator.searcher, fast, locator.calibration.bars, grid)
    fit = locator.concluded(referee, hunt.usual_in_box(referee, example.pyramid, box, filling))
    distances = np.where(example.known, np.linalg.norm(fit.guess - example.points, axis=1) / fit.size, np.nan)
    wrong = referee.other_side(example.pyramid, State(example.points, example.pose), starts.no_cost) if mirror else None
    return Check(Trial(distances, fit.signs), wrong.score if wrong else 0.0)


def calibration(checks: Sequence[Check], count: int, fast: bool) -> Calibration:
    mirrored = [one.mirrored_score for one in checks if one.mirrored_score]
    return Calibration.of([one.trial for one in checks], count, fast, float(np.median(mirrored or [0])))
