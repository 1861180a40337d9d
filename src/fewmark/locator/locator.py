"""A trained model: it finds its landmarks in new images."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fewmark.arrays import AnyPath, Array
from fewmark.data.regions import boundaries, measure
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.features.network import network
from fewmark.features.scene import Scene
from fewmark.geometry.pose import Pose, fit_pose
from fewmark.locator import arguments, reading
from fewmark.locator.calibration import Calibration
from fewmark.locator.fit import Evidence, Fit
from fewmark.locator.shades import Shades
from fewmark.locator.status import DEFAULT_TOLERANCE, Tolerance
from fewmark.search import select
from fewmark.search.refine import answer
from fewmark.search.search import Problem, Search
from fewmark.shape.condition import condition
from fewmark.shape.model import ShapeModel

Pins = Mapping[Any, ArrayLike]

FEW = 2
"""With no more labels than this, left-out searches cannot tell whether patches are enough."""
_DEFAULT = Tolerance.parse(DEFAULT_TOLERANCE)
_PRECISE = 0.02
"""Diagonals: where patches reach this mean radius, the network has nothing to add."""
_SURE, _USABLE = 0.015, 0.12
"""The same where left-out searches have found the patches wanting; and for a user who has then asked for speed."""
_POOR = 0.7
"""A drop in a match, of that which is seldom reached, from which the fit is searched for covered landmarks."""
_THICKNESS = 0.55
"""Of a region's volume over its surface: a boundary that is this far off, on average, has a Dice of about 0.7."""


class Stage(NamedTuple):
    search: Search
    calibration: Calibration


