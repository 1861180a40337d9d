"""Explaining the pause while numba compiles."""

from collections.abc import Iterator
from contextlib import contextmanager

from fewmark.cli.console import note

_CACHED = "Compiling for this computer; later runs will start faster."
_UNCACHED = "Compiling for this computer. To do so only once, set NUMBA_CACHE_DIR to a folder that you can write to."


@contextmanager
def compiling_note() -> Iterator[None]:
    """Say so, once, if a kernel is compiled within the block. Loading one from the cache is silent."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, start: event.Event) -> None:
            if not self.announced:
                self.announced = True
                note(_CACHED if start.data["dispatcher"].stats.cache_path else _UNCACHED)

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
