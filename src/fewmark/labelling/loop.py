"""A session's state: what each image shows, what the model learns from, and what comes next."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from operator import is_not
from typing import Literal, NamedTuple

from fewmark.arrays import AnyPath
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.labelling import marks
from fewmark.labelling.background import Background
from fewmark.labelling.document import Document
from fewmark.labelling.folder import Folder
from fewmark.labelling.learner import Learner, Model
from fewmark.labelling.marks import Sheet
from fewmark.labelling.proposing import Proposer
from fewmark.labelling.starting import Start
from fewmark.labelling.storage import Storage
from fewmark.labelling.undoing import UndoHistory
from fewmark.workers import worker_count

State = Literal["new", "draft", "done", "review", "skipped", "found", "check", "failed", "unreadable"]


class _Proposal(NamedTuple):
    basis: object
    """What the document held of the image."""
    model: Model | None
    sheet: Sheet


class _Ranking(NamedTuple):
    basis: tuple[object, ...]
    names: list[str]
    """The folder's images from the worst prediction on. Ties are shuffled, but alike in every session."""
    flagged: dict[str, None]
    """Those whose prediction is marked for checking, in that order."""


class Loop:
    """All of a session but its edits. One thread at a time may use it: threads take turns by its `lock`."""

    def __init__(
        self,
        images: AnyPath,
        labels: AnyPath | None = None,
        *,
        start: Sequence[AnyPath] = (),
        curves: AnyPath | None = None,
        pretrained: bool | None = None,
    ) -> None:
        self.folder = Folder(images)
        self.file = Storage(self.folder.root / "landmarks.csv" if labels is None else labels, self.folder)
        try:
            begun = Start(stored := self.file.load(), self.folder)
            begun.read(start, curves)
            self.edits = UndoHistory(self.file, begun.document)
            if begun.document.labels and begun.document != stored:
                self.edits.save(begun.document)
        except BaseException:
            self.file.close()
            raise
        self.notes = begun.notes
        """What there is to say of the files that the session started from."""
        self.lock = threading.RLock()
        self.searches = Background("searches")
        self.searched = 0
        """How many of the slow model's proposals have come."""
        self._memory = Proposer.new_memory()
        self._shown: dict[str, _Proposal] = {}
        self._ahead: dict[str, _Proposal] = {}
        self._astray: str | None = None
        """An image whose unreviewed points the slow model is to find again."""
        self._ranked: _Ranking | None = None
        # One core stays free for the page.
        self.learner = Learner(begun.model, pretrained, max(1, worker_count(None) - 1))
        self.teach()

    def close(self) -> None:
        self.learner.close()
        self.searches.close()
        with self.lock:
            self.file.close(self.document)

    @property
    def document(self) -> Document:
        return self.edits.document

    @property
    def model(self) -> Model | None:
        """The best so far."""
        return next(iter(self.learner.models(self.document)), None)

    @property
    def quick_model(self) -> Model | None:
        """The best that can be waited for."""
        return next((model for model in self.learner.models(self.document) if not model.slow), None)

    @property
    def proposer(self) -> Proposer:
        return Proposer(self.document, self._memory)

    def state(self, name: str) -> State:
        document = self.document
        if name in document.labels:
            return "done" if document.is_done(name) else "review"
        if name in document.skipped:
            return "skipped"
        if name in self.folder.unreadable:
            return "unreadable"
        if name in document.drafts:
            return "draft"
        if sheet := document.predictions.get(name):
            return "failed" if sheet[0].failed else "check" if name in self._ranking().flagged else "found"
        return "new"

    def listing(self) -> list[str]:
        """Every image: first the predictions marked for checking, the worst first, and then the folder's order."""
        return list({**self._ranking().flagged, **self.folder.paths})

    def waiting(self) -> list[str]:
        """The images that are neither accepted nor passed over."""
        passed = {*self.document.skipped, *self.folder.unreadable}
        return [name for name in self._ranking().names if name not in passed and not self.document.is_done(name)]

    def next(self) -> str | None:
        """The image to label now: unfinished work, then predictions from the worst, then a random one."""
        return next(iter(self._queue()), None)

    def open(self, name: str) -> Sheet:
        """The specimens in an image, with the newest proposal wherever no point has been made yet."""
        self.folder.path(name)
        basis, best, quick = self._basis(name), self.model, self.quick_model
        ready, shown = self._ahead.get(name), self._shown.get(name)
        if ready and ready.basis == basis and best and best.slow:
            if self._astray == name:
                self._astray = None
                self.edits.save(self.document.with_sheet(name, ready.sheet))
            self._shown[name] = ready._replace(basis=self._basis(name))
        elif shown is None or (shown.basis, shown.model) != (basis, quick):
            self._shown[name] = _Proposal(basis, quick, self.proposed(self.document, name, quick))
        self._search_ahead(name)
        return self.sheet(name)

    def sheet(self, name: str) -> Sheet:
        """The specimens as they were last opened. A proposal never changes between being seen and being accepted."""
        return self.document.scaled(self._seen(name), self.folder.scale)

    def proposed(self, document: Document, name: str, model: Model | None, afresh: bool = False) -> Sheet:
        """An image's specimens, with a model's view of the points that are still to be placed.

        afresh: of all the unreviewed ones. Any thread may call this.
        """
        empty = marks.blank(name, document.scheme)
        stored = tuple(map(marks.editable, document.sheet(name)))
        sheet, proposer = stored or (empty,), Proposer(document, self._memory)
        # An added specimen needs a first click: without one the search would find its neighbour again.
        wanted = [
            (marks.unreviewed if afresh else marks.unplaced)(one).any()
            and (len(sheet) < 2 or (marks.pins(one) if afresh else marks.present(one).any()))
            for one in sheet
        ]
        if model and any(wanted):
            with suppress(FewmarkError):
                image = self.folder.image(name)
                several = not stored and any(len(labelled) > 1 for labelled in document.labels.values())
                if several and (found := proposer.others(model, image, empty, ())):
                    return found
                search = proposer.propose if afresh else proposer.complete
                return tuple(search(model, image, one) if go else one for one, go in zip(sheet, wanted))
        return sheet

    def examples(self) -> list[Specimen]:
        """What the model learns from: the accepted images that are in the folder."""
        paths, labels = self.folder.paths, self.document.labels
        specimens = (replace(one, image=paths[name]) for name in labels if name in paths for one in labels[name])
        return list(filter(marks.has_shape, specimens))

    def teach(self) -> None:
        self.learner.teach(self.examples(), self.document.keys)

    def rescan(self) -> None:
        """Notice images that were added or deleted."""
        self.folder.rescan()
        self.teach()

    def _seen(self, name: str) -> Sheet:
        if name not in self._shown or self._shown[name].basis != self._basis(name):
            self.open(name)
        return self._shown[name].sheet

    def _basis(self, name: str) -> object:
        document = self.document
        return document.sheet(name), document.scheme, document.keys, self._astray == name

    def _queue(self) -> list[str]:
        document, flagged = self.document, self._ranking().flagged
        drafts = {name: -order for order, name in enumerate(document.drafts, 1)}
        # Without a model a failed image offers nothing to correct.
        later = () if self.model else {name for name in flagged if document.predictions[name][0].failed}

        def turn(name: str) -> tuple[int, ...]:
            return drafts.get(name, 0), name not in document.labels, name not in flagged, name in later

        return sorted(self.waiting(), key=turn)

    def _ranking(self) -> _Ranking:
        predictions, paths = basis = self.document.predictions, self.folder.paths
        if self._ranked is None or any(map(is_not, self._ranked.basis, basis)):
            urgencies = {name: marks.urgency(predictions[name]) if name in predictions else (0, 0) for name in paths}
            shuffled = sorted(paths, key=lambda name: sha256(name.encode()).digest())
            names = sorted(shuffled, key=urgencies.__getitem__, reverse=True)
            self._ranked = _Ranking(basis, names, dict.fromkeys(name for name in names if urgencies[name][0]))
        return self._ranked

    def _search_ahead(self, name: str) -> None:
        """Have the slow model look at this image and the next, so that its proposal is often there on arrival."""
        if (model := self.model) and model.slow:
            names = [name, *(other for other in self._queue()[:2] if other != name)][:2]
            wanted = {one: self._basis(one) for one in names}
            self.searches.ask(partial(self._search, self.document, model, wanted, self._astray))

    def _search(self, document: Document, model: Model, bases: dict[str, object], astray: str | None) -> None:
        try:
            model.locator.prepare()
            for name, basis in bases.items():
                if self._ahead.get(name, ())[:2] != (basis, model):
                    self._ahead[name] = _Proposal(basis, model, self.proposed(document, name, model, name == astray))
                    self.searched += 1
        except FewmarkError as error:
            self.learner.problem = str(error)
        except Exception:
            logging.getLogger(__name__).exception("Searching failed")
