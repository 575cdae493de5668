"""Every read that the API and the console offer, with who may make it. These block, so call them in a thread."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from api.schemas import HoldView, PrincipalView, RuleView, SheetDetail, SheetView, TokenView
from ledger.application import Ledger
from ledger.commands.drafts import File
from ledger.domain import content
from ledger.domain.access import PEOPLE_READERS, RUN_READERS, SHEET_READERS, check_visible, reads_every_run, require
from ledger.domain.registry import Principal
from ledger.domain.run import Run
from ledger.errors import NotFound, Unavailable
from ledger.view import View
from projections.backtest import Backtest, backtest
from projections.comparison import Comparison, compare
from projections.evidence.bundle import period_bundle, run_bundle
from projections.history import History, history, previous_run
from projections.index.listing import RunPage, list_runs
from projections.index.overview import Overview, overview
from projections.replay import Replay, replay
from projections.report import EVERYTHING, Report, load_report
from projections.summary import RunFilter
from sheets.errors import Invalid, quoted
from sheets.language.parsing import parse_sheet
from sheets.language.wording import describe
from sheets.model import dump_sheet


class Queries:
    """One principal's reads of one view of the ledger. `at` is a position or a time, as a user writes it."""

    def __init__(self, view: View, principal: Principal, standby: Ledger | None = None) -> None:
        self.view = view
        self.principal = principal
        self._standby = standby

    def run(self, run_id: str, at: str | None = None) -> Run:
        """A run that this principal may see."""
        require(self.principal, *RUN_READERS)
        run = self.view.as_of(at).run(run_id)
        check_visible(self.principal, run)
        return run

    def report(self, run_id: str, at: str | None = None, window: slice = EVERYTHING) -> Report:
        """A run's report."""
        return load_report(self.run(run_id, at), self.view.registry, self.view.bodies, window)

    def replay(self, run_id: str, at: str | None = None, window: slice = EVERYTHING) -> Replay:
        """A run's story."""
        return replay(self.view.as_of(at), self.run(run_id, at), window)

    def file(self, run_id: str, part: str) -> File:
        """A run's document, tool's report or attachment, exactly as it was sent."""
        submitted = self.run(run_id).submitted
        bodies = self.view.bodies(content.slots_of([submitted], part, f"{part}.name"))
        data = content.part(bodies, submitted, part)
        if data is None:
            raise NotFound(
                f"{quoted(part)} {'was erased' if part in (submitted.content or ()) else 'is not in this run'}"
            )
        return File(content.text(bodies, submitted, f"{part}.name") or f"{part}.json", data)

    def runs(self, chosen: RunFilter, limit: int, before: int | None = None, at: str | None = None) -> RunPage:
        """A page of runs."""
        return list_runs(self.view.as_of(at), self.allowed(chosen), limit, before, pinned=at is not None)

    def history(self, chosen: RunFilter, limit: int, before: int | None = None, at: str | None = None) -> History:
        """A target's runs, in comparable segments."""
        if chosen.target is None:
            raise Invalid("is required; leave it empty for runs that have none", "target")
        return history(self.view.as_of(at), self.allowed(chosen), limit, before)

    def compare(self, before: str | None, after: str, at: str | None = None) -> Comparison:
        """Compare two runs, or one with the run of the same sheet and target before it."""
        view, new = self.view.as_of(at), self.run(after, at)
        old = self.run(before, at) if before else previous_run(view, new, self.allowed(RunFilter()).submitter)
        return compare(old, new, view.position)

    def overview(self, since_day: str) -> Overview:
        """The dashboard's figures, which are of all runs."""
        require(self.principal, "approver", "auditor")
        return overview(self.view, since_day)

    def backtest(self, source: bytes, chosen: RunFilter, at: str | None = None) -> Backtest:
        """Decide the runs that this principal may read under a draft. By default they are those of its slug."""
        chosen, draft = self.allowed(chosen), parse_sheet(source).sheet
        chosen = replace(chosen, sheet=chosen.sheet or draft.slug)
        self.view.registry.versions((chosen.sheet or "").partition("@")[0])
        return backtest(self.long_view(at), draft, chosen)

    def run_bundle(self, run_id: str, since: int | None = None) -> Iterator[bytes]:
        """The evidence for one run."""
        return run_bundle(self.view, self.run(run_id).id, since)

    def period_bundle(self, chosen: RunFilter, since: int | None = None, at: str | None = None) -> Iterator[bytes]:
        """The evidence for a period. It discloses every entry in the range, so it is for auditors."""
        require(self.principal, "auditor")
        return period_bundle(self.long_view(at), self.allowed(chosen), since)

    def entries(self, after: int, limit: int) -> list[bytes]:
        """The log itself."""
        require(self.principal, "auditor")
        return self.view.entries(self.view.checked(after, "after"), limit)

    def sheets(self) -> list[SheetView]:
        """Every version of every sheet."""
        require(self.principal, *SHEET_READERS)
        sheets = self.view.registry.sheets
        return [SheetView.of(version) for slug in sorted(sheets) for version in sheets[slug].values()]

    def sheet(self, reference: str) -> SheetDetail:
        """One version, named as `slug` or `slug@version`."""
        require(self.principal, *SHEET_READERS)
        version = self.view.registry.sheet(reference)
        bodies = self.view.bodies(content.slots_of([version.registered], "source"))
        rules = [RuleView(rule.id, rule.label, rule.tier, rule.kind, describe(rule)) for rule in version.sheet.rules]
        source = content.text(bodies, version.registered, "source") or ""
        return SheetDetail(SheetView.of(version), rules, source, msgspec.Raw(dump_sheet(version.sheet)))

    def principals(self) -> list[PrincipalView]:
        """Every principal."""
        require(self.principal, *PEOPLE_READERS)
        return list(map(PrincipalView.of, self.view.registry.principals.values()))

    def tokens(self) -> list[TokenView]:
        """Every token, without its secret."""
        require(self.principal, *PEOPLE_READERS)
        return list(map(TokenView.of, self.view.registry.tokens.values()))

    def holds(self) -> list[HoldView]:
        """Every legal hold."""
        require(self.principal, *PEOPLE_READERS)
        holds = self.view.registry.holds.values()
        bodies = self.view.bodies(content.slots_of(hold.placed for hold in holds))
        return [HoldView.of(hold, content.text(bodies, hold.placed, "reason")) for hold in holds]

    def allowed(self, chosen: RunFilter) -> RunFilter:
        """A filter, checked, and narrowed to the runs that this principal may read."""
        require(self.principal, *RUN_READERS)
        chosen = chosen.normalised()
        return chosen if reads_every_run(self.principal) else replace(chosen, submitter=self.principal.id)

    def long_view(self, at: str | None = None) -> View:
        """The view for long reads: the standby's, if it has all that the primary had when this request came."""
        view = self.view.as_of(at)
        if self._standby is not None:
            try:
                replica = self._standby.view()
            except Unavailable:
                return view
            if replica.head.size >= view.head.size:
                return replica if at is None else replica.at(view.position)
        return view
