"""What a search found, and how far to trust it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.calibration import Calibration, Signs
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Source, Specimen, Status
from fewmark.finders.protocol import Observation
from fewmark.geometry.pose import Pose
from fewmark.search.habits import Grid
from fewmark.shape.condition import Posterior

_PREDICTED: Source = "predicted"


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the image said. It is all that a refit needs."""

    seen: Observation
    matches: tuple[Array, ...]
    """(n,) for each level."""
    score: float
    grid: Grid
    fast: bool
    either_side: bool


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The landmarks of one specimen. Arrays have a row for each, in the order of `scheme.names`."""

    scheme: Scheme
    evidence: Evidence
    posterior: Posterior
    calibration: Calibration
    size: float
    """The diagonal of the object."""
    failed: bool
    pinned: Array | None = None
    """(n,) of bool."""

    @property
    def guess(self) -> Array:
        """(n, d) the best that was found, even where the search failed."""
        return self.posterior.points

    @property
    def points(self) -> Array:
        """(n, d); NaN where the search failed."""
        return np.full_like(self.guess, np.nan) if self.failed else self.guess

    @property
    def pose(self) -> Pose:
        return self.posterior.pose

    @property
    def mirrored(self) -> bool:
        """Whether it is a mirror image of most of the examples."""
        return not self.failed and self.pose.mirrored

    @property
    def score(self) -> float:
        """How well the image matches: about 1 for a typical specimen."""
        return self.evidence.score / self.calibration.typical

    @property
    def radius(self) -> Array:
        """(n,) nine in ten true positions lie within this distance. NaN where the search failed."""
        return self._radii * (np.nan if self.failed else self.size)

    @property
    def covariance(self) -> Array:
        """(n, d, d) with the posterior's orientation, at the size that `radius` implies."""
        dimensions = self.guess.shape[1]
        variances = self.radius**2 / {2: 4.605, 3: 6.251}[dimensions]  # chi-squared at 90%
        return self._covariances * (variances * dimensions / self._variances)[:, None, None]

    @property
    def doubtful(self) -> Array:
        """(n,) of bool: which landmarks a person should check."""
        return (self._doubts > 1) | self.failed

    @property
    def doubt(self) -> float:
        """For sorting; above 1, some landmark is doubtful."""
        return float(self._doubts.max()) + 10 * self.failed

    @property
    def status(self) -> Status:
        return "failed" if self.failed else "check" if self.doubtful.any() else "ok"

    def to_specimen(self, name: str, image: Path | None = None, object: int = 1) -> Specimen:
        """As `fewmark.write` takes it."""
        flagged: Status = "failed" if self.failed else "check"
        return Specimen(
            name,
            self.points,
            self.scheme,
            image,
            object,
            mirrored=None if self.failed else self.mirrored,
            sources=(_PREDICTED,) * len(self.guess),
            radius=self.radius,
            statuses=tuple(flagged if doubtful else "ok" for doubtful in self.doubtful.tolist()),
        )

    def __repr__(self) -> str:
        mirrored = ", mirrored" * self.mirrored
        return f"<Fit: {self.status}, {len(self.guess)} landmarks, score {self.score:.2f}{mirrored}>"

    @cached_property
    def signs(self) -> Signs:
        """What the radii and the status are judged from."""
        levels = np.array(self.evidence.matches)
        seen = ~np.isnan(levels)
        matches = np.where(seen, levels, 0).sum(axis=0) / np.where(seen.any(axis=0), seen.sum(axis=0), np.nan)
        return Signs(np.sqrt(self._variances) / self.size, matches, self.evidence.score, self.evidence.either_side)

    @cached_property
    def _covariances(self) -> Array:
        return self.posterior.covariances

    @cached_property
    def _variances(self) -> Array:
        """Rounding can leave a pinned point's just below zero."""
        return np.maximum(self._covariances.trace(axis1=1, axis2=2), (1e-9 * self.size) ** 2)

    @cached_property
    def _radii(self) -> Array:
        radii = self.calibration.radius(self.signs)
        return radii if self.pinned is None else radii * ~self.pinned

    @cached_property
    def _doubts(self) -> Array:
        outside = (np.abs(self.evidence.grid.fractions(self.guess) - 0.5) > 0.505).any(axis=1)
        doubts = np.maximum(self.calibration.doubts(self._radii, self.signs), 1.01 * outside)
        return doubts if self.pinned is None else doubts * ~self.pinned
