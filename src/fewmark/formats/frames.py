"""Between a file's coordinates and fewmark's, which takes a look at the image."""

import logging
import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import describe
from fewmark.data.specimen import Specimen
from fewmark.data.units import millimetres
from fewmark.errors import FewmarkError
from fewmark.image.mesh_files import is_mesh
from fewmark.image.pictures import read_turn
from fewmark.image.read import as_image, image_size, is_picture, stated_spacing
from fewmark.wording import counted

_HARM = {"image": "mirrored", "y-up": "mirrored", "fraction": "stretched", "voxel": "stretched"}


def in_image_frame(specimen: Specimen) -> Specimen:
    """The specimen in pixels with y down, or in a volume's millimetres. Refused if that takes an absent image."""
    if specimen.frame == "image":
        return specimen
    if (specimen.frame == "voxel") != (specimen.points.shape[1] == 3):
        dimensions = specimen.points.shape[1]
        raise FewmarkError(f"{describe(specimen)} is {dimensions}-D, so its frame cannot be {specimen.frame!r}.")
    if specimen.frame == "voxel":
        points = as_image(_image(specimen), 3).to_coordinates(specimen.points)
        return replace(specimen, points=points, frame="image")
    if specimen.frame == "y-up":
        return replace(specimen, points=_flipped(specimen), frame="image", had_y_up=True)
    return replace(specimen, points=specimen.points * _size(specimen), frame="image")


def y_up(specimen: Specimen) -> Array:
    """(n, 2) pixels from the image's bottom left corner."""
    return specimen.points if specimen.frame == "y-up" else _flipped(in_image_frame(specimen))


def on_images(specimens: list[Specimen], are_stored: list[bool]) -> list[Specimen]:
    """The specimens on their images as fewmark shows those, where the images were found.

    `are_stored` says whose points are on a photograph that has not been turned upright.
    """
    placed, notes = list(specimens), []
    for row in (row for row, one in enumerate(specimens) if one.image is not None):
        if specimens[row].points.shape[1] == 3:
            placed[row] = _in_millimetres(specimens[row])
        elif are_stored[row] or specimens[row].image_size:
            placed[row], note = _on_picture(specimens[row], are_stored[row])
            notes += [note] * bool(note)
    if notes:
        logging.getLogger(__name__).warning(f"{notes[0]} Rescaled the points of {counted(len(notes), 'specimen')}.")
    # All frames are converted or none, since converting some would mirror them against the rest.
    unconverted = [one for one in placed if one.frame != "image"]
    return list(map(in_image_frame, placed)) if unconverted and all(one.image for one in unconverted) else placed


def in_pixels(specimens: list[Specimen]) -> list[Specimen]:
    """2-D points in a unit of length and with no scale, laid on images that state the size of their pixels."""
    first = specimens[0]
    if first.points.shape[1] != 2 or not millimetres(first.unit) > 0 or any(one.scale for one in specimens):
        return specimens
    placed = []
    for specimen in specimens:
        if not (millimetres(specimen.unit) > 0 and (spacing := stated_spacing(_image(specimen)))):
            raise FewmarkError(
                f"{describe(specimen)} is in {first.unit}, and its image doesn't state the size of its pixels. "
                "Export the points in pixels, or leave out --images."
            )
        points = specimen.points * millimetres(specimen.unit) / spacing
        placed.append(replace(specimen, points=points).with_spacing(spacing))
    return placed


def as_stored(specimen: Specimen) -> Array:
    """(n, 2) points on the image's pixels as they are stored, before any turn that its EXIF asks for."""
    swap, *steps = _turn(specimen.image)
    points = _reflected(specimen.points, steps, specimen)
    return points[:, ::-1] if swap else points


def _on_picture(specimen: Specimen, is_stored: bool) -> tuple[Specimen, str]:
    """The specimen, and what was amiss if it had to be rescaled."""
    try:
        actual = image_size(_image(specimen))
    except FewmarkError:  # whatever needs its pixels will say so
        return specimen, ""
    stated, points = specimen.image_size, specimen.points
    swap, *steps = _turn(specimen.image)
    is_stored = is_stored or bool(swap and stated and not _are_alike(stated, actual))
    seen = actual[::-1] if swap and is_stored else actual
    note = ""
    if stated and stated != seen:
        note = f"{describe(specimen)} was labelled at {_told(stated)} pixels, but {specimen.image} has {_told(actual)}."
        if not _are_alike(stated, seen):
            raise FewmarkError(f"{note} It was cropped or turned: give the images that were labelled.")
        points, shrink = points * np.divide(seen, stated), stated[0] / seen[0]
        specimen = replace(
            specimen,
            scale=specimen.scale and specimen.scale * shrink,
            scale_y=specimen.scale_y and specimen.scale_y * shrink,
            radius=None if specimen.radius is None else specimen.radius / shrink,
        )
    if is_stored:
        points = _reflected(points[:, ::-1] if swap else points, steps, specimen)
    return replace(specimen, points=points, image_size=None), note


def _in_millimetres(specimen: Specimen) -> Specimen:
    """Volumes are in millimetres. A mesh states no unit, so it shares that of its landmarks."""
    factor = millimetres(specimen.unit)
    if factor == 1 or math.isnan(factor) or specimen.scale not in (None, 1) or is_mesh(specimen.image):
        return specimen
    return replace(specimen, points=specimen.points * factor, unit="mm")


def _are_alike(first: tuple[float, float], second: tuple[float, float]) -> bool:
    """Whether two sizes have the same proportions, but for rounding the smaller to whole pixels."""
    return abs(first[0] * second[1] - first[1] * second[0]) <= 1.5 * max(*first, *second)


def _told(size: tuple[float, float]) -> str:
    return f"{size[0]:g} x {size[1]:g}"


def _turn(image: Path | None) -> tuple[bool, int, int]:
    with suppress(FewmarkError):
        if image is not None and is_picture(image):
            return read_turn(image)
    return False, 1, 1


def _reflected(points: Array, steps: list[int], specimen: Specimen) -> Array:
    return points if min(steps) > 0 else np.where(np.less(steps, 0), np.subtract(_size(specimen), 1) - points, points)


def _flipped(specimen: Specimen) -> Array:
    return specimen.points * (1, -1) + (0, _size(specimen)[1])


def _size(specimen: Specimen) -> tuple[float, float]:
    if np.isnan(specimen.points).all():  # a failed image may be unreadable, and has nothing to convert
        return 1, 1
    return specimen.image_size if specimen.image is None and specimen.image_size else image_size(_image(specimen))


def _image(specimen: Specimen) -> Path:
    if specimen.image is None:
        raise FewmarkError(
            f"{describe(specimen)} would come out {_HARM[specimen.frame]} without the size of its image. "
            "Give the images' folder with --images, or write a .csv, which keeps the frame on record."
        )
    return specimen.image
