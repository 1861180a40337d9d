"""Labelling slips: mirrored specimens, swapped landmarks and outliers.

Every test compares a shape with the median shape, and every spread is a median too, so that slips do not hide
each other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from fewmark.arrays import Array
from fewmark.shape.median_fit import MedianFit, centred, fit_to_median, laid_over, median, sample

Pair = tuple[int, int]

_FLAT = 0.02
"""A shape thinner than this fraction of its size has no handedness to speak of."""
_LEAST_SPREAD = 0.004
"""Of the RMS radius. Differences this small are never slips, however well the other shapes agree."""
_MOST_SWAPS = 4


@dataclass(frozen=True)
class Suspect:
    """One thing to check in one shape."""

    index: int
    kind: Literal["mirrored", "swapped", "outlier"]
    landmarks: tuple[int, ...] = ()
    """The swapped pair, or an outlier's stray points; empty where the whole shape is meant."""

    def describe(self, specimen_name: str, landmark_names: Sequence[str]) -> str:
        names = [landmark_names[index] for index in self.landmarks]
        if self.kind == "mirrored":
            return f"{specimen_name}: is a mirror image of the others"
        if self.kind == "swapped":
            return f"{specimen_name}: landmarks {names[0]} and {names[1]} seem to be swapped"
        if not names:
            return f"{specimen_name}: is an outlier, far from the others in its whole shape"
        return f"{specimen_name}: is an outlier at landmark{'s' * (len(names) > 1)} {', '.join(names)}"


def mirrored(shapes: Array) -> Array:
    """(m,) of bool: which of `shapes` (m, n, d; NaN allowed) have the rarer handedness.

    In a tie the first shape is taken to be right. A shape too flat or too irregular to tell is never marked.
    """
    shapes = np.asarray(shapes, dtype=float)
    if len(shapes) < 2:
        return np.zeros(len(shapes), dtype=bool)
    return _minority(_undo_swaps(fit_to_median(shapes))[0])


def find_suspects(shapes: Array) -> list[Suspect]:
    """What deserves a second look in `shapes` (m, n, d; NaN allowed), in their order."""
    shapes = np.asarray(shapes, dtype=float)
    if len(shapes) < 2:
        return []
    fit, swaps = _undo_swaps(fit_to_median(shapes))
    flips = [Suspect(int(index), "mirrored") for index in np.flatnonzero(_minority(fit))]
    return sorted([*flips, *swaps, *_outliers(fit)], key=lambda suspect: suspect.index)


def _minority(fit: MedianFit) -> Array:
    """Taking the other hand adds 4 x thickness to the squared distance, which must dwarf the usual one."""
    dimensions = fit.shapes.shape[2]
    counts = np.isfinite(fit.errors).sum(axis=1)
    freedom = np.maximum(dimensions * (counts - dimensions - 1), 0.5)
    noise = np.maximum(fit.distances, median(fit.distances)) ** 2
    clear = (fit.thickness > _FLAT**2) & (4 * fit.thickness > (0.7 + 40 / freedom) * noise)
    if not clear.any():
        return clear
    usual = np.sign(fit.hands[clear].sum()) or fit.hands[clear][0]
    return clear & (fit.hands != usual)


def _undo_swaps(whole: MedianFit) -> tuple[MedianFit, list[Suspect]]:
    """The median fit of the shapes with their swapped pairs put right, and those pairs."""
    mended, swaps = whole.shapes.copy(), []
    if len(mended) < 3 or mended.shape[1] < 4:
        return whole, []
    fit, pending = whole, np.arange(len(mended))
    for _ in range(_MOST_SWAPS):
        found = dict(_best_swaps(fit, sample(whole.fitted)))
        if not found:
            break
        pending = pending[list(found)]
        for index, pair in zip(pending, found.values()):
            mended[index, list(pair)] = mended[index, list(pair[::-1])]
            swaps.append(Suspect(int(index), "swapped", pair))
        fit = laid_over(mended[pending], whole.reference)
    return fit_to_median(mended) if swaps else whole, swaps


def _best_swaps(fit: MedianFit, peers: Array) -> Iterator[tuple[int, Pair]]:
    """For each shape that has one, the convincing exchange that improves its fit most."""
    pairs = _candidate_pairs(fit)
    gains = _gains(fit, pairs)
    for index in np.flatnonzero((gains > 0).any(axis=1)):
        for choice in np.argsort(-gains[index])[:3]:
            first, second = sorted(pairs[index, choice].tolist())
            if gains[index, choice] > 0 and _is_swap(fit.shapes[index], (first, second), fit.reference, peers):
                yield int(index), (first, second)
                break


