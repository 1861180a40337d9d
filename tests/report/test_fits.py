import base64
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from browser import chromium_page
from PIL import Image
from scipy.spatial import ConvexHull

from fewmark.data.scheme import Scheme, Surface
from fewmark.data.specimen import Specimen
from fewmark.demo.leaves import SCHEME, draw_leaf
from fewmark.report import fits
from fewmark.report.fits import write_report


def located(name, points, image, scheme=SCHEME, radius=2.0, doubtful=0):
    n = len(points)
    statuses = ("failed",) * n if np.isnan(points).all() else ("check",) * doubtful + ("ok",) * (n - doubtful)
    return Specimen(name, points, scheme, image, radius=np.full(n, radius), statuses=statuses)


def content(page):
    """The names in the page's order, and each name's view."""
    text = page.read_text(encoding="utf-8")
    rows = json.loads(re.search(r"^const ROWS = (.*);$", text, re.M)[1])
    views = {int(key): json.loads(view) for key, view in re.findall(r"^VIEWS.set\((\d+), (.*)\);$", text, re.M)}
    return [row[1] for row in rows], {row[1]: views[row[0]] for row in rows if row[0] in views}


def picture_of(view):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(view["picture"].split(",")[1]))).convert("L"), float)


@pytest.fixture
def leaf(tmp_path):
    pixels, points = draw_leaf(np.random.default_rng(0), size=96)
    Image.fromarray(pixels).save(tmp_path / "leaf.png")
    return points, tmp_path / "leaf.png"


@pytest.mark.parametrize(("ending", "orientation"), [("png", 1), ("jpg", 1), ("jpg", 6), ("tif", 1)])
def test_marks_lie_on_what_they_mark(tmp_path, ending, orientation):
    points = np.array([(500.0, 400), (2100, 700), (900, 1500)])
    pixels = np.zeros((1900, 2700), np.uint8)
    for x, y in points.astype(int):
        pixels[y - 10 : y + 11, x - 10 : x + 11] = 255
    exif, path = Image.Exif(), tmp_path / f"spots.{ending}"
    exif[274] = orientation
    stored = np.rot90(pixels) if orientation == 6 else pixels.astype(np.uint16) * 16 if ending == "tif" else pixels
    Image.fromarray(stored).save(path, **{"exif": exif} if ending == "jpg" else {})
    write_report([located("spots", points, path, Scheme.numbered(3), radius=100)], tmp_path / "page.html")
    view = content(tmp_path / "page.html")[1]["spots"]
    bright, marks = np.argwhere(picture_of(view) > 128)[:, ::-1] + 0.5, np.array(sorted(view["marks"]))
    for mark in marks[:, 1:3]:
        assert bright[np.linalg.norm(bright - mark, axis=1) < 20].mean(axis=0) == pytest.approx(mark, abs=0.8)
    assert marks[0, 3] / (marks[1, 1] - marks[0, 1]) == pytest.approx(100 / 1600, rel=0.01)


def test_most_doubtful_first_and_unreadable_images_say_so(tmp_path, leaf):
    points, image = leaf
    (tmp_path / "broken.jpg").write_text("not a picture")
    specimens = [
        located("sure", points, image, radius=1),
        located("one doubt", points, image, doubtful=1),
        located("wide", points, image, radius=5),
        located("broken", points * np.nan, tmp_path / "broken.jpg"),
        located("gone", points * np.nan, tmp_path / "gone.jpg"),
        located("empty", points * np.nan, image),
        located("three doubts", points, image, doubtful=3),
    ]
    write_report(iter(specimens), tmp_path / "page.html")
    order, views = content(tmp_path / "page.html")
    assert order == ["broken", "gone", "empty", "three doubts", "one doubt", "wide", "sure"]
    assert all(views[name]["problem"].startswith("Unreadable") for name in ("broken", "gone"))
    assert views["empty"]["size"] == [96, 96] and not views["empty"]["marks"]
    assert str(tmp_path) not in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_scarce_pictures_go_to_the_most_doubtful_of_each_status(tmp_path, leaf, monkeypatch):
    monkeypatch.setitem(fits.PICTURES, 2, 10)
    points, image = leaf
    specimens = [located(f"failed{i}", points * np.nan, image) for i in range(50)]
    specimens += [located(f"ok{i}", points, image, radius=i) for i in range(50)]
    specimens += [located(f"check{i}", points, image, radius=i, doubtful=1) for i in range(50)]
    write_report(specimens, tmp_path / "page.html")
    order, views = content(tmp_path / "page.html")
    assert len(order) == 150
    assert set(views) == {"failed0", "failed1", "ok49", "ok48", *(f"check{i}" for i in range(44, 50))}


