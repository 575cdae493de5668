"""Which later flag of the engine's is the same finding as an earlier one."""

import pytest

from ledger.domain.findings import RaisedFlag
from sheets.engine import calculations
from sheets.engine.program import decide
from tests.sheets.making import TODAY, document, sheet

CVE, OTHER, MILD = ({"id": name, "level": level} for name, level in (("a", 9), ("b", 9), ("c", 1)))
FIELDS = {"required": ["owner", "cover"], "properties": {"cover": {"minimum": 80}, "build": {"type": "integer"}}}
ITEMS = {"properties": {"found": {"items": {"properties": {"level": {"maximum": 5}}}}}}


def found(*items):
    return {"found": list(items)}


# A rule, a document that breaks it, later ones with nothing new, and later ones with something new.
CASES = {
    "a bound": (
        {"expr": "cover >= 80"},
        {"cover": 79, "build": 1},
        [{"cover": 79.0, "build": 2}, {"cover": 79.5}],
        [{"cover": 3}, {"cover": 78.99}, {}, {"cover": "79"}],
    ),
    "a ratio": (
        {"expr": "not hit / lines < 0.8"},
        {"hit": 79, "lines": 100},
        [{"hit": 159, "lines": 200}],
        [{"hit": 79, "lines": 101}],
    ),
    "a bound that moves": ({"expr": "debt <= cap"}, {"debt": 110, "cap": 100}, [], [{"debt": 11, "cap": 1}]),
    "equality": ({"expr": "status == 200"}, {"status": 404}, [{"status": 404, "at": 1}], [{"status": 403}]),
    "terms": (
        {"expr": "cover >= 80 and time < 60 and signed"},
        {"cover": 79, "time": 5, "signed": True},
        [{"cover": 79, "time": 50, "signed": True}],
        [{"cover": 79, "time": 5, "signed": False}, {"cover": 79, "time": 61, "signed": True}, {"cover": 79}],
    ),
    "a miss of another term": ({"expr": "a >= 80 and b >= 80"}, {"a": 70, "b": 80}, [], [{"a": 80, "b": 79}]),
    "alternatives": (
        {"expr": 'stage == "test" or cover >= 80'},
        {"stage": "live", "cover": 79},
        [{"stage": "live", "cover": 79, "build": 2}],
        [{"stage": "live", "cover": 3}],
    ),
    "all": (
        {"expr": "all(one.level < 5 for one in found)"},
        found(CVE),
        [found(MILD, CVE)],
        [found(OTHER), found(CVE, OTHER), found(CVE, CVE), found(CVE, {})],
    ),
    "fewer of none": (
        {"expr": "not any(one.level > 5 for one in found if one.level > 0)"},
        found(CVE, OTHER),
        [found(OTHER, MILD)],
        [found(CVE, {"id": "d", "level": 6}), found(CVE, {})],
    ),
    "nested loops": (
        {"expr": "all(n < 5 for one in found for n in one.levels)"},
        found({"id": "a", "levels": [9]}),
        [found({"levels": [1]}, {"id": "a", "levels": [9]})],
        [found({"id": "b", "levels": [9]})],
    ),
    "a count": ({"expr": "count([x for x in found if x.level > 5]) < 1"}, found(CVE), [], [found(OTHER)]),
    "a key that a loop gives": (
        {"expr": "sum(price[name] for name in names) < 5"},
        {"names": ["a"], "price": {"a": 6}},
        [],
        [{"names": ["a"], "price": {"a": 600}}],
    ),
    "unique": (
        {"expr": "unique(found)"},
        found(1, 1, 2),
        [found(3, 1, 4, 1)],
        [found(1, 2, 2), found(1, 1, 1), found(1, 1, 2, 2)],
    ),
    "sections": (
        {"expr": 'has_section(memo, "Risks") and has_section(memo, "Terms")'},
        {"memo": "# Terms\nNet 30"},
        [{"memo": "# Terms\nNet 60"}],
        [{"memo": "# Risks\nFew"}, {"memo": "Nothing"}],
    ),
    "a missing input hides nothing": (
        {"expr": "a > 1 and b > 1"},
        {"b": 2},
        [{"b": 3}],
        [{"b": 0}, {"a": 2}, {}],
    ),
    "a schema's fields": (
        {"schema": FIELDS},
        {"cover": 79, "build": 1},
        [{"cover": 79, "build": 2, "more": 1}, {"cover": 90}],
        [{"cover": 3}, {"cover": 79, "build": "x"}, {"owner": "Ann"}],
    ),
    "a schema's items": ({"schema": ITEMS}, found(CVE), [found(MILD, CVE)], [found(OTHER), found(CVE, OTHER)]),
    "a schema as a whole": (
        {"schema": {"anyOf": [FIELDS, {"required": ["exempt"]}]}},
        {"owner": "Ann", "cover": 79},
        [],
        [{"owner": "Ann", "cover": 3}],
    ),
    "a named item": (
        {"each": "found", "subject": "item.id", "expr": "item.level < 5"},
        found(CVE),
        [found(MILD, {"id": "a", "level": 8, "seen": 2})],
        [found({"id": "a", "level": 10})],
    ),
    "an item that has only its place": (
        {"each": "found", "expr": "item.level < 5"},
        found(CVE),
        [found(CVE, MILD)],
        [found(OTHER)],
    ),
    "such an item's miss": (
        {"each": "found", "math": {"claim": "item.level", "formula": "fair"}},
        found(CVE) | {"fair": 1},
        [found(CVE) | {"fair": 2}],
        [found(OTHER) | {"fair": 1}],
    ),
    "a list that is missing": ({"each": "found", "expr": "item.level < 5"}, {}, [{"build": 2}], [found()]),
    "a calculation that lacks an input": (
        {"math": {"claim": "total", "formula": "a + b"}},
        {"total": 5, "a": 1},
        [{"total": 5, "a": 1, "build": 2}],
        [{"total": 5_000, "a": 1}, {"total": 5, "b": 1}],
    ),
    "a name that is searched for": (
        {"expr": "cover >= 80", "names": "search"},
        {"figures": {"Cover": 79}},
        [{"Cover": 79}],
        [{"figures": {"Cover": 3}}],
    ),
}


