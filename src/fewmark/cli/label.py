"""`fewmark label`."""

from pathlib import Path
from typing import Annotated

import typer

from fewmark.cli.console import note
from fewmark.wording import counted


def command(
    images: Annotated[Path, typer.Argument(help="The folder of images; it is searched recursively.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The CSV that keeps the labels.", show_default="IMAGES/landmarks.csv"),
    ] = None,
    start: Annotated[
        list[Path] | None,
        typer.Option("--from", help="A label file, a result of `locate` or a model to start from. May be repeated."),
    ] = None,
    curves: Annotated[
        Path | None, typer.Option(help="A curves.json through the landmarks that you start from.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port.", show_default="any free one")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Label images in the browser, while a model learns from each and proposes the next."""
    from fewmark.data.matching import listed
    from fewmark.labelling import Session
    from fewmark.web.server import listen, serve

    with listen(port) as listener, Session(images, output, start=start or (), curves=curves) as session:
        if left_out := session.folder.left_out:
            note(f"Left out, as links that leave the folder or names that a table cannot hold: {listed(left_out)}.")
        if absent := [name for name in session.document.sheets if name not in session.folder.paths]:
            note(f"Labels are kept for images that are not in the folder: {listed(absent)}.")
        note(f"{counted(len(session.folder.paths), 'image')}. Each edit is saved in {session.file.path}. Ctrl+C stops.")
        serve(session, listener, lambda address: print(address, flush=True), browser)
        note(f"{counted(sum(map(session.document.is_done, session.folder.paths)), 'image')} labelled.")
