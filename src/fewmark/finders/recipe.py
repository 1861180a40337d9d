"""The constants of the patch finders, and their values for pictures. One set serves every dataset."""

from dataclasses import dataclass

import numpy as np

from fewmark.arrays import Array


@dataclass(frozen=True)
class Schedule:
    """How a search goes through its finders."""

    starts: tuple[int, ...]
    """How many starts go into each level; one goes into the rest."""
    weights: tuple[float, ...]
    """Of each level's observations in the answer."""
    fast_starts: tuple[int, ...] = ()
    fast_looks: tuple[tuple[int, int, int], ...] = ()
    """The level, the most landmarks and the most passes of each step of the fast search."""
    fast_modes: int = 0
    fast_patches: int = 10**6
    """The fast search ends before the step that would take it past this many patches."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """A level is a number of samples to the object's diagonal. Other lengths are in samples."""

    directions: Array
    brightness: float
    """These two choose the channels; see `Descriptor`."""
    levels: tuple[float, ...]
    radius: float
    """Of a patch, in cells."""
    reach: int
    first_reach: int
    """At the coarsest level, where a part may lie far from where the start has it."""
    gap: float
    """Landmarks closer than this to a chosen one get no patch of their own."""
    most_patches: int

    copies: int
    spots: int
    """Places at which each copy is read."""
    scatter: float
    """Their standard deviation."""
    bump: float
    """The width of the response that a detector is trained to give."""
    jitter: float
    """Of each entry of a copy's frame; there is more where examples are few."""
    ridge: float
    shared: float
    """The weight of the covariance of all patches, which stands in for the variation that was not seen."""
    taper: float
    """How fast the prior on a filter falls away from its centre."""
    polarity: float
    """The prior correlation between an edge's weight and that of its negative."""

    sharpness: float
    trust: float
    passes: int
    fine_passes: int
    """Past the two coarsest levels, where more would let points drift along their edges."""
    schedule: Schedule

    scan_level: float
    scan_margin: float
    """Cells beyond the landmarks."""
    scan_reach: int
    context_level: float
    context_radius: float


_ANGLES = np.arange(8) * np.pi / 4
PICTURES = Recipe(
    directions=np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32),
    brightness=0.0,
    levels=(40, 80, 160, 320),
    radius=3.3,
    reach=5,
    first_reach=8,
    gap=2.0,
    most_patches=300,
    copies=120,
    spots=5,
    scatter=3.5,
    bump=1.6,
    jitter=0.1,
    ridge=0.5,
    shared=0.25,
    taper=1.2,
    polarity=0.7,
    sharpness=11.0,
    trust=1.2,
    passes=2,
    fine_passes=1,
    schedule=Schedule(
        starts=(6, 3),
        weights=(0.5, 1.0, 1.0, 1.0),
        fast_starts=(3, 3, 2),
        fast_looks=((0, 11, 1), (0, 13, 1), (1, 16, 1), (1, 22, 1), (2, 48, 1), (3, 48, 1)),
        fast_modes=20,
        fast_patches=110,
    ),
    scan_level=27,
    scan_margin=2.2,
    scan_reach=10,
    context_level=14,
    context_radius=13.3,
)
