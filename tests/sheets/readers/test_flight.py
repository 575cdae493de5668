import json

import pytest

from sheets.decoding import decode_json
from sheets.engine.program import decide
from sheets.errors import Invalid
from sheets.language.flight import translate
from sheets.language.parsing import parse_sheet


def compiled(spec=None, **top):
    fields = {"slug": "old", "version": "1.0", "lane": "agent", "pass_threshold": 80} | top
    return parse_sheet(json.dumps(fields | ({"eval_spec": spec} if spec else {})).encode()).sheet


def decided(sheet, document):
    return {outcome.rule: outcome.status for outcome in decide(sheet, decode_json(json.dumps(document).encode()))}


def test_a_native_sheet_is_left_as_it_is():
    fields = {"slug": "new", "eval_spec": {"rules": [{"id": "a", "checklist": True}]}}
    assert translate(fields).fields is fields


@pytest.mark.parametrize(
    ("document", "status"),
    [
        ({"a": 0, "b": None, "rows": [{"n": 1}]}, "pass"),
        ({"a": None, "b": None, "rows": []}, "fail"),
        ({"a": 0, "b": None, "rows": [{"n": None}]}, "fail"),
        ({"a": 0, "rows": []}, "fail"),
        ("a, b and rows", "fail"),
    ],
)
def test_a_required_key_may_be_null_only_where_its_schema_names_null(document, status):
    properties = {"b": {"type": ["string", "null"]}, "rows": {"items": {"required": ["n"]}}}
    sheet = compiled({"required_output_schema": {"required": ["a", "b", "rows"], "properties": properties}})
    assert decided(sheet, document) == {"required_output_schema": status}


@pytest.mark.parametrize(("math_checks", "status"), [([], "not_applicable"), (["Sums are right"], "fail")])
def test_no_calculations_fail_only_where_the_sheet_has_math_checks(math_checks, status):
    sheet = compiled({"required_output_schema": {"required": ["calculations"]}, "math_checks": math_checks})
    wrong = {"name": "x", "formula": "a * 2", "inputs": {"a": 2}, "result": 5}
    assert decided(sheet, {"calculations": []})["calculations"] == status
    assert decided(sheet, {"calculations": [wrong]})["calculations"] == "fail"


@pytest.mark.parametrize(
    ("path", "tests", "good", "bad"),
    [
        ("a", {"expected_value": True}, True, 1),
        ("a", {"expected_values": ["PASS", "FAIL"]}, "FAIL", "MAYBE"),
        ("a", {"allowed_values": ["x", "y"]}, ["x", "y"], ["x", "z"]),
        ("a", {"type": "integer"}, 3, 3.5),
        ("a", {"type": "number", "minimum": 0, "maximum": 1}, 0.5, 1.5),
        ("a", {"minimum": 0}, 0, "5"),
        ("a", {"required_keys": ["k"]}, {"k": 0}, {"k": None}),
        ("a", {"required_keys": ["k"]}, [{"k": 1}], [{"k": 1}, "k"]),
        ("a.b", {"expected_value": 1}, {"b": 1}, "b"),
        ("a.b.c", {"maximum": 1}, [{"b": [{"c": 1}]}], [{"b": [{"c": 1}, {"c": 2}]}]),
        ("a[].b", {"type": "string"}, [{"b": "x"}], [{"b": "x"}, {}]),
        ("len(a)", {"minimum": 2}, [1, 2], [1]),
        ("len(a)", {"expected_value": 1}, [1], [1, 2]),
        ("len(a.b)", {"allowed_values": [1, 3]}, {"b": "xyz"}, {"b": "xy"}),
    ],
)
def test_a_field_check_applies_all_its_tests_and_fails_on_null(path, tests, good, bad):
    sheet = compiled({"deterministic_checks": [{"check": "It holds", "match_field": path} | tests]})
    [rule] = sheet.rules
    assert (rule.label, rule.tier, rule.category) == ("It holds", "high", "structure")
    documents = [{"a": good}, {"a": bad}, {"a": None}, {}]
    assert [decided(sheet, document)[rule.id] for document in documents] == ["pass", "fail", "fail", "fail"]


@pytest.mark.parametrize(
    ("entry", "label"),
    [
        ("Totals agree", "Totals agree"),
        ({"name": "n", "description": "Totals agree"}, "Totals agree"),
        ({"check_id": "n", "description": "Agrees", "assertion": "a is b"}, "Agrees (assertion: a is b)"),
        ({"description": "Agrees", "condition": "a ~ b", "pass_on_true": True}, "Agrees (condition: a ~ b)"),
        ({"check": "Agrees", "match_field": "a"}, "Agrees (match field: a)"),
        ({"check": "Dated", "match_field": "a", "type": "date"}, "Dated (match field: a; type: date)"),
        ({"match_field": "a[?x].b", "minimum": 1}, "match field: a[?x].b; minimum: 1"),
    ],
)
def test_a_check_that_a_machine_cannot_decide_waits_for_a_person(entry, label):
    [rule] = compiled({"deterministic_checks": [entry]}).rules
    assert (rule.kind, rule.tier, rule.label) == ("checklist", "mid", label)


