"""What each mechanism of the patch search earns, found by switching it off. Only the pools' images are used.

python benchmarks/ablation.py DATA [--images 10]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from datasets import STANDARD, VARIED, Dataset, error, row, table, turned
from threadpoolctl import threadpool_limits

import fewmark

OFF = {
    "Nothing": {},
    "Starting from the expected pose": {"at_once": 0.0},
    "Several starts": {"starts": (1,), "breadth": 1},
    "More starts after a wide scan": {"breadth": 1},
    "Widening the scan": {"ranges": ((1,),)},
    "Asking a lead of a widened fit": {"lead": 0.0},
    "Trying the mirror image": {"reflect": False},
    "The surroundings' template": {"context": 0.0},
    "The cost of an unusual turn": {"turn_cost": 0.0},
    "The cost of an unseen hand": {"mirror_cost": 0.0},
    "The cost of an unusual place": {"place_cost": 0.0},
    "The cost of lying off the box": {"box_cost": 0.0},
}


def without(locator, changes):
    search = locator.patches.search
    poses = {name: value for name, value in changes.items() if hasattr(search.settings.poses, name)}
    others = {name: value for name, value in changes.items() if name not in poses}
    settings = replace(search.settings, poses=replace(search.settings.poses, **poses), **others)
    return replace(locator, patches=locator.patches._replace(search=replace(search, settings=settings)))


def cases(data, count):
    """A model of a few labels, and three lists of (image, box, truth): as they are, boxed, and turned and resized."""
    rng, labels = np.random.default_rng(0), min(5, len(data.pool) - 1)
    locator, others = fewmark.train(data.pool[:labels], pretrained=False), data.pool[: labels - 1 : -1][:count]
    plain, boxed, moved = [(one.image, None, one.points) for one in others], [], []
    for number, one in enumerate(others):
        low, high = np.nanmin(one.points, axis=0), np.nanmax(one.points, axis=0)
        boxed.append((one.image, np.array([low, high]) + rng.uniform(-0.08, 0.08, 2) * (high - low), one.points))
        if number < count / 2:
            mirrored = locator.patches.search.poses.mirror and number % 2
            pixels, truth = turned(one, rng.uniform(0, 360), mirrored, rng.uniform(0.6, 1))
            moved.append((pixels, None, truth))
    return locator, (plain, boxed, moved)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=10)
    asked = parser.parse_args()
    groups = [[cases(Dataset(asked.data / name), asked.images) for name in names] for names in (STANDARD, VARIED)]
    table("Switched off", "Standard", "boxed", "turned", "Varied", "boxed", "turned", "Standard, ms")
    for name, changes in OFF.items():
        cells, seconds = [], []
        for group in groups:
            for kind in range(3):
                start, errors = time.process_time(), []
                for locator, kinds in group:
                    changed = without(locator, changes)
                    errors += [error(changed.locate(image, box=box), truth) for image, box, truth in kinds[kind]]
                cells.append(f"{np.mean(errors):.2f}")
                seconds.append((time.process_time() - start) / len(errors))
        row(name, *cells, f"{1000 * seconds[0]:.0f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
