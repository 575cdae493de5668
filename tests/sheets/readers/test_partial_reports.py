"""Reports that are not whole, results that a sheet's author never weighed, and rows that a table would lose."""

import os
import subprocess
import sys

import pytest

from sheets.errors import Invalid
from sheets.readers.reports import Upload, read_reports
from tests.sheets.readers.helpers import (
    drafted,
    outcomes,
    read_report,
    result,
    run,
    sarif,
    sheet_of,
    statuses,
    workbook,
)

ALL = {"id": "all", "match": ["*"], "tier": "low"}
SHEET, FIRST = sheet_of(ALL), sheet_of(ALL, under=1)
CASE = '<testcase classname="c" name="t"/>'
FAILED = '<testcase classname="c" name="u"><failure/></testcase>'


def gap(data, sheet=SHEET, **options):
    return read_report(data.encode() if isinstance(data, str) else data, sheet, **options).files[0].gap


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (f'<testsuite tests="2">{CASE}</testsuite>', "unlisted"),
        ('<testsuite name="s" tests="2"/>', "unlisted"),
        (f'<testsuite tests="1" failures="1">{CASE}</testsuite>', "unlisted"),
        (f'<testsuites errors="1"><testsuite>{CASE}</testsuite></testsuites>', "unlisted"),
        (f'<testsuite name="pytest" tests="9" failures="2">{FAILED}</testsuite>', "unlisted"),
        (
            f'<testsuites tests="2"><testsuite tests="2"/><testsuite tests="0">{CASE * 2}</testsuite></testsuites>',
            "unlisted",
        ),
        (f'<testsuite>{CASE}<testcase time="0"/></testsuite>', "stopped"),
        (f'<testsuite>{CASE}<error message="Disconnected"/></testsuite>', "stopped"),
        ('<testsuite><testcase name="t" status="interrupted"/></testsuite>', "stopped"),
        (f'<testsuite tests="0" failures="0">{CASE}{FAILED}</testsuite>', None),
        (f'<testsuite tests="2" errors="1">{CASE}{FAILED}</testsuite>', None),
        (f'<testsuite tests="2" skipped="1">{CASE}</testsuite>', None),
        (f'<testsuites tests="9"><testsuite name="pytest" tests="9">{CASE}</testsuite></testsuites>', None),
        ('<testsuite tests="2" failures="1"><testcase name="t"><flakyFailure/></testcase></testsuite>', None),
        (f'<testsuite tests="" failures="many">{CASE}</testsuite>', None),
    ],
)
def test_junit_shows_where_it_is_not_whole(xml, cause):
    found = gap(xml)
    assert (found and found.cause) == cause
    assert gap(xml, FIRST) is None


@pytest.mark.parametrize("head", ['<testsuite skipped="1">', '<testsuite disabled="1">', "<testsuite><skipped/>"])
def test_a_skip_that_is_not_listed_is_undecided(head):
    assert set(statuses(f"{head}{CASE}</testsuite>".encode()).values()) == {"pass", "not_evaluated"}


def test_a_status_that_is_not_known_is_no_pass():
    data = b'<testsuite name="s"><testcase name="t" status="hung"/><testcase name="u" status="Passed"/></testsuite>'
    assert statuses(data) == {("s", "t"): "not_evaluated", ("s", "u"): "pass"}


@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1B;"])
def test_colour_codes_are_left_out(escape):
    failure = f"<failure>{escape}[31mred{escape}[0m\x07</failure>"
    xml = f'<testsuite name="s"><testcase name="t">{failure}</testcase></testsuite>'
    assert outcomes(xml.encode())["s", "t"].detail == "red?"


