import csv

import numpy as np
import pytest
from populations import population

import fewmark
from fewmark import Scheme, Specimen
from fewmark.analysis import analyse


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def column(path, title):
    return [float(row[title] or "nan") for row in rows(path)]


def labels(tmp_path, shapes, **fields):
    scheme = Scheme.numbered(shapes.shape[1])
    specimens = [Specimen(f"={number}.jpg", shape, scheme, **fields) for number, shape in enumerate(shapes)]
    fewmark.write(specimens, tmp_path / "labels.csv")
    return tmp_path / "labels.csv"


@pytest.mark.parametrize("dimensions", [2, 3])
def test_tables_hold_the_analysis(cli, tmp_path, dimensions):
    path, out = labels(tmp_path, population(8, dimensions=dimensions)), tmp_path / "out"
    (tmp_path / "groups.csv").write_text(
        "specimen,site,sex\n" + "".join(f"={i}.jpg,x,{'fm'[i % 2]}\n" for i in range(8))
    )
    run = cli("shapes", path, "--groups", tmp_path / "groups.csv", "--group-by", "sex", "-o", out)
    assert (run.code, run.err) == (0, "")
    assert "partial Procrustes tangent" in run.out
    expected = analyse(fewmark.read(path))
    np.testing.assert_allclose(fewmark.read(out / "coordinates.csv"), expected.coordinates, atol=1e-12)
    np.testing.assert_allclose(column(out / "scores.csv", "PC2"), expected.components.scores[:, 1])
    np.testing.assert_allclose(column(out / "sizes.csv", "centroid_size"), expected.sizes.values)
    np.testing.assert_allclose(column(out / "distances.csv", "full"), np.sin(expected.distances))
    assert sum(column(out / "components.csv", "percent")) == pytest.approx(100)
    assert len(rows(out / "pairs.csv")) == 28
    assert rows(out / "classes.csv")[1] == {"specimen": "'=1.jpg", "group": "m", "class": "1", "probability": "1"}


def test_imputed_and_slid_points_are_marked_and_a_later_run_leaves_nothing_stale(cli, tmp_path):
    shapes, out = population(8), tmp_path / "out"
    shapes[2, 7] = np.nan
    (tmp_path / "sliders.csv").write_text("before,slide,after\n1,2,3\n")
    run = cli(
        "shapes", labels(tmp_path, shapes, scale=0.5, unit="mm"), "--sliders", tmp_path / "sliders.csv", "-o", out
    )
    assert "bending energy" in run.out
    table = rows(out / "coordinates.csv")
    assert [(row["specimen"], row["landmark"]) for row in table if row["imputed"] == "true"] == [("'=2.jpg", "8")]
    assert {row["landmark"] for row in table if row["slid"] == "true"} == {"2"}
    completed = fewmark.read(out / "completed.csv")
    assert (completed[0].scale, completed[0].unit) == (0.5, "mm")
    np.testing.assert_allclose(np.array(completed)[:, 8:], shapes[:, 8:], rtol=1e-6)
    assert cli("shapes", labels(tmp_path, population(8)), "-o", out).code == 0
    assert not (out / "completed.csv").exists()


def test_slips_are_named(cli, tmp_path):
    shapes = population(10)
    shapes[1, :, 0] *= -1
    shapes[4, [2, 5]] = shapes[4, [5, 2]]
    run = cli("shapes", labels(tmp_path, shapes), "-o", tmp_path / "out")
    assert "=1.jpg: is a mirror image" in run.err and "--reflect" in run.err
    found = [(row["specimen"], row["kind"], row["landmarks"]) for row in rows(tmp_path / "out/suspects.csv")]
    assert found == [("'=1.jpg", "mirrored", ""), ("'=4.jpg", "swapped", "3; 6")]


def test_a_tps_file_alone_with_a_scale_on_only_some_records(cli, tmp_path):
    records = [("3 0", "SCALE=0.5\n"), ("4 0", ""), ("6 0", "SCALE=2\n")]
    text = "".join(f"LM=3\n0 0\n0 3\n{point}\nIMAGE=absent{point[0]}.jpg\n{scale}" for point, scale in records)
    (tmp_path / "a.tps").write_text(text)
    run = cli("shapes", tmp_path / "a.tps", "-o", tmp_path / "out")
    assert run.code == 0 and "no centroid size, for absent4.jpg" in run.err
    np.testing.assert_allclose(column(tmp_path / "out/sizes.csv", "centroid_size"), [3**0.5, np.nan, 2 * 30**0.5])


def test_fractions_without_their_image_are_refused(cli, tmp_path):
    run = cli("shapes", labels(tmp_path, population(4) / 1000, frame="fraction"), "-o", tmp_path / "out")
    assert run.code == 1 and "--images" in run.err
    assert not (tmp_path / "out").exists()


def test_nothing_of_the_users_is_overwritten(cli, tmp_path):
    path = labels(tmp_path, population(4))
    (tmp_path / "sizes.csv").write_text("mine")
    assert "did not write it" in cli("shapes", path, "-o", tmp_path).err
    assert "is a file" in cli("shapes", path, "-o", path).err
    assert "would pass for labels" in cli("shapes", tmp_path, "-o", tmp_path / "out").err
    assert (tmp_path / "sizes.csv").read_text() == "mine"
    assert not (tmp_path / "coordinates.csv").exists()
