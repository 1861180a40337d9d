"""Generalised Procrustes alignment (Cootes & Taylor 1999, section 3.1). Shapes are never reflected."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import procrustes_rotation

METHODS = ("tangent", "unit", "free", "rigid")
_MOST_ROUNDS = 2000
_SETTLED = 1e-11
_LEAST_COSINE = 1e-6


@dataclass(frozen=True, eq=False)
class Alignment:
    """Shapes in one frame."""

    shapes: Array
    """(m, n, d), centred and turned to face the pole. Missing points stay NaN."""
    sizes: Array
    """(m,) centroid sizes in the input's units; estimated for the whole shape where points are missing."""
    pole: Array
    """(n, d) the Procrustes mean at unit size, turned as the inputs are on average."""


def align(shapes: ArrayLike, method: str = "tangent") -> Alignment:
    """Take position, rotation and scale out of (m, n, d) shapes, in which NaN marks a missing point.

    With y a shape of unit size turned to face the pole, `method` gives:

    - "tangent": y / (y . pole), on the plane that touches the pole, where linear change stays linear;
    - "free": y (y . pole), the full Procrustes fit;
    - "unit": y itself, about the partial Procrustes mean;
    - "rigid": y at its own size, about the size-and-shape mean.
    """
    if method not in METHODS:
        raise FewmarkError(f"There is no alignment called {method!r}. Choose from {', '.join(METHODS)}.")
    shapes = _checked(shapes)
    missing = None if np.isfinite(shapes.sum()) else np.asarray(np.isnan(shapes).any(axis=2))
    centred, sizes = _centred(shapes if missing is None else _completed(shapes, missing))
    pole = _pole(centred, sizes, method)
    maps, cosines = maps_to_pole(centred, sizes, pole, method)
    if method == "tangent" and cosines.min() <= _LEAST_COSINE:
        raise FewmarkError(
            f"Shape {cosines.argmin() + 1} has nothing in common with the others. Check the order of its points, "
            "and whether it is mirrored."
        )
    aligned = centred @ maps
    if missing is not None:
        aligned[missing] = np.nan
    return Alignment(aligned, sizes, pole)


def maps_to_pole(centred: Array, sizes: Array, pole: Array, method: str) -> tuple[Array, Array]:
    """The (m, d, d) matrices that align `centred @ matrices`, and the (m,) cosines of the distances to the pole."""
    count, _, dimensions = centred.shape
    # Every shape.T @ pole in one matrix product.
    products = (np.eye(dimensions)[:, :, None] * pole[:, None, None, :]).reshape(pole.size, -1)
    cross = (centred.reshape(count, -1) @ products).reshape(count, dimensions, dimensions)
    turns = procrustes_rotation(cross)
    cosines = np.maximum(np.einsum("mij,mij->m", cross, turns) / sizes, _LEAST_COSINE)
    new_sizes = {"tangent": 1 / cosines, "free": cosines, "unit": 1.0, "rigid": sizes}[method]
    return turns * (new_sizes / sizes)[:, None, None], cosines


def _checked(shapes: ArrayLike) -> Array:
    try:
        array = np.asarray(shapes, dtype=float)
    except (TypeError, ValueError):
        raise FewmarkError("Shapes must be arrays of numbers, each with the same number of points.") from None
    if array.ndim != 3 or len(array) < 1 or array.shape[1] < 2 or array.shape[2] < 2:
        raise FewmarkError(
            f"Shapes must be an array of (shapes, points, coordinates) with at least 2 points, not {array.shape}."
        )
    return array


def _centred(shapes: Array) -> tuple[Array, Array]:
    count, points, dimensions = shapes.shape
    # Matrix products, because NumPy is slow along an axis as short as d.
    spread = np.tile(np.eye(dimensions), points)
    flat = shapes.reshape(count, -1)
    centres = flat @ spread.T / points
    centred = centres @ spread
    np.subtract(flat, centred, out=centred)
    sizes = np.sqrt(np.vecdot(centred, centred))
    _refuse_dots(sizes <= 1e-12 * np.abs(centres).sum(axis=1))
    return centred.reshape(shapes.shape), sizes


