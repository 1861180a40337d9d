import os
import signal
import socket
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from batch.stand_in import StandIn

import fewmark
from fewmark.batch import locate_to_file

CRASHING = """
import os, sys, fewmark, fewmark.batch, threadpoolctl

search = fewmark.Locator.locate_all

def fragile(locator, image, **options):
    assert all(library["num_threads"] == 1 for library in threadpoolctl.threadpool_info())
    if image.sizes == (9, 9):
        os._exit(1)
    return search(locator, image, **options)

fewmark.Locator.locate_all = fragile
fewmark.batch.locate_to_file(sys.argv[1], "photos", "forks.csv", fast=True, jobs=2, note=print)
"""


def test_threads_give_the_results_of_one_core(leaves, photos, monkeypatch):
    monkeypatch.setattr("fewmark.batch.local._may_fork", lambda: False)
    for jobs in (1, 3):
        locate_to_file(leaves.model, photos, f"{jobs}.csv", jobs=jobs)
    assert Path("1.csv").read_bytes() == Path("3.csv").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux only")
def test_forks_give_the_results_of_one_core_and_a_crash_costs_one_image(leaves, photos):
    PIL.Image.new("L", (9, 9)).save(photos / "3.png")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    run = subprocess.run(
        [sys.executable, "-c", CRASHING, leaves.model], capture_output=True, text=True, env=environment
    )
    assert run.returncode == 0, run.stderr
    (message,) = run.stdout.splitlines()
    assert "3.png: crashed its worker" in message
    (photos / "3.png").write_bytes(b"no")
    locate_to_file(leaves.model, photos, "one.csv", fast=True, jobs=1)
    assert Path("forks.csv").read_bytes() == Path("one.csv").read_bytes()


def test_a_cluster_that_loses_a_worker_gives_the_rows_of_a_local_run(leaves, photos):
    distributed = pytest.importorskip("distributed")
    for copy in range(5):
        for name in leaves.truth:
            (photos / f"{copy}-{name}").hardlink_to(photos / name)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))

        def kill(step, done, total):
            if (step, done) == ("Locating", 10):
                os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))

        options = {"fast": True, "masks": "masks"}
        locate_to_file(leaves.model, photos, "far.csv", scheduler=cluster.scheduler_address, progress=kill, **options)
        assert not any(name.startswith("fewmark") for name in cluster.scheduler.worker_plugins)
        client.wait_for_workers(2)
        assert victim not in client.run(os.getpid).values()
    far_masks = {path: path.read_bytes() for path in Path("masks").glob("*.png")}
    assert locate_to_file(leaves.model, photos, "near.csv", **options).failed == 0
    assert Path("far.csv").read_bytes() == Path("near.csv").read_bytes()
    assert len(far_masks) == 48 and all(path.read_bytes() == content for path, content in far_masks.items())


def test_an_absent_scheduler_is_named(cli, leaves, photos):
    dask = pytest.importorskip("dask")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        done = cli("locate", leaves.model, photos, "-o", "found.csv", "--scheduler", address)
    assert done.code == 1 and f"{address}: no Dask scheduler answers" in done.err
    assert list(Path().iterdir()) == [Path("photos")]


class Blind(StandIn):
    """With rows enough to show in memory."""

    scheme = fewmark.Scheme.numbered(500)


class Offline(Blind):
    def prepare(self):
        raise fewmark.FewmarkError("No network. Fetch it.")


def test_a_run_without_its_network_stops_and_blames_no_image(photos):
    with pytest.raises(fewmark.FewmarkError, match=r"^No network\. Fetch it\.$"):
        locate_to_file(Offline(), photos, "found.csv", jobs=2)
    assert list(Path().iterdir()) == [Path("photos")]


def test_results_are_not_held_in_memory(tmp_path):
    def peak(count):
        folder = tmp_path / str(count)
        folder.mkdir()
        for number in range(count):
            (folder / f"{number}.jpg").touch()
        tracemalloc.start()
        try:
            assert locate_to_file(Blind(), folder, folder / "found.csv", jobs=1).failed == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    one_image = np.zeros((500, 3)).nbytes
    assert (peak(220) - peak(20)) / 200 < one_image / 8
