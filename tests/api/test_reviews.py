"""Approvals, separation of duties, settling, corrections and superseding."""

import pytest

from tests.site import CLEAN, MEMO, MEMO_SHEET, THIN, ok, refused, sheet_of

SCAN = {"id": "scan", "tier": "high", "reported": True}
VISIT = {"id": "visit", "label": "Site was visited", "checklist": True}


@pytest.fixture
def team(lite):
    lite.submitter, lite.first, lite.second = lite.user("submitter"), lite.user("approver"), lite.user("approver")
    yield lite
    assert lite.verify().exit_code == 0


def scanned(team, status="pass", by=None, rule=SCAN, outcome=None, **approval):
    team.admin.register(sheet_of(rule, approval=approval))
    return (by or team.submitter).submit("s", outcomes=[{"rule": "scan", "status": status, **(outcome or {})}])


def test_a_quorum_counts_people_not_tokens_or_repeats(team):
    run = scanned(team, quorum=2)
    again = ok(team.admin.post("/v1/tokens", json={"principal": team.first.id}))["token"]
    ok(team.first.decide(run))
    team.first.headers["authorization"] = f"Bearer {again}"
    assert ok(team.first.decide(run))["verdict"] == "pending"
    report = ok(team.second.decide(run))
    assert (report["verdict"], [approval["counts"] for approval in report["approvals"]]) == (
        "honey",
        [False, True, True],
    )


def test_the_submitter_cannot_approve_even_through_a_service_that_they_own(team):
    both = team.user("submitter", "approver")
    refused(both.decide(both.submit(MEMO, CLEAN)), 403, "submitted")
    run = team.user("submitter", kind="service", owner=both.id).submit(MEMO, CLEAN)
    refused(both.decide(run), 403, "submitted")
    assert ok(both.decide(run, "reject", reason="mine, and wrong"))["review"] == "rejected"


def test_a_sheet_can_allow_self_approval_and_the_report_says_so(team):
    report = ok(team.admin.decide(scanned(team, by=team.admin, allow_self=True)))
    assert (report["verdict"], report["self_approved"]) == ("honey", True)


def test_a_service_cannot_decide(team):
    refused(team.user("approver", kind="service").decide(scanned(team)), 403, "person")


def test_a_withdrawal_takes_honey_away(team):
    run = scanned(team)
    refused(team.first.decide(run, "withdraw", reason="nothing yet"), 409, "no decision")
    ok(team.first.decide(run))
    refused(team.first.decide(run, "withdraw", reason=" "), 422, "reason")
    report = ok(team.first.decide(run, "withdraw", reason="second thoughts"))
    assert (report["verdict"], report["review"], len(report["approvals"])) == ("pending", "awaiting", 2)


def test_one_rejection_outweighs_a_quorum_and_a_quorum_outweighs_an_escalation(team):
    run = scanned(team)
    assert ok(team.second.decide(run, "escalate", reason="unsure"))["review"] == "escalated"
    assert ok(team.first.decide(run))["review"] == "approved"
    assert ok(team.second.decide(run, "reject", reason="no"))["verdict"] == "pending"
    assert ok(team.second.decide(run))["verdict"] == "honey"


def test_an_approval_does_not_outlive_what_it_approved(team):
    run = scanned(team)
    ok(team.first.decide(run))
    refused(team.submitter.record(run, "scan", "not_applicable"), 422, "reason")
    ok(team.submitter.record(run, "scan", "not_applicable", "wrong host"), 201)
    back = ok(team.submitter.record(run, "scan", "pass", "right host after all"), 201)
    assert (back["verdict"], back["review"], back["approvals"][0]["counts"]) == ("pending", "awaiting", False)
    assert [(c["before"], c["after"], c["reason"]) for c in back["corrections"]] == [
        ("pass", "not_applicable", "wrong host"),
        ("not_applicable", "pass", "right host after all"),
    ]
    refused(team.first.decide(run, reason="as before"), 409, "basis")
    refused(team.first.decide(back), 422, "reason")
    assert ok(team.first.decide(back, reason="read the corrections"))["verdict"] == "honey"


def test_an_equal_outcome_appends_nothing_and_a_new_detail_is_kept(team):
    run, size = scanned(team, "fail", outcome={"detail": "port 22"}), team.size()
    for same in ({}, {"detail": "port 22"}):
        assert ok(team.submitter.record(run, "scan", "fail", **same), 200)["basis"] == run["basis"]
    assert team.size() == size
    assert (
        ok(team.submitter.record(run, "scan", "fail", "typo", detail="port 23"), 201)["findings"][0]["detail"]
        == "port 23"
    )


