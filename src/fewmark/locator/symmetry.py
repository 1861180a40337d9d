"""Whether an object is its own mirror image. If so, every example is worth two, and its sides must never swap."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewmark.arrays import Array
from fewmark.finders.kinds import RECIPES
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import Pose, diagonal, fit_pose
from fewmark.geometry.spreading import mirror_normals, square_distances
from fewmark.image.features import Descriptor, ball

_MOST_POINTS = 400
_MOST_MISFIT = 0.026
"""Of the diagonal, between the mean shape and its mirror image."""
_MOST_SLIP = 0.61
"""The same, in spacings of the landmarks. Beyond it, points have been paired with their partner's neighbours."""
_MIDLINE_WIDTH, _MIDLINE_STIFFNESS = 0.2, 0.3
_AXES = 10
_LEVEL = {2: 64, 3: 16}
_LEAST_LIKENESS = {False: 0.62, True: 0.45}
"""By whether the landmarks are so many that their symmetry can hardly be chance; light from one side lowers it."""
_MANY = 20
_LEAST_LIKENESS_OF_VOLUMES = 0.93
"""One piece of a smooth boundary looks much like any other."""


def partners(examples: Sequence[Example], mean: Array) -> Array | None:
    """(n,) the landmark that takes each one's place in a mirror image, if both shape and appearance are symmetric."""
    if len(mean) > _MOST_POINTS:
        return None
    found = {tuple(order): order for order in _pairings(mean) if not _is_lopsided(examples, mean, order)}
    scored = [(_likeness(examples[:10], mean, order), order) for order in found.values()]
    likeness, order = max(scored, key=lambda pair: pair[0], default=(0.0, None))
    least = _LEAST_LIKENESS[len(mean) >= _MANY] if mean.shape[1] == 2 else _LEAST_LIKENESS_OF_VOLUMES
    return order if likeness > least else None


def mirror_image(example: Example, order: Array, mean: Array, scaling: bool = True) -> Example:
    points = example.points[order]
    pose = fit_pose(mean, points, None, scaling, not example.pose.mirrored)
    return Example(example.pyramid, points, example.known[order], pose, example.fold)


def _pairings(mean: Array) -> Iterator[Array]:
    """Pairings under which the shape is close to its reflection in a midline, from the likeliest few axes."""
    from scipy.optimize import linear_sum_assignment

    shape, same = mean / diagonal(mean), np.arange(len(mean))
    normals = mirror_normals(shape)
    squares = square_distances(shape, shape)
    spacing = np.sqrt(np.median(np.sort(squares, axis=1)[:, 1]).clip(0))
    bending = np.exp(squares / (-2 * _MIDLINE_WIDTH**2))
    smoother = np.linalg.solve(bending + _MIDLINE_STIFFNESS * np.eye(len(shape)), bending)

    def reflected(normal: Array, midline: Array | float = 0.0) -> Array:
        return shape - 2 * np.outer(shape @ normal - midline, normal)

    found = []
    for normal in sorted(normals, key=lambda normal: square_distances(shape, reflected(normal)).min(axis=1).sum())[
        :_AXES
    ]:
        # In a turned view, partners are still level with each other, but the line between the two sides bends.
        midline = np.zeros(len(shape))
        for _ in range(5):
            order = linear_sum_assignment(square_distances(reflected(normal, midline), shape))[1]
            normal = np.linalg.eigh((shape - shape[order]).T @ (shape - shape[order]))[1][:, -1]
            midline = smoother @ ((shape + shape[order]) @ normal / 2)
        misfit = np.sqrt(np.sum((reflected(normal, midline) - shape[order]) ** 2) / len(shape))
        if misfit < min(_MOST_MISFIT, _MOST_SLIP * spacing) and (order[order] == same).all() and (order != same).any():
            found.append((misfit, order))
    return (order for misfit, order in found if misfit <= 1.1 * min(least for least, _ in found) + 0.002)


def _is_lopsided(examples: Sequence[Example], mean: Array, order: Array) -> bool:
    """Whether the examples agree on an asymmetry, beyond what chance would leave in their mean."""
    from scipy.special import stdtrit

    if len(examples) < 3:
        return False
    shapes = [example.pose.inverse()(example.points) for example in examples]
    gaps = np.array([fit_pose(shape[order], shape, mirrored=True)(shape[order]) - shape for shape in shapes])
    shared, chance = np.sum(gaps.mean(axis=0) ** 2), np.sum(gaps.var(axis=0, ddof=1)) / len(gaps)
    return bool(shared > stdtrit(len(gaps) - 1, 0.995) ** 2 * chance + len(mean) * (0.025 * diagonal(mean)) ** 2)


def _likeness(examples: Sequence[Example], mean: Array, order: Array) -> float:
    """The correlation between the mean appearance at the landmarks and that of the mirror images."""
    own = np.mean([_appearance(example.points, example.pose, example, mean) for example in examples], axis=0)
    twins = [mirror_image(example, order, mean) for example in examples]
    other = np.mean([_appearance(twin.points, twin.pose, twin, mean) for twin in twins], axis=0)
    own, other = own - own.mean(), other - other.mean()
    return float(np.vdot(own, other) / (np.linalg.norm(own) * np.linalg.norm(other) + 1e-12))


def _appearance(points: Array, pose: Pose, example: Example, mean: Array) -> Array:
    recipe = RECIPES[mean.shape[1]]
    descriptor, step = (
        Descriptor(ball(recipe.radius, mean.shape[1]), recipe.directions),
        diagonal(mean) / _LEVEL[mean.shape[1]],
    )
    frames, spots = np.repeat(step * pose.matrix[None], len(mean), axis=0), np.zeros((len(mean), 1), np.uint64)
    return descriptor.describe(example.pyramid.level(step * pose.scale), points, frames, descriptor.window(0), spots)
