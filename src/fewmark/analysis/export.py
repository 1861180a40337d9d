"""An analysis as other programs take it: files and a script for R's geomorph, TPS, and meshes."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np

from fewmark import formats
from fewmark.analysis.projection import MOST_LEADING
from fewmark.analysis.result import Analysis
from fewmark.analysis.tables import Table, Tables, with_covariates, write_each
from fewmark.analysis.tracks import Tracks
from fewmark.arrays import AnyPath, Array
from fewmark.data.specimen import Specimen
from fewmark.formats.tables import writing

SCRIPT = "load.R"
MESH_FILES = ("mean.ply", *(f"pc{mode + 1}_{end}_2sd.ply" for mode in range(MOST_LEADING) for end in ("minus", "plus")))


def write_geomorph(analysis: Analysis, folder: AnyPath) -> list[Path]:
    """Write landmarks, sizes, covariates, sliders, links and pairs, and an R script that loads them."""
    paths = write_each(GEOMORPH_TABLES, analysis, Path(folder))
    with writing(Path(folder) / SCRIPT) as file:
        file.write(files(__package__).joinpath(SCRIPT).read_text(encoding="utf-8"))
    return [*paths, Path(folder) / SCRIPT]


def write_coordinates(analysis: Analysis, path: AnyPath) -> None:
    """Write the Procrustes coordinates in any format of `fewmark.write`, such as TPS, with y upwards."""
    shapes, scheme = _y_up(analysis, analysis.coordinates), replace(analysis.scheme, curves=())
    formats.write([Specimen(name, shape, scheme, frame="y-up") for name, shape in zip(analysis.names, shapes)], path)


def write_meshes(analysis: Analysis, folder: AnyPath) -> list[Path]:
    """Write the mean, and each leading mode at minus and plus two standard deviations, at the mean centroid size."""
    from fewmark.data.regions import write_mesh

    components, paths = analysis.components, [Path(folder) / name for name in MESH_FILES]
    modes = (components.shape_at(mode, deviations) for mode in range(components.leading) for deviations in (-2, 2))
    for path, shape in zip(paths, (components.mean, *modes)):
        write_mesh(analysis.scheme, shape * analysis.sizes.mean, path)
    return paths[: 1 + 2 * components.leading]


def _y_up(analysis: Analysis, shapes: Array) -> Array:
    return shapes * [1, -1] if analysis.y_down else shapes


def _wide(analysis: Analysis, shapes: Array) -> Table:
    """A row for each specimen, as geomorph's `two.d.array` has it."""
    titles = [f"{name}.{axis}" for name in analysis.scheme.names for axis in "xyz"[: shapes.shape[2]]]
    rows = _y_up(analysis, shapes).reshape(len(shapes), -1)
    return ["specimen", *titles], ([name, *row.tolist()] for name, row in zip(analysis.names, rows))


def _landmarks(analysis: Analysis) -> Table:
    """At their size in the common unit, where they have one, and not yet slid."""
    centred = analysis.completed - analysis.completed.mean(axis=1, keepdims=True)
    factors = np.nan_to_num(analysis.sizes.values / np.linalg.norm(centred, axis=(1, 2)), nan=1.0)
    return _wide(analysis, analysis.completed * factors[:, None, None])


def _numbered(header: list[str], indices: Array) -> Table | None:
    return (header, (indices + 1).tolist()) if len(indices) else None


def _sliders(analysis: Analysis) -> Table | None:
    tracks = Tracks.along(analysis.scheme.curves)
    return _numbered(["before", "slide", "after"], tracks.knots[tracks.start[:, None] + [-1, 0, 1]])


GEOMORPH_TABLES: Tables = {
    "landmarks.csv": _landmarks,
    "procrustes.csv": lambda analysis: _wide(analysis, analysis.coordinates),
    "specimens.csv": lambda analysis: with_covariates(analysis, {"Csize": analysis.sizes.values}),
    "sliders.csv": _sliders,
    "links.csv": lambda analysis: _numbered(["from", "to"], analysis.wireframe),
    "pairs.csv": lambda analysis: _numbered(["left", "right"], analysis.symmetry.pairs) if analysis.symmetry else None,
}
GEOMORPH_FILES = (*GEOMORPH_TABLES, SCRIPT)
