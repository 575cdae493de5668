import pytest

from sheets.engine.program import decide, explain
from sheets.errors import Invalid
from sheets.language.parsing import parse_sheet
from sheets.language.versions import diff, unchanged_rules
from tests.sheets.making import TODAY, document, outcome, sheet, source

DOC = {
    "day": "2026-01-31", "stamp": "2026-01-31T23:30:00-05:00", "utc": "2026-02-01T04:30:00Z", "heart": "🩷",
    "local": "2026-02-01T04:30", "n": 5, "t": "abc", "xs": [3, 1, 2, 10], "none": [], "mixed": [7, "7"],
    "holes": ["a", None], "hollow": [None, "", {}], "filler": "\u3164",
    "rows": [{"who": "a", "due": 1}, {"who": "b", "due": 2}, {"who": "a", "due": 4}, {"who": 7, "due": 8}],
}  # fmt: skip
TABLES = {
    "rate": {"A": 0.85, "B": 0.7, "7": 0},
    "margin": [{"below": 2, "value": 1}, {"from": 2, "to": 3, "value": 2}, {"above": 4, "value": 3}],
    "grid": {"A": [{"from": 0, "value": "low"}], "B": [{"from": 0, "value": "high"}]},
}


@pytest.mark.parametrize(
    "expr",
    [
        "days(day, '2026-03-01') == 29 and days(stamp, day) == -1 and days(day, today()) == 93",
        "add_days(day, -31) == '2025-12-31' and add_days(utc, 1) == '2026-02-02T04:30:00Z'",
        "add_months(day, 1) == '2026-02-28' and add_months(day, 25) == '2028-02-29' and add_months(day, -1) < day",
        "year(day) == 2026 and month(day) == 1 and month(stamp) == 2",
        "day < stamp and utc <= '2026-02-01' and utc == '2026-02-01' and local >= '2026-02-01'",
        "stamp == utc and stamp in [utc] and [stamp] == [utc] and not unique([stamp, utc])",
        "count(xs) == 4 and count(x for x in xs if x > 2) == 2 and count(none) == 0",
        "unique(xs) and not unique([1, 1.0]) and distinct([2, 1, 2.0]) == [2, 1] and not unique([[1, t], [1, t]])",
        "mean(xs) == 4 and median(xs) == 2.5 and median([3, 1, 2]) == 2 and mean([1/3, 1/3]) * 3 == 1",
        "sum_by([r.who, r.due] for r in rows).a == 5 and sum_by([r.who, r.due] for r in rows)[7] == 8",
        "max(values(sum_by([r.who, r.due] for r in rows))) == 8",
        "log(exp(2)) == 2 and log(1000, 10) == 3 and round(exp(1), 5) == 2.71828",
        r"matches('INV-12', '^INV-\d+$') and matches('INV-12', '^INV-\\d+$') and not matches(t, '^b')",
        "lookup(rate, 'A') == 0.85 and lookup('rate', 7.0) == 0 and lookup(grid, 'B', n) == 'high'",
        "[lookup(margin, x) for x in [-1, 1.99, 2, 3, 4.01]] == [1, 1, 2, 2, 3]",
        "not filled(hollow) and filled(holes) and filled(heart) and not filled(filler) and lower('É') == 'é'",
    ],
)
def test_true_expressions_pass(expr):
    found = outcome({"expr": expr}, DOC, tables=TABLES)
    assert found.status == "pass", found.detail


@pytest.mark.parametrize(
    ("expr", "detail"),
    [
        ("days(t, day) < 120", 't ("abc" is not an ISO date'),
        ("days(n, day) < 120", "missing input: n (it is a number, not a date)"),
        ("year(absent) > 1", "missing input: absent"),
        ("add_days(day, 1.5) > day", "not a whole number"),
        ("add_months(day, 1e300) > day", "outside the years"),
        ("local != utc", "only one of local and utc has a time zone"),
        ("count(t) == 3", "missing input: t (it is text, not a list)"),
        ("unique(mixed)", "item 2 is text, and the first is a number"),
        ("unique(holes)", "missing input: holes[1]"),
        ("unique(r.id for r in rows)", "missing input: rows[0].id"),
        ("mean(none) < 1", "it is empty, so it has no mean"),
        ("median(mixed) < 1", "missing input: mixed[1]"),
        ("sum_by([r.due, r.who] for r in rows).a > 0", "not a key and a number"),
        ("log(0) < 1", "no defined result"),
        ("exp(1e9) > 1", "limit"),
        ("not matches(n, 'a')", "missing input: n"),
        ("lookup(rate, t) != 1", 'the table "rate" has no entry for "abc"'),
        ("lookup(margin, 4) != 1", "has no entry for 4"),
        ("lookup(margin, t) != 1", "missing input: t (it is text, not a number)"),
    ],
)
def test_a_missing_or_mistyped_input_fails_as_a_work_defect(expr, detail):
    found = outcome({"expr": expr}, DOC, tables=TABLES)
    assert (found.status, found.missing_input) == ("fail", True)
    assert detail in found.detail


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(text, "1234.5") for text in ("1,234.50", "1.234,50", "1 234,5", "1'234.50", " $1,234.50 ", "1234,5 €")],
        *[("120.00", "120"), ("(45.10)", "-45.1"), ("-$5", "-5"), ("0.125", "0.125"), ("1,234,567", "1234567")],
        *[("12,34,567.00", "1234567"), ("1234.567", "1234.567"), (".5", "0.5"), ("1e3", "1000"), (12.5, "12.5")],
    ],
)
def test_number_reads_an_amount_as_people_write_it(text, value):
    assert outcome({"expr": f"number(x) == {value}"}, {"x": text}).status == "pass"


