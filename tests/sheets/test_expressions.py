import decimal

import pytest

from sheets.errors import Invalid
from tests.sheets.making import outcome, sheet

DOC = {
    "n": 5, "t": "abc", "yes": True, "nothing": None, "nan": "NaN", "nine": "9", "ten": "10", "blank": " \u200b\n",
    "xs": [1, 2, 3], "none": [], "rows": [{"v": 1, "ys": [1]}, {"v": 2, "ys": [2, 3]}], "odd key": 1, "empty": "",
    "day": "2026-03-01", "mixed": ["a", None], "flags": [True], "o": {"in": 1, "gone": None},
}  # fmt: skip


@pytest.mark.parametrize(
    "expr",
    [
        "1/3*3 == 1 and sum([1/3, 1/3, 1/3]) == 1 and -(1/3)*3 == -1",
        "max(1/3, 0)*3 == 1 and abs(1/3)*3 == 1 and (1/3 if yes else 0)*3 == 1",
        "0.1 + 0.2 == 0.3 and 2^3^2 == 512 and -2**2 == -4 and 2**-1 == 0.5 and 10 - 3 - 2 == 5",
        "-7 % 3 == 2 and 1 + 2 * 3 == 7 and sqrt(16) == 4",
        "round(2.5) == 3 and round(-2.5) == -3 and round(1.005, 2) == 1.01 and round(1250, -2) == 1300",
        "1 < n <= 5 != 6 and not 1 < n < 3",
        "xs[0] == 1 and xs[-1] == 3 and doc['odd key'] == 1 and o.in == 1 and rows[n - 4].v == 2",
        "sum(y for r in rows for y in r.ys if y > 1) == 5 and [r.v for r in rows] == [1, 2]",
        "min(xs) == 1 and max(n, 7) == 7 and len(t) == 3 and sum(none) == 0 and all(flags)",
        "n in [4, 5] and t not in ('x', 'y') and 'bc' in t and 'b' in lower('ABC') and 'gone' not in o",
        "has(n) and not has(nothing) and not has(a.b[3]) and not has(t[0]) and not filled(blank) and filled(0)",
        "nothing == null and n != null and nothing in [1, null]",
        "yes or absent > 1",
        "day >= '2026-01-01' and day < '2026-03-02T00:00:01'",
    ],
)
def test_true_expressions_pass(expr):
    assert outcome({"expr": expr}, DOC).status == "pass"


@pytest.mark.parametrize(
    ("expr", "detail"),
    [
        ("deal.noi > 0", "missing input: deal.noi"),
        ("not deal.noi > 0", "missing input: deal.noi"),
        ("nothing != 1", "missing input: nothing"),
        ("absent != null", "missing input: absent"),
        ("t != 5", "missing input: t (it is text, not a number)"),
        ("yes == 1", "missing input: yes (it is true or false, not a number)"),
        ("yes + 1 == 2", "missing input: yes"),
        ("flags == [1]", "missing input: flags"),
        ("nan >= 1.2", "missing input: nan"),
        ("nine > ten", "missing input: nine"),
        ("t >= '2026-01-01'", "not an ISO date"),
        ("n", "missing input: n"),
        ("not empty", "missing input: empty"),
        ("n not in ['a']", "missing input: n"),
        ("'b' not in mixed", "missing input: mixed"),
        ("empty in t", "missing input: empty"),
        ("all(x > 0 for x in empty)", "missing input: empty"),
        ("all(r.w > 0 for r in rows)", "missing input: rows[0].w"),
        ("all(x.v > 0 for x in rows[min(x for x in xs)].ys)", "missing input: rows["),
        ("sum(flags) == 1", "missing input: flags[0]"),
        ("max(none) < 1", "missing input: none"),
        ("n / 0 > 1", "division by zero"),
        ("0 ** -1 > 1", "division by zero"),
        ("sqrt(-n) > 1", "no defined result"),
        ("9 ** 9 ** 9 > 1", "limit"),
        ("10 ** 99999 > 1", "limit"),
    ],
)
def test_an_unusable_value_fails_as_a_work_defect(expr, detail):
    found = outcome({"expr": expr, "tier": "low"}, DOC)
    assert (found.status, found.tier, found.missing_input) == ("fail", "low", True)
    assert detail in found.detail


