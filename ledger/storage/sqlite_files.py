"""Noticing that a database's files were deleted, replaced or cut while it is open.

SQLite goes on committing to a file that has no name any more, and serves the pages of a cut one from its cache.
"""

import os
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

from ledger.storage.database import Damaged

_SIZES = struct.Struct("<6Q")
"""The inode and the size of the database, of its write-ahead log, and of that log's index."""


def find_damage(path: Path) -> str | None:
    """What SQLite's own check of every page finds first, on a connection that has none in its cache."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as fresh:
            [(found,)] = fresh.execute("PRAGMA quick_check(1)").fetchall()
    except sqlite3.DatabaseError as error:
        return str(error)
    return None if found == "ok" else " ".join(found.split())


class OpenFiles:
    """The files as they are now, while a connection keeps them in being. Use it only under the turn to write.

    Their sizes after each write are kept in a small file, since any process may have made the last one.
    """

    def __init__(self, path: Path) -> None:
        self._paths = str(path), f"{path}-wal", f"{path}-shm"
        self._names = [Path(one).name for one in self._paths]
        self._inodes = self._look()[::2]
        self._sizes = os.open(path.with_name("ledger.sizes"), os.O_RDWR | os.O_CREAT, 0o600)
        self._damage: str | None = None

    def check(self) -> None:
        """Raise unless what is written now would be there after a restart."""
        self._damage = self._damage or self._find_damage()
        self.refuse_if_damaged()

    def refuse_if_damaged(self) -> None:
        """Raise what an earlier check found."""
        if self._damage:
            raise Damaged(f"writes are refused because {self._damage}")

    def note(self) -> None:
        """Keep the sizes that a write or a checkpoint has left."""
        os.pwrite(self._sizes, _SIZES.pack(*self._look()), 0)

    def close(self) -> None:
        """Close the small file, once the database is closed."""
        if not Path(self._paths[1]).exists():
            # The last connection took the log with it. The next may get the same inode, and would look cut.
            os.pwrite(self._sizes, bytes(_SIZES.size * 2 // 3), _SIZES.size // 3)
        os.close(self._sizes)

    def _find_damage(self) -> str | None:
        now, noted = self._look(), _SIZES.unpack(os.pread(self._sizes, _SIZES.size, 0).ljust(_SIZES.size, b"\0"))
        for name, opened, inode in zip(self._names, self._inodes, now[::2], strict=True):
            if inode != opened or not inode:
                return f"{name} was deleted or replaced while it was open; restart, then verify"
        for at in 0, 2:
            if now[at] == noted[at] and now[at + 1] < noted[at + 1]:
                # A VACUUM or a checkpoint by hand makes a file shorter too, and harms nothing.
                if found := find_damage(Path(self._paths[0])) if now[1] else "it is empty":
                    sizes = f"from {noted[at + 1]:,} to {now[at + 1]:,} bytes"
                    return f"{self._names[at // 2]} was cut {sizes} ({found}); restore a backup"
                self.note()
        return None

    def _look(self) -> list[int]:
        found: list[int] = []
        for path in self._paths:
            try:
                status = os.stat(path)  # noqa: PTH116
                found += status.st_ino, status.st_size
            except FileNotFoundError:
                found += 0, 0
        return found
