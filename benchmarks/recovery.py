"""The share of a known change of shape that the fits keep.

    python benchmarks/recovery.py DATA [DATASET...]

Each of ten test images is bent so that its landmarks take another specimen's shape. A model of 10 labels searches it
before and after, and the move of its points is projected onto the true one. The figure is the median over the images.
"""

import sys
from pathlib import Path

import numpy as np
import PIL.Image
from datasets import Dataset, row, table
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import map_coordinates

from fewmark.geometry.pose import fit_pose
from fewmark.geometry.spreading import bounds, far_apart

IMAGES, KNOTS = 10, 20


def bent(pixels, before, after):
    """The (y, x, 3) picture, with the points `before` carried to `after` by a thin-plate spline."""
    places = np.indices(pixels.shape[:2])[::-1].reshape(2, -1).T
    sources = RBFInterpolator(after, before)(places).T[::-1].reshape(2, *pixels.shape[:2])
    return np.dstack([map_coordinates(plane, sources, order=1, mode="nearest") for plane in pixels.transpose(2, 0, 1)])


def kept(locator, specimen, other):
    knots, pixels = far_apart(specimen.points, KNOTS), np.asarray(PIL.Image.open(specimen.image).convert("RGB"))
    before, after = specimen.points[knots], fit_pose(other.points, specimen.points)(other.points)[knots]
    found = [locator.locate(one, box=bounds(specimen.points)).guess for one in (pixels, bent(pixels, before, after))]
    return np.vdot((found[1] - found[0])[knots], after - before) / np.sum((after - before) ** 2)


def main(folder, *names):
    table("Dataset", "Kept")
    for name in names or ("flywing", "imm-hands", "imm-frontal", "ceph", "cichlids"):
        data = Dataset(Path(folder, name))
        test = data.test[:IMAGES]
        shares = [kept(data.locator(10), one, test[number - IMAGES // 2]) for number, one in enumerate(test)]
        row(name, f"{np.median(shares):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
