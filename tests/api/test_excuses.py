"""What a tool's report left open is an approver's to excuse, on the record."""

import json

import pytest

from ledger.commands import reviews
from ledger.commands.requests import OutcomesRequest
from ledger.domain.access import authenticate
from ledger.write import transaction
from sheets.outcomes import Reported
from tests.api.web.visitor import Visitor
from tests.projections.evidence.forging import caught, run_bundle
from tests.projections.exports.helpers import PASSES, scan_sheet
from tests.site import ok, refused

LEFT_OPEN = {
    "a skip": "b,t,skipped,",
    "an error": "b,t,error,",
    "an inference": "b,t,pass,inferred",
    "an absent rule": "a,u,pass,",
}


@pytest.fixture
def team(lite):
    lite.admin.register(scan_sheet())
    lite.submitter, lite.approver = lite.user("submitter"), lite.user("approver")
    return lite


def submit_table(team, row):
    table = f"rule,subject,status,evidence\na,t,pass,\n{row}\n"
    return ok(team.submitter.post("/v1/runs", files={"run": json.dumps({"sheet": "s"}), "file": table}))


@pytest.mark.parametrize("status", ["pass", "not_applicable"])
@pytest.mark.parametrize("left", LEFT_OPEN)
def test_only_an_approver_excuses_and_it_is_a_correction_with_a_reason(team, left, status):
    run = submit_table(team, LEFT_OPEN[left])
    refused(team.submitter.record(run, "b", status, "trust me", subject="t"), 403, "excuse")
    refused(team.approver.record(run, "b", status, subject="t"), 422, "reason")
    refused(team.approver.record(run, "b", status, "why", subject="t", evidence="inferred", detail="x"), 422, "direct")
    run = ok(team.approver.record(run, "b", status, "skipped on purpose", subject="t"))
    assert [(c["after"], c["reason"], c["actor"]) for c in run["corrections"]] == [
        (status, "skipped on purpose", team.approver.id)
    ]
    refused(team.approver.decide(run), 422, "reason")
    assert ok(team.approver.decide(run, reason="seen"))["verdict"] == "honey"
    items = ok(team.admin.get("/v1/exceptions"))["items"]
    assert [item["detail"][:20] for item in items if item["kind"] == "correction"] == ["excused rule b for t"]
    assert "excused by an approver" in team.approver.verdict("replay", run["id"]).stdout
    assert run_bundle(team, run).verify(team).exit_code == 0


def test_a_submitter_cannot_get_there_in_steps(team):
    run = submit_table(team, "b,t,error,")
    refused(team.submitter.record(run, "b", "not_evaluated", subject="t"), 403, "excuse")
    ok(team.submitter.record(run, "b", "fail", subject="t"))
    refused(team.submitter.record(run, "b", "pass", "mended", subject="t"), 403, "lift")
    run = submit_table(team, "b,t,n/a,")
    refused(team.submitter.record(run, "b", "pass", "it applies", subject="t"), 403, "excuse")
    run = submit_table(team, "b,t,pass,")
    ok(team.submitter.record(run, "b", "not_evaluated", "in doubt", subject="t"))
    refused(team.submitter.record(run, "b", "pass", subject="t"), 403, "excuse")


def test_the_console_excuses_and_says_who_decided(team):
    home, visitor = f"/runs/{submit_table(team, 'b,t,skipped,')['id']}", Visitor(team.url, team.approver.token)
    assert "Excusing it needs a note" in visitor.read(f"{home}/review")
    visitor.send_form(f"{home}/review", f"{home}/outcomes", note="on purpose", **{"outcome:b/t": "pass"})
    assert "Rule a A tool Clear Rule b An approver Clear" in visitor.read(home)
    assert "granted by Administrator" in visitor.read(f"{home}/timeline")
    assert "Rule a The submitter" in visitor.read(f"/runs/{team.submitter.submit('s', outcomes=PASSES)['id']}")


def test_a_run_without_a_report_still_takes_its_submitters_later_outcomes(team):
    run = ok(team.submitter.record(team.submitter.submit("s", outcomes=PASSES[:1]), "b", "pass"))
    assert (run["score"], run["corrections"]) == (100, [])


def test_the_verifier_catches_an_excuse_that_is_not_marked(team, monkeypatch):
    run = submit_table(team, "b,t,skipped,")
    monkeypatch.setattr(transaction, "check_run_command", lambda *_: None)
    monkeypatch.setattr(reviews, "is_excuse", lambda *_: False)
    assert ok(team.approver.record(run, "b", "pass", subject="t"))["corrections"] == []
    caught(run_bundle(team, run).verify(team), "excuse")


def test_a_clean_run_of_a_drafted_sheet_needs_no_reason(team, tmp_path):
    (report := tmp_path / "r.xml").write_text('<testsuite tests="1"><testcase classname="t" name="a"/></testsuite>')
    ok(team.admin.post("/v1/sheets", content=team.admin.verdict("sheet", "init", report, "--slug", "d").stdout))
    run = json.loads(team.submitter.verdict("submit", "d", report, "--json").stdout)
    assert run["rules"]["not_applicable"] == 1
    assert ok(team.approver.decide(run))["verdict"] == "honey"


def test_two_identical_outcomes_in_one_commit_are_no_correction(team):
    run = team.submitter.submit("s", outcomes=PASSES[:1])
    caller = authenticate(team.ledger.view().registry, team.submitter.token, team.ledger.now())
    request = OutcomesRequest([Reported("b", status="pass", detail="checked")], reason="late")
    team.ledger.commit([reviews.record_outcomes(caller, run["id"], request) for _ in range(2)])
    assert (team.size(), team.submitter.report(run)["corrections"]) == (run["position"] + 1, [])
