"""Time and size of the `locate --report` page, beside the time that Pillow takes just to decode the images.

python benchmarks/reports.py [FOLDER]      keeps the pages in FOLDER
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from trimesh.remesh import subdivide

from fewmark import Specimen
from fewmark.demo import teeth
from fewmark.demo.leaves import SCHEME, draw_leaf
from fewmark.geometry.mesh import Mesh
from fewmark.image.medical import write_volume
from fewmark.image.mesh_files import save_mesh
from fewmark.report.fits import write_report

SIDE = 1200


def photographs(folder, rng, count=12):
    for number in range(count):
        pixels, points = draw_leaf(rng, size=SIDE, colour=True)
        Image.fromarray(pixels).save(folder / f"{number}.jpg", quality=90)
        yield folder / f"{number}.jpg", points


def fits(photos, count, rng):
    for number in range(count):
        path, points = photos[number % len(photos)]
        radius = SIDE * rng.lognormal(-4.7, 0.4, len(points))
        statuses = tuple(np.where(radius > 0.025 * SIDE, "check", "ok").tolist())
        if rng.random() < 0.01:
            points, statuses = points * np.nan, ("failed",) * len(points)
        yield Specimen(f"site{number % 7}/leaf{number:06}.jpg", points, SCHEME, path, radius=radius, statuses=statuses)


def solids(folder):
    """A tooth as a volume, and as meshes of 8,000 and of two million triangles."""
    mesh, points = teeth.mesh_tooth(np.random.default_rng(0))
    scan, mask = teeth.scan_tooth(np.random.default_rng(0))
    write_volume(scan.pixels, scan, folder / "volume.nrrd")
    inside = scan.to_coordinates(np.argwhere(mask)[:: np.count_nonzero(mask) // 8, ::-1][:9])
    specimens = {"volume": Specimen("", inside, teeth.SCHEME, folder / "volume.nrrd")}
    for rounds in (0, 4):
        for _ in range(rounds):
            mesh = Mesh(*subdivide(mesh.vertices, mesh.faces))
        save_mesh(mesh, path := folder / f"{rounds}.ply")
        specimens[f"mesh of {len(mesh.faces):,} triangles"] = Specimen("", points, teeth.SCHEME, path)
    return specimens


def main(folder):
    rng = np.random.default_rng(0)
    photos = list(photographs(folder, rng))
    start = time.process_time()
    for path, _ in photos:
        Image.open(path).load()
    decoding = (time.process_time() - start) / len(photos)
    for count in (100, 1_000, 10_000, 100_000):
        page, start = folder / f"{count}.html", time.process_time()
        write_report(fits(photos, count, rng), page, jobs=1)
        spent = time.process_time() - start
        size, ratio = page.stat().st_size / 1e6, spent / (count * decoding)
        print(f"{count:7,} images {spent:6.1f} s {size:6.1f} MB {ratio:6.2f} x decoding them all", flush=True)
    for kind, specimen in solids(folder).items():
        write_report([specimen], folder / f"{kind}.html", jobs=1)  # compiles
        start = time.process_time()
        write_report([specimen] * 10, folder / f"{kind}.html", jobs=1)
        print(f"One {kind}: {(time.process_time() - start) / 10:.2f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