def test_nothing_to_report(tmp_path):
    write_report([], tmp_path / "page.html")
    assert content(tmp_path / "page.html") == ([], {})


@pytest.mark.parametrize("direction", [(1, 0, 0, 0, 1, 0, 0, 0, 1), (0, 0, -1, 0.6, -0.8, 0, 0.8, 0.6, 0)])
def test_contours_follow_an_ellipsoid_on_any_grid(tmp_path, direction):
    sitk = pytest.importorskip("SimpleITK")
    semi_axes, spacing = np.array([16.0, 11, 7]), np.array([0.6, 0.8, 1.0])
    offsets = (np.indices((44, 54, 70))[::-1].T - (35, 27, 22)) * spacing @ np.reshape(direction, (3, 3)).T
    volume = sitk.GetImageFromArray((np.linalg.norm(offsets / semi_axes, axis=-1).T < 1) * np.int16(900))
    volume.SetSpacing(spacing), volume.SetDirection(direction), volume.SetOrigin((5, -40, 100))
    sitk.WriteImage(volume, tmp_path / "ball.nrrd")
    rays = np.random.default_rng(0).normal(size=(400, 3))
    rays = np.vstack([rays, -rays]) / np.tile(np.linalg.norm(rays, axis=1), 2)[:, None]
    scheme = replace(Scheme.numbered(800), surfaces=(Surface(ConvexHull(rays).simplices, 1),))
    points = rays * semi_axes + volume.TransformIndexToPhysicalPoint((35, 27, 22))
    specimens = [
        located("mesh", points, tmp_path / "ball.nrrd", scheme),
        located("points", points, tmp_path / "ball.nrrd", Scheme(scheme.names), doubtful=1),
        located("failed", points * np.nan, tmp_path / "ball.nrrd", scheme),
    ]
    write_report(specimens, tmp_path / "page.html")
    views = content(tmp_path / "page.html")[1]
    bright, side = picture_of(views["mesh"]) > 128, views["mesh"]["size"][1]
    for place, (line, axes) in enumerate(zip(views["mesh"]["lines"], [(16, 11), (16, 7), (11, 7)], strict=True)):
        contour = np.array(line["path"].replace("M", " ").split(), float).reshape(-1, 2) - (place * side, 0)
        region = np.argwhere(bright[:, place * side : (place + 1) * side])[:, ::-1]
        assert np.ptp(contour, axis=0) == pytest.approx(np.array(axes) * 2 * side / 41.6, rel=0.03)
        assert ConvexHull(contour).volume == pytest.approx(len(region), rel=0.06)
        assert (contour.max(axis=0) + contour.min(axis=0)) / 2 == pytest.approx(region.mean(axis=0) + 0.5, abs=2)
    x, y, z = rays[0] * semi_axes * side / 41.6
    expected = np.array([(x, y), (x + side, -z), (y + 2 * side, -z)]) + side / 2
    assert np.array([mark[1:3] for mark in views["points"]["marks"] if mark[4]]) == pytest.approx(expected, abs=1)
    assert views["failed"]["picture"] and not views["failed"]["lines"]


def test_the_page_in_chromium(tmp_path, leaf, monkeypatch):
    monkeypatch.setitem(fits.PICTURES, 2, 70)
    points, image = leaf
    odd = "</script><img src=x onerror=alert(1)> {{ 7*7 }} & \"é'.png"
    scheme = replace(SCHEME, names=("<b>stalk</b>", *SCHEME.names[1:]))
    specimens = [located(f"leaf{i:05}.png", points, image, scheme) for i in range(9_998)]
    specimens += [located(odd, points, image, scheme, doubtful=1), located("bad.png", points * np.nan, None, scheme)]
    write_report(specimens, tmp_path / "page.html")
    with chromium_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        names = page.locator("#fits .name")
        assert names.all_text_contents()[:3] == ["bad.png", odd, "leaf00000.png"]
        assert page.text_content("#range").endswith("60 of 10,000") and names.count() == 60
        page.click("#later")
        assert names.first.text_content() == "leaf00058.png"
        page.fill("#search", "LEAF0999")
        assert names.count() == 8
        page.fill("#search", "")
        page.click("button[value=check]")
        assert names.all_text_contents() == [odd]
        page.click("#fits figure")
        assert page.locator("dialog circle:visible").count() == 17
        assert page.locator("dialog text:visible").all_text_contents() == ["<b>stalk</b>"]
        page.keyboard.press("Escape")
        page.uncheck("#radii")
        assert page.locator("circle:visible").count() == 0
        assert not page.errors and page.locator("img").count() == 0
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
