"""The folder of images, which are known by name and by nothing else."""

from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from fewmark.arrays import AnyPath
from fewmark.data.matching import find_images
from fewmark.errors import FewmarkError
from fewmark.image.grid import Image
from fewmark.image.read import as_image, stated_spacing
from fewmark.labelling.scales import Scale


class Folder:
    def __init__(self, root: AnyPath) -> None:
        self.root = Path(root).resolve()
        if not self.root.is_dir():
            raise FewmarkError(f"{root}: is not a folder. Give the folder that holds the images.")
        self.paths: dict[str, Path] = {}
        self.left_out: list[str] = []
        """Links to files beyond the folder, and names that a table cannot hold."""
        self.unreadable: set[str] = set()
        self._read = lru_cache(maxsize=2)(lambda path, modified: as_image(path))
        self._spacing = cache(lambda path, modified: stated_spacing(path))
        self.rescan()
        if not self.paths:
            cause = "holds only links to images elsewhere" if self.left_out else "holds no images"
            raise FewmarkError(f"{root}: {cause}. Give the folder that holds the image files.")

    def rescan(self) -> None:
        found = dict(find_images([self.root]))
        self.paths = {name: path for name, path in found.items() if _is_writable(name) and self._holds(path)}
        self.left_out = [name for name in found if name not in self.paths]
        self.unreadable = set()

    def path(self, name: str) -> Path:
        path = self.paths.get(name)
        if path is None or not path.exists() or not self._holds(path):
            raise FewmarkError(f"{name}: is not an image in {self.root}. Reload to see the images that are there.")
        return path

    def image(self, name: str) -> Image:
        """The pixels that the fitter sees. The latest are kept, since every drag searches them again."""
        try:
            path = self.path(name)
            return self._read(path, path.stat().st_mtime_ns)
        except FewmarkError:
            self.unreadable.add(name)
            raise

    def scale(self, name: str) -> Scale | None:
        """The scale that an image's file states."""
        if name in self.paths:
            with suppress(FewmarkError, OSError):
                if spacing := self._spacing(self.paths[name], self.paths[name].stat().st_mtime_ns):
                    return Scale.of_spacing(spacing)
        return None

    def _holds(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.root)


def _is_writable(name: str) -> bool:
    """Whether it comes back from a table as it went in: cells are trimmed, and are UTF-8."""
    return name == name.strip().encode(errors="replace").decode()
