"""Morphologika: counts, names and points under [section] headings."""

import re

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.text import MAX_POINTS, LabelFile, Line

SECTION = re.compile(r"\[\s*(\w+)\s*\]\s*(.*)")
_KNOWN = ("labels", "labelvalues", "groups")

Sections = dict[str, tuple[int, list[Line]]]


def recognise(file: LabelFile) -> bool:
    return any(text.startswith(("[individuals]", "[landmarks]", "[dimensions]")) for text in file.head)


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
    shapes, known = points.reshape(-1, landmarks, dimensions), _attributes(file, sections, individuals)
    return [
        Specimen(name, shape, scheme, origin=file.at(line), attributes=own)
        for name, shape, (line, _), own in zip(names, shapes, rows[::landmarks], known)
    ]


def _attributes(file: LabelFile, sections: Sections, individuals: int) -> list[dict[str, str]]:
    """From [labels] with a row of [labelvalues] for each individual, and from [groups] as names with counts."""
    words = {name: [word for _, text in sections.get(name, (1, []))[1] for word in text.split()] for name in _KNOWN}
    titles, values = words["labels"], words["labelvalues"]
    columns = {title: values[index :: len(titles)] for index, title in enumerate(titles)}
    if len(values) != len(titles) * individuals:
        file.note("left out [labels], as [labelvalues] does not hold one word under each for every individual.")
        columns = {}
    names, counts = words["groups"][::2], words["groups"][1::2]
    if names and all(map(str.isdecimal, counts)) and sum(map(int, counts)) == individuals:
        columns["group"] = [name for name, count in zip(names, counts) for _ in range(int(count))]
    return [{title: cells[row] for title, cells in columns.items()} for row in range(individuals)]


def _sections(file: LabelFile) -> Sections:
    """Each heading's line, and the lines below it."""
    sections: Sections = {}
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


def _count(file: LabelFile, sections: Sections, name: str) -> int:
    heading, lines = sections.get(name, (1, []))
    if not lines:
        raise file.error(heading, f"gives no number under [{name}]. Add it.")
    line, text = lines[0]
    return file.count(text, line, name, MAX_POINTS) if name == "individuals" else file.count(text, line, name)
