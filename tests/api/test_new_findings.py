"""Which flags are new since the last approved run, and what became of those that went."""

import json
import subprocess
import sys

import pytest

from tests.api.reporting import RELEASE, SCAN, found, junit, scan, submit
from tests.releasing import Team
from tests.site import ok, sheet_of

KNOWN = found("query(a)")
ELSEWHERE = "file:///builds/2/app/db.py"


@pytest.fixture
def site(lite, tmp_path):
    def gate(data, sheet="scan", user=None):
        (tmp_path / "input.json").write_bytes(data)
        arguments = sheet, tmp_path / "input.json", "--target", "main", "--fail-on", "new"
        return (user or lite.job).verdict("submit", *arguments)

    lite.admin.register(SCAN)
    lite.job, lite.approver, lite.gate = lite.user("submitter"), lite.user("approver"), gate
    return lite


def approved(site, *results):
    run = submit(site.job, scan(*results), sheet="scan", target="main")
    return ok(site.approver.decide(run, reason="known"))


def at(root, *names):
    return [found("query(a)", uri=f"file://{root}/{name}") for name in names]


def printed(code, value):
    return found(code, fingerprints={"v1": value})


CHANGES = {
    "the same": ([KNOWN], [KNOWN], 0),
    "a moved and indented line": ([KNOWN], [found("    query(a)\n", 40)], 0),
    "one of two fixed": ([KNOWN, found("query(b)")], [KNOWN], 0),
    "another checkout": (at("/ci/1", "a/u.py", "b/u.py"), at("/builds/x/2", "a/u.py", "b/u.py"), 0),
    "a checkout with relative paths": ([KNOWN], [found("query(a)", uri=ELSEWHERE)], 0),
    "the tool's fingerprint": ([printed("old", "1")], [printed("reworded", "1")], 0),
    "thousands in one file": ([found(f"q{n}") for n in range(5000)], [found(f"q{n}", 9) for n in range(5000)], 0),
    "the same line twice": ([KNOWN], [KNOWN, found("query(a)", 9)], 1),
    "one for another": ([KNOWN], [found("query(b)")], 1),
    "another fingerprint": ([printed("q", "1")], [printed("q", "2")], 1),
    "a placeholder for a fingerprint": ([printed("q", "requires login")], [printed("r", "requires login")], 1),
    "another port": (
        [KNOWN | {"message": {"text": "open: host:22"}}],
        [KNOWN | {"message": {"text": "open: host:23"}}],
        1,
    ),
    "another file": ([KNOWN], [found("query(a)", uri="lib/db.py")], 1),
    "a namesake in the same checkout": (at("/ci", "a/u.py", "c.py"), at("/ci", "b/u.py", "c.py"), 1),
    "a namesake in another checkout": (at("/ci/1", "a/u.py"), at("/ci/2", "a/u.py", "b/u.py"), 1),
    "a higher tier": ([found("q", rule="N")], [found("q", rule="N", level="error")], 1),
}


def test_only_another_occurrence_or_a_higher_tier_is_new(site):
    for name, (before, after, code) in CHANGES.items():
        approved(site, *before)
        assert site.gate(scan(*after)).exit_code == code, name


def test_real_ruff_output_is_known_again_in_another_checkout_after_lines_moved(site, tmp_path):
    def lint(checkout, source):
        (tmp_path / checkout).mkdir()
        (tmp_path / checkout / "app.py").write_text(source)
        command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F", "--output-format=sarif", "app.py"]
        return subprocess.run(command, cwd=tmp_path / checkout, capture_output=True, check=False).stdout

    known = "import os\nimport os\n"
    site.admin.register(sheet_of({"id": "lint", "reported": True, "match": "*", "tool": "ruff"}))
    ok(site.approver.decide(submit(site.job, lint("first", known), sheet="s", target="main"), reason="known"))
    assert site.gate(lint("second", f"\n\n{known}"), "s").exit_code == 0
    assert site.gate(lint("third", f"import sys\n{known}"), "s").exit_code == 1
    assert site.gate(lint("fourth", ""), "s").exit_code == 0


def test_a_retry_of_a_failed_job_fails_again(site):
    assert [site.gate(scan(KNOWN)).exit_code for _ in range(2)] == [1, 1]
    assert site.gate(scan()).exit_code == 0
    baseline = approved(site, KNOWN)
    assert [site.gate(scan(KNOWN, found("query(b)"))).exit_code for _ in range(2)] == [1, 1]
    assert f"0 new flags since the approved run {baseline['id']}" in site.gate(scan(KNOWN)).stderr
    assert site.gate(scan(KNOWN, invocations=[{"executionSuccessful": False}])).exit_code == 1


def test_the_gate_needs_a_target_before_anything_is_recorded(site):
    size = site.size()
    result = site.job.verdict("submit", "scan", "--fail-on", "new")
    assert (result.exit_code, "--target" in result.stderr, site.size()) == (2, True, size)


def test_a_baseline_that_is_hidden_or_erased_excuses_nothing(site):
    baseline = approved(site, KNOWN)
    stranger = site.gate(scan(KNOWN), user=site.user("submitter"))
    assert (stranger.exit_code, baseline["id"] in stranger.output) == (1, False)
    ok(site.admin.post(f"/v1/runs/{baseline['id']}/erasure", json={"reason": "asked"}))
    assert site.gate(scan(KNOWN)).exit_code == 1


