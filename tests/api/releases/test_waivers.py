"""What a waiver covers, who may grant one, and how it ends."""

import json
from datetime import timedelta

import pytest

from sheets import limits
from tests.releasing import INJECTION, SECRET, Team, release_sheet, scan
from tests.site import MEMO, THIN, ok, refused, sheet_of

KINDS = ["not_an_issue", "accepted_risk"]


def gets_through(run):
    return all(finding["accepted"] for finding in run["findings"])


def test_a_false_positive_is_excused_in_later_runs_which_can_be_honey(site):
    team = Team(site)
    first = team.build("q(a)")
    waiver = ok(team.ask(first), 201)
    assert (waiver["state"], team.build("q(a)")["verdict"]) == ("requested", "jelly")
    assert ok(team.decide(waiver))["state"] == "in_force"
    assert team.ci.report(first)["verdict"] == "jelly"
    later = team.build(("x", "other.py", "sql"), "q(a)")
    assert [finding["subject"] for finding in later["findings"]] == ["other.py"]
    later = team.build("q(a)")
    [change] = later["corrections"]
    assert (change["before"], change["after"], change["waiver"], change["name"]) == (
        "fail",
        "pass",
        waiver["id"],
        "Ann",
    )
    refused(team.bob.decide(later), 422, "reason")
    assert team.approve(later)["verdict"] == "honey"
    assert site.verify().exit_code == 0


def test_an_accepted_risk_changes_no_figure_and_is_shown_while_in_force(team):
    first, second = team.build("q(a)"), team.build("q(a)")
    waiver = team.waive(first, "accepted_risk")
    for run in (first, second, team.build("q(a)")):
        now = team.ci.report(run)
        assert (now["verdict"], now["score"], now["corrections"]) == ("jelly", first["score"], [])
        assert (now["findings"][0]["accepted"], now["findings"][0]["waiver"]["id"]) == (True, waiver["id"])
    granted = team.site.size()
    assert team.ci.report(first, at=first["position"])["findings"][0]["waiver"] is None
    team.site.shift = timedelta(days=31)
    assert not gets_through(team.ci.report(first)) and gets_through(team.ci.report(first, at=granted))
    assert "expired" in team.ci.verdict("show", first["id"]).stdout


@pytest.mark.parametrize("kind", KINDS)
def test_it_covers_that_sheet_target_and_finding_only(team, kind):
    team.admin.register(release_sheet(slug="other"))
    team.waive(team.build("q(a)", "q(b)"), kind)
    assert gets_through(team.build("q(b)", "q(a)")) and gets_through(team.build("q(b)"))
    others = {
        "another occurrence": team.build("q(a)", "q(c)"),
        "the same code once more": team.build("q(a)", "q(a)"),
        "another file": team.build(("q(a)", "lib/app.py")),
        "another rule": team.build(("q(a)", "app.py", "secret")),
        "another target": team.build("q(a)", target="bank"),
        "no target": team.build("q(a)", target=None),
        "another sheet": team.build("q(a)", sheet="other"),
    }
    assert [name for name, run in others.items() if gets_through(run)] == []


@pytest.mark.parametrize("kind", KINDS)
def test_it_outlasts_other_changes_to_the_sheet_but_not_one_to_its_rule(team, kind):
    team.waive(team.build("q(a)"), kind)
    team.admin.register(release_sheet(INJECTION | {"label": "New"}, SECRET | {"tier": "low"}, version="1.1.0"))
    assert gets_through(team.build("q(a)"))
    team.admin.register(release_sheet(INJECTION | {"tier": "low"}, SECRET, version="1.2.0"))
    assert not gets_through(team.build("q(a)"))


def test_a_larger_miss_of_a_higher_tier_is_not_accepted(team):
    team.admin.register(sheet_of({"id": "sum", "math": {"claim": "total", "formula": "a + b"}}, slug="bill"))

    def bill(total):
        return team.ci.submit("bill", {"a": 50, "b": 50, "total": total}, target="acme")

    refused(team.ask(small := bill(101.5)), 422, "accepted_risk")
    team.waive(small, "accepted_risk")
    assert gets_through(bill(101.5)) and not gets_through(bill(900))


