"""Format 1 of the model file, which named classes and their fields, as a tree of format 2."""

from typing import Any

import numpy as np

from fewmark.locator.calibration import Calibration, thresholds
from fewmark.locator.schema import CALIBRATION
from fewmark.search.settings import PICTURES, VOLUMES, ScoreLaw

_TYPES = {
    **{"Box": "box", "Ellipsoid": "ellipsoid", "DensityLimit": "density", "Descriptor": "gradients"},
    **{"PatchFinder": "patches", "EdgeFinder": "edges", "ProfileFinder": "profiles", "SurfaceFinder": "surface"},
}
_ADDED: dict[str, dict[str, Any]] = {
    "Descriptor": {"version": 1, "polarity": 0.0, "taper": 0.0, "mix": None},
    "Skin": {"cut": np.zeros(0, int)},
    "Curve": {"name": ""},
    "Surface": {"name": ""},
}


def from_format_1(content: Any) -> dict[str, Any]:
    old = _plain(content)
    searcher = old["searcher"]
    habits, finders, (count, dimensions) = searcher["habits"], searcher["finders"], searcher["model"]["mean"].shape
    settings = PICTURES if dimensions == 2 else VOLUMES
    mirrored, typical = old["calibration"]["mirrored"], old["calibration"]["typical"]
    asymmetry = max(1 - mirrored / typical, 0) if mirrored else 0.0
    search = {
        "settings": settings.name,
        "shape_model": searcher["model"],
        "poses": habits | {"mirror": not habits["symmetric"], "several": False, "fixed": False, "asymmetry": asymmetry},
        "detector": {"type": "template", "template": searcher["scanner"], "surroundings": searcher["context"]},
        "finders": finders,
        "weights": np.outer(searcher["schedule"]["weights"][: len(finders)], np.ones(count)),
        "looseness": 1.0,
        "guides": 0,
    }
    return old | {
        "patches": {"search": search, "calibration": _calibration(old["calibration"], settings.scores)},
        "fast_calibration": _calibration(old["fast_calibration"], (settings.fast or settings).scores),
        "network": None,
        "shades": None,
        "expected_ok": None,
        "square_pixels": False,
        "tolerance": {"value": 5.0, "unit": "%"},
    }


def _plain(node: Any) -> Any:
    if isinstance(node, list):
        return [_plain(item) for item in node]
    if not isinstance(node, dict):
        return node
    fields = {"extractor" if name == "descriptor" else name: _plain(item) for name, item in node["fields"].items()}
    return {"type": _TYPES.get(node["kind"]), **_ADDED.get(node["kind"], {}), **fields}


def _calibration(old: dict[str, Any], law: ScoreLaw) -> dict[str, Any]:
    """Format 1 kept what the thresholds are derived from. A model of one example had learnt nothing of its own."""
    ones = np.ones(len(old["radii"]))
    if not old["trials"]:
        return CALIBRATION.write(Calibration.lone(ones < 0, law))
    limits = thresholds(law, len(ones), old["trials"], old["typical"], old["mirrored"])._asdict()
    added = {"thresholds": limits, "across": ones, "match_drop": old["dent"] * ones}
    return (
        old
        | added
        | {
            "powers": [2.5, 0.0, 1.0],
            "offset": 0.0,
            "reference": old["typical"],
            "strain": 1e9,
            "most": 1.5,
            "mean_error": 0.9,
        }
    )
