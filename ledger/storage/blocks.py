"""The table of events. A row is a *block*: up to 256 neighbouring entries of one command and one stream.

A row costs a database far more than its bytes do, so a run's submission and outcomes share one. Entries come out of
it byte for byte, one to a line, and their leaf hashes end to end.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ledger.errors import Unproven
from ledger.storage.database import Row, Session, Table
from ledger.tlog.merkle import HASH_BYTES, leaf_hash
from sheets.watching import charge_bytes

BLOCK_ENTRIES = 256
_BLOCKS_AT_ONCE = 64
PAGE = 10_240
"""How many entries long work takes at a time. It is a whole number of the tree's tiles."""

EVENTS = Table(
    "events",
    {"position": "int", "first": "int", "stream": "text", "version": "int", "entries": "bytes", "leaves": "bytes"},
    key=("position",),
    unique=("stream", "version"),
    protection="append-only",
)
"""`position` is that of a block's last entry. `first` and `version` are those of its first."""

ENTRIES, LEAVES = "CAST(entries AS BLOB)", "CAST(leaves AS BLOB)"
"""How to select those columns. On SQLite, only entries that are selected so have their ditto marks expanded."""


class Block(NamedTuple):
    """A row of `EVENTS`: entries that have been placed in the log and hashed."""

    position: int
    first: int
    stream: str
    version: int
    entries: bytes
    leaves: bytes


def block_rows(stream: str, first: int, version: int, entries: Sequence[bytes], leaves: bytes) -> list[Block]:
    """The rows of neighbouring entries, given the position and version of the first."""
    if len(entries) <= BLOCK_ENTRIES:
        return [Block(first + len(entries) - 1, first, stream, version, b"\n".join(entries), leaves)]
    rows = []
    for start in range(0, len(entries), BLOCK_ENTRIES):
        stop = start + BLOCK_ENTRIES
        packed = leaves[start * HASH_BYTES : stop * HASH_BYTES]
        rows += block_rows(stream, first + start, version + start, entries[start:stop], packed)
    return rows


def blocks_between(session: Session, columns: str, after: int, last: int) -> list[Row]:
    """`(first, position, *columns)` of each block with an entry that follows one position, up to another."""
    where = "position > ? AND position < ? AND first <= ?"
    sql = f"SELECT first, position, {columns} FROM events WHERE {where} ORDER BY position"
    return session.rows(sql, after, last + BLOCK_ENTRIES, last) if after < last else []


def entries_between(session: Session, after: int, last: int) -> list[bytes]:
    """The entries that follow one position, up to and including another."""
    rows = blocks_between(session, ENTRIES, after, last)
    entries = b"\n".join([row[2] for row in rows]).split(b"\n") if rows else []
    return entries[_wanted(session, rows, len(entries), after, last, 1)]


def leaves_between(session: Session, after: int, last: int) -> bytes:
    """Their stored leaf hashes, end to end."""
    rows = blocks_between(session, LEAVES, after, last)
    leaves = b"".join([row[2] for row in rows])
    return leaves[_wanted(session, rows, len(leaves), after, last, HASH_BYTES)]


def entry_at(session: Session, position: int) -> bytes | None:
    """One entry, where the database may not have it."""
    for first, _, entries in blocks_between(session, ENTRIES, position - 1, position):
        return next(iter(entries.split(b"\n")[position - first :]), None)
    return None


def stream_blocks(session: Session, stream: str, after: int = 0) -> list[Row]:
    """`(version, entries, leaves)` of a stream's blocks that follow a version."""
    sql = f"SELECT version, {ENTRIES}, {LEAVES} FROM events WHERE stream = ? AND version > ? ORDER BY version LIMIT ?"
    blocks: list[Row] = []
    while True:
        blocks += (page := session.rows(sql, stream, blocks[-1][0] if blocks else after, _BLOCKS_AT_ONCE))
        charge_bytes(sum([len(row[1]) for row in page]))
        if len(page) < _BLOCKS_AT_ONCE:
            return blocks


def stream_entries(session: Session, stream: str, after: int = 0) -> list[bytes]:
    """The entries of those blocks."""
    return [entry for _, entries, _ in stream_blocks(session, stream, after) for entry in entries.split(b"\n")]


def find_damage(session: Session, after: int, last: int) -> Unproven:
    """Say as exactly as the table allows where a range of the log that does not add up went wrong."""
    expected = after + 1
    for first, position, entries, leaves in blocks_between(session, f"{ENTRIES}, {LEAVES}", after, last):
        if first > expected:
            break
        lines = entries.split(b"\n")
        for place in range(max(len(lines), position - first + 1)):
            if place >= len(lines) or leaf_hash(lines[place]) != leaves[place * HASH_BYTES :][:HASH_BYTES]:
                return Unproven("the entry was altered, added or removed", f"position {first + place}")
        expected = position + 1
    if expected <= last:
        return Unproven("the entry is missing", f"position {expected}")
    return Unproven("entries and their stored hashes were altered", f"positions {after + 1} to {last}")


def _wanted(session: Session, rows: list[Row], found: int, after: int, last: int, unit: int) -> slice:
    """Which part of what these blocks hold is the range, provided that they hold all that they should."""
    first, final = (rows[0][0], rows[-1][1]) if rows else (after + 1, after)
    if first > after + 1 or final < last or found != (final - first + 1) * unit:
        raise find_damage(session, after, last)
    return slice((after + 1 - first) * unit, (last + 1 - first) * unit)
