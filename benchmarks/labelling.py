"""How many clicks the labelling loop saves, and how fast it answers.

    python benchmarks/labelling.py [DATASET...] [--images 14] [--held-out 10] [--data ../shared/data]

A simulated labeller drags the worst point to its true place until all lie within 2% of the object's diagonal.
It labels `--images` of a dataset's pool in the order that fewmark chooses, and again in a random order. Chosen
images are hard on purpose, so the two orders are compared on the same test images, with each one's last model.
"""

import argparse
import json
import shutil
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fewmark import formats
from fewmark.labelling import Session

DATASETS = ["flywing", "imm-hands", "imm-frontal", "ceph", "jsrt"]
TOLERANCE = 0.02
SETTLED_FROM = 10


@contextmanager
def timed(seconds):
    """This thread's CPU time, which leaves out the training behind it."""
    start = time.thread_time()
    yield
    seconds.append(time.thread_time() - start)


def correct(session, truth, times):
    """Drag the worst point until none is off, and count the drags."""
    limit = TOLERANCE * np.linalg.norm(np.ptp(truth.points, axis=0))
    (shown,), clicks = session.open(truth.name), 0
    while (errors := np.nan_to_num(np.linalg.norm(shown.points - truth.points, axis=1), nan=np.inf)).max() > limit:
        landmark, point = truth.scheme.names[errors.argmax()], truth.points[errors.argmax()]
        with timed(times["refit"]):
            session.refit(truth.name, landmark, point)
        with timed(times["release"]):
            session.place(truth.name, landmark, point)
        (shown,), clicks = session.sheet(truth.name), clicks + 1
    return clicks


def label(session, truths, count, choose, times):
    """The clicks that each image took, starting from nothing."""
    first = truths[name := choose()]
    for landmark, point in zip(first.scheme.names, first.points):
        session.add_landmark(name, landmark, point)
    clicks = [len(first.points)]
    while len(clicks) < count:
        with timed(times["next"]):
            session.accept(name)
            session.open(name := choose())
        times["ahead"].append(session.learner.training)
        session.wait()
        clicks.append(correct(session, truths[name], times))
    session.accept(name)
    session.wait()
    return clicks


def copied(truths, names, folder):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(truths[name].image, folder / name)
    return folder


def run(truths, pool, test, count, shuffled, times):
    """Clicks for each image labelled, and for each test image afterwards."""
    with TemporaryDirectory() as scratch:
        model = Path(scratch, "model.fewmark")
        with Session(copied(truths, pool, Path(scratch, "pool"))) as session:
            order = iter(np.random.default_rng(0).permutation(pool).tolist())
            curve = label(session, truths, count, order.__next__ if shuffled else session.next, times)
            session.locator().save(model)
        with Session(copied(truths, test, Path(scratch, "test")), start=[model]) as session:
            session.wait()
            for name in test:
                with timed(times["locate"]):
                    session.locator().locate(truths[name].image)
            return curve, [correct(session, truths[name], times) for name in test]


def measure(folder, count, held_out):
    """One row of the table."""
    truths = {one.name: one for one in formats.read(folder / "landmarks.csv", folder / "images")}
    split, times = json.loads((folder / "split.json").read_text()), defaultdict(list)
    test = split["test"][:: max(1, len(split["test"]) // held_out)][:held_out]
    (curve, chosen), (other, random) = (run(truths, split["pool"], test, count, way, times) for way in (False, True))
    ms = {step: 1000 * np.median(seconds) for step, seconds in times.items()}
    return [
        folder.name,
        " ".join(map(str, curve)),
        " / ".join(f"{np.mean(clicks[SETTLED_FROM - 1 :]) / clicks[0]:.1%}" for clicks in (curve, other)),
        f"{np.mean(chosen):.1f} / {np.mean(random):.1f}",
        f"{ms['refit']:.1f} ms, {ms['refit'] / ms['locate']:.3f}",
        f"{ms['release']:.0f} ms",
        f"{ms['next']:.0f} ms, {sum(times['ahead'])} of {len(times['ahead'])}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    parser.add_argument("--images", type=int, default=14, help=f"how many to label; {SETTLED_FROM} or more")
    parser.add_argument("--held-out", type=int, default=10, help="how many test images compare the orders")
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data")
    options = parser.parse_args()
    if options.images < SETTLED_FROM:
        parser.error(f"--images must be {SETTLED_FROM} or more")
    titles = [
        "Dataset",
        "Clicks on image 1, 2, ...",
        "From the tenth, against by hand: chosen / random",
        "Clicks per test image: chosen / random",
        "Refit, and its share of `locate`",
        "Release",
        "Next proposal, and how often before training ended",
    ]
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
    for name in options.datasets:
        print("|", " | ".join(measure(options.data / name, options.images, options.held_out)), "|", flush=True)


if __name__ == "__main__":
    main()
