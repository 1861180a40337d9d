"""Which reader a file needs: by its ending where that is enough, or else by its content."""

import csv
from collections.abc import Callable
from functools import partial
from itertools import islice

from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats import (
    asf,
    coco,
    deeplabcut,
    dlib,
    imagej,
    labelme,
    ljson,
    morphologika,
    native,
    nts,
    particles,
    pts,
    slicer,
    tps,
    wide,
)
from fewmark.formats.tables import Sheet
from fewmark.formats.text import MAX_TABLE_BYTES, LabelFile, opened

Reader = Callable[[LabelFile], list[Specimen]]

_BY_ENDING: dict[str, tuple[str, Reader]] = {
    ".tps": ("tps", tps.read),
    ".nts": ("nts", nts.read),
    ".dta": ("nts", nts.read),
    ".fcsv": ("slicer", slicer.read_fcsv),
    ".pts": ("pts", pts.read),
    ".asf": ("asf", asf.read),
    ".xml": ("dlib", dlib.read),
    ".roi": ("imagej", imagej.read),
    ".zip": ("imagej", imagej.read),
    ".particles": ("particles", particles.read),
}
_BY_JSON_KEY: dict[str, tuple[str, Reader]] = {
    "markups": ("slicer", slicer.read_json),
    "annotations": ("coco", coco.read),
    "shapes": ("labelme", labelme.read),
    "groups": ("ljson", ljson.read),
    "landmarks": ("ljson", ljson.read),
}
_JSON_ENDINGS = (".mrk.json", ".json", ".ljson")
_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".morphologika")

ENDINGS = (*_BY_ENDING, *_JSON_ENDINGS, *_TEXT_ENDINGS)
SPARSE = {"dlib", "labelme", "coco", "deeplabcut"}
"""Formats in which a specimen may leave out a landmark that others have."""
UNORDERED = {"dlib", "labelme"}
"""Formats in which the order of landmarks means nothing."""


def without_label_ending(name: str) -> str:
    return next((name[: -len(ending)] for ending in ENDINGS if name.lower().endswith(ending)), name)


def read_file(file: LabelFile) -> tuple[str, list[Specimen]]:
    """The name of the file's format, and its specimens as it has them."""
    ending = file.path.suffix.lower()
    if ending in _JSON_ENDINGS:
        return _read_json(file)
    if ending in (".xlsx", ".xls", ".ods", ".h5"):
        raise file.error(None, "is not a text table. Save it as CSV first.")
    kind, reader = _BY_ENDING.get(ending) or _by_content(file)
    try:
        return kind, reader(file)
    except csv.Error as error:
        raise file.error(None, f"is not a sound table ({error}). Save it again.") from None


def _read_json(file: LabelFile) -> tuple[str, list[Specimen]]:
    key = next((key for key in _BY_JSON_KEY if isinstance(file.json, dict) and key in file.json), None)
    if key is None:
        raise file.no_landmarks("it is not the JSON of COCO keypoints, LabelMe, 3D Slicer or menpo.")
    kind, reader = _BY_JSON_KEY[key]
    try:
        return kind, reader(file)
    except FewmarkError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is absent" if isinstance(error, KeyError) else str(error)
        raise file.error(None, f"is not laid out as {kind} files are ({cause}). Export it again.") from error


def _by_content(file: LabelFile) -> tuple[str, Reader]:
    with opened(file.path, MAX_TABLE_BYTES) as stream:
        head = [text.strip().lower() for text in islice(stream, 20)]
    if any(text.replace(" ", "").startswith(("lm=", "lm3=")) for text in head):
        return "tps", tps.read
    if any(text.startswith(("[individuals]", "[landmarks]", "[dimensions]")) for text in head):
        return "morphologika", morphologika.read
    for kind, is_header, reader in (
        ("deeplabcut", deeplabcut.is_header, deeplabcut.read),
        ("csv", native.is_header, native.read),
        ("slicer", slicer.is_table_header, slicer.read_table),
    ):
        if sheet := Sheet.find(file.path, is_header):
            return kind, partial(reader, sheet=sheet)
    if sheet := wide.find(file.path):
        return "wide", partial(wide.read, sheet=sheet)
    if any(nts.HEADER.fullmatch(text) and text.startswith("1 ") for text in head):
        return "nts", nts.read
    raise file.no_landmarks("it has no header such as image,landmark,x,y or id,x1,y1,x2,y2. Add one if it should.", 1)
