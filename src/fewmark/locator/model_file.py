"""The .fewmark file."""

import zipfile
import zlib

from fewmark import files, store
from fewmark.arrays import AnyPath
from fewmark.errors import FewmarkError
from fewmark.locator import schema
from fewmark.locator.locator import Locator
from fewmark.locator.migration import from_format_1

FORMAT = "fewmark model"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError, RuntimeError)


def save(locator: Locator, path: AnyPath) -> None:
    try:
        content = schema.LOCATOR.write(locator)
    except TypeError as error:
        raise FewmarkError(f"{path}: a model file holds only data, and cannot hold your own {error}.") from error
    with files.replacing(path) as scratch:
        store.write(scratch, {"format": FORMAT, "version": schema.VERSION, "content": content})


def load(path: AnyPath) -> Locator:
    """Read a model that `Locator.save` wrote. No code in the file is run."""
    try:
        index = store.read(path)
        if index["format"] != FORMAT:
            raise ValueError(index["format"])
        if index["version"] > schema.VERSION:
            raise store.VersionError(index["version"])
        return schema.LOCATOR.read(from_format_1(index["content"]) if index["version"] == 1 else index["content"], {})
    except store.VersionError as error:
        raise FewmarkError(f"{path}: was written by a later fewmark. Upgrade, or train the model again.") from error
    except OSError as error:
        raise FewmarkError(f"{path}: cannot be read ({error.strerror}). Give a model from `fewmark train`.") from error
    except _DAMAGE as error:
        raise FewmarkError(
            f"{path}: is not a whole fewmark model. Copy it again, or make one with `fewmark train`."
        ) from error
