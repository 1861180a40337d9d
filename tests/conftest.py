from pathlib import Path
from types import SimpleNamespace

import pytest

from fewmark.cli.app import main

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real datasets and files beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real datasets are absent")
    return SHARED


@pytest.fixture
def cli(capsys):
    """Run the command in this process: cli("train", path, ...) gives .code, .out and .err."""

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    return run
