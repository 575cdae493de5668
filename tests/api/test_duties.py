"""One person on both sides of a run is an exception, however many principals they use."""

import os
import subprocess
from datetime import timedelta

import pytest

from ledger.domain.times import format_time
from tests.api.test_exports_audit import exceptions, token_for
from tests.api.test_rule_changes import decide, gate
from tests.releasing import Team
from tests.signing import enrol
from tests.site import CLEAN, MEMO, THIN, VERDICT, User, ok, sheet_of

CHECKLIST = sheet_of({"id": "seen", "checklist": True})


def kinds(site):
    return [(item["kind"], item["runs"]) for item in exceptions(site.admin)]


def made_by(admin, *roles, **more):
    created = ok(admin.post("/v1/principals", json={"name": "made", "roles": roles, **more}))
    return User(admin.url, created["token"], created["id"])


def test_an_approver_who_created_the_submitting_service(lite):
    ok(lite.admin.decide(lite.user("submitter", kind="service").submit(MEMO, CLEAN)))
    [item] = exceptions(lite.admin)
    assert (item["kind"], "granted by approver Administrator" in item["detail"]) == ("approver_issued_token", True)


def test_an_approver_who_created_the_admin_who_created_the_submitter(lite):
    ok(lite.admin.decide(made_by(lite.user("admin"), "submitter").submit(MEMO, CLEAN)))
    assert kinds(lite) == [("approver_issued_token", 1)]


def test_an_admin_who_granted_both_sides_is_one_line_however_many_runs(lite):
    submitter, approver = lite.user("submitter"), lite.user("approver")
    for _ in range(3):
        ok(approver.decide(submitter.submit(MEMO, CLEAN)))
    [item] = exceptions(lite.admin)
    assert (item["kind"], item["run"], item["name"], item["runs"]) == ("granted_both_sides", None, "Administrator", 3)


def test_a_submitter_who_issued_the_token_that_settled(lite):
    lite.admin.register(CHECKLIST)
    submitter, approver = lite.user("submitter", "admin"), lite.user("approver")
    ok(approver.decide(ok(token_for(submitter, approver).record(submitter.submit("s", {"a": 1}), "seen", "pass"))))
    [item] = exceptions(lite.admin)
    assert (item["kind"], item["detail"][:16]) == ("submitter_issued_token", "settled outcomes")


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_a_further_token_that_was_used_and_has_ended(lite, ending):
    submitter, approver = lite.user("submitter"), lite.user("approver")
    expires = (lite.ledger.clock() + timedelta(hours=1)).isoformat()
    issued = ok(lite.admin.post("/v1/tokens", json={"principal": approver.id, "expires": expires}))
    ok(User(lite.url, issued["token"]).decide(submitter.submit(MEMO, CLEAN)))
    assert kinds(lite) == [("granted_both_sides", 1)]
    if ending == "revoked":
        ok(lite.admin.delete(f"/v1/tokens/{issued['id']}"))
    else:
        lite.shift = timedelta(hours=2)
    [item] = exceptions(lite.admin)
    assert (item["kind"], issued["id"] in item["detail"]) == ("borrowed_token", True)


def test_a_first_token_that_was_revoked_is_not_borrowed(lite):
    approver = lite.user("approver")
    ok(approver.decide(lite.user("submitter").submit(MEMO, CLEAN)))
    [own] = [token for token in ok(lite.admin.get("/v1/tokens"))["items"] if token["principal"] == approver.id]
    ok(lite.admin.delete(f"/v1/tokens/{own['id']}"))
    assert kinds(lite) == [("granted_both_sides", 1)]


def test_a_run_under_a_version_that_its_submitter_or_their_owner_wrote(lite):
    author, approver = lite.user("author", "submitter"), lite.user("approver")
    author.register(sheet_of({"id": "easy", "expr": "true"}))
    for sender in (author, lite.user("submitter", kind="service", owner=author.id), lite.user("submitter")):
        ok(approver.decide(sender.submit("s", {"a": 1})))
    assert kinds(lite) == [("own_rules", 1), ("own_rules", 1), ("granted_both_sides", 3)]


