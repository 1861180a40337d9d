"""Filling in missing landmarks."""

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.shape.suspects import mirrored

LEAST_POINTS = 3
_MOST_EXAMPLES = 2000


def missing_points(shapes: Array) -> Array:
    """(m, n) of bool. A point that lacks one coordinate is missing."""
    return np.asarray(np.isnan(shapes).any(axis=-1))


def impute(shapes: Array) -> Array:
    """`shapes` (m, n, d) with each NaN point at its likeliest place, given that specimen's other points.

    The model is learnt from these shapes, incomplete ones too. Placed points are returned as they were given.
    """
    shapes = np.array(shapes, dtype=float)
    missing = missing_points(shapes)[..., None]
    if not missing.any():
        return shapes
    for index in np.flatnonzero((~missing).sum(axis=(1, 2)) < LEAST_POINTS):
        raise FewmarkError(f"Shape {index + 1} has fewer than {LEAST_POINTS} points, too few to impute the others.")
    from fewmark.shape.model import ShapeModel  # loads numba, which complete data can do without

    # A mirror image is completed as one, and does not spoil the model for the others.
    flips = mirrored(shapes)
    shapes[flips, :, 0] *= -1
    spread = np.arange(0, len(shapes), -(-len(shapes) // _MOST_EXAMPLES))
    model = ShapeModel.fit(shapes[np.union1d(spread, missing.argmin(axis=0))])  # with a bearer of every landmark
    for index in np.flatnonzero(missing.any(axis=(1, 2))):
        shapes[index] = np.where(missing[index], model.condition(shapes[index]).points, shapes[index])
    shapes[flips, :, 0] *= -1
    return shapes
