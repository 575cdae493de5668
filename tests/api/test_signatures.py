"""Approvers sign with keys of their own, through HTTP, the client and the command line."""

import html
import json
import os
import re
import subprocess
import time
import zipfile
from base64 import b64decode, b64encode
from io import BytesIO

import pytest

from ledger.commands import reviews
from ledger.commands.requests import DecisionRequest, WaiverRequest
from ledger.domain.access import Caller
from ledger.errors import Conflict, Forbidden, NotFound, Unproven
from ledger.ssh.keys import fingerprint
from ledger.storage.folder import Folder
from ledger.tlog.notes import Signer
from projections.index.precedents import look_up_precedents
from sheets.outcomes import Reported
from tests.api.web.visitor import Visitor, words
from tests.projections.evidence.forging import period_bundle, run_bundle
from tests.signing import Key, enrol, key_file, openssh_accepts, signed, signed_request
from tests.site import CLEAN, MEMO, MEMO_SHEET, THIN, VERDICT, Site, User, folder_flags, ok, refused, sheet_of, verdict

CHECKLIST = sheet_of({"id": "c", "checklist": True}, {"id": "d", "checklist": True})


@pytest.fixture
def desk(lite):
    lite.submitter, lite.alice = lite.user("submitter"), enrol(lite.user("approver", name="Alice"))
    lite.run = lite.submitter.submit(MEMO, CLEAN)
    return lite


def succeeded(result):
    assert result.exit_code == 0, result.output
    return result.stdout


def verifies(site, run):
    for result in (run_bundle(site, run).verify(site), period_bundle(site).verify(site), site.verify()):
        assert "a signature that holds" in succeeded(result)


def exceptions(site):
    return {item["kind"]: item["detail"] for item in ok(site.admin.get("/v1/exceptions"))["items"]}


def statement_on(page):
    return b64decode(html.unescape(re.search('href="data:text/plain;base64,([^"]*)"', page.text)[1])).decode()


def borrow(site, user):
    issued = ok(site.admin.post("/v1/tokens", json={"principal": user.id}))
    borrowed = User(site.url, issued["token"], user.id)
    borrowed.revoke = lambda: ok(site.admin.delete(f"/v1/tokens/{issued['id']}"))
    return borrowed


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "rsa -b 2048"])
def test_an_ssh_key_is_enrolled_and_approves_and_openssh_accepts_the_statement(lite, tmp_path, kind):
    alice, key = lite.user("approver"), key_file(tmp_path, "id", *kind.split())
    run = lite.user("submitter").submit(MEMO, CLEAN)
    succeeded(alice.verdict("user", "key", "add", f"{key}.pub"))
    assert "count only when signed" in alice.verdict("approve", run["id"]).stderr
    shown = succeeded(alice.verdict("approve", run["id"], "--sign", key, "--reason", "Fine – très bien\n"))
    line = " ".join(key.with_suffix(".pub").read_text().split()[:2])
    assert "HONEY" in shown and f"signed with their own key {fingerprint(line)}" in shown
    proof = json.loads(succeeded(alice.verdict("replay", run["id"], "--json")))["steps"][-1]["signed"]
    assert proof["key"] == line and openssh_accepts(tmp_path, **proof)
    assert not openssh_accepts(tmp_path, **proof | {"statement": proof["statement"].replace("approve", "reject")})
    assert "example.com" not in lite.admin.get("/v1/events").text
    verifies(lite, run)


def test_a_key_in_the_agent_signs_and_a_public_key_alone_does_not(lite, tmp_path, monkeypatch):
    alice, key, socket = lite.user("approver"), key_file(tmp_path), tmp_path / "a"
    public = key.with_suffix(".pub").rename(tmp_path / "only.pub")
    result = alice.verdict("user", "key", "add", public)
    assert result.exit_code == 2 and "beside its .pub file, or in the agent" in result.stderr
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            while not socket.exists():
                assert agent.poll() is None
                time.sleep(0.01)
            monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
            subprocess.run(["ssh-add", "-q", key], check=True)
            key.unlink()
            succeeded(alice.verdict("user", "key", "add", public))
            run = lite.admin.submit(MEMO, CLEAN)
            assert "HONEY" in succeeded(alice.verdict("approve", run["id"], "--sign", public))
        finally:
            agent.terminate()


