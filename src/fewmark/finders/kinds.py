"""The kinds of finder that a user can choose, and how each is trained."""

from collections.abc import Callable, Sequence
from functools import partial

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.finders import profile, volumes
from fewmark.finders.patch import PatchFinder
from fewmark.finders.patch_training import train_patch_finder
from fewmark.finders.placing import Placement
from fewmark.finders.protocol import Example, Finder
from fewmark.finders.recipe import PICTURES, Schedule
from fewmark.finders.template import Template
from fewmark.image.features import Descriptor

FINDERS = ("patch", "profile", "edge")
RECIPES = {2: PICTURES, 3: volumes.VOLUMES}
STORED = (
    *(PatchFinder, Placement, Descriptor, Template, Schedule),
    *(profile.EdgeFinder, profile.ProfileFinder, profile.Lines, *volumes.STORED),
)


def trainers(
    kind: str, examples: Sequence[Example], scheme: Scheme, mean: Array, folds: int
) -> list[Callable[[], Sequence[Finder]]]:
    """For each level, coarse to fine, a task that gives the finder of all examples and then one without each fold."""
    dimensions = mean.shape[1]
    if kind == "edge":
        return [partial(profile.train_edge_finder, scheme, mean, level, folds) for level in profile.LEVELS[dimensions]]
    if kind == "profile":
        train = partial(profile.train_profile_finder, examples, scheme, mean)
        return [partial(train, level, folds) for level in profile.LEVELS[dimensions]]
    if dimensions == 3:
        return volumes.trainers(examples, scheme, mean, folds)
    return [partial(train_patch_finder, examples, mean, RECIPES[2], level, folds) for level in RECIPES[2].levels]


def schedule(kind: str, dimensions: int) -> Schedule:
    usual = RECIPES[dimensions].schedule
    if kind == "patch":
        return usual
    # The papers' finders commit to one place, so a coarse level's choice is simply superseded.
    return Schedule(usual.starts, (0.0,) * (len(profile.LEVELS[dimensions]) - 1) + (1.0,))
