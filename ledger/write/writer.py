"""The write path: lock, check the head, finish the commands, hash, sign, store, commit."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from threading import Lock

from msgspec.structs import replace

from ledger.domain.events import RestoreRecorded, decode_entry
from ledger.domain.registry import Registry
from ledger.domain.run import Run
from ledger.domain.times import Clock
from ledger.errors import Unavailable, Unproven
from ledger.storage import log
from ledger.storage.blocks import EVENTS, entry_at
from ledger.storage.database import Database, Session
from ledger.storage.keyring import Keyring
from ledger.storage.log import Head
from ledger.storage.streams import catch_up
from ledger.tlog.checkpoints import open_checkpoint, sign_checkpoint
from ledger.tlog.merkle import Frontier, tree_root
from ledger.waiting import off_loop
from ledger.write.guard import Guard
from ledger.write.transaction import UNSIGNED, Command, Committed, Earlier, Results, Transaction, read_stored

IndexHook = Callable[[Session, int, Sequence[tuple[Run | None, Run]]], None]
"""Called inside each transaction, with the index's generation and each touched run before and after."""
Shown = Callable[[Run], list[int]]
"""The slots of content that an answer about a run will show. They are read along with the commit."""

_CONTENDED_COMMITS = 4
_QUICK_BYTES = 2**20
"""Runs with more stored than this take too long to fold on an event loop."""


def refuse_writes(how: str) -> Unavailable:
    """The refusal of a node whose guard is ahead of the log."""
    return Unavailable(f"writes are refused because the log {how}; see `verdict record-restore --help`")


