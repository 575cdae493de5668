"""Costly input gets an answer or a named refusal. The cost is held in steps, which are the same on every machine."""

from decimal import Decimal
from threading import Event

import pytest

from sheets import decoding, documents
from sheets.engine.expressions import budget
from sheets.engine.program import decide, explain
from sheets.errors import Invalid, TooLarge, Unsupported
from sheets.language.parsing import parse_sheet
from sheets.watching import QUICK_STEPS, Cancelled, PastAllowance, watched
from tests.sheets.making import outcome, sheet, source

BRANCH = {"type": "array", "items": {"$ref": "#"}}
RECURSIVE = {"anyOf": [BRANCH, BRANCH | {"minItems": 1}, {"type": "number"}]}
DUPLICATES = {"expr": "all(len([b for b in ids if b == a]) == 1 for a in ids)"}


def doubling(levels):
    defs = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(levels)}
    return {"$ref": "#/$defs/d0", "$defs": defs | {f"d{levels}": {"type": "object"}}}


def nested(depth, leaf):
    return [nested(depth - 1, leaf)] if depth else leaf


def under(number, *rules):
    return parse_sheet(source(*rules), number).sheet


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("rule", "given", "status"),
    [
        ({"schema": RECURSIVE}, nested(99, "bad"), "fail"),
        ({"schema": RECURSIVE}, nested(99, 1), "pass"),
        ({"schema": doubling(45)}, {}, "pass"),
        ({"schema": {"uniqueItems": True}}, [Decimal(f"1.{n:040}") for n in range(12_000)], "pass"),
        ({"schema": {"uniqueItems": True}}, [n * (2**61 - 1) for n in range(12_000)], "pass"),
        ({"expr": "len(text([[t for a in l] for b in l])) > 0"}, {"t": "x" * 2000, "l": [0] * 100}, "pass"),
    ],
    ids=["bad leaf", "good leaf", "doubling", "close decimals", "colliding numbers", "length of text"],
)
def test_what_could_take_for_ever_is_decided_in_few_steps(rule, given, status, version):
    with watched(steps=500_000):
        [found] = decide(under(version, rule), given)
    assert found.status == status


def test_references_that_nest_too_deep_are_refused():
    with pytest.raises(Invalid, match="deeper than the limit of 120"):
        sheet({"schema": doubling(450)})


@pytest.mark.parametrize(
    ("rule", "given", "cause"),
    [
        ({"expr": "all(xs == xs for x in xs)"}, {"xs": [0] * 2_600_000}, "steps"),
        ({"expr": "matches(t, '[ab]*a[ab]{1000}c')"}, {"t": "ab" * 100_000}, "for this pattern is past the limit"),
        ({"expr": "'y' not in text([[t for a in l] for b in l])"}, {"t": "x" * 10**6, "l": [0] * 10}, "300 MB"),
    ],
    ids=["steps", "pattern", "memory"],
)
def test_a_rule_past_its_budget_is_undecided_and_the_work_is_not_called_wrong(rule, given, cause):
    found = outcome(rule, given)
    assert (found.status, found.missing_input) == ("not_evaluated", False)
    assert cause in found.detail


def test_lists_that_a_rule_makes_count_against_its_memory(monkeypatch):
    monkeypatch.setattr(budget, "RULE_BYTES", 10**6)
    assert outcome({"expr": "len([[a * b for a in l] for b in l]) > 0"}, {"l": [1] * 100}).status == "not_evaluated"


def test_version_1_still_fails_a_rule_that_runs_out_of_steps_and_is_no_way_round_the_limit_on_memory():
    [found] = decide(under(1, DUPLICATES), {"ids": list(range(50))}, steps=1000)
    assert (found.status, found.missing_input) == ("fail", True)
    rules = under(1, {"expr": "'y' not in text([[t for a in l] for b in l])"})
    given = {"t": "x" * 10**6, "l": [0] * 20}
    with pytest.raises(Unsupported, match="did not bound its memory"):
        decide(rules, given)
    assert explain(rules, given, wanted={("r0", "")})["r0", ""].arithmetic is None


@pytest.mark.parametrize("version", [1, 2])
def test_replay_does_not_work_a_costly_branch_that_was_not_taken(version):
    entry = {"result": 1, "formula": "x if true else sum(sum(a * b for a in l) for b in l)"}
    entries = [entry | {"name": f"n{n}", "inputs": {"x": 1, "l": [1] * 1000}} for n in range(20)]
    with watched(steps=200_000):
        working = explain(under(version, {"math": {"each": "calculations"}}), {"calculations": entries})
    assert working["r0", "n19"].arithmetic.endswith("1 if true else sum(sum(a * b for a in l) for b in l) = 1")


def test_an_allowance_abandons_a_slow_decision_and_changes_no_outcome():
    rules, few, many = sheet(DUPLICATES), {"ids": [1, 2, 2]}, {"ids": list(range(200))}
    with watched(steps=QUICK_STEPS):
        quick = decide(rules, few)
        with pytest.raises(PastAllowance):
            decide(rules, many)
    assert (quick, decide(rules, many)[0].status) == (decide(rules, few), "pass")


@pytest.mark.parametrize(
    "work",
    [
        lambda: explain(sheet(DUPLICATES), {"ids": [1]}),
        lambda: documents.read_yaml(b"[1]"),
        lambda: decoding.decode_json(b"[1]"),
    ],
)
def test_cancelled_work_stops(work):
    cancel = Event()
    with watched(cancel=cancel):
        work()
        cancel.set()
        with pytest.raises(Cancelled):
            work()


def test_too_many_values_are_refused_before_any_is_made(monkeypatch):
    monkeypatch.setattr(decoding, "VALUES", 10)
    monkeypatch.setattr(decoding, "_PIECE", 7)
    crowded = b"[" + b'"\\\\",1.5,' * 5 + b"1]"
    with pytest.raises(TooLarge, match="limit of 10 values"):
        decoding.decode_json(crowded)
    assert len(decoding.decode_json(crowded, bounded=False)) == 11
    assert len(decoding.decode_json(b'["%s", "\\\\", "[{,"]' % (b'a,\\",' * 50))) == 3


def test_long_yaml_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "YAML_VALUES", 3)
    for data in (b"[1, 2, 3]", b"#" * (documents.YAML_BYTES + 1)):
        with pytest.raises(TooLarge, match="give it as JSON"):
            documents.read_yaml(data)


def test_a_sheet_cannot_hold_patterns_without_end():
    with pytest.raises(Invalid, match="patterns are past the limit"):
        sheet(*({"schema": {"pattern": f"a{{{9000 + n}}}"}} for n in range(30)))
