"""SLEAP's analysis CSV: a wide table with a row for each animal in each frame."""

from dataclasses import replace

from fewmark.data.matching import natural_order
from fewmark.data.specimen import Specimen
from fewmark.formats import wide
from fewmark.formats.tables import Sheet, has_columns, key
from fewmark.formats.text import LabelFile


def find(file: LabelFile) -> Sheet | None:
    return Sheet.find(file, lambda cells: has_columns(cells, "track", "frame_idx"))


def read(file: LabelFile, sheet: Sheet) -> list[Specimen]:
    """A specimen is named by its frame's number, and each track is the same object throughout."""
    specimens = wide.read(file, sheet, names=sheet.column("frame_idx"))
    track = next(title for title in sheet.header if key(title) == "track")
    tracks = sorted({one.attributes[track] for one in specimens} - {""}, key=natural_order)
    objects = {name: number for number, name in enumerate(tracks, 1)}
    return [
        replace(one, name=one.name.removesuffix(".0"), object=objects.get(one.attributes[track], len(tracks) + 1))
        for one in specimens
    ]
