import dataclasses
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from populations import population, posed
from scipy.optimize import minimize

from fewmark import FewmarkError, ShapeModel
from fewmark.geometry.pose import fit_pose, pose_directions
from fewmark.geometry.procrustes import METHODS
from fewmark.shape.classes import likeliest
from fewmark.shape.limits import Box, Ellipsoid
from fewmark.shape.options import ShapeOptions


def two_classes(count, dimensions, seed=0):
    """Points 0 and 1 lie either both to one side or both to the other."""
    rng = np.random.default_rng(seed)
    shapes = np.random.default_rng(7).normal(size=(10, dimensions)) + 0.02 * rng.normal(size=(count, 10, dimensions))
    shapes[::2, :2, 0] += 0.8
    return posed(shapes, seed)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_pinned_point_selects_the_class(dimensions):
    model = ShapeModel.fit(two_classes(40, dimensions))
    assert model.weights == pytest.approx([0.5, 0.5])
    for shape in two_classes(4, dimensions, seed=1):
        seen = shape.copy()
        seen[1] = np.nan
        posterior = model.condition(seen)
        assert posterior.probabilities @ model.class_probabilities(shape) > 0.99
        assert np.linalg.norm(posterior.points[1] - shape[1]) < 0.04 * np.linalg.norm(shape - shape.mean(axis=0))
        seen[0] = np.nan
        assert np.trace(model.condition(seen).covariances[1]) > 5 * np.trace(posterior.covariances[1])


def test_the_components_together_have_the_moments_of_the_draws():
    model = ShapeModel.fit(two_classes(40, 2))
    draws = model.sample(40_000, seed=0).reshape(-1, 20)
    moments = 0
    for weight, part in zip(model.weights, model.gaussians):
        rows = np.vstack(
            [(part.mean - model.mean).ravel(), part.modes.reshape(-1, 20) * part.variances[:, None] ** 0.5]
        )
        moments += weight * rows.T @ rows
    np.testing.assert_allclose(np.cov(draws.T), moments, atol=0.02 * moments.max())


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("options", [{}, {"elastic": 0}, {"modes": 3}, {"alignment": "rigid"}])
def test_fresh_shapes_and_draws_are_plausible(dimensions, options):
    shapes = population(225, dimensions=dimensions)
    model = ShapeModel.fit(shapes[:25], components=1, **options)
    assert np.mean([model.is_plausible(shape) for shape in shapes[25:]]) >= (0.9 if "elastic" in options else 0.95)
    assert np.mean([model.is_plausible(shape) for shape in model.sample(200, seed=0)]) >= 0.97
    assert not model.is_plausible(shapes[0][::-1])


@pytest.mark.parametrize("limit", [None, "box", "ellipsoid", "mixture"])
@pytest.mark.parametrize("alignment", METHODS)
def test_the_nearest_plausible_shape_is_plausible_and_follows_the_pose(alignment, limit):
    shapes = two_classes(40, 3)
    model = ShapeModel.fit(shapes, alignment=alignment, limit=limit, components=2)
    odd = shapes[0] + 10 * np.random.default_rng(0).normal(size=shapes[0].shape)
    nearest = model.nearest_plausible(odd)
    assert model.is_plausible(nearest)
    assert not model.is_plausible(odd)
    pose = fit_pose(shapes[0], shapes[2], scaling=alignment != "rigid")
    np.testing.assert_allclose(model.nearest_plausible(pose(odd)), pose(nearest), atol=1e-4)


@pytest.mark.parametrize("modes", [None, 3])
@pytest.mark.parametrize("limit", ["box", "ellipsoid"])
@pytest.mark.parametrize("alignment", ["unit", "free"])
def test_a_near_plausible_shape_is_found_where_shapes_lie_on_a_sphere(alignment, limit, modes):
    for seed in range(30):
        shapes = two_classes(40, 3, seed)
        model = ShapeModel.fit(shapes, alignment=alignment, limit=limit, modes=modes, components=1)
        odd = shapes[0] + 10 * np.random.default_rng(seed).normal(size=shapes[0].shape)
        nearest = model.nearest_plausible(odd)
        assert model.is_plausible(nearest)
        assert np.linalg.norm(nearest - odd) < 1.3 * np.linalg.norm(shapes[0] - odd)


