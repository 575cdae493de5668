"""Reading streams back into the registry and runs."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from ledger.domain.events import NOW, REGISTRY_STREAM, Event, decode_block, decode_entries, decode_entry
from ledger.domain.registry import Registry, slots_to_fold
from ledger.domain.run import Run, fold
from ledger.storage.blocks import ENTRIES, LEAVES, PAGE, blocks_between, entry_at, stream_entries
from ledger.storage.database import Row, Session, Source
from ledger.storage.log import body_sizes, read_bodies
from ledger.tlog.merkle import HASH_BYTES, leaf_hashes, unpack
from sheets.watching import charge_bytes

is_run_id = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
_BLOCK = f"stream, {ENTRIES}, {LEAVES}"
_BODY_BYTES_AT_ONCE = 8 * 1024 * 1024

Stream = tuple[list[Event], bytes]
"""The events of one stream, and their leaf hashes end to end."""


class EventBlock(NamedTuple):
    """What eventsourcing calls a domain event: neighbouring events of one stream, which committed together.

    They are decoded when asked for, since most followers pass over most blocks.
    """

    entries: bytes

    @property
    def first(self) -> Event:
        """The first event alone."""
        return decode_entry(self.entries.partition(b"\n")[0])

    @property
    def events(self) -> list[Event]:
        """All of them."""
        return decode_entries(self.entries.split(b"\n"))


def stream_of(entries: list[bytes]) -> Stream:
    """Decode and hash entries."""
    return decode_entries(entries), b"".join(leaf_hashes(entries))


def project_run(registry: Registry, at: int, run: Run | None, blocks: Iterable[Any]) -> Run | None:
    """eventsourcing's projector function for a run as it stood at a position, once the first two are bound."""
    streams = (stream_of(block.entries.split(b"\n")) for block in blocks)
    kept = [stream for stream in streams if stream[0][0].end <= at]
    events = [event for found, _ in kept for event in found]
    return fold(registry, run, events, b"".join([leaves for _, leaves in kept])) if kept else run


def catch_up(session: Session, registry: Registry, version: int) -> Registry:
    """The registry at this version. If the log has been set back, it is read again from the start."""
    if registry.version == version:
        return registry
    registry = registry.copy() if registry.version < version else Registry()
    events, leaves = stream_of(stream_entries(session, REGISTRY_STREAM, registry.version)[: version - registry.version])
    bodies = read_bodies(session, slots_to_fold(events))
    for event, leaf in zip(events, unpack(leaves), strict=True):
        registry.apply(event, leaf, bodies)
    return registry


def load_streams(session: Session, run_ids: Collection[str], at: int = NOW) -> list[Stream]:
    """Many runs' events up to a position, in one statement. Unknown ids are left out."""
    return _joined(run_blocks(session, run_ids, at))


def load_runs(session: Session, registry: Registry, run_ids: Collection[str], at: int = NOW) -> dict[str, Run]:
    """The same, folded."""
    return fold_blocks(registry, run_blocks(session, run_ids, at))


def run_blocks(session: Session, run_ids: Collection[str], at: int = NOW) -> list[Row]:
    """`(stream, entries, leaves)` of these runs' blocks, in log order."""
    return _blocks(session, list(filter(is_run_id, run_ids)), 0, at) if run_ids else []


def fold_blocks(registry: Registry, blocks: list[Row]) -> dict[str, Run]:
    """The runs that those blocks make, by id."""
    return {events[0].stream: fold(registry, None, events, leaves) for events, leaves in _joined(blocks)}


def streams_starting(session: Session, after: int, at: int, page_size: int = PAGE) -> list[Stream]:
    """The runs that were submitted in the page of positions that follows `after`, oldest first."""
    last = min(after + page_size, at)
    page = blocks_between(session, f"version, {_BLOCK}", after, last)
    firsts = [row[3:] for row in page if row[2] == 1 and row[0] > after and row[3] != REGISTRY_STREAM]
    return _joined(firsts + _blocks(session, [row[0] for row in firsts], 1, at))


def _blocks(session: Session, run_ids: list[str], after_version: int, at: int) -> list[Row]:
    # The plus sign keeps the planner on the index of streams. Sorting here spares the database from moving the rows.
    sql = f"SELECT position, {_BLOCK} FROM events WHERE stream = ANY(?) AND version > ? AND +position <= ?"
    return [row[1:] for row in sorted(session.rows(sql, run_ids, after_version, at))]


def _joined(blocks: list[Row]) -> list[Stream]:
    """Blocks in log order, as streams in the order in which they start."""
    streams: dict[str, Stream] = {}
    later: dict[str, list[bytes]] = {}
    for stream, entries, leaves in blocks:
        charge_bytes(len(entries))
        events = decode_block(entries, len(leaves) // HASH_BYTES)
        if stream in streams:
            streams[stream][0].extend(events)
            later.setdefault(stream, []).append(leaves)
        else:
            streams[stream] = events, leaves
    for stream, packed in later.items():
        events, leaves = streams[stream]
        streams[stream] = events, b"".join([leaves, *packed])
    return list(streams.values())


def with_bodies(database: Source, wanted: Sequence[list[int]]) -> Iterator[dict[int, bytes]]:
    """For each list of slots, bodies that include them."""
    for stretch, bodies in in_stretches(database, wanted):
        yield from repeat(bodies, stretch.stop - stretch.start)


def in_stretches(database: Source, wanted: Sequence[list[int]]) -> Iterator[tuple[slice, dict[int, bytes]]]:
    """Lists of slots are read together while that takes little memory. This gives each such stretch with its bodies."""
    with database.session() as session:
        sizes = body_sizes(session, [slot for slots in wanted for slot in slots])
    start, is_small = 0, sum(sizes.values()) < _BODY_BYTES_AT_ONCE
    while start < len(wanted):
        stop, size = (len(wanted) if is_small else start), 0
        while stop < len(wanted) and size < _BODY_BYTES_AT_ONCE:
            size += sum(sizes.get(slot, 0) for slot in wanted[stop])
            stop += 1
        with database.session() as session:
            bodies = read_bodies(session, [slot for slots in wanted[start:stop] for slot in slots])
        yield slice(start, stop), bodies
        start = stop


def find_event(database: Source, position: int) -> Event | None:
    """The event at a position, where a database may hold only part of a log."""
    with database.session() as session:
        entry = entry_at(session, position)
    return None if entry is None else decode_entry(entry)
