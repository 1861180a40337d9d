"""What the examples' figures share."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

FIGURES = Path(__file__).resolve().parents[1] / "docs" / "figures"
BLUE, ORANGE, GREY = "#1f6fb2", "#e07b1a", "#b4b4b4"


def panels(rows, columns, size=2.2):
    figure = Figure(figsize=(size * columns, size * rows + 0.2), layout="constrained")
    return figure, figure.subplots(rows, columns)


def loop(first, count):
    return [*range(first, first + count), first]


def draw(axes, shape, lines, colour=BLUE, dots=3):
    for line in lines:
        axes.plot(*shape[line].T, "o-", color=colour, markersize=dots, linewidth=1.1)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()


def draw_modes(row, model, lines, name, reach=0.15, dots=3):
    """One mode a panel, moved by `reach` of the shape's size to either side of the mean."""
    for number, (axes, mode) in enumerate(zip(row, model.modes), 1):
        draw(axes, model.mean - reach * mode, lines, ORANGE, dots)
        draw(axes, model.mean + reach * mode, lines, BLUE, dots)
        axes.set_title(f"{name}, mode {number}", fontsize=10)


def cosine(first, second):
    return abs(np.vdot(first, second)) / np.linalg.norm(first) / np.linalg.norm(second)


def save(figure, path):
    figure.savefig(path, dpi=90)
    print(f"Wrote {path}")
