"""Flight Sheets whose checks are expressions and formulas."""

import json
from copy import deepcopy

import pytest

from sheets.engine.program import decide, explain
from sheets.errors import Invalid
from sheets.language.conversion import MARK, convert
from sheets.language.parsing import parse_sheet
from tests.sheets.making import document, outcome, source
from tests.site import verdict

PASS, FAIL, WAITS = "pass", "fail", "not_evaluated"


def flight(spec, **top):
    return json.dumps({"slug": "old", "version": "1.0", "eval_spec": spec, **top}).encode()


def decided(data, work):
    return {(o.rule, o.subject): o for o in decide(parse_sheet(data).sheet, document(work))}


def status(key, entry, work):
    [only] = decided(flight({key: [entry]}), work).values()
    return only.status


def calculation(name, result, formula="", units="ratio", **inputs):
    return {"name": name, "result": result, "formula": formula, "inputs": inputs, "units": units}


def calculations(*entries):
    return {"calculations": list(entries)}


GROUPS = [{"n": 1}, {"n": 3}]


@pytest.mark.parametrize("key", ["assertion", "condition"])
@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("0 <= result.ratio <= 1", {"ratio": 0.5}, {"ratio": 1.5}),
        ("0 <= result.ratio <= 1", {"result": {"ratio": 0.5}, "ratio": 9}, {"result": {"ratio": 2}, "ratio": 0}),
        ("sum(c.n for c in result.groups) == result.total", *({"groups": GROUPS, "total": n} for n in (4, 5))),
        ("rows.length == 3", {"rows": [1, 2, 3]}, {"rows": [1]}),
        ("a > 0 AND (b == 'x AND y' OR b === 'z')", {"a": 1, "b": "x AND y"}, {"a": 1, "b": "x and y"}),
        ("!done || Math.abs(gap) < 1 && by is not None", *({"done": True, "gap": n, "by": "A"} for n in (0, -2))),
        ("share == min(ns) / max(ns)", {"share": 0.3333, "ns": [1, 3]}, {"share": 0.33, "ns": [1, 3]}),
        ("share == min(ns) / max(ns)", {"share": 1 / 3, "ns": [1, 3]}, {"share": 0.3334, "ns": [1, 3]}),
        ("net_income > 0", {"Net Income": 1}, {"deal": {"netIncome": 0}}),
        ("debt != 0", *(calculations(calculation("a", 1, debt=n), calculation("b", 1, debt=n)) for n in (5, 0))),
        (
            "abs(ltv_result - loan / value) < 0.001",
            *(calculations(calculation("LTV", n, loan=3, value=4)) for n in (0.75, 0.7)),
        ),
    ],
)
def test_an_expression_passes_right_work_flags_wrong_work_and_waits_without_its_names(key, text, right, wrong):
    works = (right, wrong, {"other": 1}, "a memo in prose", None)
    assert [status("deterministic_checks", {key: text}, work) for work in works] == [PASS, FAIL, WAITS, WAITS, WAITS]


@pytest.mark.parametrize(
    ("condition", "work", "expected"),
    [
        ("ratio < 0.3", {"ratio": 0.3}, PASS),
        ("ratio < 0.3", {"ratio": 0.2}, FAIL),
        ("ratio < 0.3", {}, WAITS),
        ("ratio < 0.3 and 'waiver' not in doc", {"ratio": 0.2, "waiver": "W-1"}, PASS),
        ("ratio < 0.3", {"ratio": "0.2"}, WAITS),
        ("ratio < 0.3", {"ratio": None}, WAITS),
        ("ratio < 0.3 AND size > 9", {"ratio": 0.5}, WAITS),
        ("has(review.error)", {"review": {}}, WAITS),
        ("verdict == PASS", {"verdict": "PASS"}, WAITS),
        ("any(c.size < 1 for c in groups)", {"groups": GROUPS}, WAITS),
        ("debt == 0", calculations(calculation("a", 1, debt=0), calculation("b", 1, debt=1)), WAITS),
        ("DSCR < 1.2", calculations(calculation("Debt Service Coverage Ratio (DSCR)", 1.1)), FAIL),
        ("DSCR < 1.2", calculations(calculation("DSCR (stressed)", 1.1)), WAITS),
        ("ltv > 0.8", calculations(calculation("LTV", 75, units="%")), WAITS),
        ("ltv > 0.8", calculations(calculation("LTV", 85, units="%")), FAIL),
    ],
)
def test_a_flag_is_raised_or_cleared_only_on_names_that_were_found(condition, work, expected):
    assert status("flag_rules", {"flag_id": "f", "condition": condition}, work) == expected


