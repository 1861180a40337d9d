"""Observers that read heat maps of the landmarks, from a head on a pretrained network's tokens.

The overview sees the whole image, coarsely and at any angle: it proposes poses, and places the landmarks roughly. The
close-up sees one object, turned and scaled into the model's frame.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from fewmark.arrays import Array
from fewmark.compiled import kernel
from fewmark.features.network import resampling
from fewmark.features.protocol import Extractor, Patches, lattice
from fewmark.features.scene import Scene
from fewmark.finders.heads import Copy, Head, HeadSettings, train_heads
from fewmark.finders.peaks import Responses
from fewmark.finders.placing import independence
from fewmark.finders.protocol import Candidate, Detector, Example
from fewmark.geometry.pose import Pose, diagonal, rotation
from fewmark.geometry.spreading import bounds, far_apart

_FLIP = np.diag([-1.0, 1.0])


@dataclass(frozen=True, kw_only=True)
class ViewSettings:
    head: HeadSettings = field(default_factory=HeadSettings)
    landmarks: int = 80
    """The most that get a map."""
    copies: tuple[int, int, int] = (4, 24, 200)
    """Jittered views for each example, and the least and most in all."""
    turn: float = 0.12
    size: float = 0.1
    shear: float = 0.06
    shift: float = 0.035
    """Their standard deviations: in radians, in log size, of each entry of the frame, and in diagonals."""
    sharpness: float = 12.5
    """A place's likelihood is exp(sharpness x response)."""
    trust: float = 10.0
    """The window makes a clear peak seem no clearer than a vague one, so its precision is multiplied by this."""
    windows: tuple[float, ...] = (0.17, 0.09, 0.05, 0.03)
    """Diagonals."""


@dataclass(frozen=True, kw_only=True)
class HeatMapSettings:
    overview: ViewSettings = ViewSettings(
        head=HeadSettings(components=320, context=32, prototypes=0, split=1, bump=0.7, ridge=0.25, background=0.6),
        landmarks=24,
        copies=(2, 18, 80),
        size=0.15,
        sharpness=13.0,
        trust=3.0,
        windows=(0.15, 0.1, 0.08),
    )
    close_up: ViewSettings = ViewSettings()
    first_look: ViewSettings = ViewSettings(sharpness=17.0, trust=1.3, windows=(0.3, 0.2, 0.12, 0.07, 0.04))
    """How the close-up is read first: widely, and with so little trust that the model chooses among rival peaks."""
    tokens: int = 484
    """In a close-up."""
    margin: float = 0.18
    """Diagonals round the mean shape in a close-up."""


_SPAN, _LEAST_SPAN = 8.0, 2.5
"""Tokens to an object's diagonal that an overview aims at, and the least with which it finds anything."""
_SIDES = (23, 37)
"""The least and most tokens along an overview."""
_MOST_TILES = 4
"""Along an image in which the object may be too small for one overview."""
_SAME_FRAME, _SAME_CENTRE = 0.12, 2.0
"""A close-up is not taken again if it would turn or grow by less than the first, and move by fewer tokens."""
_OVERVIEW_SHARE, _SHARP_ENOUGH = 0.35, 1.15
"""Of a close-up's maps, if the overview's tokens are at most so many times wider. A coarser one would blur them."""
_ERROR_SHARPNESS, _ERROR_REACH = 20.0, 0.3
"""With which `expected_errors` reads the maps; the second is in diagonals."""
_PLAY = 0.05
"""Diagonals: how far a landmark may lie from where the mean shape has it, at little cost to a candidate."""


