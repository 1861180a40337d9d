"""Folders of drawn blobs, whose edges are known exactly."""

from types import SimpleNamespace

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist

TURNS = np.linspace(0, 2 * np.pi, 2000)


def blob(seed, inside=(70, 70, 70), outside=(190, 190, 190), thin=False):
    """(256, 256, 3) pixels and the edge. A `thin` blob is only a line."""
    rng = np.random.default_rng(seed)
    centre, bumps = 128 + rng.uniform(-8, 8, 2), rng.normal((12, 9, 4), 2)

    def radius(turns):
        return 75 + bumps[0] * np.cos(2 * turns) + bumps[1] * np.sin(3 * turns) + bumps[2] * np.cos(turns)

    y, x = np.indices((256, 256)) - centre[::-1, None, None]
    depth = radius(np.arctan2(y, x)) - np.hypot(x, y)
    share = np.clip(2 - np.abs(depth) if thin else depth + 0.5, 0, 1)[..., None]
    pixels = share * inside + (1 - share) * outside + rng.normal(0, 6, (256, 256, 1))
    edge = centre + radius(TURNS)[:, None] * np.column_stack([np.cos(TURNS), np.sin(TURNS)])
    return pixels.clip(0, 255).astype(np.uint8), edge


def blob_folder(folder, count, **looks):
    folder.mkdir()
    truth = {}
    for number in range(1, count + 1):
        pixels, truth[f"{number}.png"] = blob(number, **looks)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    return SimpleNamespace(folder=folder, truth=truth)


def roughly(edge):
    """A shaky stroke, up to 5 pixels off."""
    turns = np.linspace(0, 2 * np.pi, len(edge))
    return (edge + 3.5 * np.column_stack([np.sin(7 * turns), np.sin(9 * turns)]))[::10]


def distances(points, edge):
    return cdist(points, edge).min(axis=1)
