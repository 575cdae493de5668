"""What the ledger needs of a database."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain
from typing import Any, Literal, TypeVar

import msgspec

from ledger.errors import Unavailable

T = TypeVar("T")

Row = tuple[Any, ...]
Later = Callable[[], T]
"""Gives an answer, waiting for it if need be."""
Mode = Literal["read", "snapshot", "write"]
"""Single statements; one consistent view; or a transaction that commits durably when the block ends."""

LOCK_SECONDS = 20
_ROWS_IN_A_STATEMENT = 128
_NOT_NOW = "the database cannot be used just now"
KEEP = "NOTHING"
"""The action on a taken key that leaves its row alone."""


class Damaged(Unavailable):
    """The database answered, and what it holds is not whole. Trying again will not help."""


class Denied(Unavailable):
    """The database's role lacks a right."""


class Table(msgspec.Struct, frozen=True, eq=False):
    """A table, described once for both databases. Column types are `int`, `float`, `text` and `bytes`."""

    name: str
    columns: dict[str, Literal["int", "float", "text", "bytes"]]
    key: tuple[str, ...]
    indexes: dict[str, str] = {}
    """By name, what follows `ON table` in CREATE INDEX."""
    unique: tuple[str, ...] = ()
    protection: Literal["append-only", "erasable"] | None = None
    backed_up: bool = True

    def definition(self, types: dict[str, str]) -> str:
        """The part of CREATE TABLE that the databases share."""
        columns = "".join(f"{self.column_definition(name, types)}, " for name in self.columns)
        unique = f", UNIQUE ({', '.join(self.unique)})" if self.unique else ""
        return f"CREATE TABLE {self.name} ({columns}PRIMARY KEY ({', '.join(self.key)}){unique})"

    def column_definition(self, name: str, types: dict[str, str]) -> str:
        """A column. Rows from before it was added have zero in it, or nothing."""
        kind = self.columns[name]
        zero = "x''" if types[kind] == "BLOB" else "0" if kind in ("int", "float") else "''"
        return f"{name} {types[kind]}" + ("" if name in self.key else f" DEFAULT {zero}")

    def index_definitions(self) -> list[str]:
        """The CREATE INDEX statements, which are the same in both."""
        return [f"CREATE INDEX {self.name}_{index} ON {self.name} {on}" for index, on in self.indexes.items()]


class Session(ABC):
    """One connection. In SQL, `?` stands for a value and `= ANY(?)` takes a list."""

    @abstractmethod
    def rows(self, sql: str, *values: Any) -> list[Row]:
        """Run a statement and return its rows."""

    def ask(self, sql: str, *values: Any) -> Later[list[Row]]:
        """Start a statement. One whose rows are not needed at once shares the next round trip."""
        return self.rows(sql, *values).copy

    @abstractmethod
    def scan(self, table: Table) -> Iterator[Row]:
        """A whole table in the order of its key, a row at a time. It needs a transaction, and has no time limit."""

    @abstractmethod
    def insert(self, table: Table, rows: Sequence[Row], on_conflict: str = "") -> None:
        """Add rows, by the end of the transaction at the latest. `on_conflict` is the action for a taken key."""

    def send_ahead(self) -> None:  # noqa: B027
        """Let the database start on what was inserted so far, while the caller gets on with the rest."""

    @abstractmethod
    def lock(self, sql: str) -> Later[list[Row]]:
        """Start a SELECT that makes this the only writer until the transaction ends."""

    @abstractmethod
    def erase(self, slots: list[int]) -> None:
        """Overwrite these bodies of content with zeros."""


class Source(ABC):
    """Stored entries: all that the verifier asks of a ledger, a backup or a bundle. It pickles as its address."""

    @abstractmethod
    def session(self, mode: Literal["read", "snapshot"] = "read") -> AbstractContextManager[Session]:
        """Borrow a connection. A fault of the database is raised as `Unavailable`."""

    @abstractmethod
    def table_names(self) -> set[str]:
        """The tables that exist."""

    @abstractmethod
    def column_names(self, table: str) -> list[str]:
        """The columns that a table has, in order."""

    def check_pages(self) -> None:  # noqa: B027
        """Raise `Damaged` if a page is, even one that no query reads. A database server sees to that itself."""

    @abstractmethod
    def close(self) -> None:
        """Close every connection."""


class Database(Source):
    """Where a ledger is stored."""

    @abstractmethod
    def session(self, mode: Mode = "read") -> AbstractContextManager[Session]:
        """Borrow a connection, which may be one that writes."""

    @abstractmethod
    def create(self, *tables: Table) -> None:
        """Create those tables that are missing. Several processes may do so at once."""

    @abstractmethod
    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        """Add columns to a table that exists."""

    @abstractmethod
    def upgrading(self) -> AbstractContextManager[object]:
        """Keep other processes out of the same block, however long it takes. Reads and writes go on."""

    def check_files(self) -> None:
        """Raise `Damaged` unless a write would survive a restart. A database server sees to that itself."""

    @abstractmethod
    def scrub(self) -> None:
        """Leave no copy of erased content in the database's own files, as far as the database allows."""


@cache
def insertion(table: Table, count: int, on_conflict: str) -> str:
    """The INSERT of so many rows."""
    row = f"({', '.join('?' * len(table.columns))})"
    action = on_conflict and f" ON CONFLICT ({', '.join(table.key)}) DO {on_conflict}"
    return f"INSERT INTO {table.name} ({', '.join(table.columns)}) VALUES {', '.join([row] * count)}{action}"


def in_statements(rows: Sequence[Row]) -> list[tuple[int, Sequence[Any]]]:
    """Rows as counts and their values end to end. Counts are powers of two, so that their statements stay prepared."""
    if len(rows) == 1:
        return [(1, rows[0])]
    statements: list[tuple[int, Sequence[Any]]] = []
    done = 0
    while left := len(rows) - done:
        count = min(1 << left.bit_length() - 1, _ROWS_IN_A_STATEMENT)
        statements.append((count, list(chain.from_iterable(rows[done : (done := done + count)]))))
    return statements


def replacing(*columns: str) -> str:
    """The action on a taken key that overwrites these columns."""
    return f"UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns)}"


def unavailable(error: Exception, kind: type[Unavailable] = Unavailable) -> Unavailable:
    """Log a database's own words, which are for the operator, and give the refusal that a client may see."""
    logging.getLogger("verdict").warning("database fault: %s", words := str(error).partition("\n")[0])
    return kind(f"the database is damaged or incomplete: {words}" if kind is Damaged else _NOT_NOW)
