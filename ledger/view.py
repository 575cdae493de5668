"""Reading the ledger at one position."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

from ledger.domain.events import Event, decode_entry
from ledger.domain.misdating import bearing_on, latest_time
from ledger.domain.narrowing import narrowed
from ledger.domain.registry import Registry
from ledger.domain.run import Run
from ledger.domain.scopes import Scope
from ledger.domain.times import parse_time
from ledger.domain.waiver import Moment
from ledger.errors import NotFound
from ledger.storage import log
from ledger.storage.blocks import PAGE, entries_between, stream_entries
from ledger.storage.database import Source
from ledger.storage.keyring import Keyring
from ledger.storage.log import Head
from ledger.storage.streams import Stream, load_runs, stream_of
from ledger.tlog import merkle
from ledger.tlog.checkpoints import format_proof, open_checkpoint, sign_checkpoint
from ledger.tlog.notes import Signer
from sheets.errors import Invalid


class Readable(Protocol):
    """What a view needs of a ledger. Nothing that is reached through a view can write."""

    @property
    def database(self) -> Source:
        """Where the entries are."""

    @property
    def keyring(self) -> Keyring:
        """The keys that sign exports."""

    def now(self) -> str:
        """The clock, as ledger time."""

    def view(self) -> "View":
        """The ledger as it stands."""

    def load_run(self, registry: Registry, run_id: str, at: int) -> Run:
        """A run as it stood at a position."""


@dataclass(frozen=True, slots=True)
class View:
    """The log up to `position`, under the checkpoint in `head`. It holds no connection, so it can be kept for long.

    The registry is that of the head; it answers for earlier positions where it is given one.
    """

    ledger: Readable
    head: Head
    registry: Registry
    position: int
    time: str | None = None
    """The time that a user asked for, or that of the position which they named."""

    def at(self, position: int) -> Self:
        """The view at the end of an earlier command."""
        return replace(self, position=position, time=None)

    def within(self, scope: Scope) -> Self:
        """The view in which only these sheets and their runs exist."""
        return replace(self, registry=narrowed(self.registry, scope))

    def as_of(self, moment: str | None) -> Self:
        """The view at a position or a time as a user writes it, rounded down to a whole command."""
        if moment is None:
            return self
        if not (moment.isascii() and moment.isdecimal()):
            time = parse_time(moment, "at", end_of_day=True)
            return replace(self, position=self.last_position_by(time), time=time)
        position = self.checked(int(moment[:40]), "at")
        if position and (end := self.event(position).end) > position:
            position = bisect_right(range(1, position), end - 1, key=lambda earlier: self.event(earlier).end)
        return replace(self, position=position, time=self.head.time if position == self.head.size else None)

    def moment(self) -> Moment:
        """The position, with the time by which expiry is judged there. At the head it is now."""
        if self.time is None and 0 < self.position < self.head.size:
            return Moment(self.position, self.event(self.position).time)
        return Moment(self.position, self.time or max(self.ledger.now(), self.head.time))

    def checked(self, position: int, field: str) -> int:
        """A position that a user gave, unless the log has not reached it."""
        if position > self.head.size:
            raise Invalid(f"is past the head of the log, which is at position {self.head.size}", field)
        return position

    def last_position_by(self, time: str, *, inclusive: bool = True) -> int:
        """The last position whose time is not after this one, or else is before it.

        An entry that was dated ahead counts from its correction on, so that times never go backwards.
        """
        if time > self.head.time:
            return self.position
        with self.ledger.database.session() as session:

            def is_later(position: int) -> bool:
                event = decode_entry(entries_between(session, position - 1, position)[0])
                found = latest_time(self.registry.corrections, event)
                return found > time if inclusive else found >= time

            return bisect_right(range(1, self.position + 1), False, key=is_later)

    def span(self, start: str | None, end: str | None) -> tuple[int, int]:
        """The positions that a period's entries follow, and go up to. Misdated entries may widen it."""
        after = self.last_position_by(start, inclusive=False) if start else 0
        last = self.last_position_by(end) if end else self.position
        for one in bearing_on(self.registry.corrections, start, end):
            after, last = min(after, one.first - 1), max(last, min(one.position, self.position))
        return after, last

    def event(self, position: int) -> Event:
        """The event at a position."""
        return decode_entry(self.entries(position - 1, 1)[0])

    def streams_ending(self, positions: list[int]) -> dict[int, str]:
        """The stream of each command that ends at one of these positions."""
        with self.ledger.database.session() as session:
            return dict(session.rows("SELECT position, stream FROM events WHERE position = ANY(?)", positions))

    def entries(self, after: int, limit: int) -> list[bytes]:
        """The exact bytes of the entries that follow a position."""
        with self.ledger.database.session() as session:
            return entries_between(session, min(after, self.position), min(after + limit, self.position))

    def pages(self, after: int = 0) -> Iterator[list[bytes]]:
        """All entries that follow a position, a page at a time."""
        for start in range(after, self.position, PAGE):
            yield self.entries(start, PAGE)

    def stream(self, run_id: str, after: int = 0) -> Stream:
        """The events of a run that follow a version."""
        with self.ledger.database.session() as session:
            events, leaves = stream_of(stream_entries(session, run_id, after))
        return [event for event in events if event.position <= self.position], leaves

    def run(self, run_id: str) -> Run:
        """One run."""
        run = self.ledger.load_run(self.registry, run_id, self.position)
        self.registry.check_covers(run.submitted)
        return run

    def runs(self, run_ids: Collection[str]) -> dict[str, Run]:
        """Several runs, read together."""
        with self.ledger.database.session() as session:
            return load_runs(session, self.registry, run_ids, self.position)

    def bodies(self, slots: Sequence[int]) -> dict[int, bytes]:
        """The content in these slots, as far as it still exists."""
        if not slots:
            return {}
        with self.ledger.database.session() as session:
            return log.read_bodies(session, slots)

    def nodes(self, nodes: Sequence[merkle.Node]) -> list[bytes]:
        """Hashes of subtrees."""
        return log.fetch_nodes(self.ledger.database, self.head.size, nodes)

    @property
    def signer(self) -> Signer:
        """The key that signs at the head."""
        return self.ledger.keyring.signer(self.registry.keys[-1])

    def proof(self, position: int) -> str:
        """The inclusion proof of an entry under the head's checkpoint."""
        if not 1 <= position <= self.head.size:
            raise NotFound(f"there is no entry at position {position}; the log ends at {self.head.size}")
        path = merkle.prove_inclusion(position - 1, self.head.size, self.nodes)
        return format_proof(position - 1, path, self.head.checkpoint)

    def consistency(self, old_size: int, size: int, field: str = "from") -> list[bytes]:
        """The proof that the tree of one size grew from that of another."""
        self.checked(size, "to")
        if not 1 <= old_size <= size:
            raise Invalid(f"must be a tree size from 1 to {size}", field)
        return merkle.prove_consistency(old_size, size, self.nodes)

    def checkpoint_at(self, size: int) -> str:
        """The checkpoint of an earlier size. Signing is deterministic, so it is the one that was served then."""
        if size == self.head.size:
            return self.head.checkpoint
        # The key must not vouch for whatever the tables now hold, only for a prefix of what it has signed.
        signed = open_checkpoint(self.head.checkpoint, self.signer.verifier)
        root = merkle.tree_root(size, self.nodes)
        merkle.check_consistency(size, root, signed.size, signed.root, self.consistency(size, signed.size))
        return sign_checkpoint(self.signer, size, root)
