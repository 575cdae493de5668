"""Lists of runs, now or as they stood."""

from collections.abc import Iterator
from itertools import islice

import msgspec

from ledger.domain.run import Run
from ledger.storage.log import read_head
from ledger.view import View
from projections.index.search import Search
from projections.index.tables import index_of
from projections.summary import RunFilter, Summary, summarise
from sheets.watching import charge

_MOST_ROWS = 1_000
SEARCH_SPAN = 2_000_000
"""No index serves a search for part of a name, so one page of it looks through this many positions at most."""


class RunPage(msgspec.Struct, frozen=True):
    """Runs as they stood at `position`, newest first. Pass `next` as `cursor` for more."""

    items: list[Summary]
    next: str | None
    position: int


def list_runs(view: View, chosen: RunFilter, limit: int, before: int | None = None, *, pinned: bool = False) -> RunPage:
    """A page of the runs submitted before a position. Unless it is pinned to the view, it is of the very latest."""
    listing = _Listing(view, chosen, newest_first=True, pinned=pinned)
    listing.last = min(listing.last, before - 1) if before else listing.last
    further = None
    if chosen.search:
        last = min(listing.last, view.position)
        if last - listing.first >= SEARCH_SPAN:
            further = listing.first = last - SEARCH_SPAN + 1
        charge(max(last - listing.first, 0) // 10)
    items = list(islice(listing.rows(limit + 1), limit + 1))
    further = items[limit - 1].position if items[limit:] else further
    return RunPage(items[:limit], str(further) if further else None, listing.view.position)


def newer_cursor(view: View, chosen: RunFilter, limit: int, before: int) -> int | None:
    """The cursor of the page that comes before another. The first page has none."""
    listing = _Listing(view, chosen, newest_first=False, pinned=True)
    listing.first, edge = max(listing.first, before), None
    if chosen.search and listing.last - listing.first >= SEARCH_SPAN:
        edge = listing.first + SEARCH_SPAN
        listing.last = edge - 1
    return next((row.position for row in islice(listing.rows(limit + 1), limit, None)), edge)


def each_summary(view: View, chosen: RunFilter) -> Iterator[Summary]:
    """Every chosen run as it stood in the view, oldest first, in flat memory."""
    return _Listing(view, chosen, newest_first=False, pinned=True).rows(_MOST_ROWS)


def newest_of_each_target(view: View, chosen: RunFilter) -> list[Summary]:
    """Of the chosen runs, newest first. Those with no target count as one target's."""
    newest = {row.target: row for row in each_summary(view, chosen)}
    return sorted(newest.values(), key=lambda row: -row.position)


def batched_ids(view: View, chosen: RunFilter, size: int = 200) -> Iterator[list[str]]:
    """The same runs' ids, a few at a time. A run that starts long shares its batch with no other long one."""
    batch: list[str] = []
    first = 0
    for summary in each_summary(view, chosen):
        if len(batch) == size or (batch and summary.position - first > 100 * size):
            yield batch
            batch = []
        first = first if batch else summary.position
        batch.append(summary.id)
    if batch:
        yield batch


def each_batch(view: View, chosen: RunFilter, size: int = 200) -> Iterator[list[Run]]:
    """Those batches, folded."""
    for run_ids in batched_ids(view, chosen, size):
        runs = view.runs(run_ids)
        yield [runs[run_id] for run_id in run_ids]


class _Listing:
    """Walks the index, a snapshot at a time."""

    def __init__(self, view: View, chosen: RunFilter, *, newest_first: bool, pinned: bool) -> None:
        self.view, self.newest_first, self.pinned = view, newest_first, pinned
        self.chosen = chosen.inside(view.registry.scope, view.registry.sheets)
        after, last = view.span(chosen.start, chosen.end)
        self.first, self.last = after + 1, last if chosen.end or pinned else 2**62

    def rows(self, step: int) -> Iterator[Summary]:
        while True:
            # One snapshot holds both the head and the rows, so neither a commit nor a rebuild's switch comes between.
            with self.view.ledger.database.session("snapshot") as session:
                head = read_head(session)
                if not self.pinned:
                    self.view, self.pinned = self.view.at(head.size), True
                stale_after = self.view.position if head.size > self.view.position else None
                index = index_of(head.index_generation)
                slugs = self.view.registry.sheets
                search = Search(session, index, self.chosen, slugs, stale_after, newest_first=self.newest_first)
                found = search.find(self.first, min(self.last, self.view.position), step)
            if changed := [row.id for row in found if row.updated > self.view.position]:
                then = self.view.ledger.view().at(self.view.position).runs(changed)
                found = [summarise(then[row.id]) if row.id in then else row for row in found]
            yield from (row for row in found if self.chosen.matches(row, self.view.registry.corrections))
            if len(found) < step:
                return
            if self.newest_first:
                self.last = found[-1].position - 1
            else:
                self.first = found[-1].position + 1
            step = min(step * 4, _MOST_ROWS)
