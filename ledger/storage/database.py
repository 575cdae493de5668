"""What the ledger needs of a database, on top of eventsourcing's application recorder."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal
from uuid import UUID

import msgspec
from eventsourcing.persistence import ApplicationRecorder, Notification, ProgrammingError, StoredEvent

from ledger.errors import Unavailable

Row = tuple[Any, ...]
Mode = Literal["read", "snapshot", "write"]
"""Single statements; one consistent view; or a transaction that commits durably when the block ends."""

LOCK_SECONDS = 20
PAGE = 10_240
"""How many entries one statement reads. It is a whole number of the tree's tiles."""
IN_RANGE = "WHERE position > ? AND position <= ? ORDER BY position"
TOPIC = "entry"


class Table(msgspec.Struct, frozen=True):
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


class Session(ABC):
    """One connection. In SQL, `?` stands for a value and `= ANY(?)` takes a list."""

    @abstractmethod
    def rows(self, sql: str, *values: Any) -> list[Row]:
        """Run a statement and return its rows."""

    @abstractmethod
    def entries(self, clauses: str, *values: Any) -> list[bytes]:
        """The entries that `SELECT entry FROM events <clauses>` finds, fetched as one value, which is far faster."""

    @abstractmethod
    def leaves(self, after: int, last: int) -> bytes:
        """The stored leaf hashes that follow one position, up to and including another, end to end."""

    @abstractmethod
    def scan(self, table: Table) -> Iterator[Row]:
        """A whole table in the order of its key, a row at a time. It needs a transaction, and has no time limit."""

    @abstractmethod
    def insert(self, table: Table, rows: Sequence[Row], on_conflict: str = "") -> None:
        """Add rows, by the end of the transaction at the latest. `on_conflict` is the SET list for a taken key."""

    @abstractmethod
    def lock(self, sql: str) -> list[Row]:
        """Run a SELECT that makes this the only writer until the transaction ends."""

    @abstractmethod
    def erase(self, slots: list[int]) -> None:
        """Overwrite these bodies of content with zeros."""


class Database(ApplicationRecorder):
    """An eventsourcing recorder whose events are appended by the ledger's writer alone. It pickles as its address."""

    @abstractmethod
    def session(self, mode: Mode = "read") -> AbstractContextManager[Session]:
        """Borrow a connection. A fault of the database is raised as `Unavailable`."""

    @abstractmethod
    def table_names(self) -> set[str]:
        """The tables that exist."""

    @abstractmethod
    def create(self, *tables: Table) -> None:
        """Create those tables that are missing. Several processes may do so at once."""

    @abstractmethod
    def scrub(self) -> None:
        """Leave no copy of erased content in the database's own files, as far as the database allows."""

    @abstractmethod
    def close(self) -> None:
        """Close every connection."""

    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> Sequence[int] | None:
        """Refuse: an event written this way would be outside the Merkle tree."""
        raise ProgrammingError("append events with Ledger.commit")

    def select_events(
        self,
        originator_id: UUID | str,
        *,
        gt: int | None = None,
        lte: int | None = None,
        desc: bool = False,
        limit: int | None = None,
    ) -> Sequence[StoredEvent]:
        """The events of one stream."""
        first = (gt or 0) + 1
        with self.session() as session:
            entries = stream_entries(session, str(originator_id), after=first - 1)
        found = [StoredEvent(originator_id, version, TOPIC, entry) for version, entry in enumerate(entries, first)]
        found = found if lte is None else found[: max(lte - first + 1, 0)]
        return (found[::-1] if desc else found)[:limit]

    def select_notifications(
        self,
        start: int | None,
        limit: int,
        stop: int | None = None,
        topics: Sequence[str] = (),
        *,
        inclusive_of_start: bool = True,
    ) -> Sequence[Notification]:
        """Events in log order, with the stream and version that they are filed under."""
        first = max((start or 0) + (not inclusive_of_start), 1)
        last = first + limit - 1 if stop is None else min(stop, first + limit - 1)
        with self.session() as session:
            rows = session.rows(
                "SELECT stream, version, entry, position FROM events WHERE position BETWEEN ? AND ? ORDER BY position",
                first,
                last,
            )
        return [Notification(stream, version, TOPIC, entry, position) for stream, version, entry, position in rows]

    def max_notification_id(self) -> int:
        """The last position that has a row."""
        with self.session() as session:
            return int(session.rows("SELECT max(position) FROM events")[0][0] or 0)


def stream_entries(session: Session, stream: str, after: int = 0) -> list[bytes]:
    """The entries of a stream that follow a version."""
    entries: list[bytes] = []
    while True:
        clauses = f"WHERE stream = ? AND version > ? ORDER BY version LIMIT {PAGE}"
        entries += (page := session.entries(clauses, stream, after + len(entries)))
        if len(page) < PAGE:
            return entries


def unavailable(error: Exception) -> Unavailable:
    """Log a database's own words, which are for the operator, and give the refusal that a client may see."""
    logging.getLogger("verdict").warning("database fault: %s", str(error).partition("\n")[0])
    return Unavailable("the database cannot be used just now")
