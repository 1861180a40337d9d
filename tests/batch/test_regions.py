"""Masks, meshes and measures. A locator that returns each box's corners makes them known in closed form."""

from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from batch.stand_in import StandIn

import fewmark
from fewmark import FewmarkError, Scheme, Specimen, read
from fewmark.batch import locate_to_file
from fewmark.data.scheme import Curve, Surface

FOUND, MEASURES = Path("found.csv"), Path("found.measures.csv")
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


@dataclass
class Corners(StandIn):
    scheme: Scheme
    unit_shape: np.ndarray

    @property
    def dimensions(self):
        return self.unit_shape.shape[1]

    def locate(self, image, box, fast):
        low, high = np.reshape(box, (2, -1))
        points, count = low + self.unit_shape * (high - low), len(self.unit_shape)
        return SimpleNamespace(
            points=points,
            samples=lambda count, seed: np.stack([points] * count),
            to_specimen=lambda name, path, number: Specimen(
                name, points, self.scheme, path, number, radius=np.ones(count), statuses=("ok",) * count
            ),
        )


RECTANGLE = Corners(Scheme(tuple("abcd"), (Curve((0, 1, 2, 3), closed=True, label=2),)), SQUARE)


@pytest.fixture
def cuboid():
    mesh = pytest.importorskip("trimesh").creation.box()
    return Corners(Scheme(tuple("abcdefgh"), surfaces=(Surface(np.array(mesh.faces), 1),)), mesh.vertices + 0.5)


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/site").mkdir(parents=True)
    for name in ("site/a.jpg", "b.png"):
        PIL.Image.new("L", (40, 30)).save(f"in/{name}")


def test_masks_hold_every_specimen_and_are_empty_for_a_failed_fit(rows):
    boxes = {"a.jpg": [[1.5, 2.5, 11.5, 7.5], [20.5, 10.5, 22.5, 12.5]]}
    locate_to_file(RECTANGLE, "in", FOUND, boxes=boxes, masks="masks")
    expected = np.zeros((30, 40))
    np.testing.assert_array_equal(PIL.Image.open("masks/b.png"), expected)
    expected[3:8, 2:12] = expected[11:13, 21:23] = 2
    np.testing.assert_array_equal(PIL.Image.open("masks/site/a.png"), expected)
    assert [list(row.values()) for row in rows(MEASURES)] == [
        ["b.png", "1", "2", "", "px^2", "failed"],
        ["site/a.jpg", "1", "2", "50", "px^2", "ok"],
        ["site/a.jpg", "2", "2", "4", "px^2", "ok"],
    ]


def test_the_output_brings_the_curves_of_the_model_that_wrote_it():
    boxes, plain = {"a.jpg": [1, 2, 11, 7]}, Corners(Scheme(tuple("pqrs")), SQUARE)
    locate_to_file(RECTANGLE, "in", FOUND, boxes=boxes)
    assert read(FOUND)[0].scheme.curves == RECTANGLE.scheme.curves
    locate_to_file(plain, "in", FOUND, boxes=boxes)
    assert read(FOUND)[0].scheme.curves == ()
    mine = Path("found.curves.json")
    mine.write_text('[{"landmarks": ["p", "q"]}]')
    locate_to_file(plain, "in", FOUND, boxes=boxes)
    with pytest.raises(FewmarkError, match=r"found\.curves\.json: exists"):
        locate_to_file(RECTANGLE, "in", FOUND, boxes=boxes)
    assert mine.read_text() == '[{"landmarks": ["p", "q"]}]'


def test_masks_never_replace_images_or_someones_masks():
    with pytest.raises(FewmarkError, match="also an input"):
        locate_to_file(RECTANGLE, "in", FOUND, masks="in")
    Path("drawn").mkdir()
    PIL.Image.new("L", (40, 30), 1).save("drawn/b.png")
    with pytest.raises(FewmarkError, match="did not write"):
        locate_to_file(RECTANGLE, "in", FOUND, masks="drawn")
    assert not FOUND.exists() and not Path("drawn/site").exists()


def test_masks_saved_among_the_images_are_no_inputs_of_the_next_run():
    assert [locate_to_file(RECTANGLE, "in", FOUND, masks="in/masks").images for _ in range(2)] == [2, 2]


def test_images_that_differ_only_in_ending_get_a_mask_each():
    PIL.Image.new("L", (8, 8)).save("in/b.tif")
    locate_to_file(RECTANGLE, "in", FOUND, masks="masks")
    assert [PIL.Image.open(f"masks/b.{ending}.png").size for ending in ("png", "tif")] == [(40, 30), (8, 8)]


