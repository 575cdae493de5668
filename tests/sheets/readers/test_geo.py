import json

import pytest

from sheets.errors import Invalid
from tests.sheets.readers.helpers import drafted, outcomes, read_report, sheet_of, statuses

SHEET = sheet_of({"id": "G", "subchecks": ["a", "b"], "blocker": {"when": "marked"}})


def evaluation(status, rule="G", subject=None, checks=(), **more):
    subchecks = [{"id": name, "status": found} for name, found in dict(checks).items()]
    return {"ruleId": rule, "subject": subject or {"kind": "site"}, "status": status, "subChecks": subchecks} | more


def report(*evaluations, ruleset="1.0.7", **more):
    fields = {"schemaVersion": "geo-report/v1", "tool": {"rulesetVersion": ruleset}, "evaluations": evaluations}
    return json.dumps(fields | more).encode()


def test_subjects_are_the_run_a_route_or_a_path_and_notes_are_not_scored():
    data = report(
        evaluation("pass"),
        evaluation("error", subject={"kind": "routeGroup", "route": "/a"}),
        evaluation("fail", subject={"kind": "file", "path": "a.html"}),
        evaluation("fail", "GEO-010"),
        evaluation("fail", "GEO-102"),
    )
    assert statuses(data, SHEET) == {("G", ""): "pass", ("G", "/a"): "error", ("G", "a.html"): "fail"}


@pytest.mark.parametrize(("quality", "evidence"), [("partial", "direct"), ("inferred", "inferred")])
def test_partial_evidence_counts_as_direct(quality, evidence):
    assert outcomes(report(evaluation("fail", evidenceQuality=quality)), SHEET)["G", ""].evidence == evidence


def test_a_cap_reason_marks_a_blocker():
    findings = [{"message": "5xx", "capReason": "robots"}]
    found = outcomes(report(evaluation("fail", checks={"a": "fail"}, findings=findings)), SHEET)["G", ""]
    assert (found.blocker, found.detail, found.subchecks) == (True, "5xx", {"a": "fail", "b": "not_run"})


@pytest.mark.parametrize(
    ("stated", "checks", "status"),
    [
        ("pass", {"a": "pass"}, "not_evaluated"),
        ("pass", {"a": "pass", "b": "pass", "new": "pass"}, "pass"),
        ("fail", {"a": "pass", "b": "pass", "new": "fail"}, "fail"),
        ("not_evaluated", {"a": "pass", "b": "pass"}, "not_evaluated"),
        ("not_applicable", {"a": "not_applicable"}, "not_applicable"),
    ],
)
def test_sub_checks_that_differ_from_the_sheet_never_improve_a_status(stated, checks, status):
    assert statuses(report(evaluation(stated, checks=checks)), SHEET) == {("G", ""): status}


@pytest.mark.parametrize("blocked", ["a firewall", {"reason": "a firewall", "status": 403}])
def test_a_blocked_scan_passes_and_fails_nothing(blocked):
    data = report(evaluation("pass"), blocked=blocked)
    assert read_report(data, SHEET).blocked == "a firewall"
    assert statuses(data, SHEET) == {("G", ""): "not_evaluated"}


@pytest.mark.parametrize(
    ("data", "field"),
    [
        (report(ruleset="1.1.0"), "tool.rulesetVersion"),
        (report(evaluation("pass", checks={"a": "fail"})), "evaluations[0].status"),
        (report(evaluation("pass", subject={"kind": "file"})), "evaluations[0].subject.path"),
        (report(schemaVersion="geo-report/v2"), "schemaVersion"),
    ],
)
def test_a_report_that_does_not_fit_is_refused_with_its_path(data, field):
    with pytest.raises(Invalid) as refusal:
        read_report(data, SHEET)
    assert refusal.value.field == field


def test_the_draft_is_the_readiness_sheet_at_the_version_of_the_report():
    data = report(evaluation("fail", "GEO-999", checks={"a": "fail"}), ruleset="1.2.3")
    sheet = drafted(data)
    assert (sheet.slug, sheet.version, sheet.headline, sheet.rules[0].weight) == ("draft", "1.2.0", "readiness", 3)
    assert statuses(data, sheet) == {("other-results", "GEO-999"): "fail"}
