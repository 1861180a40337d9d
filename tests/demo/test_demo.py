import re
import shlex

import numpy as np
import pytest
from scipy.spatial import KDTree

import fewmark
from fewmark.demo.teeth import mesh_tooth, scan_tooth
from fewmark.geometry.boundary import rim, signed_volume


def test_the_demo_is_accurate_and_can_be_repeated(cli, tmp_path):
    folder = tmp_path / "my demo"
    run = cli("demo", "-o", folder)
    assert run.code == 0
    truth, found = (np.array(fewmark.read(folder / name, folder / "images")) for name in ("truth.csv", "found.csv"))
    error = np.linalg.norm(found - truth[5:], axis=2).mean()
    assert len(found) == 50 and error < 3
    assert float(re.search(r"Mean error: ([\d.]+) pixels", run.out)[1]) == pytest.approx(error, abs=0.02)
    assert shlex.split(run.out.splitlines()[-1])[:3] == ["fewmark", "label", str(folder / "images")]

    (folder / "mine.csv").write_text("my own labels")
    assert cli("demo", "-o", folder).out == run.out
    assert (folder / "mine.csv").read_text() == "my own labels"


def test_files_of_the_user_stop_it_before_it_writes_any(cli, tmp_path):
    (tmp_path / "found.csv").write_text("a week of work")
    run = cli("demo", "-o", tmp_path)
    assert run.code == 1 and "found.csv" in run.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a week of work"]


def test_the_teeth_have_their_landmarks_on_a_closed_surface():
    mesh, points = mesh_tooth(np.random.default_rng(0))
    assert KDTree(mesh.vertices).query(points)[0].max() < 0.3 and not len(rim(mesh.faces))
    assert signed_volume(mesh.vertices, mesh.faces) == pytest.approx(
        np.count_nonzero(scan_tooth(np.random.default_rng(0))[1]) * 0.35**3, rel=0.01
    )
    gaps = KDTree(mesh_tooth(np.random.default_rng(0), broken=True)[0].vertices).query(points)[0]
    assert np.flatnonzero(gaps > 0.3).tolist() == [5]
