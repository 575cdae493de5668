"""Choosing the registry events that some runs rest on. Evidence of part of a ledger holds these and no others."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from ledger.domain import events
from ledger.domain.events import Event
from ledger.domain.registry import Registry

Ids = set[str | None]
"""Of runs, principals, tokens, holds and waivers."""


def ids_in(run: Sequence[Event]) -> Ids:
    """The run, and the principals and tokens that its events name."""
    submitted = run[0]
    assert isinstance(submitted, events.RunSubmitted)
    needed = {submitted.stream, submitted.owner, *submitted.authors} | {
        name for event in run for name in (event.actor, event.token)
    }
    needed |= {event.owner for event in run if isinstance(event, events.ReportAdded)}
    return needed | {event.person for event in run if isinstance(event, events.ApprovalRecorded)}


def registry_for(registry: Registry, ids: Ids, *, every_command: bool = False) -> Iterator[Event]:
    """The events about these ids, and in turn those that they rest on, latest first.

    The registry must be narrowed to the evidence's sheets. `every_command` asks for all that is numbered among theirs.
    """
    erased = {event.principal for event in registry.general if type(event) is events.PrincipalErased}
    while True:
        found = list(_resting_on(registry, ids, every_command))
        # Whoever is here only for an earlier act, such as issuing a token, may have had their name erased after it.
        nameless = erased.intersection(event.principal for event in found if type(event) is events.PrincipalCreated)
        if nameless <= ids:
            break
        ids = ids | nameless
    yield from found


def _resting_on(registry: Registry, ids: Ids, every_command: bool) -> Iterator[Event]:
    needed = ids | {hold.placed.id for hold in registry.holds.values() if hold.placed.run and hold.placed.run in ids}
    subject: str | None
    waivers = registry.waivers.keys() if every_command else [name for name in ids if name and name in registry.waivers]
    of_waivers = [event for name in waivers for event in registry.waivers[name].events(events.NOW)]
    for event in sorted(registry.general + of_waivers, key=attrgetter("position"), reverse=True):
        match event:
            case events.WaiverRequested() | events.WaiverDecided() | events.WaiverRevoked():
                subject = event.id
            case events.TokenIssued() | events.TokenRevoked() | events.HoldPlaced() | events.HoldReleased():
                subject = event.id
            case events.WaiversErased():
                subject = next((name for name in registry.waivers_from[event.run] if name in needed), event.run)
            case events.AliasesSet():
                continue
            case _:
                subject = getattr(event, "principal", None)
        if subject is None or subject in needed or (every_command and event.serial):
            needed |= {subject, event.actor, event.token, getattr(event, "owner", None)}
            yield event
