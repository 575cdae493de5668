"""The rollback guard: the latest checkpoint, in a file that backups and restores leave alone."""

import logging
import os
from pathlib import Path
from threading import Lock

from ledger.storage.locks import holding

_MOST_BYTES = 4096


class Guard:
    """One guard file, which several processes may share.

    It is written after each commit, so it is never ahead of the database. It is flushed only on close: after a power
    cut it may be a little old, which makes it weaker for a moment and never wrong.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._threads = Lock()

    def holds(self, checkpoint: str) -> bool:
        """Whether the file holds just this checkpoint. It takes no lock, so only a yes is certain."""
        return os.pread(self._file, _MOST_BYTES, 0) == checkpoint.encode()

    def read(self) -> str:
        """The kept checkpoint, or nothing."""
        with self._threads, holding(self._file):
            return self._read()

    def advance(self, checkpoint: str, replacing: str) -> None:
        """Keep a checkpoint, unless another process has already moved the file on from `replacing` and past it."""
        with self._threads, holding(self._file):
            kept = self._read()
            if kept == replacing or _size(kept) < _size(checkpoint):
                try:
                    written = os.pwrite(self._file, checkpoint.encode(), 0)
                    if len(kept) > len(checkpoint):
                        os.ftruncate(self._file, written)
                except OSError as error:
                    # The commit is on disk already, so its callers are owed their receipts.
                    logging.getLogger("verdict").error("the guard cannot be written: %s", error.strerror)

    def close(self) -> None:
        """Flush and close the file."""
        os.fsync(self._file)
        os.close(self._file)

    def _read(self) -> str:
        return os.pread(self._file, _MOST_BYTES, 0).decode(errors="replace")


def _size(checkpoint: str) -> int:
    size = checkpoint.partition("\n")[2].partition("\n")[0]
    return int(size) if size.isdecimal() else 0
