"""What DICOM headers say: which files stack into a volume, where each slice lies, and how large its pixels are."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.image.extra import medical_library
from fewmark.image.failures import unreadable
from fewmark.image.grid import Spacing

DICOM_ENDINGS = (".dcm", ".dicom", ".ima")
_FEWEST_SLICES = 3
_HEADERS_TO_SAMPLE = 64
_SAME_VIEW = 0.98
"""The cosine between two normals above which their slices are meant to be parallel. A scout view lies across them."""
_MOST_STRAY = 0.1
"""How far a slice may lie from its place on an even grid, in slices. Positions are stored rounded."""
_SLICE_VECTOR = 0x00540080
_CENTIMETRES = 3  # as an ultrasound region codes them

warnings.filterwarnings("ignore", module="pydicom")  # of lapses from the standard, which most scanners make


@dataclass(frozen=True, eq=False)
class Slice:
    """Where one frame of a file lies."""

    path: Path
    frame: int
    position: Array
    """The first pixel's centre in LPS millimetres."""
    steps: Array
    """(2, 3): from one column to the next, then from one row to the next, in millimetres."""
    size: tuple[int, int]
    series: str

    @property
    def normal(self) -> Array:
        across = np.cross(*self.steps)
        return across / np.linalg.norm(across)


@dataclass(frozen=True, eq=False)
class Header:
    """One file."""

    frames: int
    slices: list[Slice]
    """One for each frame, or none if the file doesn't say where they all lie."""
    spacing: Spacing | None
    rescalings: Array
    """(frames, 2): slope and intercept."""
    is_scout: bool
    is_tomogram: bool
    """Whether it is a reconstruction in nuclear medicine, whose frames are even slices with no positions stated."""


def is_dicom(path: Path) -> bool:
    """Whether a file is a DICOM object. Scanners often write them with no ending, so the signature counts too."""
    if path.name.upper() == "DICOMDIR" or path.name.startswith(".") or not path.is_file():
        return False
    if path.suffix.lower() in DICOM_ENDINGS:
        return True
    if path.suffix[1:].isalpha():
        return False
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False


def is_series(folder: Path) -> bool:
    """Whether a folder holds the slices of a volume, and so is one image. A folder of radiographs does not."""
    return folder.is_dir() and bool(_stacks(islice(_slices(folder, strict=False), _HEADERS_TO_SAMPLE)))


def read_header(path: Path) -> Header:
    with _dataset(path) as data:
        if "Rows" not in data and "Image" in getattr(data.get("SOPClassUID"), "name", "Image"):
            raise EOFError("it ends before its pixels")
        count = int(data.get("NumberOfFrames") or 1)
        own = data.get("PerFrameFunctionalGroupsSequence") or [None]
        frames = [_Frame(data, groups) for groups in own]
        slices = [frame.slice(path, index) for index, frame in enumerate(frames)]
        return Header(
            count,
            list(filter(None, slices)) if all(slices) and len(slices) == count else [],
            frames[0].spacing() or _ultrasound_spacing(data),
            np.array([frame.rescaling() for frame in frames]),
            "LOCALIZER" in (data.get("ImageType") or ()),
            data.get("FrameIncrementPointer") == _SLICE_VECTOR,
        )


def series_in(folder: Path) -> list[Slice]:
    """The slices of a folder's one volume."""
    stacks = _stacks(_slices(folder, strict=True))
    if len(stacks) != 1:
        raise FewmarkError(f"{folder}: holds {len(stacks) or 'no'} DICOM series. Give a folder with exactly one.")
    return stacks[0]


def stack(slices: list[Slice], name: Path) -> tuple[list[Slice], Array]:
    """The slices in order of position, and their (4, 4) affine, which a tilted gantry shears."""
    first, normal = slices[0], slices[0].normal
    slices = sorted(slices, key=lambda one: float(normal @ one.position))

    def pair(one: Slice, other: Slice) -> str:
        if one.path == other.path:
            return f"frames {one.frame + 1} and {other.frame + 1}"
        return f"{one.path.name} and {other.path.name}"

    pitch = np.linalg.norm(first.steps, axis=1).min()
    for one in slices:
        far_corner_moves = np.linalg.norm(np.abs(one.steps - first.steps).T @ first.size)
        if one.size != first.size or far_corner_moves > pitch / 2:
            raise FewmarkError(
                f"{name}: {pair(first, one)} differ in size, pixel spacing or direction. Resample the series to NIfTI."
            )
    positions = np.array([one.position for one in slices])
    gaps = np.diff(positions, axis=0)
    if (heights := gaps @ normal).min() < 0.01 * pitch:
        raise FewmarkError(
            f"{name}: {pair(*slices[heights.argmin() :][:2])} lie at the same position, as in a time series. "
            "Give one time point, with each slice once."
        )
    step = gaps.mean(axis=0)
    strays = np.linalg.norm(np.cumsum(gaps - step, axis=0), axis=1)
    if strays.max() > _MOST_STRAY * np.linalg.norm(step):
        raise FewmarkError(
            f"{name}: its slices are unevenly spaced, from {heights.min():.3g} to {heights.max():.3g} mm apart; "
            f"the widest gap is between {pair(*slices[heights.argmax() :][:2])}. "
            "Restore any missing slice, or resample the series to NIfTI."
        )
    affine = np.eye(4)
    affine[:3] = np.column_stack([*first.steps, step, positions[0]])
    return slices, affine


