"""SQLite, the embedded default."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import IO, Any

import msgspec
from eventsourcing.persistence import PersistenceError
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteConnection, SQLiteConnectionPool, SQLiteDatastore

from ledger.errors import Unavailable
from ledger.storage.database import (
    LOCK_SECONDS,
    Later,
    Mode,
    Row,
    Session,
    Table,
    in_statements,
    insertion,
    unavailable,
)
from ledger.storage.files import locked
from ledger.storage.recorder import BlockRecorder
from ledger.waiting import PATIENCE_SECONDS, is_crowded, off_loop

_TYPES = {"int": "INTEGER", "float": "REAL", "text": "TEXT", "bytes": "BLOB"}
_REFUSE = "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
_SCRUB_TURNS = 30
_QUICK_SYNC_SECONDS = 0.002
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
        for count, values in in_statements(rows):
            self._cursor.execute(_insertion(table, count, on_conflict), values)

    def lock(self, sql: str) -> Later[list[Row]]:
        return self.ask(sql)

    def erase(self, slots: list[int]) -> None:
        # The same length keeps the write in place. A delete would move neighbouring rows between pages, which can
        # leave copies of them that a later erasure does not reach.
        self.rows("UPDATE contents SET body = zeroblob(length(body)) WHERE slot = ANY(?)", slots)


@cache
def _insertion(table: Table, count: int, on_conflict: str) -> str:
    # OR FAIL spares SQLite a journal for each statement: any fault rolls back the whole transaction anyway.
    return insertion(table, count, on_conflict).replace("INSERT", "INSERT OR FAIL", 1)


class SQLiteDatabase(BlockRecorder, SQLiteApplicationRecorder):
    """A ledger in one file, in WAL mode. `claim` is a lock on its folder, which is let go on close."""

    def __init__(self, path: Path, claim: IO[bytes] | None = None) -> None:
        datastore = SQLiteDatastore(str(path))
        datastore.pool = _Pool(db_name=str(path), pool_size=8, max_overflow=64, pool_timeout=LOCK_SECONDS)
        super().__init__(datastore, "events")
        self.path = path
        self._claim = claim
        self._writing = Lock()
        self._syncs_slowly = False

    def __reduce__(self) -> tuple[Any, ...]:
        return SQLiteDatabase, (self.path,)

    def session(self, mode: Mode = "read") -> AbstractContextManager[Session]:
        return self._write() if mode == "write" else self._read(mode)

    @contextmanager
    def _read(self, mode: Mode) -> Iterator[Session]:
        try:
            connection = self.datastore.pool.get_connection()
            try:
                cursor = connection.cursor().sqlite_cursor
                if mode == "snapshot":
                    cursor.execute("BEGIN")
                yield _Session(cursor)
            finally:
                try:
                    connection.rollback()
                finally:
                    self.datastore.pool.put_connection(connection)
        except (sqlite3.Error, PersistenceError) as error:
            raise unavailable(error) from error

    @contextmanager
    def _write(self) -> Iterator[Session]:
        # The pool's own writer lock would make readers wait behind writers.
        if not (self._writing.acquire(False) or off_loop(partial(self._writing.acquire, timeout=LOCK_SECONDS))):
            raise Unavailable("the database is busy with another write")
        try:
            cursor = self._writer
            try:
                self._begin()
                yield _Session(cursor)
                off_loop(self._commit) if self._syncs_slowly or is_crowded() else self._commit()
            finally:
                cursor.connection.rollback()
        except (sqlite3.Error, PersistenceError) as error:
            raise unavailable(error) from error
        finally:
            self._writing.release()

    def _begin(self) -> None:
        """Another process usually holds the lock for less time than SQLite's own first sleeps last."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with suppress(sqlite3.OperationalError):
                self._writer.execute("BEGIN IMMEDIATE")
                return None
            if time.monotonic() > deadline:
                return off_loop(self._begin_patiently)
            time.sleep(0.0001)

    def _begin_patiently(self) -> None:
        self._writer.execute(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
        try:
            self._writer.execute("BEGIN IMMEDIATE")
        finally:
            self._writer.execute("PRAGMA busy_timeout = 0").fetchall()

    def _commit(self) -> None:
        started = time.monotonic()
        self._writer.connection.commit()
        self._syncs_slowly = time.monotonic() - started > _QUICK_SYNC_SECONDS

    @cached_property
    def _writer(self) -> sqlite3.Cursor:
        """All writes share a connection, since each would empty the page cache of any other."""
        cursor = self.datastore.pool.get_connection().cursor().sqlite_cursor
        cursor.execute("PRAGMA busy_timeout = 0").fetchall()
        return cursor

    def table_names(self) -> set[str]:
        with self.session() as session:
            return {name for (name,) in session.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def create(self, *tables: Table) -> None:
        with locked(self.path.parent):
            self.path.touch(0o600)
            with self.session() as session:
                session.rows("PRAGMA page_size = 8192")  # At 4096, a small run's rows leave half of each page empty.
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
