"""The libraries of the `medical` extra, imported when a file needs them."""

from importlib import import_module
from typing import Any

from fewmark.errors import FewmarkError


def medical_library(module: str, user: object) -> Any:
    """Import `module`, or say that `user` (a file or a task) needs the extra and how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise FewmarkError(
            f'{user}: needs the medical extra. Install it with `pip install ".[medical]"` in a clone of fewmark.'
        ) from error
