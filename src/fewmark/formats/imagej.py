"""ImageJ's selections: one .roi, or the .zip of the ROI Manager."""

import re
import struct
import zipfile
import zlib
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.text import MAX_BYTES, LabelFile, check_size

_CLOSED = {"POLYGON", "FREEHAND", "TRACED"}
_AUTOMATIC_NAME = re.compile(r"(\d+(-\d+)+)?")
_OPEN = {"POLYLINE", "FREELINE", "LINE", "ANGLE"}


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
    return [
        Specimen(f"{file.name}-{position}" if len(slices) > 1 else file.name, points, scheme, origin=file.at())
        for position, found in sorted(slices.items())
        for points, scheme in _shapes(found)
    ]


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


def _contents(file: LabelFile) -> list[bytes]:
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
