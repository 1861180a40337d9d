"""fewmark correspond"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fewmark.cli.console import Force, note, progress_bars
from fewmark.wording import counted

if TYPE_CHECKING:
    from fewmark.correspondence import Correspondence

_COMMAND = "correspond"


def command(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="MASKS_OR_MESHES...", help="Masks, meshes or contours: files or folders.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The landmarks to write, as CSV.")],
    images: Annotated[Path | None, typer.Option(help="Name the rows after these images, to train on them.")] = None,
    points: Annotated[
        int | None, typer.Option(help="About how many landmarks. By default 64-256, or from 1200 in 3-D.")
    ] = None,
    mirror: Annotated[bool, typer.Option(help="Whether some specimens may be mirror images of the rest.")] = True,
    merge: Annotated[bool, typer.Option("--merge", help="Treat all of a mask's labels as one.")] = False,
    closed: Annotated[
        bool | None, typer.Option("--closed/--open", help="What contours are. By default, closed if their ends meet.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="How many cores to use. By default all.")] = None,
    force: Force = False,
) -> None:
    """Turn masks, contours or meshes into landmarks that correspond, with their curves or faces."""
    from fewmark import files, formats
    from fewmark.correspondence import correspond
    from fewmark.correspondence.sources import input_files
    from fewmark.errors import FewmarkError
    from fewmark.formats.curves import sidecar, write_curves

    if output.suffix.lower() != ".csv":
        raise FewmarkError(f"{output}: must end in .csv. `fewmark convert` makes other formats from it.")
    read = [path for _, path in input_files(inputs)]
    for path in (output, sidecar(output)):
        files.check_output(path, _COMMAND, read, force=force)
    with progress_bars() as progress:
        result = correspond(
            inputs, images, points=points, mirror=mirror, merge=merge, closed=closed, jobs=jobs, progress=progress
        )
    formats.write(result.specimens, output)
    files.record_output(output, _COMMAND)
    write_curves(result.scheme, sidecar(output))
    files.record_output(sidecar(output), _COMMAND)
    _show_specimens(result)
    _show_model(result)
    for message in result.notes:
        note(message)
    landmarks, specimens = counted(len(result.mean), "landmark"), counted(len(result.specimens), "specimen")
    print(f"\nWrote {landmarks} on {specimens} to {output}, and how they are joined to {sidecar(output)}.")
    if result.unread:
        raise typer.Exit(1)


def _show_specimens(result: "Correspondence") -> None:
    width = max(len("specimen"), *(len(specimen.name) for specimen in result.specimens))
    has_masks = any(fit.dice is not None for fit in result.fidelities)
    print(f"{'specimen':{width}}  residual  % of size" + "   Dice" * has_masks)
    for specimen, fit in zip(result.specimens, result.fidelities):
        dice = "" if fit.dice is None else f"  {fit.dice:.3f}"
        mirrored = "  mirrored" if specimen.mirrored else ""
        print(f"{specimen.name:{width}}  {fit.residual:8.3g}  {fit.percent:9.2f}{dice}{mirrored}")


def _show_model(result: "Correspondence") -> None:
    if (quality := result.quality) is None:
        print("\nCompactness, generalisation and specificity need three complete specimens or more.")
        return
    print("\nmodes  compactness (% of variance)  generalisation (% of size)  specificity (% of size)")
    most = len(quality.compactness)
    for modes in sorted({min(count, most) for count in (1, 2, 3, 5, 10, 20, most)}):
        share, error, gap = (
            row[modes - 1] for row in (quality.compactness, quality.generalisation, quality.specificity)
        )
        print(f"{modes:5}  {100 * share:27.1f}  {error:26.2f}  {gap:23.2f}")