def flag_of(rule, value):
    [flag] = [outcome for outcome in decide(sheet(rule), document(value), TODAY) if outcome.status == "fail"]
    return flag


def covers(rule, first, later):
    flags = [flag_of(rule, value) for value in (first, later)]
    known, now = (RaisedFlag("mid", tuple(flag.identities.split("\n"))) for flag in flags)
    return flags[0].subject == flags[1].subject and known.covers(now)


@pytest.mark.parametrize("name", CASES)
def test_a_flag_covers_the_same_breaches_or_lesser_ones_and_no_other(name):
    rule, first, same, different = CASES[name]
    assert [later for later in (first, *same) if not covers(rule, first, later)] == []
    assert [later for later in different if covers(rule, first, later)] == []


def test_a_flag_counts_the_breaches_that_its_detail_does_not_name():
    flag = flag_of(CASES["all"][0], found(CVE, MILD, OTHER))
    assert (flag.detail, flag.occurrences) == ("found[0].level is 9; the rule needs < 5", 2)


def test_very_many_breaches_are_known_together():
    rule, many = {"expr": "all(n < 0 for n in found)"}, range(5_000)
    assert len(flag_of(rule, found(*many)).identities) == 32
    assert covers(rule, found(*many), found(-1, *many)) and not covers(rule, found(*many), found(*many[1:], 5_000))


def test_a_flag_whose_breaches_cost_too_much_is_known_by_the_whole_document(monkeypatch):
    monkeypatch.setattr(calculations, "BREACH_STEPS", 5)
    rule, first, [same], [other, *_] = CASES["all"]
    assert covers(rule, first, first) and not covers(rule, first, same) and not covers(rule, first, other)
