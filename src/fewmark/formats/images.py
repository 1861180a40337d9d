"""Pairing specimens with their images."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PureWindowsPath

from fewmark.arrays import AnyPath
from fewmark.data.matching import Matcher, find_images, is_image_name, may_be_same_file
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.text import LabelFile
from fewmark.image.mesh_files import is_mesh

_SAYS_LANDMARKS = re.compile(
    r"[-_. ](landmarks?|lms?|lmks?|points|pts|coords|xy|markups)([-_. ][^/]*)?$", re.IGNORECASE
)
"""What people add to an image's name to name its label file, as in wing7_landmarks_left.txt."""

Batch = tuple[LabelFile, list[Specimen]]
"""A file and its specimens."""


def with_images_from(folder: AnyPath, batches: Sequence[Batch], absent: list[str] | None) -> list[list[Specimen]]:
    """Each batch's specimens, named after their images below `folder`.

    An absent image is an error, unless there is a list to put its name in. Its specimens are then left out.
    """
    solid = batches[0][1][0].points.shape[1] == 3
    images = dict(find_images(folder, series=solid, meshes=solid))
    matcher = Matcher(images)
    claims: dict[str, Specimen] = {}

    def paired(file: LabelFile, specimens: list[Specimen]) -> Iterator[Specimen]:
        for specimen in (_named_by_image(one, matcher) for one in specimens):
            if (name := _image_of(file, specimen, matcher)) is None:
                if absent is None:
                    raise FewmarkError(
                        f"{specimen.origin}: the image {specimen.name!r} is not in {folder}. "
                        "Give the folder that holds it with --images, or correct the name."
                    )
                absent.append(specimen.name)
                continue
            rival = claims.setdefault(name, specimen)
            if rival.name != specimen.name and not may_be_same_file(rival.name, specimen.name):
                raise FewmarkError(
                    f"{specimen.origin}: {specimen.name!r} and {rival.name!r} differ, but {folder} has only {name!r} "
                    "for both. Give a folder that holds both images, or write the two paths alike."
                )
            yield replace(specimen, name=name, image=images[name])

    return [list(paired(*batch)) for batch in batches]


def _image_of(file: LabelFile, specimen: Specimen, matcher: Matcher) -> str | None:
    if (nearby := _below_folder(file, specimen.name)) in matcher:
        return nearby
    name = matcher.match(specimen.name, specimen.origin)
    if name is None and specimen.name == file.name and (short := _SAYS_LANDMARKS.sub("", file.name)):
        return matcher.match(short, specimen.origin)
    return name


def _named_by_image(specimen: Specimen, matcher: Matcher) -> Specimen:
    """A table may name its specimens in one column and their images in another."""
    image = next(filter(is_image_name, specimen.attributes.values()), None)
    if image is None or is_image_name(specimen.name) or matcher.match(specimen.name, specimen.origin):
        return specimen
    return replace(specimen, name=image, attributes={"ID": specimen.name, **specimen.attributes})


def with_images_beside(batches: Sequence[Batch]) -> list[list[Specimen]]:
    """Each batch's specimens with their images, if those lie where the label file says or in the same folder."""
    listing = cache(partial(_images_in, meshes=batches[0][1][0].points.shape[1] == 3))
    places = [(file, one.name) for file, found in batches for one in found] if len(batches) > 1 else []
    repeated = _repeated((file.folder, name) for file, name in places)
    numbers_repeat = any(map(str.isdecimal, _repeated(places)))
    return [list(_beside(file, found, listing(file.path.parent), repeated, numbers_repeat)) for file, found in batches]


def _repeated(places: Iterable[tuple[object, str]]) -> set[str]:
    return {name for name, count in Counter(name for _, name in set(places)).items() if count > 1}


def _beside(
    file: LabelFile, specimens: list[Specimen], near: Matcher | None, repeated: set[str], numbers_repeat: bool
) -> Iterator[Specimen]:
    """`repeated` names occur in several folders of label files, and so mean different images.

    If `numbers_repeat`, each file counts its own specimens or frames, and its name goes before the number.
    """
    home = file.path.parent
    has_folder = cache(lambda folder: os.path.isdir(os.path.join(home, folder)))  # noqa: PTH112, PTH118
    uses = Counter(name.rpartition("/")[2] for name in {one.name for one in specimens}) if near else {}
    for specimen in specimens:
        name = specimen.name
        folder, _, bare = name.rpartition("/")
        # A folder that is absent or has no images spares a look for each file.
        may_be_there = has_folder(folder) if "/" in name else near is None or len(near) > 0 or "\\" in name
        if may_be_there and is_image_name(name) and os.path.isfile(os.path.join(home, name)):  # noqa: PTH113, PTH118
            yield replace(specimen, name=_below_folder(file, name), image=home / name)
        elif numbers_repeat and name.isdecimal() and name != file.name:
            yield replace(specimen, name=f"{file.name}/{name}")
        elif near and uses[bare] == 1 and (found := _only_match(near, bare)):
            yield replace(specimen, name=_below_folder(file, found), image=home / found)
        elif name in repeated and is_image_name(name):
            yield replace(specimen, name=_below_folder(file, name))
        else:
            yield specimen


def _only_match(matcher: Matcher, name: str) -> str | None:
    try:
        return matcher.match(name)
    except FewmarkError:  # nobody asked for images, so a doubt about them need not stop the reading
        return None


def _images_in(folder: Path, meshes: bool) -> Matcher | None:
    try:
        return Matcher(
            path.name for path in folder.iterdir() if is_image_name(path.name) and (meshes or not is_mesh(path))
        )
    except OSError:  # a folder may let its files be read, yet not listed
        return None


def _below_folder(file: LabelFile, name: str) -> str:
    """A path that starts at the label file, as one that starts at the folder given."""
    return name if not file.folder or PureWindowsPath(name).anchor else posixpath.normpath(f"{file.folder}/{name}")
