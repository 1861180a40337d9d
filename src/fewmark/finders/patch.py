"""The patch finders: linear models of a descriptor round each landmark, learnt from jittered copies.

The detector scores every nearby place. The regressor looks once and names the offset, at a third of the cost.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import axes_of
from fewmark.features.gradients import CELL
from fewmark.features.protocol import Extractor, Patches, lattice
from fewmark.features.scene import Scene
from fewmark.finders.peaks import Responses, observe_regressions
from fewmark.finders.placing import Placement
from fewmark.finders.protocol import Answer, Example, Observation
from fewmark.finders.ridge import Ridge, fit_ridge
from fewmark.geometry.pose import Pose, diagonal
from fewmark.geometry.spreading import far_apart

_WINDOWS = (0.8, 0.6)
"""The width, in reaches, of the window round the estimate in each round."""
_OVERSHOOT = 1.4
"""Ridge regression falls short of the true offset, and more so on an image that it has not seen."""
_CHUNK, _PROBE_ROWS = 8, 2500


@dataclass(frozen=True, kw_only=True)
class PatchSettings:
    """A level is a number of samples to the object's diagonal. Other lengths are in samples."""

    levels: tuple[float, ...] = (40, 80, 160, 320)
    least_levels: int = 4
    """Every model has these. It has the others where the examples' pixels are fine enough."""
    finest: float = 0.45
    """Of a pixel: a level whose samples would be closer than this has nothing more to see."""
    reach: int = 5
    """How far either way a look scores."""
    fine_reach: int = 4
    """Past the two coarsest levels, where the estimate is close already."""
    first_reach: int = 7
    """At the coarsest level, where a part may lie far from where the start has it."""
    gap: float = 4.0
    """Landmarks closer than this to a chosen one get no patch of their own: it would make the same mistakes."""
    few_patches: int = 20
    """Where that leaves fewer than this, they may lie a cell apart."""
    most_patches: int = 300

    copies: int = 150
    """Jittered copies of each patch, over all the examples."""
    spots: int = 5
    """Places at which each copy is read."""
    scatter: float = 3.5
    """Their standard deviation."""
    bump: float = 1.6
    """The width of the response that a detector is trained to give."""
    jitter: float = 0.1
    """Of each entry of a copy's frame; there is more where examples are few."""
    ridge: float = 0.5
    shared: float = 0.25
    """The weight of the covariance of all patches, which stands in for the variation that was not seen."""

    sharpness: float = 11.0
    trust: float = 1.2
    passes: int = 2
    fine_passes: int = 1
    """Past the two coarsest levels, where more would let points drift along their edges."""


@dataclass(frozen=True, eq=False)
class PatchFinder:
    """The detector at one resolution, with the regressor's weights."""

    extractor: Extractor
    placement: Placement
    reach: int
    weights: Array
    """(k, 1 + d, length + 1) float32: for the match, then the offset; each ends in its bias."""
    noise: Array
    """(k, d, d) the covariance of the regressor's error, in samples."""
    sharpness: float
    """A place's likelihood is exp(sharpness x response)."""
    trust: float
    """The share of that likelihood's precision that is believed."""
    passes: int

    @property
    def step(self) -> float:
        return self.placement.step

    def look(self, scene: Scene, points: Array, pose: Pose) -> Responses:
        patches, (filters, offsets, trust) = self.placement(points, pose), self._detector
        values, windows = self.extractor.respond(scene, patches, self.reach, filters), self._windows
        return Responses(values, offsets, *patches[:2], self.placement.indices, trust, self.sharpness, windows)

    @cached_property
    def _windows(self) -> tuple[float, ...]:
        return tuple(share * self.reach for share in _WINDOWS)

    @cached_property
    def _detector(self) -> tuple[Array, Array, Array]:
        errors = self.noise.trace(axis1=1, axis2=2)  # a patch that misleads the regressor misleads the detector too
        offsets = np.ascontiguousarray(lattice([self.reach] * self.noise.shape[1]).T, np.float32)
        trust = self.trust * np.median(errors) / errors * self.placement.independence()
        return np.ascontiguousarray(self.weights[:, 0]), offsets, trust


class Regressor:
    """The regressor of a `PatchFinder`, on at most `count` of its landmarks."""

    def __init__(self, finder: PatchFinder, count: int, passes: int) -> None:
        self.step, self.passes, self.extractor, self.placement = finder.step, passes, finder.extractor, finder.placement
        self.noise = finder.noise[:count] / finder.placement.independence(count)[:, None, None]
        self.weights = finder.weights[:count].copy()
        self.weights[:, 1:] *= _OVERSHOOT

    def look(self, scene: Scene, points: Array, pose: Pose) -> Answer:
        patches, indices = self.placement(points, pose, len(self.weights)), self.placement.indices
        features = np.ascontiguousarray(self.extractor.describe_centres(scene, patches), np.float32)
        found, precisions, matches = observe_regressions(
            features, self.weights, self.noise, patches.centres, patches.frames, indices, len(points), axes_of(points)
        )
        return Answer(Observation(found, precisions), matches)


