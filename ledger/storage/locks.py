"""Locks between processes. Windows has none of this kind, so `fcntl` is imported only when one is taken."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from ledger.errors import Unavailable
from sheets.errors import VerdictError

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.0001, 0.002
BUSY = "the database is busy with another write"


class Busy(Unavailable):
    """A lock was not had in time."""


def require_posix(what: str) -> None:
    """Raise where these locks cannot be had."""
    if find_spec("fcntl") is None:
        raise VerdictError(f"{what} needs a POSIX system, such as Linux or macOS; on Windows, use WSL or a container")


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Lock an open file until it is closed, unless another holds it."""
    import fcntl

    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def holding(descriptor: int, seconds: float | None = None) -> Iterator[None]:
    """Lock an open file for a block, waiting so long at most. Threads that share the descriptor are not kept out."""
    import fcntl

    if seconds is None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    else:
        started = time.monotonic()
        while not try_lock(descriptor):
            if (waited := time.monotonic() - started) > seconds:
                raise Busy(BUSY)
            time.sleep(min(_SHORTEST_PAUSE + waited / 20, _LONGEST_PAUSE))
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes and threads out of any block that locks the same file or folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with holding(descriptor):
            yield
    finally:
        os.close(descriptor)
