import base64
import io
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from browser import chromium_page
from PIL import Image
from scipy.spatial import ConvexHull

from fewmark.data.scheme import Scheme, Surface
from fewmark.data.specimen import Specimen
from fewmark.demo.leaves import SCHEME, draw_leaf
from fewmark.geometry.mesh import Mesh
from fewmark.image.mesh_files import save_mesh
from fewmark.locator import REASONS
from fewmark.report import fits
from fewmark.report.fits import write_report
from fewmark.report.next_steps import Run, next_steps

RAYS = np.random.default_rng(0).normal(size=(400, 3))
RAYS = np.vstack([RAYS, -RAYS]) / np.tile(np.linalg.norm(RAYS, axis=1), 2)[:, None]
TRIANGLES = ConvexHull(RAYS).simplices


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
    both = content(tmp_path / "page.html")[1]["spots"]
    view, whole = both["panels"][0], both["whole"]
    assert np.array(whole["box"]) * 2700 / whole["size"][0] == pytest.approx(np.array([(180, 80), (2420, 1820)]), abs=4)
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
    (empty,) = views["empty"]["panels"]
    assert empty["size"] == [96, 96] and not empty["marks"] and "whole" not in views["empty"]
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


def test_a_doubt_about_the_whole_fit_is_said_once_and_marks_no_point(tmp_path, leaf):
    specimen = replace(located("a", *leaf, doubtful=17), reasons=("imprecise",) * 2 + ("hidden",) + ("imprecise",) * 14)
    write_report([specimen], tmp_path / "page.html")
    assert [mark[0] for mark in content(tmp_path / "page.html")[1]["a"]["panels"][0]["marks"] if mark[4]] == [2]
    with chromium_page() as page:
        page.goto((tmp_path / "page.html").as_uri())
        assert page.locator(".reason").all_text_contents() == [REASONS["imprecise"], f"tip: {REASONS['hidden']}"]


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
    scheme = replace(Scheme.numbered(800), surfaces=(Surface(TRIANGLES, 1),))
    points = RAYS * semi_axes + volume.TransformIndexToPhysicalPoint((35, 27, 22))
    specimens = [
        located("mesh", points, tmp_path / "ball.nrrd", scheme),
        located("failed", points * np.nan, tmp_path / "ball.nrrd", scheme),
    ]
    write_report(specimens, tmp_path / "page.html")
    views = content(tmp_path / "page.html")[1]
    for panel, axes in zip(views["mesh"]["panels"], [(16, 11), (16, 7), (11, 7)], strict=True):
        contour, region = contour_of(panel["lines"][0]), np.argwhere(picture_of(panel) > 128)[:, ::-1]
        per_mm = panel["bar"][0] / float(panel["bar"][1].removesuffix(" mm"))
        assert np.ptp(contour, axis=0) / per_mm == pytest.approx(np.array(axes) * 2, rel=0.03)
        assert ConvexHull(contour).volume == pytest.approx(len(region), rel=0.06)
        assert (contour.max(axis=0) + contour.min(axis=0)) / 2 == pytest.approx(region.mean(axis=0) + 0.5, abs=2.5)
    assert [panel["lines"] for panel in views["failed"]["panels"]] == [[], [], []]


def contour_of(line):
    return np.array(line["path"].replace("M", " ").split(), float).reshape(-1, 2)


@pytest.fixture
def spots(tmp_path):
    """A volume with a bright spot at each of twelve points."""
    sitk = pytest.importorskip("SimpleITK")
    points = np.random.default_rng(0).uniform(5, 55, (12, 3))
    distances = np.linalg.norm(np.indices((60,) * 3)[::-1].T[..., None, :] - points, axis=-1).min(axis=-1).T
    sitk.WriteImage(sitk.GetImageFromArray((distances < 3) * np.uint8(255)), tmp_path / "spots.nrrd")
    return points, tmp_path / "spots.nrrd"


def test_every_landmark_in_a_volume_lies_on_some_slice(tmp_path, spots):
    points, volume = spots
    write_report([located("spots", points, volume, Scheme.numbered(12))], tmp_path / "page.html")
    panels = content(tmp_path / "page.html")[1]["spots"]["panels"]
    shown = [(panel, *mark[:3]) for panel in panels for mark in panel["marks"] if not mark[5]]
    assert {index for _, index, _, _ in shown} == set(range(12)) and len(panels) < 9
    assert all(picture_of(panel)[int(y), int(x)] > 200 for panel, _, x, y in shown)
    towards = dict(zip("LPSRAI", np.vstack([np.eye(3), -np.eye(3)])))
    for panel in panels[:3]:
        places = np.array(sorted(panel["marks"]))[:, 1:3]
        expected = points @ np.array([towards[panel["sides"][1]], towards[panel["sides"][3]]]).T
        assert np.corrcoef(places.T, expected.T).diagonal(2) == pytest.approx([1, 1], abs=1e-4)


