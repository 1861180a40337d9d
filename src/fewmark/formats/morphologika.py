"""Morphologika: counts, names and points under [section] headings."""

import re

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.text import MAX_POINTS, LabelFile, Line

SECTION = re.compile(r"\[\s*(\w+)\s*\]\s*(.*)")


def read(file: LabelFile) -> list[Specimen]:
    sections = _sections(file)
    if "rawpoints" not in sections:
        raise file.error(1, "has no [rawpoints] section. The file may be cut short: export it again.")
    individuals, landmarks, dimensions = (
        _count(file, sections, name) for name in ("individuals", "landmarks", "dimensions")
    )
    if dimensions not in (2, 3):
        raise file.error(sections["dimensions"][0], f"has {dimensions} dimensions. Give 2 or 3.")
    line, rows = sections["rawpoints"]
    points = file.points(rows, dimensions)
    file.check_count(line, individuals * landmarks, len(points))
    if not len(points):
        raise file.no_landmarks("[rawpoints] is empty. Export it again.", line)
    names = [f"{file.name}-{index}" for index in range(1, individuals + 1)]
    if "names" in sections:
        names = [text for _, text in sections["names"][1]]
        file.check_count(sections["names"][0], individuals, len(names), "names")
    points[(points == 9999).all(axis=1)] = float("nan")
    scheme = Scheme.numbered(landmarks)
    return [
        Specimen(name, shape, scheme, origin=file.at(line))
        for name, shape, (line, _) in zip(names, points.reshape(-1, landmarks, dimensions), rows[::landmarks])
    ]


def _sections(file: LabelFile) -> dict[str, tuple[int, list[Line]]]:
    """Each heading's line, and the lines below it."""
    sections: dict[str, tuple[int, list[Line]]] = {}
    below: list[Line] = []
    for line, text in file.lines(comments=("'",)):
        if match := SECTION.match(text):
            if match[1].lower() in sections:
                raise file.error(line, f"is a second [{match[1]}] section. Keep each data set in its own file.")
            below = [(line, match[2])] if match[2] else []
            sections[match[1].lower()] = line, below
        else:
            below.append((line, text))
    return sections


def _count(file: LabelFile, sections: dict[str, tuple[int, list[Line]]], name: str) -> int:
    heading, lines = sections.get(name, (1, []))
    if not lines:
        raise file.error(heading, f"gives no number under [{name}]. Add it.")
    line, text = lines[0]
    return file.count(text, line, name, MAX_POINTS) if name == "individuals" else file.count(text, line, name)
