"""Whether a stored log still holds all that was signed of it."""

from functools import partial
from typing import NamedTuple

from ledger.domain.events import RestoreRecorded
from ledger.domain.registry import Registry
from ledger.errors import Unproven
from ledger.storage.database import Session
from ledger.storage.log import Head, read_nodes
from ledger.tlog.checkpoints import open_checkpoint
from ledger.tlog.merkle import tree_root
from ledger.tlog.notes import Verifier


class Guarded(NamedTuple):
    """The guard's checkpoint, or nothing, and the keys that may have signed it. Read it before the head."""

    checkpoint: str
    keys: list[Verifier]

    def setback(self, session: Session, head: Head, registry: Registry) -> str | None:
        """Say how the log departs from the checkpoint, if it does and no restore accounts for that."""
        kept = self.checkpoint
        if not kept or kept == head.checkpoint:
            return None
        if any(isinstance(event, RestoreRecorded) and event.abandoned == kept for event in registry.history):
            return None
        try:
            guarded = open_checkpoint(kept, *self.keys)
        except Unproven:
            return "cannot be checked: guard.checkpoint is damaged or belongs to another ledger"
        if guarded.size > head.size:
            return f"was rolled back: it ends at position {head.size}, and it once reached {guarded.size}"
        if tree_root(guarded.size, partial(read_nodes, session, head.size)) != guarded.root:
            return f"was forked: its first {guarded.size} entries are not those that were signed"
        return None
