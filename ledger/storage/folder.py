"""The data folder, and the database that it belongs to."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ledger.errors import Conflict
from ledger.storage import log
from ledger.storage.continuity import Guarded
from ledger.storage.database import Source
from ledger.storage.keyring import Keyring
from ledger.storage.locks import locked, require_posix, try_lock
from ledger.storage.recorder import BlockRecorder
from sheets.errors import Invalid


@dataclass(frozen=True)
class Folder:
    """Where a ledger lives: a folder, and PostgreSQL if a URL is given. Nodes may share the folder."""

    path: Path
    database_url: str | None = None
    key_file: Path | None = None

    @property
    def sqlite_path(self) -> Path:
        return self.path / "ledger.db"

    @property
    def key_path(self) -> Path:
        return self.key_file or self.path / "signing.key"

    @property
    def guard_path(self) -> Path:
        return self.path / "guard.checkpoint"

    @property
    def admin_token_path(self) -> Path:
        return self.path / "admin.token"

    @property
    def is_guarded(self) -> bool:
        """Whether the guard has seen a log."""
        return self.guard_path.exists() and self.guard_path.stat().st_size > 0

    def claim(self, *, alone: bool = False) -> IO[bytes]:
        """A lock that lasts until it is closed. All users of the SQLite file share it; a restore takes it alone."""
        self.path.joinpath("in-use.lock").touch(0o600)
        lock = self.path.joinpath("in-use.lock").open("r+b")
        if not try_lock(lock.fileno(), shared=not alone):
            lock.close()
            user = "a server or another command; stop it first" if alone else "a restore; wait for it to end"
            raise Conflict(f"{self.path} is in use by {user}")
        return lock

    def keyring(self) -> Keyring:
        """The ledger's private keys."""
        if not self.key_path.is_file():
            raise Invalid(f"the ledger's signing key is not at {self.key_path}; every node needs it", "key file")
        return Keyring(self.key_path)

    def guarded(self) -> Guarded:
        """What the guard has seen, for those who do not write."""
        keys = self.keyring().verifiers()
        if not self.is_guarded:
            return Guarded("", keys)
        with locked(self.guard_path):
            return Guarded(self.guard_path.read_text("utf-8", "replace"), keys)

    def connect(self, *, standby: bool = False) -> BlockRecorder:
        """The database, whatever it holds. A `standby` is only read."""
        require_posix("opening a ledger's own database")
        if self.database_url is None:
            from ledger.storage.sqlite import SQLiteDatabase

            return SQLiteDatabase(self.sqlite_path, self.claim() if self.path.is_dir() else None, standby)
        from ledger.storage.postgres import PostgresDatabase

        database = PostgresDatabase(self.database_url, standby=standby)
        database.probe()
        return database

    def size(self, database: Source) -> int:
        """How many events the database holds, without creating anything."""
        if not (self.database_url or self.sqlite_path.exists()) or log.HEAD.name not in database.table_names():
            return 0
        with database.session() as session:
            return max((size for (size,) in session.rows("SELECT size FROM head")), default=0)

    def require_ledger(self, database: Source) -> None:
        """Raise unless the database holds a ledger."""
        if not self.size(database):
            where = "that database" if self.database_url else f"{self.path}; for one in PostgreSQL, add --database"
            raise Invalid(f"there is no ledger in {where}", "data")