def test_a_submitter_cannot_clear_their_own_record(team):
    run = scanned(team, "fail")
    ok(team.first.decide(run, "reject", reason="flagged"))
    assert ok(team.submitter.record(run, "scan", "pass", subject="other"))["review"] == "rejected"
    for status, more in [("pass", {}), ("error", {}), ("not_applicable", {}), ("fail", {"evidence": "inferred"})]:
        refused(team.submitter.record(run, "scan", status, "trust me", **more), 403, "approver")
    refused(
        team.admin.record(
            team.admin.submit("s", outcomes=[{"rule": "scan", "status": "fail"}]), "scan", "pass", "mine"
        ),
        403,
    )


def test_a_submitter_cannot_lift_the_readiness_cap(team):
    run = scanned(team, "fail", rule=SCAN | {"blocker": {"when": "marked"}}, outcome={"blocker": True})
    refused(team.submitter.record(run, "scan", "fail", "no blocker"), 403, "approver")


def test_whoever_lifts_anothers_flag_cannot_approve_even_after_recording_it_again(team):
    run = scanned(team, "fail")
    ok(team.first.record(run, "scan", "fail", "mine now", detail="seen"))
    lifted = ok(team.first.record(run, "scan", "pass", "a false alarm"))
    refused(team.first.decide(lifted, reason="fine"), 403, "lifted")
    assert ok(team.second.decide(lifted, reason="agreed"))["verdict"] == "honey"


def test_an_approver_cannot_supply_the_pass_that_a_tool_did_not_report(team):
    refused(team.first.record(scanned(team, "not_evaluated"), "scan", "pass"), 403, "submitter")


def test_a_checklist_is_settled_by_an_approver_before_any_approval(team):
    team.admin.register(sheet_of(VISIT))
    refused(
        team.submitter.post("/v1/runs", json={"sheet": "s", "outcomes": [{"rule": "visit", "status": "pass"}]}),
        422,
        "approver",
    )
    run = team.submitter.submit("s")
    assert [item["rule"] for item in run["undecided"]] == ["visit"]
    refused(team.first.decide(run, reason="hurry"), 409, "visit")
    refused(team.submitter.record(run, "visit", "pass"), 403)
    refused(team.first.record(run, "visit", "pass", subject="x"), 422)
    refused(team.first.record(run, "visit", "pass", evidence="inferred"), 422)
    assert ok(team.first.record(run, "visit", "fail"))["verdict"] == "jelly"
    own_lift = ok(team.first.record(run, "visit", "pass", "found the report"))
    assert ok(team.first.decide(own_lift, reason="my own slip"))["verdict"] == "honey"


def test_a_run_where_nothing_applies_is_never_honey(team):
    report = ok(team.first.decide(scanned(team, "not_applicable"), reason="nothing to see"))
    assert (report["verdict"], report["score"]) == ("pending", None)


def test_what_the_engine_decided_cannot_be_overridden(team):
    run = team.submitter.submit(MEMO, THIN)
    for user in (team.first, team.submitter):
        refused(user.record(run, "dscr_gate", "pass", "close enough"), 409, "supersedes")
    refused(team.first.record(run, "dscr_gate", "pass", subject="another"), 409)
    team.admin.register(sheet_of(SCAN | {"when": "online"}))
    refused(
        team.submitter.post(
            "/v1/runs",
            json={"sheet": "s", "document": {"online": False}, "outcomes": [{"rule": "scan", "status": "pass"}]},
        ),
        422,
        "when",
    )
    refused(team.submitter.record(team.submitter.submit("s", {"online": False}), "scan", "pass", subject="x"), 409)


def test_an_approver_settles_what_the_engine_could_not_read(team):
    team.admin.register(sheet_of({"id": "math", "math": {"each": "calculations"}}))
    run = team.submitter.submit("s", {"calculations": [{"name": "x", "formula": "by feel", "inputs": {}, "result": 1}]})
    assert run["counts"]["not_evaluated"] == 1
    refused(team.submitter.record(run, "math", "pass", subject="x"), 403)
    assert ok(team.first.record(run, "math", "pass", subject="x"))["score"] == 100


def test_a_blocked_run_passes_and_fails_nothing(team):
    run = team.submitter.submit(MEMO, CLEAN, blocked="a firewall answered")
    assert (run["verdict"], run["blocked"], run["counts"]["not_evaluated"]) == ("pending", "a firewall answered", 8)
    refused(team.first.record(run, "dscr_gate", "pass"), 422, "blocked")


