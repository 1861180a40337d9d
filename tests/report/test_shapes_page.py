import numpy as np
import pytest
from browser import chromium_page
from populations import population
from scipy.spatial import ConvexHull, Delaunay

from fewmark import Scheme, Specimen
from fewmark.analysis import analyse
from fewmark.data.scheme import Curve, Surface
from fewmark.geometry.warp import warp
from fewmark.report.shapes import write_report
from fewmark.report.shapes_marks import views

MARKUP = "</script><b id='broken'>a&b ü"


@pytest.fixture(scope="module")
def page():
    with chromium_page() as page:
        yield page
        assert page.errors == []


def opened(page, tmp_path, result):
    write_report(result, tmp_path / "report.html", ["found.csv"], ["wings.fewmark"])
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


def test_a_specimen_is_found_by_name_by_key_and_by_the_pointer(page, tmp_path):
    shapes = population()
    shapes[7, [2, 5]] = shapes[7, [5, 2]]
    result = analyse(shapes, covariates={"sex": list("fm" * 10)}, test="sex")
    page.set_viewport_size({"width": 1280, "height": 720})
    opened(page, tmp_path, result)
    assert page.inner_text("#source") == "From found.csv, located with the model wings.fewmark."
    assert page.inner_text("#legend b") == "sex" and "Residuals" in page.inner_text("#anova")
    page.get_by_label("Find a specimen").fill("8")
    assert page.inner_text("#picked") == "8 · m · suspect"
    page.get_by_label("Find a specimen").fill("nobody")
    page.locator("#scores").press("ArrowRight")
    first = result.components.scores[:, 0].argmin()
    assert page.inner_text("#picked").startswith(f"{first + 1} ")

    picture(page, "scores")
    x, y = page.evaluate("scorePlaces[7]")
    page.locator("#scores").hover(position={"x": x, "y": y})
    plot, tip = (page.locator(name).bounding_box() for name in ("#scores", "#tip"))
    assert page.inner_text("#tip").startswith("8 ") and abs(tip["y"] - plot["y"] - y) < 50 and 0 <= tip["y"] < 690
    ring = "([x, y]) => [...byId('scores').getContext('2d').getImageData(x - 8, y - 1, 2, 2).data]"
    assert (np.abs(np.reshape(page.evaluate(ring, [x, y]), (4, 4))[:, :3] - [179, 38, 30]).max(axis=1) < 40).any()


def test_controls_follow_the_view_after_back_and_fit_a_phone_and_paper(page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    opened(page, tmp_path, analyse(population(), covariates={"a long title " * 4: list("fm" * 10)}, test="size"))
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("getComputedStyle(byId('mode')).objectFit") == "contain"
    page.select_option("#across", label="PC3")
    page.locator("#pc2").fill("2")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_function("() => +byId('across').value === state.axes[0] && +byId('pc2').value === state.weights[1]")
    page.set_viewport_size({"width": 1280, "height": 900})


@pytest.mark.parametrize("side", [1, -1])
def test_an_open_surface_is_first_seen_from_its_convex_side(side):
    flat = np.random.default_rng(0).uniform(-1, 1, (30, 2))
    dome = np.column_stack([flat, -side * np.sum(flat**2, axis=1)])
    scheme = Scheme(Scheme.numbered(30).names, surfaces=(Surface(Delaunay(flat).simplices),))
    result = analyse([Specimen(str(height), dome * [1, 1, height], scheme) for height in (1, 1.1)])
    assert views(result)[0][2] @ [0, 0, side] > 0.9
