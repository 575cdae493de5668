"""Long offline work over the whole log: a page at a time, and on several cores where that pays."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from ledger.storage.blocks import PAGE
from ledger.storage.database import Source
from projections.sharing import Helpers

T = TypeVar("T")

Progress = Callable[[int, int], None]
"""Told how much is done, and of how much."""

SHORT_PAGE = PAGE // 4
"""For work that is slow by the entry, so that no core is left long with the last page."""
_ENTRIES_WORTH_SHARING = 4 * PAGE


def no_progress(done: int, total: int) -> None:
    """Tell nobody."""


def is_worth_sharing(entries: int) -> bool:
    """Whether work on so many entries outlasts the start of a helper."""
    return entries > _ENTRIES_WORTH_SHARING


def map_pages(
    database: Source, job: Callable[[Source, int], T], after: int, last: int, progress: Progress = no_progress
) -> Iterator[T]:
    """Call `job(database, start)` for each page of positions, and give the results in order. The job must pickle."""
    module = getattr(job, "func", job).__module__
    with Helpers(module, is_long=is_worth_sharing(last - after)) as helpers:
        yield from share_pages(helpers, partial(job, database), range(after, last, PAGE), progress)


def share_pages(helpers: Helpers, job: Callable[[int], T], starts: range, progress: Progress) -> Iterator[T]:
    """The same for pages of any length, with helpers that have been started."""
    for start, result in zip(starts, helpers.map(job, starts), strict=True):
        yield result
        progress(min(start + starts.step, starts.stop) - starts.start, starts.stop - starts.start)