def test_a_relay_needs_its_role_the_sheets_leave_and_a_real_approver(team):
    relay = team.user("relay", "submitter", kind="service")
    refused(relay.decide(team.submitter.submit(MEMO, CLEAN), on_behalf_of=team.first.id), 403, "allow_relay")
    run = scanned(team, allow_relay=True)
    refused(team.second.decide(run, on_behalf_of=team.first.id), 403)
    refused(team.user("relay").decide(run, on_behalf_of=team.first.id), 403, "service")
    refused(relay.decide(run), 403)
    refused(relay.decide(run, on_behalf_of=team.submitter.id), 403)
    refused(relay.decide(run, on_behalf_of="nobody"), 422, "on_behalf_of")
    refused(relay.decide(scanned(team, by=relay, allow_relay=True), on_behalf_of=team.first.id), 403, "own run")
    report = ok(relay.decide(run, on_behalf_of=team.first.id))
    assert (report["verdict"], report["approvals"][0]["person"], report["approvals"][0]["actor"]) == (
        "honey",
        team.first.id,
        relay.id,
    )


def test_a_superseded_run_says_so_and_takes_no_more_approvals(team):
    old = team.submitter.submit(MEMO, THIN, target="deal")

    def replace(user, **fields):
        return user.post(
            "/v1/runs", json={"sheet": MEMO, "document": CLEAN, "supersedes": old["id"], "target": "deal"} | fields
        )

    refused(replace(team.submitter, target="other"), 422, "same sheet and target")
    refused(replace(team.user("submitter")), 404)
    refused(replace(team.user("submitter", "auditor")), 403)
    new = ok(replace(team.submitter), 201)
    assert (team.first.report(old)["superseded_by"], new["supersedes"]) == (new["id"], old["id"])
    assert team.first.report(old, at=new["position"] - 1)["superseded_by"] is None
    for query, listed in [({}, [old["id"]]), ({"at": old["position"]}, []), ({"verdict": "jelly"}, [])]:
        page = ok(team.first.get("/v1/runs", params={"superseded": "true"} | query))
        assert [row["id"] for row in page["items"]] == listed
    refused(team.first.decide(old, "escalate", reason="late"), 409, "superseded")
    refused(replace(team.first), 409, "superseded")


def test_a_report_says_when_a_newer_sheet_existed(team):
    team.admin.register(MEMO_SHEET | {"version": "1.10"})
    team.admin.register(MEMO_SHEET | {"version": "1.9"})
    assert team.submitter.submit(MEMO, CLEAN)["sheet"]["version"] == "1.10.0"
    assert team.submitter.submit(f"{MEMO}@1.0", CLEAN)["newer_version"] == "1.10.0"
    ok(team.admin.post(f"/v1/sheets/{MEMO}@1.10.0/retirement"))
    assert team.submitter.submit(MEMO, CLEAN)["sheet"]["version"] == "1.9.0"
    refused(team.submitter.post("/v1/runs", json={"sheet": f"{MEMO}@1.10.0"}), 409, "retired")


def test_a_superseded_run_still_takes_a_withdrawal_and_a_rejection(lite):
    approver = lite.user("approver")
    old = ok(approver.decide(lite.admin.submit(MEMO, CLEAN)))
    lite.admin.submit(MEMO, CLEAN, supersedes=old["id"])
    assert ok(approver.decide(old, "withdraw", reason="too soon"))["verdict"] == "pending"
    assert ok(approver.decide(old, "reject", reason="a forged source"))["review"] == "rejected"
    refused(approver.decide(old, reason="after all"), 409, "superseded")
    assert lite.verify().exit_code == 0


def test_a_superseding_run_is_the_same_work_under_rules_no_older(lite):
    for version in ("1.0.0", "1.0.1", "1.1.0", "1.1.1"):
        lite.admin.register(sheet_of({"id": "a", "expr": "true"}, version=version))
    old = lite.admin.submit("s", {"a": 1}, reference="INV-1")
    again = {"sheet": "s@1.1.0", "document": {"a": 1}, "reference": "INV-1", "supersedes": old["id"]}
    refused(lite.admin.post("/v1/runs", json=again | {"sheet": "s@1.0.1"}), 422, "the later 1.1.1")
    refused(lite.admin.post("/v1/runs", json=again | {"reference": "INV-2"}), 422, "same reference")
    ok(lite.admin.post("/v1/runs", json=again))
    lite.admin.submit(
        "s", {"a": 1}, target="t", supersedes=lite.admin.submit("s", {"a": 1}, target="t", reference="1")["id"]
    )
