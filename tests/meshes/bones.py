"""Meshes of a made-up long bone, whose landmarks are known on every individual."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

from fewmark.geometry.mesh import Mesh

KNOBS = np.array(
    [
        [195, 42, 8, 23],  # head
        [178, 20, 4, 17],  # neck
        [186, -14, -4, 19],  # greater trochanter
        [140, 12, -13, 10],  # lesser trochanter
        [-192, 21, -10, 25],  # condyles
        [-190, -20, -7, 22],
        [-182, -2, 12, 17],
    ],
    float,
)
"""Each one's centre and radius, in millimetres."""
TIPS = [
    (0, [1, 0.4, 0]), (0, [0, 1, 0]), (2, [1, -0.4, 0]), (2, [0, -1, 0]), (3, [0, 0.6, -1]), (0, [0, 0, 1]),
    (4, [-1, 0, 0]), (4, [0, 1, 0]), (4, [0, 0, -1]), (5, [-1, 0, 0]), (5, [0, -1, 0]), (6, [0, 0, 1]),
]  # fmt: skip


@cache
def standard():
    points = np.moveaxis(np.mgrid[-230:230:3.0, -56:78:3.0, -46:46:3.0], 0, -1)
    x, y, z = np.moveaxis(points, -1, 0)
    shaft = np.maximum(np.hypot(y, z - 10 * (1 - (x / 200) ** 2)) - 13 - 6 * (x / 190) ** 4, np.abs(x) - 185)
    parts = [shaft, *(np.linalg.norm(points - knob[:3], axis=-1) - knob[3] for knob in KNOBS)]
    vertices, faces, *_ = marching_cubes(np.exp(np.array(parts) / -3).sum(axis=0), 1.0)
    vertices = 3.0 * vertices + [-230, -56, -46]
    tips = [KNOBS[knob, :3] + KNOBS[knob, 3] * np.divide(way, np.linalg.norm(way)) for knob, way in TIPS]
    return vertices, faces.astype(int), KDTree(vertices).query(tips)[1]


def bone(seed, keep=(0, 1), mirrored=False, scale=1.0):
    """An individual in a pose of its own, with its landmarks and which of them lie in the share that is kept."""
    rng, (base, faces, tips) = np.random.default_rng(seed), standard()
    vertices = base * np.exp(rng.normal(0, 0.04, 3))
    for wavelength, height in ((150, 2.5), (30, 0.8)):
        waves = np.sin(base @ rng.normal(0, 1 / wavelength, (3, 4)) + rng.uniform(0, 7, 4))
        vertices = vertices + waves @ rng.normal(0, height, (4, 3))
    vertices = scale * (Rotation.random(rng=rng).apply(vertices * [1, 1 - 2 * mirrored, 1]) + rng.normal(0, 99, 3))
    along = (base[:, 0] - base[:, 0].min()) / np.ptp(base[:, 0])
    kept = (keep[0] <= along) & (along <= keep[1])
    used, faces = np.unique(faces[kept[faces].all(axis=1)], return_inverse=True)
    return Mesh(vertices[used], faces.reshape(-1, 3)), vertices[tips], kept[tips]
