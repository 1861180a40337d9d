"""Whether an object is its own mirror image. If so, every example is worth two, and its sides must never swap."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewmark.arrays import Array
from fewmark.finders.kinds import RECIPES
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import Pose, diagonal, fit_pose
from fewmark.image.features import Descriptor, ball

_MOST_POINTS = 400
_MOST_MISFIT = 0.035
"""Of the diagonal, between the mean shape and its mirror image after a gentle warp."""
_MOST_SLIP = 0.61
"""The same, in spacings of the landmarks. Beyond it, points have been paired with their partner's neighbours."""
_WARP_WIDTH, _WARP_STIFFNESS = 0.3, 1.0
DEBUG = False
_LEVEL = 64
_LEAST_LIKENESS = 0.62


def partners(examples: Sequence[Example], mean: Array) -> Array | None:
    """(n,) the landmark that takes each one's place in a mirror image, if both shape and appearance are symmetric."""
    if len(mean) > _MOST_POINTS:
        return None
    found = {tuple(order): order for order in _pairings(mean) if not _is_lopsided(examples, mean, order)}
    scored = [(_likeness(examples[:10], mean, order), order) for order in found.values()]
    likeness, order = max(scored, key=lambda pair: pair[0], default=(0.0, None))
    return order if likeness > _LEAST_LIKENESS else None


def mirror_image(example: Example, order: Array, mean: Array, scaling: bool = True) -> Example:
    points = example.points[order]
    pose = fit_pose(mean, points, None, scaling, not example.pose.mirrored)
    return Example(example.pyramid, points, example.known[order], pose, example.fold)


def _pairings(mean: Array) -> Iterator[Array]:
    """Reflect about several axes, and from each match and warp in turn. The warp allows for a head that is turned."""
    from scipy.optimize import linear_sum_assignment

    shape, angles = mean / diagonal(mean), np.arange(12) * np.pi / 12
    normals = np.stack([np.cos(angles), np.sin(angles)], 1) if shape.shape[1] == 2 else np.linalg.svd(shape)[2]
    squares = _squares(shape, shape)
    spacing = np.sqrt(np.median(np.sort(squares, axis=1)[:, 1]).clip(0))
    bending = np.exp(squares / (-2 * _WARP_WIDTH**2))
    smoother = np.linalg.solve(bending + _WARP_STIFFNESS * np.eye(len(shape)), bending)
    starts = [shape - 2 * np.outer(shape @ normal, normal) for normal in normals]
    for mirrored in sorted(starts, key=lambda start: _squares(shape, start).min(axis=1).sum())[:4]:
        warped = mirrored
        for round_ in range(8):
            order = linear_sum_assignment(_squares(warped, shape))[1]
            warped = mirrored = fit_pose(mirrored, shape[order], scaling=False)(mirrored)
            if round_ > 1:
                warped = mirrored + smoother @ (shape[order] - mirrored)
        misfit = np.sqrt(np.sum((warped - shape[order]) ** 2) / len(shape))
        if DEBUG:
            print(
                "%.1f/%.2f/%d" % (100 * misfit, misfit / spacing, (order[order] != np.arange(len(shape))).sum()),
                end=" ",
            )
        if misfit < min(_MOST_MISFIT, _MOST_SLIP * spacing) and (order[order] == np.arange(len(shape))).all():
            yield order


def _is_lopsided(examples: Sequence[Example], mean: Array, order: Array) -> bool:
    """Whether the examples agree on an asymmetry, beyond what chance would leave in their mean."""
    if len(examples) < 3:
        return False
    shapes = [example.pose.inverse()(example.points) for example in examples]
    gaps = np.array([fit_pose(shape[order], shape, mirrored=True)(shape[order]) - shape for shape in shapes])
    shared, chance = np.sum(gaps.mean(axis=0) ** 2), np.sum(gaps.var(axis=0, ddof=1)) / len(gaps)
    return bool(shared > 8 * chance + len(mean) * (0.025 * diagonal(mean)) ** 2)


def _likeness(examples: Sequence[Example], mean: Array, order: Array) -> float:
    """The correlation between the mean appearance at the landmarks and that of the mirror images."""
    own = np.mean([_appearance(example.points, example.pose, example, mean) for example in examples], axis=0)
    twins = [mirror_image(example, order, mean) for example in examples]
    other = np.mean([_appearance(twin.points, twin.pose, twin, mean) for twin in twins], axis=0)
    own, other = own - own.mean(), other - other.mean()
    return float(np.vdot(own, other) / (np.linalg.norm(own) * np.linalg.norm(other) + 1e-12))


def _appearance(points: Array, pose: Pose, example: Example, mean: Array) -> Array:
    recipe = RECIPES[mean.shape[1]]
    descriptor, step = Descriptor(ball(recipe.radius, mean.shape[1]), recipe.directions), diagonal(mean) / _LEVEL
    frames, spots = np.repeat(step * pose.matrix[None], len(mean), axis=0), np.zeros((len(mean), 1), np.uint64)
    return descriptor.describe(example.pyramid.level(step * pose.scale), points, frames, descriptor.window(0), spots)


def _squares(points: Array, others: Array) -> Array:
    return np.vecdot(points, points)[:, None] + np.vecdot(others, others) - 2 * points @ others.T
