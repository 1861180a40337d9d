"""What a person can do. Each edit is on disk when its method returns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fewmark import formats
from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.files import check_output, record_output
from fewmark.labelling import marks
from fewmark.labelling.document import Document
from fewmark.labelling.finishing import locate_images
from fewmark.labelling.loop import Loop
from fewmark.labelling.marks import Sheet
from fewmark.labelling.starting import is_touched
from fewmark.locator import Locator
from fewmark.workers import Progress

_FARTHEST = 1e7


class Session(Loop):
    """Label the images below a folder while a model learns from each one that is accepted.

    labels: the native CSV that holds them, by default `landmarks.csv` in the folder.
    start: label files, results of `locate` or a model to begin from.
    Images and landmarks go by name; `specimen` counts the specimens in an image from 0.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def wait(self) -> None:
        """Until the model has learnt from every accepted image. Scripts call this for repeatable results."""
        self.learner.wait()

    def refit(self, name: str, landmark: str, point: ArrayLike, specimen: int = 0) -> Specimen:
        """Where the unreviewed points would go with `landmark` at `point`. It reads no image and saves nothing."""
        before = self._specimen(name, specimen)
        return self._proposer.refit(before, marks.placed(before, self.document.index(landmark), _point(point)))

    def place(self, name: str, landmark: str, point: ArrayLike, specimen: int = 0) -> None:
        """Pin a landmark. The unreviewed points refit, and after a long drag search the image again."""
        before = self._specimen(name, specimen)
        after = marks.placed(before, self.document.index(landmark), _point(point))
        model = self.model
        locator = model.locator if model else None
        self._put(name, specimen, self._proposer.settle(locator, self.folder.image(name), before, after))

    def mark_missing(self, name: str, landmark: str, specimen: int = 0) -> None:
        before = self._specimen(name, specimen)
        self._put(name, specimen, marks.placed(before, self.document.index(landmark), np.full(2, np.nan)))

    def propose_again(self, name: str) -> None:
        """Let the newest model search the whole image for the points that no person has placed."""
        locator, image, sheet = self.locator(), self.folder.image(name), self.sheet(name)
        free = [marks.unreviewed(one).any() and (len(sheet) == 1 or marks.pins(one)) for one in sheet]
        self._commit(
            name, tuple(self._proposer.propose(locator, image, one) if go else one for one, go in zip(sheet, free))
        )

    def add_specimen(self, name: str) -> None:
        """Add the best specimen that is not yet marked, or else an empty one."""
        sheet, model = self.sheet(name), self.model
        empty = marks.blank(name, self.document.scheme, max(one.object for one in sheet) + 1)
        empty = replace(empty, scale=sheet[0].scale, unit=sheet[0].unit)
        found = self._proposer.others(model.locator, self.folder.image(name), empty, sheet) if model else ()
        self._commit(name, (*sheet, found[0] if found else empty))

    def remove_specimen(self, name: str, specimen: int = 0) -> None:
        """Removing the only one makes the image unlabelled again."""
        gone = self._specimen(name, specimen)
        if kept := tuple(one for one in self.sheet(name) if one is not gone):
            self._commit(name, kept)
        else:
            self._change(name, self.document.without_sheet(name))

    def set_scale(
        self, name: str, start: ArrayLike, end: ArrayLike, length: float, unit: str, everywhere: bool = False
    ) -> None:
        """`start` and `end` are `length` units apart. `everywhere` also serves images without their own scale."""
        pixels = float(np.linalg.norm(_point(end) - _point(start)))
        unit = unit.strip()
        if pixels < 1 or not 0 < length < np.inf or not unit or not unit.isprintable():
            raise FewmarkError("A scale needs two different points, a length above zero and a unit.")
        sheet = tuple(replace(one, scale=length / pixels, unit=unit) for one in self._specimens(name))
        document = self.document.with_sheet(name, sheet)
        self._change(name, document.scaling_all(length / pixels, unit) if everywhere else document)

    def accept(self, name: str) -> None:
        """Vouch for the image as it was last opened or edited. Training starts in the background."""
        self._change(name, self.document.accepting(name, self._specimens(name)))

    def skip(self, name: str) -> None:
        self._change(name, self.document.skipping(name))

    def add_landmark(self, name: str, landmark: str, point: ArrayLike, specimen: int = 0) -> None:
        """Add a landmark to every image, and place it in this one."""
        self._specimen(name, specimen)
        document = self.document.adding_landmark(landmark)
        sheet = [marks.conformed(one, document.scheme) for one in self.sheet(name)]
        sheet[specimen] = marks.placed(sheet[specimen], -1, _point(point))
        edited = document.with_sheet(name, tuple(sheet))
        stays_done = self.document.is_done(name) and len(sheet) == 1
        self._change(name, replace(edited, drafts=document.drafts) if stays_done else edited)

    def rename_landmark(self, name: str, landmark: str, to: str) -> None:
        """In every image. Here and below, `name` is the image that undo returns to."""
        self._change(name, self._with_any_sheet(name).renaming_landmark(landmark, to))

    def remove_landmark(self, name: str, landmark: str) -> None:
        self._change(name, self._with_any_sheet(name).removing_landmark(landmark))

    def join(self, name: str, landmarks: Sequence[str], closed: bool = False) -> None:
        self._change(name, self._with_any_sheet(name).joining(landmarks, closed))

    def unjoin(self, name: str, landmark: str) -> None:
        self._change(name, self._with_any_sheet(name).unjoining(landmark))

    def undo(self) -> str:
        """Take back the last edit, and return the image that it was made in."""
        try:
            return self.journal.undo()
        finally:
            self.teach()

    def redo(self) -> str:
        try:
            return self.journal.redo()
        finally:
            self.teach()

    def locate_rest(self, progress: Progress | None = None) -> list[Specimen]:
        """Predict every image that is not accepted, into `<labels>.found.csv`. Other threads may edit meanwhile."""
        check_output(self.file.found, "label")
        self.wait()
        names = [name for name in self.folder.paths if not self.document.is_done(name)]
        sheets = locate_images(self.locator(), self.folder, names, progress)
        specimens = [self.document.scaled(one) for sheet in sheets.values() for one in sheet]
        formats.write(specimens, self.file.found)
        record_output(self.file.found, "label")
        self.located = sheets
        return specimens

    def specimens(self, predictions: bool = False) -> list[Specimen]:
        """The accepted images in the folder's order, and with `predictions` every other that has points."""
        document, specimens = self.document, []
        for name, path in self.folder.paths.items():
            if predictions or document.is_done(name):
                touched = is_touched(document.sheets.get(name, ()))
                sheet = document.sheets[name] if touched else self._prediction(name)
                specimens += [replace(document.scaled(one), image=path) for one in sheet]
        if any(set(document.scheme.names) - set(one.scheme.names) for one in specimens):
            raise FewmarkError("The landmarks have changed since the predictions were made. Locate the rest again.")
        return [marks.conformed(one, document.scheme) for one in specimens]

    def locator(self) -> Locator:
        """The best model so far."""
        if (model := self.model) is None:
            raise FewmarkError(self.learner.problem or "There is no model yet. Accept an image first.")
        return model.locator

    def _specimens(self, name: str) -> Sheet:
        if not self.document.scheme.names:
            raise FewmarkError("There are no landmarks yet. Click them on this image first.")
        return self.sheet(name)

    def _specimen(self, name: str, specimen: int) -> Specimen:
        sheet = self.sheet(name)
        if not 0 <= specimen < len(sheet):
            raise FewmarkError(f"{name}: has no specimen {specimen + 1}. Add it first.")
        return sheet[specimen]

    def _with_any_sheet(self, name: str) -> Document:
        """The label file holds the landmarks' names in its rows, so it must have some."""
        return self.document if self.document.sheets else self.document.with_sheet(name, self.sheet(name))

    def _put(self, name: str, specimen: int, edited: Specimen) -> None:
        sheet = self.sheet(name)
        self._commit(name, (*sheet[:specimen], edited, *sheet[specimen + 1 :]))

    def _commit(self, name: str, sheet: Sheet) -> None:
        self._change(name, self.document.with_sheet(name, sheet))

    def _change(self, name: str, document: Document) -> None:
        try:
            self.journal.commit(document, name)
        finally:
            self.teach()


def _point(point: ArrayLike) -> Array:
    with suppress(TypeError, ValueError, OverflowError):
        xy = np.array(point, dtype=float)
        if xy.shape == (2,) and (np.abs(xy) < _FARTHEST).all():
            return xy
    raise FewmarkError(f"A point is an x and a y in pixels, not {point!r}.")
