import numpy as np
import pytest
from populations import population, posed

from fewmark.shape.suspects import Suspect, find_suspects, mirrored

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("dimensions", [2, 3])]


def test_ordinary_shapes_raise_no_alarm(dimensions):
    for count in (1, 2, 3, 4, 8, 500):
        assert find_suspects(population(count, dimensions=dimensions, seed=count)) == []


def test_identical_shapes_raise_no_alarm(dimensions):
    assert find_suspects(posed(population(1, dimensions=dimensions).repeat(9, axis=0))) == []


def test_the_rarer_hand_is_the_mirrored_one_and_a_tie_goes_to_the_first(dimensions):
    shapes = population(6, dimensions=dimensions)
    shapes[[0, 3], :, 0] *= -1
    assert np.flatnonzero(mirrored(shapes)).tolist() == [0, 3]
    assert np.flatnonzero(mirrored(shapes[:4])).tolist() == [1, 2]
    assert mirrored(shapes[:2]).tolist() == [False, True]


def test_flat_shapes_have_no_hand(dimensions):
    rng = np.random.default_rng(0)
    for points in (4, 6, 30):
        flat = rng.normal(size=(points, dimensions))
        flat[:, -1] = 0
        for noise in (0, 0.003, 0.03):
            assert not mirrored(posed(flat + noise * rng.normal(size=(40, points, dimensions)))).any()


def test_a_swap_is_caught_among_four_shapes_and_not_taken_for_a_mirror_image(dimensions):
    clean = population(4, points=7, dimensions=dimensions)
    for pair in zip(*np.triu_indices(7, 1)):
        shapes = clean.copy()
        shapes[0, pair] = shapes[0, pair[::-1]]
        assert find_suspects(shapes) == [Suspect(0, "swapped", pair)]
        assert not mirrored(shapes).any()


def test_every_kind_of_slip_is_named_despite_missing_points(dimensions):
    shapes = population(30, dimensions=dimensions)
    shapes[2, :, 0] *= -1
    shapes[2, [1, 8]] = shapes[2, [8, 1]]
    shapes[5, 4] += 0.8 * shapes[5].std(axis=0)
    shapes[9] += np.random.default_rng(1).normal(size=shapes[9].shape) * 20
    shapes[np.arange(30), (np.arange(30) + 1) % 12] = np.nan
    shapes[20], shapes[21] = np.nan, 7.0
    found = find_suspects(shapes)
    assert found[:3] == [Suspect(2, "mirrored"), Suspect(2, "swapped", (1, 8)), Suspect(5, "outlier", (4,))]
    assert (found[-1].index, found[-1].kind) == (9, "outlier")
    assert found[1].describe("a.jpg", "abcdefghijkl") == "a.jpg: landmarks b and i seem to be swapped"
