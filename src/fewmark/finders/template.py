"""The detector that scans for the whole object with a linear template, and its training.

Where the object has look-alikes beside it, as four teeth in a row do, a second, wider template tells which is meant.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from fewmark.arrays import Array
from fewmark.features.gradients import CELL, Gradients, ball
from fewmark.features.protocol import Patches, lattice
from fewmark.features.scene import Scene
from fewmark.finders.protocol import Candidate, Detector, Example
from fewmark.finders.ridge import fit_dual_ridge
from fewmark.finders.scanning import Template
from fewmark.geometry.pose import Pose, diagonal, rotation
from fewmark.geometry.spreading import far_apart

_COPIES, _SPOTS = 48, 10


@dataclass(frozen=True, kw_only=True)
class TemplateSettings:
    """A level is a number of samples to the object's diagonal."""

    level: float = 27
    margin: float = 2.2
    """Cells beyond the landmarks."""
    reach: int = 10
    """Samples: how far from the object the template is taught not to respond."""
    bump: float = 1.5
    """Samples: the width of the response that it is trained to give."""
    jitter: float = 0.06
    """Of each entry of a copy's frame."""
    ridge: float = 3.0
    look_alike: float = 0.5
    """A shift under which the object keeps this share of its likeness to itself calls for the wider template."""
    context_level: float = 14
    context_radius: float = 13.3
    """Cells."""
    context_ridge: float = 1.0


@dataclass(frozen=True, eq=False)
class TemplateDetector(Detector):
    template: Template
    surroundings: Template | None = None

    def candidates(self, scene: Scene, matrices: Sequence[Array], corners: Array) -> list[Candidate]:
        return self.template.scan(scene, matrices, corners)

    @property
    def context_reach(self) -> float:
        return 2.0 if self.surroundings else 0.0

    def context(self, scene: Scene, pose: Pose) -> float:
        return self.surroundings.at(scene, pose) if self.surroundings else 0.0


def train_template_detector(
    examples: Sequence[Example], mean: Array, gradients: Gradients, settings: TemplateSettings, folds: int
) -> list[TemplateDetector]:
    """The detector of all the examples, which are in order of fold, and then one without each fold."""
    templates = _whole(examples, mean, gradients, settings, folds)
    few = examples[:: math.ceil(len(examples) / 3)]
    shifts = sorted((_look_alikes(templates[0], example, settings.look_alike) for example in few), key=len)
    typical = shifts[len(shifts) // 2]
    wider = _wider(examples, mean, gradients, settings, typical, folds) if len(typical) else [None] * len(templates)
    return [TemplateDetector(*pair) for pair in zip(templates, wider)]


def _whole(
    examples: Sequence[Example], mean: Array, gradients: Gradients, settings: TemplateSettings, folds: int
) -> list[Template]:
    step, dimensions, rng = diagonal(mean) / settings.level, mean.shape[1], np.random.default_rng(0)
    outline = mean[far_apart(mean, 200)] / (CELL * step)
    filled = np.concatenate([outline * share for share in (0.25, 0.5, 0.75, 1)])
    cells = lattice((np.abs(outline).max(axis=0) + settings.margin).astype(int))
    near = np.linalg.norm(cells[:, None] - filled, axis=2).min(axis=1) < settings.margin
    gradients, spreads, drawn = replace(gradients, cells=cells[near]), np.linspace(0, 0.7 * settings.reach, _SPOTS), []
    for example, wrong in product(_cycled(examples), (False, True)):
        steps = (spreads[:, None] * rng.standard_normal((_SPOTS, dimensions))).clip(-settings.reach, settings.reach)
        change = _wrong_pose(rng, dimensions) if wrong else np.eye(dimensions)
        features, bumps, fold = _draw(rng, example, gradients, settings, step * change, np.rint(steps))
        drawn.append((features, bumps * (not wrong), fold))
    return _solved(drawn, gradients, step, settings.ridge * (0.3 + len(examples) ** -0.5), folds)


def _wider(
    examples: Sequence[Example],
    mean: Array,
    gradients: Gradients,
    settings: TemplateSettings,
    look_alikes: Array,
    folds: int,
) -> list[Template]:
    """Tells the object from the (k, d) shifts of it that look the same, by the ends of the row and whatever else."""
    gradients = replace(gradients, cells=ball(settings.context_radius, mean.shape[1]))
    step, rng = diagonal(mean) / settings.context_level, np.random.default_rng(0)
    steps = np.rint(np.vstack([np.zeros((3, mean.shape[1])), look_alikes, -look_alikes, 2 * look_alikes]) / step)
    drawn = [_draw(rng, one, gradients, settings, step * np.eye(mean.shape[1]), steps) for one in _cycled(examples)]
    return _solved(drawn, gradients, step, settings.context_ridge, folds)


def _look_alikes(template: Template, example: Example, least: float) -> Array:
    """(k, d) shifts in the model's frame under which the object looks like itself."""
    pose, gradients = example.pose, template.extractor
    own = gradients.describe_centres(example.scene, template.patch(pose)).reshape(gradients.channels, -1)
    itself = replace(template, filter=np.append(own - own.mean(axis=1, keepdims=True), np.float32(0))[None])
    corners = pose.shift + 0.6 * diagonal(example.points) * lattice([1] * len(pose.shift))
    peaks = itself.scan(example.scene, [pose.matrix], corners)
    places = [peak.pose.shift for peak in peaks[1:] if peak.strength > least * peaks[0].strength]
    return pose.inverse()(np.reshape(places, (-1, len(pose.shift))))


def _cycled(examples: Sequence[Example]) -> list[Example]:
    return [examples[copy * len(examples) // _COPIES] for copy in range(_COPIES)]


def _wrong_pose(rng: np.random.Generator, dimensions: int) -> Array:
    first, second = rng.permutation(dimensions)[:2]
    return rotation(rng.uniform(0.25, 1.75) * math.pi, dimensions, (first, second)) * 2 ** rng.uniform(-1, 0.5)


def _draw(
    rng: np.random.Generator,
    example: Example,
    gradients: Gradients,
    settings: TemplateSettings,
    frame: Array,
    steps: Array,
) -> tuple[Array, Array, Array]:
    """Descriptors at (k, d) whole `steps` from the object in a jittered `frame`, the responses wanted, and the fold."""
    dimensions = len(frame)
    frame = example.pose.matrix @ (np.eye(dimensions) + settings.jitter * rng.standard_normal(frame.shape)) @ frame
    shift, step = rng.uniform(-0.5, 0.5, dimensions), abs(np.linalg.det(frame)) ** (1 / dimensions)
    patch = Patches((example.pose.shift + frame @ shift)[None], frame[None], step)
    bumps = np.exp(np.sum((steps + shift) ** 2, axis=1) / (-2 * settings.bump**2))
    return gradients.describe(example.scene, patch, steps[None])[0], bumps, np.full(len(steps), example.fold)


def _solved(
    drawn: list[tuple[Array, Array, Array]], gradients: Gradients, step: float, ridge: float, fold_count: int
) -> list[Template]:
    features, targets, folds = (np.concatenate(part) for part in zip(*drawn))
    filters = fit_dual_ridge(features, targets, ridge, folds, fold_count)
    return [Template(gradients, step, own[None].copy()) for own in filters]