@dataclass(frozen=True, eq=False)
class Reader:
    """How a network's tokens become observations of some of the landmarks."""

    extractor: Extractor
    head: Head
    indices: Array
    """(k,) the landmarks that have a map."""
    anchors: Array
    """(k, 2) their places in the mean shape."""
    size: float
    """The diagonal of the mean shape."""
    sharpness: float
    trust: float
    windows: tuple[float, ...]

    def maps(self, scene: Scene, view: "View") -> "Maps":
        """With twice as many places along each axis as the head gives."""
        maps = self.head(view.tokens(self.extractor, scene))
        rows, columns = (resampling(side, 2 * side) for side in maps.shape[1:])
        return Maps(view, rows @ maps @ columns.T)

    def made(self, scene: Scene) -> list["Maps"]:
        """What this head has made of the scene so far. A loaded model's readers are equal only in their arrays."""
        return scene.cached(id(self.head.weights), list[Maps])

    def responses(self, maps: "Maps", pose: Pose) -> Responses:
        """In half tokens."""
        (view, values), count = maps, len(self.indices)
        span = 2 * self.size * pose.scale / view.step
        trust = self.trust * independence(self.anchors, 2 * self.size / span)
        places = np.indices(values.shape[1:], np.float32).reshape(2, -1)[::-1]
        offsets = (places - places[:, -1:] / 2) * np.float32(2 * (2 * view.reach[0] + 1) / values.shape[2])
        centres, frames = np.tile(view.centre, (count, 1)), np.tile(view.frame / 2, (count, 1, 1))
        windows = tuple(max(width * span, 1.5) for width in self.windows)
        return Responses(
            values.reshape(count, -1), offsets, centres, frames, self.indices, trust, self.sharpness, windows
        )


class View(NamedTuple):
    """A grid of tokens in an image."""

    centre: Array
    frame: Array
    reach: Array
    """(2,) tokens either way."""

    @property
    def step(self) -> float:
        return math.sqrt(abs(np.linalg.det(self.frame)))

    def tokens(self, extractor: Extractor, scene: Scene) -> Array:
        """(rows, columns, length)"""
        patch = Patches(self.centre[None], self.frame[None], self.step)
        return extractor.describe(scene, patch, lattice(self.reach)[None]).reshape(*(2 * self.reach[::-1] + 1), -1)

    def is_like(self, other: "View") -> bool:
        change = np.linalg.norm(np.linalg.solve(self.frame, other.frame) - np.eye(2), 2)
        return bool(change < _SAME_FRAME and np.linalg.norm(self.offsets(other.centre)) < _SAME_CENTRE)

    def offsets(self, points: Array) -> Array:
        return (points - self.centre) @ np.linalg.inv(self.frame).T


class Maps(NamedTuple):
    view: View
    values: Array
    """(k, rows, columns), evenly over the view."""

    @property
    def affine(self) -> Array:
        """(3, 3) from a row and a column into the image."""
        sizes = np.array(self.values.shape[1:])
        linear = (self.view.frame * (2 * self.view.reach + 1))[:, ::-1] / sizes
        return np.vstack([np.column_stack([linear, self.view.centre - linear @ (sizes - 1) / 2]), [0, 0, 1]])

    def blend(self, other: "Maps", share: float) -> None:
        """Mix in those of another view, of the first few of the same landmarks."""
        across = np.linalg.solve(other.affine, self.affine)
        for own, theirs in zip(self.values, other.values):
            own += share * (scipy.ndimage.affine_transform(theirs, across, output_shape=own.shape, order=1) - own)


@dataclass(frozen=True, eq=False)
class CloseUp:
    reader: Reader
    centre: Array
    frame: Array
    reach: Array
    """The view, in the model's frame."""
    overview: "Overview"
    """Its maps are blended in: they do not depend on the pose, which a part that moves on its own can mislead."""
    passes: int = 1

    @property
    def step(self) -> float:
        return math.hypot(*self.frame[0])

    def read_as(self, settings: ViewSettings) -> "CloseUp":
        reader = replace(self.reader, sharpness=settings.sharpness, trust=settings.trust, windows=settings.windows)
        return replace(self, reader=reader)

    def look(self, scene: Scene, points: Array, pose: Pose) -> Responses:
        view, made = View(pose(self.centre), pose.matrix @ self.frame, self.reach), self.reader.made(scene)
        maps = next((one for one in made if one.view.is_like(view)), None)
        if maps is None:
            made.append(maps := self.reader.maps(scene, view))
            wide = self.overview.nearest(scene, points, pose)
            maps.blend(wide, _OVERVIEW_SHARE * min(_SHARP_ENOUGH * view.step / wide.view.step, 1) ** 3)
        return self.reader.responses(maps, pose)


