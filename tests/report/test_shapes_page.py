import numpy as np
import pytest
from browser import chromium_page
from populations import population
from scipy.spatial import ConvexHull

from fewmark import Scheme, Specimen
from fewmark.analysis import analyse
from fewmark.data.scheme import Curve, Surface
from fewmark.geometry.warp import warp
from fewmark.report.shapes import write_report

MARKUP = "</script><b id='broken'>a&b ü"


@pytest.fixture(scope="module")
def page():
    with chromium_page() as page:
        yield page
        assert page.errors == []


def opened(page, tmp_path, result):
    write_report(result, tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())


def picture(page, name):
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.evaluate("name => document.getElementById(name).toDataURL()", name)


def test_sliders_bend_the_grid_and_a_click_shows_a_specimen(page, tmp_path):
    shapes = population()
    shapes[3, :, 0] *= -1
    scheme = Scheme.numbered(12)
    specimens = [Specimen(f"{number}{MARKUP}", shape, scheme) for number, shape in enumerate(shapes)]
    result = analyse(specimens, groups=[MARKUP, None] * 10, curves=[Curve((0, 1, 2), True)], reflect=True)
    opened(page, tmp_path, result)
    still = picture(page, "mode")
    page.locator("#pc2").fill("2")
    assert picture(page, "mode") != still
    nodes, moved = page.evaluate("[data.grid.nodes, displaced(data.grid.nodes, data.grid.modes)]")
    expected = warp(np.array(nodes), result.components.mean, result.components.shape_at(1, 2))
    np.testing.assert_allclose(moved, expected, atol=1e-4)

    page.locator("#scores").click(position=dict(zip("xy", page.evaluate("scorePlaces[6]"))))
    assert page.inner_text("#picked") == f"6{MARKUP} · {MARKUP}"
    np.testing.assert_allclose(page.evaluate("displaced(data.mean, data.modes)"), result.coordinates[6], atol=2e-3)
    assert f"3{MARKUP}: is a mirror image" in page.inner_text("#suspects")
    assert page.locator("#broken").count() == 0

    page.get_by_label("Play PC1").click()
    assert picture(page, "mode") != picture(page, "mode")
    before = picture(page, "scores")
    page.select_option("#across", label="PC3")
    assert picture(page, "scores") != before


def test_a_solid_turns(page, tmp_path):
    shapes = population(dimensions=3)
    scheme = Scheme(Scheme.numbered(12).names, surfaces=(Surface(ConvexHull(shapes[0]).simplices),))
    opened(page, tmp_path, analyse([Specimen(str(number), shape, scheme) for number, shape in enumerate(shapes)]))
    before = picture(page, "mode"), picture(page, "cloud")
    page.locator("#mode").drag_to(page.locator("#mode"), target_position={"x": 30, "y": 30})
    assert picture(page, "mode") != before[0] and picture(page, "cloud") != before[1]
    turn = np.array(page.evaluate("state.turn"))
    np.testing.assert_allclose(turn @ turn.T, np.eye(3), atol=1e-9)
    assert np.linalg.det(turn) > 0


def test_two_specimens_give_a_page_with_one_mode(page, tmp_path):
    opened(page, tmp_path, analyse(population(2, points=3)))
    picture(page, "scores")
    assert page.locator(".slider").count() == 1
    assert page.errors == []
