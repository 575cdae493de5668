"""Moving from SQLite to PostgreSQL."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from api.operations import backups
from ledger.storage.folder import Folder
from tests.faults.load import Load
from tests.postgres import new_schema
from tests.site import CLEAN, MEMO, Site, folder_flags, refused, verdict


@pytest.fixture
def target(lite, postgres_url):
    return replace(lite.folder, database_url=new_schema(postgres_url))


def test_a_migration_under_load_loses_nothing_and_closes_the_old_file(lite, target, tmp_path):
    lite.admin.submit(MEMO, CLEAN | {"note": "erasable-text"})
    with Load(lite) as load:
        result = verdict("migrate", *folder_flags(target))
        assert result.exit_code == 0, result.output
        refused(lite.admin.post("/v1/runs", json={"sheet": MEMO, "document": CLEAN}), 503)
        refused(lite.admin.get("/v1/runs"), 503)
        with Site(target) as moved:
            assert moved.admin.get("/v1/log/checkpoint").text.split("\n")[2] in result.output
            load.urls = [moved.url]
            load.advance()
            load.stop()
    load.check(target)
    assert not any(b"erasable-text" in path.read_bytes() for path in target.path.iterdir())
    [kept] = tmp_path.glob("lite-migrated-*")
    assert str(kept) in result.output
    assert verdict("verify", kept, "--data", target.path).exit_code == 0
    assert "not in this database" in verdict("init", "--data", target.path).output


@pytest.mark.parametrize("step", ["_write_file", "_fill", "put_in_place"])
def test_an_interrupted_migration_leaves_sqlite_in_charge_and_can_be_run_again(lite, target, monkeypatch, step):
    def fail(*_):
        raise OSError("the disk is full")

    lite.admin.submit(MEMO, CLEAN)
    with monkeypatch.context() as patch:
        patch.setattr(backups, step, fail)
        assert verdict("migrate", *folder_flags(target)).exit_code == 2
    assert lite.verify().exit_code == 0
    checkpoint = lite.admin.get("/v1/log/checkpoint").text
    assert verdict("migrate", *folder_flags(target)).exit_code == 0
    with Site(target) as moved:
        assert moved.admin.get("/v1/log/checkpoint").text == checkpoint


def test_a_file_that_was_closed_but_not_removed_goes_only_when_its_own_database_is_named(lite, target, monkeypatch):
    other = Folder(target.path.with_name("other"), new_schema(target.database_url))
    assert verdict("init", *folder_flags(other)).exit_code == 0
    with monkeypatch.context() as patch:
        patch.setattr(backups, "_remove", lambda _: None)
        assert verdict("migrate", *folder_flags(target)).exit_code == 0
    assert "another database" in verdict("migrate", "--data", target.path, "--database", other.database_url).output
    assert target.sqlite_path.exists()
    assert verdict("migrate", *folder_flags(target)).exit_code == 0
    assert not target.sqlite_path.exists()


def test_a_copy_that_stops_halfway_leaves_postgres_empty(lite, target, tmp_path):
    def interrupt(done, total):
        if done > total * 0.9:
            raise KeyboardInterrupt

    lite.admin.submit(MEMO, CLEAN)
    with pytest.raises(KeyboardInterrupt):
        backups.migrate(target, tmp_path / "kept.db", interrupt)
    with closing(target.connect()) as database:
        assert (target.size(database), database.max_notification_id()) == (0, 0)
    assert not list(tmp_path.glob("*kept*"))
    lite.admin.submit(MEMO, CLEAN)


def test_a_ledger_that_does_not_verify_is_not_migrated(lite, target):
    lite.admin.submit(MEMO, CLEAN)
    with closing(sqlite3.connect(lite.folder.sqlite_path)) as database:
        database.executescript(
            "DROP TRIGGER events_no_update; UPDATE events SET entries = replace(entries, 'pass', 'fail')"
        )
    assert verdict("migrate", *folder_flags(target)).exit_code == 1
    assert "no ledger" in verdict("verify", *folder_flags(target)).output


def test_a_migration_needs_a_sqlite_ledger_and_an_empty_database(lite, target, tmp_path):
    assert "--database" in verdict("migrate", *folder_flags(lite.folder)).output
    other = Folder(tmp_path / "other", target.database_url)
    assert "no SQLite ledger" in verdict("migrate", *folder_flags(other)).output
    assert verdict("init", *folder_flags(other)).exit_code == 0
    assert "another ledger" in verdict("migrate", *folder_flags(target)).output
    lite.admin.submit(MEMO, CLEAN)
