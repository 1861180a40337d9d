"""The labelled specimens that `train` and `evaluate` start from."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fewmark.cli.console import note
from fewmark.errors import FewmarkError
from fewmark.workers import Progress

if TYPE_CHECKING:
    from fewmark.data.specimen import Specimen

YUp = Annotated[
    bool, typer.Option("--y-up", help="The labels count y from the image's bottom, as ml-morph's tables do.")
]


def read_labelled(
    landmarks: list[Path] | None,
    images: Path | None,
    masks: Path | None,
    curves: Path | None,
    jobs: int | None,
    progress: Progress,
    y_up: bool = False,
) -> list["Specimen"]:
    if landmarks and not masks:
        from fewmark.formats import read

        return read(landmarks, images, curves=curves, y_up=y_up)
    if landmarks or curves or not masks:
        raise FewmarkError("Give label files, or else --masks and no --curves.")
    from fewmark.correspondence import specimens_from_masks

    specimens, notes = specimens_from_masks(masks, images, jobs, progress)
    for message in notes:
        note(message)
    return specimens


def unlabelled_images(images: Path | None, specimens: list["Specimen"]) -> list[Path]:
    """The folder's other pictures, if the labels are so few that training learns from those too."""
    from fewmark.data.matching import find_images
    from fewmark.locator.locator import FEW

    if images is None or len(specimens) > FEW or specimens[0].points.shape[1] != 2:
        return []
    labelled = {specimen.image.resolve() for specimen in specimens if specimen.image}
    return [path for _, path in find_images(images) if path.resolve() not in labelled]
