"""Synthetic scenes for tests of the search."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import affine_transform, gaussian_filter

from fewmark.demo.leaves import draw_leaf
from fewmark.geometry.pose import Pose, diagonal, rotation


def error(found, truth):
    """In % of the object's diagonal."""
    return 100 * np.linalg.norm(found - truth, axis=1).mean() / diagonal(truth)


def rough_box(points, rng):
    low, high = points.min(axis=0), points.max(axis=0)
    centre, half = (low + high) / 2 + rng.uniform(-0.08, 0.08, 2) * (high - low), (high - low) / 2
    return np.concatenate([centre - half, centre + half])


def leaves(count, seed, **options):
    rng = np.random.default_rng(seed)
    return [draw_leaf(rng, **options) for _ in range(count)]


def moved(pixels, degrees=0.0, scale=1.0, mirrored=False):
    """The image turned and scaled on a canvas that holds all of it, and the pose that its points follow."""
    matrix = scale * rotation(np.radians(degrees)) * [-1 if mirrored else 1, 1]
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (np.array(pixels.shape[::-1]) - 1) @ matrix.T
    pose = Pose(matrix, -corners.min(axis=0))
    back, source = pose.inverse(), gaussian_filter(pixels.astype("f"), max(0.5 / scale - 0.5, 0))
    shape = np.ceil(np.ptp(corners, axis=0)[::-1]).astype(int) + 1
    return affine_transform(source, back.matrix[::-1, ::-1], back.shift[::-1], shape, order=1, cval=source.mean()), pose


def teeth(rng, count=12):
    """A row of near-identical teeth, and three landmarks on each of the middle four."""
    canvas = Image.new("L", (1280, 480), 50)
    draw, period = ImageDraw.Draw(canvas), rng.uniform(76, 86)
    middle, points = np.array([640, 240]) + rng.uniform(-1, 1, 2) * [70, 40], []
    for number in np.arange(count) - (count - 1) / 2:
        x, y = middle + np.array([number * period, 0]) + rng.normal(0, 2, 2)
        half, tall = 0.4 * period + rng.normal(0, 1), 70 + rng.normal(0, 3)
        outline = [(x - half, y + 30), (x - half, y - 20), (x, y - tall), (x + half, y - 10), (x + half, y + 30)]
        draw.polygon([*outline, (x, y + 60)], fill=int(190 + rng.normal(0, 8)))
        if abs(number) < 2:
            points += outline[1:4]
    pixels = np.asarray(canvas.reduce(2), "f") + rng.normal(0, 6, (240, 640))
    return pixels, (np.array(points) + 0.5) / 2 - 0.5


def mask_face(rng):
    """A symmetric face with a little lopsidedness of its own, and its landmarks, left before right."""
    half = np.array([[45, -35], [20, -32], [30, 45], [75, 10], [12, 12]]) + rng.normal(0, 2, (5, 2))
    points = np.vstack([half * [-1, 1], half, [[0, 95], [0, 55]]]) + rng.normal(0, 1.2, (12, 2))
    points = points @ rotation(rng.uniform(-0.15, 0.15)).T + 128 + rng.uniform(-10, 10, 2)
    canvas = Image.new("L", (512, 512), 60)
    draw, at = ImageDraw.Draw(canvas), [tuple(2 * point + 0.5) for point in points]
    brow = tuple(2 * (points[3] + points[8] - points[10]))
    draw.polygon([at[3], at[10], at[8], brow], fill=180)
    for line in ([0, 1], [5, 6], [2, 11, 7], [4, 9]):
        draw.line([at[index] for index in line], fill=20, width=10)
    return np.asarray(canvas.reduce(2), "f") + rng.normal(0, 5, (256, 256)), points


def without(locator, **changes):
    """With mechanisms of its search switched off."""
    search = locator.patches.search

    def changed(settings):
        poses = {name: value for name, value in changes.items() if hasattr(settings.poses, name)}
        others = {name: value for name, value in changes.items() if name not in poses}
        return replace(settings, poses=replace(settings.poses, **poses), **others)

    settings = replace(changed(search.settings), fast=changed(search.settings.fast))
    return replace(locator, patches=locator.patches._replace(search=replace(search, settings=settings)))
