"""PostgreSQL, for many nodes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain
from typing import Any, cast

import psycopg
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from ledger.domain.content import ERASED
from ledger.errors import Unavailable
from ledger.storage.database import (
    LOCK_SECONDS,
    Damaged,
    Denied,
    Later,
    Mode,
    Row,
    Session,
    Table,
    in_statements,
    insertion,
    unavailable,
)
from ledger.storage.pipeline import Answer, Pipeline
from ledger.storage.recorder import BlockRecorder
from sheets.errors import Invalid

_TYPES = {"int": "bigint", "float": "float8", "text": 'text COLLATE "C"', "bytes": "bytea"}
_IDLE = TransactionStatus.IDLE
_SCHEMA_LOCK = 0x7665_7264_6963_74
_BEGIN = {
    "snapshot": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    "write": "BEGIN ISOLATION LEVEL READ COMMITTED",
}
_CONNECTION_DEFAULTS = {
    "application_name": "verdict-ledger",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}
_SETTINGS = f"""
    SET lock_timeout = '{LOCK_SECONDS}s';
    SET statement_timeout = '60s';
    SET idle_in_transaction_session_timeout = '60s';
    SET tcp_keepalives_idle = 5;
    SET tcp_keepalives_interval = 2;
    SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = '15s';
    SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN ('idle_session_timeout', 'transaction_timeout');
    SET jit = off;
    SET enable_seqscan = off;
    SET plan_cache_mode = force_generic_plan;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config(name, 'lz4', false) FROM pg_settings
        WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals);
"""
# The keepalives free the write lock of a node that is cut off. Idle connections are the pool's to close.
# Every statement has an index to use, and a plan made while the tables were small must not scan them once they are not.
# Entries and documents are compressed under the write lock, and lz4 does that several times faster than the default.
_FAULTS: dict[str | None, type[Unavailable]] = {
    "42501": Denied,  # insufficient_privilege
    "42P01": Damaged,  # undefined_table
    "42703": Damaged,  # undefined_column
    "58P01": Damaged,  # undefined_file
    "XX001": Damaged,  # data_corrupted
    "XX002": Damaged,  # index_corrupted
}
_REFUSE = """
    CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN RAISE EXCEPTION ''the ledger is append-only''; END'
"""


class _Datastore(PostgresDatastore):
    def __init__(self, url: str, *, standby: bool) -> None:
        super().__init__("", "", "", "", "", pool_size=2, max_overflow=14, connect_timeout=5)
        # With several hosts in the URL, a new connection goes to the one that takes writes: that is failover.
        defaults = _CONNECTION_DEFAULTS | ({} if standby else {"target_session_attrs": "read-write"})
        try:
            self.pool.kwargs = defaults | conninfo_to_dict(url) | {"autocommit": True, "prepare_threshold": None}
        except psycopg.ProgrammingError:
            raise Invalid("is not a URL like postgresql://user@host/name", "database") from None
        self.pool.connection_class = cast("Any", Pipeline)
        # A short run of retries keeps the pool's back-off short, so that a database that is back is found at once.
        self.pool.reconnect_timeout = 2

    def after_connect_func(self) -> Any:
        return lambda connection: connection.execute(_SETTINGS)

    def register_type_adapters(self) -> None:
        """The recorder's composite type is not used."""


class _Session(Session):
    def __init__(self, connection: Pipeline) -> None:
        self._connection = connection
        self._unanswered: set[tuple[str, str]] = set()

    def rows(self, sql: str, *values: Any) -> list[Row]:
        return self.ask(sql, *values)()

    def ask(self, sql: str, *values: Any) -> Later[list[Row]]:
        try:
            return partial(self._wait_for, self._connection.send(sql.replace(" AS BLOB)", " AS bytea)"), values))
        except psycopg.Error as error:
            raise _fault(error) from error

    def scan(self, table: Table) -> Iterator[Row]:
        self.rows("SET LOCAL statement_timeout = 0")
        query = f"SELECT {', '.join(table.columns)} FROM {table.name} ORDER BY {', '.join(table.key)}"
        with self._connection.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT BINARY)") as copy:
            copy.set_types(_types(table, 1))
            yield from copy.rows()

    def insert(self, table: Table, rows: Sequence[Row], on_conflict: str = "") -> None:
        if not rows:
            return
        try:
            # Whoever fills a table in a loop waits for each lot, or they would all pile up in memory.
            if (table.name, on_conflict) in self._unanswered:
                self._connection.finish()
            self._unanswered.add((table.name, on_conflict))
            for count, values in in_statements(rows):
                self._connection.send(insertion(table, count, on_conflict), values, _types(table, count))
        except psycopg.Error as error:
            raise _fault(error) from error

    def send_ahead(self) -> None:
        self._connection.pgconn.flush()

    def lock(self, sql: str) -> Later[list[Row]]:
        return self.ask(f"{sql} FOR UPDATE")

    def erase(self, slots: list[int]) -> None:
        self.rows("UPDATE contents SET body = ? WHERE slot = ANY(?)", ERASED, slots)

    def _wait_for(self, answer: Answer) -> list[Row]:
        if answer.rows is None:
            self._unanswered.clear()
            try:
                self._connection.finish()
            except psycopg.Error as error:
                raise _fault(error) from error
        assert answer.rows is not None
        return answer.rows


def _fault(error: psycopg.Error) -> Unavailable:
    return unavailable(error, _FAULTS.get(error.sqlstate, Unavailable))


@cache
def _types(table: Table, count: int) -> tuple[int, ...]:
    return tuple(psycopg.postgres.types[_TYPES[kind].split()[0]].oid for kind in table.columns.values()) * count


