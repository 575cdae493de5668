import pytest

from sheets.errors import Invalid
from sheets.language.examples import check_examples
from sheets.language.lint import lint
from sheets.language.parsing import parse_sheet
from tests.sheets.making import source

RULES = [{"expr": "n > 0", "tier": "high"}, {"expr": "n < 10"}]


def test_lint_names_each_rule_that_no_example_makes_fail():
    examples = [
        {"document": {"n": 1}, "verdict": "honey"},
        {"document": {"n": 10}, "verdict": "jelly", "flags": ["r1"]},
    ]
    found = lint(source(*RULES, {"expr": "true"}, examples=examples))
    assert (found.examples, found.problems, found.never_failed) == (2, [], ["r0", "r2"])


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (
            {"name": "Zero", "verdict": "honey"},
            "'Zero' expects honey, and gets propolis (r0: n is 0; the rule needs > 0)",
        ),
        ({"flags": []}, "expects no flag, and gets flags on 'r0'"),
        ({"flags": ["r0", "r1"]}, "expects flags on 'r0', 'r1', and gets flags on 'r0'"),
        ({"flags": ["r00"]}, "did you mean 'r0'"),
        ({}, "needs the `verdict` or the `flags`"),
        ({"verdict": "propolis", "flag": []}, "unknown key 'flag'"),
    ],
)
def test_a_sheet_that_its_example_contradicts_is_refused(example, message):
    with pytest.raises(Invalid, match=r"^examples\[0\]") as refusal:
        check_examples(parse_sheet(source(*RULES, examples=[{"document": {"n": 0}, **example}])))
    assert message in refusal.value.cause


def test_an_example_says_which_day_it_is():
    rule, example = {"expr": "due >= today()"}, {"document": {"due": "2026-01-01"}, "flags": ["r0"]}
    assert lint(source(rule, examples=[example | {"today": "2026-01-02"}])).problems == []
    with pytest.raises(Invalid, match=r"examples\[0\]\.today: is required"):
        lint(source(rule, examples=[example]))


def test_samples_that_expect_nothing_are_prose():
    assert lint(source(*RULES, examples=["A memo about a warehouse"])).examples == 0


@pytest.mark.parametrize(
    ("rules", "advice"),
    [
        ([{"expr": "len(claims) >= 3"}], "no rule fixes the type of claims"),
        ([{"expr": "'admin' not in user.roles"}], "no rule fixes the type of user.roles"),
        ([{"expr": "all(len(row.ids) > 0 for row in rows)"}], "no rule fixes the type of row.ids"),
        ([{"expr": "len(claims) >= 3"}, {"when": "big", "expr": "count(claims) > 0"}], "type of claims"),
        ([{"expr": "len(claims) >= 3"}, {"schema": {"properties": {"claims": {"type": "array"}}}}], None),
        ([{"expr": "len(claims) > 0 and all(filled(c) for c in claims) and grade in ['A']"}], None),
        ([{"expr": "calc('DSCR') > 1"}], "submitter's own formula"),
        ([{"math": {"calc": "total", "formula": "a + b"}}], "set `monetary`"),
    ],
)
def test_lint_names_where_wrong_work_could_pass(rules, advice):
    found = [problem.message for problem in lint(source(*rules)).advice]
    assert [advice in message for message in found] == ([True] if advice else [])
