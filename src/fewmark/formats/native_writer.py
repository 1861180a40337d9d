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
from fewmark.formats.tables import as_cell, quoted, writing

# In the order written, each with what it holds for a specimen that does not need it.
_OPTIONAL = {
    "radius": "",
    "status": "",
    "source": "placed",
    "object": "1",
    "mirrored": "",
    "scale": "",
    "unit": "",
    "subject": "",
    "frame": "image",
}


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
                columns = [title for title in _OPTIONAL if title in extras or title in columns]
                _widen(file, _header(axes, columns))
            file.write(_rows(specimen, [extras.get(title, _OPTIONAL[title]) for title in columns]))


def _header(axes: str, columns: list[str]) -> str:
    return ",".join(["image", "landmark", *axes, *columns]) + "\n"


def _extras(specimen: Specimen) -> dict[str, Any]:
    """The optional cells that say something: one text for all rows, or a sequence with one for each."""
    cells = {
        "radius": None if specimen.radius is None else _texts(specimen.radius, "%.4g"),
        "status": specimen.statuses,
        "source": specimen.sources,
        "object": None if specimen.object == 1 else str(specimen.object),
        "mirrored": None if specimen.mirrored is None else str(bool(specimen.mirrored)).lower(),
        "scale": specimen.scale and _texts([specimen.scale], "%r")[0],
        "unit": specimen.unit and as_cell(specimen.unit),
        "subject": specimen.subject and as_cell(specimen.subject),
        "frame": None if specimen.frame == "image" else specimen.frame,
    }
    return {title: cell for title, cell in cells.items() if cell}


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


def _widen(file: TextIO, header: str) -> None:
    """Write the rows so far again under a header with more columns."""
    file.flush()
    titles = header.strip().split(",")
    with (
        Path(file.name).open(encoding="utf-8", newline="") as old,
        TemporaryFile("w+", encoding="utf-8", newline="") as new,
    ):
        for row in csv.DictReader(old):
            new.write(",".join(quoted(row[title]) if title in row else _OPTIONAL[title] for title in titles) + "\n")
        new.seek(0)
        file.seek(0)
        file.write(header)
        copyfileobj(new, file)
        file.truncate()