@dataclass(frozen=True, eq=False)
class Overview(Detector):
    """A detector, and then a finder that reads the same maps."""

    reader: Reader
    passes: int = 1

    @property
    def step(self) -> float:
        return self.reader.size / _SPAN

    def candidates(self, scene: Scene, matrices: Sequence[Array], corners: Array) -> list[Candidate]:
        scales, found = np.linalg.norm(np.array(matrices)[:, 0], axis=1), []
        for view in _overviews(scene, scales * self.reader.size, bounds(corners)):
            spans = scales * self.reader.size / view.step
            seen = np.flatnonzero(
                (spans >= min(_LEAST_SPAN, spans.max())) & (spans <= max(1.5 * _SIDES[1], spans.min()))
            )
            found += self._peaks(self._maps(scene, view), np.array(matrices)[seen], bounds(corners))
        return sorted(found, key=lambda candidate: -candidate.strength)

    def look(self, scene: Scene, points: Array, pose: Pose) -> Responses:
        return self.reader.responses(self.nearest(scene, points, pose), pose)

    def nearest(self, scene: Scene, points: Array, pose: Pose) -> Maps:
        """The maps that show this object best."""
        size, made = self.reader.size * pose.scale, self.reader.made(scene)
        if not made:
            self._maps(scene, _overviews(scene, np.array([size]), np.array([pose.shift] * 2))[0])

        def unsuitability(maps: Maps) -> float:
            beyond = np.maximum(np.abs(maps.view.offsets(points)) - maps.view.reach - 0.5, 0).mean()
            return abs(math.log(size / maps.view.step / _SPAN)) + beyond

        return min(made, key=unsuitability)

    def _maps(self, scene: Scene, view: View) -> Maps:
        made = self.reader.made(scene)
        made.append(self.reader.maps(scene, view))
        return made[-1]

    def _peaks(self, maps: Maps, matrices: Array, region: Array) -> list[Candidate]:
        """For each turn, the local maxima over place of the best size's mean response."""
        view, scales = maps.view, np.linalg.norm(matrices[:, 0], axis=1)
        pitch = view.step / 2
        play = 2 * max(round(_PLAY * self.reader.size * np.median(scales) / pitch), 1) + 1
        values = (maps.values + 2 * scipy.ndimage.maximum_filter(maps.values, (1, play, play))) / 3
        shifts = np.rint(self.reader.anchors @ matrices.mT / pitch).astype(np.int64)
        _, turns = np.unique((matrices / scales[:, None, None]).round(3) + 0.0, axis=0, return_inverse=True)
        best, chosen = _star_scores(values, shifts, turns.ravel())
        origin = view.centre - pitch * (np.array(values.shape[:0:-1]) - 1) / 2
        places = origin + pitch * np.indices(best.shape[1:])[::-1].transpose(1, 2, 0)
        best[:, ((places < region[0] - pitch) | (places > region[1] + pitch)).any(axis=2)] = -1
        peaks = (best == scipy.ndimage.maximum_filter(best, (1, 5, 5))) & (best > 0.4 * best.max())
        return [Candidate(float(best[at]), Pose(matrices[chosen[at]], places[at[1:]])) for at in zip(*peaks.nonzero())]


