"""Telling whether an image has changed since it was searched."""

import hashlib
from pathlib import Path

from fewmark.image.headers import data_file
from fewmark.image.read import is_dicom

_BLOCK, _BLOCKS = 2**14, 16


def fingerprint(image: Path) -> str:
    """Of the size, the modification time and samples of the content of each of an image's files.

    A copy can keep the size and the time. Reading all the content would make it slow to continue a large batch.
    """
    summary = hashlib.sha256()
    try:
        for path in sorted(filter(is_dicom, image.iterdir())) if image.is_dir() else (image, data_file(image)):
            if path and path.is_file():
                stat = path.stat()
                summary.update(ascii((path.name, stat.st_size, stat.st_mtime_ns)).encode())
                with path.open("rb", buffering=0) as file:
                    for start in range(0, stat.st_size, max(_BLOCK, stat.st_size // _BLOCKS)):
                        file.seek(start)
                        summary.update(file.read(_BLOCK))
    except OSError:
        return ""  # reading it will say why
    return summary.hexdigest()
