"""Bright, lumpy bodies in 2-D or 3-D, with landmarks on their boundary at known places."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull
from scipy.special import expit

from fewmark.data.scheme import Curve, Scheme, Surface
from fewmark.geometry.boundary import face_normals, unit
from fewmark.geometry.pose import diagonal, rotation

SIDE = {2: 112, 3: 44}
_AXES = np.array([1.25, 0.8, 0.6])
_LUMPS = unit(np.array([[1, 0.5, 0.2], [-0.3, 1, -0.4], [-1, -0.2, 0.5], [0.3, -1, 0.1], [-0.6, -0.7, -0.7]]))
_HEIGHTS = np.array([0.35, -0.3, 0.25, 0.0, 0.3])
_KIND = np.array([0, 0.45, 0, 0.45, 0])
"""What the second class adds: two lumps, on opposite sides."""


@cache
def directions(d):
    if d == 2:
        angles = np.arange(28) * 2 * np.pi / 28
        return np.column_stack([np.cos(angles), np.sin(angles)])
    z, angles = np.linspace(-0.98, 0.98, 60), 2.39996 * np.arange(60)
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(angles), np.sqrt(1 - z**2) * np.sin(angles), z])


@cache
def scheme(d):
    points = directions(d)
    names = Scheme.numbered(len(points)).names
    if d == 2:
        return Scheme(names, curves=(Curve(tuple(range(len(points))), closed=True),))
    faces = ConvexHull(points).simplices
    outwards = np.vecdot(face_normals(points, faces), points[faces[:, 0]]) > 0
    return Scheme(names, surfaces=(Surface(np.where(outwards[:, None], faces, faces[:, ::-1])),))


def tips(d):
    """The landmarks on the two lumps that tell the classes apart."""
    return (unit(_LUMPS[_KIND > 0, :d]) @ directions(d).T).argmax(axis=1)


class Body(NamedTuple):
    pixels: np.ndarray
    points: np.ndarray

    @property
    def box(self):
        """A little off."""
        return np.array([self.points.min(axis=0), self.points.max(axis=0)]) + 0.03 * diagonal(self.points)

    def error(self, fit):
        """In % of the diagonal."""
        return 100 * np.linalg.norm(fit.guess - self.points, axis=1).mean() / diagonal(self.points)


@cache
def body(d, seed, kind=0.0, size=1.0, spread=0.04):
    rng, side = np.random.default_rng(seed), SIDE[d]
    heights = _HEIGHTS + kind * _KIND + spread * rng.normal(size=len(_LUMPS))
    matrix = 0.25 * side * size * rotation(rng.uniform(-0.12, 0.12), d, (0, 1)) * _AXES[:d]
    centre = side * rng.uniform(0.47, 0.53, d)

    def radius(towards):
        return 1 + np.exp(7 * (towards @ unit(_LUMPS[:, :d]).T - 1)) @ heights

    places = (np.indices((side,) * d)[::-1].reshape(d, -1).T - centre) @ np.linalg.inv(matrix).T
    depth = (radius(unit(places)) - np.linalg.norm(places, axis=1)) * 0.25 * side
    pixels = 60 + 120 * expit(2 * depth) + rng.normal(0, 6, len(depth))
    points = radius(directions(d))[:, None] * directions(d) @ matrix.T + centre
    return Body(pixels.reshape((side,) * d).astype(np.uint8), points)


def bodies(d, count, first=0, **how):
    return [body(d, seed, **how) for seed in range(first, first + count)]


def trained(examples, curves=True, **options):
    from fewmark import train

    pixels, points = zip(*examples)
    return train(pixels, points, scheme=scheme(pixels[0].ndim) if curves else None, jobs=1, pretrained=False, **options)
