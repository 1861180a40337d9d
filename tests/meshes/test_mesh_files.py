import numpy as np
import pytest
import trimesh
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkStripper
from vtkmodules.vtkFiltersSources import vtkCubeSource, vtkSphereSource
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from fewmark.errors import FewmarkError
from fewmark.geometry.boundary import signed_volume
from fewmark.image.mesh_files import read_mesh

EGG = trimesh.creation.icosphere(2).apply_scale([1, 2, 3]).apply_translation([30, 40, 50])


def output(step, data=None):
    if data:
        step.SetInputData(data)
    step.Update()
    return step.GetOutput()


def write(data, path, binary=True, title="vtk output"):
    writer = vtkXMLPolyDataWriter() if path.suffix == ".vtp" else vtkDataSetWriter()
    if path.suffix == ".vtp":
        writer.SetDataMode(2 * binary)
    else:
        writer.SetFileType(1 + binary)
        writer.SetHeader(title)
    writer.SetInputData(data)
    writer.SetFileName(str(path))
    writer.Write()
    return path


def box():
    return output(vtkCubeSource(x_length=1, y_length=2, z_length=3, center=(30, 40, 50)))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", ["a.vtk", "a.vtp"])
@pytest.mark.parametrize("strips", [False, True])
def test_vtk_squares_and_strips_become_triangles(tmp_path, name, binary, strips):
    data = output(vtkStripper(), output(vtkSphereSource(radius=2, theta_resolution=60, phi_resolution=60)))
    mesh = read_mesh(write(data if strips else box(), tmp_path / name, binary))
    assert signed_volume(mesh.vertices, mesh.faces) == pytest.approx(32 / 3 * np.pi if strips else 6, rel=0.01)


def test_an_unstructured_grid_gives_its_surface(tmp_path):
    mesh = read_mesh(write(output(vtkAppendFilter(), box()), tmp_path / "a.vtk"))
    assert signed_volume(mesh.vertices, mesh.faces) == pytest.approx(6)


@pytest.mark.parametrize("ending", ["ply", "obj", "stl", "vtk", "vtp"])
def test_slicers_mark_for_ras_is_honoured(tmp_path, ending):
    path, mark = tmp_path / f"a.{ending}", b"3D Slicer output. SPACE=RAS"
    if ending == "ply":
        path.write_bytes(EGG.export(file_type="ply").replace(b"element vertex", b"comment SPACE=RAS\nelement vertex"))
    elif ending == "obj":
        path.write_bytes(b"# " + mark + b"\n" + EGG.export(file_type="obj").encode())
    elif ending == "stl":
        path.write_bytes(mark.ljust(80) + EGG.export(file_type="stl")[80:])
    elif ending == "vtk":
        write(box(), path, title=mark.decode())
    else:
        data, space = box(), vtkStringArray(name="SPACE")
        space.InsertNextValue("RAS")
        data.GetFieldData().AddArray(space)
        write(data, path)
    assert read_mesh(path).vertices.mean(axis=0) == pytest.approx([-30, -40, 50], abs=1e-3)


@pytest.mark.parametrize("ending", ["ply", "stl", "obj"])
def test_triangles_at_a_vertex_that_is_no_number_are_dropped_with_a_note(tmp_path, ending):
    vertices = np.array(EGG.vertices)
    vertices[0] = np.nan
    trimesh.Trimesh(vertices, EGG.faces, process=False).export(tmp_path / f"a.{ending}")
    mesh = read_mesh(tmp_path / f"a.{ending}")
    assert np.allclose(mesh.vertices[mesh.faces], EGG.triangles[(EGG.faces != 0).all(axis=1)], atol=1e-4)
    assert "dropped 5 triangles" in mesh.notes[0]


@pytest.mark.parametrize("ending", ["ply", "obj", "vtp"])
def test_a_point_cloud_has_no_faces(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    if ending == "vtp":
        data = box()
        data.GetPoints().SetData(numpy_to_vtk(np.array(EGG.vertices), deep=True))
        data.GetPointData().Initialize()
        data.GetPolys().Initialize()
        write(data, path)
    else:
        trimesh.PointCloud(EGG.vertices).export(path)
    mesh = read_mesh(path)
    assert np.allclose(mesh.vertices, EGG.vertices, atol=1e-4) and mesh.faces.shape == (0, 3)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", ["a.vtk", "a.vtp"])
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9])
def test_a_vtk_file_cut_short_is_named_quietly(tmp_path, capfd, name, binary, share):
    data = output(vtkSphereSource(theta_resolution=40, phi_resolution=40, generate_normals=False))
    path = write(data, tmp_path / name, binary)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(FewmarkError, match=name):
        read_mesh(path)
    assert capfd.readouterr().err == ""
