"""Re-performing history: each recorded command must be one that the ledger would have accepted, with that result.

For a run:
1. its events are whole, numbered in order, and in whole commands;
2. its outcomes fit the sheet;
3. each command's actor had a working credential, and policy allowed the command as matters then stood;
4. its content matches the digests, or was erased by a later event;
5. deciding the stored inputs again gives its first outcomes, those of each added report, and the same gaps;
6. each waiver that it uses is for the very occurrences that it has.

What this release cannot re-perform is counted with its cause, and is never taken for a forgery.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from hashlib import sha256
from operator import attrgetter

from ledger.domain import content
from ledger.domain.access import Caller, check_credential
from ledger.domain.content import Bodies
from ledger.domain.erasure import erased_in
from ledger.domain.events import (
    OPERATOR,
    ClockCorrected,
    Event,
    RuleOutcomeRecorded,
    RunSubmitted,
    RunSuperseded,
    SheetRegistered,
    check_known,
    commands_of,
)
from ledger.domain.misdating import check_reach
from ledger.domain.registry import Principal, Registry
from ledger.domain.registry_policy import check_compiled, check_registry_event
from ledger.domain.report_policy import split_command
from ledger.domain.run import Run, fold
from ledger.domain.run_policy import check_run_command, check_scoring_version, check_successor
from ledger.errors import Unproven
from ledger.storage.database import Source
from ledger.storage.streams import Stream, find_event, load_streams
from ledger.tlog.merkle import HASH_BYTES, unpack
from projections.evidence.outcome import ERASED, NO_MEMORY, AuditCounts
from projections.evidence.precedents import review_steps_of
from projections.evidence.reperforming import check_decided
from projections.evidence.sequence import blame
from projections.evidence.waived import check_waivers
from projections.redecide import as_reported, has_inputs
from sheets.errors import Unsupported, quoted
from sheets.outcomes import accept, declared_rule, facts
from sheets.scoring_versions import NEWEST

EventFinder = Callable[[int], Event | None]
"""The event at a position, if the evidence has it."""

_end_of, _waiver_of, _is_excused = attrgetter("end"), attrgetter("waiver"), attrgetter("excused")


def audit_registry(database: Source, stream: Stream, bodies: Bodies, counts: AuditCounts, *, whole: bool) -> Registry:
    """Fold the registry, checking each event. `whole` says that none may be left out."""
    registry = Registry()
    first, runs = None, _EarlierRuns(database, registry)
    for event, leaf in zip(stream[0], unpack(stream[1]), strict=True):
        first = first if first and first.end == event.end else event
        with blame(f"position {event.position}"):
            if event.version <= registry.version or (whole and event.version != registry.version + 1):
                raise Unproven("an event about keys, people, sheets or holds is missing before this one")
            if not registry.keys and event.position != 1:
                raise Unproven("the ledger's first event is missing")
            _check_digests(event, bodies)
            check_known([event])
            actor = None if event.actor == OPERATOR else _actor(registry, first)
            check_registry_event(registry, actor, event, bodies, partial(runs.find, event.position))
            if type(event) is ClockCorrected:
                check_reach(registry.corrections, event, partial(find_event, database))
            if type(event) is SheetRegistered:
                try:
                    check_compiled(event, bodies)
                except Unsupported as error:
                    counts.sheets.append(
                        f"{event.sheet}@{event.sheet_version} not compiled again, because {error.cause}"
                    )
            registry.apply(event, leaf, bodies)
    if not registry.keys:
        raise Unproven("the ledger's first event is missing")
    return registry


def audit_entries(registry: Registry, stream: Stream, find: EventFinder, counts: AuditCounts) -> Run | None:
    """Check what a run's entries alone can show, and return the run unless this release cannot fold it."""
    run, run_id = None, stream[0][0].stream
    counts.events += len(stream[0])
    try:
        with blame(f"run {run_id}"):
            for command, leaves in _commands(stream):  # Step 1
                first = command[0]
                with blame(f"position {first.position}"):
                    check_known(command)
                    _check_outcomes(registry, run, command)  # Step 2
                    check_run_command(registry, _actor(registry, first), run, command)  # Step 3
                    if run is None:
                        run = fold(registry, None, command, leaves)
                    else:
                        run.apply(command, leaves)
                    _check_succession(registry, run, first, find)
                    if run.decisions:
                        cautious = registry.format_at(first.position).records_cautions
                        counts.review_steps += review_steps_of(run, first, cautious=cautious)
                    counts.commands.note(run.submitted.sheet, first)
    except (Unsupported, MemoryError) as error:
        _leave(run_id, counts, error)
        counts.unfolded += 1
        return None
    assert run is not None
    counts.decisions += len(run.decisions)
    return run


def audit_content(registry: Registry, run: Run, stream: Stream, bodies: Bodies, counts: AuditCounts) -> None:
    """Check a run's content, and decide it again."""
    events = stream[0]
    try:
        with blame(f"run {run.id}"):
            counts.parts += _check_content(events, bodies, erased_in(registry, events))  # Step 4
            if has_inputs(run, bodies):
                check_decided(run, events, bodies)  # Step 5
                check_waivers(registry, run, stream, bodies, counts)  # Step 6
                counts.runs += 1
                counts.older += run.sheet.scoring_version < NEWEST
            else:
                counts.leave(run.id, ERASED)
    except (Unsupported, MemoryError) as error:
        _leave(run.id, counts, error)


