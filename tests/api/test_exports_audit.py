"""The exceptions report and audit samples."""

from datetime import timedelta
from hashlib import sha256

from ledger.commands.requests import DecisionRequest
from ledger.commands.reviews import record_decision
from ledger.domain.access import Caller
from projections.index.precedents import look_up_precedents
from tests.projections.exports.helpers import PASSES, csv_rows, export, outcome, scan_sheet, sheets_of
from tests.site import CLEAN, MEMO, THIN, User, ok, sheet_of

FLAGGED = [outcome("a", "fail"), outcome("b", "fail")]


def exceptions(user, kind=None, **query):
    return [item for item in ok(user.get("/v1/exceptions", params=query))["items"] if kind in (None, item["kind"])]


def token_for(issuer, user):
    return User(issuer.url, ok(issuer.post("/v1/tokens", json={"principal": user.id}))["token"], user.id)


def test_each_kind_is_listed_and_a_sound_approval_is_not(site):
    site.admin.register(scan_sheet(approval={"allow_self": True, "allow_relay": True}))
    submitter, approver = site.user("submitter", "approver"), site.user("approver", name="Approver")
    relay = site.user("relay", kind="service")
    sound, own, relayed, withdrawn, idle = (submitter.submit("s", outcomes=PASSES) for _ in range(5))
    lifted = submitter.submit("s", outcomes=FLAGGED)
    ok(approver.decide(sound))
    ok(submitter.decide(own))
    ok(relay.decide(relayed, on_behalf_of=approver.id))
    ok(approver.decide(withdrawn))
    ok(approver.decide(withdrawn, "withdraw", reason="too soon"))
    ok(approver.decide(ok(submitter.record(lifted, "a", "pass", "mended")), reason="accepted"))
    ok(site.admin.post(f"/v1/runs/{idle['id']}/erasure", json={"reason": "asked"}))
    ok(site.admin.post(f"/v1/principals/{relay.id}/erasure", json={"reason": "retired"}))

    report = ok(site.admin.get("/v1/exceptions"))
    admin = ok(site.admin.get("/v1/me"))["id"]
    expected = [
        ("self_approval", own["id"], submitter.id, None),
        ("relayed_decision", relayed["id"], approver.id, None),
        ("withdrawal", withdrawn["id"], approver.id, "too soon"),
        ("never_reviewed", idle["id"], submitter.id, None),
        ("run_erased", idle["id"], admin, "asked"),
        ("self_settled", lifted["id"], submitter.id, None),
        ("correction", lifted["id"], submitter.id, "mended"),
        ("approval_over_flags", lifted["id"], approver.id, "accepted"),
        ("name_erased", None, admin, "retired"),
        ("granted_both_sides", None, admin, None),
    ]
    assert [(item["kind"], item["run"], item["person"], item["reason"]) for item in report["items"]] == expected
    assert {kind: count for kind, count in report["counts"].items() if count} == {kind: 1 for kind, *_ in expected}
    assert (report["runs"], report["position"]) == (6, site.size())
    rows = sheets_of(export(site.admin, "xlsx").content)["exceptions"]
    assert [row["detail"] for row in rows] == [item["detail"] for item in report["items"]]


def test_flags_are_those_that_stood_at_the_approval(lite):
    lite.admin.register(scan_sheet())
    submitter, approver, lifter = lite.user("submitter"), lite.user("approver"), lite.user("approver")
    flagged_later = submitter.submit("s", outcomes=PASSES)
    ok(approver.decide(flagged_later))
    ok(submitter.record(flagged_later, "a", "fail", "found since"))
    lifted_later = submitter.submit("s", outcomes=FLAGGED)
    ok(approver.decide(lifted_later, reason="accepted"))
    ok(approver.decide(ok(lifter.record(lifted_later, "b", "pass", "mended")), reason="accepted"))
    ok(approver.decide(ok(lifter.record(lifted_later, "a", "pass", "mended")), reason="clean now"))
    assert [(item["run"], item["detail"]) for item in exceptions(lite.admin, "approval_over_flags")] == [
        (lifted_later["id"], "approved over 2 flags (1 high, 1 mid)"),
        (lifted_later["id"], "approved over 1 flag (1 mid)"),
    ]


