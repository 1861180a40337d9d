"""The XML of dlib's imglab: named parts in boxes, in whole pixels."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.frames import as_stored
from fewmark.formats.landmarks import bounding_box, by_image
from fewmark.formats.tables import writing
from fewmark.formats.text import LabelFile, stated_size
from fewmark.formats.xml_tree import Element, has_root, read_xml, require, xml_points
from fewmark.wording import counted

# dlib orders parts as text, "10" before "2". This comment lets the reader take the zeros off again.
_PADDED = "fewmark: part numbers are padded with zeros to keep their order"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def recognise(file: LabelFile) -> bool:
    return has_root(file, "dataset")


def read(file: LabelFile) -> list[Specimen]:
    root = read_xml(file)
    padded = any(comment.text == _PADDED for comment in root.below("!"))
    images = [image for listing in root.below("images") for image in listing.below("image")]
    scheme_of = cache(Scheme)
    specimens, ignored = [], 0
    for image, box in [(one, box) for one in images for box in one.below("box")]:
        require(file, image, "file")
        parts = list(box.below("part"))
        if parts and box.values.get("ignore", "0") != "0":
            ignored += 1
            continue
        specimens.append(
            Specimen(
                image.values["file"].replace("\\", "/"),
                xml_points(file, parts, "xy"),
                scheme_of(_names(file, parts, padded)),
                origin=file.at(box.line),
                attributes={label.tag: label.text for label in box.below("label")},
                image_size=stated_size(image.values.get("width"), image.values.get("height")),
            )
        )
    if not any(len(specimen.points) for specimen in specimens):
        raise file.no_landmarks("it has no box with parts. Mark the parts in imglab.", root.line)
    if ignored:
        file.note(f"left out {counted(ignored, 'specimen')} marked `ignore`.")
    return specimens


def _names(file: LabelFile, parts: list[Element], padded: bool) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for part in parts:
        require(file, part, "name")
        name = part.values["name"].lstrip("0") or "0" if padded else part.values["name"]
        if name in names:
            raise file.error(part.line, f"the box already has a part {name!r}. Remove one.")
        names[name] = None
    return tuple(names)


def write(specimens: Sequence[Specimen], path: Path, beside: Path | None = None) -> None:
    """A specimen with no points is an empty box that dlib is told to ignore."""
    names = specimens[0].scheme.names
    padded = all(name.isdecimal() and name == (name.lstrip("0") or "0") for name in names)
    width = max(map(len, names)) * padded
    parts = [_quoted(name.zfill(width), path) for name in names]
    home = Path(beside or path.parent).resolve()
    with writing(path) as file:
        file.write(
            "<?xml version='1.0' encoding='UTF-8'?>\n" + f"<!-- {_PADDED} -->\n" * padded + "<dataset>\n<images>\n"
        )
        for found in by_image(specimens).values():
            file.write(f"  <image file={_quoted(_path_from(home, found[0]), path)}>\n")
            file.writelines(_box(replace(one, points=as_stored(one)), parts) for one in found)
            file.write("  </image>\n")
        file.write("</images>\n</dataset>\n")


def _path_from(home: Path, specimen: Specimen) -> str:
    """dlib looks for an image from the XML file's own folder."""
    if specimen.image is None:
        return specimen.name
    image = specimen.image.parent.resolve() / specimen.image.name
    return (Path(os.path.relpath(image, home)) if image.anchor == home.anchor else image).as_posix()


def _box(specimen: Specimen, names: list[str]) -> str:
    (left, top), (right, bottom) = np.round(bounding_box(specimen)).astype(int).tolist()
    placed = [(name, x, y) for name, (x, y) in zip(names, specimen.points.tolist()) if x == x and y == y]
    parts = "".join(f'      <part name={name} x="{round(x)}" y="{round(y)}"/>\n' for name, x, y in placed)
    ignored = "" if placed else ' ignore="1"'
    box = f'top="{top}" left="{left}" width="{right - left + 1}" height="{bottom - top + 1}"{ignored}'
    return f"    <box {box}>\n{parts}    </box>\n"


def _quoted(name: str, path: Path) -> str:
    from xml.sax.saxutils import quoteattr  # loads urllib and ssl

    if _NOT_IN_XML.search(name):
        raise FewmarkError(f"{path}: XML cannot hold the control character in {name!r}. Rename it.")
    return quoteattr(name)