def audit_digests(events: list[Event], bodies: Bodies, counts: AuditCounts) -> None:
    """Check whatever content there is of a run that could not be folded."""
    with blame(f"run {events[0].stream}"):
        counts.parts += sum(_check_digests(event, bodies) for event in events)


def _leave(run_id: str, counts: AuditCounts, error: Unsupported | MemoryError) -> None:
    counts.leave(run_id, error.cause if isinstance(error, Unsupported) else NO_MEMORY)


class _EarlierRuns:
    """The runs that registry events are about. Many events may name one long run, so the last few stay folded."""

    def __init__(self, database: Source, registry: Registry) -> None:
        self._database, self._registry = database, registry
        self._stream = lru_cache(4)(self._read)
        self._folded = lru_cache(4)(self._fold)

    def find(self, at: int, run_id: str) -> Run | None:
        events = self._stream(run_id)[0]
        count = bisect_left(events, at, key=_end_of)
        return self._folded(run_id, count) if count and events[0].version == 1 else None

    def _read(self, run_id: str) -> Stream:
        with self._database.session() as session:
            return next(iter(load_streams(session, [run_id])), ([], b""))

    def _fold(self, run_id: str, count: int) -> Run:
        events, leaves = self._stream(run_id)
        return fold(self._registry, None, events[:count], leaves)


def _commands(stream: Stream) -> Iterator[Stream]:
    events, leaves = stream
    start = 0
    for command in commands_of(events):
        first, last = command[0], command[-1]
        is_sound = not start or events[start - 1].position < first.position
        for version, event in enumerate(command, start + 1):
            if event.version != version or event.position - version != first.position - first.version:
                is_sound = False
        if not (is_sound and (last.position == last.end or type(last) is RunSuperseded)):
            raise Unproven("an event of the run is missing or out of order", f"position {first.position}")
        yield command, leaves[start * HASH_BYTES : (start := start + len(command)) * HASH_BYTES]


def _actor(registry: Registry, first: Event) -> Principal:
    return check_credential(registry, Caller(first.actor, first.token), first.time, first.position)


def _check_digests(event: Event, bodies: Bodies) -> int:
    """Check the parts that are there, and count them."""
    found = 0
    for slot, (name, digest) in enumerate((event.content or {}).items(), event.position * content.SLOTS_PER_ENTRY):
        if (body := bodies.get(slot)) is not None:
            if sha256(body).digest() != digest:
                raise Unproven(f"the content {quoted(name)} does not match its digest")
            found += 1
    return found


def _check_content(events: list[Event], bodies: Bodies, erased: set[int]) -> int:
    total = 0
    for event in events:
        if event.content:
            with blame(f"position {event.position}"):
                total += (found := _check_digests(event, bodies))
                if found < len(event.content) and event.position not in erased:
                    raise Unproven("content is missing, and no erasure accounts for it")
                if found and event.position in erased:
                    raise Unproven("content that the ledger says was erased is still there")
    return total


def _check_outcomes(registry: Registry, run: Run | None, command: list[Event]) -> None:
    """Outcomes must name declared rules, and those that people added later must be as the sheet would have them."""
    first = command[0]
    outcomes = [event for event in command if type(event) is RuleOutcomeRecorded]
    if any(map(_waiver_of, outcomes)):
        if type(first) is not RuleOutcomeRecorded:
            raise Unproven("waivers are used in a command of their own")
    elif run is None:
        if type(first) is not RunSubmitted:
            raise Unproven("a run must start with its submission and its outcomes")
        split_command(command)
        check_scoring_version(registry, first)
        sheet = registry.sheet_of(first).under(first.scoring_version)
        if any(map(_is_excused, outcomes)):
            raise Unproven("a run cannot start with an excuse")
        for rule_id in {outcome.rule for outcome in outcomes}.difference(sheet.by_id):
            declared_rule(sheet, rule_id, "rule")
    elif type(first) is RuleOutcomeRecorded:
        accepted = accept(run.sheet, list(map(as_reported, outcomes)), "submitter", blocked=run.submitted.blocked)
        if list(map(facts, accepted)) != list(map(facts, outcomes)):
            raise Unproven("an outcome has a tier or mark that its rule does not give")


def _check_succession(registry: Registry, run: Run, first: Event, find: EventFinder) -> None:
    """Superseding is two neighbouring events of one command, one in each run."""
    if type(first) is RunSuperseded and (new := find(first.position + 1)):
        check_known([new])
        if type(new) is not RunSubmitted or (new.stream, new.supersedes, new.end) != (first.by, run.id, first.end):
            raise Unproven("the run that is said to supersede this one does not")
        check_successor(registry.format_at(new.position), run.submitted, new)
    elif type(first) is RunSubmitted and first.supersedes:
        old = find(first.position - 1)
        check_known([old] if old else [])
        if old and (type(old) is not RunSuperseded or (old.stream, old.by) != (first.supersedes, run.id)):
            raise Unproven("the run that this one is said to supersede does not record it")
