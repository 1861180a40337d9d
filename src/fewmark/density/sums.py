"""Exact sums of many Gaussian kernels at many points.

A log kernel is linear in (x, |x|^2, 1), so a tile of them is one matrix product that stays in the cache.
"""

import numpy as np
import scipy

from fewmark.arrays import Array

_TILE_VALUES, _TILE_COLUMNS = 65_536, 1024
_LEAST_EXPONENT = -700  # exp takes nine times as long where it underflows


def log_kernel_sums(
    points: Array, centres: Array, widths: Array, counts: Array | float = 1.0, skip: Array | None = None
) -> Array:
    """(Q,) log of the sum of counts_i N(point; centre_i, width_i^2 I), without kernel `skip[q]` at point q."""
    sharpness = 0.5 / widths**2
    heights = np.log(counts) - centres.shape[1] * np.log(np.sqrt(2 * np.pi) * widths)
    tallest = heights.max()
    constants = heights - tallest - sharpness * np.vecdot(centres, centres)
    kernels = np.vstack([2 * sharpness * centres.T, -sharpness, constants])
    terms = np.column_stack([points, np.vecdot(points, points), np.ones(len(points))])
    symmetric = skip is None and np.ptp(widths) == np.ptp(heights) == 0 and np.array_equal(points, centres)
    sums = np.zeros(len(points))
    for first in range(0, len(centres), _TILE_COLUMNS):
        own, later = slice(first, first + _TILE_COLUMNS), slice(first + _TILE_COLUMNS, None)
        some = np.ascontiguousarray(kernels[:, own])
        if symmetric:  # each pair once
            sums[own] += _row_sums(terms[own], some)
            sums[later] += _row_sums(terms[later], some, column_sums=sums[own])
        else:
            sums += _row_sums(terms, some, None if skip is None else skip - first)
    logs = np.log(np.maximum(sums, 1e-300))
    for far in np.flatnonzero(sums < 1e-280):
        exponents = terms[far] @ kernels
        logs[far] = scipy.special.logsumexp(exponents if skip is None else np.delete(exponents, skip[far]))
    return logs + tallest


def _row_sums(terms: Array, kernels: Array, skip: Array | None = None, column_sums: Array | None = None) -> Array:
    """Of exp(terms @ kernels), whose columns' sums are added to `column_sums`."""
    columns = kernels.shape[1]
    step = max(min(_TILE_VALUES // columns, len(terms)), 1)
    space, ones, sums = np.empty((step, columns)), np.ones(max(step, columns)), np.empty(len(terms))
    for first in range(0, len(terms), step):
        rows = slice(first, first + step)
        tile = np.matmul(terms[rows], kernels, out=space[: len(sums[rows])])
        if np.count_nonzero(tile[0] < _LEAST_EXPONENT) > columns // 32:
            np.maximum(tile, _LEAST_EXPONENT, out=tile)
        np.exp(tile, out=tile)
        if skip is not None:
            inside = np.flatnonzero((skip[rows] >= 0) & (skip[rows] < columns))
            tile[inside, skip[rows][inside]] = 0
        sums[rows] = tile @ ones[:columns]
        if column_sums is not None:
            column_sums += ones[: len(tile)] @ tile
    return sums
