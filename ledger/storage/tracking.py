"""How far each follower of the log has come, and which node has its turn."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from eventsourcing.persistence import IntegrityError, Tracking, TrackingRecorder

from ledger.storage.database import KEEP, Database, Session, Table

FOLLOWERS = Table(
    "followers", {"name": "text", "position": "int", "holder": "text", "beat": "int", "fault": "text"}, key=("name",)
)
"""`beat` counts the holder's signs of life, so that no node has to trust another's clock."""


class Turn(NamedTuple):
    """A follower's row. With no holder, any node may take the turn."""

    position: int
    holder: str
    beat: int
    fault: str
    """Why the last try on any node failed, until the position moves."""


class Progress(TrackingRecorder):
    """eventsourcing's tracking for one follower, in the ledger's own database. Only the turn's holder can move it."""

    def __init__(self, database: Database, name: str, start: int = 0) -> None:
        self.database = database
        self.name = name
        self.holder = os.urandom(8).hex()
        with database.session("write") as session:
            session.insert(FOLLOWERS, [(name, start, "", 0, "")], KEEP)

    @property
    def position(self) -> int:
        """The last position that is dealt with."""
        return self.turn().position

    def turn(self) -> Turn:
        """The row as it is now."""
        columns = ", ".join(Turn._fields)
        with self.database.session() as session:
            return Turn(*session.rows(f"SELECT {columns} FROM followers WHERE name = ?", self.name)[0])

    def max_tracking_id(self, application_name: str) -> int | None:
        """The same position. There is only one application to follow."""
        return self.position or None

    def insert_tracking(self, tracking: Tracking) -> None:
        """Record that all up to this notification is dealt with."""
        with self.recording(tracking):
            pass

    @contextmanager
    def recording(self, tracking: Tracking) -> Iterator[Session]:
        """A transaction that records the same. What else is written in it is written exactly once."""
        move = "UPDATE followers SET position = ?, beat = beat + 1, fault = ''"
        move += " WHERE name = ? AND holder = ? AND position < ?"
        position = tracking.notification_id
        with self.database.session("write") as session:
            if moved := session.rows(f"{move} RETURNING beat", position, self.name, self.holder, position):
                yield session
        if not moved:
            raise IntegrityError(f"position {position} of {self.name} is done, or another node has the turn")

    def take(self, seen: Turn) -> bool:
        """Take or renew the turn, unless the row has changed since it was seen."""
        take = "UPDATE followers SET holder = ?, beat = beat + 1 WHERE name = ? AND beat = ? RETURNING beat"
        with self.database.session("write") as session:
            return bool(session.rows(take, self.holder, self.name, seen.beat))

    def note_fault(self, cause: str) -> None:
        """Let every node know why the follower is stuck, if the turn is ours."""
        note = "UPDATE followers SET fault = ? WHERE name = ? AND holder = ? AND fault != ?"
        with self.database.session("write") as session:
            session.rows(note, cause, self.name, self.holder, cause)

    def release(self) -> None:
        """Give up the turn, if it is ours."""
        with self.database.session("write") as session:
            session.rows("UPDATE followers SET holder = '' WHERE name = ? AND holder = ?", self.name, self.holder)
