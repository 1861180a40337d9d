"""Made-up teeth with four cusps and two roots, as surface meshes and as micro-CT scans."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.geometry.boundary import unit
from fewmark.geometry.mesh import Mesh
from fewmark.image.grid import Image

SCHEME = Scheme(("cusp1", "cusp2", "cusp3", "cusp4", "pit", "root1", "root2", "fork", "knob"))
CROWN, ROOTS = 1, 2

# Each landmark tops a bump on an ellipsoid, or lies in a dent: its direction, its height in mm, its width in radians.
_BUMPS = np.array(
    [
        (0.65, 0.45, 0.8, 2.4, 0.27),
        (0.55, -0.55, 0.8, 1.7, 0.25),
        (-0.65, -0.4, 0.7, 2.0, 0.27),
        (-0.45, 0.6, 0.7, 1.2, 0.22),
        (0.0, 0.0, 1.0, -0.7, 0.25),
        (0.5, 0.1, -1.0, 4.6, 0.27),
        (-0.55, -0.15, -1.0, 3.4, 0.25),
        (0.0, 0.0, -1.0, -1.4, 0.2),
        (0.35, 1.0, 0.05, 1.1, 0.2),
    ]
)
_SEMI_AXES = np.array([4.4, 3.5, 3.6])
_VERTICES, _VOXEL, _VOXELS = 4000, 0.35, (56, 44, 48)


@dataclass(frozen=True, eq=False)
class Tooth:
    """A surface that lies at some distance from the origin in every direction, in millimetres, with its crown up."""

    semi_axes: Array
    directions: Array
    heights: Array

    def reach(self, rays: Array) -> Array:
        """(...) the distance to the surface along (..., 3) unit vectors."""
        bumps = np.exp((rays @ self.directions.T - 1) / _BUMPS[:, 4] ** 2)
        return 1 / np.linalg.norm(rays / self.semi_axes, axis=-1) + bumps @ self.heights

    def surface(self, rays: Array) -> Array:
        return rays * self.reach(rays)[..., None]


def grow_tooth(rng: np.random.Generator) -> Tooth:
    size, directions = rng.normal(1, 0.06), unit(_BUMPS[:, :3] + rng.normal(0, 0.04, (len(_BUMPS), 3)))
    return Tooth(size * _SEMI_AXES * rng.normal(1, 0.05, 3), directions, size * _BUMPS[:, 3] * rng.normal(1, 0.1, 9))


def mesh_tooth(rng: np.random.Generator, broken: bool = False) -> tuple[Mesh, Array]:
    """A tooth in any pose, and its (9, 3) landmarks. A `broken` one has lost most of its longer root."""
    tooth, heights = grow_tooth(rng), np.linspace(-1, 1, _VERTICES)
    turns, rings = np.pi * (3 - 5**0.5) * np.arange(_VERTICES), np.sqrt(1 - heights**2)
    rays = np.column_stack([rings * np.cos(turns), rings * np.sin(turns), heights])  # a Fibonacci lattice
    vertices, faces = tooth.surface(rays), ConvexHull(rays).simplices
    faces = np.where((np.linalg.det(rays[faces]) > 0)[:, None], faces, faces[:, ::-1])
    if broken:
        sound = (vertices @ tooth.directions[SCHEME.names.index("root1")] < 5)[faces].all(axis=1)
        used, corners = np.unique(faces[sound], return_inverse=True)
        vertices, faces = vertices[used], corners.reshape(-1, 3)
    turn, shift = Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.normal(0, 20, 3)
    return Mesh(vertices @ turn + shift, faces), tooth.surface(tooth.directions) @ turn + shift


def scan_tooth(rng: np.random.Generator) -> tuple[Image, Array]:
    """A noisy volume of a tooth whose roots lie in spongy bone, and its (z, y, x) mask of `CROWN` and `ROOTS`."""
    tooth, voxels = grow_tooth(rng), np.moveaxis(np.indices(_VOXELS)[::-1], 0, -1)
    centre = np.array(_VOXELS[::-1]) * (0.5, 0.5, 0.56) + rng.normal(0, 1, 3)
    points = (voxels - centre) * _VOXEL @ Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix()
    depth = tooth.reach(unit(points)) - np.linalg.norm(points, axis=-1)
    mask = np.where(depth > 0, np.where(points[..., 2] > -0.5, CROWN, ROOTS), 0).astype(np.uint8)
    bone = (points[..., 2] < -1.5) & (depth < -0.6) & (gaussian_filter(rng.normal(size=_VOXELS), 1.5) > 0)
    density = gaussian_filter(np.array([30.0, 200, 140])[mask] + 90 * bone, 0.7) + rng.normal(0, 8, _VOXELS)
    return Image(density.clip(0, 255).astype(np.uint8), np.diag([_VOXEL] * 3 + [1])), mask
