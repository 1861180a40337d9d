"""Which landmarks a finder looks at, and in which frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewmark.arrays import Array
from fewmark.compiled import kernel
from fewmark.features.protocol import Patches
from fewmark.geometry.pose import Pose
from fewmark.geometry.spreading import square_distances

_NEIGHBOURHOOD = 5.0
"""The width, in samples, of the neighbourhood whose deformation a patch follows."""
_STIFFNESS = 0.3
_OVERLAP = 4.0
"""Patches about this many samples apart make the same mistakes."""
_CROWDING = 0.7
"""Observations that overlap k-fold each count as k to the minus this."""


@dataclass(frozen=True, eq=False)
class Placement:
    """Patches that turn, stretch and shear with the landmarks around them, as on a finger that has moved."""

    indices: Array
    """(k,) the landmarks, each as far as can be from those before it, so that any first few are well spread."""
    anchors: Array
    """(k, d) their places in the mean shape."""
    step: float

    def __call__(self, points: Array, pose: Pose, count: int | None = None) -> Patches:
        """The first `count` patches on the shape `points`."""
        placed = place(points, pose.matrix, self.indices, *self.bending, count or len(self.indices))
        return Patches(*placed, self.step * pose.scale)

    def independence(self, count: int | None = None) -> Array:
        return independence(self.anchors[:count], _OVERLAP * self.step)

    @cached_property
    def bending(self) -> tuple[Array, Array]:
        """A frame is the weighted affine fit to the neighbours, held towards the pose: linear in both."""
        weights = np.exp(square_distances(self.anchors, self.anchors) / (-2 * (_NEIGHBOURHOOD * self.step) ** 2))
        weights /= weights.sum(axis=1, keepdims=True)
        offsets = (self.anchors - (weights @ self.anchors)[:, None]) / self.step
        weighted, held = (offsets * weights[..., None]).mT, _STIFFNESS * _NEIGHBOURHOOD**2
        inverses = np.linalg.inv(weighted @ offsets + held * np.eye(offsets.shape[2]))
        return inverses @ weighted, inverses * held * self.step


def independence(anchors: Array, width: float) -> Array:
    """(k,) how much of an observation each is, where those about `width` apart share their evidence."""
    return np.exp(square_distances(anchors, anchors) / (-2 * width**2)).sum(axis=1) ** -_CROWDING


@kernel
def place(
    points: Array, matrix: Array, indices: Array, from_points: Array, from_pose: Array, count: int
) -> tuple[Array, Array]:
    dimensions = points.shape[1]
    chosen = np.empty((dimensions, len(indices)))
    for axis in range(dimensions):
        for patch in range(len(indices)):
            chosen[axis, patch] = points[indices[patch], axis]
    centres, frames = np.empty((count, dimensions)), np.empty((count, dimensions, dimensions))
    for patch in range(count):
        for row in range(dimensions):
            centres[patch, row] = chosen[row, patch]
            for column in range(dimensions):
                total = 0.0
                for other in range(len(indices)):
                    total += chosen[row, other] * from_points[patch, column, other]
                for other in range(dimensions):
                    total += matrix[row, other] * from_pose[patch, other, column]
                frames[patch, row, column] = total
    return centres, frames
