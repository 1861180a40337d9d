import csv
import shutil
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest

import fewmark
from fewmark.demo.leaves import SCHEME, draw_leaf


@pytest.fixture(scope="session")
def leaves(tmp_path_factory):
    """A saved model, and a folder of eight other leaves with their true points."""
    folder, rng = tmp_path_factory.mktemp("leaves"), np.random.default_rng(0)
    pixels, points = zip(*(draw_leaf(rng) for _ in range(13)))
    locator = fewmark.train(pixels[8:], np.array(points[8:]), scheme=SCHEME, pretrained=False)
    locator.save(folder / "leaves.fewmark")
    (folder / "photos").mkdir()
    truth = {f"{number}.png": points[number] for number in range(8)}
    for name, picture in zip(truth, pixels):
        PIL.Image.fromarray(picture).save(folder / "photos" / name)
    return SimpleNamespace(locator=locator, model=folder / "leaves.fewmark", photos=folder / "photos", truth=truth)


@pytest.fixture
def photos(leaves, tmp_path, monkeypatch):
    """A copy of the leaves that a test may change, below its working folder."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(leaves.photos, tmp_path / "photos")


@pytest.fixture
def rows():
    def read(path):
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return read
