import random
from decimal import Decimal

import jsonschema_rs
import pytest

from sheets.engine.expressions.budget import RULE_STEPS
from sheets.engine.expressions.patterns import compile_pattern
from sheets.engine.expressions.scope import Rulebook, Scope
from sheets.engine.schemas.validator import Validator
from sheets.errors import Invalid
from sheets.scoring_versions import CURRENT
from tests.sheets.making import outcome, sheet

SCALARS = [None, True, False, 0, 1, 2, Decimal("1.0"), Decimal("2.5"), "", "a", "ab", "2026-01-01"]
TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"]


def any_value(rng, depth=2):
    roll = rng.random() if depth else 1
    if roll < 0.3:
        return [any_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if roll < 0.6:
        return {key: any_value(rng, depth - 1) for key in rng.sample(["a", "b", "ab"], rng.randrange(4))}
    return rng.choice(SCALARS)


def any_schema(rng, depth=3, refs=("#/$defs/d",)):
    if not depth or rng.random() < 0.1:
        return rng.choice([True, True, False, {"type": rng.choice(TYPES)}])

    def same():
        return any_schema(rng, depth - 1, refs)

    def inner():
        return any_schema(rng, depth - 1, ("#", "#/$defs/d"))

    makers = {
        "type": lambda: rng.sample(TYPES, rng.randint(1, 4)),
        "const": lambda: any_value(rng, 1),
        "enum": lambda: [any_value(rng, 1), "a", 1],
        "pattern": lambda: rng.choice(["^a", "b$"]),
        "format": lambda: "date",
        "uniqueItems": lambda: True,
        "required": lambda: rng.sample(["a", "b"], rng.randint(1, 2)),
        "dependentRequired": lambda: {"a": ["b"]},
        "dependentSchemas": lambda: {"a": same()},
        "properties": lambda: {rng.choice("ab"): inner()},
        "patternProperties": lambda: {"b$": inner()},
        "prefixItems": lambda: [inner()],
        **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"], lambda: 2),
        **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxContains"], lambda: 1),
        **dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [same(), same()]),
        **dict.fromkeys(["not", "if", "then", "else"], same),
        **dict.fromkeys(["items", "contains", "additionalProperties", "propertyNames"], inner),
        **dict.fromkeys(["unevaluatedItems", "unevaluatedProperties"], inner),
        **({"$ref": lambda: rng.choice(refs)} if refs else {}),
    }
    return {key: makers[key]() for key in rng.sample(sorted(makers), rng.randint(1, 3))}


def test_the_plain_reading_agrees_with_the_library_and_the_strict_one_only_fails_more(seed=1):
    rng, passed = random.Random(seed), 0
    for _ in range(1500):
        schema = {"allOf": [any_schema(rng)], "$defs": {"d": any_schema(rng, 2, ())}}
        library = jsonschema_rs.validator_for(schema, validate_formats=True)
        plain, strict = (Validator(schema, compile_pattern, strict=strict).check for strict in (False, True))
        for value in (any_value(rng) for _ in range(8)):
            scope = Scope(Rulebook(CURRENT, {}, {}), None, RULE_STEPS)
            matches = plain(scope, value) is None
            assert matches == library.is_valid(value), (schema, value)
            assert matches or strict(scope, value), (schema, value)
            passed += matches
    assert 3000 < passed < 9000


@pytest.mark.parametrize(
    ("schema", "given", "detail"),
    [
        ({"properties": {"total": {"maximum": 100}}}, {"total": "1,234.50"}, "missing input: total"),
        ({"properties": {"deal": {"required": ["noi"]}}}, {"deal": []}, "missing input: deal"),
        ({"properties": {"id": {"pattern": "^A"}}}, {"id": 7}, "missing input: id"),
        ({"properties": {"a": {}}, "minProperties": 1}, "I cannot help", "missing input: the document"),
        ({"type": "object", "required": ["signer"]}, {"signer": None}, "missing input: signer"),
        ({"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"required": ["x"]}}}, [{"x": None}], "doc[0].x"),
        ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"a": None}, "missing input: a"),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1, "b": None}, "missing input: b"),
        ({"anyOf": [{"maximum": 5}, {"const": "n/a"}]}, "900", "matches none"),
        ({"not": {"required": ["lien"]}}, {"lien": None}, "under `not`"),
        ({"if": {"properties": {"n": {"maximum": 9}}}, "else": {"required": ["ok"]}}, {"n": "900"}, "input: ok"),
        ({"maximum": 1.0}, b"1.00000000000000000001", "greater than the maximum"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "prefixItems": [{"const": 1}]}, [2], "is not 1"),
        ({"uniqueItems": True}, b"[1, 2, 1.00]", "doc[2]: 1 repeats item 0"),
    ],
)
def test_wrong_work_does_not_slip_past_a_schema(schema, given, detail):
    found = outcome({"schema": schema}, given)
    assert found.status == "fail"
    assert detail in found.detail


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        ({"required": ["a"], "properties": {"a": {"type": ["string", "null"], "minLength": 1}}}, {"a": None}),
        (
            {"required": ["a"], "properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"enum": [None]}}},
            {"a": None},
        ),
        ({"properties": {"a": {"type": "null"}}, "anyOf": [{"required": ["a"]}]}, {"a": None}),
        ({"type": ["number", "string"], "allOf": [{"maximum": 1}]}, "text"),
        ({"anyOf": [{"maximum": 5}, {"const": "n/a"}]}, "n/a"),
        ({"type": "integer", "x-unit": "days", "default": 0}, b"3.0"),
        ({"items": [{"type": "string"}], "additionalItems": {"type": "number"}}, ["a", 1]),
    ],
)
def test_what_a_schema_names_is_allowed(schema, given):
    assert outcome({"schema": schema}, given).status == "pass"


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "object", "total": {"maximum": 100}}, "schema.total: unknown JSON Schema keyword 'total'"),
        ({"summary": "string", "risk": "number"}, "under `properties`"),
        ({"title": "string", "description": "string"}, "says nothing of the document"),
        ({"type": "object", "$defs": {"a": {"required": ["a"]}}}, "refer to a definition with `$ref`"),
        ({"anyOf": [{}, {"required": ["a"]}]}, "says nothing of the document"),
        ({"properties": {"a": {"description": "x"}, "b": {"minItems": 0}}}, "says nothing of the document"),
        ({"properties": {"summary": "string"}}, "is not an object of schemas"),
        ({"type": "array", "minLength": 1}, "minLength: is for the type string"),
        ({"format": "datetime"}, "did you mean 'date-time'"),
        ({"type": "object", "then": {"required": ["a"]}}, "without `if`"),
        ({"items": {"type": "number"}, "additionalItems": False}, "would check nothing"),
        ({"type": "float"}, "is not one of object"),
        ({"required": True}, "is not a list of keys"),
        ({"$ref": "#/$defs/gone"}, "points to no schema"),
        ({"allOf": [{"$ref": "#"}]}, "references loop"),
        ({"pattern": "(a{1000}){1000}"}, "past the limit"),
    ],
)
def test_a_schema_that_would_not_do_what_it_seems_to_is_refused(schema, message):
    with pytest.raises(Invalid) as refusal:
        sheet({"schema": schema})
    assert message in str(refusal.value)
