"""ImageJ's selections: one .roi, the .zip of the ROI Manager, or those saved inside a TIFF."""

import re
import struct
import zipfile
import zlib
from collections import Counter
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.data.matching import without_ending
from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.text import MAX_BYTES, LabelFile, check_size
from fewmark.image.read import stated_spacing

TIFF_ENDINGS = (".tif", ".tiff")

_CLOSED = {"POLYGON", "FREEHAND", "TRACED"}
_AUTOMATIC_NAME = re.compile(r"(\d+(-\d+)+)?")
_OPEN = {"POLYLINE", "FREELINE", "LINE", "ANGLE"}
_TITLE_ENDS = re.compile(r"(?<=\.\w{3}):|(?<=\.\w{4}):|(?<=^Stack):|:(?=\d{4,5}-\d{4})")


def read(file: LabelFile) -> list[Specimen]:
    """Each selection is a specimen, unless all are single points: those are the landmarks of one."""
    selections = [roi for roi in _selections(file) if roi.roitype.name in {"POINT", *_CLOSED, *_OPEN}]
    selections = [roi for roi in selections if roi.roitype.name == "POINT"] or selections
    if not selections:
        raise file.no_landmarks("it has no points, lines or polygons. Mark landmarks with the multi-point tool.")
    slices: dict[int, list[tuple[Any, Array]]] = {}
    for roi in selections:
        for position, points in _by_slice(roi):
            slices.setdefault(position, []).append((roi, points))
    stack = without_ending(file.name)
    specimens = [
        Specimen(f"{stack}-{position}" if len(slices) > 1 else file.name, points, scheme, origin=file.at())
        for position, found in sorted(slices.items())
        for points, scheme in _shapes(found)
    ]
    is_picture = file.path.suffix.lower() in TIFF_ENDINGS and len(slices) == 1
    spacing = stated_spacing(file.path) if is_picture else None
    return [one.with_spacing(spacing) for one in specimens] if spacing else specimens


def image_in(label: str) -> str:
    """The image in a label of the Results table, which has the form image[:selection][:slice]."""
    return _TITLE_ENDS.split(label, 1)[0]


def split_labels(labels: list[str], slices: list[str | None] | None) -> tuple[list[str], list[str]]:
    """For each row of a Results table, its specimen; and its landmark, if each row is a selection with a name."""
    images = {label: image_in(label) for label in set(labels)}
    chosen = {label: _chosen_name(label[len(image) :]) for label, image in images.items()}
    rows = list(zip(labels, slices or [None] * len(labels)))
    depths = Counter(image for image, _ in {(images[label], place) for label, place in rows})
    are_landmarks = len(images) == len(labels) and all(chosen.values())

    def specimen(label: str, place: str | None) -> str:
        image, name = images[label], "" if are_landmarks else chosen[label]
        if depths[image] > 1:  # a stack made from files names each slice after its file
            return name or f"{without_ending(image)}-{str(place).removesuffix('.0')}"
        return image

    return [specimen(*row) for row in rows], [chosen[label] for label in labels if are_landmarks]


def _chosen_name(tail: str) -> str:
    return next((part for part in reversed(tail.split(":")) if not _AUTOMATIC_NAME.fullmatch(part)), "")


def _shapes(found: list[tuple[Any, Array]]) -> list[tuple[Array, Scheme]]:
    if any(len(points) != 1 for _, points in found):
        return [(points, _scheme(roi.roitype.name, len(points))) for roi, points in found]
    labels = tuple(roi.name for roi, _ in found)
    chosen = len(set(labels)) == len(labels) and not any(map(_AUTOMATIC_NAME.fullmatch, labels))
    return [
        (np.concatenate([points for _, points in found]), Scheme(labels) if chosen else Scheme.numbered(len(found)))
    ]


def _scheme(kind: str, count: int) -> Scheme:
    curves = () if kind == "POINT" else (Curve(tuple(range(count)), kind in _CLOSED),)
    return Scheme(Scheme.numbered(count).names, curves)


def _by_slice(roi: Any) -> list[tuple[int, Array]]:
    """(slice, (n, 2) points): one multi-point selection can span the slices of a stack."""
    points = np.asarray(roi.coordinates(), dtype=float)
    if roi.counter_positions is None:
        return [(roi.position, points)]
    positions = np.asarray(roi.counter_positions)
    return [(int(position), points[positions == position]) for position in np.unique(positions)]


def _selections(file: LabelFile) -> list[Any]:
    from roifile import ImagejRoi

    try:
        return [ImagejRoi.frombytes(content) for content in _contents(file)]
    except FewmarkError:
        raise
    except (ValueError, TypeError, IndexError, struct.error, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise file.error(None, "is cut short or is not an ImageJ selection. Save it again from ImageJ.") from None


def _in_tiff(file: LabelFile) -> list[bytes]:
    """The active selection and those of the overlay, which may repeat it."""
    from tifffile import TiffFile

    with TiffFile(file.path) as tiff:
        found = [(tiff.imagej_metadata or {}).get(key, []) for key in ("Overlays", "ROI")]
    return list(dict.fromkeys(one for some in found for one in ([some] if isinstance(some, bytes) else some)))


def _contents(file: LabelFile) -> list[bytes]:
    if file.path.suffix.lower() in TIFF_ENDINGS:
        return _in_tiff(file)
    if file.path.suffix.lower() != ".zip":
        check_size(file.path)
        return [file.path.read_bytes()]
    with zipfile.ZipFile(file.path) as archive:
        members = [
            one for one in archive.infolist() if one.filename.lower().endswith(".roi") and "/._" not in one.filename
        ]
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise file.error(None, f"unpacks to more than the limit of {MAX_BYTES // 2**30} GiB. Split it.")
        return [archive.read(member) for member in members]
