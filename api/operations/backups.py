"""Backup, restore and migration. A backup is a SQLite file with the ledger's tables, and no key or guard."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from api.operations.verifying import verify_copy, verify_folder
from api.service.wiring import TABLES
from ledger.errors import Conflict
from ledger.storage import log
from ledger.storage.copying import copy_ledger
from ledger.storage.database import Database, Table
from ledger.storage.files import put_in_place, sync
from ledger.storage.folder import Folder
from ledger.storage.log import Head
from ledger.storage.schema import Schema
from ledger.storage.sqlite import SQLiteDatabase, files_of, is_sqlite_file
from ledger.storage.streams import find_event
from projections.evidence.outcome import Verification
from projections.evidence.sighted import Sightings
from projections.index import tables as index
from projections.pages import Progress, no_progress
from sheets.errors import Invalid

_SEALED_HEAD = "migrated_head"


def back_up(folder: Folder, path: Path, progress: Progress = no_progress) -> Head:
    """Write a backup. It has its name only once it is whole and on disk."""
    _check_new(folder, path)
    with closing(folder.connect(standby=True)) as source, _draft(path, os.urandom(4).hex()) as draft:
        folder.require_ledger(source)
        size = folder.size(source)
        Sightings(source, size).wait_for(size)
        head = _write_file(source, draft, progress)
        put_in_place(draft, path)
    return head


def restore(
    folder: Folder, backup: Path, keep: Path | None, progress: Progress = no_progress
) -> tuple[Head, Verification]:
    """Verify a backup, then put it in place. A SQLite ledger that is there goes to `keep`, or else is a refusal."""
    _check_outside(folder, backup)
    if not is_sqlite_file(backup):
        raise Invalid("is not a backup", str(backup))
    key = folder.keyring().first.verifier
    folder.path.mkdir(0o700, parents=True, exist_ok=True)
    with closing(SQLiteDatabase(backup, read_only=True)) as source:
        if folder.database_url:
            with closing(folder.connect()) as target:
                if folder.size(target):
                    raise Conflict("that database holds a ledger, and none is ever dropped; restore into an empty one")
                verification = verify_copy(backup, key, None, _part(progress, 0, 2))
                return _fill(source, target, _part(progress, 1, 2)), verification
        with folder.claim(alone=True), _draft(folder.sqlite_path, "restore") as draft:
            old = any(path.exists() for path in files_of(folder.sqlite_path))
            if old and keep is None:
                raise Conflict(f"{folder.path} holds a ledger; add --replace to move it out of the way")
            if old and keep:
                _check_new(folder, keep)
            verification = verify_copy(backup, key, None, _part(progress, 0, 2))
            head = _write_file(source, draft, _part(progress, 1, 2))
            if old and keep:
                _move_out(folder.sqlite_path, keep)
            put_in_place(draft, folder.sqlite_path)
            return head, verification


def migrate(folder: Folder, keep: Path, progress: Progress = no_progress) -> Head:
    """Move the folder's SQLite ledger to its PostgreSQL database, leaving a backup at `keep`.

    If it is interrupted, SQLite is still the ledger, and running it again finishes the job.
    """
    lite = replace(folder, database_url=None)
    with closing(folder.connect()) as target, closing(lite.connect()) as source:
        if not lite.sqlite_path.exists():
            raise Invalid(f"there is no SQLite ledger in {folder.path}", "data")
        if _SEALED_HEAD not in source.table_names():
            _hand_over(folder, source, target, keep, progress)
        folder.require_ledger(target)
        with source.session() as session:
            [(last,)] = session.rows(f"SELECT size FROM {_SEALED_HEAD}")
        if find_event(source, last) != find_event(target, last):
            raise Conflict("this ledger was migrated to another database; name that one")
        with target.session() as session:
            head = log.read_head(session)
    _remove(lite.sqlite_path)
    sync(folder.path)
    return head


def _hand_over(folder: Folder, source: Database, target: Database, keep: Path, progress: Progress) -> None:
    lite = replace(folder, database_url=None)
    _check_new(folder, keep)
    target.create(*log.TABLES)
    with source.session("write") as holding, _draft(keep, "migrate") as draft:
        with target.session() as session:
            there = log.read_head(session).checkpoint
        if there not in ("", log.read_head(holding).checkpoint):
            raise Conflict("that database holds another ledger, or another state of this one; name an empty one")
        verify_folder(lite, progress=_part(progress, 0, 3))
        _write_file(source, draft, _part(progress, 1, 3))
        if there:
            verify_copy(str(folder.database_url), folder.keyring().first.verifier)
        else:
            _fill(source, target, _part(progress, 2, 3))
        put_in_place(draft, keep)
        # Every read and write starts at the head, so a server that still has the file open can do neither.
        holding.rows(f"ALTER TABLE head RENAME TO {_SEALED_HEAD}")


def _fill(source: Database, target: Database, progress: Progress) -> Head:
    target.create(*_tables_of(source))
    return _copy(source, target, progress)


def _write_file(source: Database, path: Path, progress: Progress) -> Head:
    with closing(SQLiteDatabase(path)) as target:
        target.create(*_tables_of(source))
    # One file, written once, that can be read from a read-only disk. Changing the mode takes the only connection.
    with closing(SQLiteDatabase(path)) as target:
        with target.session() as session:
            session.rows("PRAGMA journal_mode = DELETE")
        return _copy(source, target, progress)


def _copy(source: Database, target: Database, progress: Progress) -> Head:
    present = _tables_of(source)

    def chosen(generation: int) -> list[Table]:
        return [table for table in (*TABLES, *index.index_of(generation)) if table.backed_up and table in present]

    return copy_ledger(source, target, chosen, progress)


def _tables_of(source: Database) -> list[Table]:
    """What another release lacks is made when the copy is opened, and so is an index in place of that release's."""
    schema = Schema(source)
    derived = index.TABLES if schema.has(index.TABLES, index.VERSION) else ()
    return [table for table in (*TABLES, *derived) if table.name in schema.names]


@contextmanager
def _draft(path: Path, tag: str) -> Iterator[Path]:
    draft = path.with_name(f".{path.name}.{tag}.partial")
    _remove(draft)
    draft.touch(0o600, exist_ok=False)
    try:
        yield draft
    finally:
        _remove(draft)


def _move_out(path: Path, keep: Path) -> None:
    """The files go as they are, since a ledger that is being replaced may be too damaged to open."""
    for old, new in zip(files_of(path), files_of(keep), strict=True):
        if old.exists():
            shutil.move(old, new)
            sync(new)
    sync(keep.parent)


def _remove(path: Path) -> None:
    for file in files_of(path):
        file.unlink(missing_ok=True)


def _check_new(folder: Folder, path: Path) -> None:
    _check_outside(folder, path)
    if any(file.exists() for file in files_of(path)):
        raise Invalid("exists already, and is never overwritten", str(path))
    if not os.access(path.parent, os.W_OK):
        raise Invalid("its folder does not exist, or cannot be written", str(path))


def _check_outside(folder: Folder, path: Path) -> None:
    if path.resolve().is_relative_to(folder.path.resolve()):
        raise Invalid("is inside the data folder, where no file may keep what is later erased", str(path))


def _part(progress: Progress, before: int, parts: int) -> Progress:
    return lambda done, total: progress(before * total + done, parts * total)
