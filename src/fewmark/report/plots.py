"""The report's plots as matplotlib functions. Each draws on `ax`, or on a new figure, and returns the axes.

Components are numbered from 1 here, as on the axes.
"""

import textwrap
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap

from fewmark.analysis import Analysis
from fewmark.arrays import Array
from fewmark.errors import FewmarkError
from fewmark.geometry.boundary import face_normals, unit
from fewmark.report import shapes_marks as marks

By = Literal["group", "class"]

_INK, _GREY, _ACCENT = "#1c2428", "#9aa6ad", "#0b6aa2"
_MARKERS = {0: "o", 3: "^", 4: "D", 5: "p"}
_MOST_LEGEND_ENTRIES = 24
_CROWD = 1000
"""Beyond so many specimens, they are drawn smaller."""
DISPLACEMENTS = LinearSegmentedColormap.from_list("displacement", marks.DISPLACEMENT_COLOURS, 255)


def plot_aligned(analysis: Analysis, *, by: By = "group", ax: Axes | None = None) -> Axes:
    """The aligned landmarks, coloured by group or class, under their mean."""
    axes = _axes(ax, analysis.mean.shape[1])
    colouring, rows = _colouring(analysis, by), marks.cloud_rows(analysis)
    colours = np.repeat([colouring.styles[colouring.members[row]][0] for row in rows], len(analysis.mean))
    axes.scatter(*np.concatenate(analysis.coordinates[rows]).T, s=4, c=colours, alpha=0.55, linewidths=0)
    _draw_shape(axes, analysis, analysis.components.mean, _INK)
    if analysis.y_down:
        axes.yaxis.set_inverted(True)
    return _frame_shape(axes)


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
    """The scores on two components, at one scale, with each group's convex hull or else the contours of density."""
    across, upward = _mode(analysis, x), _mode(analysis, y)
    axes, colouring = _axes(ax), _colouring(analysis, by)
    scores = analysis.components.scores[:, [across, upward]]
    groups = _scatter(axes, scores, colouring)
    if by == "group" and analysis.group_means and len(groups) > 1:
        for members, colour in groups[: len(analysis.group_means.labels)]:
            axes.fill(*_hull(members).T, facecolor=(colour, 0.12), edgecolor=colour, linewidth=0.7, zorder=0)
    elif x != y:
        for line in marks.density_contours(scores):
            axes.plot(*line.T, color="#7d8a91", linewidth=0.7, zorder=2 if len(scores) > _CROWD else 0)
    axes.set(xlabel=marks.axis_title(analysis, across), ylabel=marks.axis_title(analysis, upward))
    axes.set_aspect("equal", adjustable="datalim")
    return axes


def plot_allometry(analysis: Analysis, *, ax: Axes | None = None) -> Axes:
    """The regression score of shape against log centroid size, with a line for each group."""
    if analysis.allometry is None:
        raise FewmarkError("There is no allometry to plot: the specimens do not differ in size.")
    axes, colouring = _axes(ax), _colouring(analysis, "group")
    if not analysis.group_means:
        colouring = marks.Colouring("", [""], [(_ACCENT, 0)], [0] * len(analysis.specimens))
    points = np.column_stack([analysis.allometry.log_sizes, analysis.allometry.scores])
    for members, colour in _scatter(axes, points, colouring):
        sizes, scores = members[~np.isnan(members[:, 0])].T
        if len(sizes) > 2 and np.ptp(sizes) > 1e-6:
            axes.plot(*np.polynomial.Polynomial.fit(sizes, scores, 1).linspace(2), color=colour, linewidth=1)
    axes.set_xlabel(f"Log centroid size ({analysis.sizes.unit})", parse_math=False)
    axes.set_ylabel("Shape (regression score)")
    return axes


def plot_mode(analysis: Analysis, component: int = 1, deviations: float = 2.0, *, ax: Axes | None = None) -> Axes:
    """The mean moved by so many standard deviations along a component, drawn as `plot_change` does."""
    mode = _mode(analysis, component)
    axes = _axes(ax, analysis.mean.shape[1]) if ax is None else ax
    plot_change(analysis, analysis.components.mean, analysis.components.shape_at(mode, deviations), ax=axes)
    axes.set_title(marks.mode_title(analysis, mode, deviations))
    return axes


