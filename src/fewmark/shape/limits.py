"""Which values of the shape parameters b are allowed, and the nearest that is."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.density import Mixture

_INSIDE = 1 - 1e-6  # land just inside, so that rounding cannot put the answer back out


class ShapeLimit(Protocol):
    """Scores b and their modes' variances are both (t,)."""

    def contains(self, scores: Array, variances: Array) -> bool: ...

    def nearest(self, scores: Array, variances: Array) -> Array: ...


@dataclass(frozen=True)
class Box:
    """Each parameter within so many standard deviations (Cootes & Taylor 1994, section 6)."""

    deviations: float = 2.5

    def contains(self, scores: Array, variances: Array) -> bool:
        return bool((scores**2 <= self.deviations**2 * variances).all())

    def nearest(self, scores: Array, variances: Array) -> Array:
        reach = _INSIDE * self.deviations * np.sqrt(variances)
        return np.clip(scores, -reach, reach)


@dataclass(frozen=True)
class Ellipsoid:
    """The Mahalanobis distance within a radius, which is a threshold on one Gaussian's density."""

    radius: float

    def contains(self, scores: Array, variances: Array) -> bool:
        return bool((scores**2 / variances).sum() <= self.radius**2)

    def nearest(self, scores: Array, variances: Array) -> Array:
        """Nearest in the points' positions: b v / (v + k), with the multiplier k that lands on the surface."""
        if self.contains(scores, variances):
            return scores
        aim, lengths = _INSIDE * self.radius, variances * scores**2

        def slack(multiplier: float) -> float:
            return (lengths @ (variances + multiplier) ** -2.0) ** -0.5 - 1 / aim  # nearly linear in k

        multiplier = scipy.optimize.brentq(slack, 0, 2 * np.sqrt(lengths.sum()) / aim, xtol=1e-300, rtol=1e-9)
        return scores * variances / (variances + multiplier)


@dataclass(frozen=True, eq=False)
class DensityLimit:
    """A threshold on the mixture over the leading parameters (1999, section 4), and an ellipsoid for the others.

    Under one threshold on the product, many quiet minor modes would excuse a shape that lies between the classes.
    """

    mixture: Mixture
    log_threshold: float
    rest: Ellipsoid

    def contains(self, scores: Array, variances: Array) -> bool:
        lead = self.mixture.means.shape[1]
        likely = self.mixture.log_pdf(scores[None, :lead])[0] >= self.log_threshold
        return bool(likely) and self.rest.contains(scores[lead:], variances[lead:])

    def nearest(self, scores: Array, variances: Array) -> Array:
        lead = self.mixture.means.shape[1]
        climbed = self.mixture.climb(scores[:lead], self.log_threshold)
        return np.concatenate([climbed, self.rest.nearest(scores[lead:], variances[lead:])])
