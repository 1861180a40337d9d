"""Starting from what there is: label files, results of `locate`, masks, a model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from fewmark import formats
from fewmark.arrays import AnyPath
from fewmark.data.matching import Matcher, find_images, is_image_name, listed, without_ending
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.files import digest
from fewmark.formats.curves import read_curves
from fewmark.formats.landmarks import by_image
from fewmark.labelling import marks, outlines
from fewmark.labelling.document import Document, new_key
from fewmark.labelling.folder import Folder
from fewmark.labelling.learner import Model
from fewmark.labelling.marks import Sheet
from fewmark.labelling.scales import Scale, with_scale
from fewmark.locator import load
from fewmark.wording import counted


@dataclass
class Start:
    """Adds to a document whatever it lacks. A person's points in it are never replaced."""

    document: Document
    folder: Folder
    model: Model | None = None
    notes: list[str] = field(default_factory=list)

    def read(self, paths: Sequence[AnyPath], curves: AnyPath | None) -> None:
        is_new = not self.document.keys
        for path in map(Path, paths):
            if path.suffix.lower() == ".fewmark":
                locator = load(path)
                self.model = Model(locator, self._keys(path, _digest([path]), locator.scheme, locator.dimensions), 0)
            elif is_image_name(path.name) or (path.is_dir() and not formats.label_files(path) and find_images(path)):
                self._read_masks(path)
            else:
                self._read_labels(path)
        if curves is not None:
            self.document = self.document.with_scheme(read_curves(curves, self.document.scheme), self.document.keys)
        if is_new:
            self.document = with_even_curves(self.document)

    def _read_labels(self, path: Path) -> None:
        absent: list[str] = []
        specimens = formats.read(path, self.folder.root, absent=absent)
        self._note_absent(path, absent, len(specimens))
        source = _digest([file for _, file in formats.label_files(path)])
        is_known = source in self.document.sources
        keys = self._keys(path, source, specimens[0].scheme, specimens[0].points.shape[1])
        sheets = self.document.conformed(by_image(specimens), keys)
        if is_known:  # what was located here since is newer
            newer = self.document.predictions
            sheets = {name: sheet for name, sheet in sheets.items() if name not in newer or marks.is_touched(sheet)}
        self._take(sheets)

    def _read_masks(self, path: Path) -> None:
        """Each region's boundary becomes an outline, which starts at the same place on every specimen."""
        from fewmark.correspondence import correspond

        images = Matcher(map(without_ending, self.folder.paths))
        masks = {file: images.match(without_ending(name), str(file)) for name, file in find_images(path)}
        paired = [file for file, image in masks.items() if image]
        self._note_absent(path, [file.name for file, image in masks.items() if not image], len(paired))
        if self.document.keys:
            self.notes.append(f"{path}: was not read, since masks only begin a table and this one is under way.")
            return
        traced = correspond(paired, self.folder.root)
        if traced.mean.shape[1] != 2:
            raise _solid(path)
        self.notes += traced.notes
        document = self.document
        for curve in traced.scheme.curves:
            start = document.free_name()
            document = document.adding_landmark(start).adding_outline([start], len(curve.indices), curve.label)
        key_of = {
            row: document.keys[ours]
            for curve, outline in zip(traced.scheme.curves, document.outlines)
            for row, ours in zip(curve.indices, outline.indices)
        }
        self.document = document
        sheets = document.conformed(by_image(traced.specimens), [key_of[row] for row in sorted(key_of)])
        self._take({name: tuple(_as_traced(one, document) for one in sheet) for name, sheet in sheets.items()})

    def _take(self, sheets: Mapping[str, Sheet]) -> None:
        known = {*self.document.labels, *self.document.drafts}
        new = {name: sheet for name, sheet in sheets.items() if name not in known}
        self.document = taking_in(self.document, new, self.folder, rescale=False)

    def _keys(self, path: Path, source: str, scheme: Scheme, dimensions: int) -> tuple[str, ...]:
        """Which landmarks a file's names mean. They are matched once, so that later renaming cannot confuse them."""
        if dimensions != 2:
            raise _solid(path)
        document = self.document
        if not document.keys:
            document = document.with_scheme(scheme, [new_key() for _ in scheme.names])
        if source not in document.sources:
            if odd := sorted(set(scheme.names) ^ set(document.scheme.names)):
                raise FewmarkError(
                    f"{path}: its landmarks are not those of the labels so far ({listed(odd, 5)} in one only). "
                    "Leave it out, or name a new file with -o."
                )
            key_of = dict(zip(document.scheme.names, document.keys))
            document = replace(document, sources={**document.sources, source: key_of})
        self.document = document
        return tuple(document.sources[source].get(name, "") for name in scheme.names)

    def _note_absent(self, path: Path, absent: list[str], present: int) -> None:
        if not present:
            raise FewmarkError(
                f"{path}: has nothing for any image in {self.folder.root}. It names {listed(absent, 3)}."
            )
        if absent := list(dict.fromkeys(absent)):
            self.notes.append(f"{path}: left out {counted(len(absent), 'image')} not in the folder: {listed(absent)}.")


