"""Backtests of drafts and of versions under review, with who may see what of them. These block."""

from functools import partial

from msgspec.structs import replace

from api.service.queries import Queries
from ledger.domain.access import REVIEWERS, SHEET_READERS, is_visible, require_on
from projections.analysis.backtest import Backtest, backtest
from projections.index.listing import list_runs
from projections.reviewing.sheet_review import SheetReview, sheet_review
from projections.summary import RunFilter
from sheets.language.parsing import parse_sheet
from sheets.model import Sheet

REVIEWED_RUNS = 500
"""A review's backtest is of the latest runs, so that it is quick however long a sheet's history is."""


def backtest_draft(queries: Queries, source: bytes, chosen: RunFilter, at: str | None = None) -> Backtest:
    """Decide past runs under a draft. By default they are those of its slug."""
    draft = parse_sheet(source).sheet
    return _backtest(queries, draft, replace(chosen, sheet=chosen.sheet or draft.slug), at)


def review_of(queries: Queries, reference: str) -> SheetReview:
    """A version's differences from the rules in force, its backtest, and where its reviewers stand."""
    view = queries.acting_as(*SHEET_READERS).view
    version = view.registry.sheet(reference)
    chosen = RunFilter(sheet=version.sheet.slug)
    latest = list_runs(view, chosen, REVIEWED_RUNS, pinned=True)
    chosen = replace(chosen, start=latest.items[-1].time if latest.next else None)
    return sheet_review(view, version, _backtest(queries, version.current, chosen, None))


def _backtest(queries: Queries, draft: Sheet, chosen: RunFilter, at: str | None) -> Backtest:
    queries, chosen = queries.acting_as(*SHEET_READERS), chosen.as_asked()
    queries.view.registry.versions(chosen.slug)
    principal = queries.principal
    roles = set(principal.on(chosen.slug).roles)
    asked = replace(chosen, sheet=None) if chosen.sheet == chosen.slug else chosen
    narrowed = [] if asked == RunFilter() else [f"to {asked.describe()}"]
    if roles.isdisjoint(REVIEWERS):
        # Counts for one target would tell an author that it exists, and how it fared.
        if "author" in roles and (chosen.target, chosen.reference, chosen.search) == (None,) * 3 and not chosen.label:
            narrowed.append("to counts and rules: only runs that you may read are listed")
        else:
            require_on(principal, chosen.slug, "submitter", *REVIEWERS)
            chosen = replace(chosen, submitter=principal.id)
            narrowed.append("to your own runs")
    result = backtest(queries.long_view(at), draft, chosen, partial(is_visible, principal))
    result.narrowed = narrowed
    return result
