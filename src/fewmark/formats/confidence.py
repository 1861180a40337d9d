"""What a file says of each point: how sure a tracker was, or whether it was labelled at all."""

import numpy as np

from fewmark.arrays import Array
from fewmark.data.specimen import Source
from fewmark.formats.text import LabelFile
from fewmark.wording import counted

# By a column's title, the value below which a point is missing. DeepLabCut's own default is 0.6, and SLEAP's 0.2.
CUTOFFS = {"likelihood": 0.6} | dict.fromkeys(("score", "confidence", "conf", "visibility", "visible", "v"), 0.2)
_FLAGS = ("visibility", "visible", "v")

Sources = list[tuple[Source, ...] | None]


def judged(file: LabelFile, shapes: Array, values: Array, title: str) -> tuple[Array, Sources]:
    """(m, n, d) `shapes` less the points that their (m, n) `values` rule out, and each specimen's sources.

    Whole numbers under a title such as "visibility" are a person's flags. A NaN also means that a person placed it.
    """
    are_flags = title in _FLAGS and not (values % 1 > 0).any()
    if title == "score":  # SLEAP gives a person's instance no scores, or only zeros
        values = np.where(np.nan_to_num(values).any(axis=1, keepdims=True), values, np.nan)
    low = values < CUTOFFS[title]
    if not are_flags and (dropped := int(np.count_nonzero(low & ~np.isnan(shapes[..., 0])))):
        file.note(f"took {counted(dropped, 'point')} with a {title} below {CUTOFFS[title]} as missing.")
    predicted: tuple[Source, ...] = ("predicted",) * shapes.shape[1]
    by_hand = np.logical_or(np.isnan(values).all(axis=1), are_flags)
    return np.where(low[..., None], np.nan, shapes), [None if placed else predicted for placed in by_hand.tolist()]
