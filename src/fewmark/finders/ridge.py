"""Ridge regression that also gives, exactly and almost free, what it would have learnt without each fold."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from fewmark.arrays import Array


class Ridge(NamedTuple):
    weights: Array
    """(1 + folds, outputs, f + 1): from all rows, then without each fold. The bias is last."""
    residuals: Array
    """(rows, outputs); for a row in a fold, that of the weights without it."""


def fit_ridge(features: Array, targets: Array, penalty: Array, folds: Array, fold_count: int) -> Ridge:
    """Minimise mean |features w + bias - targets|^2 + w' penalty w.

    features: (rows, f) float32, overwritten. targets: (rows, outputs). folds: (rows,) ascending; -1 is in none.
    With whitened features Z, leaving out rows B turns their residuals r into (I - Z_B Z_B')^-1 r.
    """
    count, middle, level = len(features), features.mean(axis=0), targets.mean(axis=0)
    features -= middle
    gram = blas.ssyrk(1.0, features.T, beta=count, c=penalty, lower=True)
    factor = lapack.spotrf(gram, lower=True, overwrite_a=True, clean=False)[0]
    white = blas.strsm(1.0, factor, features.T, lower=True, overwrite_b=True).T
    solutions, levels = np.tile(targets.T @ white, (1 + fold_count, 1, 1)), np.tile(level, (1 + fold_count, 1))
    residuals = targets - level - white @ solutions[0].T
    edges = np.searchsorted(folds, np.arange(fold_count + 1)).tolist()
    for fold, (first, last) in enumerate(pairwise(edges), 1):
        if 0 < last - first < count:
            block = white[first:last]
            kept = np.float32(-1 / count) - block @ block.T
            kept.flat[:: len(kept) + 1] += 1
            residuals[first:last] = lapack.sposv(kept, residuals[first:last])[1]
            solutions[fold] -= residuals[first:last].T @ block
            levels[fold] -= residuals[first:last].sum(axis=0) / count
    weights = blas.strsm(1.0, factor, solutions.reshape(-1, len(middle)).T, lower=True, trans_a=True)
    weights = weights.T.reshape(solutions.shape)
    return Ridge(np.concatenate([weights, (levels - weights @ middle)[..., None]], axis=2), residuals)


def fit_dual_ridge(features: Array, targets: Array, ridge: float, folds: Array, fold_count: int) -> Array:
    """(1 + folds, f + 1) weights as above, for fewer rows than features and a ridge in mean squared lengths of a row.

    With K the regularised Gram matrix and a = K^-1 targets, leaving out rows B takes K^-1_B (K^-1_BB)^-1 a_B from a.
    """
    middle, level = features.mean(axis=0), np.float32(targets.mean())
    features -= middle
    gram = blas.ssyrk(1.0, features.T, trans=True, lower=True)
    gram[np.diag_indices(len(gram))] += ridge * (gram.trace() / len(gram) + 1e-6)
    unmixing = lapack.strtri(lapack.spotrf(gram, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True)[0]
    white = np.tile(unmixing @ (targets - level).astype(np.float32), (1 + fold_count, 1))
    for fold, (first, last) in enumerate(pairwise(np.searchsorted(folds, np.arange(fold_count + 1)).tolist()), 1):
        if 0 < last - first < len(gram):
            block = unmixing[:, first:last]
            white[fold] -= block @ lapack.sposv(block.T @ block, white[0] @ block)[1]
    weights = white @ unmixing @ features
    return np.column_stack([weights, level - weights @ middle])
