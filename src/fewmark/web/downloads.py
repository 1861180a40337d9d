"""Exports, which go to the browser as downloads: the page never names a path to write to."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from fewmark import formats
from fewmark.errors import FewmarkError
from fewmark.formats.writers import output_format
from fewmark.labelling import Session

_ENDINGS = (".csv", ".tps", ".txt", ".dlc.csv", ".json", ".xml", ".pts", ".mrk.json")
FORMATS = {ending: output_format(f"labels{ending}").name for ending in _ENDINGS} | {".fewmark": "the model"}


def export(session: Session, ending: str, predictions: bool) -> tuple[str, bytes]:
    """A file's name and content. A format that takes several files comes as a zip."""
    if ending not in FORMATS:
        raise FewmarkError(f"There is no format {ending}. Choose among {', '.join(FORMATS)}.")
    stem = session.file.path.stem
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write(session, folder / f"{stem}{ending}", predictions)
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        if len(files) == 1:
            return files[0].name, files[0].read_bytes()
        with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as archive:
            for path in files:
                archive.write(path, path.relative_to(folder))
        return f"{stem}.zip", buffer.getvalue()


def _write(session: Session, path: Path, predictions: bool) -> None:
    if path.suffix == ".fewmark":
        session.wait()
        session.locator().save(path)
    elif specimens := session.specimens(predictions):
        formats.write(specimens, path)
    else:
        raise FewmarkError("There is nothing to export yet. Accept an image first.")