class Writer:
    """Commits batches of commands. When `commit` returns, what it appended is on disk."""

    def __init__(self, database: Database, keyring: Keyring, guard: Guard, clock: Clock, index: IndexHook) -> None:
        self._database = database
        self._keyring = keyring
        self._guard = guard
        self._clock = clock
        self._index = index
        self._lock = Lock()
        self._written = Head()
        self._seen = "", Registry()
        self.registry = Registry()
        """The latest committed registry that this process has seen."""
        self._contended = 0
        self.setbacks = 0
        """How often the log was found set back, so that caches of it can be dropped."""

    def commit(self, commands: Sequence[Command], shown: Shown | None = None, *, restoring: bool = False) -> Results:
        """Finish the commands in one transaction, and return what became of each."""
        with self._lock:
            with self._database.session("write") as session:
                locking, stored = log.start_locking(session), read_stored(session, commands)
                head = locking()
                self._contended = max(self._contended - 1, 0) if head == self._written else _CONTENDED_COMMITS
                self.registry = self.registry_at(session, head, self.registry)
                kept = self._check_head(session, head, restoring=restoring)
                transaction = Transaction(session, head, self.registry, self._clock())

                def finish() -> tuple[Results, Head, list[tuple[Committed, list[int]]]]:
                    results = transaction.execute(commands, stored)
                    return results, self._store(transaction), _wanted(commands, results, shown) if shown else []

                is_long = sum([len(entries) for _, entries, _ in stored.blocks]) > _QUICK_BYTES
                results, head, wanted = off_loop(finish) if is_long else finish()
                asked = log.ask_bodies(session, [slot for _, slots in wanted for slot in slots])
            # Only now is the checkpoint true, and fit to leave the process.
            self.registry, self._written = transaction.registry, head
            self._seen = head.checkpoint, self.registry
            if transaction.rows:
                self._guard.advance(head.checkpoint, replacing=kept)
        bodies = asked()
        for done, slots in wanted:
            done.bodies |= {slot: bodies[slot] for slot in slots if slot in bodies}
        for index, result in enumerate(results):
            if type(result) is Committed:
                result.checkpoint = head.checkpoint
            elif type(result) is Earlier and result.size == UNSIGNED:
                results[index] = Earlier(result.position, head.size)
        return results

    def is_contended(self) -> bool:
        """Whether another process has written lately."""
        return self._contended > 0

    def registry_at(self, session: Session, head: Head, known: Registry) -> Registry:
        """The registry under a head, caught up from an earlier one unless a restore took that one's history away."""
        checkpoint, registry = self._seen
        if checkpoint == head.checkpoint:
            return registry
        if known.history:
            last = known.history[-1]
            if (entry := entry_at(session, last.position)) is None or decode_entry(entry) != last:
                known = Registry()
        registry = catch_up(session, known, head.registry_version)
        if not known.history or any(type(event) is RestoreRecorded for event in registry.history[known.version :]):
            self.setbacks += 1
        self._seen = head.checkpoint, registry
        return registry

    def offer(self, registry: Registry, replacing: Registry) -> None:
        """Take a reader's newer registry, unless a commit is under way or has brought a newer one still."""
        if registry is not replacing and self._lock.acquire(blocking=False):
            if self.registry is replacing:
                self.registry = registry
            self._lock.release()

    def setback(self, session: Session, head: Head, registry: Registry, kept: str) -> str | None:
        """Say how the log departs from the guard's checkpoint, if it does and no restore accounts for that."""
        if not kept or kept == head.checkpoint:
            return None
        if any(isinstance(event, RestoreRecorded) and event.abandoned == kept for event in registry.history):
            return None
        try:
            guarded = open_checkpoint(kept, *self._keyring.verifiers())
        except Unproven:
            return f"cannot be checked: {self._guard.path.name} is damaged or belongs to another ledger"
        if guarded.size > head.size:
            return f"was rolled back: it ends at position {head.size}, and it once reached {guarded.size}"
        if tree_root(guarded.size, partial(log.read_nodes, session, head.size)) != guarded.root:
            return f"was forked: its first {guarded.size} entries are not those that were signed"
        return None

    def check_signed(self, head: Head, registry: Registry) -> None:
        """Raise unless this node holds the ledger's key, and that key signed the head."""
        key = self._keyring.signer(registry.keys[-1]).verifier
        with suppress(Unproven):
            signed = open_checkpoint(head.checkpoint, key)
            if (signed.size, signed.root) == (head.size, Frontier(head.size, head.frontier).root()):
                return
        raise Unavailable("the head of the log was altered; run `verdict verify --data`")

    def _check_head(self, session: Session, head: Head, *, restoring: bool) -> str:
        """Refuse to sign on top of a head that this key did not sign, or that has lost history. Returns the guard."""
        guarded = self._guard.holds(head.checkpoint)
        if head != self._written and head.size:
            self.check_signed(head, self.registry)
        if guarded:
            return head.checkpoint
        kept = self._guard.read()
        if how := self.setback(session, head, self.registry, kept):
            self.setbacks += 1
            if not restoring:
                raise refuse_writes(how)
        return kept

    def _store(self, transaction: Transaction) -> Head:
        session, head = transaction.session, transaction.head
        if transaction.rows:
            session.insert(EVENTS, transaction.rows)
            session.insert(log.CONTENTS, list(transaction.bodies.items()))
            if transaction.erased:
                session.erase(transaction.erased)
            self._index(session, head.index_generation, list(transaction.changed.values()))
            session.send_ahead()
            frontier = Frontier(head.size, head.frontier)
            nodes = frontier.extend(transaction.leaves)
            signer = self._keyring.signer(transaction.registry.keys[-1])
            head = replace(
                head,
                size=frontier.size,
                time=transaction.time,
                registry_version=transaction.registry.version,
                frontier=frontier.packed(),
                checkpoint=sign_checkpoint(signer, frontier.size, frontier.root()),
            )
            session.insert(log.NODES, log.node_rows(nodes))
        records = transaction.requests.items()
        session.insert(
            log.REQUESTS, [(key, digest, at.position, at.size and head.size) for key, (digest, at) in records]
        )
        # A repeat writes too. Its first try may have lost the connection while waiting for a synchronous standby, and
        # only a commit of our own proves that the standby has it.
        if transaction.rows or transaction.repeated:
            log.write_head(session, head)
        return head


def _wanted(commands: Sequence[Command], results: Results, shown: Shown) -> list[tuple[Committed, list[int]]]:
    """What each answer shows of a run's earlier content."""
    return [
        (done, slots)
        for command, done in zip(commands, results, strict=True)
        if command.run and type(done) is Committed and done.run
        if (slots := [slot for slot in shown(done.run) if slot not in done.bodies])
    ]
