"""The gate, `--fail-on`, and the attestation."""

import json
import threading
from base64 import b64decode, b64encode
from datetime import timedelta

import pytest

from ledger.errors import Unproven
from ledger.storage.folder import Folder
from ledger.tlog.checkpoints import open_checkpoint, sign_checkpoint
from ledger.tlog.notes import Verifier
from tests.releasing import ARTIFACT, DIGEST, INJECTION, SECRET, Team, cosign_accepts, release_sheet, scan
from tests.site import Site, User, folder_flags, ok, refused, sheet_of, verdict


def test_only_the_newest_run_of_that_sheet_and_reference_counts(site):
    team = Team(site)
    team.admin.register(release_sheet(slug="other"))
    team.closed("no run has this reference")
    team.approve(team.build(sheet="other"))
    team.approve(team.build(reference="another"))
    team.closed("no run has this reference")
    run = team.build()
    team.closed("it has 0 of 1 approval")
    team.approve(run)
    answer = team.gate(sheet=["s", "other"])
    assert (answer["cleared"], answer["reasons"], answer["runs"][0]["id"]) == (True, [], run["id"])
    newer = team.build("q(a)", by=team.ann)
    team.closed(f"s: run {newer['id']} has 1 flag that no waiver accepts", sheet=["other", "s"])
    assert team.gate(team.ci)["runs"] == [] and not team.gate(team.ci)["cleared"]


def test_it_closes_on_a_superseded_rejected_or_withdrawn_run(team):
    run = team.approve(team.build())
    ok(team.ann.decide(run, "reject", reason="no"))
    team.closed("was rejected")
    ok(team.ann.decide(run, "withdraw", reason="mistaken"))
    assert team.gate()["cleared"]
    team.build(reference="a fix", supersedes=run["id"])
    team.closed("was superseded")


@pytest.mark.parametrize("target", ["another", None])
def test_a_clean_run_of_one_target_hides_no_flag_or_rejection_of_another(team, target):
    flagged = team.approve(team.build("q(a)"))
    team.approve(team.build(target=target))
    team.closed(f"run {flagged['id']} has 1 flag")
    rejected = ok(team.ann.decide(team.build(), "reject", reason="no"))
    other = team.approve(team.build(target=target))
    team.closed(f"run {rejected['id']} was rejected")
    mended = team.approve(team.build(by=team.ann))
    answer = team.gate(attest=True)
    assert answer["cleared"] and [run["id"] for run in answer["runs"]] == [mended["id"], other["id"]]
    policy = json.loads(b64decode(answer["attestation"]["payload"]))["predicate"]["policy"]
    assert policy["uri"] == "urn:verdict-ledger:gate:s"
    team.closed("not one that you may read", by=team.ci)


def test_an_accepted_miss_does_not_cover_a_larger_one(lite):
    team = Team(lite, sheet_of({"id": "total", "math": {"claim": "billed", "formula": "due", "monetary": True}}))

    def bill(billed):
        return team.approve(team.ci.submit("s", {"billed": billed, "due": 1_000}, target="shop", reference=DIGEST))

    team.waive(bill(1_200), "accepted_risk")
    bill(1_150)
    assert team.gate()["cleared"]
    bill(901_000)
    team.closed("1 flag that no waiver accepts")
    assert lite.verify().exit_code == 0


@pytest.mark.parametrize("test", [{"expr": "cover >= 80"}, {"schema": {"properties": {"cover": {"minimum": 80}}}}])
def test_an_accepted_breach_does_not_cover_a_worse_one(lite, test):
    team = Team(lite, sheet_of({"id": "cover"} | test))

    def build(**document):
        return team.approve(team.ci.submit("s", document, target="shop", reference=DIGEST))

    team.waive(first := build(cover=79, build=1), "accepted_risk")
    same = build(cover=79, build=2)
    assert team.gate()["cleared"] and team.ci.report(same)["findings"][0]["accepted"]
    worse = build(cover=3, build=3)
    team.closed("1 flag that no waiver accepts")
    changes = [
        ok(team.ci.get("/v1/comparisons", params={"before": first["id"], "after": r["id"]})) for r in (same, worse)
    ]
    assert [(len(one["persisting"]), len(one["new"])) for one in changes] == [(1, 0), (0, 1)]
    assert lite.verify().exit_code == 0
    ok(team.admin.post(f"/v1/runs/{first['id']}/erasure", json={"reason": "asked"}))
    build(cover=79, build=4)
    team.closed("1 flag that no waiver accepts")


