"""How light the image is round each landmark, beside the others.

Descriptors are blind to brightness, so the corner of a label, a bubble or a black box can pass for a landmark.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewmark.arrays import Array
from fewmark.features.gradients import ball
from fewmark.features.scene import Mix, Scene
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import diagonal
from fewmark.image.sampling import sample

_STEP, _SPOTS = 0.01, np.ascontiguousarray(ball(3.3, 2).T, np.float32)
"""Diagonals between the samples, and their offsets."""
_LEAST_EXAMPLES, _POOLING = 3, 4
_SELDOM, _LEAST_SPREAD = 9.0, 0.1
"""Deviations that hardly any uncovered landmark reaches, and the least deviation, in the object's own contrast."""


@dataclass(frozen=True, eq=False)
class Shades:
    usual: Array
    spread: Array
    """(n, 2) each: of the mean of the grey values, and of their deviation."""
    mix: Mix

    @classmethod
    def of(cls, examples: Sequence[Example], mix: Mix) -> "Shades | None":
        """Of pictures only."""
        if len(examples) < _LEAST_EXAMPLES or examples[0].points.shape[1] != 2:
            return None
        seen = np.array([_shades(one.scene, one.points, mix) for one in examples])
        usual = np.median(seen, axis=0)
        squares = np.sum((seen - usual) ** 2, axis=0)
        variance = (squares + _POOLING * squares.mean(axis=0) / len(seen)) / (len(seen) - 2 + _POOLING)
        return cls(usual, np.sqrt(variance + _LEAST_SPREAD**2), mix)

    def surprise(self, scene: Scene, points: Array) -> Array:
        """(n,) above 1 where a landmark is far lighter or darker than usual, and the others are not."""
        gaps = np.linalg.norm((_shades(scene, points, self.mix) - self.usual) / self.spread, axis=1)
        return gaps / (_SELDOM * max(_median(gaps), 1))


def _shades(scene: Scene, points: Array, mix: Mix) -> Array:
    step = _STEP * diagonal(points)
    frames = np.tile(step * np.eye(2), (len(points), 1, 1))
    values = sample(scene.pyramid(mix).level(step), np.ascontiguousarray(points), frames, _SPOTS)
    means, deviations = values.mean(axis=1), values.std(axis=1)
    means -= _median(means)
    return np.column_stack([means, deviations]) / (_median(deviations) + _median(np.abs(means)) + 1e-6)


def _median(values: Array) -> float:
    """NumPy's takes several times as long on so few values."""
    return float(statistics.median(values.tolist()))
