"""Ways to deform a shape of which no other example is known (Cootes & Taylor 1994)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import pose_directions
from fewmark.geometry.spreading import far_apart, square_distances
from fewmark.shape.spectrum import NEGLIGIBLE, Spectrum

MOST_SPRING_COORDINATES = 3000
_SOFTEST_SPRING = 0.02
_KERNELS = ((1.2, 1.0), (0.45, 0.25), (0.15, 0.04))  # (width in RMS radii, weight)
_WHITE = 0.006
_SMOOTH_MODES = 96
_MOST_ANCHORS = 256
_MOST_MODES = 512


class Deformations(NamedTuple):
    """Independent ways for a shape to move. Their overall size, and any pose in them, do not matter."""

    modes: Array
    """(k, n, d), each as long as its standard deviation; they need not be orthogonal."""
    white: float = 0.0
    """A further variance of every coordinate on its own."""


ModeSource = Callable[[Array], Deformations | Array]
"""From a centred (n, d) shape of unit size to its deformations, or to just their modes."""


def stiffness(shape: Array) -> Array:
    """(nd, nd) for unit springs at rest between all pairs of points (section 2), in the order of `shape.ravel()`."""
    count, dimensions = shape.shape
    if shape.size > MOST_SPRING_COORDINATES:
        raise FewmarkError(
            f"Springs between all pairs of {count} points are too many: the limit is {MOST_SPRING_COORDINATES} "
            "coordinates. Use the elasticity 'smooth'."
        )
    offsets = shape[:, None] - shape
    squares = np.vecdot(offsets, offsets)
    apart = squares > 1e-20 * squares.max()
    blocks = -offsets[..., :, None] * offsets[..., None, :] / np.where(apart, squares, 1)[..., None, None]
    blocks[~apart] = -np.eye(dimensions)  # a spring of no length resists in every direction
    blocks[np.diag_indices(count)] -= blocks.sum(axis=1)
    return blocks.transpose(0, 2, 1, 3).reshape(shape.size, shape.size)


def vibrations(shape: Array) -> tuple[Array, Array]:
    """The (k, n, d) modes of the spring model with unit masses, slowest first, and their (k,) squared frequencies.

    Rigid motions are left out. Points on a line, or a plane in 3-D, have further modes of zero frequency.
    """
    rigid = pose_directions(shape, scaling=False).reshape(-1, shape.size)
    squares, modes = np.linalg.eigh(stiffness(shape) - rigid.T @ rigid)
    return modes.T[len(rigid) :].reshape(-1, *shape.shape), np.maximum(squares[len(rigid) :], 0)


def springs(shape: Array) -> Deformations:
    """The paper's: each vibration has variance 1 / frequency^2 (eq. 12), with a floor under the frequency."""
    modes, squares = vibrations(shape)
    return Deformations(modes / np.sqrt(np.maximum(squares, _SOFTEST_SPRING * squares[-1]))[:, None, None])


def smooth(shape: Array) -> Deformations:
    """Near points move together: a sum of Gaussian kernels of distance, by Nystrom's method on a large shape."""
    count, dimensions = shape.shape
    points = shape * np.sqrt(count)
    anchors = far_apart(points, _MOST_ANCHORS) if count > _MOST_ANCHORS else np.arange(count)
    distances = square_distances(points, points[anchors])
    kernel = np.sum([weight * np.exp(distances / (-2 * width**2)) for width, weight in _KERNELS], axis=0)
    values, vectors = np.linalg.eigh(kernel[anchors])
    kept = np.flatnonzero(values > NEGLIGIBLE * values[-1])[-_SMOOTH_MODES // dimensions :]
    fields = kernel @ vectors[:, kept] / np.sqrt(values[kept])
    left_out = max(sum(weight for _, weight in _KERNELS) - (fields**2).sum() / count, 0)
    modes = np.einsum("nk,ed->kend", fields, np.eye(dimensions)).reshape(-1, count, dimensions)
    return Deformations(modes, _WHITE + left_out)


SOURCES: dict[str, ModeSource] = {"smooth": smooth, "springs": springs}


class Elasticity(NamedTuple):
    """The elastic covariance E = rows.T @ rows + white I. It is free of pose and has trace 1."""

    rows: Array
    white: float
    freedom: int
    """The number of coordinates, less those of the pose."""

    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.rows, self.white, self.freedom, _MOST_MODES)


def elasticity(source: ModeSource, shapes: Array, pole: Array, scaling: bool) -> Elasticity:
    """The mean of the elastic covariances of (m, n, d) aligned shapes: the first term of eq. 17."""
    rows, white = np.empty((0, pole.size)), 0.0
    for shape in shapes:
        own = _normalised(_deformations(source, shape / np.linalg.norm(shape)), shape, scaling)
        rows, white = np.vstack([rows, own.rows]), white + own.white
        if len(rows) > 2 * _MOST_MODES:
            spectrum = Elasticity(rows, white, own.freedom).spectrum()
            rows, white = spectrum.rows, spectrum.white
    return _normalised(Deformations(rows, white), pole, scaling)


def _deformations(source: ModeSource, shape: Array) -> Deformations:
    found = source(shape)
    modes, white = found if isinstance(found, Deformations) else Deformations(np.asarray(found, dtype=float))
    if modes.shape[1:] != shape.shape or not len(modes) or not np.isfinite(modes).all():
        raise FewmarkError(f"A source of modes must give finite displacements of {shape.shape}, not {modes.shape}.")
    return Deformations(modes, white)


def _normalised(deformations: Deformations, shape: Array, scaling: bool) -> Elasticity:
    pose = pose_directions(shape, scaling).reshape(-1, shape.size)
    rows = deformations.modes.reshape(-1, shape.size)
    free, freedom = rows - rows @ pose.T @ pose, shape.size - len(pose)
    trace = np.vdot(free, free) + deformations.white * freedom
    if trace <= NEGLIGIBLE * np.vdot(rows, rows):  # nothing but pose, as with two points
        return Elasticity(np.zeros((1, shape.size)), 1 / max(freedom, 1), freedom)
    return Elasticity(free / np.sqrt(trace), float(deformations.white / trace), freedom)
