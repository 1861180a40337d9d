"""Training on meshes and searching them, against bones whose landmarks are known."""

import csv

import numpy as np
import pytest
import trimesh
from meshes.bones import bone

import fewmark
from fewmark.errors import FewmarkError
from fewmark.geometry.mesh import Mesh
from fewmark.image.mesh_files import save_mesh

LENGTH = 440
MESH, TRUTH, _ = bone(10)


@pytest.fixture(scope="module")
def locator():
    meshes, points, _ = zip(*map(bone, range(3)))
    return fewmark.train(meshes, points)


def gaps(fit, truth):
    return np.linalg.norm(fit.points - truth, axis=1)


def test_landmarks_are_found_on_the_surface_in_any_pose(locator, tmp_path):
    locator.save(tmp_path / "bone.fewmark")
    fit = fewmark.load(tmp_path / "bone.fewmark").locate(MESH)
    assert fit.status == "ok" and not fit.mirrored and gaps(fit, TRUTH).mean() < 0.005 * LENGTH
    assert trimesh.proximity.closest_point_naive(trimesh.Trimesh(MESH.vertices, MESH.faces), fit.points)[1].max() < 1e-6


@pytest.mark.parametrize("kind", ["badly wound", "cloud", "mirrored", "metres"])
def test_other_forms_of_one_bone(locator, kind):
    scale = 1e-3 if kind == "metres" else 1
    mesh, truth, _ = bone(10, mirrored=kind == "mirrored", scale=scale)
    turned = np.random.default_rng(0).random((len(mesh.faces), 1)) < 0.7
    faces = {"badly wound": np.where(turned, mesh.faces[:, ::-1], mesh.faces), "cloud": mesh.faces[:0]}
    [fit] = locator.locate_all(Mesh(mesh.vertices, faces.get(kind, mesh.faces)))
    assert fit.status == "ok" and fit.mirrored == (kind == "mirrored")
    assert gaps(fit, truth).mean() < 0.005 * LENGTH * scale


@pytest.mark.parametrize("keep", [(0, 0.75), (0.25, 1)])
def test_what_is_broken_off_is_marked_and_the_rest_is_found(locator, keep):
    mesh, truth, kept = bone(10, keep)
    fit = locator.locate(mesh)
    assert np.array_equal(np.array(fit.reasons) == "broken off", ~kept) and fit.status == "check"
    assert gaps(fit, truth)[kept].mean() < 1.5 * gaps(locator.locate(MESH), truth)[kept].mean()
    assert (gaps(fit, truth) < fit.radius)[~kept].mean() > 0.8 and fit.radius.max() < 0.15 * LENGTH


@pytest.mark.parametrize("kind", ["scrap", "stand", "stray points"])
def test_what_else_the_scanner_saw_is_set_aside(locator, kind):
    if kind == "stray points":
        strays = TRUTH.mean(axis=0) + np.random.default_rng(0).uniform(-900, 900, (200, 3))
        scan = Mesh(np.vstack([MESH.vertices, strays]))
    else:
        extra = trimesh.creation.box([40] * 3 if kind == "scrap" else [140, 140, 8])
        extra.apply_translation(TRUTH[6] + 3000 * (kind == "scrap"))
        scan = trimesh.Trimesh(MESH.vertices, MESH.faces) + extra
    assert np.median(gaps(locator.locate(scan), TRUTH)) < 0.005 * LENGTH


def test_a_landmark_inside_the_bone_stays_there():
    def with_middle(points):
        return np.vstack([points, points[[0, 1, 5]].mean(axis=0)])

    fit = fewmark.train([bone(0)[0]], [with_middle(bone(0)[1])]).locate(MESH)
    assert (
        gaps(fit, with_middle(TRUTH))[-1] < 0.01 * LENGTH < np.linalg.norm(MESH.vertices - fit.points[-1], axis=1).min()
    )


def test_another_object_is_not_ok(locator):
    assert locator.locate(trimesh.creation.icosphere(3).apply_scale([1, 1.3, 2])).status == "failed"


def test_labels_that_are_not_on_their_mesh_are_refused():
    with pytest.raises(FewmarkError, match="RAS"):
        fewmark.train([MESH], [TRUTH * [-1, -1, 1]])
    with pytest.raises(FewmarkError, match="far from its mesh"):
        fewmark.train([MESH], [TRUTH + 900])


def test_a_volume_is_refused_by_a_model_of_meshes(locator):
    with pytest.raises(FewmarkError, match="is no mesh"):
        locator.locate(np.zeros((9, 9, 9)))


def test_a_model_of_whole_surfaces_completes_a_fragment(cli, tmp_path):
    for seed in range(2):
        save_mesh(bone(seed)[0], tmp_path / f"bones/{seed}.ply")
    save_mesh(bone(10, (0, 0.75))[0], tmp_path / "new/part.stl")
    (tmp_path / "new/empty.ply").touch()
    assert cli("train", "--masks", tmp_path / "bones", "-o", tmp_path / "m.fewmark").code == 0
    out = "--save-meshes", tmp_path / "whole", "-o", tmp_path / "found.csv"
    run = cli("locate", tmp_path / "m.fewmark", tmp_path / "new", *out)
    assert run.code == 1 and "empty.ply" in run.err
    completed = trimesh.load(tmp_path / "whole/part.ply", process=False)
    with (tmp_path / "found.csv").open(encoding="utf-8-sig") as table:
        lost = np.array([row["reason"] == "broken off" for row in csv.DictReader(table) if row["image"] == "part.stl"])
    off = np.linalg.norm(MESH.nearest(completed.vertices) - completed.vertices, axis=1)
    assert completed.is_volume and 0.2 < lost.mean() < 0.45
    assert off[~lost].max() < 1e-3 * LENGTH and off[lost].mean() < 0.02 * LENGTH


def test_the_nearest_place_on_a_mesh_is_trimeshs():
    box, points = trimesh.creation.box([1, 2, 4]), np.random.default_rng(0).normal(0, 1.5, (200, 3))
    theirs = trimesh.proximity.closest_point_naive(box, points)[1]
    ours = np.linalg.norm(Mesh(np.array(box.vertices), np.array(box.faces)).nearest(points) - points, axis=1)
    assert ours == pytest.approx(theirs, abs=2e-3)
