import pytest

from sheets import limits
from sheets.engine import program
from sheets.engine.program import decide, explain
from sheets.errors import Invalid
from sheets.tally import tally_of
from tests.sheets.making import sheet

POSITIVE = {"each": "rows", "subject": "item.id", "expr": "item.n > 0"}


def decided(rule, rows, **more):
    return {found.subject: found.status for found in decide(sheet(rule), {"rows": rows, **more})}


@pytest.mark.parametrize("subject", ["item.id", "id"])
def test_a_finding_names_its_item_and_shows_its_working(subject):
    rules, given = sheet(POSITIVE | {"subject": subject}), {"rows": [{"id": "A", "n": 1}, {"id": 7, "n": -2}]}
    assert [(found.subject, found.status, found.detail) for found in decide(rules, given)] == [
        ("A", "pass", None),
        ("7", "fail", "rows[1].n is -2; the rule needs > 0"),
    ]
    working = explain(rules, given)["r0", "7"]
    assert (working.values, working.arithmetic) == ({"rows[1].n": "-2"}, "item.n > 0 → -2 > 0 → false")


def test_no_item_hides_behind_another_s_name_or_behind_having_none():
    rows = [{"id": "A", "n": 1}, {"id": "A", "n": 0}, {"n": 1}, {"id": "rows[2]", "n": 1}, {"id": "a\nb", "n": 1}, 5]
    assert decided(POSITIVE, rows) == {
        "A": "pass",
        "A (rows[1])": "fail",
        "rows[2]": "fail",
        "rows[2] (rows[3])": "pass",
        "a b": "pass",
        "rows[5]": "fail",
    }


@pytest.mark.parametrize(
    ("more", "rows", "status"),
    [
        ({}, [], "fail"),
        ({"empty": "not_applicable"}, [], "not_applicable"),
        ({"empty": "not_applicable"}, None, "fail"),
        ({}, {"a": {"id": "A", "n": 1}}, "fail"),
        ({"when": "has(audit)"}, None, "not_applicable"),
    ],
)
def test_without_items_nothing_passes(more, rows, status):
    assert decided(POSITIVE | more, rows) == {"": status}


@pytest.mark.parametrize(
    "test",
    [
        {"expr": "item.n <= limit"},
        {"schema": {"properties": {"n": {"maximum": 5}}}},
        {"math": {"claim": "item.n", "formula": "limit"}},
    ],
)
def test_each_goes_with_any_test_and_with_a_when_for_each_item(test):
    found = decided({"each": "rows", "when": "item.n > 0", **test}, [{"n": 5}, {"n": 9}, {"n": 0}], limit=5)
    assert found == {"rows[0]": "pass", "rows[1]": "fail", "rows[2]": "not_applicable"}


def test_groups_are_items_too():
    rule = {"each": "sum_by([r.who, r.n] for r in rows)", "subject": "item.key", "expr": "item.value <= 3"}
    rows = [{"who": "a", "n": 2}, {"who": "b", "n": 3}, {"who": "a", "n": 2}]
    assert decided(rule, rows) == {"a": "fail", "b": "pass"}


def test_many_passing_items_are_counted_in_one_outcome_and_a_share_of_a_total_is_linear(monkeypatch):
    monkeypatch.setattr(limits, "OUTCOMES", 10)
    rows = [{"id": index, "n": 1 + 10**6 * (index == 7)} for index in range(program.LISTED_PASSES + 1)]
    rules = sheet(POSITIVE | {"expr": "item.n <= sum(r.n for r in rows) / 5 and item.id in [r.id for r in rows]"})
    outcomes = decide(rules, {"rows": rows})
    assert [(found.subject, found.status, found.occurrences) for found in outcomes] == [
        ("7", "fail", 1),
        ("", "pass", 10_000),
    ]
    counted = tally_of(rules, outcomes).rules["r0"]
    assert (counted.passed, counted.failed) == (10_000, 1)
    with pytest.raises(Invalid, match="more items fail than the limit"):
        decide(sheet(POSITIVE), {"rows": [{}] * 11})


def test_items_that_the_steps_do_not_reach_leave_the_rule_undecided():
    rows = [{"id": index, "n": index} for index in range(100)]
    *reached, last = decide(sheet(POSITIVE), {"rows": rows}, steps=1000)
    assert (reached[0].status, last.subject, last.status) == ("fail", "", "not_evaluated")
    assert f"{100 - len(reached)} of 100 items were not reached" in last.detail


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"each": "rows", "expr": "n > 0"}, "never reads `item`"),
        ({"each": "rows", "checklist": True}, "goes only with `expr`"),
        ({"subject": "id", "expr": "n > 0"}, "goes only with `each`"),
        ({"each": "rows", "expr": "all(item > 0 for item in xs)"}, "another name"),
        ({"each": "len(rows)", "expr": "item > 0"}, "must give a list"),
    ],
)
def test_a_faulty_each_is_refused(rule, message):
    with pytest.raises(Invalid, match=message):
        sheet(rule)
