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

VOLUMES = replace(
    PICTURES,
    directions=np.vstack([np.eye(3), -np.eye(3)]).astype(np.float32),
    brightness=0.04,
    levels=(24, 40, 64),
    radius=2.0,
    reach=2,
    first_reach=3,
    most_patches=200,
    scatter=1.6,
    bump=1.2,
    schedule=Schedule(
        starts=(4, 2),
        weights=(0.5, 1.0, 1.0),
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
STORED: tuple[type, ...] = ()


def trainers(
    examples: Sequence[Example], scheme: Scheme, mean: Array, folds: int
) -> list[Callable[[], Sequence[Finder]]]:
    return [partial(train_patch_finder, examples, mean, VOLUMES, level, folds) for level in VOLUMES.levels]
