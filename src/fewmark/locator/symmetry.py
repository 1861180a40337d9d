"""Whether an object is its own mirror image. If so, every example is worth two, and its sides must never swap."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.features.gradients import Gradients
from fewmark.features.protocol import Patches
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import diagonal, fit_pose
from fewmark.geometry.spreading import far_apart, mirror_normals, square_distances
from fewmark.shape.condition import Gaussian

_MOST_ASSIGNED = 400
"""Up to this many landmarks are paired one to one. More lie so densely that each simply takes the nearest."""
_MOST_MISFIT = 0.026
"""Of the diagonal, between the mean shape and its mirror image."""
_MOST_SLIP = 0.61
"""The same, in spacings of the landmarks. Beyond it, points have been paired with their partner's neighbours."""
_STRAY, _MOST_STRAYS = 4.0, 0.05
"""A landmark that misses by this many times the median has no partner. This share of them may have none."""
_MIDLINE_WIDTH, _MIDLINE_STIFFNESS = 0.2, 0.3
_AXES = 10
_LEVEL = {2: 64, 3: 16}
_LEAST_LIKENESS = {False: 0.62, True: 0.45}
"""By whether the landmarks are so many that their symmetry can hardly be chance; light from one side lowers it."""
_MANY = 20
_CLEARLY_LIKER, _CERTAIN = 0.15, 0.9
_LEAST_LIKENESS_OF_VOLUMES = 0.93
"""One piece of a smooth boundary looks much like any other."""


def partners(examples: Sequence[Example], mean: Array, gradients: Gradients) -> Array | None:
    """(n,) the landmark that takes each one's place in a mirror image, if both shape and appearance are symmetric.

    It is -1 for a landmark that is labelled on one side only.
    """

    def ranked(orders: Iterable[Array]) -> list[tuple[float, Array]]:
        different = {tuple(order): order for order in orders}.values()
        scored = [(_likeness(examples[:10], mean, order, gradients), order) for order in different]
        return sorted(scored, key=lambda pair: -pair[0])

    found = ranked(order for order in _pairings(mean) if not _is_lopsided(examples, mean, order))
    least = _LEAST_LIKENESS[len(mean) >= _MANY] if mean.shape[1] == 2 else _LEAST_LIKENESS_OF_VOLUMES
    if not found or found[0][0] <= least:
        return None
    likeness, order = found[0]
    # A few landmarks may be symmetric in two ways, as shoulders and hips are, when the object is so in only one.
    rivals = _pairings(mean, roughly=True) if len(mean) < _MANY and likeness < _CERTAIN else ()
    others = ranked(other for other in rivals if (other != order).mean() > 0.5)
    return None if others and others[0][0] > likeness - _CLEARLY_LIKER else order


def doubled(shapes: Array, order: Array) -> Array:
    """(m, n, d) shapes, followed by their mirror images."""
    return np.concatenate([shapes, _swapped(shapes, order) * [-1, 1, 1][: shapes.shape[2]]])


def mirror_image(example: Example, order: Array, prior: Gaussian) -> Example:
    points = _swapped(example.points, order)
    pose = fit_pose(prior.mean, points, None, prior.scaling, not example.pose.mirrored)
    points = np.where(np.isnan(points), pose(prior.mean), points)
    return Example(example.scene, points, example.known[order] & (order >= 0), pose, example.fold)


def _swapped(points: Array, order: Array) -> Array:
    return np.where(order[:, None] >= 0, points[..., order, :], np.nan)


