import csv
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from populations import posed
from scenes import leaves

import fewmark
from fewmark import FewmarkError, Scheme, Specimen
from fewmark.shape.draws import draws_path, pack_draws, write_draws

SCHEME = Scheme(("Snout", "eye", "fin", "tail", "zero", "ten"))
POINTS = np.array([[0, 0], [30, 0], [30, 40], [0, 40], [0, 100], [50, 100.0]])
ALL = {
    "distance length=snout, FIN": 50,
    "angle corner=2,1,3": np.degrees(np.arctan(4 / 3)),
    "angle lines=1,2,3,4": 180,
    "curve edge=tail..snout": 100,
    "area body=1..4": 1200,
    "ratio sides=1,2/2,3": 0.75,
    "ratio depth=body/length": 24,
}


def fish(name="a", points=POINTS, **fields):
    return Specimen(name, points, SCHEME, **fields)


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def located(tmp_path, count):
    """Fits whose errors have a large shared shift, which no distance feels, beside their own."""

    def samples(points, count, seed):
        rng = np.random.default_rng(seed)
        return points + rng.normal(size=(count, 6, 2)) + 5 * rng.normal(size=(count, 1, 2))

    packed = []
    for number, points in enumerate(samples(POINTS, count, 0)):
        fit = SimpleNamespace(points=points, samples=partial(samples, points))
        packed.append((fish(f"{number}.png", points, sources=("predicted",) * 6), pack_draws(fit)))
    fewmark.write([specimen for specimen, _ in packed], tmp_path / "found.csv")
    write_draws(draws_path(tmp_path / "found.csv"), SCHEME, packed)
    return tmp_path / "found.csv"


@pytest.mark.parametrize("dimensions", [2, 3])
def test_closed_forms_in_any_pose_by_a_ruler(dimensions):
    shapes = posed(np.pad(POINTS, ((0, 0), (0, dimensions - 2)))[None].repeat(3, axis=0))
    result = fewmark.measure([fish(points=shape) for shape in shapes], ALL, ruler="zero,ten=50 Millimetres")
    np.testing.assert_allclose(result.values, [list(ALL.values())] * 3)
    assert result.units == ("mm", "degrees", "degrees", "mm", "mm^2", "ratio", "mm")
    assert np.isnan(result.lower).all() and not result.warnings()


def test_oblong_pixels_and_other_units_give_the_same_values():
    oblong = fish(points=POINTS / [0.5, 0.2]).with_spacing((0.5, 0.2))
    result = fewmark.measure([oblong, oblong, fish(scale=1000, unit="µm")], ALL)
    np.testing.assert_allclose(result.values, [list(ALL.values())] * 3)


def test_the_table_has_the_worst_status_of_each_measures_own_landmarks(cli, tmp_path):
    doubted = fish("b", statuses=("ok",) * 3 + ("check",) * 3, reasons=("",) * 3 + ("hidden",) * 3)
    gap = fish("c", np.where(np.arange(6)[:, None] == 0, np.nan, POINTS), attributes={"sex": "f"})
    failed = fish("d", POINTS * np.nan, statuses=("failed",) * 6)
    fewmark.write([fish(), doubted, gap, failed], tmp_path / "a.csv")
    (tmp_path / "m.txt").write_text("# mine\n\nDistance length = snout; fin\n")
    words = ("measure", tmp_path / "a.csv", "--measures", tmp_path / "m.txt", "--angle", "bend=2,3,4")
    run = cli(*words, "-o", tmp_path / "out.csv")
    assert run.code == 0 and "length: mean 50, SD 0 (px), in 2 specimens" in run.out
    table = rows(tmp_path / "out.csv")
    assert [row["status"] for row in table] == ["ok", "ok", "ok", "check", "missing", "ok", "failed", "failed"]
    assert [row["value"] for row in table] == ["50", "90", "50", "90", "", "90", "", ""]
    assert (table[3]["reason"], table[4]["sex"]) == ("hidden", "f")
    assert "also an input" in cli(*words, "-o", tmp_path / "a.csv").err


def test_intervals_follow_the_joint_posterior_and_the_ruler(tmp_path):
    path, measures = located(tmp_path, 500), ["distance length=1,3", "angle corner=1,2,3", "area body=1..4"]
    plain, ruled = fewmark.measure(path, measures), fewmark.measure(path, measures, ruler="5,6=50mm")
    for result in (plain, ruled):
        covered = ((result.lower < [50, 90, 1200]) & (result.upper > [50, 90, 1200])).mean(axis=0)
        np.testing.assert_allclose(covered, 0.9, atol=0.04)
    assert np.mean(plain.upper - plain.values, axis=0)[0] == pytest.approx(1.645 * 2**0.5, rel=0.05)
    assert np.mean(ruled.upper - ruled.values, axis=0)[0] == pytest.approx(1.645 * 2, rel=0.05)


