"""Keeping a document on disk: the accepted labels in the native CSV, and all else in files beside it."""

import json
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fewmark import formats
from fewmark.arrays import AnyPath
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.files import digest, replacing
from fewmark.formats.curves import read_curves, sidecar, write_curves
from fewmark.formats.landmarks import by_image
from fewmark.formats.readers import read_file
from fewmark.formats.text import LabelFile
from fewmark.labelling import marks
from fewmark.labelling.document import Document, new_key
from fewmark.labelling.folder import Folder
from fewmark.labelling.marks import Sheet
from fewmark.labelling.scales import Scale, with_scale
from fewmark.labelling.starting import adopted, taking_in, with_even_curves


class Conflict(FewmarkError):
    """An edit was made to something that has changed since, so it was not saved."""


class Storage:
    """One label file with its side files, held against other sessions until it is closed.

    They must agree on names and scales, so a save first writes each new file aside, and the progress file last.
    Once that one is there the save counts, and the next start completes it if this one is cut short.
    """

    def __init__(self, path: AnyPath, folder: Folder) -> None:
        self.path = Path(path).resolve()
        if self.path.suffix.lower() != ".csv" or self.path.is_dir():
            raise FewmarkError(
                f"{path}: labels are kept in a .csv file. Name one with -o; give other formats with --from."
            )
        self.curves = sidecar(self.path)
        self.unfinished = self._beside("unfinished.csv")
        self.found = self._beside("found.csv")
        self.progress = self._beside("progress.json")
        self._files = (self.path, self.curves, self.unfinished, self.found)
        self._folder = folder
        self._seen: list[str | None] = []
        self._written: dict[Path, str | None] = {}
        """The digest of each file as fewmark last wrote it."""
        self._contents: dict[Path, object] = {}
        """What each file was last written from in this session."""
        self._in_table: dict[str, None] = {}
        """Images whose predictions stay in the table, because it was a result of `locate`."""
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), thread_local=False)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise FewmarkError(
                f"{path}: is open in another `fewmark label`. Use that one, stop it, or name another file with -o."
            ) from None
        except OSError as error:
            raise FewmarkError(f"{path}: cannot be written ({error.strerror}). Name another place with -o.") from error

    def close(self, document: Document | None = None) -> None:
        """Given the last document, the images accepted since they were located leave the file of predictions."""
        try:
            if document and self._lock.is_locked and self.path in self._contents and not self.changed:
                del self._contents[self.found]
                self.save(document)
        finally:
            self._lock.release()

    @property
    def changed(self) -> bool:
        """Whether the files are other than as they were last loaded or saved."""
        return self._digests() != self._seen or _aside(self.progress).exists()

    def load(self) -> Document:
        self._complete_save()
        seen, kept = self._digests(), self._read_progress()
        table, unfinished, found = map(_read_table, (self.path, self.unfinished, self.found))
        if self._written.get(self.path) and not table:  # it was deleted, to start afresh
            kept, unfinished, found, self._written = {}, [], [], {}
        if not self.progress.exists():
            table = adopted(table, self.path, self._folder)
        document = self._empty_document(kept, table or unfinished or found)
        key_of = dict(zip(document.scheme.names, document.keys))

        def sheets(specimens: list[Specimen]) -> dict[str, Sheet]:
            names = specimens[0].scheme.names if specimens else ()
            return document.conformed(by_image(specimens), [key_of.get(name, "") for name in names])

        # A prediction has no scale of its own, and one in the file may be older than the progress file's.
        document = replace(document, predictions=sheets([with_scale(one, None) for one in found]))
        rows = sheets(table)
        # A table that version 0.1 wrote has the drafts in it.
        drafts = {name: rows.pop(name) for name in kept.get("drafts", ()) if name in rows}
        accepted = {name: tuple(map(marks.vouched, drafts[name])) for name in document.history if name in drafts}
        document = taking_in(document, rows | accepted, self._folder, drafts | sheets(unfinished))
        self._in_table = {name: None for name, sheet in rows.items() if not marks.is_touched(sheet)}
        self._seen, self._contents = seen, {}
        if found and "keys" in kept and seen[0] == self._written[self.path] and self._is_own(self.found):
            self._contents[self.found] = self._planned(document)[self.found][0]
        return document if kept else with_even_curves(document)

    def save(self, document: Document) -> None:
        """Return only once the document is on disk."""
        files = self._planned(document)
        outdated = [path for path, (content, _) in files.items() if content != self._contents.get(path)]
        self._keep_originals(outdated)
        written = dict(self._written)
        try:
            for path in outdated:
                files[path][1](aside := _aside(path))
                written[path] = digest(aside) if aside.stat().st_size else None
            self._write_progress(document, written)
        finally:
            self._complete_save()
        self._contents = {path: content for path, (content, _) in files.items()}
        self._written, self._seen = written, [written.get(self.path), written.get(self.curves)]

    def _planned(self, document: Document) -> dict[Path, tuple[object, Callable[[Path], None]]]:
        """For each file, what it depends on and how it is written."""
        scales, skipped = (document.scale, document.scales), set(document.skipped)
        predicted = (name for name in self._in_table if name not in skipped)
        table = {name: sheet for name in predicted if (sheet := document.predictions.get(name))} | dict(document.labels)

        def write(sheets: Iterable[Sheet], path: Path) -> None:
            plain, scaled = Scheme(document.scheme.names), partial(document.scaled, stated=self._folder.scale)
            if specimens := [replace(one, scheme=plain) for sheet in sheets for one in scaled(sheet)]:
                formats.write(specimens, path)
            else:
                path.write_bytes(b"")

        def write_scheme(path: Path) -> None:
            if document.scheme.curves:
                write_curves(document.scheme, path)
            else:
                path.write_bytes(b"")

        found = (sheet for name, sheet in document.predictions.items() if name not in table and name not in skipped)
        return {
            self.path: ((table, scales), partial(write, table.values())),
            self.curves: (document.scheme, write_scheme),
            self.unfinished: ((document.drafts, scales), partial(write, document.drafts.values())),
            # Thousands of predictions are not written again for each image that is accepted.
            self.found: ((document.predictions, skipped, scales), partial(write, found)),
        }

    def _complete_save(self) -> None:
        """Move the files that wait aside into place, if all of them got there. An empty one means no file."""
        waiting = [path for path in (*self._files, self.progress) if _aside(path).exists()]
        try:
            for path in waiting if self.progress in waiting else ():
                if _aside(path).stat().st_size:
                    _aside(path).replace(path)
                else:
                    path.unlink(missing_ok=True)
        except OSError as error:
            # On Windows a spreadsheet locks its file. A save that has changed nothing yet is dropped.
            waiting = waiting if path == waiting[0] else []
            raise FewmarkError(f"{path}: cannot be written ({error.strerror}). Close it in other programs.") from error
        finally:
            for path in reversed(waiting):
                _aside(path).unlink(missing_ok=True)

    def _is_own(self, path: Path) -> bool:
        return not path.exists() or not path.stat().st_size or digest(path) == self._written.get(path)

    def _keep_originals(self, paths: list[Path]) -> None:
        """Copy files that came from elsewhere before changing them."""
        foreign = {path for path in paths if not self._is_own(path)}
        if self.path in foreign:
            foreign.update(filter(Path.exists, (self.curves, self.unfinished)))

        def copy_of(path: Path, number: int) -> Path:
            return self._beside(f"original{number if number > 1 else ''}{path.name.removeprefix(self.path.stem)}")

        number = next(number for number in count(1) if not any(copy_of(path, number).exists() for path in foreign))
        for path in foreign:
            with replacing(copy_of(path, number)) as scratch:
                shutil.copyfile(path, scratch)

    def _empty_document(self, kept: dict[str, Any], specimens: list[Specimen]) -> Document:
        """With the landmarks of `specimens`, and all that the progress file holds."""
        keys = kept.get("keys", {})
        scheme = specimens[0].scheme if specimens else Scheme(tuple(keys))
        if scheme.names and self.curves.exists():
            scheme = read_curves(self.curves, scheme)
        known = {key: value for key, value in kept.items() if key not in ("keys", "drafts")}
        return Document(**known).with_scheme(scheme, [keys.get(name) or new_key() for name in scheme.names])

    def _read_progress(self) -> dict[str, Any]:
        self._written = {}
        if not self.progress.exists():
            return {}
        try:
            kept = json.loads(self.progress.read_bytes())
            self._written = dict(zip(self._files, kept["digests"]))
            return {key: parse(kept[key]) for key, parse in _PROGRESS.items() if kept.get(key) is not None}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise FewmarkError(f"{self.progress}: is damaged. Delete it: the labels are not in it.") from error

    def _write_progress(self, document: Document, written: Mapping[Path, str | None]) -> None:
        kept = {key: getattr(document, key) for key in ("skipped", "history", "scale", "scales", "sources")}
        kept["keys"] = dict(zip(document.scheme.names, document.keys))
        kept["semilandmarks"] = sorted(document.semilandmarks)
        kept["digests"] = [written.get(path) for path in self._files]
        with replacing(_aside(self.progress)) as scratch:
            scratch.write_text(json.dumps(kept, indent=1), encoding="utf-8")

    def _digests(self) -> list[str | None]:
        return [digest(path) if path.exists() else None for path in (self.path, self.curves)]

    def _beside(self, ending: str) -> Path:
        return self.path.with_name(f"{self.path.stem}.{ending}")


