"""Finding the inputs, and reading each as a boundary."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.arrays import AnyPath
from fewmark.correspondence.boundary import Boundary
from fewmark.correspondence.contours import outline, read_contours
from fewmark.correspondence.meshes import repair
from fewmark.correspondence.tracing import trace
from fewmark.data.matching import Matcher, as_paths, find_files, find_images, listed, without_ending
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.reading import label_files
from fewmark.geometry.mesh import Mesh
from fewmark.image.grid import Image
from fewmark.image.masks import check_same_grid, check_within, read_mask, to_labels
from fewmark.image.mesh_files import MESH_ENDINGS, is_mesh, read_mesh
from fewmark.image.read import IMAGE_ENDINGS, read_image
from fewmark.image.segments import Names, numbered, read_segments


@dataclass(frozen=True, eq=False)
class Source:
    """One input."""

    specimen: Specimen
    """Its name, image and frame; the points are yet to come."""
    boundary: Boundary
    notes: Sequence[str] = ()
    mask: Callable[[], Image] | None = None
    """Reads its mask again, since a group of whole volumes may not fit in memory."""
    names: Names = field(default_factory=dict)
    """Of the group's labels."""

    @property
    def where(self) -> str:
        return self.specimen.origin or self.specimen.name


Loader = Callable[[], Source]


class BrokenMesh(FewmarkError):
    """One file of a group cannot be used, which need not stop the others."""


def input_files(paths: AnyPath | Iterable[AnyPath]) -> list[tuple[str, Path]]:
    """(name, path) of the masks and meshes, or if there are none, of the files of contours."""
    given = as_paths(paths)
    found = find_files(given, IMAGE_ENDINGS + MESH_ENDINGS)
    if not any(map(_is_mask_or_mesh, (path for _, path in found))):
        found = label_files(given)
    if not found:
        raise FewmarkError(f"{listed(map(str, given))}: holds no masks, meshes or contours. Check the folder.")
    return found


def from_files(
    paths: AnyPath | Iterable[AnyPath], images: AnyPath | None, merge: bool, closed: bool | None
) -> list[Loader]:
    """A loader for each specimen."""
    files = input_files(paths)
    if not any(_is_mask_or_mesh(path) for _, path in files):
        return _from_contours(read_contours(files), closed)
    named = [_named(name, path) for name, path in files]
    if images is not None:
        named = _with_images(named, files, Path(images))
    segments = [read_segments(path) for _, path in files]
    # Where each file has one segment, they are the same thing by whatever name.
    names = numbered(chain(*segments) if max(map(len, segments)) > 1 else list(chain(*segments))[:1], {})
    return [partial(_from_file, specimen, path, merge, names) for specimen, (_, path) in zip(named, files)]


def from_objects(objects: Sequence[Any], merge: bool, closed: bool | None) -> list[Loader]:
    """Masks as arrays or Images, contours as (n, 2) arrays or Specimens, meshes as (vertices, faces) or trimesh's."""
    named = [_named(str(number), f"Input {number}") for number in range(1, len(objects) + 1)]
    if all(isinstance(one, Specimen) for one in objects):
        return _from_contours(objects, closed)
    if all(hasattr(one, "faces") or isinstance(one, tuple) for one in objects):
        meshes = [one if isinstance(one, tuple) else (one.vertices, one.faces) for one in objects]
        return [partial(_from_mesh, s, Mesh.checked(mesh[0], mesh[1], s.origin)) for s, mesh in zip(named, meshes)]
    if all(not isinstance(one, Image) and np.shape(one)[1:] == (2,) for one in objects):
        return _from_contours([replace(s, points=np.asarray(one, float)) for s, one in zip(named, objects)], closed)
    return [partial(_from_mask, s, partial(_as_mask, one, s.origin), merge) for s, one in zip(named, objects)]


def _is_mask_or_mesh(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith(IMAGE_ENDINGS + MESH_ENDINGS)


def _named(name: str, origin: object) -> Specimen:
    return Specimen(name, np.empty((0, 0)), Scheme(()), origin=str(origin))


def _with_images(named: list[Specimen], files: list[tuple[str, Path]], folder: Path) -> list[Specimen]:
    """Each takes the name of the image that has its own relative path, endings aside."""
    own = {path.resolve() for _, path in files}
    by_stem = defaultdict(list)
    for name, path in find_images(folder):
        if path.resolve() not in own:
            by_stem[without_ending(name)].append((name, path))
    matcher, paired = Matcher(by_stem), []
    taken: dict[tuple[str, Path], Path] = {}
    for specimen, (name, path) in zip(named, files):
        stem = without_ending(name)
        candidates = by_stem.get(matcher.match(stem, str(path)) or "", [])
        if not candidates and is_mesh(path) and path.resolve().is_relative_to(folder.resolve()):
            candidates = [(name, path)]  # a mesh can be its own image
        if not candidates:
            raise FewmarkError(f"{path}: has no image called {stem!r} in {folder}. Give each its image's name.")
        if len(candidates) > 1:
            raise FewmarkError(f"{path}: could belong to {listed(name for name, _ in candidates)}. Keep one of them.")
        if (other := taken.setdefault(candidates[0], path)) != path:
            raise FewmarkError(f"{path}: belongs to the same image as {other}. Keep one of them.")
        paired.append(replace(specimen, name=candidates[0][0], image=candidates[0][1]))
    return paired


def _from_file(specimen: Specimen, path: Path, merge: bool, names: Names) -> Source:
    if is_mesh(path):
        try:
            return _from_mesh(replace(specimen, image=specimen.image or path), read_mesh(path))
        except FewmarkError as error:
            raise BrokenMesh(*error.args) from error
    check = check_within if read_segments(path) else check_same_grid
    source = _from_mask(specimen, partial(read_mask, path, names), merge, check)
    if source.boundary.dimensions == 3:
        source = replace(source, specimen=replace(specimen, scale=1.0, unit="mm"))
    return replace(source, names={} if merge else names)


def _from_mesh(specimen: Specimen, mesh: Mesh) -> Source:
    return Source(specimen, *repair(mesh, specimen.origin))


def _from_mask(
    specimen: Specimen, read: Callable[[], Image], merge: bool, check: Callable[..., None] = check_same_grid
) -> Source:
    def load() -> Image:
        mask = read()
        return replace(mask, pixels=(mask.pixels > 0).view(np.uint8)) if merge else mask

    mask = load()
    spacing = mask.spacing
    if specimen.image is not None:
        image = read_image(specimen.image, colour=False)
        check(mask, image, specimen.origin, specimen.image)
        spacing = image.spacing
    return Source(specimen.with_spacing(spacing) if spacing else specimen, *trace(mask, specimen.origin), load)


def _as_mask(mask: Any, name: str) -> Image:
    values = mask.pixels if isinstance(mask, Image) else np.asarray(mask)
    if values.ndim not in (2, 3) or min(values.shape) < 4 or values.dtype.kind not in "buif":
        raise FewmarkError(
            f"{name}: has shape {values.shape}. Give masks as (y, x) or (z, y, x), contours as (n, 2), "
            "or meshes as (vertices, faces), all of one kind."
        )
    labels = to_labels(values, name)
    return replace(mask, pixels=labels) if isinstance(mask, Image) else Image(labels, np.eye(values.ndim + 1))


def _from_contours(contours: Sequence[Specimen], closed: bool | None) -> list[Loader]:
    return [partial(Source, specimen, boundary) for specimen, boundary in zip(contours, outline(contours, closed))]
