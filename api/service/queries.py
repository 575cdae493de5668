"""Every read that the API and the console offer, with who may make it. These block, so call them in a thread."""

from collections.abc import Iterator
from copy import copy
from itertools import compress
from typing import Self

import msgspec
from msgspec.structs import replace

from api.schemas import HoldView, PrincipalView, RuleView, SheetDetail, SheetView, TokenView
from api.service.sessions import spent_links
from ledger.application import Ledger
from ledger.commands.drafts import File
from ledger.domain import content
from ledger.domain.access import (
    PEOPLE_READERS,
    REPORT_READERS,
    REVIEWERS,
    RUN_READERS,
    SHEET_READERS,
    is_visible,
    require,
    require_on,
    was_linked_since,
)
from ledger.domain.events import Role
from ledger.domain.registry import Principal
from ledger.domain.run import Run
from ledger.domain.run_policy import check_allows_relay
from ledger.domain.scopes import EVERY_SHEET
from ledger.errors import Forbidden, NotFound, Unavailable, no_such_run
from ledger.view import View
from projections.analysis.comparison import Comparison, compare
from projections.analysis.history import Baseline, History, history, last_approved_run, previous_run
from projections.evidence.bundle import period_bundle, run_bundle
from projections.evidence.sheet_bundle import sheet_bundle
from projections.feed import Placed, entries_after, entries_until, in_scope
from projections.index.listing import RunPage, list_runs, newer_cursor
from projections.index.overview import Overview, overview
from projections.replay import Replay, replay
from projections.report import EVERYTHING, OpenCaution, Report, load_report
from projections.reviewing.cautions import open_cautions
from projections.stored_files import stored_files
from projections.summary import RunFilter
from sheets.errors import Invalid, quoted
from sheets.language.wording import describe
from sheets.model import dump_sheet
from sheets.watching import charge

_STEPS_TO_SHOW = 50


def charge_run(run: Run) -> None:
    """Count what it takes to show a run, which may have come from memory at no cost."""
    charge(_STEPS_TO_SHOW * (len(run.outcomes) + len(run.sheet.rules)))


