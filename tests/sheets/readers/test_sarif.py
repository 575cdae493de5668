import subprocess
import sys

import pytest

from sheets.errors import Invalid
from tests.sheets.readers.helpers import drafted, outcomes, result, run, sarif, sheet_of, statuses

LINT = sheet_of("A", "B", tool="Lint")


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ({}, "fail"),
        ({"level": "error"}, "fail"),
        ({"level": "none"}, "fail"),
        ({"kind": "pass"}, "pass"),
        ({"kind": "notApplicable"}, "not_applicable"),
        ({"kind": "informational"}, "not_applicable"),
        ({"kind": "open"}, "not_evaluated"),
        ({"kind": "review"}, "not_evaluated"),
    ],
)
def test_kind_gives_the_status_and_level_does_not(more, status):
    assert statuses(sarif(run(result("A", **more)))) == {("A", ""): status}


@pytest.mark.parametrize(
    ("uri", "subject"),
    [
        ("./src/../src//a%20b.py", "src/a b.py"),
        ("src\\a.py", "src/a.py"),
        ("file:///repo/a.py#L4", "/repo/a.py"),
        ("file:///c:/repo/a.py", "C:/repo/a.py"),
        ("https://example.org/a/?q=%20", "https://example.org/a/?q=%20"),
        ("a%0Ab.py", "a\\u000ab.py"),
    ],
)
def test_the_subject_is_the_normalised_path(uri, subject):
    assert statuses(sarif(run(result("A", uri)))) == {("A", subject): "fail"}


def test_a_path_comes_from_the_artifact_list_and_its_relative_bases():
    found = result("A", locations=[{"physicalLocation": {"artifactLocation": {"index": 0}}}])
    bases = {"SRC": {"uri": "src/", "uriBaseId": "ROOT"}, "ROOT": {"uri": "file:///checkout/"}}
    log = sarif(run(found, artifacts=[{"location": {"uri": "a.py", "uriBaseId": "SRC"}}], originalUriBaseIds=bases))
    assert statuses(log) == {("A", "src/a.py"): "fail"}


@pytest.mark.parametrize(
    ("reference", "rule"),
    [
        ({"ruleIndex": 1}, "B"),
        ({"rule": {"id": "B"}}, "B"),
        ({"ruleId": "B/md5", "ruleIndex": 1}, "B"),
        ({"rule": {"index": 0, "toolComponent": {"index": 0}}}, "X"),
        ({}, "(no rule id)"),
    ],
)
def test_a_result_finds_its_rule(reference, rule):
    scan = run(result(None, **reference), rules=[{"id": "A"}, {"id": "B"}])
    scan["tool"]["extensions"] = [{"name": "pack", "rules": [{"id": "X"}]}]
    assert [pair for pair, status in statuses(sarif(scan)).items() if status == "fail"] == [(rule, "")]


def test_a_suppressed_result_stays_a_failure_and_says_so():
    found = outcomes(sarif(run(result("A", "a.py", suppressions=[{"kind": "inSource"}]))))["A", "a.py"]
    assert (found.status, found.detail) == ("fail", "(suppressed) line 7: found")


def test_a_message_is_filled_in_from_its_rule():
    rules = [{"id": "A", "messageStrings": {"m": {"text": "{0} is unused"}}}]
    log = sarif(run(result("A", message={"id": "m", "arguments": ["x"]}), rules=rules))
    assert outcomes(log)["A", ""].detail == "x is unused"


def test_a_result_that_is_absent_since_the_baseline_is_not_a_failure():
    assert statuses(sarif(run(result("A", "a.py", baselineState="absent"))), LINT)["A", ""] == "pass"


def test_silence_is_one_direct_pass_for_a_rule_without_results():
    found = outcomes(sarif(run(result("A", "a.py")), run(result("A", "b.py"))), LINT)
    assert {pair: (each.status, each.evidence) for pair, each in found.items()} == {
        ("A", "a.py"): ("fail", "direct"),
        ("A", "b.py"): ("fail", "direct"),
        ("B", ""): ("pass", "direct"),
    }


def test_silence_passes_each_scanned_subject_and_results_keep_their_path():
    assert statuses(sarif(run(result("A", "a.py"), result("A", "vendor/b.py"))), LINT, ["a.py", "b.py"]) == {
        ("A", "a.py"): "fail",
        ("A", "vendor/b.py"): "fail",
        ("A", "b.py"): "pass",
        ("B", "a.py"): "pass",
        ("B", "b.py"): "pass",
    }


