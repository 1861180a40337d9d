"""Writing specimens in the format that a file's ending asks for."""

from collections.abc import Iterable
from pathlib import Path

from fewmark.arrays import AnyPath
from fewmark.data.specimen import Specimen
from fewmark.formats import native_writer, tps


def write(specimens: Iterable[Specimen], path: AnyPath) -> None:
    if Path(path).suffix.lower() == ".tps":
        tps.write(list(specimens), Path(path))
    else:
        native_writer.write(specimens, Path(path))
