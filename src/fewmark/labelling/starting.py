"""Starting from what there is: label files, results of `locate`, a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fewmark import formats
from fewmark.arrays import AnyPath
from fewmark.data.matching import Matcher
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.formats.curves import read_curves
from fewmark.labelling import marks
from fewmark.labelling.document import Document, by_image
from fewmark.labelling.folder import Folder
from fewmark.labelling.marks import Sheet
from fewmark.locator import Locator, load


@dataclass(frozen=True)
class Start:
    document: Document
    predictions: dict[str, Sheet]
    """For review. They enter the document only when a person touches them."""
    model: Locator | None


def start_from(document: Document, paths: Sequence[AnyPath], folder: Folder, curves: AnyPath | None) -> Start:
    """Add to `document` whatever it lacks. A person's points in it are never replaced."""
    model = None
    predictions: dict[str, Sheet] = {}
    for path in map(Path, paths):
        if path.suffix.lower() == ".fewmark":
            model = load(path)
            document = _agreeing(document, model.scheme, model.dimensions, path)
            continue
        specimens = formats.read(path, folder.root)
        document = _agreeing(document, specimens[0].scheme, specimens[0].points.shape[1], path)
        sheets = by_image(marks.conformed(specimen, document.scheme) for specimen in specimens)
        labels = {name: sheet for name, sheet in sheets.items() if is_touched(sheet)}
        predictions |= {name: sheet for name, sheet in sheets.items() if name not in labels}
        new = {name: sheet for name, sheet in labels.items() if not is_touched(document.sheets.get(name, ()))}
        document = replace(document, sheets={**document.sheets, **new})
    if curves is not None:
        document = document.with_scheme(read_curves(curves, document.scheme))
    return Start(document, predictions, model)


def adopt(document: Document, path: Path, folder: Folder) -> Document:
    """Give another program's bare or foreign image paths the names that the folder has for them.

    Only for a file that is opened for the first time: later, a deleted image's labels must not pass to its namesake.
    """
    matcher = Matcher(folder.paths)
    meant = {name: matcher.match(name, sheet[0].origin) for name, sheet in document.sheets.items()}
    claims = Counter(meant.values())
    renamed = {name: match for name, match in meant.items() if match and match != name and claims[match] == 1}
    sheets = by_image(
        replace(one, name=renamed.get(name, name)) for name, sheet in document.sheets.items() for one in sheet
    )
    if sheets and not sheets.keys() & folder.paths.keys():
        raise FewmarkError(f"{path}: labels none of the images in {folder.root}. Name a new file with -o.")
    return replace(document, sheets=sheets) if renamed else document


def is_touched(sheet: Sheet) -> bool:
    return not all(marks.unreviewed(specimen).all() for specimen in sheet)


def _agreeing(document: Document, scheme: Scheme, dimensions: int, path: Path) -> Document:
    if dimensions != 2:
        raise FewmarkError(f"{path}: is 3-D, and `fewmark label` shows 2-D images. Train on volumes with --masks.")
    if not document.scheme.names:
        return document.with_scheme(scheme)
    if odd := sorted(set(scheme.names) ^ set(document.scheme.names)):
        raise FewmarkError(
            f"{path}: its landmarks are not those of the labels so far ({', '.join(odd[:5])} in one only). "
            "Leave it out, or name a new file with -o."
        )
    return document
