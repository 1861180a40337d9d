"""Photographs of leaves that never grew, with their true landmarks."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from fewmark.arrays import Array
from fewmark.demo.anatomy import SCHEME, Leaf, grow_leaf
from fewmark.files import replacing

__all__ = ["SCHEME", "draw_leaf", "draw_tray", "save_photograph"]

_FINE = 3
"""Shapes are drawn this many times too large and then shrunk, for smooth edges."""


def draw_leaf(
    rng: np.random.Generator,
    *,
    size: int = 256,
    angle: float | None = None,
    scale: float | None = None,
    mirrored: bool = False,
    colour: bool = False,
    breadth: float = 1,
) -> tuple[Array, Array]:
    """One leaf: (size, size) uint8 pixels, or (size, size, 3) in `colour`, and its (17, 2) landmarks.

    angle: degrees clockwise from tip-up; by default random within 20.
    scale: at 1 the leaf is 0.75 of `size` long; by default random within 12% of that.
    breadth: the mean of its population; single leaves differ from that by about 0.08.
    The same state of `rng` gives the same leaf, whatever the other arguments.
    """
    leaf = _posed(rng, grow_leaf(rng, breadth), size, np.zeros(2), angle, scale, mirrored)
    return _photograph(rng, [leaf], (size, size), size, colour), leaf.points


def draw_tray(
    rng: np.random.Generator, count: int, *, size: int = 256, angle: float | None = None, colour: bool = False
) -> tuple[Array, Array]:
    """`count` leaves, each as large as `draw_leaf` makes it, on 2 x 2 or more cells: pixels and (count, 17, 2)."""
    across = max(2, math.ceil(math.sqrt(count)))
    corners = [size * np.array(divmod(cell, across)) for cell in rng.permutation(across**2)[:count]]
    leaves = [_posed(rng, grow_leaf(rng), size, corner, angle, None, False) for corner in corners]
    points = np.array([leaf.points for leaf in leaves]).reshape(count, len(SCHEME.names), 2)
    return _photograph(rng, leaves, (across * size, across * size), size, colour), points


def save_photograph(pixels: Array, path: Path) -> None:
    with replacing(path) as scratch:
        Image.fromarray(pixels).save(scratch, quality=90)


def _posed(
    rng: np.random.Generator,
    leaf: Leaf,
    size: int,
    corner: Array,
    angle: float | None,
    scale: float | None,
    mirrored: bool,
) -> Leaf:
    any_angle, any_scale = rng.uniform(-20, 20), rng.uniform(0.88, 1.12)
    turn = math.radians((any_angle if angle is None else angle) - 90)
    axes = np.array([(math.cos(turn), math.sin(turn)), (-math.sin(turn), math.cos(turn))])
    axes *= 0.75 * size * (any_scale if scale is None else scale) * np.array([[1], [-1 if mirrored else 1]])
    centre = corner + size * rng.uniform(0.44, 0.56, 2)
    return leaf.moved(lambda points: points @ axes + centre)


def _photograph(
    rng: np.random.Generator, leaves: list[Leaf], extent: tuple[int, int], size: int, colour: bool
) -> Array:
    """Lay the leaves on littered paper, light them unevenly and add a camera's noise."""
    blades = _stencil(extent, polygons=[leaf.outline for leaf in leaves])
    veins = _stencil(extent, polygons=[vein for leaf in leaves for vein in leaf.veins])
    veinlets = _stencil(extent, lines=[line for leaf in leaves for line in leaf.veinlets])
    shadow = blades.filter(ImageFilter.GaussianBlur(size / 70)).rotate(0, translate=(size // 70, size // 50))
    green = rng.uniform((45, 95, 30), (105, 125, 55))

    scene = Image.new("RGB", extent, _ink(rng.uniform(185, 225) * rng.uniform((1, 0.96, 0.85), (1.03, 1, 0.97))))
    scene.paste(_ink(rng.uniform(0.7, 1.3) * np.array([120, 92, 62])), mask=_litter(rng, extent, size))
    scene.paste((40, 36, 30), mask=shadow.point(lambda value: value * 0.4))
    scene.paste(_ink(green), mask=blades)
    scene.paste(_ink(green + 24), mask=Image.composite(veinlets, blades, blades))
    scene.paste(_ink(0.6 * green + (115, 95, 60)), mask=veins)

    light = rng.uniform(0.82, 1.05) * (1 + 0.09 * _clouds(rng, extent, size / 2))
    light *= 1 + (0.015 + np.asarray(blades, np.float32) / 255 * 0.04) * _clouds(rng, extent, size / 36)
    noise = rng.uniform(2, 5) * rng.standard_normal(light.shape, np.float32)
    if colour:
        light, noise = light[..., None], noise[..., None]
    return np.clip(np.asarray(scene if colour else scene.convert("L")) * light + noise, 0, 255).astype(np.uint8)


def _stencil(extent: tuple[int, int], polygons: Iterable[Array] = (), lines: Iterable[Array] = ()) -> Image.Image:
    canvas = Image.new("L", (extent[0] * _FINE, extent[1] * _FINE))
    pen = ImageDraw.Draw(canvas)
    for polygon in polygons:
        pen.polygon(((polygon + 0.5) * _FINE).ravel().tolist(), fill=255)
    for line in lines:
        pen.line(((line + 0.5) * _FINE).ravel().tolist(), fill=255, width=2)
    return canvas.reduce(_FINE)


def _litter(rng: np.random.Generator, extent: tuple[int, int], size: int) -> Image.Image:
    """Crumbs of soil and bits of straw."""
    cells = extent[0] * extent[1] // size**2
    turns = np.linspace(0, 2 * np.pi, 7, endpoint=False)
    ring = np.column_stack([np.cos(turns), np.sin(turns)])
    radii = size * rng.exponential(0.006, (18 * cells, 1, 1)) * rng.uniform(0.6, 1.3, (18 * cells, 7, 1))
    crumbs = rng.uniform(0, extent, (18 * cells, 1, 2)) + radii * ring
    steps = size * (rng.normal(0, 0.03, (5 * cells, 1, 2)) + rng.normal(0, 0.006, (5 * cells, 6, 2)))
    return _stencil(extent, crumbs, rng.uniform(0, extent, (5 * cells, 1, 2)) + steps.cumsum(axis=1))


def _clouds(rng: np.random.Generator, extent: tuple[int, int], grain: float) -> Array:
    """Smooth noise of about unit spread, with blotches `grain` pixels across."""
    coarse = rng.standard_normal((round(extent[1] / grain) + 1, round(extent[0] / grain) + 1), np.float32)
    return np.asarray(Image.fromarray(coarse).resize(extent, Image.Resampling.BICUBIC))


def _ink(colour: Array) -> tuple[int, ...]:
    return tuple(int(channel) for channel in colour)