def test_a_flag_has_its_severity_and_shows_the_value_and_its_working():
    data = flight({"flag_rules": [{"flag_id": "thin", "condition": "ratio < 0.3", "severity": "propolis"}]})
    found = decided(data, {"Ratio": 0.2})["thin", ""]
    assert (found.tier, found.detail) == ("high", "ratio is 0.2; the rule needs ≥ 0.3")
    assert explain(parse_sheet(data).sheet, document({"Ratio": 0.2}))["thin", ""].values == {"ratio": "0.2"}


@pytest.mark.parametrize(
    "entry",
    [
        {"condition": "LTV > 0.80 and no risk is flagged"},
        {"condition": "a + b"},
        {"condition": "true"},
        {"condition": "a > 1", "only_for": "offices"},
        {"condition": "a > 1", "assertion": "a > 2"},
        {"condition": "lookup(t, a) > 1"},
        {"condition": "a > 'big'"},
        {"description": "Totals"},
    ],
)
def test_a_check_that_is_not_wholly_understood_is_a_checklist(entry):
    assert [rule.kind for rule in parse_sheet(flight({"deterministic_checks": [entry]})).sheet.rules] == ["checklist"]


def test_a_check_may_pass_on_false_or_within_a_tolerance():
    assert status("deterministic_checks", {"condition": "a > 1", "pass_on_true": False}, {"a": 2}) == FAIL
    near = {"condition": "a == b", "tolerance": 0.1}
    assert [status("deterministic_checks", near, {"a": 1, "b": b}) for b in (1.1, 1.11)] == [PASS, FAIL]


def test_a_check_at_odds_with_the_schema_does_not_refuse_the_sheet():
    schema = {"required": ["a"], "properties": {"a": {"type": "string"}}}
    data = flight({"required_output_schema": schema, "deterministic_checks": [{"id": "c", "condition": "a > 1"}]})
    assert decided(data, {"a": "x"})["c", ""].status == WAITS


CURRENT = {"formula_id": "current_formula", "formula": "current = assets / debts"}


@pytest.mark.parametrize(
    ("entry", "right", "wrong"),
    [
        (CURRENT | {"expected_precision": 0.001}, 1.667, 1.669),
        (CURRENT | {"expected_precision": 2}, 1.67, 1.66),
        (CURRENT | {"tolerance": 0.1}, 1.6, 1.5),
        (CURRENT | {"tolerance": "4%"}, 1.62, 1.58),
        (CURRENT, 1.66, 1.6),
        ({"formula": "assets / debts", "result_field": "calculations[?name=='current'].result"}, 1.667, 2),
        ({"formula_id": "current", "formula": "Current = Assets / Total Debts"}, 1.667, 2),
        (CURRENT | {"inputs": {"assets": 6, "debts": 3}, "expected_result": 2, "tolerance": 0.01}, 2, 1.667),
        ({"name": "current", "expected_result": 1.7, "tolerance": 0.05}, 1.667, 1.6),
    ],
)
def test_a_calculation_is_held_to_the_sheets_formula_and_tolerance(entry, right, wrong):
    works = [calculations(calculation("Current", n, assets=5, debts=3, total_debts=3)) for n in (right, wrong)]
    assert [status("math_checks", entry, work) for work in (*works, calculations())] == [PASS, FAIL, WAITS]


def test_a_submitters_formula_cannot_replace_the_sheets_and_one_percent_does_not_apply():
    schema = {"required": ["calculations"]}
    data = flight({"required_output_schema": schema, "math_checks": [CURRENT | {"tolerance": 0.1}]})
    loose = decided(data, calculations(calculation("current", 1.6, "assets / debts", assets=5, debts=3)))
    assert {found.status for found in loose.values()} == {PASS, "not_applicable"}
    other = decided(data, calculations(calculation("current", 15, "assets * debts", assets=5, debts=3)))
    assert other["current_formula", ""].tier == "high"


def test_an_input_that_restates_another_calculation_is_taken_from_that_calculation():
    entry = {"formula": "dscr = noi / service", "tolerance": 0.01}
    work = calculations(calculation("service", 100), calculation("dscr", 2, noi=100, service=50))
    assert status("math_checks", entry, work) == FAIL


def test_a_result_in_per_cent_is_right_beside_a_formula_for_the_fraction():
    works = [calculations(calculation("ltv", n, units="%", loan=3, value=4)) for n in (75, 70)]
    assert [status("math_checks", {"formula": "ltv = loan / value"}, work) for work in works] == [PASS, FAIL]


