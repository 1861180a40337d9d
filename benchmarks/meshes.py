"""Meshes: fragments, a million triangles, and the time of ALPACA's steps on the same skull.

    python benchmarks/meshes.py DATA [PYTHON]

PYTHON is the interpreter of an environment that has open3d and cpdalp, which fewmark does not depend on.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh
from threadpoolctl import threadpool_limits

import fewmark
from fewmark.geometry.mesh import Mesh
from fewmark.geometry.pose import diagonal
from fewmark.geometry.pose_search import principal_axes
from fewmark.image.mesh_files import read_mesh, save_mesh

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/meshes"))
from bones import bone


def without_a_quarter(mesh: Mesh, points: np.ndarray, number: int) -> tuple[Mesh, np.ndarray]:
    """Less a quarter of its length along one of its principal axes, and which landmarks are left."""
    axis = principal_axes(mesh.vertices).T[::-1][number // 2 % 3] * (-1) ** number
    along = mesh.vertices @ axis
    end = along.max() - np.ptp(along) / 4
    used, faces = np.unique(mesh.faces[(along[mesh.faces] < end).all(axis=1)], return_inverse=True)
    return Mesh(mesh.vertices[used], faces.reshape(-1, 3)), points @ axis < end


def fragments(name: str, locator: fewmark.Locator, cases: list[tuple[Mesh, np.ndarray, int]]) -> None:
    rows, passed = [], 0
    for mesh, truth, number in cases:
        part, kept = without_a_quarter(mesh, truth, number)
        whole, fit, size = locator.locate(mesh), locator.locate(part), diagonal(truth @ principal_axes(truth))
        usual, errors = (100 * np.linalg.norm(one.guess - truth, axis=1) / size for one in (whole, fit))
        rows.append(np.column_stack([kept, usual, errors, fit.doubtful, 100 * fit.radius / size]))
        passed += fit.status == "ok" and errors.mean() > 2.5
    kept, usual, errors, marked, radii = np.concatenate(rows).T
    kept, lost = kept > 0, kept == 0
    print(
        f"{name}, {locator.examples} labels: remaining {errors[kept].mean():.2f}% (whole {usual[kept].mean():.2f}%), "
        f"{marked[kept].mean():.0%} marked; {lost.sum()} lost {errors[lost].mean():.1f}%, "
        f"{marked[lost].mean():.0%} marked, radius {np.median(radii[lost]):.1f}% "
        f"covers {np.mean(errors[lost] <= radii[lost]):.0%}; wrong yet ok {passed}",
        flush=True,
    )


def measured(name: str, *command: object) -> None:
    """One process, on one core."""
    alone = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    usage = os.wait4(subprocess.Popen(list(map(str, command)), env=alone).pid, 0)[2]
    print(f"{name}: {usage.ru_utime + usage.ru_stime:.1f} s with start-up, {usage.ru_maxrss / 1e6:.2f} GB", flush=True)


def speed(locator: fewmark.Locator, paths: list[Path], folder: Path) -> None:
    locator.locate(paths[0])
    start = time.process_time()
    for path in paths:
        locator.locate(path)
    print(f"{locator.examples} labels: {(time.process_time() - start) / len(paths):.2f} s a skull, with reading")
    locator.save(model := folder / "skull.fewmark")
    mesh = read_mesh(paths[0])
    fine = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).subdivide().subdivide()
    fine = fine.subdivide(np.arange(len(fine.faces) // 12))
    save_mesh(Mesh(fine.vertices, fine.faces), folder / "fine.ply")
    for name, path in ((f"{len(mesh.faces):,} triangles", paths[0]), (f"{len(fine.faces):,}", folder / "fine.ply")):
        measured(name, sys.executable, "-m", "fewmark", "locate", model, path, "--jobs", 1, "-o", folder / "found.csv")


def main(data: Path, peer: str | None) -> None:
    folder = data / "mouse-skull-mesh"
    split = json.loads((folder / "split.json").read_text())
    known = {one.name: one for one in fewmark.read(folder / "landmarks.csv", folder / "meshes")}
    pool, test = ([known[name] for name in split[part]] for part in ("pool", "test"))
    skulls = [(read_mesh(one.image), one.points, number) for number, one in enumerate(test)]
    bones = [bone(seed)[:2] for seed in range(26)]
    for count in (1, 10):
        cases = [(*one, number % 2) for number, one in enumerate(bones[10:])]
        fragments("Long bones", fewmark.train(*zip(*bones[:count]), jobs=1), cases)
        fragments("Skulls", locator := fewmark.train(pool[:count], jobs=1), skulls)
    with TemporaryDirectory() as scratch:
        speed(locator, [one.image for one in test], Path(scratch))
    if peer:
        measured("ALPACA's steps", peer, Path(__file__).with_name("alpaca_peer.py"), pool[0].image, test[0].image)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else None)
