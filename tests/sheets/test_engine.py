import pytest

from sheets import limits
from sheets.engine.program import decide, explain
from sheets.errors import Invalid
from sheets.language.parsing import parse_sheet
from tests.sheets.making import document, outcome, sheet, source

EACH = {"math": {"each": "calculations"}}


def entry(name="A", result=2, formula="x * 2", **more):
    return {"name": name, "result": result, "formula": formula, "inputs": {"x": 1}, **more}


@pytest.mark.parametrize(
    ("stated", "true", "units", "tier", "detail"),
    [
        (1.01, 1.00, "ratio", None, None),
        (0.9, 1.00, "ratio", "high", "off by 0.1 (10%)"),
        (1.0101, 1, "ratio", "low", "off by 0.0101 (1.01%)"),
        (1.05, 1, "ratio", "mid", "off by 0.05 (5%)"),
        (104_900, 100_000, "USD/year", "high", "off by $4,900 (4.9%)"),
        (104_900.5, 100_000, "€", "high", "off by €4,900.50 (4.9%)"),
        (104_900, 100_000, "chf", "high", "off by CHF 4,900 (4.9%)"),
        (104_900, 100_000, "Dollars", "high", "off by $4,900 (4.9%)"),
        (104_900, 100_000, "currency", "high", "off by 4,900 (4.9%)"),
        (104_900, 100_000, None, "high", "off by 4,900 (4.9%)"),
        (104_900, 100_000, " ", "high", "off by 4,900 (4.9%)"),
        (104_900, 100_000, "sq ft", "high", "off by 4,900 (4.9%)"),
        (101_500, 100_000, "USD", "low", "off by $1,500 (1.5%)"),
        (-104_900, -100_000, "USD", "high", "off by $4,900 (4.9%)"),
        (0.001, 0, "ratio", "high", "off by 0.001 (the recomputed value is 0)"),
        (0, 0, "ratio", None, None),
    ],
)
def test_a_miss_takes_the_tier_of_its_size(stated, true, units, tier, detail):
    given = {"x": true, "calculations": [{"name": "net_income", "result": stated, "units": units}]}
    found = outcome({"tier": "low", "math": {"calc": "Net Income", "formula": "x"}}, given)
    assert (found.status, found.tier, found.detail) == ("fail" if tier else "pass", tier, detail)


def test_units_lower_a_tier_only_under_the_submitters_own_formula_or_the_first_scoring_version():
    entry = {"name": "area", "result": 104_900, "units": "sq ft", "formula": "x", "inputs": {"x": 100_000}}
    given, own = {"x": 100_000, "calculations": [entry]}, {"calc": "area", "formula": "x"}
    assert outcome({"math": own | {"monetary": False}}, given).tier == "low"
    assert outcome({"math": {"each": "calculations"}}, given).tier == "low"
    assert decide(parse_sheet(source({"math": own}), 1).sheet, document(given))[0].tier == "low"


def test_a_test_overrides_the_sheets_bands_and_the_units():
    approx = {"op": "approx", "left": {"field": "a"}, "right": {"field": "b"}}
    given, penalty = {"a": 103_000, "b": 100_000}, {"low_rel": 0.02}
    assert outcome({"expr": approx | {"monetary": True}}, given).detail == "off by $3,000 (3%)"
    assert outcome({"expr": approx | {"monetary": False}}, given, penalty=penalty).tier == "mid"
    assert outcome({"expr": approx | {"monetary": False, "low_rel": 0.04}}, given, penalty=penalty).tier == "low"


def test_each_entry_gets_one_outcome_under_a_subject_of_its_own():
    entries = [
        entry("good"), entry("wrong", 3), entry("Twice"), entry("t-w ice"), entry("prose", formula="two times x"),
        entry("constant", formula="2"), entry("dodge", formula="2 if true else x"), entry("lacks", formula="y"),
        entry("text", "2"), entry("bool", True, "x"), entry("bare", formula=None), 7, entry("calculations[11]"),
        entry("a\n"), entry("loop", formula="calc('loop')"), entry("long", formula="x+" * 2000 + "x"),
    ]  # fmt: skip
    outcomes = decide(sheet(EACH), document({"calculations": entries}))
    defects = ["Twice", "lacks", "text", "bool", "bare", *(f"calculations[{n}]" for n in (11, 12, 13)), "long"]
    assert {found.subject: (found.status, found.missing_input) for found in outcomes} == {
        "good": ("pass", False),
        "wrong": ("fail", False),
        **dict.fromkeys(["prose", "constant", "dodge", "loop"], ("not_evaluated", False)),
        **dict.fromkeys(defects, ("fail", True)),
    }
    assert len(outcomes) == len(entries) - 1