def _pairings(mean: Array, roughly: bool = False) -> Iterator[Array]:
    """Pairings under which the shape is close to its reflection in a midline, from the likeliest few axes.

    roughly: those that are up to twice as far off too, from every axis.
    """
    shape, same = mean / diagonal(mean), np.arange(len(mean))
    tree, knots = scipy.spatial.KDTree(shape), far_apart(shape, _MOST_ASSIGNED) if len(shape) > _MOST_ASSIGNED else same
    spacing = np.median(tree.query(shape, 2)[0][:, 1])
    bending = np.exp(square_distances(shape, shape[knots]) / (-2 * _MIDLINE_WIDTH**2))
    smoother = bending @ np.linalg.inv(bending[knots] + _MIDLINE_STIFFNESS * np.eye(len(knots)))

    def reflected(normal: Array, midline: Array | float = 0.0) -> Array:
        return shape - 2 * np.outer(shape @ normal - midline, normal)

    found = []
    for normal in sorted(mirror_normals(shape), key=lambda one: np.sum(tree.query(reflected(one))[0] ** 2))[
        : None if roughly else _AXES
    ]:
        # In a turned view, partners are still level with each other, but the line between the two sides bends.
        midline = np.zeros(len(shape))
        for _ in range(5):
            order = _matched(reflected(normal, midline), tree)
            others = np.where(order[:, None] >= 0, shape[order], reflected(normal, midline))
            normal = np.linalg.eigh((shape - others).T @ (shape - others))[1][:, -1]
            midline = smoother @ ((shape + others) @ normal / 2)[knots]
        paired = order >= 0
        misfit = np.sqrt(np.sum((reflected(normal, midline) - others)[paired] ** 2) / paired.sum())
        mutual = len(shape) > _MOST_ASSIGNED or (order[order] == same)[paired].all()
        mutual &= paired.mean() >= 1 - _MOST_STRAYS
        if (
            misfit < (1 + roughly) * min(_MOST_MISFIT, _MOST_SLIP * spacing)
            and mutual
            and (order != same)[paired].any()
        ):
            found.append((misfit, order))
    most = 1.1 * min((misfit for misfit, _ in found), default=0) + 0.002 if not roughly else np.inf
    return (order for misfit, order in found if misfit <= most)


def _matched(reflection: Array, tree: "scipy.spatial.KDTree") -> Array:
    """(n,) the landmark at each reflected one, or -1 for the few that have none near."""
    gaps, nearest = tree.query(reflection)
    stray = gaps > max(_STRAY * np.median(gaps), _MOST_MISFIT)
    kept = np.flatnonzero(~stray if stray.mean() <= _MOST_STRAYS or len(gaps) < _MANY else gaps >= 0)
    if len(gaps) <= _MOST_ASSIGNED:
        nearest[kept] = kept[
            scipy.optimize.linear_sum_assignment(square_distances(reflection[kept], tree.data[kept]))[1]
        ]
    order, same = np.full(len(gaps), -1), np.arange(len(gaps))
    order[kept] = nearest[kept]
    # One on the midline is its own partner, however well a lone neighbour would do as that.
    own, other = (np.linalg.norm(reflection - tree.data[places], axis=1) for places in (same, order))
    misled = (order >= 0) & (other > np.maximum(3 * own, max(2 * np.median(gaps), _MOST_MISFIT)))
    order[np.isin(order, same[misled])] = -1
    return np.where(misled, same, order)


def _is_lopsided(examples: Sequence[Example], mean: Array, order: Array) -> bool:
    """Whether the examples agree on an asymmetry, beyond what chance would leave in their mean."""
    if len(examples) < 3:
        return False
    shapes = np.array([example.pose.inverse()(example.points) for example in examples])
    gaps = np.array(
        [fit_pose(twin, one, mirrored=True)(twin) - one for one, twin in zip(shapes, _swapped(shapes, order))]
    )
    shared, chance = np.nansum(gaps.mean(axis=0) ** 2), np.nansum(gaps.var(axis=0, ddof=1)) / len(gaps)
    beyond_chance = scipy.special.stdtrit(len(gaps) - 1, 0.995) ** 2 * chance
    return bool(shared > beyond_chance + len(mean) * (0.025 * diagonal(mean)) ** 2)


def _likeness(examples: Sequence[Example], mean: Array, order: Array, gradients: Gradients) -> float:
    """The correlation between the mean appearance at the landmarks and that of the mirror images."""
    chosen, step = np.flatnonzero(order >= 0), diagonal(mean) / _LEVEL[mean.shape[1]]

    def appearance(example: Example, mirrored: bool) -> Array:
        points = (example.points[order] if mirrored else example.points)[chosen]
        pose = fit_pose(mean[chosen], points, mirrored=example.pose.mirrored != mirrored)
        frames = np.repeat(step * pose.matrix[None], len(points), axis=0)
        return gradients.describe_centres(example.scene, Patches(points, frames, step * pose.scale))

    own, other = (np.mean([appearance(one, mirrored) for one in examples], axis=0) for mirrored in (False, True))
    own, other = own - own.mean(), other - other.mean()
    return float(np.vdot(own, other) / (np.linalg.norm(own) * np.linalg.norm(other) + 1e-12))