def test_a_miss_that_grows_into_a_higher_tier_is_new(site):
    site.admin.register(sheet_of({"id": "total", "math": {"claim": "billed", "formula": "due", "monetary": True}}))
    small = {"billed": 10_200, "due": 10_000}
    ok(site.approver.decide(site.job.submit("s", small, target="main"), reason="known"))
    assert site.gate(json.dumps(small).encode(), "s").exit_code == 0
    assert site.gate(json.dumps(small | {"billed": 910_000}).encode(), "s").exit_code == 1


def test_a_miss_that_grows_within_its_tier_is_new_and_one_that_shrinks_is_not(site):
    site.admin.register(sheet_of({"id": "total", "math": {"claim": "billed", "formula": "due", "monetary": True}}))
    ok(site.approver.decide(site.job.submit("s", {"billed": 1_200, "due": 1_000}, target="main"), reason="known"))
    bills = (json.dumps({"billed": billed, "due": 1_000}).encode() for billed in (1_200.0, 1_150, 901_000))
    assert [site.gate(bill, "s").exit_code for bill in bills] == [0, 0, 1]
    assert site.verify().exit_code == 0


def session(names):
    """A runner's report with a test for each letter. A capital fails."""
    cases = (f'<testcase name="{name}">{"<failure/>" * name.isupper()}</testcase>' for name in names)
    return f'<testsuite name="pytest">{"".join(cases)}</testsuite>'.encode()


def test_a_known_failure_does_not_hide_the_tests_that_it_kept_from_running(site):
    site.admin.register(RELEASE)
    ok(site.approver.decide(submit(site.job, session("aBcd"), scan(), target="main"), reason="known"))
    cut_off, whole = ("aB", "axyzB", "aBc"), ("aBcd", "aBcx", "acdB", "ab")
    assert [site.gate(session(names), "release").exit_code for names in cut_off + whole] == [1] * 3 + [0] * 4
    assert "2 tests of the approved run" in site.gate(session("aB"), "release").stderr


@pytest.mark.parametrize("kind", ["accepted_risk", "not_an_issue"])
def test_nor_does_a_waived_failure(site, tmp_path, kind):
    team = Team(site, RELEASE)
    run = team.approve(team.send(session("aBc"), sheet="release"))
    team.waive(run, kind)
    for names, code in ("aBc", 0), ("aB", 1):
        (tmp_path / "tests.xml").write_bytes(session(names))
        arguments = "release", tmp_path / "tests.xml", "--target", "shop", "--fail-on", "flag"
        assert team.ci.verdict("submit", *arguments).exit_code == code


STATEMENT = 'def f(db, n):\n    return db.execute(\n        "SELECT * FROM t "\n        "WHERE n = %s" % LIMIT\n    )\n'


@pytest.mark.parametrize("known", [STATEMENT, 'x = 1\nq = ("SELECT * FROM t WHERE n = %s"\n     % LIMIT)\n'])
def test_real_bandit_output_tells_a_changed_statement_from_a_moved_one(site, tmp_path, known):
    def scanned(source):
        (tmp_path / "app.py").write_text(source)
        command = [sys.executable, "-m", "bandit", "-q", "--format=sarif", "app.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).stdout

    site.admin.register(sheet_of({"id": "security", "reported": True, "match": "*", "tool": "bandit"}))
    ok(site.approver.decide(submit(site.job, scanned(known), sheet="s", target="main"), reason="a constant"))
    assert site.gate(scanned(f"y = 2\n\n{known}z = 3\n"), "s").exit_code == 0
    assert site.gate(scanned(known.replace("LIMIT", "n")), "s").exit_code == 1


def fates(site, before, after):
    compared = ok(site.admin.get("/v1/comparisons", params={"before": before["id"], "after": after["id"]}))
    names = ("new", "persisting", "resolved", "no_longer_reported", "lifted", "unverified")
    return {name: [pair["rule"] for pair in compared[name]] for name in names if compared[name]}, compared["delta"]


def test_a_lift_is_shown_as_a_lift_and_earns_no_delta(site):
    before, after = (submit(site.job, scan(KNOWN), sheet="scan") for _ in range(2))
    ok(site.approver.record(after, "B608", "pass", "false positive", subject="app/db.py"))
    assert fates(site, before, after) == ({"lifted": ["B608"]}, {"readiness": None, "score": None})
    assert "Lifted by an approver" in site.admin.verdict("compare", after["id"]).output


def test_only_a_finished_scan_of_the_same_rule_shows_a_finding_gone(site):
    site.admin.register(RELEASE)
    before = submit(site.job, junit("a", "<failure/>"), scan(KNOWN, found("q", rule="N")))
    gone = {"no_longer_reported": ["B608", "other"], "unverified": ["tests"]}
    assert fates(site, before, submit(site.job, junit("b"), scan()))[0] == gone
    switched_off = scan(rules=[{"id": "B608", "defaultConfiguration": {"enabled": False}}])
    assert "B608" in fates(site, before, submit(site.job, switched_off))[0]["unverified"]
    for after in (submit(site.job, junit("b")), submit(site.job, junit("b"), scan(), tool_exit=2)):
        assert fates(site, before, after)[0] == {"unverified": ["tests", "B608", "other"]}
