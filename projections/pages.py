"""Long offline work over the whole log: a page at a time, and on several cores where that pays."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from ledger.storage.blocks import PAGE
from ledger.storage.database import Source
from projections.sharing import map_shared

T = TypeVar("T")

Progress = Callable[[int, int], None]
"""Told how much is done, and of how much."""

_PAGES_WORTH_SHARING = 5


def no_progress(done: int, total: int) -> None:
    """Tell nobody."""


def map_pages(
    database: Source, job: Callable[[Source, int], T], after: int, last: int, progress: Progress = no_progress
) -> Iterator[T]:
    """Call `job(database, start)` for each page of positions, and give the results in order. The job must pickle."""
    starts, work = range(after, last, PAGE), partial(job, database)
    results = map(work, starts) if len(starts) < _PAGES_WORTH_SHARING else map_shared(work, starts)
    for start, result in zip(starts, results, strict=True):
        yield result
        progress(min(start + PAGE, last) - after, last - after)
