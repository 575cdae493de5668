"""Waivers in replay, exceptions, exports and bundles, under erasure, and against an operator who holds the key."""

import json
from datetime import timedelta

import pytest
from msgspec.structs import replace

from ledger.commands import waivers
from ledger.domain.coverage import Coverage
from ledger.domain.findings import RaisedFlag
from ledger.domain.waiver import Waiver
from ledger.write import transaction
from tests.api.test_exports_audit import token_for
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.projections.exports.helpers import export, pdf_text, sheets_of
from tests.releasing import Team, release_sheet
from tests.site import ok, refused

KINDS = ["not_an_issue", "accepted_risk"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_view_of_a_run_names_the_waiver_that_it_rests_on(team, kind):
    waiver = team.waive(first := team.build("q(a)"), kind)
    run = team.approve(team.build("q(a)"))
    for shown in (first, run):
        told = team.bob.verdict("replay", shown["id"]).stdout
        assert all(words in told for words in (waiver["id"], "a constant", "Ann granted it"))
    items = [item for item in ok(team.admin.get("/v1/exceptions"))["items"] if item["run"] == run["id"]]
    assert [(item["name"], item["reason"]) for item in items if item["kind"] == "waiver"] == [("Ann", "a constant")]
    assert (
        waiver["id"] in pdf_text(team.admin, run).replace(" ", "")
        and waiver["id"] in team.bob.verdict("show", run["id"]).stdout
    )
    assert all(waiver["id"] in export(team.admin, form).text for form in ("jsonl", "oscal"))
    assert waiver["id"] in json.dumps(sheets_of(export(team.admin, "xlsx").content)["exceptions"])


def test_a_grant_with_a_credential_that_the_submitter_issued_is_an_exception(team):
    team.waive(team.build("q(a)"))
    run = team.build("q(a)", by=team.admin)
    items = ok(team.admin.get("/v1/exceptions"))["items"]
    assert [item["name"] for item in items if (item["kind"], item["run"]) == ("submitter_issued_token", run["id"])] == [
        "Ann"
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_a_bundle_holds_the_waivers_of_its_runs_and_the_reasons_of_no_other(team, kind):
    team.waive(team.build("q(a)", target="bank"), reason="another's reason")
    waiver = team.waive(first := team.build("q(a)"), kind)
    team.site.shift = timedelta(days=2)
    run = team.approve(team.build("q(a)"))
    ok(team.revoke(waiver))
    later = {"from": run["time"][:10]}
    bundles = [run_bundle(team.site, run), run_bundle(team.site, first), period_bundle(team.site, **later)]
    for bundle in [*bundles, period_bundle(team.site, **later, sheet="s")]:
        verified = bundle.verify(team.site)
        assert verified.exit_code == 0, verified.output
        assert b"a constant" in bundle["content.jsonl"] and b"another's" not in bundle["content.jsonl"]
    assert waiver["id"].encode() in bundles[0]["reports.jsonl"] and b"bank" not in bundles[0]["entries.jsonl"]
    assert "1 use of a waiver" in bundles[0].verify(team.site).stdout
    assert "a constant" in team.bob.verdict("replay", team.site.folder.path.with_name("bundle.zip")).stdout


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("left_out", ["WaiverRequested", "WaiverDecided", "a constant"])
def test_a_bundle_cannot_leave_out_what_a_use_rests_on(team, kind, left_out):
    team.waive(team.build("q(a)"), kind)
    bundle = run_bundle(team.site, team.build("q(a)"))
    bundle.drop("content.jsonl" if " " in left_out else "entries.jsonl", left_out)
    bundle.cover_gaps(team.site)
    bundle.resign(team.site)
    caught(bundle.verify(team.site))


def forge_expired(team, waiver, monkeypatch):
    team.site.shift = timedelta(days=31)
    monkeypatch.setattr(Coverage, "fits", lambda *_: True)
    monkeypatch.setattr(Waiver, "state", lambda *_: "in_force")
    return team.build("q(a)"), "no waiver in force"


def forge_revoked(team, waiver, monkeypatch):
    ok(team.revoke(waiver))
    monkeypatch.setattr(Waiver, "is_revoked", lambda *_: False)
    return team.build("q(a)"), "no waiver in force"


def forge_own_work(team, waiver, monkeypatch):
    monkeypatch.setattr(Coverage, "granters", lambda *_: (team.ann.id,))
    return team.build("q(a)", by=team.ann), "no waiver in force"


def forge_other_target(team, waiver, monkeypatch):
    monkeypatch.setattr(Coverage, "ids_at", lambda *_: (waiver["id"],))
    return team.build("q(a)", target="bank"), "no waiver in force"


def forge_other_occurrence(team, waiver, monkeypatch):
    monkeypatch.setattr(Coverage, "is_same", lambda *_: True)
    return team.build("q(b)"), "other occurrences"


@pytest.mark.parametrize(
    "forge", [forge_expired, forge_revoked, forge_own_work, forge_other_target, forge_other_occurrence]
)
def test_the_verifier_catches_a_use_that_no_waiver_gives(team, forge):
    waiver = team.waive(team.build("q(a)"))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(transaction, "check_run_command", lambda *_: None)
        run, cause = forge(team, waiver, monkeypatch)
    assert run["findings"] == []
    caught(run_bundle(team.site, run).verify(team.site), cause)
    caught(team.site.verify(), cause)


@pytest.mark.parametrize("cause", ["whoever requested", "does not describe", "other occurrences"])
def test_the_verifier_catches_a_waiver_that_was_not_properly_made(team, cause):
    run, honest = team.build("q(a)"), waivers.request_for
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(transaction, "check_registry_event", lambda *_: None)
        if cause == "does not describe":
            monkeypatch.setattr(waivers, "request_for", lambda *given: replace(honest(*given), target="bank"))
        if cause == "other occurrences":
            monkeypatch.setattr(waivers, "raised_flag", lambda *_: RaisedFlag("mid", ("another",)))
        team.waive(run, by=team.ann if cause == "whoever requested" else team.ci)
    caught(team.site.verify(), cause)


def test_erasing_a_run_erases_its_waivers_reasons_unless_a_held_run_rests_on_them(site):
    team = Team(site, release_sheet())
    waiver = team.waive(first := team.build("q(a)"), reason="a private word")
    later = team.approve(team.build("q(a)"))
    hold = ok(site.admin.post("/v1/holds", json={"run": later["id"], "reason": "a case"}))

    def erase():
        return site.admin.post(f"/v1/runs/{first['id']}/erasure", json={"reason": "asked"})

    refused(erase(), 409, hold["id"])
    ok(site.admin.post(f"/v1/holds/{hold['id']}/release", json={"reason": "closed"}))
    ok(erase())
    assert ok(team.bob.get(f"/v1/waivers/{waiver['id']}"))["reason"] == "(erased)"
    assert team.ci.report(later)["verdict"] == "honey" and team.gate()["cleared"]
    bundle = run_bundle(site, later)
    verified = bundle.verify(site)
    assert (verified.exit_code, b"private" in bundle["content.jsonl"]) == (3, False)
    assert (
        "waiver" in verified.stdout and site.verify().exit_code == run_bundle(site, first).verify(site).exit_code == 3
    )
    assert team.build("q(a)")["findings"]
    refused(team.ask(first), 409, "erased")


@pytest.mark.parametrize("leaver", ["granter", "admin"])
def test_erasing_the_name_of_someone_whom_a_run_only_rests_on_fails_no_bundle(team, leaver):
    site, admin = team.site, team.site.user("admin")
    waiver = team.waive(team.build("q(a)"))
    run = ok(token_for(admin, team.bob).decide(team.build("q(a)"), reason="seen"))
    assert waiver["id"] in str(run["corrections"])
    erased = team.ann if leaver == "granter" else admin
    ok(site.admin.post(f"/v1/principals/{erased.id}/erasure", json={"reason": "Left"}))
    for bundle in run_bundle(site, run), period_bundle(site, sheet="s"):
        assert (result := bundle.verify(site)).exit_code == 0, result.output
