"""The last step in 2-D: the template's points take their places on the specimen's curves, in order."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fewmark.arrays import Array
from fewmark.correspondence.boundary import Boundary, Part
from fewmark.geometry.boundary import along, curve_normals, signed_area, unit
from fewmark.geometry.deformation import solve

_MOST_NODES = 160
_PLACES = 6
"""Places on the specimen's curve for each node of the template's."""
_LONGEST_STEP = 4 * _PLACES
_SCHEDULES = ((0.6, 0.3), (2.5, 0.5))
"""The weight of direction against position in two matchings. The second lets a bump find its like far away."""
_TOLERANCES = (0.004, 0.002)
_GRIP = 0.05
_FINAL_WEIGHT = 0.15
_EVENNESS = 0.15
"""The cost of a step that is e times longer or shorter than the mean, against a turn of one radian."""
_HUGGING = 1.0
"""The weight on the squared gap between a chord and the arc that it cuts off."""


def settle(posed: Boundary, guess: Array, modes: Array, target: Boundary) -> Array:
    """(n, 2) points on `target`'s curves, starting from a guess; NaN for a curve that it lacks."""
    pairs = _pair_curves(replace(posed, points=guess), target)

    def follow(schedule: tuple[float, float]) -> tuple[float, Array]:
        """Match and warp by turns. The cost is the warp's, as `solve` defines it."""
        warped, normals = guess, np.zeros_like(guess)
        for turning, tolerance in zip(schedule, _TOLERANCES):
            points = _place_all(warped, pairs, target, turning, _HUGGING * (1 + 4 * turning**2))
            for ours, _ in pairs:
                normals[ours.vertices] = curve_normals(points, ours.vertices, ours.closed)
            known = np.isfinite(points[:, 0])
            coefficients = solve(modes[known], (points - posed.points)[known], normals[known], tolerance, _GRIP)
            warped = posed.points + modes @ coefficients
        gaps = (points - warped)[known]
        misfit = np.einsum("nd,nd->n", gaps, normals[known]) ** 2 + _GRIP * (gaps**2).sum(axis=1)
        return misfit.mean() + tolerance**2 * np.sum(coefficients**2), warped

    guess = min(map(follow, _SCHEDULES), key=lambda result: result[0])[1]
    # Chords cross only where they cut off much of a thin part.
    for hugging in _HUGGING * 10.0 ** np.arange(5):
        points = _place_all(guess, pairs, target, _FINAL_WEIGHT, hugging)
        if not crossings(Boundary(points, posed.parts)):
            break
    return points


def crossings(outline: Boundary) -> int:
    """How many pairs of segments of one curve cross each other."""
    total = 0
    for part in outline.parts:
        start, end = outline.points[part.faces].transpose(1, 0, 2)
        across = (end - start)[:, ::-1] * [1, -1]
        level = np.einsum("fd,fd->f", across, start)[:, None]
        slack = 1e-9 * np.einsum("fd,fd->f", across, across)[:, None] ** 2
        straddles = (across @ start.T - level) * (across @ end.T - level) < -slack
        total += int(np.count_nonzero(straddles & straddles.T)) // 2
    return total


def _pair_curves(template: Boundary, target: Boundary) -> list[tuple[Part, Part]]:
    """Curves of the same label and kind, paired so that their centres are nearest."""
    kinds, centres = [], []
    for boundary in (template, target):
        lines = [boundary.points[part.vertices] for part in boundary.parts]
        holes = [part.closed and signed_area(line) < 0 for part, line in zip(boundary.parts, lines)]
        kinds.append([(part.label, part.closed, hole) for part, hole in zip(boundary.parts, holes)])
        centres.append([[*line.mean(axis=0), line.std(axis=0).sum()] for line in lines])
    differ = cdist(*kinds) > 0
    ours, theirs = linear_sum_assignment(cdist(*centres) + 1e6 * differ)
    return [(template.parts[i], target.parts[j]) for i, j in zip(ours, theirs) if not differ[i, j]]


def _place_all(guess: Array, pairs: list[tuple[Part, Part]], target: Boundary, turning: float, hugging: float) -> Array:
    points = np.full(guess.shape, np.nan)
    for ours, theirs in pairs:
        points[ours.vertices] = _place(
            guess[ours.vertices], target.points[theirs.vertices], ours.closed, turning, hugging
        )
    return points


