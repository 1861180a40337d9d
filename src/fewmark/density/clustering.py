"""k-means, to seed the EM."""

import numpy as np

from fewmark.arrays import Array

_MOST_SAMPLES = 4000
_ROUNDS = 10


def cluster(views: Array, count: int, used: Array, rng: np.random.Generator) -> Array:
    """(B, N) labels from B independent runs, each on its own (N, d) view of the samples that it has `used` (B, N)."""
    some = rng.permutation(views.shape[1])[: max(_MOST_SAMPLES, 4 * count)]
    samples, used = views[:, some], used[:, some]
    centres, previous = _spread_centres(samples, count, used, rng), None
    for _ in range(_ROUNDS):
        labels = _nearest(samples, centres)
        if previous is not None and (labels == previous).all():
            break
        members = (labels[:, None] == np.arange(count)[:, None]) * used[:, None]
        sizes = members.sum(axis=2, keepdims=True)
        centres, previous = np.where(sizes > 0, members @ samples / np.maximum(sizes, 1), centres), labels
    return _nearest(views, centres)


def _nearest(samples: Array, centres: Array) -> Array:
    return (samples @ centres.mT - 0.5 * np.vecdot(centres, centres)[:, None]).argmax(axis=2)


def _spread_centres(samples: Array, count: int, used: Array, rng: np.random.Generator) -> Array:
    """Greedy k-means++: of a few samples drawn by squared distance from the centres so far, take the most useful."""
    runs = np.arange(len(samples))
    norms = np.vecdot(samples, samples)
    gaps, centres = np.full(used.shape, 4 * norms.max()), []
    for number in range(count):
        cumulative = np.cumsum(gaps * used, axis=1)
        draws = rng.random((len(samples), 4 if number else 1)) * cumulative[:, -1:]
        offers = samples[runs[:, None], (cumulative[:, None] < draws[..., None]).sum(axis=2)]
        distances = norms[:, None] - 2 * offers @ samples.mT + np.vecdot(offers, offers)[..., None]
        outcomes = np.clip(distances, 0, gaps[:, None])
        best = np.vecdot(outcomes, used[:, None]).argmin(axis=1)
        gaps = outcomes[runs, best]
        centres.append(offers[runs, best])
    return np.stack(centres, axis=1)
