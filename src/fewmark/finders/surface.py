"""The last finder of a surface: every vertex moves along its normal to where the boundary seems to be.

Patches place the organ and its parts, but the shape model's modes are too few to follow its boundary closely. Here a
linear filter of the grey values along each normal scores the places nearby. Neighbours share their scores, so the
surface stays smooth without the model's help.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewmark.arrays import Array
from fewmark.features.scene import Scene
from fewmark.finders.lines import frames_along
from fewmark.finders.protocol import Answer, Observation
from fewmark.geometry.boundary import face_normals, sum_at_vertices, unit
from fewmark.geometry.pose import Pose
from fewmark.image.sampling import sample

_REACH, _HALF, _SIDE = 3, 2, 1.5
"""In samples: how far places are tried, how far a filter sees along the normal, and how far beside it."""
PLACES = np.arange(-_REACH, _REACH + 1.0)
_ALONG = np.arange(-_REACH - _HALF, _REACH + _HALF + 1)
_BESIDE = _SIDE * np.array([[0, 0, 0], [0, 1, 0], [0, 0, 1], [0, -1, 0], [0, 0, -1]])
_GRID = np.ascontiguousarray((_BESIDE[:, None] + np.outer(_ALONG, [1, 0, 0])).reshape(-1, 3).T, np.float32)
_SHADES = 6
FEATURES = 2 * _SHADES * (2 * _HALF + 1)
_SOFT = 1.2
_PASSES = 2
_SHARPNESS = 8.0
_FOCUS = 1.4
"""The width, in samples, of the window round the estimate."""
_SLACK = 0.15
"""The deviation, in samples, that is claimed along the normal: so small that the prior gives way."""
_SIDEWAYS = 0.3
_CREASE = 0.3
_MOST_RELAXATIONS = 30


@dataclass(frozen=True, eq=False)
class Skin:
    """The surfaces as one mesh, and the vertices at which the image is read."""

    mean: Array
    faces: Array
    """(f, 3), each once."""
    shares: Array
    """(f,) of each face in its vertices' normals. A wall between labels hardly counts where it meets the outside."""
    vertices: Array
    """(v,) the landmarks on any face."""
    probes: Array
    """(k,) some of them."""
    neighbours: Array
    """(v, c) the probes nearest to each vertex."""

    def normals(self, points: Array, pose: Pose) -> Array:
        """(n, 3) in the model's frame, so that a mirror image has them on the same side."""
        areas = face_normals(points @ pose.matrix, self.faces) * self.shares[:, None]
        return unit(sum_at_vertices(areas, self.faces, len(points)))

    def unfolded(self, points: Array, pose: Pose) -> Array:
        """Round any triangle that is turning over, the departure from the mean shape is evened out."""
        rest, count = pose(self.mean), len(points)
        facing, departure = unit(face_normals(rest, self.faces)), points - rest
        valences = np.bincount(self.faces.ravel(), minlength=count)[:, None]
        for _ in range(_MOST_RELAXATIONS):
            folded = np.vecdot(unit(face_normals(rest + departure, self.faces)), facing) < _CREASE
            if not folded.any():
                break
            loose = np.unique(self.faces[folded])
            around = self.faces[np.isin(self.faces, loose).any(axis=1)]
            departure[loose] = sum_at_vertices(departure[around].mean(axis=1), around, count)[loose] / valences[loose]
        return rest + departure


@dataclass(frozen=True, eq=False)
class Stage:
    step: float
    filters: Array
    """(k, FEATURES + 1) for each probe, the bias last."""
    sharing: Array
    """(v, c) the weights of each vertex's neighbours."""

    def shared(self, values: Array) -> Array:
        """(v, x) the weighted means of the neighbours' (v, c, x) values."""
        return (self.sharing[:, None] @ values)[:, 0]


@dataclass(frozen=True, eq=False)
class SurfaceFinder:
    skin: Skin
    stages: tuple[Stage, ...]
    """Coarse to fine."""
    passes: int = 1

    @property
    def step(self) -> float:
        return self.stages[-1].step

    def look(self, scene: Scene, points: Array, pose: Pose) -> Answer:
        for stage in self.stages:
            for _ in range(_PASSES):
                points, matches = self._moved(stage, scene, points, pose)
        return self._answer(self.skin.unfolded(points, pose), pose, matches)

    def _moved(self, stage: Stage, scene: Scene, points: Array, pose: Pose) -> tuple[Array, Array]:
        """The points after one pass, and the (v,) responses where the vertices then lie."""
        skin, normals = self.skin, self.skin.normals(points, pose)
        features = describe(scene, points[skin.probes], normals[skin.probes], pose, stage.step)
        own = np.einsum("kpf,kf->kp", features, stage.filters[:, :-1]) + stage.filters[:, -1:]
        responses = stage.shared(own[skin.neighbours])
        odds = np.exp(_SHARPNESS * responses - PLACES**2 / (2 * _FOCUS**2))
        odds /= odds.sum(axis=1, keepdims=True)
        shifts, moved = np.zeros_like(points), points.copy()
        shifts[skin.vertices] = stage.step * (odds @ PLACES)[:, None] * normals[skin.vertices]
        moved[skin.vertices] += stage.shared(shifts[skin.probes][skin.neighbours]) @ pose.matrix.T
        return moved, np.vecdot(odds, responses)

    def _answer(self, points: Array, pose: Pose, matches: Array) -> Answer:
        vertices = self.skin.vertices
        normals = unit(self.skin.normals(points, pose)[vertices] @ pose.matrix.T)
        found, precisions = np.full_like(points, np.nan), np.zeros((len(points), 3, 3))
        found[vertices] = points[vertices]
        precisions[vertices] = normals[:, :, None] * normals[:, None] + _SIDEWAYS * np.eye(3)
        values = np.full(len(points), np.nan)
        values[vertices] = matches
        return Answer(Observation(found, precisions / (_SLACK * self.stages[0].step * pose.scale) ** 2), values)


def describe(scene: Scene, centres: Array, normals: Array, pose: Pose, step: float) -> Array:
    """(k, places, FEATURES) how much of each shade of grey lies on and beside each normal, round each place.

    Shades let a linear filter know a tissue that borders both brighter and darker ones.
    """
    grey = sample(scene.pyramid().level(step * pose.scale), centres, step * pose.matrix @ frames_along(normals), _GRID)
    tones = _tones(grey.reshape(len(centres), len(_BESIDE), -1))
    shades = np.maximum(1 - np.abs(tones - np.arange(_SHADES, dtype=np.float32)[:, None, None, None]), 0)
    lines = np.concatenate([shades[:, :, 0], shades[:, :, 1:].mean(axis=2)]).transpose(1, 2, 0)
    flat = lines.reshape(len(centres), -1)
    return sliding_window_view(flat, FEATURES, axis=1)[:, :: 2 * _SHADES]


def _tones(grey: Array) -> Array:
    """From 0 to _SHADES - 1, with the object's own grey in the middle. Bone or air nearby does not drown the rest."""
    inner = np.sort(grey[:, 0, _REACH - 1 : _REACH + _HALF], axis=None)
    contrast = grey - inner[len(inner) // 4 : -(len(inner) // 4) or None].mean()
    usual = np.float32(_SOFT * np.quantile(np.abs(contrast[:, 0]), 0.75) + 1e-3)
    return (_SHADES - 1) / 2 * (1 + np.tanh(contrast / usual))
