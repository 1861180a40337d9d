"""Handing images to workers: results come in order, few are in flight, and a crash costs one image."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from itertools import islice
from typing import Protocol

from fewmark.batch.job import Job, Result, Task

_CHUNKS_IN_FLIGHT = 4
"""For each worker: enough that none waits while one slow image holds up the line."""


class Workers(Protocol):
    """Threads, processes or a cluster, each holding the job."""

    largest_chunk: int
    """How many pictures make the cost of handing them over negligible."""
    crash: type[Exception]
    """What a future raises when its worker died."""

    def count(self) -> int: ...

    def submit(self, tasks: Sequence[Task]) -> Future[list[Result]]: ...


Pending = deque[tuple[list[Task], Future[list[Result]]]]


def distribute(job: Job, workers: Workers, tasks: Iterable[Task], total: int) -> Iterator[tuple[Task, Result]]:
    """Each of at most `total` tasks with its result."""
    largest = workers.largest_chunk if job.locator.dimensions == 2 else 1
    tasks = iter(tasks)
    pending: Pending = deque()
    while True:
        window = _CHUNKS_IN_FLIGHT * workers.count()
        # Chunks shrink towards the end, so that the workers finish together.
        while len(pending) < window and (chunk := list(islice(tasks, max(1, min(largest, total // window))))):
            pending.append((chunk, workers.submit(chunk)))
            total -= len(chunk)
        if not pending:
            return
        try:
            results = pending[0][1].result()
        except workers.crash:
            yield from _recover(job, workers, pending)
        else:
            yield from zip(pending.popleft()[0], results)


def _recover(job: Job, workers: Workers, pending: Pending) -> Iterator[tuple[Task, Result]]:
    """Finish what was in flight. Lost images are tried alone, so that only one that crashes by itself is blamed."""
    while pending:
        chunk, future = pending.popleft()
        try:
            results = future.result()
        except workers.crash:
            results = [_alone(job, workers, task) for task in chunk]
        yield from zip(chunk, results)


def _alone(job: Job, workers: Workers, task: Task) -> Result:
    try:
        return workers.submit([task]).result()[0]
    except workers.crash:
        return job.give_up(task, f"{task.path}: crashed its worker. Check that it opens, and that memory suffices.")
