"""Dates, `each` and examples, as a user meets them."""

import json
from datetime import UTC, datetime, timedelta

from ledger.commands import drafts
from ledger.commands import sheets as registering
from ledger.domain import registry_policy
from sheets.language.parsing import parse_sheet
from tests.projections.evidence.forging import caught
from tests.site import ok, refused, sheet_of, verdict

FRESH = {"id": "fresh", "each": "reports", "subject": "item.name", "expr": "days(item.dated, today()) < 2"}


def reports_of(day):
    return {"reports": [{"name": "Balance sheet", "dated": day.date().isoformat()}]}


def test_today_is_the_day_of_recording_even_if_the_day_turned_after_deciding(lite):
    lite.admin.register(sheet_of(FRESH))
    document = reports_of(datetime.now(UTC) - timedelta(days=1))
    assert lite.admin.submit("s", document)["findings"] == []
    lite.shift = timedelta(days=1)
    late = lite.admin.submit("s", document)
    assert [finding["subject"] for finding in late["findings"]] == ["Balance sheet"]
    [event] = [e for e in ok(lite.admin.get(f"/v1/runs/{late['id']}/replay"))["steps"][0]["events"] if "rule" in e]
    assert event["values"]["today()"] == f'"{late["time"][:10]}"'
    assert "2 < 2" in lite.admin.get(f"/v1/runs/{late['id']}/replay").text

    lines = (json.dumps({"run": {"sheet": "s", "document": document}}) for _ in range(300))
    answer = lite.admin.post("/v1/batches", content="\n".join(lines), headers={"content-type": "application/x-ndjson"})
    assert answer.status_code < 300, answer.text
    assert {run["verdict"] for run in ok(lite.admin.get("/v1/runs?limit=301"))["items"]} == {"jelly"}
    assert lite.verify().exit_code == 0


def test_a_run_that_was_decided_as_of_another_day_is_caught(lite, monkeypatch):
    lite.admin.register(sheet_of(FRESH))
    honest = drafts.resolve
    with monkeypatch.context() as patch:
        patch.setattr(drafts, "resolve", lambda *given, **named: honest(*given, **named | {"today": "2020-01-01"}))
        run = lite.admin.submit("s", reports_of(datetime(2020, 1, 1, tzinfo=UTC)))
    caught(lite.verify(), run["id"])


def test_check_takes_the_day(tmp_path):
    (tmp_path / "sheet.json").write_text(json.dumps(sheet_of(FRESH)))
    (tmp_path / "doc.json").write_text(json.dumps(reports_of(datetime(2020, 1, 1, tzinfo=UTC))))
    files = tmp_path / "sheet.json", tmp_path / "doc.json"
    assert [verdict("check", *files, *flags).exit_code for flags in ((), ("--today", "2020-01-02"))] == [1, 0]


def test_a_long_list_is_recorded_as_its_failures_and_a_count_and_verifies(lite):
    lite.admin.register(sheet_of({"id": "positive", "each": "rows", "expr": "item > 0"}))
    run = lite.admin.submit("s", {"rows": list(range(20_000))})
    assert (run["counts"]["pass"], [finding["subject"] for finding in run["findings"]]) == (19_999, ["rows[0]"])
    assert lite.size() < 20
    mended = lite.admin.submit("s", {"rows": list(range(1, 20_001))})
    comparison = ok(lite.admin.get("/v1/comparisons", params={"before": run["id"], "after": mended["id"]}))
    assert comparison["no_longer_reported"] == [{"rule": "positive", "subject": "rows[0]"}]
    assert lite.verify().exit_code == 0


def test_a_sheet_whose_example_fails_does_not_register(lite):
    wrong = sheet_of({"id": "r", "expr": "n > 0"}, examples=[{"document": {"n": 0}, "verdict": "honey"}])
    refused(lite.admin.post("/v1/sheets", json=wrong), 422, "expects honey, and gets jelly")


def test_a_version_that_would_now_be_refused_says_so_and_others_show_the_rules_that_new_runs_get(lite, monkeypatch):
    vague = sheet_of({"id": "r", "schema": {"type": "object", "total": {"maximum": 1}}}, slug="vague")
    gate = {"id": "gate", "match_field": "deal.dscr", "minimum": 1}
    flight = {"slug": "flight", "version": "1.0", "eval_spec": {"deterministic_checks": [gate]}}
    with monkeypatch.context() as patch:
        patch.setattr(registering, "parse_sheet", lambda source: parse_sheet(source, 1))
        patch.setattr(registry_policy, "check_scoring_version", lambda *_: None)
        for sheet in (vague, flight):
            lite.admin.register(sheet)
    assert "minItems" in lite.admin.verdict("sheet", "show", "flight").stdout
    assert lite.admin.verdict("sheet", "list").stdout.count("takes no new runs") == 1
    assert "unknown JSON Schema keyword 'total'" in " ".join(
        lite.admin.verdict("sheet", "show", "vague").stdout.split()
    )
    refused(lite.admin.post("/v1/runs", json={"sheet": "vague", "document": {}}), 409, "unknown JSON Schema keyword")