@contextmanager
def _dataset(path: Path) -> Iterator[Any]:
    pydicom = medical_library("pydicom", path)
    try:
        yield pydicom.dcmread(path, stop_before_pixels=True, force=True)
    except Exception as error:  # values are parsed when they are used, and fail in many ways
        raise unreadable(path, error) from error


class _Frame:
    """A frame's attributes. An enhanced file keeps them in functional groups, the frame's own or shared ones."""

    def __init__(self, data: Any, own: Any) -> None:
        self._data = data
        self._groups = [group for group in (own, *(data.get("SharedFunctionalGroupsSequence") or ())) if group]

    def slice(self, path: Path, index: int) -> Slice | None:
        position = self._numbers("PlanePositionSequence", "ImagePositionPatient", 3)
        axes = self._numbers("PlaneOrientationSequence", "ImageOrientationPatient", 6)
        if position is None:
            return None
        axes = np.eye(2, 3) if axes is None or not axes.any() else axes.reshape(2, 3)
        steps = axes * np.reshape(self.spacing() or (1, 1), (2, 1))
        size = self._data.get("Columns"), self._data.get("Rows")
        return Slice(path, index, position, steps, size, self._data.get("SeriesInstanceUID", ""))

    def spacing(self) -> Spacing | None:
        for group, keyword in (
            ("PixelMeasuresSequence", "PixelSpacing"),
            ("FramePixelDataPropertiesSequence", "ImagerPixelSpacing"),
            ("PixelMeasuresSequence", "NominalScannedPixelSpacing"),
        ):
            if (stated := self._numbers(group, keyword, 2)) is not None and stated.min() > 0:
                between_rows, between_columns = stated.tolist()
                is_default = keyword.startswith("Nominal") and between_rows == between_columns == 1  # as ITK writes
                return None if is_default else (between_columns, between_rows)
        return None

    def rescaling(self) -> tuple[float, float]:
        slope = self._numbers("PixelValueTransformationSequence", "RescaleSlope", 1)
        intercept = self._numbers("PixelValueTransformationSequence", "RescaleIntercept", 1)
        return 1 if slope is None else slope[0], 0 if intercept is None else intercept[0]

    def _numbers(self, group: str, keyword: str, count: int) -> Array | None:
        for holder in (*(item for groups in self._groups for item in groups.get(group) or ()), self._data):
            if holder.get(keyword) is not None:
                with suppress(ValueError, TypeError):
                    return np.array(holder.get(keyword), float).reshape(count)
        return None


def _ultrasound_spacing(data: Any) -> Spacing | None:
    """That of the regions that show tissue, if they agree. The others show time or velocity."""
    spacings = {
        (10 * abs(region.PhysicalDeltaX), 10 * abs(region.PhysicalDeltaY))
        for region in data.get("SequenceOfUltrasoundRegions") or ()
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    }
    return spacings.pop() if len(spacings) == 1 and all(map(all, spacings)) else None


def _stacks(slices: Iterable[Slice]) -> list[list[Slice]]:
    """Parallel slices of one series at several positions."""
    by_series: dict[str, list[tuple[Array, list[Slice]]]] = defaultdict(list)
    for one in slices:
        views, normal = by_series[one.series], one.normal
        view = next((members for facing, members in views if abs(facing @ normal) > _SAME_VIEW), None)
        if view is None:
            views.append((normal, [one]))
        else:
            view.append(one)
    groups = (members for views in by_series.values() for _, members in views)
    return [group for group in groups if len({tuple(one.position) for one in group}) >= _FEWEST_SLICES]


def _slices(folder: Path, strict: bool) -> Iterator[Slice]:
    """Of the files that hold one. A damaged file is refused if `strict`: at either end, its loss would leave no gap."""
    for path in filter(is_dicom, sorted(folder.iterdir())):
        medical_library("pydicom", path)
        try:
            header = read_header(path)
        except FewmarkError:
            if strict:
                raise
            continue
        if header.frames == 1 and not header.is_scout:
            yield from header.slices