def _place(guess: Array, line: Array, closed: bool, turning: float, hugging: float) -> Array:
    """The points on `line`, in order, that lie nearest to `guess`, face as it does and are most evenly spread."""
    if not closed and np.linalg.norm(guess[[0, -1]] - line[[-1, 0]]) < np.linalg.norm(guess[[0, -1]] - line[[0, -1]]):
        line = line[::-1]
    count = min(len(guess), _MOST_NODES)
    nodes = np.rint(np.linspace(0, len(guess) - (not closed), count, endpoint=not closed)).astype(int)
    fractions = np.linspace(0, 1, _PLACES * count, endpoint=not closed)
    places = along(line, closed, fractions)
    misfit = cdist(guess[nodes], places, "sqeuclidean")
    misfit += turning**2 * cdist(
        _directions(guess[nodes], closed, 1), _directions(places, closed, _PLACES), "sqeuclidean"
    )
    steps = _step_costs(places, _EVENNESS * turning**2, hugging)
    if closed:
        loop = _cheapest_loop(misfit, steps) / len(places)
        return along(line, True, np.interp(np.arange(len(guess)), [*nodes, len(guess)], [*loop, loop[0] + 1]))
    path = _cheapest_path(misfit, steps, pinned=True)
    return along(line, False, np.interp(np.arange(len(guess)), nodes, fractions[path]))


def _directions(line: Array, closed: bool, reach: int) -> Array:
    ahead, behind = (
        line.take(np.arange(len(line)) + k, axis=0, mode="wrap" if closed else "clip") for k in (reach, -reach)
    )
    return unit(ahead - behind)


def _step_costs(places: Array, evenness: float, hugging: float) -> Array:
    """(p, s): the cost of arriving at each place by a step of _LONGEST_STEP down to 1."""
    lengths = np.arange(_LONGEST_STEP, 0, -1)
    behind = places[(np.arange(len(places))[:, None] - lengths) % len(places)] - places[:, None]
    chords = unit(behind)
    gaps = np.abs(behind @ (chords[..., ::-1] * [1, -1]).mT) * (lengths[:, None] < lengths)
    return evenness * np.log(lengths / _PLACES) ** 2 + hugging * (gaps**2).sum(axis=1) / _PLACES


def _cheapest_loop(misfit: Array, steps: Array) -> Array:
    """Rising places for a closed curve. A path with free ends fixes its middle node, and the loop is cut there."""
    count, places = misfit.shape
    middle = count // 2
    anchor = _cheapest_path(misfit, steps, pinned=False)[middle] % places
    rows, columns = (middle + np.arange(count + 1)) % count, (anchor + np.arange(places + 1)) % places
    path = anchor + _cheapest_path(misfit[np.ix_(rows, columns)], steps[columns], pinned=True)[:-1]
    return np.concatenate([path[count - middle :] - places, path[: count - middle]])


def _cheapest_path(misfit: Array, steps: Array, pinned: bool) -> Array:
    """A place for each node, by dynamic programming: from first place to last, or else anywhere round a loop."""
    count, places = misfit.shape
    totals = np.full((count, _LONGEST_STEP + places), np.inf, np.float32)
    totals[0, _LONGEST_STEP:] = np.where(np.arange(places) == 0, 0, np.inf) if pinned else misfit[0]
    windows, costs = sliding_window_view(totals, places, axis=1)[:, :-1], np.ascontiguousarray(steps.T, np.float32)
    for node in range(1, count):
        if not pinned:
            totals[node - 1, :_LONGEST_STEP] = totals[node - 1, -_LONGEST_STEP:]
        totals[node, _LONGEST_STEP:] = (windows[node - 1] + costs).min(axis=0) + misfit[node]
    path = [places - 1 if pinned else int(totals[-1, _LONGEST_STEP:].argmin())]
    for node in range(count - 2, -1, -1):
        place = path[-1] % places
        path.append(path[-1] - _LONGEST_STEP + int((windows[node, :, place] + costs[:, place]).argmin()))
    return np.array(path[::-1])