def test_a_model_without_regions_is_refused_before_any_work():
    with pytest.raises(FewmarkError, match="outlines no region"):
        locate_to_file(Corners(Scheme.numbered(4), SQUARE), "in", FOUND, masks="masks")
    with pytest.raises(FewmarkError, match="no surface"):
        locate_to_file(RECTANGLE, "in", FOUND, meshes="meshes")


@pytest.mark.parametrize(("spacing", "area"), [((0.2, 0.2), 2), ((0.2, 0.5), 5)])
def test_a_radiograph_brings_its_own_spacing(rows, spacing, area):
    sitk = pytest.importorskip("SimpleITK")
    radiograph = sitk.Image(40, 30, sitk.sitkUInt16)
    radiograph.SetSpacing(spacing)
    radiograph.SetMetaData("0008|0060", "CR")
    sitk.WriteImage(radiograph, "chest.dcm")
    locate_to_file(RECTANGLE, "chest.dcm", FOUND, boxes={"chest.dcm": [1.5, 2.5, 11.5, 7.5]}, masks="masks")
    (found,) = fewmark.read(FOUND)
    assert np.allclose(found.physical_points(), found.points * spacing) and found.unit == "mm"
    assert (float(rows(MEASURES)[0]["area"]), rows(MEASURES)[0]["unit"]) == (pytest.approx(area), "mm^2")
    assert sitk.ReadImage("masks/chest.nii.gz").GetSpacing() == pytest.approx(spacing)


def test_a_volume_gives_a_mask_on_its_grid_meshes_and_cubic_millimetres(cuboid, rows):
    sitk, trimesh = pytest.importorskip("SimpleITK"), pytest.importorskip("trimesh")
    volume = sitk.Image(20, 16, 12, sitk.sitkInt16)
    volume.SetSpacing((1, 2, 3))
    volume.SetOrigin((100, 0, -30))
    volume.SetDirection((-1, 0, 0, 0, 1, 0, 0, 0, 1))
    sitk.WriteImage(volume, "head.nrrd")
    header, large, small = "image,x0,y0,z0,x1,y1,z1\n", "head,90.5,3,-25.5,95.5,11,-16.5\n", "head,82,20,-9,83,21,-8\n"

    def run(boxes):
        Path("boxes.csv").write_text(header + boxes)
        locate_to_file(cuboid, "head.nrrd", FOUND, boxes="boxes.csv", masks="masks", meshes="meshes")
        return [trimesh.load(path).volume for path in sorted(Path("meshes").glob("*.ply"), reverse=True)]

    assert run(large + small) == pytest.approx([360, 1])
    assert run(large) == pytest.approx([360])
    mask = sitk.ReadImage("masks/head.nrrd")
    assert mask.IsSameImageGeometryAs(volume) and sitk.GetArrayFromImage(mask).sum() * 6 == 360
    assert [(row["volume"], row["unit"]) for row in rows(MEASURES)] == [("360", "mm^3")]
    assert rows(FOUND)[0]["unit"] == "mm"


def test_volumes_and_meshes_together_keep_the_names_of_their_labels(cuboid, rows):
    sitk, trimesh = pytest.importorskip("SimpleITK"), pytest.importorskip("trimesh")
    faces = cuboid.scheme.surfaces[0].faces
    scheme = Scheme(Scheme.numbered(16).names, surfaces=(Surface(faces, 1, "femur"), Surface(faces + 8, 2, "tibia")))
    knee = Corners(scheme, np.vstack([cuboid.unit_shape / 2, cuboid.unit_shape / 4 + 0.75]))
    Path("knees").mkdir()
    sitk.WriteImage(sitk.Image(12, 12, 12, sitk.sitkInt16), "knees/a.nii.gz")
    trimesh.creation.box().export("knees/b.stl")
    boxes = dict.fromkeys("ab", (0.5, 0.5, 0.5, 8.5, 8.5, 8.5))
    for _ in range(2):  # what the first run saved is no input to the second
        assert locate_to_file(knee, "knees", FOUND, boxes=boxes, masks="knees/out", meshes="knees/out").ok == 2
    saved = {path.name for path in Path("knees/out").glob("[ab].*")}
    assert saved == {"a.seg.nrrd", "a.1-femur.ply", "a.2-tibia.ply", "b.1-femur.ply", "b.2-tibia.ply"}
    assert sitk.ReadImage("knees/out/a.seg.nrrd").GetMetaData("Segment1_Name") == "tibia"
    sizes = [(row["name"], row["volume"], row["unit"]) for row in rows(MEASURES)]
    assert sizes == [("femur", "64", "mm^3"), ("tibia", "8", "mm^3"), ("femur", "64", ""), ("tibia", "8", "")]
