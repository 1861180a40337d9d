"""The report of a shape analysis: one page that loads nothing from outside."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np

from fewmark.analysis import Analysis
from fewmark.analysis.projection import MOST_LEADING
from fewmark.arrays import AnyPath, Array
from fewmark.data.matching import listed
from fewmark.report import shapes_marks as marks
from fewmark.report.page import write_page

_MOST_TABLED_GROUPS = 12


def write_report(analysis: Analysis, path: AnyPath, inputs: Sequence[str] = (), models: Sequence[str] = ()) -> None:
    """The aligned cloud, a scree plot, the scores over their density, and a slider for each leading mode.

    inputs, models: the names of the files analysed, and of the models that located their points.
    """
    percentages = analysis.components.percentages
    count = min(MOST_LEADING, len(percentages))
    warnings, means = analysis.warnings(), analysis.group_means
    rows = [None] * (len(warnings) - len(analysis.suspects)) + [suspect.index for suspect in analysis.suspects]
    write_page(
        "shapes.html",
        path,
        inputs=listed(inputs),
        models=listed(models),
        summary=analysis.summary(),
        warnings=list(zip(warnings, rows)),
        test=analysis.describe_test(),
        anova=analysis.anova.cells() if analysis.anova else None,
        means=means if means and 1 < len(means.labels) <= _MOST_TABLED_GROUPS else None,
        group_title=analysis.group_title,
        unit=analysis.sizes.unit,
        solid=analysis.mean.shape[1] == 3,
        percentages=percentages.tolist(),
        enough=np.searchsorted(np.cumsum(percentages), 95) + 1,
        mode_count=count,
        shares=marks.CONTOUR_SHARES,
        data=_shapes(analysis, count) | _scores(analysis, count),
    )


def _shapes(analysis: Analysis, count: int) -> dict[str, Any]:
    components, rows = analysis.components, marks.cloud_rows(analysis)
    steps = components.modes[:count] * np.sqrt(components.variances[:count, None, None])
    cloud = analysis.coordinates[rows]
    grid = _grid(components.mean, steps) if components.mean.shape[1] == 2 else None
    outline, moves = (grid["nodes"], grid["modes"]) if grid else (components.mean, steps)
    return {
        "landmarks": analysis.scheme.names,
        "mean": components.mean.round(5),
        "modes": steps.round(6),
        "wireframe": analysis.wireframe,
        "faces": marks.faces(analysis),
        "outward": np.vecdot(steps, marks.normals(analysis)).round(6) if analysis.scheme.surfaces else None,
        "displacementColours": marks.DISPLACEMENT_COLOURS,
        "size": analysis.sizes.mean,
        "grid": grid,
        "cloud": {"rows": rows, "shapes": cloud.round(4)},
        "turn": marks.views(analysis)[0],
        "windows": {"cloud": _window(cloud), "mode": _window(outline + 3 * np.concatenate([moves, -moves]))},
    }


def _grid(mean: Array, steps: Array) -> dict[str, Any]:
    """A spline is linear in its target, so the page only adds up each mode's displacement of the nodes."""
    nodes, lines = marks.grid_over(mean)
    moves = marks.warped_grid(mean, mean + steps)[0] - nodes
    return {"nodes": nodes.round(5), "lines": lines, "modes": moves.round(6)}


def _window(shapes: Array) -> dict[str, Array]:
    """The middle of the view, and how far it must see to the side and upwards. A solid may be turned any way."""
    low, high = shapes.min(axis=(0, 1)), shapes.max(axis=(0, 1))
    centre = (low + high) / 2
    reach = high - centre if len(centre) == 2 else np.full(2, np.linalg.norm(shapes - centre, axis=2).max())
    return {"centre": centre, "reach": reach}


def _scores(analysis: Analysis, count: int) -> dict[str, Any]:
    scores, deviations = analysis.components.scores, np.sqrt(analysis.components.variances[:count])
    digits = 3 - int(np.log10(deviations[-1]))
    return {
        "names": analysis.names,
        "suspects": sorted({suspect.index for suspect in analysis.suspects}),
        "doubtful": np.flatnonzero(analysis.doubtful),
        "scores": scores[:, :count].T.round(digits),
        "deviations": deviations,
        "titles": [marks.axis_title(analysis, mode) for mode in range(count)],
        "colourings": [asdict(colouring) for colouring in marks.colourings(analysis)],
        "contours": {
            f"{across},{up}": [line.round(digits) for line in marks.density_contours(scores[:, [across, up]])]
            for across, up in combinations(range(count), 2)
        },
    }
