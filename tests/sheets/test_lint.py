import json

import pytest

from sheets import library
from sheets.errors import Invalid
from sheets.language.lint import lint


def linted(**spec):
    return lint(json.dumps({"slug": "old", "version": "1.0", "eval_spec": spec}).encode())


def answer_key(stated, formula="loan / value", **more):
    return {
        "formula_id": "ltv",
        "formula": formula,
        "inputs": {"loan": 3, "value": 4},
        "expected_result": stated,
    } | more


def test_each_rule_is_described_and_only_checklists_wait():
    found = lint(library.files("compliance-checklist")["sheet.yaml"])
    assert (found.slug, found.version, found.problems) == ("compliance-checklist", "1.0.0", [])
    assert all(rule.description for rule in found.rules)
    assert [rule.id for rule in found.rules if rule.waits] == ["export_complete", "independent"]


def test_a_translated_check_says_why_it_waits():
    [rule] = linted(evidence_checks=["Figures are sourced"]).rules
    assert "sources" in rule.waits


@pytest.mark.parametrize(
    "entry", [answer_key(0.755), answer_key(0.8, tolerance=0.05), answer_key(0.75, "ltv = loan / value", tolerance=0)]
)
def test_an_answer_key_within_its_tolerance_is_no_problem(entry):
    found = linted(math_checks=[entry])
    assert found.problems == found.unchecked == []


@pytest.mark.parametrize("entry", [answer_key(0.76), answer_key(0.752, tolerance=0.001)])
def test_a_wrong_answer_key_is_reported_with_the_true_value(entry):
    [problem] = linted(math_checks=["Adds up", entry]).problems
    assert problem.field == "eval_spec.math_checks[1].expected_result"
    assert "the formula gives 0.75" in problem.message


@pytest.mark.parametrize(
    "entry",
    [answer_key(1, "P(1+r) where P=loan"), answer_key(1, "rate * 2"), answer_key(1, 'calc("x")'), answer_key("high")],
)
def test_an_answer_key_that_cannot_be_recomputed_is_listed_apart(entry):
    found = linted(math_checks=[entry])
    assert (found.problems, [each.field for each in found.unchecked]) == ([], ["eval_spec.math_checks[0]"])


def test_a_sheet_that_would_not_register_is_refused():
    with pytest.raises(Invalid, match="no rules"):
        linted(flag_rules=[])
