"""Pairing specimens with their images."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path, PureWindowsPath

from fewmark.arrays import AnyPath
from fewmark.data.matching import Matcher, find_images, is_image_name, may_be_same_file
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.text import LabelFile
from fewmark.image.mesh_files import is_mesh

Entry = tuple[LabelFile, Specimen]


def with_images_from(folder: AnyPath, entries: Sequence[Entry]) -> list[Specimen]:
    """Each specimen named after its image below `folder`. An absent image is an error."""
    solid = entries[0][1].points.shape[1] == 3
    images = dict(find_images(folder, series=solid, meshes=solid))
    matcher = Matcher(images)
    claims: dict[str, Specimen] = {}
    specimens = []
    for file, specimen in entries:
        nearby = _below_folder(file, specimen.name)
        name = nearby if nearby in matcher else matcher.match(specimen.name, specimen.origin)
        if name is None:
            raise FewmarkError(
                f"{specimen.origin}: the image {specimen.name!r} is not in {folder}. "
                "Give the folder that holds it with --images, or correct the name."
            )
        rival = claims.setdefault(name, specimen)
        if rival.name != specimen.name and not may_be_same_file(rival.name, specimen.name):
            raise FewmarkError(
                f"{specimen.origin}: {specimen.name!r} and {rival.name!r} differ, but {folder} has only {name!r} "
                "for both. Give a folder that holds both images, or write the two paths alike."
            )
        specimens.append(replace(specimen, name=name, image=images[name]))
    return specimens


def with_images_beside(entries: Sequence[Entry]) -> list[Specimen]:
    """Each specimen with its image, if that lies where the label file says or in the same folder."""
    listing = cache(_images_in)
    by_file = [(file, [specimen for _, specimen in group]) for file, group in groupby(entries, key=itemgetter(0))]
    places = {(file.folder, specimen.name) for file, specimen in entries}
    repeated = {name for name, count in Counter(name for _, name in places).items() if count > 1}
    solid = entries[0][1].points.shape[1] == 3
    return [one for file, group in by_file for one in _beside(file, group, listing(file.path.parent, solid), repeated)]


def _beside(file: LabelFile, specimens: list[Specimen], near: Matcher, repeated: set[str]) -> Iterator[Specimen]:
    """`repeated` names occur in several folders of label files, and so mean different images."""
    home = file.path.parent
    uses = Counter(name.rpartition("/")[2] for name in {specimen.name for specimen in specimens})
    for specimen in specimens:
        name, bare = specimen.name, specimen.name.rpartition("/")[2]
        if is_image_name(name) and os.path.isfile(os.path.join(home, name)):  # noqa: PTH113, PTH118 (thrice as fast)
            yield replace(specimen, name=_below_folder(file, name), image=home / name)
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


def _images_in(folder: Path, meshes: bool) -> Matcher:
    try:
        return Matcher(
            path.name for path in folder.iterdir() if is_image_name(path.name) and (meshes or not is_mesh(path))
        )
    except OSError:  # a folder may let its files be read, yet not listed
        return Matcher([])


def _below_folder(file: LabelFile, name: str) -> str:
    """A path that starts at the label file, as one that starts at the folder given."""
    return name if not file.folder or PureWindowsPath(name).anchor else posixpath.normpath(f"{file.folder}/{name}")
