"""The finders of volumes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.finders.patch_training import train_patch_finder
from fewmark.finders.protocol import Example, Finder
from fewmark.finders.recipe import PICTURES, Schedule
from fewmark.finders.surface import Skin, Stage, SurfaceFinder
from fewmark.finders.surface_training import train_surface_finder
from fewmark.geometry.pose import diagonal

VOLUMES = replace(
    PICTURES,
    directions=np.vstack([np.eye(3), -np.eye(3)]).astype(np.float32),
    brightness=0.02,
    levels=(24, 40, 64, 100, 160),
    polarity=0.0,
    trust=3.0,
    ridge=0.15,
    copies=30,
    spots=9,
    shared=1.0,
    fine_passes=2,
    jitter=0.07,
    radius=2.0,
    reach=2,
    first_reach=3,
    most_patches=200,
    scatter=1.6,
    bump=1.2,
    schedule=Schedule(
        starts=(4, 2),
        weights=(0.5, 1.0, 1.0, 1.0, 1.0),
        fast_starts=(2, 1),
        fast_looks=((0, 24, 3), (1, 48, 2), (2, 100, 2)),
        fast_modes=32,
    ),
    scan_level=20,
    scan_margin=1.8,
    scan_reach=6,
    context_level=8,
    context_radius=3.3,
)
STORED = (SurfaceFinder, Skin, Stage)
_ALWAYS = 3
"""The levels that every model has."""
_FINEST = 0.45
"""Of a voxel: a level whose samples would be closer than this has nothing more to see."""


def trainers(
    examples: Sequence[Example], scheme: Scheme, mean: Array, folds: int
) -> list[Callable[[], Sequence[Finder]]]:
    """Patches at every level; but a surface is finished along its normals, from the last coarse level on."""
    levels = _resolved_levels(examples, mean)
    patches = [partial(train_patch_finder, examples, mean, VOLUMES, level, folds) for level in levels]
    if not scheme.surfaces:
        return [*patches]
    return [*patches[:_ALWAYS], partial(train_surface_finder, examples, scheme, mean, levels[_ALWAYS - 1 :], folds)]


def _resolved_levels(examples: Sequence[Example], mean: Array) -> tuple[float, ...]:
    voxels = diagonal(mean) * np.median([one.pose.scale / min(one.pyramid.level(0).pitches) for one in examples])
    return VOLUMES.levels[: max(_ALWAYS, sum(voxels / level >= _FINEST for level in VOLUMES.levels))]
