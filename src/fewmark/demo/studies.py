"""The files that the tutorials start from: many specimens, a few labels, and the truth to compare with."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.demo import leaves, teeth
from fewmark.demo.folder import Folder
from fewmark.files import replacing
from fewmark.formats import write
from fewmark.formats.tables import write_table
from fewmark.image.grid import Image
from fewmark.image.medical import write_volume
from fewmark.image.mesh_files import save_mesh

Files = dict[str, Callable[[Path], None]]
"""Each file's name, with what writes it."""


def write_study(name: str, folder: Folder) -> str:
    """Write one of `STUDIES`, and say what it holds."""
    files, contents = STUDIES[name](np.random.default_rng(0))
    folder.check(files)
    for file, writer in files.items():
        folder.save(file, writer)
    return contents


def _photos(rng: np.random.Generator) -> tuple[Files, str]:
    files: Files = {}
    truth, plants = [], []
    for number in range(40):
        name, (habitat, breadth) = f"leaf{number + 1:02}.jpg", [("sun", 0.93), ("shade", 1.07)][number % 2]
        pixels, points = leaves.draw_leaf(rng, size=384, colour=True, breadth=breadth)
        files[f"photos/{name}"] = partial(leaves.save_photograph, pixels)
        truth.append(Specimen(name, points, Scheme(leaves.SCHEME.names)))
        plants.append([name, habitat])
    files["labels.csv"], files["truth.csv"] = partial(write, truth[:10]), partial(write, truth)
    files["plants.csv"] = partial(write_table, header=["image", "habitat"], rows=plants)
    return files, "40 leaves in photos/, the landmarks of ten in labels.csv, and each one's habitat in plants.csv"


def _volumes(rng: np.random.Generator) -> tuple[Files, str]:
    files: Files = {}
    volumes = []
    for number in range(8):
        name, (scan, mask) = f"tooth{number + 1}.nii.gz", teeth.scan_tooth(rng)
        files[f"scans/{name}"] = partial(_save_volume, scan.pixels, scan)
        if number < 3:
            files[f"masks/{name}"] = partial(_save_volume, mask, scan)
        for label in (teeth.CROWN, teeth.ROOTS):
            volumes.append([name, label, round(np.sum(mask == label) * np.prod(scan.pitches), 1), "mm^3"])
    files["truth.csv"] = partial(write_table, header=["image", "label", "volume", "unit"], rows=volumes)
    return files, "eight teeth in scans/, and the crown and roots of three in masks/"


def _meshes(rng: np.random.Generator) -> tuple[Files, str]:
    files: Files = {}
    truth = []
    for number in range(12):
        name, (mesh, points) = f"tooth{number + 1:02}.ply", teeth.mesh_tooth(rng, broken=number == 11)
        files[f"meshes/{name}"] = partial(save_mesh, mesh)
        truth.append(Specimen(name, points, teeth.SCHEME))
    files["labels.csv"], files["truth.csv"] = partial(write, truth[:4]), partial(write, truth)
    return files, "twelve teeth in meshes/, the last of them broken, and the landmarks of four in labels.csv"


def _save_volume(values: Array, like: Image, path: Path) -> None:
    with replacing(path) as scratch:
        write_volume(values, like, scratch)


STUDIES = {"photos": _photos, "volumes": _volumes, "meshes": _meshes}
