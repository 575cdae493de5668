"""What came before a run is shown to its reviewer, and approving despite it takes a reason and is an exception."""

import json

import pytest

from ledger.commands import reviews
from ledger.commands.requests import DecisionRequest
from ledger.domain.access import authenticate
from ledger.write import transaction
from projections.index.precedents import look_up_precedents
from sheets.errors import Invalid
from tests.api.test_exports_audit import exceptions
from tests.api.web.visitor import Visitor, words
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.projections.exports.helpers import PASSES, outcome, scan_sheet
from tests.site import CLEAN, MEMO, MEMO_SHEET, ok, refused


def staffed(site):
    site.submitter, site.first, site.second = (
        site.user("submitter"),
        site.user("approver", name="First"),
        site.user("approver"),
    )
    return site


@pytest.fixture
def team(lite):
    yield staffed(lite)
    assert lite.verify().exit_code == period_bundle(lite).verify(lite).exit_code == 0


def cautions(team, run):
    return [(caution["kind"], caution["run"]) for caution in team.second.report(run).get("cautions", [])]


def rejected(team, **naming):
    return ok(team.first.decide(team.submitter.submit(MEMO, CLEAN, **naming), "reject", reason="a forged rent roll"))


def approves_only_with_a_reason(team, run, kind):
    refused(team.second.decide(run), 422, "reason")
    done = ok(team.second.decide(run, reason="I have seen that"))
    assert (done["verdict"], [caution["kind"] for caution in done["approvals"][-1]["despite"]]) == ("honey", [kind])
    assert [(item["run"], item["reason"]) for item in exceptions(team.admin, kind)] == [(run["id"], "I have seen that")]
    assert run_bundle(team, run).verify(team).exit_code == 0


def test_a_rejection_of_the_run_before_is_shown_however_many_retries_come_between(site):
    team = staffed(site)
    old = rejected(team, target="deal")
    *_, new = (team.submitter.submit(MEMO, CLEAN, target="deal") for _ in range(3))
    assert cautions(team, new) == [("earlier_rejection", old["id"])]
    assert "First on 20" in team.second.report(new)["cautions"][0]["message"]
    assert "“a forged rent roll”" in team.second.verdict("show", new["id"]).stdout
    approves_only_with_a_reason(team, new, "earlier_rejection")
    assert "despite" in team.second.verdict("replay", new["id"]).stdout
    assert cautions(team, team.submitter.submit(MEMO, CLEAN, target="deal")) == []
    assert team.verify().exit_code == 0


def test_a_rejection_follows_a_chain_of_superseding_runs_even_if_it_comes_late(team):
    chain = [team.submitter.submit(MEMO, CLEAN)]
    for _ in range(3):
        chain.append(team.submitter.submit(MEMO, CLEAN, supersedes=chain[-1]["id"]))
    assert cautions(team, chain[-1]) == []
    ok(team.first.decide(chain[0], "reject", reason="late"))
    assert cautions(team, chain[-1]) == [("earlier_rejection", chain[0]["id"])]
    approves_only_with_a_reason(team, chain[-1], "earlier_rejection")


def test_other_work_and_a_withdrawn_rejection_give_no_caution(team):
    rejected(team, target="other"), rejected(team), rejected(team, reference="INV-1")
    ok(team.first.decide(rejected(team, target="deal"), "withdraw", reason="my mistake"))
    for naming in ({"target": "deal"}, {}, {"reference": "INV-2"}, {"target": "INV-1"}):
        assert ok(team.second.decide(team.submitter.submit(MEMO, CLEAN, **naming)))["verdict"] == "honey"
    assert cautions(team, team.submitter.submit(MEMO, CLEAN, reference="INV-1")) != []


def test_a_submitter_is_not_shown_anothers_rejected_run(team):
    rejected(team, target="deal")
    other = team.user("submitter")
    assert "cautions" not in other.report(other.submit(MEMO, CLEAN, target="deal"))


def test_a_rejection_in_the_same_commit_counts(team):
    runs = [team.submitter.submit(MEMO, CLEAN, target="deal")["id"] for _ in range(2)]
    view = team.ledger.view()
    caller = authenticate(view.registry, team.first.token, team.ledger.now())
    requests = (
        DecisionRequest("reject", view.run(runs[0]).basis, "no"),
        DecisionRequest("approve", view.run(runs[1]).basis),
    )
    commands = [reviews.record_decision(caller, *pair, look_up_precedents) for pair in zip(runs, requests, strict=True)]
    assert isinstance(team.ledger.commit(commands)[1], Invalid)


