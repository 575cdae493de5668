"""Reading streams back into the registry and runs."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby, repeat
from operator import attrgetter
from typing import Any, NamedTuple

from eventsourcing.persistence import Mapper, StoredEvent

from ledger.content import slots_of
from ledger.events import REGISTRY_STREAM, Event, decode_entries, decode_entry
from ledger.registry import NOW, Registry
from ledger.run import Run, fold
from ledger.storage.database import PAGE, Database, Session, stream_entries
from ledger.storage.log import body_sizes, read_bodies

is_run_id = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
_stream_of = attrgetter("stream")
_BODY_BYTES_AT_ONCE = 8 * 1024 * 1024

Stream = tuple[list[Event], list[bytes]]
"""The events of one stream, and their entries."""


class Recorded(NamedTuple):
    """An event beside the exact bytes that were hashed, in the shape that eventsourcing expects of a domain event."""

    event: Event
    entry: bytes

    @property
    def originator_id(self) -> str:
        return self.event.stream

    @property
    def originator_version(self) -> int:
        return self.event.version


class EntryMapper(Mapper[str]):
    """A stored event's state is its entry, which names its own type. No import path is ever written into history."""

    def __init__(self) -> None:
        """Entries are never compressed or enciphered, so the mapper needs none of eventsourcing's parts."""

    def to_domain_event(self, stored_event: StoredEvent) -> Any:
        return Recorded(decode_entry(stored_event.state), stored_event.state)


def project_run(registry: Registry, at: int, run: Run | None, recorded: Iterable[Any]) -> Run | None:
    """eventsourcing's projector function for a run as it stood at a position, once the first two are bound."""
    kept = [item for item in recorded if item.event.end <= at]
    return fold(registry, run, [item.event for item in kept], [item.entry for item in kept]) if kept else run


def catch_up(session: Session, registry: Registry, version: int) -> Registry:
    """The registry at this version. If the log has been set back, it is read again from the start."""
    if registry.version == version:
        return registry
    registry = registry.copy() if registry.version < version else Registry()
    entries = stream_entries(session, REGISTRY_STREAM, registry.version)[: version - registry.version]
    events = decode_entries(entries)
    bodies = read_bodies(session, slots_of(events, "name", "rules"))
    for event, entry in zip(events, entries, strict=True):
        registry.apply(event, entry, bodies)
    return registry


def load_streams(session: Session, run_ids: Collection[str], at: int = NOW) -> list[Stream]:
    """Many runs' events up to a position, in one statement unless one is long. Unknown ids are left out."""
    # The plus sign keeps the planner on the index of streams, which gives the order without a sort.
    clauses = f"WHERE stream = ANY(?) AND version <= {PAGE} AND +position <= ? ORDER BY stream, version"
    found = session.entries(clauses, list(run_ids), at)
    streams, start = [], 0
    for run_id, group in groupby(decode_entries(found), _stream_of):
        events = list(group)
        entries = found[start : (start := start + len(events))]
        if len(events) == PAGE:
            rest = stream_entries(session, run_id, after=PAGE)
            events += [event for event in decode_entries(rest) if event.position <= at]
            entries += rest[: len(events) - PAGE]
        streams.append((events, entries))
    return streams


def load_runs(session: Session, registry: Registry, run_ids: Collection[str], at: int = NOW) -> dict[str, Run]:
    """The same, folded."""
    streams = load_streams(session, list(filter(is_run_id, run_ids)), at)
    return {events[0].stream: fold(registry, None, events, entries) for events, entries in streams}


def streams_starting(session: Session, after: int, at: int) -> list[Stream]:
    """The runs that were submitted in the page of positions that follows `after`, oldest first."""
    sql = "SELECT stream FROM events WHERE position > ? AND position <= ? AND version = 1 AND stream != ?"
    found = [run_id for (run_id,) in session.rows(sql, after, min(after + PAGE, at), REGISTRY_STREAM)]
    return sorted(load_streams(session, found, at), key=lambda stream: stream[0][0].position)


def with_bodies(database: Database, wanted: Sequence[list[int]]) -> Iterator[dict[int, bytes]]:
    """For each list of slots, bodies that include them. Lists are read together while that takes little memory."""
    with database.session() as session:
        sizes = body_sizes(session, [slot for slots in wanted for slot in slots])
    start = 0
    while start < len(wanted):
        stop, size = start, 0
        while stop < len(wanted) and size < _BODY_BYTES_AT_ONCE:
            size += sum(sizes.get(slot, 0) for slot in wanted[stop])
            stop += 1
        with database.session() as session:
            bodies = read_bodies(session, [slot for slots in wanted[start:stop] for slot in slots])
        yield from repeat(bodies, stop - start)
        start = stop


def find_event(database: Database, position: int) -> Event | None:
    """The event at a position, where a database may hold only part of a log."""
    with database.session() as session:
        return next(iter(decode_entries(session.entries("WHERE position = ?", position))), None)
