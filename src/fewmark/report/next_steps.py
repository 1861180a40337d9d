"""What to do about doubtful fits, in the words that the terminal and the report share."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    """The files of one `fewmark locate`."""

    model: Path
    inputs: Sequence[Path]
    output: Path


def next_steps(run: Run, dimensions: int, folder: Path | None = None) -> tuple[str, str]:
    """Advice on the doubtful and failed fits, and the command that it leads up to, which is "" in 3-D.

    folder: where the command will be typed; by default here.
    """
    if dimensions == 3:
        advice = "Label a few of the doubtful or failed specimens, in 3D Slicer for example, and train on those too."
        return advice, ""
    images = _common_folder(run.inputs)
    corrected = run.output.with_name(f"{run.output.stem}.corrected.csv")
    # Only the native table says which points are predictions. From any other they would all count as labels.
    starts = [run.output, run.model] if run.output.suffix.lower() == ".csv" else [run.model]
    words: list[str | Path] = ["fewmark", "label", _seen_from(folder, images)]
    for start in starts:
        words += ["--from", _seen_from(folder, start)]
    advice = "Correct a few of the doubtful or failed images with this command, then train on those labels too:"
    return advice, shell_command(*words, "-o", _seen_from(folder, corrected))


def shell_command(*words: str | Path) -> str:
    """A command as this system's shell wants it. No path is mistaken for an option."""
    typed = [f".{os.sep}{word}" if isinstance(word, Path) and str(word)[0] == "-" else str(word) for word in words]
    return subprocess.list2cmdline(typed) if os.name == "nt" else shlex.join(typed)


def _common_folder(inputs: Sequence[Path]) -> Path:
    folders = {path if path.is_dir() else path.parent for path in inputs}
    if len(folders) > 1:
        with suppress(ValueError):  # on Windows, two drives have nothing in common
            return _seen_from(Path.cwd(), Path(os.path.commonpath([folder.resolve() for folder in folders])))
    return min(folders)


def _seen_from(folder: Path | None, path: Path) -> Path:
    if folder is not None:
        with suppress(ValueError):
            return Path(os.path.relpath(path.resolve(), folder.resolve()))
    return path
