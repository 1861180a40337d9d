"""Reading the examples' images: which grey shows the landmarks best, and only as much of each as training needs."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import describe
from fewmark.errors import FewmarkError
from fewmark.features.distance_field import MeshSource
from fewmark.features.protocol import lattice
from fewmark.features.scene import Mix, Pixels, Scene, Source
from fewmark.geometry.pose import diagonal
from fewmark.geometry.spreading import bounds
from fewmark.image.mesh_files import is_mesh
from fewmark.locator.labels import Labels
from fewmark.search.settings import MESHES, Settings

_LUMA = np.array([0.299, 0.587, 0.114])
_COLOUR_LEVEL, _COLOUR_REACH, _COLOUR_EXAMPLES = 50, 3, 3
"""Samples to the diagonal, samples either way from each landmark, and examples, from which the grey is chosen."""
_LEAST_COLOUR_GAIN = 2.0
"""How many times the energy of the image's own grey a mix must give at the landmarks to be worth decoding colour."""
_LEAST_SIZE = {2: 12, 3: 3}
"""Pixels: no object is labelled at less, unless its image is tiny too."""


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


def opened(image: Any, dimensions: int, settings: Settings, square: bool = True) -> Pixels | MeshSource:
    if settings is MESHES:
        return MeshSource(image)
    if is_mesh(image):
        name = image if isinstance(image, str | PathLike) else "The input"
        raise FewmarkError(f"{name}: is a mesh, but the examples are images. Train a model for each kind.")
    return Pixels(image, dimensions, square)


def notes(scenes: Sequence[Scene]) -> list[str]:
    return [f"{note}." for scene in scenes if isinstance(scene.source, MeshSource) for note in scene.source.notes]


def scene_and_shape(labels: Labels, settings: Settings, mix: Mix, index: int) -> tuple[Scene, Array]:
    """One example's scene, and its shape in that scene's square pixels."""
    shape, who = labels.shapes[index], describe(labels.specimens[index])
    source = opened(labels.images[index], shape.shape[1], settings)
    if isinstance(source, MeshSource):
        _check_on_mesh(source, shape[~np.isnan(shape).any(axis=1)], who)
    shape = shape if source.stretch is None else shape * source.stretch
    scene, known = kept_scene(source, shape, settings, mix), shape[~np.isnan(shape).any(axis=1)]
    if (np.abs(scene.grid.fractions(known) - 0.5) > 0.5).any(axis=1).mean() > 0.5:
        raise FewmarkError(
            f"{who} lies mostly outside its image. "
            "Check that the labels are of this image, and in its pixels (LPS millimetres for a volume)."
        )
    pixels = np.linalg.norm(np.ptp(known @ scene.grid.to_index[:, :-1].T, axis=0))
    if pixels < min(_LEAST_SIZE[shape.shape[1]], 0.1 * float(np.linalg.norm(scene.grid.sizes))):
        raise FewmarkError(
            f"{who} is only {pixels:.2g} pixels wide. Give the labels in the image's pixels, not in millimetres, "
            "inches or fractions of its sides."
        )
    return scene, shape


def _check_on_mesh(source: MeshSource, points: Array, who: str) -> None:
    def gap(points: Array) -> float:
        return float(np.median(np.linalg.norm(source.mesh.nearest(points) - points, axis=1)))

    size = diagonal(points)
    turned = gap(points * [-1, -1, 1]) < min(gap(points) / 4, 0.005 * size)
    if turned and gap(points) > 0.01 * size:
        raise FewmarkError(
            f"{who} lies on its mesh only if x and y are negated: one of the two files is in RAS without saying so. "
            "Save both again from 3D Slicer."
        )
    if gap(points) > 0.1 * size:
        raise FewmarkError(f"{who} lies far from its mesh. Check that the labels are of this mesh, and in its units.")


def kept_scene(source: Source, shape: Array, settings: Settings, mix: Mix) -> Scene:
    """It holds the surroundings of the shape, and reads the source again for anything else."""
    size, region, outwards = diagonal(shape), bounds(shape[~np.isnan(shape).any(axis=1)]), np.array([[-1.0], [1.0]])
    scene = Scene(source, 0.9 * size / settings.patches.levels[-1], region + 2 * size * outwards)
    scene.pyramid(mix)
    scene.shrink(region + size / 2 * outwards * np.isnan(shape).any(), settings.margin, size / 4)
    return scene
