"""The entry point: pick the command, and turn bad input into one message."""

import sys
from importlib import import_module
from typing import Annotated

import typer

import fewmark
from fewmark.errors import FewmarkError

COMMANDS = ("demo", "label", "train", "locate", "evaluate", "shapes", "correspond", "convert")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fewmark {fewmark.__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Label a few images; fewmark finds the same landmarks in all the others. Start with `fewmark demo`."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. Always ends by raising SystemExit."""
    arguments = sys.argv[1:] if arguments is None else arguments
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_overview)
    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        app.command(name)(import_module(f"fewmark.cli.{name}").command)
    try:
        app(arguments, prog_name="fewmark")
    except FewmarkError as error:
        print(f"fewmark: {error}", file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        print(f"fewmark: {error.filename or 'error'}: {error.strerror or error}", file=sys.stderr)
        sys.exit(1)