def plot_change(
    analysis: Analysis, start: Array, end: Array, *, view: int = 0, reach: float = 0, ax: Axes | None = None
) -> Axes:
    """The (n, d) shape `end` against `start` in grey: on a thin-plate grid in 2-D, or else as a coloured surface.

    view: 0 or 1, the side from which flat axes show a solid. reach: the displacement that gets the strongest colour.
    """
    turning = ax is not None and ax.name == "3d"
    axes, faces = _axes(ax, start.shape[1] if turning else 2), marks.faces(analysis)
    turn = np.eye(3) if turning else marks.views(analysis)[view][:2]
    if start.shape[1] == 2:
        nodes, lines = marks.warped_grid(start, end)
        _draw_lines(axes, [nodes[line] @ turn.T for line in lines], color="#dde2e5", linewidth=0.5)
    if len(faces):
        outward = np.vecdot(end - start, marks.normals(analysis))[faces].mean(axis=1)
        colours = DISPLACEMENTS(0.5 + 0.5 * outward / max(reach or np.abs(outward).max(), 1e-12))
        if turning:
            axes.plot_trisurf(*end.T, triangles=faces, linewidth=0).set_facecolor(colours)
        else:
            _draw_surface(axes, end @ marks.views(analysis)[view].T, faces, colours)
    else:
        _draw_lines(axes, list(np.stack([start, end], axis=1) @ turn.T), color=_INK, linewidth=0.7)
        _draw_shape(axes, analysis, start @ turn.T, _GREY, 0.6)
        _draw_shape(axes, analysis, end @ turn.T, _ACCENT)
    return _frame_shape(axes)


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
    return marks.colourings(analysis)[by == "class" and analysis.groups is not None]


def legend_texts(colouring: marks.Colouring) -> list[str]:
    """The title and the labels, wrapped; none where there is one label, or too many to read."""
    shown = 1 < len(colouring.labels) <= _MOST_LEGEND_ENTRIES
    return [textwrap.fill(text, 36) for text in (colouring.title, *colouring.labels) if shown]


def _scatter(axes: Axes, points: Array, colouring: marks.Colouring) -> list[tuple[Array, str]]:
    """Draw (m, 2) points under a legend. Gives each label's points and colour."""
    members, size = np.array(colouring.members), 3 if len(points) > _CROWD else 16
    groups = [(points[members == place], colour) for place, (colour, _) in enumerate(colouring.styles)]
    dots = [
        axes.scatter(some[:, 0], some[:, 1], s=size, c=colour, marker=_MARKERS[corners], lw=0)
        for (some, colour), (_, corners) in zip(groups, colouring.styles)
    ]
    if legend_texts(colouring):
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left", "frameon": False}
        title, *labels = legend_texts(colouring)
        legend = axes.legend(dots, labels, title=title, markerscale=(16 / size) ** 0.5, **place)
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
    axes.locator_params(nbins=6)
    axes.spines[["top", "right"]].set_visible(False)
    return groups


def _hull(points: Array) -> Array:
    """The corners of the convex hull of (m, 2) points, or the points if it has no area."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        return points[ConvexHull(points).vertices]
    except QhullError:
        return points


def _draw_surface(axes: Axes, points: Array, faces: Array, colours: Array) -> None:
    """Far triangles first, each shaded by how squarely it faces the viewer, who looks down z."""
    order, facing = points[faces, 2].sum(axis=1).argsort(), unit(face_normals(points, faces))[:, 2:]
    shaded = (colours[:, :3] * (0.5 + np.where(facing > 0, 0.5, -0.15) * facing))[order]
    triangles = list(points[faces[order], :2])
    axes.add_collection(PolyCollection(triangles, color=shaded, linewidth=0.15, rasterized=True))
    axes.autoscale_view()


def _draw_lines(axes: Any, lines: list[Array], **style: Any) -> None:
    """One artist for them all, with NaN to lift the pen."""
    if lines:
        axes.plot(*np.vstack([part for line in lines for part in (line, line[:1] * np.nan)]).T, **style)


def _draw_shape(axes: Any, analysis: Analysis, shape: Array, colour: str, weight: float = 1.0) -> None:
    _draw_lines(axes, list(shape[analysis.wireframe]), color=colour, linewidth=1.2 * weight)
    axes.plot(*shape.T, "o", color=colour, markersize=weight * np.clip(22 / np.sqrt(len(shape)), 1, 4), mew=0)


def _frame_shape(axes: Any) -> Axes:
    axes.set_aspect("equal")
    if axes.name == "3d":
        axes.set(xlabel="x", ylabel="y", zlabel="z", xticklabels=[], yticklabels=[], zticklabels=[])
    else:
        axes.set_axis_off()
    return axes
