"""The libraries of the extras, imported when a file needs them."""

import threading
from importlib import import_module
from typing import Any

from fewmark.errors import FewmarkError

ITK_LOCK = threading.Lock()
"""Held while SimpleITK reads or writes. Its file libraries, GDCM above all, can crash when two threads are in them."""


def extra_library(module: str, user: object, extra: str) -> Any:
    """Import `module`, or say that `user` (a file or a task) needs the extra and how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise FewmarkError(
            f'{user}: needs the {extra} extra. Install it with `pip install ".[{extra}]"` in a clone of fewmark.'
        ) from error


def medical_library(module: str, user: object) -> Any:
    return extra_library(module, user, "medical")
