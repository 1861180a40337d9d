"""Where the demo writes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from fewmark.errors import FewmarkError
from fewmark.files import check_output, record_output


@dataclass(frozen=True)
class Folder:
    """Unless forced, it replaces only what the demo wrote, and nobody has edited since."""

    path: Path
    force: bool = False

    def check(self, names: Iterable[str]) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise FewmarkError(f"{self.path}: is a file. Give the demo a folder with -o.")
        for name in names:
            check_output(self.path / name, "demo", force=self.force)

    def save(self, name: str, writer: Callable[[Path], None]) -> Path:
        writer(self.path / name)
        record_output(self.path / name, "demo")
        return self.path / name
