"""The operator's two acts that let writes resume: owning up to a restore, and to a wrong clock."""

from bisect import bisect_left
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from ledger.application import Ledger
from ledger.commands import retention, waivers
from ledger.commands.checks import required_reason
from ledger.commands.drafts import draft
from ledger.commands.people import draft_principal, new_secret
from ledger.commands.requests import PrincipalRequest
from ledger.domain import events
from ledger.domain.access import THE_OPERATOR, Caller
from ledger.domain.content import Draft
from ledger.domain.events import REGISTRY_STREAM, Event
from ledger.domain.misdating import is_ahead, latest_time
from ledger.domain.times import format_time
from ledger.errors import Conflict, NotFound
from ledger.write.transaction import Command, Committed, Results, Transaction
from sheets.errors import Invalid

_REPEATER = PrincipalRequest("Repeats after a restore", "service", ["admin", "author", "approver"])


class Restored(NamedTuple):
    """How the log had departed, where that is recorded, and what became of the events that the restore undid."""

    how: str
    position: int
    repeated: int
    refused: list[tuple[Event, Exception]]


def record_restore(ledger: Ledger, reason: str) -> Restored:
    """Give up the history under the guard's checkpoint, and in the same commit repeat what must not be undone."""
    reason, guarded, how = required_reason(reason), ledger.guarded(), ledger.setback()
    undone = ledger.withdrawals.undone
    if not (how or undone):
        raise Conflict("the log holds all that the guard has seen, so there is nothing to record")
    recorded = draft(events.RestoreRecorded(abandoned=guarded.checkpoint), reason=reason)
    commands = [_appending(THE_OPERATOR, recorded)]
    if undone:
        # Erasing and revoking take an admin. This one is on the record as the operator's, and its token dies here.
        created = draft_principal(ledger.registry, _REPEATER, new_secret())
        token = created[-1][0]
        assert isinstance(token, events.TokenIssued)
        admin = Caller(token.principal, token.id)
        repeats = [(event, _repeat(admin, event)) for event in undone]
        commands += [
            _appending(THE_OPERATOR, *created),
            *(Command(command.caller, partial(_unless_in_force, event, command)) for event, command in repeats),
        ]
        commands.append(_appending(admin, draft(events.TokenRevoked(id=token.id))))
        commands.append(_appending(THE_OPERATOR, draft(events.PrincipalChanged(principal=admin.id, roles=()))))
    results = ledger.commit(commands, mending="restore")
    done, outcomes = _first(results), list(zip(undone, results[2:], strict=False))
    ledger.withdrawals.add([done.event])
    ledger.database.scrub()
    return Restored(
        how or "was rolled back",
        done.event.position,
        sum(type(result) is Committed for _, result in outcomes),
        # What the backup never held needs no revoking or erasing.
        [(event, why) for event, why in outcomes if isinstance(why, Exception) and not isinstance(why, NotFound)],
    )


def correct_clock(ledger: Ledger, reason: str, first: int | None = None) -> events.ClockCorrected:
    """Go back to the true time. `first` is the first wrongly dated entry; by default, the first in the future."""
    reason, view = required_reason(reason), ledger.view()

    def time_of(position: int) -> str:
        return latest_time(view.registry.corrections, view.event(position)) if position else ""

    def act(transaction: Transaction) -> None:
        now = ledger.clock()
        if not is_ahead(transaction.time, now):
            raise Conflict("the last entry is not dated in the future, so there is nothing to correct")
        ahead = bisect_left(range(view.position + 1), True, key=lambda position: time_of(position) > format_time(now))
        if first and first > ahead:
            raise Invalid(f"the entry at position {ahead} is already dated in the future", "--from")
        start = first or ahead
        corrected = events.ClockCorrected(first=start, after=time_of(start - 1), until=transaction.time)
        transaction.go_back(now)
        transaction.append((REGISTRY_STREAM, [draft(corrected, reason=reason)]))

    event = _first(ledger.commit([Command(THE_OPERATOR, act)], mending="clock")).event
    assert isinstance(event, events.ClockCorrected)
    return event


def _repeat(admin: Caller, event: Event) -> Command:
    reason = f"Repeated after a restore. It was first done by {event.actor} at {event.time}."
    if type(event) is events.RunErased:
        return retention.erase_run(admin, event.stream, reason)
    if type(event) is events.PrincipalErased:
        return retention.erase_principal(admin, event.principal, reason)
    if type(event) is events.AliasesSet:
        # The new aliases were content, and are lost. With none, a run is refused rather than given a wrong author.
        return _appending(admin, draft(events.AliasesSet(principal=event.principal)))
    if type(event) is events.AccountLinked:
        return _appending(admin, draft(events.TokenRevoked(id=event.token or "")))
    if type(event) is events.WaiverRevoked:
        return waivers.revoke_waiver(admin, event.id, reason)
    if type(event) is events.PersonalKeysReset:
        return _appending(admin, draft(event, reason=reason))
    if type(event) is events.HoldReleased:
        return retention.release_hold(admin, event.id, reason)
    if type(event) is events.HoldPlaced:
        return Command(admin, partial(retention.append_hold, event.id, event.run, event.principal, reason))
    return _appending(THE_OPERATOR if type(event) is events.KeyRotated else admin, draft(replace(event, serial=0)))


def _unless_in_force(event: Event, repeat: Command, transaction: Transaction) -> int | None:
    """After a second restore, both an event and its first repetition are undone."""
    registry = transaction.registry
    match event:
        case events.TokenRevoked() if event.id in registry.tokens and registry.tokens[event.id].revoked:
            pass
        case events.HoldPlaced() if event.id in registry.holds:
            pass
        case events.HoldReleased() if event.id in registry.holds and registry.holds[event.id].released:
            pass
        case events.SheetRetired() if registry.sheet(f"{event.sheet}@{event.sheet_version}").retired:
            pass
        case events.KeyRotated() if event.key in registry.keys:
            pass
        case _:
            return repeat.act(transaction)
    return transaction.size


def _appending(caller: Caller, *drafts: Draft) -> Command:
    return Command(caller, lambda transaction: transaction.append((REGISTRY_STREAM, drafts)))


def _first(results: Results) -> Committed:
    if isinstance(done := results[0], Exception):
        raise done
    assert isinstance(done, Committed)
    return done
