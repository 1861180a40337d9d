"""Searching an example with finders that have not seen it, to learn how well they do."""

from typing import NamedTuple

import numpy as np

from fewmark.calibration import Trial
from fewmark.finders.protocol import Example
from fewmark.locator.locator import Locator
from fewmark.search import starts
from fewmark.search.habits import Grid
from fewmark.search.hunt import Hunt


class Check(NamedTuple):
    thorough: Trial
    fast: Trial
    mirrored_score: float


def check(locator: Locator, example: Example, grid: Grid, seed: int, mirror: bool) -> Check:
    """From a box as rough as a user's. With `mirror`, also see how convincing the wrong side can look."""
    rng, (low, high) = np.random.default_rng(seed), starts.bounds(example.points)
    centre = (low + high) / 2 + rng.uniform(-0.08, 0.08, len(low)) * (high - low)
    box = centre + np.outer([-0.5, 0.5], high - low) * rng.uniform(0.9, 1.1)
    filling = starts.boxed(locator.searcher, locator.searcher.habits.turn, box)
    thorough, fast = (Hunt(locator.searcher, fast, locator.calibration.bars, grid) for fast in (False, True))

    def trial(hunt: Hunt) -> Trial:
        fit = locator.concluded(hunt, hunt.usual_in_box(example.pyramid, box, filling))
        distances = np.linalg.norm(fit.guess - example.points, axis=1) / fit.size
        return Trial(np.where(example.known, distances, np.nan), fit.signs)

    mirrored = thorough.mirrored_score(example.pyramid, box, example.pose) if mirror else 0.0
    return Check(trial(thorough), trial(fast), mirrored)
