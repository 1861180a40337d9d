"""Whether labels fit their images, or would fit much better if they were read in another way.

Labels that fit see the same things in every image, and more so than another image's labels would. The second part
keeps a background that never changes from vouching for a wrong reading.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.features.protocol import Patches, lattice
from fewmark.features.scene import Mix, Pixels, Scene
from fewmark.geometry.pose import diagonal, fit_pose
from fewmark.geometry.spreading import far_apart
from fewmark.image.orientation import Turn
from fewmark.image.pictures import read_turn
from fewmark.image.read import is_picture
from fewmark.image.sampling import sample
from fewmark.locator.labels import Labels
from fewmark.search.settings import PICTURES

_EXAMPLES, _LANDMARKS, _LEVEL = 6, 24, 70
_CLEAR, _CHANCE = 0.07, 0.5
"""Another reading must raise the likeness by the first, plus the second over the root of the patches compared."""
_SURE = 0.62
"""Labels that reach this likeness are at the right scale."""
_FACTORS = 2 ** np.arange(-2.5, 7, 1 / 24)
_EDGES = 2.5
"""One example has no other to agree with. It is doubted if another reading lies on this many times more contrast."""

Reading = tuple[str, list[Array]]
"""A cause, with the (3, 3) map for each image that would undo it."""

_Y_UP = "y seems to be counted from the bottom of the image. Add --y-up (in Python, `read(..., y_up=True)`)."
_SWAPPED = "x and y seem to be swapped, as where a table gives rows before columns. Swap them."
_UNTURNED = (
    "they seem to ignore the images' EXIF orientation, which fewmark applies as a viewer does. "
    "Remove that tag from the images, or label them again."
)
_SCALED = (
    "they fit when multiplied by about {:.3g}, as if made on images of another size, or in millimetres. "
    "Give them in these images' pixels, or use the images that they were made on."
)


def check_fit(labels: Labels, mix: Mix) -> list[str]:
    """Raises FewmarkError, with the cause, if another reading is clearly true. Gives notes on a lesser doubt."""
    complete = np.argsort(np.isnan(labels.shapes).sum(axis=(1, 2)), kind="stable")[:_EXAMPLES]
    shapes, images = labels.shapes[complete], [labels.images[index] for index in complete]
    shapes = shapes[:, ~np.isnan(shapes).any(axis=(0, 2))]
    if shapes.shape[2] != 2 or shapes.shape[1] < 2 or not all(map(diagonal, shapes)):
        return []
    shapes = shapes[:, far_apart(shapes[0], _LANDMARKS)]
    scenes = [Scene(Pixels(image, 2, square=False), diagonal(one) / _LEVEL) for image, one in zip(images, shapes)]
    who, fitting = labels.specimens[0].origin or "Training", _Fitting(scenes, shapes, mix)
    if len(shapes) == 1:
        doubted = fitting.contrast(_y_up(scenes)) > _EDGES * fitting.contrast([np.eye(3)])
        return [f"{who}: check that the labels lie on the image: {_Y_UP}"] * bool(doubted)
    given = fitting.likeness([np.eye(3)] * len(shapes))
    readings = [*_turns(scenes, images), *(_scalings(len(scenes)) if given < _SURE else ())]
    likenesses = [fitting.likeness(maps) for _, maps in readings]
    likeness, (cause, maps) = max(likenesses), readings[np.argmax(likenesses)]
    margin = _CLEAR + _CHANCE / np.sqrt(shapes.shape[1] * (len(shapes) - 1))
    if likeness > max(given + margin, fitting.likeness(maps, shift=1) + _CLEAR):
        raise FewmarkError(f"{who}: the labels do not fit their images: {cause}")
    return []


def _turns(scenes: Sequence[Scene], images: Sequence[Any]) -> Iterator[Reading]:
    yield _Y_UP, _y_up(scenes)
    yield _SWAPPED, [np.eye(3)[[1, 0, 2]]] * len(scenes)
    yield _UNTURNED, [_turned(scene, _orientation(image)) for scene, image in zip(scenes, images)]


def _scalings(count: int) -> Iterator[Reading]:
    for factor in _FACTORS[np.abs(np.log(_FACTORS)) > 0.1]:
        yield _SCALED.format(factor), [np.diag([factor, factor, 1])] * count


def _y_up(scenes: Sequence[Scene]) -> list[Array]:
    return [_turned(scene, Turn(step_y=-1)) for scene in scenes]


def _turned(scene: Scene, turn: Turn) -> Array:
    steps, ends = np.array(turn[1:]), scene.grid.corners[0] + scene.grid.corners[-1]
    flip = np.vstack([np.column_stack([np.diag(steps), ends * (steps < 0)]), [0, 0, 1]])
    return flip[:, [1, 0, 2]] if turn.swap else flip


def _orientation(image: Any) -> Turn:
    return read_turn(Path(image)) if isinstance(image, str | PathLike) and is_picture(Path(image)) else Turn()


class _Fitting:
    def __init__(self, scenes: Sequence[Scene], shapes: Array, mix: Mix) -> None:
        self.scenes, self.shapes, self.gradients = scenes, shapes, replace(PICTURES.gradients, mix=mix)
        first = (shapes[0] - shapes[0].mean(axis=0)) / diagonal(shapes[0])
        hands = [[fit_pose(first, shape, mirrored=mirrored) for mirrored in (False, True)] for shape in shapes]
        poses = [min(own, key=lambda pose: np.sum((pose(first) - shape) ** 2)) for own, shape in zip(hands, shapes)]
        self.frames = [pose.matrix / _LEVEL for pose in poses]

    def contrast(self, maps: Sequence[Array]) -> float:
        """The mean slope of the first image round its labels."""
        patches = self._patches(maps[0], 0)
        level = self.scenes[0].pyramid(self.gradients.mix).level(patches.step)
        return float(
            sample(level, *patches[:2], np.ascontiguousarray(lattice([2, 2]).T, np.float32)).std(axis=1).mean()
        )

    def likeness(self, maps: Sequence[Array], shift: int = 0) -> float:
        """The mean correlation between images of what their labels see; with `shift`, the next image's labels."""
        count = len(self.scenes)
        patches = [self._patches(own, (number + shift) % count) for number, own in enumerate(maps)]
        places = np.array([scene.grid.fractions(own.centres) for scene, own in zip(self.scenes, patches)])
        if not shift and (np.abs(places - 0.5) > 0.5).mean() > 0.1:
            return 0.0
        seen = np.array([self.gradients.describe_centres(*pair)[:, 0] for pair in zip(self.scenes, patches)])
        seen = (seen - seen.mean(axis=(1, 2), keepdims=True)).reshape(count, -1)
        seen /= np.linalg.norm(seen, axis=1, keepdims=True) + 1e-3
        return float((np.sum(seen.sum(axis=0) ** 2) - np.sum(seen**2)) / (count * (count - 1)))

    def _patches(self, affine: Array, number: int) -> Patches:
        frame, centres = affine[:2, :2] @ self.frames[number], _mapped(affine, self.shapes[number])
        return Patches(centres, np.repeat(frame[None], len(centres), axis=0), float(np.hypot(*frame[0])))


def _mapped(affine: Array, points: Array) -> Array:
    return np.ascontiguousarray(points @ affine[:2, :2].T + affine[:2, 2])
