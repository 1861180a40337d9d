"""Linear detectors of the whole object: one for the scan, and a wider one that sees what lies around it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from fewmark.arrays import Array
from fewmark.finders.protocol import Example
from fewmark.finders.recipe import Recipe
from fewmark.geometry.pose import Pose, diagonal, rotation
from fewmark.geometry.spreading import far_apart
from fewmark.image.features import CELL, Descriptor, ball, lattice
from fewmark.image.pyramid import Pyramid

_COPIES, _SPOTS, _STRANGERS = 48, 10, 48
_BUMP = 1.5
_RIDGE = 3.0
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
    return _trained(examples, Descriptor(cells[near], recipe.directions, recipe.brightness), step, recipe.scan_reach)


def train_context(examples: Sequence[Example], mean: Array, recipe: Recipe) -> Template:
    descriptor = Descriptor(ball(recipe.context_radius, mean.shape[1]), recipe.directions, recipe.brightness)
    return _trained(examples, descriptor, diagonal(mean) / recipe.context_level, recipe.scan_reach // 2)


def _trained(examples: Sequence[Example], descriptor: Descriptor, step: float, reach: int) -> Template:
    """Ridge regression in its dual form, as there are fewer rows than features."""
    rng = np.random.default_rng(0)
    drawn = [
        _draw(rng, examples[copy * len(examples) // count], descriptor, step, reach, strange)
        for strange, count in ((False, _COPIES), (True, _STRANGERS))
        for copy in range(count)
    ]
    features, targets = (np.concatenate(part) for part in zip(*drawn))
    middle = features.mean(axis=0)
    features -= middle
    gram = features @ features.T
    gram[np.diag_indices(len(gram))] += _RIDGE * (0.3 + len(examples) ** -0.5) * (gram.trace() / len(gram) + 1e-6)
    weights = solve(gram, (targets - targets.mean()).astype(np.float32), assume_a="pos") @ features
    return Template(descriptor, step, np.append(weights, targets.mean() - weights @ middle).astype(np.float32)[None])


def _draw(
    rng: np.random.Generator, example: Example, descriptor: Descriptor, step: float, reach: int, strange: bool
) -> tuple[Array, Array]:
    """Descriptors round the object and their targets. A strange copy is wrongly turned and sized, so all are 0."""
    dimensions = len(example.pose.shift)
    change = np.eye(dimensions) + _JITTER * rng.standard_normal((dimensions, dimensions))
    if strange:
        first, second = rng.permutation(dimensions)[:2]
        turn = rotation(rng.uniform(0.25, 1.75) * math.pi, dimensions, (first, second))
        change = change @ turn * 2 ** rng.uniform(-1, 0.5)
    frame, shift = step * example.pose.matrix @ change, rng.uniform(-0.5, 0.5, dimensions)
    steps = np.rint(rng.standard_normal((_SPOTS, dimensions)) * np.linspace(0, 0.7 * reach, _SPOTS)[:, None])
    steps, window = steps.clip(-reach, reach), descriptor.window(reach)
    spots = ((steps + reach) @ window.strides).astype(np.uint64)[None]
    level = example.pyramid.level(abs(np.linalg.det(frame)) ** (1 / dimensions))
    features = descriptor.describe(level, (example.pose.shift + frame @ shift)[None], frame[None], window, spots)[0]
    return features, np.exp(np.sum((steps + shift) ** 2, axis=1) / (-2 * _BUMP**2)) * (not strange)
