from pathlib import Path

import pytest

from sheets.decoding import decode_json
from sheets.engine.program import decide, explain
from sheets.language.parsing import parse_sheet
from sheets.model import dump_sheet, load_sheet

CASES = Path(__file__).parents[1] / "cases" / "dscr"
SHEET = parse_sheet((CASES / "sheet.json").read_bytes()).sheet
RUNS = {run["name"]: run for run in decode_json((CASES / "runs.json").read_bytes())}


@pytest.mark.parametrize("sheet", [SHEET, load_sheet(dump_sheet(SHEET))], ids=["parsed", "stored"])
@pytest.mark.parametrize("name", RUNS)
def test_each_case_fails_exactly_the_expected_rules(sheet, name):
    outcomes = decide(sheet, RUNS[name]["document"])
    assert [outcome.rule for outcome in outcomes] == list(sheet.by_id)
    found = {
        (outcome.rule, outcome.tier, outcome.missing_input or sheet.by_id[outcome.rule].category != "policy")
        for outcome in outcomes
        if outcome.status != "pass"
    }
    expected = RUNS[name]["expected"]["findings"]
    assert found == {(finding["rule"], finding["tier"], finding["bucket"] == "work-defect") for finding in expected}
    assert all((outcome.detail is None) == (outcome.status == "pass") for outcome in outcomes)


def test_a_failed_gate_names_the_value_and_the_need():
    outcomes = {outcome.rule: outcome for outcome in decide(SHEET, RUNS["the deal does not pencil"]["document"])}
    assert outcomes["dscr_gate"].detail.startswith("DSCR is 1.022; the rule needs ≥ 1.2")


def test_replay_shows_the_values_and_the_arithmetic():
    working = explain(SHEET, RUNS["the deal does not pencil"]["document"])
    math = working["math_dscr", ""]
    assert math.arithmetic == "deal.noi / deal.debt_service = 715,400 / 700,000 = 1.022"
    assert (math.band, math.relative_miss, math.self_attested) == ("exact", 0, False)
    assert math.values["calculations[0].result"] == "1.022"
    assert working["dscr_gate", ""].values["deal.noi"] == "715,400"


def test_replay_places_a_miss_in_its_band():
    working = explain(SHEET, RUNS["LTV off by 4%"]["document"])["math_ltv", ""]
    assert (working.band, working.relative_miss) == ("minor variance", 0.04)
