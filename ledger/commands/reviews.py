"""What people add to a run: outcomes and decisions."""

from collections.abc import Callable

from msgspec.structs import replace

from ledger.commands.checks import check_no_news, optional_reason
from ledger.commands.drafts import draft, draft_outcome
from ledger.commands.requests import DecisionRequest, OutcomesRequest
from ledger.commands.signing import salts_of, with_signature
from ledger.commands.waivers import use_waivers
from ledger.domain import content
from ledger.domain.access import Caller, check_visible, require, require_on
from ledger.domain.cautions import PrecedentFinder, cautions_of
from ledger.domain.events import ApprovalRecorded, Role
from ledger.domain.run import Run
from ledger.domain.run_policy import check_basis, is_excuse, needs_approver
from ledger.domain.signature_policy import previous_decision
from ledger.errors import Conflict
from ledger.write.transaction import Command, Transaction
from sheets import limits
from sheets.errors import Invalid
from sheets.outcomes import Outcome, accept, facts
from sheets.submission import check_count

PrecedentLookup = Callable[[Transaction, Run], PrecedentFinder]
"""Starts looking for a run's precedents, which only an index can find."""


def record_outcomes(caller: Caller, run_id: str, request: OutcomesRequest) -> Command:
    """Add, settle or correct outcomes. Those that equal the current ones append nothing."""
    reason, signing = optional_reason(request.reason), request.signing
    if not request.outcomes:
        raise Invalid("is empty", "outcomes")
    check_count(len(request.outcomes))
    if len(reason or "") * len(request.outcomes) > limits.BODY_BYTES:
        raise Invalid("repeated for each of these outcomes, it would pass the limit of 64 MB", "reason")

    def act(transaction: Transaction) -> int | None:
        actor = transaction.actor
        require(actor, "submitter", "approver")
        run = transaction.run(run_id)
        check_visible(actor, run)
        require_on(actor, run.submitted.sheet, "submitter", "approver")
        if request.basis is not None:
            check_basis(run, request.basis)
        outcomes = accept(run.sheet, request.outcomes, "submitter", blocked=run.submitted.blocked)
        own = actor.id in run.senders
        outcomes = [o if own and not needs_approver(run, o) else replace(o, source="approver") for o in outcomes]
        changes = _changes(transaction, run, outcomes)
        if not changes:
            return run.last.position
        if signing and signing.signature and len(changes) < len(outcomes):
            raise Conflict("some of these already stand; a signature covers them all, so leave those out", "outcomes")
        drafts = [
            _draft_change(run, change, None if place else reason, salts_of(signing, place))
            for place, change in enumerate(changes)
        ]
        drafts[0] = with_signature(drafts[0], signing, previous_decision(run, actor.id))
        transaction.append((run.id, drafts))
        use_waivers(transaction, run.id, drafts)
        return None

    return Command(caller, act, run_id)


def record_decision(caller: Caller, run_id: str, request: DecisionRequest, look_up: PrecedentLookup) -> Command:
    """Approve, reject, escalate or withdraw."""
    event = ApprovalRecorded(decision=request.decision, basis=request.basis, on_behalf_of=request.on_behalf_of)
    unplaced, bodies = draft(event, salts_of(request.signing), reason=optional_reason(request.reason))
    role: Role = "approver" if request.on_behalf_of is None else "relay"
    approving = request.decision == "approve"
    finders: dict[Transaction, PrecedentFinder] = {}

    def foresee(transaction: Transaction, run: Run) -> None:
        finders[transaction] = look_up(transaction, run)

    def act(transaction: Transaction) -> None:
        require(transaction.actor, role)
        run = transaction.run(run_id)
        if role not in transaction.actor.on(run.submitted.sheet).roles:
            check_visible(transaction.actor, run)
            require_on(transaction.actor, run.submitted.sheet, role)
        person = request.on_behalf_of or caller.id
        check_no_news(run.decisions, person, request.seen)
        if approving and transaction not in finders:
            foresee(transaction, run)
        despite = cautions_of(run, finders.pop(transaction)) if approving else ()
        previous = previous_decision(run, person)
        decided = with_signature((replace(unplaced, despite=despite), bodies), request.signing, previous)
        transaction.append((run.id, [decided]))

    return Command(caller, act, run_id, foresee=foresee if approving else None)


def _draft_change(run: Run, outcome: Outcome, reason: str | None, salts: content.Salts) -> content.Draft:
    event, bodies = draft_outcome(outcome, reason, salts)
    return replace(event, excused=is_excuse(run, outcome)), bodies


def _changes(transaction: Transaction, run: Run, outcomes: list[Outcome]) -> list[Outcome]:
    """The outcomes that say something new: other facts, or another detail."""
    current = [run.outcomes.get((outcome.rule, outcome.subject)) for outcome in outcomes]
    same = [old if old and facts(old) == facts(new) else None for old, new in zip(current, outcomes, strict=True)]
    details = transaction.read_bodies(content.slots_of(filter(None, same), "detail"))
    return [
        new
        for old, new in zip(same, outcomes, strict=True)
        if old is None or (new.detail and new.detail != content.text(details, old, "detail"))
    ]