@pytest.mark.parametrize("kind", KINDS)
def test_it_follows_a_file_into_another_checkout_folder_and_no_copy_of_it(team, kind):
    team.waive(team.build(("q(a)", "file:///ci/1/app.py")), kind)
    assert gets_through(team.build(("q(a)", "file:///ci/2/app.py")))
    assert not gets_through(team.build(("q(b)", "file:///ci/2/app.py")))
    copied = team.build(("q(a)", "file:///ci/1/app.py"), ("q(a)", "file:///ci/1/lib/app.py"))
    assert [finding["subject"] for finding in copied["findings"] if not finding["accepted"]] == ["/ci/1/lib/app.py"]
    assert team.site.verify().exit_code == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_report_that_is_added_later_is_covered_alike(team, kind):
    def add(run, *results):
        return ok(team.ci.post(f"/v1/runs/{run['id']}/reports", files={"file": scan(*results)}))

    team.waive(team.build("q(a)"), kind)
    run = add(add(team.build(), "q(a)"), "q(a)")
    assert gets_through(run)
    assert not gets_through(run := add(run, "q(b)")) and not gets_through(add(run, "q(a)"))
    assert team.site.verify().exit_code == 0


def test_a_skip_on_purpose_is_excused_as_not_applicable_and_a_failure_of_that_test_is_not(team):
    team.admin.register(sheet_of({"id": "t", "reported": True}, slug="tests"))

    def tests(mark, totals=""):
        cases = f'<testcase classname="t" name="a"/><testcase classname="t" name="b">{mark}</testcase>'
        return team.send(f"<testsuite {totals}>{cases}</testsuite>", sheet="tests")

    refused(team.ask(skipped := tests("<skipped/>"), "accepted_risk"), 422, "not_an_issue")
    team.waive(skipped)
    later = tests("<skipped/>")
    assert (later["corrections"][0]["after"], team.approve(later)["verdict"]) == ("not_applicable", "honey")
    assert tests("<failure/>")["verdict"] == "jelly"
    assert tests('<skipped message="could not import db"/>')["corrections"] == []
    assert team.site.verify().exit_code == 0
    refused(team.ask(tests("", 'tests="5" skipped="3"')), 422, "named skip")


def test_without_a_target_only_the_run_itself_can_be_covered(team):
    run = team.ci.submit(MEMO, THIN)
    team.waive(run, "accepted_risk")
    assert gets_through(team.ci.report(run)) and not gets_through(team.ci.submit(MEMO, THIN))
    refused(team.ask(team.build("q(a)", target=None)), 422, "no target")


def test_it_takes_the_quorum_of_people_other_than_its_requester_and_the_runs_submitters(lite):
    team = Team(lite, release_sheet(approval={"quorum": 2}))
    owner, robot = lite.user("approver"), lite.user("approver", kind="service")
    helper = lite.user("auditor", kind="service", owner=owner.id)
    waiver = ok(team.ask(team.build("q(a)", by=team.ann), by=helper))
    size = lite.size()
    for person, cause in ((owner, "requested"), (team.ann, "submitted"), (robot, "person"), (team.ci, "approver")):
        refused(team.decide(waiver, person), 403, cause)
    assert lite.size() == size
    assert ok(team.decide(waiver, team.bob))["state"] == "requested"
    refused(team.decide(waiver, team.bob), 409, "already")
    assert not gets_through(team.build("q(a)"))
    assert ok(team.decide(waiver, team.admin))["state"] == "in_force"
    assert gets_through(team.build("q(a)"))


def test_an_older_version_is_no_way_round_a_raised_quorum(team):
    team.waive(old := team.build("q(a)"))
    team.admin.register(release_sheet(version="1.1.0", approval={"quorum": 2}))
    assert not gets_through(team.build("q(a)"))
    assert team.waive(old)["state"] == "requested"


