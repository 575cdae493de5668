"""Backup, restore and the other commands of the operator."""

import io
import json
import sqlite3
import stat
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from api.operations.backups import back_up
from ledger.storage.folder import Folder
from tests.faults.load import Load, until
from tests.postgres import new_schema
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, User, folder_flags, ok, verdict

AWKWARD = b'{"zz":1.10,"a":1e2,"b":-0.0}'


def run(command, folder, *arguments, status=0):
    result = verdict(command, *arguments, *folder_flags(folder))
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(params=["into-sqlite", "into-postgres"])
def fresh(request, tmp_path):
    url = new_schema(request.getfixturevalue("postgres_url")) if request.param == "into-postgres" else None
    return Folder(tmp_path / "fresh", url)


def hand_over_secrets(old, new):
    new.path.mkdir()
    for name in "signing.key", "admin.token":
        (new.path / name).write_bytes((old.path / name).read_bytes())


def test_a_restored_ledger_has_the_same_bytes_receipts_and_erasures(site, fresh, tmp_path):
    body = b'{"sheet":"%b","document":%b}' % (MEMO.encode(), AWKWARD)
    request = {"url": "/v1/runs", "content": body, "headers": {"idempotency-key": "k"}}
    first, erased = ok(site.admin.post(**request)), site.admin.submit(MEMO, CLEAN | {"note": "forget-me"})
    ok(site.admin.post(f"/v1/runs/{erased['id']}/erasure", json={"reason": "Asked\0to"}))
    run("rebuild", site.folder)
    run("backup", site.folder, backup := tmp_path / "backup.db")
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert [path.name for path in tmp_path.glob("*backup*")] == ["backup.db"]
    assert b"forget-me" not in backup.read_bytes()
    assert b"PRIVATE+KEY" not in backup.read_bytes()

    hand_over_secrets(site.folder, fresh)
    assert "not re-performed" in run("restore", fresh, backup)
    with Site(fresh) as restored:
        for path in "/v1/events", "/v1/log/checkpoint", "/v1/log/proof/5", "/v1/runs", f"/v1/runs/{erased['id']}":
            assert restored.admin.get(path).content == site.admin.get(path).content
        assert ok(restored.admin.post(**request)) == first
        assert restored.admin.get(f"/v1/runs/{first['id']}/files/document").content == AWKWARD
        bundle = zipfile.ZipFile(io.BytesIO(restored.admin.get(f"/v1/runs/{first['id']}/bundle").content))
        assert AWKWARD.decode() in [json.loads(line).get("text") for line in bundle.read("content.jsonl").splitlines()]
        restored.admin.submit(MEMO, CLEAN)
        assert restored.verify().exit_code == 3


def test_a_backup_is_one_snapshot_and_appends_go_on_while_it_is_made(site, tmp_path):
    backup, sizes = tmp_path / "backup.db", []

    def meanwhile(*_):
        assert not backup.exists()
        load.advance(3)
        sizes.append(site.size())

    with Load(site) as load:
        before = site.size()
        head = back_up(site.folder, backup, meanwhile)
    assert before <= head.size < sizes[0] < sizes[-1]
    assert not load.failures
    load.check()
    checked = verdict("verify", backup, "--key", site.key())
    assert (checked.exit_code, f"at size {head.size:,}" in checked.output) == (0, True)


def test_an_erasure_that_waits_for_a_backup_does_not_hold_up_appends(lite):
    doomed = lite.admin.submit(MEMO, CLEAN | {"note": "forget-me"})
    with closing(lite.folder.connect()) as database, ThreadPoolExecutor(1) as thread:
        with database.session("snapshot") as reading:
            reading.rows("SELECT * FROM head")
            size = lite.size()
            erasing = thread.submit(lite.admin.post, f"/v1/runs/{doomed['id']}/erasure", json={"reason": "Asked"})
            until(lambda: lite.size() > size)
            for _ in range(10):
                lite.admin.submit(MEMO, CLEAN)
            assert not erasing.done()
        assert erasing.result().status_code == 201


def test_a_backup_takes_flat_memory(site, tmp_path):
    for _ in range(40):
        site.admin.submit(MEMO, "x" * 2**20)
    tracemalloc.start()
    back_up(site.folder, tmp_path / "backup.db")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 2**20 < 40 * 2**20 < (tmp_path / "backup.db").stat().st_size


