"""SQLite, the embedded default."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import IO, Any

import msgspec
from eventsourcing.persistence import PersistenceError
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteConnection, SQLiteConnectionPool, SQLiteDatastore

from ledger.errors import Unavailable
from ledger.files import locked
from ledger.storage.database import LOCK_SECONDS, Mode, Row, Session, Table, unavailable
from ledger.storage.recorder import BlockRecorder

_TYPES = {"int": "INTEGER", "float": "REAL", "text": "TEXT", "bytes": "BLOB"}
_REFUSE = "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
_SCRUB_TURNS = 30
_SETTINGS = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA recursive_triggers = ON;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA cache_size = -16000;
"""
# FULL and fullfsync put each commit on disk. secure_delete zeroes what is freed. Without recursive_triggers,
# INSERT OR REPLACE would get past the triggers that refuse a delete.


class _Pool(SQLiteConnectionPool):
    def _create_connection(self) -> SQLiteConnection:
        # With mode=rw a file that has gone is a fault. By default it would come back as an empty database.
        raw = sqlite3.connect(
            f"{Path(self.db_name).absolute().as_uri()}?mode=rw",
            uri=True,
            timeout=LOCK_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=512,
        )
        raw.executescript(_SETTINGS)
        return SQLiteConnection(raw, max_age=None)


class _Session(Session):
    def __init__(self, cursor: sqlite3.Cursor) -> None:
        self._cursor = cursor

    def rows(self, sql: str, *values: Any) -> list[Row]:
        if "ANY(?)" in sql:
            sql = sql.replace("= ANY(?)", "IN (SELECT value FROM json_each(?))")
            values = tuple(msgspec.json.encode(value).decode() if type(value) is list else value for value in values)
        try:
            return self._cursor.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise unavailable(error) from error

    def scan(self, table: Table) -> Iterator[Row]:
        columns = ", ".join(f"CAST({name} AS {_TYPES[kind]})" for name, kind in table.columns.items())
        return self._cursor.execute(f"SELECT {columns} FROM {table.name} ORDER BY {', '.join(table.key)}")

    def insert(self, table: Table, rows: Sequence[Row], on_conflict: str = "") -> None:
        done = 0
        while left := len(rows) - done:
            # Few statements, since each gives up the GIL, and few shapes of statement, so that all stay prepared.
            count = left if left < 32 else min(left // 32 * 32, 512)
            sql = _insert_sql(table, count, on_conflict)
            self._cursor.execute(sql, list(chain.from_iterable(rows[done : done + count])))
            done += count

    def lock(self, sql: str) -> list[Row]:
        return self.rows(sql)

    def erase(self, slots: list[int]) -> None:
        # The same length keeps the write in place. A delete would move neighbouring rows between pages, which can
        # leave copies of them that a later erasure does not reach.
        self.rows("UPDATE contents SET body = zeroblob(length(body)) WHERE slot = ANY(?)", slots)


@lru_cache(1024)
def _insert_sql(table: Table, count: int, on_conflict: str) -> str:
    # OR FAIL spares SQLite a journal for each statement: any fault rolls back the whole transaction anyway.
    row = f"({', '.join('?' * len(table.columns))})"
    return f"INSERT OR FAIL INTO {table.name} VALUES {', '.join([row] * count)}{table.upsert(on_conflict)}"


class SQLiteDatabase(BlockRecorder, SQLiteApplicationRecorder):
    """A ledger in one file, in WAL mode. `claim` is a lock on its folder, which is let go on close."""

    embedded = True

    def __init__(self, path: Path, claim: IO[bytes] | None = None) -> None:
        datastore = SQLiteDatastore(str(path))
        datastore.pool = _Pool(db_name=str(path), pool_size=8, max_overflow=64, pool_timeout=LOCK_SECONDS)
        super().__init__(datastore, "events")
        self.path = path
        self._claim = claim
        self._writing = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SQLiteDatabase, (self.path,)

    @contextmanager
    def session(self, mode: Mode = "read") -> Iterator[Session]:
        try:
            connection = self._borrow(mode)
            try:
                cursor = connection.cursor().sqlite_cursor
                if mode != "read":
                    cursor.execute("BEGIN IMMEDIATE" if mode == "write" else "BEGIN")
                yield _Session(cursor)
                connection.commit()
            finally:
                try:
                    connection.rollback()
                finally:
                    self._writing.release() if mode == "write" else self.datastore.pool.put_connection(connection)
        except (sqlite3.Error, PersistenceError) as error:
            raise unavailable(error) from error

    def _borrow(self, mode: Mode) -> SQLiteConnection:
        # The pool's own writer lock would make readers wait behind writers.
        if mode != "write":
            return self.datastore.pool.get_connection()
        connection = self._writer
        if not self._writing.acquire(timeout=LOCK_SECONDS):
            raise Unavailable("the database is busy with another write")
        return connection

    @cached_property
    def _writer(self) -> SQLiteConnection:
        """All writes share a connection, since each would empty the page cache of any other."""
        return self.datastore.pool.get_connection()

    def table_names(self) -> set[str]:
        with self.session() as session:
            return {name for (name,) in session.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def create(self, *tables: Table) -> None:
        with locked(self.path.parent):
            self.path.touch(0o600)
            with self.session() as session:
                session.rows("PRAGMA journal_mode = WAL")
            existing = self.table_names()
            if missing := [table for table in tables if table.name not in existing]:
                with self.session("write") as session:
                    for statement in chain.from_iterable(map(_statements, missing)):
                        session.rows(statement)

    def scrub(self) -> None:
        # Truncating holds the write lock while it waits for readers, such as a backup. So it waits in short turns.
        for _ in range(_SCRUB_TURNS):
            with self.session() as session:
                session.rows("PRAGMA busy_timeout = 100")
                try:
                    if not session.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                        return
                finally:
                    session.rows(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
            time.sleep(0.2)
        raise Unavailable("a long read keeps erased content in the write-ahead log; try again when it ends")

    def close(self) -> None:
        self.datastore.close()
        if self._claim:
            self._claim.close()


def is_sqlite_file(path: Path) -> bool:
    """Whether a file is a database. Never ask about one that this process has open: closing it drops the locks."""
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def files_of(path: Path) -> list[Path]:
    """A database's file, and those that SQLite may keep beside it."""
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")]


def _statements(table: Table) -> Iterator[str]:
    name = table.name
    by_rowid = [table.columns[column] for column in table.key] == ["int"]
    yield table.definition(_TYPES) + ("" if by_rowid else " WITHOUT ROWID")
    yield from table.index_definitions()
    if table.protection:
        erasable = table.protection == "erasable"
        unless_erasing = "WHEN NEW.slot != OLD.slot OR NEW.body != zeroblob(length(OLD.body))" if erasable else ""
        yield f"CREATE TRIGGER {name}_no_update BEFORE UPDATE ON {name} {unless_erasing} {_REFUSE}"
        yield f"CREATE TRIGGER {name}_no_delete BEFORE DELETE ON {name} {_REFUSE}"
