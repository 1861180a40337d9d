"""Numbers as an evaluation states them."""

import math

import numpy as np

from fewmark.arrays import Array


def mean_found(values: Array) -> float:
    """The mean of the finite values; NaN if there are none."""
    found = values[np.isfinite(values)]
    return float(found.mean()) if found.size else np.nan


def figure(value: float) -> str:
    """Three significant figures, never with an exponent."""
    if not np.isfinite(value):
        return "-"
    return f"{value:z.{max(0, 2 - math.floor(math.log10(abs(value)))) if abs(value) > 1e-9 else 0}f}"


def amount(value: float, unit: str) -> str:
    return figure(value) if unit == "ratio" else f"{figure(value)} {unit}"