def test_a_run_under_an_older_version_than_was_open(team):
    team.admin.register(MEMO_SHEET | {"version": "1.1.0"})
    approves_only_with_a_reason(team, team.submitter.submit(f"{MEMO}@1.0.0", CLEAN), "older_version")


def test_fewer_things_assessed_than_in_the_last_approved_run(team):
    team.admin.register(scan_sheet())
    tests = [outcome("a", "pass", name) for name in "xyz"] + PASSES[1:]
    whole = ok(team.first.decide(team.submitter.submit("s", outcomes=tests, target="main")))
    assert (
        cautions(team, team.submitter.submit("s", outcomes=[outcome("a", "pass", "w"), *tests[1:]], target="main"))
        == []
    )
    fewer = team.submitter.submit("s", outcomes=tests[1:], target="main")
    assert cautions(team, fewer) == [("fewer_assessed", whole["id"])]
    assert team.second.report(fewer)["cautions"][0]["message"].endswith("3 against 4")
    approves_only_with_a_reason(team, fewer, "fewer_assessed")


def test_mending_a_scanners_findings_is_not_assessing_less(team):
    team.admin.register(scan_sheet(tool="scanner"))
    found = [outcome("a", "fail", name) for name in "xyz"] + PASSES[1:]
    ok(team.first.decide(team.submitter.submit("s", outcomes=found, target="main"), reason="for now"))
    assert cautions(team, team.submitter.submit("s", outcomes=PASSES, target="main")) == []


def test_a_pass_that_the_submitter_states_beside_a_report(team):
    team.admin.register(scan_sheet())
    parts = {"run": json.dumps({"sheet": "s", "outcomes": PASSES[1:]}), "file": "rule,status\na,pass\n"}
    approves_only_with_a_reason(team, ok(team.submitter.post("/v1/runs", files=parts)), "vouched_outcomes")


def test_the_verifier_catches_an_approval_that_leaves_a_caution_out(lite, monkeypatch):
    team = staffed(lite)
    rejected(team, target="deal")
    monkeypatch.setattr(reviews, "cautions_of", lambda *_: ())
    run = ok(team.second.decide(team.submitter.submit(MEMO, CLEAN, target="deal")))
    for result in (team.verify(), period_bundle(team).verify(team)):
        caught(result, run["id"], "cautions")
    team.admin.register(MEMO_SHEET | {"version": "1.1.0"})
    monkeypatch.setattr(transaction, "check_run_command", lambda *_: None)
    run = ok(team.second.decide(team.submitter.submit(f"{MEMO}@1.0.0", CLEAN)))
    caught(run_bundle(team, run).verify(team), "cautions")


def test_the_console_shows_a_caution_and_asks_for_a_reason(team):
    rejected(team, target="deal")
    home = f"/runs/{team.submitter.submit(MEMO, CLEAN, target='deal')['id']}"
    visitor = Visitor(team.url, team.second.token)
    page = visitor.read(f"{home}/review")
    assert ("a forged rent roll" in page, "Every decision on this run needs one" in page) == (True, True)
    signed = visitor.send_form(f"{home}/review", f"{home}/decision", decision="approve", reason="checked again")
    assert "despite this: the earlier run" in words(signed)


def test_a_superseded_run_is_left_out_of_awaiting_unless_it_is_asked_for(team):
    old = team.submitter.submit(MEMO, CLEAN)
    new = team.submitter.submit(MEMO, CLEAN, supersedes=old["id"])
    assert [row["id"] for row in ok(team.first.get("/v1/runs?review=awaiting"))["items"]] == [new["id"]]
    assert old["id"] not in team.first.get("/v1/exports/runs?format=csv&review=awaiting").text
    listed = team.first.verdict("runs", "--review", "awaiting", "--superseded").stdout
    assert (old["id"] in listed, new["id"] in listed) == (True, False)
    assert "superseded (quorum 1)" in team.first.verdict("show", old["id"]).stdout
