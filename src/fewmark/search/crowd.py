"""Further specimens in an image, once one has been found."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from fewmark.arrays import Array
from fewmark.geometry.pose import Pose
from fewmark.image.pyramid import Pyramid
from fewmark.search import starts
from fewmark.search.plan import Searcher
from fewmark.search.race import RIVAL, Found, Referee
from fewmark.search.scan import Peak

_MOST_MISSES = 3
_FAINT = 0.45
"""Of the highest peak: where there is room for more specimens, peaks down to this are tried."""
_LEAST_SHARE = 0.7
"""Of the best specimen's score."""


def others(referee: Referee, pyramid: Pyramid, peaks: list[Peak], best: Found) -> Iterator[Found]:
    """Convincing specimens, clear of `best` and of each other, until a few places in a row have held none."""
    searcher, bars, taken = referee.searcher, referee.bars, [best.state.pose.shift]
    bar = max((bars.least + bars.convincing) / 2, _LEAST_SHARE * best.score)
    share = _FAINT if searcher.habits.has_room(referee.grid, best.state.pose.scale) else RIVAL
    peaks = [peak for peak in peaks if peak.response > share * peaks[0].response]
    centres = np.reshape([peak.pose.shift for peak in peaks], (-1, len(taken[0])))
    untried, misses = ~_on(searcher, best.state.pose, centres), 0
    while untried.any() and misses < _MOST_MISSES + len(taken) // 4:
        near = untried & _on(searcher, peaks[untried.argmax()].pose, centres, 0.5)
        found = referee.race_peaks(pyramid, list(compress(peaks, near)), starts.no_cost)
        found = referee.sided(pyramid, found, starts.no_cost)
        untried, misses, pose = untried & ~near, misses + 1, found.state.pose
        if found.score >= bar and referee.is_there(found) and not _on(searcher, pose, np.array(taken)).any():
            untried, misses = untried & ~_on(searcher, pose, centres), 0
            taken.append(pose.shift)
            yield found


def _on(searcher: Searcher, pose: Pose, centres: Array, share: float = 1.0) -> Array:
    """(k,) whether each centre is nearer than two thirds of the object's width along the line to it."""
    gaps = pose.inverse()(centres)
    squares = np.vecdot(gaps, gaps)
    close = squares < searcher.size**2
    close[close] = squares[close] <= share * 2 / 3 * np.ptp(gaps[close] @ searcher.outline.T, axis=1) + 1e-12
    return close
