"""Writing a file for each specimen."""

import secrets
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from fewmark.data.checks import describe
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.tables import writing

_MARKER = ".fewmark"
"""Lists the files of the last writing, which the next one may remove."""


def write(specimens: Sequence[Specimen], path: Path, ending: str, text: Callable[[Specimen], str]) -> None:
    """One specimen makes the file `path`. Several make the folder `path`, which takes the place of an earlier one."""
    if len(specimens) == 1 and not path.is_dir():
        with writing(path) as file:
            file.write(text(specimens[0]))
        return
    names = _file_names(specimens, ending)
    target = path.resolve()
    _check_replaceable(path)
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    new, old = scratch / "new", scratch / "old"
    try:
        for name, specimen in zip(names, specimens):
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).write_text(text(specimen), encoding="utf-8")
        (new / _MARKER).write_text("\n".join(names), encoding="utf-8", errors="surrogateescape")
        for kept in (one for one in target.rglob("*") if one.is_file() and _is_aside(one) and one.name != _MARKER):
            (new / kept.parent.relative_to(target)).mkdir(parents=True, exist_ok=True)
            shutil.copy2(kept, new / kept.relative_to(target))
        if target.exists():
            target.rename(old)
        new.rename(target)
    except OSError as error:
        raise FewmarkError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from error
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(scratch, ignore_errors=True)


def members(path: Path) -> list[Path]:
    """The files in a folder that a new writing replaces."""
    return sorted(member for member in path.rglob("*") if not (member.is_dir() or _is_aside(member)))


def _is_aside(path: Path) -> bool:
    """Hidden files and the copies that --force keeps stay through every writing."""
    return path.name.startswith(".") or path.suffix == ".bak"


def _check_replaceable(path: Path) -> None:
    marker = path / _MARKER
    own = marker.read_text(encoding="utf-8", errors="surrogateescape").split("\n") if marker.is_file() else []
    known = {path / name for name in own}
    for member in members(path):
        if member not in known:
            raise FewmarkError(f"{path}: holds {member.name}, which fewmark did not put there. Choose another name.")


def _file_names(specimens: Sequence[Specimen], ending: str) -> list[str]:
    """siteA/1.jpg gives siteA/1.jpg.pts, and its second object siteA/1.jpg#2.pts. None leads out of the folder."""
    names: dict[str, str] = {}
    for specimen in specimens:
        parts = specimen.name.replace("\\", "/").replace(":", "_").replace("\0", "_").split("/")
        stem = "/".join("_" + part[1:] if part[0] == "." else part for part in parts if part.strip(".")) or "_"
        name = stem + (f"#{specimen.object}" if specimen.object != 1 else "") + ending
        if name.casefold() in names:
            raise FewmarkError(f"{describe(specimen)} would share the file {name} with another specimen. Rename one.")
        names[name.casefold()] = name
    return list(names.values())
