"""Format 2 of the model file. The keys here are the file's own words: once released, a change needs a new format.

Throughout, n is the number of landmarks and d of dimensions. Compiled loops trust these shapes and indices.
"""

from typing import Any

import numpy as np

from fewmark.data.scheme import Curve, Scheme, Surface
from fewmark.density import Mixture
from fewmark.features import gradients, network
from fewmark.finders import surface
from fewmark.finders.heads import Embedding, Head
from fewmark.finders.heat_maps import CloseUp, Overview, Reader
from fewmark.finders.lines import Lines
from fewmark.finders.patch import PatchFinder
from fewmark.finders.placing import Placement
from fewmark.finders.profile import EdgeFinder, ProfileFinder
from fewmark.finders.registration import Reference, VolumeDetector
from fewmark.finders.scanning import Template
from fewmark.finders.template import TemplateDetector
from fewmark.locator.calibration import Calibration
from fewmark.locator.locator import Locator, Stage
from fewmark.locator.shades import Shades
from fewmark.locator.status import Tolerance
from fewmark.search.meshes import MeshDetector
from fewmark.search.pose_prior import ExamplePoses
from fewmark.search.search import ScoreThresholds, Search
from fewmark.search.settings import NAMED
from fewmark.shape.limits import Box, DensityLimit, Ellipsoid
from fewmark.shape.model import ShapeModel
from fewmark.shape.thresholds import Examples
from fewmark.store import Many, Maybe, Named, Numbers, OneOf, Record, Scalar, Schema

VERSION = 2
TEXT, NUMBER, WHOLE, FLAG = map(Scalar, (str, float, int, bool))


def _singles(axes: str) -> Numbers:
    return Numbers(axes, np.float32)


def _indices(axes: str, below: str = "n") -> Numbers:
    return Numbers(axes, np.int64, below)


def _numbers(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, NUMBER)


def _is_joined_within(scheme: Scheme, _: object) -> bool:
    joined = [*(np.array(curve.indices) for curve in scheme.curves), *(one.faces for one in scheme.surfaces)]
    return all(0 <= np.min(part, initial=0) <= np.max(part, initial=0) < len(scheme.names) for part in joined)


_CURVE = Record(Curve, {"indices": Many(WHOLE), "closed": FLAG, "label": WHOLE, "name": TEXT})
_SURFACE = Record(Surface, {"faces": Numbers("faces 3", np.int64), "label": WHOLE, "name": TEXT})
_SCHEME = Record(
    Scheme,
    {"names": Many(TEXT), "curves": Many(_CURVE), "surfaces": Many(_SURFACE)},
    gives=lambda scheme: {"n": len(scheme.names)},
    check=_is_joined_within,
)

_MIXTURE = Record(Mixture, {"weights": Numbers("K"), "means": Numbers("K l"), "covariances": Numbers("K l l")})
_ELLIPSOID = Record(Ellipsoid, _numbers("radius"))
_LIMITS = {
    "box": Record(Box, _numbers("deviations")),
    "ellipsoid": _ELLIPSOID,
    "density": Record(DensityLimit, {"mixture": _MIXTURE, "log_threshold": NUMBER, "rest": _ELLIPSOID}),
}
_SHAPES: dict[str, Schema] = {
    "scores": Numbers("e r"),
    "beyond": Numbers("e"),
    "variances": Numbers("r"),
    "white": NUMBER,
}
_SHAPE_MODEL = Record(
    ShapeModel,
    {
        **{"mean": Numbers("n d"), "modes": Numbers("t n d"), "variances": Numbers("t"), "pole": Numbers("n d")},
        **_numbers("noise", "elastic", "plausible_share"),
        "alignment": TEXT,
        "mixture": Maybe(_MIXTURE),
        "limit": Maybe(OneOf(_LIMITS)),
        "examples": Record(Examples, {**_SHAPES, "freedom": WHOLE, "count": WHOLE}),
    },
    gives=lambda model: {"d": model.mean.shape[1], "d+1": model.mean.shape[1] + 1},
    check=lambda _, sizes: sizes["d"] in (2, 3),
)

_GRADIENTS = Record(
    gradients.Gradients,
    {
        "cells": Numbers("cells d", np.int64),
        "directions": _singles("directions d"),
        **_numbers("brightness", "polarity", "taper"),
        "mix": Maybe(Many(NUMBER)),
    },
    gives=lambda own: {"filter": own.length + 1},
    check=lambda own, _: np.abs(own.cells).max() < 100 and len(own.mix or "rgb") == 3,
    version=gradients.VERSION,
)
_DINO = Record(
    network.Dino, {"colour": FLAG, "gamma": NUMBER}, gives=lambda own: {"token": own.length}, version=network.VERSION
)

_PATCHES = Record(
    PatchFinder,
    {
        "extractor": OneOf({"gradients": _GRADIENTS}),
        "placement": Record(
            Placement,
            {"indices": _indices("k"), "anchors": Numbers("k d"), "step": NUMBER},
            gives=lambda placement: {"k": len(placement.indices)},
        ),
        "weights": _singles("k d+1 filter"),
        "noise": Numbers("k d d"),
        **{"reach": WHOLE, "passes": WHOLE, **_numbers("sharpness", "trust")},
    },
    check=lambda own, _: 0 < own.reach < 100 and own.passes > 0,
)
_LINES = Record(
    Lines,
    {
        **{"scheme": _SCHEME, "landmarks": _indices("k"), "headings": Numbers("k d"), "following": Numbers("k", bool)},
        **_numbers("step", "width"),
    },
    gives=lambda lines: {"k": len(lines.landmarks)},
)
_PROFILES: dict[str, Schema] = {
    "lines": _LINES,
    "means": Numbers("k s"),
    "precisions": Numbers("k s s"),
    "passes": WHOLE,
}
_SKIN = Record(
    surface.Skin,
    {
        **{"mean": Numbers("n d"), "faces": _indices("faces 3"), "shares": Numbers("faces")},
        **{"vertices": _indices("v"), "probes": _indices("k"), "neighbours": _indices("v c", "k")},
        "cut": _indices("cut"),
    },
    gives=lambda skin: dict(zip("kvc", (len(skin.probes), *skin.neighbours.shape))),
)
_SURFACE_STAGE = Record(
    surface.Stage, {"step": NUMBER, "filters": _singles(f"k {surface.FEATURES + 1}"), "sharing": _singles("v c")}
)

