"""The manual's commands and examples, run as they are written."""

import csv
import doctest
import re
import shlex
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import fewmark
from fewmark.locator import REASONS

ROOT = Path(__file__).resolve().parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.M | re.S)


def table(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Type each command of a tutorial. The labelling page is closed as soon as it is ready."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fewmark.web.server.serve", lambda *_, **__: None)

    def run(tutorial):
        for line in "".join(blocks(f"tutorials/{tutorial}.md", "sh")).splitlines():
            program, *words = shlex.split(line)
            if program == "cd":
                monkeypatch.chdir(*words)
            else:
                done = cli(*words)
                assert (program, done.code) == ("fewmark", 0), done.err

    return run


def test_photographs_to_a_tested_difference(follow):
    follow("photos")
    assert np.abs(np.array(fewmark.read("found.csv")) - np.array(fewmark.read("truth.csv"))).mean() < 1
    assert {row["unit"] for row in table("measures.csv")} == {"mm", "ratio"}
    assert {row["term"]: row["p"] and float(row["p"]) for row in table("analysis/anova.csv")}["habitat"] < 0.01


def test_masks_to_volumes(follow):
    pytest.importorskip("SimpleITK")
    follow("volumes")
    found, truth = ([float(row["volume"]) for row in table(name)] for name in ("found.measures.csv", "truth.csv"))
    assert found == pytest.approx(truth, rel=0.05)


def test_landmarked_meshes_to_the_rest(follow):
    pytest.importorskip("trimesh")
    follow("meshes")
    errors = np.linalg.norm(np.array(fewmark.read("found.csv")) - np.array(fewmark.read("truth.csv")), axis=2)
    assert np.median(errors) < 0.15
    doubtful = [(row["image"], row["landmark"]) for row in table("found.csv") if row["status"] != "ok"]
    assert doubtful == [("tooth12.ply", "root1")]


def test_the_page_for_poor_results_has_every_reason_and_only_real_messages():
    text = (ROOT / "docs/poor-results.md").read_text(encoding="utf-8")
    reasons, messages = (re.findall(r"^\| `([^`]+)` \|", part, re.M) for part in text.split("## Messages"))
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    assert sorted(reasons) == sorted(REASONS) and [message for message in messages if message not in source] == []


def test_the_examples_in_docstrings():
    source = ROOT / "src"
    paths = [path for path in source.rglob("*.py") if ">>> " in path.read_text(encoding="utf-8")]
    modules = [import_module(".".join(path.relative_to(source).with_suffix("").parts)) for path in paths]
    assert modules and [module for module in modules if doctest.testmod(module).failed] == []


def test_the_python_reference_has_every_public_name_and_its_examples_run(cli, tmp_path, monkeypatch):
    listed = re.findall(r"^::: fewmark\.(\w+)$", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.M)
    assert sorted(listed) == sorted(fewmark.__all__)
    monkeypatch.chdir(tmp_path)
    cli("demo", "--tutorial", "photos", "-o", ".")
    exec("".join(blocks("python.md", "python")), {})
