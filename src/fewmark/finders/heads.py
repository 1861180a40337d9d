"""A small head that turns a grid of tokens into a heat map for each landmark.

It is a ridge regression onto a bump, from a token's leading principal components, those of its eight neighbours, and,
where examples are many, their likeness to stored prototypes, which is not linear. Being in closed form, it gives the
head that would have been learnt without each fold at little cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fewmark.arrays import Array
from fewmark.features.protocol import lattice

_MOST_ROWS = 12_000
"""Tokens from which the components and prototypes are chosen."""
_WHITENING = 0.15
"""Components are divided by this power of their variance."""
_NEIGHBOURS_WEIGHT, _LIKENESS_WEIGHT, _LEAST_LIKENESS = 0.7, 90.0, 0.1


@dataclass(frozen=True, kw_only=True)
class HeadSettings:
    """Lengths are in tokens."""

    components: int = 384
    context: int = 64
    """Of the components, how many are read at the neighbours too."""
    prototypes: int = 1200
    prototypes_from: int = 8
    """The number of examples from which they help."""
    split: int = 2
    """Each token answers for this many places along each axis."""
    bump: float = 0.5
    """The width of the response that is wanted."""
    ridge: float = 0.5
    background: float = 0.3
    """The weight of a token far from every landmark, which is easy."""


class Copy(NamedTuple):
    """One view of an example."""

    tokens: Array
    """(rows, columns, length)"""
    points: Array
    """(k, 2) in tokens from the middle; NaN where a landmark has no label, and so should get no response."""
    fold: int


@dataclass(frozen=True, eq=False)
class Embedding:
    centre: Array
    """(length,)"""
    axes: Array
    """(length, components) float16, the leading ones first."""
    context: int
    prototypes: Array
    """(9 x context, p) float16 unit vectors; there may be none."""

    @property
    def length(self) -> int:
        return self.axes.shape[1] + 8 * self.context + self.prototypes.shape[1] + 1

    def __call__(self, tokens: Array) -> Array:
        """(rows x columns, length) features, which end in a 1."""
        axes, prototypes = self._single
        scores = ((tokens.reshape(-1, len(axes)) - self.centre) @ axes).reshape(*tokens.shape[:2], -1)
        padded = np.pad(scores[..., : self.context], ((1, 1), (1, 1), (0, 0)))
        around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1)).reshape(-1, 9 * self.context)
        cosines = around @ prototypes / (np.linalg.norm(around, axis=1, keepdims=True) + 1e-6)
        likeness = _LIKENESS_WEIGHT * np.maximum(cosines - _LEAST_LIKENESS, 0) ** 2
        rest = scores.reshape(len(around), -1)[:, self.context :]
        return np.hstack([_NEIGHBOURS_WEIGHT * around, rest, likeness, np.ones((len(around), 1), np.float32)])

    @cached_property
    def _single(self) -> tuple[Array, Array]:
        return self.axes.astype(np.float32), self.prototypes.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Head:
    embedding: Embedding
    weights: Array
    """(embedding's length, split, split, k) float32"""

    def __call__(self, tokens: Array) -> Array:
        """(k, split x rows, split x columns) maps, which are about 1 at a landmark of an example."""
        (rows, columns, _), (length, split, _, count) = tokens.shape, self.weights.shape
        maps = (self.embedding(tokens) @ self.weights.reshape(length, -1)).reshape(rows, columns, split, split, count)
        return maps.transpose(4, 0, 2, 1, 3).reshape(count, rows * split, columns * split)


def train_heads(copies: Sequence[Copy], settings: HeadSettings, examples: int, folds: int) -> list[Head]:
    """The head of all the copies, and then one without each fold."""
    embedding = _embedding(copies, settings, settings.prototypes * (examples >= settings.prototypes_from))
    length, shape = embedding.length, (settings.split, settings.split, len(copies[0].points))
    # For each fold, and last for none: sums of features times features, targets, and the targets' tips.
    grams = np.zeros((folds + 1, length, length), np.float32)
    crosses, tips = np.zeros((2, folds + 1, length, np.prod(shape)), np.float32)
    for copy in copies:
        features, targets = embedding(copy.tokens), _bumps(copy, settings.bump, settings.split)
        roots = np.sqrt(settings.background + (1 - settings.background) * _nearness(copy, 2.0))[:, None]
        tips[copy.fold] += features.T @ np.square(targets**2)
        features *= roots
        grams[copy.fold] += features.T @ features
        crosses[copy.fold] += features.T @ (targets * roots)
    heads, totals = [], [sums.sum(axis=0) for sums in (grams, crosses, tips)]
    for left_out in [(0, 0, 0), *zip(grams[:folds], crosses, tips)]:
        gram, cross, tip = (total - part for total, part in zip(totals, left_out))
        gram[np.diag_indices(length - 1)] += settings.ridge * gram[-1, -1]
        weights = cho_solve(cho_factor(gram, overwrite_a=True, check_finite=False), cross, check_finite=False)
        heights, masses = (part.reshape(-1, shape[2]).sum(axis=0) for part in (weights * tip, tip[-1]))
        heads.append(Head(embedding, weights.reshape(length, *shape) * (masses / (heights + 1e-3)).clip(0)))
    return heads


def _embedding(copies: Sequence[Copy], settings: HeadSettings, prototypes: int) -> Embedding:
    """The components are those of the tokens near landmarks above all."""
    rng, length = np.random.default_rng(0), copies[0].tokens.shape[2]
    skip = 1 + sum(copy.tokens.size for copy in copies) // (length * _MOST_ROWS)
    rows = np.concatenate([copy.tokens.reshape(-1, length)[::skip] for copy in copies], dtype=np.float32)
    centre = rows.mean(axis=0)
    rows -= centre
    rows *= np.sqrt(np.concatenate([_nearness(copy, 1.5)[::skip] for copy in copies]) + 0.15)[:, None]
    values, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
    values, vectors = values[::-1][: settings.components].clip(1e-6 * values[-1] + 1e-12), vectors[:, ::-1]
    axes = vectors[:, : len(values)] * values**-_WHITENING / np.sqrt(np.mean(values ** (1 - 2 * _WHITENING)))
    context = min(settings.context, len(values))
    linear = Embedding(centre, axes.astype(np.float16), context, np.zeros((9 * context, 0), np.float16))
    chosen = [np.zeros((0, 9 * context), np.float32)]
    for copy in copies if prototypes else ():
        odds = _nearness(copy, 1.0).astype(float) + 0.01
        picked = rng.choice(len(odds), -(-prototypes // len(copies)), replace=False, p=odds / odds.sum())
        chosen.append(linear(copy.tokens)[picked, : 9 * context])
    basis = np.concatenate(chosen)
    return Embedding(
        centre, linear.axes, context, (basis.T / (np.linalg.norm(basis, axis=1) + 1e-6)).astype(np.float16)
    )


def _bumps(copy: Copy, width: float, split: int = 1) -> Array:
    """(rows x columns, split x split x k)"""
    within = (np.indices((split, split)).reshape(2, -1)[::-1].T + 0.5) / split - 0.5
    places = (lattice(np.array(copy.tokens.shape[1::-1]) // 2)[:, None] + within).astype(np.float32)
    squares = np.sum((places[:, :, None] - copy.points.astype(np.float32)) ** 2, axis=3)
    return np.nan_to_num(np.exp(np.maximum(squares / (-2 * width**2), -15))).reshape(len(places), -1)


def _nearness(copy: Copy, width: float) -> Array:
    return _bumps(copy, width).max(axis=1)
