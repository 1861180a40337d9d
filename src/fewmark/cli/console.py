"""What the commands show while they work. Results go to standard output, all else to standard error."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from fewmark.workers import Progress

Force = Annotated[
    bool, typer.Option("--force", help="Replace outputs that were edited or are not fewmark's, keeping a .bak copy.")
]


def escape_unprintable() -> None:
    """Redirected output on Windows is cp1252. A letter that it lacks is then escaped, and doesn't end the run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error always is


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    print(message, file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each named step, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda step, done, total: None
        return
    from rich import console, progress

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def advance(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step)
            bars.update(tasks[step], completed=done, total=total)

        yield advance