@pytest.mark.parametrize("kind", KINDS)
def test_a_grant_does_not_count_for_its_granters_own_work_until_another_adds_theirs(team, kind):
    waiver = team.waive(team.build("q(a)"), kind)
    assert not gets_through(team.build("q(a)", by=team.ann))
    assert not gets_through(team.build("q(a)", authors=[team.ann.id]))
    ok(team.decide(waiver, team.bob))
    assert gets_through(team.build("q(a)", authors=[team.ann.id]))


@pytest.mark.parametrize("kind", KINDS)
def test_it_ends_by_rejection_revocation_or_expiry(team, kind):
    run = team.build("q(a)")
    rejected = ok(team.ask(run, kind))
    refused(team.decide(rejected, decision="reject"), 422, "reason")
    assert ok(team.decide(rejected, decision="reject", reason="it is real"))["state"] == "rejected"
    refused(team.decide(rejected, team.bob), 409, "rejected")
    revoked = team.waive(run, kind)
    refused(team.decide(revoked, team.bob, "reject", "no"), 409, "revoke")
    refused(team.revoke(revoked, team.site.user("auditor")), 403, "approver")
    assert ok(team.revoke(revoked, team.ci))["state"] == "revoked"
    refused(team.revoke(revoked), 409, "already")
    assert not gets_through(team.build("q(a)"))
    late, _ = ok(team.ask(run, kind)), team.waive(run, kind)
    team.site.shift = timedelta(days=29)
    assert gets_through(team.build("q(a)"))
    team.site.shift = timedelta(days=31)
    assert not gets_through(team.build("q(a)"))
    refused(team.decide(late), 409, "expired")
    assert team.site.verify().exit_code == 0


def test_a_request_is_refused_with_its_cause(team):
    run, size = team.build("q(a)"), team.site.size()
    faults = {
        "year": {"expires": "367d"},
        "past": {"expires": "2020-01-01"},
        "date": {"expires": "soon"},
        "why": {"reason": " "},
        "did you mean": {"rule": "sqll"},
        "app.py": {"subject": "ap.py"},
        "no flag": {"rule": "secret", "subject": ""},
    }
    for cause, fields in faults.items():
        refused(team.ask(run, **fields), 422, cause)
    assert team.site.size() == size
    assert ok(team.ask(run, expires="365d"))["state"] == "requested"


def test_a_waiver_does_not_exist_for_those_who_may_not_read_its_run(team):
    waiver = ok(team.ask(run := team.build("q(a)"), by=team.bob))
    assert ok(team.ci.get("/v1/waivers"))["total"] == 1
    for stranger in (team.site.user("submitter"), team.site.user("approver:other-*", "gate")):
        assert ok(stranger.get("/v1/waivers"))["total"] == 0
        refused(stranger.get(f"/v1/waivers/{waiver['id']}"), 404)
        refused(team.revoke(waiver, stranger), 404)
        refused(team.ask(run, by=stranger), 404)
    refused(team.decide(waiver, stranger), 404)
    refused(team.decide(waiver, team.site.user("approver:other-*", "auditor")), 403, "for sheet s")


def test_the_register_puts_requests_and_what_expires_soon_first(team):
    run = team.build("q(a)")
    ended, far, soon = (team.waive(run, expires=days) for days in ("5d", "300d", "10d"))
    asked = ok(team.ask(run, expires="200d"))
    ok(team.revoke(ended))

    def listed(*options):
        page = json.loads(team.bob.verdict("waiver", "list", "--json", *options).stdout)
        return [waiver["id"] for waiver in page["items"]]

    assert listed() == [asked["id"], soon["id"], far["id"], ended["id"]]
    assert listed("--expires-by", "30d") == listed("--limit", 1, "--cursor", 1) == [soon["id"]]
    assert listed("--state", "expired", "--at", "2999-01-01") == [asked["id"], soon["id"], far["id"]]
    assert team.bob.verdict("waiver", "list").stdout.count("expires soon") == 1


def test_a_retry_repeats_the_first_answer(team):
    team.waive(team.build("q(a)"))
    parts = {"run": json.dumps({"sheet": "s", "target": "shop"}), "file": scan("q(a)")}
    first, again = (ok(team.ci.post("/v1/runs", files=parts, headers={"idempotency-key": "k"})) for _ in range(2))
    assert first == again and first["findings"] == []


