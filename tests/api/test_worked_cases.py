"""The worked cases, through HTTP and through `verdict check`."""

import json

import pytest

from tests.site import CASES, CLEAN, MEMO, MEMO_CASES, THIN, ok, verdict

READINESS_CASES = [json.loads(line) for line in (CASES / "readiness" / "runs.jsonl").read_text().splitlines()]


def assert_memo_case(report, expected):
    findings = [{key: finding[key] for key in ("rule", "tier", "bucket")} for finding in report["findings"]]
    assert {"verdict": report["verdict"], "score": report["score"], "findings": findings} == expected


def test_every_memo_case_over_http(site):
    for case in MEMO_CASES:
        report = site.admin.submit(MEMO, case["document"])
        assert_memo_case(report, case["expected"])
        assert site.admin.report(report) | {"receipt": report["receipt"]} == report
    assert site.verify().exit_code == 0


@pytest.mark.parametrize("case", MEMO_CASES, ids=lambda case: case["name"])
def test_every_memo_case_through_check(case, tmp_path):
    (tmp_path / "memo.json").write_text(json.dumps(case["document"]))
    result = verdict("check", CASES / "dscr" / "sheet.json", tmp_path / "memo.json", "--json")
    assert_memo_case(json.loads(result.stdout), case["expected"])
    assert result.exit_code == (1 if case["expected"]["findings"] else 0)


def test_a_clean_memo_is_honey_only_once_approved(site):
    run = site.user("submitter").submit(MEMO, CLEAN)
    assert (run["verdict"], run["score"], run["review"]) == ("pending", 100, "awaiting")
    approved = ok(site.user("approver").decide(run), 201)
    assert (approved["verdict"], approved["review"]) == ("honey", "approved")


def test_a_thin_deal_stays_propolis_when_approved(site):
    run = site.user("submitter").submit(MEMO, THIN)
    approved = ok(site.user("approver").decide(run, reason="a strong sponsor"), 201)
    assert (approved["verdict"], approved["review"], approved["score"]) == ("propolis", "approved", 87.5)
    assert approved["findings"][0]["detail"] == "DSCR is 1.022; the rule needs ≥ 1.2"


def test_every_readiness_case_over_http(site):
    site.admin.register(json.loads((CASES / "readiness" / "site-sheet.json").read_text()))
    for case in READINESS_CASES:
        report = ok(site.admin.post("/v1/runs", json=case["run"]), 201)
        assert {key: report[key] for key in case["expected"]} == case["expected"], case["name"]
    assert site.verify().exit_code == 0
