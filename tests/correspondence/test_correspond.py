import numpy as np
import pytest
import trimesh
from correspondence.known_shapes import error, grid, lobed, mask_of, masks_and_maps, oval
from meshes.bones import bone
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

from fewmark.correspondence import correspond
from fewmark.correspondence.boundary import Boundary, Part
from fewmark.correspondence.outlines import crossings
from fewmark.correspondence.quality import model_quality
from fewmark.correspondence.surfaces import flipped
from fewmark.data.regions import measure, rasterise
from fewmark.errors import FewmarkError
from fewmark.geometry.boundary import ring
from fewmark.image.grid import Image


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def ball(centre, radius):
    return lambda x: np.linalg.norm(x - np.array(centre)[: x.shape[-1]], axis=-1) < radius


@pytest.mark.parametrize(("d", "count"), [(2, 8), (3, 5)])
def test_known_correspondence_is_recovered_in_any_pose(d, count):
    masks, maps = masks_and_maps(lobed, d, count, seed=2)
    result = correspond(masks, points=128 if d == 2 else 600)
    assert error(result.specimens, maps) < 2
    assert all(fit.dice > 0.98 and not fit.folds for fit in result.fidelities)
    assert result.notes == []


def test_mirror_images_get_the_same_landmarks_and_the_minority_is_marked():
    masks, maps = masks_and_maps(lambda x: lobed(x) & ~ball((0.3, 0.35), 0.3)(x), 2, 6, seed=3)
    for k in (1, 4):
        masks[k] = Image(masks[k].pixels[:, ::-1], masks[k].affine)
        maps[k] = lambda x, back=maps[k]: back(x * [-1, 1])
    result = correspond(masks)
    assert [one.mirrored for one in result.specimens] == [False, True, False, False, True, False]
    assert error(result.specimens, maps) < 2
    assert not any(one.mirrored for one in correspond(masks, mirror=False).specimens)


def test_a_bump_that_slides_past_the_middle_is_variation_and_not_reflection():
    def box(x, at):
        return (np.abs(x) < [0.9, 0.4]).all(axis=-1) | ball((at, 0.4), 0.25)(x)

    places = np.linspace(-0.4, 0.4, 8)
    result = correspond([mask_of(lambda x, at=at: box(x, at), grid(2, 200)) for at in places])
    assert not any(one.mirrored for one in result.specimens)
    top = result.specimens[3].points[:, 1].argmax()
    assert np.allclose([one.points[top, 0] for one in result.specimens], places, atol=0.07)


def test_the_template_is_the_mean_and_ignores_the_order_of_the_inputs():
    widths = [0.3, 0.45, 0.5, 0.75]
    masks = [mask_of(lambda x, w=w: ((x / [1, w]) ** 2).sum(axis=-1) < 1, grid(2, 200)) for w in widths]
    result, backwards = correspond(masks), correspond(masks[::-1])
    length, width = np.ptp(result.mean, axis=0)
    assert width / length == pytest.approx(np.mean(widths), abs=0.02)
    assert np.allclose(result.specimens[0].points, backwards.specimens[-1].points, atol=1e-6)


def stored(inside, spacing, turn):
    size = np.ceil(72 / np.array(spacing)).astype(int)
    affine = np.eye(4)
    affine[:3, :3] = turn * spacing
    affine[:3, 3] = -affine[:3, :3] @ (size - 1) / 2
    return mask_of(inside, Image(np.zeros(size[::-1]), affine))


def test_one_object_on_other_grids_gives_the_same_millimetres():
    oblique = Rotation.from_rotvec([0.4, -0.3, 0.5]).as_matrix()
    swapped = np.array([[0, 0, -1], [1, 0, 0], [0, 1, 0.0]])
    grids = [((1, 1, 1), np.eye(3)), ((0.7, 0.7, 2), np.eye(3)), ((1, 1.5, 0.8), swapped), ((1, 1, 1), oblique)]
    first, *others = correspond([stored(lambda x: lobed(x / 28), *one) for one in grids]).specimens
    for other, (spacing, turn) in zip(others, grids[1:]):
        in_voxels = (other.points - first.points) @ turn / np.maximum(spacing, 1)
        assert np.linalg.norm(in_voxels, axis=1).mean() < 0.3
        assert np.percentile(np.abs(in_voxels), 99) < 0.5


def test_the_order_of_storage_changes_nothing_even_in_separate_runs():
    swapped = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0.0]])
    masks = [stored(lambda x: lobed(x / 28), (1.5, 1.5, 1.5), turn) for turn in (np.eye(3), swapped)]
    first, second = (correspond([mask], points=300).specimens[0].points for mask in masks)
    assert np.allclose(first, second, atol=1e-6)


