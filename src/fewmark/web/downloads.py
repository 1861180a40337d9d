"""Exports, which go to the browser as downloads: the page never names a path to write to."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from fewmark import formats
from fewmark.data.regions import boundaries
from fewmark.errors import FewmarkError
from fewmark.formats.curves import sidecar, write_curves
from fewmark.formats.writers import output_format
from fewmark.labelling import Session
from fewmark.labelling.exporting import Export
from fewmark.wording import counted

MASKS, MODEL = ".png", ".fewmark"
LABEL_ENDINGS = (".csv", ".tps", ".txt", ".dlc.csv", ".json", ".xml", ".pts", ".mrk.json")


def offered(session: Session) -> dict[str, str]:
    """The name of each format, by its ending."""
    masks = {MASKS: "masks of the closed curves"} if boundaries(session.document.scheme, 2) else {}
    return {ending: output_format(f"labels{ending}").name for ending in LABEL_ENDINGS} | masks | {MODEL: "the model"}


def summary(session: Session, ending: str, predictions: bool) -> dict[str, Any]:
    """What `export` would write and leave out, in words."""
    _check(session, ending)
    if ending == MODEL:
        learnt = [f"The model, learnt from {counted(len({one.name for one in session.examples()}), 'accepted image')}"]
        return {"written": learnt if session.model else [], "left_out": [], "warnings": []}
    chosen = Export.of(session, predictions)
    written, left_out = chosen.summary()
    warnings = chosen.warnings(ending != MASKS and output_format(f"labels{ending}").keeps_scale)
    return {"written": written, "left_out": left_out, "warnings": warnings}


def export(session: Session, ending: str, predictions: bool) -> tuple[str, bytes]:
    """A file's name and content. A format that takes several files comes as a zip."""
    _check(session, ending)
    stem = session.file.path.stem
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write(session, folder / f"{stem}{ending}", ending, predictions)
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        if len(files) == 1:
            return files[0].name, files[0].read_bytes()
        with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as archive:
            for path in files:
                archive.write(path, path.relative_to(folder))
        return f"{stem}.zip", buffer.getvalue()


def _check(session: Session, ending: str) -> None:
    if ending not in offered(session):
        raise FewmarkError(f"There is no format {ending}. Choose among {', '.join(offered(session))}.")


def _write(session: Session, path: Path, ending: str, predictions: bool) -> None:
    if ending == MODEL:
        session.wait()
        session.locator().save(path)
        return
    with session.lock:
        chosen = Export.of(session, predictions)
    if not chosen.specimens:
        raise FewmarkError("There is nothing to export yet. Accept an image first.")
    if ending == MASKS:
        chosen.write_masks(session, path.with_name("masks"))
        return
    formats.write(chosen.specimens, path, beside=session.folder.root)
    if ending == ".csv" and (scheme := chosen.specimens[0].scheme).curves:
        write_curves(scheme, sidecar(path))