def test_an_interrupted_backup_leaves_no_file(site, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        back_up(site.folder, tmp_path / "backup.db", interrupt)
    assert not list(tmp_path.glob("*backup*"))


def test_a_backup_is_refused_in_the_data_folder_over_a_file_or_of_nothing(lite, tmp_path):
    (tmp_path / "link").symlink_to(lite.folder.path)
    (tmp_path / "taken").write_text("mine")
    for name, saying in {"link/b.db": "inside the data folder", "taken": "exists", "no/b.db": "does not exist"}.items():
        assert saying in run("backup", lite.folder, tmp_path / name, status=2)
    assert (tmp_path / "taken").read_text() == "mine"
    assert "no ledger" in run("backup", Folder(tmp_path / "nothing"), tmp_path / "b.db", status=2)


def edited(sql):
    def damage(path):
        with closing(sqlite3.connect(path)) as database:
            for table in "events", "contents":
                database.execute(f"DROP TRIGGER {table}_no_update")
            database.executescript(sql)

    return damage


DAMAGE = {
    "entry": edited("UPDATE events SET entries = replace(entries, 'pass', 'fail')"),
    "document": edited("UPDATE contents SET body = body || 'x' WHERE slot = (SELECT max(slot) FROM contents)"),
    "index": edited("UPDATE summaries_0 SET verdict = 'honey'"),
    "headless": edited("DELETE FROM head"),
    "tableless": edited("DROP TABLE nodes; DROP TABLE contents"),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:20_000]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_backup_fails_and_nothing_is_put_in_place(lite, fresh, tmp_path, damage):
    lite.admin.submit(MEMO, CLEAN)
    run("backup", lite.folder, backup := tmp_path / "backup.db")
    DAMAGE[damage](backup)
    hand_over_secrets(lite.folder, fresh)
    assert "FAILED" in run("restore", fresh, backup, status=1)
    assert "no ledger" in run("verify", fresh, status=2)
    assert not list(fresh.path.glob("*ledger.db*"))


def test_a_restore_needs_a_backup_and_the_key_of_the_same_ledger(lite, site, tmp_path):
    run("backup", site.folder, backup := tmp_path / "backup.db")
    fresh = Folder(tmp_path / "fresh")
    assert "signing key is not at" in run("restore", fresh, backup, status=2)
    hand_over_secrets(lite.folder, fresh)
    assert "not signed by" in run("restore", fresh, backup, status=1)
    assert "not a backup" in run("restore", fresh, lite.folder.admin_token_path, status=2)
    assert "needs --key" in verdict("verify", backup).output


def test_a_restore_never_takes_the_place_of_a_ledger_unasked(site, tmp_path):
    run("backup", site.folder, backup := tmp_path / "backup.db")
    site.admin.submit(MEMO, CLEAN)
    saying = "holds a ledger" if site.folder.database_url else "in use by a server"
    assert saying in run("restore", site.folder, backup, "--replace", status=2)
    site.admin.submit(MEMO, CLEAN)
    assert site.verify().exit_code == 0


def test_a_replaced_ledger_is_moved_out_of_the_data_folder_even_if_it_is_damaged(tmp_path):
    folder = Folder(tmp_path / "data")
    run("init", folder)
    run("backup", folder, backup := tmp_path / "backup.db")
    folder.sqlite_path.write_bytes(b"rubble")
    guard = folder.guard_path.read_bytes()
    assert "add --replace" in run("restore", folder, backup, status=2)
    output = run("restore", folder, backup, "--replace")
    [kept] = tmp_path.glob("data-replaced-*")
    assert (str(kept) in output, "refused" in output) == (True, False)
    assert (kept.read_bytes(), folder.guard_path.read_bytes()) == (b"rubble", guard)
    with Site(folder) as site:
        site.admin.register(MEMO_SHEET)


def test_a_start_removes_what_a_killed_restore_left_in_the_data_folder(lite):
    (draft := lite.folder.path / ".ledger.db.restore.partial").write_text("erasable")
    run("init", lite.folder)
    assert not draft.exists()


def test_a_prepared_key_signs_only_after_the_rotation_and_old_bundles_still_verify(site, tmp_path):
    first, report = site.key(), site.admin.submit(MEMO, CLEAN)
    (tmp_path / "old.zip").write_bytes(site.admin.get(f"/v1/runs/{report['id']}/bundle").content)
    prepared = run("rotate-key", site.folder, "--prepare").splitlines()[1]
    assert site.key() == first != prepared
    unchanged = site.folder.key_path.stat().st_ino
    run("rotate-key", site.folder)
    assert (site.key(), site.folder.key_path.stat().st_ino) == (prepared, unchanged)
    (tmp_path / "new.zip").write_bytes(site.admin.get(f"/v1/runs/{report['id']}/bundle").content)
    for name in "old.zip", "new.zip":
        assert verdict("verify", tmp_path / name, "--key", first).exit_code == 0
    assert site.verify("--key", first).exit_code == 0


def test_a_recovered_admin_is_on_the_record_as_the_operators_act(site):
    result = verdict("recover-admin", "--name", "Night shift", *folder_flags(site.folder))
    me = ok(User(site.url, result.stdout.strip()).get("/v1/me"))
    assert (me["name"], me["roles"]) == ("Night shift", ["admin"])
    assert site.ledger.view().registry.history[-2].actor == "operator"
    assert site.verify().exit_code == 0