def test_touching_labels_are_watertight_parts_with_no_gap():
    masks = [mask_of(lambda x, cut=cut: oval(x) * (1 + (x[..., 0] > cut)), grid(3, 48, 1)) for cut in (0, 0.1, 0.2)]
    result = correspond(masks, points=600)
    for specimen, mask in zip(result.specimens, masks):
        found = rasterise(result.scheme, specimen.points, mask)
        assert min(dice(found == label, mask.pixels == label) for label in (1, 2)) > 0.97
        fine = rasterise(result.scheme, specimen.points, grid(3, 120, 1)) > 0
        assert fine[60, 60, 15:105].all()
        assert ndimage.label(fine)[1] == 1
        for surface in result.scheme.surfaces:
            assert trimesh.Trimesh(specimen.points, surface.faces).is_volume


@pytest.mark.parametrize("d", [2, 3])
def test_two_pieces_of_one_label_and_a_label_inside_another(d):
    def organs(x):
        return 2 * (ball((-0.6, 0, 0), 0.55)(x) | ball((0.7, 0.1, 0), 0.45)(x)) - ball((-0.6, 0.1, 0), 0.3)(x)

    mask = mask_of(organs, grid(d, 200 if d == 2 else 60))
    result = correspond([mask])
    found = rasterise(result.scheme, result.specimens[0].points, mask)
    assert min(dice(found == label, mask.pixels == label) for label in (1, 2)) > 0.96
    pixel = mask.affine[0, 0] ** d
    expected = {label: (mask.pixels == label).sum() * pixel for label in (1, 2)}
    assert measure(result.scheme, result.specimens[0].points) == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("d", [2, 3])
def test_a_part_that_one_specimen_lacks_is_missing_there(d):
    like = grid(d, 150 if d == 2 else 40)
    whole = mask_of(lambda x: lobed(x) + 2 * ball((0.8, -0.9, 0), 0.35)(x), like)
    result = correspond([whole, mask_of(lobed, like)], points=128 if d == 2 else 400)
    full, partial = (one.points for one in result.specimens)
    known = np.isfinite(partial[:, 0])
    assert np.isfinite(full).all() and 0.6 < known.mean() < 0.9
    assert np.linalg.norm(full - partial, axis=1)[known].mean() < 0.03
    assert "lacks a part" in result.notes[0]


@pytest.mark.parametrize("d", [2, 3])
def test_islands_and_holes_are_cleaned_and_reported(d):
    clean = mask_of(oval, grid(d, 41, 1)).pixels
    dirty = clean.copy()
    dirty[(20,) * d], dirty[(1,) * d] = 0, 1
    result = correspond([clean, dirty], points=100)
    assert np.allclose(result.specimens[0].points, result.specimens[1].points)
    assert "removed 1 stray island" in result.notes[0] and "filled 1 hole" in result.notes[1]


def test_open_meshes_of_any_pose_size_and_winding():
    vertices, faces, *_ = marching_cubes(ndimage.gaussian_filter(mask_of(lobed, grid(3, 50)).pixels * 1.0, 1), 0.5)
    faces = faces[(vertices[faces][..., 2] > 20).all(axis=1)]
    turns, sizes = Rotation.random(4, random_state=0).as_matrix(), [1, 1e-3, 250, 3]
    mixed = np.where(np.arange(len(faces))[:, None] % 3 == 0, faces[:, ::-1], faces)
    windings = [faces, faces[:, ::-1], mixed, faces[1:]]
    result = correspond([(vertices @ t * s + 7, f) for t, s, f in zip(turns, sizes, windings)], points=400)
    back = np.array([(one.points - 7) / s @ t.T for one, t, s in zip(result.specimens, turns, sizes)])
    assert np.linalg.norm(back - back[0], axis=-1).mean() < 0.01 * np.linalg.norm(np.ptp(back[0], axis=0))
    assert result.scheme.surfaces[0].label == 0


def test_a_mesh_of_twelve_triangles():
    result = correspond([trimesh.creation.box(sides) for sides in [(1, 2, 4), (1, 2.2, 3.6)]], points=500)
    volumes = [measure(result.scheme, one.points)[1] for one in result.specimens]
    assert volumes == pytest.approx([8, 7.92], rel=0.03)


