"""Classes of shape: the components of a Gaussian mixture over the leading scores."""

from dataclasses import dataclass

import numpy as np

from fewmark.arrays import Array
from fewmark.density import Mixture


@dataclass(frozen=True, eq=False)
class Classes:
    """Which class each specimen falls in. Classes are numbered from 1, the largest first."""

    probabilities: Array
    """(m, classes)"""
    components: int
    """How many principal components the mixture covers."""

    @property
    def labels(self) -> Array:
        """(m,) the likeliest class."""
        return self.probabilities.argmax(axis=1) + 1

    @property
    def count(self) -> int:
        return self.probabilities.shape[1]


def classify(scores: Array, count: int | None = None) -> Classes:
    """Split principal component `scores` (m, t) into `count` classes; by default as many as left-out specimens support."""
    leading = scores[:, : _dimensions(scores)]
    mixture = Mixture.fit(leading, count)
    return Classes(mixture.responsibilities(leading)[:, np.argsort(-mixture.weights)], leading.shape[1])


def _dimensions(scores: Array) -> int:
    """Those that hold 80% of the variance, but few enough for each class's covariance to be known."""
    shares = np.cumsum(scores.var(axis=0))
    wanted = np.searchsorted(shares, 0.8 * shares[-1]) + 1
    return int(max(2, min(wanted, np.sqrt(len(scores) / 8), 6)))
