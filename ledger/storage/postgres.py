"""PostgreSQL, for many nodes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain, count
from typing import Any

import msgspec
import psycopg
from eventsourcing.persistence import PersistenceError
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from ledger.content import ERASED
from ledger.storage.database import LOCK_SECONDS, Mode, Row, Session, Table, unavailable
from ledger.storage.recorder import BlockRecorder
from sheets.errors import Invalid

_TYPES = {"int": "bigint", "float": "float8", "text": 'text COLLATE "C"', "bytes": "bytea"}
_COPY_TYPES = {"int": "int8", "float": "float8", "text": "text", "bytes": "bytea"}
_FROM_JSON = {"int": "({})::bigint", "float": "({})::float8", "text": "{}", "bytes": "decode({}, 'base64')"}
_COPY_FROM_ROWS, _COPY_FROM_BYTES = 100, 64 * 1024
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
    SET jit = off;
    SET enable_seqscan = off;
    SET plan_cache_mode = force_generic_plan;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config(name, 'lz4', false) FROM pg_settings
        WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals);
"""
# Every statement has an index to use, and a plan made while the tables were small must not scan them once they are not.
# A large document is compressed under the write lock, and lz4 does that several times faster than the default.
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
            self.pool.kwargs = defaults | conninfo_to_dict(url) | {"autocommit": True, "prepare_threshold": 0}
        except psycopg.ProgrammingError:
            raise Invalid("is not a URL like postgresql://user@host/name", "database") from None
        # A short run of retries keeps the pool's back-off short, so that a database that is back is found at once.
        self.pool.reconnect_timeout = 2

    def after_connect_func(self) -> Any:
        return lambda connection: connection.execute(_SETTINGS, prepare=False)

    def register_type_adapters(self) -> None:
        """The recorder's composite type is not used."""


class _Session(Session):
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._cursor = psycopg.RawCursor(connection, row_factory=psycopg.rows.tuple_row)
        self._cursor.format = psycopg.pq.Format.BINARY
        self._held: dict[str, tuple[str, str]] = {}

    def rows(self, sql: str, *values: Any) -> list[Row]:
        try:
            self.flush()
            self._cursor.execute(_numbered(sql), values)
            return self._cursor.fetchall() if self._cursor.pgresult and self._cursor.pgresult.nfields else []
        except psycopg.Error as error:
            raise unavailable(error) from error

    def scan(self, table: Table) -> Iterator[Row]:
        self.rows("SET LOCAL statement_timeout = 0")
        query = f"SELECT {', '.join(table.columns)} FROM {table.name} ORDER BY {', '.join(table.key)}"
        with self._cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT BINARY)") as copy:
            copy.set_types([_COPY_TYPES[kind] for kind in table.columns.values()])
            yield from copy.rows()

    def insert(self, table: Table, rows: Sequence[Row], on_conflict: str = "") -> None:
        if not rows:
            return
        if table.name in self._held:
            self.flush()
        if on_conflict or len(rows) < _COPY_FROM_ROWS:
            # As JSON, any number of rows is one value of one prepared statement, and is encoded in one call.
            packed = msgspec.json.encode(rows)
            if on_conflict or len(packed) < _COPY_FROM_BYTES:
                self._held[table.name] = _insert_sql(table, on_conflict), packed.decode()
                return
        with self._cursor.copy(f"COPY {table.name} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types([_COPY_TYPES[kind] for kind in table.columns.values()])
            for row in rows:
                copy.write_row(row)

    def flush(self) -> None:
        """Send the inserts that were held back, as one statement: round trips cost more than rows do."""
        if self._held:
            steps, values = zip(*self._held.values(), strict=True)
            self._held.clear()
            self._cursor.execute(_together(steps), values)

    def lock(self, sql: str) -> list[Row]:
        return self.rows(f"{sql} FOR UPDATE")

    def erase(self, slots: list[int]) -> None:
        self.rows("UPDATE contents SET body = ? WHERE slot = ANY(?)", ERASED, slots)


@lru_cache(64)
def _insert_sql(table: Table, on_conflict: str) -> str:
    cells = ", ".join(
        _FROM_JSON[kind].format(f"cells ->> {place}") for place, kind in enumerate(table.columns.values())
    )
    source = f"SELECT {cells} FROM jsonb_array_elements(?::jsonb) AS cells"
    return f"INSERT INTO {table.name} {source}{table.upsert(on_conflict)}"


@lru_cache(256)
def _together(statements: tuple[str, ...]) -> bytes:
    return _numbered(f"WITH {', '.join(f'step{place} AS ({sql})' for place, sql in enumerate(statements))} SELECT")


@lru_cache(512)
def _numbered(sql: str) -> bytes:
    numbers = count(1)
    first, *rest = sql.replace(" AS BLOB)", " AS bytea)").split("?")
    return (first + "".join(f"${next(numbers)}{piece}" for piece in rest)).encode()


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
            with self.datastore.get_connection() as connection:
                session = _Session(connection)
                try:
                    if mode != "read":
                        session.rows(_BEGIN[mode])
                    yield session
                    if mode != "read":
                        session.rows("COMMIT")
                finally:
                    if connection.broken:
                        # Its idle neighbours have lost the same server, and would each fail one more request.
                        self.datastore.pool.drain()
                    elif connection.info.transaction_status != TransactionStatus.IDLE:
                        with suppress(psycopg.Error):
                            connection.rollback()
        except PersistenceError as error:
            raise unavailable(error) from error

    def probe(self) -> None:
        """Connect once outside the pool, which hides the reason for a failure."""
        try:
            with psycopg.connect(**self.datastore.pool.kwargs) as connection:  # type: ignore[arg-type]
                if connection.info.parameter_status("server_encoding") != "UTF8":
                    raise Invalid("its encoding must be UTF8, so that any identifier can be stored", "database")
        except psycopg.Error as error:
            raise Invalid(" ".join(str(error).split()), "database") from None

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


def _table_names(session: Session) -> set[str]:
    return {
        name for (name,) in session.rows("SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()")
    }


def _statements(table: Table) -> Iterator[str]:
    name = table.name
    # A row that fits a page stays in it, uncompressed: compressing a small document costs more than writing it.
    yield table.definition(_TYPES) + " WITH (toast_tuple_target = 8160)"
    yield from table.index_definitions()
    if table.protection:
        refuse = "EXECUTE FUNCTION refuse_change()"
        erasable = table.protection == "erasable"
        unless_erasing = f"WHEN (NEW.slot != OLD.slot OR NEW.body != '\\x{ERASED.hex()}')" if erasable else ""
        yield _REFUSE
        yield f"CREATE TRIGGER {name}_no_update BEFORE UPDATE ON {name} FOR EACH ROW {unless_erasing} {refuse}"
        yield f"CREATE TRIGGER {name}_no_delete BEFORE DELETE OR TRUNCATE ON {name} {refuse}"
