"""`fewmark measure`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewmark import files
from fewmark.cli import measure_options as options
from fewmark.cli.console import Force, note
from fewmark.cli.labelled import YUp
from fewmark.errors import FewmarkError


def command(
    landmarks: Annotated[list[Path], Argument(help="Label files, folders of them, or tables from `locate`.")],
    output: Annotated[Path, Option("--output", "-o", help="The table to write, as .csv.")],
    distance: options.Distance = None,
    angle: options.Angle = None,
    curve: options.Curve = None,
    area: options.Area = None,
    ratio: options.Ratio = None,
    measures: options.Measures = None,
    ruler: options.Ruler = None,
    images: Annotated[Path | None, Option(help="The images' folder, for formats whose coordinates need it.")] = None,
    y_up: YUp = False,
    force: Force = False,
) -> None:
    """Take distances, angles, ratios, curve lengths and areas from landmarks, with intervals for located ones."""
    from fewmark import analysis, formats
    from fewmark.formats.reading import label_files

    if output.suffix.lower() != ".csv":
        raise FewmarkError(f"{output}: the measures are written as CSV. End the name in .csv.")
    chosen = options.defined(measures, distance=distance, angle=angle, curve=curve, area=area, ratio=ratio)
    specimens, tables = formats.read(landmarks, images, y_up=y_up), [path for _, path in label_files(landmarks)]
    files.check_output(output, "measure", [*tables, *filter(None, [measures])], force=force)
    result = analysis.measure(specimens, chosen, ruler=ruler, tables=tables)
    result.write(output)
    files.record_output(output, "measure")
    for line in result.warnings():
        note(line)
    print(*result.summary(), f"Wrote {output}", sep="\n")
