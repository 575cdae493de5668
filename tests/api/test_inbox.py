"""The inbox holds the runs on which this person has the next move, and no others."""

import json

import pytest

from projections.summary import RunFilter
from tests.api.test_rule_changes import decide
from tests.api.web.visitor import Visitor
from tests.site import CLEAN, MEMO, MEMO_SHEET, ok, sheet_of


def waiting(user, **query):
    return [row["id"] for row in ok(user.get("/v1/inbox", params=query))["items"]]


@pytest.fixture
def team(lite):
    lite.admin.register(MEMO_SHEET | {"slug": "two", "approval": {"quorum": 2}})
    lite.admin.register(sheet_of({"id": "r", "reported": True}))
    lite.ci, lite.me, lite.peer = lite.user("submitter"), lite.user("approver", "submitter"), lite.user("approver")
    return lite


def test_only_what_this_person_can_still_decide_is_listed(team):
    ci, me, peer = team.ci, team.me, team.peer
    me.submit(MEMO, CLEAN)
    team.user("submitter", kind="service", owner=me.id).submit(MEMO, CLEAN)
    ci.submit(MEMO, CLEAN, authors=[me.id])
    ok(peer.decide(ci.submit(MEMO, CLEAN)))
    ok(me.decide(ci.submit("two", CLEAN)))
    ok(me.decide(ci.submit(MEMO, CLEAN), "escalate", reason="not mine to say"))
    ok(peer.decide(ci.submit(MEMO, CLEAN), "reject", reason="no"))
    ok(me.record(ci.submit("s", outcomes=[{"rule": "r", "status": "fail"}]), "r", "pass", "a false alarm"))
    ok(team.admin.post(f"/v1/runs/{ci.submit(MEMO, CLEAN)['id']}/erasure", json={"reason": "asked"}))
    assert waiting(me) == []

    successor = ci.submit(MEMO, CLEAN, supersedes=ci.submit(MEMO, CLEAN)["id"])
    half = ok(peer.decide(ci.submit("two", CLEAN)))
    escalated = ok(peer.decide(ci.submit(MEMO, CLEAN), "escalate", reason="unsure"))
    withdrawn = ok(me.decide(ok(me.decide(ci.submit(MEMO, CLEAN))), "withdraw", reason="too quick"))
    expected = [withdrawn, escalated, half, successor]
    assert waiting(me) == [run["id"] for run in expected]
    assert (waiting(me, review="escalated"), waiting(me, sheet="two")) == ([escalated["id"]], [half["id"]])
    for run in expected:
        ok(me.decide(run, reason="seen"))
    assert waiting(me) == []


def test_an_approval_that_a_change_undid_waits_again(team):
    run = ok(team.me.decide(team.ci.submit("s", outcomes=[{"rule": "r", "status": "pass"}])))
    ok(team.ci.record(run, "r", "fail", "found later"))
    assert waiting(team.me) == [run["id"]]


def test_a_rejected_run_waits_for_its_submitter_and_once_mended_for_whoever_rejected_it(team):
    def waits():
        return [user for user in (team.ci, team.me, team.peer) if waiting(user)]

    run = ok(team.me.decide(team.ci.submit("s", outcomes=[]), "reject", reason="no result"))
    assert waits() == [team.ci]
    assert run["id"] in Visitor(team.url, team.ci.token).get("/review").text
    run = ok(team.ci.record(run, "r", "pass"))
    assert waits() == [team.me]
    ok(team.me.decide(run, "reject", reason="still not"))
    assert waits() == [team.ci]
    team.ci.submit("s", supersedes=run["id"])
    assert waits() == [team.me, team.peer]


def test_a_sheet_that_allows_it_lists_ones_own_run(team):
    team.admin.register(MEMO_SHEET | {"slug": "solo", "approval": {"allow_self": True}})
    run = team.me.submit("solo", CLEAN)
    assert waiting(team.me) == [run["id"]]


def test_it_takes_a_person_who_approves_that_very_sheet(team):
    _, run = team.ci.submit(MEMO, CLEAN), team.ci.submit("two", CLEAN)
    assert waiting(team.user("approver:tw*", "auditor")) == [run["id"]]
    assert waiting(team.user("auditor")) == waiting(team.user("approver", kind="service")) == []


def test_a_version_of_a_sheet_waits_for_each_approver_but_its_author(team):
    def waits():
        return [user.typed().inbox().sheets for user in (team.admin, team.me, team.peer, outsider)]

    outsider = team.user("approver:other", "auditor")
    for version in ("1.0.0", "1.1.0"):
        team.admin.register(
            sheet_of({"id": "r", "expr": "true"}, slug="gate", version=version, approval={"changes": 2})
        )
    assert waits() == [[], ["gate@1.1.0"], ["gate@1.1.0"], []]
    assert team.me.typed().inbox(RunFilter(sheet=MEMO)).sheets == []
    assert "/sheets/gate@1.1.0/review" in Visitor(team.url, team.me.token).get("/review").text
    hint = team.me.verdict("runs", "--waiting-for-me").stdout.partition("verdict ")[2]
    assert team.me.verdict(*hint.split()).exit_code == 0
    ok(decide(team.me, "1.1.0"))
    assert waits() == [[], [], ["gate@1.1.0"], []]


def test_pages_hold_each_run_once_however_many_are_passed_over(site):
    ci, me = site.user("submitter"), site.user("approver")
    lines = [{"run": {"sheet": MEMO, "document": CLEAN, "authors": [me.id] * (n % 9 > 0)}} for n in range(60)]
    expected = [item["id"] for item in ok(ci.post("/v1/batches", json=lines))["items"][::9]][::-1]
    found, cursor, client = [], None, me.typed()
    for size in (3, 3, 1):
        page = client.inbox(RunFilter(sheet=MEMO), limit=3, cursor=cursor)
        found, cursor = found + [row.id for row in page.items], page.next
        assert len(page.items) == size
    assert (found, cursor) == (expected, None)


def test_the_command_line_and_the_console_show_the_same(team):
    assert team.me.verdict("runs", "--waiting-for-me").stdout == "No runs wait for you.\n"
    team.me.submit(MEMO, CLEAN, target="my-own")
    run = team.ci.submit(MEMO, CLEAN, target="for-me")
    listed = json.loads(team.me.verdict("runs", "--waiting-for-me", "--json").stdout)
    assert [row["id"] for row in listed["items"]] == [run["id"]]
    page = Visitor(team.url, team.me.token).read("/review")
    assert ("Awaiting (1) Escalated (0) Rejected (0)" in page, "for-me" in page, "my-own" in page) == (
        True,
        True,
        False,
    )
