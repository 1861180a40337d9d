import json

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
