"""Meshes and point clouds as files: PLY, STL, OBJ and OFF through trimesh, VTK and VTP through VTK.

Coordinates are LPS, like a volume's. 3D Slicer writes SPACE=RAS into a file whose coordinates are not.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.arrays import AnyPath, Array
from fewmark.errors import FewmarkError
from fewmark.files import replacing
from fewmark.geometry.mesh import Mesh
from fewmark.image.extra import medical_library

_BY_TRIMESH = (".ply", ".stl", ".obj", ".off")
MESH_ENDINGS = (*_BY_TRIMESH, ".vtk", ".vtp")
MAX_BYTES = 2 * 10**9

_HEADER_BYTES = 4096
_VTK_LOCK = threading.Lock()
_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])


def is_mesh(source: Any) -> bool:
    """Whether it is a mesh's path, a Mesh, or another library's mesh with `vertices`."""
    if isinstance(source, str | PathLike):
        return Path(source).suffix.lower() in MESH_ENDINGS
    return hasattr(source, "vertices")


def as_mesh(source: Any, name: object = "The mesh") -> Mesh:
    """A Mesh from anything for which `is_mesh` holds."""
    if isinstance(source, str | PathLike):
        return read_mesh(source)
    return Mesh.checked(source.vertices, getattr(source, "faces", np.empty((0, 3), int)), name)


def read_mesh(path: AnyPath) -> Mesh:
    """All of a file's surfaces as triangles, or its points if it has none."""
    path = Path(path)
    if not path.is_file():
        raise FewmarkError(f"{path}: does not exist. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise FewmarkError(f"{path}: is larger than the limit of {MAX_BYTES / 1e9:g} GB for a mesh. Decimate it.")
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    vertices, faces, space = (_by_trimesh if path.suffix.lower() in _BY_TRIMESH else _by_vtk)(path, header)
    return Mesh.checked(vertices * _RAS_TO_LPS if space == "RAS" else vertices, faces, path)


def save_mesh(mesh: Mesh, path: AnyPath) -> None:
    """Write it in the format of the path's ending."""
    ending = Path(path).suffix.lower()
    if ending not in _BY_TRIMESH:
        raise FewmarkError(f"{path}: is not a name for a mesh to write. End it in one of {', '.join(_BY_TRIMESH)}.")
    surface = medical_library("trimesh", path).Trimesh(mesh.vertices, mesh.faces, process=False)
    with replacing(path) as scratch:
        surface.export(scratch, ending[1:])


def _by_trimesh(path: Path, header: bytes) -> tuple[Array, Array, str]:
    trimesh = medical_library("trimesh", path)
    try:
        with np.errstate(invalid="ignore"):
            pieces = trimesh.load_scene(path, path.suffix.lower()[1:], process=False, skip_materials=True).geometry
    except Exception as error:  # each of trimesh's parsers fails in its own way
        raise FewmarkError(f"{path}: is not a readable mesh ({error}). Export it again.") from error
    surfaces = [(piece.vertices, getattr(piece, "faces", np.empty((0, 3), int))) for piece in pieces.values()]
    if not surfaces:
        raise FewmarkError(f"{path}: holds no triangles or points. Copy or export it again.")
    starts = np.cumsum([0] + [len(vertices) for vertices, _ in surfaces])
    vertices = np.concatenate([vertices for vertices, _ in surfaces])
    faces = np.concatenate([np.reshape(faces, (-1, 3)) + start for (_, faces), start in zip(surfaces, starts)])
    # trimesh does not hold a text file to the counts in its header.
    stated = re.search(rb"\A\w*OFF\s+\d+\s+(\d+)|^element face (\d+)", header, re.MULTILINE)
    _check_count(path, len(faces), int(stated[1] or stated[2]) if stated else 0, "faces")
    if not len(faces) and (stated := re.search(rb"^element vertex (\d+)", header, re.MULTILINE)):
        _check_count(path, len(vertices), int(stated[1]), "points")
    return vertices, faces, _space(header)


def _by_vtk(path: Path, header: bytes) -> tuple[Array, Array, str]:
    def vtk(module: str) -> Any:
        return medical_library(f"vtkmodules.{module}", path)

    is_xml = path.suffix.lower() == ".vtp"
    reader = vtk("vtkIOXML").vtkXMLPolyDataReader() if is_xml else vtk("vtkIOLegacy").vtkDataSetReader()
    reader.SetFileName(str(path))
    with _complaints(vtk("vtkCommonCore")) as window:
        reader.Update()
    data = reader.GetOutput()
    if window.GetOutput() or data is None or not data.GetNumberOfPoints():
        raise FewmarkError(f"{path}: is not a readable mesh, or is cut short. Copy or export it again.")
    if not data.IsA("vtkPolyData") and not data.IsA("vtkUnstructuredGrid"):
        raise FewmarkError(f"{path}: holds a grid of voxels, not a mesh. Save the volume as NRRD or NIfTI.")
    space = data.GetFieldData().GetAbstractArray("SPACE")
    if not data.IsA("vtkPolyData"):
        data = _filtered(vtk("vtkFiltersGeometry").vtkGeometryFilter(), data)
    data = _filtered(vtk("vtkFiltersCore").vtkTriangleFilter(), data) if data.GetNumberOfCells() else data
    to_numpy = vtk("util.numpy_support").vtk_to_numpy
    vertices, faces = to_numpy(data.GetPoints().GetData()), to_numpy(data.GetPolys().GetConnectivityArray())
    if not len(faces) and b"\nASCII" in header:  # VTK makes up the points that a text file lacks, and says nothing
        _check_count(path, len(path.read_bytes().split()) // 3, len(vertices), "points")
    return vertices.astype(float), faces.reshape(-1, 3).astype(int), space.GetValue(0) if space else _space(header)


@contextmanager
def _complaints(core: Any) -> Iterator[Any]:
    """VTK tells of a damaged file only in its one window for messages, and goes on with what it has."""
    with _VTK_LOCK:
        usual, window = core.vtkOutputWindow.GetInstance(), core.vtkStringOutputWindow()
        core.vtkLogger.SetStderrVerbosity(core.vtkLogger.VERBOSITY_OFF)
        core.vtkOutputWindow.SetInstance(window)
        try:
            yield window
        finally:
            core.vtkOutputWindow.SetInstance(usual)


def _filtered(step: Any, data: Any) -> Any:
    step.SetInputData(data)
    step.Update()
    return step.GetOutput()


def _space(header: bytes) -> str:
    return "RAS" if b"SPACE=RAS" in header else "LPS"


def _check_count(path: Path, count: int, stated: int, what: str) -> None:
    if count < stated:
        raise FewmarkError(f"{path}: is cut short, at {count:,} of {stated:,} {what}. Copy or export it again.")
