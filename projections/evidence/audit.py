"""Re-performing history: each recorded command must be one that the ledger would have accepted, with that result.

For a run:
1. its events are whole, numbered in order, and in whole commands;
2. its outcomes fit the sheet;
3. each command's actor had a working credential, and policy allowed the command as matters then stood;
4. its content matches the digests, or was erased by a later event;
5. its first outcomes are those that deciding the stored inputs again gives.
"""

from collections.abc import Callable, Iterator
from hashlib import sha256
from itertools import groupby
from operator import attrgetter
from typing import cast

from ledger.domain import content
from ledger.domain.access import Caller, check_credential
from ledger.domain.content import Bodies
from ledger.domain.events import OPERATOR, Event, RuleOutcomeRecorded, RunSubmitted, RunSuperseded
from ledger.domain.registry import Principal, Registry
from ledger.domain.registry_policy import check_registry_event
from ledger.domain.run import Run, fold
from ledger.domain.run_policy import check_run_command, check_successor
from ledger.errors import Unproven
from ledger.storage.streams import Stream
from ledger.tlog.merkle import HASH_BYTES, unpack
from projections.evidence.outcome import AuditCounts
from projections.evidence.sequence import blame
from projections.redecide import as_reported, has_inputs, redecide, stated_outcomes
from sheets.errors import quoted
from sheets.outcomes import Outcome, accept, declared_rule, facts

EventFinder = Callable[[int], Event | None]
"""The event at a position, if the evidence has it."""

_end_of = attrgetter("end")


def audit_registry(stream: Stream, bodies: Bodies, *, whole: bool) -> Registry:
    """Fold the registry, checking each event. `whole` says that none may be left out."""
    registry = Registry()
    first = None
    for event, leaf in zip(stream[0], unpack(stream[1]), strict=True):
        first = first if first and first.end == event.end else event
        with blame(f"position {event.position}"):
            if event.version <= registry.version or (whole and event.version != registry.version + 1):
                raise Unproven("an event about keys, people, sheets or holds is missing before this one")
            if not registry.keys and event.position != 1:
                raise Unproven("the ledger's first event is missing")
            _check_digests(event, bodies)
            check_registry_event(registry, None if event.actor == OPERATOR else _actor(registry, first), event)
            registry.apply(event, leaf, bodies)
    if not registry.keys:
        raise Unproven("the ledger's first event is missing")
    return registry


def audit_entries(registry: Registry, stream: Stream, find: EventFinder, counts: AuditCounts) -> Run:
    """Check what a run's entries alone can show, and return the run."""
    run = None
    with blame(f"run {stream[0][0].stream}"):
        for command, leaves in _commands(stream):  # Step 1
            first = command[0]
            with blame(f"position {first.position}"):
                _check_outcomes(registry, run, command)  # Step 2
                check_run_command(registry, _actor(registry, first), run, command)  # Step 3
                if run is None:
                    run = fold(registry, None, command, leaves)
                else:
                    run.apply(command, leaves)
                _check_succession(run, first, find)
    assert run is not None
    counts.events += len(stream[0])
    counts.decisions += len(run.decisions)
    return run


def audit_content(run: Run, events: list[Event], bodies: Bodies, counts: AuditCounts) -> None:
    """Check a run's content, and decide it again."""
    with blame(f"run {run.id}"):
        counts.parts += _check_content(events, bodies)  # Step 4
        if has_inputs(run.submitted, bodies):
            _check_decided(run, events[1 : run.submitted.end - run.submitted.position + 1], bodies)  # Step 5
            counts.runs += 1
        else:
            counts.note_erased(run.id)


def _commands(stream: Stream) -> Iterator[Stream]:
    events, leaves = stream
    start = 0
    for end, group in groupby(events, _end_of):
        command = list(group)
        first, last = command[0], command[-1]
        in_order = [event.version for event in command] == list(range(start + 1, start + len(command) + 1))
        in_order = in_order and (not start or events[start - 1].position < first.position)
        unbroken = [event.position for event in command] == list(range(first.position, last.position + 1))
        if not (in_order and unbroken and (last.position == end or type(last) is RunSuperseded)):
            raise Unproven("an event of the run is missing or out of order", f"position {first.position}")
        yield command, leaves[start * HASH_BYTES : (start := start + len(command)) * HASH_BYTES]