def _candidate_pairs(fit: MedianFit) -> Array:
    """(m, c, 2): the worst points, each with the landmark whose place it took; the most reversed neighbours in
    number; and the outermost points, whose exchange can turn the whole fit over."""
    reference, fitted = fit.reference, fit.fitted
    worst = np.argsort(-fit.errors, axis=1)[:, :8]
    strays = np.take_along_axis(fitted, worst[..., None], axis=1)
    places = [
        np.nan_to_num((reference**2).sum(axis=1) - 2 * stray @ reference.T, nan=np.inf).argmin(axis=1)
        for stray in strays.swapaxes(0, 1)
    ]
    backward = np.argsort(np.sum(np.diff(fitted, axis=1) * np.diff(reference, axis=0), axis=-1), axis=1)[:, :3]
    leverage = np.sum(np.linalg.svd(np.nan_to_num(reference), full_matrices=False)[0] ** 2, axis=1)
    outermost = np.array(list(combinations(np.argsort(-leverage)[:7], 2)))
    groups = [
        np.stack([worst, np.transpose(places)], axis=-1),
        np.stack([backward, backward + 1], axis=-1),
        np.broadcast_to(outermost, (len(fitted), *outermost.shape)),
    ]
    return np.concatenate(groups, axis=1)


def _gains(fit: MedianFit, pairs: Array) -> Array:
    """(m, c): how much each exchange raises the agreement with the reference, after turning the shape anew."""
    fitted = centred(fit.fitted, np.isfinite(fit.errors))[0]
    cross = fitted.mT @ np.nan_to_num(fit.reference)
    rows = np.arange(len(fitted))[:, None]
    mine = fit.fitted[rows, pairs[..., 0]] - fit.fitted[rows, pairs[..., 1]]
    theirs = fit.reference[pairs[..., 0]] - fit.reference[pairs[..., 1]]
    changed = cross[:, None] - np.nan_to_num(mine[..., :, None] * theirs[..., None, :])
    return np.linalg.svdvals(changed).sum(axis=-1) - np.linalg.svdvals(cross).sum(axis=-1)[:, None] - 1e-9


def _is_swap(shape: Array, pair: Pair, reference: Array, peers: Array) -> bool:
    """Whether the other shapes keep this pair firmly in one order, and the exchange gives an ordinary pair."""
    first, second = pair
    step = reference[first] - reference[second]
    length = np.linalg.norm(step)
    if length < 5 * _LEAST_SPREAD:
        return False
    spread = median(np.abs((peers[:, first] - peers[:, second]) @ step / length - length))
    if not length > (3 + 4 / len(peers)) * spread:
        return False
    exchanged = shape.copy()
    exchanged[[first, second]] = shape[[second, first]]
    before, after = laid_over(np.stack([shape, exchanged]), reference).fitted - reference
    return _local_misfit(after, pair, reference) < 0.45 * _local_misfit(before, pair, reference)


def _local_misfit(residuals: Array, pair: Pair, reference: Array) -> float:
    """How unlike any neighbour's the pair's residuals are. A part that has moved as a whole is not odd."""
    total = 0.0
    for index in pair:
        nearest = np.argsort(np.linalg.norm(reference - reference[index], axis=1))[:4].tolist()
        neighbours = list({*nearest, index - 1, index + 1} - {*pair, -1, len(reference)})
        usual = np.vstack([residuals[neighbours], np.zeros(reference.shape[1])])
        total += np.nanmin(np.linalg.norm(usual - residuals[index], axis=1))
    return total


def _outliers(fit: MedianFit) -> Iterator[Suspect]:
    errors, distances = fit.errors, fit.distances
    known = distances[np.isfinite(distances)]
    if len(known) < 4:
        return
    doubt = _doubt(len(known))
    lower, middle, upper = np.quantile(known, [0.25, 0.5, 0.75], method="lower")
    far = distances > max(3 * max(middle, _LEAST_SPREAD) * doubt, upper + 4 * (upper - lower))
    usual = np.maximum(median(errors), median(median(errors))).clip(min=_LEAST_SPREAD)
    excess = errors / usual
    stray = (excess > 7 * doubt) & (excess > 3 * median(excess.T)[:, None])
    for index in np.flatnonzero(far | stray.any(axis=1)):
        landmarks = np.flatnonzero(stray[index]).tolist()
        yield Suspect(int(index), "outlier", tuple(landmarks) if len(landmarks) <= 8 else ())


def _doubt(count: int) -> float:
    """A spread measured on few shapes, about their own median, comes out too small and is uncertain."""
    return 1 + 3 / count + 16 / count**2