def test_a_passphrase_is_asked_for(lite, tmp_path):
    alice, key = lite.user("approver"), key_file(tmp_path, "id", "ed25519", "-a", 1, passphrase="open sesame")
    (asker := tmp_path / "ask").write_text('#!/bin/sh\necho "$ANSWER"\n')
    asker.chmod(0o700)
    asking = os.environ | {"SSH_ASKPASS": str(asker), "SSH_ASKPASS_REQUIRE": "force"}
    command = [VERDICT, "--url", alice.url, "--token", alice.token, "user", "key", "add", f"{key}.pub"]
    for answer, code in (("wrong", 2), ("open sesame", 0)):
        assert subprocess.run(command, env=asking | {"ANSWER": answer}, capture_output=True).returncode == code


def test_a_private_key_is_never_sent(lite, tmp_path):
    result = lite.admin.verdict("user", "key", "add", key_file(tmp_path))
    assert result.exit_code == 2 and "this is a private key" in result.stderr


def test_a_token_that_an_admin_issued_cannot_decide_for_someone_with_a_key(desk):
    borrowed, size = borrow(desk, desk.alice), desk.size()
    for decision in ("approve", "reject", "escalate"):
        refused(borrowed.decide(desk.run, decision, reason="why"), 403, "count only when signed")
    with pytest.raises(Forbidden, match="not one of this person's keys"):
        signed(borrowed, desk.run, key=Key())
    with pytest.raises(Forbidden, match="takes one that you already have"):
        enrol(borrowed)
    with pytest.raises(Forbidden, match="not one of this person's keys"):
        enrol(borrowed, Key())
    assert desk.size() == size
    assert signed(borrowed, desk.run, key=desk.alice.key).verdict == "honey"
    borrowed.revoke()
    assert "borrowed_token" not in exceptions(desk)


def test_a_signature_holds_for_one_run_decision_and_reason_and_not_after_a_withdrawal(desk):
    request = signed_request(desk.alice, desk.run, reason="Checked")
    other = desk.submitter.submit(MEMO, CLEAN)

    def send(run=desk.run, key=None, **changes):
        headers = {"idempotency-key": key} if key else {}
        return desk.alice.post(f"/v1/runs/{run['id']}/approvals", json=request | changes, headers=headers)

    for response in (send(other, basis=other["basis"]), send(decision="reject"), send(reason="Unchecked")):
        refused(response, 409, "was made for something else")
    first = ok(send(key="once"))
    assert ok(send(key="once")) == first
    refused(send(), 409, "was made for something else")
    signed(desk.alice, desk.run, "withdraw", "Second thoughts")
    refused(send(), 409, "was made for something else")
    assert ok(send(key="once")) == first and desk.alice.report(desk.run)["review"] == "awaiting"
    assert signed(desk.alice, desk.run).verdict == "honey"
    verifies(desk, desk.run)


@pytest.mark.parametrize("salt", [bytes(32), b"short", b"ab" * 16])
def test_a_salt_must_be_random(desk, salt):
    refused(desk.alice.decide(desk.run, reason="x", signing={"salt": b64encode(salt).decode()}), 422, "random bytes")


def test_a_signed_approval_covers_the_cautions_that_its_signer_saw(desk):
    first = desk.submitter.submit(MEMO, CLEAN, target="deal")
    second = desk.submitter.submit(MEMO, CLEAN, target="deal")
    unaware = signed_request(desk.alice, second, reason="Fine")
    ok(desk.user("approver").decide(first, "reject", reason="No"))
    refused(desk.alice.post(f"/v1/runs/{second['id']}/approvals", json=unaware), 409, "despite earlier_rejection")
    assert signed(desk.alice, second, reason="Mended").approvals[0].despite
    assert len(signed(enrol(desk.user("approver")), second, reason="Agreed").approvals) == 2
    verifies(desk, second)