def test_it_closes_under_newer_or_retired_rules_and_not_under_a_patch(team):
    team.approve(team.build())
    team.admin.register(release_sheet(INJECTION | {"label": "New"}, SECRET, version="1.0.1"))
    assert team.gate()["cleared"]
    team.admin.register(release_sheet(INJECTION, version="1.1.0"))
    team.closed("the rules are now 1.1.0")
    team.approve(team.build())
    ok(team.admin.post("/v1/sheets/s@1.1.0/retirement"))
    team.closed("which is retired")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"outcomes": [{"rule": "sql", "status": "pass"}]}, "1 undecided rule"),
        ({"outcomes": [{"rule": rule, "status": "not_applicable"} for rule in ("sql", "secret")]}, "assessed nothing"),
        ({"blocked": "a firewall"}, "was blocked"),
        ({"tool_exit": 2}, "is incomplete"),
    ],
)
def test_no_approval_opens_it_for_a_run_that_proves_too_little(team, fields, cause):
    team.approve(team.build(**fields) if "tool_exit" in fields else team.ci.submit("s", reference=DIGEST, **fields))
    team.closed(cause)


def test_an_accepted_risk_gets_through_only_while_its_waiver_is_in_force(team):
    run = team.approve(team.build("q(a)", ("key", "conf.py", "secret")))
    team.waive(run, "accepted_risk", expires="300d")
    team.closed("1 flag that no waiver accepts")
    short = team.waive(run, "accepted_risk", rule="sql", subject="app.py")
    assert team.gate()["cleared"] and len(team.gate()["runs"][0]["waivers"]) == 2
    team.site.shift = timedelta(days=31)
    team.closed(f"{short['id']}, which expired")
    renewed = team.waive(run, "accepted_risk", rule="sql", subject="app.py")
    assert team.gate()["cleared"]
    ok(team.revoke(renewed))
    team.closed("1 flag that no waiver accepts")


def test_an_excuse_outlasts_its_waivers_expiry_and_not_its_revocation(team):
    waiver = team.waive(team.approve(team.build("q(a)")))
    team.closed("1 flag")
    run = team.approve(team.build("q(a)"))
    team.site.shift = timedelta(days=31)
    assert team.gate()["cleared"]
    ok(team.revoke(waiver))
    team.closed("which was revoked")
    assert team.ci.report(run)["verdict"] == "honey"


@pytest.mark.parametrize("level", ["any", "flag", "high", "new"])
def test_fail_on_lets_an_accepted_risk_through_while_it_is_in_force(team, tmp_path, level):
    def submit(*results):
        (path := tmp_path / "scan.sarif").write_text(scan(*results))
        return team.ci.verdict("submit", "s", path, "--target", "shop", "--fail-on", level).exit_code

    known, other = ("key", "conf.py", "secret"), ("another key", "conf.py", "secret")
    team.waive(team.build(known), "accepted_risk")
    assert (submit(known), submit(known, other)) == (0, 1)
    team.approve(team.build())
    assert (submit(known), submit(known, other)) == (0, 1)
    team.site.shift = timedelta(days=31)
    assert submit(known) == 1


def test_a_question_that_could_mean_something_else_is_refused(team):
    team.approve(team.build(reference=None))
    for query, status, cause in (
        ({"sheet": "s", "reference": ""}, 422, "is empty"),
        ({"sheet": "s"}, 422, "reference"),
        ({"reference": "r"}, 422, "sheet"),
        ({"sheet": "", "reference": "r"}, 404, "no sheet"),
        ({"sheet": "s@1.0.0", "reference": "r"}, 422, "highest"),
        ({"sheet": "s", "reference": "r", "at": 1}, 422, "at"),
        ({"sheet": "s", "reference": "main", "attest": True}, 422, "sha256:"),
    ):
        refused(team.gatekeeper.get("/v1/gate", params=query), status, cause)
    refused(team.site.user("gate:other-*").get("/v1/gate", params={"sheet": "s", "reference": "r"}), 404)


def test_a_log_that_was_set_back_gives_no_answer(team):
    team.approve(team.build())
    ledger = team.site.ledger
    ledger.guard.path.write_text(sign_checkpoint(ledger.view().signer, team.site.size() + 1, bytes(32)))
    refused(team.gatekeeper.get("/v1/gate", params={"sheet": "s", "reference": DIGEST}), 503)


def test_it_waits_for_an_approval(team):
    run = team.build()
    closed = team.gatekeeper.verdict("gate", "s", "--reference", DIGEST, "--wait", 0.1)
    assert (closed.exit_code, "NOT CLEARED" in closed.stdout) == (1, True)
    (approval := threading.Timer(0.2, team.approve, [run])).start()
    assert team.gatekeeper.verdict("gate", "s", "--reference", DIGEST, "--wait", 60).exit_code == 0
    approval.join()


