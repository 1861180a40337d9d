import ast
import gc
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import fewmark

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "src" / "fewmark"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
LIST_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import fewmark.__main__"


def python(*words, cwd, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command, environment = [sys.executable, "-B", *words], inherited | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout


def declared(requirements):
    return {re.match(r"[\w-]+", requirement)[0].lower().replace("-", "_") for requirement in requirements}


def imported():
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_the_dependencies_are_what_the_source_imports():
    packages = {name.partition(".")[0] for name in imported()} - {"fewmark", *sys.stdlib_module_names}
    providers = packages_distributions()
    used = {providers.get(name, [name])[0].lower().replace("-", "_") for name in packages}
    extras = PROJECT["optional-dependencies"]
    assert used - declared(extras["medical"] + extras["cluster"]) == declared(PROJECT["dependencies"])


def test_the_wheel_holds_every_page_script_and_module_and_no_cache(tmp_path):
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = [path for path in SOURCE.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert held == {path.relative_to(SOURCE.parent).as_posix() for path in files if not path.name.startswith(".")}
    assert {"fewmark/py.typed", "fewmark/web/static/index.html", "fewmark/report/templates/base.html"} <= held


def test_every_public_name_loads_but_only_when_used(tmp_path):
    assert [getattr(getattr(fewmark, name), "__name__", name) for name in fewmark.__all__] == fewmark.__all__
    assert "numpy" not in python("-c", "import sys, fewmark; print(*sys.modules)", cwd=tmp_path).split()


@pytest.mark.parametrize("words", ["--help", "locate --help", "convert in.tps -o out.csv"])
def test_light_commands_load_nothing_heavy(tmp_path, words):
    (tmp_path / "in.tps").write_text("LM=2\n1 2\n3 4\nID=a\n")
    loaded = set(python("-c", LIST_MODULES, *words.split(), cwd=tmp_path).split())
    assert "fewmark.cli.app" in loaded and not loaded & {"numba", "matplotlib", "scipy"}


def test_garbage_is_collected_while_a_command_works_and_after_one_is_refused(cli, monkeypatch):
    seen = []
    monkeypatch.setattr("fewmark.cli.convert.command", lambda: seen.append(gc.isenabled()))
    assert cli("convert").code == 0 and seen == [True]
    assert cli("convert", "--unknown").code == 2 and gc.isenabled()


@pytest.fixture
def kernels(tmp_path):
    """`top` calls `middle`, which calls `bottom`, each in its own file. Run, it gives its result and its cache hits."""
    modules = {
        "sizes": "STEP = 10",
        "bottom": "@kernel\ndef bottom(x): return x + 1",
        "middle": "from bottom import bottom\nfrom sizes import STEP\n@kernel\ndef middle(x): return bottom(x) + STEP",
        "top": "import middle\n@kernel\ndef top(x): return middle.middle(x)",
    }
    for name, text in modules.items():
        (tmp_path / f"{name}.py").write_text(f"from fewmark.compiled import kernel\n{text}\n")
    code = "from top import top; print(top(0), len(top.stats.cache_hits))"
    return lambda **variables: tuple(map(int, python("-c", code, cwd=tmp_path, **variables).split()))


def test_a_cached_kernel_follows_edits_in_other_files(kernels, tmp_path):
    assert [kernels(), kernels()] == [(11, 0), (11, 1)]
    for name, old, new, expected in [("bottom.py", "+ 1", "+ 2", 12), ("sizes.py", "10", "20", 22)]:
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
        assert kernels() == (expected, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="moves the home folder as Linux does")
def test_kernels_are_cached_at_home_or_not_at_all_where_the_installation_is_read_only(kernels, tmp_path):
    # A file in a folder's place stops even root, whom permissions do not.
    (tmp_path / "__pycache__").touch()
    home = tmp_path / "home"
    moved = {"HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache")}
    assert [kernels(**moved), kernels(**moved)] == [(11, 0), (11, 1)]
    shutil.rmtree(home)
    home.touch()
    assert kernels(**moved) == (11, 0)