_EMBEDDING = Record(
    Embedding,
    {
        **{"centre": _singles("token"), "axes": Numbers("token components", np.float16)},
        **{"context": WHOLE, "prototypes": Numbers("around prototypes", np.float16)},
    },
    gives=lambda embedding: {"features": embedding.length},
    check=lambda own, sizes: sizes["around"] == 9 * own.context <= 9 * sizes["components"],
)
_READER = Record(
    Reader,
    {
        **{"extractor": OneOf({"dinov2-small": _DINO}), "indices": _indices("k"), "anchors": Numbers("k 2")},
        "head": Record(Head, {"embedding": _EMBEDDING, "weights": _singles("features split split k")}),
        **{**_numbers("size", "sharpness", "trust"), "windows": Many(NUMBER)},
    },
)
_OVERVIEW = Record(Overview, {"reader": _READER})
_VIEW = {"centre": Numbers("2"), "frame": Numbers("2 2"), "reach": Numbers("2", np.int64)}
_FINDERS = {
    "patches": _PATCHES,
    "edges": Record(EdgeFinder, {"lines": _LINES, "passes": WHOLE}),
    "profiles": Record(ProfileFinder, _PROFILES),
    "surface": Record(surface.SurfaceFinder, {"skin": _SKIN, "stages": Many(_SURFACE_STAGE), "passes": WHOLE}),
    "overview": _OVERVIEW,
    "close-up": Record(CloseUp, {"reader": _READER, **_VIEW, "overview": _OVERVIEW}),
}
_TEMPLATE = Record(Template, {"extractor": _GRADIENTS, "step": NUMBER, "filter": _singles("1 filter")})
_SCAN = Record(TemplateDetector, {"template": _TEMPLATE, "surroundings": Maybe(_TEMPLATE)})
_REFERENCE = Record(
    Reference,
    {
        **{"points": Numbers("s 3"), "normals": Numbers("s 3"), "sided": FLAG, "landmarks": Numbers("n 3")},
        **{**_numbers("scale", "radius"), "shift": Numbers("3")},
    },
    check=lambda own, sizes: sizes["s"] > 3 and np.abs(own.points).max() < 100,
)
_DETECTORS = {
    "template": _SCAN,
    "volume": Record(VolumeDetector, {"scan": _SCAN, "references": Many(_REFERENCE)}),
    "mesh": Record(
        MeshDetector,
        {"references": Many(_REFERENCE), "on_surface": Numbers("n", bool)},
        check=lambda own, _: bool(own.references),
    ),
    "overview": _OVERVIEW,
}

_POSES = {"turns": Numbers("m d d"), "scales": Numbers("m"), "places": Numbers("m d"), "extents": Numbers("m")}
_SEARCH = Record(
    Search,
    {
        "settings": Named(NAMED),
        "shape_model:model": _SHAPE_MODEL,
        "poses": Record(
            ExamplePoses, {**_POSES, "mirror": FLAG, "rigid": FLAG, "several": FLAG, "fixed": FLAG, "asymmetry": NUMBER}
        ),
        "detector": OneOf(_DETECTORS),
        "finders": Many(OneOf(_FINDERS)),
        **{"weights": Numbers("levels n"), "looseness": NUMBER, "guides": WHOLE},
    },
    check=lambda search, sizes: 0 <= search.guides < len(search.finders) == sizes["levels"],
)
_THRESHOLDS = _numbers("typical", "convincing", "sure_of_side", "least", "least_pointed_at", "further")
CALIBRATION = Record(
    Calibration,
    {
        "thresholds": Record(ScoreThresholds, _THRESHOLDS),
        **dict.fromkeys(("radii", "across", "matches", "match_drop"), Numbers("n")),
        **{
            "spreads": Maybe(Numbers("n")),
            "powers": Many(NUMBER),
            **_numbers("strain", "offset", "reference", "most", "mean_error"),
        },
    },
)
_STAGE = Record(Stage, {"search": _SEARCH, "calibration": CALIBRATION})

LOCATOR = Record(
    Locator,
    {
        **{"scheme": _SCHEME, "patches": _STAGE, "fast_calibration": CALIBRATION, "network": Maybe(_STAGE)},
        **{"examples": WHOLE, "expected_error": Maybe(NUMBER), "expected_ok": Maybe(NUMBER)},
        **{"suspects": Many(TEXT), "notes": Many(TEXT), "square_pixels": FLAG},
        "shades": Maybe(
            Record(
                Shades,
                {"usual": Numbers("n 2"), "spread": Numbers("n 2"), "mix": Maybe(Many(NUMBER))},
                check=lambda own, _: len(own.mix or "rgb") == 3,
            )
        ),
        "tolerance": Record(Tolerance, {"value": NUMBER, "unit": TEXT}),
    },
)
