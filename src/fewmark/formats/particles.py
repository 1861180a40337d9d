"""ShapeWorks particles: one point a line, one shape a file."""

import re

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.formats.text import LabelFile


def read(file: LabelFile) -> list[Specimen]:
    points = file.points(file.lines(comments=("#",)), 3)
    if not len(points):
        raise file.no_landmarks("it is empty. Export it again.", 1)
    name = re.sub(r"_(local|world)$", "", file.name)
    return [Specimen(name, points, Scheme.numbered(len(points)), origin=file.at(1))]
