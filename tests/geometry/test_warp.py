import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

from fewmark.geometry.warp import bending_energy, warp


@pytest.mark.parametrize(("dimensions", "kernel"), [(2, "thin_plate_spline"), (3, "linear")])
def test_warp_agrees_with_scipy(dimensions, kernel):
    rng = np.random.default_rng(0)
    source, points = rng.normal(500, 100, (2, 15, dimensions))
    targets = source + rng.normal(0, 20, (3, 15, dimensions))
    expected = [RBFInterpolator(source, target, kernel=kernel, degree=1)(points) for target in targets]
    np.testing.assert_allclose(warp(points, source, targets), expected, atol=1e-7)


def test_bending_energy_of_square_to_kite():
    # The square's one principal warp is (1, -1, 1, -1) / 2, with the kernel's eigenvalue U(2) - 2 U(sqrt 2).
    square = np.array([[0.0, 1], [-1, 0], [0, -1], [1, 0]])
    kite = square + np.outer([1, -1, 1, -1], [0, 0.25])
    assert bending_energy(square, kite) == pytest.approx(0.25 / (2 * np.log(2)))
    assert bending_energy(square, square @ [[2, 1], [0, 3]] + 5) == pytest.approx(0, abs=1e-12)


def test_coincident_and_collinear_sources_still_interpolate():
    source = np.array([[0.0, 0], [1, 0], [1, 0], [2, 0], [3, 0]])
    target = np.array([[0.0, 0], [1, 0.2], [1, 0.4], [2, 0], [3, 0]])
    np.testing.assert_allclose(warp(source, source, target)[:, 1], [0, 0.3, 0.3, 0, 0], atol=1e-9)
