"""`fewmark demo`"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fewmark.cli.compiling import compiling_note
from fewmark.cli.console import Force, progress_bars
from fewmark.report.next_steps import Run, shell_command

if TYPE_CHECKING:
    from fewmark.demo.folder import Folder


class Tutorial(StrEnum):
    PHOTOS = "photos"
    VOLUMES = "volumes"
    MESHES = "meshes"


def command(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for its files.")] = Path(
        "fewmark-demo"
    ),
    tutorial: Annotated[Tutorial | None, Option(help="Only write the files that this tutorial starts from.")] = None,
    force: Force = False,
) -> None:
    """See it work: draw some leaves, train on five and find the landmarks in fifty more."""
    from fewmark.demo.folder import Folder
    from fewmark.demo.studies import write_study

    folder = Folder(output, force)
    if tutorial:
        print(f"Wrote {output}: {write_study(tutorial, folder)}.")
    else:
        _demonstrate(folder)


def _demonstrate(folder: "Folder") -> None:
    from fewmark.demo.run import LABELLED, SIDE, UNSEEN, run_demo
    from fewmark.evaluation.figures import mean_found
    from fewmark.report.fits import write_report

    output = folder.path
    run = Run(output / "leaves.fewmark", [output / "images"], output / "found.csv")
    with compiling_note(), progress_bars() as progress:
        found, result = run_demo(folder, progress)
        folder.save("report.html", lambda path: write_report(found, path, run=run, progress=progress))
    counts = ", ".join(f"{(result.statuses == status).sum()} {status}" for status in ("ok", "check", "failed"))
    print(f"Drew {LABELLED + UNSEEN} leaves of {SIDE} x {SIDE} pixels, each with {len(result.names)} landmarks.")
    print(f"Trained on {LABELLED} and searched the other {UNSEEN}, with no box: {counts}.")
    print(f"Mean error: {result.mean_error:.2f} pixels, {mean_found(result.relative_errors):.2f}% of a leaf's size.")
    print(f"{result.coverage:.0%} of the true positions lie within their stated radius; the aim is 90%.\n")
    print(f"  A picture        {output / 'results.jpg'}")
    print(f"  Every fit        {output / 'report.html'}")
    print(f"  The coordinates  {output / 'found.csv'}\n")
    print("Now label a few leaves yourself, and watch it learn:\n")
    print("  " + shell_command("fewmark", "label", output / "images", "-o", output / "mine.csv"))
