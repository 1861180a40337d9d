"""The symmetric and asymmetric parts of objects with a midline (Klingenberg, Barluenga & Meyer 2002).

Each shape is aligned together with its mirror image, in which paired landmarks have exchanged names. The mean of the
two is the symmetric part, and what is left the asymmetric one.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from fewmark.analysis.anova import PERMUTATIONS, share_as_large
from fewmark.analysis.projection import Tangent, procrustes_coordinates
from fewmark.arrays import Array
from fewmark.data.matching import listed
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import procrustes_rotation

Part = Literal["whole", "symmetric", "asymmetric"]

_MOST_ASYMMETRY = 0.25
"""In RMS radii, for any landmark of the mean. Beyond it, the pairs are wrong."""


@dataclass(frozen=True, eq=False)
class Symmetry:
    """A specimen's Procrustes coordinates are `symmetric + asymmetric`."""

    pairs: Array
    """(k, 2)"""
    mean: Array
    """(n, d) the Procrustes mean of the shapes and their mirror images, which is symmetric."""
    symmetric: Array
    """(m, n, d)"""
    asymmetric: Array
    """(m, n, d) displacements."""
    p: float
    """Of directional asymmetry, from exchanging specimens with their mirror images at random."""

    @classmethod
    def of(
        cls, shapes: Array, pairs: Array, tangent: Tangent = "partial", permutations: int = PERMUTATIONS, seed: int = 0
    ) -> "Symmetry":
        """Of complete (m, n, d) shapes. pairs: (k, 2) landmarks on either side; all the others lie on the midline."""
        order = np.arange(shapes.shape[1])
        order[pairs] = pairs[:, ::-1]
        centred = shapes - shapes.mean(axis=1, keepdims=True)
        twins = centred[:, order] @ procrustes_rotation(centred[:, order].mT @ centred, mirrored=True)
        aligned = procrustes_coordinates(np.concatenate([centred, twins]), tangent)
        own, other = np.split(aligned.shapes, 2)
        asymmetric = (own - other) / 2
        rng, flat = np.random.default_rng(seed), asymmetric.reshape(len(shapes), -1)
        sums = (rng.choice([-1.0, 1.0], len(flat)) @ flat for _ in range(permutations))
        p = share_as_large(np.array([np.linalg.norm(total) for total in chain([flat.sum(axis=0)], sums)]))
        return cls(pairs, aligned.pole, own - asymmetric, asymmetric, p)

    @property
    def directional(self) -> Array:
        """(n, d) the asymmetry that the specimens share."""
        return self.asymmetric.mean(axis=0)

    @property
    def fluctuating(self) -> Array:
        """(m,) the size of each specimen's own asymmetry, its error of measurement included."""
        return np.linalg.norm(self.asymmetric - self.directional, axis=(1, 2))

    @property
    def share(self) -> float:
        """Of the variation between specimens, what is asymmetric."""
        asymmetric = np.mean(self.fluctuating**2)
        return float(asymmetric / (asymmetric + self.symmetric.var(axis=0).sum()))

    def coordinates(self, part: Part) -> Array:
        """(m, n, d). The asymmetric part is laid on the mean, so that it can be drawn."""
        if part == "asymmetric":
            return self.symmetric.mean(axis=0) + self.asymmetric
        return self.symmetric if part == "symmetric" else self.symmetric + self.asymmetric

    def check(self, scheme: Scheme) -> None:
        """Refuse pairs under which the mean is far from its own mirror image."""
        gaps = np.linalg.norm(self.directional, axis=1) * np.sqrt(len(self.mean))  # in RMS radii
        if gaps.max() > _MOST_ASYMMETRY:
            worst = [scheme.names[row] for row in np.flatnonzero(gaps > max(_MOST_ASYMMETRY, 0.7 * gaps.max()))]
            raise FewmarkError(
                f"With these pairs, the mean shape is far from symmetric at landmark {listed(worst)}. Pair each "
                "landmark with its match on the other side, leave those on the midline unpaired, and omit any others."
            )
