"""Telling 2-D from 3-D in rows of coordinates that do not say which they are."""

import numpy as np

from fewmark.arrays import Array
from fewmark.formats.text import LabelFile

_CLEAR_RATIO = 20


def as_shapes(rows: Array, file: LabelFile, line: int, stated: int | None = None) -> Array:
    """(m, n, d) from (m, n d) rows of x1 y1 [z1] x2 ..."""
    width = rows.shape[1]
    stated = stated or file.dimensions
    possible = [d for d in ((stated,) if stated else (2, 3)) if width % d == 0]
    if not possible:
        raise file.error(
            line, f"{width} values a specimen do not make {stated or '2-D or 3'}-D points. Correct the count."
        )
    dimensions = possible[0] if len(possible) == 1 or width == 6 else _evident_dimensions(rows)
    if dimensions is None:
        raise file.error(
            line,
            f"{width} values a specimen could be {width // 2} points in 2-D or {width // 3} in 3-D. "
            "Say which with `fewmark convert --dimensions`, or in Python with `dimensions=`.",
        )
    return rows.reshape(len(rows), -1, dimensions)


def _evident_dimensions(rows: Array) -> int | None:
    """Aligned shapes are centred on each true axis. Raw ones lie anywhere, which moves a whole axis at once."""
    rows = rows[~np.isnan(rows).any(axis=1)]
    if not len(rows):
        return None
    offsets = {d: _offset(rows, d) for d in (2, 3)}
    shifts = {d: _offset(rows - rows.mean(axis=0) if len(rows) > 2 else rows, d) for d in (2, 3)}
    for d, other in ((2, 3), (3, 2)):
        if offsets[d] < 1e-4 * min(offsets[other], 1):
            return d
    for d, other in ((2, 3), (3, 2)):
        if shifts[d] > _CLEAR_RATIO * max(shifts[other], 1):
            return d
    return None


def _offset(rows: Array, dimensions: int) -> float:
    """The F ratio of the differences between axes to the scatter along them: about 1 if the axes are not real."""
    sixes = rows.reshape(len(rows), -1, 6)
    scatter = sixes.var(axis=1, ddof=1).mean()
    between = rows.reshape(len(rows), -1, dimensions).mean(axis=1).var(axis=1, ddof=1).mean()
    return float(between * rows.shape[1] / dimensions / max(scatter, 1e-100))
