"""What the pretrained network costs on one core, in float32 passes of it over a 308-pixel crop.

python benchmarks/network.py DATA [DATASET...]
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from datasets import VARIED, Dataset, row, table
from threadpoolctl import threadpool_limits

import fewmark
from fewmark.features.network import Network, network
from fewmark.features.weights import read_weights


def timed(work, *arguments, **options):
    start = time.process_time()
    result = work(*arguments, **options)
    return time.process_time() - start, result


def main(folder, *names):
    exact, crop = Network(read_weights(), quantised=False), np.zeros((308, 308, 3), np.float32)
    one_pass = min(timed(exact.tokens, crop)[0] for _ in range(5))
    del exact
    network()
    print(f"One pass takes {1000 * one_pass:.0f} ms.")
    table("Dataset", "Training on 10, in passes", "Locating, in passes", "Peak memory so far, GB")
    for data in (Dataset(Path(folder, name)) for name in names or VARIED):
        training, locator = timed(fewmark.train, data.pool[:10], jobs=1)
        locator.locate(data.pool[0].image)  # compiles the kernels
        locating = np.mean([timed(locator.locate_all, one.image)[0] for one in data.test[:10]])
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        row(data.name, f"{training / one_pass:.0f}", f"{locating / one_pass:.1f}", f"{memory:.2f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
