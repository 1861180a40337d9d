"""What a person can do. Each edit is on disk when its method returns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fewmark.arrays import Array
from fewmark.batch.job import Job, Task
from fewmark.data.scheme import Curve
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.geometry.pose import diagonal
from fewmark.image.grid import Image
from fewmark.labelling import marks, outlines
from fewmark.labelling.document import Document
from fewmark.labelling.exporting import Export
from fewmark.labelling.learner import Model
from fewmark.labelling.loop import Loop
from fewmark.labelling.marks import Sheet
from fewmark.labelling.proposing import is_long_drag
from fewmark.labelling.scales import Scale, with_scale
from fewmark.locator import Locator
from fewmark.workers import Progress

OUTLINE_POINTS = range(4, 1001)
_LONGEST_STROKE = 20_000
_FARTHEST = 1e7


class Session(Loop):
    """Label the images below a folder while a model learns from each one that is accepted.

    labels: the native CSV that holds them, by default `landmarks.csv` in the folder.
    start: label files, results of `locate`, a folder of masks or a model to begin from.
    pretrained: as for `train`.
    Images and landmarks go by name; `specimen` counts the specimens in an image from 0.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def wait(self) -> None:
        """Until all training and searching in the background is done. Scripts call this for repeatable results."""
        self.learner.wait()
        self.searches.wait()

    # Points

    def refit(self, name: str, landmark: str, point: ArrayLike, specimen: int = 0) -> Specimen:
        """Where the other points would go with `landmark` at `point`. It reads no image and saves nothing."""
        return self._dragged(self._specimen(name, specimen), self.document.index(landmark), _points(point), None, False)

    def place(self, name: str, landmark: str, point: ArrayLike, specimen: int = 0, snap: bool = True) -> None:
        """Pin a landmark. The unreviewed points refit, and after a long drag search the image again.

        An outline bends to pass through the point, and with `snap` is drawn to the edge there.
        """
        before, index = self._specimen(name, specimen), self.document.index(landmark)
        image, model = self.folder.image(name), self.model
        after = self._dragged(before, index, _points(point), image if snap else None, True)
        is_blank, on_outline = marks.unplaced(before).any(), self.document.outline_of(index)
        astray = not on_outline and marks.unreviewed(after).any() and (is_blank or is_long_drag(before, after))
        if model and astray and not model.slow:
            after = (self.proposer.propose if is_blank else self.proposer.search_again)(model, image, after)
        self._put(name, specimen, after, "bend an outline" if on_outline else f"move landmark {landmark}")
        if model and astray and model.slow:
            self._astray = name

    def mark_missing(self, name: str, landmark: str, specimen: int = 0) -> None:
        """On an outline, all its semilandmarks go missing together."""
        missing = marks.placed(self._specimen(name, specimen), self._rows(landmark), np.nan)
        self._put(name, specimen, missing, f"mark {self._called(landmark)} missing")

    def restore(self, name: str, landmark: str, specimen: int = 0) -> None:
        """Take back `mark_missing`: the landmark is proposed again, or waits for a click."""
        waiting = marks.placed(self._specimen(name, specimen), self._rows(landmark), np.nan, "predicted")
        self._put(name, specimen, waiting, f"restore {self._called(landmark)}")

    def trace(self, name: str, landmark: str, stroke: ArrayLike, specimen: int = 0, snap: bool = True) -> None:
        """Draw the outline that `landmark` lies on afresh, along a rough stroke or through a few points."""
        traced = self._traced(self._specimen(name, specimen), self.document, self._outline(landmark), stroke, snap)
        self._put(name, specimen, traced, "trace an outline")

    def redraw(self, name: str, landmark: str, stroke: ArrayLike, specimen: int = 0, snap: bool = True) -> None:
        """Replace a part of that outline by a rough stroke, which starts and stops near the parts that stay."""
        before, curve = self._specimen(name, specimen), self._outline(landmark)
        _check_complete(before, curve)
        redrawn = outlines.redrawn(before, curve, _stroke(stroke, False), self.folder.image(name) if snap else None)
        self._put(name, specimen, redrawn, "redraw part of an outline")

    def propose_again(self, name: str) -> None:
        """Let the newest model search the whole image for the points that no person has placed."""
        model, sheet = self._model(), self._seen(name)
        if not model.slow:
            sheet = self.proposed(self.document.with_sheet(name, sheet), name, model, afresh=True)
        self._commit(name, sheet, "propose again")
        self._astray = name if model.slow else None

    # Specimens and images

    def add_specimen(self, name: str) -> None:
        """Add the best specimen that is not yet marked, or else an empty one."""
        sheet, model = self._specimens(name), self.quick_model
        empty = marks.blank(name, self.document.scheme, max(one.object for one in sheet) + 1)
        found = self.proposer.others(model, self.folder.image(name), empty, sheet) if model else ()
        self._commit(name, (*sheet, found[0] if found else empty), "add a specimen")

    def remove_specimen(self, name: str, specimen: int = 0) -> None:
        """Removing the only one makes the image unlabelled again."""
        gone = self._specimen(name, specimen)
        if kept := tuple(one for one in self._seen(name) if one is not gone):
            self._commit(name, kept, "remove a specimen")
        else:
            self._change(name, self.document.without_sheet(name), "remove the specimen")

    def set_scale(
        self, name: str, start: ArrayLike, end: ArrayLike, length: float, unit: str, everywhere: bool = False
    ) -> None:
        """`start` and `end` are `length` units apart. `everywhere` also serves images without their own scale."""
        self.folder.path(name)
        stated = self.folder.scale(name)
        # Oblong pixels keep the proportions that their file states.
        aspect = stated.y / stated.x if stated and stated.y else None
        pixels, unit = float(np.linalg.norm((_points(end) - _points(start)) * (1, aspect or 1))), unit.strip()
        if pixels < 1 or not 0 < length < np.inf or not unit or not unit.isprintable():
            raise FewmarkError("A scale needs two different points, a length above zero and a unit.")
        scale = Scale(length / pixels, unit, aspect and aspect * length / pixels)
        self._change(name, self.document.scaling(name, scale, everywhere), "set the scale")

    def accept(self, name: str) -> None:
        """Vouch for the image as it was last opened or edited. Training starts in the background."""
        self._change(name, self.document.accepting(name, self._specimens(name)), "accept")

    def skip(self, name: str) -> None:
        """Leave an image out of training and exports, accepted or not, until it is edited or accepted again."""
        self.folder.path(name)
        self._change(name, self.document.skipping(name), "exclude" if name in self.document.labels else "skip")

    # The landmarks of every image. `name` is the image that undo returns to.

    def add_landmark(self, name: str, landmark: str, point: ArrayLike, specimen: int = 0) -> None:
        """Add a landmark to every image, and place it in this one."""
        document = self.document.adding_landmark(landmark)
        placed = marks.placed(self._specimen(name, specimen, document), document.index(landmark), _points(point))
        self._put(name, specimen, placed, f"add landmark {landmark}", document)

    def add_outline(
        self,
        name: str,
        stroke: ArrayLike,
        points: int,
        closed: bool = False,
        ends: Sequence[str | None] = (None, None),
        specimen: int = 0,
        snap: bool = True,
    ) -> None:
        """Add an outline of evenly spaced `points` to every image, and trace it in this one.

        stroke: (k, 2) points roughly along the edge. ends: the landmarks at which it starts and, if open, stops;
        None makes a new one. They count among the `points`.
        """
        if points not in OUTLINE_POINTS:
            raise FewmarkError(f"An outline has {OUTLINE_POINTS[0]} to {OUTLINE_POINTS[-1]:,} points, not {points}.")
        if len(ends) != 2 or (not closed and ends[0] and ends[0] == ends[1]):
            raise FewmarkError("An open outline runs between two different landmarks.")
        document, anchors = self.document, []
        for end in ends[: 2 - closed]:
            if end is None:
                document = document.adding_landmark(end := document.free_name())
            elif document.outline_of(document.index(end)):
                raise FewmarkError("An outline starts and ends on landmarks, not on the points along another.")
            anchors.append(end)
        document = document.adding_outline(anchors, points)
        before = self._specimen(name, specimen, document)
        traced = self._traced(before, document, document.outlines[-1], stroke, snap)
        self._put(name, specimen, traced, "add an outline", document)

    def rename_landmark(self, name: str, landmark: str, to: str) -> None:
        self._change(name, self.document.renaming_landmark(landmark, to), f"rename {landmark} to {to}")

    def remove_landmark(self, name: str, landmark: str) -> None:
        self._change(name, self.document.removing_landmark(landmark), f"delete {self._called(landmark)}")

    def join(self, name: str, landmarks: Sequence[str], closed: bool = False) -> None:
        self._change(name, self.document.joining(landmarks, closed), "join landmarks")

    def unjoin(self, name: str, landmark: str) -> None:
        self._change(name, self.document.unjoining(landmark), f"unjoin landmark {landmark}")

    # The whole

    def undo(self) -> str:
        """Take back the last edit, and return the image that it was made in."""
        with self._editing():
            return self.edits.undo()

    def redo(self) -> str:
        with self._editing():
            return self.edits.redo()

    def locate_rest(self, progress: Progress | None = None) -> list[Specimen]:
        """Predict what is still to be placed, in every image that is not skipped. Other threads may edit meanwhile."""
        self.learner.wait()
        with self.lock:
            began, model, paths = self.document, self._model(), self.folder.paths
        names = [name for name in paths if not began.is_done(name) and name not in began.skipped]
        if not names:
            raise FewmarkError("Every image is labelled already.")
        model.locator.prepare()
        job, found, completed = Job(model.locator), {}, {}
        for done, name in enumerate(names, 1):
            if name in began.drafts or name in began.labels:
                completed[name] = self.proposed(began, name, model)
            else:
                (result,) = job([Task(name, paths[name])])
                found[name] = tuple(with_scale(one, None) for one in result.specimens)
                if result.error:
                    self.folder.unreadable.add(name)
            if progress:
                progress("Locating", done, len(names))
        with self.lock:
            document = self.document
            if not set(document.keys) & set(model.keys):
                raise FewmarkError("The landmarks were deleted while they were being located.")
            for name, sheet in document.conformed(found, model.keys).items():
                found[name] = tuple(outlines.evened(one, document.outlines) for one in sheet)
            untouched = (name for name in completed if document.sheet(name) == began.sheet(name))
            drafts = {name: completed[name] for name in untouched if name not in document.skipped}
            document = replace(document, predictions=found, drafts={**document.drafts, **drafts})
            self._change(names[0], document, "locate the rest")
            return [one for sheet in found.values() for one in document.scaled(sheet, self.folder.scale)]

    def specimens(self, predictions: bool = False) -> list[Specimen]:
        """The accepted images in the folder's order, and with `predictions` every other that is not skipped."""
        return Export.of(self, predictions).specimens

    def locator(self) -> Locator:
        """The best model so far that has the landmarks under their present names."""
        self._model()
        named = set(zip(self.document.keys, self.document.scheme.names))
        for model in self.learner.models(self.document):
            if set(zip(model.keys, model.locator.scheme.names)) == named:
                return model.locator
        raise FewmarkError("No model has learnt the landmarks as they are now. Accept an image, and let it learn.")

    def _model(self) -> Model:
        if (model := self.model) is None:
            raise FewmarkError(self.learner.problem or "There is no model yet. Accept an image first.")
        return model

    def _dragged(self, before: Specimen, index: int, point: Array, image: Image | None, final: bool) -> Specimen:
        """With one point pinned. A semilandmark only bends its outline: it is dragged to the edge, not to its place."""
        after = marks.placed(before, index, point)
        if curve := self.document.outline_of(index):
            _check_complete(before, curve)
            return outlines.bent(before, after, curve, index, image)
        after = self.proposer.refit(before, after, final)
        for curve in self.document.outlines:
            # An unreviewed outline has followed its end already, with the model.
            if index in curve.indices and not marks.unreviewed(before)[curve.inner].any():
                after = outlines.bent(before, after, curve, index, image)
        return after

    def _traced(self, specimen: Specimen, document: Document, curve: Curve, stroke: ArrayLike, snap: bool) -> Specimen:
        line = _stroke(stroke, curve.closed)
        others = [one for sheet in document.labels.values() for one in sheet]
        traced = outlines.traced(specimen, curve, line, others, self.folder.image(specimen.name) if snap else None)
        # Other outlines may end on a landmark that this one has moved.
        return outlines.evened(traced, document.outlines, (traced.points != specimen.points).any(axis=1))

    def _outline(self, landmark: str) -> Curve:
        if (curve := self.document.outline_of(self.document.index(landmark))) is None:
            raise FewmarkError(f"Landmark {landmark} does not lie on an outline.")
        return curve

    def _rows(self, landmark: str) -> list[int]:
        curve = self.document.outline_of(index := self.document.index(landmark))
        return curve.inner if curve else [index]

    def _called(self, landmark: str) -> str:
        return "an outline" if self.document.outline_of(self.document.index(landmark)) else f"landmark {landmark}"

    def _specimens(self, name: str) -> Sheet:
        if not self.document.keys:
            raise FewmarkError("There are no landmarks yet. Click them on this image first.")
        return self._seen(name)

    def _sheet_in(self, document: Document | None, name: str) -> Sheet:
        """As it was seen, with any landmarks that `document` adds."""
        sheet = self._seen(name)
        return document.conformed({name: sheet}, self.document.keys)[name] if document else sheet

    def _specimen(self, name: str, specimen: int, document: Document | None = None) -> Specimen:
        sheet = self._sheet_in(document, name)
        if not 0 <= specimen < len(sheet):
            raise FewmarkError(f"{name}: has no specimen {specimen + 1}. Add it first.")
        return sheet[specimen]

    def _put(self, name: str, specimen: int, edited: Specimen, edit: str, document: Document | None = None) -> None:
        sheet = self._sheet_in(document, name)
        sheet = (*sheet[:specimen], edited, *sheet[specimen + 1 :])
        astray = self._astray
        self._change(name, (document or self.document).with_sheet(name, sheet), edit)
        self._astray = astray if astray == name else None

    def _commit(self, name: str, sheet: Sheet, edit: str) -> None:
        self._change(name, self.document.with_sheet(name, sheet), edit)

    def _change(self, name: str, document: Document, edit: str) -> None:
        with self._editing():
            self.edits.commit(document, name, edit)

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """Even a refused edit may change the document, by reading another program's version."""
        try:
            yield
        finally:
            self._astray = None
            self.teach()


def _check_complete(specimen: Specimen, curve: Curve) -> None:
    if not marks.present(specimen)[list(curve.indices)].all():
        raise FewmarkError("This outline lacks a point. Place its ends, or trace it again.")


def _stroke(given: ArrayLike, closed: bool) -> Array:
    stroke = _points(given, 2)
    if not 2 + closed <= len(stroke) <= _LONGEST_STROKE or diagonal(stroke) < 3:
        raise FewmarkError("Draw along the edge, or click along it: twice or more, or three times to close it.")
    return stroke


def _points(given: ArrayLike, dimensions: int = 1) -> Array:
    with suppress(TypeError, ValueError, OverflowError):
        xy = np.array(given, dtype=float)
        if xy.ndim == dimensions and xy.shape[-1] == 2 and (np.abs(xy) < _FARTHEST).all():
            return xy
    raise FewmarkError(f"A point is an x and a y in pixels, not {repr(given)[:60]}.")