def test_a_limit_that_no_shape_meets_is_named():
    shapes = two_classes(40, 3)
    with pytest.raises(FewmarkError, match="refuses the mean and every example"):
        ShapeModel.fit(shapes, alignment="unit", limit=Box(0.01)).nearest_plausible(shapes[0])


def test_constrain_applies_only_a_chosen_limit():
    shapes = population()
    free, boxed, tight = (ShapeModel.fit(shapes, limit=limit) for limit in (None, "box", Box(1)))
    far = posed(free.shape([[4, -1]] * np.sqrt(free.variances[:2])).repeat(2, axis=0))[0]
    assert free.constrain(far) is far
    for model, expected in (boxed, [2.5, -1, 0]), (tight, [1, -1, 0]):
        assert (model.scores(model.constrain(far)) / np.sqrt(model.variances))[:3] == pytest.approx(expected, abs=1e-4)


def test_the_ellipsoid_s_nearest_point_agrees_with_an_optimiser():
    scores, variances = np.array([5.0, -2, 1]), np.array([4, 1, 0.01])
    inside = {"type": "ineq", "fun": lambda b: 4 - (b**2 / variances).sum()}
    expected = minimize(lambda b: ((b - scores) ** 2).sum(), np.zeros(3), constraints=inside, tol=1e-10).x
    np.testing.assert_allclose(Ellipsoid(2).nearest(scores, variances), expected, atol=1e-4)


def test_any_source_of_modes_plugs_in():
    model = ShapeModel.fit(population()[:1], elasticity=lambda shape: [shape * [1, 0]], elastic=0.02)
    assert model.variances == pytest.approx([0.02])
    stretched = model.mean * [1, 0]
    stretched -= sum(np.vdot(stretched, direction) * direction for direction in pose_directions(model.mean))
    assert abs(np.vdot(model.modes[0], stretched)) == pytest.approx(np.linalg.norm(stretched))


def test_a_rigid_model_is_in_the_input_s_units():
    shapes = population(dimensions=3)
    small, large = (ShapeModel.fit(shapes * scale, alignment="rigid") for scale in (1, 10))
    assert large.elastic == pytest.approx(small.elastic)
    np.testing.assert_allclose(large.variances, 100 * small.variances, rtol=1e-6)
    assert not small.is_plausible(10 * shapes[0])


def test_missing_points_barely_change_the_model():
    shapes = population(40, spread=0.1)
    holed = np.where(np.random.default_rng(0).random((40, 12, 1)) < 0.1, np.nan, shapes)
    whole, found = ShapeModel.fit(shapes), ShapeModel.fit(holed)
    np.testing.assert_allclose(found.variances[:3], whole.variances[:3], rtol=0.06)
    assert found.variances[3:].sum() < 2 * whole.variances[3:].sum()
    assert np.isfinite(found.nearest_plausible(holed[np.isnan(holed).any(axis=(1, 2))][0])).all()


def awkward_sets():
    rng = np.random.default_rng(0)
    for dimensions in 2, 3:
        shapes = population(20, dimensions=dimensions)
        line = (np.arange(8.0) + 0.1 * rng.normal(size=(20, 8)))[..., None] * np.ones(dimensions)
        yield from (shapes[:1], shapes[:2], shapes[[0] * 20], shapes[[0, 1] * 10], posed(shapes[[0] * 20]))
        yield from (shapes[:, [0, 0, 1, 1, 2, 3]], shapes[:, :2], shapes[:, :3], line, line[:1], posed(line))
        yield shapes * [1, 1, 0][:dimensions]


