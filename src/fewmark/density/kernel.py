"""Kernel density estimation with the data's own covariance (Cootes & Taylor 1999, section 3.2)."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from fewmark.arrays import Array
from fewmark.density.samples import Seed, Whitening, as_points, as_samples
from fewmark.density.sums import log_kernel_sums
from fewmark.errors import FewmarkError

_PAIRS_PER_TRIAL = 4_000_000
_ORIGIN = 100.0
"""Brent's tolerance is relative. So far from 0, it is all but absolute."""


@dataclass(frozen=True, eq=False)
class KernelDensity:
    """p(x) = mean over i of N(x; x_i, (h lambda_i)^2 S), with S the samples' covariance (eq. 3)."""

    samples: Array
    """(N, d)"""
    bandwidth: float
    """h"""
    factors: Array
    """(N,) the local factors lambda_i; all 1 for the fixed kernel of eq. 2."""
    whitening: Whitening

    @classmethod
    def fit(
        cls, samples: ArrayLike, bandwidth: float | None = None, *, adaptive: bool = True, pilot: int = 5000
    ) -> "KernelDensity":
        """Estimate the density of (N, d) samples.

        bandwidth: h; by default the one under which left-out samples are likeliest.
        adaptive: widen the kernels where samples are sparse (section 3.2.1).
        pilot: the most samples in the first estimate, which only sets those widths. Four times as many choose h.
        """
        samples = as_samples(samples)
        whitening = Whitening.fit(samples)
        white = whitening(samples)
        if bandwidth is None:
            some = white[_some(len(white), 4 * pilot)]
            bandwidth = _cross_validated_bandwidth(some) * _narrowing(len(some), white)
        elif not 0 < bandwidth < np.inf:
            raise FewmarkError(f"The bandwidth must be a positive number, not {bandwidth}.")
        factors = _local_factors(white, bandwidth, pilot) if adaptive else np.ones(len(white))
        return cls(samples, float(bandwidth), factors, whitening)

    @property
    def widths(self) -> Array:
        """(N,) h lambda_i"""
        return self.bandwidth * self.factors

    @property
    def covariance(self) -> Array:
        """(d, d) S"""
        return self.whitening.root @ self.whitening.root.T

    def log_pdf(self, points: ArrayLike) -> Array:
        """The exact log density at (..., d) points."""
        points, shape = as_points(points, self.samples.shape[1])
        logs = log_kernel_sums(self.whitening(points), self.whitening(self.samples), self.widths)
        return (logs - np.log(len(self.samples)) - self.whitening.log_volume).reshape(shape)

    def sample(self, count: int, seed: Seed = None) -> Array:
        """(count, d) draws, spread over the kernels as evenly as `count` allows."""
        rng = np.random.default_rng(seed)
        chosen = rng.permutation(np.resize(rng.permutation(len(self.samples)), count))
        steps = rng.standard_normal((count, self.samples.shape[1])) * self.widths[chosen, None]
        return self.samples[chosen] + steps @ self.whitening.root.T


def _some(count: int, most: int) -> Array:
    """At most `most` of `count` indices, the same ones each time."""
    return np.arange(count) if count <= most else np.random.default_rng(0).choice(count, most, replace=False)


def _narrowing(count: int, samples: Array) -> float:
    """The best bandwidth for all `samples` over the best for `count` of them, by the asymptotic law."""
    return (count / len(samples)) ** (1 / (samples.shape[1] + 4))


def _cross_validated_bandwidth(white: Array) -> float:
    """Copies of a sample are left out with it, or they would drive the bandwidth to zero."""
    rows = np.ascontiguousarray(white.round(9) + 0.0).view(f"V{white.itemsize * white.shape[1]}")
    _, firsts, counts = np.unique(rows, return_index=True, return_counts=True)
    order = firsts.argsort()
    distinct, counts = white[firsts[order]], counts[order]
    left_out = _some(len(distinct), max(200, _PAIRS_PER_TRIAL // len(distinct)))

    scott = len(white) ** (-1 / (white.shape[1] + 4))  # the rule for normal samples, from which the search starts

    @cache
    def cost(step: float) -> float:
        widths = np.full(len(distinct), scott * np.exp(step - _ORIGIN))
        return -float(counts[left_out] @ log_kernel_sums(distinct[left_out], distinct, widths, counts, left_out))

    return scott * float(
        np.exp(scipy.optimize.brent(cost, brack=(_ORIGIN, _ORIGIN - 0.4), tol=0.02 / _ORIGIN) - _ORIGIN)
    )


def _local_factors(white: Array, bandwidth: float, most: int) -> Array:
    """lambda_i = (p(x_i) / g)^(-1/2), with g the geometric mean of the pilot estimate p at the samples."""
    count, dimensions = white.shape
    chosen = _some(count, most)
    width = bandwidth / _narrowing(len(chosen), white)
    logs = log_kernel_sums(white, white[chosen], np.full(len(chosen), width))
    # A sample that is not in the pilot counts its own kernel too, as the others do.
    others = np.delete(np.arange(count), chosen)
    logs[others] = np.logaddexp(logs[others], -dimensions * np.log(np.sqrt(2 * np.pi) * width))
    return np.exp(-0.5 * (logs - logs.mean()))
