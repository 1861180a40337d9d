"""Short-axis cardiac MR, made up: 16 slices of 5 mm, of which the first and the last cut the heart."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from fewmark.image.grid import Image

SLICES = Image(np.zeros((16, 96, 96)), np.array([[1.8, 0, 0, -86], [0, 1.8, 0, -86], [0, 0, 5, -37.5], [0, 0, 0, 1]]))
RIGHT, MUSCLE, LEFT = 1, 2, 3


def heart(seed):
    """An image and its mask. Each slice has a breath of its own, and the coil lights one side more."""
    rng, points = np.random.default_rng(seed), SLICES.to_coordinates(np.indices(SLICES.sizes).T)
    points[..., :2] += rng.normal(0, 1.3, (16, 1, 1, 2))
    turn = Rotation.from_rotvec(rng.normal(0, [0.1, 0.1, 0.3])).as_matrix()
    base = (points - rng.normal(0, [6, 6, 6])) @ turn * np.exp(rng.normal(0, 0.1, 3) + rng.normal(0, 0.08))
    base += np.sin(base @ rng.normal(0, 0.045, (3, 3)) + rng.uniform(0, 7, 3)) @ rng.normal(0, 2, (3, 3))

    def inside(centre, radii):
        return (((base - centre) / radii) ** 2).sum(axis=-1) < 1

    wall = rng.uniform(6, 14)
    outer, pool = inside([10, 0, 30], [34, 34, 88]), inside([10, 0, 30], [34 - wall, 34 - wall, 88 - wall])
    mask = np.select([pool, outer, inside([-16, 2, 34], [38, 42, 72])], [LEFT, MUSCLE, RIGHT]).astype(np.uint8)
    papillary = inside([22, 9, 0], [4, 4, 25]) | inside([18, -12, 0], [4, 4, 25])
    tissues = [papillary, mask == LEFT, mask == MUSCLE, mask == RIGHT, inside([-16, 2, 34], [41, 45, 76])]
    tissues += [inside([0, 0, 30], [57, 47, 96]) & (base[..., 1] > 12), inside([-40, -60, -20], [60, 36, 70])]
    tissues += [inside([66, 10, 20], [30, 70, 90]), inside([30, -56, 0], [11, 11, 200])]
    greys = np.array([70, 210, 60, 195, 65, 170, 85, 15, 190]) * np.exp(rng.normal(0, 0.2, 9))
    clutter = ndimage.gaussian_filter(rng.standard_normal(mask.shape), (1, 3, 3))
    grey = ndimage.gaussian_filter(
        np.select(tissues, greys, 100 + 35 * np.tanh(clutter / clutter.std())), (0.4, 0.7, 0.7)
    )
    grey = (
        grey * np.exp(points @ rng.normal(0, 0.003, 3)) + rng.normal(0, 12, mask.shape) + 14 * clutter / clutter.std()
    )
    return Image(grey.astype(np.float32), SLICES.affine), Image(mask, SLICES.affine)
