"""Ledgers and backups that commit b354992 wrote, and tables whose version differs."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from msgspec.structs import replace as changed

from api.service import wiring
from api.service.wiring import open_ledger, start_ledger
from ledger.domain.registration import SheetVersion
from ledger.storage.database import Table
from ledger.storage.folder import Folder
from ledger.storage.schema import mark_derived, version_of
from ledger.storage.tracking import FOLLOWERS
from projections.index import tables as index
from projections.index.overview import overview
from sheets.errors import Unsupported
from tests.ledger.released.thawing import give_keys, stored, thaw
from tests.ledger.test_frozen import KEYS
from tests.site import CLEAN, MEMO, THIN, Site, User, folder_flags, ok, refused, verdict


def succeeds(*arguments):
    result = verdict(*arguments)
    assert result.exit_code == 0, result.output
    return result.output


def check_whole(folder, expected):
    """It shows what the release showed, has one upgrade, takes more, rebuilds and verifies."""
    with Site(folder) as site:
        before, entries = expected["entries"], site.admin.get("/v1/events").text
        assert entries.startswith(before)
        assert [json.loads(line)["type"] for line in entries[len(before) :].splitlines()] == ["LedgerUpgraded"]
        assert site.ledger.view().checkpoint_at(before.count("\n")) == expected["checkpoint"]
        for old, new in zip(expected["list"], ok(site.admin.get("/v1/runs"))["items"], strict=True):
            assert {key: new[key] for key in old} == old | {"scope": new["scope"]}  # A digest for comparing rows.
            report = site.admin.report(old)
            assert (report["verdict"], report["score"], report["scoring_version"]) == (old["verdict"], old["score"], 1)
        again = site.admin.post("/v1/runs", content=expected["request"], headers={"idempotency-key": "released"})
        assert ok(again, 201)["id"] == expected["list"][-1]["id"]
        refused(User(site.url, expected["tokens"]["revoked"]).get("/v1/me"), 401, "revoked")
        run = site.admin.submit(MEMO, CLEAN, target="deal-3")
        assert ok(User(site.url, expected["tokens"]["approver"]).decide(run))["verdict"] == "honey"
        for _ in "as built at the upgrade", "as rebuilt":
            assert "index equals a rebuild" in succeeds("verify", *folder_flags(folder), "--key", KEYS[0].verifier)
            succeeds("rebuild", *folder_flags(folder))


def test_a_released_ledger_opens_whole_however_many_nodes_start_at_once(folder):
    expected = thaw(folder)
    succeeds("verify", *folder_flags(folder))
    with ThreadPoolExecutor(4) as nodes:
        list(nodes.map(lambda _: start_ledger(folder).close(), range(4)))
    check_whole(folder, expected)


@pytest.mark.parametrize("written_on", ["sqlite", "postgres"])
def test_a_released_backup_verifies_and_restores(folder, tmp_path, written_on):
    expected, backup = give_keys(folder, written_on), tmp_path / "backup.db"
    backup.write_bytes(stored(f"{written_on}.backup"))
    succeeds("verify", backup, "--key", KEYS[0].verifier)
    succeeds("restore", backup, *folder_flags(folder))
    assert backup.read_bytes() == stored(f"{written_on}.backup")
    check_whole(folder, expected)


@pytest.mark.parametrize("folder", ["postgres"], indirect=True)
def test_a_released_ledger_is_backed_up_and_migrated_before_its_upgrade(folder, tmp_path):
    expected = thaw(lite := replace(folder, database_url=None))
    succeeds("backup", tmp_path / "backup.db", *folder_flags(lite))
    succeeds("verify", tmp_path / "backup.db", "--key", KEYS[0].verifier)
    succeeds("migrate", *folder_flags(folder))
    check_whole(folder, expected)


def test_an_interrupted_report_that_the_release_took_opens_no_gate_and_needs_a_reason(tmp_path):
    expected = thaw(folder := Folder(tmp_path / "data"), "interrupted")
    with Site(folder) as site:
        gate = ok(site.admin.get("/v1/gate", params={"sheet": "s", "reference": "approved"}))
        assert (gate["cleared"], gate["runs"][0]["verdict"]) == (False, "honey")
        assert "scoring version 1" in gate["reasons"][0]
        approver, waiting = User(site.url, expected["tokens"]["approver"]), expected["list"][1]
        refused(approver.decide(waiting), 422, "stopped early")
        ok(approver.decide(waiting, reason="I read the job's log"))
        succeeds("verify", *folder_flags(folder), "--key", KEYS[0].verifier)


def test_any_change_to_a_definition_is_another_version():
    table = index.TABLES[0]
    others = [
        changed(table, columns=table.columns | {"more": "int"}),
        changed(table, columns=table.columns | {"flags": "text"}),
        changed(table, indexes={}),
        changed(table, key=("id",)),
    ]
    assert len({version_of([one]) for one in (table, *others)}) == 5


def test_an_index_of_another_version_is_not_verified_and_is_built_again_without_its_stale_tables(site):
    runs = [site.admin.submit(MEMO, document)["id"] for document in (CLEAN, THIN)]
    database, stale = site.ledger.database, Table("stale_0", {"id": "int"}, ("id",))
    database.create(stale)
    mark_derived(database, [*index.TABLES, stale], "another")
    with database.session("write") as session:
        for generation in 0, 1:
            session.rows(f"UPDATE summaries_{generation} SET verdict = 'honey'")
    assert (site.verify().exit_code, "the run index" in site.verify().stdout) == (3, True)
    open_ledger(site.folder).close()
    assert stale.name not in database.table_names()
    assert [run["id"] for run in ok(site.admin.get("/v1/runs"))["items"]] == runs[::-1]
    assert site.verify().exit_code == 0


def test_a_kept_table_gains_columns_and_an_older_release_then_refuses_it(folder, monkeypatch):
    with closing(start_ledger(folder)) as ledger, ledger.database.session("write") as session:
        session.rows("INSERT INTO followers (name, position) VALUES ('one', 7)")
    wider = changed(FOLLOWERS, columns=FOLLOWERS.columns | {"count": "int", "note": "text", "data": "bytes"})
    with monkeypatch.context() as patch:
        patch.setattr(wiring, "TABLES", [wider if table is FOLLOWERS else table for table in wiring.TABLES])
        with closing(open_ledger(folder)) as ledger, ledger.database.session() as session:
            assert session.rows("SELECT position, count, note, data FROM followers") == [(7, 0, "", b"")]
    with pytest.raises(Unsupported, match="newer release"):
        open_ledger(folder)


def test_the_most_flagged_rules_are_named_as_each_scoring_version_compiles_them(tmp_path, monkeypatch):
    thaw(folder := Folder(tmp_path / "data"))
    compile_again = SheetVersion._compile

    def in_another_order(version, number):
        sheet = compile_again(version, number)
        return changed(sheet, rules=sheet.rules[::-1])

    monkeypatch.setattr(SheetVersion, "_compile", in_another_order)
    with Site(folder) as site:
        flagged = {finding["rule"] for finding in site.admin.submit(MEMO, THIN)["findings"]}
        most = overview(site.ledger.view(), "2000-01-01").most_flagged
    assert {rule.rule: rule.runs for rule in most} == dict.fromkeys(flagged, 3) != {}
