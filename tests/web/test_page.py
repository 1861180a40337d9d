"""The page in Chromium, against the real command."""

import re
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from browser import chromium_page
from labelling.blobs import blob_folder, distances, roughly
from labelling.leaves import NAMES, leaf_folder, write_predictions, write_truth

from fewmark import formats

expect = pytest.importorskip("playwright.sync_api").expect
PATIENCE = 300_000  # ms: the first training may compile its kernels
PRESS_ON_ARRIVAL = """() => new MutationObserver((_, observer) => {
    const veil = document.querySelector("#veil");
    if (!veil.hidden || document.querySelector("#title").textContent === "4.png") return;
    observer.disconnect();
    veil.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
}).observe(document.body, { attributes: true, subtree: true })"""
MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def server(folder, *options):
    """Yield the printed address; the end is always a `kill -9`."""
    command = [sys.executable, "-m", "fewmark", "label", str(folder), "--no-browser", "--no-pretrained", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def visit(page, address):
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    page.emulate_media(reduced_motion="reduce")
    page.goto(address)
    expect(page.locator("#title")).not_to_be_empty()
    return settled(page)


def settled(page):
    """Wait until all is saved and drawn, and return the open image's name."""
    page.evaluate("new Promise(requestAnimationFrame)")
    expect(page.locator("#saved")).to_have_text("Saved")
    expect(page.locator("#veil")).to_be_hidden()
    return page.inner_text("#title")


def fitted_to_window(page, point):
    """Where a pixel of a 256 x 256 image is on the screen, when the whole image is shown."""
    box = page.locator("#stage").bounding_box()
    centre = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    return (centre + (np.asarray(point) - 127.5) * min(box["width"], box["height"]) / 256).tolist()


def dots(page, selector=".mark .dot"):
    """Centres on the screen. They are found and measured in one call, as the overlay may be redrawn between two."""
    script = """selector => [...document.querySelectorAll(selector)].map(dot => dot.getBoundingClientRect())
        .map(box => [box.x + box.width / 2, box.y + box.height / 2])"""
    return np.array(page.evaluate(script, selector))


def test_label_from_nothing_correct_a_proposal_and_find_it_all_after_a_kill(tmp_path):
    leaves = leaf_folder(tmp_path / "leaves", 4)
    count = len(leaves.truth["1.png"])
    with chromium_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        with server(leaves.folder) as address:
            first = visit(page, address)
            for point in leaves.truth[first]:
                page.mouse.click(*fitted_to_window(page, point))
            page.keyboard.press("j")
            page.keyboard.press("t")
            page.get_by_label("Name of the landmark").fill(MARKUP)
            page.keyboard.press("Enter")
            page.keyboard.press("c")
            for index in (0, 1, 2, 0):
                page.mouse.click(*fitted_to_window(page, leaves.truth[first][index]))
            page.keyboard.press("Enter")

            expect(page.locator("#state")).to_have_text("Proposal")
            second = settled(page)
            page.keyboard.press("0")
            page.mouse.dblclick(*fitted_to_window(page, (5, 5)))
            settled(page)
            expect(page.locator(".mark.placed")).to_have_count(0)
            proposed, target = dots(page), leaves.truth[second][4] + (7, 0)
            page.mouse.move(*proposed[4])
            page.mouse.down()
            with page.expect_response("**/api/refit"):
                page.mouse.move(*fitted_to_window(page, target), steps=3)
            expect(page.locator("#magnifier")).to_be_visible()
            page.mouse.up()
            settled(page)
            assert np.delete(np.abs(dots(page) - proposed), 4, axis=0).max() > 0.1
            page.get_by_role("button", name="Accept").click()
            expect(page.locator("#count")).to_have_text("2 of 4")

            third = settled(page)
            page.keyboard.press("j")
            page.keyboard.press("m")
            settled(page)
            assert page.errors == []
            assert all(url.startswith(address.partition("?")[0]) for url in requests)
        expect(page.locator("#saved")).to_contain_text("Stopped")

        with server(leaves.folder) as address:
            assert visit(page, address) == third
            expect(page.locator("#count")).to_have_text("2 of 4")
            expect(page.locator("#landmarks .missing")).to_have_count(1)
            page.locator("#images").get_by_text(second).click()
            expect(page.locator("#state")).to_have_text("Accepted")
            expect(page.locator(".mark.accepted")).to_have_count(count - 1)
            expect(page.locator("#landmarks li").first).to_have_text(MARKUP)
            expect(page.locator("#landmarks img")).to_have_count(0)

    saved = {one.name: one for one in formats.read(leaves.folder / "landmarks.csv")}
    assert np.abs(saved[first].points - leaves.truth[first]).max() < 0.35
    assert np.abs(saved[second].points[4] - target).max() < 0.35
    assert saved[second].sources == ("accepted",) * 4 + ("placed",) + ("accepted",) * (count - 5)
    assert [(curve.indices, curve.closed) for curve in saved[first].scheme.curves] == [((0, 1, 2), True)]


def test_the_keyboard_alone_places_nudges_measures_and_undoes(tmp_path):
    leaves = leaf_folder(tmp_path / "leaves", 1)
    (leaves.folder / "1.png").rename(leaves.folder / "a&b #1 %20.png")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        settled(page)
        return formats.read(leaves.folder / "landmarks.unfinished.csv")[0]

    with chromium_page() as page, server(leaves.folder) as address:
        assert visit(page, address) == "a&b #1 %20.png"
        step = 10 / (fitted_to_window(page, (1, 0))[0] - fitted_to_window(page, (0, 0))[0])
        placed = press("Shift+ArrowRight", "Space").points
        assert placed[0] == pytest.approx([127.5 + step, 127.5], abs=0.01)
        assert press("v", "Shift+ArrowDown").points[0] == pytest.approx([127.5 + step, 127.5 + step], abs=0.01)

        page.keyboard.press("z")
        expect(page.get_by_role("button", name="Redo")).to_be_enabled()
        assert np.array_equal(press().points, placed)

        press("r", "ArrowUp", "Space", *["Shift+ArrowLeft"] * 5, "Space")
        page.keyboard.type("2,5 cm")
        page.keyboard.press("Enter")
        expect(page.locator("#scale")).to_have_text(re.compile("cm per pixel"))
        assert press().scale == pytest.approx(2.5 / (5 * step), rel=2e-3)

        place = press("a", "Shift+ArrowUp") and page.inner_text("#place")
        guide = dots(page, ".guide")
        press("+", "+")
        assert dots(page, ".guide") == pytest.approx(guide, abs=0.01)
        assert page.inner_text("#place").partition("·")[0] == place.partition("·")[0]
        assert page.inner_text("#place") != place
        assert page.errors == []


def keys(page, *names):
    """At a person's pace, and then until all is saved."""
    settled(page)
    for name in names:
        page.keyboard.press(name)
        page.wait_for_timeout(30 if len(name) > 1 else 310)
    return settled(page)


def drag(page, *places):
    page.mouse.move(*places[0])
    page.mouse.down()
    for place in places[1:]:
        page.mouse.move(*place)
    page.mouse.up()
    settled(page)


def test_slips_leave_accepted_work_alone_and_the_export_says_what_it_holds(tmp_path):
    leaves = leaf_folder(tmp_path / "leaves", 5)
    table = leaves.folder / "landmarks.csv"
    start = ["--from", write_truth(leaves, ["1.png"], tmp_path / "first.csv")]
    start += ["--from", write_predictions(leaves, tmp_path / "found.csv", doubtful=["4.png"])]
    with chromium_page() as page, server(leaves.folder, *start) as address:
        assert visit(page, address) == "4.png"
        expect(page.locator("#images li").first).to_have_text("4.pnghidden")
        expect(page.locator("#hint")).to_contain_text("may be covered")

        # The second press comes as the next image does, however slow the computer.
        page.evaluate(PRESS_ON_ARRIVAL)
        page.keyboard.press("Enter")
        expect(page.locator("#title")).not_to_have_text("4.png")
        expect(page.get_by_role("button", name="Accept")).to_be_enabled()
        settled(page)
        expect(page.locator("#count")).to_have_text("2 of 5")
        page.get_by_role("button", name="Back").click()
        expect(page.locator("#title")).to_have_text("4.png")

        accepted = table.read_bytes()
        keys(page, "0")
        page.mouse.dblclick(*fitted_to_window(page, (5, 5)))
        keys(page, "x", "Enter", "j", "m", "Enter")
        page.mouse.dblclick(*fitted_to_window(page, (5, 5)))
        page.keyboard.type("vibrissa\n")
        keys(page, "Escape", "c")
        for place in dots(page)[:3]:
            page.mouse.click(*place)
        keys(page, "z", "Escape", "Escape")
        expect(page.locator("#state")).to_have_text("Accepted")
        assert table.read_bytes() == accepted
        assert len(formats.read(table)[0].scheme.curves) == 0

        drag(page, dots(page)[0], dots(page)[0] + (2, 0))
        expect(page.locator("#toast")).to_contain_text(f"Changed accepted work: move landmark {NAMES[0]}")
        keys(page, "z")
        assert table.read_bytes() == accepted

        keys(page, "a")
        place = np.array(fitted_to_window(page, leaves.truth["4.png"].mean(axis=0) + np.array([12, 0])))
        drag(page, place, place + np.array([4, 3]))
        page.locator("#white").click()
        keys(page, "Shift+ArrowRight")
        assert dots(page)[-1] == pytest.approx(place + np.array([10, 0]), abs=1)

        keys(page, "e")
        page.get_by_label("Include predictions").uncheck()
        expect(page.locator("#written li")).to_have_text(["1 image accepted", re.compile("1 image accepted, with")])
        expect(page.locator("#left-out")).to_contain_text("3 images predicted")
        expect(page.locator("#warnings")).to_contain_text("Landmark 18 will be missing in 1 image (1.png)")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        download.value.save_as(tmp_path / "export.csv")
        assert [one.name for one in formats.read(tmp_path / "export.csv")] == ["1.png", "4.png"]

        page.locator("#images").get_by_text("1.png").click()
        expect(page.locator("#state")).to_have_text("Accepted: review")
        keys(page, "m")
        expect(page.locator("#landmarks .missing")).to_have_text("18missing")
        page.get_by_role("button", name="Restore").click()
        expect(page.locator("#landmarks .missing")).to_have_count(0)
        assert page.errors == []


def test_an_outline_is_traced_in_one_stroke_and_bent_between_its_points(tmp_path):
    blobs = blob_folder(tmp_path / "blobs", 2)
    with chromium_page() as page, server(blobs.folder) as address:
        first = visit(page, address)
        keys(page, "w")
        drag(page, *(fitted_to_window(page, point) for point in roughly(blobs.truth[first])[::3]))
        expect(page.get_by_label("Closed")).to_be_checked()
        page.keyboard.type("40\n")
        expect(page.locator("#landmarks li")).to_have_text(["1", "Outline 1, 40 points"])
        keys(page, "Enter")
        expect(page.locator("#state")).to_have_text("Proposal")
        (traced,) = formats.read(blobs.folder / "landmarks.csv")
        assert distances(traced.points, blobs.truth[first]).max() < 1

        keys(page, "0", "q")
        between, outwards = dots(page)[20:22].mean(axis=0), dots(page)[20] - dots(page).mean(axis=0)
        drag(page, between, target := between + 25 * outwards / np.linalg.norm(outwards))
        gaps = np.linalg.norm(dots(page) - np.roll(dots(page), 1, axis=0), axis=1)
        assert gaps.max() < 1.03 * gaps.min()
        assert np.linalg.norm(dots(page) - target, axis=1).min() < 0.6 * gaps.mean()

        keys(page, "q")
        edge = np.array([fitted_to_window(page, point) for point in blobs.truth[settled(page)][:2000:10]])
        page.keyboard.down("Shift")
        drag(page, *edge[(np.linalg.norm(edge - target, axis=1).argmin() + np.arange(-24, 25, 3)) % len(edge)])
        assert np.linalg.norm(dots(page) - target, axis=1).min() > 20
        assert page.errors == []
