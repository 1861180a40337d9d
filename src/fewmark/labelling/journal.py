"""The current document, which is always the one on disk, with the way back and forward."""

from collections import deque

from fewmark.errors import FewmarkError
from fewmark.labelling.document import Document
from fewmark.labelling.storage import Conflict, Storage

_UNDO_STEPS = 500

_Step = tuple[Document, str]
"""A document, and the image whose edit left it."""


class Journal:
    def __init__(self, file: Storage, document: Document) -> None:
        self.file = file
        self.document = document
        self.revision = 0
        self.past: deque[_Step] = deque(maxlen=_UNDO_STEPS)
        self.future: deque[_Step] = deque()

    def commit(self, document: Document, image: str) -> None:
        before = self.document
        if document != before:
            self.save(document)
            self.past.append((before, image))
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

    def _travel(self, source: deque[_Step], sink: deque[_Step], verb: str) -> str:
        if not source:
            raise FewmarkError(f"There is nothing to {verb}.")
        before, (document, image) = self.document, source[-1]
        self.save(document)
        source.pop()
        sink.append((before, image))
        return image
