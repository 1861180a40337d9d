import csv
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from populations import population
from scipy.spatial import ConvexHull

import fewmark
from fewmark import Scheme, Specimen
from fewmark.analysis import analyse
from fewmark.data.scheme import Surface
from fewmark.formats.curves import write_curves
from fewmark.image.mesh_files import read_mesh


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
    run = cli("shapes", path, "--groups", tmp_path / "groups.csv", "--group-by", "sex", "--no-figures", "-o", out)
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
        "shapes",
        labels(tmp_path, shapes, scale=0.5, unit="mm"),
        "--sliders",
        tmp_path / "sliders.csv",
        "--no-figures",
        "-o",
        out,
    )
    assert "bending energy" in run.out
    table = rows(out / "coordinates.csv")
    assert [(row["specimen"], row["landmark"]) for row in table if row["imputed"] == "true"] == [("'=2.jpg", "8")]
    assert {row["landmark"] for row in table if row["slid"] == "true"} == {"2"}
    completed = fewmark.read(out / "completed.csv")
    assert (completed[0].scale, completed[0].unit) == (0.5, "mm")
    np.testing.assert_allclose(np.array(completed)[:, 8:], shapes[:, 8:], rtol=1e-6)
    assert cli("shapes", labels(tmp_path, population(8)), "--no-figures", "-o", out).code == 0
    assert not (out / "completed.csv").exists()


def test_slips_are_named(cli, tmp_path):
    shapes = population(10)
    shapes[1, :, 0] *= -1
    shapes[4, [2, 5]] = shapes[4, [5, 2]]
    run = cli("shapes", labels(tmp_path, shapes), "--no-figures", "-o", tmp_path / "out")
    assert "=1.jpg: is a mirror image" in run.err and "--reflect" in run.err
    found = [(row["specimen"], row["kind"], row["landmarks"]) for row in rows(tmp_path / "out/suspects.csv")]
    assert found == [("'=1.jpg", "mirrored", ""), ("'=4.jpg", "swapped", "3; 6")]


def test_a_tps_file_alone_with_a_scale_on_only_some_records(cli, tmp_path):
    records = [("3 0", "SCALE=0.5\n"), ("4 0", ""), ("6 0", "SCALE=2\n")]
    text = "".join(f"LM=3\n0 0\n0 3\n{point}\nIMAGE=absent{point[0]}.jpg\n{scale}" for point, scale in records)
    (tmp_path / "a.tps").write_text(text)
    run = cli("shapes", tmp_path / "a.tps", "--no-figures", "-o", tmp_path / "out")
    assert run.code == 0 and "no centroid size, for absent4.jpg" in run.err
    np.testing.assert_allclose(column(tmp_path / "out/sizes.csv", "centroid_size"), [3**0.5, np.nan, 2 * 30**0.5])


def test_fractions_without_their_image_are_refused(cli, tmp_path):
    run = cli(
        "shapes", labels(tmp_path, population(4) / 1000, frame="fraction"), "--no-figures", "-o", tmp_path / "out"
    )
    assert run.code == 1 and "--images" in run.err
    assert not (tmp_path / "out").exists()


def test_nothing_of_the_users_is_overwritten(cli, tmp_path):
    path = labels(tmp_path, population(4))
    (tmp_path / "sizes.csv").write_text("mine")
    assert "did not write it" in cli("shapes", path, "-o", tmp_path).err
    assert "is a file" in cli("shapes", path, "-o", path).err
    assert "would pass for labels" in cli("shapes", tmp_path, "--no-figures", "-o", tmp_path / "out").err
    assert (tmp_path / "sizes.csv").read_text() == "mine"
    assert not (tmp_path / "coordinates.csv").exists()


def study(tmp_path, dimensions=2):
    """Twelve specimens at a scale, one of them mirrored, with a table of groups, links and sliders."""
    shapes = population(12, dimensions=dimensions)
    specimens = [replace(one, attributes={"tank": "T"}) for one in fewmark.read(labels(tmp_path, shapes, scale=0.5))]
    specimens[0] = replace(specimens[0], points=shapes[0] * [-1, 1, 1][:dimensions], mirrored=True)
    fewmark.write(specimens, tmp_path / "labels.csv")
    lines = (f"={i}.jpg;{['$é$', '<b>'][i % 2]};{i * i},5\n" for i in range(12))
    (tmp_path / "groups.csv").write_text("specimen;Sex;mass\n" + "".join(lines), encoding="utf-8")
    (tmp_path / "links.csv").write_text('"","V1","V2"\n"1",1,12\n"2",11,2\n"3",5,6\n')
    (tmp_path / "sliders.csv").write_text("before,slide,after\n7,8,9\n")
    tables = (word for name in ("groups", "links", "sliders") for word in (f"--{name}", tmp_path / f"{name}.csv"))
    return shapes, ("shapes", tmp_path / "labels.csv", *tables, "-o", tmp_path / "out")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not on PATH")
