"""A target's runs over time, split wherever they stop being comparable."""

import msgspec

from ledger.domain.run import Run
from ledger.errors import NotFound
from ledger.view import View
from projections.comparison import Reason, scope_changes
from projections.index.listing import list_runs
from projections.summary import RunFilter, Summary
from sheets.model import Sheet


class Segment(msgspec.Struct, frozen=True):
    """Runs that are comparable with each other, oldest first. `reasons` is what changed since the segment before."""

    reasons: list[Reason]
    runs: list[Summary]


class History(msgspec.Struct, frozen=True):
    """The latest runs of a target, oldest first. Pass `next` as `cursor` for earlier ones."""

    segments: list[Segment]
    next: str | None
    position: int


def history(view: View, chosen: RunFilter, limit: int, before: int | None = None) -> History:
    """The history of the runs that a filter chooses."""
    page = list_runs(view, chosen, limit, before, pinned=True)
    segments: list[Segment] = []
    previous: tuple[Sheet, bytes] | None = None
    for row in reversed(page.items):
        scope = view.registry.sheets[row.sheet][row.version].sheet, row.scope
        reasons = scope_changes(*previous, *scope) if previous else []
        if reasons or not previous:
            segments.append(Segment(reasons, []))
        segments[-1].runs.append(row)
        previous = scope
    return History(segments, page.next, page.position)


def previous_run(view: View, run: Run, among: RunFilter) -> Run:
    """The run of the same sheet and target that came last before this one, of those that a reader may see."""
    chosen = msgspec.structs.replace(among, sheet=run.sheet.slug, target=run.submitted.target or "")
    earlier = list_runs(view, chosen, 1, run.submitted.position, pinned=True).items
    if not earlier:
        raise NotFound("there is no earlier run of the same sheet and target", "before")
    return view.run(earlier[0].id)
