"""How hot loops are compiled: serial, free of the GIL, and cached wherever a folder is writable."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

from fewmark.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Axes = tuple[int, ...]
"""Any tuple of d numbers. Its length is part of its type, so loops over the axes are unrolled."""

# Sums may be reordered, which vectorises them; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}

_stamps: dict[str, str] = {}
"""For each module that has kernels, a digest of all that is compiled into them."""


def axes_of(points: Array) -> Axes:
    return (0,) * points.shape[-1]


def kernel(function: Function) -> Function:
    """Compile `function` with numba on its first call."""
    return _compiled(function)


def leaf(function: Function) -> Function:
    """A small kernel that is compiled into its callers: in a short loop, a call costs as much as the work."""
    return _compiled(function, forceinline=True)


def _compiled(function: Function, **options: Any) -> Function:
    if function.__module__ not in _stamps:
        _stamps[function.__module__] = _stamp(function.__globals__)
    # numba notices edits to a kernel's own file only, but it names the cache after the function.
    function.__qualname__ += f"_{_stamps[function.__module__]}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:  # numba's answer when it finds no writable cache folder
        return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def _stamp(namespace: dict[str, Any]) -> str:
    """Changes with a module's source, with the kernels, vectors and numbers that it imports, and with the options."""
    values = list(namespace.values())
    homes = [value.__module__ for value in values if is_jitted(value)]
    homes += [value.__name__ for value in values if inspect.ismodule(value)]
    numbers = [value for value in values if isinstance(value, int | float)]
    options = _OPTIONS | {"fastmath": sorted(_FAST_MATH)}
    digest = hashlib.sha256(repr((options, [_stamps.get(home) for home in homes], numbers)).encode())
    with suppress(KeyError, OSError):  # without a source file nothing is cached
        digest.update(Path(namespace["__file__"]).read_bytes() + Path(__file__).with_name("lanes.py").read_bytes())
    return digest.hexdigest()[:8]
