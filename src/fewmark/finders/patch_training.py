"""Training the patch finders from jittered copies of each labelled patch."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewmark.arrays import Array
from fewmark.finders.patch import PatchFinder
from fewmark.finders.placing import Placement
from fewmark.finders.protocol import Example
from fewmark.finders.recipe import Recipe
from fewmark.finders.ridge import Ridge, fit_ridge
from fewmark.geometry.pose import diagonal
from fewmark.geometry.spreading import far_apart
from fewmark.image.features import Descriptor, ball

_CHUNK = 8
_PROBE_ROWS = 2500


def train_patch_finder(
    examples: Sequence[Example], mean: Array, recipe: Recipe, level: float, folds: int
) -> list[PatchFinder]:
    """The finder of all the examples, which are in order of fold, and then one without each fold."""
    step = diagonal(mean) / level
    if level == recipe.levels[0]:
        recipe = replace(recipe, reach=recipe.first_reach, scatter=recipe.scatter * recipe.first_reach / recipe.reach)
    if level > recipe.levels[1]:
        recipe = replace(recipe, passes=recipe.fine_passes)
    indices = far_apart(mean, recipe.most_patches, recipe.gap * step)
    sampler = _Sampler(examples, Placement(indices, mean[indices], step), recipe)
    penalty, ridges = sampler.penalty(), []
    for first in range(0, len(indices), _CHUNK):
        ridges += sampler.ridges(np.arange(first, min(first + _CHUNK, len(indices))), penalty, folds)
    noise = _noise([ridge.residuals[:, 1:] for ridge in ridges], folds)
    weights = np.stack([ridge.weights for ridge in ridges], axis=1)
    return [
        PatchFinder(
            sampler.descriptor,
            sampler.placement,
            recipe.reach,
            own.copy(),
            noise,
            recipe.sharpness,
            recipe.trust,
            recipe.passes,
        )
        for own in weights
    ]


class _Sampler:
    def __init__(self, examples: Sequence[Example], placement: Placement, recipe: Recipe) -> None:
        self.examples, self.placement, self.recipe = examples, placement, recipe
        self.dimensions = placement.anchors.shape[1]
        self.descriptor = Descriptor(ball(recipe.radius, self.dimensions), recipe.directions, recipe.brightness)
        self.placed = [placement(example.points, example.pose) for example in examples]
        self.rng = np.random.default_rng(len(placement.indices))

    def ridges(self, patches: Array, penalty: Array, fold_count: int) -> list[Ridge]:
        copies = math.ceil(self.recipe.copies / len(self.examples))
        drawn = [self._draw(number, patches, copies) for number in range(len(self.examples))]
        ridges = []
        for row, landmark in enumerate(self.placement.indices[patches]):
            usable = [number for number, example in enumerate(self.examples) if example.known[landmark]]
            features, targets = (np.concatenate([drawn[number][part][row] for number in usable]) for part in (0, 1))
            folds = np.repeat([self.examples[number].fold for number in usable], copies * self.recipe.spots)
            ridges.append(fit_ridge(features, targets, penalty, folds, fold_count))
        return ridges

    def penalty(self) -> Array:
        patches, count = np.arange(len(self.placement.indices)), len(self.examples)
        draws = math.ceil(_PROBE_ROWS / (len(patches) * self.recipe.spots))
        numbers, copies = np.unique(np.arange(draws) * count // draws, return_counts=True)
        features = np.concatenate([self._draw(number, patches, times)[0] for number, times in zip(numbers, copies)], 1)
        features = (features - features.mean(axis=1, keepdims=True)).reshape(-1, self.descriptor.length)
        ridge = 2 * self.recipe.ridge * (0.3 + count**-0.5) / self.descriptor.length
        shared = self.recipe.shared * features.T @ features / len(features)
        return np.asfortranarray(shared + ridge * _weight_precision(self.descriptor, self.recipe), np.float32)

    def _draw(self, number: int, patches: Array, copies: int) -> tuple[Array, Array]:
        """(patches, rows, length) descriptors near the landmarks of one example, and their (patches, rows, 1 + d)."""
        recipe, rng, dimensions, example = self.recipe, self.rng, self.dimensions, self.examples[number]
        centres, frames = (part[patches, None] for part in self.placed[number])
        size, jitter = (len(patches), copies), recipe.jitter * (1 + len(self.examples) ** -0.5)
        frames = frames @ (np.eye(dimensions) + jitter * rng.standard_normal((*size, dimensions, dimensions)))
        shifts = rng.uniform(-0.5, 0.5, (*size, 1, dimensions))
        steps = np.rint(rng.normal(0, recipe.scatter, (*size, recipe.spots, dimensions)))
        steps = steps.clip(-recipe.reach, recipe.reach)
        steps[:, :, 0] = 0
        window = self.descriptor.window(recipe.reach)
        features = self.descriptor.describe(
            example.pyramid.level(self.placement.step * example.pose.scale),
            (centres + (shifts @ frames.mT)[:, :, 0]).reshape(-1, dimensions),
            frames.reshape(-1, dimensions, dimensions),
            window,
            ((steps + recipe.reach) @ window.strides).astype(np.uint64).reshape(-1, recipe.spots),
        )
        offsets = (steps + shifts).reshape(len(patches), -1, dimensions)
        bumps = np.exp(np.sum(offsets**2, axis=2, keepdims=True) / (-2 * recipe.bump**2))
        targets = np.concatenate([bumps, -offsets], axis=2, dtype=np.float32)
        return features.reshape(len(patches), -1, self.descriptor.length), targets


def _weight_precision(descriptor: Descriptor, recipe: Recipe) -> Array:
    """The prior on a filter: near cells count most, and an edge is much the same edge with its contrast reversed."""
    channels = np.eye(descriptor.channels)
    slopes = len(descriptor.directions)
    channels[:slopes, :slopes] += recipe.polarity * (descriptor.directions @ descriptor.directions.T < -0.99)
    return np.kron(
        np.linalg.inv(channels), np.diag(np.exp(recipe.taper * (np.sum(descriptor.cells**2, axis=1) - 4) / 8))
    )


def _noise(residuals: list[Array], folds: int) -> Array:
    """(k, d, d). A fit to the only example says little of the next image."""
    own = np.array([errors.T @ errors / len(errors) for errors in residuals], float)
    return (own + 0.2 * own.mean(axis=0)) * (1.0 if folds else 6.0)
