import json

import numpy as np
import PIL.Image
import pytest


@pytest.fixture
def put(tmp_path):
    """Write text, JSON or (for an image's name) a picture of the size given, and return its path."""

    def write(name, content=(40, 30)):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            PIL.Image.new("L", content).save(path)
        else:
            path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return path

    return write


@pytest.fixture
def wings():
    """(8, 6, 2) shapes in whole pixels, alike but each in a place of its own."""
    rng = np.random.default_rng(0)
    mean = np.array([[40, 50], [160, 30], [250, 70], [230, 140], [120, 160], [140, 90]])
    return np.round(mean + rng.normal(0, 2, (8, 6, 2)) + np.arange(8)[:, None, None] * [25, 15])


@pytest.fixture
def put_wide(put):
    """Write shapes as a table with a specimen a row."""

    def write(shapes, names=None, name="wide.csv"):
        axes = "xyz"[: shapes.shape[2]]
        header = ["id", *(f"{axis}{index + 1}" for index in range(shapes.shape[1]) for axis in axes)]
        names = names or [f"w{index}.png" for index in range(len(shapes))]
        rows = ([label, *map(str, shape.flat)] for label, shape in zip(names, shapes))
        return put(name, "".join(",".join(row) + "\n" for row in (header, *rows)))

    return write
