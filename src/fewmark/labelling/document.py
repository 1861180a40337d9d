"""All that a person has done, as one immutable value: an edit makes a new one, and undo returns to the old."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fewmark.data.scheme import Curve, Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.labelling import marks
from fewmark.labelling.marks import Sheet

LONGEST_NAME = 100


@dataclass(frozen=True)
class Document:
    scheme: Scheme = field(default_factory=lambda: Scheme(()))
    sheets: Mapping[str, Sheet] = field(default_factory=dict)
    """By image name. It may name images that have left the folder."""
    drafts: tuple[str, ...] = ()
    """Images that were edited but not yet accepted, the latest last."""
    skipped: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    """Images in the order in which they were accepted."""
    scale: tuple[float, str] | None = None
    """Units per pixel, and the unit, for every image without a scale of its own."""

    def is_taught(self, name: str) -> bool:
        """Whether the model may learn from the person's points in this image."""
        return name not in self.drafts and any(marks.pins(specimen) for specimen in self.sheets.get(name, ()))

    def is_done(self, name: str) -> bool:
        return (
            name in self.sheets
            and name not in self.drafts
            and not any("predicted" in marks.sources(specimen) for specimen in self.sheets[name])
        )

    def corrections(self) -> list[int]:
        """How many points a person placed in each image, in the order of acceptance."""
        sheets = (self.sheets.get(name, ()) for name in self.history)
        return [sum(marks.sources(specimen).count("placed") for specimen in sheet) for sheet in sheets]

    def index(self, landmark: str) -> int:
        if landmark not in self.scheme.names:
            raise FewmarkError(f"There is no landmark called {landmark}. Add it first.")
        return self.scheme.names.index(landmark)

    def scaled(self, specimen: Specimen) -> Specimen:
        if self.scale is None or specimen.scale is not None:
            return specimen
        return replace(specimen, scale=self.scale[0], unit=self.scale[1])

    def with_sheet(self, name: str, sheet: Sheet) -> "Document":
        """An edit to one image, which stays accepted if it was and the edit adds nothing unreviewed."""
        settled = self.is_done(name) and not any(marks.unreviewed(specimen).any() for specimen in sheet)
        drafts = _without(self.drafts, name) + (() if settled else (name,))
        return replace(self, sheets={**self.sheets, name: sheet}, drafts=drafts, skipped=_without(self.skipped, name))

    def without_sheet(self, name: str) -> "Document":
        sheets = {other: sheet for other, sheet in self.sheets.items() if other != name}
        return replace(self, sheets=sheets, drafts=_without(self.drafts, name), history=_without(self.history, name))

    def accepting(self, name: str, sheet: Sheet) -> "Document":
        edited = self.with_sheet(name, tuple(map(marks.accepted, sheet)))
        known = name in self.history or self.is_done(name)
        return replace(edited, drafts=_without(self.drafts, name), history=self.history + (() if known else (name,)))

    def skipping(self, name: str) -> "Document":
        return self if self.is_done(name) else replace(self, skipped=(*_without(self.skipped, name), name))

    def scaling_all(self, scale: float, unit: str) -> "Document":
        """Give a scale to the images that have none, or that had the one last given to all."""

        def rescaled(specimen: Specimen) -> Specimen:
            shared = specimen.scale is None or (specimen.scale, specimen.unit) == self.scale
            return replace(specimen, scale=scale, unit=unit) if shared else specimen

        sheets = {name: tuple(map(rescaled, sheet)) for name, sheet in self.sheets.items()}
        return replace(self, sheets=sheets, scale=(scale, unit))

    def with_scheme(self, scheme: Scheme) -> "Document":
        if not scheme.names:
            return Document(skipped=self.skipped, scale=self.scale)
        sheets = {name: tuple(marks.conformed(one, scheme) for one in sheet) for name, sheet in self.sheets.items()}
        return replace(self, scheme=scheme, sheets=sheets)

    def adding_landmark(self, landmark: str) -> "Document":
        return self.with_scheme(replace(self.scheme, names=(*self.scheme.names, self._new_name(landmark))))

    def renaming_landmark(self, landmark: str, to: str) -> "Document":
        names = list(self.scheme.names)
        names[self.index(landmark)] = self._new_name(to)
        scheme = replace(self.scheme, names=tuple(names))
        sheets = {name: tuple(replace(one, scheme=scheme) for one in sheet) for name, sheet in self.sheets.items()}
        return replace(self, scheme=scheme, sheets=sheets)

    def removing_landmark(self, landmark: str) -> "Document":
        gone = self.index(landmark)
        curves = [
            replace(curve, indices=tuple(index - (index > gone) for index in curve.indices if index != gone))
            for curve in self.scheme.curves
        ]
        kept = tuple(curve for curve in curves if len(curve.indices) >= 2 + curve.closed)
        return self.with_scheme(Scheme(_without(self.scheme.names, landmark), kept))

    def joining(self, landmarks: Sequence[str], closed: bool) -> "Document":
        curve = Curve(tuple(map(self.index, landmarks)), closed)
        if len(set(curve.indices)) < max(len(curve.indices), 2 + closed):
            raise FewmarkError("A curve joins two or more different landmarks, and a closed one three or more.")
        others = tuple(other for other in self.scheme.curves if other.indices != curve.indices)
        return self.with_scheme(replace(self.scheme, curves=(*others, curve)))

    def unjoining(self, landmark: str) -> "Document":
        index = self.index(landmark)
        curves = tuple(curve for curve in self.scheme.curves if index not in curve.indices)
        return self.with_scheme(replace(self.scheme, curves=curves))

    def _new_name(self, landmark: str) -> str:
        if not 0 < len(landmark) <= LONGEST_NAME or landmark != landmark.strip() or not landmark.isprintable():
            raise FewmarkError(f"A landmark's name is 1 to {LONGEST_NAME} printable characters, without outer spaces.")
        if landmark in self.scheme.names:
            raise FewmarkError(f"There is a landmark called {landmark} already. Choose another name.")
        return landmark


def by_image(specimens: Iterable[Specimen]) -> dict[str, Sheet]:
    sheets: dict[str, Sheet] = {}
    for specimen in specimens:
        sheets[specimen.name] = (*sheets.get(specimen.name, ()), specimen)
    return sheets


def _without(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(other for other in names if other != name)
