"""The current document, which is always the one on disk, with the way back and forward."""

from collections import deque
from typing import NamedTuple

from fewmark.errors import FewmarkError
from fewmark.labelling.document import Document
from fewmark.labelling.storage import Conflict, Storage

_UNDO_STEPS = 500


class Step(NamedTuple):
    document: Document
    """What the step leads to."""
    image: str
    edit: str
    """What was done in that image, as in "move landmark 3"."""


class UndoHistory:
    def __init__(self, file: Storage, document: Document) -> None:
        self.file = file
        self.document = document
        self.revision = 0
        self.past: deque[Step] = deque(maxlen=_UNDO_STEPS)
        self.future: deque[Step] = deque()

    def commit(self, document: Document, image: str, edit: str) -> None:
        before = self.document
        if document != before:
            self.save(document)
            self.past.append(Step(before, image, edit))
            self.future.clear()

    def undo(self) -> str:
        return self._travel(self.past, self.future, "undo")

    def redo(self) -> str:
        return self._travel(self.future, self.past, "redo")

    def save(self, document: Document) -> None:
        """Make `document` the current one, or leave everything as it was."""
        if self.file.changed:
            self.document = self.file.load()
            self.revision += 1
            self.past.clear()
            self.future.clear()
            raise Conflict(
                f"{self.file.path.name} was changed by another program, and has been read again. Repeat your last edit."
            )
        self.file.save(document)
        self.document = document
        self.revision += 1

    def _travel(self, source: deque[Step], sink: deque[Step], verb: str) -> str:
        if not source:
            raise FewmarkError(f"There is nothing to {verb}.")
        before = self.document
        self.save(source[-1].document)
        sink.append(source.pop()._replace(document=before))
        return sink[-1].image
