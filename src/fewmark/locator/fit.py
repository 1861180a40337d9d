"""What a search found, and how far to trust it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Source, Specimen, Status
from fewmark.features.scene import Grid
from fewmark.finders.heat_maps import expected_errors
from fewmark.finders.peaks import Responses
from fewmark.finders.protocol import Observation
from fewmark.geometry.pose import Pose
from fewmark.locator import status
from fewmark.locator.calibration import Calibration, Signs, guided_spreads
from fewmark.search.refine import Footing, conclude
from fewmark.search.select import Result
from fewmark.shape.condition import Gaussian, Posterior, update

_PREDICTED: Source = "predicted"
_SLACK = 0.03
"""Diagonals: how loosely the shape model follows a fit, when it says where each landmark should be."""
_WIDE = 4.0
"""Tolerances: one landmark's radius beyond this is doubtful."""
_EDGE = 0.005
"""Of the image's side: a landmark this little beyond its edge is on it."""


class Evidence(NamedTuple):
    """What the image said. It is all that a refit needs."""

    seen: Observation
    matches: tuple[Array, ...]
    """(n,) for each level that gives the score."""
    score: float
    either_side: bool
    grid: Grid
    prior: Gaussian
    size: float
    """The diagonal of the mean shape; times a pose's scale, that of the object."""
    footing: Footing | None = None
    vagueness: Array | None = None
    """(n,) in diagonals: the errors that the network's maps lead one to expect."""

    @classmethod
    def of(cls, result: Result) -> tuple["Evidence", Posterior]:
        search, state = result.problem.search, result.state
        seen, posterior = conclude(search, state, result.problem.pins)
        matches, grid = state.matches[: search.guides or None], result.problem.scene.grid
        size, prior, vagueness = search.pose_prior.size, search.model.gaussian, None
        if isinstance(state.guide, Responses):
            vagueness = expected_errors(state.guide, posterior.points, size * posterior.pose.scale)
        evidence = cls(seen, matches, result.score, result.either_side, grid, prior, size, state.footing, vagueness)
        return evidence, posterior

    @property
    def mean_matches(self) -> Array:
        """(n,) over the levels that looked at each landmark; NaN if none did."""
        levels = np.array(self.matches)
        looks = np.isfinite(levels).sum(axis=0)
        return np.nansum(levels, axis=0) / np.where(looks, looks, np.nan)

    def signs(self, posterior: Posterior, covariances: Array) -> Signs:
        points, size = posterior.points, self.size * posterior.pose.scale
        spreads = _deviations(covariances) / size
        if self.vagueness is not None:
            deformation = np.linalg.norm(points - posterior.pose(self.prior.mean), axis=1).mean() / size
            spreads = guided_spreads(self.vagueness, spreads, deformation)
        slack = np.tile(np.eye(points.shape[1]) / (_SLACK * size) ** 2, (len(points), 1, 1))
        strains = np.linalg.norm(update(self.prior, posterior.pose, points, slack).points - points, axis=1) / size
        return Signs(spreads, self.mean_matches, self.score, strains)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The landmarks of one specimen. Arrays have a row for each, in the order of `scheme.names`."""

    scheme: Scheme
    evidence: Evidence
    posterior: Posterior
    calibration: Calibration
    stage: str
    """Which search found it: "fast", "patches" or "network"."""
    tolerance: float
    """In diagonals."""
    failed: bool
    stretch: Array | None = None
    """(2,) from the image's oblong pixels to the square ones in which it was searched."""
    pins: Array | None = None
    """(n, d), NaN where a landmark is free."""
    cover: Array | None = None
    """(n,) above 1 where a landmark seemed covered, before the others placed it."""

    @property
    def guess(self) -> Array:
        """(n, d) the best that was found, even where the search failed."""
        return self.posterior.points if self.stretch is None else self.posterior.points / self.stretch

    @property
    def points(self) -> Array:
        """(n, d); NaN where the search failed."""
        return np.full_like(self.guess, np.nan) if self.failed else self.guess

    @property
    def pose(self) -> Pose:
        return self.posterior.pose

    @property
    def size(self) -> float:
        """The diagonal of the object."""
        return self.evidence.size * self.pose.scale

    @property
    def mirrored(self) -> bool:
        """Whether it is a mirror image of most of the examples."""
        return not self.failed and self.pose.mirrored

    @property
    def score(self) -> float:
        """How well the image matches: about 1 for a typical specimen."""
        return self.evidence.score / self.calibration.thresholds.typical

    @property
    def radius(self) -> Array:
        """(n,) nine in ten true positions lie within this distance. NaN where the search failed."""
        return self._radii * (np.nan if self.failed else self.size)

    @property
    def covariance(self) -> Array:
        """(n, d, d) with the posterior's orientation, at the size that `radius` implies."""
        return self._covariances * self._inflation[:, :, None] * self._inflation[:, None]

    def samples(self, count: int, seed: int = 0) -> Array:
        """(count, n, d) shapes drawn from the joint posterior, with each landmark as spread as `covariance` says."""
        return self.guess + self.posterior.deviations(count, np.random.default_rng(seed)) * self._inflation

    @cached_property
    def reasons(self) -> tuple[str, ...]:
        """For each landmark, the key in `REASONS` for which it is doubtful, or "". Its own reason comes first."""
        if self.failed:
            return (status.NOT_FOUND,) * len(self.scheme.names)
        names, doubts = np.array([*self._doubts, ""]), [*self._doubts.values(), np.full(len(self._radii), 2)]
        return tuple(names[(np.array(doubts) > 1).argmax(axis=0)].tolist())

    @property
    def reason(self) -> str:
        """Why the fit is not `ok`, or "". A doubt about the whole comes before that of any landmark."""
        if self.failed:
            return status.NOT_FOUND
        return next((name for name in status.REASONS if name in self._doubts and self._doubts[name].max() > 1), "")

    @property
    def doubtful(self) -> Array:
        """(n,) of bool: which landmarks a person should check."""
        return (self._worst > 1) | self.failed

    @property
    def doubt(self) -> float:
        """For sorting; above 1, some landmark is doubtful."""
        return float(self._worst.max()) + 10 * self.failed

    @property
    def status(self) -> Status:
        """It is "ok" if very likely within the tolerance, with no landmark doubtful; else "check" or "failed"."""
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
            statuses=tuple(flagged if reason else "ok" for reason in self.reasons),
            reasons=self.reasons,
        )

    def __repr__(self) -> str:
        mirrored, reason = ", mirrored" * self.mirrored, self.reason and f" ({self.reason})"
        return f"<Fit: {self.status}{reason}, {len(self.guess)} landmarks, score {self.score:.2f}{mirrored}>"

    @cached_property
    def _covariances(self) -> Array:
        return self.posterior.covariances

    @cached_property
    def _signs(self) -> Signs:
        return self.evidence.signs(self.posterior, self._covariances)

    @cached_property
    def _free(self) -> Array | bool:
        return True if self.pins is None else np.isnan(self.pins[:, 0])

    @cached_property
    def _radii(self) -> Array:
        radii, footing = self.calibration.radius(self._signs), self.evidence.footing
        if footing and footing.drifts.any():
            radii = np.where(footing.drifts > 0, 2 * np.median(radii[footing.drifts == 0]) + footing.drifts, radii)
        return radii * self._free

    @cached_property
    def _inflation(self) -> Array:
        """(n, d) from the posterior's deviations to calibrated ones, in the image's own pixels."""
        dimensions = self.guess.shape[1]
        deviations = self.radius * np.sqrt(dimensions / scipy.special.chdtri(dimensions, 0.1))
        stretch = np.ones(dimensions) if self.stretch is None else self.stretch
        return np.outer(deviations / _deviations(self._covariances), 1 / stretch)

    @cached_property
    def _doubts(self) -> dict[str, Array]:
        """For each reason, (n,) values that are above 1 where it holds."""
        across, ones = self.calibration.counted(self.evidence.score), np.ones(len(self._radii))
        radii, outside = self._radii * across / self.tolerance, self._outside()
        drops = self.calibration.drops(self._signs)
        doubts = {
            status.BROKEN: 1.5 * ones * (self.evidence.footing.broken if self.evidence.footing else 0),
            status.OUTSIDE: 1.01 * outside,
            status.HIDDEN: drops if self.cover is None else np.maximum(drops, self.cover),
            status.SIDE: 1.5 * self.evidence.either_side * ones,
            status.IMPRECISE: self.calibration.mean_error * radii.mean() * ones,
            status.UNCERTAIN: radii / _WIDE,
        }
        return {name: values * self._free for name, values in doubts.items()}

    @cached_property
    def _worst(self) -> Array:
        return np.max(list(self._doubts.values()), axis=0)

    def _outside(self) -> Array:
        """(n,) of bool. A boundary that the image's edge cut in the examples too lies about on it, so it has leeway."""
        grid = self.evidence.grid
        leeway = np.outer(self.calibration.across < 1, 1 / grid.sizes + 0.03 * self.size / grid.extent)
        return (np.abs(grid.fractions(self.posterior.points) - 0.5) - leeway).max(axis=1) > 0.5 + _EDGE


def _deviations(covariances: Array) -> Array:
    """(n,). Rounding can leave a pinned point's variance just below zero."""
    return np.sqrt(covariances.trace(axis1=1, axis2=2).clip(1e-18))
