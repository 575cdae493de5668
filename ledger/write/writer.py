"""The write path: lock, check the head, finish the commands, hash, sign, store, commit."""

from collections.abc import Callable, Sequence
from threading import Lock

from msgspec.structs import replace

from ledger.domain.numbering import pack_serials
from ledger.domain.registry import Registry
from ledger.domain.run import Run
from ledger.domain.times import Clock
from ledger.storage import log
from ledger.storage.continuity import Guarded
from ledger.storage.database import Session
from ledger.storage.keyring import Keyring
from ledger.storage.log import Head
from ledger.storage.long_runs import LongRuns
from ledger.storage.recorder import BlockRecorder
from ledger.storage.registries import RegistryCache
from ledger.tlog.checkpoints import sign_checkpoint
from ledger.tlog.merkle import Frontier
from ledger.write.guard import Guard
from ledger.write.soundness import MOST_AHEAD, Mending, check_signed, refuse_writes, sound_time
from ledger.write.transaction import UNSIGNED, Command, Committed, Earlier, Results, Transaction, read_stored

Projection = Callable[[Transaction], None]
"""Keeps tables of its own in step with the log. It is called under the lock, and what it writes commits with it."""
Shown = Callable[[Run], list[int]]
"""The slots of content that an answer about a run will show. They are read along with the commit."""


class Writer:
    """Commits batches of commands. When `commit` returns, what it appended is on disk."""

    def __init__(
        self,
        recorder: BlockRecorder,
        keyring: Keyring,
        guard: Guard,
        clock: Clock,
        registries: RegistryCache,
        long_runs: LongRuns,
        projections: Sequence[Projection],
    ) -> None:
        self._recorder = recorder
        self._keyring = keyring
        self._guard = guard
        self._clock = clock
        self._registries = registries
        self._long_runs = long_runs
        self._projections = projections
        self._lock = Lock()
        self._written = Head()

    def commit(self, commands: Sequence[Command], shown: Shown | None = None, mending: Mending = None) -> Results:
        """Finish the commands in one transaction, and return what became of each."""
        with self._lock:
            with self._recorder.session("write") as session:
                known = self._registries.latest
                locking, stored = log.start_locking(session), read_stored(session, commands, self._long_runs)
                head = locking()
                registry = self._registries.under(session, head, known)
                kept = self._check_head(session, head, registry, restoring=mending == "restore")
                now = self._clock() if mending else sound_time(self._clock, head, MOST_AHEAD)
                transaction = Transaction(session, head, registry, now)
                results = transaction.execute(commands, stored)
                head = self._store(transaction)
                wanted = _wanted(commands, results, shown) if shown else []
                asked = log.ask_bodies(session, [slot for _, slots in wanted for slot in slots])
            # Only now is the checkpoint true, and fit to leave the process.
            self._written = head
            self._registries.keep(head, transaction.registry)
            for _, run in transaction.changed.values():
                self._long_runs.keep(run)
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

    def _check_head(self, session: Session, head: Head, registry: Registry, *, restoring: bool) -> str:
        """Refuse to sign on top of a head that this key did not sign, or that has lost history. Returns the guard."""
        guarded = self._guard.holds(head.checkpoint)
        if head != self._written and head.size:
            check_signed(self._keyring, head, registry)
        if guarded:
            return head.checkpoint
        kept = self._guard.read()
        how = Guarded(kept, self._keyring.verifiers()).setback(session, head, registry)
        if how and not restoring:
            raise refuse_writes(how)
        return kept

    def _store(self, transaction: Transaction) -> Head:
        session, head = transaction.session, transaction.head
        if transaction.rows:
            self._recorder.insert_events(transaction.rows, session=session)
            session.insert(log.CONTENTS, list(transaction.bodies.items()))
            if transaction.erased:
                session.erase(transaction.erased)
            for project in self._projections:
                project(transaction)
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
                serials=pack_serials(transaction.registry, transaction.serials),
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
