"""Copying a ledger between any two databases, table by table, in flat memory."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from ledger.errors import Conflict, Unproven
from ledger.storage import log
from ledger.storage.database import Database, Row, Session, Source, Table

_MOST_ROWS = 4_096
_MOST_BYTES = 4 * 1024 * 1024
_encode = msgspec.msgpack.Encoder().encode


def copy_ledger(
    source: Source, target: Database, chosen: Callable[[int], Sequence[Table]], progress: Callable[[int, int], None]
) -> log.Head:
    """Copy one snapshot into empty tables, in one transaction that commits only if all reads back the same.

    `chosen` gives the tables to copy, given the index's generation. Columns that the source lacks are left at zero.
    """
    with source.session("snapshot") as reading, target.session("write") as writing:
        if log.lock_head(writing).size:
            raise Conflict("that database holds a ledger already; name an empty one")
        head = log.read_head(reading)
        tables = [_as_stored(source, table) for table in chosen(head.index_generation) if table is not log.HEAD]
        done, total = 0, 2 * sum(reading.rows(f"SELECT count(*) FROM {table.name}")[0][0] for table in tables)
        for table in tables:
            sent, found = sha256(), sha256()
            for session, digest in (reading, sent), (writing, found):
                for rows in _batches(session, table, digest.update):
                    if session is reading:
                        writing.insert(table, rows)
                    progress(done := done + len(rows), total)
            if sent.digest() != found.digest():
                raise Unproven("the copy does not read back as it was written", f"table {table.name}")
        log.write_head(writing, head)
    return head


def _as_stored(source: Source, table: Table) -> Table:
    present = source.column_names(table.name)
    return replace(table, columns={name: kind for name, kind in table.columns.items() if name in present})


def _batches(session: Session, table: Table, see: Callable[[bytes], None]) -> Iterator[list[Row]]:
    rows: list[Row] = []
    size = 0
    for row in session.scan(table):
        see(packed := _encode(row))
        rows.append(row)
        size += len(packed)
        if len(rows) == _MOST_ROWS or size >= _MOST_BYTES:
            yield rows
            rows, size = [], 0
    yield rows
