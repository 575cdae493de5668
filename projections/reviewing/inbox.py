"""The inbox: the runs on which one person has the next move."""

from collections.abc import Iterator
from contextlib import suppress
from heapq import merge
from itertools import islice

from msgspec.structs import replace

from ledger.domain.change_policy import check_may_review
from ledger.domain.events import NOW
from ledger.domain.registry import Principal, Registry
from ledger.domain.run import Review, Run
from ledger.domain.scopes import EVERY_SHEET, covers
from ledger.domain.waiver_policy import may_decide
from ledger.errors import Forbidden
from ledger.view import View
from projections.index.listing import RunPage, list_runs
from projections.summary import RunFilter, Summary
from sheets.watching import charge

QUEUES: tuple[Review, ...] = ("awaiting", "escalated", "rejected")
_MOST_ROWS = 1_000


class Inbox(RunPage, frozen=True):
    """A page of runs, and every version of a sheet that waits for the same person, as `slug@version`."""

    sheets: list[str]
    waivers: int
    """How many requests for waivers they could grant."""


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


def inbox(view: View, person: Principal, chosen: RunFilter, limit: int, before: int | None = None) -> Inbox:
    """A page of the chosen runs that wait for a person, newest first."""
    to_decide = chosen.inside(person.scope("approver") if person.kind == "human" else "", view.registry.sheets)
    queues = {queue: chosen if queue == "rejected" else to_decide for queue in QUEUES}
    listed = (
        _rows(view, replace(among, review=queue, superseded=False), limit + 1, before)
        for queue, among in queues.items()
        if chosen.review in (None, queue) and not chosen.superseded and among.within != ""
    )
    rows = (row for row in merge(*listed, key=lambda row: -row.position) if _could_wait(view, person, row))
    items: list[Summary] = []
    while len(items) <= limit and (batch := list(islice(rows, limit + 1))):
        runs = view.runs([row.id for row in batch])
        items += [row for row in batch if waits_for(person, runs[row.id])]
    following = str(items[limit - 1].position) if items[limit:] else None
    versions = list(_versions(view.registry, person, chosen.slug))
    return Inbox(items[:limit], following, view.position, versions, _requests(view, person, chosen.slug))


def _versions(registry: Registry, person: Principal, slug: str) -> Iterator[str]:
    """The versions that await review, and on which this person may decide and has not."""
    for version in (one for versions in registry.sheets.values() for one in versions.values() if one.awaits_review):
        if covers(slug or EVERY_SHEET, version.sheet.slug) and all(one.actor != person.id for one in version.reviews):
            with suppress(Forbidden):
                check_may_review(registry, person, version)
                yield version.name


def _requests(view: View, person: Principal, slug: str) -> int:
    now = view.moment()
    undecided = (one for one in view.registry.waivers.values() if len(one.decisions) < one.requested.quorum)
    return sum(
        covers(slug or EVERY_SHEET, one.requested.sheet) and may_decide(view.registry, person, one)
        for one in undecided
        if one.state(now) == "requested"
    )


def _decides(person: Principal, slug: str) -> bool:
    return person.kind == "human" and "approver" in person.on(slug).roles


def _could_wait(view: View, person: Principal, row: Summary) -> bool:
    """What a row alone can rule out, which spares reading the run."""
    if row.review == "rejected" or person.id not in (row.submitter, row.owner):
        return True
    return view.registry.sheets[row.sheet][row.version].sheet.approval.allow_self


def _rows(view: View, chosen: RunFilter, step: int, before: int | None) -> Iterator[Summary]:
    while True:
        page = list_runs(view, chosen, step, before, pinned=True)
        charge(len(page.items))
        yield from page.items
        if page.next is None:
            return
        step, before = min(step * 4, _MOST_ROWS), int(page.next)
