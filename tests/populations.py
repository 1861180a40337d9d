"""Synthetic sets of shapes with known variation."""

import numpy as np
from scipy.stats import special_ortho_group


def population(count=20, points=12, dimensions=2, spread=0.03, seed=0):
    """Shapes that vary along three modes, with a little noise, each in a pose of its own."""
    rng = np.random.default_rng(seed)
    mean = rng.normal(size=(points, dimensions)) * [1.5, 1, 0.7][:dimensions]
    modes = rng.normal(size=(3, points, dimensions)) * np.reshape([1, 0.6, 0.3], (3, 1, 1))
    variation = np.tensordot(rng.normal(size=(count, 3)), modes, 1) + 0.1 * rng.normal(size=(count, points, dimensions))
    return posed(mean + spread * variation, seed)


def posed(shapes, seed=0):
    """Each shape turned, enlarged and moved at random."""
    rng = np.random.default_rng(seed)
    count, _, dimensions = shapes.shape
    turns = special_ortho_group.rvs(dimensions, size=count, random_state=rng)
    return shapes @ turns * rng.uniform(20, 60, (count, 1, 1)) + rng.uniform(200, 400, (count, 1, dimensions))
