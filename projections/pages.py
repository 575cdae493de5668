"""Long offline work over the whole log: a page at a time, and on several cores where that pays."""

import gc
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

from ledger.storage.blocks import PAGE
from ledger.storage.database import Source

T = TypeVar("T")

Progress = Callable[[int, int], None]
"""Told how much is done, and of how much."""

_PARALLEL_FROM = 20 * PAGE
_MOST_WORKERS = 2
"""Each takes about 70 MB, and a verification must fit a small machine however many cores it has."""
_in_worker: dict[str, Any] = {}


def no_progress(done: int, total: int) -> None:
    """Tell nobody."""


def map_pages(
    database: Source, job: Callable[[Source, int], T], after: int, last: int, progress: Progress = no_progress
) -> Iterator[T]:
    """Call `job(database, start)` for each page of positions, and give the results in order. The job must pickle."""
    starts = range(after, last, PAGE)
    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    results: Iterator[T]
    if last - after < _PARALLEL_FROM or workers < 2:
        results = (job(database, start) for start in starts)
    else:
        results = _in_parallel(database, job, starts, workers)
    for start, result in zip(starts, results, strict=True):
        yield result
        progress(min(start + PAGE, last) - after, last - after)


def _in_parallel(database: Source, job: Callable[[Source, int], T], starts: range, workers: int) -> Iterator[T]:
    # Spawned, because a forked child would share the parent's database connections.
    with ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (database, job)) as pool:
        running: deque[Future[T]] = deque()
        for start in starts:
            running.append(pool.submit(_work, start))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _start_worker(database: Source, job: Callable[[Source, int], Any]) -> None:
    _in_worker.update(database=database, job=job)
    gc.freeze()
    gc.set_threshold(50_000)


def _work(start: int) -> Any:
    return _in_worker["job"](_in_worker["database"], start)
