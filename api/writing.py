"""Every write that the API and the console offer. Each returns once its events are on disk."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NoReturn, TypeVar

import msgspec

from api.schemas import Erased, HoldView, PrincipalView, SheetView, TokenView
from ledger import content, events, requests
from ledger.access import Caller, token_digest
from ledger.application import LONG_RUN, Ledger
from ledger.commands import people, retention, reviews, runs, sheets
from ledger.drafts import Submission
from ledger.errors import Outdated, Unavailable
from ledger.registry import Registry
from ledger.run import Run
from ledger.storage.log import read_bodies
from ledger.transaction import Command, Committed, Earlier, Results, Transaction
from projections.report import Receipt, Report, build_report, report_slots
from sheets.dependencies import runs_submitted_formulas
from sheets.errors import VerdictError
from sheets.model import Sheet

if TYPE_CHECKING:
    from api.service import Service

E = TypeVar("E", bound=events.Event)

Prepare = Callable[[Registry], Command]
Idempotency = tuple[str, bytes] | None

_FEW = 100
_FEW_BYTES = 32 * 1024
_ATTEMPTS = 5


class Writes:
    """One caller's writes. With `idempotency`, a key and a digest, a repeat of the request gets the first result."""

    def __init__(self, service: "Service", caller: Caller, idempotency: Idempotency = None) -> None:
        self._service = service
        self._ledger = service.ledger
        self.caller = caller
        self.idempotency = idempotency

    async def submit(self, submission: Submission) -> Report:
        """Submit a run."""
        prepare = partial(runs.submit, caller=self.caller, submission=submission)
        return await self._report(await self._commit(prepare, slow=self._is_slow(submission)))

    async def submit_many(self, submissions: Sequence[tuple[Submission, Idempotency]]) -> Results:
        """Submit runs in one transaction. Each stands or falls alone."""
        work = [(partial(runs.submit, caller=self.caller, submission=one), key) for one, key in submissions]
        return await self._commit_all(work, slow=True)

    async def record_outcomes(self, run_id: str, request: requests.OutcomesRequest) -> Report:
        """Add, settle or correct outcomes."""
        slow = len(request.outcomes) > _FEW or any(
            len(outcome.detail or "") > _FEW_BYTES for outcome in request.outcomes
        )
        done = await self._commit(lambda _: reviews.record_outcomes(self.caller, run_id, request), slow=slow)
        return await self._report(done)

    async def decide(self, run_id: str, request: requests.DecisionRequest) -> Report:
        """Approve, reject, escalate or withdraw."""
        return await self._report(await self._commit(lambda _: reviews.decide(self.caller, run_id, request)))

    async def register_sheet(self, source: bytes) -> SheetView:
        """Register a sheet. The answer has no receipt if it was there already."""
        done = await self._commit(lambda _: sheets.register_sheet(self.caller, source), slow=True)
        return _sheet(done, _last(done, events.SheetRegistered))

    async def retire_sheet(self, reference: str) -> SheetView:
        """Close a version, named as `slug@version`, to new runs."""
        done = await self._commit(lambda _: sheets.retire_sheet(self.caller, reference))
        return _sheet(done, _last(done, events.SheetRetired))

    async def create_principal(self, request: requests.PrincipalRequest) -> PrincipalView:
        """Create a principal with a first token."""
        secret = people.new_secret()
        done = await self._commit(lambda registry: people.create_principal(registry, self.caller, request, secret))
        token = _token(done, secret)
        view = PrincipalView.of(done.registry.principal(token.principal, done.event.position))
        return msgspec.structs.replace(view, token=token.token, token_id=token.id, receipt=token.receipt)

    async def enrol(self, name: str, account: requests.Account) -> str:
        """Create a person with no role and no token for an OpenID account, and return the id."""
        request = requests.PrincipalRequest(name, account=account)
        done = await self._commit(lambda registry: people.create_principal(registry, self.caller, request, None))
        return _last(done, events.PrincipalCreated).principal

    async def change_principal(self, principal_id: str, change: requests.PrincipalChange) -> PrincipalView:
        """Set a principal's roles, standing or account."""
        done = await self._commit(lambda _: people.change_principal(self.caller, principal_id, change))
        view = PrincipalView.of(done.registry.principal(principal_id, done.event.position + 1))
        view.receipt = receipt_of(done)
        return view

    async def issue_token(self, request: requests.TokenRequest) -> TokenView:
        """Issue a token or a sign-in link."""
        secret = people.new_secret()
        return _token(await self._commit(lambda _: people.issue_token(self.caller, request, secret)), secret)

    async def revoke_token(self, token_id: str) -> TokenView:
        """Revoke a token."""
        done = await self._commit(lambda _: people.revoke_token(self.caller, token_id))
        view = TokenView.of(done.registry.tokens[token_id])
        view.receipt = receipt_of(done)
        return view

    async def place_hold(self, request: requests.HoldRequest) -> HoldView:
        """Place a legal hold."""
        done = await self._commit(lambda _: retention.place_hold(self.caller, request))
        return await self._hold(done, _last(done, events.HoldPlaced).id)

    async def release_hold(self, hold_id: str, reason: str) -> HoldView:
        """Release a legal hold."""
        return await self._hold(
            await self._commit(lambda _: retention.release_hold(self.caller, hold_id, reason)), hold_id
        )

    async def erase_run(self, run_id: str, reason: str) -> Erased:
        """Erase a run's content."""
        return await self._erase(run_id, lambda _: retention.erase_run(self.caller, run_id, reason))

    async def erase_principal(self, principal_id: str, reason: str) -> Erased:
        """Erase a principal's name."""
        return await self._erase(principal_id, lambda _: retention.erase_principal(self.caller, principal_id, reason))

    async def _erase(self, subject_id: str, prepare: Prepare) -> Erased:
        done = await self._commit(prepare, slow=True)
        await asyncio.to_thread(self._ledger.database.scrub)
        return Erased(subject_id, receipt_of(done))

    async def _hold(self, done: Committed, hold_id: str) -> HoldView:
        hold = done.registry.holds[hold_id]
        bodies = await asyncio.to_thread(self._bodies, content.slots_of([hold.placed]))
        view = HoldView.of(hold, content.text(bodies, hold.placed, "reason"))
        view.receipt = receipt_of(done)
        return view

    async def _report(self, done: Committed) -> Report:
        run = done.run
        assert run is not None

        def build() -> Report:
            stored = self._bodies([slot for slot in report_slots(run) if slot not in done.bodies])
            return build_report(run, done.registry, stored | done.bodies)

        if _is_small(run) and all(slot in done.bodies for slot in report_slots(run)):
            report = build_report(run, done.registry, done.bodies)
        else:
            report = await asyncio.to_thread(build)
        report.receipt = receipt_of(done)
        return report

    def _bodies(self, slots: list[int]) -> dict[int, bytes]:
        with self._ledger.database.session() as session:
            return read_bodies(session, slots)

    def _is_slow(self, submission: Submission) -> bool:
        """Whether deciding this could keep the event loop from other requests."""
        request = submission.request
        if submission.report or submission.attachments or request.subjects:
            return True
        if len(request.outcomes) > _FEW or len(request.document) > _FEW_BYTES:
            return True
        try:
            return _is_slow_sheet(self._ledger.registry.sheet(request.sheet).sheet)
        except VerdictError:
            return True

    async def _commit(self, prepare: Prepare, *, slow: bool = False) -> Committed:
        [result] = await self._commit_all([(prepare, self.idempotency)], slow=slow)
        if isinstance(result, Committed):
            return result
        if isinstance(result, Earlier):
            return await asyncio.to_thread(self._ledger.recall, result)
        raise result

    async def _commit_all(
        self, work: Sequence[tuple[Prepare, Idempotency]], *, slow: bool, attempts: int = _ATTEMPTS
    ) -> Results:
        commands = await self._service.offload(self._prepare, work, False) if slow else self._prepare(work, True)
        results = await self._service.queue.submit(commands)
        if outdated := [index for index, result in enumerate(results) if type(result) is Outdated]:
            again: Results = [Unavailable("sheets or people keep changing")] * len(outdated)
            if attempts > 1:
                again = await self._commit_all([work[index] for index in outdated], slow=slow, attempts=attempts - 1)
            for index, result in zip(outdated, again, strict=True):
                results[index] = result
        return results

    def _prepare(self, work: Sequence[tuple[Prepare, Idempotency]], quick: bool) -> list[Command]:
        registry, commands = self._ledger.registry, []
        for prepare, idempotency in work:
            try:
                command = prepare(registry)
            except VerdictError as refusal:
                command = Command(self.caller, partial(_confirm, refusal, registry.version))
            command.idempotency, command.quick = idempotency, quick
            commands.append(command)
        return commands


