"""Between a file's frame and fewmark's, which takes the image's size."""

from dataclasses import replace

from fewmark.arrays import Array
from fewmark.data.checks import describe
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.image.read import image_size

_HARM = {"image": "mirrored", "y-up": "mirrored", "fraction": "stretched"}


def in_image_frame(specimen: Specimen) -> Specimen:
    """The specimen in pixels with y down. Refused if that takes an image which was not found."""
    if specimen.frame == "image":
        return specimen
    width, height = _size(specimen)
    points = _flipped(specimen.points, height) if specimen.frame == "y-up" else specimen.points * (width, height)
    return replace(specimen, points=points, frame="image")


def y_up(specimen: Specimen) -> Array:
    """(n, 2) pixels from the image's bottom left corner."""
    if specimen.frame == "y-up":
        return specimen.points
    return _flipped(in_image_frame(specimen).points, _size(specimen)[1])


def _flipped(points: Array, height: int) -> Array:
    return points * (1, -1) + (0, height)


def _size(specimen: Specimen) -> tuple[int, int]:
    if specimen.points.shape[1] != 2:
        raise FewmarkError(f"{describe(specimen)} is 3-D, so its frame cannot be {specimen.frame!r}. Remove the frame.")
    if not (specimen.points == specimen.points).any():  # a failed image may be unreadable, and has nothing to convert
        return 1, 1
    if specimen.image is None:
        raise FewmarkError(
            f"{describe(specimen)} would come out {_HARM[specimen.frame]} without the size of its image. "
            "Give the images' folder with --images, or write a .csv, which keeps the frame on record."
        )
    return image_size(specimen.image)
