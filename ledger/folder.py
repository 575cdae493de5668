"""The data folder, and opening the ledger that it belongs to."""

import fcntl
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ledger.application import Ledger
from ledger.commands.operator import create_ledger
from ledger.commands.people import new_secret
from ledger.errors import Conflict
from ledger.files import locked, write_private
from ledger.keyring import Keyring
from ledger.storage import log
from ledger.storage.database import Database
from ledger.times import Clock
from ledger.writer import IndexHook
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

    def claim(self, *, alone: bool = False) -> IO[bytes]:
        """A lock that lasts until it is closed. All users of the SQLite file share it; a restore takes it alone."""
        self.path.joinpath("in-use.lock").touch(0o600)
        lock = self.path.joinpath("in-use.lock").open("r+b")
        try:
            fcntl.flock(lock, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            user = "a server or another command; stop it first" if alone else "a restore; wait for it to end"
            raise Conflict(f"{self.path} is in use by {user}") from None
        return lock

    def keyring(self) -> Keyring:
        """The ledger's private keys."""
        if not self.key_path.is_file():
            raise Invalid(f"the ledger's signing key is not at {self.key_path}; every node needs it", "key file")
        return Keyring(self.key_path)

    def connect(self, *, standby: bool = False) -> Database:
        """The database, whatever it holds."""
        if self.database_url is None:
            from ledger.storage.sqlite import SQLiteDatabase

            return SQLiteDatabase(self.sqlite_path, self.claim() if self.path.is_dir() else None)
        from ledger.storage.postgres import PostgresDatabase

        database = PostgresDatabase(self.database_url, standby=standby)
        database.probe()
        return database

    def size(self, database: Database) -> int:
        """How many events the database holds, without creating anything."""
        if not (self.database_url or self.sqlite_path.exists()) or log.HEAD.name not in database.table_names():
            return 0
        with database.session() as session:
            return log.read_head(session).size

    def require_ledger(self, database: Database) -> None:
        """Raise unless the database holds a ledger."""
        if not self.size(database):
            where = "that database" if self.database_url else f"{self.path}; for one in PostgreSQL, add --database"
            raise Invalid(f"there is no ledger in {where}", "data")

    def open(self, clock: Clock, index: IndexHook, *, standby: bool = False) -> Ledger:
        """Open a ledger that exists."""
        with ExitStack() as on_failure:
            database = self.connect(standby=standby)
            on_failure.callback(database.close)
            self.require_ledger(database)
            keyring = self.keyring()
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            ledger = Ledger(database, keyring, self.guard_path, clock, index)
            on_failure.pop_all()
        return ledger

    def create(self, clock: Clock, origin: str | None = None) -> bool:
        """Create the tables, key, first event and first admin, unless they exist. Says whether this call did."""
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        database = self.connect()
        try:
            if self.database_url is None:
                # What a killed restore left behind would keep text out of an erasure's reach.
                for draft in self.path.glob(f".{self.sqlite_path.name}.*.partial*"):
                    draft.unlink(missing_ok=True)
            guarded = self.guard_path.exists() and self.guard_path.stat().st_size
            if self.size(database):
                return False
            if guarded:
                raise Invalid(
                    f"{self.path} belongs to a ledger that is not in this database; "
                    "name its database with --database, restore a backup, or start afresh in another folder",
                    "data",
                )
            database.create(*log.TABLES)
            with locked(self.path):
                if not self.key_path.exists():
                    Keyring.create(self.key_path, origin)
            ledger = Ledger(database, Keyring(self.key_path), self.guard_path, clock, lambda *_: None)
            secret = new_secret()
            command = create_ledger(
                ledger.keyring.first.verifier, secret, lambda: write_private(self.admin_token_path, secret + "\n")
            )
            try:
                return ledger.execute(command).checkpoint is not None
            finally:
                ledger.close()
        finally:
            database.close()