class Queries:
    """One principal's reads of one view of the ledger. `at` is a position or a time, as a user writes it.

    `view` is narrowed to the principal's scope, so whatever is read through it has no trace of another sheet.
    """

    def __init__(self, view: View, principal: Principal, standby: Ledger | None = None) -> None:
        self._whole = view
        self.view = view.within(principal.scope("admin", *SHEET_READERS))
        self.principal = principal
        self._standby = standby

    def acting_as(self, *roles: Role) -> Self:
        """The reads of just those sheets for which the principal has one of these roles. It must have one."""
        require(self.principal, *roles)
        narrower = copy(self)
        narrower.view = self._whole.within(self.principal.scope(*roles))
        return narrower

    def run(self, run_id: str, at: str | None = None) -> Run:
        """A run that this principal may see, or the one that superseded it."""
        view = self.acting_as(*RUN_READERS).view.as_of(at)
        run = view.run(run_id)
        charge_run(run)
        if not is_visible(self.principal, run):
            superseded = run.submitted.supersedes
            if not (superseded and is_visible(self.principal, view.run(superseded))):
                raise no_such_run(run.id)
        return run

    def report(self, run_id: str, at: str | None = None, window: slice = EVERYTHING) -> Report:
        """A run's report. A relay reads it too, for the basis, where the sheet allows relay."""
        view = self.acting_as(*REPORT_READERS).view
        try:
            run = self.run(run_id, at)
        except (Forbidden, NotFound):
            if not self.principal.scope("relay"):
                raise
            run = self.acting_as("relay").view.as_of(at).run(run_id)
            check_allows_relay(self.principal.on(run.submitted.sheet), run)
        report = load_report(run, view.registry, view.bodies, window, view.as_of(at).moment())
        report.cautions = [] if at else self.cautions(run)
        return report

    def cautions(self, run: Run) -> list[OpenCaution]:
        """What stands beside a run now. It may come from another's run, so a mere submitter is not shown it."""
        roles = self.principal.on(run.sheet.slug).roles
        if {"approver", "auditor", "relay"}.isdisjoint(roles):
            return []
        to_sign = "relay" in roles or self.view.registry.keys_of(self.principal.id).must_sign
        return open_cautions(self._whole, run, to_sign=to_sign)

    def replay(self, run_id: str, at: str | None = None, window: slice = EVERYTHING) -> Replay:
        """A run's story."""
        return replay(self.view.as_of(at), self.run(run_id, at), window)

    def file(self, run_id: str, part: str) -> File:
        """A run's document, tool's report or attachment, exactly as it was sent."""
        found = stored_files(self.run(run_id)).get(part)
        if found is None:
            raise NotFound(f"{quoted(part)} is not in this run")
        event, name = found
        bodies = self.view.bodies(content.slots_of([event], name, f"{name}.name"))
        data = content.part(bodies, event, name)
        if data is None:
            raise NotFound(f"{quoted(part)} was erased")
        return File(content.text(bodies, event, f"{name}.name") or f"{part}.json", data)

    def runs(self, chosen: RunFilter, limit: int, before: int | None = None, at: str | None = None) -> RunPage:
        """A page of runs."""
        return list_runs(self.view.as_of(at), self.allowed(chosen), limit, before, pinned=at is not None)

    def newer_cursor(self, chosen: RunFilter, limit: int, before: int, at: str | None = None) -> int | None:
        """The cursor of the page of runs that comes before the one at `before`."""
        return newer_cursor(self.view.as_of(at), self.allowed(chosen), limit, before) if before else None

    def history(self, chosen: RunFilter, limit: int, before: int | None = None, at: str | None = None) -> History:
        """A target's runs, in comparable segments."""
        if chosen.target is None:
            raise Invalid("is required; leave it empty for runs that have none", "target")
        return history(self.view.as_of(at), self.allowed(chosen), limit, before)

    def compare(
        self, before: str | None, after: str, at: str | None = None, baseline: Baseline = "previous"
    ) -> Comparison:
        """Compare two runs, or one with the previous or last approved run of the same sheet and target."""
        view, new = self.view.as_of(at), self.run(after, at)
        if before:
            old = self.run(before, at)
        elif baseline == "previous":
            old = previous_run(view, new, self.allowed(RunFilter()))
        # An older run of the reader's own would not do: it may have flags that were fixed since.
        elif not is_visible(self.principal, old := last_approved_run(view, new)):
            raise NotFound("the last approved run of this sheet and target is not yours to read", "before")
        return compare(old, new, view.position, view.bodies)

    def overview(self, since_day: str) -> Overview:
        """The dashboard's figures, which are of the sheets whose every run this principal reads."""
        return overview(self.acting_as(*REVIEWERS).view, since_day)

    def run_bundle(self, run_id: str, since: int | None = None) -> Iterator[bytes]:
        """The evidence for one run."""
        return run_bundle(self.view, self.run(run_id).id, since)

    def period_bundle(
        self, chosen: RunFilter, since: int | None = None, at: str | None = None, *, whole_log: bool = False
    ) -> Iterator[bytes]:
        """The evidence for a period. It discloses every entry of its sheets in the range, so it is for auditors.

        Its sheets are the one that the filter names, or else the auditor's. `whole_log` takes in all of them.
        """
        registry = self.acting_as("auditor").view.registry
        chosen = chosen.as_asked().with_pattern().inside(registry.scope, registry.sheets)
        if whole_log:
            require_on(self.principal, None, "auditor")
        elif chosen.slug:
            registry.versions(chosen.slug)
        write = period_bundle if whole_log or not (chosen.slug or chosen.within is not None) else sheet_bundle
        return write(self._long_view(at), chosen, since)

    def entries_after(self, after: int, limit: int) -> list[Placed]:
        """The log itself, as far as it concerns the auditor's sheets."""
        return entries_after(self.acting_as("auditor").view, self.view.checked(after, "after"), limit)

    def entries_until(self, last: int, limit: int) -> list[Placed]:
        """The same, back from a position."""
        return entries_until(self.acting_as("auditor").view, self.view.checked(last, "to"), limit)

    def sheets(self) -> list[SheetView]:
        """Every version of every sheet."""
        sheets = self.acting_as(*SHEET_READERS).view.registry.sheets
        return [SheetView.of(version) for slug in sorted(sheets) for version in sheets[slug].values()]

    def sheet(self, reference: str) -> SheetDetail:
        """One version, named as `slug` or `slug@version`."""
        version = self.acting_as(*SHEET_READERS).view.registry.sheet(reference)
        bodies = self.view.bodies(content.slots_of([version.registered], "source"))
        rules = [RuleView(rule.id, rule.label, rule.tier, rule.kind, describe(rule)) for rule in version.current.rules]
        source = content.text(bodies, version.registered, "source") or ""
        return SheetDetail(SheetView.of(version), rules, source, msgspec.Raw(dump_sheet(version.current)))

    def principals(self) -> list[PrincipalView]:
        """Every principal, but for those who only ever had roles for other sheets."""
        registry = self.acting_as(*PEOPLE_READERS).view.registry
        return [PrincipalView.of(one) for one in registry.principals.values() if one.id not in registry.outsiders]

    def tokens(self) -> list[TokenView]:
        """Their tokens, without the secrets."""
        registry = self.acting_as(*PEOPLE_READERS).view.registry
        tokens = [token for token in registry.tokens.values() if token.issued.principal not in registry.outsiders]
        links = [token.issued for token in tokens if token.issued.link]
        used = spent_links(self.view.ledger.database, [link.id for link in links])
        invitations = (link for link in links if link.invitation)
        used |= {one.id for one in invitations if was_linked_since(registry.principals[one.principal], one.position)}
        return [TokenView.of(token, used=token.issued.id in used) for token in tokens]

    def holds(self) -> list[HoldView]:
        """Every legal hold."""
        view = self.acting_as(*PEOPLE_READERS).view
        holds = list(view.registry.holds.values())
        holds = list(compress(holds, in_scope(view, [hold.placed for hold in holds])))
        bodies = self.view.bodies(
            content.slots_of(event for hold in holds for event in (hold.placed, hold.released) if event)
        )
        return [HoldView.of(hold, bodies) for hold in holds]

    def allowed(self, chosen: RunFilter) -> RunFilter:
        """A filter, checked, and narrowed to the runs that this principal may read."""
        require(self.principal, *RUN_READERS)
        scope, every_run = self.principal.scope(*RUN_READERS), self.principal.scope(*REVIEWERS)
        chosen = chosen.as_asked().with_pattern().inside(scope, self.view.registry.sheets)
        if every_run in (EVERY_SHEET, scope):
            return chosen
        return replace(chosen, submitter=self.principal.id, any_submitter=every_run or None)

    def long_view(self, at: str | None = None) -> View:
        """The view for long reads: the standby's, if it has all that the primary had when this request came."""
        return self._long_view(at).within(self.view.registry.scope)

    def _long_view(self, at: str | None) -> View:
        view = self._whole.as_of(at)
        if self._standby is not None:
            try:
                replica = self._standby.view()
            except Unavailable:
                return view
            if replica.head.size >= view.head.size:
                return replica if at is None else replica.as_of(at)
        return view
