"""The AAM shape file of DTU's IMM data sets: points as fractions of the image's size, on numbered paths."""

from itertools import groupby

from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.text import LabelFile, is_number

_FIELDS = 7  # path, type, x, y, point, comes from, goes to


def read(file: LabelFile) -> list[Specimen]:
    lines = file.lines(comments=("#",))
    if len(lines) < 2:
        raise file.no_landmarks("it has no points. Restore the file.", 1)
    (head, claimed), *body = lines
    count = file.count(claimed, head)
    name = file.name if all(map(is_number, body[-1][1].split())) else body.pop()[1].replace("\\", "/")
    rows = [(line, text.split()) for line, text in body]
    for line, row in rows:
        if len(row) < _FIELDS:
            raise file.error(line, f"has {len(row)} fields where a point has {_FIELDS}. The file may be cut short.")
    file.check_count(head, count, len(rows))
    points = file.points([(line, " ".join(row[2:4])) for line, row in rows], 2)
    paths = [list(members) for _, members in groupby(range(count), key=lambda index: rows[index][1][0])]
    curves = (
        Curve(tuple(path), rows[path[-1]][1][6] == rows[path[0]][1][4] and len(path) > 2)
        for path in paths
        if len(path) > 1
    )
    scheme = Scheme(Scheme.numbered(count).names, tuple(curves))
    return [Specimen(name, points, scheme, frame="fraction", origin=file.at(head))]
