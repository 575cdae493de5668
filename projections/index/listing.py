"""Lists of runs, now or as they stood."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any, get_args

import msgspec

from ledger.run import Review, Run
from ledger.storage.database import Session
from ledger.storage.log import read_head
from ledger.view import View
from projections.index.tables import RUNS, search_key
from projections.scoring import Verdict
from projections.summary import RunFilter, Summary, summarise

_COLUMNS = ", ".join(Summary.__struct_fields__)
_MOST_ROWS = 1_000


class RunPage(msgspec.Struct, frozen=True):
    """Runs as they stood at `position`, newest first. Pass `next` as `cursor` for more."""

    items: list[Summary]
    next: str | None
    position: int


def list_runs(view: View, chosen: RunFilter, limit: int, before: int | None = None, *, pinned: bool = False) -> RunPage:
    """A page of the runs submitted before a position. Unless it is pinned to the view, it is of the very latest."""
    listing = _Listing(view, chosen, newest_first=True, pinned=pinned)
    listing.last = min(listing.last, before - 1) if before else listing.last
    items = list(islice(listing.rows(limit + 1), limit + 1))
    return RunPage(items[:limit], str(items[limit - 1].position) if items[limit:] else None, listing.view.position)


def each_summary(view: View, chosen: RunFilter) -> Iterator[Summary]:
    """Every chosen run as it stood in the view, oldest first, in flat memory."""
    return _Listing(view, chosen, newest_first=False, pinned=True).rows(_MOST_ROWS)


def each_batch(view: View, chosen: RunFilter, size: int = 200) -> Iterator[list[Run]]:
    """The same runs, folded, a few at a time. A run that starts long shares its batch with no other long one."""
    batch: list[Summary] = []
    for summary in each_summary(view, chosen):
        if len(batch) == size or (batch and summary.position - batch[0].position > 100 * size):
            yield _folded(view, batch)
            batch = []
        batch.append(summary)
    if batch:
        yield _folded(view, batch)


def _folded(view: View, batch: list[Summary]) -> list[Run]:
    runs = view.runs([summary.id for summary in batch])
    return [runs[summary.id] for summary in batch]


class _Listing:
    """Walks the index. SQL only narrows the search: `RunFilter.matches` decides."""

    def __init__(self, view: View, chosen: RunFilter, *, newest_first: bool, pinned: bool) -> None:
        self.view, self.chosen, self.newest_first, self.pinned = view, chosen, newest_first, pinned
        self.first = view.last_position_by(chosen.start, inclusive=False) + 1 if chosen.start else 1
        self.last = view.last_position_by(chosen.end) if chosen.end else view.position if pinned else 2**62

    def rows(self, step: int) -> Iterator[Summary]:
        while True:
            # One snapshot holds both the head and the rows, so neither a commit nor a rebuild's switch comes between.
            with self.view.ledger.database.session("snapshot") as session:
                head = read_head(session)
                if not self.pinned:
                    self.view, self.pinned = self.view.at(head.size), True
                found = self._select(session, RUNS[head.index_generation % 2].name, head.size, step)
            if changed := [row.id for row in found if row.updated > self.view.position]:
                then = self.view.ledger.view().at(self.view.position).runs(changed)
                found = [summarise(then[row.id]) if row.id in then else row for row in found]
            yield from filter(self.chosen.matches, found)
            if len(found) < step:
                return
            if self.newest_first:
                self.last = found[-1].position - 1
            else:
                self.first = found[-1].position + 1
            step = min(step * 4, _MOST_ROWS)

    def _select(self, session: Session, table: str, size: int, limit: int) -> list[Summary]:
        order = f"ORDER BY position {'DESC' if self.newest_first else 'ASC'} LIMIT {limit}"
        branches: list[str] = []
        values: list[Any] = []
        for terms in self._branches(moved_on=size > self.view.position):
            terms |= {"position >= ?": self.first, "position <= ?": min(self.last, self.view.position)}
            branches.append(f"SELECT * FROM (SELECT position FROM {table} WHERE {' AND '.join(terms)} {order}) AS b")
            values += terms.values()
        positions = f"SELECT position FROM ({' UNION '.join(branches)}) AS found {order}"
        rows = session.rows(f"SELECT {_COLUMNS} FROM {table} WHERE position IN ({positions}) {order}", *values)
        return [Summary(*row) for row in rows]

    def _branches(self, *, moved_on: bool) -> list[dict[str, Any]]:
        """Conditions that can each be answered by walking one index in order. Together they cover the filter."""
        chosen = self.chosen
        slug, _, version = (chosen.sheet or "").partition("@")
        # Joining a column with '' keeps its own index out of the plan.
        rest: dict[str, Any] = {
            term: value for term, value in (("sheet || '' = ?", slug), ("version = ?", version)) if value
        }
        states = {"verdict": chosen.verdict, "review": chosen.review}
        # A row that has changed since the view's position may have matched then, whatever it says now.
        loosely = {
            f"({name} || '' = ? OR updated > {self.view.position})": state for name, state in states.items() if state
        }
        if chosen.reference or chosen.target:
            key = "reference_key" if chosen.reference else "target_key"
            return [{f"{key} = ?": search_key(chosen.reference or chosen.target)} | rest | loosely]
        if chosen.superseded:
            # Superseding is for good, so a run that was superseded at any earlier position still is.
            return [{"superseded_by <> ?": ""} | rest | loosely]
        if (moved_on and loosely) or not (slug or loosely or chosen.submitter):
            return [rest | loosely]
        leads: list[dict[str, Any]] = [{"sheet = ?": slug} if slug else {}]
        if chosen.submitter:
            leads = [{"submitter = ?": chosen.submitter}, {"owner = ?": chosen.submitter}]
        verdicts = [chosen.verdict] if chosen.verdict else get_args(Verdict)
        reviews = [chosen.review] if chosen.review else get_args(Review)
        return [lead | {"verdict = ?": v, "review = ?": r} | rest for lead, v, r in product(leads, verdicts, reviews)]