@pytest.mark.parametrize(
    ("uri", "listed"),
    [("file:///ci/src/a.py", "src/a.py"), ("src/a.py", ".\\src\\a.py"), ("org/A.java", "src/main/org/A.java")],
)
def test_a_failing_file_earns_no_pass_under_another_spelling(uri, listed):
    assert statuses(sarif(run(result("A", uri))), LINT, [listed])["A", listed] == "not_applicable"


def test_the_second_location_of_a_result_earns_no_pass():
    both = result("A", "a.py")["locations"] + result("A", "b.py")["locations"]
    assert statuses(sarif(run(result("A", locations=both))), LINT, ["b.py"])["A", "b.py"] != "pass"


@pytest.mark.parametrize(
    "runs",
    [
        [],
        [run(name="other")],
        [run(results=None)],
        [run(invocations=[{"executionSuccessful": False}])],
        [run(invocations=[{"executionSuccessful": True, "toolExecutionNotifications": [{"level": "error"}]}])],
        [run(), run(invocations=[{"executionSuccessful": False}])],
    ],
)
def test_silence_passes_nothing_unless_the_named_tool_finished(runs):
    assert statuses(sarif(*runs), LINT) == statuses(sarif(*runs), LINT, ["a.py"]) == {}


def test_silence_passes_nothing_when_the_sheet_names_no_tool():
    assert statuses(sarif(run()), sheet_of("A")) == {}


def test_silence_does_not_pass_a_rule_that_is_off_or_belongs_to_another_tool():
    override = {"descriptor": {"id": "B"}, "configuration": {"enabled": False}}
    off = [{"id": "A", "defaultConfiguration": {"enabled": False}}]
    assert statuses(sarif(run(rules=off, invocations=[{"ruleConfigurationOverrides": [override]}])), LINT) == {}
    assert statuses(sarif(run(), run(name="other", rules=[{"id": "B"}])), LINT) == {("A", ""): "pass"}


def test_the_draft_names_the_tool_and_takes_tiers_from_levels():
    rules = [{"id": "C", "defaultConfiguration": {"level": "note"}}]
    sheet = drafted(sarif(run(result("A", level="error"), result("B"), rules=rules)))
    assert sheet.tool == "lint"
    assert {rule.id: rule.tier for rule in sheet.rules} == {"A": "high", "B": "mid", "C": "low", "other-results": "mid"}


def test_a_draft_from_a_clean_log_has_a_rule_to_pass():
    assert statuses(sarif(run())) == {("scan-finished", ""): "pass"}


@pytest.mark.parametrize(
    ("log", "field"),
    [
        (sarif(run(result("A", kind="passed"))), "runs[0].results[0].kind"),
        (sarif(run(result(None, ruleIndex=3))), "runs[0].results[0]"),
        (sarif(run(results={})), "runs[0].results"),
        (sarif(run(externalPropertyFileReferences={"results": []})), "runs[0].externalPropertyFileReferences"),
        (sarif(run()).replace(b"2.1.0", b"2.0.0"), "version"),
    ],
)
def test_a_malformed_log_is_refused_with_its_path(log, field):
    with pytest.raises(Invalid) as refusal:
        statuses(log, LINT)
    assert refusal.value.field == field


def test_a_finding_that_bandit_counts_as_silenced_is_undecided(tmp_path):
    (tmp_path / "a.py").write_text("eval(input())  # nosec\nexec(input())  # nosec B102\n")
    command = [sys.executable, "-m", "bandit", "--quiet", "--format", "sarif", "a.py"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    found = statuses(log, sheet_of("B102", "B307", tool="bandit"))
    assert found == {
        ("B102", ""): "pass",
        ("B307", ""): "pass",
        ("B307", "(silenced in the code: 2) a.py"): "not_evaluated",
    }
    assert statuses(log, sheet_of({"id": "B102", "scope": "run"}, tool="bandit")) == {("B102", ""): "not_evaluated"}
    assert statuses(log, sheet_of("B102", tool="bandit", under=1)) == {("B102", ""): "pass"}


@pytest.mark.parametrize(
    ("note", "undecided"),
    [
        ({"level": "warning", "descriptor": {"id": "Syntax error"}, "message": {"text": "at line a.py:3"}}, True),
        ({"message": {"text": "Timeout when running a rule on a.py"}}, True),
        ({"level": "warning", "message": {"text": "This option is deprecated"}}, False),
        ({"level": "note", "message": {"text": "The timeout is 30 seconds"}}, False),
    ],
)
def test_a_warning_that_a_file_was_not_scanned_is_undecided(note, undecided):
    log = sarif(run(invocations=[{"executionSuccessful": True, "toolExecutionNotifications": [note]}]))
    assert (("a", "(not fully scanned: 1)") in statuses(log, sheet_of("a", tool="lint"))) == undecided
