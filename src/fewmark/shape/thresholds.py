"""How far from the mean, and from the modes' subspace, a plausible shape may lie.

A model fits its own examples too well, so chi-square alone would refuse many true shapes. Each bound is the larger
of what the model's own draws need and what left-out examples need.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.shape.spectrum import NEGLIGIBLE, Spectrum

_MOST_EXAMPLES = 200
_LEAST_EXAMPLES = 3
_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Examples:
    """Some training shapes in the eigenbasis of the combined covariance: enough to refit without them."""

    scores: Array
    """(e, r)"""
    beyond: Array
    """(e,) the squared length of what that basis leaves."""
    variances: Array
    """(r,) without the white part."""
    white: float
    freedom: int
    count: int
    """How many distinct shapes the covariance came from."""

    @classmethod
    def of(cls, deviations: Array, spectrum: Spectrum) -> "Examples":
        """From the (m, n, d) distinct shapes, less their mean."""
        count = len(deviations)
        flat = deviations[:: -(-count // _MOST_EXAMPLES)].reshape(-1, deviations[0].size)
        scores = flat @ spectrum.modes.T
        beyond = np.maximum(np.vecdot(flat, flat) - np.vecdot(scores, scores), 0)
        return cls(scores, beyond, spectrum.variances, spectrum.white, spectrum.freedom, count)

    def bounds(self, first: int, last: int, noise: float, miss: float) -> tuple[float, float]:
        """The Mahalanobis radius in modes `first` to `last`, and the length of the residual past them.

        noise: the model's variance per coordinate past them. miss: the share of true shapes beyond each bound.
        """
        freedoms = np.maximum([last - first, self.freedom - last], 1)
        squares = scipy.special.chdtri(freedoms, miss) * [1, noise]
        if len(self.scores) >= _LEAST_EXAMPLES:
            folds = np.arange(len(self.scores)) % _FOLDS
            left_out = np.hstack([self._left_out(folds == fold, first, last) for fold in np.unique(folds)])
            squares = np.maximum(squares, _upper_bounds(left_out, miss))
        radius, residual = np.sqrt(squares)
        return float(radius), float(residual)

    def _left_out(self, held: Array, first: int, last: int) -> Array:
        """(2, h) the squared radius and residual of the `held` examples under the model of the others."""
        scores, others = self.scores[held], self.count - held.sum()
        shift = scores.sum(axis=0) / others
        change = scores.T @ scores + others * np.outer(shift, shift)
        values, vectors = np.linalg.eigh(np.diag(self.variances) - change / self.count)
        values, squares = np.maximum(values[::-1], 0), ((scores + shift) @ vectors[:, ::-1]) ** 2
        last = min(last, int((values > NEGLIGIBLE * self.variances.max(initial=0)).sum()))
        radii = (squares[:, first:last] / (values[first:last] + self.white)).sum(axis=1)
        return np.array([radii, squares[:, last:].sum(axis=1) + self.beyond[held]])


def _upper_bounds(squares: Array, miss: float) -> Array:
    """Student's prediction limit for each row, on cube roots, which are nearly normal (Wilson & Hilferty)."""
    roots, count = np.cbrt(squares), squares.shape[1]
    t = scipy.special.stdtrit(count - 1, 1 - miss)
    return (roots.mean(axis=1) + t * np.sqrt(1 + 1 / count) * roots.std(axis=1, ddof=1)) ** 3
