"""Writing the native table, a specimen at a time."""

import csv
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any, TextIO

import numpy as np

from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats.tables import as_cell, cleaned, key, quoted, writing

# In the order written, each with what it holds for a specimen that does not need it.
_OPTIONAL = {
    "radius": "",
    "status": "",
    "reason": "",
    "source": "placed",
    "object": "1",
    "mirrored": "",
    "scale": "",
    "scale_y": "",
    "unit": "",
    "subject": "",
    "frame": "image",
    "image_width": "",
    "image_height": "",
}
_RESERVED = {key(title) for title in ("image", "landmark", *"xyz", *_OPTIONAL, "coordinate_system")}


def write(specimens: Iterable[Specimen], path: Path) -> None:
    """An optional column appears only if some specimen needs it."""
    stream = iter(specimens)
    first = next(stream, None)
    axes = "xyz"[: 2 if first is None else first.points.shape[1]]
    columns: list[str] = []
    with writing(path) as file:
        file.write(_header(axes, columns))
        for specimen in chain([] if first is None else [first], stream):
            if specimen.points.shape[1] != len(axes):
                raise FewmarkError(f"{path}: cannot hold both 2-D and 3-D specimens. Write them separately.")
            extras = _extras(specimen)
            if extras.keys() - columns:
                needed = dict.fromkeys([*columns, *extras])
                columns = [title for title in _OPTIONAL | needed if title in needed]
                _widen(file, axes, columns)
            file.write(_rows(specimen, [extras.get(title, _OPTIONAL.get(title, "")) for title in columns]))


def _header(axes: str, columns: list[str]) -> str:
    return ",".join(["image", "landmark", *axes, *map(as_cell, columns)]) + "\n"


def _extras(specimen: Specimen) -> dict[str, Any]:
    """The optional cells that say something: one text for all rows, or a sequence with one for each."""
    cells = {
        "radius": None if specimen.radius is None else _texts(specimen.radius, "%.4g"),
        "status": specimen.statuses,
        "reason": specimen.reasons and _quoted_names(specimen.reasons),
        "source": specimen.sources,
        "object": None if specimen.object == 1 else str(specimen.object),
        "mirrored": None if specimen.mirrored is None else str(bool(specimen.mirrored)).lower(),
        "scale": specimen.scale and _texts([specimen.scale], "%r")[0],
        "scale_y": specimen.scale_y and _texts([specimen.scale_y], "%r")[0],
        "unit": specimen.unit and as_cell(specimen.unit),
        "subject": specimen.subject and as_cell(specimen.subject),
        "frame": None if specimen.frame == "image" else specimen.frame,
        "image_width": specimen.image_size and f"{specimen.image_size[0]:g}",
        "image_height": specimen.image_size and f"{specimen.image_size[1]:g}",
    }
    others = {_own_title(title): as_cell(value) for title, value in specimen.attributes.items()}
    return {title: cell for title, cell in cells.items() if cell} | others


@lru_cache
def _own_title(title: str) -> str:
    """A covariate such as "status" must not pass for the column of that name."""
    return f"specimen_{title}" if key(title) in _RESERVED else title


def _rows(specimen: Specimen, extras: list[Any]) -> str:
    count, dimensions = specimen.points.shape
    predicted = specimen.sources is not None and set(specimen.sources) == {"predicted"}
    points = _texts(specimen.points, ",".join(["%.9g" if predicted else "%r"] * dimensions))
    cells = [as_cell(specimen.name), _quoted_names(specimen.scheme.names), points, *extras]
    columns = [[cell] * count if isinstance(cell, str) else cell for cell in cells]
    return "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


def _texts(values: Any, pattern: str) -> list[str]:
    """Each row of `values` through `pattern`, in one formatting call. "%r" is the shortest that reads back exactly."""
    text = (pattern + " ") * len(values) % tuple(np.ravel(values).tolist())
    return text.replace("nan", "").replace(".0,", ",").replace(".0 ", " ").split(" ")[:-1]


@lru_cache(maxsize=4)
def _quoted_names(names: tuple[str, ...]) -> Sequence[str]:
    return [as_cell(name) for name in names]


def _widen(file: TextIO, axes: str, columns: list[str]) -> None:
    """Write the rows so far again under a header with more columns."""
    file.flush()
    titles = ["image", "landmark", *axes, *columns]
    with (
        Path(file.name).open(encoding="utf-8", newline="") as old,
        TemporaryFile("w+", encoding="utf-8", newline="") as new,
    ):
        rows = csv.reader(old)
        before = list(map(cleaned, next(rows)))
        for row in rows:
            cells = _OPTIONAL | dict(zip(before, map(quoted, row)))
            new.write(",".join(cells.get(title, "") for title in titles) + "\n")
        new.seek(0)
        file.seek(0)
        file.write(_header(axes, columns))
        copyfileobj(new, file)
        file.truncate()
