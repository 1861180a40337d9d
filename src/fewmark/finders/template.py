"""Linear detectors of the whole object: one for the scan, and a wider one that sees what lies around it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fewmark.arrays import Array
from fewmark.finders.protocol import Example
from fewmark.finders.recipe import Recipe
from fewmark.geometry.pose import Pose, diagonal, rotation
from fewmark.geometry.spreading import far_apart
from fewmark.image.features import CELL, Descriptor, ball, lattice
from fewmark.image.pyramid import Pyramid

_COPIES, _SPOTS = 48, 10
_BUMP = 1.5
_RIDGE, _CONTEXT_RIDGE = 3.0, 1.0
_JITTER = 0.06


@dataclass(frozen=True, eq=False)
class Template:
    """About 1 where the object is centred in the pose given, and about 0 elsewhere."""

    descriptor: Descriptor
    step: float
    filter: Array
    """(1, length + 1)"""

    def at(self, pyramid: Pyramid, pose: Pose) -> float:
        level, frames = pyramid.level(self.step * pose.scale), self.step * pose.matrix[None]
        return float(
            self.descriptor.respond(level, pose.shift[None], frames, self.descriptor.window(0), self.filter)[0, 0]
        )


def train_scanner(examples: Sequence[Example], mean: Array, recipe: Recipe) -> Template:
    step = diagonal(mean) / recipe.scan_level
    outline = mean[far_apart(mean, 200)] / (CELL * step)
    filled = np.concatenate([outline * share for share in (0.25, 0.5, 0.75, 1)])
    cells = lattice((np.abs(outline).max(axis=0) + recipe.scan_margin).astype(int))
    near = np.linalg.norm(cells[:, None] - filled, axis=2).min(axis=1) < recipe.scan_margin
    descriptor, rng = Descriptor(cells[near], recipe.directions, recipe.brightness), np.random.default_rng(0)
    spreads, drawn = np.linspace(0, 0.7 * recipe.scan_reach, _SPOTS)[:, None], []
    for example, strange in product(_cycled(examples), (False, True)):
        steps = (spreads * rng.standard_normal((_SPOTS, mean.shape[1]))).clip(-recipe.scan_reach, recipe.scan_reach)
        change = _strange(rng, mean.shape[1]) if strange else np.eye(mean.shape[1])
        features, bumps = _draw(rng, example, descriptor, step * change, np.rint(steps), recipe.scan_reach)
        drawn.append((features, bumps * (not strange)))
    return _solved(drawn, descriptor, step, _RIDGE * (0.3 + len(examples) ** -0.5))


def train_context(examples: Sequence[Example], mean: Array, recipe: Recipe, look_alikes: Array) -> Template:
    """Tells the object from the (k, d) shifts of it that look the same, by the ends of the row and whatever else."""
    descriptor = Descriptor(ball(recipe.context_radius, mean.shape[1]), recipe.directions, recipe.brightness)
    step, rng = diagonal(mean) / recipe.context_level, np.random.default_rng(0)
    steps = np.rint(np.vstack([np.zeros((3, mean.shape[1])), look_alikes, -look_alikes, 2 * look_alikes]) / step)
    frame, reach = step * np.eye(mean.shape[1]), int(np.abs(steps).max())
    drawn = [_draw(rng, example, descriptor, frame, steps, reach) for example in _cycled(examples)]
    return _solved(drawn, descriptor, step, _CONTEXT_RIDGE)


def _cycled(examples: Sequence[Example]) -> list[Example]:
    return [examples[copy * len(examples) // _COPIES] for copy in range(_COPIES)]


def _strange(rng: np.random.Generator, dimensions: int) -> Array:
    """A wrong turn and size."""
    first, second = rng.permutation(dimensions)[:2]
    return rotation(rng.uniform(0.25, 1.75) * math.pi, dimensions, (first, second)) * 2 ** rng.uniform(-1, 0.5)


def _draw(
    rng: np.random.Generator, example: Example, descriptor: Descriptor, frame: Array, steps: Array, reach: int
) -> tuple[Array, Array]:
    """Descriptors at (k, d) whole `steps` from the object in a jittered `frame`, and the response wanted of each."""
    dimensions, window = len(frame), descriptor.window(reach)
    frame = example.pose.matrix @ (np.eye(dimensions) + _JITTER * rng.standard_normal(frame.shape)) @ frame
    shift, spots = rng.uniform(-0.5, 0.5, dimensions), ((steps + reach) @ window.strides).astype(np.uint64)
    level = example.pyramid.level(abs(np.linalg.det(frame)) ** (1 / dimensions))
    features = descriptor.describe(level, (example.pose.shift + frame @ shift)[None], frame[None], window, spots[None])
    return features[0], np.exp(np.sum((steps + shift) ** 2, axis=1) / (-2 * _BUMP**2))


def _solved(drawn: list[tuple[Array, Array]], descriptor: Descriptor, step: float, ridge: float) -> Template:
    """Ridge regression in its dual form, as there are fewer rows than features."""
    features, targets = (np.concatenate(part) for part in zip(*drawn))
    middle = features.mean(axis=0)
    features -= middle
    gram = features @ features.T
    gram[np.diag_indices(len(gram))] += ridge * (gram.trace() / len(gram) + 1e-6)
    weights = cho_solve(cho_factor(gram), (targets - targets.mean()).astype(np.float32)) @ features
    return Template(descriptor, step, np.append(weights, targets.mean() - weights @ middle).astype(np.float32)[None])