@pytest.mark.parametrize("closed", [True, False])
def test_contours_of_any_length_start_and_direction(closed):
    def curve(count, start):
        angle = np.linspace(0, 2 * np.pi if closed else 4, count, endpoint=not closed) + start * closed
        radius = 1 + 0.3 * np.cos(2 * angle) + 0.2 * np.sin(3 * angle + 1)
        return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])

    result = correspond([curve(200, 0), curve(90, 2)[::-1], 5 * curve(333, 4)])
    first, second, third = (one.points for one in result.specimens)
    assert result.scheme.curves[0].closed == closed
    assert np.abs(first - second).max() < 0.04 and np.abs(first - third / 5).max() < 0.04


def test_folds_are_noticed():
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
    assert [crossings(Boundary(square, (Part(1, ring(order)),))) for order in ([0, 1, 2, 3], [0, 2, 1, 3])] == [0, 1]
    sphere = trimesh.creation.icosphere(2)
    points, parts = np.array(sphere.vertices), (Part(1, np.array(sphere.faces)),)
    assert not flipped(Boundary(points, parts)).any()
    points[0] += 1.6 * (points[sphere.vertex_neighbors[0][0]] - points[0])
    assert flipped(Boundary(points, parts)).any()


def test_quality_of_a_family_with_one_mode():
    rng = np.random.default_rng(0)
    base, mode = rng.normal(size=(2, 30, 2))
    quality = model_quality(base + 0.01 * np.linspace(-1, 1, 9)[:, None, None] * mode, rng)
    assert quality.compactness[0] > 0.9999 and quality.generalisation[0] < 1e-3
    noisy = model_quality(base + rng.normal(0, 0.01, (9, 30, 2)), rng)
    rms = 100 * 0.01 * (2 * 9 / 8 * 56 / 60) ** 0.5 / np.linalg.norm(np.ptp(base, axis=0))
    assert noisy.generalisation[0] == pytest.approx(rms, rel=0.1)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([], "nothing"),
        ([np.zeros((9, 9))], "Input 1: the mask is empty"),
        ([np.ones((9, 9))], "no background"),
        ([np.pad(np.ones((5,) * d), 2) for d in (2, 3)], "is 3-D"),
        ([np.pad(np.full((5, 5), label), 2) for label in (1, 2)], "--merge"),
        ([(np.zeros((3, 3)), np.array([[0, 1, 5]]))], "absent"),
        ([(np.zeros((3, 3)), np.array([[0, 1, 2]]))], "no area"),
        ([np.zeros((5, 2))], "fewer than 3"),
    ],
)
def test_bad_input_is_named(inputs, words):
    with pytest.raises(FewmarkError, match=words):
        correspond(inputs)


def test_hippocampi_are_reproduced(shared):
    result = correspond(sorted((shared / "data/hippocampus/masks").iterdir())[:3])
    assert all(fit.dice > 0.96 and not fit.folds for fit in result.fidelities)


def test_camels_are_reproduced(shared):
    result = correspond(sorted((shared / "data/silhouettes/camel").iterdir())[:6])
    assert all(fit.dice > 0.95 and not fit.folds for fit in result.fidelities)


@pytest.mark.parametrize("keeps", [[(0, 1), (0, 1), (0, 0.7)], [(0.3, 1), (0, 1), (0.35, 1)]])
def test_a_whole_bone_is_not_squeezed_onto_a_fragment(keeps):
    bones = [bone(seed, keep) for seed, keep in enumerate(keeps)]
    result = correspond([mesh for mesh, _, _ in bones], points=600)
    nearest = cdist(bones[1][1], result.specimens[1].points).argmin(axis=1)
    for specimen, (_, tips, kept) in zip(result.specimens, bones):
        gaps = np.linalg.norm(specimen.points[nearest] - tips, axis=1)
        assert np.isnan(gaps[~kept]).all() and gaps[kept].max() < 12  # of 450 mm, between vertices 10 mm apart
    assert sum("lacks a part" in note for note in result.notes) == sum(keep != (0, 1) for keep in keeps)


def test_small_and_thin_labels_get_the_vertices_that_they_need():
    def organs(x):
        sheet = (np.abs(x[..., 2] - 0.12) < 0.04) & ball((-0.2, 0, 0), 0.4)(x)
        return np.where(ball((0.55, 0, 0), 0.1)(x), 3, np.where(sheet, 2, 1)) * oval(x * [1, 0.8, 0.6])

    result = correspond([mask_of(organs, grid(3, 56, 1))])
    assert min(result.fidelities[0].label_dices.values()) > 0.9
    assert "labels are poorly reproduced: " in " ".join(correspond([mask_of(organs, grid(3, 56, 1))], points=50).notes)
