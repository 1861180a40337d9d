"""Reading the examples' images: which grey shows the landmarks best, and only as much of each as training needs."""

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import describe
from fewmark.errors import FewmarkError
from fewmark.features.protocol import lattice
from fewmark.features.scene import Mix, Pixels, Scene
from fewmark.geometry.pose import diagonal
from fewmark.geometry.spreading import bounds
from fewmark.locator.labels import Labels
from fewmark.search.settings import Settings

_LUMA = np.array([0.299, 0.587, 0.114])
_COLOUR_LEVEL, _COLOUR_REACH, _COLOUR_EXAMPLES = 50, 3, 3
"""Samples to the diagonal, samples either way from each landmark, and examples, from which the grey is chosen."""
_LEAST_COLOUR_GAIN = 2.0
"""How many times the energy of the image's own grey a mix must give at the landmarks to be worth decoding colour."""
_LEAST_SIZE = 12
"""Pixels: no object is labelled at less."""


def colours(labels: Labels) -> tuple[Mix, bool]:
    """The mix in which the landmarks' surroundings have the most contrast, and whether there is any colour.

    The mix is the principal axis of the colour differences. It agrees with the grey in sign, so that a grey image
    shows the same edges, if fainter.
    """
    moments = np.zeros((3, 3))
    for source, shape in zip(labels.images[:_COLOUR_EXAMPLES], labels.shapes if labels.shapes.shape[2] == 2 else ()):
        step = diagonal(shape) / _COLOUR_LEVEL
        image = Pixels(source, 2, square=False).read(step, None, colour=True)
        if image.pixels.ndim == 3:
            places = shape[~np.isnan(shape).any(axis=1), None] + step * lattice([_COLOUR_REACH] * 2)
            x, y = np.rint(image.to_indices(places)).clip(0, np.array(image.sizes) - 1).astype(int).T
            around = image.pixels[y, x].astype(float)
            differences = (around - around.mean(axis=0)).reshape(-1, 3)
            moments += differences.T @ differences / (np.sum(differences**2) + 1e-30)
    values, axes = np.linalg.eigh(moments)
    colourful = bool(moments.trace() - moments.sum() / 3 > 1e-3 * moments.trace())
    if values[-1] <= _LEAST_COLOUR_GAIN * 3 * _LUMA @ moments @ _LUMA:
        return None, colourful
    return tuple((axes[:, -1] * np.copysign(1, axes[:, -1] @ _LUMA)).tolist()), colourful


def scene_and_shape(labels: Labels, settings: Settings, mix: Mix, index: int) -> tuple[Scene, Array]:
    """One example's scene, and its shape in that scene's square pixels."""
    shape, who = labels.shapes[index], describe(labels.specimens[index])
    source = Pixels(labels.images[index], shape.shape[1])
    shape = shape if source.stretch is None else shape * source.stretch
    scene, known = kept_scene(source, shape, settings, mix), shape[~np.isnan(shape).any(axis=1)]
    if (np.abs(scene.grid.fractions(known) - 0.5) > 0.5).any(axis=1).mean() > 0.5:
        raise FewmarkError(
            f"{who} lies mostly outside its image. "
            "Check that the labels are of this image, and in its pixels (LPS millimetres for a volume)."
        )
    return scene, shape


def kept_scene(source: Pixels, shape: Array, settings: Settings, mix: Mix) -> Scene:
    """It holds the surroundings of the shape, and reads the source again for anything else."""
    size, region, outwards = diagonal(shape), bounds(shape[~np.isnan(shape).any(axis=1)]), np.array([[-1.0], [1.0]])
    scene = Scene(source, 0.9 * size / settings.patches.levels[-1], region + 2 * size * outwards)
    scene.pyramid(mix)
    scene.shrink(region + size / 2 * outwards * np.isnan(shape).any(), settings.margin, size / 4)
    return scene
