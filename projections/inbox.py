"""The inbox: the runs on which one person has the next move."""

from collections.abc import Iterator
from heapq import merge
from itertools import islice

from msgspec.structs import replace

from ledger.domain.events import NOW
from ledger.domain.registry import Principal
from ledger.domain.run import Review, Run
from ledger.view import View
from projections.index.listing import RunPage, list_runs
from projections.summary import RunFilter, Summary
from sheets.watching import charge

QUEUES: tuple[Review, ...] = ("awaiting", "escalated", "rejected")
_MOST_ROWS = 1_000


def waits_for(person: Principal, run: Run) -> bool:
    """Whether the person can still decide on a run, or is the one to act on its rejection.

    A rejection waits for the submitter, who mends or supersedes the run. Once the run has changed, it waits for
    whoever rejected it, since nobody else can withdraw it.
    """
    if run.superseded_by or run.review == "approved":
        return False
    standing = {decision.person: decision for decision in run.standing()}
    own = standing.get(person.id)
    if run.review == "rejected":
        if own and own.decision == "reject" and own.basis != run.basis:
            return _decides(person, run.sheet.slug)
        unanswered = any(given.decision == "reject" and given.basis == run.basis for given in standing.values())
        return unanswered and person.id in run.submitters
    if run.erasures or (own and own.basis == run.basis):
        return False
    return _decides(person, run.sheet.slug) and (run.sheet.approval.allow_self or not run.is_interested(person.id, NOW))


def inbox(view: View, person: Principal, chosen: RunFilter, limit: int, before: int | None = None) -> RunPage:
    """A page of the chosen runs that wait for a person, newest first."""
    decides = person.kind == "human" and person.scope("approver")
    queues = [queue for queue in QUEUES if chosen.review in (None, queue) and (decides or queue == "rejected")]
    listed = (
        _rows(view, replace(chosen, review=queue, superseded=False), limit + 1, before)
        for queue in queues
        if not chosen.superseded
    )
    rows = (row for row in merge(*listed, key=lambda row: -row.position) if _could_wait(view, person, row))
    items: list[Summary] = []
    while len(items) <= limit and (batch := list(islice(rows, limit + 1))):
        runs = view.runs([row.id for row in batch])
        items += [row for row in batch if waits_for(person, runs[row.id])]
    return RunPage(items[:limit], str(items[limit - 1].position) if items[limit:] else None, view.position)


def _decides(person: Principal, slug: str) -> bool:
    return person.kind == "human" and "approver" in person.on(slug).roles


def _could_wait(view: View, person: Principal, row: Summary) -> bool:
    """What a row alone can rule out, which spares reading the run."""
    if row.review == "rejected":
        return True
    if person.id in (row.submitter, row.owner):
        return view.registry.sheets[row.sheet][row.version].sheet.approval.allow_self
    return _decides(person, row.sheet)


def _rows(view: View, chosen: RunFilter, step: int, before: int | None) -> Iterator[Summary]:
    while True:
        page = list_runs(view, chosen, step, before, pinned=True)
        charge(len(page.items))
        yield from page.items
        if page.next is None:
            return
        step, before = min(step * 4, _MOST_ROWS), int(page.next)