def test_a_relay_carries_a_signature_and_cannot_do_without(desk):
    desk.admin.register(MEMO_SHEET | {"slug": "relayed", "approval": {"allow_relay": True}})
    run, relay = desk.submitter.submit("relayed", CLEAN), desk.user("relay", kind="service")
    refused(relay.decide(run, on_behalf_of=desk.alice.id), 403, "count only when signed")
    [approval] = signed(relay, run, key=desk.alice.key, on_behalf_of=desk.alice.id).approvals
    assert (approval.actor, approval.assurance.key) == (relay.id, fingerprint(desk.alice.key.line))
    verifies(desk, run)


def test_settling_is_signed_and_erasure_leaves_every_signature_checkable(desk, tmp_path):
    desk.admin.register(CHECKLIST)
    run = desk.submitter.submit("s")
    refused(desk.alice.record(run, "c", "pass"), 403, "count only when signed")
    outcomes = [Reported("c", status="fail", detail="a secret"), Reported("d", status="pass", detail="a secret")]
    with desk.alice.typed() as client:
        client.record_outcomes(run["id"], outcomes, "a secret", sign=desk.alice.key)
        with pytest.raises(Conflict, match="already stand"):
            client.record_outcomes(run["id"], [Reported("c", status="pass"), outcomes[1]], "x", sign=desk.alice.key)
    signed(desk.alice, run, "reject", "a secret")
    ok(desk.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "Asked"}))
    bundle = run_bundle(desk, run)
    assert not any(b"a secret" in data for data in bundle.values())
    assert "2 acts of approvers carry a signature" in bundle.verify(desk).stdout
    proofs = [step["signed"] for step in ok(desk.alice.get(f"/v1/runs/{run['id']}/replay"))["steps"][1:3]]
    assert all(openssh_accepts(tmp_path, **proof) for proof in proofs)
    digests = [line.split()[1] for line in proofs[0]["statement"].splitlines() if line.startswith(("detail", "reason"))]
    assert len(set(digests)) == 3


def test_an_excuse_is_signed_and_a_submitters_own_outcomes_are_not(desk):
    desk.admin.register(sheet_of({"id": "t", "reported": True}, {"id": "u", "reported": True}))
    skipped = b'<testsuite><testcase classname="t" name="a"><skipped/></testcase></testsuite>'
    run = ok(desk.submitter.post("/v1/runs", files={"run": json.dumps({"sheet": "s"}), "file": skipped}))
    excuse = Reported("t", run["undecided"][0]["subject"], "not_applicable")
    refused(desk.alice.record(run, "t", excuse.status, "Slow", subject=excuse.subject), 403, "only when signed")
    with desk.alice.typed() as client:
        assert client.record_outcomes(run["id"], [excuse], "Slow", sign=desk.alice.key).corrections
    ok(enrol(desk.submitter).record(desk.submitter.submit("s"), "t", "pass"))
    verifies(desk, run)


def test_a_sheet_can_insist(desk):
    desk.admin.register(MEMO_SHEET | {"slug": "strict", "approval": {"require_signature": True}})
    run = desk.submitter.submit("strict", CLEAN)
    refused(desk.user("approver").decide(run), 403, "approval.require_signature")
    assert signed(desk.alice, run).verdict == "honey"


def test_a_waiver_is_granted_with_a_signature(desk, tmp_path):
    run, bob, key = desk.submitter.submit(MEMO, THIN, target="deal"), desk.user("approver"), key_file(tmp_path)
    succeeded(bob.verdict("user", "key", "add", f"{key}.pub"))
    asked = WaiverRequest(
        run=run["id"], rule=run["findings"][0]["rule"], kind="accepted_risk", expires="9d", reason="x"
    )
    with desk.submitter.typed() as client:
        waiver = client.request_waiver(asked)
    assert "count only when signed" in bob.verdict("waiver", "grant", waiver.id).stderr
    shown = succeeded(bob.verdict("waiver", "grant", waiver.id, "--sign", key, "--reason", "Known"))
    assert "in force" in shown and "signed with their own key" in shown
    verifies(desk, run)


