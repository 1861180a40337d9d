"""StereoMorph's shape files, which look like XML but are not: named matrices and vectors between tags."""

import re

import numpy as np

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.data.units import unit_symbol
from fewmark.formats.text import LabelFile, Line, is_number, number

_TAG = re.compile(r"<([\w.]+) +type=(\w+)([^>]*)>([^<]*)", re.IGNORECASE)
_MATRICES = ("landmarks.pixel", "landmarks", "landmarks.scaled")
"""In order of preference: in the picture, reconstructed in 3-D, or in the picture and scaled with y negated."""


def recognise(file: LabelFile) -> bool:
    return any(text.startswith("<shapes type=list") for text in file.head)


def read(file: LabelFile) -> list[Specimen]:
    lines = file.lines()
    tags = {match[1].lower(): (index, match) for index, (_, text) in enumerate(lines) if (match := _TAG.match(text))}
    title = next((title for title in _MATRICES if title in tags), None)
    if title is None or tags[title][1][2] != "matrix":
        raise file.no_landmarks("it has no matrix of landmarks from one view. Digitise or reconstruct some.", 1)
    start, match = tags[title]
    settings = dict(word.partition("=")[::2] for word in match[3].lower().split())
    end = next((index for index in range(start, len(lines)) if lines[index][1].startswith("</")), None)
    if end is None:
        raise file.error(lines[-1][0], f"</{title}> is absent. The file may be cut short: restore it.")
    head, rows = lines[start][0], lines[start + 1 + (settings.get("colnames") == "true") : end]
    if "nrow" in settings:  # early versions leave it out
        file.check_count(head, file.count(settings["nrow"], head), len(rows))
    dimensions = 3 if title == "landmarks" and settings.get("ncol") != "2" else 2
    scheme = Scheme.numbered(len(rows))
    if settings.get("rownames") == "true":
        names, rows = _split_names(rows, dimensions)
        scheme = Scheme(names)
    if any(tag.startswith("curves") for tag in tags):
        file.note("left out its curves, which have a point for every pixel.")
    told = {title: match[4].strip() for title, (_, match) in tags.items()}
    scaling = number(told["scaling"]) if is_number(told.get("scaling", "none given")) else np.nan
    scale = (scaling if title == "landmarks.pixel" else 1.0) if scaling > 0 else None
    unit = unit_symbol(told.get("scaling.units")) if scale and told.get("scaling.units") != "NA" else None
    points = file.points(rows, dimensions) * ((1, -1) if title == "landmarks.scaled" else 1)
    return [Specimen(file.name, points, scheme, scale=scale, unit=unit, origin=file.at(head))]


def _split_names(rows: list[Line], dimensions: int) -> tuple[tuple[str, ...], list[Line]]:
    split = [(line, text.rsplit(maxsplit=dimensions)) for line, text in rows]
    return tuple(words[0] for _, words in split), [(line, " ".join(words[1:])) for line, words in split]
