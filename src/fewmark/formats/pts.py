""".pts as iBUG, menpo and Cootes's tools write it, and IDAV Landmark Editor's unrelated 3-D .pts."""

import re
from dataclasses import replace

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.landmarks import named_or_numbered
from fewmark.formats.text import LabelFile, Line, decimal, stated_size

_COUNT = re.compile(r"n_points\s*:?\s*(\S*)", re.IGNORECASE)
_SIZE = re.compile(r"image_size_([xy])\s*:?\s*(\S*)", re.IGNORECASE)
_OBJECT = re.compile(r"(.+)#(\d{1,9})")


def read(file: LabelFile) -> list[Specimen]:
    lines = file.lines(comments=("//", "#"))
    for index, (line, text) in enumerate(lines[:50]):
        if match := _COUNT.match(text):
            specimen = _in_braces(file, line, file.count(match[1], line), lines[index + 1 :])
            size = {side[1].lower(): side[2] for _, text in lines[:50] if (side := _SIZE.match(text))}
            specimen = replace(specimen, image_size=stated_size(size.get("x"), size.get("y"))) if size else specimen
            numbered = _OBJECT.fullmatch(file.name)
            return [replace(specimen, name=numbered[1], object=int(numbered[2])) if numbered else specimen]
        if text.isdecimal():
            return [_labelled(file, line, file.count(text, line), lines[index + 1 :])]
    raise file.no_landmarks("it has no line such as `n_points: 68`. Add one, with the points below it in braces.", 1)


def _in_braces(file: LabelFile, line: int, claimed: int, lines: list[Line]) -> Specimen:
    texts = [text for _, text in lines]
    start = texts.index("{") + 1 if "{" in texts else 0
    end = texts.index("}") if "}" in texts else len(texts)
    points = file.points(lines[start:end])
    file.check_count(line, claimed, len(points))
    if not claimed:
        raise file.no_landmarks("n_points is 0. Give a file with points.", line)
    if start and end == len(texts):
        raise file.error(lines[-1][0], "the closing brace is absent. The file may be cut short: restore it.")
    origin = file.pts_origin if points.shape[1] == 2 else 0
    return Specimen(file.name, points - origin, Scheme.numbered(claimed), origin=file.at(line))


def _labelled(file: LabelFile, line: int, claimed: int, lines: list[Line]) -> Specimen:
    split = [(where, [*text.split(maxsplit=1), ""]) for where, text in lines]
    points = file.points([(where, words[1]) for where, words in split], 3)
    file.check_count(line, claimed, len(points))
    points[(points == 9999).all(axis=1)] = np.nan
    scheme = named_or_numbered([words[0] for _, words in split])
    return Specimen(file.name, points, scheme, origin=file.at(line))


def text(specimen: Specimen) -> str:
    """1-based in 2-D. A missing point is `nan nan`."""
    points = specimen.points + (specimen.points.shape[1] == 2)
    rows = [" ".join(map(decimal, point)) for point in points.tolist()]
    return "\n".join(["version: 1", f"n_points: {len(rows)}", "{", *rows, "}", ""])
