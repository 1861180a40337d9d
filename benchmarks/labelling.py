"""How many actions the labelling loop takes, and how fast it answers.

    python benchmarks/labelling.py [DATASET...] [--images 14] [--tolerance 2] [--no-pretrained] [--data ../shared/data]

A simulated labeller takes images of a dataset's pool in the order in which fewmark offers them, and drags the worst
point to its true place until all lie within the tolerance, in % of the object's diagonal. A name that ends in
`:outline` is traced instead, as one outline of 60 points, by a shaky hand. The labeller drags a point that is off onto
the true edge, draws anew a stretch of three or more, and traces again if half of the proposal is off.
"""

import argparse
import json
import shutil
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.ndimage import label as label_runs
from scipy.spatial.distance import cdist

from fewmark import formats
from fewmark.correspondence.tracing import trace
from fewmark.errors import FewmarkError
from fewmark.geometry.boundary import arc_lengths
from fewmark.geometry.pose import diagonal
from fewmark.image.masks import read_mask
from fewmark.labelling import Session, outlines

LANDMARKS = ["flywing", "imm-hands", "imm-frontal", "ceph", "jsrt", "cichlids", "mouse-openfield"]
OUTLINES = ["hc18:outline", "jsrt:outline", "imm-hands:outline"]
POINTS = 60
SETTLED_FROM = 5
SHAKE = 0.01
"""The standard deviation of a stroke from the edge, along each axis, in diagonals."""
TO_TRACE = 3
"""Actions: choose the tool, draw one stroke, give the number of points."""
RETRACE = "retrace"
GIVE_UP = 200
STEPS = {"trace": "Tracing, ms", "refit": "While dragging, ms", "release": "Release, ms", "next": "Next image, ms"}


@contextmanager
def timed(seconds):
    """This thread's CPU time, which leaves out the training behind it."""
    start = time.thread_time()
    yield
    seconds.append(time.thread_time() - start)


def settled(session, name):
    """The specimen once the best model has had its say."""
    session.open(name)
    session.wait()
    return session.open(name)[0]


class Landmarks:
    """Labels the landmarks of a dataset."""

    def __init__(self, folder, tolerance):
        self.truths = {one.name: one for one in formats.read(folder / "landmarks.csv", folder / "images")}
        self.tolerance = tolerance

    def begin(self, session, name, times):
        for landmark, point in zip(self.truths[name].scheme.names, self.truths[name].points):
            session.add_landmark(name, landmark, point)
        return len(self.truths[name].points)

    def worst(self, shown, actions):
        """The row of a landmark and the place to drag it to, or None."""
        truth = self.truths[shown.name].points
        errors = np.nan_to_num(np.linalg.norm(shown.points - truth, axis=1), nan=np.inf)
        return (errors.argmax(), truth[errors.argmax()]) if errors.max() > self.tolerance * diagonal(truth) else None


class Outline:
    """Traces a dataset's masks, or else its first curve. The ends of an open one are landmarks."""

    def __init__(self, folder, tolerance):
        self.tolerance, self.closed = tolerance, True
        if (folder / "masks").is_dir():
            lines = {path.name: trace(read_mask(path), path)[0].points for path in (folder / "masks").iterdir()}
        else:
            specimens = formats.read(folder / "landmarks.csv", folder / "images", curves=folder / "curves.json")
            curve = specimens[0].scheme.curves[0]
            lines, self.closed = {one.name: one.points[list(curve.indices)] for one in specimens}, curve.closed
        self.truths = {name: self.fine(line) for name, line in lines.items()}

    def fine(self, points):
        return outlines.spaced(outlines.smooth(outlines.path(points, self.closed), self.closed), 1200, self.closed)

    def stroke(self, name, seed=0):
        truth = self.truths[name]
        shake = gaussian_filter1d(np.random.default_rng(seed).normal(size=truth.shape), 20, 0, mode="wrap")
        return truth + SHAKE * diagonal(truth) * shake / shake.std()

    def begin(self, session, name, times):
        with timed(times["trace"]):
            session.add_outline(name, self.stroke(name)[::4], POINTS, self.closed)
        return TO_TRACE + correct(self, session, name, times)

    def stretch(self, stray, nearest, length):
        """The places on the edge beside the worst run of stray points, if that is three or more."""
        mode, worst = "wrap" if self.closed else "nearest", stray.argmax()
        shift = POINTS // 2 - worst if self.closed else 0  # so that no run is cut in two
        runs, _ = label_runs(np.roll(maximum_filter1d(stray > 1, 3, mode=mode), shift))
        run = (np.flatnonzero(runs == runs[worst + shift]) - shift) % POINTS
        start, stop = nearest[run[[0, -1]]]
        if np.sum(stray[run] > 1) < 3 or stray[worst] <= 1 or (start + 20 > stop and not self.closed):
            return None
        return np.arange(start, start + (stop - start) % length) % length

    def worst(self, shown, actions):
        """As for landmarks, or a row and a stroke to redraw by, or RETRACE."""
        truth, rows = self.truths[shown.name], np.array(shown.scheme.curves[0].indices)
        points, limit = shown.points[rows], self.tolerance * diagonal(truth)
        # Even points cut a sharp corner, so a part of the edge counts as missed only beyond one spacing.
        distances, spacing = cdist(points, truth), arc_lengths(truth)[-1] / POINTS
        stray, missed = distances.min(axis=1) / limit, distances.min(axis=0) / spacing
        if not actions and np.mean(stray > 1) > 1 / 2:
            return RETRACE
        for end in () if self.closed else (0, -1):
            if np.linalg.norm(points[end] - truth[end]) > limit:
                return rows[end], truth[end]
        if max(stray.max(), missed.max()) <= 1:
            return None
        # A person sees which side of a finger a point belongs to.
        nearest = cdist(outlines.headed(points, spacing), outlines.headed(truth, spacing)).argmin(axis=1)
        if (stretch := self.stretch(stray, nearest, len(truth))) is not None:
            return rows[1], self.stroke(shown.name, actions + 1)[stretch][::4]
        if stray.max() > missed.max():
            return rows[stray.argmax()], truth[nearest[stray.argmax()]]
        movable = slice(None) if self.closed else slice(1, -1)
        return rows[movable][distances[movable, missed.argmax()].argmin()], truth[missed.argmax()]


