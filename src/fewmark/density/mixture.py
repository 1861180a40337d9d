"""A mixture of Gaussians (Cootes & Taylor 1999, sections 3.3 and 4.1)."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np
import scipy
from numpy.typing import ArrayLike

from fewmark.arrays import Array
from fewmark.density.em import Components
from fewmark.density.fitting import SMOOTHINGS, Fitter
from fewmark.density.samples import Seed, Whitening, as_points, as_samples
from fewmark.errors import FewmarkError

_BLOCK = 4096
_MARGIN = 1e-6  # so that rounding cannot put a point back under the threshold


@dataclass(frozen=True, eq=False)
class Mixture:
    """p(x) = sum over j of w_j N(x; mu_j, S_j) (eq. 4)."""

    weights: Array
    """(K,)"""
    means: Array
    """(K, d)"""
    covariances: Array
    """(K, d, d)"""

    @classmethod
    def fit(
        cls,
        samples: ArrayLike,
        components: int | None = None,
        *,
        error: float | None = None,
        smoothing: str | None = None,
        start: "Mixture | None" = None,
        iterations: int = 100,
        tolerance: float = 1e-3,
        seed: Seed = 0,
    ) -> "Mixture":
        """Fit (N, d) samples by EM, seeded by k-means or by `start`.

        components: by default as many as left-out samples support. One is always the samples' plain Gaussian.
        error: instead, take enough components to come within this many nats of the adaptive kernel estimate.
        smoothing: "paper" widens each sample by its kernel in the M-step (appendix A; the default). "draws" fits
            draws from the kernel estimate, and so tends to it (the default with `error`). "none" is plain EM.
        tolerance: stop when the mean log likelihood changes by less.
        """
        samples = as_samples(samples)
        smoothing = smoothing or ("paper" if error is None else "draws")
        components = components if start is None else len(start.weights)
        _check(len(samples), components, error, smoothing)
        frame = Whitening.fit(samples)
        fitter = Fitter(samples, frame, smoothing, iterations, tolerance, np.random.default_rng(seed))
        if error is not None:
            fitted = fitter.within(error)
        elif components is None:
            fitted = fitter.pruned(fitter.fit(fitter.supported_count()))
        else:
            fitted = fitter.fit(components, start._whitened(frame) if start else None)
        weights, means, covariances = (part[0][fitted.weights[0] > 1e-12] for part in fitted)
        return cls(weights, frame.undo(means), frame.root @ covariances @ frame.root.T)

    def _whitened(self, frame: Whitening) -> Components:
        covariances = frame.inverse @ self.covariances @ frame.inverse.T
        return Components(self.weights[None], frame(self.means)[None], covariances[None])

    @cached_property
    def _roots(self) -> Array:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def _inverse_roots(self) -> Array:
        return np.linalg.inv(self._roots)

    @cached_property
    def _log_heights(self) -> Array:
        return np.log(self.weights) - np.log(np.sqrt(2 * np.pi) * self._roots.diagonal(axis1=1, axis2=2)).sum(axis=1)

    def _standardised(self, points: Array) -> Array:
        """(K, d, Q)"""
        return self._inverse_roots @ (points.T - self.means[..., None])

    def _log_parts(self, points: ArrayLike) -> Array:
        """(..., K) log w_j N(x; mu_j, S_j)"""
        points, shape = as_points(points, self.means.shape[1])
        blocks = np.array_split(points, len(points) // _BLOCK + 1)
        distances = np.hstack([(self._standardised(block) ** 2).sum(axis=1) for block in blocks])
        return (self._log_heights - 0.5 * distances.T).reshape(*shape, len(self.weights))

    def log_pdf(self, points: ArrayLike) -> Array:
        """The log density at (..., d) points."""
        return scipy.special.logsumexp(self._log_parts(points), axis=-1)

    def responsibilities(self, points: ArrayLike) -> Array:
        """(..., K) the probability that each point came from each component."""
        return scipy.special.softmax(self._log_parts(points), axis=-1)

    def gradient(self, points: ArrayLike) -> Array:
        """(..., d) the gradient of the log density."""
        points, shape = as_points(points, self.means.shape[1])
        pulls = -self._inverse_roots.mT @ self._standardised(points)
        return np.einsum("qk,kdq->qd", self.responsibilities(points), pulls).reshape(*shape, points.shape[1])

    def sample(self, count: int, seed: Seed = None) -> Array:
        """(count, d) draws."""
        rng = np.random.default_rng(seed)
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        draws = rng.standard_normal((count, self.means.shape[1]))
        for number, (mean, root) in enumerate(zip(self.means, self._roots)):
            draws[chosen == number] = mean + draws[chosen == number] @ root.T
        return draws

    def threshold(self, share: float = 0.99, seed: Seed = 0) -> float:
        """The log density that `share` of the mixture's own draws reach (section 4)."""
        return float(np.quantile(self.log_pdf(self.sample(10_000, seed)), 1 - share))

    def climb(self, point: Array, threshold: float) -> Array:
        """A point near `point` (d,) whose log density reaches `threshold`, by gradient ascent (section 4.1).

        Ascent can stall on a low peak, or slide along a ridge, so straight lines to the means are tried as well.
        """
        if self.log_pdf(point[None])[0] >= threshold:
            return point
        lines = point + np.linspace(0, 1, 65)[:, None, None] * (self.means - point)
        trials = np.vstack([self._ascend(point, threshold + _MARGIN), *lines])
        heights = self.log_pdf(trials)
        passing = trials[heights >= min(threshold + _MARGIN, heights.max())]
        return passing[np.linalg.norm(passing - point, axis=1).argmin()]

    def _ascend(self, point: Array, threshold: float) -> Array:
        height, caution = self.log_pdf(point[None])[0], 1.0
        for _ in range(200):
            slope = self.gradient(point[None])[0]
            steepness = np.linalg.norm(slope)
            if height >= threshold or steepness == 0 or caution < 1e-3:
                break
            # Far enough to clear the threshold if the slope held, but never past the nearest component's mean.
            length = min((threshold - height + 0.01) / steepness, np.linalg.norm(self.means - point, axis=1).min())
            trial = point + caution * length * slope / steepness
            if (reached := self.log_pdf(trial[None])[0]) > height:
                point, height, caution = trial, reached, min(2 * caution, 1.0)
            else:
                caution /= 2
        return point


def _check(count: int, components: int | None, error: float | None, smoothing: str) -> None:
    if smoothing not in SMOOTHINGS:
        raise FewmarkError(f"There is no smoothing called {smoothing!r}. Choose from {', '.join(SMOOTHINGS)}.")
    if components is not None and error is not None:
        raise FewmarkError("Give either the number of components or the error that they must reach, not both.")
    if components is not None and not (isinstance(components, Integral) and 1 <= components <= count):
        raise FewmarkError(f"{count} samples can have from 1 to {count} components, not {components}.")
    if error is not None and not error > 0:
        raise FewmarkError(f"The mixture's error must be a positive number, not {error}.")
