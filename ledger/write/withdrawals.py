"""What a restore must not undo: a copy of those entries, in a file beside the guard. Entries hold no free text."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from ledger.domain import events
from ledger.domain.events import Event, decode_entry, encode_entry
from ledger.domain.registry import Registry
from ledger.errors import Unavailable, Unproven
from ledger.storage.blocks import entry_at
from ledger.storage.database import Session
from ledger.storage.files import sync
from ledger.storage.locks import holding

KINDS = (
    events.TokenRevoked,
    events.PersonalKeyAdded,
    events.PersonalKeyRemoved,
    events.PersonalKeysReset,
    events.PrincipalChanged,
    events.RolesScoped,
    events.AliasesSet,
    events.AccountLinked,
    events.PrincipalErased,
    events.RunErased,
    events.HoldPlaced,
    events.HoldReleased,
    events.SheetRetired,
    events.WaiverRevoked,
    events.KeyRotated,
)
"""What takes something away, or may. Holds are here because an erasure can only be repeated as they stood."""


class Withdrawals:
    """One file that only grows, which several processes may share.

    A `RestoreRecorded` in it says that all above it was repeated, for as long as the log holds that entry.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.undone: list[Event] = []
        """Those that the log lacked at the last look."""
        self._size: int | None = None
        self._seen: Event | None = None

    def look(self, session: Session, size: int) -> None:
        """Find what is undone, unless a log that lacked nothing has only grown since."""
        # A smaller size is usually that of a reader whom another has overtaken.
        if self.undone or self._size is None or (size < self._size and entry_at(session, self._size) is None):
            self.undone, self._size = self._find_undone(session), size
        self._size = max(self._size, size)

    def _find_undone(self, session: Session) -> list[Event]:
        """The kept events that the log lacks, oldest first."""
        undone = []
        for line in reversed(self.path.read_bytes().splitlines() if self.path.exists() else []):
            try:
                event = decode_entry(line)
            except Unproven:
                continue  # A write that a crash cut short was never acknowledged.
            found = entry_at(session, event.position)
            if found is None or decode_entry(found) != event:
                undone.append(event)
            elif type(event) is events.RestoreRecorded:
                break
        return [event for event in reversed(undone) if isinstance(event, KINDS)]

    def refuse_if_undone(self) -> None:
        """Raise while serving would let a revoked token in, or show erased text."""
        if self.undone:
            raise Unavailable(
                "nothing is served because the log was rolled back, which undid revocations or erasures; "
                "`verdict record-restore` applies them again"
            )

    def keep(self, registry: Registry, written: Iterable[Event] = ()) -> None:
        """Keep those of these events, and of any node's in the registry, that a restore must not undo."""
        seen, history = self._seen, registry.history
        known = seen.version if seen and history[seen.version - 1 : seen.version] == [seen] else 0
        kept = [event for event in (*history[known:], *written) if isinstance(event, KINDS)]
        self.add(sorted(kept, key=lambda event: event.position))
        self._seen = history[-1] if history else None

    def add(self, kept: list[Event]) -> None:
        """Add the events that are not there yet. On return they are on disk."""
        if not kept:
            return
        try:
            with os.fdopen(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file, holding(file.fileno()):
                there = set((text := file.read()).splitlines())
                lines = [line + b"\n" for line in dict.fromkeys(map(encode_entry, kept)) if line not in there]
                file.write(b"\n" * (text[-1:] not in b"\n") + b"".join(lines))
                file.flush()
                os.fsync(file.fileno())
            sync(self.path.parent)
        except OSError as error:
            logging.getLogger("verdict").error("%s cannot be written: %s", self.path.name, error.strerror)
            raise Unavailable(
                f"it is recorded, but {self.path.name} cannot be written, so a restore would undo it"
            ) from None
