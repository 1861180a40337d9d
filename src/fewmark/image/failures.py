"""What every decoder says of a file that it cannot decode."""

from pathlib import Path

from fewmark.errors import FewmarkError

MAX_PIXELS = 178_956_970
"""Pillow's own limit, to which TIFFs are held too."""


def too_large(path: Path) -> FewmarkError:
    return FewmarkError(f"{path}: is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Crop or shrink it.")


def unreadable(path: Path, cause: object) -> FewmarkError:
    if getattr(cause, "strerror", None):
        return FewmarkError(f"{path}: cannot be read ({cause}). Check the path and its permissions.")
    return FewmarkError(f"{path}: is damaged or cut short ({cause}). Copy or export it again.")
