"""Classes of shape: the components of a Gaussian mixture over the leading scores."""

from dataclasses import dataclass

import numpy as np

from fewmark.arrays import Array
from fewmark.shape.class_count import class_mixture

_LEAST_MEMBERS = 5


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


def classify(scores: Array, count: int | None = None, components: int | None = None) -> Classes:
    """Split principal component `scores` (m, t) into classes.

    count: by default as many as left-out specimens support. components: how many columns to use; by default two,
    or three where the third is nearly as large as the second.
    """
    leading = scores[:, : components or _leading_count(scores)]
    mixture = class_mixture(scores, leading.shape[1], count)
    while True:
        probabilities = mixture.responsibilities(leading)
        sizes = np.bincount(probabilities.argmax(axis=1), minlength=len(mixture.weights))
        # A density may spend components on a long tail or a few strays. Those are no classes.
        real = max(1, int(np.count_nonzero(sizes >= _LEAST_MEMBERS)))
        if count or real == len(sizes):
            return Classes(probabilities[:, np.argsort(-sizes, kind="stable")], leading.shape[1])
        mixture = class_mixture(scores, leading.shape[1], real)


def _leading_count(scores: Array) -> int:
    variances = scores[:, :3].var(axis=0)
    return 3 if len(variances) == 3 and variances[2] > 0.8 * variances[1] else 2
