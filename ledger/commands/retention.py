"""Erasure, and the legal holds that forbid it."""

from functools import partial

from ledger.commands.checks import new_id, required_reason
from ledger.commands.drafts import draft
from ledger.commands.requests import HoldRequest
from ledger.domain.access import Caller, require
from ledger.domain.content import slots_of
from ledger.domain.erasure import taken
from ledger.domain.events import (
    REGISTRY_STREAM,
    Event,
    HoldPlaced,
    HoldReleased,
    PrincipalErased,
    RunErased,
    WaiversErased,
    decode_entries,
)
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
        parts = [(run.id, drafts)]
        if run.id in transaction.registry.waivers_from:
            parts.insert(0, (REGISTRY_STREAM, [draft(WaiversErased(run=run.id, sheet=run.submitted.sheet))]))
        transaction.append(*parts, erasing=_slots(transaction, events + transaction.registry.about(run.id)))

    return Command(caller, act, run_id)


def erase_principal(caller: Caller, principal_id: str, reason: str) -> Command:
    """Erase a principal's name."""
    drafts = [draft(PrincipalErased(principal=principal_id), reason=required_reason(reason))]

    def act(transaction: Transaction) -> None:
        require(transaction.actor, "admin")
        registry = transaction.registry
        transaction.append((REGISTRY_STREAM, drafts), erasing=_slots(transaction, registry.about(principal_id)))

    return Command(caller, act)


def place_hold(caller: Caller, request: HoldRequest) -> Command:
    """Forbid the erasure of a run or a name."""
    act = partial(append_hold, new_id("h"), request.run, request.principal, required_reason(request.reason))
    return Command(caller, act, request.run)


def append_hold(
    hold_id: str, run_id: str | None, principal_id: str | None, reason: str, transaction: Transaction
) -> None:
    """The act of placing a hold."""
    require(transaction.actor, "admin")
    placed = HoldPlaced(id=hold_id, run=run_id, principal=principal_id, sheet=_sheet_of(transaction, run_id))
    transaction.append((REGISTRY_STREAM, [draft(placed, reason=reason)]))


def release_hold(caller: Caller, hold_id: str, reason: str) -> Command:
    """End a hold."""
    reason = required_reason(reason)

    def act(transaction: Transaction) -> None:
        require(transaction.actor, "admin")
        hold = transaction.registry.holds.get(hold_id)
        released = HoldReleased(id=hold_id, sheet=_sheet_of(transaction, hold.placed.run if hold else None))
        transaction.append((REGISTRY_STREAM, [draft(released, reason=reason)]))

    return Command(caller, act)


def _slots(transaction: Transaction, about: list[Event]) -> list[int]:
    return slots_of(taken(transaction.registry, transaction.size + 1, about))


def _sheet_of(transaction: Transaction, run_id: str | None) -> str | None:
    return None if run_id is None else transaction.run(run_id).submitted.sheet
