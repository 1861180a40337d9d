"""The shape model: x = mean + modes b, with a density over b."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewmark.arrays import Array
from fewmark.density import Mixture
from fewmark.density.samples import Seed
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import Pose, fit_pose
from fewmark.geometry.procrustes import align, maps_to_pole
from fewmark.shape import covariance, fitting
from fewmark.shape.classes import ClassPosterior, class_gaussians
from fewmark.shape.condition import Gaussian, Posterior, condition
from fewmark.shape.limits import Box, DensityLimit, Ellipsoid, ShapeLimit
from fewmark.shape.options import ShapeOptions
from fewmark.shape.thresholds import Examples

_MOST_MODES = 256
_LEAST_NOISE = 1e-11
_HALVINGS = 12


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Statistical and elastic variation about a mean shape (Cootes & Taylor 1994 and 1999).

    Everything is in the frame of the alignment: centred, and of about unit size unless that is "rigid".
    """

    mean: Array
    """(n, d)"""
    modes: Array
    """(t, n, d), orthonormal."""
    variances: Array
    """(t,), largest first."""
    noise: float
    """The variance in each direction that the modes leave out."""
    pole: Array
    """(n, d) what new shapes are aligned to. It is not quite the mean."""
    alignment: str
    elastic: float
    """The alpha that was used."""
    mixture: Mixture | None
    """The density of the leading parameters; None when they are one Gaussian."""
    limit: ShapeLimit | None
    """The hard limit that the user chose, if any."""
    plausible_share: float
    examples: Examples

    @classmethod
    def fit(
        cls, shapes: ArrayLike, *, components: int | None = None, elastic: float | None = None, **options: Any
    ) -> "ShapeModel":
        """Model (m, n, d) shapes in any poses. One is enough, and NaN marks a missing point.

        `elastic=0, components=1` is the plain point distribution model. `ShapeOptions` lists every keyword.
        """
        chosen = ShapeOptions(components=components, elastic=elastic, **options)
        aligned = fitting.completed(align(shapes, chosen.alignment), chosen.alignment)
        size = float(aligned.sizes.mean()) if chosen.alignment == "rigid" else 1.0
        elasticity, alpha = fitting.elastic_term(aligned, size, chosen)
        spectrum = covariance.combined(aligned.shapes, elasticity, alpha * size**2, max(chosen.modes or 0, _MOST_MODES))
        kept = spectrum.leading(fitting.mode_count(spectrum, aligned.sizes.mean() / size, chosen))
        mean, variances = aligned.shapes.mean(axis=0), kept.variances + kept.white
        scores = (aligned.shapes - mean).reshape(-1, mean.size) @ kept.modes.T
        model = cls(
            mean=mean,
            modes=kept.modes.reshape(-1, *mean.shape),
            variances=variances,
            noise=max(kept.white, _LEAST_NOISE * size**2),
            pole=aligned.pole,
            alignment=chosen.alignment,
            elastic=alpha,
            mixture=fitting.leading_mixture(scores, variances, chosen),
            limit=None,
            plausible_share=chosen.plausible_share,
            examples=Examples.of(covariance.distinct(aligned.shapes) - mean, spectrum),
        )
        return replace(model, limit=model._named(chosen.limit) if isinstance(chosen.limit, str) else chosen.limit)

    @cached_property
    def gaussian(self) -> Gaussian:
        """All shapes as one Gaussian, in the form that is conditioned."""
        above_noise = np.maximum(self.variances - self.noise, 0)
        return Gaussian(self.mean, self.modes, above_noise, self.noise, self.alignment != "rigid")

    @cached_property
    def gaussians(self) -> tuple[Gaussian, ...]:
        """One for each component."""
        return class_gaussians(self.gaussian, self.mixture) if self.mixture else (self.gaussian,)

    @property
    def weights(self) -> Array:
        """(K,) of the components."""
        return self.mixture.weights if self.mixture else np.ones(1)

    def turned_like(self, other: "ShapeModel") -> "ShapeModel":
        """The same model, with its frame turned to face that of another of the same landmarks."""
        turn = fit_pose(self.mean, other.mean, scaling=False).matrix.T
        return replace(self, mean=self.mean @ turn, modes=self.modes @ turn, pole=self.pole @ turn)

    def scores(self, shape: ArrayLike) -> Array:
        """(t,) the parameters b of an (n, d) shape in any pose (1999, eq. 5)."""
        return self._split(self._filled(shape))[0]

    def shape(self, scores: ArrayLike) -> Array:
        """(..., n, d) shapes from (..., k) parameters of the first k modes."""
        scores = np.asarray(scores, dtype=float)
        return self.mean + np.tensordot(scores, self.modes[: scores.shape[-1]], 1)

    def class_probabilities(self, shape: ArrayLike) -> Array:
        """(K,) the probability that an (n, d) shape belongs to each component."""
        if self.mixture is None:
            return np.ones(1)
        return self.mixture.responsibilities(self.scores(shape)[None, : self.mixture.means.shape[1]])[0]

    def sample(self, count: int, seed: Seed = None) -> Array:
        """(count, n, d) random shapes."""
        rng = np.random.default_rng(seed)
        scores = rng.standard_normal((count, len(self.variances))) * np.sqrt(self.variances)
        if self.mixture:
            scores[:, : self.mixture.means.shape[1]] = self.mixture.sample(count, rng)
        return self.shape(scores)

    def condition(self, points: ArrayLike, precisions: Array | None = None) -> Posterior:
        """The likeliest shape and pose given (n, d) points, NaN where unobserved. It may select a class.

        precisions: (n, d, d); by default the points are exact.
        """
        points = self._checked(points)
        classes = tuple(condition(gaussian, points, precisions) for gaussian in self.gaussians)
        return ClassPosterior.of(classes, self.weights) if self.mixture else classes[0]

    def is_plausible(self, shape: ArrayLike) -> bool:
        """Whether an (n, d) shape in any pose has likely parameters, and leaves little that the modes can't explain."""
        scores, residual, _ = self._split(self._filled(shape))
        limit, longest_residual = self._plausible
        return residual <= longest_residual and (self.limit or limit).contains(scores, self.variances)

    def nearest_plausible(self, shape: ArrayLike) -> Array:
        """`shape` if it is plausible, or else a plausible one close to it, in the same pose (1999, section 4.1)."""
        shape = self._filled(shape)
        if self.is_plausible(shape):
            return shape
        limited = self._limited(shape, self.limit or self._plausible[0])
        return limited if self.is_plausible(limited) else self._drawn_in(limited)

    def constrain(self, points: Array) -> Array:
        """Complete (n, d) points, held to the modes and to the limit that the user chose. Untouched without one."""
        return points if self.limit is None else self._limited(points, self.limit)

    def _limited(self, points: Array, limit: ShapeLimit) -> Array:
        scores, _, pose = self._split(points)
        return pose(self.shape(limit.nearest(scores, self.variances)))

    def _drawn_in(self, outside: Array) -> Array:
        """Moved towards the nearest plausible example, or the mean, until it is plausible.

        "unit" and "free" shapes lie on a sphere. Parameters within a limit may describe a point off it, the mean
        above all, and that shape is outside the limit once it is aligned again.
        """
        scores, _, pose = self._split(outside)
        anchors = np.vstack([self.shape(self.examples.scores[:, : len(scores)]), self.mean[None]])
        order = np.linalg.norm(anchors - self.shape(scores), axis=(1, 2)).argsort()
        inside = next((pose(anchor) for anchor in anchors[order] if self.is_plausible(pose(anchor))), None)
        if inside is None:
            raise FewmarkError('The limit refuses the mean and every example. Widen it, or use alignment="tangent".')
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if self.is_plausible(middle) else (inside, middle)
        return inside

    def _split(self, points: Array) -> tuple[Array, float, Pose]:
        """Parameters, the length of what they leave unexplained, and the pose from the model's frame."""
        centre = points.mean(axis=0)
        centred = points - centre
        size = np.linalg.norm(centred)
        if size == 0:
            raise FewmarkError("The shape has no two points apart.")
        into_frame = maps_to_pole(centred[None], np.array([size]), self.pole, self.alignment)[0][0]
        deviation, modes = (centred @ into_frame - self.mean).ravel(), self.modes.reshape(-1, self.mean.size)
        scores = modes @ deviation
        return scores, float(np.linalg.norm(deviation - scores @ modes)), Pose(np.linalg.inv(into_frame).T, centre)

    def _checked(self, shape: ArrayLike) -> Array:
        points = np.array(shape, dtype=float)
        if points.shape != self.mean.shape:
            raise FewmarkError(f"This model takes one shape of {self.mean.shape} at a time, not {points.shape}.")
        if np.isinf(points).any() or np.isnan(points).any(axis=1).all():
            raise FewmarkError("The shape needs at least one point, and no infinite coordinate.")
        return points

    def _filled(self, shape: ArrayLike) -> Array:
        points = self._checked(shape)
        missing = np.isnan(points).any(axis=1, keepdims=True)
        return np.where(missing, self.condition(points).points, points) if missing.any() else points

    def _named(self, limit: str) -> ShapeLimit:
        if limit == "box":
            return Box()
        return self._thresholds(self.mixture if limit == "mixture" else None)[0]

    @cached_property
    def _plausible(self) -> tuple[ShapeLimit, float]:
        return self._thresholds(self.mixture)

    def _thresholds(self, mixture: Mixture | None) -> tuple[ShapeLimit, float]:
        """The limit on b and on the residual. The tests share the allowed misses; the mixture's gets half."""
        miss = (1 - self.plausible_share) / 2
        lead = mixture.means.shape[1] if mixture else 0
        radius, residual = self.examples.bounds(lead, len(self.variances), self.noise, miss / 2 if mixture else miss)
        rest = Ellipsoid(radius)
        return DensityLimit(mixture, mixture.threshold(1 - miss), rest) if mixture else rest, residual
