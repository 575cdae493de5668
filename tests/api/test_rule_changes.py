"""Changing a sheet's rules is reviewed, and authors can try their drafts."""

import json

import pytest

from api.service import backtests
from ledger.write import transaction
from tests.api.web.visitor import Visitor, words
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.site import ok, refused, sheet_of

SECRET = "Borrower Ltd"


def gate(version, limit=10, label="Amount", **approval):
    rule = {"id": "amount", "label": label, "tier": "high", "expr": f"amount < {limit}"}
    return sheet_of(rule, slug="gate", version=version, approval=approval)


@pytest.fixture
def guarded(lite):
    """A sheet whose changes take two approvers, with one run that passes and one that does not."""
    lite.author = lite.user("author:gate", "approver:gate")
    lite.first, lite.second = lite.user("approver:gate"), lite.user("approver")
    lite.author.register(gate("1.0.0", changes=2))
    lite.runs = [lite.admin.submit("gate", {"amount": amount, "name": SECRET}, target=SECRET) for amount in (5, 987)]
    return lite


def decide(user, version, decision="accept", **fields):
    basis = ok(user.get(f"/v1/sheets/gate@{version}/review"))["basis"]
    return user.post(f"/v1/sheets/gate@{version}/approvals", json={"decision": decision, "basis": basis, **fields})


def accept(site, version):
    return [ok(decide(user, version))["standing"] for user in (site.first, site.second)]


def in_force(site):
    return site.admin.submit("gate", {"amount": 1})["sheet"]["version"]


def test_a_change_takes_no_runs_until_enough_others_have_accepted_it(guarded):
    assert guarded.author.register(gate("1.1.0", 1000))["standing"] == "awaiting"
    refused(guarded.admin.post("/v1/runs", json={"sheet": "gate@1.1.0"}), 409, "awaits review")
    size = guarded.size()
    refused(decide(guarded.author, "1.1.0"), 403, "whoever wrote a version")
    refused(decide(guarded.user("approver", kind="service"), "1.1.0"), 403, "only a person")
    assert guarded.size() == size + 2
    for _ in range(2):
        assert ok(decide(guarded.first, "1.1.0"))["accepted"] == 1
    before = guarded.admin.submit("gate", {"amount": 1})
    assert (before["sheet"]["version"], in_force(guarded)) == ("1.0.0", "1.0.0")
    assert ok(decide(guarded.second, "1.1.0"))["standing"] == "open"
    after = guarded.admin.submit("gate", {"amount": 987})
    assert (after["sheet"]["version"], after["score"]) == ("1.1.0", 100)
    refused(decide(guarded.second, "1.1.0", "reject", reason="late"), 409, "awaits no review")
    assert guarded.author.register(gate("1.2.0", 5))["standing"] == "open"
    for bundle in (run_bundle(guarded, before), run_bundle(guarded, after), period_bundle(guarded, sheet="gate")):
        assert bundle.verify(guarded).exit_code == 0
    assert guarded.verify().exit_code == 0


def test_a_rejection_stands_until_its_maker_accepts(guarded):
    guarded.author.register(gate("1.1.0", 1000))
    third = guarded.user("approver")
    refused(decide(third, "1.1.0", "reject"), 422, "is required")
    ok(decide(third, "1.1.0", "reject", reason="too lax"))
    assert accept(guarded, "1.1.0") == ["rejected", "rejected"]
    ok(guarded.admin.post(f"/v1/principals/{third.id}/erasure", json={"reason": "asked"}))
    assert "too lax" not in guarded.first.get("/v1/sheets/gate@1.1.0/review").text
    assert ok(decide(third, "1.1.0"))["standing"] == "open"
    assert guarded.verify().exit_code == 0


def test_a_patch_of_the_rules_in_force_needs_no_review(guarded):
    assert guarded.author.register(gate("1.0.1", label="The amount", changes=2))["standing"] == "open"
    refused(guarded.author.post("/v1/sheets", json=gate("1.0.2")), 422, "minor bump")


@pytest.mark.parametrize(
    "steps",
    [
        ["1.1.0", "1.1.1"],
        ["2.0.0", "3.0.0"],
        ["0.9.0"],
        ["retire 1.0.0", "1.1.0"],
        ["1.1.0", "retire 1.1.0", "1.2.0"],
    ],
    ids=str,
)
def test_no_order_of_versions_gets_around_the_review(guarded, steps):
    for step in steps:
        if step.startswith("retire"):
            ok(guarded.author.post(f"/v1/sheets/gate@{step.split()[1]}/retirement"))
        else:
            assert guarded.author.register(gate(step, 1000))["needs"] == 2
    refused(guarded.admin.post("/v1/runs", json={"sheet": f"gate@{steps[-1]}"}), 409, "awaits review")
    assert "Awaits review" in Visitor(guarded.url, guarded.first.token).read("/sheets")


def test_old_rules_do_not_come_back_unreviewed(lite):
    lite.admin.register(gate("1.0.0", 1000))
    lite.admin.register(gate("2.0.0", changes=1))
    refused(lite.admin.post("/v1/sheets/gate@2.0.0/retirement"), 409, "gate@1.0.0 back in force")
    for version in ("1.0.0", "2.0.0"):
        ok(lite.admin.post(f"/v1/sheets/gate@{version}/retirement"))
    assert lite.admin.register(gate("1.0.1", 1000))["standing"] == "awaiting"
    refused(lite.admin.post("/v1/runs", json={"sheet": "gate"}), 409, "retired or awaits review")


