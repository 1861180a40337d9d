"""Which images a batch holds, and which boxes belong to each."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fewmark.arrays import AnyPath, Array
from fewmark.data.matching import Matcher, as_paths, find_images, listed
from fewmark.errors import FewmarkError
from fewmark.files import check_output
from fewmark.formats.boxes import read_boxes

Boxes = AnyPath | Mapping[str, ArrayLike]
"""A table of boxes, or each image's name with one (2 d,) box or (k, 2 d) of them."""


def list_images(paths: AnyPath | Iterable[AnyPath], dimensions: int, masks: Path | None = None) -> dict[str, str]:
    """Each image's name with its absolute path, less the masks that an earlier run saved among them."""
    given = as_paths(paths)
    found = find_images(given, series=dimensions == 3)
    if masks and any(masks.resolve().is_relative_to(folder.resolve()) for folder in given if folder.is_dir()):
        found = [(name, path) for name, path in found if not _is_saved_mask(path, masks)]
    if not found:
        raise FewmarkError(f"{listed(map(str, given))}: no images found. Give image files, or folders that hold some.")
    here = str(Path.cwd())
    return {name: os.path.join(here, path) for name, path in found}  # noqa: PTH118 (a string takes less memory)


def _is_saved_mask(path: Path, masks: Path) -> bool:
    if not path.resolve().is_relative_to(masks.resolve()):
        return False
    try:
        check_output(path, "locate")
    except FewmarkError:
        return False
    return path.is_file() and path.stat().st_size > 0


def match_boxes(boxes: Boxes | None, images: Mapping[str, str], dimensions: int) -> dict[str, Array]:
    """The (k, 2 d) boxes of each image that has any. Boxes of other images are passed over."""
    if boxes is None:
        return {}
    origin, written = ("boxes", boxes) if isinstance(boxes, Mapping) else (str(boxes), read_boxes(boxes))
    owners = _owners(written.keys(), images, origin)
    if not owners:
        raise FewmarkError(f"{origin}: names none of the images. Use names such as {listed(images, 3)}.")
    matched = {name: np.array(written[entry], float, ndmin=2) for entry, name in owners.items()}
    if any(rows.shape[1:] != (2 * dimensions,) for rows in matched.values()):
        columns = ",".join(f"{axis}{corner}" for corner in "01" for axis in "xyz"[:dimensions])
        raise FewmarkError(f"{origin}: the model is {dimensions}-D, but the boxes are not. Give {columns}.")
    return matched


def _owners(entries: Iterable[str], images: Mapping[str, str], origin: str) -> dict[str, str]:
    """The image that each entry means. Whole paths are compared, so that a file given alone keeps its folder."""
    owners = {entry: entry for entry in entries if entry in images}
    others = Matcher(entry for entry in entries if entry not in owners)
    claims = defaultdict(list)
    for name, path in images.items():
        if name not in owners and (entry := others.match(path, origin)):
            claims[entry].append(name)
    for entry, names in claims.items():
        if owner := names[0] if len(names) == 1 else Matcher(names).match(entry, origin):
            owners[entry] = owner
    return owners
