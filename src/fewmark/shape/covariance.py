"""The combined covariance S + alpha E (Cootes & Taylor 1994, eq. 17), and the choice of alpha."""

import numpy as np

from fewmark.arrays import Array
from fewmark.shape.elastic import Elasticity
from fewmark.shape.spectrum import Spectrum

DEFAULT_MODES = 64
"""Few enough to be conditioned quickly."""
_TRIED_ALPHAS = np.geomspace(1e-8, 1, 161)
_MOST_LEFT_OUT = 1000
_EXAMPLES_FOR_HALF_TRUST = 8


def combined(shapes: Array, elasticity: Elasticity, alpha: float, most: int) -> Spectrum:
    """Of (m, n, d) aligned shapes about their mean. S divides by m, as in the paper."""
    rows = (shapes - shapes.mean(axis=0)).reshape(len(shapes), -1) / np.sqrt(len(shapes))
    rows = np.vstack([rows, np.sqrt(alpha) * elasticity.rows]) if alpha else rows
    return Spectrum.of(rows, alpha * elasticity.white, elasticity.freedom, most)


def usual_alpha(count: int) -> float:
    """Eq. 18, with a constant that suits most objects, and a little that stays however many examples there are."""
    return 0.03 / count + 2e-5


def automatic_alpha(shapes: Array, elasticity: Elasticity) -> float:
    """The jackknife's alpha, drawn towards the usual one while examples are few."""
    shapes = distinct(shapes)
    usual = usual_alpha(len(shapes))
    if len(shapes) < 3:
        return usual
    trust = (len(shapes) - 2) / (len(shapes) - 2 + _EXAMPLES_FOR_HALF_TRUST)
    return float(usual * np.clip(jackknife_alpha(shapes, elasticity) / usual, 0.01, 100) ** trust)


def jackknife_alpha(shapes: Array, elasticity: Elasticity) -> float:
    """The alpha under which each of three or more shapes is likeliest, given the model of the others.

    Whitened by E, the covariance without one shape is a rank-one change to scatter + ridge I, so one
    eigendecomposition serves every shape and every alpha.
    """
    shapes = shapes[:: -(-len(shapes) // _MOST_LEFT_OUT)]
    count = len(shapes)
    gram = _whitened_gram((shapes - shapes.mean(axis=0)).reshape(count, -1), elasticity.spectrum())
    values, vectors = np.linalg.eigh(gram)
    values, vectors = np.maximum(values, 0), vectors**2
    ridges = (count - 1) * _TRIED_ALPHAS
    leverages = count / (count - 1) * vectors @ (values[:, None] / (values[:, None] + ridges))
    unexplained = np.maximum(1 - leverages, 1e-15)
    volumes = elasticity.freedom * np.log(ridges) + np.log1p(values[:, None] / ridges).sum(axis=0)
    costs = volumes + (count * leverages / unexplained + np.log(unexplained)).mean(axis=0)
    return float(_TRIED_ALPHAS[costs.argmin()])


def _whitened_gram(deviations: Array, elastic: Spectrum) -> Array:
    """deviations @ inverse(E) @ deviations.T"""
    scores = deviations @ elastic.modes.T
    rest = deviations - scores @ elastic.modes
    white = max(elastic.white, 1e-3 / max(elastic.freedom, 1))
    return scores / (elastic.variances + elastic.white) @ scores.T + rest @ rest.T / white


def distinct(shapes: Array) -> Array:
    """Aligned shapes without their copies, which would vouch for each other when one is left out."""
    flat = shapes.reshape(len(shapes), -1)
    marks = flat @ np.cos(np.arange(flat.shape[1]) ** 2.0) / np.linalg.norm(flat[0])
    order = marks.argsort()
    return shapes[np.sort(order[np.diff(marks[order], prepend=-np.inf) > 1e-11])]
