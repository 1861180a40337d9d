"""The report's plots as matplotlib functions. Each draws on `ax`, or on a new figure, and returns the axes.

Components are numbered from 1 here, as on the axes.
"""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from fewmark.analysis import Analysis
from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.geometry.warp import warp
from fewmark.report import shapes_marks as marks

By = Literal["group", "class"]

_INK, _FAINT, _ACCENT = "#1c2428", "#c3cbd0", "#0b6aa2"
_MARKERS = {0: "o", 3: "^", 4: "D", 5: "p"}
_MOST_LEGEND_ENTRIES = 24


def plot_aligned(analysis: Analysis, *, by: By = "group", ax: Axes | None = None) -> Axes:
    """The aligned landmarks, coloured by group or class, under their mean."""
    axes = _axes(ax, analysis.mean.shape[1])
    colouring, rows = _colouring(analysis, by), marks.cloud_rows(analysis)
    colours = np.repeat([colouring.styles[colouring.members[row]][0] for row in rows], len(analysis.mean))
    axes.scatter(*np.concatenate(analysis.coordinates[rows]).T, s=4, c=colours, alpha=0.55, linewidths=0)
    _draw_shape(axes, analysis, analysis.components.mean, _INK)
    return _frame_shape(axes, analysis)


def plot_scree(analysis: Analysis, count: int = 12, *, ax: Axes | None = None) -> Axes:
    """The share of the variance in each of the first `count` components."""
    axes = _axes(ax)
    percentages = analysis.components.percentages[:count]
    numbers = np.arange(1, len(percentages) + 1)
    axes.bar_label(axes.bar(numbers, percentages, color=_ACCENT), fmt="%.1f", fontsize="small")
    axes.set(xlabel="Principal component", ylabel="Variance explained (%)", xticks=numbers)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def plot_scores(analysis: Analysis, x: int = 1, y: int = 2, *, by: By = "group", ax: Axes | None = None) -> Axes:
    """The scores on two components, at one scale, over the contours of their kernel density."""
    across, upward = _mode(analysis, x), _mode(analysis, y)
    axes, colouring = _axes(ax), _colouring(analysis, by)
    scores, members = analysis.components.scores[:, [across, upward]], np.array(colouring.members)
    crowded = len(scores) > 1000
    for line in marks.density_contours(scores) if x != y else ():
        axes.plot(*line.T, color="#7d8a91", linewidth=0.7, zorder=2 if crowded else 0)
    dots = [
        axes.scatter(*scores[members == place].T, s=3 if crowded else 22, c=colour, marker=_MARKERS[corners], lw=0)
        for place, (colour, corners) in enumerate(colouring.styles)
    ]
    if 1 < len(dots) <= _MOST_LEGEND_ENTRIES:
        legend = axes.legend(dots, colouring.labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    axes.set(xlabel=marks.axis_title(analysis, across), ylabel=marks.axis_title(analysis, upward))
    axes.locator_params(nbins=6)
    axes.set_aspect("equal", adjustable="datalim")
    return axes


def plot_mode(analysis: Analysis, component: int = 1, deviations: float = 2.0, *, ax: Axes | None = None) -> Axes:
    """The mean moved by so many standard deviations along a component, on a thin-plate grid in 2-D."""
    mean, shape = analysis.components.mean, analysis.components.shape_at(_mode(analysis, component), deviations)
    axes, faces = _axes(ax, mean.shape[1]), marks.faces(analysis)
    if mean.shape[1] == 2:
        nodes, lines = marks.grid_over(mean)
        moved = warp(nodes, mean, shape)
        _draw_lines(axes, [moved[line] for line in lines], color=_FAINT, linewidth=0.6)
    if len(faces):
        axes.plot_trisurf(*shape.T, triangles=faces, color="#7fb5d5", linewidth=0)
    else:
        _draw_lines(axes, list(np.stack([mean, shape], axis=1)), color=_INK, linewidth=0.7)
        _draw_shape(axes, analysis, shape, _ACCENT)
    axes.set_title(f"PC{component}, {deviations:+g} SD")
    return _frame_shape(axes, analysis)


def _axes(ax: Axes | None, dimensions: int = 2) -> Any:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(layout="constrained").add_subplot(projection="3d" if dimensions == 3 else None)
    if (ax.name == "3d") != (dimensions == 3):
        raise FewmarkError(f"This plot needs axes made {'with' if dimensions == 3 else 'without'} projection='3d'.")
    return ax


def _mode(analysis: Analysis, number: int) -> int:
    if not 1 <= number <= len(analysis.components.variances):
        raise FewmarkError(f"Components are numbered from 1 to {len(analysis.components.variances)}, not {number}.")
    return number - 1


def _colouring(analysis: Analysis, by: By) -> marks.Colouring:
    if by not in ("group", "class"):
        raise FewmarkError(f"Specimens are coloured by 'group' or 'class', not by {by!r}.")
    return marks.colourings(analysis)[0 if by == "group" else -1]


def _draw_lines(axes: Any, lines: list[Array], **style: Any) -> None:
    """One artist for them all, with NaN to lift the pen."""
    if lines:
        axes.plot(*np.vstack([part for line in lines for part in (line, line[:1] * np.nan)]).T, **style)


def _draw_shape(axes: Any, analysis: Analysis, shape: Array, colour: str) -> None:
    _draw_lines(axes, [shape[path] for path in marks.curve_paths(analysis)], color=colour, linewidth=1.2)
    axes.plot(*shape.T, "o", color=colour, markersize=np.clip(35 / np.sqrt(len(shape)), 1, 4.5))


def _frame_shape(axes: Any, analysis: Analysis) -> Axes:
    axes.set_aspect("equal")
    if analysis.mean.shape[1] == 3:
        axes.set(xlabel="x", ylabel="y", zlabel="z", xticklabels=[], yticklabels=[], zticklabels=[])
    else:
        axes.yaxis.set_inverted(analysis.y_down)
        axes.set_axis_off()
    return axes