def test_an_output_field_in_a_list_is_checked_for_each_item():
    entry = {"id": "m", "formula": "round(n / total, 2)", "output_field": "groups[].share", "tolerance": 0.001}
    data = flight({"math_checks": [entry]})
    found = decided(data, {"total": 4, "groups": [{"n": 1, "share": 0.25}, {"n": 3, "share": 0.25}]})
    assert [each.status for each in found.values()] == [PASS, FAIL]
    assert [each.status for each in decided(data, {"total": 4}).values()] == [WAITS]


@pytest.mark.parametrize(
    "entry",
    [
        {"formula_id": "a", "formula": "P * [r(1+r)^n] where P=loan", "expected_result": 5, "tolerance": 1},
        CURRENT | {"tolerance": "about right"},
        CURRENT | {"expected_precision": 1},
        {"formula": "a / b"},
    ],
)
def test_a_formula_or_tolerance_that_cannot_be_read_is_a_checklist(entry):
    assert [rule.kind for rule in parse_sheet(flight({"math_checks": [entry]})).sheet.rules] == ["checklist"]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("Revenue - Cost", PASS),
        ("Margin = Revenue - Owners' Cost", PASS),
        ("Revenue + Cost", FAIL),
        ("Sales - Cost", WAITS),
    ],
)
def test_a_submitters_formula_is_read_under_the_spelling_of_its_inputs(formula, expected):
    data = flight({"required_output_schema": {"required": ["calculations"]}})
    work = calculations(calculation("m", 3, formula, revenue=5, cost=2, owners_cost=2))
    assert decided(data, work)["calculations", "m"].status == expected


def test_a_spelling_that_fits_two_inputs_is_not_guessed():
    work = calculations(calculation("m", 5, "REVENUE * 1", revenue=5, Revenue=6))
    assert outcome({"math": {"each": "calculations"}}, work).missing_input


@pytest.mark.parametrize(
    ("name", "found"),
    [("Loan-to-Value (LTV)", True), ("LTV (Loan to Value)", True), ("LTV (stressed)", False), ("Rent (LTV)", False)],
)
def test_a_native_calculation_answers_to_its_abbreviation(name, found):
    work = {"loan": 3, "value": 4} | calculations(calculation(name, 0.75))
    assert (outcome({"math": {"calc": "LTV", "formula": "loan / value"}}, work).status == PASS) is found


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        ({"Risk Factors": ["x"], "missing_inputs": []}, PASS),
        ({"riskFactors": 0, "Missing inputs": ["rent"]}, PASS),
        *(({"risk_factors": blank, "missing_inputs": []}, FAIL) for blank in ([], " ", {}, None, [""])),
        ({"risk_factors": "x"}, FAIL),
        ("# Risk factors\n## Rates\nThey may rise.\n# Missing inputs\nNone.", PASS),
        ("# Risk factors\n\n# Missing inputs\nNo risk factors.", FAIL),
    ],
)
def test_a_section_may_be_spelled_otherwise_but_not_be_empty(work, expected):
    top = {"audit_checks": [{"key": "sections_present"}], "expected_outputs": ["risk_factors", "missing_inputs"]}
    assert decided(flight({}, **top), work)["sections_present", ""].status == expected


SPEC = {
    "required_output_schema": {"required": ["calculations"], "properties": {"on": {"enum": ["010", None, 1.10]}}},
    "deterministic_checks": [{"check": 'Two: "quoted" #é\u2028', "assertion": "rows.length == 2"}, "Reads well"],
    "math_checks": [CURRENT | {"expected_precision": 0.001}],
    "flag_rules": [{"flag_id": "true", "condition": "current < 1", "severity": "jelly"}],
    "rules": [{"id": "own", "checklist": True}],
}


def test_version_1_still_leaves_every_such_check_to_a_person():
    kinds = [rule.kind for rule in parse_sheet(flight(SPEC), 1).sheet.rules]
    assert kinds == ["checklist", "schema", "math", *["checklist"] * 4]
    with pytest.raises(Invalid, match="names"):
        parse_sheet(source({"expr": "a > 1", "names": "search"}), 1)


def test_a_converted_sheet_has_the_same_rules_and_marks_what_needs_a_person(tmp_path):
    data = flight(deepcopy(SPEC), audit_checks=[{"key": "sections_present"}], expected_outputs=["rows"], version=1.10)
    (tmp_path / "old.json").write_bytes(data)
    printed = verdict("sheet", "convert", tmp_path / "old.json").output
    old, new = parse_sheet(data).sheet, parse_sheet(printed.encode()).sheet
    assert (new.rules, new.version) == (old.rules, old.version)
    [after_mark] = printed.split(f"    {MARK}: ")[1:]
    assert "- id: deterministic_checks_2" in after_mark.splitlines()[1]
    with pytest.raises(Invalid, match="native sheet already"):
        convert(printed.encode())