def expected_errors(maps: Responses, points: Array, size: float) -> Array:
    """(n,) in diagonals of `size`: how far from `points` the maps put their weight. Vague and rival peaks both count.

    Unlike a score, this means the same on any dataset. Landmarks with no map get the mean of the others.
    """
    places = (maps.centres[0] - points[maps.indices])[..., None] + maps.frames[0] @ maps.offsets
    distances = np.linalg.norm(places.astype(np.float32), axis=1) / size
    logs = _ERROR_SHARPNESS * maps.values - (distances / _ERROR_REACH) ** 2 / 2
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    own = np.vecdot(odds, np.minimum(distances, _ERROR_REACH)) / odds.sum(axis=1)
    errors = np.full(len(points), own.mean(), float)
    errors[maps.indices] = own
    return errors


def _overviews(scene: Scene, sizes: Array, centres: Array) -> list[View]:
    """Upright views of objects of these sizes with their centres in (2, 2) bounds: one of all, and tiles if needed."""
    usual, small = np.quantile(sizes, [0.5, 0.3])
    edges = bounds(scene.grid.corners)
    low, high = np.clip(centres + np.array([[-0.9], [0.9]]) * usual, *edges)
    sides = np.maximum(high - low, 0.2 * usual)
    step = np.clip(usual / _SPAN, sides.max() / _SIDES[1], sides.max() / _SIDES[0])
    views = [View((low + high) / 2, step * np.eye(2), np.rint(sides / step / 2 - 0.3).clip(2).astype(int))]
    if small < _LEAST_SPAN * step:
        step = max(small / (2 * _LEAST_SPAN), sides.max() / (_MOST_TILES * (_SIDES[1] - _SPAN)))
        counts = np.ceil((sides / step - _SPAN) / (_SIDES[1] - _SPAN)).clip(1).astype(int)
        reach = np.ceil(((sides / step - _SPAN) / counts + _SPAN) / 2).clip(2).astype(int)
        strides = (sides - 2 * reach * step) / np.maximum(counts - 1, 1)
        places = np.indices(counts).reshape(2, -1).T - (counts - 1) / 2
        views += [View((low + high) / 2 + place * strides, step * np.eye(2), reach) for place in places]
    return views


@kernel
def _star_scores(maps: Array, shifts: Array, groups: Array) -> tuple[Array, Array]:
    """The mean of (k, h, w) maps under each pose's (k, 2) shifts. For each group, its best and which pose gave it."""
    count, height, width = maps.shape
    best = np.full((groups.max() + 1, height, width), -1, np.float32)
    chosen, total = np.zeros(best.shape, np.int64), np.empty((height, width), np.float32)
    for pose in range(len(shifts)):
        total[:] = 0
        for landmark in range(count):
            right, down = shifts[pose, landmark]
            for y in range(max(-down, 0), min(height - down, height)):
                for x in range(max(-right, 0), min(width - right, width)):
                    total[y, np.uint64(x)] += maps[landmark, y + down, np.uint64(x + right)]
        for y in range(height):
            for x in range(width):
                if total[y, x] / count > best[groups[pose], y, x]:
                    best[groups[pose], y, x], chosen[groups[pose], y, x] = total[y, x] / count, pose
    return best, chosen


