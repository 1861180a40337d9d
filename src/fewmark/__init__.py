"""Statistical shape models: label a few images, find the same landmarks in all the others."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewmark.analysis import analyse, measure
    from fewmark.batch import locate_each, locate_to_file
    from fewmark.correspondence import correspond
    from fewmark.data.scheme import Scheme
    from fewmark.data.specimen import Specimen
    from fewmark.errors import FewmarkError
    from fewmark.evaluation import evaluate
    from fewmark.formats import read, write
    from fewmark.geometry.procrustes import align
    from fewmark.locator import REASONS, Fit, Locator, load, train
    from fewmark.shape.model import ShapeModel

__all__ = [
    "REASONS",
    "FewmarkError",
    "Fit",
    "Locator",
    "Scheme",
    "ShapeModel",
    "Specimen",
    "align",
    "analyse",
    "correspond",
    "evaluate",
    "load",
    "locate_each",
    "locate_to_file",
    "measure",
    "read",
    "train",
    "write",
]

# Loaded on first use, so that a command pays only for what it needs.
_HOMES = {
    "REASONS": "locator",
    "FewmarkError": "errors",
    "Fit": "locator",
    "Locator": "locator",
    "Scheme": "data.scheme",
    "ShapeModel": "shape.model",
    "Specimen": "data.specimen",
    "align": "geometry.procrustes",
    "analyse": "analysis",
    "correspond": "correspondence",
    "evaluate": "evaluation",
    "load": "locator",
    "locate_each": "batch",
    "locate_to_file": "batch",
    "measure": "analysis",
    "read": "formats",
    "train": "locator",
    "write": "formats",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fewmark")
    if name not in _HOMES:
        raise AttributeError(f"module 'fewmark' has no attribute {name!r}")
    return getattr(import_module(f"fewmark.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
