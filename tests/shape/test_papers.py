"""The claims of the two papers, on their own examples."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from populations import population, posed
from scipy.stats import multivariate_normal

from fewmark import ShapeModel, align
from fewmark.geometry.pose import pose_directions
from fewmark.shape.elastic import elasticity, smooth, stiffness, vibrations


def example(name):
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples" / f"{name}.py"))


synthetic = example("synthetic")


def dense(model):
    modes = model.modes.reshape(len(model.modes), -1)
    return modes.T * model.variances @ modes


def sample_covariance(shapes):
    return np.cov(shapes.reshape(len(shapes), -1).T, bias=True)


def without_pose(covariance, shape):
    pose = pose_directions(shape).reshape(-1, shape.size)
    free = np.eye(shape.size) - pose.T @ pose
    return free @ covariance @ free / np.trace(free @ covariance)


def test_only_the_tangent_space_keeps_rectangles_linear():
    shapes = [synthetic.rectangle(aspect) for aspect in np.geomspace(0.3, 3, 9)]
    models = [ShapeModel.fit(shapes, alignment=name, elastic=0, components=1) for name in ("unit", "free", "tangent")]
    assert [len(model.modes) for model in models] == [2, 2, 1]


@pytest.mark.parametrize("options", [{}, {"elastic": 0}, {"elastic": 0, "modes": 2}])
@pytest.mark.parametrize("noise", [0, 0.01, 0.03])
def test_the_triangle_in_a_square(noise, options):
    rng = np.random.default_rng(1)
    shapes, fresh = synthetic.triangles(100, rng, noise), posed(synthetic.triangles(200, rng, noise))
    model, single = (ShapeModel.fit(shapes, components=count, **options) for count in (12, 1))
    assert model.variances[:2].sum() > 0.95 * model.variances.sum()
    assert np.mean([model.is_plausible(shape) for shape in fresh]) >= 0.95
    assert not model.is_plausible(model.mean)
    assert single.is_plausible(single.mean)

    swapped = fresh[0].copy()
    swapped[[0, 4]] = swapped[[4, 0]]
    assert not model.is_plausible(swapped)
    assert not single.is_plausible(swapped)

    for large in posed(np.array([synthetic.triangle_in_square(angle, 0.75) for angle in range(6)])):
        nearest = model.nearest_plausible(large)
        assert model.is_plausible(nearest)
        assert synthetic.triangle_radius(nearest) == pytest.approx(0.5, rel=0.25)
        assert np.abs(nearest - large).max() < 0.35 * np.linalg.norm(large[4] - large[0]) / 2
    inside = model.shape(model.mixture.means[0])
    np.testing.assert_array_equal(model.nearest_plausible(inside), inside)


def test_modes_by_share_and_by_noise_variance():
    shapes = 100 * synthetic.triangles(100, np.random.default_rng(0), noise=0.01)
    assert len(ShapeModel.fit(shapes, variance_share=0.98, components=1).modes) == 2
    assert len(ShapeModel.fit(shapes, noise_variance=5, elastic=0, components=1).modes) == 2
    assert len(ShapeModel.fit(shapes, noise_variance=1, elastic=0, components=1).modes) > 10


@pytest.mark.parametrize("dimensions", [2, 3])
def test_stiffness_is_the_curvature_of_the_springs_energy(dimensions):
    shape, push = np.random.default_rng(0).normal(size=(2, 7, dimensions))
    rest, pushed = (np.linalg.norm(points[:, None] - points, axis=2) for points in (shape, shape + 1e-6 * push))
    assert push.ravel() @ stiffness(shape) @ push.ravel() == pytest.approx(((pushed - rest) ** 2).sum() / 2e-12, 1e-4)
    modes, squares = vibrations(shape)
    assert len(modes) == shape.size - 3 * (dimensions - 1)
    np.testing.assert_allclose(stiffness(shape) @ modes[0].ravel(), squares[0] * modes[0].ravel(), atol=1e-10)


def test_one_example_gives_pure_vibrations():
    model = ShapeModel.fit([synthetic.rectangle(0.5)], elasticity="springs", elastic=0.1)
    expected = without_pose(np.linalg.pinv(stiffness(model.mean), 1e-10), model.mean)
    np.testing.assert_allclose(dense(model), 0.1 * expected, atol=1e-12)


def test_the_square_and_rectangle_are_equation_17_and_change_aspect_first():
    shapes = [synthetic.rectangle(1), synthetic.rectangle(0.5)]
    aligned = align(shapes)
    model = ShapeModel.fit(shapes, elasticity="springs", per_example=True, elastic_one=0.03)
    each = [without_pose(np.linalg.pinv(stiffness(shape), 1e-10), shape) for shape in aligned.shapes]
    expected = sample_covariance(aligned.shapes) + 0.015 * without_pose(sum(each), aligned.pole)
    np.testing.assert_allclose(dense(model), expected, atol=1e-12)
    change = aligned.shapes[1] - aligned.shapes[0]
    for first in model.modes[0], ShapeModel.fit(shapes).modes[0]:
        assert abs(np.vdot(first, change)) > 0.95 * np.linalg.norm(change)


@pytest.mark.parametrize(("count", "dimensions"), [(6, 2), (60, 3)])
def test_no_elastic_term_and_one_component_is_the_point_distribution_model(count, dimensions):
    shapes = population(count, dimensions=dimensions)
    model, aligned = ShapeModel.fit(shapes, elastic=0, components=1), align(shapes).shapes
    assert len(model.modes) == min(count - 1, 12 * dimensions - 3 * dimensions + 2)
    np.testing.assert_allclose(model.mean, aligned.mean(axis=0))
    for gaussian in model, *model.gaussians:
        np.testing.assert_allclose(dense(gaussian), sample_covariance(aligned), atol=2e-11)


def test_the_jackknife_agrees_with_refitting_without_each_shape():
    shapes = population(7, points=8)
    aligned = align(shapes)
    rows, white, _ = elasticity(smooth, aligned.pole[None], aligned.pole, True)
    free = np.linalg.svd(pose_directions(aligned.pole).reshape(4, -1))[2][4:].T
    flat, elastic = aligned.shapes.reshape(7, -1) @ free, free.T @ rows.T @ rows @ free + white * np.eye(12)

    def likelihood(alpha):
        others = [np.delete(flat, row, axis=0) for row in range(7)]
        models = [multivariate_normal(rest.mean(axis=0), sample_covariance(rest) + alpha * elastic) for rest in others]
        return sum(model.logpdf(shape) for model, shape in zip(models, flat))

    expected = max(np.geomspace(1e-6, 1e-2, 81), key=likelihood)
    assert ShapeModel.fit(shapes, jackknife=True).elastic == pytest.approx(expected, rel=0.13)


@pytest.mark.parametrize("name", ["plethodon", "ape_skulls_3d"])
def test_real_classes_are_found_and_make_left_out_shapes_likelier(shared, name):
    components, gain = example("real_classes").measure(shared / "data" / "landmarks" / f"{name}.csv")
    assert components > 1
    assert gain > 0.1
