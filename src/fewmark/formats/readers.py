"""Which reader a file needs: by its ending where that is enough, or else by its content."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fewmark.data.matching import is_image_name, listed
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats import (
    asf,
    coco,
    cvat,
    deeplabcut,
    dlib,
    imagej,
    labelme,
    ljson,
    meshlab,
    morphologika,
    napari,
    native,
    nts,
    particles,
    plain,
    pts,
    sleap,
    slicer,
    stereomorph,
    tps,
    wide,
    yolo,
)
from fewmark.formats.text import LabelFile, NoLandmarks
from fewmark.formats.workbooks import WORKBOOK_ENDINGS, is_workbook, worksheets

_TEXT = (".csv", ".tsv", ".txt", ".morphologika", ".xy", ".xyz")
_JSON = (".mrk.json", ".json", ".ljson")
_XML = (".xml",)


@dataclass(frozen=True)
class Reader:
    name: str
    title: str
    read: Callable[..., list[Specimen]]
    """Takes the file, and also the table if it is found by `find`."""
    endings: tuple[str, ...] = ()
    """Those that are the format's alone."""
    among: tuple[str, ...] = _TEXT
    """Those that it shares with others, and under which `recognise` or `find` tells it from them."""
    recognise: Callable[[LabelFile], bool] | None = None
    find: Callable[[LabelFile], Any] | None = None
    combine: Callable[[list[Specimen]], list[Specimen]] | None = None
    """For what only the specimens of all its files together can settle."""
    sparse: bool = False
    """A specimen may leave out a landmark that others have."""
    unordered: bool = False
    """The order of landmarks means nothing."""
    ignores_exif: bool = False
    """Its program shows a photograph as it is stored, not turned upright."""
    weak: bool = False
    """So little marks it out that, in a folder, it gives way to any other format."""


def _has(*keys: str) -> Callable[[LabelFile], bool]:
    return lambda file: isinstance(file.json, dict) and any(key in file.json for key in keys)


# Those that share an ending are tried in this order.
READERS = (
    Reader("tps", "TPS", tps.read, (".tps",), recognise=tps.recognise, combine=tps.with_even_curves),
    Reader("morphologika", "Morphologika", morphologika.read, recognise=morphologika.recognise),
    Reader("stereomorph", "StereoMorph", stereomorph.read, recognise=stereomorph.recognise, sparse=True),
    Reader("slicer", "3D Slicer", slicer.read_fcsv, (".fcsv",), recognise=slicer.is_fcsv),
    Reader("deeplabcut", "DeepLabCut", deeplabcut.read, find=deeplabcut.find, sparse=True),
    Reader("sleap", "SLEAP CSV", sleap.read, find=sleap.find),
    Reader("napari", "napari points", napari.read, find=napari.find),
    Reader("csv", "tables with a landmark a row", native.read, find=native.find),
    Reader("slicer", "3D Slicer", slicer.read_table, find=slicer.find_table),
    Reader("yolo", "YOLO-pose", yolo.read, recognise=yolo.recognise),
    Reader("wide", "tables with a specimen a row, MorphoJ", wide.read, find=wide.find),
    Reader("nts", "NTSYS", nts.read, (".nts", ".dta"), recognise=nts.recognise),
    Reader("plain", "plain x y [z] lines", plain.read, recognise=plain.recognise, weak=True),
    Reader("slicer", "3D Slicer", slicer.read_json, among=_JSON, recognise=_has("markups")),
    Reader("coco", "COCO keypoints", coco.read, among=_JSON, recognise=_has("annotations"), sparse=True),
    Reader("labelme", "LabelMe", labelme.read, among=_JSON, recognise=_has("shapes"), sparse=True, unordered=True),
    Reader("ljson", "menpo", ljson.read, among=_JSON, recognise=_has("groups", "landmarks")),
    Reader("cvat", "CVAT", cvat.read, among=_XML, recognise=cvat.recognise),
    Reader("dlib", "dlib", dlib.read, (), _XML, dlib.recognise, sparse=True, unordered=True, ignores_exif=True),
    Reader("meshlab", "MeshLab .pp", meshlab.read, (".pp",)),
    Reader("pts", ".pts", pts.read, (".pts",)),
    Reader("asf", ".asf", asf.read, (".asf",)),
    Reader("imagej", "ImageJ", imagej.read, (".roi", ".zip", *imagej.TIFF_ENDINGS)),
    Reader("particles", "ShapeWorks", particles.read, (".particles",), combine=particles.join_domains),
)
BY_NAME = {reader.name: reader for reader in READERS}
ENDINGS = (*(ending for reader in READERS for ending in reader.endings), *_JSON, *_XML, *_TEXT, *WORKBOOK_ENDINGS)
FORMATS_READ = f"fewmark reads {', '.join(dict.fromkeys(one.title for one in READERS))}; tables may be CSV or .xlsx."


def without_label_ending(name: str) -> str:
    """A TIFF with a selection in it keeps its ending, being its own image."""
    ending = next((ending for ending in ENDINGS if name.lower().endswith(ending)), "")
    return name if is_image_name(name) else name[: len(name) - len(ending)]


def read_file(file: LabelFile) -> tuple[str, list[Specimen]]:
    """The name of the file's format, and its specimens as it has them."""
    if is_workbook(file):
        return _read_workbook(file)
    reader, arguments = _choose(file)
    try:
        return reader.name, reader.read(file, *arguments)
    except FewmarkError:
        raise
    except csv.Error as error:
        raise file.error(None, f"is not a sound table ({error}). Save it again.") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        if reader.among != _JSON:  # JSON may hold anything anywhere, and its readers don't check each value
            raise
        cause = f"{error} is absent" if isinstance(error, KeyError) else str(error)
        raise file.error(None, f"is not laid out as {reader.name} files are ({cause}). Export it again.") from error


def _choose(file: LabelFile) -> tuple[Reader, list[Any]]:
    """The reader, and what it takes after the file. One of an unknown ending may be text of any format."""
    ending = file.path.suffix.lower()
    if own := next((reader for reader in READERS if ending in reader.endings), None):
        return own, []
    if is_image_name(file.path.name):
        raise NoLandmarks(f"{file.at()}: is an image, not a label file. Give images with --images. {FORMATS_READ}")
    if not file.is_text:
        raise NoLandmarks(f"{file.at()}: is not a kind of label file that fewmark reads. {FORMATS_READ}")
    family = next((family for family in (_JSON, _XML) if ending in family), _TEXT)
    for reader in (reader for reader in READERS if reader.among == family):
        if reader.recognise and reader.recognise(file):
            return reader, []
        if reader.find and (sheet := reader.find(file)):
            return reader, [sheet]
    advice = ", and has no header such as image,landmark,x,y or id,x1,y1,x2,y2" * (family == _TEXT)
    raise file.no_landmarks(f"it is in no format that fewmark knows{advice}. {FORMATS_READ}")


def _read_workbook(file: LabelFile) -> tuple[str, list[Specimen]]:
    """The specimens of every sheet that has some."""
    found, refusals = [], {}
    for sheet in worksheets(file):
        try:
            found.append(read_file(sheet))
        except NoLandmarks as refusal:
            refusals[sheet.sheet_name] = refusal
    if not found:
        raise next(iter(refusals.values()), file.no_landmarks("it is empty."))
    if refusals:
        file.note(f"passed over the sheets without landmarks: {listed(refusals)}.")
    return found[0][0], [specimen for _, specimens in found for specimen in specimens]
