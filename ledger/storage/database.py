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
KEEP = "NOTHING"
"""The action on a taken key that leaves its row alone."""


class Table(msgspec.Struct, frozen=True, eq=False):
    """A table, described once for both databases. Column types are `int`, `float`, `text` and `bytes`."""

    name: str
    columns: dict[str, Literal["int", "float", "text", "bytes"]]
    key: tuple[str, ...]
    indexes: dict[str, str] = {}
    """By name, what follows `ON table` in CREATE INDEX."""
    unique: tuple[str, ...] = ()
    protection: Literal["append-only", "erasable"] | None = None

    def definition(self, types: dict[str, str]) -> str:
        """The part of CREATE TABLE that the databases share."""
        columns = "".join(f"{name} {types[kind]}, " for name, kind in self.columns.items())
        unique = f", UNIQUE ({', '.join(self.unique)})" if self.unique else ""
        return f"CREATE TABLE {self.name} ({columns}PRIMARY KEY ({', '.join(self.key)}){unique})"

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
    def scrub(self) -> None:
        """Leave no copy of erased content in the database's own files, as far as the database allows."""


@cache
def insertion(table: Table, count: int, on_conflict: str) -> str:
    """The INSERT of so many rows."""
    row = f"({', '.join('?' * len(table.columns))})"
    action = on_conflict and f" ON CONFLICT ({', '.join(table.key)}) DO {on_conflict}"
    return f"INSERT INTO {table.name} VALUES {', '.join([row] * count)}{action}"


def in_statements(rows: Sequence[Row]) -> Iterator[tuple[int, Sequence[Any]]]:
    """Rows as counts and their values end to end. Counts are powers of two, so that their statements stay prepared."""
    done = 0
    while left := len(rows) - done:
        count = min(1 << left.bit_length() - 1, _ROWS_IN_A_STATEMENT)
        yield count, list(chain.from_iterable(rows[done : done + count])) if count > 1 else rows[done]
        done += count


def replacing(*columns: str) -> str:
    """The action on a taken key that overwrites these columns."""
    return f"UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns)}"


def unavailable(error: Exception) -> Unavailable:
    """Log a database's own words, which are for the operator, and give the refusal that a client may see."""
    logging.getLogger("verdict").warning("database fault: %s", str(error).partition("\n")[0])
    return Unavailable("the database cannot be used just now")
