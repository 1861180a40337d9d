"""The outline or surface of one object, and even samples of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewmark.arrays import Array
from fewmark.geometry.boundary import face_normals, rim, sum_at_vertices, unique_edges, unit
from fewmark.geometry.pose import Pose
from fewmark.geometry.samples import Samples, spread_over

RIM = -1
"""The group of samples along the edge of an open surface."""

_RIM_SHARE = 0.08


@dataclass(frozen=True, eq=False)
class Part:
    """One curve, or all the surface of one label."""

    label: int
    faces: Array
    """(f, 2) segments in order along the curve, or (f, 3) triangles; either way they face outwards."""

    @cached_property
    def vertices(self) -> Array:
        """Its vertices, in order along a curve."""
        if self.faces.shape[1] == 3:
            return np.unique(self.faces)
        return self.faces[:, 0] if self.closed else np.append(self.faces[:, 0], self.faces[-1, 1])

    @cached_property
    def closed(self) -> bool:
        return not len(rim(self.faces))

    @cached_property
    def rim_faces(self) -> Array:
        """(r, 3) triangles whose first edge is on the rim."""
        if self.faces.shape[1] == 2:
            return np.empty((0, 3), int)
        which = unique_edges(self.faces)[1]
        face, corner = np.divmod(np.flatnonzero(np.bincount(which)[which] == 1), 3)
        return self.faces[face[:, None], (corner[:, None] + np.arange(3)) % 3]


@dataclass(frozen=True, eq=False)
class Boundary:
    """Curves in 2-D or surfaces in 3-D. Surfaces that touch share the vertices between them."""

    points: Array
    parts: tuple[Part, ...]

    @property
    def dimensions(self) -> int:
        return self.points.shape[1]

    @property
    def labels(self) -> set[int]:
        return {part.label for part in self.parts}

    @property
    def faces(self) -> Array:
        return np.concatenate([part.faces for part in self.parts])

    @cached_property
    def extent(self) -> float:
        """Its length in 2-D, its area in 3-D."""
        return float(np.linalg.norm(face_normals(self.points, self.faces), axis=1).sum())

    @cached_property
    def topology(self) -> tuple[tuple[int, int, bool], ...]:
        """Each part's label, Euler characteristic and whether it is closed."""
        return tuple(sorted((part.label, _euler(part), part.closed) for part in self.parts))

    @cached_property
    def proportions(self) -> Array:
        """The logarithms of its spreads along the principal axes and of its extent, at unit size."""
        standard = self.moved(self.standardising())
        spreads = np.linalg.eigvalsh(np.cov(standard.sample(1500, with_rim=False).points.T))
        return np.log(np.append(np.maximum(spreads, 1e-6) ** 0.5, standard.extent))

    def only(self, labels: Collection[int]) -> "Boundary":
        return Boundary(self.points, tuple(part for part in self.parts if part.label in labels))

    def moved(self, pose: Pose) -> "Boundary":
        if not pose.mirrored:
            return Boundary(pose(self.points), self.parts)
        return Boundary(pose(self.points), tuple(Part(part.label, part.faces[::-1, ::-1]) for part in self.parts))

    def standardising(self) -> Pose:
        """The shift and scale that put its centre at the origin, with an RMS radius of 1."""
        weights = np.linalg.norm(face_normals(self.points, self.faces), axis=1)
        corners = self.points[self.faces]
        centre = np.average(corners.mean(axis=1), axis=0, weights=weights)
        corners, d = corners - centre, self.dimensions
        moments = ((corners**2).sum(axis=(1, 2)) + (corners.sum(axis=1) ** 2).sum(axis=1)) / (d * (d + 1))
        radius = np.average(moments, weights=weights) ** 0.5
        return Pose(np.eye(d) / radius, -centre / radius)

    def sample(self, count: int, with_rim: bool = True, least: Mapping[int, int] | None = None) -> Samples:
        """About `count` samples spread by area, or the `least` for a label; and a few more along any rim."""
        points, normals, groups = [], [], []
        for part in self.parts:
            vectors = face_normals(self.points, part.faces)
            share = np.linalg.norm(vectors, axis=1).sum() / self.extent
            batches = [(part.faces, vectors, part.label, share)]
            if with_rim and len(part.rim_faces):
                batches.append((part.rim_faces[:, :2], _conormals(self.points, part.rim_faces), RIM, _RIM_SHARE))
            for cells, directions, group, portion in batches:
                sizes = np.linalg.norm(directions, axis=1)
                wanted = max((least or {}).get(group, 8), round(count * portion))
                places, chosen = spread_over(self.points, cells, sizes, wanted)
                points.append(places)
                normals.append(unit(directions[chosen]))
                groups.append(np.full(len(chosen), group))
        sided = self.dimensions == 3 or all(part.closed for part in self.parts)
        return Samples(np.concatenate(points), np.concatenate(normals), np.concatenate(groups), sided)

    def at_vertices(self) -> tuple[Array, Samples]:
        """A sample for each vertex of each part and of its rim, with the vertex that each stands for."""
        indices, normals, groups = [], [], []
        for part in self.parts:
            batches = [(part.faces, face_normals(self.points, part.faces), part.vertices, part.label)]
            if len(part.rim_faces):
                edges = part.rim_faces[:, :2]
                batches.append((edges, _conormals(self.points, part.rim_faces), np.unique(edges), RIM))
            for cells, directions, vertices, group in batches:
                indices.append(vertices)
                normals.append(unit(sum_at_vertices(directions, cells, len(self.points))[vertices]))
                groups.append(np.full(len(vertices), group))
        index = np.concatenate(indices)
        return index, Samples(self.points[index], np.concatenate(normals), np.concatenate(groups))


def _euler(part: Part) -> int:
    if part.faces.shape[1] == 2:
        return len(part.vertices) - len(part.faces)
    return len(part.vertices) - len(unique_edges(part.faces)[0]) + len(part.faces)


def _conormals(points: Array, rim_faces: Array) -> Array:
    """Vectors that leave the surface across its rim, each as long as its edge."""
    return np.cross(points[rim_faces[:, 1]] - points[rim_faces[:, 0]], unit(face_normals(points, rim_faces)))
