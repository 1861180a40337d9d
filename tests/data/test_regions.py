import numpy as np
import pytest
import trimesh
from matplotlib.path import Path

from fewmark.data.regions import measure, normals, rasterise, write_mesh
from fewmark.data.scheme import Curve, Scheme, Surface
from fewmark.image.grid import Image

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
SPHERE = trimesh.creation.icosphere(3)
BALL = Scheme(Scheme.numbered(len(SPHERE.vertices)).names, (), (Surface(np.array(SPHERE.faces), 3),))


def outlined(*curves):
    return Scheme(Scheme.numbered(1 + max(max(curve.indices) for curve in curves)).names, curves)


@pytest.mark.parametrize("seed", range(5))
def test_polygons_agree_with_matplotlib_even_off_the_edge(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 15, endpoint=False)
    points = rng.uniform(5, 30, (15, 1)) * np.column_stack([np.cos(angles), np.sin(angles)]) + 20
    found = rasterise(outlined(Curve(tuple(range(15)), True)), points, Image(np.zeros((35, 45)), np.eye(3)))
    assert np.array_equal(found.ravel(), Path(points).contains_points(np.argwhere(np.ones((35, 45)))[:, ::-1]))


@pytest.mark.parametrize("hand", [1, -1])
def test_a_ball_on_a_sheared_grid(hand):
    affine = np.array([[0, 0.06, 0.01, -1.5], [-0.05, 0, 0, 1.1], [0.01, 0, 0.1, -1], [0, 0, 0, 1]])
    like, points = Image(np.zeros((25, 50, 40)), affine), SPHERE.vertices * [hand, 1, 1]
    radii = np.linalg.norm(like.to_coordinates(np.moveaxis(np.indices((25, 50, 40))[::-1], 0, -1)), axis=-1)
    found = rasterise(BALL, points, like)
    assert (found[radii < 0.99] == 3).all() and not found[radii > 1].any()
    assert measure(BALL, points) == {3: pytest.approx(SPHERE.volume)}
    assert np.allclose(normals(BALL, points), points, atol=0.02)


def test_vertices_on_grid_lines_leave_no_streak():
    box = trimesh.creation.box((4, 4, 4)).subdivide()
    scheme = Scheme((), (), (Surface(np.array(box.faces)),))
    assert rasterise(scheme, box.vertices + 4, Image(np.zeros((9, 9, 9)), np.eye(4))).sum() == 64


def test_holes_missing_points_and_regions_off_the_grid():
    scheme = outlined(Curve((0, 1, 2, 3), True, 5), Curve((7, 6, 5, 4), True, 5))
    like = Image(np.zeros((20, 20)), np.eye(3))
    for second, area in ((SQUARE * 4 + 3.5, 84), (SQUARE * 4 + 13.5, 116)):
        points = np.concatenate([SQUARE * 10 + 0.5, second])
        assert measure(scheme, points) == {5: area} and (rasterise(scheme, points, like) == 5).sum() == area
    assert not rasterise(scheme, points * np.nan, like).any() and not rasterise(scheme, points + 99, like).any()


def test_normals_point_outwards_either_way_round():
    points = np.concatenate([SQUARE, [[9, 9]]])
    for order in ((0, 1, 2, 3), (3, 2, 1, 0)):
        found = normals(Scheme(tuple("abcde"), (Curve(order, True),)), points)
        assert np.allclose(found[:4], (SQUARE - 0.5) * 2**0.5) and np.isnan(found[4]).all()


@pytest.mark.parametrize("ending", ["ply", "stl", "obj", "off"])
def test_a_mirrored_mesh_is_written_right_side_out(tmp_path, ending):
    write_mesh(BALL, SPHERE.vertices * [-2, 1, 1], tmp_path / f"a.{ending}")
    assert trimesh.load(tmp_path / f"a.{ending}").volume == pytest.approx(2 * SPHERE.volume, rel=1e-5)
