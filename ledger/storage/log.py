"""The tables around the events, and how they are read and written."""

from collections.abc import Iterable, Sequence

import msgspec

from ledger.domain.content import ERASED
from ledger.errors import Unproven
from ledger.storage.blocks import EVENTS, PAGE, leaves_between
from ledger.storage.database import Later, Row, Session, Source, Table, replacing
from ledger.tlog.merkle import HASH_BYTES, STORED_LEVEL, Node, parents, unpack
from sheets.watching import charge_bytes

CONTENTS = Table("contents", {"slot": "int", "body": "bytes"}, key=("slot",), protection="erasable")
NODES = Table("nodes", {"id": "int", "hash": "bytes"}, key=("id",), protection="append-only")
REQUESTS = Table(
    "requests",
    {"id": "text", "digest": "bytes", "position": "int", "size": "int"},
    key=("id",),
    protection="append-only",
)
"""Idempotency records: a principal and key, the request's keyed digest, its last position and its checkpoint's size."""
HEAD = Table(
    "head",
    {
        "id": "int",
        "size": "int",
        "time": "text",
        "registry_version": "int",
        "frontier": "bytes",
        "checkpoint": "text",
        "index_generation": "int",
    },
    key=("id",),
)
TABLES = (EVENTS, CONTENTS, NODES, REQUESTS, HEAD)


class Head(msgspec.Struct, frozen=True, gc=False):
    """The one row that says where the log ends."""

    size: int = 0
    time: str = ""
    registry_version: int = 0
    frontier: bytes = b""
    checkpoint: str = ""
    index_generation: int = 0
    """Counts rebuilds of the run index. It is kept here so that the writer learns of a switch with the lock."""
    serials: bytes = b""
    """The last number of each sheet's commands. It is stored after the frontier, whose length follows from the size,
    so it costs a commit no statement, and a ledger from before numbering reads as it is."""


_COLUMNS = list(HEAD.columns)[1:]
_SELECT_HEAD = f"SELECT {', '.join(_COLUMNS)} FROM head"
_REPLACE_HEAD = replacing(*_COLUMNS)


def _head(size: int, time: str, registry_version: int, packed: bytes, checkpoint: str, index_generation: int) -> Head:
    end = size.bit_count() * HASH_BYTES
    return Head(size, time, registry_version, packed[:end], checkpoint, index_generation, packed[end:])


def read_head(session: Session) -> Head:
    """The head as last committed."""
    rows = session.rows(_SELECT_HEAD)
    return _head(*rows[0]) if rows else Head()


def lock_head(session: Session) -> Head:
    """Take the write lock, and return the head."""
    return start_locking(session)()


def start_locking(session: Session) -> Later[Head]:
    """The same, sharing a round trip with the next statement, which runs under the lock."""
    rows = session.lock(_SELECT_HEAD)

    def head() -> Head:
        if rows():
            return _head(*rows()[0])
        session.rows("INSERT INTO head VALUES (1, 0, '', 0, ?, '', 0) ON CONFLICT DO NOTHING", b"")
        return _head(*session.lock(_SELECT_HEAD)()[0])

    return head


def write_head(session: Session, head: Head) -> None:
    """Move the head."""
    row = 1, head.size, head.time, head.registry_version, head.frontier + head.serials, head.checkpoint
    session.insert(HEAD, [(*row, head.index_generation)], _REPLACE_HEAD)


def read_bodies(session: Session, slots: Sequence[int]) -> dict[int, bytes]:
    """The bodies in these slots that have not been erased."""
    bodies = ask_bodies(session, slots)()
    charge_bytes(sum(map(len, bodies.values())))
    return bodies


def ask_bodies(session: Session, slots: Sequence[int]) -> Later[dict[int, bytes]]:
    """The same, sharing a round trip with the next statement."""
    pages = _ask_contents(session, "CAST(body AS BLOB)", slots)
    return lambda: {slot: body for page in pages for slot, body in page() if not body.startswith(ERASED)}


def body_sizes(session: Session, slots: Sequence[int]) -> dict[int, int]:
    """How long the bodies in these slots are, without reading them."""
    return {slot: size for page in _ask_contents(session, "length(body)", slots) for slot, size in page()}


def _ask_contents(session: Session, column: str, slots: Sequence[int]) -> list[Later[list[Row]]]:
    sql = f"SELECT slot, {column} FROM contents WHERE slot = ANY(?)"
    return [session.ask(sql, list(slots[start : start + PAGE])) for start in range(0, len(slots), PAGE)]


def node_rows(nodes: Iterable[tuple[int, int, bytes]]) -> list[tuple[int, bytes]]:
    """The rows that store these `(level, index, hash)`."""
    return [(_node_id(level, index), node) for level, index, node in nodes]


def _node_id(level: int, index: int) -> int:
    return (2 * index + 1) << level


def read_nodes(session: Session, size: int, nodes: Sequence[Node]) -> list[bytes]:
    """Hashes of subtrees in a log of this size: high ones from their table, low ones from the leaves of their tile."""
    high = [_node_id(level, index) for level, index in nodes if level >= STORED_LEVEL]
    stored: dict[int, bytes] = dict(session.rows("SELECT id, hash FROM nodes WHERE id = ANY(?)", high)) if high else {}
    held, levels, hashes = -1, [[b""]], {}
    for level, index in sorted(nodes, key=lambda node: node[1] << node[0]):
        if level < STORED_LEVEL:
            tile, offset = divmod(index, 1 << STORED_LEVEL - level)
            if tile != held:
                held, levels = tile, _tile(session, tile << STORED_LEVEL, min(tile + 1 << STORED_LEVEL, size))
            hashes[level, index] = levels[level][offset]
        elif _node_id(level, index) in stored:
            hashes[level, index] = stored[_node_id(level, index)]
        else:
            raise Unproven("a stored tree hash is missing", f"position {(index << level) + 1}")
    return [hashes[node] for node in nodes]


def fetch_nodes(source: Source, size: int, nodes: Sequence[Node]) -> list[bytes]:
    """The same, on a connection of their own."""
    with source.session() as session:
        return read_nodes(session, size, nodes)


def _tile(session: Session, after: int, last: int) -> list[list[bytes]]:
    levels = [unpack(leaves_between(session, after, last))]
    while len(levels) < STORED_LEVEL:
        levels.append(parents(levels[-1]))
    return levels
