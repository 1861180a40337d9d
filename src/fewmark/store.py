"""Trees of values and arrays in one file, a zip of JSON and .npy, and schemas for them. Reading one runs no code.

A tree is made of dicts, lists, arrays and JSON's scalars. A schema turns objects into a tree and back, and checks it.
"""

import io
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import IO, Any, Protocol

import numpy as np

from fewmark.arrays import AnyPath, Array

MOST_BYTES = 2**31
_INDEX = "index.json"
Sizes = dict[str, int]
"""The lengths that a schema's letters stand for."""


def write(file: AnyPath | IO[bytes], tree: dict[str, Any]) -> None:
    """Equal content gives equal bytes. An array that stands twice is written once."""
    arrays: dict[int, tuple[int, Array]] = {}
    index = json.dumps(tree, default=lambda array: {"array": arrays.setdefault(id(array), (len(arrays), array))[0]})
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), index, zipfile.ZIP_DEFLATED)
        for number, array in arrays.values():
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w") as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(file: AnyPath | IO[bytes]) -> dict[str, Any]:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise ValueError(f"it unpacks to more than {MOST_BYTES:,} bytes")
        array = cache(lambda number: _array(archive.read(f"{number}.npy")))
        return dict(
            json.loads(archive.read(_INDEX), object_hook=lambda one: array(one["array"]) if "array" in one else one)
        )


def _array(data: bytes) -> Array:
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, transposed, kind = np.lib.format.read_array_header_1_0(stream)
    values = np.frombuffer(data, kind, math.prod(shape), stream.tell())  # refuses objects, and a size that lies
    return values.reshape(shape, order="F" if transposed else "C").copy(order="K")


class Schema(Protocol):
    def write(self, value: Any) -> Any:
        """The tree for a value. Raises TypeError, with its class's name, for one that has no place here."""

    def read(self, tree: Any, sizes: Sizes) -> Any:
        """The value for a tree. Raises ValueError, KeyError or TypeError if it does not fit."""


@dataclass(frozen=True)
class Scalar:
    kind: type

    def write(self, value: Any) -> Any:
        return self.kind(value)

    def read(self, tree: Any, sizes: Sizes) -> Any:
        if not isinstance(tree, int | float if self.kind is float else self.kind):
            raise ValueError(f"{tree!r} is no {self.kind.__name__}")
        return self.kind(tree)


@dataclass(frozen=True)
class Numbers:
    """An array. Its axes are words: a number, or a letter that stands for one length throughout the record."""

    axes: str
    kind: type = np.float64
    below: str | None = None
    """The length that these indices point into."""

    def write(self, value: Array) -> Array:
        return np.asarray(value, self.kind)

    def read(self, tree: Any, sizes: Sizes) -> Array:
        if not isinstance(tree, np.ndarray) or tree.ndim != len(axes := self.axes.split()):
            raise ValueError(f"an array of ({self.axes}) is missing")
        for axis, length in zip(axes, tree.shape):
            if length != (int(axis) if axis.isdigit() else sizes.setdefault(axis, length)):
                raise ValueError(f"an array of ({self.axes}) has the shape {tree.shape}")
        if self.below and tree.size and not 0 <= tree.min() <= tree.max() < sizes[self.below]:
            raise ValueError(f"an array of ({self.axes}) points past its end")
        return tree.astype(self.kind, casting="same_kind", copy=False)


@dataclass(frozen=True)
class Many:
    """A tuple. Letters that its items fix are their own."""

    item: Schema

    def write(self, value: Any) -> list[Any]:
        return [self.item.write(one) for one in value]

    def read(self, tree: Any, sizes: Sizes) -> tuple[Any, ...]:
        if not isinstance(tree, list):
            raise ValueError("a list is missing")
        return tuple(self.item.read(one, dict(sizes)) for one in tree)


@dataclass(frozen=True)
class Maybe:
    item: Schema

    def write(self, value: Any) -> Any:
        return None if value is None else self.item.write(value)

    def read(self, tree: Any, sizes: Sizes) -> Any:
        return None if tree is None else self.item.read(tree, sizes)


@dataclass(frozen=True)
class Named:
    """One of the program's own values, by its `name`."""

    values: Mapping[str, Any]

    def write(self, value: Any) -> str:
        return str(value.name)

    def read(self, tree: Any, sizes: Sizes) -> Any:
        return self.values[tree]


class Record:
    """An object, as a dict. Each key is "name", or "name:attribute" where the file and the class use different words.

    A record knows the letters of those around it, and passes none back, but for the lengths that `gives` derives from
    the object. `check` says whether the object is sound in ways that shapes cannot.
    """

    def __init__(
        self,
        kind: type,
        fields: Mapping[str, Schema],
        gives: Callable[[Any], Sizes] = lambda _: {},
        check: Callable[[Any, Sizes], bool] = lambda *_: True,
        version: int | None = None,
    ) -> None:
        self.kind, self._gives, self._check = kind, gives, check
        self._fields = [(key.partition(":")[0], key.rpartition(":")[2], schema) for key, schema in fields.items()]
        self._version = {} if version is None else {"version": version}

    def write(self, value: Any) -> dict[str, Any]:
        if type(value) is not self.kind:
            raise TypeError(type(value).__name__)
        return self._version | {name: schema.write(getattr(value, own)) for name, own, schema in self._fields}

    def read(self, tree: Any, sizes: Sizes) -> Any:
        if any(tree[key] != value for key, value in self._version.items()):
            raise VersionError(tree["version"])
        inner = dict(sizes)
        value = self.kind(**{own: schema.read(tree[name], inner) for name, own, schema in self._fields})
        if not self._check(value, inner):
            raise ValueError("its parts do not fit together")
        sizes.update(self._gives(value))
        return value


class VersionError(ValueError):
    """A part was written by another version of the code that gives it its meaning."""


@dataclass(frozen=True)
class OneOf:
    """Any of several records, told apart by "type"."""

    records: Mapping[str, Record]

    def write(self, value: Any) -> dict[str, Any]:
        for name, record in self.records.items():
            if type(value) is record.kind:
                return {"type": name, **record.write(value)}
        raise TypeError(type(value).__name__)

    def read(self, tree: Any, sizes: Sizes) -> Any:
        return self.records[tree["type"]].read(tree, sizes)