@lru_cache(1024)
def _is_slow_sheet(sheet: Sheet) -> bool:
    return len(sheet.rules) > _FEW or runs_submitted_formulas(sheet.rules)


def commit_with_texts(ledger: Ledger, commands: Sequence[Command]) -> Results:
    """Commit a batch, then read at once the earlier details and reasons that the reports in its answers will show."""
    results = ledger.commit(commands)
    wanted = [
        (done, slots)
        for command, done in zip(commands, results, strict=True)
        if command.run and type(done) is Committed and done.run and _is_small(done.run)
        if (slots := [slot for slot in report_slots(done.run) if slot not in done.bodies])
    ]
    if wanted:
        # The writes stand whatever happens here, and each answer can still read its own.
        with suppress(Unavailable), ledger.database.session() as session:
            bodies = read_bodies(session, [slot for _, slots in wanted for slot in slots])
            for done, slots in wanted:
                done.bodies |= {slot: bodies[slot] for slot in slots if slot in bodies}
    return results


def _is_small(run: Run) -> bool:
    return len(run.outcomes) < LONG_RUN and len(run.sheet.rules) < LONG_RUN


def _confirm(refusal: VerdictError, registry_version: int, transaction: Transaction) -> NoReturn:
    """A refusal made outside the lock goes to the writer too. It may rest on a registry that another node has since
    changed, or be the retry of a request that succeeded before a sheet was retired."""
    raise refusal if transaction.registry.version == registry_version else Outdated


def receipt_of(done: Committed) -> Receipt | None:
    """The receipt of a command that appended something."""
    return Receipt(done.event.position, done.leaf, done.checkpoint) if done.checkpoint else None


def _last(done: Committed, kind: type[E]) -> E:
    assert isinstance(done.event, kind)
    return done.event


def _sheet(done: Committed, event: events.SheetRegistered | events.SheetRetired) -> SheetView:
    view = SheetView.of(done.registry.sheets[event.sheet][event.sheet_version])
    view.receipt = receipt_of(done)
    return view


def _token(done: Committed, secret: str) -> TokenView:
    issued = _last(done, events.TokenIssued)
    view = TokenView.of(done.registry.tokens[issued.id])
    view.token = secret if issued.digest == token_digest(secret) else None
    view.receipt = receipt_of(done)
    return view
