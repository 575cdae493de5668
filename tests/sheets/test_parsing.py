import re
from decimal import Decimal
from pathlib import Path

import jsonschema_rs
import pytest

from sheets.decoding import decode_json, encode_json
from sheets.documents import read_yaml
from sheets.errors import Invalid, VerdictError
from sheets.language.parsing import parse_sheet
from sheets.language.schema import sheet_schema
from sheets.model import dump_sheet, load_sheet
from tests.sheets.making import sheet, source
from tests.sheets.readers.documents.reading import read

ROOT = Path(__file__).parents[2]
CHECK = {"checklist": True}
YAML = b"""
version: 1.10
slug: s
eval_spec:
  rules:
    - {id: r0, math: {calc: A, formula: x / 1.50, tol_rel: 0.01000000000000000000001}}
    - {id: r1, when: has(x), schema: {minimum: 1.200000000000000000000010}}
"""


def test_the_stored_form_is_fixed_and_keeps_every_digit():
    stored = dump_sheet(parse_sheet(YAML).sheet)
    x = '["path","",[["doc","",[]],["string","x",[]]]]'
    assert stored.decode() == (
        '{"slug":"s","name":"s","version":"1.10.0","scoring_version":2,"headline":"score","approval":{},"tool":null,'
        '"rules":[{"id":"r0","label":"r0","tier":"high","weight":3,"category":"math","kind":"math","math":{"bands":'
        '{"tol_rel":"0.01000000000000000000001","low_rel":"0.05","critical_rel":"0.10","critical_abs":"1000",'
        f'"abs_floor_rel":"0.02"}},"formula":["arithmetic","/",[{x},["number","1.50",[]]]],"calc":"A"}}}},'
        '{"id":"r1","label":"r1","tier":"mid","weight":2,"category":"schema","kind":"schema",'
        f'"when":["call","has",[{x}]],"schema":"{{\\"minimum\\":1.20000000000000000000001}}"}}]}}'
    )
    assert load_sheet(stored).rules == parse_sheet(YAML).sheet.rules


def test_the_digest_follows_the_parsed_content():
    digest = parse_sheet(YAML).digest
    assert parse_sheet(encode_json(read_yaml(YAML.replace(b"010}", b"01}")))).digest == digest
    for old, new in [(b"1.10", b"1.1"), (b"010}", b"011}"), (b"slug", b"note: x\nslug")]:
        assert parse_sheet(YAML.replace(old, new)).digest != digest


