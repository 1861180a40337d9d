"""How many classes of shape the examples support, for the shape model and the analysis alike.

Several images of each of a few individuals cluster as classes do, but the next individual is in none of them.
"""

import numpy as np

from fewmark.arrays import Array
from fewmark.density import Mixture
from fewmark.geometry.spreading import far_apart, square_distances

_FEWEST, _MOST = 16, 1000
"""Fewer shapes never support classes; among more, there are enough individuals for the classes to be real."""
_SHUFFLES = 4
_MINOR_MODES = 6
"""Later ones are mostly noise, which differs between repeats too."""
_NEARER = 0.8
_LEAST_MINOR_SHARE = 0.05
"""Of the variance. With less, the minor modes may only be the bend of a curve that the shapes lie along."""


def class_mixture(
    scores: Array, lead: int, count: int | None = None, error: float | None = None, smoothing: str | None = None
) -> Mixture:
    """Over the first `lead` columns of (m, t) scores. The other arguments are those of `Mixture.fit`.

    By default the classes are counted on one shape for each individual, since repeats would vouch for each other when
    one is left out.
    """
    if not (count or error) and (rows := individuals(scores, lead)) is not None:
        count = len(Mixture.fit(scores[rows, :lead], smoothing=smoothing).weights)
    return Mixture.fit(scores[:, :lead], count, error=error, smoothing=smoothing)


def individuals(scores: Array, lead: int) -> Array | None:
    """The rows of one shape for each individual; None if there are no repeats, or only exact copies.

    scores: (m, t), of which a mixture covers the first `lead`. Members of a class share only those. Repeats share the
    minor scores too, so most have a neighbour there nearer than chance allows, which shuffling each mode measures.
    """
    rows = np.sort(np.unique(scores.round(9), axis=0, return_index=True)[1])
    minor = scores[rows, lead : lead + _MINOR_MODES]
    if not _FEWEST <= len(rows) <= _MOST or np.sum(minor**2) <= _LEAST_MINOR_SHARE * np.sum(scores[rows] ** 2):
        return None
    rng = np.random.default_rng(0)
    chance = float(np.median([_nearest_distances(rng.permuted(minor, axis=0)) for _ in range(_SHUFFLES)]))
    if np.median(_nearest_distances(minor)) >= _NEARER * chance:
        return None
    return rows[far_apart(minor, len(minor), chance)]


def _nearest_distances(rows: Array) -> Array:
    squares = square_distances(rows, rows)
    np.fill_diagonal(squares, np.inf)
    return np.sqrt(np.maximum(squares.min(axis=1), 0))
