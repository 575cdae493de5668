"""eventsourcing's reads, over the table of blocks. A stored event, to eventsourcing, is one block."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from eventsourcing.persistence import ApplicationRecorder, Notification, ProgrammingError, StoredEvent

from ledger.storage.blocks import ENTRIES, stream_blocks
from ledger.storage.database import Database

TOPIC = "entries"


class BlockRecorder(Database, ApplicationRecorder):
    """A recorder whose events are appended by the ledger's writer alone."""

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
        """The blocks of one stream, by the version that each starts at."""
        with self.session() as session:
            rows = stream_blocks(session, str(originator_id), gt or 0)
        found = [StoredEvent(originator_id, row[0], TOPIC, row[1]) for row in rows if lte is None or row[0] <= lte]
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
        """Blocks in log order, by the position that each ends at."""
        sql = f"SELECT stream, version, {ENTRIES}, position FROM events WHERE position >= ? ORDER BY position LIMIT ?"
        with self.session() as session:
            rows = session.rows(sql, (start or 0) + (not inclusive_of_start), limit)
        return [Notification(row[0], row[1], TOPIC, row[2], row[3]) for row in rows if stop is None or row[3] <= stop]

    def max_notification_id(self) -> int:
        """The last position that has a row."""
        with self.session() as session:
            return int(session.rows("SELECT max(position) FROM events")[0][0] or 0)