def test_draws_never_speak_for_points_that_have_changed(tmp_path):
    path = located(tmp_path, 3)
    before, specimens = fewmark.measure(path, ["distance a=1,2", "distance b=3,4"]), fewmark.read(path)
    specimens[0].points[0] += 1
    specimens[1].points[:2] += 1
    specimens[1] = replace(specimens[1], sources=("placed",) * 2 + ("predicted",) * 4)
    specimens[2] = replace(specimens[2], points=specimens[2].points.round(2))
    fewmark.write(specimens, path)
    after = fewmark.measure(path, before.measures)
    np.testing.assert_array_equal(np.isnan(after.lower), [[True, False], [True, False], [False, False]])
    np.testing.assert_allclose(after.lower[:, 1], before.lower[:, 1], atol=0.02)
    assert after.warnings()[0].endswith("1 specimen (0.png).")
    draws_path(path).write_bytes(draws_path(path).read_bytes()[:100])
    with pytest.raises(FewmarkError, match=r"found\.draws: is damaged"):
        fewmark.measure(path, before.measures)


@pytest.mark.parametrize(
    ("measures", "ruler", "message"),
    [
        (["distance a=snout,nose"], None, "distance 'a': there is no landmark 'nose'"),
        (["distance a=1,7"], None, "no landmark '7'"),
        (["distance a=1,1"], None, "'a' needs two landmarks"),
        (["angle a=1,2"], None, "'a' needs three"),
        (["distance 1,2"], None, "defines no measure"),
        (["distance a=1,2", "curve A=1..3"], None, "Two measures are called 'A'"),
        (["distance a=1,2", "ratio r=a/b"], None, "'r' needs two other measures.*'b'"),
        (["distance a=1,2"], "5,6=10", "length and its unit"),
        (["distance a=1,2"], "5,rule=10mm", "no landmark 'rule'"),
        (["distance a=1,2"], None, "units are mixed: unscaled"),
        ([], None, "one measure"),
    ],
)
def test_bad_input_is_named(measures, ruler, message):
    with pytest.raises(FewmarkError, match=message):
        fewmark.measure([fish(scale=2, unit="mm"), fish("unscaled")], measures, ruler=ruler)


def test_intervals_of_located_leaves_hold_the_truth(tmp_path):
    images, points = zip(*leaves(26, seed=0))
    locator = fewmark.train(images[:6], points[:6], pretrained=False)
    paths = [tmp_path / f"{number:02}.png" for number in range(20)]
    for path, image in zip(paths, images[6:]):
        Image.fromarray(image).save(path)
    fewmark.locate_to_file(locator, paths, tmp_path / "found.csv", jobs=1)
    measures = [
        *(f"distance d{k}={k},{k + 8}" for k in range(1, 6)),
        *(f"angle a{k}={k},{k + 5},17" for k in range(1, 6)),
    ]
    result = fewmark.measure(tmp_path / "found.csv", measures)
    truth = np.transpose([one.values(np.array(points[6:]), locator.scheme) for one in result.measures])
    assert np.mean((result.lower < truth) & (truth < result.upper)) > 0.8
    assert np.median(result.upper - result.lower) < 20 * np.median(np.abs(result.values - truth))


def test_the_table_keeps_each_specimens_subject(cli, tmp_path):
    (tmp_path / "a.csv").write_text("image,subject,x1,y1,x2,y2\na,fish7,1,1,4,5\n")
    assert cli("measure", tmp_path / "a.csv", "--distance", "d=1,2", "-o", tmp_path / "m.csv").code == 0
    assert (tmp_path / "m.csv").read_text().splitlines()[1] == "a,d,5,px,,,ok,,fish7"


def test_a_ruler_whose_comma_may_mark_thousands_is_refused(cli, tmp_path):
    (tmp_path / "a.csv").write_text("image,x1,y1,x2,y2\na,1,1,4,5\n")
    done = cli("measure", tmp_path / "a.csv", "--distance", "d=1,2", "--ruler", "1,2=1,000um", "-o", tmp_path / "m.csv")
    assert done.code == 1 and "decimals or thousands" in done.err