@pytest.mark.parametrize(
    ("keys", "tier", "weight"),
    [({}, "mid", 2), ({"weight": 1}, "low", 1), ({"severity": "Propolis"}, "high", 3), ({"risk": "minor"}, "low", 1)],
)
def test_tier_and_weight_default_from_each_other(keys, tier, weight):
    [rule] = sheet(CHECK | keys).rules
    assert (rule.tier, rule.weight) == (tier, weight)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (source(), "no rules"),
        (b"[]", "a sheet is an object"),
        (source(CHECK, aproval={}), "aproval: unknown key 'aproval'; did you mean 'approval'?"),
        (source(CHECK, quorum=2), "belongs under approval"),
        (source(CHECK, approval={"quorum": True}), "approval.quorum: must be a whole number"),
        (source(CHECK, slug="a/b"), "slug: must be"),
        (source(CHECK, version="1.x"), "version: '1.x' is not a version"),
        (source(CHECK, scoring_version=3), "scoring_version: 3 is unknown"),
        (source(CHECK, penalty={"tol_rel": 0.2}), "eval_spec.penalty.tol_rel: the bands are out of order"),
        (source(CHECK | {"teir": "low"}), "rules[0].teir: unknown key 'teir'; did you mean 'tier'?"),
        (source(CHECK, CHECK | {"id": "r0"}), "rules[1].id: the id 'r0' is used by two rules"),
        (source(CHECK | {"expr": "a"}), "it has expr and checklist"),
        (source({"checklist": False}), "must be true"),
        (source(CHECK | {"scope": "run"}), "belongs only on"),
        (source({"reported": True, "blocker": {"when": "all", "subchecks": ["x"]}}), "no sub-check 'x'"),
        (source({"schema": {"properties": {"a": {"minimun": 1}}}}), "properties.a.minimun: unknown JSON Schema"),
        (source({"schema": {"$ref": "other.json"}}), "not a usable JSON Schema"),
        (source({"schema": {"pattern": "(?=a)"}}), "not a usable JSON Schema"),
        (source({"schema": {"minimum": "1"}}), "schema.minimum: not a usable JSON Schema: the value is not"),
        (source({"schema": {"multipleOf": 0}}), "not a usable JSON Schema"),
        (source({"math": {"calc": "A", "formula": "calc('a')"}}), "needs its own result"),
        (source(*({"math": {"calc": "A", "formula": f}} for f in "xy")), "another formula"),
        (source(*({"math": {"calc": f"c{n}", "formula": f"calc('c{n + 1}')"}} for n in range(99))), "deeper"),
        (source({"math": {"claim": "a", "formula": "a"}}), "with itself"),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_a_faulty_sheet_is_refused_with_its_path(data, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        parse_sheet(data)


def test_other_top_level_keys_are_prose():
    assert parse_sheet(source(CHECK, purpose="Why", deadline="Friday")).fields["deadline"] == "Friday"


@pytest.mark.parametrize("name", ["dscr/sheet.json", "readiness/site-sheet.json"])
def test_the_editors_schema_takes_real_sheets_and_catches_a_slip(name):
    validator, data = jsonschema_rs.validator_for(sheet_schema()), (ROOT / "tests/cases" / name).read_bytes()
    assert validator.is_valid(decode_json(data))
    assert not validator.is_valid(decode_json(data.replace(b'"label"', b'"lable"')))


def test_the_manuals_sheet_registers():
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/sheets.md").read_text(), re.DOTALL)[1]
    assert len(parse_sheet(example.encode()).sheet.rules) == 4


def test_yaml_gives_only_what_json_could():
    found = read_yaml(b"on: [on, 010, 2026-01-02, 1.10, '1', 7, ~, true]\nbase: &b {x: 1, y: 1}\n2: {<<: *b, y: 2}")
    assert repr(found["on"]) == repr(["on", "010", "2026-01-02", Decimal("1.10"), "1", 7, None, True])
    assert found["2"] == {"x": 1, "y": 2}


BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (b"a:\n  b: 1\n  b: 2", "a.yaml", "line 3: the key 'b' is repeated"),
        (b"a: 1\nb: [", "a.yml", "line 2"),
        (b"a:\n\tb: 1", "a.yaml", r"line 2: found character '\\t'"),
        (b"a: .nan", "a.yaml", "NaN"),
        (b'a: "\\ud800"', "a.yaml", "line 1: found invalid Unicode character escape"),
        (b"a: !%ed%a0%80 x", "a.yaml", "not UTF-8"),
        (("%TAG ! x\n" * 1_001).encode("utf-16"), "a.yaml", "1,000 %TAG directives"),
        (b"a: !custom x", "a.yaml", "tag"),
        (b"a: 1\n---\nb: 2", "a.yaml", "second YAML document"),
        (b"&a [*a]", "a.yaml", "alias"),
        (b"- " * 20_000, "a.yaml", "nesting"),
        (BOMB.encode(), "a.yaml", "aliases"),
        (b'{"a": ', "a.json", "not valid JSON"),
        (b'{"a": ', "upload", "not valid JSON"),
        (b"words", "a.JSON", "not valid JSON"),
        (b"\xff", "a.txt", "UTF-8"),
        (b"\n", "a.md", "empty"),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_a_faulty_file_is_refused_with_its_cause(data, name, message):
    with pytest.raises(VerdictError, match=message):
        read(data, name)


def test_a_sheet_with_half_a_character_is_refused():
    with pytest.raises(VerdictError, match="lone surrogate"):
        read_yaml(b'a: "\\ud800"')


def test_text_becomes_a_string_whatever_it_opens_with():
    assert read(b"[link](a)\n", "memo.md") == "[link](a)\n"
