"""How well landmarks stand for each specimen, and how good a model they make (Davies et al. 2002)."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary
from fewmark.correspondence.outlines import crossings
from fewmark.correspondence.surfaces import flipped
from fewmark.geometry.pose import diagonal
from fewmark.geometry.procrustes import align

_MOST_MODES = 30
_MOST_FOLDS = 30
_DRAWS = 500


@dataclass(frozen=True)
class Fidelity:
    """How closely one specimen's landmarks reproduce its mask, contour or mesh."""

    residual: float
    """The mean distance between the two boundaries, both ways, in the specimen's units."""
    percent: float
    """The same, in % of the diagonal of its bounding box."""
    folds: int
    """Flipped triangles, or crossings of a curve with itself."""
    dice: float | None = None
    """Against the mask as it was given, all labels together."""
    label_dices: dict[int, float] = field(default_factory=dict)
    """The same for each of its labels."""


@dataclass(frozen=True, eq=False)
class ModelQuality:
    """Entry k is for the linear model with k + 1 modes. Distances are RMS per point, in % of the mean's diagonal."""

    compactness: Array
    """The share of the variance that the modes hold."""
    generalisation: Array
    """The mean error in rebuilding a specimen that was left out."""
    specificity: Array
    """The mean distance from a random shape of the model to the nearest specimen."""


def fidelity(found: Boundary, given: Boundary, masks: tuple[Array, Array] | None) -> Fidelity:
    """masks: the two as label images, where the specimen came as one."""
    residual = float(_mean_distance(found, given) + _mean_distance(given, found)) / 2
    folds = crossings(found) if found.dimensions == 2 else int(flipped(found).sum())
    percent = 100 * residual / diagonal(given.points)
    if masks is None:
        return Fidelity(residual, percent, folds)
    either = np.logical_or(*masks)
    ours, theirs = (mask[either] for mask in masks)
    dices = {label: dice(ours == label, theirs == label) for label in sorted(given.labels)}
    return Fidelity(residual, percent, folds, dice(ours, theirs), dices)


def dice(first: Array, second: Array) -> float:
    both = np.count_nonzero(np.logical_and(first, second))
    return float(2 * both / (np.count_nonzero(first) + np.count_nonzero(second)))


def model_quality(shapes: Array, rng: np.random.Generator) -> ModelQuality | None:
    """From (m, n, d) complete shapes of one hand; None for fewer than three."""
    if len(shapes) < 3:
        return None
    aligned = align(shapes).shapes
    mean = aligned.mean(axis=0)
    flat = (aligned - mean).reshape(len(shapes), -1) * 100 / diagonal(mean) / len(mean) ** 0.5
    left, values, _ = np.linalg.svd(flat, full_matrices=False)
    scores, count = left * values, min(len(shapes) - 2, len(values), _MOST_MODES)
    draws = rng.standard_normal((_DRAWS, len(values))) * values / (len(shapes) - 1) ** 0.5
    nearest = [cdist(draws * (np.arange(len(values)) <= k), scores).min(axis=1).mean() for k in range(count)]
    folds = np.unique(np.linspace(0, len(shapes) - 1, _MOST_FOLDS).astype(int))
    errors = np.mean([_left_out_errors(scores, fold)[:count] for fold in folds], axis=0)
    shares = 1 - (np.sum(values**2) - np.cumsum(values**2)) / max(np.sum(values**2), 1e-12)
    return ModelQuality(shares[:count], errors, np.array(nearest))


def _left_out_errors(scores: Array, index: int) -> Array:
    others = np.delete(scores, index, axis=0)
    offset = scores[index] - others.mean(axis=0)
    modes = np.linalg.svd(others - others.mean(axis=0), full_matrices=False)[2]
    return np.sqrt(np.maximum(offset @ offset - np.cumsum((modes @ offset) ** 2), 0))


def _mean_distance(source: Boundary, target: Boundary) -> float:
    """Each sample of the target stands for a small flat disc of it."""
    points, dense = source.sample(1000, with_rim=False).points, target.sample(8000, with_rim=False)
    distances, nearest = KDTree(dense.points, balanced_tree=False).query(points)
    across = np.einsum("nd,nd->n", points - dense.points[nearest], dense.normals[nearest])
    radius = (target.extent / len(dense.points)) ** (1 / (target.dimensions - 1))
    beyond = np.maximum(np.sqrt(np.maximum(distances**2 - across**2, 0)) - radius, 0)
    return float(np.hypot(across, beyond).mean())
