"""Work that nothing waits for."""

import threading
from collections.abc import Callable


class Background:
    """A thread that always goes on to the latest job: those that came and went meanwhile are passed over."""

    def __init__(self, name: str) -> None:
        self.closed = False
        self._next: Callable[[], None] | None = None
        self._working = False
        self._changed = threading.Condition()
        threading.Thread(target=self._work, name=f"fewmark {name}", daemon=True).start()

    @property
    def busy(self) -> bool:
        with self._changed:
            return not self.closed and (self._working or self._next is not None)

    def ask(self, job: Callable[[], None]) -> None:
        """`job` must deal with its own errors."""
        with self._changed:
            self._next = job
            self._changed.notify_all()

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.busy)

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._working = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self.closed or self._next)
                if self.closed or self._next is None:
                    return
                job, self._next, self._working = self._next, None, True
            job()