def test_a_change_of_rules_is_accepted_with_a_signature(desk):
    for version in ("1.1.0", "1.2.0"):
        desk.admin.register(MEMO_SHEET | {"version": version, "approval": {"changes": 1, "require_signature": True}})
    with desk.alice.typed() as client, desk.user("approver").typed() as keyless:
        basis = client.sheet_review(f"{MEMO}@1.2.0").basis
        for unsigned, why in ((client, "only when signed"), (keyless, "require_signature")):
            with pytest.raises(Forbidden, match=why):
                unsigned.review_sheet(f"{MEMO}@1.2.0", "accept", basis)
        client.review_sheet(f"{MEMO}@1.2.0", "reject", basis, "Not yet", sign=desk.alice.key)
        client.review_sheet(f"{MEMO}@1.2", "accept", basis, sign=desk.alice.key)
        assert client.sheet_review(f"{MEMO}@1.2.0").reviewers[0].assurance.means == "key"
    verifies(desk, desk.submitter.submit(MEMO, CLEAN))


def test_a_key_is_replaced_with_the_old_one_which_then_signs_nothing(lite, tmp_path):
    alice, old, new = lite.user("approver"), key_file(tmp_path, "old"), key_file(tmp_path, "new")
    first, second = (lite.admin.submit(MEMO, CLEAN) for _ in range(2))
    succeeded(alice.verdict("user", "key", "add", f"{old}.pub"))
    succeeded(alice.verdict("approve", first["id"], "--sign", old))
    assert "only key" in alice.verdict("user", "key", "remove", f"{old}.pub", "--sign", old).stderr
    assert "one that you already have" in alice.verdict("user", "key", "add", f"{new}.pub").stderr
    assert "signed for by" in succeeded(alice.verdict("user", "key", "add", f"{new}.pub", "--sign", old, "--replace"))
    assert "not one of this person's keys" in alice.verdict("approve", second["id"], "--sign", old).stderr
    succeeded(alice.verdict("approve", second["id"], "--sign", new))
    verifies(lite, first)


def test_a_key_must_be_held_and_stands_for_one_person(desk):
    with desk.user("approver").typed() as bob, desk.user(kind="service").typed() as service:
        with pytest.raises(Forbidden, match="not the new key"):
            bob.add_key(Key().line, Key())
        with pytest.raises(Conflict, match="another person's"):
            bob.add_key(desk.alice.key.line, desk.alice.key)
        with pytest.raises(NotFound):
            bob.remove_key(desk.alice.key.line, desk.alice.key)
        with pytest.raises(Forbidden, match="only a person"):
            service.add_key((key := Key()).line, key)


def test_a_reset_shows_in_every_later_report_and_in_the_exceptions(desk):
    old, admin = desk.alice.key, ok(desk.admin.get("/v1/me"))["name"]
    assert "no decision counts" in succeeded(desk.admin.verdict("user", "key", "reset", "Alice", "--reason", "Lost"))
    refused(desk.alice.decide(desk.run), 403, "keys were reset")
    enrol(desk.alice)
    with pytest.raises(Forbidden, match="not one of this person's keys"):
        signed(desk.alice, desk.run, key=old)
    enrol(desk.alice, desk.alice.key)
    signed(desk.alice, desk.run)
    for command in ("show", "replay"):
        assert f"{admin} reset their keys on" in succeeded(desk.alice.verdict(command, desk.run["id"]))
    found = exceptions(desk)
    assert "Alice" in found["key_reset"] and f"{admin} reset their keys" in found["after_key_reset"]
    changes = [change["change"] for change in ok(desk.admin.get("/v1/access/changes"))["changes"]]
    assert changes[-4:] == ["key_added", "keys_reset", "key_added", "key_added"]
    verifies(desk, desk.run)


def test_a_first_key_enrolled_with_a_borrowed_token_names_the_admin_everywhere(lite):
    mallory, bob = lite.user("admin", name="Mallory"), lite.user("approver")
    issued = ok(mallory.post("/v1/tokens", json={"principal": bob.id}))
    run, borrowed = lite.user("submitter").submit(MEMO, CLEAN), enrol(User(lite.url, issued["token"], bob.id))
    assert "enrolled with a credential from Mallory" in signed(borrowed, run).approvals[0].assurance.describe()
    assert "granted by Mallory" in exceptions(lite)["key_on_further_credential"]
    ok(mallory.delete(f"/v1/tokens/{issued['id']}"))
    assert "a key that was enrolled with a further credential" in exceptions(lite)["borrowed_token"]


