"""A job on this computer's cores."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import closing
from importlib import import_module
from itertools import islice
from multiprocessing.connection import Connection

from threadpoolctl import threadpool_limits

from fewmark.batch.job import Job, Result, Task
from fewmark.batch.schedule import distribute
from fewmark.workers import in_threads, worker_count

_job: Job
"""Set in worker processes only."""


def run_here(job: Job, tasks: Iterable[Task], total: int, jobs: int | None) -> Iterator[tuple[Task, Result]]:
    """Each of at most `total` tasks with its result, in order."""
    count = min(worker_count(jobs), max(total - 1, 1))
    with one_blas_thread():
        if count == 1 or not _may_fork():
            yield from in_threads(lambda task: (task, job([task])[0]), tasks, count)
            return
        # Searching one image first loads the kernels once, for all the forks.
        tasks = iter(tasks)
        first = list(islice(tasks, 1))
        results = job(first)
        with closing(Forks(job, count)) as forks:
            yield from zip(first, results)
            yield from distribute(job, forks, tasks, total - 1)


def one_blas_thread() -> threadpool_limits:
    """BLAS's own threads would fight ours for the cores, and make sums depend on how many there are."""
    import_module("scipy.linalg")  # the limit reaches only libraries that are loaded, and SciPy has its own BLAS
    return threadpool_limits(1)


def _may_fork() -> bool:
    """Forks start at once and share no GIL, but are unsafe on macOS, and while another thread may hold a lock."""
    return sys.platform == "linux" and threading.active_count() == 1 and not multiprocessing.current_process().daemon


class Forks:
    """Copies of this process, which are replaced if one dies."""

    largest_chunk = 8
    crash: type[Exception] = BrokenExecutor

    def __init__(self, job: Job, count: int) -> None:
        self._job, self._count = job, count
        self._fork()

    def count(self) -> int:
        return self._count

    def submit(self, tasks: Sequence[Task]) -> Future[list[Result]]:
        try:
            return self._pool.submit(_work, tasks)
        except BrokenExecutor:
            self.close()
            self._fork()
            return self._pool.submit(_work, tasks)

    def close(self) -> None:
        self._lifeline.close()
        self._pool.shutdown(cancel_futures=True)

    def _fork(self) -> None:
        context = multiprocessing.get_context("fork")
        far_end, self._lifeline = context.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(self._count, context, _settle_in, (self._job, far_end, self._lifeline))
        self._pool.submit(int)  # the first call forks them all: now, before a progress bar starts its thread


def _settle_in(job: Job, lifeline: Connection, parents_end: Connection) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # not a progress bar's stand-ins
    parents_end.close()
    threading.Thread(target=_exit_when_cut, args=(lifeline,), daemon=True).start()


def _exit_when_cut(lifeline: Connection) -> None:
    """Once the parent lets go or is killed, allow a moment for an orderly end, then drop the work in hand."""
    lifeline.poll(None)
    time.sleep(0.3)
    os._exit(1)


def _work(tasks: Sequence[Task]) -> list[Result]:
    return _job(tasks)
