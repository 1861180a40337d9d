"""fewmark locate"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fewmark.cli.compiling import compiling_note
from fewmark.cli.console import Force, note, progress_bars
from fewmark.errors import FewmarkError
from fewmark.files import check_output, record_output
from fewmark.report.next_steps import Run, next_steps
from fewmark.wording import counted
from fewmark.workers import Progress

if TYPE_CHECKING:
    from fewmark.batch import Summary
    from fewmark.data.specimen import Specimen


def command(
    model: Annotated[Path, typer.Argument(help="A model from `fewmark train`.", metavar="MODEL.fewmark")],
    images: Annotated[list[Path], typer.Argument(help="Images, or folders of them.", metavar="IMAGE_OR_FOLDER...")],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="The landmarks found: .csv, or any other ending that `fewmark convert` writes."
        ),
    ],
    boxes: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Roughly where the specimens lie: image,x0,y0,x1,y1.")
    ] = None,
    scale: Annotated[
        str | None,
        typer.Option(metavar="SIZE|CSV", help="A pixel's width, such as 0.02mm, or a table: image,scale,unit."),
    ] = None,
    specimens: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many specimens each image holds, if you know.")
    ] = None,
    tolerance: Annotated[
        str | None,
        typer.Option(metavar="ERROR", help="What `ok` must be within: 5%, 12px or 0.5mm.", show_default="the model's"),
    ] = None,
    save_masks: Annotated[Path | None, typer.Option(metavar="DIR", help="Save a label image for each input.")] = None,
    save_meshes: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each 3-D specimen as a mesh.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", help="Write a page that shows the most doubtful fits first.")
    ] = None,
    fast: Annotated[bool, typer.Option("--fast", help="Trade a little accuracy for speed.")] = False,
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Cores to use.", show_default="all")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    force: Force = False,
) -> None:
    """Find a model's landmarks in images. Run again after an interruption, it continues."""
    from fewmark.batch import locate_to_file
    from fewmark.batch.journal import TO_CONTINUE, journal_path

    started, run = time.perf_counter(), Run(model, images, output)
    if report:
        _check_report(report, [model, *images, *filter(None, [boxes])], force)
    try:
        with compiling_note(), _late_progress_bars() as progress:
            summary = locate_to_file(
                model,
                images,
                output,
                boxes=boxes,
                scale=scale,
                specimens=specimens,
                tolerance=tolerance,
                masks=save_masks,
                meshes=save_meshes,
                fast=fast,
                jobs=jobs,
                scheduler=scheduler,
                force=force,
                progress=progress,
                note=note,
                afterwards=partial(_write_report, report, run, force, jobs, progress) if report else None,
            )
    except KeyboardInterrupt:
        note(f"Stopped. {TO_CONTINUE}" if journal_path(output).exists() else "Stopped.")
        raise typer.Exit(130) from None
    _show(summary, time.perf_counter() - started, [path for path in (save_masks, save_meshes, report) if path])
    if summary.check or summary.failed:
        if not report:
            note("To see the doubtful fits, add --report fits.html.")
        advice, typed = next_steps(run, summary.dimensions)
        note(f"{advice}\n  {typed}" if typed else advice)
    if summary.errors:
        kept = " A rerun need not search the others again." if journal_path(output).exists() else ""
        raise FewmarkError(
            f"{counted(len(summary.errors), 'image')} could not be read: named above, marked failed.{kept}"
        )


@contextmanager
def _late_progress_bars() -> Iterator[Progress]:
    """Bars that start with the first step. They run a thread, and the batch forks its workers only before any."""
    with ExitStack() as stack:
        bars: Callable[[], Progress] = cache(lambda: stack.enter_context(progress_bars()))
        yield lambda step, done, total: bars()(step, done, total)


def _check_report(report: Path, inputs: list[Path], force: bool) -> None:
    if report.suffix.lower() not in (".html", ".htm"):
        raise FewmarkError(f"{report}: the report is a web page. End its name in .html.")
    check_output(report, "locate", inputs, force)


def _write_report(
    path: Path, run: Run, force: bool, jobs: int | None, progress: Progress, specimens: "Iterator[Specimen]"
) -> None:
    from fewmark.report.fits import write_report

    check_output(path, "locate", force=force)
    write_report(specimens, path, run=run, jobs=jobs, progress=progress)
    record_output(path, "locate")


def _show(summary: "Summary", seconds: float, extras: list[Path]) -> None:
    from fewmark.locator import REASONS

    unread = f", {len(summary.errors):,} unreadable" if summary.errors else ""
    print(
        f"{counted(summary.images, 'image')} in {seconds:,.1f} s: "
        f"{counted(summary.ok, 'specimen')} ok, {summary.check:,} to check, {summary.failed:,} failed{unread}."
    )
    for reason, count in summary.reasons.most_common():
        print(f"  {count:,} {reason}: {REASONS[reason]}")
    if summary.mirrored:
        print(f"{counted(summary.mirrored, 'specimen')} fitted as the mirror image of the examples.")
    print(f"Wrote {', '.join(map(str, dict.fromkeys(summary.outputs + extras)))}")
