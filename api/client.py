"""The typed client.

    with Client("http://127.0.0.1:8000", token, key=pinned_key) as ledger:
        report = ledger.submit("loan-memo", {"deal": {...}}, target="deal-17")

Every write carries an idempotency key, so it is retried without being appended twice. A refusal is raised as a
`VerdictError`. With a pinned `key`, each receipt is checked before it is returned.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from api import schemas
from api.calls.connection import ALL_RUNS, At, encode_request, filter_query, path
from api.calls.evidence import EvidenceCalls
from api.calls.releases import ReleaseCalls
from api.calls.signing import Sign
from ledger.commands.drafts import File
from ledger.commands.requests import (
    DecisionRequest,
    HoldRequest,
    OutcomesRequest,
    PrincipalChange,
    PrincipalRequest,
    ReasonRequest,
    ReportsRequest,
    SheetDecisionRequest,
    TokenRequest,
)
from ledger.domain.events import Decision, SheetDecision
from projections.analysis.backtest import Backtest
from projections.analysis.comparison import Comparison
from projections.analysis.history import Baseline, History
from projections.index.listing import RunPage
from projections.replay import Replay
from projections.report import OpenCaution, Report
from projections.reviewing.inbox import Inbox
from projections.reviewing.sheet_review import SheetReview
from projections.summary import RunFilter
from sheets.outcomes import Reported


class Client(ReleaseCalls, EvidenceCalls):
    """One principal's connection to a ledger."""

    def submit(
        self,
        sheet: str,
        document: Any = None,
        *,
        documents: Mapping[str, File] | None = None,
        outcomes: Sequence[Reported] = (),
        report: File | Sequence[File] | None = None,
        tool_exit: int | None = None,
        attachments: Sequence[File] = (),
        subjects: Sequence[str] | None = None,
        blocked: str | None = None,
        target: str | None = None,
        reference: str | None = None,
        labels: dict[str, str] | None = None,
        supersedes: str | None = None,
        authors: Sequence[str] = (),
        idempotency_key: str | None = None,
    ) -> Report:
        """Submit a run. `document` is any JSON value, with `Decimal` for exact numbers, or JSON as `msgspec.Raw`.

        It may also be a `File` in any format that is read, and `documents` are further files, by name.
        """
        files = [(f"document.{name}" if name else "document", file) for name, file in (documents or {}).items()]
        if isinstance(document, File):
            files, document = [("document", document), *files], None
        fields = {"sheet": sheet, "document": document, "outcomes": outcomes or None, "subjects": subjects}
        fields |= {
            "blocked": blocked,
            "tool_exit": tool_exit,
            "target": target,
            "reference": reference,
            "labels": labels,
        }
        fields |= {"supersedes": supersedes, "authors": list(authors) or None}
        request = {name: value for name, value in fields.items() if value is not None}
        reports = [report] if isinstance(report, File) else report or ()
        if not (reports or attachments or files):
            return self._write(Report, "POST", "/v1/runs", request, idempotency_key)
        parts = [("run", File("run.json", encode_request(request))), *(("file", each) for each in reports)]
        parts += files + [("attachment", attachment) for attachment in attachments]
        return self._upload("/v1/runs", parts, idempotency_key)

    def add_reports(
        self,
        run: str,
        reports: Sequence[File],
        *,
        reference: str | None = None,
        target: str | None = None,
        subjects: Sequence[str] | None = None,
        tool_exit: int | None = None,
        idempotency_key: str | None = None,
    ) -> Report:
        """Add tools' reports to a run. With `reference`, `run` is a sheet, whose newest such run is meant."""
        request = ReportsRequest(reference, None if subjects is None else list(subjects), tool_exit, target)
        parts = [("run", File("run.json", encode_request(request))), *(("file", each) for each in reports)]
        return self._upload(path("runs", run, "reports"), parts, idempotency_key)

    def _upload(self, route: str, parts: Sequence[tuple[str, File]], idempotency_key: str | None) -> Report:
        files = [(name, (file.name, file.data)) for name, file in parts]
        return self._checked(self.transport.write(Report, "POST", route, idempotency_key, files=files))

    def submit_batch(self, lines: Sequence[bytes]) -> schemas.Batch:
        """Submit up to 1,000 runs. Each line is the JSON of a `BatchLine`."""
        return self._write(schemas.Batch, "POST", "/v1/batches", b"\n".join(lines))

    def record_outcomes(
        self,
        run_id: str,
        outcomes: list[Reported],
        reason: str | None = None,
        *,
        basis: bytes | None = None,
        sign: Sign | None = None,
    ) -> Report:
        """Add, settle or correct outcomes. With `basis`, they are refused if the run has changed since it was read."""
        request = OutcomesRequest(outcomes, reason, basis)
        if sign and outcomes:
            report = self.run(run_id)
            request = replace(request, basis=basis or report.basis)
            request = replace(request, signing=self._sign_settlement(sign, run_id, report, request))
        return self._write(Report, "POST", path("runs", run_id, "outcomes"), request)

    def decide(
        self,
        run_id: str,
        decision: Decision,
        basis: bytes,
        reason: str | None = None,
        on_behalf_of: str | None = None,
        *,
        sign: Sign | None = None,
        cautions: Sequence[OpenCaution] = (),
    ) -> Report:
        """Decide on a run. `basis` is that of the report which the person read.

        So are `cautions`, which a signed approval covers: it is refused if any others stand.
        """
        request = DecisionRequest(decision, basis, reason, on_behalf_of)
        if sign:
            request = replace(request, signing=self._sign_decision(sign, run_id, self.run(run_id), request, cautions))
        return self._write(Report, "POST", path("runs", run_id, "approvals"), request)

    def run(self, run_id: str, at: At = None) -> Report:
        """A run's report, now or as of a position or time."""
        return self.transport.get(Report, path("runs", run_id), {"at": at})

    def runs(
        self, chosen: RunFilter = ALL_RUNS, *, at: At = None, limit: int = 50, cursor: str | None = None
    ) -> RunPage:
        """A page of runs, newest first."""
        return self.transport.get(RunPage, "/v1/runs", filter_query(chosen, at=at, limit=limit, cursor=cursor))

    def inbox(self, chosen: RunFilter = ALL_RUNS, *, limit: int = 50, cursor: str | None = None) -> Inbox:
        """A page of the runs that you can still decide on, and of the rejected ones that wait for you."""
        return self.transport.get(Inbox, "/v1/inbox", filter_query(chosen, limit=limit, cursor=cursor))

    def replay(self, run_id: str, at: At = None) -> Replay:
        """How a run's verdict was reached."""
        return self.transport.get(Replay, path("runs", run_id, "replay"), {"at": at})

    def compare(self, before: str | None, after: str, at: At = None, *, baseline: Baseline = "previous") -> Comparison:
        """Compare two runs. With no `before`, it is the previous, or last approved, run of the sheet and target."""
        query = {"before": before, "after": after, "at": at, "baseline": baseline}
        return self.transport.get(Comparison, "/v1/comparisons", query)

    def history(self, chosen: RunFilter, *, at: At = None, limit: int = 50, cursor: str | None = None) -> History:
        """A target's runs, in comparable segments."""
        return self.transport.get(History, "/v1/history", filter_query(chosen, at=at, limit=limit, cursor=cursor))

    def register_sheet(self, source: bytes) -> schemas.SheetView:
        """Register a sheet from its JSON or YAML."""
        return self._write(schemas.SheetView, "POST", "/v1/sheets", source)

    def sheet_review(self, reference: str) -> SheetReview:
        """How `slug@version` differs from the rules in force, with a backtest and its reviewers."""
        return self.transport.get(SheetReview, path("sheets", reference, "review"))

    def review_sheet(
        self,
        reference: str,
        decision: SheetDecision,
        basis: bytes,
        reason: str | None = None,
        *,
        sign: Sign | None = None,
    ) -> schemas.SheetView:
        """Accept or reject `slug@version`, as it was shown with `basis`."""
        request = SheetDecisionRequest(decision, basis, reason)
        if sign:
            request = replace(request, signing=self._sign_sheet_review(sign, reference, request))
        return self._write(schemas.SheetView, "POST", path("sheets", reference, "approvals"), request)

    def retire_sheet(self, reference: str) -> schemas.SheetView:
        """Close `slug@version` to new runs."""
        return self._write(schemas.SheetView, "POST", path("sheets", reference, "retirement"))

    def sheets(self) -> schemas.Sheets:
        """Every version of every sheet."""
        return self.transport.get(schemas.Sheets, "/v1/sheets")

    def sheet(self, reference: str) -> schemas.SheetDetail:
        """One version, named as `slug` or `slug@version`."""
        return self.transport.get(schemas.SheetDetail, path("sheets", reference))

    def backtest(self, source: bytes, chosen: RunFilter = ALL_RUNS, at: At = None) -> Backtest:
        """Decide past runs under a draft sheet."""
        response = self.transport.send("POST", "/v1/backtests", filter_query(chosen, at=at), content=source)
        return msgspec.json.decode(response.content, type=Backtest)

    def me(self) -> schemas.PrincipalView:
        """The principal of this token."""
        return self.transport.get(schemas.PrincipalView, "/v1/me")

    def create_principal(self, request: PrincipalRequest) -> schemas.PrincipalView:
        """Create a person or a service. If the first answer was lost, the token is too: issue another."""
        return self._write(schemas.PrincipalView, "POST", "/v1/principals", request)

    def change_principal(self, principal_id: str, change: PrincipalChange) -> schemas.PrincipalView:
        """Set a principal's roles, aliases, standing or account."""
        return self._write(schemas.PrincipalView, "PATCH", path("principals", principal_id), change)

    def principals(self) -> schemas.Principals:
        """Every principal."""
        return self.transport.get(schemas.Principals, "/v1/principals")

    def issue_token(self, request: TokenRequest) -> schemas.TokenView:
        """Issue a token, a sign-in link or an invitation."""
        return self._write(schemas.TokenView, "POST", "/v1/tokens", request)

    def revoke_token(self, token_id: str) -> schemas.TokenView:
        """Revoke a token."""
        return self._write(schemas.TokenView, "DELETE", path("tokens", token_id))

    def tokens(self) -> schemas.Tokens:
        """Every token, without its secret."""
        return self.transport.get(schemas.Tokens, "/v1/tokens")

    def place_hold(self, request: HoldRequest) -> schemas.HoldView:
        """Place a legal hold."""
        return self._write(schemas.HoldView, "POST", "/v1/holds", request)

    def release_hold(self, hold_id: str, reason: str) -> schemas.HoldView:
        """Release a legal hold."""
        return self._write(schemas.HoldView, "POST", path("holds", hold_id, "release"), ReasonRequest(reason))

    def holds(self) -> schemas.Holds:
        """Every legal hold."""
        return self.transport.get(schemas.Holds, "/v1/holds")

    def erase_run(self, run_id: str, reason: str) -> schemas.Erased:
        """Erase a run's content."""
        return self._write(schemas.Erased, "POST", path("runs", run_id, "erasure"), ReasonRequest(reason))

    def erase_principal(self, principal_id: str, reason: str) -> schemas.Erased:
        """Erase a principal's name."""
        return self._write(schemas.Erased, "POST", path("principals", principal_id, "erasure"), ReasonRequest(reason))
