"""From a batch's inputs and options to a task for each image."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fewmark.arrays import Array
from fewmark.batch.job import Task
from fewmark.data.matching import without_ending
from fewmark.image.medical import VOLUME_ENDINGS
from fewmark.image.read import is_dicom, is_picture

_HEADERS = (".mhd", ".nhdr")
"""Their voxels lie in another file."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Makes tasks on demand, so that a million need not be held."""

    images: Mapping[str, str]
    """Each name with its path, in the order of the output."""
    boxes: Mapping[str, Array]
    masks: Path | None = None
    meshes: Path | None = None
    method: str = ""
    """Stands for everything else that decides a result: the program, the model and the options."""

    def task(self, name: str) -> Task:
        path, boxes = Path(self.images[name]), tuple(self.boxes.get(name, ()))
        mask, mesh = self.mask(name), self.mesh(name)
        deciding = [self.method, path, _versions(path), [box.tolist() for box in boxes], mask, mesh]
        return Task(name, path, boxes, mask, mesh, hashlib.sha256(ascii(deciding).encode()).hexdigest())

    def mask(self, name: str) -> Path | None:
        return self.masks and self.masks / (self._stem(name) + _mask_ending(Path(self.images[name])))

    def mesh(self, name: str) -> Path | None:
        return self.meshes and self.meshes / f"{self._stem(name)}.ply"

    def _stem(self, name: str) -> str:
        """a.jpg and a.tif keep their endings, or their masks would be one file."""
        return name if without_ending(name).casefold() in self._shared_stems else without_ending(name)

    @cached_property
    def _shared_stems(self) -> set[str]:
        counts = Counter(without_ending(name).casefold() for name in self.images)
        return {stem for stem, count in counts.items() if count > 1}


def _mask_ending(image: Path) -> str:
    if is_picture(image):
        return ".png"
    own = next((ending for ending in VOLUME_ENDINGS if image.name.lower().endswith(ending)), ".nii.gz")
    return {".mhd": ".mha", ".nhdr": ".nrrd"}.get(own, own)


def _versions(image: Path) -> list[tuple[object, ...]]:
    """As git tells a changed file. The change time moves even where a copy keeps the size and the modification time."""
    try:
        stats = [(path.name, path.stat()) for path in _files_of(image)]
    except OSError:
        return []  # reading it will say why
    return [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for name, stat in stats]


def _files_of(image: Path) -> list[Path]:
    if image.is_dir():
        return sorted(filter(is_dicom, image.iterdir()))
    if image.suffix.lower() in _HEADERS:
        lines = os.fsdecode(image.read_bytes()).splitlines()
        fields = (line.replace(":", "=", 1).partition("=") for line in lines)
        data = [value.strip() for key, _, value in fields if key.replace(" ", "").lower().endswith("datafile")]
        return [image, *(image.parent / name for name in data if (image.parent / name).is_file())]
    return [image]
