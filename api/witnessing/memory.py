"""What a witness and a monitor share: the last checkpoint that they accepted, and any that contradicted it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ledger.errors import Unproven
from ledger.storage.files import write_private
from ledger.tlog.checkpoints import Checkpoint, parse_checkpoint
from ledger.tlog.growth import check_growth
from sheets.errors import Invalid


@dataclass(frozen=True)
class Memory:
    """A kept checkpoint. `save_conflict` gets it and one that contradicts it: both are signed, so they are evidence."""

    path: Path
    save_conflict: Callable[[Checkpoint, Checkpoint], None]

    def kept(self) -> Checkpoint | None:
        """The last checkpoint that was accepted."""
        try:
            return parse_checkpoint(self.path.read_text("utf-8-sig")) if self.path.exists() else None
        except (Unproven, UnicodeDecodeError):
            raise Invalid("this is not a checkpoint", str(self.path)) from None

    def check(self, kept: Checkpoint, now: Checkpoint, prove: Callable[[int, int], Sequence[bytes]]) -> None:
        """Raise "rolled back" or "forked" unless the log has only grown, and save the evidence."""
        try:
            check_growth(kept, now, prove)
        except Unproven:
            self.save_conflict(kept, now)
            raise

    def keep(self, note: str) -> None:
        """Accept a checkpoint. On return it is on disk."""
        write_private(self.path, note)