def taking_in(
    document: Document,
    sheets: Mapping[str, Sheet],
    folder: Folder,
    drafts: Mapping[str, Sheet] | None = None,
    rescale: bool = True,
) -> Document:
    """Sort sheets from a file into labels, drafts and predictions, and hand their scales to their images.

    rescale: whether a sheet's scale replaces one that its image has.
    """
    scales = dict(document.scales)

    def unscaled(name: str, sheet: Sheet) -> Sheet:
        scale, *others = set(map(Scale.of, sheet))
        if others:
            return sheet
        if scale and not scale.matches(document.scale_of(name, folder.scale)) and (rescale or name not in scales):
            scales[name] = scale
        return tuple(with_scale(one, None) for one in sheet)

    labels, predictions = dict(document.labels), dict(document.predictions)
    unfinished = {**document.drafts, **{name: unscaled(name, sheet) for name, sheet in (drafts or {}).items()}}
    for name, given in sheets.items():
        sheet = unscaled(name, given)
        if not marks.is_touched(sheet):
            predictions[name] = sheet
        elif name in document.skipped or any((marks.unreviewed(one) & marks.present(one)).any() for one in sheet):
            unfinished.setdefault(name, sheet)
        elif shapes := tuple(filter(marks.has_shape, sheet)):
            labels[name] = shapes
        elif any(marks.present(one).any() for one in sheet):
            unfinished.setdefault(name, sheet)
    return replace(document, labels=labels, drafts=unfinished, predictions=predictions, scales=scales)


def with_even_curves(document: Document) -> Document:
    """Take another program's curves as outlines, where their points are evenly spaced in every specimen."""
    specimens = [one for sheet in (document.labels or document.predictions).values() for one in sheet]
    uses = Counter(index for curve in document.scheme.curves for index in curve.indices)
    even = (
        curve
        for curve in document.scheme.curves
        if all(uses[index] == 1 for index in curve.inner) and outlines.is_even(specimens, curve)
    )
    keys = {document.keys[index] for curve in even for index in curve.inner}
    return replace(document, semilandmarks=document.semilandmarks | keys)


def adopted(specimens: list[Specimen], path: Path, folder: Folder) -> list[Specimen]:
    """Give another program's bare or foreign image paths the names that the folder has for them.

    Only for a file that is opened for the first time: later, a deleted image's labels must not pass to its namesake.
    """
    matcher, origins = Matcher(folder.paths), {one.name: one.origin for one in specimens}
    meant = {name: matcher.match(name, origin) for name, origin in origins.items()}
    claims = Counter(meant.values())
    names = {name: match for name, match in meant.items() if match and (match == name or claims[match] == 1)}
    if specimens and not names:
        raise FewmarkError(f"{path}: labels none of the images in {folder.root}. Name a new file with -o.")
    return [replace(one, name=names.get(one.name, one.name)) for one in specimens]


def _as_traced(specimen: Specimen, document: Document) -> Specimen:
    even = outlines.evened(specimen, document.outlines)
    return marks.placed(even, np.arange(len(even.points)), even.points, "accepted")


def _digest(files: list[Path]) -> str:
    return sha256("".join(map(digest, files)).encode()).hexdigest()


def _solid(path: Path) -> FewmarkError:
    return FewmarkError(f"{path}: is 3-D, and `fewmark label` shows 2-D images. Give it to `fewmark train` instead.")
