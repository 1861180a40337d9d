"""Training on volumes and searching them, against phantoms whose shape is known."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from meshes.bones import bone
from scipy import ndimage
from scipy.spatial.transform import Rotation
from volumes.phantoms import BRIGHT, ORGAN, OTHER_GRIDS, Subject, among_clutter, dice, grid, save

import fewmark
from fewmark.data.regions import rasterise
from fewmark.data.scheme import Scheme, Surface
from fewmark.geometry.pose import fit_pose
from fewmark.geometry.pose_search import principal_axes
from fewmark.image.grid import Image
from fewmark.image.masks import read_mask

USUAL, SEEN, UNSEEN = grid(), [Subject(seed) for seed in range(3)], Subject(10)


@pytest.fixture(scope="module")
def group():
    return fewmark.correspond([one.mask(USUAL) for one in SEEN], points=600)


@pytest.fixture(scope="module")
def locator(group):
    points = [one.points for one in group.specimens]
    return fewmark.train([one.image(USUAL) for one in SEEN], points, scheme=group.scheme)


@pytest.fixture(scope="module")
def usual(locator):
    return locator.locate(UNSEEN.image(USUAL))


def gaps(points, others):
    return np.linalg.norm(points - others, axis=1)


def test_both_parts_are_found(locator, usual):
    found, true = rasterise(locator.scheme, usual.points, USUAL), UNSEEN.mask(USUAL).pixels
    assert usual.status == "ok"
    assert dice(found > 0, true > 0) > 0.95
    assert min(dice(found == label, true == label) for label in (1, 2)) > 0.9


@pytest.mark.parametrize("axes", OTHER_GRIDS.values(), ids=OTHER_GRIDS)
def test_another_grid_gives_the_same_millimetres(locator, usual, axes):
    apart = gaps(locator.locate(UNSEEN.image(grid(axes))).points, usual.points)
    voxel = max(*grid(axes).pitches, *USUAL.pitches)
    assert apart.mean() < voxel / 5 and np.quantile(apart, 0.95) < voxel / 2 and apart.max() < voxel


def test_the_same_voxels_in_another_order_and_on_another_scale(locator, usual):
    image, last = UNSEEN.image(USUAL), USUAL.pixels.shape[0] - 1
    reordering = np.array([[0, 0, -1, last], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    stored = Image(np.ascontiguousarray(40 * image.pixels.T[::-1] - 1000), image.affine @ reordering)
    assert gaps(locator.locate(stored).points, usual.points).max() < 0.3


def test_training_on_mixed_grids(group):
    images = [one.image(grid(axes)) for one, axes in zip(SEEN, list(OTHER_GRIDS.values())[::-1])]
    locator = fewmark.train(images, [one.points for one in group.specimens], scheme=group.scheme)
    found = rasterise(locator.scheme, locator.locate(UNSEEN.image(USUAL)).points, USUAL)
    assert dice(found > 0, UNSEEN.mask(USUAL).pixels > 0) > 0.95


def test_the_other_side_of_the_body_is_a_mirror_image(locator, usual):
    image = UNSEEN.image(USUAL)
    fit = locator.locate(replace(image, affine=np.diag([-1, 1, 1, 1]) @ image.affine))
    assert fit.mirrored
    assert gaps(fit.points * [-1, 1, 1], usual.points).mean() < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_specimen_is_found_at_any_rotation(locator, usual, seed):
    image, turn = UNSEEN.image(USUAL), np.eye(4)
    turn[:3, :3] = Rotation.random(rng=seed).as_matrix()
    fit = locator.locate(replace(image, affine=turn @ image.affine))
    assert not fit.mirrored and gaps(fit.points @ turn[:3, :3], usual.points).mean() < 0.5


def test_a_small_structure_is_found_in_a_large_volume(locator, usual):
    large = among_clutter(UNSEEN.image(USUAL), (110, 120, 130), (55, 8, 70))
    assert gaps(locator.locate(large).points, usual.points).mean() < 0.5


def test_a_volume_without_the_organ_fails(locator):
    large = among_clutter(UNSEEN.image(USUAL), (100, 50, 50), (0, 0, 0))
    assert locator.locate(Image(large.pixels[50:].copy(), large.affine)).status == "failed"


def test_a_part_that_one_mask_lacks_is_learnt_from_the_rest(group):
    points, second = np.array([one.points for one in group.specimens]), group.scheme.surfaces[1].faces
    points[0, np.unique(second)] = np.nan
    locator = fewmark.train([one.image(USUAL) for one in SEEN], points, scheme=group.scheme)
    found = rasterise(locator.scheme, locator.locate(UNSEEN.image(USUAL)).points, USUAL)
    assert dice(found == 2, UNSEEN.mask(USUAL).pixels == 2) > 0.88


def test_landmarks_alone_are_enough():
    tips = ORGAN[:, :3] + ORGAN[:, 3:] * [[0, 0, 1], [1, 0, 0], [-0.7, 0.7, 0], [-0.5, -0.7, 0.5]]
    standard = np.vstack([tips, BRIGHT[:, :3]])
    locator = fewmark.train([one.image(USUAL) for one in SEEN], [one.place(standard) for one in SEEN])
    assert gaps(locator.locate(UNSEEN.image(USUAL)).points, UNSEEN.place(standard)).mean() < 1.2


def test_from_masks_to_masks_meshes_and_volumes(cli, tmp_path):
    for name, image in {"images/a": SEEN[0].image(USUAL), "masks/a": SEEN[0].mask(USUAL)}.items():
        save(image, tmp_path / f"{name}.nrrd")
    like, model, out = grid(OTHER_GRIDS["1.3 mm, oblique"]), tmp_path / "organ.fewmark", tmp_path / "out"
    save(UNSEEN.image(like), tmp_path / "new.nii.gz")
    assert cli("train", "--masks", tmp_path / "masks", "--images", tmp_path / "images", "-o", model).code == 0
    saving = "--save-masks", out, "--save-meshes", out, "-o", tmp_path / "found.csv"
    assert cli("locate", model, tmp_path / "new.nii.gz", *saving).code == 0

    true = UNSEEN.mask(like).pixels > 0
    assert dice(read_mask(out / "new.nii.gz").pixels > 0, true) > 0.94
    with (tmp_path / "found.measures.csv").open(encoding="utf-8-sig") as table:
        volume = sum(float(row["volume"]) for row in csv.DictReader(table))
    assert volume == pytest.approx(true.sum() * 1.3**3, rel=0.05)
    meshes = [trimesh.load(out / f"new.{label}.ply", process=False) for label in (1, 2)]
    assert all(mesh.is_volume for mesh in meshes)
    assert sum(mesh.volume for mesh in meshes) == pytest.approx(volume, rel=1e-3)


def test_real_hippocampi_from_three_masks(shared):
    folder = shared / "data/hippocampus"
    names = json.loads((folder / "split.json").read_text())["pool"]
    group = fewmark.correspond([folder / "masks" / name for name in names[:3]], folder / "images")
    locator, overlaps = fewmark.train(group.specimens), []
    for name in names[-8:]:
        mask = read_mask(folder / "masks" / name)
        found = rasterise(locator.scheme, locator.locate(folder / "images" / name).points, mask)
        overlaps.append(dice(found > 0, mask.pixels > 0))
    assert np.mean(overlaps) > 0.86
    assert min(overlaps) > 0.78


def test_a_long_bone_is_not_fitted_end_for_end():
    def scan(seed, turn):
        mesh, points, _ = bone(seed)
        frame = fit_pose(points, bone(0)[1] @ principal_axes(bone(0)[1]) @ turn, scaling=False)
        vertices, affine = frame(mesh.vertices), np.diag([3.0, 3, 3, 1])
        affine[:3, 3] = vertices.min(axis=0) - 15
        like = Image(np.zeros((np.ptp(vertices, axis=0)[::-1] / 3 + 10).astype(int)), affine)
        inside = rasterise(Scheme((), (), (Surface(mesh.faces),)), vertices, like)
        return Image(ndimage.gaussian_filter(100 * inside.astype(np.float32), 0.7), affine), frame(points)

    (image, points), (turned, truth) = scan(0, np.eye(3)), scan(5, np.diag([1, -1, -1]))
    assert gaps(fewmark.train([image], [points]).locate(turned).points, truth).mean() < 5
