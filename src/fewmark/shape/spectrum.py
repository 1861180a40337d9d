"""Covariances held as a few modes and an isotropic rest, so that nothing is dense in the number of coordinates."""

from dataclasses import dataclass

import numpy as np

from fewmark.arrays import Array

NEGLIGIBLE = 1e-12
"""The share of the largest variance below which a mode is rounding error."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The covariance modes.T @ diag(variances) @ modes + white I, within a space of `freedom` dimensions."""

    modes: Array
    """(r, p), orthonormal."""
    variances: Array
    """(r,), largest first."""
    white: float
    freedom: int

    @classmethod
    def of(cls, rows: Array, white: float, freedom: int, most: int) -> "Spectrum":
        """Of rows.T @ rows + white I. Modes past the first `most` are spread evenly, which keeps the total."""
        wide = len(rows) < rows.shape[1]
        values, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
        values, vectors = values[::-1], vectors.T[::-1]
        count = min(most, int((values > max(NEGLIGIBLE * values[0], 1e-26)).sum()))
        modes = vectors[:count] @ rows / np.sqrt(values[:count, None]) if wide else vectors[:count]
        return cls(_signed(modes), values[:count], white, freedom)._absorbing(max(values[count:].sum(), 0))

    def _absorbing(self, total: float) -> "Spectrum":
        spare = self.freedom - len(self.variances)
        extra = total / spare if spare > 0 else 0.0
        return Spectrum(self.modes, np.maximum(self.variances - extra, 0), float(self.white + extra), self.freedom)

    def leading(self, count: int) -> "Spectrum":
        """Only `count` modes; the variance of the others joins the white part."""
        kept = Spectrum(self.modes[:count], self.variances[:count], self.white, self.freedom)
        return kept._absorbing(self.variances[count:].sum())

    @property
    def rows(self) -> Array:
        """(r, p) the modes, each as long as its standard deviation."""
        return self.modes * np.sqrt(self.variances)[:, None]

    @property
    def total(self) -> float:
        return float(self.variances.sum() + self.white * self.freedom)


def _signed(modes: Array) -> Array:
    """An eigenvector's sign is arbitrary. Fix it, so that machines agree."""
    return modes * np.where(modes @ np.cos(np.arange(modes.shape[1]) ** 2.0) < 0, -1.0, 1.0)[:, None]
