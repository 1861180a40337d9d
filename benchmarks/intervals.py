"""How often the 90% intervals of `fewmark measure` hold the value from the manual labels.

python benchmarks/intervals.py DATA [DATASET...]

A model of 10 labels locates the test images. Five distances and five angles are chosen at random, 20 times over.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import fewmark

LABELS, CHOICES = 10, 20


def random_measures(names, rng):
    kinds = [("distance", 2)] * 5 + [("angle", 3)] * 5
    return [f"{kind} m{k}={','.join(rng.choice(names, count, replace=False))}" for k, (kind, count) in enumerate(kinds)]


def coverage(folder, found):
    split = json.loads((folder / "split.json").read_text())
    specimens = {one.name: one for one in fewmark.read(folder / "landmarks.csv", folder / "images")}
    locator = fewmark.train([specimens[name] for name in split["pool"][:LABELS]])
    fewmark.locate_to_file(locator, [specimens[name].image for name in split["test"]], found)
    rng, covered = np.random.default_rng(0), []
    for _ in range(CHOICES):
        result = fewmark.measure(found, random_measures(locator.scheme.names, rng))
        truth = fewmark.measure([specimens[one.name] for one in result.specimens], result.measures).values
        covered.append(((result.lower <= truth) & (truth <= result.upper)).mean(axis=0))
    errors = [np.linalg.norm(one.points - specimens[one.name].points, axis=1) for one in result.specimens]
    print(
        f"{folder.name}: the radii cover {np.mean(np.less_equal(errors, [one.radius for one in result.specimens])):.1%}"
    )
    tens = np.mean(covered, axis=1)
    print(
        f"  intervals {tens.mean():.1%}; sets of ten from {tens.min():.1%} to {tens.max():.1%}; "
        f"distances {np.mean(np.array(covered)[:, :5]):.1%}, angles {np.mean(np.array(covered)[:, 5:]):.1%}; "
        f"nine single measures in ten from {np.quantile(covered, 0.05):.0%} to {np.quantile(covered, 0.95):.0%}"
    )


if __name__ == "__main__":
    for name in sys.argv[2:] or ["ceph", "flywing"]:
        with tempfile.TemporaryDirectory() as scratch:
            coverage(Path(sys.argv[1]) / name, Path(scratch) / "found.csv")
