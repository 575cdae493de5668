"""Verifying a whole ledger: in its data folder, in a backup or on a standby. None of it writes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ledger.errors import Unproven
from ledger.storage.blocks import EVENTS
from ledger.storage.database import Damaged
from ledger.storage.folder import Folder
from ledger.storage.sqlite import SQLiteDatabase
from ledger.tlog.notes import Verifier
from projections.evidence.outcome import Verification
from projections.evidence.outsiders import Outsiders
from projections.evidence.signers import Signers
from projections.evidence.verify_ledger import verify_ledger
from projections.pages import Progress, no_progress


def verify_folder(
    folder: Folder,
    key: Verifier | None = None,
    kept: str | None = None,
    progress: Progress = no_progress,
    outsiders: Outsiders | None = None,
    signers: Signers = None,
) -> Verification:
    """Verify a ledger against its guard too. The key defaults to the folder's first."""
    with _failing_on_damage("database"), closing(folder.connect(standby=folder.database_url is None)) as source:
        has_events = folder.database_url and EVENTS.name in source.table_names() and source.max_notification_id()
        was_here = has_events if folder.database_url else folder.sqlite_path.exists()
        if was_here and folder.is_guarded and not folder.size(source):
            raise Unproven("it has lost its head, or all that it held, though the guard has seen a log", "database")
        folder.require_ledger(source)
        guarded = folder.guarded()
        return verify_ledger(source, key or guarded.keys[0], kept, progress, guarded, outsiders, signers)


def verify_copy(
    copy: Path | str,
    key: Verifier,
    kept: str | None = None,
    progress: Progress = no_progress,
    outsiders: Outsiders | None = None,
    signers: Signers = None,
) -> Verification:
    """Verify a backup, or the ledger at a PostgreSQL URL, with only a public key. A copy may lag behind any guard."""
    if isinstance(copy, str):
        elsewhere = Folder(Path(), copy)
        with _failing_on_damage("database"), closing(elsewhere.connect(standby=True)) as source:
            elsewhere.require_ledger(source)
            return verify_ledger(source, key, kept, progress, outsiders=outsiders, signers=signers)
    with _failing_on_damage(str(copy)), closing(SQLiteDatabase(copy, read_only=True)) as backup:
        return verify_ledger(backup, key, kept, progress, outsiders=outsiders, signers=signers)


@contextmanager
def _failing_on_damage(where: str) -> Iterator[None]:
    """Damage is a finding. A database that cannot be reached is not."""
    try:
        yield
    except Damaged as error:
        raise Unproven(error.cause, where) from None
