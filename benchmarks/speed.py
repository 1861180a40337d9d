"""Time locating and training beside dlib, on one thread, in CPU time.

    python benchmarks/speed.py DATA --dlib-python PATH [--keep DIR] [DATASET...]

Each dataset in DATA is a folder with images/, landmarks.csv, boxes.csv, split.json ("pool" and "test" names) and
perhaps curves.json.
An error is the mean distance to the true points in % of their box's diagonal, and 20 where no points are given.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from datasets import STANDARD, Dataset
from threadpoolctl import threadpool_limits

import fewmark
from fewmark.image.read import read_image

NO_POINTS_ERROR = 20.0
FILE_FAST, FILE_DEFAULT, BOX_FAST = "file, no box, fast", "file, no box, default", "array and box, fast"
TRAINING = "training"


@dataclass(frozen=True)
class Result:
    seconds: float
    error: float | None = None

    def __str__(self):
        return f"{1000 * self.seconds:10,.2f} ms  " + (" " * 11 if self.error is None else f"error {self.error:5.2f}")


def timed(work, *arguments, **options):
    start = time.process_time()
    result = work(*arguments, **options)
    return time.process_time() - start, result


def error(points, truth):
    if points is None or np.isnan(points).any():
        return NO_POINTS_ERROR
    return 100 * np.linalg.norm(points - truth, axis=1).mean() / np.linalg.norm(np.ptp(truth, axis=0))


def take_turns(contenders, truths, rounds):
    """Each gives (seconds, points) for every image. An image's time is its least, which leaves out compiling."""
    runs = [[contender() for contender in contenders] for _ in range(rounds)]
    return [
        Result(
            np.min([[seconds for seconds, _ in run] for run in own], axis=0).mean(),
            np.mean([error(points, truth) for (_, points), truth in zip(own[0], truths)]),
        )
        for own in zip(*runs)
    ]


def train(pool):
    """From decoded images, as dlib's time is."""
    images, shapes = [read_image(one.image).grey for one in pool], np.array([one.points for one in pool])
    fewmark.train(images[:3], shapes[:3], scheme=pool[0].scheme, jobs=1)  # compiles the kernels
    return timed(fewmark.train, images, shapes, scheme=pool[0].scheme, jobs=1)


def compare(dataset, ask_dlib, models, labels, rounds):
    """Yields the work, fewmark's result and dlib's, which is None where it has none."""
    pool, test = dataset.pool[:labels], dataset.test
    paths, truths = [one.image for one in test], [one.points for one in test]
    boxes = [dataset.boxes[one.name][0].ravel().tolist() for one in test]
    arrays = [read_image(path).grey for path in paths]

    peer = ask_dlib("train", models, [one.image for one in pool], [one.points.tolist() for one in pool])
    seconds, locator = train(pool)
    yield TRAINING, Result(seconds), peer["seconds"] and Result(peer["seconds"])

    def locate(images, boxes, fast):
        def points(image, box):
            return locator.locate(image, box=box, fast=fast).points

        return [timed(points, image, box) for image, box in zip(images, boxes)]

    contenders = [partial(locate, paths, [None] * len(paths), fast) for fast in (True, False)]
    contenders += [partial(ask_dlib, "from_files", paths)] if peer["detects"] else []
    fast, default, theirs, *_ = *take_turns(contenders, truths, rounds), None
    yield FILE_FAST, fast, theirs
    yield FILE_DEFAULT, default, theirs
    contenders = [partial(locate, arrays, boxes, True), partial(ask_dlib, "in_boxes", paths, boxes)]
    yield BOX_FAST, *take_turns(contenders, truths, rounds)


def ask(peer, method, *arguments):
    print(json.dumps([method, arguments], default=str), file=peer.stdin, flush=True)
    return json.loads(peer.stdout.readline() or sys.exit("dlib stopped. --dlib-python needs dlib, NumPy and Pillow."))


def report(datasets, ask_dlib, keep, labels, rounds):
    pairs = defaultdict(list)
    print(f"{'':36}{'fewmark':26}{'   dlib':29}fewmark's speed")
    for dataset in datasets:
        models = keep / f"{dataset.name}-{labels}"
        models.mkdir(parents=True, exist_ok=True)
        for work, ours, theirs in compare(dataset, ask_dlib, models, labels, rounds):
            absent = "    kept, so not timed" if work == TRAINING else "    its detector cannot be trained"
            versus = f"{theirs} {theirs.seconds / ours.seconds:6.2f}x" if theirs else absent
            print(f"{dataset.name:12}{work:22}{ours} {versus}", flush=True)
            pairs[work] += [(ours, theirs)] if theirs else []
    print("\nGeometric means")
    for work, results in pairs.items():
        if results:
            print(f"{work:22}{summary(results)}")


def summary(results):
    speed = np.exp(np.mean([np.log(theirs.seconds / ours.seconds) for ours, theirs in results]))
    line = f"{speed:6.2f}x dlib's speed over {len(results)} datasets"
    errors = np.array([ours.error / theirs.error for ours, theirs in results if ours.error is not None])
    if errors.size:
        line += f", {np.exp(np.log(errors).mean()):.2f} of its error, and less in {(errors < 1).sum()}"
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("datasets", nargs="*", help="by default, the six standard ones")
    parser.add_argument("--dlib-python", default=sys.executable, metavar="PATH", help="a Python that has dlib")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep dlib's models here; a rerun skips their training"
    )
    parser.add_argument("--labels", type=int, default=10, help="train on this many images (10)")
    parser.add_argument("--rounds", type=int, default=3, help="time each image this many times (3)")
    asked = parser.parse_intermixed_args()
    command = [asked.dlib_python, Path(__file__).with_name("dlib_peer.py")]
    one_thread = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=one_thread) as peer,
        tempfile.TemporaryDirectory() as scratch,
        threadpool_limits(1),
    ):
        datasets = [Dataset(asked.data / name) for name in asked.datasets or STANDARD]
        report(datasets, partial(ask, peer), asked.keep or Path(scratch), asked.labels, asked.rounds)


if __name__ == "__main__":
    main()
