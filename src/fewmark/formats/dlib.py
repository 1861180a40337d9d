"""The XML of dlib's imglab: named parts in boxes, in whole pixels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from xml.parsers import expat

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.landmarks import bounding_box, by_image
from fewmark.formats.tables import writing
from fewmark.formats.text import LabelFile, check_size, numbers, whole_points

# dlib orders parts as text, "10" before "2". This comment lets the reader take the zeros off again.
_PADDED = "fewmark: part numbers are padded with zeros to keep their order"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass
class _Box:
    image: str
    line: int
    parts: dict[str, tuple[str, str, int]] = field(default_factory=dict)
    """By name: x, y and the line."""


class _Parser:
    """Expat gives the line of each element, which ElementTree does not."""

    def __init__(self, file: LabelFile) -> None:
        self.file, self.image, self.padded = file, "", False
        self.boxes: list[_Box] = []
        self.expat = expat.ParserCreate()
        self.expat.StartElementHandler = self._element
        self.expat.CommentHandler = self._comment
        self.expat.EntityDeclHandler = self._entity

    def parse(self) -> list[_Box]:
        check_size(self.file.path)
        try:
            with self.file.path.open("rb") as stream:
                self.expat.ParseFile(stream)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            raise self.file.error(error.lineno, f"is cut short or is not XML ({cause}). Export it again.") from None
        return self.boxes

    def _element(self, tag: str, values: dict[str, str]) -> None:
        line = self.expat.CurrentLineNumber
        if tag == "image":
            self.image = values.get("file", "").replace("\\", "/")
        elif tag == "box":
            self.boxes.append(_Box(self.image, line))
        elif tag == "part" and self.boxes:
            if not (self.image and {"name", "x", "y"} <= values.keys()):
                raise self.file.error(line, "a part needs a name, x and y, and an image with a file. Correct it.")
            name = values["name"].lstrip("0") or "0" if self.padded else values["name"]
            if name in self.boxes[-1].parts:
                raise self.file.error(line, f"the box already has a part {name!r}. Remove one.")
            self.boxes[-1].parts[name] = values["x"], values["y"], line

    def _comment(self, text: str) -> None:
        self.padded |= text.strip() == _PADDED

    def _entity(self, *_: object) -> None:
        raise self.file.error(self.expat.CurrentLineNumber, "declares an entity, which imglab never does. Remove it.")


def read(file: LabelFile) -> list[Specimen]:
    boxes = _Parser(file).parse()
    if not any(box.parts for box in boxes):
        raise file.no_landmarks("it has no box with parts. Mark the parts in imglab.", boxes[0].line if boxes else 1)
    scheme_of = cache(Scheme)
    specimens = []
    for box in boxes:
        words = [word for x, y, _ in box.parts.values() for word in (x, y)]
        points = numbers(words, [line for _, _, line in box.parts.values() for _ in "xy"], file.path).reshape(-1, 2)
        specimens.append(
            Specimen(box.image, whole_points(points), scheme_of(tuple(box.parts)), origin=file.at(box.line))
        )
    return specimens


def write(specimens: Sequence[Specimen], path: Path) -> None:
    """A specimen with no points is an empty box that dlib is told to ignore."""
    names = specimens[0].scheme.names
    padded = all(name.isdecimal() and name == (name.lstrip("0") or "0") for name in names)
    width = max(map(len, names)) * padded
    parts = [_quoted(name.zfill(width), path) for name in names]
    with writing(path) as file:
        file.write(
            "<?xml version='1.0' encoding='UTF-8'?>\n" + f"<!-- {_PADDED} -->\n" * padded + "<dataset>\n<images>\n"
        )
        for name, found in by_image(specimens).items():
            file.write(f"  <image file={_quoted(name, path)}>\n")
            file.writelines(_box(specimen, parts) for specimen in found)
            file.write("  </image>\n")
        file.write("</images>\n</dataset>\n")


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
