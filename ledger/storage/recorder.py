"""eventsourcing's recorder, over the table of blocks. A stored event, to eventsourcing, is one block."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from eventsourcing.persistence import (
    ApplicationRecorder,
    Mapper,
    Notification,
    ProgrammingError,
    StoredEvent,
    Subscription,
)

from ledger.storage.blocks import ENTRIES, EVENTS, Block, stream_blocks
from ledger.storage.database import Database
from ledger.storage.streams import EventBlock
from ledger.storage.watch import Watch

TOPIC = "entries"
_BLOCKS_AT_ONCE = 100


class EntryMapper(Mapper[str]):
    """Turns a block into its events. An entry names its own type, so no import path is written into history."""

    def __init__(self) -> None:
        """Entries are never compressed or enciphered, so the mapper needs none of eventsourcing's parts."""

    def to_domain_event(self, stored_event: StoredEvent) -> Any:
        return EventBlock(stored_event.state)


class BlockRecorder(Database, ApplicationRecorder):
    """A recorder whose events are appended by the ledger's writer alone."""

    @cached_property
    def watch(self) -> Watch:
        """What to wait on for the log to grow."""
        return Watch(self.max_notification_id)

    def insert_events(self, stored_events: Sequence[StoredEvent | Block], **kwargs: Any) -> Sequence[int]:
        """Store blocks in the writer's `session`, so that they commit with their tree and its checkpoint."""
        rows = [block for block in stored_events if type(block) is Block]
        if len(rows) < len(stored_events) or "session" not in kwargs:
            raise ProgrammingError("an event stored this way would be outside the Merkle tree; use Ledger.commit")
        kwargs["session"].insert(EVENTS, rows)
        return [block.position for block in rows]

    def subscribe(self, gt: int | None = None, topics: Sequence[str] = ()) -> Subscription[ApplicationRecorder]:
        """The blocks that follow a position, waiting for more at the end of the log."""
        return _Subscription(self, gt)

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


class _Subscription(Subscription[BlockRecorder]):
    def __init__(self, recorder: BlockRecorder, gt: int | None) -> None:
        super().__init__(recorder, gt)
        self._read: deque[Notification] = deque()

    def __next__(self) -> Notification:
        while not self._has_been_stopped:
            if self._read:
                self._last_notification_id = self._read[0].id
                return self._read.popleft()
            after = self._last_notification_id or 0
            self._read += self._recorder.select_notifications(after + 1, _BLOCKS_AT_ONCE)
            if not self._read:
                self._recorder.watch.wait(after, 1)
        raise StopIteration
