"""The last finder of a surface: every vertex moves along its normal to where the boundary seems to be.

Patches place the organ and its parts, but the shape model's modes are too few to follow its boundary closely. Here a
linear filter of the grey values along each normal scores the places nearby. Neighbours share their scores, so the
surface stays smooth without the model's help. Each district's filter is a ridge regression that borrows from others.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.features.scene import Grid, Scene
from fewmark.finders.lines import frames_along
from fewmark.finders.protocol import Answer, Example, Observation
from fewmark.geometry.boundary import face_normals, sum_at_vertices, unit
from fewmark.geometry.pose import Pose, diagonal
from fewmark.geometry.relaxing import turned_from, unfolded
from fewmark.geometry.spreading import far_apart, square_distances
from fewmark.image.sampling import sample

_REACH, _HALF, _SIDE = 3, 2, 1.5
"""In samples: how far places are tried, how far a filter sees along the normal, and how far beside it."""
_PLACES = np.arange(-_REACH, _REACH + 1.0)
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
_MOST_RELAXATIONS = 40
_NEAR_EDGE = 2.0
"""Voxels: a cut vertex that is found further inside the image than this has met the object's own end."""
_KNOTS, _SPREAD = 40, 0.12
"""Cut vertices whose move to the edge the rest follow, and within how many diagonals."""

_MOST_PROBES, _NEIGHBOURS, _DISTRICTS = 2000, 16, 160
_WALL_SHARE = 1e-3
_BORROWING = 0.04
"""How far a district borrows, in diagonals."""
_COMMON = 0.02
"""The weight of the whole surface in each district."""
_ON_EDGE = 0.2
"""Voxels."""
_RIDGE = 0.01
_COPIES = 16
_TILT = 0.3
_BUMP, _SHARING = 0.8, 1.5
"""In samples: the width of the response that is wanted, and of the neighbourhood that shares its responses."""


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
    cut: Array = field(default_factory=lambda: np.zeros(0, int))
    """The landmarks that lay on the examples' edges: the object goes on, but the slices end."""

    def normals(self, points: Array, pose: Pose) -> Array:
        """(n, 3) in the model's frame, so that a mirror image has them on the same side."""
        areas = face_normals(points @ pose.matrix, self.faces) * self.shares[:, None]
        return unit(sum_at_vertices(areas, self.faces, len(points)))

    def ending_at(self, grid: Grid, points: Array) -> Array:
        """The points, moved smoothly so that the cut vertices which are near the image's edge lie on it."""
        depths, outwards = _edge_depths(grid, points[self.cut])
        if not len(near := np.flatnonzero(depths < _NEAR_EDGE)):
            return points
        places, shifts = self.mean[self.cut[near]], (depths[:, None] * outwards)[near]
        knots = far_apart(places, _KNOTS)
        bumps = np.exp(square_distances(self.mean, places[knots]) / (-2 * (_SPREAD * diagonal(self.mean)) ** 2))
        moved = points + bumps @ np.linalg.solve(bumps[self.cut[near[knots]]] + 0.1 * np.eye(len(knots)), shifts[knots])
        depths, outwards = _edge_depths(grid, moved[self.cut[near]])
        moved[self.cut[near]] += depths[:, None] * outwards
        return moved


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
        skin, rest = self.skin, pose(self.skin.mean)
        for stage in self.stages:
            for _ in range(_PASSES):
                points, matches = self._moved(stage, scene, skin.ending_at(scene.grid, points), pose)
        points = unfolded(points, rest, skin.faces, turned_from(rest, skin.faces, _CREASE), _MOST_RELAXATIONS)
        return self._answer(skin.ending_at(scene.grid, points), pose, matches)

    def _moved(self, stage: Stage, scene: Scene, points: Array, pose: Pose) -> tuple[Array, Array]:
        """The points after one pass, and the (v,) responses where the vertices then lie."""
        skin, normals = self.skin, self.skin.normals(points, pose)
        features = _describe(scene, points[skin.probes], normals[skin.probes], pose, stage.step)
        own = np.einsum("kpf,kf->kp", features, stage.filters[:, :-1]) + stage.filters[:, -1:]
        responses = stage.shared(own[skin.neighbours])
        odds = np.exp(_SHARPNESS * responses - _PLACES**2 / (2 * _FOCUS**2))
        odds /= odds.sum(axis=1, keepdims=True)
        shifts, moved = np.zeros_like(points), points.copy()
        shifts[skin.vertices] = stage.step * (odds @ _PLACES)[:, None] * normals[skin.vertices]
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
        values[self.skin.cut] = np.nan
        return Answer(Observation(found, precisions / (_SLACK * self.stages[0].step * pose.scale) ** 2), values)


def _edge_depths(grid: Grid, points: Array) -> tuple[Array, Array]:
    """(n,) how many voxels inside the grid's nearest side each point lies, and (n, 3) one voxel's step towards it."""
    offsets = (grid.fractions(points) - 0.5) * grid.sizes
    depths = grid.sizes / 2 - np.abs(offsets)
    rows, axes = np.arange(len(points)), depths.argmin(axis=1)
    return depths[rows, axes], np.linalg.inv(grid.to_index[:, :3]).T[axes] * np.sign(offsets[rows, axes])[:, None]