def test_every_view_says_how_sure_a_decision_is(desk, tmp_path):
    issuer, bob = desk.user("admin", name="Ida Issuer"), desk.user("approver")
    token = ok(issuer.post("/v1/tokens", json={"principal": bob.id}))["token"]
    ok(User(desk.url, token).decide(desk.run))
    signed(desk.alice, desk.run)
    (bundle := tmp_path / "run.zip").write_bytes(run_bundle(desk, desk.run).zipped())
    key, page = ["--key", desk.key()], tmp_path / "page.html"
    succeeded(verdict("verify", bundle, *key, "--report", page))
    (pdf := tmp_path / "run.pdf").write_bytes(desk.admin.get(f"/v1/runs/{desk.run['id']}/pdf").content)
    workbook = zipfile.ZipFile(BytesIO(desk.admin.get("/v1/exports/runs?format=xlsx").content))
    console = Visitor(desk.url, desk.alice.token)
    views = [
        *(succeeded(desk.alice.verdict(command, desk.run["id"])) for command in ("show", "replay")),
        *(succeeded(verdict(command, bundle, *key)) for command in ("show", "replay")),
        page.read_text(),
        console.read(f"/runs/{desk.run['id']}"),
        console.read(f"/runs/{desk.run['id']}/timeline"),
        desk.admin.get("/v1/exports/runs?format=oscal").text,
        "".join(workbook.read(name).decode() for name in workbook.namelist()),
        subprocess.run(["pdftotext", pdf, "-"], capture_output=True, text=True, check=True).stdout,
    ]
    for view in (" ".join(text.split()) for text in views):
        assert "with a token that Ida Issuer issued" in view and "with their own key" in view
    assert "BEGIN SSH SIGNATURE" in page.read_text()


def test_a_decision_through_single_sign_on_says_so(desk):
    carol = desk.user("approver", account={"issuer": "https://id.example", "subject": "carol"})
    request = DecisionRequest("approve", b64decode(desk.run["basis"]))
    desk.ledger.execute(reviews.record_decision(Caller(carol.id), desk.run["id"], request, look_up_precedents))
    assert "through single sign-on" in succeeded(carol.verdict("show", desk.run["id"]))
    succeeded(run_bundle(desk, desk.run).verify(desk))


def test_the_console_takes_a_pasted_signature_and_keeps_the_reason_exact(desk):
    console, home, reason = Visitor(desk.url, desk.alice.token), f"/runs/{desk.run['id']}", "Two\nlines \u202e<b>"
    asked = console.send_form(f"{home}/review", f"{home}/decision", decision="approve", reason=reason)
    assert "Nothing is recorded until you sign" in words(asked)
    statement = statement_on(asked)
    wrong = console.send_form(asked, f"{home}/decision", signature=Key()(statement))
    assert "not one of this person's keys" in words(wrong, 403)
    assert "is recorded" in words(console.send_form(asked, f"{home}/decision", signature=desk.alice.key(statement)))
    assert desk.alice.report(desk.run)["approvals"][0]["reason"] == reason


def test_a_restore_brings_back_no_key_that_was_replaced_or_reset_and_undoes_no_enrolment(tmp_path):
    flags = folder_flags(folder := Folder(tmp_path / "data"))
    with Site(folder) as site:
        site.admin.register(MEMO_SHEET)
        alice, bob, carol = enrol(site.user("approver")), enrol(site.user("approver")), site.user("approver")
        run, replaced = site.admin.submit(MEMO, CLEAN), alice.key
        succeeded(verdict("backup", tmp_path / "old.db", *flags))
        site.admin.submit(MEMO, CLEAN)
        with enrol(alice, replaced).typed() as client:
            client.remove_key(replaced.line, alice.key)
        ok(site.admin.post(f"/v1/principals/{bob.id}/keys/reset", json={"reason": "Stolen"}))
        enrol(carol)
    verdict("restore", tmp_path / "old.db", "--replace", *flags)
    succeeded(verdict("record-restore", "--reason", "The disk failed", *flags))
    with Site(folder) as site:
        for user, key, why in ((alice, replaced, "not one of"), (bob, bob.key, "were reset")):
            with pytest.raises(Forbidden, match=why):
                signed(User(site.url, user.token), run, key=key)
        refused(User(site.url, carol.token).decide(run), 403, "only when signed")
        for user in (alice, carol):
            assert signed(User(site.url, user.token), run, key=user.key).verdict == "honey"
        verifies(site, run)


