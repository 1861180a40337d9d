"""The geometry of a made-up leaf: toothed, lopsided, with three veins on one side and four on the other."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fewmark.arrays import Array
from fewmark.data.scheme import Curve, Scheme

SCHEME = Scheme(
    names=(
        *("stalk", "base", "tip"),
        *(f"fork{number}" for number in range(1, 8)),
        *(f"tooth{number}" for number in range(1, 8)),
    ),
    curves=(Curve((0, 1, *range(3, 10), 2)), Curve((1, 10, 12, 14, 16, 2, 15, 13, 11), closed=True)),
)

# The midrib runs along x from the base at 0 to the tip at 1. The veins leave it to either side in turn.
_FORKS = np.array([0.09, 0.19, 0.28, 0.39, 0.49, 0.60, 0.69])
_TEETH = np.array([(0.17, 0.30), (0.37, -0.28), (0.44, 0.36), (0.63, -0.25), (0.67, 0.28), (0.83, -0.14), (0.85, 0.16)])
_STALK, _BASE, _TIP = np.array([(-0.2, -0.03), (0.0, 0.0), (1.0, 0.0)])


@dataclass(frozen=True, eq=False)
class Leaf:
    """Every part is (k, 2). A leaf starts about 1 long, round the origin, with its tip towards +x."""

    points: Array
    outline: Array
    veins: tuple[Array, ...]
    """Polygons: the stalk with the midrib, then the side veins."""
    veinlets: tuple[Array, ...]
    """Lines."""

    def moved(self, move: Callable[[Array], Array]) -> "Leaf":
        return Leaf(move(self.points), move(self.outline), (*map(move, self.veins),), (*map(move, self.veinlets),))


def grow_leaf(rng: np.random.Generator, breadth: float = 1) -> Leaf:
    """A leaf of random breadth, taper, sweep of the veins and bend. `breadth` is its population's mean."""
    along = _FORKS + rng.normal(0, 0.012) + rng.normal(0, 0.009, 7)
    forks = np.column_stack([along, np.zeros(7)])
    teeth = _TEETH + rng.normal(0, 0.009, (7, 2))
    teeth[:, 0] += along - _FORKS + rng.normal(0, 0.06) * np.abs(teeth[:, 1])
    teeth[:, 1] *= rng.normal(breadth, 0.08) + rng.normal(0, 0.16) * (teeth[:, 0] - 0.5)
    stalk = _STALK + rng.normal(0, 0.012, 2)
    sides = [_arc(fork, tooth, 0.08 * np.sign(tooth[1])) for fork, tooth in zip(forks, teeth)]
    midrib = np.vstack([_arc(stalk, _BASE, 0.05)[:-1], np.linspace(_BASE, _TIP, 24)])
    flat = Leaf(
        points=np.vstack([stalk, _BASE, _TIP, forks, teeth]),
        outline=_margin(teeth, depth=rng.uniform(0.25, 0.45)),
        veins=(_tapered(midrib, 0.013), *(_tapered(side, 0.005) for side in sides)),
        veinlets=tuple(line for side in sides for line in _veinlets(side, rng)),
    )
    bend, wave = rng.normal(0.22, 0.16), rng.normal(0, 0.01)
    return flat.moved(lambda points: _bent(points, bend, wave))


def _arc(start: Array, end: Array, bulge: float) -> Array:
    """A parabola between two points that stands `bulge` of their distance off the straight line."""
    t = np.linspace(0, 1, 13)[:, None]
    return start + t * (end - start) + 4 * bulge * t * (1 - t) * _normal(end - start)


def _normal(vectors: Array) -> Array:
    return vectors[..., ::-1] * (-1, 1)


def _margin(teeth: Array, depth: float) -> Array:
    """From each tooth the margin dips into a notch, and swells out again to the next."""
    halves = []
    for side, sign in ((teeth[0::2], 1), (teeth[1::2], -1)):
        arcs = [_arc(_BASE, side[0], 0.17 * sign)]
        for tooth, following in pairwise([*side, _TIP]):
            step = following - tooth
            notch = tooth + 0.2 * step - 0.6 * depth * sign * _normal(step)
            arcs += [_arc(tooth, notch, 0.08 * sign), _arc(notch, following, 0.1 * sign)]
        halves.append(np.vstack(arcs))
    return np.vstack([halves[0], halves[1][::-1]])


def _tapered(line: Array, half_width: float) -> Array:
    normals = _normal(np.gradient(line, axis=0))
    offsets = normals * (np.linspace(half_width, 0.0003, len(line)) / np.linalg.norm(normals, axis=1))[:, None]
    return np.vstack([line + offsets, (line - offsets)[::-1]])


def _veinlets(vein: Array, rng: np.random.Generator) -> Array:
    """(9, 3, 2) short crooked lines that branch forward off a vein."""
    roots, heading = vein[2:11], vein[3:12] - vein[2:11]
    steps = heading + _normal(heading) * (1.4 * (-1) ** np.arange(9))[:, None]
    return roots[:, None] + np.arange(3)[:, None] * (0.8 * steps[:, None] + rng.normal(0, 0.005, (9, 3, 2)))


def _bent(points: Array, bend: float, wave: float) -> Array:
    x, y = points[:, 0] - 0.4, points[:, 1]
    return np.column_stack([x * (1 - bend * y), y + bend * x**2 / 2 + wave * np.sin(6 * x) - 0.04]) / 1.2
