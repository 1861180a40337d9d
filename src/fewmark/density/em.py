"""The modified EM of Cootes & Taylor 1999, appendix A, on whitened samples, where T_i is a multiple of I.

A log Gaussian is linear in the terms (1, x, x x^T), and the M-step needs only their weighted sums, so each step is
one matrix product. Arrays lead with an axis of B independent runs: restarts and folds cost one loop between them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array

_BLOCK_VALUES = 80_000
_MOST_KEPT_VALUES = 20_000_000
_RIDGE = 1e-9


class Components(NamedTuple):
    """(B, K) weights, (B, K, d) means and (B, K, d, d) covariances."""

    weights: Array
    means: Array
    covariances: Array


@cache
def _pairs(dimensions: int) -> tuple[Array, ...]:
    return tuple(np.triu_indices(dimensions))


@dataclass(frozen=True, eq=False)
class Terms:
    """Samples as the rows 1, x, the upper triangle of x x^T, and t_i, a block of columns at a time."""

    samples: Array
    """(N, d)"""
    blur: Array
    """(N,) with T_i = blur_i I"""

    def __iter__(self) -> Iterator[tuple[slice, Array]]:
        if len(self.samples) * self._height <= _MOST_KEPT_VALUES:
            return iter(self._kept)
        return self._blocks(repeat(np.empty((self._height, self._step))))

    @property
    def _height(self) -> int:
        return 2 + self.samples.shape[1] + len(_pairs(self.samples.shape[1])[0])

    @property
    def _step(self) -> int:
        return min(max(_BLOCK_VALUES // self._height, 64), 2048, len(self.samples))

    @cached_property
    def _kept(self) -> list[tuple[slice, Array]]:
        return list(self._blocks(np.empty((-(-len(self.samples) // self._step), self._height, self._step))))

    def _blocks(self, spaces: Iterable[Array]) -> Iterator[tuple[slice, Array]]:
        dimensions = self.samples.shape[1]
        for first, space in zip(range(0, len(self.samples), self._step), spaces):
            block = slice(first, first + self._step)
            values = space[:, : len(self.blur[block])]
            x, row = values[1 : 1 + dimensions], 1 + dimensions
            values[0], x[:], values[-1] = 1, self.samples[block].T, self.blur[block]
            for axis in range(dimensions):
                row += len(np.multiply(x[axis], x[axis:], out=values[row : row + dimensions - axis]))
            yield block, values


def from_labels(terms: Terms, labels: Array, count: int, used: Array) -> Components:
    """The M-step for (B, N) hard labels; `used` (B, N) says which samples each run may see."""
    classes = np.arange(count)[:, None]
    sums = sum(((labels[:, None, block] == classes) * used[:, None, block]) @ values.T for block, values in terms)
    return _maximised(np.asarray(sums), terms.samples.shape[1])


def iterate(terms: Terms, start: Components, used: Array, iterations: int, tolerance: float) -> Components:
    """EM, until no run's mean log likelihood changes by `tolerance`."""
    components, previous = start, np.inf
    for _ in range(iterations):
        coefficients = _coefficients(components)
        sums, total = np.zeros_like(coefficients), np.zeros(len(used))
        for block, values in terms:
            shares, scale, logs = _expected(coefficients, values)
            shares *= (used[:, block] / scale)[:, None]
            sums += shares @ values.T
            total += np.vecdot(logs, used[:, block])
        components = _maximised(sums, terms.samples.shape[1])
        mean = total / sums[..., 0].sum(axis=1)
        if np.abs(mean - previous).max() < tolerance:
            break
        previous = mean
    return components


def log_likelihoods(terms: Terms, components: Components) -> Array:
    """(B, N)"""
    coefficients = _coefficients(components)
    return np.hstack([_expected(coefficients, values)[2] for _, values in terms])


def _expected(coefficients: Array, values: Array) -> tuple[Array, Array, Array]:
    """Eq. 6: its (B, K, N) numerators and (B, N) denominators, up to a factor, and the (B, N) log densities."""
    shares = coefficients @ values
    peak = shares.max(axis=1)
    shares -= peak[:, None]
    np.exp(np.maximum(shares, -300, out=shares), out=shares)  # nearer to underflow, arithmetic is far slower
    scale = shares.sum(axis=1)
    return shares, scale, np.log(scale) + peak


def _coefficients(components: Components) -> Array:
    """(B, K, terms), which give log w_j N(x; mu_j, S_j) from a sample's terms."""
    weights, means, covariances = components
    dimensions = means.shape[-1]
    rows, columns = _pairs(dimensions)
    precisions = np.linalg.inv(covariances)
    linear = np.vecdot(precisions, means[..., None, :])
    normaliser = np.linalg.slogdet(covariances)[1] + dimensions * np.log(2 * np.pi)
    constant = (np.log(weights) - 0.5 * (normaliser + np.vecdot(linear, means)))[..., None]
    quadratic = precisions[..., rows, columns] * np.where(rows == columns, -0.5, -1)
    return np.concatenate([constant, linear, quadratic, np.zeros_like(constant)], axis=-1)


def _maximised(sums: Array, dimensions: int) -> Components:
    """Eqs. 7 and 8, from the (B, K, terms) weighted sums."""
    rows, columns = _pairs(dimensions)
    masses = sums[..., 0] + 1e-30
    averages = sums / masses[..., None]
    means = averages[..., 1 : 1 + dimensions]
    moments = np.empty((*means.shape, dimensions))
    moments[..., rows, columns] = moments[..., columns, rows] = averages[..., 1 + dimensions : -1]
    blur = (averages[..., -1, None, None] + _RIDGE) * np.eye(dimensions)
    covariances = moments - means[..., :, None] * means[..., None, :] + blur
    return Components(masses / masses.sum(axis=-1, keepdims=True), means, covariances)
