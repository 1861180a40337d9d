"""What both densities ask of their samples, and the frame in which they work."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fewmark.arrays import Array
from fewmark.errors import FewmarkError

Seed = int | np.random.Generator | None


def as_samples(samples: ArrayLike) -> Array:
    """(N, d) finite numbers; a flat list counts as N samples of one number."""
    array = np.array(samples, dtype=float)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not array.size:
        raise FewmarkError(f"Samples must be an array of (samples, dimensions), not {array.shape}.")
    if not np.isfinite(array).all():
        row = np.isfinite(array).all(axis=1).argmin() + 1
        raise FewmarkError(f"Sample {row} has a missing or infinite value. Fill it in or leave the sample out.")
    return array


def as_points(points: ArrayLike, dimensions: int) -> tuple[Array, tuple[int, ...]]:
    """Points of shape (..., d) as (Q, d), with the shape that one value for each should have."""
    array = np.asarray(points, dtype=float)
    array = array[..., None] if dimensions == 1 and array.ndim < 2 else array
    if array.shape[-1:] != (dimensions,):
        raise FewmarkError(f"This density takes points of {dimensions} numbers, not an array of {array.shape}.")
    return array.reshape(-1, dimensions), array.shape[:-1]


@dataclass(frozen=True, eq=False)
class Whitening:
    """The linear map under which samples have zero mean and unit covariance."""

    centre: Array
    """(d,)"""
    root: Array
    """(d, d), lower triangular, with root @ root.T the samples' covariance."""

    @classmethod
    def fit(cls, samples: Array) -> "Whitening":
        count, dimensions = samples.shape
        centre = np.ones(count) @ samples / count
        centred = samples - centre
        covariance = centred.T @ centred / max(count - 1, 1)
        spreads = np.sqrt(covariance.diagonal())
        spreads = np.where(spreads > 1e-13 * np.abs(centre), spreads, np.inf)
        rank = (np.linalg.eigvalsh(covariance / np.outer(spreads, spreads)) > 1e-12).sum()
        if rank < dimensions:
            raise FewmarkError(
                f"The {count} samples vary in only {rank} of their {dimensions} dimensions, so they have no density. "
                "Give more samples, or keep only their leading principal components."
            )
        return cls(centre, np.linalg.cholesky(covariance))

    @cached_property
    def inverse(self) -> Array:
        return np.linalg.inv(self.root)

    @property
    def log_volume(self) -> float:
        return float(np.log(self.root.diagonal()).sum())

    def __call__(self, points: Array) -> Array:
        return (points - self.centre) @ self.inverse.T

    def undo(self, white: Array) -> Array:
        return white @ self.root.T + self.centre