def test_an_author_who_issued_the_token_that_accepted_their_rules(lite):
    author, approver = lite.user("author", "admin"), lite.user("approver")
    author.register(gate("1.0.0", changes=1))
    author.register(gate("1.1.0"))
    before = lite.size()
    ok(decide(token_for(author, approver), "1.1.0", reason="Mine"))
    [item] = exceptions(lite.admin)
    assert [item[key] for key in ("kind", "run", "sheet", "reason")] == [
        "author_issued_token",
        None,
        "gate@1.1.0",
        "Mine",
    ]
    lite.shift = timedelta(days=2)
    later = {"from": format_time(lite.ledger.clock())}
    for elsewhere in {"at": before}, {"sheet": MEMO}, {"sheet": "loan-*"}, later:
        assert exceptions(lite.admin, **elsewhere) == []
    author.register(gate("1.1.1", label="A patch of them"))
    lite.user("submitter").submit("gate", {"amount": 1})
    assert [item["kind"] for item in exceptions(lite.admin, **later)] == ["never_reviewed", "author_issued_token"]


def test_an_approver_who_created_the_author_of_the_rules_that_they_accepted(lite):
    author = lite.user("author")
    author.register(gate("1.0.0", changes=1))
    for version, reviewer in ("1.1.0", lite.user("approver")), ("1.2.0", lite.admin):
        author.register(gate(version, changes=1))
        ok(decide(reviewer, version))
    assert [(item["kind"], item["sheet"]) for item in exceptions(lite.admin)] == [
        ("approver_issued_token", "gate@1.2.0")
    ]


def test_a_requester_who_issued_the_token_that_granted_their_waiver(lite):
    team, requester = Team(lite), lite.user("admin", "auditor")
    asked = ok(team.ask(team.build("q(a)"), "accepted_risk", by=requester))
    ok(team.decide(asked, by=token_for(requester, team.bob)))
    [item] = [item for item in exceptions(lite.admin) if item["kind"] == "submitter_issued_token"]
    assert "granted by requester admin and auditor" in item["detail"]


def test_a_grant_and_an_acceptance_after_an_admin_reset_the_approvers_keys(lite):
    team, author = Team(lite), lite.user("author")
    ok(lite.admin.post(f"/v1/principals/{enrol(team.ann).id}/keys/reset", json={"reason": "Lost"}))
    asked = ok(team.ask(team.build("q(a)"), "accepted_risk"))
    author.register(gate("1.0.0", changes=1))
    author.register(gate("1.1.0"))
    with enrol(team.ann).typed() as ann:
        ann.decide_waiver(asked["id"], "approve", sign=team.ann.key)
        ann.review_sheet("gate@1.1.0", "accept", ann.sheet_review("gate@1.1.0").basis, sign=team.ann.key)
    listed = [item["detail"].split(",")[0] for item in exceptions(lite.admin) if item["kind"] == "after_key_reset"]
    assert listed == ["granted a waiver", "accepted new rules"]


def test_the_erasure_of_a_name_in_another_business_line_is_not_listed(lite):
    ours, theirs = lite.user("approver:credit-*"), lite.user("approver:turbine-*")
    for person in ours, theirs:
        ok(lite.admin.post(f"/v1/principals/{person.id}/erasure", json={"reason": person.id}))
    assert [item["reason"] for item in exceptions(lite.user("auditor:credit-*"))] == [ours.id]


def test_failed_builds_that_nobody_reviewed_are_one_line(lite):
    pipeline = lite.user("submitter", kind="service")
    for document in (THIN, THIN, CLEAN, THIN):
        pipeline.submit(MEMO, document)
    assert kinds(lite) == [("never_reviewed", 1), ("failed_unreviewed", 3)]
    assert "submitted 3 runs, failed or superseded" in lite.admin.verdict("exceptions").stdout


def test_replay_shows_each_credential_and_who_issued_it(lite):
    run = ok(lite.user("approver").decide(lite.admin.submit(MEMO, CLEAN)))
    sent, approved = (step["credential"] for step in ok(lite.admin.get(f"/v1/runs/{run['id']}/replay"))["steps"])
    assert (sent["issuer"], approved["kind"], approved["issuer_name"]) == ("operator", "token", "Administrator")
    assert f"with token {approved['id']}, granted by Administrator" in lite.admin.verdict("replay", run["id"]).stdout


@pytest.mark.parametrize(("answer", "flags", "review"), [("n", [], "awaiting"), ("y", ["--json"], "approved")])
def test_a_terminal_is_shown_the_run_and_asked_even_when_the_output_is_piped(lite, answer, flags, review):
    run, approver = lite.admin.submit(MEMO, CLEAN), lite.user("approver")
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command = [VERDICT, "approve", run["id"], "--url", lite.url, "--token", approver.token, *flags]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard), os.close(terminal)
    assert "score 100" in done.stderr
    assert "approve it. Any flags remain.” Sign?" in done.stderr
    assert (lite.admin.report(run)["review"], done.stdout[:6]) == (review, '{"id":' if flags else "")
