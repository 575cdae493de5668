"""Erasure, and the legal holds that forbid it."""

from ledger.commands.checks import new_id, required_reason
from ledger.commands.drafts import draft
from ledger.commands.requests import HoldRequest
from ledger.domain.access import Caller, require
from ledger.domain.content import slots_of
from ledger.domain.events import REGISTRY_STREAM, HoldPlaced, HoldReleased, PrincipalErased, RunErased, decode_entries
from ledger.storage.blocks import stream_entries
from ledger.write.transaction import Command, Transaction


def erase_run(caller: Caller, run_id: str, reason: str) -> Command:
    """Erase all content of a run."""
    drafts = [draft(RunErased(), reason=required_reason(reason))]

    def act(transaction: Transaction) -> None:
        require(transaction.actor, "admin")
        run = transaction.run(run_id)
        pending = [entry for row in transaction.rows if row[2] == run.id for entry in row[4].split(b"\n")]
        events = decode_entries(stream_entries(transaction.session, run.id) + pending)
        transaction.append((run.id, drafts), erasing=slots_of(events + transaction.registry.about(run.id)))

    return Command(caller, act, run_id)


def erase_principal(caller: Caller, principal_id: str, reason: str) -> Command:
    """Erase a principal's name."""
    drafts = [draft(PrincipalErased(principal=principal_id), reason=required_reason(reason))]

    def act(transaction: Transaction) -> None:
        require(transaction.actor, "admin")
        registry = transaction.registry
        transaction.append((REGISTRY_STREAM, drafts), erasing=slots_of(registry.about(principal_id)))

    return Command(caller, act)


def place_hold(caller: Caller, request: HoldRequest) -> Command:
    """Forbid the erasure of a run or a name."""
    placed = HoldPlaced(id=new_id("h"), run=request.run, principal=request.principal)
    drafts = [draft(placed, reason=required_reason(request.reason))]

    def act(transaction: Transaction) -> None:
        require(transaction.actor, "admin")
        if request.run is not None:
            transaction.run(request.run)
        transaction.append((REGISTRY_STREAM, drafts))

    return Command(caller, act, request.run)


def release_hold(caller: Caller, hold_id: str, reason: str) -> Command:
    """End a hold."""
    drafts = [draft(HoldReleased(id=hold_id), reason=required_reason(reason))]
    return Command(caller, lambda transaction: transaction.append((REGISTRY_STREAM, drafts)))
