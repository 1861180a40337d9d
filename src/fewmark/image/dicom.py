"""Which files are DICOM, and which of them stack into a volume."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.image.extra import ITK_LOCK, medical_library

DICOM_ENDINGS = (".dcm", ".dicom", ".ima")
_FEWEST_SLICES = 3
_HEADERS_TO_SAMPLE = 64


@dataclass(frozen=True)
class Slice:
    """Where one file of a series lies."""

    path: Path
    series: str
    size: tuple[int, ...]
    position: tuple[float, ...]
    """The first pixel's centre in LPS millimetres."""
    steps: tuple[float, ...]
    """From one column to the next, then from one row to the next: two vectors in millimetres."""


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
    return folder.is_dir() and bool(_stacks(islice(_slices(folder), _HEADERS_TO_SAMPLE)))


def stack_series(folder: Path) -> tuple[list[Slice], Array]:
    """The slices in order of position, and their (4, 4) affine, which a tilted gantry shears."""
    stacks = _stacks(_slices(folder))
    if len(stacks) != 1:
        raise FewmarkError(f"{folder}: holds {len(stacks) or 'no'} DICOM series. Give a folder with exactly one.")
    steps = np.reshape(stacks[0][0].steps, (2, 3))
    normal = np.cross(*steps)
    slices = sorted(stacks[0], key=lambda one: float(normal @ one.position))
    positions = np.array([one.position for one in slices])
    step = (positions[-1] - positions[0]) / (len(slices) - 1)
    strays = np.linalg.norm(np.diff(positions, axis=0) - step, axis=1)
    if strays.max() > 0.1 * np.linalg.norm(step):
        before, after = slices[strays.argmax() :][:2]
        raise FewmarkError(
            f"{folder}: its slices are unevenly spaced between {before.path.name} and {after.path.name}. "
            "Restore any missing slice and remove any repeated one, or resample the series to NIfTI."
        )
    affine = np.eye(4)
    affine[:3] = np.column_stack([*steps, step, positions[0]])
    return slices, affine


def _stacks(slices: Iterator[Slice]) -> list[list[Slice]]:
    """Parallel slices of one series at several positions. A scout view in the same folder is no part of any."""
    groups = defaultdict(list)
    for one in slices:
        groups[one.series, one.size, tuple(np.round(one.steps, 3))].append(one)
    return [group for group in groups.values() if len({one.position for one in group}) >= _FEWEST_SLICES]


def _slices(folder: Path) -> Iterator[Slice]:
    for path in filter(is_dicom, sorted(folder.iterdir())):
        header = medical_library("SimpleITK", path).ImageFileReader()
        header.SetImageIO("GDCMImageIO")
        header.SetFileName(str(path))
        try:
            with ITK_LOCK:
                header.ReadImageInformation()
        except RuntimeError:
            continue  # a report or the like; a lost slice shows as a gap
        if header.HasMetaDataKey("0020|0032") and header.GetSize()[2] == 1:
            series = header.GetMetaData("0020|000e") if header.HasMetaDataKey("0020|000e") else ""
            axes = np.reshape(header.GetDirection(), (3, 3)) * header.GetSpacing()
            yield Slice(path, series, header.GetSize(), header.GetOrigin(), tuple(axes.T[:2].ravel()))
