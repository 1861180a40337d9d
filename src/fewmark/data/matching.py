"""Finding images, and telling which one a label file means."""

import operator
import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from pathlib import Path

from fewmark.arrays import AnyPath
from fewmark.errors import FewmarkError
from fewmark.image.mesh_files import MESH_ENDINGS
from fewmark.image.pictures import PICTURE_ENDINGS
from fewmark.image.read import IMAGE_ENDINGS, is_dicom, is_series

Test = Callable[[Path], bool]

_ENDINGS = IMAGE_ENDINGS + MESH_ENDINGS
_ENDING = re.compile(f"({'|'.join(map(re.escape, ('.seg.nrrd', *_ENDINGS)))})$", re.IGNORECASE)


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts "2" before "10"."""
    parts = re.split(r"(\d{1,30})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def is_image_name(name: str) -> bool:
    """Whether it ends as a picture, a volume or a mesh does."""
    return name.lower().endswith(_ENDINGS)


def without_ending(name: str) -> str:
    """`name` less its image ending, if it has one: "a/b.nii.gz" gives "a/b"."""
    return _ENDING.sub("", name)


def stem(name: str) -> str:
    """What every spelling of one image's path has in common: its last part, without ending or letter case."""
    last = name.replace("\\", "/").rpartition("/")[2].casefold()
    return without_ending(unicodedata.normalize("NFKC", last)) if "." in last or not last.isascii() else last


def find_images(
    paths: AnyPath | Iterable[AnyPath], series: bool = True, meshes: bool = False
) -> list[tuple[str, Path]]:
    """(name, path) of each file given and of every image below each folder given.

    A folder that holds a DICOM series is one image, unless `series` is false. Meshes count if asked for.
    """
    return find_files(paths, _ENDINGS if meshes else IMAGE_ENDINGS, _is_bare_dicom, _is_series if series else _never)


def _never(_: Path) -> bool:
    return False


def _is_bare_dicom(path: Path) -> bool:
    return not path.suffix[1:].isalpha() and is_dicom(path)


def _is_series(folder: Path) -> bool:
    # The names alone rule out a folder of photographs, without a look at each file.
    with os.scandir(folder) as entries:
        others = (Path(entry) for entry in entries if not entry.name.lower().endswith(PICTURE_ENDINGS))
        return any(map(is_dicom, others)) and is_series(folder)


def find_files(
    paths: AnyPath | Iterable[AnyPath], endings: tuple[str, ...], also: Test = _never, whole: Test = _never
) -> list[tuple[str, Path]]:
    """(name, path) of each file given and of every file with one of `endings` below each folder given.

    A name is the path below the folder given. Where two would be equal, all start from the folder common to them.
    also: which other files count. whole: which folders count as one file.
    """

    def below(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
        if (real := folder.resolve()) in above:  # a link back to a parent
            return
        if whole(folder):
            yield prefix.rstrip("/") or real.name, folder
            return
        for entry in _visible(folder):
            if entry.is_dir():
                yield from below(folder / entry.name, f"{prefix}{entry.name}/", (*above, real))
            elif entry.name.lower().endswith(endings) or also(folder / entry.name):
                yield prefix + entry.name, folder / entry.name

    found: dict[str, tuple[str, Path]] = {}
    for given in as_paths(paths):
        if not given.exists():
            raise FewmarkError(f"{given}: no such file or folder. Check the spelling.")
        for name, path in below(given, "", ()) if given.is_dir() else [(given.name, given)]:
            found.setdefault(os.path.abspath(path), (name, path))  # noqa: PTH100 (a link keeps its own name)
    if len({name for name, _ in found.values()}) == len(found):
        return list(found.values())
    root = os.path.commonpath(list(found))
    return [(Path(full).relative_to(root).as_posix(), path) for full, (_, path) in found.items()]


def as_paths(paths: AnyPath | Iterable[AnyPath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    return sorted(visible, key=lambda entry: natural_order(entry.name))


class Matcher:
    """Tells which of some known names a path means, as written by another program or on another machine."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_stem: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        self._folders: set[str] = set()
        for name in self._names:
            parts = _parts(name)
            self._by_stem[without_ending(parts[-1])].append((name, parts))
            self._folders.update(parts[-2:-1])

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def match(self, written: str, origin: str = "") -> str | None:
        """The known name that `written` means, or None. Where several fit equally well, the error lists them.

        Letter case and the kind of slash do not matter, nor does an ending that one side leaves out.
        """
        if written in self._names:
            return written
        parts = _parts(written)
        scored = [(self._score(parts, known), name) for name, known in self._by_stem.get(without_ending(parts[-1]), [])]
        best = max((score for score, _ in scored), default=0)
        candidates = sorted((name for score, name in scored if score == best > 0), key=natural_order)
        if len(candidates) > 1:
            raise FewmarkError(
                f"{origin + ': ' if origin else ''}{written!r} could be any of {listed(candidates)}. "
                "Write the path below the images' folder, or give a folder that holds only one of them."
            )
        return candidates[0] if candidates else None

    def _score(self, written: list[str], known: list[str]) -> float:
        """How many trailing parts agree; 0 if these are different files."""
        if written[-1] != known[-1] and is_image_name(written[-1]) and is_image_name(known[-1]):
            return 0
        shared = sum(takewhile(bool, map(operator.eq, written[-2::-1], known[-2::-1])))
        if not shared and len(written) > 1 and written[-2] in self._folders:
            return 0  # siteB/1.jpg is absent, not siteA/1.jpg
        # A volume comes before the mesh of its name, which was probably made from it.
        return 1 + shared + 0.5 * (shared + 1 == len(written) == len(known)) - 0.25 * known[-1].endswith(MESH_ENDINGS)


def may_be_same_file(first: str, second: str) -> bool:
    """Whether one path is the other's tail, endings aside."""
    return all(map(operator.eq, path_parts(first)[::-1], path_parts(second)[::-1]))


def path_parts(name: str) -> tuple[str, ...]:
    """Its folders and its stem, without letter case or any leading ".."."""
    return tuple(part for part in _parts(without_ending(name)) if part != "..")


def listed(names: Iterable[str], most: int = 8) -> str:
    """The first few of `names`, for a message."""
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def _parts(name: str) -> list[str]:
    return posixpath.normpath(unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")).split("/")
