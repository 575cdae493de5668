"""What must hold before anything is signed on top of a head. The writer asks, and so does the readiness probe."""

from contextlib import suppress

from ledger.domain.registry import Registry
from ledger.errors import Unavailable, Unproven
from ledger.storage.keyring import Keyring
from ledger.storage.log import Head
from ledger.tlog.checkpoints import open_checkpoint
from ledger.tlog.merkle import Frontier


def check_signed(keyring: Keyring, head: Head, registry: Registry) -> None:
    """Raise unless this node holds the ledger's key, and that key signed the head."""
    key = keyring.signer(registry.keys[-1]).verifier
    with suppress(Unproven):
        signed = open_checkpoint(head.checkpoint, key)
        if (signed.size, signed.root) == (head.size, Frontier(head.size, head.frontier).root()):
            return
    raise Unavailable("the head of the log was altered; run `verdict verify --data`")


def refuse_writes(how: str) -> Unavailable:
    """The refusal of a node whose guard is ahead of the log."""
    return Unavailable(f"writes are refused because the log {how}; see `verdict record-restore --help`")