def test_an_author_cannot_accept_through_a_service_or_a_colleagues_patch(guarded):
    guarded.user("author", kind="service", owner=guarded.first.id).register(gate("1.1.0", 1000))
    guarded.author.register(gate("1.1.1", 1000, "The amount"))
    refused(decide(guarded.first, "1.1.1"), 403, "whoever wrote a version")


def test_a_decision_is_bound_to_both_sides_of_the_diff(guarded):
    for version, limit in (("1.1.0", 20), ("1.2.0", 1000)):
        guarded.author.register(gate(version, limit, changes=2))
    seen = ok(guarded.first.get("/v1/sheets/gate@1.2.0/review"))
    accept(guarded, "1.1.0")
    refused(decide(guarded.first, "1.2.0", basis=seen["basis"]), 409, "read the review again")
    assert (seen["against"], guarded.first.typed().sheet_review("gate@1.2.0").against) == ("1.0.0", "1.1.0")


def test_the_command_line_and_the_console_put_the_diff_and_a_backtest_before_the_reviewer(guarded, tmp_path):
    (file := tmp_path / "gate.json").write_text(json.dumps(gate("1.1.0", 1000)))
    assert "awaits review" in guarded.author.verdict("sheet", "add", file).stdout
    shown = " ".join(guarded.first.verdict("sheet", "accept", "gate@1.1.0").stdout.split())
    assert all(part in shown for part in ("+ amount < 1000", "1 of 2 verdicts would change", "1 of 2 approvers"))
    assert "cannot review it" in Visitor(guarded.url, guarded.author.token).read("/sheets/gate@1.1.0/review")
    console, page = Visitor(guarded.url, guarded.second.token), "/sheets/gate@1.1.0/review"
    assert all(part in console.read(page) for part in ("amount < 1000", "1 of 2 verdicts would change", SECRET))
    assert "is required" in words(console.send_form(page, "/sheets/gate@1.1.0/approvals", decision="reject"), 422)
    assert "It takes runs" in words(console.send_form(page, "/sheets/gate@1.1.0/approvals", decision="accept"))
    assert in_force(guarded) == "1.1.0"


@pytest.mark.parametrize("forgery", ["unaccepted", "by its author"])
def test_the_verifier_holds_history_to_the_review(guarded, monkeypatch, forgery):
    guarded.author.register(gate("1.1.0", 1000))
    monkeypatch.setattr(transaction, "check_registry_event", lambda *_: None)
    monkeypatch.setattr(transaction, "check_run_command", lambda *_: None)
    for user in [guarded.first, guarded.author][: 2 * (forgery == "by its author")]:
        ok(decide(user, "1.1.0"))
    run = guarded.admin.submit("gate@1.1.0", {"amount": 987})
    for result in (run_bundle(guarded, run), period_bundle(guarded, sheet="gate")):
        caught(result.verify(guarded), "whoever wrote" if forgery == "by its author" else "awaits review")
    assert guarded.verify().exit_code == 1


@pytest.mark.parametrize("roles", [["author:gate"], ["author", "submitter"]], ids=str)
def test_an_author_backtests_every_run_and_sees_counts_and_rules_but_no_run(guarded, roles, tmp_path):
    author, draft = guarded.user(*roles), gate("1.1.0", 1)
    answer = author.post("/v1/backtests", json=draft)
    result = ok(answer)
    assert (result["tested"], result["changed_count"], result["changed"]) == (2, 1, [])
    assert result["moves"] == [{"before": "pending", "after": "propolis", "runs": 1}]
    assert result["rules"] == [{"id": "amount", "label": "Amount", "newly_flagged": 1, "no_longer_flagged": 0}]
    (file := tmp_path / "gate.json").write_text(json.dumps(draft))
    page = words(Visitor(guarded.url, author.token).send_form("/draft", "/draft", source=json.dumps(draft)))
    for text in (answer.text, author.verdict("sheet", "backtest", file).stdout, page):
        assert "to counts and rules" in text
        assert not [part for part in (SECRET, *(run["id"] for run in guarded.runs)) if part in text]


def test_a_review_backtests_the_latest_runs_and_says_so(guarded, monkeypatch):
    monkeypatch.setattr(backtests, "REVIEWED_RUNS", 1)
    guarded.author.register(gate("1.1.0", 1000))
    result = guarded.first.typed().sheet_review("gate@1.1.0").backtest
    assert (result.tested, result.narrowed) == (1, [f"to from={guarded.runs[1]['time']}"])


def test_a_narrowed_backtest_says_so(guarded):
    def narrowed(user, **query):
        return ok(user.post("/v1/backtests", json=gate("1.1.0"), params=query))["narrowed"]

    assert narrowed(guarded.first) == []
    assert narrowed(guarded.first, verdict="pending") == ["to verdict=pending"]
    assert narrowed(guarded.user("submitter")) == ["to your own runs"]
    refused(guarded.user("author").post("/v1/backtests", json=gate("1.1.0"), params={"target": SECRET}), 403, "auditor")
    refused(guarded.user("author:other").post("/v1/backtests", json=gate("1.1.0")), 404)