def resolved_levels(examples: Sequence[Example], mean: Array, settings: PatchSettings) -> tuple[float, ...]:
    """The levels at which the examples still have something to show."""
    pitches = [1 / np.linalg.norm(one.scene.grid.to_index[:, :-1], axis=1).max() for one in examples]
    pixels = diagonal(mean) * np.median([one.pose.scale / pitch for one, pitch in zip(examples, pitches)])
    resolved = sum(pixels / level >= settings.finest for level in settings.levels)
    return settings.levels[: max(settings.least_levels, resolved)]


def train_patch_finder(
    examples: Sequence[Example], mean: Array, extractor: Extractor, settings: PatchSettings, level: float, folds: int
) -> list[PatchFinder]:
    """The finder of all the examples, which are in order of fold, and then one without each fold."""
    step = diagonal(mean) / level
    if level == settings.levels[0]:
        scatter = settings.scatter * settings.first_reach / settings.reach
        settings = replace(settings, reach=settings.first_reach, scatter=scatter)
    spaced = far_apart(mean, settings.most_patches, settings.gap * step)
    indices = max(spaced, far_apart(mean, settings.few_patches, CELL * step), key=len)
    sampler = _Sampler(examples, Placement(indices, mean[indices], step), extractor, settings)
    penalty, ridges = sampler.penalty(), []
    for first in range(0, len(indices), _CHUNK):
        ridges += sampler.ridges(np.arange(first, min(first + _CHUNK, len(indices))), penalty, folds)
    noise = _noise([ridge.residuals[:, 1:] for ridge in ridges], folds)
    fine = level > settings.levels[1]
    reach, passes = (settings.fine_reach, settings.fine_passes) if fine else (settings.reach, settings.passes)
    common = noise, settings.sharpness, settings.trust, passes
    weights = np.stack([ridge.weights for ridge in ridges], axis=1)
    return [PatchFinder(extractor, sampler.placement, reach, own.copy(), *common) for own in weights]


class _Sampler:
    def __init__(
        self, examples: Sequence[Example], placement: Placement, extractor: Extractor, settings: PatchSettings
    ) -> None:
        self.examples, self.placement, self.extractor, self.settings = examples, placement, extractor, settings
        self.dimensions = placement.anchors.shape[1]
        self.placed = [placement(example.points, example.pose) for example in examples]
        self.rng = np.random.default_rng(len(placement.indices))

    def ridges(self, patches: Array, penalty: Array, fold_count: int) -> list[Ridge]:
        copies = math.ceil(self.settings.copies / len(self.examples))
        drawn = [self._draw(number, patches, copies) for number in range(len(self.examples))]
        ridges = []
        for row, landmark in enumerate(self.placement.indices[patches]):
            usable = [number for number, example in enumerate(self.examples) if example.known[landmark]]
            features, targets = (np.concatenate([drawn[number][part][row] for number in usable]) for part in (0, 1))
            folds = np.repeat([self.examples[number].fold for number in usable], copies * self.settings.spots)
            ridges.append(fit_ridge(features, targets, penalty, folds, fold_count))
        return ridges

    def penalty(self) -> Array:
        patches, count = np.arange(len(self.placement.indices)), len(self.examples)
        draws = math.ceil(_PROBE_ROWS / (len(patches) * self.settings.spots))
        numbers, copies = np.unique(np.arange(draws) * count // draws, return_counts=True)
        features = np.concatenate([self._draw(number, patches, times)[0] for number, times in zip(numbers, copies)], 1)
        length = features.shape[2]
        features = (features - features.mean(axis=1, keepdims=True)).reshape(-1, length)
        ridge = 2 * self.settings.ridge * (0.3 + count**-0.5) / length
        shared = self.settings.shared / len(features) * (features.T @ features)
        return np.asfortranarray(shared + ridge * self.extractor.filter_precision(length), np.float32)

    def _draw(self, number: int, patches: Array, copies: int) -> tuple[Array, Array]:
        """(patches, rows, length) descriptors near the landmarks of one example, and their (patches, rows, 1 + d)."""
        settings, rng, d, placed = self.settings, self.rng, self.dimensions, self.placed[number]
        size, jitter = (len(patches), copies), settings.jitter * (1 + len(self.examples) ** -0.5)
        frames = placed.frames[patches, None] @ (np.eye(d) + jitter * rng.standard_normal((*size, d, d)))
        shifts = rng.uniform(-0.5, 0.5, (*size, 1, d))
        steps = np.rint(rng.normal(0, settings.scatter, (*size, settings.spots, d)))
        steps = steps.clip(-settings.reach, settings.reach).astype(int)
        steps[:, :, 0] = 0
        centres = placed.centres[patches, None] + (shifts @ frames.mT)[:, :, 0]
        copied = Patches(centres.reshape(-1, d), frames.reshape(-1, d, d), placed.step)
        features = self.extractor.describe(self.examples[number].scene, copied, steps.reshape(-1, settings.spots, d))
        offsets = (steps + shifts).reshape(len(patches), -1, d)
        bumps = np.exp(np.sum(offsets**2, axis=2, keepdims=True) / (-2 * settings.bump**2))
        targets = np.concatenate([bumps, -offsets], axis=2, dtype=np.float32)
        return features.reshape(*offsets.shape[:2], -1), targets


def _noise(residuals: list[Array], folds: int) -> Array:
    """(k, d, d). A fit to the only example says little of the next image."""
    own = np.array([errors.T @ errors / len(errors) for errors in residuals], float)
    return (own + 0.2 * own.mean(axis=0)) * (1.0 if folds else 6.0)