def test_outcomes_that_a_submitter_states_are_covered_in_batches_and_later_too(team):
    flag = {"rule": "sql", "subject": "app.py", "status": "fail"}
    run = {"sheet": "s", "target": "shop", "outcomes": [flag]}
    team.waive(ok(team.ci.post("/v1/runs", json=run)))
    [item] = ok(team.ci.post("/v1/batches", json={"run": run}))["items"]
    assert (item["verdict"], team.ci.report(item)["findings"]) == ("pending", [])
    assert ok(team.ci.record(team.ci.submit("s", target="shop"), "sql", "fail", subject="app.py"))["findings"] == []
    raised = ok(team.bob.record(item, "sql", "fail", "real after all", subject="app.py"))
    assert not gets_through(raised) and not gets_through(team.build("q(a)"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("as_table", [False, True])
def test_what_a_submitter_or_a_table_states_is_known_by_its_subject_and_words(team, kind, as_table):
    def state(subject, detail):
        if as_table:
            return team.send(f"rule,subject,status,detail\nsql,{subject},fail,{detail}\nsecret,,pass,\n")
        flag = {"rule": "sql", "subject": subject, "status": "fail", "detail": detail}
        return team.ci.submit("s", target="shop", outcomes=[flag])

    team.waive(state("/shop/login", "in a comment"), kind)
    assert gets_through(team.ci.report(state("/shop/login", "in a comment")))
    assert not gets_through(state("/shop/login", "in the password"))
    assert not gets_through(state("/admin/login", "in a comment"))
    assert team.site.verify().exit_code == 0


def test_an_approvers_own_flag_is_not_accepted_by_a_waiver_from_another_run(team):
    team.waive(team.build("q(a)"), "accepted_risk")
    raised = ok(team.bob.record(team.build("q(a)"), "sql", "fail", "seen", subject="app.py", detail="exploited today"))
    assert not gets_through(raised)
    team.waive(raised, "accepted_risk")
    assert gets_through(team.ci.report(raised))


def test_the_inbox_counts_the_requests_that_a_person_could_grant(team):
    waiver = ok(team.ask(team.build("q(a)"), by=team.ann))
    assert [ok(user.get("/v1/inbox"))["waivers"] for user in (team.bob, team.ann, team.ci)] == [1, 0, 0]
    assert "waivers that wait for you: 1" in team.bob.verdict("runs", "--waiting-for-me").stdout
    ok(team.decide(waiver, team.bob))
    assert ok(team.admin.get("/v1/inbox"))["waivers"] == 0


def test_a_comparison_shows_an_excuse_as_a_lift(team):
    team.waive(first := team.build("q(a)"))
    compared = ok(team.bob.get("/v1/comparisons", params={"before": first["id"], "after": team.build("q(a)")["id"]}))
    assert (len(compared["lifted"]), compared["resolved"], compared["no_longer_reported"]) == (1, [], [])


def test_a_superseding_run_uses_waivers_too(team):
    team.waive(first := team.build("q(a)"))
    assert team.approve(team.build("q(a)", supersedes=first["id"]))["verdict"] == "honey"
    assert team.site.verify().exit_code == 0


def test_a_backtest_keeps_an_excuse_unless_the_draft_changes_its_rule(team):
    team.waive(team.build("q(a)"))
    team.approve(team.build("q(a)"))

    def changed(*rules):
        found = ok(team.admin.post("/v1/backtests", json=release_sheet(*rules, version="1.1.0")))
        return [(run["before"], run["after"]) for run in found["changed"]]

    assert changed(INJECTION, SECRET | {"tier": "low"}) == []
    assert changed(INJECTION | {"tier": "low"}, SECRET) == [("honey", "jelly")]


def test_an_excuse_is_recorded_in_a_run_that_is_at_its_limit_of_text(team, monkeypatch):
    team.waive(first := team.build("q(a)"))
    monkeypatch.setattr(limits, "RUN_TEXT_BYTES", team.site.ledger.view().run(first["id"]).volume)
    assert team.build("q(a)")["findings"] == []
