"""The compiled core of conditioning. Plain loops: at these sizes a call into BLAS costs more than it saves."""

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import Axes, kernel, leaf
from fewmark.compiled.lanes import LANES, full, load, store, total

_GROUP = 24
"""Points whose rows of the basis stay in the nearest cache while they are multiplied."""


@kernel
def solve(
    mean: Array,
    basis: Array,
    held: Array,
    noise: float,
    scaling: bool,
    matrix: Array,
    shift: Array,
    points: Array,
    precisions: Array,
    axes: Axes,
) -> tuple[Array, Array, Array, float, Array, Array]:
    """Minimise sum (y - x)' P (y - x) + b' diag(held) b + |e|^2 / noise, where x = pose(mean + basis b + e).

    mean, points: (n, d). basis: (n, d, t + 1 or more), filled with zeros up to whole vectors. precisions: (n, d, d).
    Gives x, its pose's matrix and shift, the log evidence, the upper Cholesky factor of b's precision in the corner of
    a larger array, and each P in the model's frame with e integrated out.
    """
    count, dimensions, width = len(mean), len(axes), basis.shape[2]
    seen, offsets, softened, log_volume = _into_model_frame(mean, noise, matrix, shift, points, precisions, axes)
    factor, misfit = _normal_equations(basis, len(held), seen, offsets, softened, axes)
    weights, found, shape = np.zeros(width), np.empty((count, dimensions)), np.empty(dimensions)
    misfit += _factorise(factor, held, weights)
    for point in range(count):
        for axis in range(dimensions):
            shape[axis], found[point, axis] = _dot(basis, (point * dimensions + axis) * width, weights), shift[axis]
        for axis in range(dimensions):
            value = mean[point, axis] + shape[axis]
            for other in range(dimensions):
                value += noise * softened[point, axis, other] * (offsets[point, other] - shape[other])
            for other in range(dimensions):
                found[point, other] += matrix[other, axis] * value
    new_matrix, new_shift = _track_pose(mean, found, matrix, scaling, axes)
    return found, new_matrix, new_shift, -0.5 * (misfit + log_volume), factor, softened


@kernel
def _into_model_frame(
    mean: Array, noise: float, matrix: Array, shift: Array, points: Array, precisions: Array, axes: Axes
) -> tuple[Array, Array, Array, float]:
    """The observed points' numbers, offsets from the mean, precisions P (I + noise P)^-1, sum log det (I + noise P)."""
    count, dimensions, area, log_volume = len(mean), len(axes), 0.0, 0.0
    for axis in range(dimensions):
        area += matrix[axis, 0] ** 2
    offsets, softened = np.zeros((count, dimensions)), np.zeros((count, dimensions, dimensions))
    seen, observed, pivot = np.empty(count, np.int64), 0, np.empty(dimensions)
    for point in range(count):
        if np.isnan(points[point, 0] + points[point, 1] + points[point, -1]):
            continue
        seen[observed], observed, volume = point, observed + 1, 1.0
        for row in range(dimensions):
            offset = -mean[point, row]
            for column in range(dimensions):
                offset += matrix[column, row] * (points[point, column] - shift[column]) / area
                turned = 0.0
                for left in range(dimensions):
                    for right in range(dimensions):
                        turned += matrix[left, row] * matrix[right, column] * precisions[point, left, right]
                softened[point, row, column] = turned
            offsets[point, row] = offset
        for axis in range(dimensions):  # the noise is added one axis at a time (Sherman-Morrison)
            growth = 1 + noise * softened[point, axis, axis]
            volume *= growth
            for row in range(dimensions):
                pivot[row] = softened[point, axis, row]
            for row in range(dimensions):
                for column in range(dimensions):
                    softened[point, row, column] -= noise / growth * pivot[row] * pivot[column]
        log_volume += np.log(volume)
    return seen[:observed], offsets, softened, log_volume


@kernel
def _normal_equations(
    basis: Array, modes: int, seen: Array, offsets: Array, precisions: Array, axes: Axes
) -> tuple[Array, float]:
    """The upper triangle of basis' P basis, with basis' P offsets as the next column; and offsets' P offsets."""
    dimensions, width, misfit = len(axes), basis.shape[2], 0.0
    gram, weighted = np.zeros((width, width)), np.empty((_GROUP * dimensions, width))
    sources = np.empty(len(weighted), np.int64)
    for first in range(0, len(seen), _GROUP):
        rows = 0
        for number in range(first, min(first + _GROUP, len(seen))):
            point = seen[number]
            for axis in range(dimensions):
                for at in range(0, width, LANES):
                    values = full(0.0)
                    for other in range(dimensions):
                        values += (
                            load(basis, (point * dimensions + other) * width + at) * precisions[point, axis, other]
                        )
                    store(weighted, rows * width + at, values)
                pull = 0.0
                for other in range(dimensions):
                    pull += precisions[point, axis, other] * offsets[point, other]
                weighted[rows, modes], sources[rows] = pull, (point * dimensions + axis) * width
                misfit, rows = misfit + pull * offsets[point, axis], rows + 1
        _add_products(basis.reshape(-1), sources[:rows], weighted, modes, gram)
    return gram, misfit


