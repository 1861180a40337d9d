import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import fewmark
from fewmark.batch import locate_each
from fewmark.demo.leaves import draw_tray

FOUND = Path("found.csv")


def error(points, truth):
    return np.linalg.norm(points - truth, axis=1).mean() / np.linalg.norm(np.ptp(truth, axis=0))


def box_row(name, points):
    return ",".join(map(str, [name, *points.min(axis=0), *points.max(axis=0)])) + "\n"


def test_nested_folders_with_repeated_names_stay_apart(cli, leaves, photos, rows):
    for site, source in (("siteA", "0.png"), ("siteB", "1.png")):
        Path("all", site).mkdir(parents=True)
        shutil.copy(photos / source, Path("all", site, "1.png"))
    done = cli("locate", leaves.model, "all", "-o", FOUND)
    assert done.code == 0 and "2 images" in done.out
    first, second = fewmark.read(FOUND)
    assert (first.name, second.name) == ("siteA/1.png", "siteB/1.png")
    assert error(first.points, leaves.truth["0.png"]) < 0.03 and error(second.points, leaves.truth["1.png"]) < 0.03
    assert all(float(row["radius"]) > 0 and row["source"] == "predicted" for row in rows(FOUND))
    assert first.scale is None
    assert not list(Path().glob("*.progress*"))


def test_a_bad_image_is_named_and_the_others_are_done(cli, leaves, photos):
    (photos / "3.png").write_bytes((photos / "3.png").read_bytes()[:500])
    done = cli("locate", leaves.model, photos, "-o", FOUND)
    assert done.code == 1 and "3.png" in done.err and "Traceback" not in done.err
    assert [(one.name, one.failed) for one in fewmark.read(FOUND)] == [(name, name == "3.png") for name in leaves.truth]


def test_nothing_found_is_a_failed_row_but_no_error(cli, leaves, photos, rows):
    PIL.Image.new("L", (256, 256), 200).save("blank.png")
    assert cli("locate", leaves.model, "blank.png", "-o", FOUND).code == 0
    assert [(row["x"], row["y"], row["status"]) for row in rows(FOUND)] == [("", "", "failed")] * 17


def test_a_tray_gives_every_specimen_and_boxes_give_one_each(cli, leaves, photos):
    pixels, truth = draw_tray(np.random.default_rng(1), 3)
    PIL.Image.fromarray(pixels).save("tray.png")
    assert cli("locate", leaves.model, "tray.png", "-o", FOUND).code == 0
    found = fewmark.read(FOUND)
    assert [one.object for one in found] == [1, 2, 3]
    assert all(min(error(one.points, points) for one in found) < 0.03 for points in truth)

    assert cli("locate", leaves.model, "tray.png", "--specimens", 2, "-o", FOUND).code == 0
    assert [one.object for one in fewmark.read(FOUND)] == [1, 2]

    Path("boxes.csv").write_text("image,x0,y0,x1,y1\n" + box_row("tray.png", truth[2]) + box_row("tray.png", truth[0]))
    assert cli("locate", leaves.model, "tray.png", "--boxes", "boxes.csv", "-o", FOUND).code == 0
    assert [error(one.points, points) < 0.03 for one, points in zip(fewmark.read(FOUND), truth[[2, 0]])] == [True] * 2


def test_results_are_those_of_the_locator(leaves, photos):
    PIL.Image.open(photos / "0.png").resize((1024, 1024)).save("large.jpg")
    for path in (photos / "1.png", Path("large.jpg")):
        box = np.ravel([leaves.truth["0.png"].min(axis=0), leaves.truth["0.png"].max(axis=0)])
        box *= 4 if path.suffix == ".jpg" else 1
        (result,) = locate_each(leaves.locator, path, boxes={path.name: box})
        np.testing.assert_array_equal(result.specimens[0].points, leaves.locator.locate(path, box=box).points)


@pytest.mark.parametrize("ending", [".tps", ".xml", ".json", ".dlc.csv", ".txt", ".pts", ".mrk.json"])
def test_every_written_format_holds_the_same_points(cli, leaves, photos, ending):
    (photos / "7.png").write_bytes(b"not an image")
    images = [photos / "0.png", photos / "1.png", photos / "7.png"]
    for output in (FOUND, f"found{ending}", f"found{ending}"):
        assert "could not be read" in cli("locate", leaves.model, *images, "--fast", "-o", output).err
    expected, found = fewmark.read(FOUND), fewmark.read(f"found{ending}", images=photos)
    tolerance = 0.5 if ending == ".xml" else 1e-3  # dlib takes whole pixels
    for one, other in zip(found[:2], expected):
        order = [one.scheme.names.index(name) for name in other.scheme.names if name in one.scheme.names]
        np.testing.assert_allclose(one.points[order or slice(None)], other.points, atol=tolerance)
    assert all(np.isnan(one.points).all() for one in found[2:])


