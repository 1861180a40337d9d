"""What the page and the matplotlib plots both draw: colours, contours, grids and curves, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewmark.analysis import Analysis
from fewmark.arrays import Array
from fewmark.data.matching import natural_order
from fewmark.density import KernelDensity

CONTOUR_SHARES = (25, 50, 75, 95)
MOST_CLOUD_POINTS = 40_000
# The first seven are from Okabe & Ito's palette for colour-blind readers.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000", "#7a4fb5", "#8c6d31")
_CORNERS = (0, 3, 4, 5)
_NO_GROUP = "#9aa6ad"
_DENSITY_SAMPLES = 1500


@dataclass(frozen=True)
class Colouring:
    """A mark for each specimen."""

    title: str
    labels: list[str]
    styles: list[tuple[str, int]]
    """For each label, a colour and a number of corners; 0 is a disc."""
    members: list[int]
    """For each specimen, an index into `labels`."""


def colourings(analysis: Analysis) -> list[Colouring]:
    """By group, where there are groups, and by class."""
    classes = [f"class {label}" for label in analysis.classes.labels]
    by_class = _colouring("By class", classes, [f"class {label}" for label in np.unique(analysis.classes.labels)])
    if analysis.groups is None:
        return [by_class]
    groups = sorted(set(analysis.groups), key=lambda group: (group is None, natural_order(group or "")))
    return [_colouring("By group", analysis.groups, groups), by_class]


def _colouring(title: str, values: Sequence[str | None], order: Sequence[str | None]) -> Colouring:
    places = {value: place for place, value in enumerate(order)}
    styles = [
        (_NO_GROUP if value is None else _COLOURS[place % len(_COLOURS)], _CORNERS[place % len(_CORNERS)])
        for value, place in places.items()
    ]
    labels = ["no group" if value is None else value for value in order]
    return Colouring(title, labels, styles, [places[value] for value in values])


def density_contours(scores: Array) -> list[Array]:
    """Lines (k, 2) of equal kernel density round `CONTOUR_SHARES` percent of `scores` (m, 2)."""
    from contourpy import contour_generator

    if len(scores) < 5:
        return []
    sample = np.random.default_rng(0).permutation(scores)[:_DENSITY_SAMPLES]
    density = KernelDensity.fit(sample)
    margin = 0.3 * np.ptp(sample, axis=0)
    xs, ys = np.linspace(sample.min(axis=0) - margin, sample.max(axis=0) + margin, 90).T
    lines = contour_generator(xs, ys, np.exp(density.log_pdf(np.stack(np.meshgrid(xs, ys), axis=-1)))).lines
    levels = np.percentile(np.exp(density.log_pdf(sample)), 100 - np.array(CONTOUR_SHARES))
    return [np.asarray(line) for level in levels for line in lines(level)]


def grid_over(shape: Array, cells: int = 20) -> tuple[Array, list[Array]]:
    """Square cells over a 2-D `shape`: nodes (k, 2), and lines as indices into them, two nodes to a cell."""
    spans = np.ptp(shape, axis=0)
    side = spans.max() / (cells - 2)
    counts = np.ceil(spans / side - 1e-9).astype(int) + 2
    centre = shape.min(axis=0) + spans / 2
    xs, ys = (middle + side / 2 * np.arange(-count, count + 1) for middle, count in zip(centre, counts))
    nodes = np.stack(np.meshgrid(xs, ys), axis=-1)
    indices = np.arange(len(xs) * len(ys)).reshape(len(ys), len(xs))
    return nodes.reshape(-1, 2), [*indices[::2], *indices.T[::2]]


def curve_paths(analysis: Analysis) -> list[list[int]]:
    return [[*curve.indices, *curve.indices[: curve.closed]] for curve in analysis.scheme.curves]


def faces(analysis: Analysis) -> Array:
    """(f, 3) of all the surfaces."""
    return np.concatenate([np.zeros((0, 3), dtype=int), *(surface.faces for surface in analysis.scheme.surfaces)])


def cloud_rows(analysis: Analysis) -> Array:
    """Which specimens to draw: all, unless their points would be too many to see. Then a fair sample."""
    count, landmarks, _ = analysis.coordinates.shape
    return np.sort(np.random.default_rng(0).permutation(count)[: max(2, MOST_CLOUD_POINTS // landmarks)])


def axis_title(analysis: Analysis, mode: int) -> str:
    return f"PC{mode + 1} ({analysis.components.percentages[mode]:.1f}%)"
