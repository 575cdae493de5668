"""Whether a log has only grown since a checkpoint that someone kept."""

from collections.abc import Callable, Sequence

from ledger.errors import Unproven
from ledger.tlog.checkpoints import Checkpoint
from ledger.tlog.merkle import check_consistency


def check_growth(kept: Checkpoint, now: Checkpoint, prove: Callable[[int, int], Sequence[bytes]]) -> None:
    """Raise "rolled back" or "forked" unless `now` extends `kept`. `prove` gives a consistency proof for two sizes."""
    if now.size < kept.size:
        raise Unproven(f"rolled back: the log ends at position {now.size}, and it was signed at {kept.size} before")
    proof = prove(kept.size, now.size) if now.size > kept.size else []
    try:
        check_consistency(kept.size, kept.root, now.size, now.root, proof)
    except Unproven:
        raise forked(kept) from None


def forked(kept: Checkpoint) -> Unproven:
    """The failure of a log whose beginning is not the one that was signed."""
    return Unproven(f"forked: the log's first {kept.size} entries are not those that were signed before")