@pytest.mark.parametrize(
    "options", [{}, {"elastic": 0}, {"elasticity": "springs", "per_example": True}, {"components": 2}]
)
def test_awkward_shapes_give_a_sound_model_or_a_clear_error(options):
    for shapes in awkward_sets():
        try:
            model = ShapeModel.fit(shapes, **options)
        except FewmarkError:
            assert "components" in options
            continue
        assert (model.variances > 0).all()
        assert np.isfinite(model.sample(3, seed=0)).all()
        assert model.is_plausible(shapes[0])
        odd = shapes[0] + np.random.default_rng(0).normal(size=shapes[0].shape)
        assert model.is_plausible(model.nearest_plausible(odd))
        assert np.isfinite(model.condition(odd, np.tile(np.eye(odd.shape[1]), (len(odd), 1, 1))).covariances).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"elastic": -1}, "elastic must be"),
        ({"elastic": np.nan}, "elastic must be"),
        ({"elastic": 0, "jackknife": True}, "only one"),
        ({"components": 0}, "components must be"),
        ({"components": 21}, "from 1 to 20"),
        ({"variance_share": 98}, "such as 0.98"),
        ({"limit": "cube"}, "box, ellipsoid, mixture"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(FewmarkError, match=message):
        ShapeModel.fit(population(), **options)


def test_a_large_surface_needs_little_memory():
    shapes = population(10, points=5000, dimensions=3)
    tracemalloc.start()
    model = ShapeModel.fit(shapes)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 150e6
    assert len(model.gaussian.modes) == 64
    with pytest.raises(FewmarkError, match="limit is 3000"):
        ShapeModel.fit(shapes, elasticity="springs")


def test_a_model_is_plain_frozen_data():
    def leaves(value):
        if not dataclasses.is_dataclass(value):
            return [value]
        assert value.__dataclass_params__.frozen
        return [leaf for field in dataclasses.fields(value) for leaf in leaves(getattr(value, field.name))]

    model = ShapeModel.fit(two_classes(40, 2), limit="mixture")
    assert {type(leaf) for leaf in leaves(model)} <= {np.ndarray, float, int, str}


def test_a_model_of_a_few_examples_is_fitted_and_conditioned_without_scipy_s_slow_imports():
    code = (
        "import sys, numpy, fewmark;"
        "model = fewmark.ShapeModel.fit(numpy.random.default_rng(0).normal(size=(10, 5, 2)));"
        "model.condition(model.mean).covariances;"
        "print([name for name in ('stats', 'special', 'optimize', 'spatial') if 'scipy.' + name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_every_mode_that_was_asked_for_is_conditioned_on():
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(70, 2)) + 0.01 * rng.normal(size=(121, 70, 2))
    model = ShapeModel.fit(shapes, modes=120, elastic=0, components=1)
    hidden = shapes[0].copy()
    hidden[:3] = np.nan  # the other points fix all 120 parameters, but not the noise beyond 64
    assert len(model.gaussian.modes) == 120
    np.testing.assert_allclose(model.condition(hidden).points, shapes[0], atol=5e-4)


def test_spelling_out_the_defaults_changes_nothing():
    shapes = np.concatenate([population(20, seed=1), population(20, seed=1)[:, [1, 0, *range(2, 12)]]])
    plain = ShapeModel.fit(shapes)
    spelt = ShapeModel.fit(shapes, **vars(ShapeOptions()) | {"modes": 64, "smoothing": "paper"})
    assert len(plain.weights) > 1
    np.testing.assert_array_equal(spelt.variances, plain.variances)
    np.testing.assert_array_equal(spelt.mixture.covariances, plain.mixture.covariances)


def test_the_likeliest_class_weighs_its_evidence_by_its_share():
    posteriors = [SimpleNamespace(log_evidence=np.log(evidence)) for evidence in (1, 3)]
    assert likeliest(np.array([0.7, 0.3]), posteriors) is posteriors[1]
    assert likeliest(np.array([0.8, 0.2]), posteriors) is posteriors[0]