@pytest.mark.parametrize("dimensions", [2, 3])
def test_r_loads_our_sizes_and_finds_our_sums_of_squares(cli, tmp_path, dimensions):
    shapes, words = study(tmp_path, dimensions)
    assert cli(*words, "--omit", "5", "--test", "size + sex * mass", "--no-figures").code == 0
    script = """
        source("out/geomorph/load.R", chdir = TRUE)
        sizes <- apply(landmarks, 3, function(shape) sqrt(sum(scale(shape, scale = FALSE)^2)))
        flat <- t(apply(coords, 3, c))
        tables <- summary.aov(lm(flat ~ log(Csize) + Sex * mass, covariates))
        squares <- rowSums(sapply(tables, function(table) table[["Sum Sq"]]))
        hands <- apply(landmarks, 3, function(shape) det(crossprod(scale(shape), coords[, , 2])))
        stopifnot(all(hands > 0), names(Csize)[2] == "=1.jpg", levels(covariates$tank) == "T")
        for (values in list(sizes, Csize, squares, sliders, t(links))) cat(format(values, digits = 15), "\\n")
    """
    (tmp_path / "check.R").write_text(script)
    lines = subprocess.check_output(["Rscript", "check.R"], cwd=tmp_path, text=True).splitlines()
    sizes, given, squares, sliders, links = (np.array(line.split(), dtype=float) for line in lines)
    for theirs in (sizes, given, column(tmp_path / "out/sizes.csv", "centroid_size")):
        np.testing.assert_allclose(theirs, 0.5 * fewmark.align(np.delete(shapes, 4, axis=1)).sizes)
    np.testing.assert_allclose(column(tmp_path / "out/anova.csv", "ss")[:-1], squares)
    assert (sliders.tolist(), links.tolist()) == ([6, 7, 8], [1, 11, 10, 2, 6, 7, 7, 8])


def test_a_study_leaves_figures_tps_and_its_columns(cli, tmp_path):
    out, words = tmp_path / "out", study(tmp_path)[1]
    run = cli(*words, "--test", "sex")
    assert "Mirror images turned over: 1 specimen (=0.jpg)" in run.out and "Groups by Sex" in run.out
    assert list(rows(out / "anova.csv")[0]) == ["term", "df", "ss", "r2", "f", "p"]
    assert rows(out / "scores.csv")[1].items() >= {"group": "<b>", "mass": "1,5", "tank": "T"}.items()
    np.testing.assert_allclose(
        fewmark.read(out / "coordinates.tps"), np.array(fewmark.read(out / "coordinates.csv")) * [1, -1]
    )
    assert {path.stem for path in out.glob("figures/*.pdf")} == {"scores", "modes", "groups", "allometry"}
    assert {"Sex", "$é$", "<b>"} <= set(ElementTree.parse(out / "figures/scores.svg").getroot().itertext())

    (out / "geomorph/load.R").write_text("mine")
    assert "--force" in cli(*words, "--no-figures").err
    assert cli(*words, "--no-figures", "--force").code == 0
    assert [path.read_text() for path in out.glob("geomorph/*.bak")] == ["mine"]
    assert not [*out.glob("figures/*.svg"), *out.glob("anova.csv")]


def test_surfaces_come_as_meshes_at_the_mean_size(cli, tmp_path):
    shapes, out = population(3, dimensions=3), tmp_path / "out"
    scheme = Scheme(Scheme.numbered(12).names, surfaces=(Surface(ConvexHull(shapes[0]).simplices),))
    fewmark.write([Specimen(str(row), shape, scheme) for row, shape in enumerate(shapes)], tmp_path / "a.csv")
    write_curves(scheme, tmp_path / "a.curves.json")
    assert cli("shapes", tmp_path / "a.csv", "-o", out).code == 0
    result = analyse(shapes)
    for name, shape in (("mean", result.components.mean), ("pc2_minus_2sd", result.components.shape_at(1, -2))):
        vertices = read_mesh(out / f"meshes/{name}.ply").vertices
        expected = shape * result.sizes.values.mean()
        assert np.linalg.norm(vertices[:, None] - expected, axis=2).min(axis=1).max() < 1e-3
    assert "Outward displacement" in (out / "figures/modes.svg").read_text(encoding="utf-8")
