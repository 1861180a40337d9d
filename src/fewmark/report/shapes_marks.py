"""What the page and the matplotlib plots both draw: colours, contours, grids and curves, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewmark.analysis import Analysis
from fewmark.arrays import Array
from fewmark.data.matching import natural_order
from fewmark.density import KernelDensity
from fewmark.geometry.boundary import face_normals, signed_volume, surface_normals, unit
from fewmark.geometry.warp import warp

CONTOUR_SHARES = (25, 50, 75, 95)
MOST_CLOUD_POINTS = 40_000
# The first seven are from Okabe & Ito's palette for colour-blind readers.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000", "#7a4fb5", "#8c6d31")
_CORNERS = (0, 3, 4, 5)
_NO_GROUP = "#9aa6ad"
_DENSITY_SAMPLES = 1500
_MOST_GRID_ANCHORS = 600
_OPEN = 0.15
"""The share of a surface's area that must face one way for it to have a side to be seen from."""
DISPLACEMENT_COLOURS = ("#2166ac", "#ececec", "#b2182b")
"""Inwards, unmoved and outwards."""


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
    """By group, where there are groups; by class; and by each other column that sorts the specimens into a few."""
    grouped = [] if analysis.groups is None else [_colouring(analysis.group_title, analysis.groups)]
    most, classes = min(len(_COLOURS), len(analysis.specimens) // 2), analysis.classes.labels
    others = (
        _colouring(title, cells)
        for title, cells in analysis.covariates.items()
        if 1 < len(set(cells)) <= most and title != analysis.group_title
    )
    return [*grouped, _colouring("class", [f"class {label}" for label in classes]), *others]


def _colouring(title: str, values: Sequence[str | None]) -> Colouring:
    order = sorted(set(values), key=lambda value: (value is None, natural_order(value or "")))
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


def warped_grid(start: Array, ends: Array) -> tuple[Array, list[Array]]:
    """The grid over 2-D `start` under the thin-plate spline to each of (..., n, 2) `ends`: nodes and lines."""
    nodes, lines = grid_over(start)
    anchors = slice(None, None, -(-len(start) // _MOST_GRID_ANCHORS))
    return warp(nodes, start[anchors], ends[..., anchors, :]), lines


def faces(analysis: Analysis) -> Array:
    """(f, 3) of all the surfaces, anticlockwise from outside. The outside of an open surface is its convex side."""
    mean, sides = analysis.mean, [surface.faces for surface in analysis.scheme.surfaces]
    outward = (one[:, ::-1] if signed_volume(mean - mean[one].mean(axis=(0, 1)), one) < 0 else one for one in sides)
    return np.concatenate([np.zeros((0, 3), dtype=int), *outward])


def normals(analysis: Analysis) -> Array:
    """(n, d) outward unit normals of the mean; 0 for landmarks on no surface."""
    triangles = faces(analysis)
    return surface_normals(analysis.mean, triangles) if len(triangles) else np.zeros_like(analysis.mean)


def views(analysis: Analysis) -> list[Array]:
    """Each has the rows right, up and, in 3-D, towards the viewer.

    A solid is seen along its thinnest axis, or from outside if its surface is open, and then from the side.
    """
    mean = analysis.mean
    if mean.shape[1] == 2:
        return [np.diag([1, -1 if analysis.y_down else 1])]
    areas, near = face_normals(mean, faces(analysis)), np.linalg.svd(mean, full_matrices=False)[2][2]
    if np.linalg.norm(areas.sum(axis=0)) > _OPEN * np.linalg.norm(areas, axis=1).sum():
        near = unit(areas.sum(axis=0))
    right = np.linalg.svd(mean - np.outer(mean @ near, near), full_matrices=False)[2][0]
    up = np.cross(near, right)
    return [np.array([right, up, near]), np.array([right, near, -up])]


def cloud_rows(analysis: Analysis) -> Array:
    """Which specimens to draw: all, unless their points would be too many to see. Then a fair sample."""
    count, landmarks, _ = analysis.coordinates.shape
    return np.sort(np.random.default_rng(0).permutation(count)[: max(2, MOST_CLOUD_POINTS // landmarks)])


def axis_title(analysis: Analysis, mode: int) -> str:
    return f"PC{mode + 1} ({analysis.components.percentages[mode]:.1f}%)"


def mode_title(analysis: Analysis, mode: int, deviations: float) -> str:
    return f"{axis_title(analysis, mode)}, {deviations:+g} SD".replace("-", "\N{MINUS SIGN}")
