"""From a batch's inputs and options to a task for each image."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fewmark.arrays import Array
from fewmark.batch.job import Task
from fewmark.data.matching import without_ending
from fewmark.image.medical import VOLUME_ENDINGS
from fewmark.image.mesh_files import is_mesh
from fewmark.image.read import is_picture


@dataclass(frozen=True, eq=False)
class Plan:
    """Makes tasks on demand, so that a million need not be held."""

    images: Mapping[str, str]
    """Each name with its path, in the order of the output."""
    boxes: Mapping[str, Array]
    scales: Mapping[str, float]
    masks: Path | None = None
    meshes: Path | None = None
    method: str = ""
    """Stands for everything else that decides a result: the program, the model and the options."""
    named_segments: bool = False
    """Whether masks are Slicer segmentations, the one format that holds the labels' names."""

    def task(self, name: str) -> Task:
        path, boxes = Path(self.images[name]), tuple(self.boxes.get(name, ()))
        mask, mesh, scale = self.mask(name), self.mesh(name), self.scales.get(name)
        deciding = [self.method, [box.tolist() for box in boxes], mask, mesh, scale]
        return Task(name, path, boxes, mask, mesh, scale, hashlib.sha256(ascii(deciding).encode()).hexdigest())

    def mask(self, name: str) -> Path | None:
        if self.masks is None or is_mesh(self.images[name]):
            return None
        ending = ".seg.nrrd" if self.named_segments else _mask_ending(Path(self.images[name]))
        return self.masks / (self._stem(name) + ending)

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
