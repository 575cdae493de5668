"""What must hold before anything is signed on top of a head. The writer asks, and so does the readiness probe."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from ledger.domain.registry import Registry
from ledger.domain.times import Clock, format_time
from ledger.errors import Unavailable, Unproven
from ledger.storage.keyring import Keyring
from ledger.storage.log import Head
from ledger.tlog.checkpoints import open_checkpoint
from ledger.tlog.merkle import Frontier
from ledger.write.clock import SteadyClock

Mending = Literal["restore", "clock"] | None
"""The fault that an operator's commit owns up to, and that therefore does not refuse it."""

MOST_AHEAD = timedelta(days=1)
"""Up to here, a clock that is behind the log is taken to be the wrong one, and writes go on with the log's time."""


def check_signed(keyring: Keyring, head: Head, registry: Registry) -> None:
    """Raise unless this node holds the ledger's key, and that key signed the head."""
    key = keyring.signer(registry.keys[-1]).verifier
    with suppress(Unproven):
        signed = open_checkpoint(head.checkpoint, key)
        if (signed.size, signed.root) == (head.size, Frontier(head.size, head.frontier).root()):
            return
    raise Unavailable("the head of the log was altered; run `verdict verify --data`")


def sound_time(clock: Clock, head: Head, most_ahead: timedelta) -> datetime:
    """The time now, unless the clock has jumped or the log is further ahead of it than this."""
    now = clock.checked() if isinstance(clock, SteadyClock) else clock()
    if head.time > format_time(now + most_ahead):
        raise Unavailable(
            f"the last entry is dated {head.time}, in the future by this clock, which says {format_time(now)}; "
            "set the clock right or, if it is, run `verdict correct-clock`"
        )
    return now


def refuse_writes(how: str) -> Unavailable:
    """The refusal of a node whose guard is ahead of the log."""
    return Unavailable(f"writes are refused because the log {how}; see `verdict record-restore --help`")
