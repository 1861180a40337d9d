"""Masks whose true correspondence is known: each is one base shape seen through a smooth map."""

import numpy as np
from scipy.stats import special_ortho_group

from fewmark.image.grid import Image

LOBES = np.array([[0, 0, 0, 0.5], [0.6, 0.1, 0, 0.3], [-0.4, 0.5, 0.15, 0.26], [-0.3, -0.5, 0.3, 0.18]])


def lobed(points):
    """A shape with no symmetry, about 1.7 across."""
    d = points.shape[-1]
    return sum(np.exp(-((points - lobe[:d]) ** 2).sum(axis=-1) / lobe[3] ** 2) for lobe in LOBES) > 0.4


def oval(points):
    return ((points / [0.9, 0.55, 0.35][: points.shape[-1]]) ** 2).sum(axis=-1) < 1


def smooth_map(rng, d, turn=True, bend=0.06, stretch=0.15):
    """From a specimen's coordinates to the base shape's."""
    turning = special_ortho_group.rvs(d, random_state=rng) if turn else np.eye(d)
    scales = np.exp(rng.uniform(-stretch, stretch, d)) * rng.uniform(0.95, 1.2)
    waves, phases, heights = rng.normal(0, 1.3, (d, 3)), rng.uniform(0, 7, 3), rng.normal(0, bend, (3, d))
    return lambda points: (base := points @ turning * scales) + np.sin(base @ waves + phases) @ heights


def grid(d, size, reach=1.4):
    affine = np.diag([2 * reach / (size - 1)] * d + [1.0])
    affine[:d, d] = -reach
    return Image(np.zeros((size,) * d, np.uint8), affine)


def mask_of(inside, like):
    indices = np.moveaxis(np.indices(like.pixels.shape)[::-1], 0, -1)
    return Image(inside(like.to_coordinates(indices)).astype(np.uint8), like.affine)


def masks_and_maps(base, d, count, seed, **variation):
    rng = np.random.default_rng(seed)
    maps = [smooth_map(rng, d, **variation) for _ in range(count)]
    return [mask_of(lambda x, back=back: base(back(x)), grid(d, 200 if d == 2 else 56)) for back in maps], maps


def error(specimens, maps):
    """The mean distance from each landmark's true place, in % of the base shape's diagonal.

    Landmarks are free to lie anywhere on the base shape, so the true place is where they lie on average.
    """
    places = np.array([back(specimen.points) for specimen, back in zip(specimens, maps)])
    unbiased = (len(places) / (len(places) - 1)) ** 0.5
    gaps = unbiased * np.linalg.norm(places - places.mean(axis=0), axis=-1)
    return 100 * gaps.mean() / np.linalg.norm(np.ptp(places[0], axis=0))
