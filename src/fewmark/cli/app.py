"""The entry point: pick the command, and turn bad input into one message."""

import atexit
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

import fewmark
from fewmark.cli.console import escape_unprintable
from fewmark.errors import FewmarkError
from fewmark.files import expand_wildcards

COMMANDS = {
    "demo": "demo.run",
    "label": "web.server",
    "train": "locator",
    "locate": "batch",
    "evaluate": "evaluation",
    "measure": "analysis",
    "shapes": "analysis",
    "correspond": "correspondence",
    "convert": "formats",
}
"""Each command, with the module that does its work."""


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fewmark {fewmark.__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Label a few images; fewmark finds the same landmarks in all the others. Start with `fewmark demo`."""


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Imports leave no garbage, yet searching their objects for it, now and at exit, takes a quarter of a short run."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        gc.unfreeze()
        atexit.register(gc.freeze)


def _command(name: str) -> Callable[..., None]:
    """The command, which loads its library once the arguments are accepted, and ends the collector's pause."""
    command = import_module(f"fewmark.cli.{name}").command

    @wraps(command)
    def run(**options: Any) -> None:
        import_module(f"fewmark.{COMMANDS[name]}")
        gc.freeze()
        gc.enable()
        command(**{name: _expanded(value) for name, value in options.items()})

    return run


def _expanded(value: Any) -> Any:
    """Windows' shells pass `*.tps` on as it is."""
    return expand_wildcards(value) if isinstance(value, list) and value and isinstance(value[0], Path) else value


@_collector_paused()
def main(arguments: list[str] | None = None) -> None:
    """Run the command line. Always ends by raising SystemExit."""
    escape_unprintable()
    arguments = sys.argv[1:] if arguments is None else arguments
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_overview)
    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        app.command(name)(_command(name))
    try:
        app(arguments, prog_name="fewmark")
    except FewmarkError as error:
        print(f"fewmark: {error}", file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        print(f"fewmark: {error.filename or 'error'}: {error.strerror or error}", file=sys.stderr)
        sys.exit(1)