def _describe(scene: Scene, centres: Array, normals: Array, pose: Pose, step: float) -> Array:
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


def train_surface_finder(
    examples: Sequence[Example], scheme: Scheme, mean: Array, levels: Sequence[float], folds: int
) -> list[SurfaceFinder]:
    """The finder of all the examples, and then one without each fold."""
    skin, stages = replace(_skin(scheme, mean), cut=_cut(examples)), []
    districts, borrowing = _districts(mean[skin.probes])
    for level in levels:
        step = diagonal(mean) / level
        moments, sharing = _moments(examples, skin, districts, step, folds), _sharing(skin, mean, step)
        total = moments.sum(axis=0)
        filters = [_solved(total - part, borrowing)[districts] for part in (0, *moments[:folds])]
        stages.append([Stage(step, own, sharing) for own in filters])
    return [SurfaceFinder(skin, own) for own in zip(*stages)]


def _skin(scheme: Scheme, mean: Array) -> Skin:
    from scipy.spatial import KDTree

    faces = np.concatenate([surface.faces for surface in scheme.surfaces])
    _, first, counts = np.unique(np.sort(faces, axis=1), axis=0, return_index=True, return_counts=True)
    vertices = probes = np.unique(faces)
    if len(vertices) > _MOST_PROBES:
        probes = vertices[far_apart(mean[vertices], _MOST_PROBES)]
    neighbours = KDTree(mean[probes]).query(mean[vertices], min(_NEIGHBOURS, len(probes)))[1]
    return Skin(mean, faces[first], np.where(counts > 1, _WALL_SHARE, 1.0), vertices, probes, neighbours)


def _cut(examples: Sequence[Example]) -> Array:
    on_edge = [np.abs(_edge_depths(one.scene.grid, one.points)[0]) < _ON_EDGE for one in examples]
    return np.flatnonzero(np.mean(on_edge, axis=0) >= 0.5)


def _districts(places: Array) -> tuple[Array, Array]:
    """The district (k,) of each probe, and the (districts, districts) weights with which each learns from the rest."""
    seats = far_apart(places, _DISTRICTS, 1e-9 * diagonal(places))
    squares = np.sum((places[:, None] - places[seats]) ** 2, axis=2)
    near = np.exp(squares[seats] / (-2 * (_BORROWING * diagonal(places)) ** 2))
    return squares.argmin(axis=1), (near / near.sum(axis=1, keepdims=True) + _COMMON / len(seats)).astype(np.float32)


def _sharing(skin: Skin, mean: Array, step: float) -> Array:
    """The far side of a thin part is near, but faces the other way and so has no share."""
    normals, others = skin.normals(mean, Pose(np.eye(3), np.zeros(3))), skin.probes[skin.neighbours]
    squares = np.sum((mean[skin.vertices, None] - mean[others]) ** 2, axis=2)
    width = max(_SHARING * step, 0.6 * math.sqrt(np.median(squares[:, 2])))
    weights = np.exp(squares / (-2 * width**2)) * np.vecdot(normals[skin.vertices, None], normals[others]).clip(0)
    return (weights / (weights.sum(axis=1, keepdims=True) + 1e-30)).astype(np.float32)


def _moments(examples: Sequence[Example], skin: Skin, districts: Array, step: float, folds: int) -> Array:
    """(folds + 1, districts, f, f) the sums of products of features, 1 and target. The last is of no fold."""
    rng, copies = np.random.default_rng(0), math.ceil(_COPIES / len(examples))
    moments = np.zeros((folds + 1, _DISTRICTS, FEATURES + 2, FEATURES + 2), np.float32)[:, : districts.max() + 1]
    for example in examples:
        rows = np.concatenate([_rows(rng, example, skin, step) for _ in range(copies)], axis=1)
        for district, sums in enumerate(moments[example.fold]):
            own = rows[(districts == district) & example.known[skin.probes]].reshape(-1, FEATURES + 2)
            sums += own.T @ own
    return moments


def _rows(rng: np.random.Generator, example: Example, skin: Skin, step: float) -> Array:
    """(k, places, FEATURES + 2), read a little off each probe and askew, as a search will."""
    normals, pose = skin.normals(example.points, example.pose)[skin.probes], example.pose
    shifts = rng.uniform(-0.5, 0.5, normals.shape)
    centres = example.points[skin.probes] + step * shifts @ pose.matrix.T
    features = _describe(example.scene, centres, unit(normals + rng.normal(0, _TILT, normals.shape)), pose, step)
    bumps = np.exp((np.vecdot(shifts, normals)[:, None, None] + _PLACES[:, None]) ** 2 / (-2 * _BUMP**2))
    return np.concatenate([features, np.ones_like(bumps), bumps], axis=2, dtype=np.float32)


def _solved(moments: Array, borrowing: Array) -> Array:
    """(districts, FEATURES + 1)"""
    pooled = np.tensordot(borrowing, moments, 1)
    pooled /= pooled[:, -2:-1, -2:-1] + 1e-6
    return np.linalg.solve(pooled[:, :-1, :-1] + _RIDGE * np.eye(FEATURES + 1, dtype=np.float32), pooled[:, :-1, -1:])[
        ..., 0
    ]
