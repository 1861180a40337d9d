"""The sliders table of geomorph and tpsUtil: each semilandmark between its two neighbours."""

from fewmark.arrays import AnyPath
from fewmark.data.scheme import Curve, Scheme
from fewmark.errors import FewmarkError
from fewmark.formats.tables import read_table
from fewmark.shape.naming import table_rows

_COLUMNS = ("before", "slide", "after")

Neighbours = dict[int, tuple[int, int]]


def read_sliders(path: AnyPath, scheme: Scheme) -> tuple[Curve, ...]:
    """The curves whose inner points are the table's semilandmarks.

    Its cells are landmarks' names or, where those are not numbers, positions counted from 1.
    """
    neighbours = _read_neighbours(path, scheme)
    curves, done = [], set[int]()
    for slider, (before, after) in neighbours.items():
        if slider not in done:
            onward = _walk(slider, after, neighbours)
            backward = [] if onward[-1] == slider else _walk(slider, before, neighbours)
            line = (*backward[::-1], slider, *onward)
            curves.append(Curve(line[:-1], closed=True) if line[0] == line[-1] else Curve(line))
            done.update(line[1:-1])
    return tuple(curves)


def _read_neighbours(path: AnyPath, scheme: Scheme) -> Neighbours:
    table = read_table(path, _COLUMNS)
    columns = [table.column(title) or 0 for title in _COLUMNS]
    cells = {table.at(index): [row[column] for column in columns] for index, row in enumerate(table.rows)}
    neighbours: Neighbours = {}
    for where, (before, slider, after) in zip(cells, table_rows(cells, scheme, path).tolist()):
        if len({before, slider, after}) < 3 or {*neighbours.setdefault(slider, (before, after))} != {before, after}:
            raise FewmarkError(f"{where}: landmark {cells[where][1]} must slide between two others, once. Correct it.")
    return neighbours


def _walk(start: int, step: int, neighbours: Neighbours) -> list[int]:
    """From `step` onwards, away from `start`, up to the first point that does not slide along the same line."""
    previous, path = start, [step]
    while path[-1] != start and previous in (pair := neighbours.get(path[-1], ())):
        previous, step = path[-1], sum(pair) - previous
        path.append(step)
    return path
