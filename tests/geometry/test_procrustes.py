import json

import numpy as np
import pytest
from populations import population, posed
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.transform import Rotation

import fewmark
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import fit_pose, procrustes_rotation
from fewmark.geometry.procrustes import METHODS, align
from fewmark.geometry.rotations import best_rotations


def principal_variances(shapes):
    flat = shapes.reshape(len(shapes), -1)
    return np.linalg.svd(flat - flat.mean(axis=0), compute_uv=False) ** 2 / (len(shapes) - 1)


def test_all_reference_sets_agree_with_r(shared):
    paths = sorted((shared / "data" / "landmarks").glob("*.expected.json"))
    assert len(paths) == 18
    for path in paths:
        r = json.loads(path.read_text())
        specimens = fewmark.read(path.with_name(path.name.replace(".expected.json", ".csv")))
        shapes = np.array([specimen.points for specimen in specimens])
        full, rigid = align(shapes, "free"), align(shapes, "rigid")
        np.testing.assert_allclose(full.sizes, r["centroid_size"]["values"], rtol=1e-9)
        mean = np.array(r["full_gpa"]["mean_unit_size"])
        pole = align(shapes).pole
        np.testing.assert_allclose(fit_pose(pole, mean, scaling=False)(pole), mean, atol=1e-7)
        cosines = np.linalg.norm(full.shapes, axis=(1, 2))[:, None, None]
        np.testing.assert_allclose(np.arccos(cosines).ravel(), r["full_gpa"]["riemannian_distance_to_mean"], atol=1e-7)
        partial = full.shapes / cosines - cosines * full.pole
        for key, aligned in ("full_gpa", full.shapes), ("partial_tangent", partial), ("size_and_shape", rigid.shapes):
            variances, expected = principal_variances(aligned), r[key]["pc_percent"]
            shares = 100 * variances[: len(expected)] / variances.sum()
            np.testing.assert_allclose(shares, expected, atol=1e-4, err_msg=f"{path.name} {key}")


@pytest.mark.parametrize("dimensions", [2, 3])
def test_each_method_keeps_its_promise(dimensions):
    shapes = population(dimensions=dimensions, spread=0.2)
    tangent, unit, free, rigid = (align(shapes, method) for method in METHODS)
    np.testing.assert_allclose(np.einsum("mnd,nd->m", tangent.shapes, tangent.pole), 1)
    np.testing.assert_allclose(np.linalg.norm(unit.shapes, axis=(1, 2)), 1)
    np.testing.assert_allclose(np.linalg.norm(rigid.shapes, axis=(1, 2)), rigid.sizes)
    np.testing.assert_allclose(free.shapes, [fit_pose(shape, free.pole)(shape) for shape in shapes], atol=1e-12)
    for aligned in unit, free, rigid:
        mean = aligned.shapes.mean(axis=0)
        np.testing.assert_allclose(mean / np.linalg.norm(mean), aligned.pole, atol=1e-9)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_neither_pose_nor_order_matters(dimensions):
    shapes = population(150, dimensions=dimensions)
    first, moved = align(shapes), align(posed(shapes, seed=5))
    np.testing.assert_allclose(fit_pose(moved.pole, first.pole)(moved.shapes), first.shapes, atol=1e-9)
    np.testing.assert_allclose(align(shapes[::-1]).shapes[::-1], first.shapes, atol=1e-9)


def test_many_rotations_agree_with_scipy_on_flat_and_mirrored_shapes():
    rng = np.random.default_rng(0)
    sources, targets = rng.normal(size=(2, 300, 6, 3))
    sources[:100, :, 2] = 0
    expected = [Rotation.align_vectors(target, source)[0].as_matrix().T for source, target in zip(sources, targets)]
    np.testing.assert_allclose(best_rotations(sources.mT @ targets), expected, atol=1e-9)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_missing_points_stay_missing_and_bias_nothing(dimensions):
    whole = population(8, dimensions=dimensions, spread=0)
    holed = whole.copy()
    for row in range(8):
        holed[row, row : row + 4, row % dimensions] = np.nan
    expected, found = align(whole), align(holed)
    missing = np.isnan(holed).any(axis=2)
    assert np.isnan(found.shapes[missing]).all()
    np.testing.assert_allclose(found.shapes[~missing], expected.shapes[~missing], atol=1e-7)
    np.testing.assert_allclose(found.sizes, expected.sizes, rtol=1e-7)


def with_values(index, value):
    shapes = population(4)
    shapes[index] = value
    return shapes


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (with_values(2, 0), "Shape 3 has no two points apart"),
        (with_values(2, 0.1), "Shape 3 has no two points apart"),
        (with_values(1, np.nan), "Shape 2 has no two points apart"),
        (with_values(np.s_[:, 4], np.nan), "Point 5 is missing from every shape"),
        (with_values((3, 0), np.inf), "Shape 4 has an infinite"),
        (np.ones((5, 2)), "array of"),
        ([], "array of"),
        ([np.ones((4, 2)), np.ones((5, 2))], "same number of points"),
    ],
)
def test_bad_shapes_are_named(shapes, message):
    with pytest.raises(FewmarkError, match=message):
        align(shapes)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_rotation_of_either_hand_or_of_the_hand_asked_for(dimensions):
    sources, targets = np.random.default_rng(0).normal(size=(2, 12, 6, dimensions))
    free = np.array([orthogonal_procrustes(*pair)[0] for pair in zip(sources, targets)])
    cross, hands = sources.mT @ targets, np.linalg.det(free) < 0
    np.testing.assert_allclose(procrustes_rotation(cross, None), free, atol=1e-9)
    np.testing.assert_allclose(procrustes_rotation(cross, hands), free, atol=1e-9)
    np.testing.assert_allclose(np.linalg.det(procrustes_rotation(cross, True)), -1)