class PostgresDatabase(BlockRecorder, PostgresApplicationRecorder):
    """A ledger in the current schema of a database. The row in `head` is the write lock."""

    def __init__(self, url: str, standby: bool = False) -> None:
        super().__init__(_Datastore(url, standby=standby), events_table_name="events")
        self._arguments = url, standby

    def __reduce__(self) -> tuple[Any, ...]:
        return PostgresDatabase, self._arguments

    @contextmanager
    def session(self, mode: Mode = "read") -> Iterator[Session]:
        try:
            connection = self._borrow()
            try:
                if mode != "read":
                    connection.send(_BEGIN[mode])
                yield _Session(connection)
                if mode != "read":
                    connection.send("COMMIT")
                    connection.finish()
            finally:
                self._give_back(connection)
        except psycopg.Error as error:
            raise _fault(error) from error

    def _borrow(self) -> Pipeline:
        self.datastore.pool.open()
        while (connection := cast("Pipeline", self.datastore.pool.getconn())).was_ended():
            connection.close()
            self.datastore.pool.putconn(cast("Any", connection))
        return connection

    def _give_back(self, connection: Pipeline) -> None:
        if not connection.closed and (connection.owed or connection.pgconn.transaction_status != _IDLE):
            try:
                connection.send("ROLLBACK")
                connection.finish()
            except psycopg.Error:
                connection.close()
        if connection.closed:
            # Its idle neighbours may have lost the same server, and would each fail one more request.
            self.datastore.pool.drain()
        self.datastore.pool.putconn(cast("Any", connection))

    def probe(self) -> None:
        """Connect once outside the pool, which hides the reason for a failure."""
        try:
            with self._connect() as connection:
                if connection.info.parameter_status("server_encoding") != "UTF8":
                    raise Invalid("its encoding must be UTF8, so that any identifier can be stored", "database")
                if self._shares_sessions(connection):
                    raise Invalid(
                        "it is behind a pooler in transaction or statement mode, which loses settings and prepared "
                        "statements; connect directly, or set pool_mode = session",
                        "database",
                    )
        except psycopg.Error as error:
            raise Invalid(" ".join(str(error).split()), "database") from None

    def _connect(self) -> psycopg.Connection[Row]:
        return psycopg.connect(**self.datastore.pool.kwargs)  # type: ignore[arg-type]

    def _shares_sessions(self, first: psycopg.Connection[Row]) -> bool:
        """Whether two open connections can get the same server process, or one can get another."""
        ours = _process_of(first)
        if ours == first.info.backend_pid:  # A pooler makes up the process id that it greets with.
            return False
        with self._connect() as second:
            try:
                with second.transaction():
                    return _process_of(second) == ours or _process_of(first) != ours
            except psycopg.errors.ProtocolViolation:  # Statement mode allows no transaction.
                return True

    def column_names(self, table: str) -> list[str]:
        sql = "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass(?::text) AND attnum > 0"
        with self.session() as session:
            return [name for (name,) in session.rows(f"{sql} AND NOT attisdropped ORDER BY attnum", table)]

    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        for name in names:
            with self.session("write") as session:
                session.rows(f"ALTER TABLE {table.name} ADD COLUMN {table.column_definition(name, _TYPES)}")
            self.datastore.pool.drain()  # A prepared statement fails once its result has other columns.

    @contextmanager
    def upgrading(self) -> Iterator[None]:
        try:
            with self._connect() as connection:
                connection.execute(f"{_SETTINGS} SET lock_timeout = 0; SET statement_timeout = 0")
                connection.execute("SELECT pg_advisory_lock(1, hashtext(current_schema()))")
                yield
        except psycopg.Error as error:
            raise _fault(error) from error

    def table_names(self) -> set[str]:
        with self.session() as session:
            return _table_names(session)

    def create(self, *tables: Table) -> None:
        with self.session("write") as session:
            session.rows("SELECT pg_advisory_xact_lock(?)::text", _SCHEMA_LOCK)
            existing = _table_names(session)
            for statement in chain.from_iterable(_statements(table) for table in tables if table.name not in existing):
                session.rows(statement)

    def scrub(self) -> None:
        """Dead rows and the write-ahead log are PostgreSQL's own to recycle."""

    def close(self) -> None:
        self.datastore.close()


def _process_of(connection: psycopg.Connection[Row]) -> int:
    return int(connection.execute("SELECT pg_backend_pid()").fetchall()[0][0])


def _table_names(session: Session) -> set[str]:
    return {
        name for (name,) in session.rows("SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()")
    }


def _statements(table: Table) -> Iterator[str]:
    name = table.name
    yield table.definition(_TYPES)
    # A long row is compressed, and then stays in its page if it fits: a second table to write and read costs more.
    yield from (
        f"ALTER TABLE {name} ALTER {column} SET STORAGE MAIN"
        for column, kind in table.columns.items()
        if kind == "bytes"
    )
    yield from table.index_definitions()
    if table.protection:
        refuse = "EXECUTE FUNCTION refuse_change()"
        erasable = table.protection == "erasable"
        unless_erasing = f"WHEN (NEW.slot != OLD.slot OR NEW.body != '\\x{ERASED.hex()}')" if erasable else ""
        yield _REFUSE
        yield f"CREATE TRIGGER {name}_no_update BEFORE UPDATE ON {name} FOR EACH ROW {unless_erasing} {refuse}"
        yield f"CREATE TRIGGER {name}_no_delete BEFORE DELETE OR TRUNCATE ON {name} {refuse}"
