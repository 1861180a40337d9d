"""`fewmark evaluate`"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fewmark import files
from fewmark.cli import measure_options, shape_options, train_options
from fewmark.cli.compiling import compiling_note
from fewmark.cli.console import Force, note, progress_bars
from fewmark.cli.labelled import YUp, read_labelled, unlabelled_images
from fewmark.errors import FewmarkError

if TYPE_CHECKING:
    from fewmark.arrays import Array
    from fewmark.data.specimen import Specimen


def command(
    landmarks: Annotated[list[Path] | None, Argument(help="Label files, or folders of them.")] = None,
    images: Annotated[Path | None, Option(help="The images' folder, if they are not beside the labels.")] = None,
    masks: Annotated[Path | None, Option(help="A folder of masks, in place of label files.")] = None,
    curves: Annotated[Path | None, Option(help="A curves.json. Closed curves are scored as regions too.")] = None,
    boxes: Annotated[Path | None, Option(help="Start from the boxes in this table, as `locate --boxes` does.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write every error to this CSV file.")] = None,
    within: Annotated[
        list[str] | None, Option(metavar="DISTANCE", help="Give the share within, say, 2mm, 5px or 1%. Repeatable.")
    ] = None,
    folds: Annotated[int, Option(min=2, help="Leave out this many parts of the labels in turn.")] = 5,
    learning_curve: Annotated[bool, Option(help="Also train on fewer labels, to see whether more would help.")] = True,
    full: Annotated[bool, Option("--full", help="List every landmark and image, not just the worst.")] = False,
    fast: Annotated[bool, Option("--fast", help="Search as `locate --fast` does.")] = False,
    finder: Annotated[str | None, Option(metavar="NAME", help="patch (the default), profile or edge.")] = None,
    seed: Annotated[int, Option(min=0, help="Another number gives other folds.")] = 0,
    jobs: Annotated[int | None, Option(min=1, help="The number of cores to use; by default all.")] = None,
    y_up: YUp = False,
    mirror: train_options.Mirror = True,
    pretrained: train_options.Pretrained = None,
    tolerance: train_options.Tolerance = "5%",
    force: Force = False,
    distance: measure_options.Distance = None,
    angle: measure_options.Angle = None,
    curve: measure_options.Curve = None,
    area: measure_options.Area = None,
    ratio: measure_options.Ratio = None,
    measures: measure_options.Measures = None,
    modes: shape_options.Modes = None,
    elastic: shape_options.Elastic = None,
    components: shape_options.Components = None,
) -> None:
    """Measure the error to expect on new images, and how well fits agree with the labels, by cross-validation."""
    from fewmark.evaluation import evaluate
    from fewmark.evaluation.summary import summarise

    distances = [_distance(text) for text in within or ()]
    chosen = measure_options.defined(measures, distance=distance, angle=angle, curve=curve, area=area, ratio=ratio)
    if output:
        if output.suffix.lower() != ".csv":
            raise FewmarkError(f"{output}: the errors are a CSV table. End its name in .csv.")
        files.check_output(output, "evaluate", filter(None, (*(landmarks or ()), curves, boxes, measures)), force=force)
    with compiling_note(), progress_bars() as progress:
        specimens = read_labelled(landmarks, images, masks, curves, jobs, progress, y_up)
        _check_units(distances, specimens)
        result = evaluate(
            specimens,
            folds=folds,
            curve=learning_curve,
            measures=chosen,
            masks=masks,
            boxes=_boxes(boxes, specimens) if boxes else None,
            fast=fast,
            seed=seed,
            jobs=jobs,
            progress=progress,
            mirror=mirror,
            pretrained=pretrained,
            tolerance=tolerance,
            unlabelled=unlabelled_images(images, specimens),
            **shape_options.given(finder=finder, modes=modes, elastic=elastic, components=components),
        )
    for message in result.notes:
        note(message)
    if output:
        result.write(output)
        files.record_output(output, "evaluate")
    print(summarise(result, distances, full, learning_curve))
    if output:
        note(f"Wrote {output}")


def _boxes(path: Path, specimens: Sequence["Specimen"]) -> dict[str, "Array"]:
    from fewmark.batch.inputs import match_boxes

    images = {specimen.name: str(specimen.image or specimen.name) for specimen in specimens}
    return match_boxes(path, images, specimens[0].points.shape[1])


def _distance(text: str) -> tuple[float, str]:
    if not (parts := re.fullmatch(r"\s*(\d*\.?\d+)\s*([^\d\s.,]+)\s*", text)):
        raise FewmarkError(f"--within {text}: is not a distance. Give one number and its unit, as in 2.5mm, 5px or 1%.")
    return float(parts[1]), parts[2]


def _check_units(distances: Sequence[tuple[float, str]], specimens: Sequence["Specimen"]) -> None:
    """Refuse an unknown unit before the work, not after it."""
    from fewmark.evaluation.trials import units_of

    for _, unit in distances:
        if not any(unit in units_of(specimen) for specimen in specimens):
            raise FewmarkError(
                f"--within: the errors are not known in {unit!r}. "
                f"Use {' or '.join(units_of(specimens[0]))}, or add `scale` and `unit` columns to the labels."
            )
