import numpy as np
import pytest
from scipy.ndimage import map_coordinates, median_filter

from fewmark.demo.leaves import SCHEME, draw_leaf, draw_tray


def leaf(seed=0, **options):
    return draw_leaf(np.random.default_rng(seed), **options)


def centred(points):
    return points - points.mean(axis=0)


def test_a_seed_gives_one_picture():
    assert np.array_equal(leaf(3)[0], leaf(3)[0]) and not np.array_equal(leaf(3)[0], leaf(4)[0])


@pytest.mark.parametrize("seed", range(4))
def test_the_forks_lie_on_the_pale_midrib(seed):
    pixels, points = leaf(seed, size=200, angle=97 * seed, mirrored=seed % 2)
    forks = points[[name.startswith("fork") for name in SCHEME.names]].T[::-1]
    assert (map_coordinates(pixels - median_filter(pixels, 15).astype(float), forks, order=1) > 20).all()


def test_pose_arguments_move_the_same_leaf():
    upright = centred(leaf(angle=0, scale=1)[1])
    assert centred(leaf(angle=90, scale=0.5)[1]) == pytest.approx(upright[:, ::-1] * (-0.5, 0.5))
    assert centred(leaf(angle=0, scale=1, mirrored=True, size=512)[1]) == pytest.approx(upright * (-2, 2))


@pytest.mark.parametrize("count", [0, 1, 4, 5])
def test_trays(count):
    pixels, points = draw_tray(np.random.default_rng(0), count, size=96)
    assert points.shape == (count, len(SCHEME.names), 2)
    assert len({tuple(centre // 96) for centre in points.mean(axis=1)}) == count
    assert ((points > 0) & (points < len(pixels))).all()
