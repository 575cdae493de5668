"""SQLite, the embedded default."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import IO, Any

import msgspec
from eventsourcing.persistence import PersistenceError
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteConnection, SQLiteConnectionPool, SQLiteDatastore

from ledger.errors import Unavailable
from ledger.storage.blocks import ENTRIES, EVENTS
from ledger.storage.database import (
    LOCK_SECONDS,
    Damaged,
    Later,
    Mode,
    Row,
    Session,
    Table,
    in_statements,
    insertion,
    unavailable,
)
from ledger.storage.ditto import abridge, expand
from ledger.storage.locks import BUSY, Busy, holding, locked
from ledger.storage.recorder import BlockRecorder
from ledger.storage.sqlite_files import OpenFiles, find_damage
from sheets.errors import Invalid

_TYPES = {"int": "INTEGER", "float": "REAL", "text": "TEXT", "bytes": "BLOB"}
_REFUSE = "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
_SCRUB_TURNS = 30
_OLDEST = (3, 35)
"""The first with RETURNING."""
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

# Without an adapter, sqlite3 searches for one at each null and blob, which takes longer than inserting it.
sqlite3.register_adapter(type(None), {None: None}.get)
sqlite3.register_adapter(bytes, bytes.__bytes__)


class _Pool(SQLiteConnectionPool):
    read_only = False
    settings, journal = _SETTINGS, "WAL"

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
        raw.executescript(f"{self.settings} PRAGMA query_only = {self.read_only};")
        return SQLiteConnection(raw, max_age=None)


class _Session(Session):
    def __init__(self, cursor: sqlite3.Cursor) -> None:
        self._cursor = cursor

    def rows(self, sql: str, *values: Any) -> list[Row]:
        if "ANY(?)" in sql:
            sql = sql.replace("= ANY(?)", "IN (SELECT value FROM json_each(?))")
            values = tuple(msgspec.json.encode(value).decode() if type(value) is list else value for value in values)
        try:
            rows = self._cursor.execute(sql.replace(ENTRIES, f"{ENTRIES} AS entries"), values).fetchall()
        except sqlite3.Error as error:
            raise _fault(error) from error
        if ENTRIES not in sql:
            return rows
        return list(_with_entries(expand, [column[0] for column in self._cursor.description], rows))

    def scan(self, table: Table) -> Iterator[Row]:
        columns = ", ".join(f"CAST({name} AS {_TYPES[kind]})" for name, kind in table.columns.items())
        rows = self._cursor.execute(f"SELECT {columns} FROM {table.name} ORDER BY {', '.join(table.key)}")
        return _with_entries(expand, table.columns, rows) if table.name == EVENTS.name else rows

    def insert(self, table: Table, rows: Sequence[Row], on_conflict: str = "") -> None:
        if not rows:
            return
        if table.name == EVENTS.name and table.protection:  # A scratch table is not kept, so time matters more.
            rows = list(_with_entries(abridge, table.columns, rows))
        for count, values in in_statements(rows):
            self._cursor.execute(_insertion(table, count, on_conflict), values)

    def lock(self, sql: str) -> Later[list[Row]]:
        return self.ask(sql)

    def erase(self, slots: list[int]) -> None:
        # The same length keeps the write in place. A delete would move neighbouring rows between pages, which can
        # leave copies of them that a later erasure does not reach.
        self.rows("UPDATE contents SET body = zeroblob(length(body)) WHERE slot = ANY(?)", slots)


def _with_entries(change: Callable[[bytes], bytes], columns: Iterable[str], rows: Iterable[Row]) -> Iterator[Row]:
    at = list(columns).index("entries")
    return ((*row[:at], change(row[at]), *row[at + 1 :]) for row in rows)


def _fault(error: Exception) -> Unavailable:
    """The pool hands on an error of SQLite's as the cause of its own."""
    code = getattr(error.__cause__ or error, "sqlite_errorcode", 0)
    is_corrupt = (
        code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or code == sqlite3.SQLITE_IOERR_SHORT_READ
    )
    is_damaged = is_corrupt or str(error).startswith(("no such", "Could not decode", "unsupported file format"))
    return unavailable(error, Damaged if is_damaged else Unavailable)


@cache
def _insertion(table: Table, count: int, on_conflict: str) -> str:
    # OR FAIL spares SQLite a journal for each statement: any fault rolls back the whole transaction anyway.
    return insertion(table, count, on_conflict).replace("INSERT", "INSERT OR FAIL", 1)


