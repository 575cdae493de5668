"""Every write that the API and the console offer. Each returns once its events are on disk."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import TypeVar

import msgspec

from api.schemas import Erased, HoldView, PrincipalView, SheetView, TokenView
from api.service.committer import FEW, FEW_BYTES, Committer, Prepare, is_large, quick_sheet
from api.service.queries import charge_run
from api.service.wiring import is_small
from ledger.commands import people, reports, requests, retention, reviews, runs, sheets, waivers
from ledger.commands.drafts import File, Submission
from ledger.domain import content, events
from ledger.domain.access import token_digest
from ledger.domain.registry import Registry
from ledger.domain.run import Run
from ledger.domain.waiver import Moment
from ledger.storage.log import read_bodies
from ledger.write.transaction import Command, Committed
from projections.analysis.history import newest_run
from projections.index.precedents import look_up_precedents
from projections.releases.waivers import WaiverView, describe_waivers
from projections.report import Receipt, Report, build_report, report_slots

E = TypeVar("E", bound=events.Event)


class Commands(Committer):
    """One caller's writes."""

    async def submit(self, submission: Submission) -> Report:
        """Submit a run."""
        prepare = partial(runs.submit, caller=self.caller, submission=submission)
        large = bool(submission.reports or submission.attachments or submission.documents) or is_large(
            submission.request
        )
        slow = large or quick_sheet(self.ledger.registry, submission.request.sheet) is None
        return await self._report(await self.commit(prepare, slow=slow))

    async def add_reports(self, run: str, request: requests.ReportsRequest, files: Sequence[File]) -> Report:
        """Add tools' reports to a run, which is named by its id or, with a reference in the request, by its sheet."""

        def prepare(registry: Registry) -> Command:
            view = self.ledger.view().within(registry.principal(self.caller.id).scope("submitter"))
            reference, target = request.reference, request.target
            found = view.run(run) if reference is None else newest_run(view, run, reference, target)
            return reports.add_reports(registry, self.caller, found, request, files)

        return await self._report(await self.commit(prepare, slow=True))

    async def record_outcomes(self, run_id: str, request: requests.OutcomesRequest) -> Report:
        """Add, settle or correct outcomes."""
        slow = len(request.outcomes) > FEW or any(len(outcome.detail or "") > FEW_BYTES for outcome in request.outcomes)
        done = await self.commit(lambda _: reviews.record_outcomes(self.caller, run_id, request), slow=slow)
        return await self._report(done)

    async def record_decision(self, run_id: str, request: requests.DecisionRequest) -> Report:
        """Approve, reject, escalate or withdraw."""
        return await self._report(
            await self.commit(lambda _: reviews.record_decision(self.caller, run_id, request, look_up_precedents))
        )

    async def request_waiver(self, request: requests.WaiverRequest) -> WaiverView:
        """Ask for a waiver."""
        return await self._waiver(await self.commit(lambda _: waivers.request_waiver(self.caller, request)))

    async def decide_waiver(self, waiver_id: str, request: requests.WaiverDecisionRequest) -> WaiverView:
        """Grant a waiver, or reject the request for it."""
        return await self._waiver(await self.commit(lambda _: waivers.decide_waiver(self.caller, waiver_id, request)))

    async def revoke_waiver(self, waiver_id: str, reason: str) -> WaiverView:
        """End a waiver."""
        return await self._waiver(await self.commit(lambda _: waivers.revoke_waiver(self.caller, waiver_id, reason)))

    async def register_sheet(self, source: bytes) -> SheetView:
        """Register a sheet. The answer has no receipt if it was there already."""
        done = await self.commit(lambda _: sheets.register_sheet(self.caller, source), slow=True)
        return _sheet(done, _last(done, events.SheetRegistered))

    async def review_sheet(self, reference: str, request: requests.SheetDecisionRequest) -> SheetView:
        """Accept or reject a version, named as `slug@version`."""
        done = await self.commit(lambda _: sheets.review_sheet(self.caller, reference, request))
        return _sheet(done, _last(done, events.SheetReviewed))

    async def retire_sheet(self, reference: str) -> SheetView:
        """Close a version, named as `slug@version`, to new runs."""
        done = await self.commit(lambda _: sheets.retire_sheet(self.caller, reference))
        return _sheet(done, _last(done, events.SheetRetired))

    async def create_principal(self, request: requests.PrincipalRequest) -> PrincipalView:
        """Create a principal with a first token."""
        secret = people.new_secret()
        done = await self.commit(lambda registry: people.create_principal(registry, self.caller, request, secret))
        token = _token(done, secret)
        view = PrincipalView.of(done.registry.principal(token.principal, done.event.position))
        return msgspec.structs.replace(view, token=token.token, token_id=token.id, receipt=token.receipt)

    async def enrol(self, name: str, account: requests.Account) -> str:
        """Create a person with no role and no token for an OpenID account, and return the id."""
        request = requests.PrincipalRequest(name, account=account)
        done = await self.commit(lambda registry: people.create_principal(registry, self.caller, request, None))
        return _last(done, events.PrincipalCreated).principal

    async def change_principal(self, principal_id: str, change: requests.PrincipalChange) -> PrincipalView:
        """Set a principal's roles, standing or account."""
        done = await self.commit(lambda _: people.change_principal(self.caller, principal_id, change))
        view = PrincipalView.of(done.registry.principal(principal_id, done.event.position + 1))
        view.receipt = receipt_of(done)
        return view

    async def issue_token(self, request: requests.TokenRequest) -> TokenView:
        """Issue a token or a sign-in link."""
        secret = people.new_secret()
        return _token(await self.commit(lambda _: people.issue_token(self.caller, request, secret)), secret)

    async def revoke_token(self, token_id: str) -> TokenView:
        """Revoke a token."""
        done = await self.commit(lambda _: people.revoke_token(self.caller, token_id))
        view = TokenView.of(done.registry.tokens[token_id])
        view.receipt = receipt_of(done)
        return view

    async def place_hold(self, request: requests.HoldRequest) -> HoldView:
        """Place a legal hold."""
        done = await self.commit(lambda _: retention.place_hold(self.caller, request))
        return await self._hold(done, _last(done, events.HoldPlaced).id)

    async def release_hold(self, hold_id: str, reason: str) -> HoldView:
        """Release a legal hold."""
        return await self._hold(
            await self.commit(lambda _: retention.release_hold(self.caller, hold_id, reason)), hold_id
        )

    async def erase_run(self, run_id: str, reason: str) -> Erased:
        """Erase a run's content."""
        return await self._erase(run_id, lambda _: retention.erase_run(self.caller, run_id, reason))

    async def erase_principal(self, principal_id: str, reason: str) -> Erased:
        """Erase a principal's name."""
        return await self._erase(principal_id, lambda _: retention.erase_principal(self.caller, principal_id, reason))

    async def _erase(self, subject_id: str, prepare: Prepare) -> Erased:
        done = await self.commit(prepare, slow=True)
        await asyncio.to_thread(self.ledger.database.scrub)
        return Erased(subject_id, receipt_of(done))

    async def _hold(self, done: Committed, hold_id: str) -> HoldView:
        hold = done.registry.holds[hold_id]
        bodies = await self.node.lanes.quick.run(
            self._bodies, content.slots_of(filter(None, (hold.placed, hold.released)))
        )
        view = HoldView.of(hold, bodies)
        view.receipt = receipt_of(done)
        return view

    async def _waiver(self, done: Committed) -> WaiverView:
        event, registry = done.event, done.registry
        assert isinstance(event, events.WaiverEvent)
        shown, moment = [registry.waivers[event.id]], Moment(event.position, event.time)
        [view] = await self.node.lanes.quick.run(describe_waivers, shown, registry, self._bodies, moment)
        view.receipt = receipt_of(done)
        return view

    async def _report(self, done: Committed) -> Report:
        run = done.run
        assert run is not None

        if is_small(run) and not done.recalled:
            report = build_report(run, done.registry, done.bodies)
        else:
            report = await self.look_back(partial(self._load_report, run, done))
        report.receipt = receipt_of(done)
        return report

    def _load_report(self, run: Run, done: Committed) -> Report:
        charge_run(run)
        stored = self._bodies([slot for slot in report_slots(run) if slot not in done.bodies])
        return build_report(run, done.registry, stored | done.bodies)

    def _bodies(self, slots: list[int]) -> dict[int, bytes]:
        with self.ledger.database.session() as session:
            return read_bodies(session, slots)


def receipt_of(done: Committed) -> Receipt | None:
    """The receipt of a command that appended something."""
    return Receipt(done.event.position, done.leaf, done.checkpoint) if done.checkpoint else None


def _last(done: Committed, kind: type[E]) -> E:
    assert isinstance(done.event, kind)
    return done.event


def _sheet(done: Committed, event: events.SheetRegistered | events.SheetReviewed | events.SheetRetired) -> SheetView:
    view = SheetView.of(done.registry.sheets[event.sheet][event.sheet_version])
    view.receipt = receipt_of(done)
    return view


def _token(done: Committed, secret: str) -> TokenView:
    issued = _last(done, events.TokenIssued)
    view = TokenView.of(done.registry.tokens[issued.id])
    view.token = secret if issued.digest == token_digest(secret) else None
    view.receipt = receipt_of(done)
    return view
