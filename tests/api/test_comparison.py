"""Comparing runs, a target's history, replay and backtests."""

import copy
import json

import pytest

from tests.site import CLEAN, MEMO, MEMO_SHEET, THIN, ok, refused, sheet_of

RULES = [{"id": "a", "weight": 3, "reported": True}, {"id": "b", "weight": 1, "reported": True}]


@pytest.fixture
def scan(lite):
    lite.admin.register(sheet_of(*RULES))

    def submit(target="site", sheet="s", **statuses):
        outcomes = [{"rule": pair[0], "subject": pair[1], "status": status} for pair, status in statuses.items()]
        return lite.admin.submit(sheet, outcomes=outcomes, target=target)

    return submit


def compared(site, before, after, **query):
    result = ok(
        site.admin.get(
            "/v1/comparisons", params={"after": after["id"], **({"before": before["id"]} if before else {}), **query}
        )
    )
    lists = ("entered", "left", "new", "persisting", "resolved", "unverified")
    return result | {name: [pair["rule"] + pair["subject"] for pair in result[name]] for name in lists}


def stricter(limit):
    sheet = copy.deepcopy(MEMO_SHEET) | {"version": "1.1.0"}
    sheet["eval_spec"]["rules"][5]["expr"]["right"] = limit
    return sheet


def test_the_same_scope_gives_a_delta_and_sorts_the_flags(lite, scan):
    result = compared(lite, scan(a1="fail", a2="fail", b1="pass"), scan(b1="fail", a2="fail", a1="pass"))
    assert (result["comparable"], result["delta"]) == (True, {"readiness": 12.5, "score": -50})
    assert (result["new"], result["persisting"], result["resolved"], result["unverified"]) == (
        ["b1"],
        ["a2"],
        ["a1"],
        [],
    )


@pytest.mark.parametrize("after", [{"a1": "error"}, {"a1": "not_evaluated"}, {"a1": "not_applicable"}, {}])
def test_a_flag_that_was_not_assessed_again_is_not_resolved(lite, scan, after):
    result = compared(lite, scan(a1="fail", a2="pass"), scan(a2="pass", a3="pass", **after))
    assert (result["delta"], result["message"], result["reasons"]) == (
        None,
        "assessment scope changed",
        ["subject_set"],
    )
    assert (result["entered"], result["left"], result["resolved"], result["unverified"]) == (["a3"], ["a1"], [], ["a1"])


def test_a_pass_under_a_changed_rule_is_unverified(lite):
    before = lite.admin.submit(MEMO, THIN)
    lite.admin.register(stricter(1))
    result = compared(lite, before, lite.admin.submit(MEMO, THIN))
    assert (result["reasons"], result["resolved"], result["unverified"]) == (["ruleset"], [], ["dscr_gate"])


def test_a_delta_is_withheld_figure_by_figure(lite, scan):
    result = compared(lite, scan(b1="fail"), scan(b1="pass", a1="error", target="elsewhere"))
    assert (result["comparable"], result["delta"]) == (True, {"readiness": None, "score": None})
    assert "not a ranking" in result["notes"][-1]


def test_one_run_is_compared_with_the_last_of_its_sheet_and_target(lite, scan):
    first = scan(a1="fail")
    refused(lite.admin.get("/v1/comparisons", params={"after": first["id"]}), 404, "no earlier run")
    scan(a1="pass", target="elsewhere"), scan(a1="pass", target=None)
    second = scan(a1="pass")
    ok(lite.admin.record(second, "a", "fail", "it came back", subject="1"))
    assert compared(lite, None, second)["persisting"] == ["a1"]
    then = compared(lite, None, second, at=second["position"])
    assert (then["before"], then["resolved"], then["position"]) == (first["id"], ["a1"], second["position"])
    assert "Persisting flags: 1" in lite.admin.verdict("compare", second["id"]).stdout


