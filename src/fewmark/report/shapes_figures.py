"""An analysis as figures for a paper, in SVG and PDF, with text that stays text."""

import textwrap
from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from fewmark.analysis import Analysis
from fewmark.arrays import AnyPath, Array
from fewmark.files import replacing
from fewmark.report import plots
from fewmark.report import shapes_marks as marks

_COLUMN, _TALLEST = 3.5, 7.0
"""The width of a journal's column, and the height that the drawings on a page may take, in inches."""
_MOST_PAIRED_GROUPS, _MOST_GROUPS = 4, 12
_TITLE_WIDTH = 55
_VISIBLE_CHANGE = 0.1
"""A Procrustes distance that the eye reads easily. Smaller differences between groups are magnified."""
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "svg.fonttype": "none",
    "svg.hashsalt": "fewmark",
    "pdf.fonttype": 42,
}
_EAST_ASIAN_FONTS = {"Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Arial Unicode MS", "Noto Sans CJK JP"}
_UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


class Change(NamedTuple):
    """One shape, to be drawn against another."""

    title: str
    start: Array
    end: Array


def write_figures(analysis: Analysis, folder: AnyPath) -> list[Path]:
    """Write those of `FIGURES` that apply into `folder`."""
    paths = []
    fonts = ["DejaVu Sans", *sorted(_EAST_ASIAN_FONTS.intersection(font_manager.get_font_names()))]
    with matplotlib.rc_context(_STYLE | {"font.family": fonts}):
        for name, build in FIGURES.items():
            if figure := build(analysis):
                figure.draw_without_rendering()
                figure.set_layout_engine("none")  # once is enough for both formats
                for ending, metadata in _UNDATED.items():
                    paths.append(Path(folder) / (name + ending))
                    with replacing(paths[-1]) as scratch:
                        figure.savefig(scratch, dpi=300, metadata=metadata)
    return paths


def _scores(analysis: Analysis) -> Figure | None:
    if len(analysis.components.variances) < 2:
        return None
    figure = _scatter_figure(analysis)
    plots.plot_scores(analysis, ax=figure.add_subplot())
    return figure


def _allometry(analysis: Analysis) -> Figure | None:
    if analysis.allometry is None:
        return None
    figure = _scatter_figure(analysis)
    plots.plot_allometry(analysis, ax=figure.add_subplot())
    return figure


def _scatter_figure(analysis: Analysis) -> Figure:
    """With room for the legend."""
    lines = [line for text in plots.legend_texts(marks.colourings(analysis)[0]) for line in text.splitlines()]
    legend = max((0.6 + 0.065 * len(line) for line in lines), default=0)
    return Figure((_COLUMN + legend, max(3.2, 0.5 + 0.17 * len(lines))), layout="constrained")


def _modes(analysis: Analysis) -> Figure:
    components = analysis.components
    changes = [
        Change(marks.mode_title(analysis, mode, sd), components.mean, components.shape_at(mode, sd))
        for mode in range(components.leading)
        for sd in (-2, 2)
    ]
    return _panels(analysis, changes)


def _differences(analysis: Analysis) -> Figure | None:
    """Between each pair of a few groups, or else from the mean of all to each."""
    means = analysis.group_means
    if not means or not 1 < len(means.labels) <= _MOST_GROUPS:
        return None
    groups = list(zip(means.labels, means.shapes))
    pairs = [(("the mean", analysis.components.mean), group) for group in groups]
    if len(groups) <= _MOST_PAIRED_GROUPS:
        pairs = list(combinations(groups, 2))
    return _magnified(analysis, [Change(f"From {a} to {b}", start, end) for (a, start), (b, end) in pairs])


def _asymmetry(analysis: Analysis) -> Figure | None:
    if not (symmetry := analysis.symmetry):
        return None
    return _magnified(analysis, [Change("Directional asymmetry", symmetry.mean, symmetry.mean + symmetry.directional)])


def _magnified(analysis: Analysis, changes: Sequence[Change]) -> Figure:
    largest = max(np.linalg.norm(change.end - change.start) for change in changes)
    factor = max((factor for factor in (2, 3, 5, 10, 20) if factor * largest <= _VISIBLE_CHANGE), default=1)
    said = f", magnified {factor} times" * (factor > 1)
    shown = [Change(title + said, start, start + factor * (end - start)) for title, start, end in changes]
    return _panels(analysis, shown, factor)


def _panels(analysis: Analysis, changes: Sequence[Change], magnified: int = 1) -> Figure:
    """Two changes to a row, all at one scale. A solid is seen from two sides."""
    views, normals = marks.views(analysis), marks.normals(analysis)
    extents = [marks.warped_grid(start, end)[0] if len(views) == 1 else [*start, *end] for _, start, end in changes]
    drawn = np.concatenate(extents) @ np.array(views)[:, :2].mT
    middles, reach = (drawn.min(axis=1) + drawn.max(axis=1)) / 2, 0.53 * np.ptp(drawn, axis=1).max(axis=0)
    columns, rows = min(len(changes), 2), -(-len(changes) // 2)
    titles = [textwrap.fill(change.title, _TITLE_WIDTH) for change in changes]
    lines = max(title.count("\n") + 2 for title in titles)
    height = min(_COLUMN / len(views) * reach[1] / reach[0], 2.4, _TALLEST / rows) + 0.15 * lines
    figure = Figure((columns * _COLUMN, rows * height + 0.55 * normals.any()), layout="constrained")
    grid = figure.add_gridspec(rows, columns * len(views))
    farthest = max(np.abs(np.vecdot(change.end - change.start, normals)).max() for change in changes)
    for place, (_, start, end) in enumerate(changes):
        for side, (low, high) in enumerate(zip(middles - reach, middles + reach)):
            axes = figure.add_subplot(grid[place * len(views) + side])
            plots.plot_change(analysis, start, end, view=side, reach=farthest, ax=axes)
            axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
            axes.set_title("" if side else titles[place], loc="left" if len(views) > 1 else "center", parse_math=False)
    if normals.any():
        key = ScalarMappable(CenteredNorm(halfrange=analysis.sizes.mean * farthest / magnified), plots.DISPLACEMENTS)
        bar = figure.colorbar(key, ax=figure.axes, location="bottom", fraction=0.1 / figure.get_figheight(), pad=0.01)
        bar.set_label(f"Outward displacement ({analysis.sizes.unit})", parse_math=False)
    return figure


FIGURES: dict[str, Callable[[Analysis], Figure | None]] = {
    "scores": _scores,
    "modes": _modes,
    "groups": _differences,
    "allometry": _allometry,
    "asymmetry": _asymmetry,
}
FIGURE_FILES = tuple(name + ending for name in FIGURES for ending in _UNDATED)
