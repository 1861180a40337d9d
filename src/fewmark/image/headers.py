"""What the text headers of NRRD and MetaImage files declare, and SimpleITK does not pass on."""

import os
import re
from itertools import takewhile
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.data.units import millimetres

DETACHED = (".nhdr", ".mhd")
"""Headers whose voxels lie in another file."""

_FIELD = re.compile(r"([^#:=]+)(?::=|:|=)(.*)")
_SPACINGS = {"spacings", "spacedirections", "elementspacing", "elementsize"}


def read_fields(path: Path) -> dict[str, str]:
    """Each field's text by its name, in lower case and without spaces. Other formats have none."""
    fields: dict[str, str] = {}
    if path.name.lower().endswith((".nrrd", ".mha", *DETACHED)):
        with path.open("rb") as file:
            for line in takewhile(bytes.strip, file):  # an empty line ends a NRRD header
                if field := _FIELD.match(os.fsdecode(line)):
                    fields[field[1].replace(" ", "").lower()] = field[2].strip()
                if "elementdatafile" in fields:  # and this field a MetaImage's
                    break
    return fields


def data_file(path: Path) -> Path | None:
    """The file of voxels that a detached header names."""
    if not path.name.lower().endswith(DETACHED):
        return None
    fields = read_fields(path)
    named = path.parent / fields.get("datafile", fields.get("elementdatafile", ""))
    return named if named.is_file() else None


def unit_lengths(fields: dict[str, str]) -> Array | None:
    """Millimetres in the unit of each axis, or of all; None if the file states no spacing, or none in a known unit."""
    if not any(re.search(r"\d", fields.get(name, "")) for name in _SPACINGS):
        return None
    units = re.findall(r'"([^"]*)"', fields.get("spaceunits", fields.get("units", "")))
    lengths = np.array([millimetres(unit) for unit in units if unit] or [1.0])
    return lengths if np.isfinite(lengths).all() else None


def is_sequence(fields: dict[str, str]) -> bool:
    """Whether an axis counts time points or the like. That of a Slicer segmentation counts its layers."""
    return bool({"list", "time"} & set(fields.get("kinds", "").lower().split())) and "segment0_id" not in fields
