"""The costliest picture: 24 megapixels with nothing in them, for a model of 70-pixel wings.

python benchmarks/empty_image.py DATA
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import fewmark


def shrunk(specimen):
    picture, factor = Image.open(specimen.image).convert("L"), 70 / np.linalg.norm(np.ptp(specimen.points, axis=0))
    sizes = np.rint(factor * np.array(picture.size)).astype(int)
    return np.asarray(picture.resize(sizes.tolist())), (specimen.points + 0.5) * sizes / picture.size - 0.5


def main(data):
    folder = Path(data, "flywing")
    locator = fewmark.train(*zip(*map(shrunk, fewmark.read(folder / "landmarks.csv", folder / "images")[:10])), jobs=1)
    paper = np.random.default_rng(0).integers(196, 204, (4000, 6000), np.uint8)
    locator.locate_all(paper[:400, :400])  # compiles the kernels
    start, found = time.process_time(), locator.locate_all(paper)
    seconds, memory = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{len(found)} found in {seconds:.1f} s, with {memory:.2f} GB at the peak")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1])
