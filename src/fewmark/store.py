"""Trees of dataclasses and arrays in one file: a zip of JSON and .npy. Reading one runs no code."""

import io
import json
import math
import zipfile
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import IO, Any

import numpy as np

from fewmark.arrays import AnyPath, Array

MOST_BYTES = 2**31
_INDEX = "index.json"


def write(file: AnyPath | IO[bytes], header: dict[str, Any], content: Any, kinds: Iterable[type]) -> None:
    """Equal content gives equal bytes. Raises TypeError for a class that is not among `kinds`."""
    arrays: list[Array] = []
    index = {**header, "content": _encoded(content, arrays, set(kinds))}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index), zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w") as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_index(archive: zipfile.ZipFile) -> dict[str, Any]:
    """The header, with the undecoded tree as "content"."""
    if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
        raise ValueError(f"it unpacks to more than {MOST_BYTES:,} bytes")
    return dict(json.loads(archive.read(_INDEX)))


def decoded(node: Any, archive: zipfile.ZipFile, kinds: dict[str, type]) -> Any:
    """The tree that was written, built only from `kinds`, by name."""
    if isinstance(node, list):
        return tuple(decoded(item, archive, kinds) for item in node)
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return _array(archive.read(f"{node['array']}.npy"))
    return kinds[node["kind"]](**{name: decoded(item, archive, kinds) for name, item in node["fields"].items()})


def _array(data: bytes) -> Array:
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, transposed, kind = np.lib.format.read_array_header_1_0(stream)
    values = np.frombuffer(data, kind, math.prod(shape), stream.tell())  # refuses objects, and a size that lies
    return values.reshape(shape, order="F" if transposed else "C").copy(order="K")


def _encoded(value: Any, arrays: list[Array], kinds: set[type]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return [_encoded(item, arrays, kinds) for item in value]
    if type(value) not in kinds or not is_dataclass(value):
        raise TypeError(type(value).__name__)
    parts = {field.name: _encoded(getattr(value, field.name), arrays, kinds) for field in fields(value)}
    return {"kind": type(value).__name__, "fields": parts}
