from dataclasses import replace

import numpy as np
import pytest
from populations import population, posed
from scipy.interpolate import RBFInterpolator

import fewmark
from fewmark import FewmarkError, Scheme, Specimen
from fewmark.analysis import analyse, centroid_sizes, impute, procrustes_distances

both_dimensions = pytest.mark.parametrize("dimensions", [2, 3])


def specimens_of(shapes):
    scheme = Scheme.numbered(shapes.shape[1])
    return [Specimen(f"s{number}", shape, scheme) for number, shape in enumerate(shapes)]


@both_dimensions
def test_pose_changes_nothing_and_scores_rebuild_the_coordinates(dimensions):
    shapes = population(dimensions=dimensions)
    one, other = analyse(shapes), analyse(posed(shapes, seed=1))
    np.testing.assert_allclose(one.distances, other.distances, atol=1e-9)
    np.testing.assert_allclose(abs(one.components.scores), abs(other.components.scores), atol=1e-8)
    rebuilt = one.components.mean + np.tensordot(one.components.scores, one.components.modes, 1)
    np.testing.assert_allclose(rebuilt, one.coordinates, atol=1e-10)


def test_an_equilateral_triangle_is_as_far_as_can_be_from_its_mirror_image():
    triangle = np.array([[0, 0], [2, 0], [1, 3**0.5]])
    distances = procrustes_distances([triangle, triangle * [1, -1], [[0, 0], [2, 0], [1, 0]]])
    np.testing.assert_allclose(distances[0], [0, np.pi / 2, np.pi / 4], atol=1e-12)


@both_dimensions
def test_a_mirror_image_is_named_and_reflected_only_on_request(dimensions):
    clean = population(dimensions=dimensions)
    shapes = clean.copy()
    shapes[4, :, 1] *= -1
    kept, turned = analyse(shapes), analyse(shapes, reflect=True)
    assert kept.warnings() == ["5: is a mirror image of the others; analysed as it is."]
    assert kept.distances[4] > 5 * np.median(kept.distances)
    assert turned.warnings() == ["5: is a mirror image of the others; reflected."]
    np.testing.assert_allclose(turned.distances, analyse(clean).distances, atol=1e-9)
    np.testing.assert_array_equal(turned.points, shapes)


@both_dimensions
def test_imputed_points_are_marked_and_near_the_truth_even_in_a_mirror_image(dimensions):
    truth = population(36, dimensions=dimensions)
    truth[3, :, 0] *= -1
    missing = np.tile(np.eye(12, dtype=bool), (3, 1))  # no shape is complete
    result = analyse(np.where(missing[..., None], np.nan, truth))
    np.testing.assert_array_equal(result.imputed, missing)
    np.testing.assert_array_equal(result.points[~missing], truth[~missing])
    assert (np.linalg.norm(result.points - truth, axis=2)[missing] < 0.01 * result.sizes.values).all()


def test_imputation_beats_thin_plate_interpolation_on_mosquito_wings(shared):
    truth = np.array(fewmark.read(shared / "data/landmarks/mosquito_wings.csv"))
    missing = np.random.default_rng(0).random(truth.shape[:2]) < 0.1
    mean = fewmark.align(truth).pole
    splined = np.array([RBFInterpolator(mean[~gone], shape[~gone])(mean) for shape, gone in zip(truth, missing)])
    imputed = impute(np.where(missing[..., None], np.nan, truth))
    ours, theirs = (np.linalg.norm(guess - truth, axis=2)[missing].mean() for guess in (imputed, splined))
    assert ours < 0.95 * theirs


@pytest.mark.parametrize(
    ("scales", "units", "expected", "unit"),
    [
        ([None] * 3, [None] * 3, [1, 1, 1], "coordinate units"),
        ([2, None, 3], [None] * 3, [2, np.nan, 3], "scale units"),
        ([2, 2, 500], ["mm", "CM", "µm"], [2, 20, 0.5], "mm"),
        ([2, 2, None], [None, "mm", "mm"], [np.nan, 2, 1], "mm"),
        ([None, None, 2], ["px", "px", "mm"], [np.nan, np.nan, 2], "mm"),
    ],
)
def test_sizes_never_mix_units(scales, units, expected, unit):
    square = Specimen("a", np.array([[0.5, 0], [0, 0.5], [-0.5, 0], [0, -0.5]]), Scheme.numbered(4))
    sizes = centroid_sizes([replace(square, scale=scale, unit=own) for scale, own in zip(scales, units)])
    np.testing.assert_allclose(sizes.values, expected)
    assert sizes.unit == unit


def test_two_populations_are_two_classes_the_larger_first():
    shapes = np.concatenate([population(20, seed=1), population(40, seed=1)])
    shapes[:20, 0] += 0.5 * (shapes[:20, 1] - shapes[:20, 0])
    assert analyse(shapes).classes.labels.tolist() == [2] * 20 + [1] * 40
    assert analyse(population(60)).classes.count == 1


def test_failed_and_nearly_empty_specimens_are_named_and_groups_stay_with_the_rest():
    specimens = specimens_of(population(6))
    specimens[1] = replace(specimens[1], points=np.full((12, 2), np.nan), statuses=("failed",) * 12)
    specimens[3].points[2:] = np.nan
    result = analyse(specimens, groups=list("abcdef"))
    assert result.groups == ("a", "c", "e", "f")
    assert "s1" in result.left_out[0] and "s3" in result.left_out[1]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([], "at least 2"),
        (population(1), "at least 2"),
        (population(points=2), "3 landmarks"),
        (posed(population(1).repeat(5, axis=0)), "same shape"),
        (np.where(np.arange(12)[:, None] == 4, np.nan, population()), "No specimen has landmark 5"),
        (np.zeros((5, 8)), "must be an array"),
        ([np.eye(3), np.eye(4, 3)], "4 landmarks"),
    ],
)
def test_what_cannot_be_analysed_is_refused(shapes, message):
    with pytest.raises(FewmarkError, match=message):
        analyse(shapes)


def test_repeats_of_a_few_individuals_are_not_classes():
    rng = np.random.default_rng(0)
    people = rng.normal(size=(12, 2)) + 0.03 * rng.normal(size=(7, 12, 2))
    shapes = people.repeat(10, axis=0) + 0.002 * rng.normal(size=(70, 12, 2))
    assert analyse(shapes).classes.count == len(fewmark.ShapeModel.fit(shapes).weights) == 1