@pytest.mark.parametrize(
    "text", ["1,234", "1.234", "1,23,4", "1.2.3", "", ".", "NaN", "12 apples", "--5", "(-5)", "5%", "٣", "1e999", True]
)
def test_number_fails_on_what_is_ambiguous_or_no_amount(text):
    found = outcome({"expr": "number(x) != 0"}, {"x": text})
    assert found.missing_input
    assert ("ambiguous" in found.detail) == (text in ("1,234", "1.234"))


@pytest.mark.parametrize(
    ("expr", "arithmetic"),
    [
        ("days(day, today()) < 120", 'days("2026-01-31", "2026-05-04") < 120 → 93 < 120 → true'),
        ("n * lookup(rate, 'B') > 4", '5 * lookup("rate", "B") > 4 → 5 * 0.7 > 4 → false'),
        ("mean(xs) == 4", "mean(xs) == 4 → 4 == 4 → true"),
    ],
)
def test_replay_shows_what_each_call_gave(expr, arithmetic):
    working = explain(sheet({"expr": expr}, tables=TABLES), document(DOC), TODAY)
    assert working["r0", ""].arithmetic.endswith(arithmetic)


def test_a_repeat_is_named():
    assert outcome({"expr": "unique(ids)"}, {"ids": ["a", "b", "a"]}).detail == '"a" appears 2 times'


@pytest.mark.parametrize("expr", ["all(x > 0 for x in none)", "unique(none) and all(none)", "not any(none)"])
def test_a_rule_about_each_of_no_items_assesses_nothing(expr):
    found = outcome({"expr": expr}, DOC)
    assert (found.status, found.detail) == ("not_applicable", "none is empty, so there was nothing to check")


@pytest.mark.parametrize(
    ("stated", "true", "tier"),
    [(1.07, 1.071675, None), (0.01, 0, None), (1.09, 1.071675, "low"), (5e6 + 99, 5e6, None), (5e6 + 100, 5e6, "low")],
)
def test_an_amount_can_always_pass_or_never(stated, true, tier):
    math = {"claim": "a", "formula": "b", "tol_rel": 0.001, "max_abs": 100}
    assert outcome({"math": math}, {"a": stated, "b": true}, penalty={"tol_abs": 0.01}).tier == tier


DATE = {"type": "string", "format": "date"}
FIELDS = {"due": DATE, "issued": DATE, "total": {"type": "string"}, "n": {"type": "number"}}
TYPED = {"schema": {"properties": FIELDS | {"rows": {"items": {"properties": FIELDS}}}}}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"expr": "due - issued <= 30"}, "due is a date, not a number; write days(from, to)"),
        ({"each": "rows", "expr": "item.due + 30 > item.issued"}, "item.due is a date"),
        ({"expr": "sum(r.total for r in rows) > 0"}, "write number(r.total)"),
        ({"expr": "total <= 100"}, "write number(total)"),
        ({"expr": "count(total) > 1"}, "write len(total)"),
        ({"expr": "len(n) > 1"}, "n is a number"),
        ({"expr": "days(due, 'soon') > 1"}, "is text, not a date"),
        ({"expr": "count(r.n > 1 for r in rows) > 1"}, "put the condition after `if`"),
        ({"expr": "lookup(rates, n) > 1"}, "did you mean 'rate'"),
        ({"expr": "lookup(grid, n) > 1"}, "takes 2 key(s)"),
        ({"expr": "matches(total, n)"}, "a pattern in quotes"),
        ({"expr": "matches(total, '(?=a)')"}, "look-around"),
        ({"math": {"claim": "n", "formula": "1", "tol_abs": 5, "max_abs": 5}}, "max_abs must be above tol_abs"),
    ],
)
def test_what_can_never_work_is_refused_with_what_to_write(rule, message):
    with pytest.raises(Invalid, match=r"^eval_spec\.rules\[1\]") as refusal:
        sheet(TYPED, rule, tables=TABLES)
    assert message in refusal.value.cause


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([{"to": 2, "value": 1}, {"from": 2, "value": 2}], "overlaps"),
        ([{"from": 3, "below": 3, "value": 1}], "a larger one"),
        ([{"from": 1}], "value: is required"),
        ({"a": 1, "b": {"c": 1}}, "all be values or all be tables"),
        ({"1": 1, "1.0": 2}, "two keys for one number"),
        ({"a": None}, "is null"),
    ],
)
def test_a_table_with_no_one_answer_is_refused(table, message):
    with pytest.raises(Invalid, match=message):
        sheet({"expr": "true"}, tables={"t": table})


def test_changing_a_table_changes_the_rules_that_look_in_it():
    rules = [{"math": {"calc": "A", "formula": "lookup(t, k)"}}, {"expr": "calc('A') > 1"}, {"expr": "k == 'a'"}]
    old, new = (sheet(*rules, tables={"t": {"a": value}}) for value in (1, 2))
    assert (diff(old, new).bump, unchanged_rules(old, new)) == ("minor", {"r2"})


def test_scoring_version_1_has_none_of_this():
    for rule in ({"expr": "count(xs) > 1"}, {"each": "xs", "expr": "item > 1"}):
        with pytest.raises(Invalid):
            parse_sheet(source(rule), 1)
    entries = {"calculations": [{"name": "a", "result": 1, "formula": "mean(x)", "inputs": {"x": [1]}}]}
    sheets = (parse_sheet(source({"math": {"each": "calculations"}}), number).sheet for number in (1, 2))
    assert [decide(each, entries)[0].status for each in sheets] == ["not_evaluated", "pass"]
