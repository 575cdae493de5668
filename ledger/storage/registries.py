"""The registry that one process keeps in memory, shared by its readers and its writer."""

from threading import Lock

from ledger.domain.events import decode_entry
from ledger.domain.registry import Registry
from ledger.storage.blocks import entry_at
from ledger.storage.database import Session
from ledger.storage.log import Head
from ledger.storage.streams import catch_up


class RegistryCache:
    """It is safe to share between threads."""

    def __init__(self) -> None:
        self.latest = Registry()
        """The latest committed registry that this process has seen."""
        self._seen = "", self.latest
        self._lock = Lock()

    def under(self, session: Session, head: Head, known: Registry) -> Registry:
        """The registry under a head. `known` is `latest` as it was before that head was read."""
        checkpoint, registry = self._seen
        if checkpoint != head.checkpoint:
            registry = self._catch_up(session, head, known)
            self._seen = head.checkpoint, registry
        with self._lock:
            if self.latest is known:
                self.latest = registry
        return registry

    def keep(self, head: Head, registry: Registry) -> None:
        """Take what this process has just committed."""
        with self._lock:
            self.latest, self._seen = registry, (head.checkpoint, registry)

    def _catch_up(self, session: Session, head: Head, known: Registry) -> Registry:
        """Go on from an earlier registry, unless a restore took that one's history away."""
        if known.history:
            last = known.history[-1]
            if (entry := entry_at(session, last.position)) is None or decode_entry(entry) != last:
                known = Registry()
        return catch_up(session, known, head.registry_version)