def test_cosign_accepts_the_attestation_for_that_artifact_alone(team, tmp_path):
    key, attestation, artifact, other = (tmp_path / name for name in ("key.pem", "gate.json", "artifact", "other"))
    key.write_text(team.gatekeeper.verdict("log", "key", "--pem").stdout)
    artifact.write_bytes(ARTIFACT), other.write_bytes(b"another build")
    run = team.approve(team.build())
    assert team.gatekeeper.verdict("gate", "s", "--reference", DIGEST, "--attest", attestation).exit_code == 0
    assert cosign_accepts(key, attestation, artifact) and not cosign_accepts(key, attestation, other)

    envelope = json.loads(attestation.read_text())
    predicate = json.loads(payload := b64decode(envelope["payload"]))["predicate"]
    named = predicate["urn:verdict-ledger:gate"]
    assert (predicate["verificationResult"], predicate["policy"]["uri"]) == ("PASSED", "urn:verdict-ledger:gate:s")
    assert [(found["id"], found["basis"]) for found in named["runs"]] == [(run["id"], run["basis"])]
    assert open_checkpoint(named["checkpoint"], Verifier.parse(team.site.key())).size == team.site.size()
    attestation.write_text(
        json.dumps(envelope | {"payload": b64encode(payload.replace(b"gate:s", b"gate:t")).decode()})
    )
    assert not cosign_accepts(key, attestation, artifact)

    team.build("q(a)")
    assert team.gatekeeper.verdict("gate", "s", "--reference", DIGEST, "--attest", attestation).exit_code == 1
    assert not attestation.exists() and "attestation" not in team.gate(attest=True)


def test_an_attestations_signature_makes_no_note(team):
    team.admin.register(sheet_of({"id": "r", "expr": "x"}, slug="plain"))
    team.approve(team.ci.submit("plain", {"x": True}, reference=DIGEST, target="a\u2028b"))
    envelope, key = team.gate(sheet="plain", attest=True)["attestation"], Verifier.parse(team.site.key())
    payload, signature = b64decode(envelope["payload"]), b64decode(envelope["signatures"][0]["sig"])
    signed = b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(payload), payload)
    assert key.signed(signed, signature) and b"\n" not in signed
    with pytest.raises(Unproven):
        key.open(f"{signed.decode()}\n\n— {key.name} {b64encode(key.key_id + signature).decode()}\n")


def test_a_flag_that_was_approved_under_a_waiver_is_new_once_that_has_ended(team, tmp_path):
    (path := tmp_path / "scan.sarif").write_text(scan("q(a)"))
    waiver = team.waive(team.approve(team.build("q(a)")), "accepted_risk")
    command = ["submit", "s", path, "--target", "shop", "--fail-on", "new"]
    assert team.ci.verdict(*command).exit_code == 0
    ok(team.revoke(waiver))
    assert team.ci.verdict(*command).exit_code == 1


def test_a_restore_does_not_bring_a_revoked_waiver_back(tmp_path):
    folder, backup = Folder(tmp_path / "data"), tmp_path / "old.db"
    with Site(folder) as site:
        team = Team(site)
        waiver = team.waive(team.approve(team.build("q(a)")), "accepted_risk")
        assert verdict("backup", backup, *folder_flags(folder)).exit_code == 0
        ok(team.revoke(waiver))
    verdict("restore", backup, "--replace", *folder_flags(folder))
    with Site(folder) as site:
        team.gatekeeper = User(site.url, team.gatekeeper.token)
        refused(team.gatekeeper.get("/v1/gate", params={"sheet": "s", "reference": DIGEST}), 503)
        assert verdict("record-restore", "--reason", "The disk failed", *folder_flags(folder)).exit_code == 0
        team.closed("which was revoked")
        assert site.verify().exit_code == 0


def test_a_restore_that_lost_a_rejection_does_not_open_the_gate(tmp_path):
    folder, backup = Folder(tmp_path / "data"), tmp_path / "old.db"
    with Site(folder) as site:
        team = Team(site)
        run = team.approve(team.build())
        assert verdict("backup", backup, *folder_flags(folder)).exit_code == 0
        ok(team.ann.decide(run, "reject", reason="It breaks the checkout"))
    verdict("restore", backup, "--replace", *folder_flags(folder))
    assert verdict("record-restore", "--reason", "The disk failed", *folder_flags(folder)).exit_code == 0
    with Site(folder) as site:
        team.gatekeeper, team.bob = (User(site.url, user.token) for user in (team.gatekeeper, team.bob))
        team.closed("approved before the restore")
        team.approve(run)
        assert team.gate()["cleared"]
