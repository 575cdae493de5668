"""Reading a bundle's entries and content into a scratch database, hashing the entries up to the root on the way."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import msgspec

from ledger.domain import content
from ledger.domain.events import REGISTRY_STREAM, Event, decode_entries
from ledger.errors import Unproven
from ledger.storage import log
from ledger.storage.blocks import ENTRIES, EVENTS, block_rows
from ledger.storage.database import Database, Table, replacing
from ledger.storage.sqlite import SQLiteDatabase
from ledger.tlog.checkpoints import Checkpoint
from ledger.tlog.merkle import HASH_BYTES, Frontier, leaf_hashes, subtrees
from ledger.tlog.notes import from_base64
from projections.evidence import format
from projections.evidence.archive import Archive
from projections.evidence.format import ContentLine
from projections.evidence.sequence import blame, check_sequence
from sheets.errors import quoted

# Unlike a ledger's, these tables take repeats, so that the audit can say what is wrong with them.
_EVENTS = Table("events", EVENTS.columns, EVENTS.key, indexes={"stream": "(stream, version)"})
_BLOCKS_AT = f"""
    SELECT first, {ENTRIES} FROM events
    WHERE position IN (SELECT (SELECT min(position) FROM events WHERE position >= value) FROM json_each(?))
"""
_CONTENTS = Table("contents", log.CONTENTS.columns, key=("slot",))
_decode_content = msgspec.json.Decoder(ContentLine).decode


class Unpacked:
    """A bundle's entries, each proven to be in the checkpoint's tree, and its content, which is not checked yet."""

    def __init__(self, archive: Archive, database: Database, earlier_size: int) -> None:
        self.database = database
        self.registry_entries: list[bytes] = []
        self.registry_bodies: dict[int, bytes] = {}
        self.entries = self.parts = self.submissions = self.first_submission = 0
        self.last_time = ""
        self.unbroken_from = 1
        """From this position to the checkpoint, no entry is left out."""
        self.earlier_root: bytes | None = None
        """The root at `earlier_size`, if hashing came by that size."""
        self._archive = archive
        self._earlier_size = earlier_size
        self._frontier = Frontier()
        self._gaps = archive.lines(format.GAPS)

    def read_entries(self, checkpoint: Checkpoint) -> None:
        """Raise unless the entries and the gaps between them give the checkpoint's root."""
        previous = None
        for entries in self._archive.batches(format.ENTRIES):
            events = check_sequence(previous, entries)
            previous = events[-1]
            self.last_time = previous.time
            if previous.end > checkpoint.size:
                raise Unproven("the entry is past the checkpoint", f"position {previous.position}")
            leaves = leaf_hashes(entries)
            self._hash(events, leaves)
            self._store(events, entries, leaves)
        self._skip_to(checkpoint.size)
        if next(self._gaps, None) is not None or self._frontier.root() != checkpoint.root:
            raise Unproven("they do not hash to the signed root: one was altered, added or left out", format.ENTRIES)

    def read_content(self) -> None:
        """File each piece of content under the slot that its entry gives it."""
        registry_positions = {event.position for event in decode_entries(self.registry_entries)}
        for batch in self._archive.batches(format.CONTENT):
            try:
                lines = list(map(_decode_content, batch))
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                raise Unproven("a line is malformed", format.CONTENT) from None
            with self.database.session("write") as session:
                positions = {line.position for line in lines}
                found = [
                    entry
                    for first, entries in session.rows(_BLOCKS_AT, msgspec.json.encode(positions).decode())
                    for position, entry in enumerate(entries.split(b"\n"), first)
                    if position in positions
                ]
                slots = {event.position: content.slots(event) for event in decode_entries(found)}
                rows = []
                for line in lines:
                    slot = slots.get(line.position, {}).get(line.part)
                    if slot is None or len(line.salt) != content.SALT_BYTES:
                        raise Unproven(f"no entry has the content {quoted(line.part)}", f"position {line.position}")
                    rows.append((slot, line.body()))
                    if line.position in registry_positions:
                        self.registry_bodies[slot] = line.body()
                session.insert(_CONTENTS, rows, replacing("body"))
            self.parts += len(lines)

    def _hash(self, events: list[Event], leaves: list[bytes]) -> None:
        start = 0
        for stop, event in enumerate(events, 1):
            if (
                stop == len(events)
                or events[stop].position != event.position + 1
                or event.position == self._earlier_size
            ):
                self._skip_to(events[start].position - 1)
                self._extend(leaves[start:stop])
                start = stop

    def _skip_to(self, size: int) -> None:
        for level, _ in subtrees(self._frontier.size, size):
            with blame(format.GAPS):
                node = from_base64(next(self._gaps, b"").decode(errors="replace"))
            if len(node) != HASH_BYTES:
                raise Unproven("an entry is left out, with no hash in its place", f"position {self._frontier.size + 1}")
            self._extend([node], level)
            self.unbroken_from = size + 1

    def _extend(self, hashes: list[bytes], level: int = 0) -> None:
        self._frontier.extend(hashes, level)
        if self._frontier.size == self._earlier_size:
            self.earlier_root = self._frontier.root()

    def _store(self, events: list[Event], entries: list[bytes], leaves: list[bytes]) -> None:
        breaks = [
            place
            for place, (before, event) in enumerate(pairwise(events), 1)
            if event.end != before.end or event.stream != before.stream or event.position != before.position + 1
        ]
        rows = []
        for start, stop in pairwise([0, *breaks, len(events)]):
            first = events[start]
            rows += block_rows(
                first.stream, first.position, first.version, entries[start:stop], b"".join(leaves[start:stop])
            )
            if first.stream == REGISTRY_STREAM:
                self.registry_entries += entries[start:stop]
            elif first.version == 1:
                self.submissions += 1
                self.first_submission = self.first_submission or first.position
        with self.database.session("write") as session:
            session.insert(_EVENTS, rows)
        self.entries += len(events)


@contextmanager
def unpack(archive: Archive, checkpoint: Checkpoint, scratch: Path, earlier_size: int) -> Iterator[Unpacked]:
    """Unpack into a folder, for as long as the block lasts."""
    with closing(SQLiteDatabase(scratch / "bundle.db", scratch=True)) as database:
        database.create(_EVENTS, _CONTENTS)
        unpacked = Unpacked(archive, database, earlier_size)
        unpacked.read_entries(checkpoint)
        unpacked.read_content()
        yield unpacked