@dataclass(frozen=True, eq=False)
class Trainer:
    """Each method gives the observer of all the examples, and then one without each fold."""

    examples: Sequence[Example]
    mean: Array
    extractors: Sequence[Extractor]
    """The one that will be used, and then variants of it that the copies take in turn."""
    settings: HeatMapSettings
    folds: int

    def overviews(self, mirror: bool) -> list[Overview]:
        """Nearly half the copies show the whole image as it is, and the rest the object at any angle."""
        settings, rng = self.settings.overview, np.random.default_rng(0)

        def view(example: Example, number: int) -> View:
            size, corners = diagonal(self.mean) * example.pose.scale, bounds(example.scene.grid.corners)
            whole = _overviews(example.scene, np.array([0.5, 2]) * size, corners)
            near = min(whole[1:] or whole, key=lambda view: np.linalg.norm(view.centre - example.pose.shift))
            turned = number % 7 >= 3
            flipped = turned and rng.random() < 0.5 if mirror else example.pose.mirrored
            frame = near.frame @ _jitter(rng, settings) @ (_FLIP if flipped else np.eye(2))
            if not turned:
                return View(near.centre + rng.uniform(-1, 1, 2) * near.step, frame, near.reach)
            centre = example.pose.shift + rng.normal(0, 2 * near.step, 2)
            return View(centre, rotation(rng.uniform(0, 2 * math.pi)) @ frame, np.array([10, 10]))

        return [Overview(reader) for reader in self._readers(settings, view)]

    def close_ups(self, upright: Array) -> list[Callable[[Overview], CloseUp]]:
        """Each awaits its overview. upright: (2, 2) the object's usual turn, in which the network knows it best."""
        settings, rng, size = self.settings.close_up, np.random.default_rng(0), diagonal(self.mean)
        centre, frame, reach = self._framing(upright)

        def view(example: Example, _: int) -> View:
            matrix = example.pose.matrix @ _jitter(rng, settings)
            return View(example.pose(centre + rng.normal(0, settings.shift * size, 2)), matrix @ frame, reach)

        return [partial(CloseUp, reader, centre, frame, reach) for reader in self._readers(settings, view)]

    def _framing(self, upright: Array) -> View:
        """Round the mean and wherever landmarks have strayed. A slim object that lies aslant is straightened."""
        size, axes = diagonal(self.mean), np.linalg.eigh(self.mean.T @ self.mean)[1]
        axes[:, 0] *= np.linalg.det(axes)
        turns = [axes @ rotation(quarter * math.pi / 2) for quarter in range(4)]
        straight = max(turns, key=lambda turn: np.trace(upright @ turn))
        areas = [np.ptp(self.mean @ turn, axis=0).prod() for turn in (straight, upright.T)]
        turn = straight if areas[0] < 0.6 * areas[1] else upright.T
        strays = np.concatenate([one.pose.inverse()(one.points[one.known]) for one in self.examples]) @ turn
        outwards = np.array([[-size], [size]])
        near, far = bounds(self.mean @ turn), np.quantile(strays, [0.005, 0.995], axis=0)
        low, high = bounds(
            np.vstack([near + self.settings.margin * outwards, far + 0.45 * self.settings.margin * outwards])
        )
        step = math.sqrt((high - low).prod() / self.settings.tokens)
        return View(turn @ (low + high) / 2, step * turn, np.rint(((high - low) / step - 1) / 2).astype(int))

    def _readers(self, settings: ViewSettings, view: Callable[[Example, int], View]) -> list[Reader]:
        each, least, most = settings.copies
        count, indices = min(max(each * len(self.examples), least), most), far_apart(self.mean, settings.landmarks)
        copies, last = [], self.examples[0]
        for number in range(count):
            example = self.examples[number * len(self.examples) // count]
            if example.scene is not last.scene:
                last.scene.release()
            chosen, last = view(example, number), example
            tokens = chosen.tokens(self.extractors[number % len(self.extractors)], example.scene)
            points = np.where(example.known[:, None], chosen.offsets(example.points), np.nan)
            copies.append(Copy(tokens.astype(np.float16), points[indices], example.fold))
        last.scene.release()
        own = indices, self.mean[indices], diagonal(self.mean), settings.sharpness, settings.trust, settings.windows
        heads = train_heads(copies, settings.head, len({id(one.scene) for one in self.examples}), self.folds)
        return [Reader(self.extractors[0], head, *own) for head in heads]


def _jitter(rng: np.random.Generator, settings: ViewSettings) -> Array:
    posed = rotation(rng.normal(0, settings.turn)) * math.exp(rng.normal(0, settings.size))
    return posed @ (np.eye(2) + rng.normal(0, settings.shear, (2, 2)))
