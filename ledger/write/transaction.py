"""One group commit: the commands that were waiting, finished in turn under the write lock."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

import msgspec
from msgspec.structs import replace

from ledger.domain.access import THE_OPERATOR, Caller, check_credential
from ledger.domain.content import SLOTS_PER_ENTRY, Draft
from ledger.domain.events import (
    ENTRY_BYTES,
    REGISTRY_STREAM,
    Event,
    LedgerUpgraded,
    decode_entries,
    decode_entry,
    encode_entry,
    sheet_named,
)
from ledger.domain.formats import FORMAT
from ledger.domain.numbering import Serials, numbered, unpack_serials
from ledger.domain.registry import Principal, Registry
from ledger.domain.registry_policy import check_registry_event
from ledger.domain.run import Run, fold
from ledger.domain.run_policy import check_run_command
from ledger.domain.times import format_time
from ledger.errors import Unavailable, Unread, no_such_run, no_such_sheet
from ledger.storage.blocks import ENTRIES, LEAVES, Block, block_rows, entry_at
from ledger.storage.database import Row, Session
from ledger.storage.log import Head, read_bodies
from ledger.storage.long_runs import FEW_EVENTS, LongRuns
from ledger.storage.streams import is_run_id, load_runs
from ledger.tlog.merkle import leaf_hashes
from sheets.errors import Invalid, VerdictError

_TICK = timedelta(microseconds=1)
_NEXT_BLOCKS = f"""
    SELECT stream, version, {ENTRIES}, {LEAVES} FROM events WHERE stream = ANY(?) AND version > ? AND version <= ?
"""
UNSIGNED = -1
"""In place of the size of this transaction's own checkpoint, which is not known until its last command."""


class Command(msgspec.Struct):
    """A write that is ready but for what must be done under the lock."""

    caller: Caller
    act: Callable[["Transaction"], int | None]
    """Calls `Transaction.append`, or returns the position of the event that already says the same."""
    run: str | None = None
    """A run that `act` will ask for, so that a batch reads all of them at once."""
    idempotency: tuple[str, bytes] | None = None
    """The caller's key, and a keyed digest of the request."""
    foresee: Callable[["Transaction", Run], None] | None = None
    """Starts the queries about `run` that `act` will wait for, so that a batch shares their round trip."""


class Committed(msgspec.Struct):
    """What a command came to: its last event, and the run and registry just after it."""

    event: Event
    leaf: bytes
    registry: Registry
    run: Run | None
    bodies: dict[int, bytes]
    """The content that the command itself wrote, and any that was asked for with the commit."""
    checkpoint: str | None = None
    """None where the command had nothing to append."""
    recalled: bool = False
    """Whether it was folded again from the log, and so came with no content."""


class Earlier(msgspec.Struct, frozen=True):
    """The answer stands in the log already, at this position. `size` is that of its checkpoint, or 0 for no receipt."""

    position: int
    size: int


Results = list[Committed | Earlier | Exception]


class Stored(msgspec.Struct):
    """What some commands will ask about: their runs, and the records of their keys."""

    known: dict[str, Run]
    """The long runs, as last seen."""
    blocks: list[Row]
    """`(stream, version, entries, leaves)` of the first few blocks that follow what is known of each run."""
    requests: list[Row]


def read_stored(session: Session, commands: Sequence[Command], long_runs: LongRuns) -> Stored:
    """Read them all in one round trip."""
    keys = [_request_id(command) for command in commands if command.idempotency]
    requests = session.ask("SELECT id, digest, position, size FROM requests WHERE id = ANY(?)", keys) if keys else list
    run_ids = {command.run for command in commands if command.run and is_run_id(command.run)}
    if not run_ids:
        return Stored({}, [], requests())
    known = {run.id: run for run in (long_runs.find(session, run_id) for run_id in run_ids) if run}
    starts = [([run.id], run.version) for run in known.values()] + [(list(run_ids - known.keys()), 0)]
    asked = [session.ask(_NEXT_BLOCKS, ids, version, version + 2 * FEW_EVENTS) for ids, version in starts if ids]
    return Stored(known, sorted(row for rows in asked for row in rows()), requests())


