"""A restore brings back no revoked token and no erased text, and a second erasure keeps the first one's reason."""

import json
from dataclasses import replace

import pytest

from tests.api.test_erasure import MARKER, erase, everything_stored, is_stored
from tests.postgres import new_schema
from tests.projections.evidence.forging import run_bundle
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, User, folder_flags, ok, refused, verdict


def restore(folder, backup, request):
    if folder.database_url:
        folder = replace(folder, database_url=new_schema(request.getfixturevalue("postgres_url")))
    assert "Nothing is served" in verdict("restore", backup, "--replace", *folder_flags(folder)).output
    return folder


@pytest.mark.parametrize("guard", ["kept", "lost"])
def test_what_was_withdrawn_after_the_backup_is_withdrawn_again_before_anything_is_served(
    folder, tmp_path, request, guard
):
    with Site(folder) as site:
        admin, backup = site.admin, tmp_path / "old.db"
        admin.register(MEMO_SHEET)
        leaver, demoted = site.user("auditor", name=MARKER), site.user("auditor", "approver:*-memo")
        run, held = admin.submit(MEMO, CLEAN | {"note": MARKER}), admin.submit(MEMO, CLEAN)
        hold = ok(admin.post("/v1/holds", json={"run": run["id"], "reason": "A dispute"}))
        assert verdict("backup", backup, *folder_flags(folder)).exit_code == 0
        [token] = [one["id"] for one in ok(admin.get("/v1/tokens"))["items"] if one["principal"] == leaver.id]
        ok(admin.delete(f"/v1/tokens/{token}"))
        ok(admin.patch(f"/v1/principals/{demoted.id}", json={"roles": ["submitter"]}))
        ok(admin.post(f"/v1/holds/{hold['id']}/release", json={"reason": "Settled"}))
        ok(erase(site, run))
        ok(erase(site, admin.submit(MEMO, CLEAN)))
        ok(admin.post(f"/v1/principals/{leaver.id}/erasure", json={"reason": "Left"}))
        ok(admin.post("/v1/holds", json={"run": held["id"], "reason": "Another dispute"}))
        assert verdict("rotate-key", *folder_flags(folder)).exit_code == 0
        key = site.key()

    for _ in "once", "and again from the same backup":
        folder = restore(folder, backup, request)
        for replaced in tmp_path.glob("data-replaced-*"):
            replaced.unlink()
        if guard == "lost":
            folder.guard_path.unlink()
        with Site(folder) as site:
            as_leaver = User(site.url, leaver.token)
            for answer in as_leaver.get(f"/v1/runs/{run['id']}/files/document"), site.admin.get("/readyz"):
                refused(answer, 503, "record-restore")
            refused(site.admin.post("/v1/runs", json={"sheet": MEMO, "document": CLEAN}), 503, "record-restore")
            recorded = verdict("record-restore", "--reason", "The disk failed", *folder_flags(folder))
            assert (recorded.exit_code, "Not applied" in recorded.output) == (0, False), recorded.output

            refused(as_leaver.get("/v1/me"), 401, "revoked")
            assert ok(User(site.url, demoted.token).get("/v1/me"))["roles"] == ["submitter"]
            assert site.admin.report(run)["erased"]
            assert not is_stored(everything_stored(site), MARKER)
            refused(erase(site, held), 409, "hold")
            assert (site.key(), site.admin.get("/readyz").status_code, site.verify().exit_code) == (key, 200, 3)


def test_an_erasure_that_could_not_be_kept_beside_the_guard_is_not_called_a_success(lite):
    run, path = lite.admin.submit(MEMO, CLEAN), lite.ledger.withdrawals.path

    def send():
        return lite.admin.post(
            f"/v1/runs/{run['id']}/erasure", json={"reason": "Asked"}, headers={"idempotency-key": "k"}
        )

    path.mkdir()
    refused(send(), 503, "a restore would undo it")
    path.rmdir()
    ok(send())
    assert [json.loads(line)["type"] for line in path.read_text().splitlines()] == ["RunErased"]


def test_a_second_erasure_keeps_the_reason_for_the_first(site):
    run, person = site.admin.submit(MEMO, CLEAN), site.user("auditor")
    for reason in "first-Qz", "second-Qz":
        for subject in f"runs/{run['id']}", f"principals/{person.id}":
            ok(site.admin.post(f"/v1/{subject}/erasure", json={"reason": f"{reason} {subject}"}))
    assert "first-Qz" in site.admin.get(f"/v1/runs/{run['id']}/replay").text
    assert is_stored(everything_stored(site), "first-Qz principals")
    assert (site.verify().exit_code, run_bundle(site, run).verify(site).exit_code) == (3, 3)


def test_a_retry_after_an_erasure_does_not_serve_the_name(lite):
    def retried():
        key = {"idempotency-key": "change"}
        return [
            created := ok(lite.admin.post("/v1/principals", json={"name": MARKER}, headers={"idempotency-key": "new"})),
            ok(lite.admin.patch(f"/v1/principals/{created['id']}", json={"roles": ["auditor"]}, headers=key)),
        ]

    person = retried()[0]["id"]
    ok(lite.admin.patch(f"/v1/principals/{person}", json={"roles": []}))
    ok(lite.admin.post(f"/v1/principals/{person}/erasure", json={"reason": "Left"}))
    assert MARKER not in json.dumps(retried())
