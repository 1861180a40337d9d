"""The papers' synthetic shapes, and a face drawn from arcs."""

import numpy as np

SQUARE = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])


def polygon(corners, per_side=4):
    """The corners, with `per_side - 1` points evenly along each side."""
    steps = np.arange(per_side)[:, None] / per_side
    return np.concatenate([start + steps * (end - start) for start, end in zip(corners, np.roll(corners, -1, axis=0))])


def rectangle(aspect, per_side=4):
    return polygon(SQUARE * [1, aspect], per_side)


def triangle_in_square(angle, radius=0.5):
    """28 points: 16 round the square, then 12 round the triangle."""
    turns = angle + np.arange(3) * 2 * np.pi / 3
    return np.concatenate([polygon(SQUARE), polygon(radius * np.column_stack([np.cos(turns), np.sin(turns)]))])


def triangles(count, rng, noise=0.01):
    shapes = np.array([triangle_in_square(angle) for angle in rng.uniform(0, 2 * np.pi, count)])
    return shapes + noise * rng.normal(size=shapes.shape)


def triangle_radius(shape):
    """As a share of the square's half side."""
    corners, square = shape[16::4], shape[:16:4]
    return np.sqrt(2 * corners.var(axis=0).sum() / square.var(axis=0).sum())


def face(smile):
    """(n, 2) points with y down, and the lines through them. `smile` runs from 0 to 1."""
    across, around = np.linspace(-1, 1, 7), np.linspace(0, 2 * np.pi, 12, endpoint=False)
    jaw = np.linspace(-0.15, np.pi + 0.15, 15)
    cos, sin = np.cos(around), np.sin(around)
    lips = 0.56 + (0.06 + 0.05 * smile) * sin + 0.13 * smile * (0.5 - cos**2)
    parts = [
        (np.cos(jaw) * 0.85, np.sin(jaw) * (1.25 + 0.05 * smile) - 0.2, False),
        (0.15 * across, 0.25 - 0.14 * across**4, False),
        ((0.28 + 0.1 * smile) * cos, lips, True),
        *((side + 0.2 * across, -0.5 + 0.07 * across**2, False) for side in (-0.38, 0.38)),
        *((side + 0.15 * cos, -0.27 + (0.07 - 0.02 * smile) * sin, True) for side in (-0.38, 0.38)),
    ]
    firsts = np.cumsum([0, *(len(x) for x, _, _ in parts)])
    lines = [[*range(first, first + len(x)), *[first] * closed] for first, (x, _, closed) in zip(firsts, parts)]
    return np.concatenate([np.column_stack(part[:2]) for part in parts]), lines


def stem(rng):
    """(32, 2) points round a section like the brain stem's, which has two lobes or none, and whether it has."""
    lobed = rng.random() < 0.5
    angles = np.arange(32) * 2 * np.pi / 32
    front = angles - 1.5 * np.pi
    lobes = np.exp(-((np.abs(front) - 0.7) ** 2) / 0.12) - np.exp(-(front**2) / 0.08)
    ripples = np.array([np.cos(2 * angles), np.sin(2 * angles), np.cos(3 * angles), np.sin(3 * angles)])
    radii = 1 + 0.125 * np.sin(3 * angles) + (0.28 * lobed + 0.015 * rng.normal()) * lobes
    radii += rng.normal(0, [0.025, 0.015, 0.01, 0.01]) @ ripples
    return radii[:, None] * np.column_stack([1.15 * np.cos(angles), np.sin(angles)]), lobed