@pytest.mark.parametrize(
    ("expr", "detail"),
    [
        ("n >= 7.50", "n is 5; the rule needs ≥ 7.50"),
        ("6 < n < 9", "n is 5; the rule needs > 6"),
        ("yes and all(r.v < 2 for r in rows)", "rows[1].v is 2; the rule needs < 2"),
        ("n <= xs[0]", "n is 5; the rule needs ≤ xs[0] (1)"),
        ("t in ['x']", 't is "abc"; the rule needs one of ["x"]'),
        ("filled(blank)", "blank is absent or blank"),
        ("any(r.v > 2 for r in rows)", "any(r.v > 2 for r in rows) is false"),
    ],
)
def test_a_false_expression_names_the_part_that_failed(expr, detail):
    found = outcome({"expr": expr}, DOC)
    assert (found.status, found.missing_input, found.detail) == ("fail", False, detail)


@pytest.mark.parametrize("nines", [19, 70])
def test_a_stated_number_is_never_rounded_up_to_the_gate(nines):
    assert outcome({"expr": "x >= 1.20"}, b'{"x": 1.1%s}' % (b"9" * nines)).status == "fail"


def test_the_threads_decimal_context_has_no_effect():
    with decimal.localcontext(decimal.Context(prec=1, rounding=decimal.ROUND_UP, traps=[decimal.Inexact])):
        found = outcome({"expr": "abs(-a / b) >= 1.2"}, {"a": 1199, "b": 1000})
    assert found.detail == "abs(-a / b) is 1.199; the rule needs ≥ 1.2"


@pytest.mark.parametrize("rule", [{"expr": "not has(lien)"}, {"schema": {"properties": {"a": {"type": "number"}}}}])
def test_no_document_passes_nothing(rule):
    assert outcome(rule, None).detail == "missing input: the document"


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ({"op": ">=", "left": {"calc": "DSCR"}, "right": -1.2}, "calc('DSCR') >= -1.2"),
        ({"op": "in", "left": {"field": "a.b[0].c"}, "right": ["x", None]}, "a.b[0].c in ['x', null]"),
        ({"op": "not", "term": {"op": "or", "terms": [{"field": "a"}, False]}}, "not (a or false)"),
        (
            {"op": "if", "cond": {"field": "a"}, "then": {"op": ">", "left": {"len": "b"}, "right": 0}},
            "len(b) > 0 if a else true",
        ),
        ({"op": "all_nonempty", "array": "a", "field": "f"}, "len(a) > 0 and all(filled(item.f) for item in a)"),
    ],
)
def test_the_object_form_gives_the_same_tree_as_text(form, text):
    assert sheet({"expr": form}).rules == sheet({"expr": text}).rules


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        ("a = 1", "did you mean '=='"),
        ("fillled(a)", "did you mean 'filled'"),
        ("__import__('os')", "unknown function"),
        ("a >", "found the end"),
        ("a == 'b", "never closed"),
        ("max(1,000) > a", "starts with 0"),
        ("a + 1", "must give true or false"),
        ("text(doc)", "must give true or false"),
        ("grade < 'B'", "numbers or ISO dates"),
        ("not has('a')", "without quotes"),
        ("calc(a) > 1", "name in quotes"),
        ("a > 1e999", "exponent"),
        ("(" * 1000 + "a" + ")" * 1000, "deeper than the limit"),
        ("a" * 4001, "the limit is 4,000"),
        ({"op": "all_nonemty"}, "did you mean 'all_nonempty'"),
        ({"op": "and", "terms": []}, "at least one"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_expression_is_refused_with_its_cause(expr, message):
    with pytest.raises(Invalid, match=r"^eval_spec\.rules\[0\]\.expr") as refusal:
        sheet({"expr": expr})
    assert message in refusal.value.cause
