"""The labels, predictions, names and scales as one immutable value: an edit makes a new one, and undo returns to the
old. The page, the files and the exports are all drawn from it, so none of them can go stale.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TypeVar

from fewmark.data.scheme import Curve, Scheme, landmark_key
from fewmark.errors import FewmarkError
from fewmark.formats.landmarks import in_order, reordered
from fewmark.labelling import marks
from fewmark.labelling.marks import Sheet
from fewmark.labelling.scales import Scale, with_scale

LONGEST_NAME = 100

Value = TypeVar("Value")


@dataclass(frozen=True)
class Document:
    """Sheets go by image name, and may name images that have left the folder."""

    scheme: Scheme = field(default_factory=lambda: Scheme(()))
    keys: tuple[str, ...] = ()
    """What each landmark is, whatever it is called: a key outlasts a new name, and is never used again."""
    semilandmarks: frozenset[str] = frozenset()
    """The keys of the points that stay evenly spaced along their outline."""
    labels: Mapping[str, Sheet] = field(default_factory=dict)
    """The accepted images. They hold no model's point: a landmark that was added since is still to be placed."""
    drafts: Mapping[str, Sheet] = field(default_factory=dict)
    """Work that is not accepted, the latest last. A draft of an accepted image shares that image's own points."""
    predictions: Mapping[str, Sheet] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    """Images in the order in which they were accepted."""
    scales: Mapping[str, Scale] = field(default_factory=dict)
    """An image's own scale. A specimen holds one only if those of its image differ."""
    scale: Scale | None = None
    """For every image that has none of its own, and whose file states none."""
    sources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each file that the work started from, by its digest: the key of each name in it."""

    @property
    def outlines(self) -> list[Curve]:
        """The curves whose inner points are semilandmarks. The ends, or a closed one's start, are landmarks."""
        return [curve for curve in self.scheme.curves if self.keys[curve.indices[1]] in self.semilandmarks]

    def outline_of(self, index: int) -> Curve | None:
        """The outline that a semilandmark lies on."""
        return next((curve for curve in self.outlines if index in curve.inner), None)

    def sheet(self, name: str) -> Sheet:
        return self.drafts.get(name) or self.labels.get(name) or self.predictions.get(name, ())

    def is_done(self, name: str) -> bool:
        return name in self.labels and name not in self.drafts and marks.is_reviewed(self.labels[name])

    def corrections(self) -> list[int]:
        """How many points a person placed in each image, in the order of acceptance."""
        sheets = (self.labels[name] for name in self.history if name in self.labels)
        return [sum(marks.sources(specimen).count("placed") for specimen in sheet) for sheet in sheets]

    def index(self, landmark: str) -> int:
        if landmark not in self.scheme.names:
            raise FewmarkError(f"There is no landmark called {landmark}. Add it first.")
        return self.scheme.names.index(landmark)

    def rows_in(self, keys: Sequence[str]) -> list[int]:
        """Where each landmark stands among `keys`; -1 if it is not there."""
        rows = {key: row for row, key in enumerate(keys)}
        return [rows.get(key, -1) for key in self.keys]

    def conformed(self, sheets: Mapping[str, Sheet], keys: Sequence[str]) -> dict[str, Sheet]:
        """Sheets whose rows have these `keys`, with this document's landmarks."""
        rows = self.rows_in(keys)
        return {name: tuple(marks.conformed(one, self.scheme, rows) for one in sheet) for name, sheet in sheets.items()}

    def scale_of(self, name: str, stated: Callable[[str], Scale | None]) -> Scale | None:
        """`stated` gives the scale in an image's file."""
        return self.scales.get(name) or stated(name) or self.scale

    def scaled(self, sheet: Sheet, stated: Callable[[str], Scale | None]) -> Sheet:
        return tuple(one if one.scale else with_scale(one, self.scale_of(one.name, stated)) for one in sheet)

    # Edits to one image

    def with_sheet(self, name: str, sheet: Sheet) -> "Document":
        """An edit to one image. If that was accepted, its labels follow at once in all that a person vouches for."""
        labels, drafts = self.labels, {**_without(self.drafts, name), name: sheet}
        if name in labels:
            known, whole = {one.object for one in labels[name]}, marks.is_reviewed(sheet)
            own = tuple(filter(marks.has_shape, (marks.vouched(one) for one in sheet if whole or one.object in known)))
            labels = {**labels, name: own} if own else _without(labels, name)
            if whole and len(own) == len(sheet):
                del drafts[name]
        return replace(self, labels=labels, drafts=drafts, skipped=_others(self.skipped, name))

    def without_sheet(self, name: str) -> "Document":
        labels, drafts = _without(self.labels, name), _without(self.drafts, name)
        return replace(self, labels=labels, drafts=drafts, history=_others(self.history, name))

    def accepting(self, name: str, sheet: Sheet) -> "Document":
        if self.is_done(name):
            return self
        return replace(
            self,
            labels={**self.labels, name: tuple(map(marks.accepted, sheet))},
            drafts=_without(self.drafts, name),
            skipped=_others(self.skipped, name),
            history=self.history + (() if name in self.history or name in self.labels else (name,)),
        )

    def skipping(self, name: str) -> "Document":
        """Leave an image out of training and exports. A person's points in it are kept, as a draft."""
        drafts = {**self.drafts, name: self.sheet(name)} if name in self.labels else self.drafts
        skipped = self.skipped if name in self.skipped else (*self.skipped, name)
        return replace(self, labels=_without(self.labels, name), drafts=drafts, skipped=skipped)

    def scaling(self, name: str, scale: Scale, everywhere: bool) -> "Document":
        """`everywhere` also serves the images that have none, or that had the one last given to all."""

        def unscaled(sheets: Mapping[str, Sheet]) -> Mapping[str, Sheet]:
            if not any(one.scale for one in sheets.get(name, ())):
                return sheets
            return {**sheets, name: tuple(with_scale(one, None) for one in sheets[name])}

        scales = {other: scale if everywhere and own == self.scale else own for other, own in self.scales.items()}
        return replace(self._each(unscaled), scales={**scales, name: scale}, scale=scale if everywhere else self.scale)

    # Edits to the landmarks of every image

    def with_scheme(self, scheme: Scheme, keys: Sequence[str]) -> "Document":
        """Landmarks take the order in which a table of them is read, so that a restart changes nothing."""
        if not keys:
            return Document(skipped=self.skipped, scales=self.scales, scale=self.scale)
        key_of = dict(zip(scheme.names, keys))
        scheme = reordered(scheme, in_order(scheme.names))
        new = replace(self, scheme=scheme, keys=tuple(key_of[name] for name in scheme.names))
        new = replace(new, semilandmarks=self.semilandmarks.intersection(keys))
        return new._each(lambda sheets: new.conformed(sheets, self.keys))

    def adding_landmark(self, landmark: str) -> "Document":
        """It goes before the semilandmarks, as in a TPS file."""
        at = next((row for row, key in enumerate(self.keys) if key in self.semilandmarks), len(self.keys))
        names = (*self.scheme.names, self._new_name(landmark))
        scheme = reordered(replace(self.scheme, names=names), (*names[:at], landmark, *names[at:-1]))
        return self.with_scheme(scheme, (*self.keys[:at], new_key(), *self.keys[at:]))

    def adding_outline(self, ends: Sequence[str], points: int, label: int = 0) -> "Document":
        """A curve of `points` from one landmark to another, or from a single one round and back."""
        taken = set(map(landmark_key, self.scheme.names))
        choices = ([f"c{outline}p{point + 1}" for point in range(points - len(ends))] for outline in count(1))
        names = next(names for names in choices if taken.isdisjoint(map(landmark_key, names)))
        first, *last = map(self.index, ends)
        curve = Curve((first, *range(len(self.keys), len(self.keys) + len(names)), *last), not last, label)
        keys = [new_key() for _ in names]
        scheme = Scheme((*self.scheme.names, *names), (*self.scheme.curves, curve))
        return replace(self, semilandmarks=self.semilandmarks.union(keys)).with_scheme(scheme, (*self.keys, *keys))

    def renaming_landmark(self, landmark: str, to: str) -> "Document":
        names = list(self.scheme.names)
        names[self.index(landmark)] = self._new_name(to, landmark)
        return self.with_scheme(replace(self.scheme, names=tuple(names)), self.keys)

    def removing_landmark(self, landmark: str) -> "Document":
        """With any outline that it lies on or ends."""
        index = self.index(landmark)
        outlines = [curve for curve in self.outlines if index in curve.indices]
        gone = {index}.union(*(curve.inner for curve in outlines))
        rows = {old: new for new, old in enumerate(row for row in range(len(self.keys)) if row not in gone)}
        others = (curve for curve in self.scheme.curves if curve not in outlines)
        curves = [replace(curve, indices=tuple(rows[row] for row in curve.indices if row in rows)) for curve in others]
        kept = tuple(curve for curve in curves if len(curve.indices) >= 2 + curve.closed)
        names = tuple(self.scheme.names[row] for row in rows)
        return self.with_scheme(Scheme(names, kept), [self.keys[row] for row in rows])

    def joining(self, landmarks: Sequence[str], closed: bool) -> "Document":
        curve = Curve(tuple(map(self.index, landmarks)), closed)
        if len(set(curve.indices)) < max(len(curve.indices), 2 + closed):
            raise FewmarkError("A curve joins two or more different landmarks, and a closed one three or more.")
        if any(self.keys[index] in self.semilandmarks for index in curve.indices):
            raise FewmarkError("The points along an outline cannot be joined to others. Join its ends instead.")
        others = tuple(other for other in self.scheme.curves if other.indices != curve.indices)
        return self.with_scheme(replace(self.scheme, curves=(*others, curve)), self.keys)

    def unjoining(self, landmark: str) -> "Document":
        index, outlines = self.index(landmark), self.outlines
        curves = tuple(curve for curve in self.scheme.curves if index not in curve.indices or curve in outlines)
        return self.with_scheme(replace(self.scheme, curves=curves), self.keys)

    def free_name(self) -> str:
        """The next number that names no landmark."""
        numbers = map(str, count(len(self.keys) - len(self.semilandmarks) + 1))
        taken = set(map(landmark_key, self.scheme.names))
        return next(name for name in numbers if name not in taken)

    def _each(self, change: Callable[[Mapping[str, Sheet]], Mapping[str, Sheet]]) -> "Document":
        labels, drafts, predictions = map(change, (self.labels, self.drafts, self.predictions))
        return replace(self, labels=labels, drafts=drafts, predictions=predictions)

    def _new_name(self, landmark: str, instead_of: str = "") -> str:
        if not 0 < len(landmark) <= LONGEST_NAME or landmark != landmark.strip() or not landmark.isprintable():
            raise FewmarkError(f"A landmark's name is 1 to {LONGEST_NAME} printable characters, without outer spaces.")
        if any(name != instead_of and landmark_key(name) == landmark_key(landmark) for name in self.scheme.names):
            raise FewmarkError(f"There is a landmark called {landmark}, or nearly so, already. Choose another name.")
        return landmark


def new_key() -> str:
    return secrets.token_hex(6)


def _without(values: Mapping[str, Value], name: str) -> Mapping[str, Value]:
    return {other: value for other, value in values.items() if other != name} if name in values else values


def _others(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(other for other in names if other != name)
