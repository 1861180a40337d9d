"""Keeping a document on disk: the labels in the native CSV, with their curves and the loop's progress beside them."""

import json
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from fewmark import formats
from fewmark.arrays import AnyPath
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.files import digest, replacing
from fewmark.formats.curves import read_curves, sidecar, write_curves
from fewmark.formats.readers import read_file
from fewmark.formats.text import LabelFile
from fewmark.labelling.document import Document, by_image


class Conflict(FewmarkError):
    """An edit was made to something that has changed since, so it was not saved."""


def read_table_as_named(path: Path) -> list[Specimen]:
    """A native table with its names as written: `formats.read` would pass a deleted image's rows to a namesake."""
    if not path.exists() or not path.stat().st_size:
        return []
    kind, specimens = read_file(LabelFile(path, path.stem, None, 1))
    if kind != "csv":
        raise FewmarkError(f"{path}: is not fewmark's own table. Give it with --from, and name a new file with -o.")
    return specimens


class Storage:
    """One label file, held against other sessions until it is closed."""

    def __init__(self, path: AnyPath) -> None:
        self.path = Path(path).resolve()
        if self.path.suffix.lower() != ".csv" or self.path.is_dir():
            raise FewmarkError(
                f"{path}: labels are kept in a .csv file. Name one with -o; give other formats with --from."
            )
        self.curves = sidecar(self.path)
        self.progress = self._beside("progress.json")
        self.found = self._beside("found.csv")
        self._new_curves = self.path.with_name(f".{self.curves.name}")
        self._seen = self._digests()
        self._written: list[str | None] = [None, None]
        self._scheme = Scheme(())
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), thread_local=False)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise FewmarkError(
                f"{path}: is open in another `fewmark label`. Use that one, stop it, or name another file with -o."
            ) from None
        except OSError as error:
            raise FewmarkError(f"{path}: cannot be written ({error.strerror}). Name another place with -o.") from error

    def close(self) -> None:
        self._lock.release()

    @property
    def changed(self) -> bool:
        """Whether another program has written the labels since they were last loaded or saved."""
        return self._digests() != self._seen

    def load(self) -> Document:
        seen = self._digests()
        specimens = self._read_labels()
        self._scheme = specimens[0].scheme if specimens else Scheme(())
        if self._new_curves.exists():
            self._finish_interrupted_save()
            seen[1] = self._digests()[1]
        if specimens and self.curves.exists():
            self._scheme = read_curves(self.curves, self._scheme)
        document = self._with_progress(Document(sheets=by_image(specimens)).with_scheme(self._scheme))
        self._seen = seen
        return document

    def save(self, document: Document) -> None:
        """Return only once the document is on disk."""
        if self._seen != self._written:
            self._keep_original()
        # The labels and their curves name the same landmarks, so new curves wait aside until the labels are in place.
        renewed = document.scheme != self._scheme and bool(document.scheme.curves or self.curves.exists())
        if renewed:
            write_curves(document.scheme, self._new_curves)
        try:
            self._write_labels(document)
            if renewed:
                self._new_curves.replace(self.curves)
        finally:
            self._new_curves.unlink(missing_ok=True)
        self._scheme = document.scheme
        self._seen = self._written = self._digests()
        self._write_progress(document)

    def _read_labels(self) -> list[Specimen]:
        specimens = read_table_as_named(self.path)
        if any(one.points.shape[1] != 2 or one.frame != "image" for one in specimens):
            raise FewmarkError(f"{self.path}: its points are not pixels of 2-D images. Name a new file with -o.")
        return specimens

    def _write_labels(self, document: Document) -> None:
        plain = Scheme(document.scheme.names)
        specimens = [replace(one, scheme=plain) for sheet in document.sheets.values() for one in sheet]
        if specimens:
            formats.write(specimens, self.path)
        else:
            self.path.unlink(missing_ok=True)

    def _finish_interrupted_save(self) -> None:
        try:
            read_curves(self._new_curves, self._scheme)
        except FewmarkError:
            self._new_curves.unlink()
        else:
            self._new_curves.replace(self.curves)

    def _keep_original(self) -> None:
        """Copy labels that came from elsewhere before changing them, with any columns that fewmark does not keep."""
        if not self.path.exists() or not self.path.stat().st_size:
            return
        endings = (f"original{number if number > 1 else ''}" for number in count(1))
        ending = next(ending for ending in endings if not self._beside(f"{ending}.csv").exists())
        for source, kind in ((self.path, "csv"), (self.curves, "curves.json")):
            if source.exists():
                with replacing(self._beside(f"{ending}.{kind}")) as scratch:
                    shutil.copyfile(source, scratch)

    def _with_progress(self, document: Document) -> Document:
        self._written = [None, None]
        if not self.progress.exists():
            return document
        try:
            kept = json.loads(self.progress.read_bytes())
            self._written = kept["digests"]
            return replace(
                document,
                drafts=tuple(name for name in kept["drafts"] if name in document.sheets),
                history=tuple(name for name in kept["history"] if name in document.sheets),
                skipped=tuple(map(str, kept["skipped"])),
                scale=kept["scale"] and (float(kept["scale"][0]), str(kept["scale"][1])),
            )
        except (ValueError, LookupError, TypeError) as error:
            raise FewmarkError(f"{self.progress}: is damaged. Delete it: the labels are not in it.") from error

    def _write_progress(self, document: Document) -> None:
        kept = {key: getattr(document, key) for key in ("drafts", "skipped", "history", "scale")}
        with replacing(self.progress) as scratch:
            scratch.write_text(json.dumps({**kept, "digests": self._written}, indent=1), encoding="utf-8")

    def _digests(self) -> list[str | None]:
        return [digest(path) if path.exists() else None for path in (self.path, self.curves)]

    def _beside(self, ending: str) -> Path:
        return self.path.with_name(f"{self.path.stem}.{ending}")
