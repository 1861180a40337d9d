"""Naming files, and writing them without losing any."""

import glob
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

from fewmark.arrays import AnyPath
from fewmark.errors import FewmarkError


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
    if not target.stat().st_size or _receipt(target, command).exists():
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
    # Without a receipt the next run refuses to overwrite, which loses nothing.
    with suppress(OSError):
        receipt = _receipt(Path(path), command)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


def _receipt(path: Path, command: str) -> Path:
    return user_state_path("fewmark") / "written" / command / digest(path)
