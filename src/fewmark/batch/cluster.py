"""A job on the workers of a Dask scheduler, which must see the images at the same paths."""

import logging
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from fewmark.batch.job import Job, Result, Task
from fewmark.batch.local import one_blas_thread
from fewmark.batch.schedule import distribute
from fewmark.errors import FewmarkError

try:
    import distributed
except ImportError as error:
    raise FewmarkError('A scheduler needs the cluster extra. In a clone, run: pip install ".[cluster]"') from error

_SECONDS_BETWEEN_COUNTS = 2


def run_on_cluster(job: Job, tasks: Iterable[Task], total: int, address: str) -> Iterator[tuple[Task, Result]]:
    """Each of at most `total` tasks with its result, in order. Workers may come and go meanwhile."""
    with _quiet_client(), _connect(address) as client:
        cluster = Cluster(client, job)
        try:
            cluster.deliver()
            yield from distribute(job, cluster, tasks, total)
        except (CancelledError, OSError, distributed.client.ClosedClientError) as error:
            raise FewmarkError(f"{address}: the scheduler was lost. Start it again.") from error
        finally:
            cluster.withdraw()


@contextmanager
def _quiet_client() -> Iterator[None]:
    """On losing its scheduler the client logs pages of tracebacks, which would bury the one message that helps."""
    logger = logging.getLogger("distributed.client")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FewmarkError(
            f"{address}: no Dask scheduler answers ({error}). Give the address that `dask scheduler` prints."
        ) from error


class Resident(distributed.WorkerPlugin):
    """Carries the job to each worker once. Unlike scattered data, it outlives them all and reaches latecomers."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.version = version("fewmark")

    def setup(self, worker: distributed.Worker) -> None:
        self._limit = one_blas_thread()

    def teardown(self, worker: distributed.Worker) -> None:
        self._limit.restore_original_limits()


class Cluster:
    """Whichever workers the scheduler has at the moment."""

    largest_chunk = 32
    crash: type[Exception] = distributed.KilledWorker

    def __init__(self, client: distributed.Client, job: Job) -> None:
        self._client, self._job = client, job
        self._name = f"fewmark-{secrets.token_hex(8)}"
        self._threads, self._counted = 0, -float("inf")

    def deliver(self) -> None:
        try:
            self._client.register_plugin(Resident(self._job), name=self._name)
        except ImportError as error:
            raise FewmarkError(f"A worker cannot load the model ({error}). Install fewmark on them all.") from error

    def withdraw(self) -> None:
        with suppress(Exception):  # the scheduler may be gone, and the error that says so matters more
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._name)

    def count(self) -> int:
        if time.monotonic() > self._counted + _SECONDS_BETWEEN_COUNTS:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return max(self._threads, 1)

    def submit(self, tasks: Sequence[Task]) -> Any:
        return self._client.submit(_locate, self._name, tasks, pure=False)


def _locate(name: str, tasks: Sequence[Task]) -> list[Result]:
    worker = distributed.get_worker()
    resident = worker.plugins.get(name)
    if not isinstance(resident, Resident) or resident.version != version("fewmark"):
        raise FewmarkError(f"{worker.address}: has another version of fewmark. Install the same on every worker.")
    resident.job.locator.prepare()  # outside the job, where a failure would be blamed on each image
    return resident.job(tasks)
