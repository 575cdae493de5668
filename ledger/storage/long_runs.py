"""Long runs, kept folded in memory, so that a write or a read costs what is new and not the size of its run."""

from threading import Lock

from ledger.domain.events import NOW, decode_entry
from ledger.domain.run import Run
from ledger.storage.blocks import BLOCK_ENTRIES, entry_at
from ledger.storage.database import Session

FEW_EVENTS = BLOCK_ENTRIES
"""A run with more is long. The writer never folds more than this of one run under the lock."""
_MOST_EVENTS = 400_000


class LongRuns:
    """For each run: its earliest known state, the one last read, and its latest. They share most of their memory."""

    def __init__(self) -> None:
        self._states: dict[str, list[Run]] = {}
        self._events = 0
        self._lock = Lock()

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._states

    def find(self, session: Session, run_id: str, at: int = NOW) -> Run | None:
        """The latest state that is not past a position, unless a restore or a failover has taken its events away."""
        run = next((state for state in reversed(self._states.get(run_id, ())) if state.position <= at), None)
        if run is None or ((entry := entry_at(session, run.last.position)) and decode_entry(entry) == run.last):
            return run
        with self._lock:
            self._drop(run_id)
        return None

    def keep(self, run: Run) -> None:
        """Keep a committed state if the run is long, in place of the runs that have gone unused for longest."""
        if run.version <= FEW_EVENTS:
            return
        with self._lock:
            old = self._drop(run.id)
            by_version = {state.version: state for state in (*old[:1], *old[-1:], run)}
            states = self._states[run.id] = [by_version[version] for version in sorted(by_version)]
            self._events += states[-1].version
            while self._events > _MOST_EVENTS and len(self._states) > 2:
                self._drop(next(iter(self._states)))

    def _drop(self, run_id: str) -> list[Run]:
        states = self._states.pop(run_id, [])
        self._events -= states[-1].version if states else 0
        return states
