"""Time reading and writing label files beside pandas and ktch: python benchmarks/formats.py"""

import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from ktch.io import read_tps

import fewmark

LANDMARKS = 20


def located(rows):
    """Specimens as `locate` gives them."""
    rng, scheme = np.random.default_rng(0), fewmark.Scheme.numbered(LANDMARKS)
    told = {"statuses": ("ok",) * LANDMARKS, "sources": ("predicted",) * LANDMARKS}
    return [
        fewmark.Specimen(f"site{index % 9}/{index}.jpg", points, scheme, radius=points[:, 0] / 100, **told)
        for index, points in enumerate(rng.uniform(0, 2000, (rows // LANDMARKS, LANDMARKS, 2)))
    ]


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def report(task, rows, ours, peer=None, theirs=None):
    """Beside a peer, the least of three times, so that neither side pays for its imports."""
    taken = min(seconds(ours) for _ in range(3 if theirs else 1))
    ratio = f"{taken / min(seconds(theirs) for _ in range(3)):6.2f} x {peer}" if theirs else ""
    print(f"{task:16}{rows:>10,} points {taken:7.2f} s {ratio}", flush=True)


def main(folder):
    for rows in (100_000, 1_000_000):
        specimens, path = located(rows), folder / "found.csv"
        fewmark.write(specimens, path)
        table = pd.read_csv(path)
        report("read .csv", rows, partial(fewmark.read, path), "pandas", partial(pd.read_csv, path))
        report(
            "write .csv",
            rows,
            partial(fewmark.write, specimens, path),
            "pandas",
            partial(table.to_csv, folder / "peer.csv", index=False),
        )
    for rows in (10_000, 100_000):
        specimens = [replace(one, name=one.name.removesuffix(".jpg")) for one in located(rows)]  # TPS would want images
        for ending in (".tps", ".txt", ".dlc.csv", ".json", ".xml", ".pts", ".mrk.json"):
            path = folder / f"{rows}{ending}"
            peer = ("ktch", partial(read_tps, path)) if ending == ".tps" else ()
            report(f"write {ending}", rows, partial(fewmark.write, specimens, path))
            report(f"read {ending}", rows, partial(fewmark.read, path), *peer)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
