"""curves.json: a list of curves and surfaces through named landmarks."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.arrays import AnyPath
from fewmark.data.matching import listed
from fewmark.data.scheme import Curve, Scheme, Surface
from fewmark.errors import FewmarkError
from fewmark.formats.tables import writing
from fewmark.formats.text import read_json

_EXAMPLE = '[{"landmarks": ["1", "2", "3"], "closed": false}]'


class UnknownLandmark(FewmarkError):
    """A curve passes through a landmark that the scheme lacks."""


def sidecar(path: AnyPath) -> Path:
    """Where the curves of a label file are kept: wings.curves.json beside wings.csv."""
    path = Path(path)
    return path.parent / f"{path.stem}.curves.json"


def read_curves(path: AnyPath, scheme: Scheme) -> Scheme:
    """`scheme` with the file's curves and surfaces in place of its own."""
    return with_parts(scheme, read_json(Path(path)), str(path))


def with_parts(scheme: Scheme, entries: Any, path: str) -> Scheme:
    """`scheme` with the curves and surfaces of `entries`, which were read from `path`."""
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise FewmarkError(f"{path}: is not a list of curves. Write it as in {_EXAMPLE}.")
    rows = {name: row for row, name in enumerate(scheme.names)}
    parts = [_part(entry, rows, f"{path}, entry {index}") for index, entry in enumerate(entries, 1)]
    curves = tuple(part for part in parts if isinstance(part, Curve))
    return Scheme(scheme.names, curves, tuple(part for part in parts if isinstance(part, Surface)))


def read_sidecars(label_files: Iterable[Path], scheme: Scheme) -> Scheme:
    """`scheme` with the curves of the first label file that has a sidecar; as it is, if none has."""
    for path in label_files:
        try:
            if sidecar(path).is_file():
                return read_curves(sidecar(path), scheme)
        except UnknownLandmark:
            # wings.tps shares the sidecar's name with wings.csv, but has lost the landmarks' names.
            table = sidecar(path).with_name(f"{path.stem}.csv")
            if not table.is_file() or table.samefile(path):
                raise
    return scheme


def lacks_curves(table: AnyPath, scheme: Scheme) -> bool:
    """Whether `scheme` has curves or surfaces that are not yet in the table's sidecar."""
    path = sidecar(table)
    is_there = path.is_file() and path.read_bytes() == curves_text(scheme).encode()
    return bool(scheme.curves or scheme.surfaces) and not is_there


def write_curves(scheme: Scheme, path: AnyPath) -> None:
    with writing(path) as file:
        file.write(curves_text(scheme))


def curves_text(scheme: Scheme) -> str:
    return "[\n" + ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in part_entries(scheme)) + "\n]\n"


def part_entries(scheme: Scheme) -> list[dict[str, Any]]:
    names = np.array(scheme.names, dtype=object)
    entries = [
        {"landmarks": names[list(curve.indices)].tolist(), "closed": bool(curve.closed), "label": int(curve.label)}
        for curve in scheme.curves
    ]
    entries += [{"faces": names[surface.faces].tolist(), "label": int(surface.label)} for surface in scheme.surfaces]
    titles = [curve.name for curve in scheme.curves] + [surface.name for surface in scheme.surfaces]
    return [entry | ({"name": title} if title else {}) for entry, title in zip(entries, titles)]


def _part(entry: dict[str, Any], rows: dict[str, int], where: str) -> Curve | Surface:
    if unknown := entry.keys() - {"landmarks", "closed", "label", "faces", "name"}:
        raise FewmarkError(f"{where}: {min(unknown)!r} means nothing here. Write it as in {_EXAMPLE}.")
    label, closed, title = entry.get("label", 0), entry.get("closed", False), str(entry.get("name") or "")
    if not isinstance(label, int) or not 0 <= label < 2**31 or closed not in (True, False):
        raise FewmarkError(f'{where}: "closed" must be true or false, and "label" a whole number. Correct it.')
    if "faces" in entry:
        faces = entry["faces"]
        if not (isinstance(faces, list) and faces and all(isinstance(face, list) and len(face) == 3 for face in faces)):
            raise FewmarkError(f'{where}: "faces" is not a list of triangles. Give three landmarks for each.')
        corners = _indices([name for face in faces for name in face], rows, where)
        return Surface(np.reshape(corners, (-1, 3)), label, title)
    names = entry.get("landmarks")
    if not isinstance(names, list) or len(names) < 2:
        raise FewmarkError(f"{where}: a curve needs two landmarks or more. Write it as in {_EXAMPLE}.")
    indices = _indices(names, rows, where)
    if len(indices) > 3 and indices[0] == indices[-1]:
        return Curve(indices[:-1], True, label, title)
    return Curve(indices, bool(closed), label, title)


def _indices(names: list[Any], rows: dict[str, int], where: str) -> tuple[int, ...]:
    try:
        return tuple(rows[str(name)] for name in names)
    except KeyError as unknown:
        raise UnknownLandmark(f"{where}: there is no landmark {unknown}. Use the names {listed(rows)}.") from None
