"""A target's runs over time, split wherever they stop being comparable."""

from itertools import pairwise
from typing import Literal

import msgspec

from ledger.domain.run import Run
from ledger.errors import NotFound
from ledger.view import View
from projections.analysis.comparison import Delta, Reason, delta_between, scope_changes
from projections.index.listing import list_runs, newest_of_each_target
from projections.summary import RunFilter, Summary
from sheets.errors import Invalid, quoted
from sheets.model import Sheet

Baseline = Literal["previous", "approved"]
"""Which earlier run of the same sheet and target a run is set against."""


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
    # The run before the page says whether the page starts with a change.
    earlier = list_runs(view, chosen, 1, int(page.next), pinned=True).items if page.next else []
    previous = _scope_of(view, earlier[0]) if earlier else None
    for row in reversed(page.items):
        scope = _scope_of(view, row)
        reasons = scope_changes(*previous, *scope) if previous else []
        if reasons or not segments:
            segments.append(Segment(reasons, []))
        segments[-1].runs.append(row)
        previous = scope
    return History(segments, page.next, page.position)


def deltas(view: View, found: History) -> dict[str, Delta]:
    """By run, what a comparison with the run before it in its segment gives."""
    view, moved = view.at(found.position), {}
    for segment in found.segments:
        for before, after in pairwise(view.run(row.id) for row in segment.runs):
            moved[after.id] = delta_between(before, after)[0]
    return moved


def previous_run(view: View, run: Run, among: RunFilter) -> Run:
    """The run of the same sheet and target that came last before this one, of those that a reader may see."""
    return _run_before(view, run, among, "there is no earlier run of the same sheet and target")


def last_approved_run(view: View, run: Run) -> Run:
    """The last run of the same sheet and target before this one that stands approved, whoever submitted it."""
    if not run.submitted.target:
        raise Invalid("approved needs a run with a target", "baseline")
    return _run_before(view, run, RunFilter(review="approved"), "there is no approved run of this sheet and target")


def newest_run(view: View, sheet: str, reference: str, target: str | None) -> Run:
    """The last run that was submitted under a sheet with a reference. One target's is never taken for another's."""
    chosen = RunFilter(sheet=sheet, reference=reference, target=target).normalised()
    found = newest_of_each_target(view, chosen) if reference else []
    if not found:
        named = f"reference {quoted(reference)}" + ("" if target is None else f" and target {quoted(target)}")
        raise NotFound(f"sheet {quoted(sheet)} has no run of {named}; submit one first")
    if found[1:]:
        raise Invalid(f"is required, since the reference has runs of {len(found):,} targets", "target")
    return view.run(found[0].id)


def _run_before(view: View, run: Run, among: RunFilter, absence: str) -> Run:
    chosen = msgspec.structs.replace(among, sheet=run.sheet.slug, target=run.submitted.target or "")
    earlier = list_runs(view, chosen, 1, run.submitted.position, pinned=True).items
    if not earlier:
        raise NotFound(absence, "before")
    return view.run(earlier[0].id)


def _scope_of(view: View, row: Summary) -> tuple[Sheet, bytes]:
    return view.registry.sheets[row.sheet][row.version].under(row.scoring_version), row.scope
