"""Procrustes coordinates and their principal components (Dryden & Mardia 2016, sections 4.4 and 7.7)."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.geometry.procrustes import Alignment, align
from fewmark.shape.spectrum import Spectrum

Tangent = Literal["partial", "full"]

MOST_LEADING = 6
TANGENTS = {
    "partial": "partial Procrustes tangent coordinates: each shape at unit size, projected orthogonally onto the "
    "tangent plane at the mean, as in geomorph's gpagen",
    "full": "full Procrustes fits: each shape scaled to lie nearest the mean, as in procGPA of R's shapes",
}


def superimpose(shapes: Array) -> Alignment:
    """Complete `shapes` (m, n, d) at unit size, each turned to face the full Procrustes mean."""
    if not np.isfinite(shapes).all():
        raise FewmarkError("Some landmarks are missing. Impute them first.")
    aligned = align(shapes, "free")
    return replace(aligned, shapes=aligned.shapes / np.linalg.norm(aligned.shapes, axis=(1, 2), keepdims=True))


def procrustes_coordinates(shapes: Array, tangent: Tangent = "partial") -> Alignment:
    """With y a superimposed shape and b = y . pole: "partial" gives y - b pole + pole, and "full" gives b y."""
    if tangent not in TANGENTS:
        raise FewmarkError(f"The tangent projection is 'partial' or 'full', not {tangent!r}.")
    unit = superimpose(shapes)
    cosines = np.tensordot(unit.shapes, unit.pole, 2)[:, None, None]
    return replace(unit, shapes=unit.shapes * cosines if tangent == "full" else unit.shapes + (1 - cosines) * unit.pole)


@dataclass(frozen=True, eq=False)
class Components:
    """Principal components: a specimen's coordinates are mean + sum of score x mode."""

    mean: Array
    """(n, d)"""
    modes: Array
    """(t, n, d), orthonormal. A mode's sign means nothing."""
    variances: Array
    """(t,), with m - 1 as the divisor."""
    scores: Array
    """(m, t)"""

    @property
    def percentages(self) -> Array:
        return 100 * self.variances / self.variances.sum()

    @property
    def leading(self) -> int:
        """How many modes deserve a picture: those with a twentieth of the variance, but three to six."""
        return min(max(3, int((self.percentages >= 5).sum())), MOST_LEADING, len(self.variances))

    def shape_at(self, mode: int, deviations: float) -> Array:
        """(n, d): the mean moved by so many standard deviations along a mode, counted from 0."""
        return self.mean + deviations * np.sqrt(self.variances[mode]) * self.modes[mode]


def principal_components(coordinates: Array) -> Components:
    """Every component with any variance, of aligned `coordinates` (m, n, d)."""
    mean = coordinates.mean(axis=0)
    rows = (coordinates - mean).reshape(len(coordinates), -1)
    spectrum = Spectrum.of(rows / np.sqrt(max(len(rows) - 1, 1)), white=0, freedom=0, most=len(rows) - 1)
    if not len(spectrum.variances):
        raise FewmarkError("All the specimens have the same shape, so there is no variation to analyse.")
    return Components(mean, spectrum.modes.reshape(-1, *mean.shape), spectrum.variances, rows @ spectrum.modes.T)
