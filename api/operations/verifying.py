"""Verifying a whole ledger: in its data folder, in a backup or on a standby. None of it writes."""

from contextlib import closing
from pathlib import Path

from ledger.errors import Unavailable, Unproven
from ledger.storage.folder import Folder
from ledger.storage.sqlite import SQLiteDatabase
from ledger.tlog.notes import Verifier
from projections.evidence.outcome import Verification
from projections.evidence.outsiders import Outsiders
from projections.evidence.verify_ledger import verify_ledger
from projections.pages import Progress, no_progress


def verify_folder(
    folder: Folder,
    key: Verifier | None = None,
    kept: str | None = None,
    progress: Progress = no_progress,
    outsiders: Outsiders | None = None,
) -> Verification:
    """Verify a ledger against its guard too. The key defaults to the folder's first."""
    with closing(folder.connect(standby=folder.database_url is None)) as source:
        folder.require_ledger(source)
        guarded = folder.guarded()
        return verify_ledger(source, key or guarded.keys[0], kept, progress, guarded, outsiders)


def verify_copy(
    copy: Path | str,
    key: Verifier,
    kept: str | None = None,
    progress: Progress = no_progress,
    outsiders: Outsiders | None = None,
) -> Verification:
    """Verify a backup, or the ledger at a PostgreSQL URL, with only a public key. A copy may lag behind any guard."""
    if isinstance(copy, str):
        elsewhere = Folder(Path(), copy)
        with closing(elsewhere.connect(standby=True)) as source:
            elsewhere.require_ledger(source)
            return verify_ledger(source, key, kept, progress, outsiders=outsiders)
    with closing(SQLiteDatabase(copy, read_only=True)) as backup:
        try:
            return verify_ledger(backup, key, kept, progress, outsiders=outsiders)
        except Unavailable as error:
            raise Unproven(f"it is damaged, or not a backup: {error.__cause__}", str(copy)) from None