def test_an_input_or_someones_labels_is_never_the_output(cli, leaves, photos):
    Path("boxes.csv").write_text("image,x0,y0,x1,y1\n" + box_row("0.png", leaves.truth["0.png"]))
    Path("mine.csv").write_text("image,landmark,x,y\n0.png,tip,1,2\n")
    for output, cause in (("boxes.csv", "also an input"), ("mine.csv", "did not write"), (photos / "0.png", "ending")):
        before = Path(output).read_bytes()
        done = cli("locate", leaves.model, photos, "--boxes", "boxes.csv", "-o", output)
        assert done.code == 1 and cause in done.err and Path(output).read_bytes() == before
    assert sorted(path.name for path in Path().iterdir()) == ["boxes.csv", "mine.csv", "photos"]


def test_its_own_output_is_replaced_until_someone_corrects_it(cli, leaves, photos):
    assert [cli("locate", leaves.model, photos / name, "-o", FOUND).code for name in ("0.png", "1.png")] == [0, 0]
    assert fewmark.read(FOUND)[0].name == "1.png"
    FOUND.write_text(FOUND.read_text().replace("predicted", "placed", 1))
    assert cli("locate", leaves.model, photos / "0.png", "-o", FOUND).code == 1
    assert cli("locate", leaves.model, photos / "0.png", "-o", FOUND, "--force").code == 0
    assert fewmark.read(FOUND)[0].name == "0.png" and "placed" in next(Path().glob("found.csv.*.bak")).read_text()


def test_an_output_survives_a_failed_run(cli, leaves, photos):
    cli("locate", leaves.model, photos / "0.png", "-o", FOUND)
    before = FOUND.read_bytes()
    Path("bad.png").write_bytes(b"no")
    Path("cut.fewmark").write_bytes(leaves.model.read_bytes()[:-200])
    Path("empty").mkdir()
    for model, image, named in (
        (leaves.model, "bad.png", "bad.png"),
        (leaves.model, "absent.png", "absent.png"),
        (leaves.model, "empty", "empty"),
        ("cut.fewmark", photos, "cut.fewmark"),
    ):
        done = cli("locate", model, image, "-o", FOUND)
        assert done.code == 1 and named in done.err and FOUND.read_bytes() == before


def test_the_report_lists_every_image(cli, leaves, photos):
    (photos / "3.png").write_bytes(b"no")
    cli("locate", leaves.model, photos, "--fast", "-o", FOUND, "--report", "fits.html")
    assert all(name in Path("fits.html").read_text("utf-8") for name in leaves.truth)
    assert "End its name in .html" in cli("locate", leaves.model, photos, "-o", FOUND, "--report", FOUND).err


def test_images_of_a_kind_that_is_not_read_are_named(cli, leaves, photos):
    for name in ("raw/a.CR2", "raw/b.czi", "notes.txt", "Thumbs.db", ".hidden.nef"):
        (photos / name).parent.mkdir(exist_ok=True)
        (photos / name).write_bytes(b"unknown")
    done = cli("locate", leaves.model, photos, "--fast", "-o", FOUND)
    assert done.code == 0 and "Passed over 2 files" in done.err and "a.CR2" in done.err
    assert ".czi" in cli("locate", leaves.model, photos / "raw", "-o", FOUND).err


def test_doubts_are_counted_by_specimen_and_lead_to_the_next_command(cli, leaves, photos, rows):
    PIL.Image.open(photos / "0.png").transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT).save(photos / "0.png")
    PIL.Image.new("L", (256, 256), 200).save(photos / "1.png")
    (photos / "2.png").write_bytes(b"no")
    done = cli("locate", leaves.model, "photos", "--fast", "--tolerance", "0.01px", "-o", FOUND)
    assert "6 imprecise: " in done.out and "1 not found: " in done.out and done.out.count("imprecise") == 1
    assert f"{sum(bool(one.mirrored) for one in fewmark.read(FOUND))} specimen" in done.out.splitlines()[-2]
    assert "fewmark label photos --from found.csv" in done.err
    reasons = {row["image"]: row["reason"] for row in rows(FOUND)}
    assert (reasons["1.png"], reasons["2.png"]) == ("not found", "unreadable") and all(reasons.values())


def test_a_tolerance_in_millimetres_goes_by_each_images_scale(cli, leaves, photos):
    words = ["locate", leaves.model, photos / "0.png", photos / "1.png", "--tolerance", "20mm", "-o", FOUND]
    assert "no scale for 0.png, 1.png" in cli(*words).err and not FOUND.exists()
    Path("scales.csv").write_text("image,scale\n0.png,1mm\n1.png,1m\n")
    assert cli(*words, "--scale", "scales.csv").code == 0
    assert [set(one.statuses) for one in fewmark.read(FOUND)] == [{"ok"}, {"check"}]