def test_a_settlement_by_sub_checks_is_signed_without_the_sheet(desk):
    rule = {"id": "r", "reported": True, "subchecks": [{"id": name} for name in ("b", "a", "c")]}
    desk.admin.register(sheet_of(rule))
    run = desk.submitter.submit("s")
    raised = Reported("r", 'a "line"\\', subchecks={"b": "fail", "a": "pass"}, blocker=True, detail="")
    with desk.alice.typed() as client:
        assert client.record_outcomes(run["id"], [raised], " ", sign=desk.alice.key).findings
        assert 'by-subchecks blocker "a"=pass "b"=fail\n' in client.replay(run["id"]).steps[-1].signed.statement
    verifies(desk, run)


def test_erasing_a_person_takes_the_reason_for_a_reset_and_leaves_their_signatures(desk):
    signed(desk.alice, desk.run)
    ok(desk.admin.post(f"/v1/principals/{desk.alice.id}/keys/reset", json={"reason": "Alice lost her laptop"}))
    assert "Alice lost" in desk.admin.get("/v1/exceptions").text
    ok(desk.admin.post(f"/v1/principals/{desk.alice.id}/erasure", json={"reason": "Asked"}))
    assert "Alice" not in desk.admin.get("/v1/exceptions").text
    verifies(desk, desk.run)


def test_the_console_has_waivers_and_rules_signed_and_an_admin_reset_keys(desk):
    console, run = Visitor(desk.url, desk.alice.token), desk.submitter.submit(MEMO, THIN)
    asked = {"run": run["id"], "rule": run["findings"][0]["rule"], "kind": "accepted_risk", "expires": "9d"}
    waiver = f"/waivers/{ok(desk.submitter.post('/v1/waivers', json=asked | {'reason': 'x'}))['id']}"
    for version in ("1.1.0", "1.2.0"):
        desk.admin.register(MEMO_SHEET | {"version": version, "approval": {"changes": 1}})
    rules = f"/sheets/{MEMO}@1.2.0"
    for page, action, decision in (
        (waiver, f"{waiver}/decision", "approve"),
        (f"{rules}/review", f"{rules}/approvals", "accept"),
    ):
        asking = console.send_form(page, action, decision=decision)
        done = console.send_form(asking, action, signature=desk.alice.key(statement_on(asking)))
        assert "with their own key" in words(done)
    person = f"/people/{desk.alice.id}"
    done = Visitor(desk.url, desk.admin.token).send_form(person, f"{person}/keys/reset", reason="Lost")
    assert "reset the keys on" in words(done) and "no decision counts" in console.read("/keys")


def test_the_command_line_shows_the_cautions_that_it_signs(lite, tmp_path):
    alice, key = lite.user("approver"), key_file(tmp_path)
    first, second = (lite.admin.submit(MEMO, CLEAN, target="deal") for _ in range(2))
    ok(alice.decide(first, "reject", reason="No"))
    succeeded(alice.verdict("user", "key", "add", f"{key}.pub"))
    result = alice.verdict("approve", second["id"], "--basis", second["basis"], "--reason", "Mended", "--sign", key)
    assert "HONEY" in succeeded(result) and f"Signing despite this: the earlier run {first['id']}" in result.stderr


def test_a_client_that_pinned_one_ledger_signs_nothing_for_another(desk):
    asked, basis = [], b64decode(desk.run["basis"])
    with desk.alice.typed(key=str(Signer("other", bytes(32)).verifier)) as client, pytest.raises(Unproven):
        client.decide(desk.run["id"], "approve", basis, sign=asked.append)
    assert asked == []
    with desk.alice.typed(key=desk.key()) as client:
        assert client.decide(desk.run["id"], "approve", basis, sign=desk.alice.key).verdict == "honey"
