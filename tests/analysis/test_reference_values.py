"""Against R's shapes 1.2.8, and against the numbers that geomorph publishes."""

import json

import numpy as np
import pytest
from scipy.spatial import procrustes

import fewmark
from fewmark.analysis import analyse, procrustes_distances

SETS = """ape_skulls_3d apes brains digit3 gorilla_female gorilla_male hummingbirds macaques mice mice_outlines
mosquito_wings nasal_bone plethodon plethspecies pupfish rats scallops schizophrenia"""


def classic(shared, name):
    path = shared / "data" / "landmarks" / f"{name}.csv"
    return fewmark.read(path), json.loads(path.with_suffix(".expected.json").read_text())


@pytest.mark.parametrize("name", SETS.split())
def test_agrees_with_r(shared, name):
    specimens, expected = classic(shared, name)
    partial, full = analyse(specimens, classes=1), analyse(specimens, tangent="full", classes=1)
    gpa = expected["full_gpa"]
    np.testing.assert_allclose(partial.sizes.values, expected["centroid_size"]["values"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(*procrustes(gpa["mean_unit_size"], partial.mean)[:2], rtol=0, atol=1e-6)
    np.testing.assert_allclose(partial.distances, gpa["riemannian_distance_to_mean"], rtol=0, atol=1e-6)
    for result, percentages in ((full, gpa["pc_percent"]), (partial, expected["partial_tangent"]["pc_percent"])):
        np.testing.assert_allclose(result.components.percentages[: len(percentages)], percentages, rtol=0, atol=1e-4)
    for kind in ("riemannian", "partial", "full"):
        distances = procrustes_distances(partial.shapes, kind=kind)
        for pair in expected["pairs"]["values"]:
            assert distances[pair["i"] - 1, pair["j"] - 1] == pytest.approx(pair[kind], abs=1e-6)
    assert {suspect.kind for suspect in partial.suspects} <= {"outlier"} or name == "mice_outlines"
    assert len({suspect.index for suspect in partial.suspects}) <= 0.04 * len(specimens)


def test_the_default_gives_geomorphs_eigenvalues(shared):
    specimens, expected = classic(shared, "plethspecies")
    published = expected["geomorph_published"]["eigenvalues"]
    np.testing.assert_allclose(analyse(specimens).components.variances[:5], published, rtol=1e-5)


@pytest.mark.parametrize(("name", "count"), [("plethodon", 3), ("ape_skulls_3d", 3), ("mosquito_wings", 1)])
def test_classes_are_the_visible_clusters(shared, name, count):
    assert analyse(classic(shared, name)[0]).classes.count == count
