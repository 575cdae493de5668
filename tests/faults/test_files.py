"""SQLite's files are deleted, cut or damaged; and its writes and checkpoints never overlap."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from api.service.wiring import open_ledger
from ledger.storage import sqlite_files
from ledger.storage.folder import Folder
from ledger.storage.locks import try_lock
from ledger.storage.sqlite import SQLiteDatabase
from sheets.errors import Invalid
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, folder_flags, refused, verdict

A_RUN = {"sheet": MEMO, "document": CLEAN}


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def swap(path):
    shutil.copy(path, copy := path.with_name("copy"))
    copy.replace(path)


@pytest.fixture
def stopped(tmp_path):
    """A ledger with all its pages in ledger.db."""
    with Site(folder := Folder(tmp_path / "data")) as site:
        site.admin.register(MEMO_SHEET)
        for number in range(10):
            site.admin.submit(MEMO, CLEAN | {"note": os.urandom(9_000).hex()}, target=str(number))
    return folder


@pytest.mark.parametrize(
    ("name", "harm", "saying"),
    [
        ("ledger.db", os.unlink, "ledger.db was deleted or replaced"),
        ("ledger.db", swap, "ledger.db was deleted or replaced"),
        ("ledger.db-wal", os.unlink, "ledger.db-wal was deleted or replaced"),
        ("ledger.db-shm", os.unlink, "ledger.db-shm was deleted or replaced"),
        ("ledger.db", halve, "ledger.db was cut"),
        ("ledger.db", lambda path: os.truncate(path, 0), "ledger.db was cut"),
        ("ledger.db-wal", halve, "ledger.db-wal was cut"),
        ("ledger.db-wal", lambda path: os.truncate(path, 0), "ledger.db-wal was cut"),
    ],
)
def test_no_write_is_acknowledged_once_a_file_is_gone_or_cut(stopped, serve, name, harm, saying):
    server = serve(stopped)
    server.admin.submit(MEMO, CLEAN)
    harm(stopped.path / name)
    for _ in range(2):
        refused(server.admin.post("/v1/runs", json=A_RUN), 503, saying)
        refused(server.admin.get("/readyz"), 503, saying)


def test_a_ledger_that_was_cut_while_no_server_ran_takes_no_write(stopped, serve):
    server = serve(stopped)
    server.admin.submit(MEMO, CLEAN)
    server.kill()
    halve(stopped.sqlite_path)
    result = verdict("recover-admin", *folder_flags(stopped))
    assert (result.exit_code, "was cut" in result.output or "damaged" in result.output) == (2, True), result.output


def test_a_start_after_a_clean_stop_does_not_read_every_page(stopped, monkeypatch):
    monkeypatch.setattr(sqlite_files, "find_damage", pytest.fail)
    for _ in range(3):
        assert verdict("recover-admin", *folder_flags(stopped)).exit_code == 0


def test_a_checkpoint_and_a_vacuum_by_hand_are_no_damage(lite):
    lite.admin.submit(MEMO, CLEAN)
    with closing(sqlite3.connect(lite.folder.sqlite_path)) as by_hand:
        by_hand.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    assert lite.admin.get("/readyz").is_success
    lite.admin.submit(MEMO, CLEAN)


def overwrite(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 512)


def overwrite_a_table_that_verify_does_not_read(path):
    with closing(sqlite3.connect(path)) as connection:
        [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'requests'")
    overwrite(path, (page - 1) * 8192)


@pytest.mark.parametrize(
    "harm",
    [
        halve,
        lambda path: os.truncate(path, 0),
        lambda path: overwrite(path, 0),
        overwrite_a_table_that_verify_does_not_read,
    ],
)
def test_verify_fails_on_a_damaged_file(stopped, harm):
    harm(stopped.sqlite_path)
    result = verdict("verify", *folder_flags(stopped))
    assert (result.exit_code, result.output.startswith("FAILED")) == (1, True), result.output


@pytest.mark.parametrize("table", ["head", "events", "contents"])
def test_verify_fails_on_a_missing_table(site, table):
    with site.ledger.database.session("write") as session:
        session.rows(f"DROP TABLE {table}")
    assert site.verify().exit_code == 1


def test_a_database_that_cannot_be_reached_is_not_called_damaged(tmp_path, cluster):
    folder = Folder(tmp_path / "data", cluster.url)
    assert verdict("init", *folder_flags(folder)).exit_code == 0
    cluster.stop()
    assert verdict("verify", *folder_flags(folder)).exit_code == 2


def test_every_commit_and_checkpoint_is_under_a_lock_that_other_processes_see(stopped, monkeypatch):
    """SQLite up to 3.51.2 can lose commits if one connection writes while another checkpoints."""
    connect, locked_at = sqlite3.connect, {}

    def note(statement):
        if statement.startswith(("BEGIN IMMEDIATE", "COMMIT", "PRAGMA wal_checkpoint")):
            locked_at.setdefault(statement, set()).add(not try_lock(other := os.open(stopped.path, os.O_RDONLY)))
            os.close(other)

    def traced(*arguments, **options):
        (connection := connect(*arguments, **options)).set_trace_callback(note)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    for command in "rebuild", "rotate-key", "recover-admin":
        assert verdict(command, *folder_flags(stopped)).exit_code == 0
    with closing(open_ledger(stopped)) as ledger:
        ledger.database.scrub()
    assert list(locked_at.values()) == [{True}] * 3


def test_too_old_a_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Invalid, match=r"3\.35 or later"):
        SQLiteDatabase(tmp_path / "ledger.db")
