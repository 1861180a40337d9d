import sys
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import trimesh
from correspondence.known_shapes import lobed, masks_and_maps

from fewmark.analysis import centroid_sizes
from fewmark.correspondence import correspond, specimens_from_masks
from fewmark.data.regions import measure, rasterise
from fewmark.errors import FewmarkError
from fewmark.formats import read
from fewmark.image.grid import Image
from fewmark.image.masks import read_mask, write_mask


@pytest.fixture
def folder(tmp_path):
    for mask, name in zip(masks_and_maps(lobed, 2, 3, seed=0)[0], ["a/1", "b/1", "b/2"]):
        for kind, ending in (("masks", ".png"), ("images", ".jpg")):
            path = tmp_path / kind / (name + ending)
            path.parent.mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(mask.pixels * 255).save(path)
    return tmp_path


def test_the_table_and_its_curves_give_the_masks_back(folder, cli):
    for _ in range(2):
        run = cli("correspond", folder / "masks", "-o", folder / "out.csv")
        assert run.code == 0
    assert all(word in run.out for word in ("b/2.png", "residual", "compactness", "generalisation", "specificity"))
    for specimen in read(folder / "out.csv"):
        mask = read_mask(folder / "masks" / specimen.name)
        assert (rasterise(specimen.scheme, specimen.points, mask) != mask.pixels).sum() < 0.02 * mask.pixels.sum()


@pytest.mark.parametrize("name", ["out.csv", "out.curves.json"])
def test_other_files_are_not_overwritten(folder, cli, name):
    (folder / name).write_text("mine")
    assert cli("correspond", folder / "masks", "-o", folder / "out.csv").code == 1
    assert (folder / name).read_text() == "mine"


def test_masks_pair_with_images_by_path(folder):
    specimens, notes = specimens_from_masks(folder / "masks", folder / "images")
    assert [one.image for one in specimens] == [folder / "images" / name for name in ("a/1.jpg", "b/1.jpg", "b/2.jpg")]
    assert notes == []


def test_a_mask_on_another_grid_or_without_an_image_is_named(folder):
    PIL.Image.new("L", (100, 200)).save(folder / "images/b/1.jpg")
    with pytest.raises(FewmarkError, match=r"1\.png: its grid \(200 x 200\).*100 x 200"):
        specimens_from_masks(folder / "masks", folder / "images")
    (folder / "images/b/1.jpg").unlink()
    with pytest.raises(FewmarkError, match=r"1\.png: has no image"):
        specimens_from_masks(folder / "masks", folder / "images")


def test_meshes_of_every_format(tmp_path, cli):
    egg = trimesh.creation.icosphere(3).apply_scale([1, 2, 3])
    for ending in ("ply", "STL", "obj", "off"):
        egg.export(tmp_path / f"egg.{ending}", ending.lower())
    assert cli("correspond", tmp_path, "-o", tmp_path / "out.csv", "--points", 300).code == 0
    volumes = [measure(one.scheme, one.points)[1] for one in read(tmp_path / "out.csv")]
    assert volumes == pytest.approx([egg.volume] * 4, rel=0.02)


@pytest.mark.parametrize("ending", ["ply", "stl", "off"])
@pytest.mark.parametrize("share", [0, 0.2, 0.7])
def test_a_mesh_cut_short_is_named(tmp_path, cli, ending, share):
    path = tmp_path / f"cut.{ending}"
    trimesh.creation.icosphere(2).export(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    run = cli("correspond", path, "-o", tmp_path / "out.csv", "--points", 100)
    assert run.code == 1 and path.name in run.err and not (tmp_path / "out.csv").exists()


def test_an_open_mesh_among_closed_ones_is_pointed_out(tmp_path, cli):
    egg = trimesh.creation.icosphere(2).apply_scale([1, 2, 3])
    egg.export(tmp_path / "whole.obj")
    trimesh.Trimesh(egg.vertices, egg.faces[egg.triangles_center[:, 2] < 1]).export(tmp_path / "cut.obj")
    assert "cut.obj: is open" in cli("correspond", tmp_path, "-o", tmp_path / "out.csv", "--points", 100).err


def test_a_table_of_contours_of_unequal_length(tmp_path, cli):
    rows = ["specimen;x;y"]
    for name, count in (("a", 40), ("b", 55)):
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        rows += [f"{name};{3 * np.cos(t):.4f};{np.sin(t):.4f}".replace(".", ",") for t in angles]
    (tmp_path / "outlines.csv").write_text("\n".join(rows))
    assert cli("correspond", tmp_path / "outlines.csv", "-o", tmp_path / "out.csv").code == 0
    areas = [measure(one.scheme, one.points)[1] for one in read(tmp_path / "out.csv")]
    assert areas == pytest.approx([3 * np.pi] * 2, rel=0.01)


def test_without_the_extra_the_message_says_how_to_get_it(tmp_path, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "trimesh", None)
    (tmp_path / "a.ply").touch()
    assert ".[medical]" in cli("correspond", tmp_path, "-o", tmp_path / "out.csv").err


def test_a_broken_mesh_is_named_and_the_rest_are_done(tmp_path, cli):
    trimesh.creation.icosphere(2).apply_scale([1, 2, 3]).export(tmp_path / "whole.ply")
    (tmp_path / "cut.ply").write_bytes((tmp_path / "whole.ply").read_bytes()[:900])
    run = cli("correspond", tmp_path, "-o", tmp_path / "out.csv", "--points", 100)
    assert run.code == 1 and "cut.ply" in run.err
    assert [one.name for one in read(tmp_path / "out.csv")] == ["whole.ply"]


def test_oblong_pixels_keep_their_size(folder):
    mask = read_mask(folder / "masks/a/1.png")
    (specimen,) = correspond([replace(mask, spacing=(0.1, 0.3))]).specimens
    assert measure(specimen.scheme, specimen.physical_points())[1] == pytest.approx(0.03 * mask.pixels.sum(), rel=0.01)


def test_located_points_can_be_contours(tmp_path, cli):
    turns = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    rows = [
        f"a,{row},{50 + 30 * np.cos(turn)},{50 + 9 * np.sin(turn)},check,weak match" for row, turn in enumerate(turns)
    ]
    (tmp_path / "found.csv").write_text("\n".join(["image,landmark,x,y,status,reason", *rows]))
    assert cli("correspond", tmp_path / "found.csv", "-o", tmp_path / "out.csv").code == 0
    assert read(tmp_path / "out.csv")[0].reasons is None


def test_the_points_of_a_volume_are_in_millimetres(tmp_path):
    ball = np.linalg.norm(np.indices((20, 20, 20)) - 9.5, axis=0) < 7
    write_mask(ball, Image(ball, np.diag([0.5, 0.5, 0.5, 1])), tmp_path / "ball.nrrd")
    sizes = centroid_sizes(correspond(tmp_path, points=100).specimens)
    assert sizes.unit == "mm" and sizes.values[0] == pytest.approx(3.5 * 100**0.5, rel=0.1)
