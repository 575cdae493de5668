import pytest

from sheets.errors import Invalid
from sheets.language.versions import check_compatible, diff, unchanged_rules
from sheets.language.wording import bands, describe
from tests.sheets.making import sheet

RULES = [
    {"math": {"calc": "A", "formula": "x / y"}},
    {"math": {"calc": "B", "formula": "calc('A') * 2"}},
    {"expr": "calc('B') >= 1.2", "when": "big"},
    {"checklist": True},
    {"schema": {"type": "object", "properties": {"title": {"type": "string"}}}},
    {"reported": True, "match": ["E*"], "subchecks": ["a"], "blocker": {"when": "any"}},
]
OLD = sheet(*RULES)


def edited(index=0, keys=None, **top):
    rules = [rule | (keys or {}) if at == index else rule for at, rule in enumerate(RULES)]
    return sheet(*rules, **{"version": "1.0.1", **top})


@pytest.mark.parametrize(
    "new",
    [
        edited(name="New"),
        edited(0, {"label": "New", "description": "Why"}),
        edited(2, {"expr": {"op": ">=", "left": {"calc": "b"}, "right": 1.2}}),
        edited(2, {"expr": "calc('B') >= 1.20"}),
        edited(4, {"schema": RULES[4]["schema"] | {"title": "Memo"}}),
        edited(5, {"blocker": {"when": "any", "reason": "Why"}}),
    ],
)
def test_prose_and_spelling_need_only_a_patch(new):
    check_compatible(OLD, new)
    assert diff(OLD, new).bump == "patch"
    assert unchanged_rules(OLD, new) == set(OLD.by_id)


@pytest.mark.parametrize(
    ("new", "path", "changed"),
    [
        (edited(0, {"math": {"calc": "A", "formula": "x"}}), "rules[r0].math.formula", {"r0", "r1", "r2"}),
        (edited(penalty={"tol_rel": 0.02}), "rules[r0].math.bands.tol_rel", {"r0", "r1"}),
        (edited(2, {"when": "not big"}), "rules[r2].when", {"r2"}),
        (edited(3, {"label": "Something else"}), "rules[r3].label", {"r3"}),
        (edited(4, {"schema": {"type": "object", "properties": {}}}), "rules[r4].schema", {"r4"}),
        (edited(5, {"weight": 3, "tier": "mid"}), "rules[r5].weight", {"r5"}),
        (edited(tool="ruff"), "tool", {"r5"}),
        (edited(approval={"quorum": 2}), "approval.quorum", set()),
        (sheet(*RULES, {"reported": True, "id": "E1"}), "rules[E1]", {"r5"}),
        (sheet(*[{"id": f"r{n}", **RULES[n]} for n in (1, 0, 2, 3, 4, 5)]), "rule order", set()),
    ],
)
def test_any_other_change_is_refused_by_name_within_a_minor_version(new, path, changed):
    with pytest.raises(Invalid, match=r"minor bump, such as 1\.1\.0") as refusal:
        check_compatible(OLD, new)
    assert path in refusal.value.cause
    assert set(OLD.by_id) - unchanged_rules(OLD, new) == changed


def test_a_minor_bump_allows_any_change():
    new = sheet({"checklist": True}, version="1.1")
    check_compatible(OLD, new)
    assert (diff(OLD, new).bump, diff(OLD, edited()).bump) == ("minor", "none")


def test_a_rule_is_described_as_declared():
    math, _, gate, *others = OLD.rules
    assert describe(gate) == 'Must be true: calc("B") >= 1.2. Applies only when big. A failure is a mid flag.'
    assert "x / y. Size of a miss: up to 1% passes; below 5% is low" in describe(math)
    assert [(band.tier, band.start) for band in bands(math)] == [
        (None, 0), ("low", 0.01), ("mid", 0.05), ("high", 0.1), ("high", 0.02),
    ]  # fmt: skip
    assert all(describe(rule) and not bands(rule) for rule in others)
