"""Which images a batch holds, and which boxes belong to each."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fewmark.arrays import AnyPath, Array
from fewmark.batch.job import COMMAND
from fewmark.data.matching import Matcher, as_paths, find_images, listed
from fewmark.errors import FewmarkError
from fewmark.files import is_own_output
from fewmark.formats.boxes import read_boxes
from fewmark.image.headers import DETACHED, data_file
from fewmark.image.mesh_files import MESH_ENDINGS
from fewmark.image.read import IMAGE_ENDINGS, is_dicom
from fewmark.wording import counted

Boxes = AnyPath | Mapping[str, ArrayLike]
"""A table of boxes, or each image's name with one (2 d,) box or (k, 2 d) of them."""

_BESIDE_IMAGES = re.compile(
    r"[^.]*|.*\.(\d+|csv|tsv|txt|md|log|xlsx?|ods|docx?|json|xml|xmp|aae|ya?ml|html?|ini|db|zip|py|r|ipynb|bak"
    r"|tps|nts|pts|asf|ljson|fcsv|roi|pp|particles|fewmark|draws|progress(-wal)?)",
    re.IGNORECASE,
)
"""Notes, tables, labels and our own outputs. A file of any other kind may be an image that its owner expects done."""


def list_images(paths: AnyPath | Iterable[AnyPath], dimensions: int, saved: Sequence[Path] = ()) -> dict[str, str]:
    """Each image's name with its absolute path, less the masks and meshes that a run left in the folders `saved`."""
    given = as_paths(paths)
    found = find_images(given, series=dimensions == 3, meshes=dimensions == 3)
    for folder in map(Path.resolve, saved):
        if any(folder.is_relative_to(one.resolve()) for one in given if one.is_dir()):
            found = [(name, path) for name, path in found if not _is_saved(path, folder)]
    if not found:
        remedy = unread_files(given) or "Give image files, or folders that hold some."
        raise FewmarkError(f"{listed(map(str, given))}: no images found. {remedy}")
    here = str(Path.cwd())
    return {name: os.path.join(here, path) for name, path in found}  # noqa: PTH118 (a string takes less memory)


def unread_files(paths: AnyPath | Iterable[AnyPath]) -> str:
    """A sentence on the files below some folders that may be images of a kind that we don't read; empty if none."""
    unread = []
    for given in as_paths(paths):
        for folder, below, names in os.walk(given):
            below[:] = [name for name in below if not name.startswith(".")]
            others = [name for name in names if not name.lower().endswith(IMAGE_ENDINGS + MESH_ENDINGS)]
            files = [Path(folder, name) for name in others if name[0] != "." and not _BESIDE_IMAGES.fullmatch(name)]
            voxels = {data_file(Path(folder, name)) for name in names if files and name.lower().endswith(DETACHED)}
            unread += [path for path in files if path not in voxels and not is_dicom(path)]
    if not unread:
        return ""
    kinds = Counter(path.suffix.lower() for path in unread)
    return (
        f"Passed over {counted(len(unread), 'file')} of a kind that fewmark does not read ({listed(kinds)}), "
        f"such as {min(unread)}. If they are images, save them as TIFF, PNG or JPEG."
    )


def _is_saved(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder) and path.is_file() and is_own_output(path, COMMAND)


def match_boxes(boxes: Boxes | None, images: Mapping[str, str], dimensions: int) -> dict[str, Array]:
    """The (k, 2 d) boxes of each image that has any. Boxes of other images are passed over."""
    if boxes is None:
        return {}
    origin, written = ("boxes", boxes) if isinstance(boxes, Mapping) else (str(boxes), read_boxes(boxes))
    owners = match_names(written.keys(), images, origin)
    matched = {name: np.array(written[entry], float, ndmin=2) for entry, name in owners.items()}
    if any(rows.shape[1:] != (2 * dimensions,) for rows in matched.values()):
        columns = ",".join(f"{axis}{corner}" for corner in "01" for axis in "xyz"[:dimensions])
        raise FewmarkError(f"{origin}: the model is {dimensions}-D, but the boxes are not. Give {columns}.")
    return matched


def match_names(entries: Collection[str], images: Mapping[str, str], origin: str) -> dict[str, str]:
    """The image that each entry of a table means. Whole paths are compared, so a file given alone keeps its folder."""
    owners = {entry: entry for entry in entries if entry in images}
    others = Matcher(entry for entry in entries if entry not in owners)
    claims = defaultdict(list)
    for name, path in images.items():
        if name not in owners and (entry := others.match(path, origin)):
            claims[entry].append(name)
    for entry, names in claims.items():
        if owner := names[0] if len(names) == 1 else Matcher(names).match(entry, origin):
            owners[entry] = owner
    if not owners:
        raise FewmarkError(f"{origin}: names none of the images. Use names such as {listed(images, 3)}.")
    return owners