def test_the_part_of_a_field_check_that_is_not_understood_is_not_skipped():
    entry = {"check": "A code", "match_field": "a", "type": "string", "pattern": "^X"}
    assert [rule.kind for rule in compiled({"deterministic_checks": [entry]}).rules] == ["schema", "checklist"]


def test_every_older_entry_becomes_a_rule_after_the_sheets_own():
    spec = {
        "rules": [{"id": "ltv", "expr": "ltv < 1"}],
        "evidence_checks": [{"evidence_field": "noi", "description": "Sourced"}, "Cited"],
        "math_checks": [{"formula_id": "ltv", "formula": "loan / value"}],
        "flag_rules": [{"flag_id": "stale", "severity": "propolis", "condition": "the appraisal is old"}],
    }
    audits = [
        {"key": "stale", "label": "Stale", "category": "evidence", "severity": "noncritical"},
        {"key": "ready", "label": "Ready", "category": "readiness", "kind": "auto", "severity": "minor"},
    ]
    sheet = compiled(spec, audit_checks=audits)
    assert [(rule.id, rule.kind, rule.tier, rule.category) for rule in sheet.rules] == [
        ("ltv", "expr", "mid", "policy"),
        ("noi", "checklist", "mid", "evidence"),
        ("evidence_checks_2", "checklist", "mid", "evidence"),
        ("ltv_2", "math", "high", "math"),
        ("stale", "checklist", "high", "evidence"),
        ("ready", "checklist", "low", "policy"),
    ]
    assert sheet.by_id["stale"].label == "This did not happen: the appraisal is old"


@pytest.mark.parametrize(
    ("document", "status"),
    [
        ({"summary": "x", "risks (all)": ["y"]}, "pass"),
        ({"summary": None, "risks (all)": None}, "fail"),
        ("# SUMMARY\nx\n# Risks (all)\ny", "pass"),
        ("# Summary\nx\n# Risks\ny", "fail"),
        (7, "fail"),
    ],
)
def test_sections_are_fields_or_words_in_the_text(document, status):
    sheet = compiled(audit_checks=[{"key": "sections_present"}], expected_outputs=["summary", "risks (all)"])
    assert decided(sheet, document) == {"sections_present": status}


@pytest.mark.parametrize(
    ("document", "statuses"),
    [
        ("x" * 200, {"output_nonempty": "pass"}),
        ("x" * 199 + " " * 50, {"output_nonempty": "fail"}),
        ({"a": "x" * 100, "b": [{"c": "x" * 100}]}, {"output_nonempty": "pass"}),
        ({"a": None}, {"output_nonempty": "fail"}),
        ([None] * 200, {"output_nonempty": "fail"}),
        (dict.fromkeys(map(str, range(200)), " "), {"output_nonempty": "fail"}),
    ],
)
def test_text_needs_200_characters_and_other_output_needs_a_person(document, statuses):
    assert decided(compiled(audit_checks=[{"key": "output_nonempty"}], expected_outputs=["a"]), document) == statuses


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"math_checks": "all"}, "eval_spec.math_checks"),
        ({"evidence_checks": ["Cited", 7]}, "eval_spec.evidence_checks[1]"),
        ({"deterministic_checks": [{}]}, "eval_spec.deterministic_checks[0]"),
        ({"flag_rules": [{"flag_id": "a", "severity": "grave"}]}, "eval_spec.flag_rules[0].severity"),
        ({"required_output_schema": {"requird": ["a"]}}, "eval_spec.required_output_schema.requird"),
        ({"flag_rules": ["Late"], "math_check": ["Adds up"]}, "eval_spec.math_check"),
    ],
)
def test_a_fault_is_refused_under_its_path_in_the_source(spec, field):
    with pytest.raises(Invalid) as refusal:
        compiled(spec)
    assert refusal.value.field == field


@pytest.mark.parametrize(
    ("tests", "given", "status"),
    [
        ({"match_field": "a.b", "minimum": 1}, {"a": []}, "fail"),
        ({"match_field": "a", "minimum": 1}, {"a": []}, "fail"),
        ({"match_field": "a[]", "type": "string"}, {"a": []}, "fail"),
        ({"match_field": "a", "required_keys": ["b"]}, {"a": []}, "fail"),
        ({"match_field": "a", "allowed_values": ["x"]}, {"a": []}, "fail"),
        ({"match_field": "a", "allowed_values": ["x"], "type": "array"}, {"a": []}, "pass"),
    ],
)
def test_an_empty_list_does_not_stand_in_for_a_field(tests, given, status):
    fields = {"slug": "s", "version": "1", "eval_spec": {"deterministic_checks": [tests]}}
    assert [found.status for found in decide(parse_sheet(json.dumps(fields).encode()).sheet, given)] == [status]


@pytest.mark.parametrize("key", ["deterministic_checks", "math_check", "flag_rules", "audit_check", "checks"])
def test_checks_beside_eval_spec_do_not_vanish(key):
    fields = {"slug": "s", "version": "1", "eval_spec": {"evidence_checks": ["Cited"]}, key: ["The sums are right"]}
    with pytest.raises(Invalid, match=f"{key}: would check nothing here"):
        parse_sheet(json.dumps(fields).encode())
