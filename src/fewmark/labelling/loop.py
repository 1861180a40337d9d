"""A session's state: what each image shows, what the model learns from, and what comes next."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import isclose
from typing import Literal

from fewmark.arrays import AnyPath
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.labelling import marks
from fewmark.labelling.choosing import urgency
from fewmark.labelling.document import Document, by_image
from fewmark.labelling.folder import Folder
from fewmark.labelling.journal import Journal
from fewmark.labelling.learner import Learner, Model
from fewmark.labelling.marks import Sheet
from fewmark.labelling.proposing import Proposer
from fewmark.labelling.starting import adopt, is_touched, start_from
from fewmark.labelling.storage import Storage, read_table_as_named
from fewmark.labelling.survey import Survey
from fewmark.locator import Locator
from fewmark.workers import worker_count

State = Literal["new", "draft", "done", "skipped", "found", "check", "failed", "unreadable"]


class Loop:
    """All of a session but its edits. One thread at a time may use it."""

    def __init__(
        self,
        images: AnyPath,
        labels: AnyPath | None = None,
        *,
        start: Sequence[AnyPath] = (),
        curves: AnyPath | None = None,
    ) -> None:
        self.folder = Folder(images)
        self.file = Storage(self.folder.root / "landmarks.csv" if labels is None else labels)
        try:
            given = self._load(start, curves)
        except BaseException:
            self.file.close()
            raise
        self._proposer = Proposer()
        self._survey = Survey(self.folder)
        self._shown: dict[str, tuple[tuple[object, ...], Sheet]] = {}
        # One core stays free for the page.
        self.learner = Learner(given, self._look_ahead, max(1, worker_count(None) - 1))
        self.teach()

    def close(self) -> None:
        self.learner.close()
        self.file.close()

    @property
    def document(self) -> Document:
        return self.journal.document

    @property
    def model(self) -> Model | None:
        return self.learner.model(self.document.scheme)

    def state(self, name: str) -> State:
        document = self.document
        if document.is_done(name):
            return "done"
        if name in self.folder.unreadable:
            return "unreadable"
        if name in document.skipped:
            return "skipped"
        if name in document.drafts or is_touched(document.sheets.get(name, ())):
            return "draft"
        if sheet := self._prediction(name):
            return "failed" if sheet[0].failed else "check" if urgency(sheet) else "found"
        return "new"

    def waiting(self) -> list[str]:
        """The images that are neither accepted nor passed over."""
        passed = {*self.document.skipped, *self.folder.unreadable}
        return [name for name in self.folder.paths if name not in passed and not self.document.is_done(name)]

    def next(self) -> str | None:
        """The image to label now: unfinished work, then predictions marked for checking, then the most useful."""
        waiting = self.waiting()
        states = {name: self.state(name) for name in waiting}
        if drafts := [name for name in (*waiting, *self.document.drafts) if states.get(name) == "draft"]:
            return drafts[-1]
        if flagged := [name for name in waiting if states[name] in ("check", "failed")]:
            # Without a model a failed image offers nothing to correct.
            return max(
                flagged, key=lambda name: (bool(self.model) or states[name] == "check", urgency(self._prediction(name)))
            )
        return self._survey.choose(waiting, {one.name: one.points for one in self.examples()}) if waiting else None

    def open(self, name: str) -> Sheet:
        """The specimens in an image, with the newest model's proposal wherever no point has been made yet."""
        self.folder.path(name)
        generation, model = self.learner.generation, self.model
        basis = (self._basis(name), generation)
        if name not in self._shown or self._shown[name][0] != basis:
            self._shown[name] = (basis, self._proposed(name, model))
        return self._shown[name][1]

    def sheet(self, name: str) -> Sheet:
        """The specimens as they were last opened. A proposal never changes between being seen and being accepted."""
        basis, sheet = self._shown.get(name, ((None,), ()))
        return sheet if basis[0] == self._basis(name) else self.open(name)

    def examples(self) -> list[Specimen]:
        """What the model learns from: the accepted images that are in the folder."""
        document, paths = self.document, self.folder.paths
        names = [name for name in document.sheets if name in paths and document.is_taught(name)]
        return [replace(one, image=paths[name]) for name in names for one in document.sheets[name] if marks.pins(one)]

    def teach(self) -> None:
        self.learner.teach(self.examples())

    def rescan(self) -> None:
        """Notice images that were added or deleted."""
        self.folder.rescan()
        self.teach()

    @property
    def several(self) -> bool:
        """Whether images are known to hold more than one specimen."""
        return any(len(sheet) > 1 and self.document.is_done(name) for name, sheet in self.document.sheets.items())

    def _prediction(self, name: str) -> Sheet:
        return self.located.get(name) or self.document.sheets.get(name) or self.imported.get(name, ())

    def _basis(self, name: str) -> object:
        document = self.document
        return document.sheets.get(name), document.scheme, document.scale, self.located.get(name)

    def _proposed(self, name: str, model: Model | None) -> Sheet:
        document = self.document
        empty = document.scaled(self._blank(name))
        stored = self._stored(name, model)
        sheet = tuple(marks.editable(document.scaled(marks.conformed(one, document.scheme))) for one in stored)
        if model is None or (sheet and not any(marks.unplaced(one).any() for one in sheet)):
            return sheet or (empty,)
        with suppress(FewmarkError):
            image = self.folder.image(name)
            if not sheet and self.several and (found := self._proposer.others(model.locator, image, empty, ())):
                return found
            return tuple(
                self._proposer.propose(model.locator, image, one) if _wants_proposal(one, sheet) else one
                for one in sheet or (empty,)
            )
        return sheet or (empty,)

    def _stored(self, name: str, model: Model | None) -> Sheet:
        """A person's work, or else a prediction. This session's own is made afresh, as its model may have improved."""
        sheet = self.document.sheets.get(name, ())
        if name in self.document.drafts or is_touched(sheet):
            return sheet
        return () if model and name in self.located else self._prediction(name)

    def _blank(self, name: str) -> Specimen:
        """With the scale that the image's file states, if its pixels are square."""
        empty = marks.blank(name, self.document.scheme)
        with suppress(FewmarkError):
            if (spacing := self.folder.image(name).spacing) and isclose(*spacing, rel_tol=1e-3):
                return replace(empty, scale=spacing[0], unit="mm")
        return empty

    def _look_ahead(self, locator: Locator, outdated: Callable[[], bool]) -> None:
        self._survey.update(locator, self.waiting(), [one.name for one in self.examples()], outdated)

    def _load(self, paths: Sequence[AnyPath], curves: AnyPath | None) -> Locator | None:
        stored = self.file.load()
        if not self.file.progress.exists():
            stored = adopt(stored, self.file.path, self.folder)
        start = start_from(stored, paths, self.folder, curves)
        self.journal = Journal(self.file, start.document)
        if start.document.sheets and start.document != stored:
            self.journal.save(start.document)
        self.imported = start.predictions
        """Predictions that were given for review."""
        self.located: dict[str, Sheet] = {}
        """What `locate_rest` found."""
        if not self.imported and start.document.scheme.names:
            self.located = by_image(read_table_as_named(self.file.found))
        return start.model


def _wants_proposal(specimen: Specimen, sheet: Sheet) -> bool:
    """An added specimen needs a first click: without one the search would find its neighbour again."""
    return bool(marks.unplaced(specimen).any()) and (len(sheet) < 2 or bool(marks.pins(specimen)))
