"""MeshLab's picked points (.pp), in the mesh's own coordinates."""

import numpy as np

from fewmark.data.specimen import Specimen
from fewmark.formats.landmarks import named_or_numbered
from fewmark.formats.text import LabelFile
from fewmark.formats.xml_tree import read_xml, xml_points


def read(file: LabelFile) -> list[Specimen]:
    root = read_xml(file)
    if not (dots := list(root.below("point"))):
        raise file.no_landmarks("it has no <point>. Pick some in MeshLab and save them.", root.line)
    points = xml_points(file, dots, "xyz")
    points[[dot.values.get("active") == "0" for dot in dots]] = np.nan
    scheme = named_or_numbered([dot.values.get("name", "").strip() for dot in dots])
    return [Specimen(file.name.removesuffix("_picked_points"), points, scheme, origin=file.at(root.line))]
