"""Whether an object is its own mirror image. If so, every example is worth two, and its sides must never swap."""

from collections.abc import Sequence

import numpy as np

from fewmark.arrays import Array
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import Pose, diagonal, fit_pose
from fewmark.image.features import Descriptor, ball

_MOST_POINTS = 400
_MOST_MISFIT = 0.06
"""Of the diagonal, between the mean shape and its mirror image."""
_LEVEL = 64
_LEAST_LIKENESS = 0.6


def partners(examples: Sequence[Example], mean: Array) -> Array | None:
    """(n,) the landmark that takes each one's place in a mirror image, if both shape and appearance are symmetric."""
    if len(mean) > _MOST_POINTS:
        return None
    found = {tuple(order): order for order in _pairings(mean)}
    scored = [(_likeness(examples[:10], mean, order), order) for order in found.values()]
    likeness, order = max(scored, key=lambda pair: pair[0], default=(0.0, None))
    return order if likeness > _LEAST_LIKENESS else None


def mirror_image(example: Example, order: Array, mean: Array, scaling: bool = True) -> Example:
    points = example.points[order]
    pose = fit_pose(mean, points, None, scaling, not example.pose.mirrored)
    return Example(example.pyramid, points, example.known[order], pose, example.fold)


def _pairings(mean: Array) -> list[Array]:
    """Reflect about several axes, and match and align in turn from each."""
    from scipy.optimize import linear_sum_assignment

    angles = np.arange(12) * np.pi / 12
    normals = np.stack([np.cos(angles), np.sin(angles)], 1) if mean.shape[1] == 2 else np.linalg.svd(mean)[2]
    found, size = [], diagonal(mean)
    for normal in normals:
        mirrored = mean - 2 * np.outer(mean @ normal, normal)
        if _squares(mean, mirrored).min(axis=1).mean() > (_MOST_MISFIT * size) ** 2:
            continue
        for _ in range(4):
            order = linear_sum_assignment(_squares(mean, mirrored))[1]
            mirrored = fit_pose(mirrored[order], mean, scaling=False)(mirrored)
        misfit = np.linalg.norm(mirrored[order] - mean, axis=1).mean()
        if misfit < _MOST_MISFIT * size and (order[order] == np.arange(len(mean))).all():
            found.append(order)
    return found


def _likeness(examples: Sequence[Example], mean: Array, order: Array) -> float:
    """The correlation between the mean appearance at the landmarks and that of the mirror images."""
    own = np.mean([_appearance(example.points, example.pose, example, mean) for example in examples], axis=0)
    twins = [mirror_image(example, order, mean) for example in examples]
    other = np.mean([_appearance(twin.points, twin.pose, twin, mean) for twin in twins], axis=0)
    own, other = own - own.mean(), other - other.mean()
    return float(np.vdot(own, other) / (np.linalg.norm(own) * np.linalg.norm(other) + 1e-12))


def _appearance(points: Array, pose: Pose, example: Example, mean: Array) -> Array:
    descriptor, step = Descriptor.of(ball(3.3, mean.shape[1])), diagonal(mean) / _LEVEL
    frames, spots = np.repeat(step * pose.matrix[None], len(mean), axis=0), np.zeros((len(mean), 1), np.uint64)
    return descriptor.describe(example.pyramid.level(step * pose.scale), points, frames, descriptor.window(0), spots)


def _squares(points: Array, others: Array) -> Array:
    return np.vecdot(points, points)[:, None] + np.vecdot(others, others) - 2 * points @ others.T
