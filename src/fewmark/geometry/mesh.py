"""A surface scan: triangles, or points alone."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.geometry.boundary import face_normals, unit
from fewmark.geometry.samples import Samples, in_main_pieces, spread_over, thinned
from fewmark.wording import counted

if TYPE_CHECKING:
    from scipy.spatial import KDTree

_FEWEST_POINTS = 100
"""Of a cloud. Fewer are landmarks, and say nothing of a surface."""
_NEIGHBOURS = 10
_ENOUGH = 20_000
"""Places, to stand for a whole surface."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """Open or closed, wound any way, perhaps with repeated vertices. With no faces it is a point cloud."""

    vertices: Array
    """(n, 3), finite."""
    faces: Array = field(default_factory=lambda: np.empty((0, 3), int))
    """(f, 3) indices into the vertices."""
    notes: tuple[str, ...] = ()
    """What was dropped on reading, for the user."""

    @classmethod
    def checked(cls, vertices: Array, faces: Array, name: object) -> "Mesh":
        """Without the vertices that are not numbers, and their triangles. `name` is for messages."""
        vertices, faces = np.asarray(vertices, float), np.asarray(faces)
        if vertices.shape[1:] != (3,) or (faces.size and (faces.shape[1:] != (3,) or faces.dtype.kind not in "iu")):
            raise FewmarkError(f"{name}: is not a mesh. Give (n, 3) vertices and (f, 3) whole numbers as triangles.")
        faces = faces.reshape(-1, 3).astype(int, copy=False)
        if faces.size and (faces.min() < 0 or faces.max() >= len(vertices)):
            raise FewmarkError(f"{name}: the mesh has triangles whose corners are absent. Export it again.")
        if not faces.size and len(vertices) < _FEWEST_POINTS:
            raise FewmarkError(f"{name}: holds no triangles and only {counted(len(vertices), 'point')}. Give a scan.")
        finite, notes = np.isfinite(vertices.sum(axis=1)), []
        if not finite.all():
            sound, noun = (finite[faces].all(axis=1), "triangle") if faces.size else (finite, "point")
            if sound.mean() < 0.5:
                raise FewmarkError(f"{name}: most of its coordinates are not numbers. Export it again.")
            notes.append(f"{name}: dropped {counted(int(np.sum(~sound)), noun)} whose coordinates are not numbers")
            vertices, faces = vertices[finite], (np.cumsum(finite) - 1)[faces[finite[faces].all(axis=1)]]
        mesh = cls(vertices, faces, tuple(notes))
        if not (mesh.area if len(faces) else np.ptp(vertices, axis=0).any()):
            raise FewmarkError(f"{name}: the mesh has no area. Export it again.")
        return mesh

    @cached_property
    def area(self) -> float:
        """That of a cloud is judged from the distances between its points."""
        if len(self.faces):
            return float(self._areas.sum())
        points = self._even_points(_ENOUGH)
        return float(np.sum(np.pi * _tree(points).query(points, [_NEIGHBOURS + 1])[0] ** 2) / _NEIGHBOURS)

    def sample(self, count: int) -> Samples:
        """About `count` places spread by area, or as many of a cloud's points. Normals may point either way."""
        if len(self.faces):
            points, faces = spread_over(self.vertices, self.faces, self._areas, count)
            return Samples.of(points, unit(self._normals[faces]), sided=False)
        points = self._even_points(count)
        return Samples.of(points, _plane_normals(points[_tree(points).query(points, _NEIGHBOURS)[1]]), sided=False)

    def within(self, low: Array, high: Array) -> "Mesh | None":
        """The triangles, or a cloud's points, that reach into a box; None if there are next to none."""
        below, above = np.less(self.vertices, low), np.greater(self.vertices, high)
        if not below.any() and not above.any():
            return self
        if len(self.faces):
            faces = self.faces[~np.any(below[self.faces].all(axis=1) | above[self.faces].all(axis=1), axis=1)]
            return part if len(faces) and (part := Mesh(self.vertices, faces)).area else None
        points = self.vertices[~np.any(below | above, axis=1)]
        return Mesh(points) if len(points) >= _FEWEST_POINTS else None

    def nearest(self, points: Array) -> Array:
        """(n, 3) the closest places on the surface. A cloud's lie on the plane of its nearest few points."""
        tree, faces = self._index
        found = tree.query(points, _NEIGHBOURS)[1]
        if len(self.faces):
            return _closest_on_triangles(points, self.vertices[self.faces[faces[found]]])
        around = self.vertices[found]
        normals, offsets = _plane_normals(around), points - around[:, 0]
        aside = offsets - normals * np.vecdot(offsets, normals)[:, None]
        reach = np.linalg.norm(around[:, 2] - around[:, 0], axis=1) / 2
        return around[:, 0] + unit(aside) * np.minimum(np.linalg.norm(aside, axis=1), reach)[:, None]

    @cached_property
    def _normals(self) -> Array:
        return face_normals(self.vertices, self.faces)

    @cached_property
    def _areas(self) -> Array:
        return np.linalg.norm(self._normals, axis=1)

    @cached_property
    def _index(self) -> tuple["KDTree", Array]:
        """A place on every triangle and more on large ones, with the triangle of each."""
        if not len(self.faces):
            return _tree(self.vertices), np.empty(0, int)
        places, faces = spread_over(self.vertices, self.faces, self._areas, _ENOUGH)
        centres = np.add.reduce([self.vertices[corners] for corners in self.faces.T]) / 3
        return _tree(np.concatenate([centres, places])), np.concatenate([np.arange(len(centres)), faces])

    def _even_points(self, count: int) -> Array:
        """Of a cloud. Thinning would give a stray point as much say as a patch of the surface."""
        return self._main_points[thinned(self._main_points, count)]

    @cached_property
    def _main_points(self) -> Array:
        main = self.vertices[in_main_pieces(self.vertices)]
        return main if len(main) >= _FEWEST_POINTS else self.vertices


def _tree(points: Array) -> "KDTree":
    from scipy.spatial import KDTree  # slow to import, and only a search needs it

    return KDTree(points, balanced_tree=False, compact_nodes=False)


def _plane_normals(around: Array) -> Array:
    """(n, 3) of the planes that best fit (n, k, 3) points."""
    centred = around - around.mean(axis=1, keepdims=True)
    return np.linalg.eigh(centred.mT @ centred)[1][..., 0]


def _closest_on_triangles(points: Array, corners: Array) -> Array:
    """(n, 3) for each point, the closest place on any of its (n, k, 3, 3) triangles."""
    edges, offsets = np.roll(corners, -1, axis=2) - corners, points[:, None, None] - corners
    along = np.vecdot(offsets, edges) / np.maximum(np.vecdot(edges, edges), 1e-300)
    normals = unit(np.cross(edges[:, :, :1], edges[:, :, 1:2]))
    is_over = (np.vecdot(np.cross(edges, offsets), normals) > 0).all(axis=2)[..., None, None]
    to_planes = normals * np.vecdot(offsets, normals)[..., None]
    gaps = np.where(is_over, to_planes, offsets - along.clip(0, 1)[..., None] * edges).reshape(len(points), -1, 3)
    return points - gaps[np.arange(len(points)), np.vecdot(gaps, gaps).argmin(axis=1)]
