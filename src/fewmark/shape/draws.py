"""Draws from each fit's joint posterior. `locate` keeps them beside its table, so that measures can have intervals.

The file is a ZIP archive. `about.json` names the landmarks and the model, and the member `OBJECT/IMAGE` has a record
for each landmark: its point, a step, and each draw's offset from the point as a signed byte of steps. The point ties
the draws to the table: a landmark that has since been moved, or found again, no longer matches them.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np

from fewmark.arrays import AnyPath, Array
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.files import replacing

DRAWS = 32
"""They give a measure's spread to within an eighth, in about as many bytes as the table has."""
_FORMAT = 1
_ABOUT = "about.json"


class Sampled(Protocol):
    """A `Fit`."""

    @property
    def points(self) -> Array: ...

    def samples(self, count: int, seed: int = 0) -> Array: ...


def draws_path(table: AnyPath) -> Path:
    """Where the draws for a table of `locate` lie."""
    return Path(table).with_suffix(".draws")


def pack_draws(fit: Sampled) -> bytes:
    """What `write_draws` takes for one specimen; empty if the search failed."""
    points = fit.points
    if np.isnan(points).any():
        return b""
    # Under one seed for all, a measure's intervals would all be too wide or too narrow together.
    offsets = (fit.samples(DRAWS, zlib.crc32(points.round().tobytes())) - points).transpose(1, 0, 2)
    records = np.empty(len(points), _record(points.shape[1]))
    steps = np.abs(offsets).max(axis=(1, 2)) / 127 + 1e-30
    records["point"], records["step"], records["offsets"] = points, steps, np.rint(offsets / steps[:, None, None])
    return records.tobytes()


def write_draws(path: AnyPath, scheme: Scheme, packed: Iterable[tuple[Specimen, bytes]], model: str = "") -> None:
    """Write each specimen's `pack_draws`, one at a time. `model` is the model's name, for reports."""
    with replacing(path) as scratch, ZipFile(scratch, "w") as archive:
        archive.writestr(ZipInfo(_ABOUT), json.dumps({"format": _FORMAT, "landmarks": scheme.names, "model": model}))
        for specimen, content in packed:
            if content:
                archive.writestr(ZipInfo(_member(specimen)), content)


class Draws:
    """The files of draws beside some tables; a table may have none. Close it, or use it with `contextlib.closing`."""

    def __init__(self, tables: Iterable[AnyPath]) -> None:
        self._files: list[tuple[ZipFile, dict[str, int]]] = []
        self.models: list[str] = []
        for path in filter(Path.is_file, (draws_path(table) for table in tables if Path(table).is_file())):
            with _reading(path):
                archive = ZipFile(path)
                about = json.loads(archive.read(_ABOUT))
                if about["format"] != _FORMAT:
                    raise ValueError(about["format"])
                self._files.append((archive, {name: row for row, name in enumerate(about["landmarks"])}))
                self.models.append(str(about["model"]))

    def offsets(self, specimen: Specimen) -> Array:
        """(DRAWS, n, d) of each draw from the specimen's points; NaN for a landmark that has none where it now lies."""
        count, dimensions = specimen.points.shape
        offsets, member = np.full((count, DRAWS, dimensions), np.nan), _member(specimen)
        for archive, rows in self._files:
            try:
                info = archive.getinfo(member)
            except KeyError:
                continue
            if info.file_size == len(rows) * _record(dimensions).itemsize:
                with _reading(archive.filename):
                    stored = np.frombuffer(archive.read(info), _record(dimensions))
                order = np.array([rows.get(name, -1) for name in specimen.scheme.names])
                stored = stored[order]
                slack = stored["step"] + 1e-6 * np.abs(stored["point"]).max()  # for a spreadsheet's rounding
                same = (np.abs(stored["point"] - specimen.points).max(axis=1) <= slack) & (order >= 0)
                offsets[same] = stored["offsets"][same] * stored["step"][same, None, None]
        return offsets.transpose(1, 0, 2)

    def close(self) -> None:
        for archive, _ in self._files:
            archive.close()


def _record(dimensions: int) -> np.dtype:
    return np.dtype([("point", "<f4", (dimensions,)), ("step", "<f4"), ("offsets", "i1", (DRAWS, dimensions))])


def _member(specimen: Specimen) -> str:
    return f"{specimen.object}/{specimen.name}".encode(errors="backslashreplace").decode()


@contextmanager
def _reading(path: object) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, KeyError, TypeError, ValueError):
        raise FewmarkError(f"{path}: is damaged, or from a newer fewmark. Run `locate` again, or delete it.") from None
