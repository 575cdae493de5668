"""Requesting, granting, revoking and using waivers."""

from collections.abc import Sequence

from msgspec.structs import replace

from ledger.commands.checks import new_id, optional_reason, required_reason
from ledger.commands.drafts import draft
from ledger.commands.requests import Signing, WaiverDecisionRequest, WaiverRequest
from ledger.commands.signing import salts_of, with_signature
from ledger.domain.access import Caller, check_visible, find_waiver
from ledger.domain.content import Draft
from ledger.domain.coverage import Coverage
from ledger.domain.events import NOW, REGISTRY_STREAM, RuleOutcomeRecorded, WaiverDecided, WaiverRevoked
from ledger.domain.findings import identity_slots, raised_flag
from ledger.domain.times import parse_expiry
from ledger.domain.waiver import Moment
from ledger.domain.waiver_policy import excuses_after, request_for
from ledger.write.transaction import Command, Transaction


def request_waiver(caller: Caller, request: WaiverRequest) -> Command:
    """Ask for a waiver of one finding of a run."""
    reason, waiver_id = required_reason(request.reason), new_id("w")

    def act(transaction: Transaction) -> None:
        run = transaction.run(request.run)
        check_visible(transaction.actor, run)
        event = request_for(transaction.registry, run, request.rule, request.subject, request.kind, NOW)
        event = replace(event, id=waiver_id, expires=parse_expiry(request.expires, transaction.now, "expires"))
        pair = request.rule, request.subject
        found = raised_flag(run, pair, transaction.read_bodies(identity_slots(run, [pair]))).identities or ()
        identities = "\n".join(found) if any(found) else None
        transaction.append((REGISTRY_STREAM, [draft(event, reason=reason, identities=identities)]))

    return Command(caller, act, request.run)


def decide_waiver(caller: Caller, waiver_id: str, request: WaiverDecisionRequest) -> Command:
    """Grant a waiver, or reject the request for it."""
    event = WaiverDecided(id=waiver_id, sheet="", decision=request.decision)
    return _on_waiver(caller, event, optional_reason(request.reason), request.signing)


def revoke_waiver(caller: Caller, waiver_id: str, reason: str) -> Command:
    """End a waiver, or take back the request for it."""
    return _on_waiver(caller, WaiverRevoked(id=waiver_id, sheet=""), required_reason(reason))


def use_waivers(transaction: Transaction, run_id: str, recorded: Sequence[Draft]) -> None:
    """Follow the command that recorded these with one that excuses those which are waived as not an issue."""
    registry = transaction.registry
    if not registry.waivers or not any(type(e) is RuleOutcomeRecorded and e.status != "pass" for e, _ in recorded):
        return
    run = transaction.run(run_id)
    if not (allowed := excuses_after(registry, run, Moment(run.position, transaction.now))):
        return
    # Only a flag that was raised before has content from outside this transaction.
    coverage = Coverage(registry, run, run.position, transaction.read_bodies if run.repeated else transaction.bodies)
    if chosen := coverage.choose([(pair, registry.waivers[name]) for pair, name in allowed]):
        transaction.append((run_id, [(allowed[pair, waiver.requested.id], ()) for pair, waiver in chosen.items()]))


def _on_waiver(
    caller: Caller, event: WaiverDecided | WaiverRevoked, reason: str | None, signing: Signing | None = None
) -> Command:
    def act(transaction: Transaction) -> None:
        sheet = find_waiver(transaction.registry, transaction.actor, event.id).requested.sheet
        unsigned = draft(replace(event, sheet=sheet), salts_of(signing), reason=reason)
        previous = transaction.registry.last_signed.get(caller.id, 0)
        transaction.append((REGISTRY_STREAM, [with_signature(unsigned, signing, previous)]))

    return Command(caller, act)
