"""fewmark convert"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fewmark.cli.console import Force, note
from fewmark.cli.labelled import YUp
from fewmark.wording import counted


class Missing(StrEnum):
    NA = "NA"
    NAN = "NaN"
    MINUS_ONE = "-1"


def command(
    landmarks: Annotated[list[Path], typer.Argument(help="Label files, or folders of them.", metavar="LANDMARKS...")],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="Its ending picks the format: .csv, .tps, .mrk.json, .pts, .xml (dlib), .json (COCO), "
            ".dlc.csv (DeepLabCut) or .txt (MorphoJ).",
        ),
    ],
    images: Annotated[
        Path | None, typer.Option(help="The images' folder; TPS, YOLO and .asf need their sizes.")
    ] = None,
    dimensions: Annotated[
        int | None, typer.Option(min=2, max=3, help="For NTS and MorphoJ files that do not say.")
    ] = None,
    pts_origin: Annotated[
        int, typer.Option(min=0, max=1, help="The first pixel's coordinate in the .pts files read.")
    ] = 1,
    missing: Annotated[
        Missing,
        typer.Option(
            case_sensitive=False, help="A missing point in TPS: NA for geomorph, -1 for tpsDig, NaN for ktch."
        ),
    ] = Missing.NA,
    y_up: YUp = False,
    force: Force = False,
) -> None:
    """Convert landmarks from one format to another."""
    from fewmark import files, formats
    from fewmark.data.matching import listed
    from fewmark.formats.curves import lacks_curves, sidecar, write_curves
    from fewmark.formats.writers import NATIVE

    inputs = [*landmarks, *(path for _, path in formats.label_files(landmarks))]
    formats.check_output(output, "convert", inputs, force=force)
    specimens = formats.read(landmarks, images, dimensions=dimensions, pts_origin=pts_origin, y_up=y_up)
    chosen, scheme, curves = formats.output_format(output), specimens[0].scheme, sidecar(output)
    needs_curves = chosen is NATIVE and lacks_curves(output, scheme)
    if needs_curves:
        files.check_output(curves, "convert", map(sidecar, landmarks), force)
    formats.write(specimens, output, missing=missing.value)
    formats.record_output(output, "convert")
    if needs_curves:
        write_curves(scheme, curves)
        files.record_output(curves, "convert")
    elif chosen is NATIVE and not (scheme.curves or scheme.surfaces):
        files.remove_own_output(curves, "convert")  # or the new table would be read with an earlier one's curves
    size = f"{counted(len(specimens), 'specimen')} of {counted(len(scheme.names), 'landmark')}"
    note(f"Wrote {size} to {output} ({chosen.name})" + (f", and the curves to {curves}." if needs_curves else "."))
    if failed := sum(specimen.failed for specimen in specimens):
        note(f"{counted(failed, 'failed image')} kept, with missing points.")
    if not chosen.keeps_scale and any(specimen.scale not in (None, 1) for specimen in specimens):
        note(f"{chosen.name} has no scale, so the coordinates are unscaled. To compare sizes, use .tps or .csv.")
    titles = {title: None for specimen in specimens for title in specimen.attributes if not chosen.keeps(title)}
    if titles:
        note(f"{chosen.name} has no place for these columns: {listed(titles)}. A .csv keeps them.")
    if chosen is NATIVE and any(specimen.frame != "image" for specimen in specimens):
        note("With no images to convert them, the coordinates are the file's own; the `frame` column records that.")
