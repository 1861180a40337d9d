"""The compiled core of conditioning. Plain loops: at these sizes a call into BLAS costs more than it saves."""

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel, leaf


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
) -> tuple[Array, Array, Array, float, Array, Array]:
    """Minimise sum (y - x)' P (y - x) + b' diag(held) b + |e|^2 / noise, where x = pose(mean + basis b + e).

    mean, points: (n, d). basis: (t, d, n). precisions: (n, d, d). Gives x, its pose's matrix and shift, the log
    evidence, the Cholesky factor of b's precision, and each P in the model's frame with e integrated out.
    """
    count, dimensions = mean.shape
    offsets, softened, log_volume = _into_model_frame(mean, noise, matrix, shift, points, precisions)
    weights, factor, misfit = _solve_modes(basis, held, offsets, softened)
    shape = np.zeros((dimensions, count))
    for mode in range(len(basis)):
        for axis in range(dimensions):
            for point in range(count):
                shape[axis, point] += weights[mode] * basis[mode, axis, point]
    found = np.empty((count, dimensions))
    for point in range(count):
        for axis in range(dimensions):
            found[point, axis] = shift[axis]
        for axis in range(dimensions):
            value = mean[point, axis] + shape[axis, point]
            for other in range(dimensions):
                value += noise * softened[axis, other, point] * (offsets[other, point] - shape[other, point])
            for other in range(dimensions):
                found[point, other] += matrix[other, axis] * value
    new_matrix, new_shift = track_pose(mean, found, matrix, scaling)
    return found, new_matrix, new_shift, -0.5 * (misfit + log_volume), factor, softened.T


@kernel
def _into_model_frame(
    mean: Array, noise: float, matrix: Array, shift: Array, points: Array, precisions: Array
) -> tuple[Array, Array, float]:
    """Offsets from the mean (d, n), precisions P (I + noise P)^-1 as (d, d, n), and sum log det (I + noise P)."""
    count, dimensions = mean.shape
    area = 0.0
    for axis in range(dimensions):
        area += matrix[axis, 0] ** 2
    offsets, softened = np.zeros((dimensions, count)), np.zeros((dimensions, dimensions, count))
    seen = np.zeros((dimensions, dimensions, count))
    for point in range(count):
        if not np.isnan(points[point, 0] + points[point, 1] + points[point, -1]):
            for row in range(dimensions):
                offsets[row, point] = -mean[point, row]
                for column in range(dimensions):
                    offsets[row, point] += matrix[column, row] * (points[point, column] - shift[column]) / area
                    seen[row, column, point] = precisions[point, row, column]
    for row in range(dimensions):
        for column in range(dimensions):
            for left in range(dimensions):
                for right in range(dimensions):
                    turn = matrix[left, row] * matrix[right, column]
                    for point in range(count):
                        softened[row, column, point] += turn * seen[left, right, point]
    return offsets, softened, _soften(softened, noise)


@kernel
def _soften(precisions: Array, noise: float) -> float:
    """Add `noise` to each covariance, in place and one axis at a time (Sherman-Morrison)."""
    dimensions, _, count = precisions.shape
    pivot, shrink, volume = np.empty((dimensions, count)), np.empty(count), np.ones(count)
    for axis in range(dimensions):
        for point in range(count):
            volume[point] *= 1 + noise * precisions[axis, axis, point]
            shrink[point] = noise / (1 + noise * precisions[axis, axis, point])
        for row in range(dimensions):
            for point in range(count):
                pivot[row, point] = precisions[axis, row, point]
        for row in range(dimensions):
            for column in range(dimensions):
                for point in range(count):
                    precisions[row, column, point] -= shrink[point] * pivot[row, point] * pivot[column, point]
    log_volume = 0.0
    for point in range(count):
        log_volume += np.log(volume[point])
    return log_volume


@kernel
def _solve_modes(basis: Array, held: Array, offsets: Array, precisions: Array) -> tuple[Array, Array, float]:
    """The modes' weights, the factor of their precision, and -2 log evidence.

    The offsets are factored along as one more row, which makes the forward substitution and the misfit free.
    """
    modes, dimensions, count = basis.shape
    flat, weighted = basis.reshape(modes, dimensions * count), np.empty(dimensions * count)
    factor, misfit = np.zeros((modes + 1, modes + 1)), 0.0
    for row in range(modes + 1):
        source = basis[row] if row < modes else offsets
        weighted[:] = 0
        own = 0.0
        for axis in range(dimensions):
            first = np.uint64(axis * count)
            for other in range(dimensions):
                for point in range(count):
                    weighted[first + np.uint64(point)] += precisions[axis, other, point] * source[other, point]
            for point in range(count):
                own += weighted[first + np.uint64(point)] * source[axis, point]
        for column in range(row):
            total = 0.0
            for index in range(len(weighted)):
                total += weighted[index] * flat[column, index]
            for index in range(column):
                total -= factor[row, index] * factor[column, index]
            factor[row, column] = total / factor[column, column]
            own -= factor[row, column] ** 2
        if row < modes:
            factor[row, row] = np.sqrt(held[row] + max(own, 0.0))
            misfit += np.log(factor[row, row] ** 2 / held[row])
        else:
            misfit += own
    weights = factor[modes]
    for row in range(modes - 1, -1, -1):
        weights[row] /= factor[row, row]
        for column in range(row):
            weights[column] -= factor[row, column] * weights[row]
    return weights, factor[:modes, :modes], misfit


@kernel
def track_pose(mean: Array, points: Array, matrix: Array, scaling: bool) -> tuple[Array, Array]:
    """Turn and scale `matrix` to carry the centred `mean` onto `points`, by the best turn in each plane in turn."""
    count, dimensions = mean.shape
    cross, centre = np.zeros((dimensions, dimensions)), np.zeros(dimensions)
    spread, area = 0.0, 0.0
    for row in range(dimensions):
        area += matrix[row, 0] ** 2
        for point in range(count):
            centre[row] += points[point, row] / count
            spread += mean[point, row] ** 2
        for column in range(dimensions):
            for point in range(count):
                cross[row, column] += (points[point, row] - centre[row]) * mean[point, column]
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
