"""Explaining the pause while numba compiles."""

from collections.abc import Iterator
from contextlib import contextmanager

from fewmark.cli.console import note


@contextmanager
def compiling_note() -> Iterator[None]:
    """Say so, once, if a kernel is compiled within the block. Loading one from the cache is silent."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: event.Event) -> None:
            if not self.announced:
                self.announced = True
                note("Compiling for this computer; later runs will start faster.")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
