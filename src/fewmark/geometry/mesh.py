"""A surface scan: triangles, or points alone."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.geometry.boundary import face_normals, unit
from fewmark.geometry.samples import Samples, spread_over
from fewmark.wording import counted

_FEWEST_POINTS = 100
"""Of a cloud. Fewer are landmarks, and say nothing of a surface."""
_NEIGHBOURS = 10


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
        if not np.ptp(vertices, axis=0).any():
            raise FewmarkError(f"{name}: the mesh has no area. Export it again.")
        return cls(vertices, faces, tuple(notes))

    def sample(self, count: int) -> Samples:
        """About `count` places spread by area, or as many of a cloud's points. Normals may point either way."""
        if len(self.faces):
            points, faces = spread_over(self.vertices, self.faces, np.linalg.norm(self._normals, axis=1), count)
            return Samples.of(points, unit(self._normals[faces]), sided=False)
        from scipy.spatial import KDTree

        points = Samples.of(self.vertices, self.vertices, sided=False).thinned(count).points
        around = points[KDTree(points, balanced_tree=False).query(points, _NEIGHBOURS)[1]]
        around -= around.mean(axis=1, keepdims=True)
        return Samples.of(points, np.linalg.eigh(around.mT @ around)[1][..., 0], sided=False)

    @cached_property
    def _normals(self) -> Array:
        return face_normals(self.vertices, self.faces)