def _refuse_dots(is_dot: Array) -> None:
    if is_dot.any():
        raise FewmarkError(f"Shape {is_dot.argmax() + 1} has no two points apart. Label it again or leave it out.")


def _pole(centred: Array, sizes: Array, method: str) -> Array:
    """Align to the mean and average, until the mean stays where it is. No aligned shape is ever formed."""
    count, points, dimensions = centred.shape
    flat = centred.reshape(count, -1)
    pole = centred[0] / sizes[0]
    for _ in range(_MOST_ROUNDS):
        maps, _ = maps_to_pole(centred, sizes, pole, "free" if method == "tangent" else method)
        sums = (maps.reshape(count, -1).T @ flat).reshape(dimensions, dimensions, points, dimensions)
        previous, pole = pole, _unit(np.einsum("ijni->nj", sums))
        if np.abs(pole - previous).max() < _SETTLED:
            break
    as_given = (1 / sizes @ flat).reshape(points, dimensions)
    return pole @ procrustes_rotation(pole.T @ as_given)


def _unit(shape: Array) -> Array:
    centred = shape - np.nanmean(shape, axis=0)
    return centred / np.sqrt(np.nansum(centred**2))


def _completed(shapes: Array, missing: Array) -> Array:
    """Each missing point put where the mean has it, once the mean is laid over that shape's other points."""
    if np.isinf(shapes).any():
        raise FewmarkError(f"Shape {np.isinf(shapes).any(axis=(1, 2)).argmax() + 1} has an infinite coordinate.")
    if missing.all(axis=0).any():
        point = missing.all(axis=0).argmax() + 1
        raise FewmarkError(f"Point {point} is missing from every shape. Place it at least once, or leave it out.")
    shapes = np.where(missing[..., None], np.nan, shapes)
    _refuse_dots(~(np.fmax.reduce(shapes, axis=1) > np.fmin.reduce(shapes, axis=1)).any(axis=1))
    filled = np.where(missing[..., None], _laid_over(_mean_of_parts(shapes), shapes), shapes)
    if np.isnan(filled).any():
        raise FewmarkError("The shapes share too few points to be aligned. Place more of the missing ones.")
    return filled


def _mean_of_parts(shapes: Array) -> Array:
    """The Procrustes mean, each point averaged over the shapes that have it. It grows from the fullest shape."""
    mean = _unit(shapes[np.isnan(shapes).sum(axis=(1, 2)).argmin()])
    for _ in range(200):
        fitted = _laid_over(shapes, mean)
        with np.errstate(invalid="ignore"):
            previous, mean = mean, _unit(np.nansum(fitted, axis=0) / np.isfinite(fitted).sum(axis=0))
        if np.allclose(mean, previous, rtol=0, atol=1e-8, equal_nan=True):
            break
    return mean


def _laid_over(sources: Array, targets: Array) -> Array:
    """Sources moved, turned and scaled onto targets by the points that both have; NaN where those are too few."""
    sources, targets = np.broadcast_arrays(sources, targets)
    shared = np.isfinite(sources + targets)
    with np.errstate(invalid="ignore", divide="ignore"):
        source_centres, target_centres = (
            np.where(shared, side, 0).sum(axis=1, keepdims=True) / shared.sum(axis=1, keepdims=True)
            for side in (sources, targets)
        )
        moving = np.where(shared, sources - source_centres, 0)
        cross = moving.transpose(0, 2, 1) @ np.where(shared, targets - target_centres, 0)
        turns = procrustes_rotation(cross)
        scales = np.einsum("mij,mij->m", cross, turns) / np.einsum("mnd,mnd->m", moving, moving)
    return (sources - source_centres) @ (turns * scales[:, None, None]) + target_centres
