"""Fitting a mixture to samples or to their kernel estimate, and choosing its number of components."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewmark.arrays import Array
from fewmark.density import em
from fewmark.density.clustering import cluster
from fewmark.density.kernel import KernelDensity
from fewmark.density.samples import Whitening
from fewmark.errors import FewmarkError

SMOOTHINGS = ("paper", "draws", "none")
_LADDER = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_MANY = 2000
_DRAWS = 20_000


@dataclass(frozen=True, eq=False)
class Fitter:
    """What fits of different sizes to the same samples share. Components are in the whitened frame."""

    samples: Array
    whitening: Whitening
    smoothing: str
    iterations: int
    tolerance: float
    rng: np.random.Generator

    @cached_property
    def kernel(self) -> KernelDensity:
        return KernelDensity.fit(self.samples, pilot=_MANY if len(self.samples) <= _MANY else _MANY // 4)

    @cached_property
    def _plain(self) -> em.Terms:
        return em.Terms(self.whitening(self.samples), np.zeros(len(self.samples)))

    @cached_property
    def _terms(self) -> em.Terms:
        return self._plain if self.smoothing == "none" else em.Terms(self._plain.samples, self.kernel.widths**2)

    def fit(self, count: int, start: em.Components | None = None) -> em.Components:
        """One run (B = 1) of `count` components."""
        everything = np.ones((1, len(self.samples)))
        if self.smoothing == "draws" and count == len(self.samples):
            return em.from_labels(self._terms, np.arange(count)[None], count, everything)
        if start is None:
            start = self._best_runs(count, everything, starts=8 if len(self.samples) <= _MANY else 1)
        else:
            start = em.iterate(self._terms, start, everything, self.iterations, self.tolerance)
        return self._fit_draws(start) if self.smoothing == "draws" and count > 1 else start

    def pruned(self, fitted: em.Components) -> em.Components:
        """Refitted without components that hold under two samples. Wide kernels let one starve its neighbours."""
        while not (kept := fitted.weights[0] * len(self.samples) > 1.5).all():
            fitted = self.fit(
                int(kept.sum()), em.Components(*(part[:, kept] for part in fitted)) if kept.sum() > 1 else None
            )
        return fitted

    def _fit_draws(self, start: em.Components) -> em.Components:
        """Plain EM on draws from the kernel estimate. Their noise costs about parameters / (2 draws) nats."""
        parameters = start.means.size + start.covariances.size
        count = max(int(np.clip(200 * parameters, _DRAWS, 10 * _DRAWS)), len(self.samples))
        terms = em.Terms(self.whitening(self.kernel.sample(count, self.rng)), np.zeros(count))
        return em.iterate(terms, start, np.ones((1, count)), self.iterations, self.tolerance / 10)

    def _best_runs(self, count: int, used: Array, starts: int, haste: int = 1) -> em.Components:
        """For each row of `used`, the likeliest of several runs. One component takes T = 0: the plain Gaussian."""
        if count == 1:
            return em.from_labels(self._plain, np.zeros(used.shape), 1, used)
        repeated = np.repeat(used, starts, axis=0)
        # Whitening squeezes the very direction in which classes lie apart, but the raw units may be unrelated.
        raw = self.samples - self.whitening.centre
        views = np.stack([(raw, self._plain.samples)[run % starts % 2] for run in range(len(repeated))])
        seeds = em.from_labels(self._terms, cluster(views, count, repeated, self.rng), count, repeated)
        runs = em.iterate(self._terms, seeds, repeated, -(-self.iterations // haste), self.tolerance * haste)
        if starts == 1:
            return runs
        scores = np.vecdot(em.log_likelihoods(self._terms, runs), repeated).reshape(-1, starts)
        best = scores.argmax(axis=1) + starts * np.arange(len(used))
        return em.Components(*(part[best] for part in runs))

    def supported_count(self) -> int:
        """The fewest components under which left-out samples are about as likely as under any number.

        That is one, unless more beat it by two standard errors. Copies of a sample are left out together.
        """
        _, firsts, groups = np.unique(self.samples, axis=0, return_index=True, return_inverse=True)
        most = len(firsts) // (2 * self.samples.shape[1] + 4)
        if most < 2:
            return 1
        fold_count = int(np.clip(1000 // len(firsts), 5, min(len(firsts), 20)))  # small sets can spare few samples
        folds = (self.rng.permutation(len(firsts)) % fold_count)[groups.ravel()]
        used = (folds != np.arange(fold_count)[:, None]).astype(float)
        scores: dict[int, Array] = {}
        for count in (1, *(count for count in _LADDER if count <= most)):
            runs = self._best_runs(count, used, starts=4 if len(self.samples) <= _MANY else 1, haste=10)
            scores[count] = em.log_likelihoods(self._plain, runs)[folds[firsts], firsts]
            best = max(scores, key=lambda count: scores[count].mean())
            if sum(count > best for count in scores) == 3:
                break
        better = [count for count in scores if _beats(scores[count], scores[1], 2)]
        best = max(better, key=lambda count: scores[count].mean(), default=1)
        return min((count for count in better if not _beats(scores[best], scores[count], 1)), default=1)

    def within(self, error: float) -> em.Components:
        """A fit within `error` nats of the kernel estimate, by Kullback-Leibler divergence, with few components."""
        draws = self.kernel.sample(_DRAWS, self.rng)
        terms = em.Terms(self.whitening(draws), np.zeros(_DRAWS))
        target = self.kernel.log_pdf(draws).mean() + self.whitening.log_volume
        fits, errors = {}, {}

        def is_close(count: int) -> bool:
            fits[count] = self.fit(count)
            errors[count] = target - em.log_likelihoods(terms, fits[count]).mean()
            return errors[count] <= error

        most = min(len(self.samples), _LADDER[-1])
        count = _first(is_close, most)
        if count is None:
            best = min(errors, key=errors.__getitem__)
            raise FewmarkError(
                f"No mixture of up to {most} components comes within {error:g} of the kernel estimate. The nearest, "
                f"with {best}, is {errors[best]:.3g} away. Allow a larger error"
                + ("." if self.smoothing == "draws" else ", or use the smoothing 'draws'.")
            )
        return fits[count]


def _beats(scores: Array, rival: Array, standard_errors: float) -> bool:
    gains = scores - rival
    return bool(gains.mean() > standard_errors * gains.std(ddof=1) / np.sqrt(len(gains)))


def _first(passes: Callable[[int], bool], most: int) -> int | None:
    """The least count from 1 to `most` that passes, by doubling and then halving."""
    low, high = 0, 1
    while not passes(high):
        if high == most:
            return None
        low, high = high, min(2 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if passes(middle) else (middle, high)
    return high
