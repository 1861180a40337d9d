"""Volumes of a made-up organ in two parts, whose true shape is known on any grid."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from fewmark.image.grid import Image

ORGAN = np.array([[0, 0, 0, 13], [15, 3, 0, 8], [-10, 12, 4, 7], [-8, -12, 7, 5.0]])
"""Each blob's centre and width, in millimetres."""
BRIGHT, DARK = np.array([[2, -2, -14, 8], [-20, -3, -4, 7.0]]), np.array([[8, 13, 9, 7], [10, -14, 3, 6.0]])
EXTENT = 72


def blobs(points, table):
    return sum(np.exp(-((points - blob[:3]) ** 2).sum(axis=-1) / blob[3] ** 2) for blob in table)


def grid(axes=None, extent=EXTENT):
    """Centred on the origin. The columns of `axes` are the steps along the indices."""
    axes = 1.5 * np.eye(3) if axes is None else np.asarray(axes, float)
    sizes, affine = np.ceil(extent / np.linalg.norm(axes, axis=0)).astype(int), np.eye(4)
    affine[:3] = np.column_stack([axes, -axes @ (sizes - 1) / 2])
    return Image(np.zeros(sizes[::-1], np.float32), affine)


def coordinates(like):
    return like.to_coordinates(np.moveaxis(np.indices(like.pixels.shape)[::-1], 0, -1))


@dataclass
class Subject:
    seed: int

    def back(self, points):
        """From this subject's millimetres to the standard organ's."""
        rng = np.random.default_rng(self.seed)
        turn, scales = Rotation.from_rotvec(rng.normal(0, 0.08, 3)).as_matrix(), np.exp(rng.normal(0, 0.06, 3))
        base = (points - rng.normal(0, 2, 3)) @ turn * scales
        return base + np.sin(base @ rng.normal(0, 0.07, (3, 3)) + rng.uniform(0, 7, 3)) @ rng.normal(0, 0.9, (3, 3))

    def place(self, standard):
        """Where points of the standard organ lie in this subject."""
        points = np.array(standard, float)
        for _ in range(40):
            points += standard - self.back(points)
        return points

    def mask(self, like):
        base = self.back(coordinates(like))
        return Image((blobs(base, ORGAN) > 0.4) * np.where(base[..., 0] > 3, 2, 1).astype(np.uint8), like.affine)

    def image(self, like, noise=6.0):
        """A grey organ between brighter and darker neighbours."""
        base = self.back(coordinates(like))
        organ, bright, dark = (np.clip(6 * blobs(base, table) - 1.9, 0, 1) for table in (ORGAN, BRIGHT, DARK))
        grey = 100 * organ + (1 - organ) * (60 + 110 * bright - 50 * dark)
        grey += np.random.default_rng(self.seed).normal(0, noise, grey.shape)
        return Image(grey.astype(np.float32), like.affine)


OTHER_GRIDS = {
    "1.2 x 1.2 x 3 mm": np.diag([1.2, 1.2, 3]),
    "1.5 x 2 x 1 mm, axes swapped and reversed": np.array([[0, 0, -1], [-1.5, 0, 0], [0, 2, 0]]),
    "1.5 mm, left-handed": np.diag([-1.5, 1.5, 1.5]),
    "1.3 mm, oblique": 1.3 * Rotation.from_rotvec([0.4, -0.3, 0.5]).as_matrix(),
}


def among_clutter(image, shape, corner, seed=0):
    """The image faded into a larger one of (z, y, x) `shape`, full of blotches as large and bright as its own."""
    from scipy import ndimage

    rng, coarse = np.random.default_rng(seed), 6 / image.pitches[0]
    blotches = ndimage.gaussian_filter(rng.standard_normal(np.ceil(np.array(shape) / coarse).astype(int) + 1), 1)
    pixels = blotches.astype(np.float32) / np.float32(blotches.std())
    for axis, size in enumerate(shape):
        pixels = ndimage.uniform_filter1d(pixels.take((np.arange(size) / coarse).astype(int), axis), int(coarse), axis)
    pixels = np.tanh(2 * pixels, out=pixels)
    middle, spread = np.quantile(image.pixels, 0.5), 1.5 * image.pixels.std()
    for plane in pixels:
        plane[:] = middle + spread * (plane + 0.15 * rng.standard_normal(plane.shape, np.float32))
    window = tuple(slice(first, first + size) for first, size in zip(corner, image.pixels.shape))
    fade = np.minimum(ndimage.distance_transform_cdt(np.pad(np.ones(image.pixels.shape), 1))[1:-1, 1:-1, 1:-1] / 3, 1)
    pixels[window] += fade * (image.pixels - pixels[window])
    affine = image.affine.copy()
    affine[:3, 3] = image.to_coordinates(-np.array(corner[::-1]))
    return Image(pixels, affine)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def save(image, path):
    import SimpleITK as sitk

    volume = sitk.GetImageFromArray(image.pixels)
    volume.SetSpacing(image.pitches)
    volume.SetOrigin(image.affine[:3, 3].tolist())
    volume.SetDirection((image.affine[:3, :3] / image.pitches).ravel().tolist())
    path.parent.mkdir(exist_ok=True)
    sitk.WriteImage(volume, path)
