"""Naming files, and writing them without losing any."""

import glob
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from fewmark.arrays import AnyPath
from fewmark.errors import FewmarkError

RECORD = ".fewmark-written"
"""In each folder that holds outputs: a line for each content that a command has written there."""


def expand_wildcards(paths: Iterable[Path]) -> list[Path]:
    """Each pattern such as *.tps replaced by its matches, as shells on Windows leave that to the program.

    The name of a file is never a pattern, and a pattern with no match stays, to be reported as missing.
    """
    expanded: list[Path] = []
    for path in paths:
        pattern = str(path).replace("[", "[[]")  # on Windows, brackets are ordinary letters
        matches = [] if os.path.lexists(path) else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        expanded += map(Path, matches or [str(path)])
    return expanded


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """Yield a scratch path with the same ending, which takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise FewmarkError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def digest(path: AnyPath) -> str:
    """The SHA-256 of a file's content."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_output(path: AnyPath, command: str, inputs: Iterable[AnyPath] = (), force: bool = False) -> None:
    """Refuse an output that is an input, or any file that `command` did not write or that has since been edited.

    With `force`, such a file may be replaced, and a copy of it is kept. An input is refused even so.
    """
    target = Path(path)
    if not target.exists():
        return
    if target.is_dir():
        raise FewmarkError(f"{path}: is a folder. Give a file name.")
    if any(Path(other).exists() and target.samefile(other) for other in inputs):
        raise FewmarkError(f"{path}: is also an input. Choose another name for the output.")
    if not target.stat().st_size or is_own_output(target, command):
        return
    if not force:
        raise FewmarkError(
            f"{path}: exists, and `fewmark {command}` did not write it as it stands. "
            "Choose another name, or add --force to replace it."
        )
    with replacing(f"{target}.{digest(target)[:8]}.bak") as copy:
        shutil.copyfile(target, copy)


def record_output(path: AnyPath, command: str) -> None:
    """Note that `command` wrote this very content, so that `check_output` lets it do so again."""
    with suppress(OSError, FewmarkError):  # the next run then refuses to overwrite, which loses nothing
        _record_of(Path(path).resolve().parent).add(_line(path, command))


def is_own_output(path: AnyPath, command: str) -> bool:
    """Whether `command` wrote the file, and nobody has edited it since."""
    return _record_of(Path(path).resolve().parent).holds(_line(path, command))


def remove_own_output(path: Path, command: str) -> None:
    """Remove a file that `command` wrote and that no longer applies. Anyone else's stays."""
    if path.is_file() and is_own_output(path, command):
        path.unlink()


def make_writable(path: Path) -> None:
    """Replace another account's file by a copy of it. In a shared folder we may do that, but not write to it."""
    if path.exists() and not os.access(path, os.W_OK):
        with replacing(path) as copy:
            shutil.copyfile(path, copy)


def _line(path: AnyPath, command: str) -> bytes:
    return f"{digest(path)[:32]} {command}\n".encode()


class _Record:
    """Lines are only ever appended, so that runs can share a folder, and a million masks need it read only once."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / RECORD
        self._lines: set[bytes] = set()
        self._last, self._end = b"", 0

    def holds(self, line: bytes) -> bool:
        try:
            with self._path.open("rb") as file:
                file.seek(self._end - len(self._last))
                if file.read(len(self._last)) != self._last:  # deleted, and begun again
                    self._lines, self._last, self._end = set(), b"", file.seek(0)
                for new in file:
                    if new.endswith(b"\n"):  # or else it is still being written
                        self._lines.add(new.rstrip())
                        self._last, self._end = new, self._end + len(new)
        except OSError:
            return False
        return line.rstrip() in self._lines

    def add(self, line: bytes) -> None:
        if not self.holds(line):
            make_writable(self._path)
            with self._path.open("ab") as file:
                file.write(line if file.tell() in (0, self._end) else b"\n" + line)  # a full disk can cut a line short


_record_of = lru_cache(maxsize=16)(_Record)