def test_a_history_is_split_wherever_the_scope_changes(lite, scan):
    scan(a1="fail"), scan(a1="pass"), scan(a1="pass", a2="pass")
    lite.admin.register(sheet_of(*RULES, version="1.0.1"))
    scan(a1="pass", a2="fail")
    lite.admin.register(sheet_of(*RULES, version="1.1.0"))
    scan(a1="pass", a2="pass")
    segments = ok(lite.admin.get("/v1/history", params={"target": "site"}))["segments"]
    assert [(s["reasons"], len(s["runs"])) for s in segments] == [([], 2), (["subject_set"], 2), (["ruleset"], 1)]
    assert lite.admin.verdict("history", "site").stdout.count("assessment scope changed") == 2


def test_a_replay_shows_the_working_and_the_verdict_after_each_command(lite):
    slipped = CLEAN | {"calculations": [{"name": "DSCR", "result": 1.3}, {"name": "LTV", "result": 0.72}]}
    run = lite.user("submitter", name="The analyst").submit(MEMO, slipped)
    ok(lite.admin.decide(run, reason="a small slip"))
    replay = ok(lite.admin.get(f"/v1/runs/{run['id']}/replay"))
    steps = [
        (step["type"], step["actor_name"], step["verdict"], step["review"], len(step["events"]))
        for step in replay["steps"]
    ]
    assert steps == [
        ("RunSubmitted", "The analyst", "jelly", "awaiting", 9),
        ("ApprovalRecorded", "Administrator", "jelly", "approved", 1),
    ]
    [ltv] = [event for event in replay["steps"][0]["events"] if event.get("rule") == "math_ltv"]
    assert (ltv["values"]["deal.loan"], ltv["band"]) == ("9,000,000", "minor variance")
    assert ltv["arithmetic"].endswith("9,000,000 / 12,000,000 = 0.75")
    assert replay["conclusion"].startswith("Jelly because “LTV math” failed")
    assert lite.admin.verdict("replay", run["id"]).stdout.strip().endswith(replay["conclusion"])


def test_a_backtest_lists_what_would_change_and_appends_nothing(lite, tmp_path):
    submitter = lite.user("submitter")
    honey, erased = submitter.submit(MEMO, CLEAN), submitter.submit(MEMO, CLEAN)
    submitter.submit(MEMO, THIN)
    ok(lite.admin.decide(honey))
    ok(lite.admin.post(f"/v1/runs/{erased['id']}/erasure", json={"reason": "asked"}))
    size = lite.size()
    (tmp_path / "draft.json").write_text(json.dumps(stricter(1.35)))
    result = json.loads(lite.admin.verdict("sheet", "backtest", tmp_path / "draft.json", "--json").stdout)
    [changed] = result["changed"]
    assert (result["tested"], changed["id"], changed["before"], changed["after"]) == (
        2,
        honey["id"],
        "honey",
        "propolis",
    )
    assert [(d["rule"], d["detail"]) for d in changed["differences"]] == [
        ("dscr_gate", "DSCR is 1.3; the rule needs ≥ 1.35")
    ]
    assert result["untested"] == [{"id": erased["id"], "cause": "its inputs were erased"}]
    assert "1 of 2 verdicts would change" in lite.admin.verdict("sheet", "backtest", tmp_path / "draft.json").stdout
    assert lite.size() == size


def test_a_backtest_of_the_same_rules_keeps_what_people_recorded(lite):
    sheet = sheet_of(RULES[0], {"id": "visit", "checklist": True})
    lite.admin.register(sheet)
    run = lite.user("submitter").submit("s", subjects=["1"], outcomes=[{"rule": "a", "subject": "1", "status": "pass"}])
    assert ok(lite.admin.decide(ok(lite.admin.record(run, "visit", "pass"))))["verdict"] == "honey"
    assert ok(lite.admin.post("/v1/backtests", json=sheet))["changed"] == []
    [changed] = ok(lite.admin.post("/v1/backtests", json=sheet | {"approval": {"quorum": 2}}))["changed"]
    assert (changed["after"], changed["differences"]) == ("pending", [])
