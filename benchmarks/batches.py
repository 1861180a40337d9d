"""Time `fewmark locate` from outside: start-up, all cores against one, and memory as the batch grows.

    python benchmarks/batches.py                      on synthetic leaves
    python benchmarks/batches.py MODEL FOLDER --fast  on your own images

Times are by the clock, so nothing else should be running. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from fewmark.workers import worker_count

# Made by another process: a child's peak memory starts from its parent's.
LEAVES = """
import sys, numpy, PIL.Image, fewmark
from fewmark.demo.leaves import SCHEME, draw_leaf

rng = numpy.random.default_rng(0)
pixels, points = zip(*(draw_leaf(rng, size=512) for _ in range(30)))
fewmark.train(pixels[:10], numpy.array(points[:10]), scheme=SCHEME).save(sys.argv[1])
for number, picture in enumerate(pixels[10:]):
    PIL.Image.fromarray(picture).save(f"{sys.argv[2]}/{number}.jpg", quality=90)
"""


def run(*words):
    """A Python command's seconds by the clock, and the peak megabytes of its largest process."""
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"Failed: {words}")
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def repeated(images, count, folder):
    folder.mkdir(exist_ok=True)
    for number, image in zip(range(count), cycle(images)):
        (folder / f"{number}-{image.name}").symlink_to(image.resolve())
    return folder


def start_up(locate, image, scratch):
    ours = [*locate, image, "-o", scratch / "one.csv"]
    run(*ours)  # compiles the kernels, if need be
    pairs = [(run(*ours)[0], run("-c", "import numpy, scipy.linalg, numba")[0]) for _ in range(7)]
    one, imports = map(min, zip(*pairs))
    print(f"One image: {one:.2f} s, {one / imports:.2f} times the import of NumPy, scipy.linalg and numba")


def scaling(locate, images, count, scratch):
    folder, cores = repeated(images, count, scratch / "scaling"), worker_count(None)
    one, _ = run(*locate, folder, "-o", scratch / "serial.csv", "--jobs", 1)
    every, _ = run(*locate, folder, "-o", scratch / "parallel.csv")
    same = (scratch / "serial.csv").read_bytes() == (scratch / "parallel.csv").read_bytes()
    print(f"{count:,} images: {count / one:.0f} a second on one core, {count / every:.0f} on {cores}", end="")
    print(f" ({one / every:.2f} times), with {'identical' if same else 'DIFFERENT'} results")
    print(f"A million images at that rate: {1e6 * one / count / 3600:.1f} core-hours")


def memory(locate, images, counts, scratch):
    for count in counts:
        _, megabytes = run(*locate, repeated(images, count, scratch / f"memory{count}"), "-o", scratch / "memory.csv")
        print(f"Peak memory with {count:,} images: {megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--images", type=int, default=3000, help="how many to time the cores on")
    parser.add_argument("--memory", type=int, nargs="*", default=[1000, 20000], help="batch sizes")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model, folder = asked.model, asked.folder
        if folder is None:
            model, folder = scratch / "leaves.fewmark", scratch / "leaves"
            folder.mkdir()
            run("-c", LEAVES, model, folder)
        images = sorted(folder.iterdir())
        locate = ["-m", "fewmark", "locate", model, *["--fast"] * asked.fast]
        start_up(locate, images[0], scratch)
        scaling(locate, images, asked.images, scratch)
        memory(locate, images, asked.memory, scratch)


if __name__ == "__main__":
    main()