@leaf
def _add_products(basis: Array, sources: Array, weighted: Array, modes: int, gram: Array) -> None:
    """Four rows of `gram` at a time, from the vector that holds their diagonal."""
    width = len(gram)
    for mode in range(0, modes, 4):
        for at in range(mode // LANES * LANES, width, LANES):
            a = b = c = d = full(0.0)
            for row in range(len(sources)):
                values, own = load(weighted, row * width + at), basis[np.uint64(sources[row] + mode) :]
                a, b, c, d = a + values * own[0], b + values * own[1], c + values * own[2], d + values * own[3]
            for row, sums in enumerate((a, b, c, d), mode):
                store(gram, row * width + at, load(gram, row * width + at) + sums)


@leaf
def _factorise(gram: Array, held: Array, weights: Array) -> float:
    """Solve for the modes' `weights`, leaving the factor in `gram`. Gives what they add to -2 log evidence.

    The right-hand side is factored along as one more column, which makes the forward substitution free.
    """
    modes, width, misfit = len(held), len(gram), 0.0
    for mode in range(modes):
        pivot = np.sqrt(held[mode] + max(gram[mode, mode], 0.0))
        for at in range(mode // LANES * LANES, width, LANES):
            values = load(gram, mode * width + at) * (1 / pivot)
            store(gram, mode * width + at, values)
            for row in range(mode + 1, min(at + LANES, modes)):
                store(gram, row * width + at, load(gram, row * width + at) - values * gram[mode, row])
        gram[mode, mode] = pivot
        misfit += np.log(pivot**2 / held[mode]) - gram[mode, modes] ** 2
    for mode in range(modes - 1, -1, -1):
        weight = gram[mode, modes]
        for later in range(mode + 1, modes):
            weight -= gram[mode, later] * weights[later]
        weights[mode] = weight / gram[mode, mode]
    return misfit


@leaf
def _dot(values: Array, first: int, weights: Array) -> float:
    sums = full(0.0)
    for at in range(0, len(weights), LANES):
        sums += load(values, first + at) * load(weights, at)
    return total(sums)


@kernel
def _track_pose(mean: Array, points: Array, matrix: Array, scaling: bool, axes: Axes) -> tuple[Array, Array]:
    """Turn and scale `matrix` to carry the centred `mean` onto `points`, by the best turn in each plane in turn."""
    count, dimensions = len(mean), len(axes)
    cross, centre = np.zeros((dimensions, dimensions)), np.zeros(dimensions)
    spread, area = 0.0, 0.0
    for row in range(dimensions):
        area, middle = area + matrix[row, 0] ** 2, 0.0
        for point in range(count):
            middle += points[point, row] / count
            spread += mean[point, row] ** 2
        centre[row] = middle
        for column in range(dimensions):
            product = 0.0
            for point in range(count):
                product += (points[point, row] - middle) * mean[point, column]
            cross[row, column] = product
    turned = np.empty((dimensions, dimensions))
    for row in range(dimensions):
        for column in range(dimensions):
            turned[row, column] = matrix[row, column] / np.sqrt(area)
    for _ in range(1 if dimensions == 2 else 50):
        for first in range(dimensions):
            for second in range(first):
                _turn_in_plane(turned, cross, first, second)
    scale = 0.0
    for row in range(dimensions):
        for column in range(dimensions):
            scale += turned[row, column] * cross[row, column] / spread
    for row in range(dimensions):
        for column in range(dimensions):
            turned[row, column] *= max(scale, 1e-6 * np.sqrt(area)) if scaling else 1.0
    return turned, centre


@leaf
def _turn_in_plane(turned: Array, cross: Array, first: int, second: int) -> None:
    cos, sin = 1e-100, 0.0
    for row in range(len(turned)):
        cos += turned[row, first] * cross[row, first] + turned[row, second] * cross[row, second]
        sin += turned[row, second] * cross[row, first] - turned[row, first] * cross[row, second]
    length = np.sqrt(cos * cos + sin * sin)
    for row in range(len(turned)):
        along, across = turned[row, first], turned[row, second]
        turned[row, first] = (cos * along + sin * across) / length
        turned[row, second] = (cos * across - sin * along) / length
