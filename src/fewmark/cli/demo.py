"""`fewmark demo`"""

from pathlib import Path
from typing import Annotated

import typer

from fewmark.cli.compiling import compiling_note
from fewmark.cli.console import progress_bars
from fewmark.report.next_steps import shell_command


def command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for its files.")] = Path(
        "fewmark-demo"
    ),
) -> None:
    """See it work: draw some leaves, train on five and find the landmarks in fifty more."""
    from fewmark.demo.run import LABELLED, SIDE, UNSEEN, Folder, run_demo
    from fewmark.evaluation.figures import mean_found
    from fewmark.report.fits import write_report

    folder = Folder(output)
    with compiling_note(), progress_bars() as progress:
        found, result = run_demo(folder, progress)
        folder.save("report.html", lambda path: write_report(found, path, progress=progress))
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
