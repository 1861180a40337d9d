"""`fewmark label`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from fewmark.cli.console import note
from fewmark.cli.train_options import Pretrained
from fewmark.wording import counted


def command(
    images: Annotated[Path, typer.Argument(help="The folder of images; it is searched recursively.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The CSV that keeps the labels.", show_default="IMAGES/landmarks.csv"),
    ] = None,
    start: Annotated[
        list[Path] | None,
        typer.Option(
            "--from",
            "--masks",
            help="A label file, a result of `locate`, a folder of masks or a model to start from. May be repeated.",
        ),
    ] = None,
    curves: Annotated[
        Path | None, typer.Option(help="A curves.json through the landmarks that you start from.")
    ] = None,
    pretrained: Pretrained = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port.", show_default="any free one")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Label images in the browser, while a model learns from each and proposes the next."""
    from fewmark.batch.inputs import unread_files
    from fewmark.data.matching import listed
    from fewmark.labelling import Session
    from fewmark.web.server import listen, serve

    with (
        listen(port) as listener,
        Session(images, output, start=start or (), curves=curves, pretrained=pretrained) as session,
    ):
        for message in filter(None, [unread_files(images), *session.notes]):
            note(message)
        if left_out := session.folder.left_out:
            note(f"Left out, as links that leave the folder or names that a table cannot hold: {listed(left_out)}.")
        if absent := [name for name in session.document.labels if name not in session.folder.paths]:
            note(f"Labels are kept for images that are not in the folder: {listed(absent)}.")
        note(f"{counted(len(session.folder.paths), 'image')}. Labels go to {session.file.path}. Ctrl+C stops.")
        serve(session, listener, lambda address: print(address, flush=True), browser)
        states = Counter(map(session.state, session.folder.paths))
        note(f"{counted(states['done'] + states['review'], 'image')} accepted, in {session.file.path}.")
        if states["draft"]:
            note(f"{counted(states['draft'], 'unfinished image')} will be there when you go on.")
