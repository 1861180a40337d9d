"""Pairing specimens with their images."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath

from fewmark.arrays import AnyPath
from fewmark.data.matching import Matcher, find_images, is_image_name, may_be_same_file
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.text import LabelFile

Entry = tuple[LabelFile, Specimen]


def with_images_from(folder: AnyPath, entries: Sequence[Entry]) -> list[Specimen]:
    """Each specimen named after its image below `folder`. An absent image is an error."""
    images = dict(find_images(folder, series=entries[0][1].points.shape[1] == 3))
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
    folders, paths = defaultdict(set), defaultdict(set)
    for file, specimen in entries:
        folders[specimen.name].add(posixpath.dirname(file.name))
        paths[file.path, specimen.name.rpartition("/")[2]].add(specimen.name)
    specimens = []
    for file, specimen in entries:
        name, home = specimen.name, file.path.parent
        bare = name.rpartition("/")[2]
        if is_image_name(name) and os.path.isfile(path := home / name):  # noqa: PTH113 (False for an impossible name)
            specimen = replace(specimen, name=_below_folder(file, name), image=path)
        elif len(paths[file.path, bare]) == 1 and (found := _only_match(listing(home), bare)):
            specimen = replace(specimen, name=_below_folder(file, found), image=home / found)
        elif len(folders[name]) > 1 and is_image_name(name):
            specimen = replace(specimen, name=_below_folder(file, name))
        specimens.append(specimen)
    return specimens


def _only_match(matcher: Matcher, name: str) -> str | None:
    try:
        return matcher.match(name)
    except FewmarkError:  # nobody asked for images, so a doubt about them need not stop the reading
        return None


def _images_in(folder: Path) -> Matcher:
    return Matcher(path.name for path in folder.iterdir() if is_image_name(path.name))


def _below_folder(file: LabelFile, name: str) -> str:
    """A path that starts at the label file, as one that starts at the folder given."""
    folder = posixpath.dirname(file.name)
    return name if not folder or PureWindowsPath(name).anchor else posixpath.normpath(f"{folder}/{name}")