def correct(labeller, session, name, times):
    """Mend the worst until nothing is off, and count the actions."""
    actions, shown = 0, settled(session, name)
    while actions < GIVE_UP and (mend := labeller.worst(shown, actions)):
        if mend is RETRACE:
            session.trace(name, shown.scheme.names[-1], labeller.stroke(name)[::4])
        elif mend[1].ndim == 2:
            with suppress(FewmarkError):  # a refused stroke counts as well
                session.redraw(name, shown.scheme.names[mend[0]], mend[1])
        else:
            landmark, point = shown.scheme.names[mend[0]], mend[1]
            with timed(times["refit"]):
                session.refit(name, landmark, point)
            with timed(times["release"]):
                session.place(name, landmark, point)
        actions, shown = actions + (TO_TRACE if mend is RETRACE else 1), settled(session, name)
    return actions


def label(labeller, session, count, times):
    """The actions that each image took, starting from nothing and leaving out the key that accepts it."""
    actions = [labeller.begin(session, name := session.next(), times)]
    while len(actions) < count:
        with timed(times["next"]):
            session.accept(name)
            session.open(name := session.next())
        session.wait()
        actions.append(correct(labeller, session, name, times))
    return actions


def measure(dataset, options):
    """One row of the table."""
    name, _, outline = dataset.partition(":")
    folder, times = options.data / name, defaultdict(list)
    labeller = (Outline if outline else Landmarks)(folder, options.tolerance / 100)
    names = json.loads((folder / "split.json").read_text())[options.split]
    with TemporaryDirectory() as scratch:
        for image in names:
            Path(scratch, image).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / "images" / image, Path(scratch, image))
        with Session(scratch, pretrained=options.pretrained) as session:
            actions = label(labeller, session, min(options.images, len(names)), times)
    milliseconds = (f"{1000 * np.median(times[step]):.1f}" if times[step] else "" for step in STEPS)
    return [dataset, " ".join(map(str, actions)), f"{np.mean(actions[SETTLED_FROM - 1 :]):.1f}", *milliseconds]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("datasets", nargs="*", default=LANDMARKS + OUTLINES)
    parser.add_argument("--images", type=int, default=14, help=f"how many to label; {SETTLED_FROM} or more")
    parser.add_argument("--tolerance", type=float, default=2)
    parser.add_argument("--split", choices=["pool", "test"], default="pool")
    parser.add_argument("--pretrained", action=argparse.BooleanOptionalAction)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data")
    options = parser.parse_args()
    if options.images < SETTLED_FROM:
        parser.error(f"--images must be {SETTLED_FROM} or more")
    titles = ["Dataset", "Actions on image 1, 2, ...", "Mean from the fifth", *STEPS.values()]
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
    for dataset in options.datasets:
        print("|", " | ".join(measure(dataset, options)), "|", flush=True)


if __name__ == "__main__":
    main()
