"""A trained model: it finds its landmarks in new images."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewmark.arrays import AnyPath, Array
from fewmark.calibration import Calibration
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import Pose, fit_pose
from fewmark.image.grid import Image
from fewmark.image.read import as_image
from fewmark.locator import arguments, model_file
from fewmark.locator.fit import Evidence, Fit
from fewmark.search import hunt
from fewmark.search.habits import Grid
from fewmark.search.plan import Searcher
from fewmark.search.race import Found, Referee
from fewmark.search.refine import Prior, evidence
from fewmark.shape.condition import Posterior, condition
from fewmark.shape.model import ShapeModel

Pins = Mapping[Any, ArrayLike]


@dataclass(frozen=True, eq=False, repr=False)
class Locator:
    """Made by `train` or `load`. It never changes, so threads may share one."""

    scheme: Scheme
    searcher: Searcher
    calibration: Calibration
    fast_calibration: Calibration
    examples: int
    """The number of specimens that it was trained on."""
    expected_error: float | None = None
    """The mean error on left-out examples, in % of the object's diagonal; None from a single one."""
    suspects: tuple[str, ...] = ()
    """The images whose labels look wrong."""
    notes: tuple[str, ...] = ()
    """Why they do, and anything else that training has to say."""

    @property
    def shape_model(self) -> ShapeModel:
        return self.searcher.model

    @property
    def dimensions(self) -> int:
        return int(self.shape_model.mean.shape[1])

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
        pins = arguments.pins(pinned, self.scheme, self.dimensions)
        if start is not None:
            points, pose = self._posed(arguments.start(start, self.shape_model.mean.shape))
            scale, search = pose.scale, partial(hunt.from_shape, points=points, pose=pose)
        elif corners is not None:
            scale, search = arguments.diagonal(corners) / self.searcher.size, partial(hunt.in_box, box=corners)
        else:
            scale, search = self.searcher.habits.scale, partial(hunt.anywhere)
        pointed_at = start is not None or corners is not None
        for referee, picture in self._searches(image, fast, scale, pins):
            found = search(referee, picture)
            if referee.is_there(found, pointed_at):
                break
        return self.concluded(referee, found, pointed_at)

    def locate_all(self, image: Any, *, fast: bool = False) -> list[Fit]:
        """Every convincing specimen in an image, best first. The list may be empty."""
        for referee, picture in self._searches(image, fast, self.searcher.habits.scale):
            if (everything := hunt.everywhere(referee, picture)) is not None:
                return [self.concluded(referee, found) for found in everything]
        return []

    def refit(self, fit: Fit, pinned: Pins | None) -> Fit:
        """The fit with these points pinned, from what it has already seen of its image."""
        pins = arguments.pins(pinned, self.scheme, self.dimensions)
        prior = Prior(self.shape_model, self.searcher.plan(fit.evidence.fast).classes, pins)
        return self._fit(prior, prior.settle(fit.pose, fit.evidence.seen), fit.evidence, fit.failed)

    def with_shape_model(self, model: ShapeModel) -> "Locator":
        """The same finders under another model of the same landmarks. Radii keep their old calibration."""
        return replace(self, searcher=replace(self.searcher, model=model.turned_like(self.shape_model)))

    def save(self, path: AnyPath) -> None:
        """Write one file that holds only data."""
        model_file.save(self, path)

    def __repr__(self) -> str:
        return f"<Locator: {len(self.scheme.names)} landmarks in {self.dimensions}-D, from {self.examples} examples>"

    def concluded(self, referee: Referee, found: Found, pointed_at: bool = False) -> Fit:
        """The answer that a search's best state stands for."""
        state, prior, weights = found.state, referee.prior, referee.plan.weights
        seen = Evidence(
            evidence(state, weights), state.matches, found.score, referee.grid, referee.plan.fast, found.either_side
        )
        if prior.pins is not None:
            posterior = prior.settle(state.pose, seen.seen)
        else:
            posterior = state.posterior if referee.plan.fast and state.posterior else prior.step(state.pose, seen.seen)
        return self._fit(prior, posterior, seen, not referee.is_there(found, pointed_at))

    def _searches(
        self, source: Any, fast: bool, scale: float, pins: Array | None = None
    ) -> Iterator[tuple[Referee, Image]]:
        """The fast search if it is asked for, and then the thorough one, for where that finds nothing."""
        plan, image = self.searcher.plan(fast), None
        if plan.fast:
            image = as_image(source, self.dimensions, 1.4 * scale * plan.finders[-1].step, colour=False)
            yield Referee(self.searcher, True, self.fast_calibration.bars, Grid.of(image), pins), image
        if image is None or (self.dimensions == 2 and max(image.pitches) > 1):
            image = as_image(source, self.dimensions, colour=False)
        yield Referee(self.searcher, False, self.calibration.bars, Grid.of(image), pins), image

    def _posed(self, points: Array) -> tuple[Array, Pose]:
        """A start, filled in, and its pose. It is mirrored if it is clearly more like the mirror image."""
        prior = self.shape_model.gaussian
        poses = [fit_pose(prior.mean, points, None, prior.scaling, mirrored) for mirrored in (False, True)]
        usual, mirrored = (np.nansum((pose(prior.mean) - points) ** 2) for pose in poses)
        pose = poses[bool(mirrored < 0.5 * usual - 1e-9 * poses[0].scale ** 2)]
        return condition(prior, points, pose=pose).points if np.isnan(points).any() else points, pose

    def _fit(self, prior: Prior, posterior: Posterior, seen: Evidence, failed: bool) -> Fit:
        pinned = None if prior.pins is None else ~np.isnan(prior.pins[:, 0])
        calibration = self.fast_calibration if seen.fast else self.calibration
        size = self.searcher.size * posterior.pose.scale
        return Fit(self.scheme, seen, posterior, calibration, size, failed and pinned is None, pinned)


def load(path: AnyPath) -> Locator:
    """Read a model that `Locator.save` wrote. No code in the file is run."""
    return model_file.load(path, Locator)