@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        ("raise KeyboardInterrupt", [], "stopped"),
        ("pytest.exit('no database', returncode=0)", [], "stopped"),
        ("pass\nimport missing", [], "stopped"),
        ("pass\nimport missing", ["--continue-on-collection-errors"], "stopped"),
        ("assert 0", [], None),
        ("\n  for n in range(3):\n    with subtests.test(n=n): assert n", [], None),
    ],
)
def test_real_pytest_sessions(tmp_path, body, options, cause):
    source = f"import pytest\ndef test_a(): pass\ndef test_b(subtests): {body}\ndef test_c(): pass\n"
    (tmp_path / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", "-p", "no:cacheprovider", *options]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=False)
    for tool_exit in (None, done.returncode):
        found = gap((tmp_path / "out.xml").read_bytes(), tool_exit=tool_exit)
        assert (found and found.cause) == cause


@pytest.mark.parametrize(
    ("cases", "code", "cause"),
    [(CASE, 0, None), (CASE, 1, "tool_exit"), (FAILED, 1, None), *((FAILED, n, "tool_exit") for n in (2, 137, -9))],
)
def test_an_exit_code_must_be_accounted_for(cases, code, cause):
    found = gap(f'<testsuite name="pytest">{cases}</testsuite>', tool_exit=code)
    assert (found and found.cause) == cause


@pytest.mark.parametrize(
    ("tool", "code", "cause"),
    [("Bandit", 1, None), ("Bandit", 2, "tool_exit"), ("ruff", 2, "tool_exit"), ("x", 2, None)],
)
def test_a_scanners_findings_do_not_account_for_its_code_of_error(tool, code, cause):
    found = gap(sarif(run(result("A"), name=tool)), tool_exit=code)
    assert (found and found.cause) == cause


@pytest.mark.parametrize(
    ("case", "status"),
    [
        ("><Failure/></testcase>", "fail"),
        ("><failed/></testcase>", "fail"),
        (' failures="1"/>', "fail"),
        ("><skip/></testcase>", "not_evaluated"),
        ("><aborted/></testcase>", "not_evaluated"),
        (' ignored="true"/>', "not_evaluated"),
        (' ignored="false" failures="0"><system-out/></testcase>', "pass"),
    ],
)
def test_a_case_that_is_marked_in_another_runners_way_is_no_pass(case, status):
    data = f'<testsuite><testcase classname="c" name="t"{case}</testsuite>'.encode()
    assert [outcome.status for outcome in read_report(data, sheet_of("c")).outcomes] == [status]
    assert [outcome.status for outcome in read_report(data, sheet_of("c", under=1)).outcomes] == ["pass"]


def test_another_tools_findings_do_not_account_for_pytests_code():
    tests, scan = f'<testsuite name="pytest">{CASE}</testsuite>'.encode(), sarif(run(result("A")))
    gaps = [read_reports([Upload(tests), Upload(scan)], SHEET, None, code).files[0].gap for code in (1, 2)]
    assert gaps == [None, ("tool_exit", "exit code 2")]


def test_a_session_of_pytest_without_tests_is_incomplete_and_an_empty_class_is_not():
    assert gap('<testsuites><testsuite name="pytest" tests="0"/></testsuites>') == ("stopped", "pytest ran no tests")
    assert gap('<testsuite name="com.example.BaseTest" tests="0"/>') is None


def test_a_total_of_failed_tests_must_be_listed():
    assert gap(f'<testsuite failed="1">{CASE}</testsuite>').cause == "unlisted"


def noted(**note):
    return {"executionSuccessful": True, "toolExecutionNotifications": [{"message": {"text": "no parser"}} | note]}


@pytest.mark.parametrize(
    ("invocation", "saying"),
    [
        ({"executionSuccessful": False, "exitCodeDescription": "out of memory"}, "out of memory"),
        ({"executionSuccessful": True, "exitSignalName": "SIGKILL"}, "SIGKILL"),
        ({"executionSuccessful": True, "exitSignalNumber": 9}, "signal 9"),
        ({"processStartFailureMessage": "not found"}, "not found"),
        ({"exitCode": 2}, "failed"),
        (noted(level="error"), "no parser"),
        (noted(descriptor={"id": "grave"}), "no parser"),
        (noted(descriptor={"index": 0}), "no parser"),
        (
            noted(descriptor={"id": "other"})
            | {
                "notificationConfigurationOverrides": [
                    {"descriptor": {"id": "other"}, "configuration": {"level": "error"}}
                ]
            },
            "no parser",
        ),
        (noted(descriptor={"id": "grave"}, level="note"), None),
        (noted(descriptor=["odd"]), None),
        ({"executionSuccessful": True, "exitCode": 1}, None),
    ],
)
def test_sarif_shows_where_it_is_not_whole(invocation, saying):
    scan = run(invocations=[invocation])
    scan["tool"]["driver"]["notifications"] = [{"id": "grave", "defaultConfiguration": {"level": "error"}}]
    reading = read_report(sarif(scan), sheet_of("A", tool="lint"))
    if saying:
        assert saying in reading.files[0].gap.message
    assert [outcome.status for outcome in reading.outcomes] == ([] if saying else ["pass"])


def test_silence_is_no_pass_after_a_crash_or_a_scan_of_nothing():
    sheet = sheet_of("A", tool="lint")
    assert read_report(sarif(run()), sheet, tool_exit=2).outcomes == []
    assert read_report(sarif(run(properties={"metrics": {"_totals": {"loc": 0}}})), sheet).outcomes == []


@pytest.mark.parametrize(
    ("level", "severity", "tier"),
    [
        (None, None, "mid"),
        ("note", None, "low"),
        ("error", None, "high"),
        ("note", "9.8", "high"),
        (None, 7, "high"),
        (None, "3.9", "low"),
        ("error", "3.9", "high"),
        ("note", 4.0, "mid"),
        (None, "CRITICAL", "high"),
        (None, [], "mid"),
    ],
)
def test_a_catch_all_and_a_draft_keep_the_tools_tier(level, severity, tier):
    rules = [{"id": "X", "properties": {"security-severity": severity}}]
    data = sarif(run(result("X", "a.py", level=level), rules=rules))
    assert outcomes(data, SHEET)["all", "X: a.py"].tier == tier
    assert drafted(data).by_id["X"].tier == tier
    for weighed in (FIRST, sheet_of(ALL | {"match": ["X*"]}), sheet_of(ALL | {"match": ["*", "X"]})):
        assert outcomes(data, weighed)["all", "X: a.py"].tier == "low"


def xccdf(**results):
    found = "".join(
        f'<rule-result idref="{rule}" severity="high">{body}</rule-result>' for rule, body in results.items()
    )
    return f'<TestResult xmlns="http://checklists.nist.gov/xccdf/1.2">{found}</TestResult>'.encode()


def test_a_rule_that_the_profile_left_out_is_not_drafted_and_clears_nothing():
    data = xccdf(a="<result>pass</result>", b1="<result>notselected</result>")
    assert [rule.id for rule in drafted(data).rules] == ["a", "other-results"]
    assert statuses(data, sheet_of("a", "b1"))["b1", ""] == "not_evaluated"
    assert (
        statuses(data, sheet_of("a"))
        == statuses(data, sheet_of("a", {"id": "b", "match": "b*"}))
        == {("a", ""): "pass"}
    )


def test_an_override_leaves_the_failure_standing_at_its_severity():
    override = "<override><old-result>fail</old-result><new-result>pass</new-result><remark>fine</remark></override>"
    found = outcomes(xccdf(a=f"<result>pass</result>{override}"), SHEET)["all", "a"]
    assert (found.status, found.tier, found.detail) == ("fail", "high", "(overridden) fine")


@pytest.mark.parametrize(
    "rows",
    [
        'rule,subject,status,detail\na,x,pass,"\nb,y,fail,"\n',
        'subject,rule,status\n",a,fail\n",b,pass\n',
        'rule;status;detail\r\na;pass;"see\r\nb;Failed;the 5"\r\n',
    ],
)
def test_a_stray_quotation_mark_does_not_swallow_a_row(rows):
    with pytest.raises(Invalid, match="quotation mark joins"):
        statuses(rows.encode(), SHEET)
    assert set(statuses(rows.encode(), FIRST).values()) == {"pass"}


def test_a_detail_may_still_take_several_lines():
    assert statuses(b'rule,status,detail\na,fail,"first, then\nok, second"\n', SHEET) == {("all", "a"): "fail"}


@pytest.mark.parametrize(
    ("other", "refused"),
    [
        ([["Control", "Status"], ["b", "fail"]], True),
        ([["fail", "AC-2"]], True),
        ([["Rule", "Result"], ["b", "Non-compliant"]], True),
        ([["Passed", 10], ["Failed", 0]], False),
        ([["pass", "The control is met"], ["fail", "It is not met"]], False),
        ([["Rule", "Description"], ["a", "Accounts"]], False),
    ],
)
def test_another_worksheet_is_passed_over_only_if_it_holds_no_results(other, refused):
    data = workbook(results=[["rule", "status"], ["a", "pass"]], other=other)
    if refused:
        with pytest.raises(Invalid, match="worksheet 'other'"):
            statuses(data, SHEET)
    else:
        assert statuses(data, SHEET) == {("all", "a"): "pass"}


def together(sheet, *reports):
    reading = read_reports([Upload(data, f"{n}.file") for n, data in enumerate(reports)], sheet)
    return {(outcome.rule, outcome.subject): outcome.status for outcome in reading.outcomes}


def test_a_rule_that_names_its_tool_waits_for_it_and_takes_no_other_tools_results():
    tests = f'<testsuite name="pytest">{CASE}</testsuite>'.encode()
    sheet = sheet_of(
        {"id": "tests", "match": "*", "tool": "pytest"},
        {"id": "lint", "match": "*", "tool": "Lint"},
        {"id": "scan", "match": "*", "tool": "scan", "optional": True},
    )
    assert together(sheet, tests) == {("tests", "c: t"): "pass"}
    assert together(sheet, sarif(run()), sarif(run(result("A", "a.py"), name="scan"))) == {
        ("lint", ""): "pass",
        ("scan", "A: a.py"): "fail",
    }
    with pytest.raises(Invalid, match=r"'1.file'.*this report's tool is 'third'"):
        together(sheet, tests, sarif(run(result("A"), name="third")))


def test_one_draft_takes_several_tools_even_where_they_share_an_id():
    reports = sarif(run(result("A", "a.py"))), sarif(run(result("A", "b.py"), name="scan")), sarif(run(name="quiet"))
    sheet = drafted(*reports, f"<testsuite>{CASE}</testsuite>".encode())
    assert {rule.id: rule.tool for rule in sheet.rules} == {
        "A": "lint", "A-scan": "scan", "c": "junit", "scan-finished": "quiet", "other-results": None,
    }  # fmt: skip
    assert together(sheet, *reports[1:]) == {
        ("A-scan", "A: b.py"): "fail",
        ("scan-finished", ""): "pass",
        ("other-results", ""): "not_applicable",
    }


def test_a_tables_severity_is_kept_by_a_catch_all_and_a_draft():
    data = b"rule,status,Severity\na,fail,Critical\nb,fail,whatever\n"
    assert [outcome.tier for outcome in outcomes(data, SHEET).values()] == ["high", "low"]
    assert [rule.tier for rule in drafted(data).rules[:2]] == ["high", "mid"]


@pytest.mark.parametrize(
    "data", [b"rule,status,Result\na,success,FAILED\n", b'{"rule": "a", "status": "ok", "outcome": "fail"}\n' * 2]
)
def test_a_status_that_only_says_that_the_check_ran_is_no_pass(data):
    with pytest.raises(Invalid, match=r"has the status .* and the result"):
        read_report(data, SHEET)
    assert [outcome.status for outcome in read_report(data, FIRST).outcomes] == ["pass"]


def test_a_result_that_is_a_measurement_is_ignored():
    data = b'{"rule": "a", "status": "ok", "result": {"ms": 3}}\n{"rule": "b", "status": "ok", "result": "none found"}'
    assert [outcome.status for outcome in read_report(data, SHEET).outcomes] == ["pass", "pass"]
