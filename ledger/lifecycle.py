"""Creating a ledger, and opening one."""

from collections.abc import Sequence
from contextlib import ExitStack

from ledger.application import Ledger
from ledger.commands.operator import found_ledger
from ledger.commands.people import new_secret
from ledger.domain.times import Clock
from ledger.storage import log
from ledger.storage.files import write_private
from ledger.storage.folder import Folder
from ledger.storage.keyring import Keyring
from ledger.storage.locks import locked
from ledger.write.writer import Projection
from sheets.errors import Invalid


def open_ledger(folder: Folder, clock: Clock, projections: Sequence[Projection], *, standby: bool = False) -> Ledger:
    """Open a ledger that exists."""
    with ExitStack() as on_failure:
        database = folder.connect(standby=standby)
        on_failure.callback(database.close)
        folder.require_ledger(database)
        keyring = folder.keyring()
        if not standby:
            database.check_files()
        folder.path.mkdir(0o700, parents=True, exist_ok=True)
        ledger = Ledger(database, keyring, folder.guard_path, clock, projections)
        on_failure.pop_all()
    return ledger


def create_ledger(folder: Folder, clock: Clock, origin: str | None = None) -> bool:
    """Create the tables, key, first event and first admin, unless they exist. Says whether this call did."""
    folder.path.mkdir(0o700, parents=True, exist_ok=True)
    database = folder.connect()
    try:
        if folder.database_url is None:
            # What a killed restore left behind would keep text out of an erasure's reach.
            for draft in folder.path.glob(f".{folder.sqlite_path.name}.*.partial*"):
                draft.unlink(missing_ok=True)
        guarded = folder.is_guarded
        if folder.size(database):
            return False
        if guarded:
            raise Invalid(
                f"{folder.path} belongs to a ledger that is not in this database; "
                "name its database with --database, restore a backup, or start afresh in another folder",
                "data",
            )
        database.create(*log.TABLES)
        with locked(folder.path):
            if not folder.key_path.exists():
                Keyring.create(folder.key_path, origin)
        ledger = Ledger(database, Keyring(folder.key_path), folder.guard_path, clock)
        secret = new_secret()
        command = found_ledger(
            ledger.keyring.first.verifier, secret, lambda: write_private(folder.admin_token_path, secret + "\n")
        )
        try:
            return ledger.execute(command).checkpoint is not None
        finally:
            ledger.close()
    finally:
        database.close()
