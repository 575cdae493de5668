"""The ledger as one object: an eventsourcing application over a database, a keyring and a guard."""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from eventsourcing.application import AggregateNotFoundError, Application
from eventsourcing.persistence import ApplicationRecorder, Mapper
from eventsourcing.utils import Environment, EnvType

from ledger.domain.events import REGISTRY_STREAM, decode_entry
from ledger.domain.formats import FORMAT
from ledger.domain.misdating import SKEW
from ledger.domain.registry import Registry
from ledger.domain.run import Run
from ledger.domain.times import Clock, format_time
from ledger.errors import Unavailable, Unread, no_such_run
from ledger.storage import log
from ledger.storage.continuity import Guarded
from ledger.storage.keyring import Keyring
from ledger.storage.long_runs import LongRuns
from ledger.storage.recorder import BlockRecorder, EntryMapper
from ledger.storage.registries import RegistryCache
from ledger.storage.streams import is_run_id, project_run
from ledger.tlog.merkle import leaf_hash
from ledger.view import View
from ledger.write.guard import Guard
from ledger.write.soundness import Mending, check_signed, refuse_writes, sound_time
from ledger.write.transaction import Command, Committed, Earlier, Results
from ledger.write.withdrawals import Withdrawals
from ledger.write.writer import Projection, Shown, Writer

LONG_RUN = 2_000
"""From this many outcomes on, a run is too slow to handle on an event loop."""


class Ledger(Application[str]):
    """Write with `commit`, read through a `view`. It is safe to share between threads."""

    log_section_size = 200

    def __init__(
        self,
        database: BlockRecorder,
        keyring: Keyring,
        guard: Path,
        clock: Clock,
        projections: Sequence[Projection] = (),
    ) -> None:
        self.database = database
        self.keyring = keyring
        self.guard = Guard(guard)
        self.withdrawals = Withdrawals(guard.with_suffix(".withdrawals"))
        self.clock = clock
        self.watch = database.watch
        self._registries = RegistryCache()
        self._long_runs = LongRuns()
        self.writer = Writer(database, keyring, self.guard, clock, self._registries, self._long_runs, projections)
        self._request_key = keyring.secret("idempotency")
        super().__init__()

    def construct_env(self, name: str, env: EnvType | None = None) -> Environment:
        """Nothing in the process's environment may choose another store, cipher or cache."""
        return Environment(name)

    def construct_mapper(self) -> Mapper[str]:
        return EntryMapper()

    def construct_recorder(self) -> ApplicationRecorder:
        return self.database

    @property
    def registry(self) -> Registry:
        """The registry as last seen, without asking the database. The writer checks again what rests on it."""
        return self._registries.latest

    def now(self) -> str:
        """The clock, as ledger time."""
        return format_time(self.clock())

    def view(self) -> View:
        """The ledger as it stands, with every write that any node has acknowledged."""
        known = self.registry
        with self.database.session() as session:
            head = log.read_head(session)
            registry = self._registries.under(session, head, known)
            self.withdrawals.look(session, head.size)
        return View(self, head, registry, head.size)

    def guarded(self) -> Guarded:
        """What the guard has seen."""
        return Guarded(self.guard.read(), self.keyring.verifiers())

    def setback(self) -> str | None:
        """Say how the log departs from the guard's checkpoint, if it does."""
        guarded, view = self.guarded(), self.view()
        with self.database.session() as session:
            return guarded.setback(session, view.head, view.registry)

    def check_writable(self) -> View:
        """Raise what the writer would, if this node could not take a write."""
        self.database.check_files()
        view = self.view()
        check_signed(self.keyring, view.head, view.registry)
        if how := self.setback():
            raise refuse_writes(how)
        self.withdrawals.refuse_if_undone()
        sound_time(self.clock, view.head, SKEW)
        return view

    def commit(self, commands: Sequence[Command], shown: Shown | None = None, mending: Mending = None) -> Results:
        """Finish the commands in one durable transaction, and return what became of each."""
        if self.withdrawals.undone and not mending:
            self.view()
            self.withdrawals.refuse_if_undone()
        results = self.writer.commit(commands, shown, mending)
        self.withdrawals.keep(self.registry, [done.event for done in results if type(done) is Committed])
        return results

    def execute(self, command: Command) -> Committed:
        """Commit one command, raising its refusal."""
        [result] = self.commit([command])
        while isinstance(result, Unread):
            self.read_ahead(result.run_id)
            [result] = self.commit([command])
        if isinstance(result, Exception):
            raise result
        return self.recall(result) if isinstance(result, Earlier) else result

    def read_ahead(self, run_id: str) -> None:
        """Fold and count a long run outside the write lock, for the writer to go on from."""
        _ = self.view().run(run_id).tally

    def upgrade(self) -> None:
        """Move a ledger of an older format to the newest. If writes are refused just now, the first one will."""
        if self.view().registry.format_at() is not FORMAT:
            with suppress(Unavailable):
                self.commit([])
        self.withdrawals.keep(self.registry)

    def recall(self, earlier: Earlier) -> Committed:
        """Fold again the result of a command that is already in the log."""
        view = self.view()
        [entry] = view.entries(earlier.position - 1, 1)
        event = decode_entry(entry)
        self.withdrawals.keep(view.registry, [event])  # The first try may have died just after its commit.
        run = None if event.stream == REGISTRY_STREAM else view.at(event.end).run(event.stream)
        checkpoint = view.checkpoint_at(earlier.size) if earlier.size else None
        return Committed(event, leaf_hash(entry), view.registry, run, {}, checkpoint, recalled=True)

    def request_digest(self, request: bytes) -> bytes:
        """A digest that tells requests apart, and that nobody without the key can test a guess against."""
        return hmac.digest(self._request_key, request, "sha256")[:16]

    def load_run(self, registry: Registry, run_id: str, at: int) -> Run:
        """A run as it stood at a position."""
        projector = partial(project_run, registry, at)
        run = None
        if run_id in self._long_runs:
            with self.database.session() as session:
                run = self._long_runs.find(session, run_id, at)
        if run:
            run = projector(run, self.events.get(run_id, gt=run.version))
        elif is_run_id(run_id):
            with suppress(AggregateNotFoundError):
                run = self.repository.get(run_id, projector_func=projector)
        if run is None:
            raise no_such_run(run_id)
        self._long_runs.keep(run)
        return run

    def close(self) -> None:
        """Close the database and the guard."""
        if not self.closing.is_set():
            super().close()
            self.watch.wake()
            self.database.close()
            self.guard.close()