@dataclass(frozen=True, eq=False, repr=False)
class Locator:
    """Made by `train` or `load`. It never changes, so threads may share one."""

    scheme: Scheme
    patches: Stage
    fast_calibration: Calibration
    network: Stage | None
    """For the images in which patches are not enough."""
    examples: int
    """The number of labelled specimens that it was trained on."""
    expected_error: float | None = None
    """The mean error on left-out examples, in % of the diagonal and held to 20; None from a single one."""
    expected_ok: float | None = None
    """The share of those that were `ok`."""
    suspects: tuple[str, ...] = ()
    """The images whose labels look wrong."""
    notes: tuple[str, ...] = ()
    """Why they do, and anything else that training has to say."""
    shades: Shades | None = None
    tolerance: Tolerance = _DEFAULT
    square_pixels: bool = True
    """Whether oblong pixels are made square, as they were for the examples."""
    scale: float | None = None
    """Millimetres per pixel, for a tolerance in millimetres; by default what the image states."""

    @property
    def shape_model(self) -> ShapeModel:
        return self.patches.search.model

    @property
    def dimensions(self) -> int:
        return int(self.shape_model.mean.shape[1])

    @property
    def pretrained(self) -> bool:
        """Whether it may run the pretrained network."""
        return self.network is not None

    def prepare(self) -> None:
        """Fetch and load the pretrained network now, if the model needs it. Locating does so by itself."""
        if self.network:
            network()

    def locate(
        self,
        image: Any,
        *,
        box: ArrayLike | None = None,
        start: ArrayLike | None = None,
        pinned: Pins | None = None,
        fast: bool = False,
    ) -> Fit:
        """The best specimen in an image, which is a path or an array.

        box: (x0, y0, x1, y1) roughly round the landmarks, or (x0, y0, z0, x1, y1, z1). start: (n, d) points to refine,
        NaN where unknown. With neither, the whole image is searched. pinned: landmark names and their known places.
        """
        if box is not None and start is not None:
            raise FewmarkError("Give a box or a start, not both.")
        corners = None if box is None else arguments.box(box, self.dimensions)
        points = None if start is None else arguments.start(start, self.shape_model.mean.shape)
        pins = arguments.pins(pinned, self.scheme, self.dimensions)
        scene, stretch = self._opened(image)
        if stretch is not None:
            corners, points, pins = (None if given is None else given * stretch for given in (corners, points, pins))

        def best(problem: Problem) -> tuple[list[select.Result], bool]:
            result = select.best_fit(problem) if points is None else select.from_shape(problem, *self._posed(points))
            return [result], True

        return self.fit_of(self._in_stages(best, scene, fast, corners, pins)[0], stretch)

    def locate_all(self, image: Any, *, fast: bool = False, specimens: int | None = None) -> list[Fit]:
        """Every convincing specimen in an image, best first. The list may be empty.

        specimens: how many the image holds, if that is known. No more are reported, and weaker matches are accepted.
        """
        if specimens is not None and specimens < 1:
            raise FewmarkError(f"The number of specimens must be 1 or more, not {specimens}.")
        scene, stretch = self._opened(image)
        results = self._in_stages(partial(select.all_fits, count=specimens), scene, fast)
        return [self.fit_of(result, stretch) for result in results] if results[0].found else []

    def refit(self, fit: Fit, pinned: Pins | None) -> Fit:
        """The fit with these points pinned, from what it has already seen of its image."""
        pins, search = arguments.pins(pinned, self.scheme, self.dimensions), self.stages.get(fit.stage, self.patches)[0]
        pins = pins if pins is None or fit.stretch is None else pins * fit.stretch
        posterior = answer(search, fit.pose, fit.evidence.seen, pins)
        return replace(fit, posterior=posterior, pins=pins, failed=fit.failed and pins is None)

    def with_tolerance(self, tolerance: str | None, scale: float | None = None) -> "Locator":
        """The same model, with `ok` meaning within "5%" of the diagonal, "12px" or "0.5mm". None keeps the model's.

        scale: millimetres per pixel along x, for pictures that do not state it.
        """
        chosen = self.tolerance if tolerance is None else Tolerance.parse(tolerance)
        if chosen.unit == "px" and self.dimensions == 3:
            raise FewmarkError(f"Give a tolerance for 3-D landmarks in % or mm, not as {chosen}.")
        return replace(self, tolerance=chosen, scale=scale)

    def with_shape_model(self, model: ShapeModel) -> "Locator":
        """The same finders under another model of the same landmarks. Radii keep their old calibration."""
        own = self.shape_model
        if model.mean.shape != own.mean.shape:
            raise FewmarkError(f"This locator needs a model of shapes of {own.mean.shape}, not {model.mean.shape}.")
        if model.gaussian.scaling != own.gaussian.scaling:
            raise FewmarkError(
                "A rigid shape model cannot stand in for another kind. Train again with its `alignment`."
            )

        def changed(stage: Stage) -> Stage:
            return Stage(replace(stage.search, model=model.turned_like(own)), stage.calibration)

        return replace(self, patches=changed(self.patches), network=self.network and changed(self.network))

    def save(self, path: AnyPath) -> None:
        """Write one file that holds only data."""
        from fewmark.locator import model_file

        model_file.save(self, path)

    def __repr__(self) -> str:
        return f"<Locator: {len(self.scheme.names)} landmarks in {self.dimensions}-D, from {self.examples} examples>"

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """From the cheapest search to the costliest. Each hands over to the next where it is not sure."""
        fast = self.patches.search.fast
        stages = Stage(fast, self.fast_calibration) if fast else None, self.patches, self.network
        return {stage.search.settings.stage: stage for stage in stages if stage}

    def settles(self, result: select.Result, fast: bool = False) -> bool:
        """Whether a stage's result needs no costlier search."""
        floor = self._floors[result.problem.search.settings.stage, fast]
        return result.found and result.score >= floor and not result.either_side

    def fit_of(self, result: select.Result, stretch: Array | None = None) -> Fit:
        """The answer that a search's result stands for."""
        (evidence, posterior), problem = Evidence.of(result), result.problem
        tolerance, stage = self._tolerance(result, evidence.size * posterior.pose.scale), problem.search.settings.stage
        calibration, failed = self.stages[stage].calibration, not result.found and problem.pins is None
        fit = Fit(self.scheme, evidence, posterior, calibration, stage, tolerance, failed, stretch, problem.pins)
        return self._bridged(fit, problem, self.shades) if self.shades and stage != "fast" else fit

    def _bridged(self, fit: Fit, problem: Problem, shades: Shades) -> Fit:
        """What was seen at a covered landmark is the cover, so the others place it. It stays in doubt."""
        evidence, calibration = fit.evidence, fit.calibration
        cover = shades.surprise(problem.scene, fit.posterior.points)
        # Beside the network, a poor match is as often a part that has moved.
        if fit.stage == "patches" and calibration.match_drops(evidence.mean_matches, evidence.score).max() > _POOR:
            cover = np.maximum(cover, calibration.drops(evidence.signs(fit.posterior, fit.posterior.covariances)))
        if not 0 < np.mean(cover > 1) < 0.5:
            return replace(fit, cover=cover)
        seen = evidence.seen.times(cover <= 1)
        posterior = answer(problem.search, fit.pose, seen, fit.pins)
        return replace(fit, evidence=evidence._replace(seen=seen), posterior=posterior, cover=cover)

    def _opened(self, image: Any) -> tuple[Scene, Array | None]:
        self.prepare()
        source = reading.opened(image, self.dimensions, self.patches.search.settings, self.square_pixels)
        return Scene(source), source.stretch

    def _in_stages(
        self,
        find: Callable[[Problem], tuple[list[select.Result], bool]],
        scene: Scene,
        fast: bool,
        box: Array | None = None,
        pins: Array | None = None,
    ) -> list[select.Result]:
        """What the first stage to settle the matter finds. `find` also says whether it has missed nothing."""
        for name, (search, calibration) in self.stages.items():
            if (fast or name != "fast") and self._floors[name, fast] < math.inf:
                results, complete = find(Problem(search, calibration.thresholds, scene, box, pins))
                if complete and self.settles(results[0], fast):
                    break
        return results

    @cached_property
    def _floors(self) -> dict[tuple[str, bool], float]:
        """The score below which each stage leaves an image to the network, in a thorough search and in a fast one."""
        precise = {False: _PRECISE, True: _PRECISE} if self.examples <= FEW else {False: _SURE, True: _USABLE}
        return {
            (name, fast): stage.calibration.score_for(radius) if self.network and name != "network" else -math.inf
            for name, stage in self.stages.items()
            for fast, radius in precise.items()
        }

    def _tolerance(self, result: select.Result, size: float) -> float:
        scale = 1.0 if self.dimensions == 3 else None
        if self.tolerance.unit == "mm" and scale is None:
            spacing = result.problem.scene.image(colour=False).spacing
            scale = self.scale or (min(spacing) if spacing else None)
        tolerance = self.tolerance.in_diagonals(size, scale)
        return min(tolerance, self._thickness) if self.tolerance == _DEFAULT else tolerance

    @cached_property
    def _thickness(self) -> float:
        """A thin organ is lost within 5% of its length, so by default the tolerance is less for it."""
        mean = self.shape_model.mean
        regions = [faces for _, faces in boundaries(self.scheme, self.dimensions)]
        labelled = any(one.label for one in self.scheme.curves) or any(one.label for one in self.scheme.surfaces)
        if not labelled or not regions:
            return math.inf
        faces, counts = np.unique(np.sort(np.concatenate(regions), axis=1), axis=0, return_counts=True)
        edges = mean[faces[counts == 1, 1:]] - mean[faces[counts == 1, :1]]
        surface = np.sqrt(np.linalg.det(edges @ edges.mT).clip(0)).sum() / (self.dimensions - 1)
        return _THICKNESS * sum(measure(self.scheme, mean).values()) / surface / self.patches.search.pose_prior.size

    def _posed(self, points: Array) -> tuple[Array, Pose]:
        """A start, filled in, and its pose. It is mirrored if it is clearly more like the mirror image."""
        prior = self.shape_model.gaussian
        poses = [fit_pose(prior.mean, points, None, prior.scaling, mirrored) for mirrored in (False, True)]
        usual, mirrored = (np.nansum((pose(prior.mean) - points) ** 2) for pose in poses)
        pose = poses[bool(mirrored < 0.5 * usual - 1e-9 * poses[0].scale ** 2)]
        return condition(prior, points, pose=pose).points if np.isnan(points).any() else points, pose