class SQLiteDatabase(BlockRecorder, SQLiteApplicationRecorder):
    """A ledger in one file, in WAL mode.

    `claim` is a lock on its folder, which is let go on close. Without one, no other process may write to the file.
    A `scratch` database is no ledger: it is thrown away after use, so it keeps no log and never waits for the disk.
    """

    def __init__(
        self, path: Path, claim: IO[bytes] | None = None, read_only: bool = False, *, scratch: bool = False
    ) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            raise Invalid(f"this Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed")
        datastore = SQLiteDatastore(str(path))
        datastore.pool = pool = _Pool(db_name=str(path), pool_size=8, max_overflow=64, pool_timeout=LOCK_SECONDS)
        pool.read_only = read_only
        if scratch:
            pool.settings, pool.journal = "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;", "MEMORY"
        self._pool = pool
        super().__init__(datastore, "events")
        self.path = path
        self._claim = claim
        self._folder = os.open(path.parent, os.O_RDONLY) if claim else None
        self._writing = Lock()
        self._files: OpenFiles | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return SQLiteDatabase, (self.path, None, True)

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
            raise _fault(error) from error

    @contextmanager
    def _write(self) -> Iterator[Session]:
        with self._turn():
            cursor = self._checked_writer()
            try:
                cursor.execute("BEGIN IMMEDIATE")
                yield _Session(cursor)
                cursor.connection.commit()
            finally:
                cursor.connection.rollback()
            self._note_files()

    @contextmanager
    def _turn(self, seconds: float = LOCK_SECONDS) -> Iterator[None]:
        """Be the only connection of any process that writes or checkpoints.

        SQLite's own lock is let go before the checkpoint that follows a commit. Up to 3.51.2, a write at that moment
        can make a later checkpoint skip committed pages (the WAL-reset bug). This lock lasts until both are done.
        """
        if not self._writing.acquire(timeout=seconds):
            raise Busy(BUSY)
        try:
            with nullcontext() if self._folder is None else holding(self._folder, seconds):
                yield
        except (sqlite3.Error, PersistenceError) as error:
            raise _fault(error) from error
        finally:
            self._writing.release()

    def check_files(self) -> None:
        # A probe must not wait for the turn. Whoever has it checks, and the next probe will.
        with suppress(Busy), self._turn(0):
            self._checked_writer()
        if self._files:
            self._files.refuse_if_damaged()

    def _checked_writer(self) -> sqlite3.Cursor:
        if self._claim and self._files is None:
            self._writer.execute("PRAGMA journal_mode = WAL").fetchall()  # A restored backup is not in that mode yet.
            self._writer.execute("SELECT count(*) FROM sqlite_master").fetchall()  # A read opens the write-ahead log.
            self._files = OpenFiles(self.path)
        if self._files:
            self._files.check()
        return self._writer

    def _note_files(self) -> None:
        if self._files:
            self._files.note()

    @cached_property
    def _writer(self) -> sqlite3.Cursor:
        """All writes share a connection, since each would empty the page cache of any other."""
        return self.datastore.pool.get_connection().cursor().sqlite_cursor

    def table_names(self) -> set[str]:
        with self.session() as session:
            return _table_names(session)

    def column_names(self, table: str) -> list[str]:
        with self.session() as session:
            return [name for (name,) in session.rows("SELECT name FROM pragma_table_info(?) ORDER BY cid", table)]

    def check_pages(self) -> None:
        if found := find_damage(self.path):
            raise Damaged(f"the database is damaged: {found}")

    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        for name in names:
            with self.session("write") as session:
                session.rows(f"ALTER TABLE {table.name} ADD COLUMN {table.column_definition(name, _TYPES)}")

    def upgrading(self) -> AbstractContextManager[object]:
        (lock := self.path.with_name("upgrading.lock")).touch(0o600)
        return locked(lock)

    def create(self, *tables: Table) -> None:
        with self._turn():
            # Touching a file that this process has open may close a descriptor of it, which drops SQLite's locks.
            if not self.path.exists():
                self.path.touch(0o600)
            with self.session() as session:
                session.rows("PRAGMA page_size = 8192")  # At 4096, a small run's rows leave half of each page empty.
                session.rows(f"PRAGMA journal_mode = {self._pool.journal}")
        with self.session("write") as session:
            existing = _table_names(session)
            for statement in chain.from_iterable(_statements(table) for table in tables if table.name not in existing):
                session.rows(statement)

    def scrub(self) -> None:
        # Truncating holds the write lock while it waits for readers, such as a backup. So it waits in short turns.
        for _ in range(_SCRUB_TURNS):
            with self._turn(), self.session() as session:
                self._checked_writer()
                session.rows("PRAGMA busy_timeout = 100")
                try:
                    if not session.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                        return self._note_files()
                finally:
                    session.rows(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
            time.sleep(0.2)
        raise Unavailable("a long read keeps erased content in the write-ahead log; try again when it ends")

    def close(self) -> None:
        # The pool closes only idle connections, and on Windows a file that is open cannot be removed.
        if writer := vars(self).pop("_writer", None):
            writer.connection.close()
        self.datastore.close()
        if files := self._files:
            self._files = None
            files.close()
        if self._claim and self._folder is not None:
            os.close(self._folder)
            self._claim.close()
            self._claim = None


def is_sqlite_file(path: Path) -> bool:
    """Whether a file is a database. Never ask about one that this process has open: closing it drops the locks."""
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def files_of(path: Path) -> list[Path]:
    """A database's file, and those that SQLite may keep beside it."""
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")]


def _table_names(session: Session) -> set[str]:
    return {name for (name,) in session.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}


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