class Transaction:
    """Collects what commands append. A command that is refused leaves no trace in it."""

    def __init__(self, session: Session, head: Head, registry: Registry, now: datetime) -> None:
        self.session = session
        self.head = head
        self.registry = registry
        self.size = head.size
        self.time = head.time
        self.serials = unpack_serials(registry, head.serials)
        self.rows: list[Block] = []
        self.leaves: list[bytes] = []
        self.bodies: dict[int, bytes] = {}
        self.erased: list[int] = []
        self.changed: dict[str, tuple[Run | None, Run]] = {}
        """Each run that was touched, before this transaction and after it."""
        self.requests: dict[str, tuple[bytes, Earlier]] = {}
        """New idempotency records."""
        self.repeated = False
        self.now = ""
        """The time of the command in hand: the clock's, but always after that of the command before."""
        self._moment = max(now, datetime.fromisoformat(head.time) + _TICK) if head.time else now
        self._runs: dict[str, Run] = {}
        self._by_target: defaultdict[str | None, dict[str, Run]] = defaultdict(dict)
        self._unread: set[str] = set()
        self._known: dict[str, tuple[bytes, Earlier]] = {}
        self._caller = THE_OPERATOR
        self._actor: Principal | None = None
        self._result: Committed | None = None

    def execute(self, commands: Sequence[Command], stored: Stored) -> Results:
        """Finish each command. One that fails, fails alone; a fault of the database fails them all."""
        self._fold(stored)
        self._known = {key: (digest, Earlier(position, size)) for key, digest, position, size in stored.requests}
        if self.registry.format_at() is not FORMAT:
            self._execute(Command(THE_OPERATOR, _upgrade))
        for command in commands:
            if command.foresee and (run := self._runs.get(command.run or "")):
                command.foresee(self, run)
        results: Results = []
        for command in commands:
            try:
                results.append(self._execute(command))
            except Unavailable:
                raise
            except Exception as error:
                results.append(error)
        return results

    @property
    def actor(self) -> Principal:
        """The principal of the command in hand, as it stands now."""
        return self._actor or self.registry.principal(self._caller.id)

    def run(self, run_id: str) -> Run:
        """A run as it stands now. It does not exist for an actor who has no role for its sheet."""
        if run_id in self._unread:
            raise Unread(run_id)
        if run_id not in self._runs:
            self._runs |= load_runs(self.session, self.registry, [run_id])
        run = self._runs.get(run_id)
        if run is None or (self._actor and not self._actor.on(run.submitted.sheet).roles):
            raise no_such_run(run_id)
        return run

    def changed_for(self, target: str | None) -> Collection[Run]:
        """The runs with this target that have been touched so far."""
        return self._by_target[target].values()

    def read_bodies(self, slots: Sequence[int]) -> dict[int, bytes]:
        """Content as it stands now. That of this transaction is not in the database yet."""
        stored = [slot for slot in slots if slot not in self.bodies]
        found = read_bodies(self.session, stored) if stored else {}
        return found | {slot: self.bodies[slot] for slot in slots if slot in self.bodies}

    def append(self, *parts: tuple[str, Sequence[Draft]], erasing: Sequence[int] = ()) -> None:
        """Append one command's events, given by stream, if policy allows. `erasing` names slots of content."""
        size, registry, run = self.size, self.registry, None
        end = size + sum([len(drafts) for _, drafts in parts])
        rows: list[Block] = []
        leaves: list[bytes] = []
        bodies: dict[int, bytes] = {}
        serials: Serials = {}
        changed = []
        for stream, drafts in parts:
            before = self._runs.get(stream)
            version = registry.version if stream == REGISTRY_STREAM else before.version if before else 0
            sheet = None if stream == REGISTRY_STREAM else sheet_named(before.submitted if before else drafts[0][0])
            events = self._place(
                numbered(registry, self.serials, serials, drafts, sheet), stream, size, version, end, bodies
            )
            entries = list(map(encode_entry, events))
            if (longest := max(map(len, entries))) > ENTRY_BYTES:
                raise Invalid(f"the identifiers of one event take {longest:,} bytes; the limit is {ENTRY_BYTES:,}")
            leaves += (own := leaf_hashes(entries))
            rows += block_rows(stream, size + 1, version + 1, entries, packed := b"".join(own))
            size += len(events)
            if stream == REGISTRY_STREAM:
                registry = registry.copy()
                for event, leaf in zip(events, own, strict=True):
                    check_registry_event(registry, self._actor, event, bodies, self.run)
                    registry.apply(event, leaf, bodies)
            else:
                check_run_command(registry, self.actor, before, events)
                run = fold(registry, before, events, packed)
                changed.append((before, run))

        self.size, self.time, self.registry = end, self.now, registry
        self._moment += _TICK
        self.serials |= serials
        self.rows += rows
        self.leaves += leaves
        self.bodies |= bodies
        self.erased += erasing
        for before, after in changed:
            self._runs[after.id] = self._by_target[after.submitted.target][after.id] = after
            self.changed[after.id] = (self.changed[after.id][0] if after.id in self.changed else before, after)
        self._result = Committed(
            events[-1], leaves[-1], registry, run, self._result.bodies | bodies if self._result else bodies
        )

    def go_back(self, now: datetime) -> None:
        """Date the command in hand by the clock, though that is before the last one. Only a correction may."""
        self._moment, self.now = now, format_time(now)

    def _fold(self, stored: Stored) -> None:
        self._runs = stored.known
        for run_id, group in groupby(stored.blocks, itemgetter(0)):
            blocks, known = list(group), self._runs.pop(run_id, None)
            # Blocks start at most FEW_EVENTS apart, so if none starts later than this, these are all that there are.
            if blocks[-1][1] > (known.version if known else 0) + FEW_EVENTS:
                self._unread.add(run_id)
                continue
            # If a run is damaged, its commands read it again, and only they fail.
            with suppress(VerdictError):
                events = decode_entries(b"\n".join([block[2] for block in blocks]).split(b"\n"))
                self._runs[run_id] = fold(self.registry, known, events, b"".join([block[3] for block in blocks]))

    def _place(
        self, drafts: Sequence[Draft], stream: str, size: int, version: int, end: int, bodies: dict[int, bytes]
    ) -> list[Event]:
        """Give drafts their places after a position and a version, and put their content into its slots."""
        actor, token, time, events = self._caller.id, self._caller.token, self.now, []
        for event, parts in drafts:
            size += 1
            version += 1
            events.append(
                replace(
                    event, position=size, stream=stream, version=version, time=time, actor=actor, end=end, token=token
                )
            )
            token = None
            if parts:
                bodies.update(enumerate(parts, size * SLOTS_PER_ENTRY))
        return events

    def _execute(self, command: Command) -> Committed | Earlier:
        self._caller, self.now, self._result = command.caller, format_time(self._moment), None
        is_operator = command.caller is THE_OPERATOR
        self._actor = None if is_operator else check_credential(self.registry, command.caller, self.now)
        key = _request_id(command) if command.idempotency else ""
        if command.idempotency and (record := self._known.get(key) or self.requests.get(key)):
            if record[0] != command.idempotency[1]:
                raise Invalid("this key was already used for a different request", "Idempotency-Key")
            self._check_still_in_scope(record[1])
            self.repeated = True
            return record[1]
        earlier = Earlier(command.act(self) or self.size, UNSIGNED if self._result else 0)
        if command.idempotency:
            self.requests[key] = (command.idempotency[1], earlier)
        return self._result or earlier

    def _check_still_in_scope(self, earlier: Earlier) -> None:
        """A repeat is answered from the log, so its sheet must still be one of the actor's."""
        if self._actor and self._actor.scoped and (entry := entry_at(self.session, earlier.position)):
            event = decode_entry(entry)
            if event.stream != REGISTRY_STREAM:
                self.run(event.stream)
            elif (slug := sheet_named(event)) and not self._actor.on(slug).roles:
                raise no_such_sheet(slug)


def _upgrade(transaction: Transaction) -> None:
    """Under the lock and ahead of any other command, so that it happens once and no new entry is in an old format."""
    transaction.append((REGISTRY_STREAM, [(LedgerUpgraded(format=FORMAT.number), ())]))


def _request_id(command: Command) -> str:
    return f"{command.caller.id} {command.idempotency[0] if command.idempotency else ''}"