def _actor(registry: Registry, first: Event) -> Principal:
    return check_credential(registry, Caller(first.actor, first.token), first.time, first.position)


def _check_digests(event: Event, bodies: Bodies) -> int:
    """Check the parts that are there, and count them."""
    found = 0
    for (name, slot), digest in zip(content.slots(event).items(), (event.content or {}).values(), strict=True):
        if (body := bodies.get(slot)) is not None:
            if sha256(body).digest() != digest:
                raise Unproven(f"the content {quoted(name)} does not match its digest")
            found += 1
    return found


def _check_content(events: list[Event], bodies: Bodies) -> int:
    erased_at, total = content.erased_before(events), 0
    for event in events:
        if event.content:
            with blame(f"position {event.position}"):
                total += (found := _check_digests(event, bodies))
                if found < len(event.content) and event.position >= erased_at:
                    raise Unproven("content is missing, and no erasure accounts for it")
                if found and event.position < erased_at:
                    raise Unproven("content that the ledger says was erased is still there")
    return total


def _check_outcomes(registry: Registry, run: Run | None, command: list[Event]) -> None:
    """Outcomes must name declared rules, and those that people added later must be as the sheet would have them."""
    first = command[0]
    outcomes = [event for event in command if type(event) is RuleOutcomeRecorded]
    if run is None:
        if type(first) is not RunSubmitted or len(outcomes) != len(command) - 1:
            raise Unproven("a run must start with its submission and its outcomes")
        sheet = registry.sheet_of(first).sheet
        for rule_id in {outcome.rule for outcome in outcomes} - sheet.by_id.keys():
            declared_rule(sheet, rule_id, "rule")
    elif outcomes:
        accepted = accept(run.sheet, list(map(as_reported, outcomes)), "submitter", blocked=run.submitted.blocked)
        if list(map(facts, accepted)) != list(map(facts, outcomes)):
            raise Unproven("an outcome has a tier or mark that its rule does not give")


def _check_decided(run: Run, first_outcomes: list[Event], bodies: Bodies) -> None:
    recorded = cast("list[RuleOutcomeRecorded]", first_outcomes)
    expected = redecide(run.sheet, run.submitted, stated_outcomes(recorded), bodies)
    for index, event in enumerate(recorded):
        outcome = expected[index] if index < len(expected) else None
        if outcome is None or facts(outcome) != facts(event) or outcome.source != event.source:
            cause = f"the ledger records {_said(event)}, but deciding again gives {_said(outcome)}"
            raise Unproven(cause, f"position {event.position}")
    if len(expected) > len(recorded):
        raise Unproven(f"deciding again gives {_said(expected[len(recorded)])}, which the ledger does not record")


def _said(outcome: Outcome | RuleOutcomeRecorded | None) -> str:
    if outcome is None:
        return "nothing more"
    subject = f" for {quoted(outcome.subject)}" if outcome.subject else ""
    return f"{outcome.status}{f' ({outcome.tier})' if outcome.tier else ''} on rule {quoted(outcome.rule)}{subject}"


def _check_succession(run: Run, first: Event, find: EventFinder) -> None:
    """Superseding is two neighbouring events of one command, one in each run."""
    if type(first) is RunSuperseded and (new := find(first.position + 1)):
        if type(new) is not RunSubmitted or (new.stream, new.supersedes, new.end) != (first.by, run.id, first.end):
            raise Unproven("the run that is said to supersede this one does not")
        check_successor(run.submitted, new)
    elif type(first) is RunSubmitted and first.supersedes:
        old = find(first.position - 1)
        if old and (type(old) is not RunSuperseded or (old.stream, old.by) != (first.supersedes, run.id)):
            raise Unproven("the run that this one is said to supersede does not record it")
