"""Shapes laid over their median shape. Unlike `geometry.procrustes`, this may reflect them, and resists slips."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewmark.arrays import Array
from fewmark.geometry.pose import procrustes_rotation


@dataclass(frozen=True, eq=False)
class MedianFit:
    """Shapes laid over a reference of unit RMS radius."""

    shapes: Array
    reference: Array
    fitted: Array
    """(m, n, d), reflected where that fits better."""
    hands: Array
    """(m,): -1 where reflected, else 1."""
    thickness: Array
    """(m,): the share of the agreement with the reference that lies along the thinnest axis."""

    @cached_property
    def errors(self) -> Array:
        """(m, n) distances from the reference."""
        return np.sqrt((self.fitted - self.reference) ** 2 @ np.ones(self.reference.shape[1]))

    @cached_property
    def distances(self) -> Array:
        """(m,) RMS of `errors`; NaN for a shape that could not be fitted."""
        return np.sqrt(_ratio(np.nansum(self.errors**2, axis=1), np.isfinite(self.errors).sum(axis=1)))


def fit_to_median(shapes: Array) -> MedianFit:
    placed = _placed(shapes)
    reference = shapes[np.argmax(placed.sum(axis=1) * (centred(shapes, placed)[2] > 0))]
    for _ in range(3):
        reference = median(laid_over(sample(shapes), reference).fitted)
    _, centre, radius = centred(reference[None], _placed(reference[None]))
    return laid_over(shapes, (reference - centre[0]) / radius)


def laid_over(shapes: Array, reference: Array) -> MedianFit:
    """Match centroid, size and orientation on the points that both have."""
    shared = _placed(shapes) & _placed(reference)
    (mine, my_centres, my_radii), (theirs, centres, radii) = centred(shapes, shared), centred(reference, shared)
    cross = mine.mT @ theirs
    turns = procrustes_rotation(cross, mirrored=None)
    fitted = (shapes - my_centres) @ (turns * (radii / my_radii)[:, None, None]) + centres
    thickness = np.linalg.svdvals(cross)[:, -1] / (my_radii * radii * shared.sum(axis=1))
    return MedianFit(shapes, reference, fitted, np.sign(np.linalg.det(turns)), thickness)


def centred(shapes: Array, used: Array) -> tuple[Array, Array, Array]:
    """Of the `used` (m, n) points: offsets (0 elsewhere), (m, 1, d) centroids and (m,) RMS radii, NaN if no shape."""
    counts = np.maximum(used.sum(axis=1), 1)
    filled = np.where(used[..., None], shapes, 0)
    centres = np.ones((1, used.shape[1])) @ filled / counts[:, None, None]
    offsets = filled - used[..., None] * centres
    radii = np.sqrt(np.einsum("mnd,mnd->m", offsets, offsets) / counts)
    return offsets, centres, np.where((counts >= 3) & (radii > 1e-12 * np.abs(centres).sum(axis=(1, 2))), radii, np.nan)


def median(values: Array) -> Array:
    """Along the first axis, without NaN. Unlike `np.nanmedian` it is quick on small arrays and never warns."""
    ordered, count = np.sort(values, axis=0), np.isfinite(values).sum(axis=0, keepdims=True)
    below, above = np.take_along_axis(ordered, (count - 1) // 2, 0), np.take_along_axis(ordered, count // 2, 0)
    return (below + above)[0] / 2


def _ratio(above: Array, below: Array) -> Array:
    return above / np.where(below > 0, below, np.nan)


def _placed(shapes: Array) -> Array:
    return np.isfinite(shapes @ np.ones(shapes.shape[-1]))


def sample(shapes: Array) -> Array:
    """Enough for a median."""
    return shapes[:: max(1, len(shapes) // 300)]
