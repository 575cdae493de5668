"""A restore that sets the log back is noticed: by the guard, and where that is lost too, by a monitor."""

from dataclasses import replace

import psycopg
import pytest

from ledger.storage.folder import Folder
from tests.postgres import new_schema
from tests.site import CLEAN, MEMO, MEMO_SHEET, THIN, Site, User, folder_flags, refused, verdict

A_RUN = {"sheet": MEMO, "document": CLEAN}


@pytest.fixture
def set_back(folder, tmp_path, request):
    """A folder whose ledger was restored to before its last run, and what a monitor had seen by then."""
    with Site(folder) as site:
        site.admin.register(MEMO_SHEET)
        assert verdict("backup", tmp_path / "old.db", *folder_flags(folder)).exit_code == 0
        site.admin.submit(MEMO, THIN)
        watch = "monitor", "--key", site.key(), "--state", tmp_path / "seen"
        assert site.admin.verdict(*watch).exit_code == 0
    if folder.database_url:
        folder = replace(folder, database_url=new_schema(request.getfixturevalue("postgres_url")))
    restored = verdict("restore", tmp_path / "old.db", "--replace", *folder_flags(folder))
    assert "rolled back" in restored.output
    return folder, watch


def test_the_guard_refuses_writes_until_the_restore_is_recorded(set_back):
    folder, _ = set_back
    abandoned = folder.guard_path.read_text()
    with Site(folder) as site:
        refused(site.admin.post("/v1/runs", json=A_RUN), 503, "rolled back")
        refused(site.admin.get("/readyz"), 503, "rolled back")
        assert site.admin.get("/v1/runs").is_success
        assert site.verify().exit_code == 1
        for command in "rotate-key", "recover-admin":
            assert "rolled back" in verdict(command, *folder_flags(folder)).output
        assert verdict("record-restore", "--reason", " ", *folder_flags(folder)).exit_code == 2
        assert verdict("record-restore", "--reason", "The disk failed", *folder_flags(folder)).exit_code == 0
        assert site.ledger.view().registry.history[-1].abandoned == abandoned
        site.admin.submit(MEMO, CLEAN)
        assert site.admin.get("/readyz").is_success
        checked = site.verify()
        assert checked.exit_code == 0
        assert "why history was given up" in checked.output
        assert "nothing to record" in verdict("record-restore", "--reason", "Again", *folder_flags(folder)).output


def test_a_monitor_says_rolled_back_then_forked_when_the_guard_is_lost_too(set_back):
    folder, watch = set_back
    guard = folder.guard_path.read_text()
    folder.guard_path.unlink()
    with Site(folder) as site:
        behind = site.admin.verdict(*watch)
        assert (behind.exit_code, "rolled back" in behind.output) == (1, True)
        for _ in range(2):
            site.admin.submit(MEMO, CLEAN)
        apart = site.admin.verdict(*watch)
        assert (apart.exit_code, "forked" in apart.output) == (1, True)
        folder.guard_path.write_text(guard)
        refused(site.admin.post("/v1/runs", json=A_RUN), 503, "forked")


def test_a_node_that_ran_through_a_restore_forgets_the_people_who_were_lost(postgres_url, tmp_path):
    folder = Folder(tmp_path / "data", new_schema(postgres_url))
    with Site(folder) as site:
        site.admin.register(MEMO_SHEET)
        me = site.admin.get("/v1/me").json()["id"]
        assert verdict("backup", tmp_path / "old.db", *folder_flags(folder)).exit_code == 0
        # One event, as the record of the restore will be, so that the registry's version comes out the same.
        lost = User(site.url, site.admin.post("/v1/tokens", json={"principal": me}).json()["token"])
        with psycopg.connect(folder.database_url, autocommit=True) as owner:
            [(schema,)] = owner.execute("SELECT current_schema()")
            owner.execute(f"DROP SCHEMA {schema} CASCADE; CREATE SCHEMA {schema}")
        assert verdict("restore", tmp_path / "old.db", *folder_flags(folder)).exit_code == 0
        assert verdict("record-restore", "--reason", "A mistake", *folder_flags(folder)).exit_code == 0
        refused(lost.post("/v1/runs", json=A_RUN), 401)
        refused(lost.get("/v1/me"), 401)
        site.admin.submit(MEMO, CLEAN)
        assert site.verify().exit_code == 0