def test_every_label_is_cut_in_every_plane(tmp_path, spots):
    centres, volume = spots
    surfaces = tuple(Surface(TRIANGLES + 800 * index, index + 1) for index in range(12))
    points = (centres[:, None] + RAYS * np.linspace(0.3, 4, 12)[:, None, None]).reshape(-1, 3)
    scheme = replace(Scheme.numbered(len(points)), surfaces=surfaces)
    write_report([located("balls", points, volume, scheme)], tmp_path / "page.html")
    panels = content(tmp_path / "page.html")[1]["balls"]["panels"]
    assert len({(panel["caption"], line["label"]) for panel in panels for line in panel["lines"]}) == 3 * 12


@pytest.mark.parametrize("faces", [TRIANGLES, TRIANGLES[:0]], ids=["mesh", "cloud"])
def test_a_mesh_is_shown_with_the_points_that_face_the_eye(tmp_path, faces):
    pytest.importorskip("trimesh")
    turn, semi_axes = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0], np.array([16, 11, 7])
    save_mesh(Mesh(RAYS * semi_axes @ turn + 50, faces), tmp_path / "egg.ply")
    points = np.vstack([np.eye(3), -np.eye(3), np.zeros(3)]) * semi_axes @ turn + 50
    egg = located("egg", points, tmp_path / "egg.ply", Scheme.numbered(7))
    write_report([egg, replace(egg, name="failed", points=points * np.nan)], tmp_path / "page.html")
    views = content(tmp_path / "page.html")[1]
    assert len(views["failed"]["panels"]) == 6
    panels = views["egg"]["panels"]
    if len(faces):
        per_unit = panels[0]["bar"][0] / float(panels[0]["bar"][1].split()[0])
        areas = [(picture_of(panel) > 40).sum() / per_unit**2 for panel in panels]
        assert areas == pytest.approx(np.repeat([16 * 11, 16 * 7, 11 * 7], 2) * np.pi, rel=0.04)
    top, bottom = ({mark[0]: mark[5] for mark in panel["marks"]} for panel in panels[:2])
    assert top.keys() ^ bottom.keys() == {2, 5} and top[6] == bottom[6] == 1


def test_the_next_command_survives_a_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("-my $(photos)/a").mkdir(parents=True)
    run = Run(Path("it's.fewmark"), [Path("-my $(photos)/a"), Path("-my $(photos)/b.jpg")], Path("out/found.csv"))
    assert shlex.split(next_steps(run, 2)[1]) == [
        *("fewmark", "label", "./-my $(photos)", "--from", "out/found.csv", "--from", "it's.fewmark"),
        *("-o", "out/found.corrected.csv"),
    ]
    assert shlex.split(next_steps(run, 2, Path("out"))[1])[2:5] == ["../-my $(photos)", "--from", "found.csv"]
    assert "found.tps" not in next_steps(replace(run, output=Path("found.tps")), 2)[1]


def test_the_page_in_chromium(tmp_path, leaf, monkeypatch):
    monkeypatch.setitem(fits.PICTURES, 2, 70)
    points, image = leaf
    odd = "</script><img src=x onerror=alert(1)> {{ 7*7 }} & \"é'.png"
    scheme = replace(SCHEME, names=("<b>stalk</b>", *SCHEME.names[1:]))
    specimens = [located(f"leaf{i:05}.png", points, image, scheme) for i in range(9_998)]
    specimens += [located(odd, points, image, scheme, doubtful=5), located("bad.png", points * np.nan, None, scheme)]
    run = Run(tmp_path / "<i>.fewmark", [tmp_path / "photos"], tmp_path / "found.csv")
    (tmp_path / "photos").mkdir()
    write_report(specimens, tmp_path / "page.html", run=run)
    assert str(tmp_path) not in (tmp_path / "page.html").read_text(encoding="utf-8")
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
        assert "from photos, searched with <i>.fewmark" in page.text_content("#source")
        assert page.text_content("#next code").startswith("fewmark label photos --from found.csv --from '<i>.fewmark'")

        page.click("#fits figure")
        assert page.locator("dialog circle.rim:visible").count() == 3
        assert "<b>stalk</b>" in page.locator("dialog text:visible").all_text_contents()
        width = page.locator("dialog .frame image").bounding_box()["width"]
        page.keyboard.press("+")
        assert page.locator("dialog .frame image").bounding_box()["width"] == pytest.approx(1.6 * width, rel=0.01)
        page.keyboard.press("h")
        assert page.locator("circle:visible").count() == 0
        page.go_back()
        page.wait_for_selector("dialog", state="hidden")

        page.goto("about:blank")
        page.go_back()
        assert names.all_text_contents() == [odd] and not page.is_checked("#overlays")
        assert page.text_content("[aria-pressed=true]") == "check 1"
        page.set_viewport_size({"width": 390, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert not page.errors and page.locator("img").count() == 0
        assert {url for url in requests if not url.startswith("data:")} == {page.url}