def test_a_checklist_rule_that_the_submitter_settled_is_listed_though_another_approved(lite):
    lite.admin.register(sheet_of({"id": "seen", "label": "Seen", "checklist": True}, approval={"allow_self": True}))
    submitter = lite.user("submitter", "approver")
    run = ok(submitter.record(submitter.submit("s", {"any": 1}), "seen", "pass"))
    assert ok(lite.user("approver").decide(run))["verdict"] == "honey"
    assert [item["detail"] for item in exceptions(lite.admin, "self_settled")] == [
        "settled rule seen as pass on their own run"
    ]


def test_a_token_counts_as_the_submitters_however_long_the_chain(lite):
    submitter, second_admin, approver = lite.user("submitter", "admin"), lite.user("admin"), lite.user("approver")
    service = lite.user("submitter", kind="service", owner=submitter.id)
    created = ok(token_for(submitter, second_admin).post("/v1/principals", json={"name": "x", "roles": ["approver"]}))
    cases = [
        (submitter, token_for(submitter, approver), True),
        (service, token_for(submitter, approver), True),
        (submitter, token_for(token_for(submitter, second_admin), approver), True),
        (submitter, User(lite.url, created["token"]), True),
        (submitter, token_for(second_admin, approver), False),
        (submitter, approver, False),
    ]
    runs = [ok(deciding.decide(submitting.submit(MEMO, CLEAN)))["id"] for submitting, deciding, _ in cases]
    listed = {item["run"] for item in exceptions(lite.admin, "submitter_issued_token")}
    assert [run in listed for run in runs] == [expected for *_, expected in cases]


def test_a_sign_in_account_that_the_submitter_linked_counts_as_their_token(lite):
    submitter, approver = lite.user("submitter", "admin"), lite.user("approver")
    account = {"issuer": "https://issuer.example", "subject": "1"}
    ok(submitter.patch(f"/v1/principals/{approver.id}", json={"account": account}))
    run_id = submitter.submit(MEMO, CLEAN)["id"]
    run = lite.ledger.view().run(run_id)
    lite.ledger.execute(
        record_decision(Caller(approver.id), run.id, DecisionRequest("approve", run.basis), look_up_precedents)
    )
    [item] = exceptions(lite.admin, "submitter_issued_token")
    assert "a linked sign-in account" in item["detail"]


def test_erased_names_are_of_the_period_and_only_for_those_who_read_people(lite):
    person, approver, before = lite.user(), lite.user("approver"), lite.size()
    lite.shift = timedelta(days=10)
    ok(lite.admin.post(f"/v1/principals/{person.id}/erasure", json={"reason": "asked"}))
    day = exceptions(lite.admin)[0]["time"][:10]
    assert len(exceptions(lite.admin, **{"from": day, "to": day})) == 1
    assert exceptions(lite.admin, at=before) == exceptions(lite.admin, to="2001-01-01") == exceptions(approver) == []
    assert "name_erased" not in ok(approver.get("/v1/exceptions"))["counts"]


def test_a_sample_can_be_drawn_again_from_the_table_and_at_its_position(site):
    for number in range(30):
        site.admin.submit(MEMO, THIN if number % 3 else CLEAN)
    query = {"seed": "Q4 é", "size": 5, "verdict": "propolis"}
    sample = ok(site.admin.get("/v1/samples", params=query))
    population = [row["id"] for row in csv_rows(export(site.admin, "csv", verdict="propolis").content)]
    redrawn = sorted(population, key=lambda run_id: sha256(f"Q4 é:{run_id}".encode()).hexdigest())
    assert [run["id"] for run in sample["runs"]] == redrawn[:5]
    assert (sample["population"], sample["checkpoint"]) == (20, site.admin.get("/v1/log/checkpoint").text)
    assert [run["id"] for run in ok(site.admin.get("/v1/samples", params=query | {"size": 99}))["runs"]] == redrawn

    ok(site.user("approver").decide(site.admin.report(sample["runs"][0]), "reject", reason="no"))
    site.admin.submit(MEMO, THIN)
    assert ok(site.admin.get("/v1/samples", params=query | {"at": sample["position"]})) == sample