@pytest.mark.parametrize(
    ("empty", "entries", "status"),
    [("fail", [], "fail"), ("not_applicable", [], "not_applicable"), ("not_applicable", None, "fail")],
)
def test_each_without_entries_never_passes(empty, entries, status):
    assert outcome({"math": {"each": "calculations", "empty": empty}}, {"calculations": entries}).status == status


def test_too_many_outcomes_are_refused_before_any_is_decided():
    entries = [{"name": f"n{index}"} for index in range(limits.OUTCOMES // 100 + 1)]
    with pytest.raises(Invalid, match="limit of 200,000"):
        decide(sheet(*[EACH] * 100), {"calculations": entries})


def test_a_gate_uses_the_entrys_own_formula_and_replay_says_so():
    gate, given = sheet({"expr": "calc('A') >= 3"}), document({"calculations": [entry(result=3)]})
    assert decide(gate, given)[0].detail == "A is 2; the rule needs ≥ 3"
    working = explain(gate, given)["r0", ""]
    assert working.self_attested
    assert working.values["calculations[0].inputs.x"] == "1"


def test_a_gate_over_an_unreadable_formula_waits_for_a_person():
    found = outcome({"expr": "calc('A') >= 1"}, {"calculations": [entry(formula="see page 3")]})
    assert found.status == "not_evaluated"
    assert "cannot be read" in found.detail


@pytest.mark.parametrize("test", [{"checklist": True}, {"reported": True}, {"expr": "x > 0"}, EACH])
def test_when_skips_a_rule_only_if_it_is_false(test):
    guarded = sheet({"when": "big", **test})
    for big, statuses in [(False, ["not_applicable"]), (None, ["fail"]), (0, ["fail"])]:
        given = {"big": big, "x": 1, "calculations": [entry()]}
        assert [found.status for found in decide(guarded, given)] == statuses
    applied = decide(guarded, given | {"big": True})
    assert [found.status for found in applied] == ([] if True in test.values() else ["pass"])


@pytest.mark.parametrize(
    ("schema", "given", "detail"),
    [
        ({"minimum": 1.2}, b"1.19999999999999999999", "1.19999999999999999999 is less than the minimum of 1.2"),
        ({"multipleOf": 1}, b"1.00000000000000000001", "not a multiple of 1"),
        ({"required": ["a"]}, b'"text"', "missing input: the document"),
        ({"properties": {"deal": {"required": ["noi"]}}}, b'{"deal": {}}', "missing input: deal.noi"),
        ({"items": {"type": "number"}}, b'[1, "NaN"]', "missing input: doc[1]"),
        ({"format": "date"}, b'"soon"', '"soon" is not a "date"'),
        ({"pattern": "^(a+)+$"}, b'"%sb"' % (b"a" * 5000), "does not match"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_schema_fails_with_the_place_and_the_cause(schema, given, detail):
    found = outcome({"schema": schema}, given)
    assert found.status == "fail"
    assert detail in found.detail


def test_a_schema_takes_exact_multiples():
    assert outcome({"schema": {"items": {"multipleOf": 0.1}}}, [0.3, 7]).status == "pass"


def test_an_own_formula_may_read_amounts_and_dates_that_are_text():
    inputs = {"x": "2.00", "a": "2026-01-01", "b": "2026-01-03"}
    entries = [
        entry(name, formula=formula, inputs=inputs) for name, formula in (("A", "number(x)"), ("B", "days(a, b)"))
    ]
    assert [found.status for found in decide(sheet(EACH), {"calculations": entries})] == ["pass", "pass"]