def _names(values: list[Any]) -> tuple[str, ...]:
    return tuple(map(str, values))


def _scale(values: list[Any]) -> Scale:
    return Scale(float(values[0]), *values[1:])


_PROGRESS: dict[str, Callable[[Any], Any]] = {
    "keys": dict,
    "semilandmarks": frozenset,
    "drafts": _names,
    "skipped": _names,
    "history": _names,
    "scale": _scale,
    "scales": lambda scales: {name: _scale(scale) for name, scale in scales.items()},
    "sources": lambda sources: {source: dict(keys) for source, keys in sources.items()},
}


def _aside(path: Path) -> Path:
    return path.with_name(f".new.{path.name}")


def _read_table(path: Path) -> list[Specimen]:
    """A native table with its names as written: `formats.read` would pass a deleted image's rows to a namesake."""
    if not path.exists() or not path.stat().st_size:
        return []
    kind, specimens = read_file(LabelFile(path, path.stem, None, 1))
    if kind != "csv":
        raise FewmarkError(f"{path}: is not fewmark's own table. Give it with --from, and name a new file with -o.")
    if any(one.points.shape[1] != 2 or one.frame != "image" for one in specimens):
        raise FewmarkError(f"{path}: its points are not pixels of 2-D images. Name a new file with -o.")
    return specimens
