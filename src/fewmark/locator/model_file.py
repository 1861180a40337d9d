"""The .fewmark file. Renaming a class below, or changing its fields, needs a new VERSION and a migration."""

import zipfile
import zlib
from typing import TypeVar

from fewmark import files, store
from fewmark.arrays import AnyPath
from fewmark.calibration import Calibration
from fewmark.data.scheme import Curve, Scheme, Surface
from fewmark.density import Mixture
from fewmark.errors import FewmarkError
from fewmark.finders import kinds
from fewmark.search.habits import Habits
from fewmark.search.plan import Searcher
from fewmark.shape.limits import Box, DensityLimit, Ellipsoid
from fewmark.shape.model import ShapeModel
from fewmark.shape.thresholds import Examples

FORMAT, VERSION = "fewmark model", 1
Model = TypeVar("Model")
_PARTS = (
    *(Scheme, Curve, Surface, Searcher, Habits, Calibration),
    *(ShapeModel, Examples, Mixture, Box, Ellipsoid, DensityLimit),
    *kinds.STORED,
)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


def save(model: object, path: AnyPath) -> None:
    with files.replacing(path) as scratch:
        try:
            store.write(scratch, {"format": FORMAT, "version": VERSION}, model, (type(model), *_PARTS))
        except TypeError as error:
            raise FewmarkError(f"{path}: a model file holds only data, and cannot hold your own {error}.") from error


def load(path: AnyPath, kind: type[Model]) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            index = store.read_index(archive)
            if index["format"] == FORMAT and index["version"] > VERSION:
                raise FewmarkError(f"{path}: was written by a later fewmark. Upgrade, or train the model again.")
            model = store.decoded(index["content"], archive, {part.__name__: part for part in (kind, *_PARTS)})
            if index["format"] != FORMAT or not isinstance(model, kind):
                raise ValueError(index["format"])
    except FewmarkError:
        raise
    except OSError as error:
        raise FewmarkError(f"{path}: cannot be read ({error.strerror}). Give a model from `fewmark train`.") from error
    except _DAMAGE as error:
        raise FewmarkError(
            f"{path}: is not a whole fewmark model. Copy it again, or make one with `fewmark train`."
        ) from error
    return model
