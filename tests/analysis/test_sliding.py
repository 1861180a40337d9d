import numpy as np
import pytest
from populations import population, posed

import fewmark
from fewmark import FewmarkError, Scheme
from fewmark.analysis import procrustes_distances, read_sliders, slide
from fewmark.data.scheme import Curve

both_criteria = pytest.mark.parametrize("criterion", ["bending", "procrustes"])


def arch(along, dimensions):
    """Points on a known curve, and three fixed landmarks beside it."""
    curve = np.column_stack([np.cos(along), 0.7 * np.sin(along), 0.2 * np.sin(2 * along)])
    return np.vstack([curve, [[0, -0.5, 0.3], [0.3, 0.2, -0.3], [-0.4, 0.1, 0.1]]])[:, :dimensions]


@both_criteria
@pytest.mark.parametrize("dimensions", [2, 3])
def test_sliding_undoes_a_known_shift(criterion, dimensions):
    even = np.linspace(0, np.pi, 15)
    shifts = np.linspace(-0.25, 0.25, 8)  # more than the spacing
    shifted = posed(np.array([arch(even + shift * np.sin(even), dimensions) for shift in shifts]))
    truth = posed(np.array([arch(even, dimensions)] * 8))
    slid = slide(shifted, [Curve(tuple(range(15)))], criterion)
    assert np.linalg.norm(slid.shapes - truth) < 0.08 * np.linalg.norm(shifted - truth)
    assert procrustes_distances(slid.shapes).max() < 0.01 * procrustes_distances(shifted).max()
    np.testing.assert_array_equal(slid.shapes[:, [0, 14, 15, 16, 17]], shifted[:, [0, 14, 15, 16, 17]])


@both_criteria
def test_points_stay_on_a_closed_curve_and_in_order(criterion):
    angles = (np.arange(24) + np.random.default_rng(0).uniform(-0.45, 0.45, (10, 24))) * np.pi / 12
    slid = slide(np.stack([np.cos(angles), np.sin(angles)], axis=-1), [Curve(tuple(range(24)), True)], criterion)
    np.testing.assert_allclose(np.linalg.norm(slid.shapes, axis=-1), 1, atol=3e-4)
    assert (np.diff(np.unwrap(np.arctan2(slid.shapes[..., 1], slid.shapes[..., 0]))) > 0).all()
    assert slid.after < 1e-3 * slid.before


@both_criteria
def test_junctions_stay_and_coincident_points_do_no_harm(criterion):
    shapes = population(6)
    shapes[:, 2] = shapes[:, 1]
    slid = slide(shapes, [Curve((0, 1, 2, 3, 4, 5)), Curve((3, 6, 7))], criterion)
    assert slid.sliders.tolist() == [1, 2, 4, 6]
    assert slid.after <= slid.before


@both_criteria
@pytest.mark.parametrize(("name", "count"), [("hummingbirds", 15), ("scallops", 11)])
def test_sliding_lowers_its_criterion_on_real_shapes(shared, name, count, criterion):
    specimens = fewmark.read(shared / f"data/landmarks/{name}.csv")
    curves = read_sliders(shared / f"data/landmarks/{name}-sliders.csv", specimens[0].scheme)
    slid = slide(specimens, curves, criterion)
    assert len(slid.sliders) == count
    assert slid.after < 0.9 * slid.before


def test_what_cannot_slide_is_refused():
    with pytest.raises(FewmarkError, match="none can slide"):
        slide(population(), [Curve((0, 1))])
    with pytest.raises(FewmarkError, match="up to 3,000"):
        slide(np.zeros((2, 3001, 2)), [Curve((0, 1, 2))])


def sliders(tmp_path, rows, names="123456"):
    (tmp_path / "sliders.csv").write_text("Before;Slide;After\n" + rows.replace(" ", "\n"))
    return read_sliders(tmp_path / "sliders.csv", Scheme(tuple(names)))


def test_sliders_join_into_curves_in_any_order_and_direction(tmp_path):
    assert sliders(tmp_path, "2;3;4 5.0;4.0;3.0 1;2;3") == (Curve((0, 1, 2, 3, 4)),)
    assert sliders(tmp_path, "3;1;2 1;2;3 2;3;1") == (Curve((0, 1, 2), closed=True),)
    assert sliders(tmp_path, "1;2;3 2;3;1") == (Curve((0, 1, 2), closed=True),)
    assert sliders(tmp_path, "1;2;3", "abc") == sliders(tmp_path, "a;b;c", "abc") == (Curve((0, 1, 2)),)


@pytest.mark.parametrize(
    ("rows", "names", "message"),
    [
        ("1;2;3 2;3;9", "123", "line 3.*no landmark '9'"),
        ("1;2;3 1;2;4", "1234", "line 3.*once"),
        ("1;1;2", "123", "line 2.*two others"),
        ("1;2;3", "0123", "names or positions"),
    ],
)
def test_bad_sliders_are_refused(tmp_path, rows, names, message):
    with pytest.raises(FewmarkError, match=message):
        sliders(tmp_path, rows, names)
