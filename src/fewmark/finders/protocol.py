"""What the search asks of its observers, and what they learn from.

A detector says where the whole object may be. A finder says where each landmark seems to be, near an estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fewmark.arrays import Array
from fewmark.features.scene import Scene
from fewmark.geometry.pose import Pose


class Observation(NamedTuple):
    points: Array
    """(n, d), NaN where nothing was observed."""
    precisions: Array
    """(n, d, d), zero there."""

    def times(self, weights: Array) -> "Observation":
        """Counting for (n,) times as much."""
        return Observation(self.points, self.precisions * weights[:, None, None])


class Sight(Protocol):
    """What one look at the image showed around each landmark."""

    @property
    def rounds(self) -> int:
        """How many times it is worth asking again, as the estimate improves."""

    def observe(self, points: Array, round_: int) -> Observation:
        """Where the landmarks seem to be, now that they are thought to be near (n, d) `points`."""

    def matches(self, points: Array) -> Array:
        """(n,) how well the image fits at `points`, from about 0 to 1; NaN for landmarks that were not looked at."""


class Answer(NamedTuple):
    """A sight with only one thing to say."""

    observation: Observation
    values: Array
    rounds: int = 1

    def observe(self, points: Array, round_: int) -> Observation:
        return self.observation

    def matches(self, points: Array) -> Array:
        return self.values


class Finder(Protocol):
    """Finds landmarks at one resolution."""

    @property
    def step(self) -> float:
        """The distance between samples, in the shape model's frame."""

    @property
    def passes(self) -> int:
        """The most looks that a search takes before it goes on to the next resolution."""

    def look(self, scene: Scene, points: Array, pose: Pose) -> Sight: ...


class Candidate(NamedTuple):
    strength: float
    """From about 0 to 1."""
    pose: Pose
    points: Array | None = None
    """(n, d), where the detector has a better start than the mean shape."""


class Detector(Protocol):
    """Finds the object as a whole."""

    def candidates(self, scene: Scene, matrices: Sequence[Array], corners: Array) -> list[Candidate]:
        """Strongest first, under poses like the (d, d) `matrices`, with the centre among the (k, d) `corners`."""

    def poses(self, scene: Scene, mirror: bool) -> list[Pose]:
        """Any that it can find without being told which to try."""
        return []

    @property
    def context_reach(self) -> float:
        """How many diagonals beyond the object `context` reads; 0 if it has nothing to say."""
        return 0.0

    def context(self, scene: Scene, pose: Pose) -> float:
        """From about 0 to 1: how much the surroundings say that this is the object and not a look-alike beside it."""
        return 0.0


@dataclass(frozen=True, eq=False)
class Example:
    """A labelled object in its image."""

    scene: Scene
    points: Array
    """(n, d), with guesses where labels are missing."""
    known: Array
    """(n,) of bool: which are labels."""
    pose: Pose
    """From the model's frame into the image."""
    fold: int
    """The examples of a fold are left out together; -1 never is."""


def fused(observations: Sequence[Observation], near: Array) -> Observation:
    """The product of the observations. In a direction that none of them sees, a point stays at `near`."""
    precisions = np.array([observation.precisions for observation in observations])
    offsets = np.array([observation.points for observation in observations]) - near
    offsets[np.isnan(offsets)] = 0
    total, pulls = precisions.sum(axis=0), np.einsum("knde,kne->nd", precisions, offsets)
    anchored = total + (1e-9 * total.trace(axis1=1, axis2=2) + 1e-100)[:, None, None] * np.eye(near.shape[1])
    return Observation(near + np.linalg.solve(anchored, pulls[..., None])[..., 0], total)
