"""From responses round each landmark, in a patch's own samples, to an observation in the image."""

from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import Axes, axes_of, kernel, leaf
from fewmark.compiled.lanes import LANES, full, load, total
from fewmark.finders.protocol import Observation

_LEAST_VARIANCE = 0.05
_MATCH_WINDOW = 0.7
"""In samples."""
_f = np.float32


class Responses(NamedTuple):
    """A map of responses for each of k landmarks. It may have rival peaks, so it is asked through a window round the
    estimate. As the window narrows, and the shape model answers in between, the landmarks choose among them jointly.
    """

    values: Array
    """(k, s) float32"""
    offsets: Array
    """(d, s) float32"""
    centres: Array
    frames: Array
    indices: Array
    trust: Array
    sharpness: float
    windows: tuple[float, ...]
    """The window's width in each round, in samples."""

    @property
    def rounds(self) -> int:
        return len(self.windows)

    def observe(self, points: Array, round_: int) -> Observation:
        return Observation(*observe_peaks(*self[:6], points, self.sharpness, self.windows[round_], axes_of(points))[:2])

    def matches(self, points: Array) -> Array:
        return observe_peaks(*self[:6], points, 0.0, _MATCH_WINDOW, axes_of(points))[2]


@kernel
def observe_peaks(
    responses: Array,
    offsets: Array,
    centres: Array,
    frames: Array,
    indices: Array,
    trust: Array,
    points: Array,
    sharpness: float,
    focus: float,
    axes: Axes,
) -> tuple[Array, Array, Array]:
    """Weigh each spot by exp(sharpness x response) and a Gaussian of width `focus` round its landmark in `points`.

    responses: (k, s). offsets: (d, s). Gives the weighted means (n, d), their trusted precisions (n, d, d), and the
    mean responses (n,).
    """
    dimensions, spots = len(axes), offsets.shape[1]
    found, precisions, matches = _nothing(len(points), dimensions)
    weights, mean = np.empty(spots, np.float32), np.empty(dimensions)
    spread, inverse = np.empty((dimensions, dimensions)), np.empty((dimensions, dimensions))
    for patch in range(len(indices)):
        _invert(frames[patch], inverse, dimensions)
        for spot in range(spots):
            weights[spot] = _f(sharpness) * responses[patch, spot]
        for axis in range(dimensions):
            near = 0.0
            for other in range(dimensions):
                near += inverse[axis, other] * (points[indices[patch], other] - centres[patch, other])
            for spot in range(spots):
                weights[spot] -= _f(0.5 / focus**2) * (offsets[axis, spot] - _f(near)) ** 2
        mass, match = _f(0), _f(0)
        for spot in range(spots):
            weights[spot] = _exp(weights[spot])
            mass += weights[spot]
            match += weights[spot] * responses[patch, spot]
        matches[indices[patch]] = match / mass
        _moments(weights, mass, offsets, mean, spread)
        frame, own = frames[patch], indices[patch]
        _report(mean, spread, trust[patch], centres[patch], frame, found[own], precisions[own], inverse, axes)
    return found, precisions, matches


@kernel
def observe_regressions(
    features: Array, weights: Array, noise: Array, centres: Array, frames: Array, indices: Array, count: int, axes: Axes
) -> tuple[Array, Array, Array]:
    """As `observe_peaks`, from (k, 1, f) descriptors and weights for the match and the offset.

    weights: (k, 1 + d, f + 1), the bias last.
    """
    dimensions, length = len(axes), features.shape[2]
    found, precisions, matches = _nothing(count, dimensions)
    answers, work = np.empty(1 + dimensions), np.empty((dimensions, dimensions))
    for patch in range(len(centres)):
        for output in range(1 + dimensions):
            answers[output] = _dot(features[patch, 0], weights[patch, output]) + weights[patch, output, length]
        matches[indices[patch]] = answers[0]
        frame, own = frames[patch], indices[patch]
        _report(answers[1:], noise[patch], 1.0, centres[patch], frame, found[own], precisions[own], work, axes)
    return found, precisions, matches


@leaf
def _dot(values: Array, weights: Array) -> float:
    sums, rest = full(_f(0)), len(values) // LANES * LANES
    for at in range(0, rest, LANES):
        sums += load(values, at) * load(weights, at)
    product = total(sums)
    for at in range(rest, len(values)):
        product += values[at] * weights[at]
    return product


@kernel
def _nothing(count: int, dimensions: int) -> tuple[Array, Array, Array]:
    return np.full((count, dimensions), np.nan), np.zeros((count, dimensions, dimensions)), np.full(count, np.nan)


@kernel
def _exp(value: np.float32) -> np.float32:
    """(1 + x / 256) ** 256, which vectorises where the library's exp does not."""
    power = _f(1) + min(max(value, _f(-60)), _f(60)) * _f(1 / 256)
    for _ in range(8):
        power *= power
    return power


@leaf
def _moments(weights: Array, mass: np.float32, offsets: Array, mean: Array, spread: Array) -> None:
    for row in range(len(mean)):
        first = _f(0)
        for spot in range(len(weights)):
            first += weights[spot] * offsets[row, spot]
        mean[row] = first / mass
        for column in range(row + 1):
            second = _f(0)
            for spot in range(len(weights)):
                second += weights[spot] * offsets[row, spot] * offsets[column, spot]
            spread[row, column] = spread[column, row] = second / mass - mean[row] * mean[column]
        spread[row, row] += _LEAST_VARIANCE


@leaf
def _report(
    offset: Array,
    spread: Array,
    trust: float,
    centre: Array,
    frame: Array,
    found: Array,
    precision: Array,
    work: Array,
    axes: Axes,
) -> None:
    dimensions = len(axes)
    for row in range(dimensions):
        found[row] = centre[row]
        for column in range(dimensions):
            found[row] += frame[row, column] * offset[column]
            variance = 0.0
            for left in range(dimensions):
                for right in range(dimensions):
                    variance += frame[row, left] * spread[left, right] * frame[column, right]
            work[row, column] = variance / trust
    _invert(work, precision, dimensions)


@leaf
def _invert(matrix: Array, inverse: Array, dimensions: int) -> None:
    """Of a 2 x 2 or 3 x 3 matrix, by cofactors."""
    if dimensions == 2:
        inverse[0, 0], inverse[0, 1] = matrix[1, 1], -matrix[0, 1]
        inverse[1, 0], inverse[1, 1] = -matrix[1, 0], matrix[0, 0]
    else:
        for row in range(3):
            for column in range(3):
                a, b, c, d = (row + 1) % 3, (row + 2) % 3, (column + 1) % 3, (column + 2) % 3
                inverse[column, row] = matrix[a, c] * matrix[b, d] - matrix[a, d] * matrix[b, c]
    determinant = 0.0
    for column in range(dimensions):
        determinant += matrix[0, column] * inverse[column, 0]
    for row in range(dimensions):
        for column in range(dimensions):
            inverse[row, column] = inverse[row, column] / determinant if determinant else 0.0
