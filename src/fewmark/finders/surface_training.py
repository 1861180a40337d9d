"""Training the surface finder: a ridge regression for each district of the surface, which borrows from others."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.finders.protocol import Example
from fewmark.finders.surface import FEATURES, PLACES, Skin, Stage, SurfaceFinder, describe, edge_depths
from fewmark.geometry.boundary import unit
from fewmark.geometry.pose import Pose, diagonal
from fewmark.geometry.spreading import far_apart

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
    on_edge = [np.abs(edge_depths(one.scene.grid, one.points)[0]) < _ON_EDGE for one in examples]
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
    features = describe(example.scene, centres, unit(normals + rng.normal(0, _TILT, normals.shape)), pose, step)
    bumps = np.exp((np.vecdot(shifts, normals)[:, None, None] + PLACES[:, None]) ** 2 / (-2 * _BUMP**2))
    return np.concatenate([features, np.ones_like(bumps), bumps], axis=2, dtype=np.float32)


def _solved(moments: Array, borrowing: Array) -> Array:
    """(districts, FEATURES + 1)"""
    pooled = np.tensordot(borrowing, moments, 1)
    pooled /= pooled[:, -2:-1, -2:-1] + 1e-6
    return np.linalg.solve(pooled[:, :-1, :-1] + _RIDGE * np.eye(FEATURES + 1, dtype=np.float32), pooled[:, :-1, -1:])[
        ..., 0
    ]
